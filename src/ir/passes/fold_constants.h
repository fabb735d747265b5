/* Evaluates what depends on constants alone, such as packed weights, once for all plans. */
#pragma once

#include "ir/graph.h"

/* Remembers results by the structure of their expressions. Safe to share between threads. */
typedef struct ConstantPool ConstantPool;

/* The pool lives as long as the arena, which it does not allocate from again. Its results are
 * computed on up to that many threads. */
ConstantPool *constant_pool_create(Arena *arena, int thread_count);
/* Of all the results that it has ever taken in. */
size_t constant_pool_added_bytes(const ConstantPool *pool);

/* Replaces constant subgraphs by contiguous constants. A result much larger than its sources (a
 * broadcast, a mask, the widening of low-precision weights) stays an expression. `pool` may be
 * NULL. */
void fold_constants(Graph *graph, ConstantPool *pool);

/* Tells which values depend on constants alone, in a graph that may grow between questions. Start
 * with `Constancy constancy = {.arena = arena}`. */
typedef struct {
    Arena *arena;
    Map facts;
} Constancy;

bool is_constant_expression(Constancy *constancy, Value *value);
