/* Compiles a graph into a program, and prepares what its runs need. */
#include "optimize/optimize.h"
#include "runtime/program/private.h"

static Timings *create_timings(Arena *arena, const Schedule *schedule) {
    Timings *timings = NEW(arena, Timings);
    timings->kernel_ticks = NEW_ARRAY(arena, atomic_int_least64_t, schedule->kernel_calls.count);
    timings->variables = NEW_ARRAY(arena, atomic_int_least64_t, schedule->graph->variables.count);
    return timings;
}

/* With only as much of its operands as a message needs. */
static const Node *copy_for_errors(Graph *graph, const Node *node) {
    Node *copy = node_create(graph, node->op, debug_copy(graph->arena, node->debug));
    if (node->op != PRIM_check)
        return copy;
    node_set(copy, *node_find(node, ATTR_message));
    for (size_t i = 0; i < node->input_count; i++) {
        const Type *type = type_tensor(graph->arena, node->inputs[i]->type->dtype, 0, NULL);
        node_add_input(copy, block_add_parameter(graph->body, type));
    }
    return copy;
}

/* What runs need of a schedule. The rest, and all that the passes have discarded, can be freed. */
static const Schedule *copy_for_runs(Arena *arena, const Schedule *whole) {
    Schedule *schedule = NEW(arena, Schedule);
    *schedule = (Schedule){.graph = graph_create_like(arena, whole->graph),
                           .workspace_bytes = size_copy(arena, whole->workspace_bytes),
                           .scratch_bytes = size_copy(arena, whole->scratch_bytes),
                           .allocation_sites = whole->allocation_sites};
    graph_own(schedule->graph);
    for (size_t i = 0; i < whole->constants.count; i++)
        PUSH(arena, schedule->constants,
             tensor_give(arena, tensor_retain(whole->constants.items[i])));
    for (size_t i = 0; i < whole->checks.count; i++)
        PUSH(arena, schedule->checks, copy_for_errors(schedule->graph, whole->checks.items[i]));
    for (size_t i = 0; i < whole->host_calls.count; i++) {
        PUSH(arena, schedule->host_kernels, whole->host_kernels.items[i]);
        PUSH(arena, schedule->host_calls,
             copy_for_errors(schedule->graph, whole->host_calls.items[i]));
    }
    return schedule;
}

Program *program_compile(Arena *arena, const Graph *graph, const ProgramOptions *options) {
    Guard guard;
    Arena *scratch = arena_create_guarded(&guard);
    bool profiles = options->compile.profile;
    const Schedule *whole = optimize(profiles ? arena : scratch, graph, &options->compile);
    const Schedule *schedule = profiles ? whole : copy_for_runs(arena, whole);
    const void **constants = NEW_ARRAY(arena, const void *, schedule->constants.count);
    for (size_t i = 0; i < schedule->constants.count; i++)
        constants[i] = schedule->constants.items[i]->data;
    const Node *end = graph->body->end;
    Result *results = NEW_ARRAY(arena, Result, end->input_count);
    for (size_t i = 0; i < end->input_count; i++) {
        results[i] = (Result){.kind = classify_result(graph, i), .type = end->inputs[i]->type};
        type_constant_sizes(results[i].type, results[i].sizes);
    }
    Program *program = NEW(arena, Program);
    *program = (Program){
        .graph = graph,
        .schedule = schedule,
        .constants = constants,
        .results = results,
        .input_count = graph->body->parameter_count,
        .result_count = end->input_count,
        .timings = profiles ? create_timings(arena, schedule) : NULL,
        .code = codegen_load(arena, whole, options),
    };
    guard_release(&guard);
    return program;
}
