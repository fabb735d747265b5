/* How a matmul reads its operands, and how it is cut into blocks, chunks and groups. */
#pragma once

#include "optimize/tiling/contraction.h"
#include "optimize/tiling/encoding.h"

typedef enum { LEFT_IN_PLACE, LEFT_TRANSPOSED, LEFT_WINDOWS } LeftAccess;
typedef enum { RIGHT_PACKED, RIGHT_DECODED, RIGHT_STAGED, RIGHT_IN_PLACE, RIGHT_DOTS } RightAccess;

typedef struct {
    SizeList batch;
    Size rows;
    Size columns;
    Size depth; /* in steps */
    TileShape shape;
    Encoding encoding;
    int64_t run; /* of a window */
    int64_t scale_run;
    int64_t groups; /* of a convolution, whose panels follow each other as if they were columns */
    LeftAccess left;
    RightAccess right;
    bool is_left_dense;
    bool is_right_near; /* its rows follow each other closely, or are few */
    bool has_matvec;    /* a single row, if that is what it gets, needs no tiles */
    Density right_density;
    const Type *lines; /* of a right operand whose depth is several axes; or NULL */

    int64_t chunk;
    bool has_one_chunk;
    int64_t block_tiles;
    int64_t group;
    int64_t left_stride; /* in scratch */
    Size left_offset;    /* for a convolution, the zeros that padding reads */
    Size table_offset;
    Size right_offset;
    Size sums_offset;
    ContractionCost cost;
} MatmulPlan;

MatmulPlan plan_matmul(Arena *arena, const Node *contraction, const Target *target);

/* For a direct convolution: whether a spatial axis has padding, and whether a whole line of taps
 * lies together in memory. */
bool is_axis_padded(const Node *contraction, int axis);
bool line_is_one_run(Arena *arena, const Node *contraction);

static inline bool is_at_most(Size size, int64_t limit) {
    return size_range(size).max <= limit;
}

static inline int64_t block_rows(const MatmulPlan *plan) {
    return plan->block_tiles * plan->shape.rows;
}
