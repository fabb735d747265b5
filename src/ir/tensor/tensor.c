#include "ir/tensor.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/float_state.h"
#include "support/memory.h"
#include "support/shared.h"

/* A tensor, its buffer and, if it is small, its data share one allocation, which the buffer owns.
 */
typedef struct {
    Buffer buffer;
    Tensor tensor;
    _Alignas(MEMORY_ALIGNMENT) char data[];
} Allocation;

size_t shape_bytes(DType dtype, int rank, const int64_t *sizes) {
    if (rank < 0 || rank > MAX_RANK)
        fail(ERROR_LIMIT, "a tensor of rank %d passes the limit of %d", rank, MAX_RANK);
    int64_t bytes = (int64_t)dtype_size(dtype);
    bool is_empty = false;
    bool overflows = false;
    for (int i = 0; i < rank; i++) {
        if (sizes[i] < 0)
            fail(ERROR_INVALID, "a tensor cannot have the negative size %" PRId64, sizes[i]);
        is_empty |= sizes[i] == 0;
        overflows |= __builtin_mul_overflow(bytes, sizes[i] ? sizes[i] : 1, &bytes);
    }
    if (overflows || (!is_empty && bytes > MAX_TENSOR_BYTES))
        fail(ERROR_LIMIT, "a tensor passes the limit of %" PRId64 " bytes", MAX_TENSOR_BYTES);
    return is_empty ? 0 : bytes;
}

static void describe(Tensor *tensor, DType dtype, int rank, const int64_t *sizes,
                     const int64_t *strides) {
    atomic_init(&tensor->references, 1);
    tensor->pairs = NULL;
    tensor->dtype = dtype;
    tensor->rank = rank;
    int64_t stride = 1;
    for (int i = rank - 1; i >= 0; i--) {
        tensor->sizes[i] = sizes[i];
        tensor->strides[i] = strides ? strides[i] : stride;
        if (!strides && sizes[i])
            stride *= sizes[i];
    }
}

static Tensor *allocate(size_t bytes, DType dtype, int rank, const int64_t *sizes,
                        const int64_t *strides) {
    Allocation *allocation = memory_allocate(sizeof(Allocation) + bytes);
    allocation->buffer = (Buffer){.references = 1, .owner = allocation};
    allocation->tensor.buffer = &allocation->buffer;
    allocation->tensor.data = allocation->data;
    describe(&allocation->tensor, dtype, rank, sizes, strides);
    return &allocation->tensor;
}

static Tensor *view_as(DType dtype, const Tensor *base, int rank, const int64_t *sizes,
                       const int64_t *strides) {
    shape_bytes(dtype, rank, sizes);
    Tensor *view = memory_allocate(sizeof(Tensor));
    describe(view, dtype, rank, sizes, strides);
    view->buffer = base->buffer;
    view->data = base->data;
    atomic_fetch_add_explicit(&view->buffer->references, 1, memory_order_relaxed);
    return view;
}

/* Completes a new tensor, or releases it and fails. */
static Tensor *with_pairs(Tensor *tensor) {
    if (!dtype_is_complex(tensor->dtype))
        return tensor;
    int64_t sizes[MAX_RANK + 1];
    int64_t strides[MAX_RANK + 1];
    for (int i = 0; i < tensor->rank; i++) {
        sizes[i] = tensor->sizes[i];
        strides[i] = (int64_t)(2 * (uint64_t)tensor->strides[i]); /* any, for a size of 1 */
    }
    sizes[tensor->rank] = 2;
    strides[tensor->rank] = 1;
    Guard guard;
    tensor_guard(&guard, tensor);
    tensor->pairs = view_as(dtype_of_part(tensor->dtype), tensor, tensor->rank + 1, sizes, strides);
    guard_dismiss(&guard);
    return tensor;
}

static void keep(void *owner) {
    (void)owner;
}

Tensor *tensor_create(DType dtype, int rank, const int64_t *sizes) {
    Tensor *tensor = allocate(shape_bytes(dtype, rank, sizes), dtype, rank, sizes, NULL);
    tensor->buffer->release = keep; /* not NULL: the memory is owned, and goes with the buffer */
    return with_pairs(tensor);
}

static void release_owner(void *resource) {
    const Buffer *buffer = resource;
    if (buffer->release && buffer->release != keep)
        release_in_host_state(buffer->release, buffer->owner);
}

Tensor *tensor_wrap(DType dtype, int rank, const int64_t *sizes, const int64_t *strides, void *data,
                    void (*release)(void *owner), void *owner) {
    Guard guard;
    Buffer intended = {.release = release, .owner = owner};
    guard_push(&guard, release_owner, &intended);
    shape_bytes(dtype, rank, sizes);
    Tensor *tensor = allocate(0, dtype, rank, sizes, strides);
    guard_dismiss(&guard);
    tensor->buffer->release = release;
    tensor->buffer->owner = owner;
    tensor->data = data;
    return with_pairs(tensor);
}

Tensor *tensor_view(const Tensor *base, int rank, const int64_t *sizes, const int64_t *strides,
                    int64_t offset) {
    Tensor *view = view_as(base->dtype, base, rank, sizes, strides);
    if (offset)
        view->data = (char *)base->data + offset * (int64_t)dtype_size(base->dtype);
    return with_pairs(view);
}

