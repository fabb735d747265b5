/* Work that depends only on an edge's length is done once for each distinct length.
 *
 * A list of neighbours has every pair in both directions, and the two have the same length, to the
 * bit. The radial network of an interatomic potential sees nothing else, so half of it is repeated.
 * At run time a hash table finds the edges of equal length. The work is done for one of each, and
 * all of them gather its row. The results are the same whatever the edges are. */
#pragma once

#include "optimize/rows/edges.h"

typedef struct {
    Value *square;       /* of the length: one element for each edge */
    Size count;          /* of distinct lengths */
    Value *slots;        /* [edges]: the number of each edge's length; NULL until it is needed */
    Value *examples;     /* [count]: an edge for each length */
    double saved_cycles; /* for each edge whose work is left out */
} Lengths;

/* A value is *radial* if its rows follow from the length alone. */
typedef struct {
    Lengths *lengths; /* NULL if all its rows are the same */
    int chain;
    double cycles; /* for one edge: what is saved if no user needs it for all edges */
    bool is_shared;
    Value *table; /* its rows for the distinct lengths of `owner` */
    const Lengths *owner;
} Radial;

/* Gives a map from the block's values that are radial to their Radial. */
Map find_radial_values(const Edges *edges);
/* The work for one edge from which a value of this size is worth sharing. */
double sharing_cycles(const Edges *edges, const Value *value);
/* Makes radial work of the backward pass of a radial network; see slopes.c. */
EdgeRewrite tabulate_slopes;
