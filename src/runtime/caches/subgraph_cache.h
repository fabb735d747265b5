/* The subgraphs of work that the interpreter hands over. Each runs on the reference loops until
 * that has cost about as much as compiling it would, and is native code from then on. Subgraphs
 * that differ only in their numbers share that code: see subgraph_template.h. */
#pragma once

#include "runtime/api/engine.h"

typedef struct SubgraphCache SubgraphCache;

/* Bounded, and safe to share between threads. It lives as long as the arena. */
SubgraphCache *subgraph_cache_create(Arena *arena);

/* As reference_run, for a graph that lives only for this call. It can be the `execute` of an
 * Interpreter, whose context is the irjit_module. */
void subgraph_execute(void *module, const Graph *graph, const Run *run);
