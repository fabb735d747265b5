/* The pipeline, from a primitive graph to kernels with their memory planned. */
#include "optimize/schedule.h"

#include "ir/passes/passes.h"
#include "optimize/memory/allocation.h"
#include "optimize/tiling/contraction.h"

static void run_pass(void (*pass)(Graph *graph), Graph *graph, const CompileOptions *options) {
    pass(graph);
    if (options->verify)
        verify_graph(graph, true);
}

static void clean(Graph *graph, const CompileOptions *options) {
    run_pass(simplify, graph, options);
    run_pass(eliminate_common_subexpressions, graph, options);
    run_pass(eliminate_dead_code, graph, options);
}

static void optimize(Graph *graph, const CompileOptions *options) {
    run_pass(remove_markers, graph, options);
    clean(graph, options);
    run_pass(hoist_invariants, graph, options);
    select_kernels(graph, options);
    clean(graph, options);
    run_pass(hoist_invariants, graph, options);
    fold_constants(graph, options->constants);
    run_pass(eliminate_dead_code, graph, options);
    split_reductions(graph, options->target);
    run_pass(split_concats, graph, options);
    run_pass(limit_sorts, graph, options);
    run_pass(sink_sources, graph, options);
    run_pass(form_multiply_adds, graph, options);
    run_pass(eliminate_dead_code, graph, options);
}

/* Lists what the driver will meet, in its order. */
static void list_nodes(Schedule *schedule, KernelTable *kernel_table, const Block *block,
                       const Map *domains) {
    Arena *arena = kernel_table->arena;
    for (Node *node = block->first; node; node = node->next) {
        if (node->op == KERNEL_group) {
            const KernelPlan *plan = kernel_table_add(kernel_table, node, map_get(domains, node));
            if (!plan->is_inlined)
                PUSH(arena, schedule->kernel_calls,
                     (KernelCall){node, plan->name, plan->flops, plan->bytes});
            continue;
        }
        if (node->op == PRIM_check)
            PUSH(arena, schedule->checks, node);
        if (node->op == PRIM_host_call) {
            PUSH(arena, schedule->host_kernels, node_pointer(node, ATTR_kernel));
            PUSH(arena, schedule->host_calls, node);
        }
        for (size_t i = 0; i < node->block_count; i++)
            list_nodes(schedule, kernel_table, node->blocks[i], domains);
    }
}

Schedule *schedule_graph(Arena *arena, const Graph *graph, const CompileOptions *options) {
    Schedule *schedule = NEW(arena, Schedule);
    schedule->graph = graph_clone(arena, graph);
    optimize(schedule->graph, options);
    Map domains = {0};
    fuse(arena, schedule->graph, options->target, &domains);
    run_pass(generalize_groups, schedule->graph, options);
    MemoryPlan *plan = NEW(arena, MemoryPlan);
    plan->kernel_table = (KernelTable){.arena = arena, .target = options->target};
    list_nodes(schedule, &plan->kernel_table, schedule->graph->body, &domains);
    plan_memory(plan, schedule, options);
    schedule->memory = plan;
    return schedule;
}
