/* Matmuls of bytes, by the target's integer dot products. Each operand is split into what the
 * instruction takes and an offset: one for each row on the left, and one for each column on the
 * right. Then (A + a)(B + b) = AB + a * column sums of (B + b) + row sums of A * b, exactly. */
#include "optimize/selection/quantization/quantized.h"
#include "optimize/tiling/byte_plan.h"

/* A shallower product gains less from kernel::byte_matmul than its staging costs. */
enum { SHALLOWEST_BYTES = 16 };

typedef struct {
    Value *value;
    uint32_t depth_axes;
    Range range;
    Quantized found; /* without codes, unless they differ from the value by such an offset */
} Integers;

static bool is_within(Range range, Range room) {
    return range.min >= room.min && range.max <= room.max;
}

static Integers examine(Rewriter *rewriter, Value *value, uint32_t depth_axes) {
    Quantized found = match_quantized(rewriter, value);
    bool has_offset =
        !found.scale && (!found.zero || repeats_along(rewriter, found.zero, depth_axes));
    bool is_bare = found.codes && !found.scale && !found.zero;
    return (Integers){value, depth_axes,
                      is_bare ? found.range : value_range(rewriter->arena, value),
                      has_offset ? found : (Quantized){0}};
}

static bool can_split(const Integers *operand, Range room) {
    Range codes = operand->found.range;
    return is_within(operand->range, room) ||
           (operand->found.codes && codes.max - codes.min <= room.max - room.min);
}

static SplitOperand split(Rewriter *rewriter, const Integers *operand, DType dtype, Range room) {
    Builder *builder = &rewriter->builder;
    Quantized found = operand->found;
    if (is_within(operand->range, room))
        return (SplitOperand){
            build_cast(builder, found.codes && !found.zero ? found.codes : operand->value, dtype),
            NULL};
    int64_t origin = is_within(found.range, room) ? 0 : found.range.min - room.min;
    Value *first =
        build_first_along(rewriter, found.zero ? found.zero : operand->value, operand->depth_axes);
    Value *offset = build_filled(builder, first->type, (double)origin);
    if (found.zero)
        offset = build_binary(builder, PRIM_sub, offset, first);
    return (SplitOperand){build_shifted_codes(rewriter, found.codes, origin, dtype),
                          build_cast(builder, offset, DTYPE_I32)};
}

SplitOperands split_operands(Rewriter *rewriter, Value *left, uint32_t left_axes, Value *right,
                             uint32_t right_axes) {
    Integers first = examine(rewriter, left, left_axes);
    Integers second = examine(rewriter, right, right_axes);
    for (const Dot *dot = NULL; (dot = next_integer_dot(rewriter->target, dot));) {
        if (can_split(&first, dot->first_range) && can_split(&second, dot->second_range))
            return (SplitOperands){split(rewriter, &first, dot->first, dot->first_range),
                                   split(rewriter, &second, DTYPE_I8, dot->second_range), dot};
    }
    return (SplitOperands){0};
}

static bool has_narrow_weights(const Dot *dot) {
    return dot->second_range.max <= LARGEST_NARROW_WEIGHT;
}

SplitOperand split_bytes(Rewriter *rewriter, Value *left, const Dot *dot, int64_t depth) {
    Range room = dtype_range(DTYPE_U8);
    Integers operand = examine(rewriter, left, (1U << left->type->rank) - 1);
    if ((dot->form != DOT_WORD_PAIRS && !has_narrow_weights(dot)) || depth < SHALLOWEST_BYTES ||
        !can_split(&operand, room) || size_is(type_count(rewriter->arena, left->type), 0))
        return (SplitOperand){0};
    SplitOperand found = split(rewriter, &operand, DTYPE_U8, room);
    bool has_zero_code = !found.offset || is_within(value_range(rewriter->arena, found.offset),
                                                    (Range){-UINT8_MAX, 0});
    return has_zero_code ? found : (SplitOperand){0};
}

Value *build_zero_code(Rewriter *rewriter, SplitOperand left) {
    Builder *builder = &rewriter->builder;
    if (!left.offset)
        return NULL;
    Value *offset = build_reshape(builder, left.offset, (SizeList){0});
    return build_cast(builder,
                      build_binary(builder, PRIM_sub, build_integer(builder, DTYPE_I32, 0), offset),
                      DTYPE_U8);
}

