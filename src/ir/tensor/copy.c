/* Copying between any strides. Axes are merged where both sides allow, and the two that are
 * innermost on either side are walked in blocks, so that a transpose stays in cache. */
#include <stdlib.h>
#include <string.h>

#include "ir/tensor.h"

enum { BLOCK = 32 };

typedef struct {
    int64_t size;
    int64_t to; /* strides in bytes */
    int64_t from;
} Axis;

static inline __attribute__((always_inline)) void copy_block(char *to, const char *from, Axis outer,
                                                             Axis inner, size_t bytes) {
    for (int64_t i = 0; i < outer.size; i++, to += outer.to, from += outer.from)
        for (int64_t j = 0; j < inner.size; j++)
            memcpy(to + j * inner.to, from + j * inner.from, bytes);
}

/* Each constant width lets the compiler turn memcpy into one move. */
static void copy_elements(char *to, const char *from, Axis outer, Axis inner, size_t bytes) {
    if (bytes == 1)
        copy_block(to, from, outer, inner, 1);
    else if (bytes == 2)
        copy_block(to, from, outer, inner, 2);
    else if (bytes == 4)
        copy_block(to, from, outer, inner, 4);
    else if (bytes == 8)
        copy_block(to, from, outer, inner, 8);
    else
        copy_block(to, from, outer, inner, bytes);
}

static void copy_axes(char *to, const char *from, const Axis *axes, int count, size_t bytes) {
    if (count > 2) {
        for (int64_t i = 0; i < axes->size; i++)
            copy_axes(to + i * axes->to, from + i * axes->from, axes + 1, count - 1, bytes);
        return;
    }
    int64_t width = axes[0].size == 1 ? axes[1].size : BLOCK;
    for (int64_t i = 0; i < axes[0].size; i += BLOCK)
        for (int64_t j = 0; j < axes[1].size; j += width) {
            Axis outer = axes[0];
            Axis inner = axes[1];
            outer.size = outer.size - i < BLOCK ? outer.size - i : BLOCK;
            inner.size = inner.size - j < width ? inner.size - j : width;
            copy_elements(to + i * outer.to + j * inner.to, from + i * outer.from + j * inner.from,
                          outer, inner, bytes);
        }
}

void tensor_copy(Tensor *destination, const Tensor *source) {
    if (!tensor_count(source))
        return;
    int64_t bytes = (int64_t)dtype_size(source->dtype);
    Axis axes[MAX_RANK + 2] = {{.size = 1}, {.size = 1}};
    int count = 2;
    for (int i = 0; i < source->rank; i++) {
        Axis axis = {source->sizes[i], destination->strides[i] * bytes, source->strides[i] * bytes};
        const Axis *last = &axes[count - 1];
        if (axis.size == 1)
            continue;
        if (count > 2 && last->to == axis.to * axis.size && last->from == axis.from * axis.size)
            axis.size *= axes[--count].size;
        axes[count++] = axis;
    }
    if (count > 2 && axes[count - 1].to == bytes && axes[count - 1].from == bytes)
        bytes *= axes[--count].size;
    for (int i = 2; i < count - 2; i++)
        if (llabs(axes[i].from) < llabs(axes[count - 2].from)) {
            Axis nearer = axes[i];
            axes[i] = axes[count - 2];
            axes[count - 2] = nearer;
        }
    copy_axes(destination->data, source->data, axes, count, bytes);
}
