#include "codegen/parts.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/Core.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "codegen/llvm_session.h"
#include "support/stack.h"

enum {
    MOST_PARTS = 8,
    PART_INSTRUCTIONS = 3000,   /* fewer would not repay setting LLVM's back end up again */
    FUNCTION_INSTRUCTIONS = 40, /* what a function costs beside its own */
    HEADER_BYTES = 16,          /* hold an object's size, and keep it aligned */
};

typedef struct {
    Bytes bitcode;
    size_t part_count;
    uint8_t *owners; /* for each function that the module defines, in order */
    Compilation *parts[MOST_PARTS];
    atomic_size_t next;
} Job;

typedef struct {
    size_t position;
    size_t weight;
} Load;

static int compare_loads(const void *a, const void *b) {
    const Load *left = a;
    const Load *right = b;
    if (left->weight != right->weight)
        return left->weight > right->weight ? -1 : 1;
    return left->position < right->position ? -1 : 1;
}

/* The longest function first, each to the part that has least so far. The number of parts is a
 * power of two, as that of threads mostly is. */
static void deal_functions(Arena *arena, LLVMModuleRef module, Job *job) {
    VECTOR(Load) loads = {0};
    size_t total = 0;
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
         function = LLVMGetNextFunction(function)) {
        if (LLVMIsDeclaration(function))
            continue;
        Load load = {loads.count, FUNCTION_INSTRUCTIONS + count_instructions(function)};
        PUSH(arena, loads, load);
        total += load.weight;
    }
    job->part_count = 1;
    while (job->part_count < MOST_PARTS && 2 * job->part_count * PART_INSTRUCTIONS <= total)
        job->part_count *= 2;
    if (job->part_count == 1)
        return;
    qsort(loads.items, loads.count, sizeof(Load), compare_loads);
    job->owners = NEW_ARRAY(arena, uint8_t, loads.count);
    size_t weights[MOST_PARTS] = {0};
    for (size_t i = 0; i < loads.count; i++) {
        size_t lightest = 0;
        for (size_t part = 1; part < job->part_count; part++)
            lightest = weights[part] < weights[lightest] ? part : lightest;
        weights[lightest] += loads.items[i].weight;
        job->owners[loads.items[i].position] = (uint8_t)lightest;
    }
}

/* A new declaration, since LLVM would take the old one to be within reach of a short address. */
static void replace_by_declaration(LLVMModuleRef module, LLVMValueRef function) {
    if (LLVMGetFirstUse(function)) {
        LLVMValueRef declaration = LLVMAddFunction(module, "", LLVMGlobalGetValueType(function));
        LLVMReplaceAllUsesWith(function, declaration);
        size_t length;
        const char *name = LLVMGetValueName2(function, &length);
        LLVMValueRef copy =
            LLVMConstStringInContext2(LLVMGetModuleContext(module), name, length, true);
        LLVMDeleteFunction(function);
        name = LLVMGetAsString(copy, &length);
        LLVMSetValueName2(declaration, name, length);
    } else {
        LLVMDeleteFunction(function);
    }
}

/* The module was read lazily, and a pass manager reads the body of a function that it is given. */
static void keep_own_functions(const Job *job, size_t part) {
    LLVMModuleRef module = job->parts[part]->module;
    LLVMPassManagerRef reader = LLVMCreateFunctionPassManagerForModule(module);
    size_t position = 0;
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
         function = LLVMGetNextFunction(function))
        if (!LLVMIsDeclaration(function) && job->owners[position++] == part)
            LLVMRunFunctionPassManager(reader, function);
    LLVMDisposePassManager(reader);
    position = 0;
    for (LLVMValueRef function = LLVMGetFirstFunction(module), next; function; function = next) {
        next = LLVMGetNextFunction(function);
        if (LLVMIsDeclaration(function))
            continue;
        if (job->owners[position++] == part)
            LLVMSetLinkage(function, LLVMExternalLinkage);
        else
            replace_by_declaration(module, function);
    }
}

static void compile_parts(void *context) {
    Job *job = context;
    for (size_t i; (i = job->next++) < job->part_count;) {
        Compilation *part = job->parts[i];
        LLVMDisposeModule(part->module);
        LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRange(
            (const char *)job->bitcode.data, job->bitcode.size, "", false);
        /* The module owns the buffer. A failure is reported to the compilation. */
        if (LLVMGetBitcodeModuleInContext2(part->context, buffer, &part->module))
            continue;
        keep_own_functions(job, i);
        compilation_generate(part, LLVMObjectFile);
    }
}

static size_t padded(size_t size) {
    return size + -size % HEADER_BYTES;
}

static Bytes join_objects(Arena *arena, const Bytes *objects, size_t count) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += HEADER_BYTES + padded(objects[i].size);
    uint8_t *joined = NEW_ARRAY(arena, uint8_t, total);
    uint8_t *place = joined;
    for (size_t i = 0; i < count; i++) {
        memcpy(place, &objects[i].size, sizeof(size_t));
        memcpy(place + HEADER_BYTES, objects[i].data, objects[i].size);
        place += HEADER_BYTES + padded(objects[i].size);
    }
    return (Bytes){joined, total};
}

Bytes take_part(Bytes *code) {
    Bytes object = {.data = code->data + HEADER_BYTES};
    memcpy(&object.size, code->data, sizeof(size_t));
    code->data += HEADER_BYTES + padded(object.size);
    code->size -= HEADER_BYTES + padded(object.size);
    return object;
}

Bytes compile_in_parts(Compilation *compilation, Bytes bitcode, int thread_count) {
    Arena *arena = compilation->arena;
    Job job = {.bitcode = bitcode};
    Bytes objects[MOST_PARTS];
    deal_functions(arena, compilation->module, &job);
    if (job.part_count == 1) {
        objects[0] = compilation_emit_loadable(compilation);
        return join_objects(arena, objects, 1);
    }
    for (size_t i = 0; i < job.part_count; i++)
        job.parts[i] = compilation_create(arena, compilation->target);
    int wanted = thread_count < (int)job.part_count ? thread_count : (int)job.part_count;
    run_side_by_side(compile_parts, &job,
                     llvm_require_room_for_threads(bytes_to_compile(compilation->module), wanted));
    for (size_t i = 0; i < job.part_count; i++)
        objects[i] = compilation_output(job.parts[i]);
    return join_objects(arena, objects, job.part_count);
}
