/* Bands of columns: parts of a value along its last axis, and products that are split into them. */
#pragma once

#include "ir/passes/fold_constants.h"
#include "optimize/rows/rows.h"

enum { MOST_CUTS = 128 };

/* A run of columns: of positions along the last axis. */
typedef struct {
    int64_t start;
    int64_t end;
} Columns;

/* Where the bands of a value end, in rising order. */
typedef struct {
    int64_t ends[MOST_CUTS];
    int count;
} Cuts;

/* 0 if that is not a constant. */
int64_t column_count(const Value *value);
/* Whether the node is `op`, a slice or an update_slice, and has a band of whole columns. */
bool match_band(const Node *node, Symbol op, Columns *band);
bool joins_columns(const Value *value);
/* The operand of a reshape that keeps the rows as they are, or else the value. */
Value *skip_regrouping(Value *value);

void add_cut(Cuts *cuts, int64_t end);
Columns band_between(const Cuts *cuts, int index);
/* A slice, or the parts of the value that make it up. */
Value *build_band(Builder *builder, Value *value, Columns band);
/* Reshapes to [rows, columns]. */
Value *build_matrix(Builder *builder, Value *value);

/* How a matmul of two matrices reads one that has a row for each edge. In a weight's gradient it is
 * the right operand, or the left one transposed. */
typedef enum { SIDE_LEFT, SIDE_TRANSPOSED, SIDE_RIGHT, SIDE_COUNT } MatmulSide;

/* That matrix, as it was before any regrouping; or NULL. */
Value *rows_at_side(const Node *matmul, MatmulSide side);
/* Whether the node is a matmul of two matrices of f32 or f64. Weights that are widened from fewer
 * bits do not count, since their kernels need to find them whole. */
bool is_plain_matmul(Constancy *constancy, const Node *node);
/* The matmul as one for each band of that matrix. */
Value *build_matmul_by_bands(Builder *builder, const Node *matmul, MatmulSide side,
                             const Cuts *cuts);

/* How many columns the value's users read, if they are all slices of bands in its block, which do
 * not overlap into the whole; or else 0. */
int64_t count_sliced_columns(const Value *value);
/* Computes each of those slices by itself. The value comes from a plain matmul, an elementwise
 * node or a regrouping. */
void compute_slices_apart(Value *value);
/* A band of the result of such a node. */
Value *build_node_on_band(Builder *builder, const Node *node, Columns band);
