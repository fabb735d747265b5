/* Whether a value is linked to a source of gradients in one run of a graph.
 *
 * `requires_grad` says only that some path links a value. PyTorch records the path that ran, so
 * after a branch or a loop on data its answer, and whether a gradient is None, depend on data. */
#pragma once

#include "ir/builder.h"

/* In the order of `or`: a value is linked as strongly as its most linked operand. */
typedef enum { LINKED_NEVER, LINKED_SOMETIMES, LINKED_UNKNOWN, LINKED_ALWAYS } Linkage;

typedef struct {
    const Value *value;
    Linkage linkage;
} GivenLink;

typedef struct {
    Value *const *sources; /* NULL stands for everything that a gradient can end at */
    size_t source_count;
    /* Without sources: what the graph does not show, as for a parameter of an unfinished loop. */
    const GivenLink *given;
    size_t given_count;
} LinkQuery;

typedef struct {
    Linkage linkage;
    Value *flag; /* if it is LINKED_SOMETIMES: a 0-d bool, in scope wherever the value is */
} ValueLink;

/* Whether a branch, a loop or a list index of the user's own could make a link depend on data. */
bool may_lose_links(const Block *block);
/* Finds the link of each of the values, and adds the nodes that compute the flags to the graph. */
void find_links(Graph *graph, LinkQuery query, Value *const *values, size_t count,
                ValueLink *links);
