/* The loop counters of one kernel. Each is a size variable, numbered past those of any graph. */
#pragma once

#include "ir/primitive.h"
#include "optimize/fusion/index.h"

enum {
    MAX_COUNTERS = 64,
    NO_COUNTER = -1,
    FIRST_COUNTER_VARIABLE = 1 << 30,
    /* From here on, variables stand for indices that are computed from data. */
    FIRST_COMPUTED_VARIABLE = FIRST_COUNTER_VARIABLE + MAX_COUNTERS,
};

typedef uint64_t CounterSet;

typedef struct {
    Size size;
    Size extent;
    double order; /* a loop over a lower order goes further out, other things being equal */
} Counter;

typedef VECTOR(Counter) Counters;

/* NOLINTBEGIN(bugprone-macro-parentheses): `counter` is declared here. */
#define FOR_EACH_COUNTER(counter, set)                                                             \
    for (int counter = counter_after(set, NO_COUNTER); (counter) != NO_COUNTER;                    \
         (counter) = counter_after(set, counter))
/* NOLINTEND(bugprone-macro-parentheses) */

static inline CounterSet counter_bit(int counter) {
    return counter == NO_COUNTER ? 0 : (CounterSet)1 << counter;
}

static inline int counter_after(CounterSet set, int counter) {
    set = counter + 1 < MAX_COUNTERS ? set >> (counter + 1) : 0;
    return set ? counter + 1 + __builtin_ctzll(set) : NO_COUNTER;
}

static inline bool is_subset(CounterSet part, CounterSet whole) {
    return !(part & ~whole);
}

int counters_add(Arena *arena, Counters *counters, Size extent);
/* An index with a new counter for each axis whose size is not 1. */
Index counters_span(Arena *arena, Counters *counters, SizeList shape);
/* Where a reduction, whose result is wanted at `index`, reads its input. `*bound` gets the counters
 * that it runs over. They are old ones of the same extent wherever `taken` allows, `preferred`
 * first, so that passes over one row have their expressions in common. */
Index counters_reduce(Arena *arena, Counters *counters, const Node *reduce, Index index,
                      CounterSet taken, int preferred, CounterSet *bound);
/* The counter that the size is. */
int counter_of(Size size);
CounterSet counters_in(Size size);
CounterSet counters_in_index(Index index, int rank);
Size counters_trips(Arena *arena, const Counters *counters, CounterSet set);
/* Lists the set from the outermost loop to the innermost, and returns its size. */
int counters_in_order(const Counters *counters, CounterSet set, int *order);

/* The elementwise primitive that combines two elements. */
Symbol combine_operator(Combine combine);
/* True for a reduction over so few elements that it becomes straight-line code. */
bool reduction_is_unrolled(const Node *reduce);
/* Roughly the cycles that one vector of an elementwise operation takes. */
int operation_cost(Symbol op, DType dtype);
