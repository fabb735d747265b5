/* NumPy's .npy format: versions 1 to 3, either byte order, and C or Fortran order. */
#pragma once

#include "ir/tensor.h"
#include "support/file.h"

bool npy_has_magic(Bytes bytes);
/* A contiguous copy, which the arena holds. */
Tensor *npy_parse(Arena *arena, Bytes bytes);
/* All that comes before the elements of a contiguous tensor. Fails for a dtype that NumPy lacks. */
Bytes npy_header(Arena *arena, const Tensor *tensor);
