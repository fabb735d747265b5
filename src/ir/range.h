/* Bounds on sizes that depend on data. */
#pragma once

#include "ir/graph.h"

/* Finds a size that mentions only the graph's parameter variables and that `size` never exceeds.
 * It is `size` itself if that mentions no others. False if there is none. */
bool size_upper_bound(Arena *arena, const Graph *graph, Size size, Size *bound);

/* True if the size mentions a variable that is not a parameter. */
bool size_depends_on_data(const Graph *graph, Size size);
