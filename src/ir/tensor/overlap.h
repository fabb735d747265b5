/* Whether strided tensors share memory. Both answers are exact, and cheap in the usual cases. */
#pragma once

#include "ir/tensor.h"

bool tensors_overlap(const Tensor *a, const Tensor *b);
/* Whether two of its elements have one address. */
bool tensor_overlaps_itself(const Tensor *tensor);
