/* Profiled code adds up the CPU's time stamps around each kernel. Timing whole runs with both that
 * counter and the clock turns them into seconds. */
#include <string.h>

#include "runtime/program/private.h"
#include "support/clock.h"
#include "support/float_state.h"

static int64_t read_ticks(void) {
#if defined(__aarch64__)
    int64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return (int64_t)__builtin_ia32_rdtsc();
#endif
}

int32_t program_call_profiled(const Program *program, Frame *frame) {
    Timings *timings = program->timings;
    size_t kernel_count = program->schedule->kernel_calls.count;
    frame->kernel_ticks = memory_allocate_zeroed(kernel_count * sizeof(uint64_t));
    int64_t start = clock_nanoseconds();
    int64_t start_ticks = read_ticks();
    int32_t status = program->code.entry(frame);
    int64_t end = clock_nanoseconds();
    timings->ticks += read_ticks() - start_ticks;
    timings->nanoseconds += end - start;
    timings->run_count++;
    for (size_t i = 0; i < kernel_count; i++)
        timings->kernel_ticks[i] += (int64_t)frame->kernel_ticks[i];
    for (size_t i = 0; i < program->schedule->graph->variables.count; i++)
        timings->variables[i] = frame->variables[i];
    memory_free(frame->kernel_ticks);
    return status;
}

/* What a kernel was fused from: each operator, and each debug text, once. */
typedef struct {
    Text operators;
    Text source;
    Map seen;
} Origins;

static bool is_new(Origins *origins, const void *key) {
    if (!key || map_get(&origins->seen, key))
        return false;
    map_put(origins->source.arena, &origins->seen, key, key);
    return true;
}

static void collect_origins(Origins *origins, const Node *node) {
    const DebugInfo *debug = node->debug;
    if (debug && debug->operator_name && is_new(origins, symbol_text(debug->operator_name)))
        text_format(&origins->operators, "%s%s", origins->operators.length ? " " : "",
                    symbol_name(debug->operator_name));
    if (debug && is_new(origins, debug->text))
        text_format(&origins->source, " (%.*s)", (int)strcspn(debug->text, "\n"), debug->text);
    for (size_t i = 0; i < node->block_count; i++)
        for (const Node *inner = node->blocks[i]->first; inner; inner = inner->next)
            collect_origins(origins, inner);
}

static irjit_kernel_profile describe_kernel(Arena *arena, const KernelCall *call,
                                            const int64_t *variables) {
    Origins origins = {.operators.arena = arena, .source.arena = arena};
    const DebugInfo *debug = call->node->debug;
    debug_print_brief(&origins.source, debug);
    is_new(&origins, debug ? debug->text : NULL);
    collect_origins(&origins, call->node);
    return (irjit_kernel_profile){.name = call->name,
                                  .operators = text_string(&origins.operators),
                                  .source = text_string(&origins.source),
                                  .flops = size_evaluate(call->flops, variables),
                                  .bytes = size_evaluate(call->bytes, variables)};
}

void program_report_profile(Arena *arena, const Program *program, ProfileVisitor *visit,
                            void *context) {
    const Schedule *schedule = program->schedule;
    Timings *timings = program->timings;
    int64_t *variables = NEW_ARRAY(arena, int64_t, schedule->graph->variables.count);
    for (size_t i = 0; i < program->schedule->graph->variables.count; i++)
        variables[i] = timings->variables[i];
    int64_t ticks = timings->ticks;
    double seconds_per_tick = ticks ? 1e-9 * (double)timings->nanoseconds / (double)ticks : 0;
    int64_t runs = atomic_exchange(&timings->run_count, 0);
    for (size_t i = 0; i < schedule->kernel_calls.count; i++) {
        int64_t kernel_ticks = atomic_exchange(&timings->kernel_ticks[i], 0);
        if (!visit || !runs)
            continue;
        irjit_kernel_profile kernel =
            describe_kernel(arena, &schedule->kernel_calls.items[i], variables);
        kernel.runs = runs;
        kernel.seconds = seconds_per_tick * (double)kernel_ticks;
        FloatScope *scope = float_scope_suspend();
        visit(context, &kernel);
        float_scope_resume(scope);
    }
}
