/* The order in which a kernel meets the tiles of a product, and what it does with their sums.
 *
 * Rows are cut into tiles whose heights differ by at most one, so none is a sliver. The order is:
 * batch, block of tiles, panel of columns, tile in the block. A task takes one unbroken, even share
 * of that order. So tasks split the rows of a tall product and the columns of a flat one, and the
 * results never depend on how many tasks there are. */
#pragma once

#include "codegen/kernel/kernel.h"
#include "codegen/tile/micro.h"

typedef struct {
    LLVMValueRef begin;
    LLVMValueRef end;
} Span;

typedef struct {
    LLVMValueRef count;
    LLVMValueRef height;
    LLVMValueRef taller; /* the first so many tiles have one row more */
} Tiling;

Tiling tiling_of(Code *code, LLVMValueRef rows, int most_rows);
LLVMValueRef tile_first_row(Code *code, const Tiling *tiling, LLVMValueRef tile);
/* Leaves only the heights that the tiling of `rows` can have. */
void micro_fit_rows(Micro *micro, Size rows);

typedef struct {
    Code *code;
    Tiling tiling;
    LLVMValueRef panel_count;
    LLVMValueRef block_tiles;

    LLVMValueRef batch;
    Span units;  /* the task's share, counted from the start of the batch, and then of the block */
    Span block;  /* its tiles */
    Span panels; /* those of the block in which the task has tiles */
    Span rows;   /* those of the block that the task needs */
} Walk;

Walk walk_create(Kernel *kernel, Size rows, Size columns, TileShape shape, int64_t block_tiles);
/* Each opens a loop, for loop_end to close. */
void walk_batches(Walk *walk, Kernel *kernel, LLVMValueRef batch_count);
void walk_blocks(Walk *walk);
/* The task's tiles in one panel of the block. */
Span walk_tiles(const Walk *walk, LLVMValueRef panel);

/* Opens a loop over the tiles, for loop_end to close, and multiplies each. In `call`, `left` and
 * `sums` are those of row `origin`, and `ahead_step` is the whole of what to prefetch, in bytes;
 * the tiles share that out. If `reuses_sums`, all tiles go to the same place. `call` becomes that
 * of the current tile, whose first row is returned. */
LLVMValueRef multiply_tiles(Code *code, const Micro *micro, const Tiling *tiling, Span tiles,
                            LLVMValueRef origin, bool reuses_sums, MicroCall *call);

/* Where sums belong in an anchor's result. */
typedef struct {
    Kernel *kernel;
    const Node *anchor;
    TileShape shape;
    Index index;
    Size row; /* the counters of `index` that a tile spans */
    Size column;
    Size columns;
} Outlet;

/* Runs the epilogue on some rows of one panel. */
void finish_tile(const Outlet *outlet, LLVMValueRef sums, LLVMValueRef first_row, LLVMValueRef rows,
                 LLVMValueRef panel);
/* How many columns a panel has. */
LLVMValueRef panel_columns(Kernel *kernel, Size columns, int width, LLVMValueRef panel);

/* One counter for each of the leading axes of a shape, set from one position in them all. */
typedef struct {
    SizeList shape;
    Size counters[MAX_RANK];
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

/* Adds a buffer to a task's scratch, and gives its offset. */
Size scratch_reserve(Arena *arena, Size *total_bytes, DType dtype, Size elements);
LLVMValueRef scratch_at(Kernel *kernel, Size offset);
/* A row's length rounded up so that consecutive rows fall in different sets of the cache. */
int64_t spread_stride(int64_t elements, DType dtype);

/* For a result that is a batch of matrices. */
Outlet matrix_outlet(Kernel *kernel, const Node *anchor, const Batch *batch, TileShape shape);
/* For a two-dimensional image, with a counter for each axis. A tile spans part of one line. */
Outlet image_outlet(Kernel *kernel, const Node *anchor, const Type *image, TileShape shape);

/* Makes the later parameters of the anchor's block stand for its last inputs. */
void forward_extras(Kernel *kernel, const Node *anchor);
