/* Emit, compile, load. The cache is keyed by the emitted module, which costs little beside
 * compiling it and holds, by construction, everything that the code depends on. */
#include "codegen/codegen.h"

#include <string.h>

#include "codegen/driver.h"
#include "codegen/loader.h"
#include "codegen/parts.h"
#include "ir/print.h"
#include "ir/range.h"
#include "optimize/optimize.h"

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
    LLVMValueRef driver = emit_schedule(compilation->module, schedule, options, NULL);
    LLVMSetValueName2(driver, entry_name, strlen(entry_name));
    LLVMSetLinkage(driver, LLVMExternalLinkage);
    compilation_seal(compilation);
    return compilation;
}

LoadedCode codegen_load(Arena *arena, const Schedule *schedule, const ProgramOptions *options) {
    Guard guard;
    Arena *scratch = arena_create_guarded(&guard);
    Compilation *compilation = emit_region(scratch, schedule, &options->compile);
    const CodeCache *cache = options->cache;
    Bytes bitcode = compilation_bitcode(compilation);
    CodeKey key = key_of_bitcode(bitcode);
    Bytes code = cache ? cache->find(cache->context, scratch, key) : (Bytes){0};
    bool was_cached = code.size;
    if (!was_cached)
        code = compile_in_parts(compilation, bitcode, options->thread_count);
    Bytes rest = code;
    Loader *loader = loader_create(arena, take_part(&rest));
    while (rest.size)
        loader_add(loader, take_part(&rest));
    void *entry = loader_find(loader, entry_name);
    for (rest = code; options->perf_map && rest.size;)
        loader_write_perf_map(loader, take_part(&rest));
    if (cache && !was_cached)
        cache->store(cache->context, key, code);
    guard_release(&guard);
    return (LoadedCode){(int32_t (*)(Frame *))entry, code.size, was_cached};
}

void codegen_dump(Text *text, const Graph *graph, const CompileOptions *options, DumpStage stage) {
    Guard guard;
    Arena *scratch = arena_create_guarded(&guard);
    const Schedule *schedule = optimize(scratch, graph, options);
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
