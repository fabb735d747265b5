/* Matmuls of bytes, by the target's integer dot products. Each operand is split into what the
 * instruction takes and an offset: one for each row on the left, and one for each column on the
 * right. Then (A + a)(B + b) = AB + a * column sums of (B + b) + row sums of A * b, exactly. */
#include "optimize/selection/quantization/quantized.h"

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

Value *multiply_integers(Rewriter *rewriter, Value *left, Value *right) {
    uint32_t last = 1U << (left->type->rank - 1);
    SplitOperands found = split_operands(rewriter, left, last, right, last / 2);
    if (!found.dot)
        return NULL;
    Encoding encoding = found.dot->encoding;
    Value *words = pad_to_words(rewriter, found.left.codes, encoding);
    Value *matmul =
        build_packed_matmul(rewriter, words, pack_words(rewriter, found.right.codes, encoding),
                            NULL, matmul_type(rewriter->arena, left, right), encoding, 0);
    if (found.left.offset)
        matmul = add_correction(rewriter, matmul, found.left.offset,
                                build_integer_sum(rewriter, right, last / 2));
    if (found.right.offset)
        matmul = add_correction(rewriter, matmul, found.right.offset,
                                build_integer_sum(rewriter, words, last));
    return matmul;
}
