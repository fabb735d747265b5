/* Exact products of bytes on an x86 without VNNI.
 *
 * pmaddubsw does twice the products of pmaddwd, but adds them in 16 bits. Any weights fit there if
 * the unsigned bytes that they multiply add up to at most 256, and most activations lie that close
 * to their zero point. So each block of left rows is examined as it is staged. The few words of
 * four bytes that break the rule, the outliers, are taken out and multiplied apart, in 16 bits. A
 * block with many outliers gets a slower method. Weights of 7 bits, as ONNX Runtime's reduce_range
 * makes them, leave the bytes twice the room. */
#pragma once

#include "optimize/tiling/block_plan.h"

/* Fastest first. */
typedef enum {
    ADDS_FOUR, /* products in 16 bits: a pair from each of two words */
    ADDS_TWO,
    WIDENS, /* the bytes to 16 bits, which leaves no outliers */
} ByteMethod;

enum {
    DEPTH_MULTIPLE = 2 * WORD_BYTES,
    LARGEST_NARROW_WEIGHT = 64,
    OUTLIER_BYTES = 16,
    WORDS_AN_OUTLIER = 8, /* at least, or the block is widened */
};

typedef struct {
    Size rows;
    int64_t columns;
    int64_t depth;   /* in bytes, with its padding */
    int64_t runs;    /* in a convolution's window; 0 for a matmul */
    int64_t run;     /* in bytes */
    int panel_width; /* of the packed weights */
    TileShape tile;  /* which is a panel wide, or an equal part of that */
    TileShape strip; /* the columns that go through the epilogue together: a few tiles' */
    int64_t block_tiles;
    int largest_sum;     /* of bytes whose products with any of the weights fit 16 bits together */
    int margins[WIDENS]; /* how far below the zero point a code may lie */
    /* The most outliers in 1,024 words with which a method beats the next. */
    int64_t tolerated[WIDENS];
    Size table_offset;
    Size padding_offset;
    Size windows_offset;
    Size staged_offset;
    Size flags_offset;
    Size outliers_offset;
    Size initial_offset; /* what a tile's sums start from */
    Size sums_offset;    /* [rows of a block, width of a strip] */
    ContractionCost cost;
} BytePlan;

int byte_panel_width(const Target *target, int64_t columns);
BytePlan plan_byte_matmul(Arena *arena, const Node *contraction, const Target *target);
