/* The passes that clean a primitive graph. Each keeps the graph's parameters and results. */
#pragma once

#include "ir/graph.h"

/* Replaces detach, leaf, alias and custom_gradient by their inputs. */
void remove_markers(Graph *graph);
/* Algebraic rewrites that hold for every value, NaN and -0 included, and small constant folds.
 * Leaves no dead code and no common subexpressions. */
void simplify(Graph *graph);
void eliminate_common_subexpressions(Graph *graph);
/* Keeps checks, and any bind whose variable is still mentioned. */
void eliminate_dead_code(Graph *graph);
/* Moves out of loops what does not change in them. */
void hoist_invariants(Graph *graph);
/* The same for one loop of a graph that has markers, and only for values that require a gradient.
 * Their derivatives then run once, after the backward loop. */
void hoist_differentiable(Arena *arena, Node *loop);
/* Computes attention over long sequences in blocks, and skips what a mask hides. It and the next
 * change the order of sums. */
void block_attention(Graph *graph);
/* Moves out of loops the small matmuls that their recurrences do not need, as one for all
 * iterations. */
void distribute_loops(Graph *graph);
/* A RewriteRule: computes a row of a cheap outer product in the loop that reads it. */
Value *recompute_row(void *unused, Node *node);
