/* The tiles and scratch buffers of a fused attention kernel. */
#pragma once

#include "optimize/tiling/contraction.h"
#include "optimize/tiling/tile_shape.h"

/* A product, which gives scores, or a sink, which multiplies a result of the block. */
typedef struct {
    size_t input; /* its right operand; the left one of a product comes just before */
    TileShape shape;
    Size depth;
    Size columns;
    Size panel_count;
    Size panel_stride;
    Size offset;        /* of the staged right operand */
    Size scores_offset; /* of the rows that it writes or reads */

    bool sums_rows; /* its depth is the rows of one block, and its result has a row for each key */
    Size sums_stride; /* from one panel's sums to the next */
    Size sums_offset;
} AttentionMatmul;

typedef struct {
    SizeList batch;
    Size rows;
    Size keys;
    AttentionMatmul *products;
    size_t product_count;
    AttentionMatmul *sinks;
    size_t sink_count;
    bool has_spans;
    bool has_parts; /* some sink sums rows */
    Size parts;

    bool has_bf16_pairs; /* staged operands are rounded, and multiplied by dot instructions */
    Size queries_stride; /* of the block's left rows, which are then staged too */
    Size queries_offset;

    int tile_rows;
    int64_t block_tiles; /* the tiles of rows whose scores exist at one time */
    int64_t chunk;       /* of the keys that a sink sums over; or 0, for all */
    Size scores_stride;
    Size spare_offset;
    size_t spare_bytes;     /* for each key */
    Size chunk_sums_offset; /* of few rows, which read their values in place */
    ContractionCost cost;
} AttentionPlan;

size_t attention_product_count(const Node *contraction);
AttentionPlan plan_attention(Arena *arena, const Node *contraction, const Target *target);
