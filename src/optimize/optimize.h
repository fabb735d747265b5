/* The optimizer: from a primitive graph to a schedule of kernels for one target. */
#pragma once

#include "optimize/schedule.h"

/* Runs the passes on a copy of the graph. The result lives in `arena`. */
Schedule *optimize(Arena *arena, const Graph *graph, const CompileOptions *options);

/* The place of a pass in the pipeline. For an unknown name it fails, and lists the passes. */
size_t find_pass(Arena *arena, const char *name);
/* A copy of the graph, in `arena`, as it is after that pass. */
const Graph *graph_after_pass(Arena *arena, const Graph *graph, const CompileOptions *options,
                              size_t pass);
