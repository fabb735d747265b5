/* What the pipeline asks of the tile generator.
 *
 * An anchor is a node with a kernel of its own kind: a matmul, a convolution, or what layout makes
 * of them. Fusion wraps each in a kernel::group with the index maps of its operands and with its
 * epilogue: elementwise nodes, reshapes, permutes and a last update_slice, through which each
 * element of the anchor gives one element of every output. An anchor's own blocks, if it has any,
 * see nothing outside them. */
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
} AnchorCost;

/* Rewrites matmuls and convolutions for the target. The graph is simplified before and after; then
 * constants are folded, and then it is fused. */
void prepare_anchors(Graph *graph, const CompileOptions *options);

bool is_anchor(const Node *node);
OperandForm anchor_operand_form(const Node *anchor, size_t input);
/* True only if it has one output, and its kernel ends in kernel_finish. */
bool anchor_takes_epilogue(const Node *anchor);
AnchorCost anchor_cost(Arena *arena, const Node *anchor, const Target *target);
