/* The plan of a matmul, or of a convolution along a sequence, that is so small that the general
 * kernel would spend much of its time finding its way. All its data is in the cache. */
#pragma once

#include "optimize/tiling/matmul_plan.h"

typedef struct {
    int rows;
    int vectors; /* whole panels, or an equal part of one */
    int parts;   /* so many neighbouring steps have sums of their own */
} SmallTile;

typedef struct {
    Size lines; /* the batch of a convolution */
    Size rows;  /* of a line */
    Size columns;
    TileShape shape;
    int64_t taps;
    int64_t run; /* the steps of depth in a tap */
    int unrolled;
    /* In elements of the left operand. */
    int64_t row_stride;
    int64_t tap_stride;

    SmallTile tile;
    SmallTile lone_row; /* for a symbolic number of rows that turns out not to fill a tile */
    int64_t block_rows; /* whole tiles, whose sums wait in scratch for one epilogue */
    /* In scratch, sums lie in panels of this shape and so many rows. A last tile moves back to
     * overlap the one before, so a tile's worth of spare rows comes first. */
    TileShape sums_shape;
    int64_t panel_rows;
    ContractionCost cost;
} SmallMatmulPlan;

/* False if the contraction is not of that kind. */
bool plan_small_matmul(Arena *arena, const Node *contraction, const Target *target,
                       SmallMatmulPlan *plan);
