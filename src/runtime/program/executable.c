#include "runtime/program/executable.h"

#include "codegen/llvm_session.h"
#include "runtime/api/module.h"
#include "runtime/program/private.h"
#include "support/clock.h"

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
    arena_charge(arena, LOADER_BYTES + executable->program->code.bytes +
                            constant_pool_added_bytes(module->constants) - folded_before);
    engine->compilations++;
    engine->cache_hits += executable->program->code.was_cached;
    engine->compile_nanoseconds += clock_nanoseconds() - start;
    if (engine->options.profile)
        start_profiling(arena, executable);
    return executable;
}

/* A weight may be packed in more than one way, and Winograd's form is four times as large. */
size_t room_for_packed_weights(const irjit_module *module) {
    return 8 * module_weight_bytes(module);
}

void executable_run(const Executable *executable, const Run *run) {
    if (executable->program)
        program_run(executable->program, run, &executable->engine->resources);
    else
        reference_run(executable->graph, run);
}

bool executable_runs_directly(const Executable *executable, DirectRun *run,
                              size_t *variable_count) {
    const Program *program = executable->program;
    if (!program || program->schedule->allocation_sites)
        return false;
    for (size_t i = 0; i < program->result_count; i++)
        if (program->results[i].kind == RESULT_LATE)
            return false;
    *run = (DirectRun){.program = program, .resources = &executable->engine->resources};
    *variable_count = program->schedule->graph->variables.count;
    return true;
}

typedef struct {
    irjit_engine *engine;
    ProfileVisitor *visit;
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
    for (const Executable *each = report->engine->profiled; each; each = each->next)
        program_report_profile(arena, each->program, report->visit, report->context);
    guard_release(&lock);
    guard_release(&scratch);
}

irjit_error *irjit_engine_profile(irjit_engine *engine,
                                  void (*visit)(void *context, const irjit_kernel_profile *kernel),
                                  void *context) {
    return engine_enter(engine, report_profile, &(Report){engine, visit, context});
}
