/* What fusion leaves for loop planning. */
#pragma once

#include "optimize/fusion/induction_variables.h"
#include "optimize/target.h"

/* The loops that fusion had in mind for a group without a contraction. */
typedef struct {
    InductionVariables inductions;
    InductionSet loops;
    InductionSet unrolled; /* short trailing axes, which are to be straight-line code */
    /* Sets of loops, each inside the next, within which something is computed once. */
    const InductionSet *levels;
    size_t level_count;
    /* For each output, the element that is computed; see spanned_value. Each is visited once as the
     * induction variables that it mentions run. */
    const Index *indices;
} Domain;

enum { MOST_UNROLLED = 4 }; /* copies of a body */

/* The inputs of kernel::sparse_product. */
enum {
    SPARSE_OPERAND,
    SPARSE_TOTAL,
    SPARSE_VALUES,
    SPARSE_STARTS,
    SPARSE_STEPS,
    SPARSE_PATTERN,
    SPARSE_INPUTS,
};

/* The value whose elements a domain's index for this result of a group runs over. */
const Value *spanned_value(const Value *output);
/* The same loops, with one split in two. `inner` divides its extent. */
Domain split_domain(Arena *arena, const Node *group, const Domain *domain, int induction,
                    Size inner);

/* True for a constant of one element, which becomes an operand of instructions. */
bool is_immediate(const Node *node);
/* True for an update_slice or a scatter, which writes into the buffer of its first input. */
bool is_update(Symbol op);

typedef enum {
    MATCH_EXACTLY,
    MATCH_BUT_FOR_NUMBERS, /* float immediates, and where slices start, may differ */
} Matching;

/* The first group that was looked up, of those that match this one. `table` starts empty. */
Node *first_match(Arena *arena, Map *table, Node *group, Matching matching);
