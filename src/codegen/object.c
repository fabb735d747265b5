/* Kernels arrive already vectorized and unrolled, so the passes only clean up. Nearly all the time
 * goes to LLVM's back end, which works a function at a time; a large module is therefore split.
 *
 * The functions that a worker thread runs never fail: they leave a problem in the Compilation. */
#include "codegen/object.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Config/llvm-config.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "codegen/builder/code.h"
#include "codegen/llvm_session.h"

#define PASSES                                                                                     \
    "always-inline,elim-avail-extern,globaldce,function(sroa,early-cse,instsimplify,simplifycfg)"

enum {
    MAX_PARTS = 8,
    PART_INSTRUCTIONS = 1500, /* a smaller part would not repay a thread and a second parse */
    OBJECT_ALIGNMENT = 16,
};

/* Bounds on the memory that LLVM takes, each a few times the most that was measured. */
enum {
    CONTEXT_BYTES = 4 << 20,
    BACK_END_BYTES = 6 << 20,
    BYTES_AN_INSTRUCTION = 1024,        /* of the module */
    BYTES_A_LONGEST_INSTRUCTION = 8192, /* of its longest function */
};

const char *compiler_identity(void) {
    return "1 " LLVM_VERSION_STRING " " PASSES;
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

/* The architecture's baseline, to which the target's features add. */
static const char *base_cpu(const Target *target) {
    return target->architecture == ARCHITECTURE_X86_64 ? "x86-64" : "generic";
}

static Compilation *create_without_module(Arena *arena, const Target *target) {
    llvm_session_hold(arena);
    llvm_require_room(CONTEXT_BYTES);
    Compilation *compilation = NEW(arena, Compilation);
    *compilation = (Compilation){.arena = arena, .target = target};
    arena_defer(arena, dispose_compilation, compilation);
    LLVMTargetRef back_end;
    if (LLVMGetTargetFromTriple(target->triple, &back_end, NULL))
        fail(ERROR_UNSUPPORTED, "this LLVM cannot compile for %s", target->triple);
    compilation->machine =
        LLVMCreateTargetMachine(back_end, target->triple, base_cpu(target), target->features,
                                LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall);
    compilation->context = LLVMContextCreate();
    LLVMContextSetDiagnosticHandler(compilation->context, handle_diagnostic, compilation);
    return compilation;
}

Compilation *compilation_create(Arena *arena, const Target *target) {
    Compilation *compilation = create_without_module(arena, target);
    compilation->module = LLVMModuleCreateWithNameInContext("irjit", compilation->context);
    LLVMSetTarget(compilation->module, target->triple);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(compilation->machine);
    LLVMSetModuleDataLayout(compilation->module, layout);
    LLVMDisposeTargetData(layout);
    return compilation;
}

static void set_target_attributes(LLVMValueRef function, const Target *target) {
    const char *features = "target-features";
    const char *width = target->vector_bytes == 64 ? "512" : "256";
    add_function_attribute(function, "nounwind");
    LLVMAddTargetDependentFunctionAttr(function, "target-cpu", base_cpu(target));
    /* A function that names its own features is one that must run on any CPU. */
    if (LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, features,
                                      strlen(features)))
        return;
    LLVMAddTargetDependentFunctionAttr(function, features, target->features);
    LLVMAddTargetDependentFunctionAttr(function, "tune-cpu", target->cpu);
    LLVMAddTargetDependentFunctionAttr(function, "prefer-vector-width", width);
    LLVMAddTargetDependentFunctionAttr(function, "min-legal-vector-width", width);
}

static size_t count_instructions(LLVMValueRef function) {
    size_t count = 0;
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block))
        for (LLVMValueRef instruction = LLVMGetFirstInstruction(block); instruction;
             instruction = LLVMGetNextInstruction(instruction))
            count++;
    return count;
}

static size_t bytes_to_compile(LLVMModuleRef module) {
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

void compilation_seal(Compilation *compilation) {
    llvm_require_room(bytes_to_compile(compilation->module));
    for (LLVMValueRef function = LLVMGetFirstFunction(compilation->module); function;
         function = LLVMGetNextFunction(function))
        if (!LLVMIsDeclaration(function))
            set_target_attributes(function, compilation->target);
    char *message = NULL;
    if (LLVMVerifyModule(compilation->module, LLVMReturnStatusAction, &message))
        note_problem(compilation, message);
    LLVMDisposeMessage(message);
    fail_on_problem(compilation);
}

static Bytes buffer_bytes(LLVMMemoryBufferRef buffer) {
    return (Bytes){(const uint8_t *)LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)};
}

static void dispose_buffer(void *buffer) {
    LLVMDisposeMemoryBuffer(buffer);
}

