/* The choice of a kernel for a matmul. */
#include "ir/loop.h"
#include "optimize/selection/quantization/quantized.h"

enum {
    UNROLLED_DEPTH = 4,
    FEW_COLUMNS = 2,
    SMALL_SIDE = 8,
    MODEST_SIDE = 32,
    CACHED_ELEMENTS = 1 << 14, /* of a matrix that loops may walk in any order */
    SPARE_AXES = 3             /* that packing adds */
};

static SizeList with_batch(Arena *arena, const Value *left, const Value *operand) {
    Size *sizes = COPY_ARRAY(arena, Size, operand->type->sizes, operand->type->rank);
    for (int axis = 0; axis < left->type->rank - 2; axis++)
        sizes[axis] = extent_of(left, axis);
    return (SizeList){sizes, operand->type->rank};
}

Value *build_packed_matmul(Rewriter *rewriter, Value *left, Value *packed, Value *scales,
                           const Type *result, int encoding, int64_t run) {
    Value *inputs[] = {left, packed, scales};
    size_t count = scales ? 3 : 2;
    for (size_t i = 1; i < count; i++)
        inputs[i] = build_broadcast(&rewriter->builder, build_materialized(rewriter, inputs[i]),
                                    with_batch(rewriter->arena, left, inputs[i]));
    Value *matmul = build_kernel_node(rewriter, KERNEL_packed_matmul, inputs, count, result);
    node_set(matmul->node, attribute_int(ATTR_encoding, encoding));
    node_set(matmul->node, attribute_int(ATTR_run, run));
    return matmul;
}

/* Such a matmul fills no tile, and as loops it fuses with its neighbours. */
static bool is_better_as_loops(const Value *left, const Value *right) {
    Size depth = extent_of(left, -1);
    Size columns = extent_of(right, -1);
    return is_constant_at_most(depth, UNROLLED_DEPTH) ||
           is_constant_at_most(columns, FEW_COLUMNS) ||
           (is_constant_at_most(depth, SMALL_SIDE) && is_constant_at_most(columns, SMALL_SIDE));
}

Value *multiply_by_loops(Rewriter *rewriter, Value *left, Value *right) {
    const Type *type = matmul_type(rewriter->arena, left, right);
    SizeList unit = SHAPE(size_constant(1));
    left = build_regroup(rewriter, left, type->rank, 0, unit);
    right = build_regroup(rewriter, right, type->rank - 2, 0, unit);
    return build_sum_of_products(&rewriter->builder, left, right, 1U << (type->rank - 1), type);
}

bool suits_single_row(Rewriter *rewriter, Size rows, Value *weights) {
    Size count = type_count(rewriter->arena, weights->type);
    DType dtype = weights->type->dtype;
    return size_is(rows, 1) && (dtype == DTYPE_F32 || dtype == DTYPE_F64) && !size_is(count, 0) &&
           is_constant_at_most(count, (int64_t)(rewriter->target->l1_bytes / dtype_size(dtype))) &&
           value_op(view_of(rewriter->arena, weights).base) == PRIM_constant;
}

Value *multiply_taps(Rewriter *rewriter, Value *row, Value *weights) {
    Size columns = extent_of(weights, 2);
    return build_sum_of_products(&rewriter->builder,
                                 build_regroup(rewriter, row, 2, 0, SHAPE(size_constant(1))),
                                 build_materialized(rewriter, weights), is_unit(row, 0) ? 2 : 3,
                                 type_tensor(rewriter->arena, row->type->dtype, 1, &columns));
}

static Value *multiply_row(Rewriter *rewriter, Value *row, Value *weights) {
    Size sizes[] = {size_constant(1), extent_of(weights, -2), extent_of(weights, -1)};
    row = build_reshape(&rewriter->builder, row, (SizeList){sizes, 2});
    return multiply_taps(rewriter, row,
                         build_reshape(&rewriter->builder, weights, (SizeList){sizes, 3}));
}

