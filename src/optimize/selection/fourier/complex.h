/* Complex arithmetic on pairs of values, and tables of the roots of unity. */
#pragma once

#include "optimize/selection/rewriter.h"

typedef struct {
    Value *real;
    Value *imaginary; /* NULL for a real tensor */
} ComplexValue;

/* From a tensor that has the two parts along its first or its last axis, and back. */
ComplexValue unstack_parts(Rewriter *rewriter, Value *stacked, bool is_last);
Value *stack_parts(Rewriter *rewriter, ComplexValue z, bool is_last);

ComplexValue complex_move_axis(Rewriter *rewriter, ComplexValue z, int from, int to);
ComplexValue complex_reshape(Rewriter *rewriter, ComplexValue z, SizeList shape);
/* The elements `start`, `start + step`.. of one axis. */
ComplexValue complex_slice(Rewriter *rewriter, ComplexValue z, int axis, Size start, int64_t step,
                           Size count);
/* With zeros after it, so that the axis has this size. */
ComplexValue complex_pad(Rewriter *rewriter, ComplexValue z, int axis, Size size);
ComplexValue complex_cast(Rewriter *rewriter, ComplexValue z, DType dtype);
ComplexValue complex_conjugate(Rewriter *rewriter, ComplexValue z);
/* Each part as a buffer: computed at compile time if it can be. */
ComplexValue complex_store(Rewriter *rewriter, ComplexValue z);
/* In these two, the factor is broadcast to the shape of `z`. */
ComplexValue complex_scale(Rewriter *rewriter, ComplexValue z, Value *factor);
ComplexValue complex_multiply(Rewriter *rewriter, ComplexValue z, ComplexValue factor);

/* A vector, broadcast to the shape of `model` so that it runs along that axis. */
Value *build_along(Rewriter *rewriter, Value *vector, const Value *model, int axis);
/* exp(-2 pi i * turns / order) in f64, for i64 turns from 0 up to the order. */
ComplexValue build_unit_roots(Rewriter *rewriter, Value *turns, Size order);
/* A stored vector that starts with all the roots of that order. */
ComplexValue build_root_table(Rewriter *rewriter, Size order, DType dtype);
