/* State that a call appends to, such as the history of a causal convolution or a cache of keys.
 *
 * If the state's next value is `concat(state, new)[dropped:]`, the graph can take a *window* in its
 * place: the state with room for the new part after it. The graph writes only that part. Whoever
 * runs it keeps the window in a longer buffer, and moves it on by `dropped` after each run. */
#pragma once

#include "ir/builder.h"

typedef struct {
    int axis;           /* of the state, along which it is appended to */
    int axes[MAX_RANK]; /* axis i of the window is the state's axes[i] */
    Size extent;        /* of the window along that axis */
    Size dropped;
} Slide;

/* Whether a result is made from a parameter in that way, with sizes that are known before a run.
 * The slide's axes are in the state's own order. */
bool find_slide(const Graph *graph, size_t parameter, size_t result, Slide *slide);
/* Puts the sliding axis first, so that a window is contiguous wherever it lies. False if the
 * state's readers would lose more by that order than the copy of the state costs. */
bool order_slide(const Graph *graph, size_t parameter, Slide *slide);
/* Makes the parameter a window, and the result its new content. A result that find_slide does not
 * accept is written whole, from `dropped` on. It leaves dead code, which must be removed. */
void apply_slide(Graph *graph, size_t parameter, size_t result, const Slide *slide);
const Type *window_type(Arena *arena, const Type *state, const Slide *slide);
