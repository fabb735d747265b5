/* The tiles and buffers of kernel::block_matmul, whose operands are both quantized in blocks of
 * their depth.
 *
 * A block of a packed panel has a header, and rows of codes. The header is a scale for each column,
 * and then a zero point for each unless all are the node's `value`. A row has a word for each
 * column: four codes of 8 bits, or eight of 4 bits with the first in the low half of its byte.
 * The rows are dealt in turn to a few planes, so that any range of panels is that many streams. */
#pragma once

#include "optimize/tiling/contraction.h"
#include "optimize/tiling/dot.h"

enum { WORD_BYTES = 4 };

/* All that a microkernel depends on. */
typedef struct {
    TileShape shape;
    const Dot *dot;
    int bits;
    int length; /* of a block */
    int planes;
    DType scale_dtype;
    bool has_zeros;
} BlockFormat;

typedef struct {
    BlockFormat format;
    Size rows;
    Size columns;
    int64_t blocks;
    int64_t block_tiles;
    Size left_offset;
    Size sums_offset;
    ContractionCost cost;
} BlockPlan;

BlockPlan plan_block_matmul(Arena *arena, const Node *contraction, const Target *target);

/* A staged block of a left row is its codes, its scale, and a multiple of the codes' sum. */
static inline int64_t staged_block_bytes(const BlockFormat *format) {
    return format->length + 2 * WORD_BYTES;
}
