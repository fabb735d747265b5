#include "codegen/effort.h"

#include <stdlib.h>

#include "ir/cost.h"
#include "ir/match.h"
#include "optimize/memory/allocation.h"

enum {
    LONG_CYCLES = 4 * TASK_CYCLES, /* beside which a few dozen more instructions do not show */
    MINOR_PERCENT = 4,             /* of all cycles, for all the minor kernels together */
    COLD_PERCENT = 1,              /* likewise, for the least of them */
    MOST_INLINED_CALLS = 64,
    MOST_GUESSED_SIZE = 256, /* twice what size_estimate guesses */
};

/* The back end's quick way adds so many cycles to each vector of a contraction's result. That may
 * be a share of the contraction's own time, or, for the rest together, of all cycles. */
static const double cold_vector_cycles = 1.5;
static const double own_loss = 0.01;
static const double shared_loss = 0.003;

typedef struct {
    size_t kernel;
    double cycles; /* of all its calls */
    double loss;   /* what these would take longer if it were cold, at most */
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

typedef struct {
    const Graph *graph;
    bool found;
} UnboundedSearch;

static void note_unbounded(void *context, const Atom *variable) {
    UnboundedSearch *search = context;
    if (variable->variable < search->graph->variables.count &&
        search->graph->variables.items[variable->variable].has_hint)
        return;
    if (size_is_constant(variable->right))
        search->found |= variable->range.max > MOST_GUESSED_SIZE;
    else
        size_visit_variables(variable->right, note_unbounded, search);
}

/* Whether the estimate may be far too low. One that rests on a known bound is not. */
static bool is_unbounded(const Graph *graph, Size size) {
    UnboundedSearch search = {graph, false};
    size_visit_variables(size, note_unbounded, &search);
    return search.found;
}

static double cold_loss(const KernelPlan *plan, const Target *target) {
    double vectors =
        count_estimate(plan->contraction->outputs[0]) * sizeof(float) / target->vector_bytes;
    return cold_vector_cycles * vectors;
}

/* Returns the cycles that every run takes. */
static double add_up_usages(const Schedule *schedule, const Target *target, Usage *usages,
                            bool *is_lean) {
    const Graph *graph = schedule->graph;
    double certain = 0;
    for (size_t i = 0; i < schedule->kernel_calls.count; i++) {
        const Node *node = schedule->kernel_calls.items[i].node;
        const KernelPlan *plan = kernel_table_find(&schedule->memory->kernel_table, node);
        if (!plan)
            continue;
        Usage *usage = &usages[plan->index];
        double cycles = size_estimate(graph, plan->cycles);
        is_lean[plan->index] = works_in_routines(plan) && cycles >= LONG_CYCLES;
        usage->cycles += cycles;
        usage->loss += is_lean[plan->index] ? cold_loss(plan, target) : cycles;
        usage->is_unknown |= is_unbounded(graph, plan->cycles) || is_in_loop(node);
        if (node->block == graph->body && !size_is_guessed(graph, plan->cycles))
            certain += cycles;
    }
    return certain;
}

static int compare_losses(const void *a, const void *b) {
    const Usage *left = a;
    const Usage *right = b;
    if (left->loss != right->loss)
        return left->loss < right->loss ? -1 : 1;
    return left->kernel < right->kernel ? -1 : 1;
}

Effort plan_effort(Arena *arena, const Schedule *schedule, const CompileOptions *options) {
    size_t count = schedule->memory->kernel_table.kernels.count;
    Effort effort = {.is_lean = NEW_ARRAY(arena, bool, count),
                     .is_cold = NEW_ARRAY(arena, bool, count)};
    effort.inlines_kernels = !options->profile && is_worth_inlining(schedule);
    if (effort.inlines_kernels)
        return effort;
    Usage *usages = NEW_ARRAY(arena, Usage, count);
    for (size_t i = 0; i < count; i++)
        usages[i].kernel = i;
    double certain = add_up_usages(schedule, options->target, usages, effort.is_lean);
    if (count)
        qsort(usages, count, sizeof *usages, compare_losses);
    double minor_cycles = 0;
    double loss = 0;
    for (const Usage *usage = usages; usage < usages + count; usage++) {
        bool is_cold = false;
        if (effort.is_lean[usage->kernel]) {
            is_cold = usage->loss <= own_loss * usage->cycles;
            if (!is_cold && !usage->is_unknown) {
                loss += usage->loss;
                is_cold = loss <= shared_loss * certain;
            }
        } else if (!usage->is_unknown) {
            minor_cycles += usage->cycles;
            effort.is_lean[usage->kernel] = minor_cycles <= certain * MINOR_PERCENT / 100;
            is_cold = minor_cycles <= certain * COLD_PERCENT / 100;
        }
        effort.is_cold[usage->kernel] = is_cold && !options->ahead_of_time;
    }
    effort.is_driver_cold =
        !options->ahead_of_time && certain > LONG_CYCLES * (double)schedule->kernel_calls.count;
    return effort;
}
