#include "codegen/tile/kernels.h"

void emit_anchor(Kernel *kernel, const Node *anchor) {
    if (anchor->op == KERNEL_winograd)
        emit_winograd(kernel, anchor);
    else if (anchor->op == KERNEL_depthwise || anchor->op == KERNEL_expand_depthwise)
        emit_depthwise(kernel, anchor);
    else if (anchor->op == KERNEL_attention)
        emit_attention(kernel, anchor);
    else
        emit_product(kernel, anchor);
}
