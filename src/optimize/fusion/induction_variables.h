/* A kernel's induction variables. Each is a size variable, numbered past those of any graph. */
#pragma once

#include "ir/primitive.h"
#include "optimize/fusion/index.h"

enum {
    MAX_INDUCTIONS = 64,
    LONGEST_UNROLLED_REDUCTION = 9,
    NO_INDUCTION = -1,
    FIRST_INDUCTION_VARIABLE = 1 << 30,
    /* From here on, variables stand for indices that are computed from data. */
    FIRST_COMPUTED_VARIABLE = FIRST_INDUCTION_VARIABLE + MAX_INDUCTIONS,
};

typedef uint64_t InductionSet;

typedef struct {
    Size size;
    Size extent;
} InductionVariable;

typedef VECTOR(InductionVariable) InductionVariables;

/* NOLINTBEGIN(bugprone-macro-parentheses): `induction` is declared here. */
#define FOR_EACH_INDUCTION(induction, set)                                                         \
    for (int induction = induction_after(set, NO_INDUCTION); (induction) != NO_INDUCTION;          \
         (induction) = induction_after(set, induction))
/* NOLINTEND(bugprone-macro-parentheses) */

static inline InductionSet induction_bit(int induction) {
    return induction == NO_INDUCTION ? 0 : (InductionSet)1 << induction;
}

static inline int induction_after(InductionSet set, int induction) {
    set = induction + 1 < MAX_INDUCTIONS ? set >> (induction + 1) : 0;
    return set ? induction + 1 + __builtin_ctzll(set) : NO_INDUCTION;
}

static inline bool is_subset(InductionSet part, InductionSet whole) {
    return !(part & ~whole);
}

int inductions_add(Arena *arena, InductionVariables *inductions, Size extent);
/* An index with a new induction variable for each axis whose size is not 1. */
Index inductions_span(Arena *arena, InductionVariables *inductions, SizeList shape);
/* One of that extent which is not taken: `preferred`, or else an old one, or else a new one. */
int pick_induction(Arena *arena, InductionVariables *inductions, Size extent, InductionSet taken,
                   int preferred);
/* Where a reduction, whose result is wanted at `index`, reads its input. `*bound` gets the
 * induction variables that it runs over. They are old ones of the same extent wherever `taken`
 * allows, `preferred` first, so that passes over one row have their expressions in common. */
Index inductions_reduce(Arena *arena, InductionVariables *inductions, const Node *reduce,
                        Index index, InductionSet taken, int preferred, InductionSet *bound);
/* The induction variable that the size is. */
int induction_of(Size size);
InductionSet inductions_in(Size size);
InductionSet inductions_in_index(Index index, int rank);
Size iteration_count(Arena *arena, const InductionVariables *inductions, InductionSet set);

/* True for a reduction over so few elements that it becomes straight-line code. */
bool reduction_is_unrolled(const Node *reduce);
