#include "codegen/effort.h"

#include <stdlib.h>

#include "ir/cost.h"
#include "ir/match.h"
#include "optimize/memory/allocation.h"

enum {
    LONG_CYCLES = 4 * TASK_CYCLES, /* beside which a few dozen more instructions do not show */
    MINOR_PERCENT = 4,             /* of all cycles, for all the minor kernels together */
    MOST_INLINED_CALLS = 64,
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

static bool has_product(const Nest *nest) {
    for (size_t i = 0; i < nest->pool->reductions.count; i++)
        if (nest->pool->reductions.items[i]->number)
            return true;
    return false;
}

/* Whether the graph is a short chain of tiny products, such as one sample of a stream. Passing
 * operands through memory would take a tenth of its time. Shared kernels are not multiplied. */
static bool is_worth_inlining(const Schedule *schedule) {
    const KernelTable *table = &schedule->memory->kernel_table;
    size_t count = schedule->kernel_calls.count;
    if (count > MOST_INLINED_CALLS || count > 2 * table->kernels.count ||
        has_loop(schedule->graph->body))
        return false;
    int64_t cycles = 0;
    bool multiplies = false;
    for (size_t i = 0; i < count; i++) {
        const KernelPlan *plan = kernel_table_find(table, schedule->kernel_calls.items[i].node);
        if (!plan || !plan->nest || !is_constant_at_most(plan->nest->cycles, TASK_CYCLES))
            return false;
        cycles += plan->nest->cycles.constant;
        multiplies |= has_product(plan->nest);
    }
    return multiplies && cycles <= LONG_CYCLES;
}

static int compare_usages(const void *a, const void *b) {
    const Usage *left = a;
    const Usage *right = b;
    if (left->cycles != right->cycles)
        return left->cycles < right->cycles ? -1 : 1;
    return left->kernel < right->kernel ? -1 : 1;
}

Effort plan_effort(Arena *arena, const Schedule *schedule, bool profiles) {
    const Graph *graph = schedule->graph;
    const KernelTable *table = &schedule->memory->kernel_table;
    size_t count = table->kernels.count;
    Effort effort = {.is_lean = NEW_ARRAY(arena, bool, count)};
    effort.inlines_kernels = !profiles && is_worth_inlining(schedule);
    if (effort.inlines_kernels)
        return effort;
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
