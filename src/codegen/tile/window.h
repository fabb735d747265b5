/* The windows of a convolution, which microkernels read where they lie. A window is a list of runs:
 * the channels of one tap, or of a whole line of taps where those are neighbours in memory and none
 * can be padding. */
#pragma once

#include "codegen/kernel/kernel.h"

enum { MAX_SPATIAL_RANK = 3 };

/* A convolution's input and geometry. */
typedef struct {
    DType dtype;
    int rank; /* spatial */
    LLVMValueRef data;
    Size strides[MAX_SPATIAL_RANK + 2];
    const Size *sizes;        /* of the input */
    const Size *result_sizes; /* of the contraction */
    const Size *taps;
    const Size *steps;
    const Size *dilations;
    const Size *low;
} Image;

Image image_of(Kernel *kernel, const Node *contraction);

/* For each of these output pixels, writes the address of each of its runs, in the first group.
 * Padding gets `zeros`. */
void list_windows(Kernel *kernel, const Node *contraction, Span pixels, LLVMValueRef table,
                  LLVMValueRef zeros);
