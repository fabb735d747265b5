/* How tasks share out a kernel's work. */
#include <stddef.h>

#include "codegen/frame.h"
#include "codegen/kernel/emitter.h"

/* `i64 share_start(ptr frame, i64 units, i64 task, i64 task_count)`. It rounds to the nearest, so a
 * slight difference in weight leaves a few large units evenly shared. */
static LLVMValueRef start_function(const Code *caller, LLVMTypeRef type) {
    LLVMValueRef function = LLVMGetNamedFunction(caller->module, "share_start");
    if (function)
        return function;
    Code *code = code_create(caller->arena, caller->module, caller->target, "share_start", type);
    LLVMBuilderRef builder = code->builder;
    LLVMValueRef units = LLVMGetParam(code->function, 1);
    LLVMValueRef partition = code_load_word(code, code->pointer, LLVMGetParam(code->function, 0),
                                            offsetof(Frame, partition) / sizeof(int64_t));
    LLVMValueRef fraction[2];
    for (unsigned i = 0; i < 2; i++) {
        LLVMValueRef task = LLVMGetParam(code->function, 2 + i);
        LLVMValueRef even = code_local(code, code->i64);
        LLVMBuildStore(builder, task, even);
        LLVMValueRef edge =
            LLVMBuildSelect(builder, LLVMBuildIsNull(builder, partition, ""), even,
                            LLVMBuildGEP2(builder, code->i64, partition, &task, 1, ""), "");
        fraction[i] = LLVMBuildLoad2(builder, code->i64, edge, "");
    }
    /* Dividing first keeps the products small. */
    LLVMValueRef whole = LLVMBuildUDiv(builder, units, fraction[1], "");
    LLVMValueRef rest = LLVMBuildURem(builder, units, fraction[1], "");
    rest = LLVMBuildAdd(builder, LLVMBuildMul(builder, rest, fraction[0], ""),
                        LLVMBuildLShr(builder, fraction[1], code_int(code, 1), ""), "");
    LLVMBuildRet(builder, LLVMBuildAdd(builder, LLVMBuildMul(builder, whole, fraction[0], ""),
                                       LLVMBuildUDiv(builder, rest, fraction[1], ""), ""));
    return code->function;
}

static LLVMValueRef share_start(Kernel *kernel, LLVMValueRef units, LLVMValueRef task) {
    Code *code = kernel->code;
    LLVMTypeRef parameters[] = {code->pointer, code->i64, code->i64, code->i64};
    LLVMTypeRef type = LLVMFunctionType(code->i64, parameters, 4, false);
    LLVMValueRef arguments[] = {kernel->evaluator->frame, units, task, kernel->task_count};
    return LLVMBuildCall2(code->builder, type, start_function(code, type), arguments, 4, "");
}

void kernel_share(Kernel *kernel, LLVMValueRef units, LLVMValueRef *begin, LLVMValueRef *end) {
    Code *code = kernel->code;
    *begin = code_int(code, 0);
    *end = units = int_max(code, units, *begin);
    if (LLVMIsAConstantInt(kernel->task_count))
        return;
    *begin = share_start(kernel, units, kernel->task);
    *end = share_start(kernel, units,
                       LLVMBuildAdd(code->builder, kernel->task, code_int(code, 1), ""));
}
