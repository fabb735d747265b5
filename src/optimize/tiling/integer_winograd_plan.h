/* Winograd's method in whole numbers, for CPUs whose exact products of bytes take 16 bits anyway.
 *
 * Transformed pixels and weights fit in 16 bits. The method's fractions are cleared by a common
 * denominator, so that each sum comes out as a multiple of the result, modulo 2^32. The odd part of
 * that factor has an inverse, and the rest is a shift, for which the result must leave room. */
#pragma once

#include "optimize/tiling/contraction.h"
#include "optimize/tiling/dot.h"

enum { MOST_POINTS = 6, MOST_PATCH = 4, FILTER_TAPS = 3, WORD_LANES = 16 };

/* Along one axis: outputs = (output matrix) (factors * (filter matrix) g * (input matrix) d) / (odd
 * << shift). */
typedef struct {
    int patch;
    int points;
    int input_gain; /* the largest sum of magnitudes in a row of the input matrix */
    int odd;
    int shift;
    int8_t factors[MOST_POINTS];
    int8_t input[MOST_POINTS][MOST_POINTS];
    int8_t filter[MOST_POINTS][MOST_POINTS];
    int8_t output[MOST_PATCH][MOST_POINTS];
} WholeTransform;

typedef struct {
    const WholeTransform *axes[2];
    int points;
    TileShape shape;
    Size counts[2]; /* of patches in an image */
    Size patches;
    int64_t channels;
    int64_t chunk; /* of channels */
    int64_t block_tiles;
    int64_t patch_stride; /* of transformed inputs, which are [patches, points, channels] */
    Size zeros_offset;
    Size inputs_offset;
    Size filters_offset; /* [a row of points, chunk, width] */
    Size sums_offset;    /* [patches, points, width] */
    Size outputs_offset;
    ContractionCost cost;
} IntegerWinogradPlan;

IntegerWinogradPlan plan_integer_winograd(Arena *arena, const Node *contraction,
                                          const Target *target);

/* For a 3 x 3 kernel::direct_conv in ENCODING_PAIRS, whose pixels are at most `reach` in magnitude.
 * Finds the quickest patch that is exact, and returns false if the direct kernel is quicker, or
 * kernel::byte_matmul if that `has_bytes` to take. */
bool choose_integer_patch(const Node *conv, const Target *target, int64_t reach, bool has_bytes,
                          int patch[2]);
