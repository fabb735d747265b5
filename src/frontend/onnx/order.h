/* Orders a graph's nodes so that each follows those that it reads, through its subgraphs too. */
#pragma once

#include "frontend/onnx/wire.h"
#include "support/map.h"

typedef struct {
    Arena *arena;
    Map captures; /* from a subgraph to the outer names that it reads */
    Map sorted;   /* the arrays of nodes that are in order already */
} OnnxSorter;

/* Sorts in place, and keeps an order that is already right. Fails on a cycle, and on a name that
 * two nodes give. */
void onnx_sort_nodes(OnnxSorter *sorter, OnnxNode **nodes, size_t count);

/* What to call a node in messages: its name, or else that of its first output. */
const char *onnx_node_name(const OnnxNode *node);
/* "" if it has none. */
const char *onnx_sparse_name(const OnnxSparseTensor *tensor);
