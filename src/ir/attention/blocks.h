/* What the files that compute attention in blocks share. */
#pragma once

#include "ir/attention.h"

/* region.c */
/* The size of an axis, counted from the end. */
Size last_size(const Value *value, int from_end);
bool is_member(const AttentionRegion *region, const Value *value);
/* Whether a member is a matmul, or a transpose. */
bool is_score_matmul(const Value *member);
bool is_transpose(const Value *value);

/* outline.c */
/* Reshapes a batch of matrices, or broadcasts it if the shape has more of them. */
Value *build_in_batch(Builder *builder, Value *x, SizeList shape);
/* Passes a value into the block as it is. */
Value *outline_extra(RowOutliner *outliner, Value *value);

/* mask.c */

/* A value that hides some scores, so that they add nothing to any result. */
typedef struct {
    Value *value;
    bool hides_if;       /* for a bool; a float hides where it is hugely negative */
    bool needs_each_row; /* it hides nothing in a row that has no ordinary entry */
    /* It also needs the values and scores that go into an exponential to be of moderate size, and
     * the others to be far from overflowing. */
    ValueVector moderates;
    ValueVector finites;
} Mask;

bool find_mask(Arena *arena, const AttentionRegion *region, NodeVector sinks, Mask *mask);
/* Two i64 values of [rows]: the first column that each row needs, and the end of those columns. */
void build_spans(Builder *builder, const AttentionRegion *region, const Mask *mask, Value **spans);
