/* Grouped-query attention. Keeps keys and values, the right operands of matmuls, from being copied
 * only to be scaled or repeated. With a long cache and few rows, that costs more than the matmul.
 */
#include <math.h>

#include "optimize/selection/rewriter.h"

enum { MOST_HEADS = 256 };

/* Such a factor may move from one operand to the other: it makes nothing overflow, and only what is
 * all but subnormal underflow. It may not move to the result, since the sums could overflow. */
static bool is_mild_factor(const Value *value) {
    const void *element = match_filled(value);
    double magnitude = element ? fabs(element_as_real(value->type->dtype, element)) : 0;
    return magnitude >= 0x1p-8 && magnitude <= 1;
}

/* Takes a mild factor out of an operand, which can then be read where it lies. */
static Value *without_factor(Rewriter *rewriter, Value *operand, Value **factor) {
    Builder *builder = &rewriter->builder;
    const Node *node = operand->node;
    if (rewriter->strict || !node || operand->uses->next)
        return operand;
    if (is_view_operator(node->op)) {
        Value *inner = without_factor(rewriter, node->inputs[0], factor);
        return inner == node->inputs[0] ? operand : build_like(builder, node, &inner);
    }
    for (size_t side = 0; node->op == PRIM_mul && side < 2; side++) {
        Value *number = skip_broadcast(node->inputs[side]);
        if (!is_mild_factor(number) || !size_is(type_count(rewriter->arena, number->type), 1))
            continue;
        *factor = build_reshape(builder, number, (SizeList){0});
        return node->inputs[1 - side];
    }
    return operand;
}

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
    Value *right = node->inputs[1];
    if (estimate(rewriter, extent_of(left, -2)) <= estimate(rewriter, extent_of(right, -1)))
        right = without_factor(rewriter, right, &factor);
    if (factor)
        left = with_value(builder, PRIM_mul, left, factor);
    if (!stack_heads(rewriter, &left, &right) && !factor)
        return NULL;
    return build_reshape(builder, build_binary(builder, PRIM_matmul, left, right),
                         type_shape(type));
}
