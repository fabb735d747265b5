/* Graphs as text, in the form that PyTorch prints, and as Graphviz DOT. */
#pragma once

#include "ir/function.h"

typedef struct {
    bool positions;   /* a comment on each node says where it came from; these do not read back */
    bool all_weights; /* the data of large tensors too, without which they do not read back */
} PrintOptions;

void print_graph(Text *text, const Graph *graph, PrintOptions options);
/* Every class and function. */
void print_unit(Text *text, const Unit *unit, PrintOptions options);
/* The line that makes a function the entry of the file. */
void print_entry(Text *text, const Function *entry);

void print_graph_dot(Text *text, const Graph *graph, const char *title);

/* The length of a value's name without a suffix such as ".1", which only makes it unique. */
size_t name_without_suffix(const char *name);
