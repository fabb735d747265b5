/* The public calls that take a function through the compiler without running it. */
#include <string.h>

#include "ir/print.h"
#include "optimize/optimize.h"
#include "runtime/api/value.h"
#include "runtime/plans/ahead.h"

typedef struct {
    AheadRequest request;
    const irjit_compile_options *given;
    const char *stage;
    irjit_value **text;
} Job;

static AotOptions read_options(Arena *arena, Job *job) {
    require_pointer(job->request.function, "function");
    irjit_compile_options given = {0};
    options_read(&given, sizeof given, job->given);
    if (given.gradient_count)
        require_pointer((const void *)given.gradients, "gradients");
    job->request.gradients = given.gradients;
    job->request.gradient_count = given.gradient_count;
    AotOptions options = {.compile = job->request.function->module->engine->program.compile,
                          .path = given.path,
                          .prefix = given.prefix,
                          .weights_path = given.weights_path,
                          .has_fortran_module = given.fortran,
                          .progress = given.progress,
                          .warn = given.warn,
                          .context = given.context};
    if (given.target || given.cpu)
        options.targets = targets_find(arena, given.target, given.cpu);
    else
        PUSH(arena, options.targets, options.compile.target);
    options.compile.target = options.targets.items[0];
    return options;
}

static void compile(void *context) {
    Job *job = context;
    Guard guard;
    Arena *arena = arena_create_guarded(&guard);
    AotOptions options = read_options(arena, job);
    require_pointer(options.path, "path");
    aot_check_options(&options);
    aot_report(&options, "specializing");
    AotModel model = specialize_ahead(arena, &job->request);
    aot_write(&model, &options);
    guard_release(&guard);
}

static const irjit_engine *engine_of(const irjit_function *function) {
    return function ? function->module->engine : NULL;
}

irjit_error *irjit_compile(irjit_function *function, irjit_value *const *arguments,
                           size_t argument_count, const irjit_compile_options *options) {
    Job job = {{function, arguments, argument_count, NULL, 0}, options, NULL, NULL};
    return engine_enter_deeply(engine_of(function), compile, &job);
}

/* A dump is for reading, so it leaves out weights that would fill it. */
static bool has_few_weights(const irjit_module *module) {
    enum { MOST_DUMPED_BYTES = 1 << 16 };
    return module_weight_bytes(module) <= MOST_DUMPED_BYTES;
}

static void print_after_pass(Text *text, const Job *job, const CompileOptions *options,
                             const char *name) {
    size_t pass = find_pass(text->arena, name);
    const Graph *graph = specialize_ahead(text->arena, &job->request).graph;
    print_graph(text, graph_after_pass(text->arena, graph, options, pass),
                (PrintOptions){.positions = true});
}

static void print_stage(Text *text, const Job *job, const CompileOptions *options) {
    static const char *const compiled[] = {
        [DUMP_FUSED] = "fused", [DUMP_LLVM] = "llvm", [DUMP_ASSEMBLY] = "asm"};
    const Function *source = job->request.function->source;
    PrintOptions print = {.positions = true,
                          .all_weights = has_few_weights(job->request.function->module)};
    size_t stage = 0;
    while (stage < COUNT_OF(compiled) && strcmp(job->stage, compiled[stage]) != 0)
        stage++;
    if (stage < COUNT_OF(compiled))
        codegen_dump(text, specialize_ahead(text->arena, &job->request).graph, options, stage);
    else if (!strncmp(job->stage, "after=", strlen("after=")))
        print_after_pass(text, job, options, job->stage + strlen("after="));
    else if (!strcmp(job->stage, "primitives"))
        print_graph(text, specialize_ahead(text->arena, &job->request).graph,
                    (PrintOptions){.positions = true});
    else if (!strcmp(job->stage, "graph"))
        module_print(text, job->request.function->module, source, print);
    else if (!strcmp(job->stage, "dot"))
        print_graph_dot(text, source->graph, source->name);
    else
        fail(ERROR_INVALID,
             "there is no stage '%s'; the stages are graph, dot, primitives, after=PASS, "
             "fused, llvm and asm",
             job->stage);
}

static void dump(void *context) {
    Job *job = context;
    require_pointer((const void *)job->text, "text");
    *job->text = NULL;
    require_pointer(job->stage, "stage");
    Guard guard;
    Text text = {.arena = arena_create_guarded(&guard)};
    AotOptions options = read_options(text.arena, job);
    for (size_t i = 0; i < options.targets.count; i++) {
        options.compile.target = options.targets.items[i];
        print_stage(&text, job, &options.compile);
    }
    *job->text = value_of_string(text_string(&text));
    guard_release(&guard);
}

irjit_error *irjit_function_dump(irjit_function *function, irjit_value *const *arguments,
                                 size_t argument_count, const irjit_compile_options *options,
                                 const char *stage, irjit_value **text) {
    Job job = {{function, arguments, argument_count, NULL, 0}, options, stage, text};
    return engine_enter_deeply(engine_of(function), dump, &job);
}
