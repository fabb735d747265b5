/* A gradient on its way along the tape, and the step that takes it back through a call. */
#pragma once

#include "runtime/autograd/record.h"

/* It holds a reference to each. A NULL tensor is zero. There is an edge only in a recorded pass.
 * The gradient of a complex tensor is held as pairs, whose sums are those of real numbers. */
typedef struct {
    Tensor *tensor;
    TapeEdge edge;
} TapeGradient;

TapeGradient gradient_of(const irjit_value *value, bool keeps_edge);
TapeGradient gradient_share(TapeGradient gradient);
/* Leaves it zero. */
void gradient_release(TapeGradient *gradient);
/* Moves `addend` into `total`, which it leaves as it was if it fails. No tensor that another can
 * see is written. */
void gradient_add(TapeGradient *total, TapeGradient *addend);
/* A new value, whose tensor is its own and contiguous. It may be the gradient's. */
irjit_value *gradient_to_value(TapeGradient *gradient, bool is_complex);

typedef struct {
    const TapeGradient *seeds; /* one for each of the record's outputs */
    const bool *wanted;        /* for each of its sources */
    TapeGradient *gradients;   /* zeros, one for each source, which the step fills */
    bool retains;
    bool records;
    const atomic_int *cancel;
} BackwardStep;

/* Runs the backward graph of a call's record, and first compiles it if it is new. */
void differentiable_step_back(Arena *scratch, Record *record, const BackwardStep *step);
