/* Range analysis: bounds on the elements of integer values, and on sizes that depend on data. */
#pragma once

#include "ir/graph.h"

/* Every element lies in [low, high]. */
typedef struct {
    Size low;
    Size high;
} Bounds;

/* Finds bounds on an integer value from how it was computed, or else from its dtype. They are so
 * far from the ends of int64 that sums of a few cannot wrap. False if there are none. */
bool value_bounds(Arena *arena, const Value *value, Bounds *bounds);
/* The same as numbers. Without bounds it is wider than any 32-bit dtype, and says nothing. */
Range value_range(Arena *arena, const Value *value);
/* What a bool or an integer of that dtype can be, once it is converted to i64. */
Range dtype_range(DType dtype);

/* Finds a size that mentions only the graph's parameter variables and that `size` never exceeds.
 * It is `size` itself if that mentions no others. False if there is none. */
bool size_upper_bound(Arena *arena, const Graph *graph, Size size, Size *bound);

/* The same, but the bound may also mention the graph's first `outer_count` variables. */
bool size_outer_bound(Arena *arena, const Graph *graph, size_t outer_count, Size size, Size *bound);

/* True if the size mentions a variable that is not a parameter. */
bool size_depends_on_data(const Graph *graph, Size size);
