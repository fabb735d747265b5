/* The ways to compute prim::fft. */
#pragma once

#include "optimize/selection/fourier/complex.h"
#include "optimize/tiling/fft_plan.h"

/* A transform and its input. */
typedef struct {
    Fourier fourier;
    ComplexValue x;
    bool interleaves; /* the result's parts are wanted side by side in memory */
} FftTask;

typedef ComplexValue FftMethod(Rewriter *rewriter, FftTask task);
/* A complex transform along the last axis, which is also given the roots of unity of its size. */
typedef ComplexValue HalfMethod(Rewriter *rewriter, FftTask task, ComplexValue roots);

/* kernels.c */
/* For a size whose factors are all radices. If a side is real, a symbolic size must be even. */
FftMethod transform_by_kernels;
double cycles_by_kernels(Rewriter *rewriter, FftTask task);
/* Whether a transform with a real side can be a complex one of half the size. */
bool can_halve(const Rewriter *rewriter, FftTask task);
/* For such a transform along the last axis, without scaling. */
ComplexValue transform_by_halving(Rewriter *rewriter, FftTask task, HalfMethod *method);
/* Runs a method that knows only complex transforms. */
ComplexValue transform_as_complex(Rewriter *rewriter, FftTask task, FftMethod *method);
/* Divides by what the transform asks for. */
ComplexValue apply_scaling(Rewriter *rewriter, ComplexValue z, Fourier fourier);
/* The same transform, whose input is scaled instead. */
FftTask with_scaled_input(Rewriter *rewriter, FftTask task);
/* Doubles each frequency that is not its own conjugate, if the transform asks for that. */
ComplexValue apply_doubling(Rewriter *rewriter, ComplexValue spectrum, Fourier fourier);
/* Gives exact zeros to the imaginary parts of the frequencies that are their own conjugates. */
ComplexValue clear_real_frequencies(Rewriter *rewriter, ComplexValue spectrum, Fourier fourier);

static inline bool has_real_side(FftTask task) {
    return !task.x.imaginary || task.fourier.gives_real;
}

static inline Size input_length(FftTask task) {
    return extent_of(task.x.real, task.fourier.axis);
}

static inline int last_axis(FftTask task) {
    return task.x.real->type->rank - 1;
}

/* How many transforms it is. */
double estimate_lines(const Rewriter *rewriter, FftTask task);
int lanes_for(const Rewriter *rewriter, FftTask task);
