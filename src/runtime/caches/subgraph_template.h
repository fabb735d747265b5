/* Subgraphs that differ only in their numbers, and the one graph that serves them all.
 *
 * The interpreter knows every size, so its subgraphs are full of numbers: sizes, offsets and
 * constants. A template guesses from a few samples which of those change, and how they depend on
 * each other. No guess is trusted: a template runs in place of a subgraph only if its variables can
 * be given values that turn it into exactly that subgraph. */
#pragma once

#include "ir/run.h"

typedef enum {
    NUMBER_EXTENT,   /* at least 2 */
    NUMBER_OFFSET,   /* at least 0 */
    NUMBER_LIMIT,    /* an end of a variable's range, which a template may drop */
    NUMBER_CONSTANT, /* the hash of a tensor, which a template may take as an input */
    NUMBER_VARIABLE, /* the value of one of the subgraph's own parameter variables */
} NumberKind;

typedef struct {
    NumberKind kind;
    int64_t value;
    Tensor *constant;
} Number;

typedef struct {
    uint64_t key; /* a hash of the sizes and attributes, without the numbers below */
    VECTOR(Number) list;
} SubgraphNumbers;

/* Subgraphs with the same nodes, operands and `key` have lists that correspond. */
SubgraphNumbers subgraph_numbers(Arena *arena, const Graph *graph, const Run *run);

/* The values of such lists, one list after another. */
typedef struct {
    int64_t *values;
    size_t count; /* of lists */
} Samples;

typedef struct {
    Graph *graph;
    Size *expected;           /* by number, unless it is free */
    bool *is_free;            /* by number */
    VECTOR(size_t) sources;   /* by variable: the number that gives it, if it is a parameter */
    VECTOR(size_t) constants; /* the numbers that are the graph's last inputs */
} Template;

/* A template that fits `graph`, whose numbers these are, and the samples. It refers to none of
 * them. Fails with ERROR_INVALID if a size changes that a primitive needs to be constant. */
Template template_create(Arena *arena, const Graph *graph, const SubgraphNumbers *numbers,
                         Samples samples);

/* If the template fits, replaces the inputs and the variables of a run by those of its graph. */
bool template_bind(Arena *arena, const Template *general, const SubgraphNumbers *numbers, Run *run);
