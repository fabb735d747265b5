/* How tasks share out a kernel's work. */
#include "codegen/kernel/kernel.h"

/* (frame, units, task, task count) gives the task's first unit. It rounds to the nearest, so a
 * slight difference in weight leaves a few large units evenly shared. */
static void emit_share_start(Code *code, const void *unused, const LLVMValueRef *parameters) {
    (void)unused;
    return_if(code, LLVMBuildIsNull(code->builder, parameters[2], ""), code_int(code, 0));
    return_if(code, int_equal(code, parameters[2], parameters[3]), parameters[1]);
    LLVMValueRef partition = load_pointer(code, parameters[0], FRAME_WORD(partition));
    LLVMValueRef fraction[2];
    for (unsigned i = 0; i < 2; i++) {
        LLVMValueRef task = parameters[2 + i];
        LLVMValueRef even = local_create(code, task);
        LLVMValueRef edge = code_select(code, LLVMBuildIsNull(code->builder, partition, ""), even,
                                        code_element(code, DTYPE_I64, partition, task));
        fraction[i] = load_word(code, edge, 0);
    }
    /* Dividing first keeps the products small. */
    LLVMValueRef whole = int_binary(code, LLVMUDiv, parameters[1], fraction[1]);
    LLVMValueRef rest = int_binary(code, LLVMURem, parameters[1], fraction[1]);
    rest = int_add(code, int_mul(code, rest, fraction[0]),
                   int_binary(code, LLVMLShr, fraction[1], code_int(code, 1)));
    LLVMBuildRet(code->builder, int_add(code, int_mul(code, whole, fraction[0]),
                                        int_binary(code, LLVMUDiv, rest, fraction[1])));
}

static LLVMValueRef share_start(Kernel *kernel, LLVMValueRef units, LLVMValueRef task) {
    return call_routine(kernel->code, kernel->code->i64, "share_start", emit_share_start, NULL,
                        ARGUMENTS(kernel->frame, units, task, kernel->task_count));
}

Span kernel_share(Kernel *kernel, LLVMValueRef units) {
    Code *code = kernel->code;
    units = int_max(code, units, code_int(code, 0));
    if (LLVMIsAConstantInt(kernel->task_count))
        return (Span){code_int(code, 0), units};
    LLVMValueRef begin = share_start(kernel, units, kernel->task);
    return (Span){begin, share_start(kernel, units, int_offset(code, kernel->task, 1))};
}
