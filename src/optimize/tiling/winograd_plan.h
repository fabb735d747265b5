/* Winograd's minimal filtering, where F(m, r) gives m outputs of r taps from m + r - 1 products:
 * its matrices, and the tiles and scratch buffers of its kernel. */
#pragma once

#include "optimize/tiling/contraction.h"
#include "optimize/tiling/encoding.h"

enum { MAX_WINOGRAD_OUTPUTS = 6, MAX_WINOGRAD_POINTS = 10, MAX_WINOGRAD_TAPS = 32 };

/* The method along one axis. A longer filter is cut into segments, whose products add up as those
 * of channels do. F(1, 1), with a segment for each tap, is a direct convolution. */
typedef struct {
    int taps;
    int outputs;
    int segment_taps;
    int segments;
    int points; /* 1, or even: 0, then pairs of opposite sign, then infinity */
    int pixels; /* of a patch, with the zeros that fill the last segment */
} WinogradAxis;

WinogradAxis winograd_axis(int taps, int outputs, int segment_taps);

typedef struct {
    double input[MAX_WINOGRAD_POINTS][MAX_WINOGRAD_POINTS];
    double weight[MAX_WINOGRAD_POINTS][MAX_WINOGRAD_POINTS];
    double output[MAX_WINOGRAD_OUTPUTS][MAX_WINOGRAD_POINTS];
} WinogradMatrices;

WinogradMatrices winograd_matrices(WinogradAxis axis);

/* A two-dimensional transform, vertical first. */
typedef struct {
    WinogradAxis axes[2];
    DType dtype;
    int lanes;
    bool is_ragged;
} Transform;

static inline bool has_one_axis(const Transform *transform) {
    return transform->axes[0].points == 1 || transform->axes[1].points == 1;
}

static inline int point_count(const Transform *transform) {
    return transform->axes[0].points * transform->axes[1].points;
}

static inline int pixel_count(const Transform *transform) {
    return transform->axes[0].pixels * transform->axes[1].pixels;
}

static inline int tap_count(const Transform *transform) {
    return transform->axes[0].taps * transform->axes[1].taps;
}

static inline int segment_count(const Transform *transform) {
    return transform->axes[0].segments * transform->axes[1].segments;
}

/* A patch's image, and along each axis its first output and how many lie in the result. */
enum {
    PLACE_IMAGE,
    PLACE_CORNER,
    PLACE_EXTENTS = PLACE_CORNER + 2,
    PLACE_WORDS = PLACE_EXTENTS + 2
};

typedef struct {
    Transform input;
    Transform output;
    TileShape shape;
    Size patches[2]; /* down and across one image */
    Size rows;
    Size columns;
    int64_t channels;
    int64_t depth;       /* the channels of all segments */
    bool stages_filters; /* they are not packed */
    bool prefetches_pixels;
    bool prefetches_results;
    Encoding encoding; /* of the plain filters */
    int64_t block_tiles;
    int64_t left_row; /* strides in scratch */
    int64_t left_point;
    int64_t sums_point;
    Size zeros_offset;
    Size tables_offset; /* for each patch of the block, the addresses of its pixels */
    Size places_offset; /* its place */
    Size passed_offset; /* and how many before it passed their check */
    Size left_offset;
    Size sums_offset;
    Size patch_offset;
    Size filters_offset;
    ContractionCost cost;
} WinogradPlan;

WinogradPlan plan_winograd(Arena *arena, const Node *contraction, const Target *target);
