/* Growing arrays in an arena. A zeroed vector is empty. */
#pragma once

#include "support/arena.h"

#define VECTOR(T)                                                                                  \
    struct {                                                                                       \
        T *items; /* NOLINT(bugprone-macro-parentheses) */                                         \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

void *vector_grow(Arena *arena, const void *items, size_t *capacity, size_t item_size);
/* Room for one more item in an array that keeps no capacity: it is taken to be full when its
 * count is a power of two. */
void *array_make_room(Arena *arena, void *items, size_t count, size_t item_size);

/* The item is evaluated first, so it may itself push to the vector. */
#define PUSH(arena, vector, ...)                                                                   \
    do {                                                                                           \
        __typeof__(*(vector).items) pushed_item = __VA_ARGS__;                                     \
        if ((vector).count == (vector).capacity)                                                   \
            (vector).items = (__typeof__((vector).items))vector_grow(                              \
                arena, (const void *)(vector).items, &(vector).capacity, sizeof(pushed_item));     \
        (vector).items[(vector).count++] = pushed_item;                                            \
    } while (0)
