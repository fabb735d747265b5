/* Positions in tensors are polynomials over induction variables, so that index maps compose by
 * substitution. */
#pragma once

#include "ir/cost.h"
#include "ir/match.h"

/* `flat` is the position in row-major order. A reshape passes it on untouched, so that an address
 * need not be put together again from quotients and remainders. */
typedef struct {
    const Size *axes;
    Size flat;
} Index;

/* Copies `axes`. */
Index index_at(Arena *arena, SizeList shape, const Size *axes);
/* Finds the shortest leading runs of two shapes that hold equally many elements. If there are none,
 * it gives all the axes of both and returns false. */
bool match_runs(Arena *arena, SizeList from, SizeList to, size_t *from_count, size_t *to_count);
/* The same element, after a reshape from one shape to the other. */
Index index_reshape(Arena *arena, Index index, SizeList from, SizeList to);
/* Where a reshape, permute, broadcast, slice, window or pad reads its first input. */
Index index_of_input(Arena *arena, const Node *node, Index index);
/* Where a reshape, a permute or an update_slice puts an element of its input (of its update). */
Index index_of_output(Arena *arena, const Node *node, Index index);
/* Where a concat reads the part that starts at `start` along its axis. */
Index index_of_part(Arena *arena, const Node *concat, size_t part, Size start, Index index);

/* A value as a strided window on another, in elements. */
typedef struct {
    Value *base;
    Size offset;
    Size strides[MAX_RANK]; /* 0 for an axis of size 1 */
} View;

/* Looks through as many reshapes, permutes, broadcasts, slices and windows as strides can express.
 * With none, the base is the value itself. */
View view_of(Arena *arena, Value *value);
/* True if the node's result is one unbroken run of its input, which then starts at `*offset`. */
bool is_contiguous_view(Arena *arena, const Node *node, Size *offset);
