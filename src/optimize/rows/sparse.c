/* Constant matrices that are mostly zeros, such as Clebsch-Gordan coefficients, are stored by
 * compressed columns, and multiplied by kernel::sparse_product. */
#include <string.h>

#include "ir/run.h"
#include "optimize/fusion/fuse.h"
#include "optimize/rows/lanes.h"

enum {
    SAMPLES = 64,
    SAMPLE_MARGIN = 12,
    LONGEST_SEARCH = 8,
    FEWEST_ELEMENTS = 32,
    MANY_READS = 4,
    MOST_ELEMENTS = 1 << 25,
};

/* Of a float of that size, which may be misaligned: all bits but the sign are clear. */
static bool is_zero(int64_t size, const void *element) {
    uint64_t bits = 0;
    if (size == sizeof(double))
        memcpy(&bits, element, sizeof(double));
    else if (size == sizeof(float))
        memcpy(&bits, element, sizeof(float));
    else
        memcpy(&bits, element, sizeof(uint16_t));
    return bits << (65 - 8 * size) == 0;
}

/* It gives up soon on a dense tensor, which may lie in a file. */
static bool seems_sparse(const Tensor *tensor) {
    uint64_t count = (uint64_t)tensor_count(tensor);
    int64_t size = (int64_t)dtype_size(tensor->dtype);
    int balance = 0;
    for (uint64_t i = 0; i < SAMPLES && count > 1 && balance > -SAMPLE_MARGIN; i++) {
        int64_t place = (int64_t)(hash_bytes(&i, sizeof i) % count);
        balance += is_zero(size, tensor_element(tensor, place)) ? 1 : -1;
    }
    return balance > 0;
}

/* Whether a constant expression has a sparse factor, and so is worth evaluating. */
static bool has_sparse_factor(const Value *value, int depth) {
    const Node *node = value->node;
    if (node->op == PRIM_constant)
        return seems_sparse(node_tensor(node, ATTR_value));
    bool is_product = node->op == PRIM_mul || node->op == PRIM_matmul;
    if (depth == LONGEST_SEARCH ||
        !(is_product || is_view_operator(node->op) || node->op == PRIM_div || node->op == PRIM_neg))
        return false;
    return has_sparse_factor(node->inputs[0], depth + 1) ||
           (is_product && has_sparse_factor(node->inputs[1], depth + 1));
}

/* NULL if it is too long a chain, or too large. */
static Tensor *evaluate(LaneChoice *choice, Value *value, int depth) {
    Tensor *tensor = map_get(&choice->evaluated, value);
    if (tensor || depth > 2 * LONGEST_SEARCH || count_estimate(value) > MOST_ELEMENTS ||
        !is_foldable(value->node))
        return tensor;
    const Node *node = value->node;
    Tensor **inputs = NEW_ARRAY(choice->arena, Tensor *, node->input_count);
    for (size_t i = 0; i < node->input_count; i++) {
        inputs[i] = evaluate(choice, node->inputs[i], depth + 1);
        if (!inputs[i])
            return NULL;
    }
    tensor = tensor_give(choice->arena, reference_evaluate(node, inputs, NULL));
    map_put(choice->arena, &choice->evaluated, value, tensor);
    return tensor;
}

static Tensor *transposed(Arena *arena, const Tensor *tensor) {
    int64_t sizes[MAX_RANK];
    int64_t strides[MAX_RANK];
    for (int axis = 0; axis < tensor->rank; axis++) {
        int source = axis < tensor->rank - 2 ? axis : 2 * tensor->rank - 3 - axis;
        sizes[axis] = tensor->sizes[source];
        strides[axis] = tensor->strides[source];
    }
    return tensor_give(arena, tensor_view(tensor, tensor->rank, sizes, strides, 0));
}

static const Sparsity *find_pattern(Arena *arena, const Tensor *dense) {
    int64_t depth = dense->sizes[dense->rank - 2];
    int64_t columns = dense->sizes[dense->rank - 1];
    int64_t size = (int64_t)dtype_size(dense->dtype);
    Sparsity *sparsity = NEW(arena, Sparsity);
    sparsity->dense = dense;
    sparsity->pattern =
        tensor_give(arena, tensor_create(DTYPE_BOOL, 2, (int64_t[]){columns, depth}));
    bool *pattern = memset(sparsity->pattern->data, 0, (size_t)(columns * depth));
    int64_t stride = dense->strides[dense->rank - 1] * size;
    for (int64_t row = 0, rows = tensor_count(dense) / columns; row < rows; row++) {
        const char *first = tensor_element(dense, row * columns);
        bool *marks = pattern + row % depth;
        for (int64_t column = 0; column < columns; column++)
            if (!is_zero(size, first + column * stride))
                marks[column * depth] = true;
    }
    for (int64_t column = 0; column < columns; column++) {
        int64_t count = 0;
        for (int64_t step = 0; step < depth; step++)
            count += pattern[column * depth + step];
        sparsity->count += count;
        sparsity->longest = count > sparsity->longest ? count : sparsity->longest;
    }
    return sparsity;
}

