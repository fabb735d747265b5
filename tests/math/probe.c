#include "math/probe.h"

#include <string.h>

#include "codegen/loader.h"
#include "codegen/object.h"
#include "codegen/target.h"
#include "common/testing.h"
#include "runtime/api/engine.h"

static LLVMTypeRef lanes_of(LLVMTypeRef element, unsigned lanes) {
    return lanes > 1 ? LLVMVectorType(element, lanes) : element;
}

static LLVMTypeRef stored_type(LLVMContextRef context, DType dtype) {
    return element_type(context, dtype == DTYPE_BOOL ? DTYPE_U8 : dtype);
}

static LLVMValueRef emit_function(const MathEmitter *emitter, Symbol op, DType from, DType to,
                                  const LLVMValueRef *operands) {
    if (op != DECAY)
        return emit_elementwise(emitter, op, from, to, operands);
    LLVMValueRef magnitude = emit_elementwise(emitter, PRIM_abs, from, to, operands);
    return emit_exp_nonpositive(emitter, from, LLVMBuildFNeg(emitter->builder, magnitude, ""));
}

static void emit_step(const MathEmitter *emitter, Symbol op, const DType *dtypes, unsigned lanes,
                      LLVMValueRef index) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMContextRef context = LLVMGetModuleContext(emitter->module);
    LLVMValueRef function = LLVMGetBasicBlockParent(LLVMGetInsertBlock(builder));
    LLVMValueRef operands[2];
    for (unsigned i = 0; i < 3; i++) {
        LLVMTypeRef element = stored_type(context, dtypes[i]);
        LLVMTypeRef stored = lanes_of(element, lanes);
        LLVMValueRef address =
            LLVMBuildGEP2(builder, element, LLVMGetParam(function, i), &index, 1, "");
        if (i < 2) {
            operands[i] = LLVMBuildLoad2(builder, stored, address, "");
            LLVMSetAlignment(operands[i], 1);
            LLVMTypeRef type = lanes_of(element_type(context, dtypes[i]), lanes);
            operands[i] = LLVMBuildTruncOrBitCast(builder, operands[i], type, "");
        } else {
            LLVMValueRef result = emit_function(emitter, op, dtypes[0], dtypes[2], operands);
            result = LLVMBuildZExtOrBitCast(builder, result, stored, "");
            LLVMSetAlignment(LLVMBuildStore(builder, result, address), 1);
        }
    }
}

Probe compile_probe(const Target *target, Symbol op, DType from, DType to, unsigned lanes) {
    Guard guard;
    Compilation *compilation = compilation_create(arena_create_guarded(&guard), target);
    LLVMContextRef context = compilation->context;
    LLVMTypeRef pointer = LLVMPointerTypeInContext(context, 0);
    LLVMTypeRef word = LLVMInt64TypeInContext(context);
    LLVMTypeRef parameters[] = {pointer, pointer, pointer, word};
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(context), parameters, 4, false);
    LLVMValueRef function = LLVMAddFunction(compilation->module, "probe", type);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    LLVMBasicBlockRef entry = LLVMAppendBasicBlockInContext(context, function, "");
    LLVMBasicBlockRef loop = LLVMAppendBasicBlockInContext(context, function, "");
    LLVMBasicBlockRef done = LLVMAppendBasicBlockInContext(context, function, "");
    LLVMPositionBuilderAtEnd(builder, entry);
    LLVMBuildBr(builder, loop);

    LLVMPositionBuilderAtEnd(builder, loop);
    LLVMValueRef index = LLVMBuildPhi(builder, word, "");
    emit_step(&(MathEmitter){compilation->module, builder, target}, op, (DType[]){from, from, to},
              lanes, index);
    LLVMValueRef next = LLVMBuildAdd(builder, index, LLVMConstInt(word, lanes, false), "");
    LLVMAddIncoming(index, (LLVMValueRef[]){LLVMConstNull(word), next},
                    (LLVMBasicBlockRef[]){entry, LLVMGetInsertBlock(builder)}, 2);
    LLVMValueRef goes_on = LLVMBuildICmp(builder, LLVMIntSLT, next, LLVMGetParam(function, 3), "");
    LLVMBuildCondBr(builder, goes_on, loop, done);
    LLVMPositionBuilderAtEnd(builder, done);
    LLVMBuildRetVoid(builder);
    LLVMDisposeBuilder(builder);

    compilation_seal(compilation);
    Bytes code = compilation_emit_loadable(compilation, (Bytes){0}, 1);
    Probe probe = (Probe)load_code(test_arena(), code, "probe", false);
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
    if (index > 2 || host->architecture != ARCHITECTURE_X86_64)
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
