/* The loops over the tiles of a matmul, and how tasks share them.
 *
 * Rows are cut into tiles whose heights differ by at most one, so that none is very low. The order
 * is: batch, block of tiles, panel of columns, tile in the block. A task takes one contiguous range
 * of that order. So tasks split the rows of a tall matmul and the columns of a flat one, and the
 * results never depend on how many tasks there are. */
#pragma once

#include "codegen/kernel/kernel.h"
#include "codegen/tile/microkernel.h"

typedef struct {
    LLVMValueRef origin; /* the first row */
    LLVMValueRef count;
    LLVMValueRef height;
    LLVMValueRef taller; /* the first so many tiles have one row more */
} Tiling;

Tiling tiling_of(Code *code, LLVMValueRef rows, int most_rows);
LLVMValueRef tile_first_row(Code *code, const Tiling *tiling, LLVMValueRef tile);

typedef struct {
    Code *code;
    Tiling tiling;
    LLVMValueRef panel_count;
    LLVMValueRef block_tiles;
    LLVMValueRef is_own; /* the tiling is of this task's rows alone; NULL if it never is */

    LLVMValueRef batch;
    Span units;  /* the task's share, counted from the start of the batch, and then of the block */
    Span block;  /* its tiles */
    Span panels; /* those of the block in which the task has tiles */
    Span rows;   /* those of the block that the task needs */
} Walk;

Walk walk_create(Kernel *kernel, Size rows, Size columns, TileShape shape, int64_t block_tiles);
/* For a single batch: gives each task rows of its own, if each then has at least `fewest`. Kernels
 * that follow each other then find their data in their own core's cache. Widens the range of the
 * microkernels' heights to suit. */
void walk_prefer_rows(Walk *walk, Kernel *kernel, Size rows, int most_rows, int64_t fewest,
                      Microkernel *micro);
/* Each opens a loop, for loop_end to close. */
void walk_batches(Walk *walk, Kernel *kernel, LLVMValueRef batch_count);
void walk_blocks(Walk *walk);
/* The task's tiles in one panel of the block. */
Span walk_tiles(const Walk *walk, LLVMValueRef panel);

/* Opens a loop over the tiles, for loop_end to close. In `call`, `left` and
 * `sums` are those of row `origin`, and `ahead_step` is the whole of what to prefetch, in bytes;
 * the tiles share that out. If `reuses_sums`, all tiles go to the same place. `call` becomes that
 * of the current tile, whose first row is returned. */
LLVMValueRef loop_tiles(Code *code, const Microkernel *micro, const Tiling *tiling, Span tiles,
                        LLVMValueRef origin, bool reuses_sums, MicrokernelCall *call);

/* One induction variable for each of the leading axes of a shape, set from one position in them
 * all. */
typedef struct {
    SizeList shape;
    Size inductions[MAX_RANK];
    LLVMValueRef positions[MAX_RANK];
} Batch;

Batch batch_of(Kernel *kernel, SizeList shape);
void batch_set(Kernel *kernel, Batch *batch, LLVMValueRef position);
/* The index of a matrix element in the current batch. */
Index batch_index(Kernel *kernel, const Batch *batch, const Type *type, Size row, Size column);

/* A strided operand whose leading axes are those of a batch. */
typedef struct {
    DType dtype;
    LLVMValueRef data;
    Size strides[MAX_RANK];
} Operand;

Operand operand_of(Kernel *kernel, Value *value);
LLVMValueRef operand_in_batch(Kernel *kernel, const Operand *operand, const Batch *batch);