const Sparsity *find_sparsity(LaneChoice *choice, const Node *matmul, size_t operand) {
    Value *matrix = skip_broadcast(matmul->inputs[operand]);
    int last = matrix->type->rank - 1;
    if (!dtype_is_float(matrix->type->dtype) || is_unit(matrix, last) ||
        is_unit(matrix, last - 1) || !is_constant_expression(&choice->constancy, matrix) ||
        count_estimate(matrix) < FEWEST_ELEMENTS || !has_sparse_factor(matrix, 0))
        return NULL;
    const Tensor *dense = evaluate(choice, matrix, 0);
    if (!dense)
        return NULL;
    const Sparsity *sparsity = map_get(&choice->sparsities[operand], dense);
    if (!sparsity) {
        sparsity = find_pattern(choice->arena, operand ? dense : transposed(choice->arena, dense));
        map_put(choice->arena, &choice->sparsities[operand], dense, (void *)sparsity);
    }
    return sparsity->count ? sparsity : NULL;
}

/* A column costs the start of a loop, and a step of depth the test for NaN. */
double sparse_cycles(const Sparsity *sparsity) {
    const int64_t *sizes = sparsity->pattern->sizes;
    return (double)sparsity->count + 4 * (double)sizes[0] + (double)sizes[1];
}

static Tensor *create_table(Arena *arena, int64_t count) {
    Tensor *table = tensor_give(arena, tensor_create(DTYPE_I64, 1, &count));
    memset(table->data, 0, tensor_bytes(table));
    return table;
}

/* [.., 1, N], with the batch of the dense tensor. */
static Tensor *compress_values(Arena *arena, const Sparsity *sparsity, const int64_t *starts,
                               const int64_t *steps) {
    const Tensor *dense = sparsity->dense;
    int last = dense->rank - 1;
    int64_t size = (int64_t)dtype_size(dense->dtype);
    int64_t *sizes = COPY_ARRAY(arena, int64_t, dense->sizes, dense->rank);
    sizes[last - 1] = 1;
    sizes[last] = sparsity->count + sparsity->longest;
    Tensor *values = tensor_give(arena, tensor_create(dense->dtype, dense->rank, sizes));
    char *next = memset(values->data, 0, tensor_bytes(values));
    for (int64_t place = 0; place < tensor_count(dense); place += tensor_count(sparsity->pattern)) {
        const char *matrix = tensor_element(dense, place);
        for (int64_t column = 0; column < dense->sizes[last]; column++)
            for (int64_t i = starts[column]; i < starts[column + 1]; i++, next += size) {
                int64_t offset =
                    steps[i] * dense->strides[last - 1] + column * dense->strides[last];
                memcpy(next, matrix + offset * size, (size_t)size);
            }
        next += sparsity->longest * size;
    }
    return values;
}

Value *build_sparse_product(Builder *builder, const Sparsity *sparsity, Value *x) {
    Arena *arena = builder_arena(builder);
    int64_t columns = sparsity->pattern->sizes[0];
    int64_t depth = sparsity->pattern->sizes[1];
    const bool *pattern = sparsity->pattern->data;
    Tensor *starts = create_table(arena, columns + 1);
    Tensor *steps = create_table(arena, sparsity->count + sparsity->longest);
    int64_t count = 0;
    for (int64_t column = 0; column < columns; column++) {
        for (int64_t step = 0; step < depth; step++)
            if (pattern[column * depth + step])
                ((int64_t *)steps->data)[count++] = step;
        ((int64_t *)starts->data)[column + 1] = count;
    }
    int axis = x->type->rank - 2;
    /* An operand that is larger than the result is better computed where it is read. */
    if (columns >= 2 * depth && count >= MANY_READS * depth)
        x = build_stored(builder, x);
    Value *inputs[SPARSE_INPUTS] = {
        [SPARSE_OPERAND] = x,
        [SPARSE_TOTAL] = build_reduce(builder, x, 1U << axis, COMBINE_SUM),
        [SPARSE_VALUES] =
            build_constant(builder, compress_values(arena, sparsity, starts->data, steps->data)),
        [SPARSE_STARTS] = build_constant(builder, starts),
        [SPARSE_STEPS] = build_constant(builder, steps),
        [SPARSE_PATTERN] = build_constant(builder, sparsity->pattern)};
    Node *product = build_node(builder, KERNEL_sparse_product, inputs, SPARSE_INPUTS);
    node_set(product, attribute_int(ATTR_count, sparsity->longest));
    Extents shape = extents_of(x);
    shape.sizes[axis] = size_constant(columns);
    return node_add_output(product, type_tensor(arena, x->type->dtype, shape.rank, shape.sizes));
}
