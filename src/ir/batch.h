/* Batching: what a block computes for one row, computed for all rows at once.
 *
 * The block has one parameter, the row as a 0-d i64, and sees the values around it as the body of a
 * loop does. A value that depends on the row gains a first axis, and any other is computed once. */
#pragma once

#include "ir/builder.h"

/* A node to hold such a block while it is built. The caller destroys it. */
Node *build_row_holder(Builder *builder);
/* Emits the block's results for the rows below `count`, each stacked along a new first axis. Their
 * types must not vary with the row. If `is_enclosed`, no bind or check is emitted into the
 * builder's own block, for the sake of a caller that runs nodes one by one. */
void build_batch(Builder *builder, const Block *body, Size count, bool is_enclosed,
                 Value **results);
/* The sum over a first axis, which it removes. A sum of matmuls becomes one deeper matmul. */
Value *build_batch_sum(Builder *builder, Value *batch);

/* A prim::custom_gradient whose rule is for one row has the attribute `axes`. That has an entry for
 * each input, in which bit 0 says that the input has the outermost batch axis, bit 1 the next, and
 * so on. The results have them all. */
