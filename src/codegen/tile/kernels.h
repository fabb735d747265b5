/* The kernels of the anchors in symbols/tiles.def. */
#pragma once

#include "optimize/fusion/anchor.h"

/* prim::matmul, kernel::packed_matmul and kernel::direct_conv */
AnchorCost product_cost(Arena *arena, const Node *anchor, const Target *target);
void emit_product(Kernel *kernel, const Node *anchor);

AnchorCost winograd_cost(Arena *arena, const Node *anchor, const Target *target);
void emit_winograd(Kernel *kernel, const Node *anchor);

/* kernel::depthwise and kernel::expand_depthwise */
AnchorCost depthwise_cost(Arena *arena, const Node *anchor, const Target *target);
void emit_depthwise(Kernel *kernel, const Node *anchor);

AnchorCost attention_cost(Arena *arena, const Node *anchor, const Target *target);
void emit_attention(Kernel *kernel, const Node *anchor);
