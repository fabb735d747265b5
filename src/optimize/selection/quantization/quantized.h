/* What the rules for narrow numbers share, and what the choice of kernels asks of them. */
#pragma once

#include "ir/range.h"
#include "optimize/selection/rewriter.h"
#include "optimize/tiling/dot.h"

/* The value is (codes - zero) * scale. All three have its shape, but their own dtypes. */
typedef struct {
    Value *codes;
    Range range;  /* of the codes: at most 256 numbers */
    Value *zero;  /* or NULL */
    Value *scale; /* or NULL */
} Quantized;

/* Sees small integers behind a value, however their conversion is spelt. The codes are NULL if the
 * value has no such form. */
Quantized match_quantized(Rewriter *rewriter, Value *value);
/* `codes - origin`, which must fit the dtype, a byte. */
Value *build_shifted_codes(Rewriter *rewriter, Value *codes, int64_t origin, DType dtype);
/* The index map of `view`, applied to another value. NULL stays NULL. */
Value *build_same_view(Rewriter *rewriter, const Node *view, Value *x);
Value *build_bitcast(Rewriter *rewriter, Value *x, DType dtype);
/* Whether the value is broadcast along these axes, of which bit i selects axis i. */
bool repeats_along(Rewriter *rewriter, Value *value, uint32_t axes);
/* The value at position 0 of these axes, which stay with size 1. */
Value *build_first_along(Rewriter *rewriter, Value *value, uint32_t axes);

/* The operands of a dot instruction: a buffer whose rows are whole words, and, from [.., depth,
 * columns], the matrix [.., panels, stored rows, width, elements]. */
Value *pad_to_words(Rewriter *rewriter, Value *left, int elements);
Value *pack_words(Rewriter *rewriter, Value *right, Encoding encoding);
Value *pack_words_in_panels(Rewriter *rewriter, Value *right, Encoding encoding, int width);

/* An integer operand, as the sum of what an instruction takes and an offset. */
typedef struct {
    Value *codes;
    Value *offset; /* i32, of size 1 along the depth; or NULL */
} SplitOperand;

typedef struct {
    SplitOperand left;
    SplitOperand right;
    const Dot *dot; /* NULL if the operands suit no instruction */
} SplitOperands;

/* For the fastest exact instruction. Each offset is the same all along the axes that are given. */
SplitOperands split_operands(Rewriter *rewriter, Value *left, uint32_t left_axes, Value *right,
                             uint32_t right_axes);
/* The left operand of kernel::byte_matmul, whose offset is one number. The codes are NULL unless
 * that kernel can take the value, and should replace the instruction for a product of that depth.
 */
SplitOperand split_bytes(Rewriter *rewriter, Value *left, const Dot *dot, int64_t depth);
/* The u8 that stands for zero in the result of split_bytes, or NULL. */
Value *build_zero_code(Rewriter *rewriter, SplitOperand left);
/* For weights of [depth, columns], and the codes that the kernel takes in place of `dot`. */
Value *build_byte_matmul(Rewriter *rewriter, SplitOperand left, Value *weights, const Dot *dot,
                         const Type *result);
/* sums + offset * totals, both of which are broadcast. */
Value *add_correction(Rewriter *rewriter, Value *sums, Value *offset, Value *totals);
/* In i32. */
Value *build_integer_sum(Rewriter *rewriter, Value *x, uint32_t axes);

/* A matrix whose weights are `(code + offset) * scale`. */
typedef struct {
    Value *codes;  /* u8: [stored rows, columns] */
    Value *scale;  /* f32: [runs, columns] */
    Value *offset; /* the same */
    int64_t run;
    Encoding encoding;
} ScaledCodes;

Value *multiply_by_codes(Rewriter *rewriter, Value *left, ScaledCodes right);

typedef struct {
    Value *packed;
    Value *scales; /* or NULL */
    Encoding encoding;
} PackedFilters;

/* As pack_filters, but many weights that were widened from a low precision keep it. */
PackedFilters pack_narrow_filters(Rewriter *rewriter, Value *weights, int64_t groups);
/* Gives a contraction that has the filters their encoding, and their scales as its last input. */
void set_filter_encoding(Node *contraction, PackedFilters filters);
/* kernel::packed_matmul over low-precision weights, or over integer instructions; or NULL. */
Value *multiply_low_precision(Rewriter *rewriter, Value *left, Value *right);
Value *multiply_integers(Rewriter *rewriter, Value *left, Value *right);

/* The value in bf16, if the target multiplies those, and it was one or may be rounded; or NULL. */
Value *as_bf16_operand(Rewriter *rewriter, Value *value);
/* For operands that both change, given how many products each of their elements takes part in. */
bool repays_bf16_copies(double left_uses, double right_uses);
/* Or NULL. The right operand has constant sizes. */
Value *multiply_in_bf16(Rewriter *rewriter, Value *left, Value *right);
/* Of a kernel::conv. The first says whether the second may be called. */
bool suits_bf16_dots(Rewriter *rewriter, const Node *conv);
Value *convolve_in_bf16(Rewriter *rewriter, const Node *conv);
/* Whole numbers stay in bytes, which kernel::depthwise widens. A panel is as wide as a tile, or
 * as several that make `least_width`. */
Value *pack_depthwise_filters(Rewriter *rewriter, Value *weights, int least_width);
Value *convolve_depthwise(Rewriter *rewriter, const Node *conv);
