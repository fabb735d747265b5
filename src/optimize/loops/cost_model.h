/* The cost model of loop kernels: which loops can be merged, which one to vectorize, what is better
 * cached than recomputed, and what to prefetch. */
#pragma once

#include "optimize/loops/expression.h"

enum { LONGEST_SHUFFLED_STRIDE = 4 }; /* up to which a strided load takes whole vectors */

enum {
    NO_LOOP = -1,
    PADDED_LANES = 16,
};

/* The expressions under `roots` that depend on any of the induction variables, operands first. It
 * looks inside a reduction only if `enters_reductions`. */
ExpressionVector expressions_depending_on(ExpressionPool *pool, ExpressionVector roots,
                                          InductionSet inductions, bool enters_reductions);

/* Finds how much a size grows from one lane to the next; false if that varies. `alignment` is a
 * count of lanes that the first is a multiple of, or else 1. */
bool lane_slope(const ExpressionPool *pool, Size size, int induction, int alignment, Size *slope);

/* Adds a loop over the induction variable, or merges it into the last loop if
 * `may_join` and every access is contiguous across the two. */
void append_loop(ExpressionPool *pool, LoopVector *loops, ExpressionVector roots, int induction,
                 bool may_join);

/* How a loop runs in vectors. A vector of `wide` lanes takes several registers, whose instructions
 * overlap. What is left over runs in vectors of `lanes`. */
typedef struct {
    int lanes;
    int wide;
} Width;

Width choose_width(ExpressionPool *pool, ExpressionVector roots, Loop loop, bool accumulates);
/* The widest vectors in which so many sums stay in registers. */
int widest_for_sums(const Target *target, size_t sums, int lanes);
/* Sets the reduction's loops. */
void plan_reduction(ExpressionPool *pool, Expression *reduction);
/* Roughly the cycles that the stores take, inside these loops, with lanes in loop `lane_loop`. */
double estimate_cycles(ExpressionPool *pool, ExpressionVector stores, LoopVector loops,
                       int lane_loop);

/* An expression whose values over some induction variables are stored in a task's scratch, to be
 * read again. */
typedef struct {
    Expression *expression;
    const Expression *reduction; /* the pass that stores it; NULL for a pass before all loops */
    InductionSet inductions;
    InductionSet across; /* the one of them that counts the rows of a matrix; or none */
    Size position;
    Size offset;    /* in bytes */
    bool is_padded; /* to a multiple of PADDED_LANES, so that its last vector needs no mask */
} CachedRow;

typedef struct {
    VECTOR(CachedRow) rows;
    Size bytes;
} RowCache;

/* Caches costly expressions that a reduction computes and a later pass needs. Reductions that
 * depend on `lane_inductions` cache nothing. */
void cache_between_passes(ExpressionPool *pool, RowCache *cache, ExpressionVector roots,
                          InductionSet lane_inductions);
/* Caches costly expressions that depend on no loop but the one with the lanes, though it lies
 * inside others; and, transposed, small matrices that a reduction reads across those lanes. */
void cache_invariants(ExpressionPool *pool, RowCache *cache, ExpressionVector roots,
                      LoopVector loops, int lane_loop);

/* Memory that a pass with time to spare prefetches for the others. */
typedef struct {
    const Expression *pass;
    const Expression *access; /* a load or a store */
    Size position;
} Prefetch;

typedef VECTOR(Prefetch) Prefetches;

/* In a kernel whose rows stream from memory, a pass with time to spare fetches the next row of each
 * input and the present row of each output. `rows` is the loop around the passes. */
Prefetches plan_prefetches(ExpressionPool *pool, ExpressionVector stores, Loop rows);
/* Whether two reductions run in the same pass. */
bool share_pass(const Expression *a, const Expression *b);
