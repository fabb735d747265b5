/* The tiles and scratch buffers of a depthwise convolution, which keeps the input lines that an
 * output line needs in a ring buffer. */
#pragma once

#include "optimize/tiling/contraction.h"
#include "optimize/tiling/tile_shape.h"

enum { MOST_PIXELS = 8 }; /* the independent sums of a line's routine */

typedef struct {
    TileShape shape;
    int pixels;
    int64_t taps; /* across */
    int64_t step;
    int64_t dilation;
    int members; /* the channels of a group, which lies within one vector */
} DepthwiseLine;

typedef struct {
    DepthwiseLine line;
    bool expands;
    int64_t ring_lines;
    Size ring_stride;
    Size ring_offset;
    Size sums_offset;
    Size weights_offset; /* of a panel of bytes, once it is widened */
    ContractionCost cost;
} DepthwisePlan;

DepthwisePlan plan_depthwise(Arena *arena, const Node *contraction, const Target *target);
