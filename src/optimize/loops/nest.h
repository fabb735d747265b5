/* The loops of a group that has no contraction.
 *
 * Loops within which something is computed once come first; the others keep the order of the axes.
 * Contiguous axes are merged into one loop. The cost model vectorizes one loop, or else the
 * reductions, and the first few loops are divided among tasks. */
#pragma once

#include "optimize/fusion/fuse.h"
#include "optimize/loops/cost_model.h"

typedef struct {
    ExpressionVector stores; /* one for each position along the unrolled axes */
    size_t depth;            /* how many of the nest's loops it lies in */
    LoopVector loops;        /* its own, inside those */
} NestOutput;

typedef struct {
    ExpressionPool *pool;
    NestOutput *outputs;
    size_t output_count;
    ExpressionVector stores;
    LoopVector loops;
    int lane_loop;
    Width width;
    size_t shared_loops;
    int shared_chunk; /* iterations of the last shared loop that one task must do together; or 0 */
    /* A scatter of rows, whose first `placing_loops` loops choose where a row goes. If it has
     * owners, every task runs those loops, and updates only the rows that it owns. */
    size_t placing_loops;
    Size row_position;
    bool has_owners;
    int64_t table_count; /* its `groups`, or 1 */
    Size table;
    const Node *sequential;  /* a scan or an argsort, which runs along the last loop; or NULL */
    ExpressionVector staged; /* loads transposed in blocks of row_loop by lane_loop */
    int row_loop;
    bool is_crowded; /* it has so many vectors at once that some may wait on the stack */
    RowCache cache;
    Prefetches prefetches;
    Size scratch_bytes;
    Size cycles; /* an estimate */
    Size operations;
} Nest;

Nest *plan_nest(Arena *arena, const Node *group, const Domain *domain, const Target *target);
/* Whether the output may be written over the input as the loops run. */
bool nest_can_overwrite(const Nest *nest, size_t input, size_t output);

/* A nest that transposes runs in blocks of this shape. */
enum { BLOCK_ROWS = 32, BLOCK_COLUMNS = 64 };

/* Makes a nest whose loops are all independent run in blocks, if it transposes. */
bool plan_blocks(Nest *nest);
/* Where in scratch the block of that staged load lies. */
Size block_offset(size_t index);

/* A sort works in four arrays, each of as many words as there are keys and then this many more. */
enum { ORDERING_ARRAYS = 4, ORDERING_PADDING = 16 };
