/* Float matmuls and convolutions whose weights were widened from f16, bf16 or quantized codes. The
 * weights are packed in their low precision, and widened in registers or in a cache, unless the
 * target multiplies bf16 as it is. */
#include "optimize/selection/quantization/quantized.h"

enum {
    LONGEST_VIEW = 12,
    LONGEST_RUN = 512,
    SHORTEST_RUN = 16,
    FEWEST_NARROW_WEIGHTS = 1 << 15, /* of a convolution. Fewer stay in the cache as f32 */
};

static Value *match_half_precision(Rewriter *rewriter, Value *value, int depth) {
    const Node *node = value->node;
    if (node && node->op == PRIM_cast && dtype_is_half(node->inputs[0]->type->dtype))
        return node->inputs[0];
    if (!node || !is_view_operator(node->op) || depth == LONGEST_VIEW)
        return NULL;
    return build_same_view(rewriter, node,
                           match_half_precision(rewriter, node->inputs[0], depth + 1));
}

/* [runs, columns] for a matrix whose rows repeat throughout each run; or else NULL. It is read from
 * the small tensor behind the matrix, which is thus never formed. */
static Value *sample_runs(Rewriter *rewriter, Value *matrix, int64_t run) {
    Arena *arena = rewriter->arena;
    Builder *builder = &rewriter->builder;
    SizeList shape =
        SHAPE(size_constant(divide_up(extent_of(matrix, 0).constant, run)), extent_of(matrix, 1));
    Size extents[] = {shape.items[0], shape.items[1], size_constant(run)};
    Size inductions[3];
    for (uint32_t i = 0; i < 3; i++)
        inductions[i] = size_counter(arena, i, extents[i]);
    Size row = size_add(arena, size_scale(arena, inductions[0], run), inductions[2]);
    Index index = index_at(arena, type_shape(matrix->type), (Size[]){row, inductions[1]});
    for (; is_view_operator(value_op(matrix)); matrix = matrix->node->inputs[0])
        index = index_of_input(arena, matrix->node, index);
    Size steps[2];
    Size start = index.flat;
    for (uint32_t i = 0; i < 2; i++) {
        if (!size_split_linear(arena, start, i, &steps[i], &start) || !size_is_constant(steps[i]))
            return NULL;
    }
    if (!size_is_constant(start))
        return NULL;
    Value *positions = build_broadcast(builder, build_size(builder, start), shape);
    for (int axis = 0; axis < 2; axis++) {
        Value *offsets = with_value(builder, PRIM_mul, build_iota(builder, shape, axis),
                                    build_size(builder, steps[axis]));
        positions = build_binary(builder, PRIM_add, positions, offsets);
    }
    Value *inputs[] = {build_reshape(builder, matrix, SHAPE(type_count(arena, matrix->type))),
                       positions};
    return build_cast(builder, build_primitive(builder, PRIM_gather, inputs, 2, NULL, 0),
                      DTYPE_F32);
}

/* Finds the scale of each run, and the number that a stored 0 stands for. */
static bool sample_tables(Rewriter *rewriter, const Quantized *weights, ScaledCodes *found) {
    Builder *builder = &rewriter->builder;
    Value *tables[] = {weights->scale, weights->zero};
    for (int i = 0; i < 2; i++) {
        if (!tables[i])
            tables[i] = build_broadcast(builder, build_real(builder, DTYPE_F32, i == 0),
                                        type_shape(weights->codes->type));
        tables[i] = sample_runs(rewriter, tables[i], found->run);
        if (!tables[i])
            return false;
    }
    Value *origin = build_filled(builder, tables[1]->type, (double)weights->range.min);
    found->scale = tables[0];
    found->offset = build_binary(builder, PRIM_sub, origin, tables[1]);
    return true;
}

static Value *join_nibbles(Rewriter *rewriter, Value *codes) {
    Builder *builder = &rewriter->builder;
    SizeList shape = SHAPE(size_constant(extent_of(codes, 0).constant / 2), extent_of(codes, 1));
    Size steps[] = {size_constant(2), size_constant(1)};
    Value *halves[2];
    for (int i = 0; i < 2; i++)
        halves[i] = build_slice(builder, codes, (Size[]){size_constant(i), size_constant(0)}, steps,
                                shape.items);
    return build_binary(builder, PRIM_add, halves[0],
                        with_number(builder, PRIM_mul, halves[1], 16));
}

/* For weights that no prim::dequantize declares. The codes are NULL if they have no such form. */
static ScaledCodes match_scaled_codes(Rewriter *rewriter, Value *right) {
    Quantized weights = match_quantized(rewriter, right);
    if (!weights.codes)
        return (ScaledCodes){0};
    int64_t depth = extent_of(right, 0).constant;
    ScaledCodes found = {.run = depth, .encoding = ENCODING_BYTES};
    for (int64_t shorter = LONGEST_RUN;
         found.run > depth || !sample_tables(rewriter, &weights, &found); shorter /= 2) {
        if (shorter < SHORTEST_RUN)
            return (ScaledCodes){0};
        found.run = shorter;
    }
    found.codes = build_shifted_codes(rewriter, weights.codes, weights.range.min, DTYPE_U8);
    if (weights.range.max - weights.range.min < 16 && depth % 2 == 0) {
        found.codes = join_nibbles(rewriter, found.codes);
        found.encoding = ENCODING_NIBBLES;
    }
    return found;
}

static Value *pack_tables(Rewriter *rewriter, ScaledCodes codes, int width) {
    Value *tables[] = {codes.scale, codes.offset};
    for (int i = 0; i < 2; i++)
        tables[i] = build_regroup(rewriter, build_panels(rewriter, tables[i], width), 2, 0,
                                  SHAPE(size_constant(1)));
    return build_concat(&rewriter->builder, tables, 2, 2);
}

