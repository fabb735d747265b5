/* Staging: copying part of an operand into a task's scratch, in the order in which a microkernel
 * reads it. */
#pragma once

#include "codegen/tile/encoding.h"

typedef enum { DENSE_NOWHERE, DENSE_IN_ROWS, DENSE_IN_COLUMNS } Density;

/* Strides count elements. */
typedef struct {
    LLVMValueRef data;
    LLVMValueRef rows;
    LLVMValueRef columns;
    LLVMValueRef row_stride;
    LLVMValueRef column_stride;
} Matrix;

/* DENSE_IN_ROWS if neighbours in a row are neighbours in memory. */
Density density_of(const Size *sizes, const Size *strides);

/* Copies a matrix to rows of `width` elements, a multiple of `lanes`, all of which it sets. The
 * destination has room for a multiple of `lanes` rows. */
void stage_matrix(Code *code, DType dtype, int lanes, Density density, Matrix source,
                  LLVMValueRef destination, int64_t width);

/* Writes a packed panel out as ENCODING_PLAIN. */
void stage_decoded(Code *code, const PanelFormat *format, Panel source, LLVMValueRef destination);
