/* prim::forest. Each row combines its trees in their order, as the compiled kernel does. */
#include "ir/reference/operation.h"

static void *element_at(const Tensor *matrix, int64_t row, int64_t column) {
    int64_t offset = row * matrix->strides[0] + column * matrix->strides[1];
    return (char *)matrix->data + offset * (int64_t)dtype_size(matrix->dtype);
}

static int64_t word_at(const Tensor *matrix, int64_t row, int64_t column) {
    return *(const int64_t *)element_at(matrix, row, column);
}

static int64_t at_most(uint64_t index, int64_t last) {
    return index < (uint64_t)last ? (int64_t)index : last;
}

static uint32_t find_leaf(const Operation *operation, int64_t row, int64_t tree) {
    const Tensor *nodes = operation->inputs[FOREST_NODES];
    const Tensor *roots = operation->inputs[FOREST_ROOTS];
    const Tensor *keys = operation->inputs[FOREST_KEYS];
    int64_t last = nodes->sizes[1] - 1;
    int64_t node = word_at(roots, tree, 0) & last;
    for (int64_t steps = at_most(word_at(roots, tree, 1), last); steps > 0; steps--) {
        int64_t link = word_at(nodes, 1, node);
        uint64_t key = word_at(keys, row, (uint32_t)link & (keys->sizes[1] - 1));
        int64_t next = ((link >> 32) + (key > (uint64_t)word_at(nodes, 0, node))) & last;
        if (next == node)
            break;
        node = next;
    }
    return (uint32_t)word_at(nodes, 1, node);
}

void compute_forest(const Operation *operation, Tensor *result) {
    const Tensor *leaves = operation->inputs[FOREST_LEAVES];
    const Tensor *places = operation->inputs[FOREST_PLACES];
    Combine combine = (Combine)node_int(operation->node, ATTR_combine);
    RowFunction *combine_weights = combine_row(combine, result->dtype);
    int64_t size = (int64_t)dtype_size(result->dtype);
    fill_elements(result, &(uint64_t){identity_bits(combine_operator(combine), result->dtype)});
    for (int64_t tree = 0; tree < operation->inputs[FOREST_ROOTS]->sizes[0]; tree++) {
        stop_if_cancelled();
        for (int64_t row = 0; row < result->sizes[0]; row++) {
            int64_t leaf = at_most(find_leaf(operation, row, tree), leaves->sizes[0] - 1);
            int64_t place = ((const int64_t *)places->data)[leaf * places->strides[0]];
            char *totals =
                element_at(result, row, at_most(place, result->sizes[1] - leaves->sizes[1]));
            combine_weights(&(Row){.data = {totals, totals, element_at(leaves, leaf, 0)},
                                   .strides = {size, size, leaves->strides[1] * size},
                                   .count = leaves->sizes[1]});
        }
    }
}
