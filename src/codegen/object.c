/* Kernels arrive already vectorized and unrolled, so the passes only clean up. Nearly all the time
 * goes to LLVM's back end. */
#include "codegen/object.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Config/llvm-config.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "codegen/builder/code.h"
#include "codegen/llvm_session.h"
#include "support/memory.h"

#define PASSES "globaldce,function(sroa,early-cse,instsimplify,simplifycfg)"
#define COLD "irjit-cold"

/* Bounds on the memory that LLVM takes, each a few times the most that was measured. */
enum {
    DETECTION_BYTES = 2 << 20, /* so that malloc can grow its heap for LLVM's strings */
    CONTEXT_BYTES = 4 << 20,
    BACK_END_BYTES = 6 << 20,
    BYTES_AN_INSTRUCTION = 1024,        /* of the module */
    BYTES_A_LONGEST_INSTRUCTION = 8192, /* of its longest function */
};

static void dispose_message(void *message) {
    LLVMDisposeMessage(message);
}

static void note_problem(Compilation *compilation, const char *message) {
    if (!compilation->problem[0])
        snprintf(compilation->problem, sizeof compilation->problem, "%s", message);
}

/* Without a handler, LLVM prints warnings and exits on an error. */
static void handle_diagnostic(LLVMDiagnosticInfoRef diagnostic, void *compilation) {
    if (LLVMGetDiagInfoSeverity(diagnostic) != LLVMDSError)
        return;
    char *message = LLVMGetDiagInfoDescription(diagnostic);
    note_problem(compilation, message);
    LLVMDisposeMessage(message);
}

static void fail_on_problem(const Compilation *compilation) {
    if (compilation->problem[0])
        fail(ERROR_INTERNAL, "LLVM: %s", compilation->problem);
}

static void dispose_compilation(void *resource) {
    Compilation *compilation = resource;
    if (compilation->output)
        LLVMDisposeMemoryBuffer(compilation->output);
    if (compilation->machine)
        LLVMDisposeTargetMachine(compilation->machine);
    if (compilation->context)
        LLVMContextDispose(compilation->context); /* and its module */
}

Compilation *compilation_create(Arena *arena, const Target *target) {
    llvm_session_hold(arena);
    llvm_require_room(CONTEXT_BYTES);
    Compilation *compilation = NEW(arena, Compilation);
    *compilation = (Compilation){.arena = arena, .target = target};
    arena_defer(arena, dispose_compilation, compilation);
    LLVMTargetRef back_end;
    if (LLVMGetTargetFromTriple(target->platform.triple, &back_end, NULL))
        fail(ERROR_UNSUPPORTED, "this LLVM cannot compile for %s", target->platform.triple);
    /* These two are linked whole, and their position-independent code needs a loader. */
    bool is_static = target->platform.architecture == ARCHITECTURE_CORTEX_M ||
                     target->platform.architecture == ARCHITECTURE_WASM32;
    /* On x86 the lower level only leaves out a second scheduling, which the CPU does for itself. */
    LLVMCodeGenOptLevel level = target->platform.architecture == ARCHITECTURE_X86_64
                                    ? LLVMCodeGenLevelLess
                                    : LLVMCodeGenLevelDefault;
    compilation->machine = LLVMCreateTargetMachine(
        back_end, target->platform.triple, target->base_cpu, target->features, level,
        is_static ? LLVMRelocStatic : LLVMRelocPIC, LLVMCodeModelDefault);
    compilation->context = LLVMContextCreate();
    LLVMContextSetDiagnosticHandler(compilation->context, handle_diagnostic, compilation);
    compilation->module = LLVMModuleCreateWithNameInContext("irjit", compilation->context);
    LLVMSetTarget(compilation->module, target->platform.triple);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(compilation->machine);
    LLVMSetModuleDataLayout(compilation->module, layout);
    LLVMDisposeTargetData(layout);
    return compilation;
}

static void set_target_attributes(LLVMValueRef function, const Target *target) {
    const char *features = "target-features";
    const char *width = target->vector_bytes == 64 ? "512" : "256";
    add_function_attribute(function, "nounwind");
    LLVMAddTargetDependentFunctionAttr(function, "target-cpu", target->base_cpu);
    /* Such a function must run on any CPU, or was assigned before. */
    if (LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, features,
                                      strlen(features)))
        return;
    LLVMAddTargetDependentFunctionAttr(function, features, target->features);
    LLVMAddTargetDependentFunctionAttr(function, "tune-cpu", target->cpu);
    LLVMAddTargetDependentFunctionAttr(function, "prefer-vector-width", width);
    LLVMAddTargetDependentFunctionAttr(function, "min-legal-vector-width", width);
}

size_t count_instructions(LLVMValueRef function) {
    size_t count = 0;
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block))
        for (LLVMValueRef instruction = LLVMGetFirstInstruction(block); instruction;
             instruction = LLVMGetNextInstruction(instruction))
            count++;
    return count;
}

