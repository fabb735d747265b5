#include "runtime/executable.h"

#include "runtime/module.h"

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
    pthread_mutex_lock(&executable->engine->profiled_lock);
    *find_link(executable->engine, executable) = executable->next;
    pthread_mutex_unlock(&executable->engine->profiled_lock);
}

static void start_profiling(Arena *arena, Executable *executable) {
    pthread_mutex_lock(&executable->engine->profiled_lock);
    *find_link(executable->engine, NULL) = executable;
    pthread_mutex_unlock(&executable->engine->profiled_lock);
    arena_defer(arena, stop_profiling, executable);
}

Executable *executable_create(Arena *arena, irjit_module *module, const Graph *graph) {
    irjit_engine *engine = module->engine;
    Executable *executable = NEW(arena, Executable);
    *executable = (Executable){.engine = engine, .graph = graph};
    if (engine->options.interpret)
        return executable;
    int64_t start = clock_nanoseconds();
    ProgramOptions *options = COPY_ARRAY(arena, ProgramOptions, &engine->program, 1);
    options->compile.constants = module->constants;
    executable->program = program_compile(arena, graph, options);
    engine->compilations++;
    engine->cache_hits += program_was_cached(executable->program);
    engine->compile_nanoseconds += clock_nanoseconds() - start;
    if (engine->options.profile)
        start_profiling(arena, executable);
    return executable;
}

void executable_run(const Executable *executable, const Run *run) {
    if (executable->program)
        program_run(executable->program, run, &executable->engine->resources);
    else
        reference_run(executable->graph, run);
}

typedef VECTOR(Symbol) SymbolVector;

static void collect_operators(Arena *arena, const Node *node, SymbolVector *operators) {
    Symbol name = node->debug ? node->debug->operator_name : SYMBOL_NONE;
    size_t known = 0;
    while (known < operators->count && operators->items[known] != name)
        known++;
    if (name != SYMBOL_NONE && known == operators->count)
        PUSH(arena, *operators, name);
    for (size_t i = 0; i < node->block_count; i++)
        for (const Node *inner = node->blocks[i]->first; inner; inner = inner->next)
            collect_operators(arena, inner, operators);
}

static irjit_kernel_profile describe_kernel(Arena *arena, const KernelProfile *kernel,
                                            int64_t runs) {
    SymbolVector operators = {0};
    collect_operators(arena, kernel->node, &operators);
    Text names = {.arena = arena};
    for (size_t i = 0; i < operators.count; i++)
        text_format(&names, "%s%s", i ? " " : "", symbol_name(operators.items[i]));
    Text source = {.arena = arena};
    debug_print_brief(&source, kernel->node->debug);
    return (irjit_kernel_profile){kernel->name,    text_string(&names), text_string(&source), runs,
                                  kernel->seconds, kernel->flops,       kernel->bytes};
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
            report->visit(report->context, &kernel);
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
