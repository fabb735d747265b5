/* The epilogue: the elementwise work and the stores that follow each tile of sums. */
#pragma once

#include "codegen/tile/walk.h"

/* Maps a tile's rows and columns to an index in the contraction's result. */
typedef struct {
    Kernel *kernel;
    const Node *contraction;
    TileShape shape;
    Index index;
    Size row; /* the induction variables of `index` that a tile spans */
    Size column;
    Size columns;
    size_t output;        /* of the contraction */
    int64_t skipped_rows; /* of the result, between two of the tile */
} TileEpilogue;

/* Over the columns of a panel, several vectors at a time if that suits the nodes from `first`. */
VectorLoop loop_over_columns(const TileEpilogue *epilogue, LLVMValueRef panel, const Node *first);
/* Runs the epilogue on some rows of one panel. */
void emit_epilogue(const TileEpilogue *epilogue, LLVMValueRef sums, LLVMValueRef first_row,
                   LLVMValueRef rows, LLVMValueRef panel);
/* Prefetches the memory that emit_epilogue will touch for the same tile. */
void prefetch_epilogue(const TileEpilogue *epilogue, LLVMValueRef first_row, LLVMValueRef rows,
                       LLVMValueRef panel);
/* How many columns a panel has. */
LLVMValueRef panel_columns(Kernel *kernel, Size columns, int width, LLVMValueRef panel);

/* For a result that is a batch of matrices. */
TileEpilogue matrix_epilogue(Kernel *kernel, const Value *result, const Batch *batch,
                             TileShape shape);
/* For a two-dimensional image, with an induction variable for each axis. A tile spans part of one
 * line. */
TileEpilogue image_epilogue(Kernel *kernel, const Node *contraction, const Type *image,
                            TileShape shape);

static inline bool is_ragged(Size count, int lanes) {
    return !size_is_constant(count) || count.constant % lanes != 0;
}
