#include "codegen/effort.h"

#include <stdlib.h>

#include "ir/cost.h"
#include "optimize/memory/allocation.h"

enum {
    LONG_CYCLES = 4 * TASK_CYCLES, /* beside which a few dozen more instructions do not show */
    MINOR_PERCENT = 4,             /* of all cycles, for all the minor kernels together */
};

typedef struct {
    size_t kernel;
    double cycles; /* of all its calls */
    bool is_unknown;
} Usage;

static bool is_in_loop(const Node *node) {
    for (const Node *owner = node->block->owner; owner; owner = owner->block->owner)
        if (owner->op == PRIM_Loop)
            return true;
    return false;
}

static bool has_loop(const Block *block) {
    for (const Node *node = block->first; node; node = node->next)
        if (node->op == PRIM_Loop ||
            (node->op == PRIM_If && (has_loop(node->blocks[0]) || has_loop(node->blocks[1]))))
            return true;
    return false;
}

static bool works_in_routines(const KernelPlan *plan) {
    static const bool ops[BUILTIN_SYMBOL_COUNT] = {
        [PRIM_matmul] = true,
        [KERNEL_packed_matmul] = true,
        [KERNEL_lined_matmul] = true,
        [KERNEL_direct_conv] = true,
        [KERNEL_winograd] = true,
        [KERNEL_depthwise] = true,
        [KERNEL_expand_depthwise] = true,
        [KERNEL_block_matmul] = true,
        [KERNEL_byte_matmul] = true,
        [KERNEL_integer_winograd] = true,
    };
    return plan->contraction && ops[plan->contraction->op];
}

static int compare_usages(const void *a, const void *b) {
    const Usage *left = a;
    const Usage *right = b;
    if (left->cycles != right->cycles)
        return left->cycles < right->cycles ? -1 : 1;
    return left->kernel < right->kernel ? -1 : 1;
}

Effort plan_effort(Arena *arena, const Schedule *schedule) {
    const Graph *graph = schedule->graph;
    const KernelTable *table = &schedule->memory->kernel_table;
    size_t count = table->kernels.count;
    Effort effort = {.is_lean = NEW_ARRAY(arena, bool, count)};
    Usage *usages = NEW_ARRAY(arena, Usage, count);
    for (size_t i = 0; i < count; i++)
        usages[i].kernel = i;
    double certain = 0; /* the cycles that every run takes */
    for (size_t i = 0; i < schedule->kernel_calls.count; i++) {
        const Node *node = schedule->kernel_calls.items[i].node;
        const KernelPlan *plan = kernel_table_find(table, node);
        if (!plan)
            continue;
        double cycles = size_estimate(graph, plan->cycles);
        bool is_guessed = size_is_guessed(graph, plan->cycles);
        effort.is_lean[plan->index] = works_in_routines(plan) && cycles >= LONG_CYCLES;
        usages[plan->index].cycles += cycles;
        usages[plan->index].is_unknown |= is_guessed || is_in_loop(node);
        certain += !is_guessed && node->block == graph->body ? cycles : 0;
    }
    if (count)
        qsort(usages, count, sizeof *usages, compare_usages);
    double budget = certain * MINOR_PERCENT / 100;
    for (size_t i = 0; i < count && usages[i].cycles <= budget; i++) {
        if (usages[i].is_unknown || effort.is_lean[usages[i].kernel])
            continue;
        effort.is_lean[usages[i].kernel] = true;
        budget -= usages[i].cycles;
    }
    effort.is_driver_cold =
        certain > LONG_CYCLES * (double)schedule->kernel_calls.count && !has_loop(graph->body);
    return effort;
}
