/* Compiles a graph into a program, and prepares what its runs need. */
#include "optimize/optimize.h"
#include "runtime/program/private.h"

static Timings *create_timings(Arena *arena, const Schedule *schedule) {
    Timings *timings = NEW(arena, Timings);
    timings->kernel_ticks = NEW_ARRAY(arena, atomic_int_least64_t, schedule->kernel_calls.count);
    timings->variables = NEW_ARRAY(arena, atomic_int_least64_t, schedule->graph->variables.count);
    return timings;
}

Program *program_compile(Arena *arena, const Graph *graph, const ProgramOptions *options) {
    const Schedule *schedule = optimize(arena, graph, &options->compile);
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
        .timings = options->compile.profile ? create_timings(arena, schedule) : NULL,
        .code = codegen_load(arena, schedule, options),
    };
    return program;
}
