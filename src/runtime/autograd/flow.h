/* A gradient on its way along the tape. */
#pragma once

#include "runtime/autograd/record.h"

/* It holds a reference to each. A NULL tensor is zero. There is a link only in a recorded pass. */
typedef struct {
    Tensor *tensor;
    Link link;
} Flow;

Flow flow_of(const irjit_value *value, bool keeps_link);
Flow flow_share(Flow flow);
/* Leaves it zero. */
void flow_release(Flow *flow);
/* Moves `addend` into `total`, which it leaves as it was if it fails. No tensor that another can
 * see is written. */
void flow_add(Flow *total, Flow *addend);
/* A new value, whose tensor is its own and contiguous. It may be the flow's. */
irjit_value *flow_to_value(Flow *flow);
