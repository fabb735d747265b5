/* Small matmuls, and small convolutions along a sequence, as a stream has them.
 *
 * One routine multiplies a whole block of rows by all the weights. It knows every size but the
 * number of rows and the dilation, so it needs no table and no prefetch, and layers still share it.
 * The epilogue then runs over the whole block, where its iterations overlap. */
#pragma once

#include "codegen/kernel/kernel.h"
#include "optimize/tiling/small_matmul_plan.h"

void emit_small_matmul(Kernel *kernel, const Node *contraction, const SmallMatmulPlan *plan);
