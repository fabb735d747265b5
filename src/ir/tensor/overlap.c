#include "ir/tensor/overlap.h"

#include <stdlib.h>

#include "support/memory.h"

typedef struct {
    uintptr_t start;
    uintptr_t end;
} Span;

static Span span_of(const Tensor *tensor) {
    int64_t element = (int64_t)dtype_size(tensor->dtype);
    Span span = {(uintptr_t)tensor->data, (uintptr_t)tensor->data + element};
    for (int i = 0; i < tensor->rank; i++) {
        if (!tensor->sizes[i])
            return (Span){0, 0};
        int64_t reach = (tensor->sizes[i] - 1) * tensor->strides[i] * element;
        if (reach < 0)
            span.start += reach;
        else
            span.end += reach;
    }
    return span;
}

/* A bit for each `grain` bytes of a span. */
typedef struct {
    Span span;
    size_t grain;
    uint8_t *bits;
} Marks;

static Marks create_marks(Span span, size_t grain) {
    return (Marks){span, grain, memory_allocate_zeroed((span.end - span.start) / grain / 8 + 1)};
}

/* Returns whether the tensor touches a mark. Leaves its own if `sets`. */
static bool touch(const Marks *marks, const Tensor *tensor, bool sets) {
    size_t element = dtype_size(tensor->dtype);
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++) {
        uintptr_t first = (uintptr_t)tensor_element(tensor, i);
        for (uintptr_t at = first; at < first + element; at += marks->grain) {
            if (at < marks->span.start || at >= marks->span.end)
                continue;
            size_t bit = (at - marks->span.start) / marks->grain;
            if (marks->bits[bit / 8] >> bit % 8 & 1)
                return true;
            marks->bits[bit / 8] |= sets << bit % 8;
        }
    }
    return false;
}

bool tensors_overlap(const Tensor *a, const Tensor *b) {
    Span first = span_of(a);
    Span second = span_of(b);
    if (first.end <= second.start || second.end <= first.start)
        return false;
    if (tensor_is_contiguous(a) && tensor_is_contiguous(b))
        return true;
    Marks marks = create_marks(first, a->dtype == b->dtype ? dtype_size(a->dtype) : 1);
    bool overlaps = touch(&marks, a, true) || touch(&marks, b, false);
    memory_free(marks.bits);
    return overlaps;
}

/* True if each axis steps over all that the axes with smaller steps cover. */
static bool has_nested_axes(const Tensor *tensor) {
    for (int i = 0; i < tensor->rank; i++) {
        int64_t covered = 0;
        for (int j = 0; j < tensor->rank; j++)
            if (j != i && llabs(tensor->strides[j]) <= llabs(tensor->strides[i]))
                covered += (tensor->sizes[j] - 1) * llabs(tensor->strides[j]);
        if (tensor->sizes[i] > 1 && llabs(tensor->strides[i]) <= covered)
            return false;
    }
    return true;
}

bool tensor_overlaps_itself(const Tensor *tensor) {
    if (has_nested_axes(tensor) || !tensor_count(tensor))
        return false;
    Marks marks = create_marks(span_of(tensor), dtype_size(tensor->dtype));
    bool overlaps = touch(&marks, tensor, true);
    memory_free(marks.bits);
    return overlaps;
}
