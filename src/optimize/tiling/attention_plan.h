/* The tiles and scratch buffers of a fused attention kernel. */
#pragma once

#include "optimize/tiling/contraction.h"
#include "optimize/tiling/tile_shape.h"

enum { ATTENTION_BLOCK_TILES = 4 }; /* the tiles of rows whose scores exist at one time */

/* One of the two matmuls. */
typedef struct {
    TileShape shape;
    Size depth;
    Size columns;
    Size panel_count;
    Size panel_stride;
    Size offset; /* of the staged right operand */
} AttentionMatmul;

typedef struct {
    SizeList batch;
    Size rows;
    AttentionMatmul matmuls[2];
    Size scores_stride;
    Size scores_offset;
    Size spare_offset;
    Size sums_offset;
    ContractionCost cost;
} AttentionPlan;

AttentionPlan plan_attention(Arena *arena, const Node *contraction, const Target *target);
