/* The table of anchors, behind the hooks of fusion/anchor.h. */
#include "codegen/tile/kernels.h"
#include "support/memory.h"

typedef struct {
    Symbol op;
    size_t strided_inputs; /* those after them are extras, which a block reads */
    AnchorCost (*cost)(Arena *arena, const Node *anchor, const Target *target);
    void (*emit)(Kernel *kernel, const Node *anchor);
} Anchor;

static const Anchor anchors[] = {
    {PRIM_matmul, 2, product_cost, emit_product},
    {KERNEL_packed_matmul, 3, product_cost, emit_product},
    {KERNEL_lined_matmul, 2, product_cost, emit_product},
    {KERNEL_direct_conv, 2, product_cost, emit_product},
    {KERNEL_winograd, 4, winograd_cost, emit_winograd},
    {KERNEL_depthwise, 2, depthwise_cost, emit_depthwise},
    {KERNEL_expand_depthwise, 3, depthwise_cost, emit_depthwise},
    {KERNEL_attention, 3, attention_cost, emit_attention},
};

static const Anchor *find_anchor(const Node *node) {
    for (size_t i = 0; i < COUNT_OF(anchors); i++) {
        if (anchors[i].op == node->op)
            return &anchors[i];
    }
    return NULL;
}

bool is_anchor(const Node *node) {
    return find_anchor(node) != NULL;
}

OperandForm anchor_operand_form(const Node *anchor, size_t input) {
    return input < find_anchor(anchor)->strided_inputs ? OPERAND_STRIDED : OPERAND_EVALUATED;
}

bool anchor_takes_epilogue(const Node *anchor) {
    return is_anchor(anchor);
}

AnchorCost anchor_cost(Arena *arena, const Node *anchor, const Target *target) {
    return find_anchor(anchor)->cost(arena, anchor, target);
}

void emit_anchor(Kernel *kernel, const Node *anchor) {
    find_anchor(anchor)->emit(kernel, anchor);
}
