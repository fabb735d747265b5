/* What the cost models of fusion, loop planning and autodiff have in common. */
#pragma once

#include "ir/graph.h"

enum { GATHER_COST = 16 }; /* of a vector whose lanes are loaded one by one */

/* Roughly the cycles that one vector of an elementwise operation takes. */
int operation_cost(Symbol op, DType dtype);

/* A likely value: variables take their hints, or else a moderate guess. */
double size_estimate(const Graph *graph, Size size);
/* A likely number of elements. */
double count_estimate(const Value *value);
