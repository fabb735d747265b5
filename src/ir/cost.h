/* What the cost models of fusion, loop planning and autodiff have in common. */
#pragma once

#include "ir/graph.h"

/* Roughly the cycles that one vector of an elementwise operation takes. */
int operation_cost(Symbol op, DType dtype);
/* The same for a gather. */
int gather_cost(const Node *gather);
/* Whether two of a matmul's three sides are so short, and it has so little reuse, that it costs
 * about as much as elementwise work. */
bool is_thin_matmul(const Node *node);
bool are_thin_sides(Size a, Size b);

/* A likely value: variables take their hints, or else a moderate guess. */
double size_estimate(const Graph *graph, Size size);
/* A likely number of elements. */
double count_estimate(const Value *value);
/* Whether the estimate rests on a variable that has no hint. */
bool size_is_guessed(const Graph *graph, Size size);
