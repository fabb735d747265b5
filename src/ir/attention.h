/* Attention over long sequences, as a pattern of primitives.
 *
 * Matmuls of little depth give large matrices of scores. Those go through work on whole rows, with
 * a softmax in it, and end in more matmuls. Its backward pass has the same form. Such matrices need
 * never exist whole, since any block of their rows can be computed from the small operands. */
#pragma once

#include "ir/builder.h"

typedef struct {
    Size rows;
    Size columns;
    Map members;        /* the values that follow from the scores, and their transposes */
    ValueVector values; /* the same */
    /* Values of the scores' size that members read, and that are cheap to compute for a block: the
     * steps that make a mask. Others may read them too. */
    Map sources;
    ValueVector source_values;
    NodeVector sinks;  /* the matmuls that read members, in no order */
    NodeVector totals; /* sums of members over more than a row, as in the gradient of a scale */
} AttentionRegion;

/* Whether the node gives such scores, and nothing needs what follows from them whole. */
bool find_attention(Arena *arena, Node *node, AttentionRegion *region);

/* Fills the block of a contraction with work on whole rows. */
typedef struct {
    Arena *arena;
    Node *contraction;
    SizeList shape;     /* that of the scores in the block */
    const Map *members; /* the values that follow from the scores */
    const Map *sources; /* others that the block computes; or NULL */
    Map copies;
    Map source_copies;
} RowOutliner;

/* Adds a parameter that stands for these scores. All such come before anything else. */
void outline_scores(RowOutliner *outliner, const Value *scores);
/* The value inside the block. What that does not compute becomes an extra of the contraction. */
Value *outline_rows(RowOutliner *outliner, Value *value);
