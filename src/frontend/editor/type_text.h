/* Types as hosts and the command line write them: f32[batch,3,?], Tensor, int, float, bool, str. */
#pragma once

#include "ir/graph.h"

/* The type lives in the graph, and its named sizes are the graph's variables. Failures name `path`.
 */
const Type *parse_type(Graph *graph, const char *path, const char *text);
