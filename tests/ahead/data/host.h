/* What the test hosts share. */
#pragma once

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition)                                                                          \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

/* Filled with NaNs, since a model must not depend on what it finds. */
static inline void *dirty_memory(size_t bytes) {
    EXPECT(bytes != (size_t)-1);
    return memset(aligned_alloc(64, bytes + 64 - bytes % 64), 0xff, bytes);
}

static inline float *wave(size_t count, double step) {
    float *data = (float *)dirty_memory(count * sizeof(float));
    for (size_t i = 0; i < count; i++)
        data[i] = (float)sin(step * (double)(i * i % 1009));
    return data;
}
