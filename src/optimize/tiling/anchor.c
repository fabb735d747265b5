#include "optimize/tiling/anchor.h"

#include "optimize/tiling/attention_plan.h"
#include "optimize/tiling/depthwise_plan.h"
#include "optimize/tiling/matmul_plan.h"
#include "optimize/tiling/winograd_plan.h"
#include "support/memory.h"

typedef struct {
    Symbol op;
    size_t strided_inputs; /* those after them are extras, which a block reads */
    AnchorCost (*cost)(Arena *arena, const Node *anchor, const Target *target);
} Anchor;

static const Anchor anchors[] = {
    {PRIM_matmul, 2, product_cost},
    {KERNEL_packed_matmul, 3, product_cost},
    {KERNEL_lined_matmul, 2, product_cost},
    {KERNEL_direct_conv, 2, product_cost},
    {KERNEL_winograd, 4, winograd_cost},
    {KERNEL_depthwise, 2, depthwise_cost},
    {KERNEL_expand_depthwise, 3, depthwise_cost},
    {KERNEL_attention, 3, attention_cost},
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
