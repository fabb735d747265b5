/* The primitives that put elements in new places: pad, concat, update_slice, gather and scatter. */
#include <string.h>

#include "ir/reference/operation.h"

enum { CHUNK = 256 };

#define DROPPED INT64_MIN

void compute_pad(const Operation *operation, Tensor *result) {
    const Tensor *x = operation->inputs[0];
    int64_t low[MAX_RANK];
    evaluate_list(operation, ATTR_low, low);
    fill_elements(result, operation->inputs[1]->data);
    Tensor inside = window_on(result);
    for (int axis = 0; axis < x->rank; axis++)
        window_narrow(&inside, axis, low[axis], x->sizes[axis]);
    convert_elements(&inside, x);
}

void compute_concat(const Operation *operation, Tensor *result) {
    int axis = (int)node_int(operation->node, ATTR_axis);
    int64_t start = 0;
    for (size_t i = 0; i < operation->node->input_count; i++) {
        const Tensor *part = operation->inputs[i];
        Tensor place = window_on(result);
        window_narrow(&place, axis, start, part->sizes[axis]);
        convert_elements(&place, part);
        start += part->sizes[axis];
    }
}

void compute_update_slice(const Operation *operation, Tensor *result) {
    const Tensor *update = operation->inputs[1];
    if (tensor_count(update) == 0)
        return;
    Tensor place = window_on(result);
    window_slice(&place, operation, update->sizes);
    convert_elements(&place, update);
}

/* The context of a row whose operand 0 holds values and whose others index `target`. */
typedef struct {
    const Tensor *target;
    int64_t element_size;
    bool clamps;
    Combine combine;
} Indexing;

/* Byte offsets into the target, for the next chunk of the row. Returns how many. */
static int64_t find_offsets(const Row *row, int64_t start, int64_t *offsets) {
    const Indexing *indexing = row->context;
    int64_t count = row->count - start < CHUNK ? row->count - start : CHUNK;
    memset(offsets, 0, count * sizeof(int64_t));
    for (int axis = 0; axis < indexing->target->rank; axis++) {
        int64_t size = indexing->target->sizes[axis];
        int64_t stride = indexing->target->strides[axis] * indexing->element_size;
        for (int64_t i = 0; i < count; i++) {
            int64_t index = ROW_ELEMENT(int64_t, row, axis + 1, start + i);
            if (index < 0 || index >= size) {
                index = index < 0 ? 0 : size - 1;
                if (!indexing->clamps)
                    offsets[i] = DROPPED;
            }
            if (offsets[i] != DROPPED)
                offsets[i] += index * stride;
        }
    }
    return count;
}

#define DEFINE_GATHER(dtype, T, name)                                                              \
    static void name##_##dtype(const Row *row) {                                                   \
        const char *data = ((const Indexing *)row->context)->target->data;                         \
        int64_t offsets[CHUNK];                                                                    \
        for (int64_t start = 0; start < row->count; start += CHUNK) {                              \
            int64_t count = find_offsets(row, start, offsets);                                     \
            for (int64_t i = 0; i < count; i++)                                                    \
                memcpy(&ROW_ELEMENT(T, row, 0, start + i), data + offsets[i], sizeof(T));          \
        }                                                                                          \
    }
UNSIGNED_DTYPES(DEFINE_GATHER, gather)

void compute_gather(const Operation *operation, Tensor *result) {
    static RowFunction *const gathers[] = {
        [1] = gather_U8, [2] = gather_U16, [4] = gather_U32, [8] = gather_U64};
    const Tensor *x = operation->inputs[0];
    if (tensor_count(x) == 0) {
        memset(result->data, 0, tensor_bytes(result));
        return;
    }
    const Tensor *operands[MAX_ROW_OPERANDS] = {result};
    for (int axis = 0; axis < x->rank; axis++)
        operands[axis + 1] = operation->inputs[axis + 1];
    Indexing indexing = {.target = x, .element_size = dtype_size(x->dtype), .clamps = true};
    walk_rows_in_order(operands, x->rank + 1, gathers[indexing.element_size], &indexing);
}

static void scatter_row(const Row *row) {
    const Indexing *indexing = row->context;
    RowFunction *combine = combine_row(indexing->combine, indexing->target->dtype);
    int update_operand = indexing->combine == COMBINE_REPLACE ? 1 : 2;
    Row element = {.count = 1};
    int64_t offsets[CHUNK];
    for (int64_t start = 0; start < row->count; start += CHUNK) {
        int64_t count = find_offsets(row, start, offsets);
        for (int64_t i = 0; i < count; i++) {
            if (offsets[i] == DROPPED)
                continue;
            element.data[0] = (char *)indexing->target->data + offsets[i];
            element.data[1] = element.data[0];
            element.data[update_operand] = &ROW_ELEMENT(char, row, 0, start + i);
            combine(&element);
        }
    }
}

void compute_scatter(const Operation *operation, Tensor *result) {
    Indexing indexing = {.target = result,
                         .element_size = dtype_size(result->dtype),
                         .combine = (Combine)node_int(operation->node, ATTR_combine)};
    walk_rows_in_order((const Tensor *const *)operation->inputs + 1, result->rank + 1, scatter_row,
                       &indexing);
}
