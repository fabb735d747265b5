/* What each program is compiled for, and how hard LLVM works on it. */
#include <llvm-c/Support.h>
#include <llvm-c/TargetMachine.h>

#include "codegen/codegen.h"
#include "random/program.h"
#include "runtime/api/engine.h"
#include "support/memory.h"

static bool is_back_end_quick;

/* Not by LLVM's fast selector, which irjit never uses: it can widen a load past a tensor's end. */
void make_back_end_quick(void) {
    LLVMParseCommandLineOptions(2, (const char *[]){"random_programs", "-fast-isel=false"}, NULL);
    is_back_end_quick = true;
}

/* The linker sends the library's calls here. */
// NOLINTBEGIN(bugprone-reserved-identifier)
__typeof__(LLVMCreateTargetMachine) __real_LLVMCreateTargetMachine;

LLVMTargetMachineRef __wrap_LLVMCreateTargetMachine(LLVMTargetRef back_end, const char *triple,
                                                    const char *cpu, const char *features,
                                                    LLVMCodeGenOptLevel level,
                                                    LLVMRelocMode relocation, LLVMCodeModel model) {
    return __real_LLVMCreateTargetMachine(back_end, triple, cpu, features,
                                          is_back_end_quick ? LLVMCodeGenLevelNone : level,
                                          relocation, model);
}
// NOLINTEND(bugprone-reserved-identifier)

static const char *const layouts[LAYOUT_COUNT - 1][2] = {
    {"x86_64", "avx512"}, {"x86_64", "avx2"}, {"aarch64", "neon"}};

/* Gives the engine another target's vectors and tiles, which LLVM fits to this machine's. */
static void imitate(irjit_engine *engine, const char *const *names) {
    Arena *arena = engine->shared.arena;
    const Target *other = target_find(arena, names[0], names[1]);
    const Target *base = engine->program.compile.target;
    if (base->level == 4 && other->level < 4) /* AVX-512's own instructions need its width */
        base = target_find(arena, NULL, "avx2");
    Target *target = COPY_ARRAY(arena, Target, base, 1);
    target->vector_bytes = other->vector_bytes;
    target->vector_registers = other->vector_registers;
    engine->program.compile.target = target;
}

irjit_engine *engine_for(size_t layout, bool is_strict) {
    static irjit_engine *engines[2][LAYOUT_COUNT];
    irjit_engine_options options = {
        .size = sizeof options, .threads = 2, .strict = is_strict, .cache_folder = ""};
    irjit_engine **engine = &engines[is_strict][layout];
    if (*engine)
        return *engine;
    must(irjit_engine_create(&options, engine));
    if (layout < COUNT_OF(layouts))
        imitate(*engine, layouts[layout]);
    return *engine;
}

/* Haswell has masked stores, and plain AVX2 does without. */
size_t runnable_cpus(Arena *arena, const char *const **names) {
    static const char *const all[] = {"native", "baseline", "avx2", "haswell"};
    static int level = -1;
    if (level < 0)
        level = target_find(arena, NULL, NULL)->level;
    *names = all;
    return COUNT_OF(all) - (level < 3 ? 2 : 0);
}
