/* Comparing the blocks of groups, which see nothing outside them. */
#pragma once

#include "ir/graph.h"

typedef enum {
    MATCH_EXACTLY,
    MATCH_BUT_FOR_NUMBERS, /* float immediates, and where slices start, may differ */
} Matching;

/* The first group that was looked up, of those that match this one. `table` starts empty. */
Node *first_match(Arena *arena, Map *table, Node *group, Matching matching);
