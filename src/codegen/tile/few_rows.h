/* The two matmuls of attention for a few rows, which read the keys and the values where they lie.
 */
#pragma once

#include "codegen/builder/memory.h"
#include "optimize/tiling/tile_shape.h"

/* Rows of dense elements. The stride counts elements. */
typedef struct {
    LLVMValueRef data;
    LLVMValueRef stride;
    LLVMValueRef count;
} DenseRows;

/* Gives each row of `scores` the dot products of its query with the keys. */
void score_keys(Code *code, DType dtype, DenseRows queries, DenseRows keys, LLVMValueRef length,
                DenseRows scores);

/* Gives each row of `weights` its weighted sum of the values, which are `length` long. The sums are
 * panels of that shape, `panel_stride` apart. `spare` has as much room as they have. */
void mix_values(Code *code, TileShape shape, DenseRows weights, DenseRows values, int64_t length,
                LLVMValueRef sums, LLVMValueRef panel_stride, LLVMValueRef spare);
