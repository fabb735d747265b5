#include "optimize/selection/quantization/quantized.h"

#include "optimize/fusion/induction_variables.h"

enum { DEEPEST_SEARCH = 16 };

Value *build_same_view(Rewriter *rewriter, const Node *view, Value *x) {
    return x ? build_like(&rewriter->builder, view, &x) : NULL;
}

static Quantized match(Rewriter *rewriter, Value *value, int depth);

static Quantized match_scaled(Rewriter *rewriter, const Node *product, int depth) {
    for (size_t side = 0; side < 2; side++) {
        Quantized found = match(rewriter, product->inputs[side], depth);
        if (found.codes && !found.scale) {
            found.scale = product->inputs[1 - side];
            return found;
        }
    }
    return (Quantized){0};
}

static bool is_whole_byte(const Value *value) {
    if (value->type->dtype == DTYPE_F32 && match_op(value, PRIM_cast))
        value = value->node->inputs[0];
    return value->type->dtype == DTYPE_I8 || value->type->dtype == DTYPE_U8;
}

/* Neither a wrapping difference nor a narrowing cast has the form. */
static bool computes_exactly(const Node *node) {
    DType dtype = node->outputs[0]->type->dtype;
    DType source = node->inputs[0]->type->dtype;
    /* A model in f16 or bf16 casts its codes to that dtype first. Both hold every byte. */
    if (node->op == PRIM_cast && dtype_is_half(dtype))
        return is_whole_byte(node->inputs[0]);
    if (node->op == PRIM_cast && dtype_is_half(source))
        return dtype == DTYPE_F32;
    return (dtype == DTYPE_F32 || dtype == DTYPE_I32 || dtype == DTYPE_I64) &&
           (source == dtype || !dtype_is_float(source));
}

static Quantized match_node(Rewriter *rewriter, const Node *node, int depth) {
    bool is_arithmetic = node->op == PRIM_cast || node->op == PRIM_sub || node->op == PRIM_mul;
    if (!is_view_operator(node->op) && !(is_arithmetic && computes_exactly(node)))
        return (Quantized){0};
    if (node->op == PRIM_mul)
        return match_scaled(rewriter, node, depth);
    Quantized found = match(rewriter, node->inputs[0], depth);
    if (node->op == PRIM_sub) {
        if (found.zero || found.scale)
            return (Quantized){0};
        found.zero = node->inputs[1];
    } else if (node->op != PRIM_cast && found.codes) {
        found.codes = build_same_view(rewriter, node, found.codes);
        found.zero = build_same_view(rewriter, node, found.zero);
        found.scale = build_same_view(rewriter, node, found.scale);
    }
    return found;
}

static Quantized match(Rewriter *rewriter, Value *value, int depth) {
    Quantized found = {0};
    if (value->node && depth < DEEPEST_SEARCH)
        found = match_node(rewriter, value->node, depth + 1);
    if (found.codes)
        return found;
    Range range = value_range(rewriter->arena, value);
    return range.max - range.min <= UINT8_MAX ? (Quantized){.codes = value, .range = range}
                                              : (Quantized){0};
}

Quantized match_quantized(Rewriter *rewriter, Value *value) {
    return match(rewriter, value, 0);
}

Value *build_shifted_codes(Rewriter *rewriter, Value *codes, int64_t origin, DType dtype) {
    Builder *builder = &rewriter->builder;
    Value *bytes = build_cast(builder, codes, dtype);
    return origin ? with_value(builder, PRIM_sub, bytes, build_integer(builder, dtype, origin))
                  : bytes;
}

Value *build_bitcast(Rewriter *rewriter, Value *x, DType dtype) {
    Attribute attribute = attribute_int(ATTR_dtype, dtype);
    return build_primitive(&rewriter->builder, PRIM_bitcast, &x, 1, &attribute, 1);
}

bool repeats_along(Rewriter *rewriter, Value *value, uint32_t axes) {
    Arena *arena = rewriter->arena;
    Index index = inductions_span(arena, &(InductionVariables){0}, type_shape(value->type));
    InductionSet along = 0;
    for (int axis = 0; axis < value->type->rank; axis++)
        along |= axes >> axis & 1 ? inductions_in(index.axes[axis]) : 0;
    for (; is_view_operator(value_op(value)); value = value->node->inputs[0])
        index = index_of_input(arena, value->node, index);
    return !(inductions_in(index.flat) & along);
}

Value *build_first_along(Rewriter *rewriter, Value *value, uint32_t axes) {
    View view = view_of(rewriter->arena, value);
    Size sizes[MAX_RANK];
    for (int axis = 0; axis < value->type->rank; axis++)
        sizes[axis] = axes >> axis & 1 ? size_constant(1) : extent_of(value, axis);
    SizeList shape = {sizes, value->type->rank};
    /* A slice would depend on the value's symbolic sizes, and be no constant. */
    if (size_is(type_count(rewriter->arena, view.base->type), 1))
        return build_broadcast(&rewriter->builder,
                               build_reshape(&rewriter->builder, view.base, (SizeList){0}), shape);
    return build_slice(&rewriter->builder, value, (Size[MAX_RANK]){0}, NULL, sizes);
}

Value *pad_to_words(Rewriter *rewriter, Value *left, int elements) {
    int last = left->type->rank - 1;
    Size depth = size_constant(round_up(extent_of(left, last).constant, elements));
    Value *words = build_split_axis(rewriter, left, last, elements);
    return build_materialized(rewriter, build_regroup(rewriter, words, last, 2, SHAPE(depth)));
}

Value *pack_words(Rewriter *rewriter, Value *right, Encoding encoding) {
    int width = tile_shape(rewriter->target, DTYPE_I32, extent_of(right, -1)).width;
    return pack_words_in_panels(rewriter, right, encoding, width);
}

Value *pack_words_in_panels(Rewriter *rewriter, Value *right, Encoding encoding, int width) {
    int depth_axis = right->type->rank - 2;
    Value *words = build_split_axis(rewriter, right, depth_axis, encoding_info(encoding)->elements);
    words = build_split_axis(rewriter, words, depth_axis + 2, width);
    words = build_move_axis(rewriter, words, depth_axis + 1, depth_axis + 3);
    return build_move_axis(rewriter, words, depth_axis + 1, depth_axis);
}
