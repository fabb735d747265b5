/* An object's side of the rule in support/float_state.h: compiled code runs in the default
 * floating-point state. WebAssembly has no other. */
#include "codegen/aot/entry.h"

/* On x86 only MXCSR matters, as compiled code does not use the x87 unit. */
enum { MXCSR_FLAGS = 0x3f, MXCSR_DEFAULT = 0x1f80 };

static void enter_x86(Code *code, LLVMValueRef saved) {
    code_intrinsic(code, "llvm.x86.sse.stmxcsr", NULL, 0, ARGUMENTS(saved));
    LLVMValueRef found = load_lanes(code, DTYPE_I32, saved, ONE_LANE);
    LLVMValueRef flags = int_and(code, found, code_i32(code, MXCSR_FLAGS));
    LLVMValueRef wanted = int_binary(code, LLVMOr, flags, code_i32(code, MXCSR_DEFAULT));
    branch_begin(code, int_compare(code, LLVMIntNE, found, wanted));
    code_intrinsic(code, "llvm.x86.sse.ldmxcsr", NULL, 0, ARGUMENTS(local_create(code, wanted)));
    branch_end(code);
}

/* On AArch64 the state is FPCR, whose default is 0, and then FPSR. */
static void switch_fpcr(Code *code, LLVMValueRef from, LLVMValueRef to) {
    branch_begin(code, int_compare(code, LLVMIntNE, from, to));
    code_assembly(code, NULL, "msr fpcr, $0", "r,~{memory}", ARGUMENTS(to));
    branch_end(code);
}

static void enter_aarch64(Code *code, LLVMValueRef saved) {
    LLVMValueRef control = code_assembly(code, code->i64, "mrs $0, fpcr", "=r,~{memory}", NULL, 0);
    LLVMValueRef status = code_assembly(code, code->i64, "mrs $0, fpsr", "=r,~{memory}", NULL, 0);
    store_word(code, saved, 0, control);
    store_word(code, saved, 1, status);
    switch_fpcr(code, control, code_int(code, 0));
}

/* On 32-bit Arm it is FPSCR, whose default is 0 too. */
static void set_fpscr(Code *code, LLVMValueRef value) {
    code_assembly(code, NULL, "vmsr fpscr, $0", "r,~{memory}", ARGUMENTS(value));
}

void enter_float_state(Code *code, LLVMValueRef saved) {
    switch (code->target->platform.architecture) {
    case ARCHITECTURE_X86_64:
        enter_x86(code, saved);
        break;
    case ARCHITECTURE_AARCH64:
        enter_aarch64(code, saved);
        break;
    case ARCHITECTURE_ARM:
    case ARCHITECTURE_CORTEX_M:
        store_word(code, saved, 0,
                   code_assembly(code, code->i32, "vmrs $0, fpscr", "=r,~{memory}", NULL, 0));
        set_fpscr(code, code_i32(code, 0));
        break;
    case ARCHITECTURE_WASM32:
        break;
    }
}

void leave_float_state(Code *code, LLVMValueRef saved) {
    switch (code->target->platform.architecture) {
    case ARCHITECTURE_X86_64:
        code_intrinsic(code, "llvm.x86.sse.ldmxcsr", NULL, 0, ARGUMENTS(saved));
        break;
    case ARCHITECTURE_AARCH64:
        code_assembly(code, NULL, "msr fpsr, $0", "r,~{memory}",
                      ARGUMENTS(load_word(code, saved, 1)));
        switch_fpcr(code, code_int(code, 0), load_word(code, saved, 0));
        break;
    case ARCHITECTURE_ARM:
    case ARCHITECTURE_CORTEX_M:
        set_fpscr(code, load_lanes(code, DTYPE_I32, saved, ONE_LANE));
        break;
    case ARCHITECTURE_WASM32:
        break;
    }
}
