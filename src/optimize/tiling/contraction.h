/* What the pipeline asks of the tile generator.
 *
 * A contraction is a node with a kernel of its own kind: a matmul, a convolution, or what layout
 * makes of them. Fusion wraps each in a kernel::group with the index maps of its operands and with
 * its epilogue: elementwise nodes, reshapes, permutes and a last update_slice, through which each
 * element of the contraction gives one element of every output. A contraction's own blocks, if it
 * has any, see nothing outside them. */
#pragma once

#include "optimize/options.h"

typedef enum {
    OPERAND_BUFFER,    /* a contiguous buffer */
    OPERAND_STRIDED,   /* a window on a buffer: see kernel_operand */
    OPERAND_EVALUATED, /* any cheap expression (index maps, a pad, a cast): see kernel_evaluate */
} OperandForm;

typedef struct {
    Size flops;
    Size scratch_bytes; /* for each task */
    bool is_serial;     /* the kernel does not share out its work */
} ContractionCost;

/* Rewrites matmuls and convolutions for the target. The graph is simplified before and after; then
 * constants are folded, and then it is fused. */
void select_kernels(Graph *graph, const CompileOptions *options);

bool is_contraction(const Node *node);
OperandForm contraction_operand_form(const Node *contraction, size_t input);
ContractionCost contraction_cost(Arena *arena, const Node *contraction, const Target *target);