/* The right operand, with size 1 along the batch axes over which it repeats. */
static Value *without_repeats(Rewriter *rewriter, Value *right) {
    Value *matrices = skip_broadcast(right);
    Size *sizes = COPY_ARRAY(rewriter->arena, Size, matrices->type->sizes, right->type->rank);
    for (int axis = right->type->rank - 2; axis < right->type->rank; axis++)
        sizes[axis] = extent_of(right, axis);
    return build_broadcast(&rewriter->builder, matrices, (SizeList){sizes, right->type->rank});
}

/* Whether the matmul is in a loop, and all iterations have this operand. Its packing is then
 * hoisted.
 */
static bool is_reused(const Rewriter *rewriter, const Value *right) {
    enum { FEWEST_USES = 4 };
    const Block *body = rewriter->builder.block;
    Size count;
    if (!body->owner || body->owner->op != PRIM_Loop ||
        (loop_is_counted(body->owner, &count) && estimate(rewriter, count) < FEWEST_USES))
        return false;
    while (value_block(right) == body && is_view_operator(value_op(right)) &&
           !match_op(right, PRIM_slice) && type_constant_sizes(right->type, NULL))
        right = right->node->inputs[0];
    return value_block(right) != body && dtype_is_float(right->type->dtype);
}

/* Whether that axis of a matrix, counted from the end, has its elements side by side. */
static bool is_dense_along(const Rewriter *rewriter, Value *matrix, int axis) {
    return size_is(view_of(rewriter->arena, matrix).strides[matrix->type->rank + axis], 1);
}

/* Loops would compute an operand again for each of its uses. */
static Value *with_stored_base(Rewriter *rewriter, Value *operand) {
    const Node *node = operand->node;
    if (!node || !is_view_operator(node->op))
        return node && node->op != PRIM_constant ? build_materialized(rewriter, operand) : operand;
    Value *inner = with_stored_base(rewriter, node->inputs[0]);
    return inner == node->inputs[0] ? operand : build_like(&rewriter->builder, node, &inner);
}

static Value *with_dense_axis(Rewriter *rewriter, Value *matrix, int axis) {
    int last = matrix->type->rank - 1;
    if (is_dense_along(rewriter, matrix, axis))
        return matrix;
    Value *stored =
        build_materialized(rewriter, build_move_axis(rewriter, matrix, last + 1 + axis, last));
    return build_move_axis(rewriter, stored, last, last + 1 + axis);
}

/* In a batch of small matrices, each tile has too little work to repay its call. Loops do better,
 * if they have an axis along which to read whole vectors. */
static Value *multiply_small_batch(Rewriter *rewriter, Value *left, Value *right) {
    Arena *arena = rewriter->arena;
    Size rows = extent_of(left, -2);
    Size depth = extent_of(left, -1);
    Size columns = extent_of(right, -1);
    int batch_rank = right->type->rank - 2;
    if (!dtype_is_float(right->type->dtype) || right->type->rank == MAX_RANK ||
        size_is(size_product(arena, skip_broadcast(right)->type->sizes, batch_rank), 1) ||
        !is_constant_at_most(size_mul(arena, rows, depth), CACHED_ELEMENTS) ||
        !is_constant_at_most(size_mul(arena, depth, columns), CACHED_ELEMENTS))
        return NULL;
    if (rows.constant <= SMALL_SIDE && depth.constant <= SMALL_SIDE)
        return multiply_by_loops(rewriter, left, right);
    bool has_dense_rows = is_dense_along(rewriter, right, -1);
    bool is_narrow = columns.constant < SMALL_SIDE && depth.constant >= 2 * SMALL_SIDE;
    if (!is_narrow &&
        (!has_dense_rows || is_constant(rewriter, right) || depth.constant > 4 * MODEST_SIDE ||
         columns.constant > MODEST_SIDE || rows.constant > MODEST_SIDE))
        return NULL;
    if (is_narrow && is_dense_along(rewriter, left, -1))
        right = with_dense_axis(rewriter, right, -2);
    else if (is_narrow && rows.constant < 2 * SMALL_SIDE)
        return NULL;
    return multiply_by_loops(rewriter, with_stored_base(rewriter, left),
                             with_stored_base(rewriter, right));
}

