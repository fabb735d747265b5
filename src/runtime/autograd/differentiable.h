/* The backward side of a differentiable graph. */
#pragma once

#include "runtime/autograd/gradient.h"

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
