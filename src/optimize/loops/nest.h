/* The loops of a group that has no anchor.
 *
 * Loops within which something is computed once come first; the others keep the order of the axes.
 * Neighbours that no position tells apart become one loop. The cost model gives the lanes to one
 * loop or leaves them to the reductions, and tasks share out the first few loops. */
#pragma once

#include "codegen/kernel/kernel.h"
#include "optimize/fusion/fuse.h"
#include "optimize/loops/cost_model.h"

typedef struct {
    StepVector stores; /* one for each position along the unrolled axes */
    size_t depth;      /* how many of the nest's loops it lies in */
    LoopVector loops;  /* its own, inside those */
} NestOutput;

typedef struct {
    Steps *steps;
    NestOutput *outputs;
    size_t output_count;
    StepVector stores;
    LoopVector loops;
    int lane_loop;
    Width width;
    size_t shared_loops;
    int shared_chunk;       /* trips of the last shared loop that one task must do together; or 0 */
    const Node *sequential; /* a scan or an argsort, which runs along the last loop; or NULL */
    StepVector staged; /* loads that are transposed in blocks, between row_loop and lane_loop */
    int row_loop;
    Keeps keeps;
    Prefetches prefetches;
    Size scratch_bytes;
    Size cycles; /* an estimate */
    Size operations;
} Nest;

Nest *plan_nest(Arena *arena, const Node *group, const Domain *domain, const Target *target);
/* Whether the output may be written over the input as the loops run. */
bool nest_can_overwrite(const Nest *nest, size_t input, size_t output);
void emit_nest(Kernel *kernel, const Nest *nest);

/* Computes and stores the outputs that lie inside all the loops. */
void emit_innermost(Kernel *kernel, const Nest *nest);

/* Makes a nest whose loops are all independent run in blocks, if it transposes. */
bool plan_blocks(Nest *nest);
void emit_blocks(Kernel *kernel, const Nest *nest);

Size sort_scratch_bytes(Arena *arena, Size count);
/* Sorts the row of the store's operand along the loop, and stores the positions. */
void emit_sort(Kernel *kernel, const Node *sort, const Step *store, Loop loop);