Value *multiply_by_codes(Rewriter *rewriter, Value *left, ScaledCodes right) {
    Size sizes[] = {extent_of(left, 0), extent_of(right.codes, 1)};
    int width = tile_shape(rewriter->target, DTYPE_F32, sizes[1]).width;
    return build_packed_matmul(rewriter, left, build_panels(rewriter, right.codes, width),
                               pack_tables(rewriter, right, width),
                               type_tensor(rewriter->arena, DTYPE_F32, 2, sizes), right.encoding,
                               right.run);
}

static Encoding half_encoding(const Value *halves) {
    return halves->type->dtype == DTYPE_F16 ? ENCODING_F16 : ENCODING_BF16;
}

/* From [groups, depth, columns]. Nothing is packed if the weights have no narrow form that suits
 * chunks of whole taps: one scale for each column, and no byte that two taps share. */
static PackedFilters match_narrow_filters(Rewriter *rewriter, Value *filters, int64_t channels) {
    int width = tile_shape(rewriter->target, DTYPE_F32, extent_of(filters, -1)).width;
    Value *halves = match_half_precision(rewriter, filters, 0);
    if (halves)
        return (PackedFilters){build_panels(rewriter, halves, width), NULL, half_encoding(halves)};
    if (rewriter->strict || !size_is(extent_of(filters, 0), 1))
        return (PackedFilters){0};
    ScaledCodes found =
        match_scaled_codes(rewriter, build_regroup(rewriter, filters, 0, 1, (SizeList){0}));
    if (!found.codes || !size_is(extent_of(filters, 1), found.run) ||
        channels % encoding_info(found.encoding)->steps != 0)
        return (PackedFilters){0};
    Value *codes = build_regroup(rewriter, found.codes, 0, 0, SHAPE(size_constant(1)));
    return (PackedFilters){build_panels(rewriter, codes, width),
                           build_materialized(rewriter, pack_tables(rewriter, found, width)),
                           found.encoding};
}

PackedFilters pack_narrow_filters(Rewriter *rewriter, Value *weights, int64_t groups) {
    PackedFilters found = {0};
    if (weights->type->dtype == DTYPE_F32 && is_constant(rewriter, weights) &&
        type_count(rewriter->arena, weights->type).constant >= FEWEST_NARROW_WEIGHTS)
        found = match_narrow_filters(rewriter, build_filters(rewriter, weights, groups),
                                     extent_of(weights, 1).constant);
    if (!found.packed)
        return (PackedFilters){pack_filters(rewriter, weights, groups), NULL, ENCODING_PLAIN};
    found.packed = build_materialized(rewriter, found.packed);
    return found;
}

void set_filter_encoding(Node *contraction, PackedFilters filters) {
    node_set(contraction, attribute_int(ATTR_encoding, filters.encoding));
    if (filters.scales)
        node_add_input(contraction, filters.scales);
}

/* Before any reshape, so that products of several shapes share one copy. */
static Value *round_to_bf16(Rewriter *rewriter, Value *value) {
    const Node *reshape = match_op(value, PRIM_reshape);
    return reshape ? build_same_view(rewriter, reshape, round_to_bf16(rewriter, reshape->inputs[0]))
                   : build_cast(&rewriter->builder, value, DTYPE_BF16);
}

Value *as_bf16_operand(Rewriter *rewriter, Value *value) {
    if (value->type->dtype != DTYPE_F32 ||
        !dot_for_encoding(rewriter->target, ENCODING_BF16_PAIRS) ||
        (rewriter->strict && !rewriter->allows_bf16))
        return NULL;
    Value *halves = match_half_precision(rewriter, value, 0);
    if (halves && halves->type->dtype == DTYPE_BF16)
        return halves;
    return rewriter->allows_bf16 ? round_to_bf16(rewriter, value) : NULL;
}

/* Copying an element takes as long as dot instructions save on about this many products. */
bool repays_bf16_copies(double left_uses, double right_uses) {
    enum { COPY_PRODUCTS = 96 };
    return left_uses * right_uses >= COPY_PRODUCTS * (left_uses + right_uses);
}

Value *multiply_in_bf16(Rewriter *rewriter, Value *left, Value *right) {
    Value *first = as_bf16_operand(rewriter, left);
    Value *second = first ? as_bf16_operand(rewriter, right) : NULL;
    if (!second)
        return NULL;
    return build_packed_matmul(
        rewriter, pad_to_words(rewriter, first, encoding_info(ENCODING_BF16_PAIRS)->elements),
        pack_words(rewriter, second, ENCODING_BF16_PAIRS), NULL,
        matmul_type(rewriter->arena, left, right), ENCODING_BF16_PAIRS, 0);
}

Value *multiply_low_precision(Rewriter *rewriter, Value *left, Value *right) {
    if (!rewriter->strict && right->type->rank == 2) {
        ScaledCodes found = match_scaled_codes(rewriter, right);
        if (found.codes)
            return multiply_by_codes(rewriter, left, found);
    }
    Value *matmul = multiply_in_bf16(rewriter, left, right);
    Value *halves = match_half_precision(rewriter, right, 0);
    if (!halves && rewriter->allows_bf16)
        halves = build_cast(&rewriter->builder, right, DTYPE_BF16);
    if (matmul || !halves)
        return matmul;
    int width = tile_shape(rewriter->target, DTYPE_F32, extent_of(right, -1)).width;
    return build_packed_matmul(rewriter, left, build_panels(rewriter, halves, width), NULL,
                               matmul_type(rewriter->arena, left, right), half_encoding(halves), 0);
}
