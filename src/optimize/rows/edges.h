/* The edges of a graph network: which work keeps them apart, and what that costs for each. */
#pragma once

#include "optimize/passes.h"
#include "optimize/rows/rows.h"

enum {
    WIDE_ROW_BYTES = 128,
    LONGEST_EDGE_CHAIN = 1000, /* of nodes, which bounds the passes' recursion */
};

typedef struct {
    Arena *arena; /* for the pass */
    Graph *graph;
    const Target *target;
    Block *block;
    Size count;
} Edges;

/* Returns whether it changed the block. */
typedef bool EdgeRewrite(const Edges *edges);

/* Calls `rewrite` for each number of edges that this block, or one inside it, scatters to nodes. */
bool rewrite_edges(const Optimizer *optimizer, Block *block, EdgeRewrite *rewrite);

/* How many positions of its first axis belong to one edge; or 0. */
int64_t rows_of(const Edges *edges, const Value *value);
double edge_bytes(const Edges *edges, const Value *value);
bool keeps_edges_apart(const Edges *edges, const Node *node);
/* Of a node that keeps the edges apart, or that sums them. */
bool reads_by_edges(const Node *node, size_t input);
double computing_cycles(const Edges *edges, const Node *node);
/* Of sending the value through memory. */
double traffic_cycles(const Edges *edges, const Value *value);
/* A copy of a node that keeps the edges apart, whose result has so many rows. */
Value *build_on_rows(Builder *builder, const Node *model, Value *const *inputs, Size rows);
