/* Tensors and primitives written as short strings, so that a test case is one row of a table. */
#pragma once

#include "common/testing.h"
#include "ir/builder.h"

enum { MOST_OPERANDS = 6 };

/* "f32[2,2] 1 2 nan -0" lists the elements in order. "f64[2,3] from 1 to 2" draws them evenly from
 * that range, and "f64[2,3]" from -1 to 1. */
Tensor *tensor_from(const char *text);
/* In the first of those forms. */
const char *tensor_text(const Tensor *tensor);
/* The same type and elements. Any NaN equals any other, and -0 does not equal 0. */
bool same_elements(const Tensor *a, const Tensor *b);

/* The next of a fixed sequence of numbers below `bound`. */
int64_t draw(int64_t bound);

Value *parameter_like(Graph *graph, const Tensor *tensor);
/* Attributes are written "axes=0,2 combine=sum dtype=f32". */
Value *build_from(Builder *builder, Symbol op, Value *const *inputs, size_t count,
                  const char *attributes);
/* The results, by the reference loops. */
Tensor **run_graph(const Graph *graph, Tensor *const *inputs);
size_t count_nodes(const Block *block, Symbol op);
