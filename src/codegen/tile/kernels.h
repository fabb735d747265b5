/* The kernels of the anchors in symbols/tiles.def. Each emits the body of its group's function,
 * without the return. */
#pragma once

#include "codegen/kernel/kernel.h"

/* Chooses among the others. */
void emit_anchor(Kernel *kernel, const Node *anchor);

void emit_product(Kernel *kernel, const Node *anchor);
void emit_winograd(Kernel *kernel, const Node *anchor);
void emit_depthwise(Kernel *kernel, const Node *anchor);
void emit_attention(Kernel *kernel, const Node *anchor);
