/* Tensors with data: a strided window on a buffer, both counted by atomic references. */
#pragma once

#include <stdatomic.h>

#include "ir/dtype.h"
#include "support/arena.h"
#include "support/limits.h"

typedef struct {
    atomic_size_t references;
    void (*release)(void *owner); /* NULL for memory that is only borrowed */
    void *owner;
    atomic_size_t version; /* counts the calls that have written it, for the tape */
    bool is_mapped;        /* a read-only file, whose pages can be read again */
    bool is_transient;     /* the host may reuse it after a call, so the tape must copy it */
} Buffer;

typedef struct Tensor {
    atomic_size_t references;
    Buffer *buffer;
    struct Tensor *pairs; /* of a complex tensor, which holds them; or else NULL */
    void *data;           /* the element at index zero */
    DType dtype;
    int rank;
    int64_t sizes[MAX_RANK];
    int64_t strides[MAX_RANK]; /* in elements; may be zero or negative */
} Tensor;

/* Each of these returns a new reference. */

/* Contiguous and uninitialized. Fails on a negative size, or past the limits. */
Tensor *tensor_create(DType dtype, int rank, const int64_t *sizes);
/* Over existing memory. NULL strides mean contiguous. `release` is called with `owner` when the
 * last reference goes, and also if this fails. */
Tensor *tensor_wrap(DType dtype, int rank, const int64_t *sizes, const int64_t *strides, void *data,
                    void (*release)(void *owner), void *owner);
/* Another window on the buffer of `base`, starting `offset` elements after its data. */
Tensor *tensor_view(const Tensor *base, int rank, const int64_t *sizes, const int64_t *strides,
                    int64_t offset);
/* The complex tensor that has these contiguous pairs. */
Tensor *tensor_of_pairs(const Tensor *pairs);
Tensor *tensor_clone(const Tensor *tensor);
/* The same tensor if it is contiguous, or else a clone. */
Tensor *tensor_contiguous(Tensor *tensor);
Tensor *tensor_retain(Tensor *tensor);

void tensor_release(Tensor *tensor);
/* Hands the caller's reference to the arena, and returns the tensor. */
Tensor *tensor_give(Arena *arena, Tensor *tensor);
void tensor_guard(Guard *guard, Tensor *tensor);

/* What a primitive graph takes for the tensor: its pairs if it is complex, or else itself. */
static inline Tensor *tensor_as_real(Tensor *tensor) {
    return tensor->pairs ? tensor->pairs : tensor;
}

int64_t tensor_count(const Tensor *tensor);
size_t tensor_bytes(const Tensor *tensor);
bool tensor_is_contiguous(const Tensor *tensor);
/* The order of the axes in memory: 0 if it is the usual one, and AXIS_ORDER_NONE if the elements
 * have gaps or repeats. */
uint64_t tensor_axis_order(const Tensor *tensor);
#define AXIS_ORDER_NONE UINT64_MAX
/* From that of a complex tensor of this rank. */
uint64_t axis_order_of_pairs(uint64_t order, int rank);
/* Place 0 is the innermost. */
int axis_in_order(uint64_t order, int place);
/* False only for a large weight that a file holds at an odd place. Such a tensor may be viewed,
 * copied, and read by generated code or reference_evaluate, but not through a typed pointer. */
bool tensor_is_aligned(const Tensor *tensor);
/* Says that a contiguous tensor will not be read soon: if it is mapped, it leaves memory. */
void tensor_forget(const Tensor *tensor);
/* Whether it is contiguous, and the caller's reference is the only way to its memory. */
bool tensor_is_exclusive(const Tensor *tensor);
/* The address of the element at a position in row-major order. */
void *tensor_element(const Tensor *tensor, int64_t position);
/* The two have one dtype and shape, any strides, and no overlap. */
void tensor_copy(Tensor *destination, const Tensor *source);
/* The same dtype, shape and bits. */
bool tensor_equal(const Tensor *a, const Tensor *b);
/* The bytes of a contiguous tensor of this shape. Fails as tensor_create does. */
size_t shape_bytes(DType dtype, int rank, const int64_t *sizes);
