/* Winograd's minimal filtering for 3 taps, where F(m, 3) gives m outputs from m + 2 products: its
 * matrices, and the tiles and scratch buffers of its kernel. */
#pragma once

#include "optimize/tiling/contraction.h"
#include "optimize/tiling/tile_shape.h"

enum { WINOGRAD_TAPS = 3, MAX_WINOGRAD_OUTPUTS = 4, MAX_WINOGRAD_POINTS = 6 };

typedef struct {
    int outputs;
    int points;
    double input[MAX_WINOGRAD_POINTS][MAX_WINOGRAD_POINTS];
    double weight[MAX_WINOGRAD_POINTS][WINOGRAD_TAPS];
    double output[MAX_WINOGRAD_OUTPUTS][MAX_WINOGRAD_POINTS];
} WinogradMatrices;

/* For 2 or 4 outputs. */
const WinogradMatrices *winograd_matrices(int outputs);

/* A two-dimensional transform, vertical first. */
typedef struct {
    const WinogradMatrices *axes[2];
    DType dtype;
    int lanes;
    bool is_ragged;
} Transform;

int point_count(const Transform *transform);

typedef struct {
    Transform input;
    Transform output;
    TileShape shape;
    Size patches[2]; /* down and across one image */
    Size rows;
    Size columns;
    int64_t channels;
    bool stages_filters; /* they are not packed */
    int64_t block_tiles;
    int64_t left_row; /* strides in scratch */
    int64_t left_point;
    int64_t sums_point;
    Size zeros_offset;
    Size tables_offset; /* for each patch of the block, the addresses of its pixels */
    Size passed_offset; /* and how many before it passed their check */
    Size left_offset;
    Size sums_offset;
    Size patch_offset;
    Size filters_offset;
    ContractionCost cost;
} WinogradPlan;

WinogradPlan plan_winograd(Arena *arena, const Node *contraction, const Target *target);