Value *build_byte_matmul(Rewriter *rewriter, SplitOperand left, Value *weights, const Dot *dot,
                         const Type *result) {
    Value *padded = build_split_axis(rewriter, weights, 0, DEPTH_MULTIPLE);
    padded = build_regroup(rewriter, padded, 0, 2,
                           SHAPE(size_product(rewriter->arena, padded->type->sizes, 2)));
    int width = byte_panel_width(rewriter->target, extent_of(padded, 1).constant);
    Value *packed =
        build_materialized(rewriter, pack_words_in_panels(rewriter, padded, ENCODING_QUADS, width));
    Value *inputs[] = {left.codes, packed, NULL, build_zero_code(rewriter, left)};
    if (left.offset)
        inputs[2] = build_materialized(
            rewriter,
            build_split_axis(rewriter, build_integer_sum(rewriter, weights, 1), 1, width));
    Value *sums =
        build_kernel_node(rewriter, KERNEL_byte_matmul, inputs, left.offset ? 4 : 2, result);
    node_set(sums->node, attribute_int(ATTR_bits, has_narrow_weights(dot) ? 7 : 8));
    return sums;
}

Value *add_correction(Rewriter *rewriter, Value *sums, Value *offset, Value *totals) {
    Builder *builder = &rewriter->builder;
    offset = build_broadcast(builder, offset, type_shape(sums->type));
    Value *correction = with_value(builder, PRIM_mul, offset, build_materialized(rewriter, totals));
    return build_binary(builder, PRIM_add, sums, correction);
}

Value *build_integer_sum(Rewriter *rewriter, Value *x, uint32_t axes) {
    Builder *builder = &rewriter->builder;
    return build_reduce(builder, build_cast(builder, x, DTYPE_I32), axes, COMBINE_SUM);
}

/* As kernel::byte_matmul, or NULL. */
static Value *multiply_bytes(Rewriter *rewriter, Value *left, SplitOperands found) {
    Arena *arena = rewriter->arena;
    Value *weights = found.right.codes;
    int batch_rank = weights->type->rank - 2;
    SplitOperand bytes = split_bytes(rewriter, left, found.dot, extent_of(left, -1).constant);
    if (!bytes.codes || !size_is(size_product(arena, weights->type->sizes, batch_rank), 1))
        return NULL;
    Size sizes[] = {size_product(arena, left->type->sizes, batch_rank + 1), extent_of(weights, -1)};
    /* So few rows wait for memory, which the instruction's own kernel reads as several streams. */
    if (has_narrow_weights(found.dot) && estimate(rewriter, sizes[0]) <= STREAMING_ROWS)
        return NULL;
    bytes.codes = build_regroup(rewriter, pad_to_words(rewriter, bytes.codes, DEPTH_MULTIPLE), 0,
                                batch_rank + 1, SHAPE(sizes[0]));
    Value *sums = build_byte_matmul(rewriter, bytes,
                                    build_regroup(rewriter, weights, 0, batch_rank, (SizeList){0}),
                                    found.dot, type_tensor(arena, DTYPE_I32, 2, sizes));
    sums = build_regroup(rewriter, sums, 0, 1, (SizeList){left->type->sizes, batch_rank + 1});
    return found.right.offset ? add_correction(rewriter, sums, found.right.offset,
                                               build_integer_sum(rewriter, left, 2U << batch_rank))
                              : sums;
}

Value *multiply_integers(Rewriter *rewriter, Value *left, Value *right) {
    uint32_t last = 1U << (left->type->rank - 1);
    SplitOperands found = split_operands(rewriter, left, last, right, last / 2);
    if (!found.dot)
        return NULL;
    Value *matmul = multiply_bytes(rewriter, left, found);
    if (matmul)
        return matmul;
    Encoding encoding = found.dot->encoding;
    Value *words = pad_to_words(rewriter, found.left.codes, encoding_info(encoding)->elements);
    matmul = build_packed_matmul(rewriter, words, pack_words(rewriter, found.right.codes, encoding),
                                 NULL, matmul_type(rewriter->arena, left, right), encoding, 0);
    if (found.left.offset)
        matmul = add_correction(rewriter, matmul, found.left.offset,
                                build_integer_sum(rewriter, right, last / 2));
    if (found.right.offset)
        matmul = add_correction(rewriter, matmul, found.right.offset,
                                build_integer_sum(rewriter, words, last));
    return matmul;
}
