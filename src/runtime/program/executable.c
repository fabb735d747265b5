#include "runtime/program/executable.h"

#include <string.h>

#include "codegen/llvm_session.h"
#include "runtime/api/module.h"
#include "runtime/api/value.h"
#include "support/float_state.h"

enum { LOADER_BYTES = 64 << 10 }; /* about what ORC keeps for each program */

struct Executable {
    irjit_engine *engine;
    const Graph *graph;
    const Program *program; /* NULL for the reference loops */
    Executable *next;       /* in the engine's list of profiled ones */
};

/* The link that points to `executable`; for NULL, the end of the list. */
static Executable **find_link(irjit_engine *engine, const Executable *executable) {
    Executable **link = &engine->profiled;
    while (*link != executable)
        link = &(*link)->next;
    return link;
}

static void stop_profiling(void *resource) {
    Executable *executable = resource;
    mutex_lock(&executable->engine->profiled_lock);
    *find_link(executable->engine, executable) = executable->next;
    mutex_unlock(&executable->engine->profiled_lock);
}

static void start_profiling(Arena *arena, Executable *executable) {
    mutex_lock(&executable->engine->profiled_lock);
    *find_link(executable->engine, NULL) = executable;
    mutex_unlock(&executable->engine->profiled_lock);
    arena_defer(arena, stop_profiling, executable);
}

Executable *executable_create(Arena *arena, irjit_module *module, const Graph *graph) {
    irjit_engine *engine = module->engine;
    Executable *executable = NEW(arena, Executable);
    *executable = (Executable){.engine = engine, .graph = graph};
    Guard session;
    /* While the process exits, a thread that goes on still gets its results. */
    if (engine->options.interpret || !llvm_session_try(&session))
        return executable;
    int64_t start = clock_nanoseconds();
    ProgramOptions *options = COPY_ARRAY(arena, ProgramOptions, &engine->program, 1);
    options->compile.constants = module->constants;
    size_t folded_before = constant_pool_added_bytes(module->constants);
    executable->program = program_compile(arena, graph, options);
    guard_release(&session);
    arena_charge(arena, LOADER_BYTES + program_code_bytes(executable->program) +
                            constant_pool_added_bytes(module->constants) - folded_before);
    engine->compilations++;
    engine->cache_hits += program_was_cached(executable->program);
    engine->compile_nanoseconds += clock_nanoseconds() - start;
    if (engine->options.profile)
        start_profiling(arena, executable);
    return executable;
}

/* A weight may be packed in more than one way, and Winograd's form is four times as large. */
size_t room_for_packed_weights(const irjit_module *module) {
    size_t bytes = 0;
    for (size_t i = 0; i < module->weights.count; i++)
        bytes += tensor_bytes(module->weights.items[i]->value->tensor);
    return 8 * bytes;
}

void executable_run(const Executable *executable, const Run *run) {
    if (executable->program)
        program_run(executable->program, run, &executable->engine->resources);
    else
        reference_run(executable->graph, run);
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

static irjit_kernel_profile describe_kernel(Arena *arena, const KernelProfile *kernel,
                                            int64_t runs) {
    Origins origins = {.operators.arena = arena, .source.arena = arena};
    const DebugInfo *debug = kernel->node->debug;
    debug_print_brief(&origins.source, debug);
    is_new(&origins, debug ? debug->text : NULL);
    collect_origins(&origins, kernel->node);
    return (irjit_kernel_profile){.name = kernel->name,
                                  .operators = text_string(&origins.operators),
                                  .source = text_string(&origins.source),
                                  .runs = runs,
                                  .seconds = kernel->seconds,
                                  .flops = kernel->flops,
                                  .bytes = kernel->bytes};
}

typedef struct {
    irjit_engine *engine;
    void (*visit)(void *context, const irjit_kernel_profile *kernel);
    void *context;
} Report;

static void report_profile(void *context) {
    const Report *report = context;
    require_pointer(report->engine, "engine");
    if (!report->engine->options.profile)
        fail(ERROR_INVALID, "the engine was created without `profile`");
    Guard scratch;
    Guard lock;
    Arena *arena = arena_create_guarded(&scratch);
    mutex_lock_guarded(&lock, &report->engine->profiled_lock);
    for (const Executable *each = report->engine->profiled; each; each = each->next) {
        Profile profile = program_profile(arena, each->program);
        program_reset_profile(each->program);
        for (size_t i = 0; report->visit && profile.run_count && i < profile.kernel_count; i++) {
            irjit_kernel_profile kernel =
                describe_kernel(arena, &profile.kernels[i], profile.run_count);
            FloatScope *scope = float_scope_suspend();
            report->visit(report->context, &kernel);
            float_scope_resume(scope);
        }
    }
    guard_release(&lock);
    guard_release(&scratch);
}

irjit_error *irjit_engine_profile(irjit_engine *engine,
                                  void (*visit)(void *context, const irjit_kernel_profile *kernel),
                                  void *context) {
    return engine_enter(engine, report_profile, &(Report){engine, visit, context});
}