size_t bytes_to_compile(LLVMModuleRef module) {
    size_t total = 0;
    size_t longest = 0;
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
         function = LLVMGetNextFunction(function)) {
        size_t count = count_instructions(function);
        total += count;
        longest = count > longest ? count : longest;
    }
    return BACK_END_BYTES + total * BYTES_AN_INSTRUCTION + longest * BYTES_A_LONGEST_INSTRUCTION;
}

void compilation_assign(Compilation *compilation, const Target *target) {
    for (LLVMValueRef function = LLVMGetFirstFunction(compilation->module); function;
         function = LLVMGetNextFunction(function))
        if (!LLVMIsDeclaration(function))
            set_target_attributes(function, target);
}

void compilation_seal(Compilation *compilation) {
    llvm_require_room(bytes_to_compile(compilation->module));
    compilation_assign(compilation, compilation->target);
    char *message = NULL;
    if (LLVMVerifyModule(compilation->module, LLVMReturnStatusAction, &message))
        note_problem(compilation, message);
    LLVMDisposeMessage(message);
    fail_on_problem(compilation);
}

static void dispose_buffer(void *buffer) {
    LLVMDisposeMemoryBuffer(buffer);
}

static Bytes buffer_bytes(LLVMMemoryBufferRef buffer) {
    return (Bytes){(const uint8_t *)LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)};
}

Bytes compilation_bitcode(Compilation *compilation) {
    llvm_require_room(bytes_to_compile(compilation->module));
    LLVMMemoryBufferRef buffer = LLVMWriteBitcodeToMemoryBuffer(compilation->module);
    arena_defer(compilation->arena, dispose_buffer, buffer);
    return buffer_bytes(buffer);
}

CodeKey key_of_bitcode(Bytes bitcode) {
    static const char identity[] = "4 " LLVM_VERSION_STRING " " PASSES;
    XXH128_hash_t hash =
        XXH3_128bits_withSeed(bitcode.data, bitcode.size, XXH3_64bits(identity, strlen(identity)));
    return (CodeKey){hash.low64, hash.high64};
}

static void run_passes(Compilation *compilation) {
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(compilation->module, PASSES, compilation->machine, options);
    LLVMDisposePassBuilderOptions(options);
    if (!error)
        return;
    char *message = LLVMGetErrorMessage(error);
    note_problem(compilation, message);
    LLVMDisposeErrorMessage(message);
}

void mark_as_cold(LLVMValueRef function) {
    LLVMAddTargetDependentFunctionAttr(function, COLD, "");
}

/* `optnone` would also turn off the passes, which make less work for the back end. */
static void hasten_cold_functions(LLVMModuleRef module) {
    unsigned for_size = LLVMGetEnumAttributeKindForName("optsize", strlen("optsize"));
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
         function = LLVMGetNextFunction(function)) {
        if (!LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, COLD,
                                           strlen(COLD)))
            continue;
        LLVMRemoveEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex, for_size);
        add_function_attribute(function, "noinline");
        add_function_attribute(function, "optnone");
    }
}

void compilation_generate(Compilation *compilation, LLVMCodeGenFileType type) {
    run_passes(compilation);
    hasten_cold_functions(compilation->module);
    char *message = NULL;
    if (LLVMTargetMachineEmitToMemoryBuffer(compilation->machine, compilation->module, type,
                                            &message, &compilation->output))
        note_problem(compilation, message);
    LLVMDisposeMessage(message);
}

Bytes compilation_output(const Compilation *compilation) {
    fail_on_problem(compilation);
    return buffer_bytes(compilation->output);
}

Bytes compilation_emit(Compilation *compilation, LLVMCodeGenFileType type) {
    compilation_generate(compilation, type);
    return compilation_output(compilation);
}

void compilation_print(Compilation *compilation, Text *text) {
    run_passes(compilation);
    fail_on_problem(compilation);
    char *printed = LLVMPrintModuleToString(compilation->module);
    arena_defer(compilation->arena, dispose_message, printed);
    text_append(text, printed);
}

Bytes compilation_emit_loadable(Compilation *compilation) {
    llvm_require_room(bytes_to_compile(compilation->module));
    for (LLVMValueRef function = LLVMGetFirstFunction(compilation->module); function;
         function = LLVMGetNextFunction(function))
        LLVMSetLinkage(function, LLVMExternalLinkage);
    return compilation_emit(compilation, LLVMObjectFile);
}

static HostCpu query_host(Arena *arena) {
    memory_require_room(DETECTION_BYTES);
    char *name = LLVMGetHostCPUName();
    arena_defer(arena, dispose_message, name);
    char *features = LLVMGetHostCPUFeatures();
    arena_defer(arena, dispose_message, features);
    return (HostCpu){name, features};
}

const Target *target_find(Arena *arena, const char *triple, const char *cpu) {
    return target_lookup(arena, triple, cpu, query_host);
}

TargetList targets_find(Arena *arena, const char *triple, const char *cpus) {
    TargetList targets = {0};
    char *rest = cpus ? arena_format(arena, "%s", cpus) : NULL;
    do
        PUSH(arena, targets, target_find(arena, triple, strsep(&rest, ",")));
    while (rest);
    return join_targets(arena, targets);
}
