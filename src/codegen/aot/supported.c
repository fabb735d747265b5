/* PREFIX_supported asks the CPU itself, since the object may import nothing that would know. That
 * takes microseconds in a virtual machine, so one word remembers a yes: an object's only variable.
 */
#include "codegen/aot/entry.h"
#include "support/memory.h"

#define BIT(position) (UINT32_C(1) << (position))

enum { EAX, EBX, ECX, EDX };
enum { XGETBV = -1 }; /* in place of a leaf: the registers that the system saves */

typedef struct {
    int level;
    bool is_dot_product; /* then only for that very level */
    int leaf;
    int subleaf;
    int word;
    uint32_t bits;
} Requirement;

/* The features of optimize/target.c. Each row makes it safe to ask the next. */
static const Requirement requirements[] = {
    {2, false, 1, 0, ECX, BIT(0) | BIT(9) | BIT(19) | BIT(20) | BIT(23)}, /* SSE3 to 4.2, POPCNT */
    {3, false, 1, 0, ECX, BIT(12) | BIT(27) | BIT(28) | BIT(29)}, /* FMA, OSXSAVE, AVX, F16C */
    {3, false, XGETBV, 0, EAX, 0x06},
    {3, false, 7, 0, EBX, BIT(3) | BIT(5) | BIT(8)}, /* BMI, AVX2, BMI2 */
    {3, true, 7, 1, EAX, BIT(4)},                    /* AVX-VNNI */
    {4, false, XGETBV, 0, EAX, 0xe0},
    {4, false, 7, 0, EBX, BIT(16) | BIT(17) | BIT(28) | BIT(30) | BIT(31)}, /* F, DQ, CD, BW, VL */
    {4, true, 7, 0, ECX, BIT(11)},                                          /* AVX512-VNNI */
};

static LLVMValueRef read_register(Code *code, const Requirement *row) {
    if (row->leaf == XGETBV)
        return code_assembly(code, code->i32, "xgetbv", "={ax},{cx},~{dx}",
                             ARGUMENTS(code_i32(code, 0)));
    LLVMTypeRef registers[] = {code->i32, code->i32, code->i32, code->i32};
    LLVMTypeRef type =
        LLVMStructTypeInContext(code->context, registers, COUNT_OF(registers), false);
    LLVMValueRef words =
        code_assembly(code, type, "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}",
                      ARGUMENTS(code_i32(code, row->leaf), code_i32(code, row->subleaf)));
    return LLVMBuildExtractValue(code->builder, words, row->word, "");
}

static void check_x86(Code *code) {
    const Target *target = code->target;
    for (const Requirement *row = requirements; row < requirements + COUNT_OF(requirements);
         row++) {
        bool applies = row->is_dot_product ? target->has_dot_product && row->level == target->level
                                           : row->level <= target->level;
        if (!applies)
            continue;
        LLVMValueRef bits = code_i32(code, (int32_t)row->bits);
        LLVMValueRef present = int_and(code, read_register(code, row), bits);
        return_if(code, int_compare(code, LLVMIntNE, present, bits), code_i32(code, 0));
    }
}

/* On AArch64. Linux lets a program read this register. */
static void check_dot_product(Code *code) {
    LLVMValueRef features =
        code_assembly(code, code->i64, "mrs $0, ID_AA64ISAR0_EL1", "=r", NULL, 0);
    LLVMValueRef field = int_and(code, features, code_int(code, INT64_C(15) << 44));
    return_if(code, LLVMBuildIsNull(code->builder, field, ""), code_i32(code, 0));
}

void emit_supported(LLVMModuleRef module, const Interface *interface) {
    const Target *target = interface->target;
    Code *code = begin_entry(module, interface, DTYPE_I32, "supported", (ArgumentVector){0}).code;
    LLVMValueRef yes = code_i32(code, 1);
    if (target->level > 1 || target->has_dot_product) {
        LLVMValueRef answer = LLVMAddGlobal(module, code->i32, "cpu.is_supported");
        LLVMSetInitializer(answer, code_i32(code, 0));
        LLVMSetLinkage(answer, LLVMInternalLinkage);
        LLVMValueRef known = load_lanes(code, DTYPE_I32, answer, ONE_LANE);
        LLVMSetOrdering(known, LLVMAtomicOrderingMonotonic);
        return_if(code, LLVMBuildIsNotNull(code->builder, known, ""), yes);
        if (target->architecture == ARCHITECTURE_X86_64)
            check_x86(code);
        else
            check_dot_product(code);
        LLVMSetOrdering(LLVMBuildStore(code->builder, yes, answer), LLVMAtomicOrderingMonotonic);
    }
    LLVMBuildRet(code->builder, yes);
}
