/* Converts the dtypes that a .npy file cannot hold. */
#pragma once

#include "ir/tensor.h"

/* The same numbers, contiguous, in a dtype that NumPy has. The arena holds the result. */
Tensor *tensor_widen(Arena *arena, Tensor *tensor);
