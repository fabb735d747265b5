#include "optimize/tiling/contraction.h"

#include "optimize/tiling/attention_plan.h"
#include "optimize/tiling/depthwise_plan.h"
#include "optimize/tiling/matmul_plan.h"
#include "optimize/tiling/winograd_plan.h"
#include "support/memory.h"

typedef struct {
    Symbol op;
    size_t strided_inputs; /* those after them are extras, which a block reads */
    ContractionCost (*cost)(Arena *arena, const Node *contraction, const Target *target);
} Contraction;

static const Contraction contractions[] = {
    {PRIM_matmul, 2, matmul_cost},
    {KERNEL_packed_matmul, 3, matmul_cost},
    {KERNEL_lined_matmul, 2, matmul_cost},
    {KERNEL_direct_conv, 2, matmul_cost},
    {KERNEL_winograd, 4, winograd_cost},
    {KERNEL_depthwise, 2, depthwise_cost},
    {KERNEL_expand_depthwise, 3, depthwise_cost},
    {KERNEL_attention, 3, attention_cost},
};

static const Contraction *find_contraction(const Node *node) {
    for (size_t i = 0; i < COUNT_OF(contractions); i++) {
        if (contractions[i].op == node->op)
            return &contractions[i];
    }
    return NULL;
}

bool is_contraction(const Node *node) {
    return find_contraction(node) != NULL;
}

bool contraction_reads_strided(const Node *contraction, size_t input) {
    return input < find_contraction(contraction)->strided_inputs;
}

ContractionCost contraction_cost(Arena *arena, const Node *contraction, const Target *target) {
    return find_contraction(contraction)->cost(arena, contraction, target);
}
