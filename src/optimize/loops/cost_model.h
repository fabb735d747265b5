/* Questions about steps that decide how loops run: which loops can be one, which should take the
 * lanes of a vector, and what is better kept than computed again. */
#pragma once

#include "optimize/loops/step.h"

enum { LONGEST_SHUFFLED_STRIDE = 4 }; /* up to which a strided load takes whole vectors */

enum {
    NO_LOOP = -1,
    PADDED_LANES = 16,
};

/* The steps under `roots` that depend on any of the counters, operands first. It looks inside a
 * reduction only if `enters_reductions`. */
StepVector steps_depending_on(Steps *steps, StepVector roots, CounterSet counters,
                              bool enters_reductions);

/* Finds how much a size grows from one lane to the next; false if that varies. `alignment` is a
 * count of lanes that the first is a multiple of, or else 1. */
bool lane_slope(const Steps *steps, Size size, int counter, int alignment, Size *slope);

/* Adds a loop over the counter, or extends the last loop by it if `may_join` and no position tells
 * the two apart. */
void append_loop(Steps *steps, LoopVector *loops, StepVector roots, int counter, bool may_join);

/* How a loop runs in vectors. A vector of `wide` lanes takes several registers, whose instructions
 * overlap. What is left over runs in vectors of `lanes`. */
typedef struct {
    int lanes;
    int wide;
} Width;

Width choose_width(Steps *steps, StepVector roots, Loop loop, bool accumulates);
/* Sets the reduction's loops. */
void plan_reduction(Steps *steps, Step *reduction);
/* Roughly the cycles that the stores take, inside these loops, with lanes in loop `lane_loop`. */
double estimate_cycles(Steps *steps, StepVector stores, LoopVector loops, int lane_loop);

/* A step whose values over some counters are stored in a task's scratch, to be read again. */
typedef struct {
    Step *step;
    const Step *reduction; /* the pass that stores it; NULL for a pass before all loops */
    CounterSet counters;
    CounterSet across; /* the one of them that counts the rows of a matrix; or none */
    Size position;
    Size offset;    /* in bytes */
    bool is_padded; /* to a multiple of PADDED_LANES, so that its last vector needs no mask */
} Keep;

typedef struct {
    VECTOR(Keep) rows;
    Size bytes;
} Keeps;

/* Keeps costly steps that a reduction computes and a later pass needs. Reductions that depend on
 * `lane_counters` keep nothing. */
void keep_between_passes(Steps *steps, Keeps *keeps, StepVector roots, CounterSet lane_counters);
/* Keeps costly steps that depend on no loop but the one with the lanes, though it lies inside
 * others; and, transposed, small matrices that a reduction reads across those lanes. */
void keep_invariants(Steps *steps, Keeps *keeps, StepVector roots, LoopVector loops, int lane_loop);

/* Memory that a pass asks for as it goes, because it has time to spare and other passes have not.
 */
typedef struct {
    const Step *pass;
    const Step *access; /* a load or a store */
    Size position;
} Prefetch;

typedef VECTOR(Prefetch) Prefetches;

/* In a kernel whose rows stream from memory, a pass with time to spare fetches the next row of each
 * input and the present row of each output. `rows` is the loop around the passes. */
Prefetches plan_prefetches(Steps *steps, StepVector stores, Loop rows);
/* Whether two reductions run in the same pass. */
bool share_pass(const Step *a, const Step *b);