Bytes compilation_bitcode(Compilation *compilation) {
    llvm_require_room(bytes_to_compile(compilation->module));
    LLVMMemoryBufferRef buffer = LLVMWriteBitcodeToMemoryBuffer(compilation->module);
    arena_defer(compilation->arena, dispose_buffer, buffer);
    return buffer_bytes(buffer);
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

static void generate(Compilation *compilation, LLVMCodeGenFileType type) {
    run_passes(compilation);
    char *message = NULL;
    if (LLVMTargetMachineEmitToMemoryBuffer(compilation->machine, compilation->module, type,
                                            &message, &compilation->output))
        note_problem(compilation, message);
    LLVMDisposeMessage(message);
}

Bytes compilation_emit(Compilation *compilation, LLVMCodeGenFileType type) {
    generate(compilation, type);
    fail_on_problem(compilation);
    return buffer_bytes(compilation->output);
}

void compilation_print(Compilation *compilation, Text *text) {
    run_passes(compilation);
    fail_on_problem(compilation);
    char *printed = LLVMPrintModuleToString(compilation->module);
    arena_defer(compilation->arena, dispose_llvm_message, printed);
    text_append(text, printed);
}

typedef struct {
    Compilation *compilation;
    Bytes bitcode;
    size_t index;
    size_t count;
    pthread_t thread;
    bool has_thread;
} Part;

static bool is_always_inlined(LLVMValueRef function) {
    unsigned kind = LLVMGetEnumAttributeKindForName("alwaysinline", strlen("alwaysinline"));
    return LLVMGetEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex, kind);
}

/* Deals each function to the part that has least so far. Every part reaches the same deal. */
static void keep_share(const Part *part) {
    size_t loads[MAX_PARTS] = {0};
    for (LLVMValueRef function = LLVMGetFirstFunction(part->compilation->module); function;
         function = LLVMGetNextFunction(function)) {
        size_t name_length;
        LLVMGetValueName2(function, &name_length);
        if (LLVMIsDeclaration(function) || is_always_inlined(function) || !name_length)
            continue;
        size_t lightest = 0;
        for (size_t i = 1; i < part->count; i++)
            lightest = loads[i] < loads[lightest] ? i : lightest;
        loads[lightest] += count_instructions(function);
        LLVMSetLinkage(function, lightest == part->index ? LLVMExternalLinkage
                                                         : LLVMAvailableExternallyLinkage);
    }
}

static void *compile_part(void *argument) {
    const Part *part = argument;
    Compilation *compilation = part->compilation;
    if (!compilation->module) {
        LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRange(
            (const char *)part->bitcode.data, part->bitcode.size, "", false);
        bool failed =
            LLVMParseBitcodeInContext2(compilation->context, buffer, &compilation->module);
        LLVMDisposeMemoryBuffer(buffer);
        if (failed) {
            note_problem(compilation, "unreadable bitcode");
            return NULL;
        }
    }
    keep_share(part);
    generate(compilation, LLVMObjectFile);
    return NULL;
}

static size_t choose_part_count(LLVMModuleRef module, int thread_count) {
    size_t instructions = 0;
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
         function = LLVMGetNextFunction(function))
        instructions += count_instructions(function);
    size_t count = 1;
    while (count < MAX_PARTS && (int)count < thread_count &&
           (count + 1) * PART_INSTRUCTIONS <= instructions)
        count++;
    return count;
}

static size_t padded(size_t size) {
    return size + -size % OBJECT_ALIGNMENT;
}

/* Each object follows its size, and both are padded. */
static Bytes join_objects(Arena *arena, const Part *parts, size_t count) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        fail_on_problem(parts[i].compilation);
        total += OBJECT_ALIGNMENT + padded(LLVMGetBufferSize(parts[i].compilation->output));
    }
    uint8_t *joined = NEW_ARRAY(arena, uint8_t, total);
    uint8_t *place = joined;
    for (size_t i = 0; i < count; i++) {
        Bytes object = buffer_bytes(parts[i].compilation->output);
        memcpy(place, &object.size, sizeof object.size);
        memcpy(place + OBJECT_ALIGNMENT, object.data, object.size);
        place += OBJECT_ALIGNMENT + padded(object.size);
    }
    return (Bytes){joined, total};
}

Bytes next_object(Bytes *loadable) {
    Bytes object = {.data = loadable->data + OBJECT_ALIGNMENT};
    memcpy(&object.size, loadable->data, sizeof object.size);
    loadable->data += OBJECT_ALIGNMENT + padded(object.size);
    loadable->size -= OBJECT_ALIGNMENT + padded(object.size);
    return object;
}

Bytes compilation_emit_loadable(Compilation *compilation, Bytes bitcode, int thread_count) {
    Part parts[MAX_PARTS];
    size_t count = choose_part_count(compilation->module, thread_count);
    for (size_t i = 0; i < count; i++) {
        parts[i] = (Part){.bitcode = bitcode, .index = i, .count = count};
        parts[i].compilation =
            i ? create_without_module(compilation->arena, compilation->target) : compilation;
    }
    llvm_require_room(count * bytes_to_compile(compilation->module));
    for (size_t i = 1; i < count; i++)
        parts[i].has_thread = !pthread_create(&parts[i].thread, NULL, compile_part, &parts[i]);
    for (size_t i = 0; i < count; i++)
        if (!parts[i].has_thread)
            compile_part(&parts[i]);
    for (size_t i = 1; i < count; i++)
        if (parts[i].has_thread)
            pthread_join(parts[i].thread, NULL);
    return join_objects(compilation->arena, parts, count);
}

void dispose_llvm_message(void *message) {
    LLVMDisposeMessage(message);
}
