/* Float matmuls of two operands that were both just widened from bytes, as in a QDQ model. Scales
 * that do not change along the depth move outside the sum, which is then one of integers. */
#include <math.h>

#include "optimize/selection/quantization/quantized.h"

enum { FEWEST_CHANNELS = 3, LARGEST_ZERO = UINT8_MAX, LONGEST_EPILOGUE = 8 };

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
    Value *source = match_op(zero, PRIM_cast) ? node->inputs[0] : zero;
    Range range = value_range(rewriter->arena, source);
    bool is_small = range.min >= -LARGEST_ZERO && range.max <= LARGEST_ZERO;
    return is_small ? build_cast(&rewriter->builder, source, DTYPE_I32) : NULL;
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
    if (!found.codes || !found.scale || found.scale->type->dtype != DTYPE_F32)
        return (Factors){0};
    uint32_t others = ((1U << operand->type->rank) - 1) & ~(axis < 0 ? 0 : 1U << axis);
    if (!repeats_along(rewriter, found.scale, others))
        return (Factors){0};
    Value *scales = build_first_along(rewriter, found.scale, others);
    Value *integers = build_cast(builder, found.codes, DTYPE_I32);
    if (found.zero) {
        Value *zero = whole_zero(rewriter, found.zero);
        if (!zero)
            return (Factors){0};
        Range zeros = value_range(rewriter->arena, zero);
        if (zeros.min != 0 || zeros.max != 0)
            integers = build_binary(builder, PRIM_sub, integers, zero);
    }
    Range range = value_range(rewriter->arena, integers);
    Size count = type_count(rewriter->arena, scales->type);
    return (Factors){integers, build_reshape(builder, scales, SHAPE(count)),
                     (double)(range.max > -range.min ? range.max : -range.min)};
}

static bool suits_integers(Rewriter *rewriter, const Node *node) {
    Value *weights = node->inputs[1];
    if (rewriter->strict || weights->type->dtype != DTYPE_F32 ||
        !type_constant_sizes(weights->type, NULL) ||
        size_range(type_count(rewriter->arena, node->outputs[0]->type)).max == 0 ||
        size_is(type_count(rewriter->arena, weights->type), 0) || !is_constant(rewriter, weights))
        return false;
    return node->op == PRIM_matmul ||
           node_int(node, ATTR_groups) * extent_of(weights, 1).constant >= FEWEST_CHANNELS;
}

Value *multiply_dequantized(Rewriter *rewriter, Node *node) {
    Builder *builder = &rewriter->builder;
    bool is_conv = node->op == PRIM_conv;
    if ((!is_conv && node->op != PRIM_matmul) || !suits_integers(rewriter, node))
        return NULL;
    const Type *type = node->outputs[0]->type;
    const Size *sizes = node->inputs[1]->type->sizes;
    Factors left = factor(rewriter, node->inputs[0], -1);
    bool scales_rows = !left.integers && !is_conv;
    if (scales_rows)
        left = factor(rewriter, node->inputs[0], type->rank - 2);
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
    Value *real = build_cast(builder, sums, DTYPE_F32);
    if (scales_rows)
        return with_value(builder, PRIM_mul, with_value(builder, PRIM_mul, real, right.scales),
                          build_regroup(rewriter, left.scales, 1, 0, SHAPE(size_constant(1))));
    Value *scales = with_value(builder, PRIM_mul, right.scales, left.scales);
    for (int axis = 2; is_conv && axis < type->rank; axis++)
        scales = build_regroup(rewriter, scales, 1, 0, SHAPE(size_constant(1)));
    return with_value(builder, PRIM_mul, real, scales);
}

static bool is_integer_product(const Value *value) {
    const Node *cast = match_op(value, PRIM_cast);
    return cast && cast->inputs[0]->type->dtype == DTYPE_I32 &&
           (match_op(cast->inputs[0], PRIM_matmul) || match_op(cast->inputs[0], PRIM_conv));
}

/* Whether the value is constant, apart from the sizes that it is broadcast to. */
static bool has_constant_elements(Rewriter *rewriter, Value *value) {
    return is_constant(rewriter, view_of(rewriter->arena, value).base);
}

/* The value over a positive number, if that can go into the constants that scale, shift and clamp
 * an integer product; or else NULL. */
static Value *divide_constants(Rewriter *rewriter, Value *value, double divisor, int depth) {
    Builder *builder = &rewriter->builder;
    const Node *node = value->node;
    if (!node || !has_one_use(value) || depth == LONGEST_EPILOGUE)
        return NULL;
    Symbol op = node->op;
    if (op == PRIM_reshape || op == PRIM_permute)
        return build_same_view(rewriter, node,
                               divide_constants(rewriter, node->inputs[0], divisor, depth + 1));
    if (op != PRIM_mul && op != PRIM_add && op != PRIM_max && op != PRIM_min)
        return NULL;
    size_t side = has_constant_elements(rewriter, node->inputs[0]);
    Value *constant = node->inputs[1 - side];
    Value *rest = node->inputs[side];
    if (!has_constant_elements(rewriter, constant))
        return NULL;
    if (op != PRIM_mul)
        rest = divide_constants(rewriter, rest, divisor, depth + 1);
    if (!rest || (op == PRIM_mul && !is_integer_product(rest)))
        return NULL;
    return build_binary(builder, op, rest, with_number(builder, PRIM_div, constant, divisor));
}

Value *fold_output_scale(Rewriter *rewriter, Node *node) {
    const void *element = match_filled(node->inputs[1]);
    if (!element || node->outputs[0]->type->dtype != DTYPE_F32)
        return NULL;
    double divisor = element_as_real(DTYPE_F32, element);
    return divisor >= 0x1p-40 && divisor <= 0x1p40
               ? divide_constants(rewriter, node->inputs[0], divisor, 0)
               : NULL;
}