Tensor *tensor_of_pairs(const Tensor *pairs) {
    return with_pairs(
        view_as(dtype_of_pair(pairs->dtype), pairs, pairs->rank - 1, pairs->sizes, NULL));
}

Tensor *tensor_clone(const Tensor *tensor) {
    Tensor *clone = tensor_create(tensor->dtype, tensor->rank, tensor->sizes);
    tensor_copy(clone, tensor);
    return clone;
}

Tensor *tensor_contiguous(Tensor *tensor) {
    return tensor_is_contiguous(tensor) ? tensor_retain(tensor) : tensor_clone(tensor);
}

Tensor *tensor_retain(Tensor *tensor) {
    atomic_fetch_add_explicit(&tensor->references, 1, memory_order_relaxed);
    return tensor;
}

void tensor_release(Tensor *tensor) {
    if (!tensor || !drops_last_reference(&tensor->references))
        return;
    tensor_release(tensor->pairs);
    Buffer *buffer = tensor->buffer;
    if (tensor != &((Allocation *)buffer)->tensor)
        memory_free(tensor);
    if (!drops_last_reference(&buffer->references))
        return;
    release_owner(buffer);
    memory_free(buffer);
}

static void release_tensor(void *tensor) {
    tensor_release(tensor);
}

Tensor *tensor_give(Arena *arena, Tensor *tensor) {
    arena_defer(arena, release_tensor, tensor);
    return tensor;
}

void tensor_guard(Guard *guard, Tensor *tensor) {
    guard_push(guard, release_tensor, tensor);
}

int64_t tensor_count(const Tensor *tensor) {
    int64_t count = 1;
    for (int i = 0; i < tensor->rank; i++)
        count *= tensor->sizes[i];
    return count;
}

size_t tensor_bytes(const Tensor *tensor) {
    return tensor_count(tensor) * dtype_size(tensor->dtype);
}

bool tensor_is_contiguous(const Tensor *tensor) {
    int64_t stride = 1;
    for (int i = tensor->rank - 1; i >= 0; i--) {
        if (tensor->sizes[i] != 1 && tensor->strides[i] != stride)
            return tensor_count(tensor) == 0;
        stride *= tensor->sizes[i];
    }
    return true;
}

bool tensor_is_aligned(const Tensor *tensor) {
    return (uintptr_t)tensor->data % dtype_size(dtype_of_part(tensor->dtype)) == 0;
}

void tensor_forget(const Tensor *tensor) {
    if (!tensor->buffer->is_mapped || !tensor_is_contiguous(tensor))
        return;
    size_t skew = (uintptr_t)tensor->data % sysconf(_SC_PAGESIZE);
    madvise((char *)tensor->data - skew, skew + tensor_bytes(tensor), MADV_DONTNEED);
}

bool tensor_is_exclusive(const Tensor *tensor) {
    const Buffer *buffer = tensor->buffer;
    return tensor->references == 1 && buffer->references == 1 && buffer->owner == buffer &&
           tensor_is_contiguous(tensor);
}

void *tensor_element(const Tensor *tensor, int64_t position) {
    int64_t offset = 0;
    for (int i = tensor->rank - 1; i >= 0 && position; i--) {
        offset += position % tensor->sizes[i] * tensor->strides[i];
        position /= tensor->sizes[i];
    }
    return (char *)tensor->data + offset * (int64_t)dtype_size(tensor->dtype);
}

bool tensor_equal(const Tensor *a, const Tensor *b) {
    if (a->dtype != b->dtype || a->rank != b->rank ||
        memcmp(a->sizes, b->sizes, a->rank * sizeof(int64_t)) != 0)
        return false;
    int64_t count = tensor_count(a);
    if (count && tensor_is_contiguous(a) && tensor_is_contiguous(b))
        return memcmp(a->data, b->data, tensor_bytes(a)) == 0;
    for (int64_t i = 0; i < count; i++)
        if (memcmp(tensor_element(a, i), tensor_element(b, i), dtype_size(a->dtype)) != 0)
            return false;
    return true;
}

enum { BITS_PER_AXIS = 4 };
_Static_assert(MAX_RANK <= 1 << BITS_PER_AXIS && MAX_RANK * BITS_PER_AXIS <= 64,
               "an order of axes must fit one word");

uint64_t tensor_axis_order(const Tensor *tensor) {
    if (tensor_is_contiguous(tensor))
        return 0;
    int axes[MAX_RANK];
    for (int i = 0; i < tensor->rank; i++) {
        int axis = tensor->rank - 1 - i;
        int place = i;
        for (; place && tensor->strides[axes[place - 1]] > tensor->strides[axis]; place--)
            axes[place] = axes[place - 1];
        axes[place] = axis;
    }
    uint64_t order = 0;
    int64_t stride = 1;
    for (int place = 0; place < tensor->rank; place++) {
        int axis = axes[place];
        if (tensor->sizes[axis] != 1 && tensor->strides[axis] != stride)
            return AXIS_ORDER_NONE;
        stride *= tensor->sizes[axis];
        order |= (uint64_t)axis << place * BITS_PER_AXIS;
    }
    return order;
}

uint64_t axis_order_of_pairs(uint64_t order, int rank) {
    return order && order != AXIS_ORDER_NONE ? order << BITS_PER_AXIS | (uint64_t)rank : order;
}

int axis_in_order(uint64_t order, int place) {
    return (int)(order >> place * BITS_PER_AXIS) & ((1 << BITS_PER_AXIS) - 1);
}
