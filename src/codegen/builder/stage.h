/* Staging: copying part of an operand into a task's scratch, in the order in which a microkernel
 * reads it. */
#pragma once

#include "codegen/builder/memory.h"
#include "optimize/tiling/tile_shape.h"

/* Strides count elements. */
typedef struct {
    LLVMValueRef data;
    LLVMValueRef rows;
    LLVMValueRef columns;
    LLVMValueRef row_stride;
    LLVMValueRef column_stride;
} Matrix;

/* Copies a matrix to rows of `width` elements, a multiple of `lanes`, all of which it sets. The
 * destination has room for a multiple of `lanes` rows. */
void stage_matrix(Code *code, DType dtype, int lanes, Density density, Matrix source,
                  LLVMValueRef destination, int64_t width);
/* The same, with a width that is computed. */
void stage_rows(Code *code, DType dtype, int lanes, Density density, Matrix source,
                LLVMValueRef destination, LLVMValueRef width);
