/* What the passes over graph networks share. Such a network gathers a row of features for each
 * edge, works on it, and scatters the result to a node. */
#pragma once

#include "ir/builder.h"
#include "ir/cost.h"
#include "ir/match.h"

/* A shape that can be changed in place. */
typedef struct {
    Size sizes[MAX_RANK];
    int rank;
} Extents;

Extents extents_of(const Value *value);
SizeList extents_list(const Extents *extents);
/* The value's shape, with another last axis. */
Extents extents_with_columns(const Value *value, Size columns);
/* Whether `divisor` is known to divide `size`. */
bool divide_exactly(Arena *arena, Size size, Size divisor, Size *quotient);

/* Whether a slice, or the update of an update_slice, covers that whole axis of the first input. */
bool covers_axis(const Node *node, int axis);
/* Whether a reduce has the axis among its `axes`. */
bool reduces_axis(const Node *node, int axis);

/* A gather or a scatter like the model, on another table, and with indices of another shape.
 * The shapes differ only along axes that the model passes, and may have one more that is passed
 * too. `updates` is NULL for a gather. A scatter whose model is a gather sums. */
Value *build_indexed(Builder *builder, const Node *model, Value *table, Value *updates,
                     SizeList shape);
Value *build_stored(Builder *builder, Value *value);
/* Zeros where the mask, which is broadcast, is false. It may be NULL. */
Value *build_masked(Builder *builder, Value *mask, Value *rows);
