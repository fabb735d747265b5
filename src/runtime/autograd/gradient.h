/* A gradient on its way along the tape. */
#pragma once

#include "runtime/autograd/record.h"

/* It holds a reference to each. A NULL tensor is zero. There is a edge only in a recorded pass. */
typedef struct {
    Tensor *tensor;
    TapeEdge edge;
} TapeGradient;

TapeGradient gradient_of(const irjit_value *value, bool keeps_edge);
TapeGradient gradient_share(TapeGradient gradient);
/* Leaves it zero. */
void gradient_release(TapeGradient *gradient);
/* Moves `addend` into `total`, which it leaves as it was if it fails. No tensor that another can
 * see is written. */
void gradient_add(TapeGradient *total, TapeGradient *addend);
/* A new value, whose tensor is its own and contiguous. It may be the gradient's. */
irjit_value *gradient_to_value(TapeGradient *gradient);
