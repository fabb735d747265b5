/* The instructions that add several products of narrow numbers to each lane of a sum. */
#pragma once

#include "optimize/tiling/encoding.h"

typedef enum {
    DOT_ACCUMULATES,    /* the intrinsic takes the sum too */
    DOT_MATRIX,         /* the same, for two rows by two columns */
    DOT_WORD_PAIRS,     /* it gives sums of two products, in 32 bits */
    DOT_BYTE_PAIRS,     /* the same in 16 bits, which the ranges keep from saturating */
    DOT_SIGNED_PAIRS,   /* the same, once the first operand has passed its signs to the second */
    DOT_WIDENED_HALVES, /* plain products of 16 bits; any intrinsic adds neighbours in 32 */
} DotForm;

typedef enum {
    NEEDS_NOTHING,
    NEEDS_SSE2,
    NEEDS_SSSE3,
    NEEDS_DOT_PRODUCT,
    NEEDS_MATRIX_PRODUCT,
    NEEDS_BF16_PRODUCT,
} DotNeed;

typedef struct {
    Architecture architecture;
    DotNeed need;
    Encoding encoding;
    DotForm form;
    DType first; /* the dtype of the first operand; the encoding has that of the second */
    /* Integers in these ranges give exact sums. */
    Range first_range;
    Range second_range;
    const char *intrinsics[3]; /* for vectors of 16, 32 and 64 bytes */
} Dot;

/* The bytes of a vector. LLVM splits one that is wider than the CPU's, but not in an intrinsic. */
int widest_intrinsic(const Target *target);
/* The target's instructions for integers, fastest first. Starts at NULL, and ends with it. */
const Dot *next_integer_dot(const Target *target, const Dot *previous);
/* What multiplies by a packed matrix, which is its second operand; or NULL. */
const Dot *dot_for_encoding(const Target *target, Encoding encoding);
/* What multiplies codes of so many bits, as its first operand, by bytes in [-127, 127]. */
const Dot *dot_for_codes(const Target *target, int bits);
/* The shape, with no more rows than leave the instruction its registers. `dot` may be NULL. */
TileShape fit_dot(const Target *target, const Dot *dot, TileShape shape);
