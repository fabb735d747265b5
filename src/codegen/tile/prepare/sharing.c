/* Keeps the right operand of a product from being copied only to be scaled or repeated, as the keys
 * and values of attention are. With a long cache and few rows, that costs more than the product. */
#include "codegen/tile/prepare/rewrite.h"

enum { MOST_HEADS = 256 };

/* The operand with one of each `repeats` matrices along its last batch axis, if they are the same
 * memory; or else NULL. */
static Value *one_of_each(Rewriter *rewriter, Value *right, int64_t repeats) {
    int axis = right->type->rank - 3;
    Size distinct = size_constant(extent_of(right, axis).constant / repeats);
    Value *split = build_regroup(rewriter, right, axis, 1, SHAPE(distinct, size_constant(repeats)));
    if (!size_is(view_of(rewriter->arena, split).strides[axis + 1], 0))
        return NULL;
    Value *first =
        build_narrow(&rewriter->builder, split, axis + 1, size_constant(0), size_constant(1));
    return build_regroup(rewriter, first, axis, 2, SHAPE(distinct));
}

static bool hides_repeats(const Value *value) {
    while (value_op(value) == PRIM_reshape || value_op(value) == PRIM_permute)
        value = value->node->inputs[0];
    return value_op(value) == PRIM_broadcast;
}

/* Left matrices that meet the same right one become one taller matrix. */
static bool stack_heads(Rewriter *rewriter, Value **left, Value **right) {
    int axis = (*right)->type->rank - 3;
    if (axis < 0 || axis + 3 == MAX_RANK || value_op(*right) == PRIM_broadcast ||
        !hides_repeats(*right))
        return false;
    Size heads = extent_of(*right, axis);
    if (!size_is_constant(heads) || heads.constant > MOST_HEADS)
        return false;
    for (int64_t repeats = heads.constant; repeats > 1; repeats--) {
        Value *shared = heads.constant % repeats ? NULL : one_of_each(rewriter, *right, repeats);
        if (!shared)
            continue;
        Size rows = size_scale(rewriter->arena, extent_of(*left, -2), repeats);
        *left = build_regroup(rewriter, *left, axis, 2, SHAPE(extent_of(shared, axis), rows));
        *right = shared;
        return true;
    }
    return false;
}

Value *share_right_operand(Rewriter *rewriter, Node *node) {
    Builder *builder = &rewriter->builder;
    const Type *type = node->outputs[0]->type;
    if (!dtype_is_float(type->dtype) || is_constant(rewriter, node->inputs[1]))
        return NULL;
    Value *left = node->inputs[0];
    Value *factor = NULL;
    Value *right = without_factor(rewriter, node->inputs[1], &factor);
    if (!stack_heads(rewriter, &left, &right) && !factor)
        return NULL;
    Value *product = build_binary(builder, PRIM_matmul, left, right);
    product = build_reshape(builder, product, type_shape(type));
    if (!factor)
        return product;
    return build_binary(builder, PRIM_mul, product,
                        build_broadcast(builder, factor, type_shape(type)));
}
