/* Attention over long sequences, as a pattern of primitives.
 *
 * Matmuls of little depth give large matrices of scores. Those go through work on whole rows, with
 * a softmax in it, and end in more matmuls. Its backward pass has the same form. Such matrices need
 * never exist whole, since any block of their rows can be computed from the small operands. */
#pragma once

#include "ir/graph.h"

typedef struct {
    Size rows;
    Size columns;
    Map members;        /* the values that follow from the scores, and their transposes */
    ValueVector values; /* the same */
    /* Values of the scores' size that members read, and that are cheap to compute for a block: the
     * steps that make a mask. Others may read them too. */
    Map sources;
    ValueVector source_values;
    NodeVector sinks; /* the matmuls that read members, in no order */
} AttentionRegion;

/* Whether the node gives such scores, and nothing needs what follows from them whole. */
bool find_attention(Arena *arena, Node *node, AttentionRegion *region);
