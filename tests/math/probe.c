#include "math/probe.h"

#include <string.h>

#include "codegen/builder/memory.h"
#include "codegen/codegen.h"
#include "codegen/loader.h"
#include "codegen/object.h"
#include "common/testing.h"
#include "runtime/api/engine.h"

static LLVMValueRef emit_function(Code *code, Symbol op, DType from, DType to,
                                  const LLVMValueRef *operands) {
    if (op != DECAY)
        return emit_elementwise(code, op, from, to, operands);
    LLVMValueRef magnitude = emit_elementwise(code, PRIM_abs, from, to, operands);
    return emit_exp_nonpositive(code, from, LLVMBuildFNeg(code->builder, magnitude, ""));
}

Probe compile_probe(const Target *target, Symbol op, DType from, DType to, unsigned lanes) {
    Guard guard;
    Compilation *compilation = compilation_create(arena_create_guarded(&guard), target);
    LLVMContextRef context = compilation->context;
    LLVMTypeRef pointer = LLVMPointerTypeInContext(context, 0);
    LLVMTypeRef parameters[] = {pointer, pointer, pointer, LLVMInt64TypeInContext(context)};
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(context), parameters, 4, false);
    Code *code = code_create(compilation->arena, compilation->module, target, "probe", type);
    LLVMSetLinkage(code->function, LLVMExternalLinkage);
    Lanes all = {(int)lanes, NULL};
    LLVMValueRef index =
        loop_begin(code, code_int(code, 0), LLVMGetParam(code->function, 3), lanes);
    LLVMValueRef operands[2];
    for (unsigned i = 0; i < 2; i++)
        operands[i] = load_lanes(
            code, from, code_element(code, from, LLVMGetParam(code->function, i), index), all);
    store_lanes(code, to, code_element(code, to, LLVMGetParam(code->function, 2), index), all,
                emit_function(code, op, from, to, operands));
    loop_end(code);
    LLVMBuildRetVoid(code->builder);

    compilation_seal(compilation);
    Bytes object = compilation_emit_loadable(compilation);
    Probe probe = (Probe)loader_find(loader_create(test_arena(), object), "probe");
    guard_release(&guard);
    return probe;
}

static void must(irjit_error *error) {
    if (error)
        cr_assert_fail("%s", irjit_error_message(error));
}

static void destroy_function(void *function) {
    irjit_function_destroy(function);
}

irjit_function *compile_script(const Target *target, const char *expression) {
    irjit_engine_options options = {.size = sizeof options, .threads = 1, .cache_folder = ""};
    irjit_engine *engine;
    must(irjit_engine_create(&options, &engine));
    engine->program.compile.target = target;
    const char *text = arena_format(test_arena(), "def main(a, b):\n    return %s\n", expression);
    irjit_module *module;
    must(irjit_module_parse(engine, "probe.py", text, strlen(text), &module));
    irjit_function *function;
    must(irjit_function_create(module, NULL, &function));
    irjit_module_destroy(module);
    irjit_engine_destroy(engine);
    arena_defer(test_arena(), destroy_function, function);
    return function;
}

void call_script(irjit_function *function, irjit_dtype dtype, const void *a, const void *b,
                 void *result, int64_t count) {
    void *data[] = {(void *)a, (void *)b, result};
    irjit_value *tensors[3];
    for (size_t i = 0; i < 3; i++)
        must(irjit_tensor_wrap(NULL, dtype, 1, &count, NULL, data[i], NULL, NULL, &tensors[i]));
    irjit_call_options options = {
        .size = sizeof options, .outputs = tensors + 2, .output_count = 1};
    must(irjit_call(function, tensors, 2, &options, NULL));
    for (size_t i = 0; i < 3; i++)
        irjit_value_destroy(tensors[i]);
}

const Target *runnable_target(size_t index) {
    static const char *const older[] = {"x86-64", "x86-64-v3"};
    const Target *host = target_find(test_arena(), NULL, NULL);
    if (index == 0)
        return host;
    if (index > 2 || host->platform.architecture != ARCHITECTURE_X86_64)
        return NULL;
    const Target *target = target_find(test_arena(), NULL, older[index - 1]);
    return target->level < host->level ? target : NULL;
}

uint64_t next_random(void) {
    static uint64_t state = 88172645463325252;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}