static Value *multiply_packed(Rewriter *rewriter, Value *left, Value *right) {
    if (right->type->rank > MAX_RANK - SPARE_AXES || !type_constant_sizes(right->type, NULL) ||
        size_is(type_count(rewriter->arena, right->type), 0))
        return NULL;
    bool is_weight = is_constant(rewriter, right);
    if (!is_weight && repays_bf16_copies(estimate(rewriter, extent_of(right, -1)),
                                         estimate(rewriter, extent_of(left, -2)))) {
        Value *dots = multiply_in_bf16(rewriter, left, right);
        if (dots)
            return dots;
    }
    if (!is_weight && !is_reused(rewriter, right))
        return NULL;
    DType dtype = right->type->dtype;
    Value *matmul = !is_weight           ? NULL
                    : dtype == DTYPE_I32 ? multiply_integers(rewriter, left, right)
                    : dtype == DTYPE_F32 ? multiply_low_precision(rewriter, left, right)
                                         : NULL;
    /* One column is as dense along the depth as it can be. */
    if (matmul || size_is(extent_of(right, -1), 1))
        return matmul;
    TileShape shape = tile_shape(rewriter->target, dtype, extent_of(right, -1));
    return build_packed_matmul(rewriter, left, build_panels(rewriter, right, shape.width), NULL,
                               matmul_type(rewriter->arena, left, right), ENCODING_PLAIN, 0);
}

/* Tiles have sums of 32 or 64 bits. Narrower integers wrap to the same low bits. */
static Value *multiply_widened(Rewriter *rewriter, const Node *node) {
    Builder *builder = &rewriter->builder;
    Value *left = build_cast(builder, node->inputs[0], DTYPE_I32);
    Value *right = build_cast(builder, node->inputs[1], DTYPE_I32);
    Value *matmul = multiply_packed(rewriter, left, without_repeats(rewriter, right));
    if (!matmul)
        matmul = build_binary(builder, PRIM_matmul, left, right);
    return build_cast(builder, matmul, node->outputs[0]->type->dtype);
}

const Type *matmul_type(Arena *arena, const Value *left, const Value *right) {
    Size *sizes = COPY_ARRAY(arena, Size, left->type->sizes, left->type->rank);
    sizes[left->type->rank - 1] = extent_of(right, -1);
    return type_tensor(arena, right->type->dtype, left->type->rank, sizes);
}

/* One tall matrix makes better tiles than a batch of short ones. */
static bool stack_rows(Rewriter *rewriter, Value **left, Value **right) {
    Arena *arena = rewriter->arena;
    int batch_rank = (*left)->type->rank - 2;
    if (batch_rank == 0 || !size_is(size_product(arena, (*right)->type->sizes, batch_rank), 1))
        return false;
    Size rows = size_product(arena, (*left)->type->sizes, batch_rank + 1);
    Value *tall = build_regroup(rewriter, *left, 0, batch_rank + 1, SHAPE(rows));
    if (view_of(arena, tall).base != view_of(arena, *left).base)
        return false;
    *left = tall;
    *right = build_regroup(rewriter, *right, 0, batch_rank, (SizeList){0});
    return true;
}

