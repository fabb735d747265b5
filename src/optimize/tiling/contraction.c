#include "optimize/tiling/contraction.h"

#include "optimize/tiling/attention_plan.h"
#include "optimize/tiling/block_plan.h"
#include "optimize/tiling/byte_plan.h"
#include "optimize/tiling/depthwise_plan.h"
#include "optimize/tiling/fft_plan.h"
#include "optimize/tiling/forest_plan.h"
#include "optimize/tiling/integer_winograd_plan.h"
#include "optimize/tiling/small_matmul_plan.h"
#include "optimize/tiling/winograd_plan.h"

/* Inputs after these are extras, which the contraction's block reads. */
static const size_t strided_inputs[BUILTIN_SYMBOL_COUNT] = {
    [PRIM_matmul] = 2,         [PRIM_forest] = FOREST_INPUTS, [KERNEL_packed_matmul] = 3,
    [KERNEL_lined_matmul] = 2, [KERNEL_direct_conv] = 3,      [KERNEL_winograd] = 5,
    [KERNEL_depthwise] = 2,    [KERNEL_expand_depthwise] = 3, [KERNEL_attention] = 3,
    [KERNEL_block_matmul] = 4, [KERNEL_fft] = FFT_REAL,       [KERNEL_integer_winograd] = 2,
    [KERNEL_byte_matmul] = 3,
};

bool is_contraction(const Node *node) {
    return node->op < BUILTIN_SYMBOL_COUNT && strided_inputs[node->op] > 0;
}

bool contraction_reads_strided(const Node *contraction, size_t input) {
    if (contraction->op == KERNEL_attention)
        return input < 2 * attention_product_count(contraction) + contraction->output_count;
    return input < strided_inputs[contraction->op];
}

ContractionCost contraction_cost(Arena *arena, const Node *contraction, const Target *target) {
    if (contraction->op == KERNEL_winograd)
        return plan_winograd(arena, contraction, target).cost;
    if (contraction->op == KERNEL_depthwise || contraction->op == KERNEL_expand_depthwise)
        return plan_depthwise(arena, contraction, target).cost;
    if (contraction->op == KERNEL_attention)
        return plan_attention(arena, contraction, target).cost;
    if (contraction->op == KERNEL_block_matmul)
        return plan_block_matmul(arena, contraction, target).cost;
    if (contraction->op == KERNEL_byte_matmul)
        return plan_byte_matmul(arena, contraction, target).cost;
    if (contraction->op == KERNEL_fft)
        return plan_fft(arena, contraction, target).cost;
    if (contraction->op == KERNEL_integer_winograd)
        return plan_integer_winograd(arena, contraction, target).cost;
    if (contraction->op == PRIM_forest)
        return plan_forest(arena, contraction, target).cost;
    SmallMatmulPlan small;
    if (plan_small_matmul(arena, contraction, target, &small))
        return small.cost;
    return plan_matmul(arena, contraction, target).cost;
}
