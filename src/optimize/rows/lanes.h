/* Small products run in vectors across a long axis that they all share.
 *
 * The features of an equivariant network are [edges, channels, 2l + 1], and its products are over
 * the short last axis, which fills no vector. So the channels become the *lanes*: they move to the
 * end of every tensor that they pass through, and each product becomes loops around whole vectors.
 * lanes_choice.c finds such regions of a graph, and lanes_layout.c rewrites them. */
#pragma once

#include "ir/passes/fold_constants.h"
#include "optimize/rows/rows.h"
#include "optimize/target.h"

/* A long extent is cut into groups, which stay where it was, and the last is padded. */
typedef struct {
    Size extent;
    int64_t width; /* of a group */
    Size groups;
    bool is_padded;
    /* One that began at a sparse product stays near it: it ends at slices, at concats, and at
     * values of fewer elements than `smallest`. */
    bool is_sparse;
    double smallest;
    bool is_rejected;
    int evidence; /* that the region gains by its lanes */
} LaneRegion;

/* Where a value has the lanes: as a factor of one axis, in which they are `stride` apart. A value
 * without them has no region. */
typedef struct {
    LaneRegion *region;
    int axis;
    Size stride;
} LaneAxis;

/* The elements of a constant [.., depth, columns] that are not zero throughout its batch. */
typedef struct {
    const Tensor *dense;
    Tensor *pattern; /* bool [columns, depth] */
    int64_t count;
    int64_t longest; /* the most in one column */
} Sparsity;

/* A node whose operands and result are to have their lanes last. */
typedef struct {
    LaneRegion *region;
    LaneAxis *inputs;
    LaneAxis output;
    const Sparsity *sparsity; /* of a matmul's operand without lanes; or NULL */
} LanePlan;

typedef struct {
    Arena *arena;
    Graph *graph;
    const Target *target;
    Constancy constancy;
    Map evaluated;     /* from constant values to their tensors */
    Map sparsities[2]; /* from those tensors, as left and as right operands */
    Map plans;         /* from nodes */
} LaneChoice;

/* Makes the plans. False if there are none. */
bool choose_lanes_of_graph(LaneChoice *choice);

/* Of that operand of a matmul, transposed if it is the left one. NULL unless it is a constant that
 * is mostly zeros. */
const Sparsity *find_sparsity(LaneChoice *choice, const Node *matmul, size_t operand);
/* For each vector of lanes, and each row of the other operand. */
double sparse_cycles(const Sparsity *sparsity);
/* From [.., rows, depth, lanes] to [.., rows, columns, lanes]. */
Value *build_sparse_product(Builder *builder, const Sparsity *sparsity, Value *x);
