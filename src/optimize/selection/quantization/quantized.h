/* Sees small integers behind a value, however the library spelt their conversion. */
#pragma once

#include "ir/range.h"
#include "optimize/selection/rewriter.h"

/* The value is (codes - zero) * scale. All three have its shape, but their own dtypes. */
typedef struct {
    Value *codes;
    Range range;  /* of the codes: at most 256 numbers */
    Value *zero;  /* or NULL */
    Value *scale; /* or NULL */
} Quantized;

/* Its codes are NULL if the value has no such form. */
Quantized match_quantized(Rewriter *rewriter, Value *value);
/* `codes - origin`, which must fit the dtype, a byte. */
Value *build_shifted_codes(Rewriter *rewriter, Value *codes, int64_t origin, DType dtype);
/* The index map of `view`, applied to another value. NULL stays NULL. */
Value *build_same_view(Rewriter *rewriter, const Node *view, Value *x);
