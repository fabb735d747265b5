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
