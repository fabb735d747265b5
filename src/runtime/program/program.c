/* Schedule, emit, compile, load. The cache is keyed by the emitted module, which costs little
 * beside compiling it and holds, by construction, everything that the code depends on. */
#include <string.h>
#include <xxhash.h>

#include "codegen/emit.h"
#include "codegen/loader.h"
#include "codegen/object.h"
#include "ir/data_bounds.h"
#include "ir/print.h"
#include "runtime/program/private.h"

static const char entry_name[] = "irjit_region";

ResultKind classify_result(const Graph *graph, size_t index) {
    for (size_t i = 0; i < graph->updates.count; i++)
        if (graph->updates.items[i].output == index)
            return RESULT_UPDATE;
    const Type *type = graph->body->end->inputs[index]->type;
    if (type_constant_sizes(type, NULL))
        return RESULT_FIXED;
    for (int axis = 0; axis < type->rank; axis++)
        if (size_depends_on_data(graph, type->sizes[axis]))
            return RESULT_LATE;
    return RESULT_SYMBOLIC;
}

static Compilation *emit_region(Arena *arena, const Schedule *schedule,
                                const CompileOptions *options) {
    Compilation *compilation = compilation_create(arena, options->target);
    LLVMValueRef driver = emit_schedule(compilation->module, schedule, options);
    LLVMSetValueName2(driver, entry_name, strlen(entry_name));
    LLVMSetLinkage(driver, LLVMExternalLinkage);
    compilation_seal(compilation);
    return compilation;
}

static CodeKey key_of(Bytes bitcode) {
    const char *identity = compiler_identity();
    XXH128_hash_t hash =
        XXH3_128bits_withSeed(bitcode.data, bitcode.size, XXH3_64bits(identity, strlen(identity)));
    return (CodeKey){hash.low64, hash.high64};
}

static void attach_code(Arena *arena, Program *program, const ProgramOptions *options) {
    Guard guard;
    Arena *scratch = arena_create_guarded(&guard);
    Compilation *compilation = emit_region(scratch, program->schedule, &options->compile);
    Bytes bitcode = compilation_bitcode(compilation);
    const CodeCache *cache = options->cache;
    CodeKey key = key_of(bitcode);
    Bytes code = cache ? cache->find(cache->context, scratch, key) : (Bytes){0};
    program->was_cached = code.size;
    if (!program->was_cached)
        code = compilation_emit_loadable(compilation, bitcode, options->thread_count);
    program->entry = (int32_t (*)(Frame *))load_code(arena, code, entry_name, options->perf_map);
    program->code_bytes = code.size;
    if (cache && !program->was_cached)
        cache->store(cache->context, key, code);
    guard_release(&guard);
}

static Timings *create_timings(Arena *arena, const Schedule *schedule) {
    Timings *timings = NEW(arena, Timings);
    timings->kernel_ticks = NEW_ARRAY(arena, atomic_int_least64_t, schedule->kernel_calls.count);
    timings->variables = NEW_ARRAY(arena, atomic_int_least64_t, schedule->graph->variables.count);
    return timings;
}

Program *program_compile(Arena *arena, const Graph *graph, const ProgramOptions *options) {
    const Schedule *schedule = schedule_graph(arena, graph, &options->compile);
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
    };
    attach_code(arena, program, options);
    return program;
}

bool program_was_cached(const Program *program) {
    return program->was_cached;
}

size_t program_code_bytes(const Program *program) {
    return program->code_bytes;
}

void program_dump(Text *text, const Graph *graph, const CompileOptions *options, DumpStage stage) {
    Guard guard;
    Arena *scratch = arena_create_guarded(&guard);
    const Schedule *schedule = schedule_graph(scratch, graph, options);
    if (stage == DUMP_FUSED) {
        print_graph(text, schedule->graph, (PrintOptions){.positions = true});
    } else if (stage == DUMP_LLVM) {
        compilation_print(emit_region(scratch, schedule, options), text);
    } else {
        Bytes assembly =
            compilation_emit(emit_region(scratch, schedule, options), LLVMAssemblyFile);
        text_append_bytes(text, assembly.data, assembly.size);
    }
    guard_release(&guard);
}
