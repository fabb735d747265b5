#include "codegen/tile/kernels.h"

void emit_contraction(Kernel *kernel, const Node *contraction) {
    if (contraction->op == KERNEL_winograd)
        emit_winograd(kernel, contraction);
    else if (contraction->op == KERNEL_depthwise || contraction->op == KERNEL_expand_depthwise)
        emit_depthwise(kernel, contraction);
    else if (contraction->op == KERNEL_attention)
        emit_attention(kernel, contraction);
    else
        emit_matmul(kernel, contraction);
}