/* A reshaped operand, with its depth as the axes that it was merged from; or NULL. */
static Value *unmerge_depth(Rewriter *rewriter, Value *right) {
    Arena *arena = rewriter->arena;
    int axis = right->type->rank - 2;
    const Type *source = match_op(right, PRIM_reshape) ? right->node->inputs[0]->type : NULL;
    Size batch = size_product(arena, right->type->sizes, axis);
    for (int first = 0; source && first < source->rank; first++) {
        if (!size_equal(size_product(arena, source->sizes, first), batch))
            continue;
        for (int count = 2; first + count <= source->rank && axis + count < MAX_RANK; count++) {
            SizeList axes = {source->sizes + first, count};
            if (size_equal(size_product(arena, axes.items, count), extent_of(right, axis)))
                return build_regroup(rewriter, right, axis, 1, axes);
        }
    }
    return NULL;
}

/* Reads in place what would be copied only to merge its depth, as the windows of an image are for
 * the gradient of a convolution's weights. That result is reordered next, which is too scattered a
 * store for an epilogue. */
static Value *multiply_by_lines(Rewriter *rewriter, const Node *node) {
    Value *inputs[] = {node->inputs[0], unmerge_depth(rewriter, node->inputs[1])};
    if (!inputs[1])
        return NULL;
    View view = view_of(rewriter->arena, inputs[1]);
    if (view.base == view_of(rewriter->arena, node->inputs[1]).base ||
        !size_is(view.strides[inputs[1]->type->rank - 1], 1))
        return NULL;
    return build_materialized(rewriter, build_kernel_node(rewriter, KERNEL_lined_matmul, inputs, 2,
                                                          node->outputs[0]->type));
}

/* Whether an operand changes from matrix to matrix, and its neighbouring elements belong to
 * different matrices. A tile would have to gather each of them. */
static bool is_dense_along_batch(Rewriter *rewriter, Value *operand) {
    View view = view_of(rewriter->arena, operand);
    int rank = operand->type->rank;
    bool is_dense = false;
    for (int axis = 0; axis < rank; axis++) {
        bool is_near = size_is(view.strides[axis], 1) || size_is(view.strides[axis], 2);
        if (is_near && axis >= rank - 2)
            return false;
        is_dense |= is_near && estimate(rewriter, extent_of(operand, axis)) >= SMALL_SIDE;
    }
    return is_dense;
}

/* With few rows or columns, no element of the large operand is used often enough to repay that. */
static bool is_better_along_batch(Rewriter *rewriter, Value *left, Value *right) {
    return (estimate(rewriter, extent_of(left, -2)) <= SMALL_SIDE &&
            is_dense_along_batch(rewriter, right)) ||
           (estimate(rewriter, extent_of(right, -1)) <= SMALL_SIDE &&
            is_dense_along_batch(rewriter, left));
}

Value *choose_matmul(Rewriter *rewriter, Node *node) {
    const Type *type = node->outputs[0]->type;
    if (type->rank < MAX_RANK &&
        (is_better_as_loops(node->inputs[0], node->inputs[1]) ||
         is_better_along_batch(rewriter, node->inputs[0], node->inputs[1])))
        return multiply_by_loops(rewriter, node->inputs[0], node->inputs[1]);
    if (suits_single_row(rewriter, size_product(rewriter->arena, type->sizes, type->rank - 1),
                         node->inputs[1]))
        return build_reshape(&rewriter->builder,
                             multiply_row(rewriter, node->inputs[0], node->inputs[1]),
                             type_shape(type));
    Value *looped = multiply_small_batch(rewriter, node->inputs[0], node->inputs[1]);
    if (looped)
        return looped;
    if (dtype_size(type->dtype) < sizeof(int32_t))
        return multiply_widened(rewriter, node);
    Value *left = node->inputs[0];
    Value *right = without_repeats(rewriter, node->inputs[1]);
    bool is_stacked = stack_rows(rewriter, &left, &right);
    Value *matmul = multiply_packed(rewriter, left, right);
    if (!matmul)
        matmul = multiply_by_lines(rewriter, node);
    if (!matmul && is_stacked)
        matmul = build_binary(&rewriter->builder, PRIM_matmul, left, right);
    return matmul ? build_reshape(&rewriter->builder, matmul, type_shape(type)) : NULL;
}
