/* The nodes that become tiled kernels, and what the other passes must know of them.
 *
 * A contraction is a node with a kernel of its own kind: a forest, an FFT, a matmul, a convolution,
 * or what layout makes of those two. Fusion wraps each in a kernel::group with the index maps of
 * its operands and with its epilogue: elementwise nodes, reshapes, permutes and a last
 * update_slice, through which each element of the contraction gives one element of every output.
 * One with several outputs has no epilogue. A contraction's own blocks, if it has any, see nothing
 * outside them. */
#pragma once

#include "ir/graph.h"
#include "optimize/target.h"

typedef struct {
    Size flops;
    Size scratch_bytes; /* for each task */
    bool is_scalar;     /* its operations do not run in vectors */
} ContractionCost;

bool is_contraction(const Node *node);
/* True if the kernel reads the input through strides on a buffer. Otherwise it evaluates it, so the
 * input may be any cheap expression: index maps, a pad or a cast. */
bool contraction_reads_strided(const Node *contraction, size_t input);
ContractionCost contraction_cost(Arena *arena, const Node *contraction, const Target *target);

/* One axis of the taps, strides, dilations or padding of a convolution. */
static inline Size geometry_of(const Node *conv, Symbol name, int axis) {
    return node_sizes(conv, name).items[axis];
}
