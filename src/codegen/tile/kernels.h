/* The kernels of the contractions in symbols/tiles.def. Each emits the body of its group's
 * function, without the return. */
#pragma once

#include "codegen/kernel/kernel.h"

void emit_matmul(Kernel *kernel, const Node *contraction);
void emit_winograd(Kernel *kernel, const Node *contraction);
void emit_depthwise(Kernel *kernel, const Node *contraction);
void emit_attention(Kernel *kernel, const Node *contraction);
