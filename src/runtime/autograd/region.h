/* The backward side of a region. */
#pragma once

#include "runtime/autograd/flow.h"

typedef struct {
    const Flow *seeds;  /* one for each of the record's outputs */
    const bool *wanted; /* for each of its sources */
    Flow *gradients;    /* zeros, one for each source, which the step fills */
    bool retains;
    bool records;
    const atomic_int *cancel;
} BackwardStep;

/* Runs the backward graph of a region's record, and first compiles it if it is new. */
void region_step_back(Arena *scratch, Record *record, const BackwardStep *step);
