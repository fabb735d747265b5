/* Float matmuls of two operands that were both just widened from bytes, as in a QDQ model. Scales
 * that do not change along the depth move outside the sum, which is then one of integers. */
#include <math.h>

#include "optimize/selection/quantization/quantized.h"

enum { FEWEST_CHANNELS = 3, LARGEST_ZERO = UINT8_MAX };

/* The evaluator folds the cast of a few zero points. This undoes that, or gives NULL. */
static Value *whole_constant(Rewriter *rewriter, const Tensor *reals) {
    Tensor *wholes =
        tensor_give(rewriter->arena, tensor_create(DTYPE_I32, reals->rank, reals->sizes));
    for (int64_t i = 0; i < tensor_count(reals); i++) {
        double real = element_as_real(reals->dtype, tensor_element(reals, i));
        if (!(fabs(real) <= LARGEST_ZERO) || real != floor(real))
            return NULL;
        ((int32_t *)wholes->data)[i] = (int32_t)real;
    }
    return build_constant(&rewriter->builder, wholes);
}

/* The zero point as i32, if it is known to be whole; or else NULL. */
static Value *whole_zero(Rewriter *rewriter, Value *zero) {
    const Node *node = zero->node;
    if (node && is_view_operator(node->op))
        return build_same_view(rewriter, node, whole_zero(rewriter, node->inputs[0]));
    if (match_op(zero, PRIM_constant))
        return whole_constant(rewriter, node_tensor(node, ATTR_value));
    if (!match_op(zero, PRIM_cast))
        return NULL;
    Range range = value_range(rewriter->arena, node->inputs[0]);
    bool is_small = range.min >= -LARGEST_ZERO && range.max <= LARGEST_ZERO;
    return is_small ? build_cast(&rewriter->builder, node->inputs[0], DTYPE_I32) : NULL;
}

/* Whether the value is made of a constant's elements, none larger than 1. */
static bool is_within_one(const Value *value) {
    while (is_view_operator(value_op(value)) || value_op(value) == PRIM_cast)
        value = value->node->inputs[0];
    if (!match_op(value, PRIM_constant) || !dtype_is_float(value->type->dtype))
        return false;
    const Tensor *reals = node_tensor(value->node, ATTR_value);
    for (int64_t i = 0; i < tensor_count(reals); i++) {
        if (!(fabs(element_as_real(reals->dtype, tensor_element(reals, i))) <= 1))
            return false;
    }
    return true;
}

typedef struct {
    Value *integers; /* NULL if the operand has no such form */
    Value *scales;   /* 1-d: one, or one for each position along the axis */
    double reach;    /* the largest magnitude of the integers */
} Factors;

/* The scale may vary along `axis` alone, or not at all if that is -1. */
static Factors factor(Rewriter *rewriter, Value *operand, int axis) {
    Builder *builder = &rewriter->builder;
    Quantized found = match_quantized(rewriter, operand);
    if (!found.codes || !found.scale)
        return (Factors){0};
    Value *scales = found.scale;
    for (int i = 0; i < operand->type->rank; i++) {
        if (i == axis || size_is(extent_of(operand, i), 1))
            continue;
        if (!size_is(view_of(rewriter->arena, found.scale).strides[i], 0))
            return (Factors){0};
        scales = build_narrow(builder, scales, i, size_constant(0), size_constant(1));
    }
    Value *integers = build_cast(builder, found.codes, DTYPE_I32);
    if (found.zero) {
        Value *zero = whole_zero(rewriter, found.zero);
        if (!zero)
            return (Factors){0};
        integers = build_binary(builder, PRIM_sub, integers, zero);
    }
    Range range = value_range(rewriter->arena, integers);
    Size count = type_count(rewriter->arena, scales->type);
    return (Factors){integers, build_reshape(builder, scales, SHAPE(count)),
                     (double)(range.max > -range.min ? range.max : -range.min)};
}

static bool suits_integers(Rewriter *rewriter, const Node *node) {
    Value *weights = node->inputs[1];
    if (rewriter->strict || !rewriter->target->has_dot_product ||
        weights->type->dtype != DTYPE_F32 || !type_constant_sizes(weights->type, NULL) ||
        size_range(type_count(rewriter->arena, node->outputs[0]->type)).max == 0 ||
        size_is(type_count(rewriter->arena, weights->type), 0) || !is_constant(rewriter, weights))
        return false;
    return node->op == PRIM_matmul ||
           (node_int(node, ATTR_groups) == 1 && extent_of(weights, 1).constant >= FEWEST_CHANNELS);
}

Value *multiply_dequantized(Rewriter *rewriter, Node *node) {
    Builder *builder = &rewriter->builder;
    bool is_conv = node->op == PRIM_conv;
    if ((!is_conv && node->op != PRIM_matmul) || !suits_integers(rewriter, node))
        return NULL;
    const Type *type = node->outputs[0]->type;
    const Size *sizes = node->inputs[1]->type->sizes;
    Factors left = factor(rewriter, node->inputs[0], -1);
    if (!left.integers)
        return NULL;
    Factors right = factor(rewriter, node->inputs[1], is_conv ? 0 : type->rank - 1);
    Size depth =
        is_conv ? size_product(rewriter->arena, sizes + 1, type->rank - 1) : sizes[type->rank - 2];
    if (!right.integers || left.reach * right.reach * (double)depth.constant > INT32_MAX)
        return NULL;
    /* Otherwise the product of the scales could be infinite, and meet a sum of zero. */
    if (!is_within_one(right.scales))
        return NULL;
    Value *sums = build_like(builder, node, (Value *[]){left.integers, right.integers});
    Value *scales = with_value(builder, PRIM_mul, right.scales, left.scales);
    for (int axis = 2; is_conv && axis < type->rank; axis++)
        scales = build_regroup(rewriter, scales, 1, 0, SHAPE(size_constant(1)));
    return with_value(builder, PRIM_mul, build_cast(builder, sums, DTYPE_F32), scales);
}
