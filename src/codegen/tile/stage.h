/* Staging: copying part of an operand into a task's scratch, in the order in which a microkernel
 * reads it. */
#pragma once

#include "codegen/kernel/kernel.h"
#include "codegen/tile/encoding.h"

enum { MAX_SPATIAL_RANK = 3 };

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

/* A convolution's input and geometry. */
typedef struct {
    DType dtype;
    int rank; /* spatial */
    LLVMValueRef data;
    Size strides[MAX_SPATIAL_RANK + 2];
    const Size *sizes;        /* of the input */
    const Size *result_sizes; /* of the anchor */
    const Size *taps;
    const Size *steps;
    const Size *dilations;
    const Size *low;
    const Size *high;
} Image;

Image image_of(Kernel *kernel, const Node *anchor);

/* Writes a row for each of `count` output pixels from `first`: every tap's `channels` channels,
 * from `first_channel`. It may write one vector past a row's end. */
void stage_windows(Kernel *kernel, const Image *image, LLVMValueRef first_channel, int64_t channels,
                   LLVMValueRef first, LLVMValueRef count, LLVMValueRef destination,
                   int64_t row_stride);
