/* PREFIX_supported asks the CPU itself where it may, and else the system. That takes microseconds
 * in a virtual machine, so a word remembers the answer. An object has no other variables. */
#include <string.h>

#include "codegen/aot/entry.h"
#include "support/memory.h"

#define BIT(position) (UINT32_C(1) << (position))

enum { EAX, EBX, ECX, EDX };
enum { XGETBV = -1 }; /* in place of a leaf: the registers that the system saves */

/* The features of optimize/target.c. Each row makes it safe to ask the next. */
static const struct {
    const char *feature;
    int leaf;
    int subleaf;
    int word;
    uint32_t bits;
} x86_questions[] = {
    {"+sse4.2", 1, 0, ECX, BIT(0) | BIT(9) | BIT(19) | BIT(20) | BIT(23)}, /* from SSE3, POPCNT */
    {"+avx2", 1, 0, ECX, BIT(12) | BIT(27) | BIT(28) | BIT(29)}, /* FMA, OSXSAVE, AVX, F16C */
    {"+avx2", XGETBV, 0, EAX, 0x06},
    {"+avx2", 7, 0, EBX, BIT(3) | BIT(5) | BIT(8)}, /* BMI, AVX2, BMI2 */
    {"+avxvnni", 7, 1, EAX, BIT(4)},
    {"+avx512f", XGETBV, 0, EAX, 0xe0},
    {"+avx512f", 7, 0, EBX,
     BIT(16) | BIT(17) | BIT(28) | BIT(30) | BIT(31)}, /* and DQ, CD, BW, VL */
    {"+avx512vnni", 7, 0, ECX, BIT(11)},
    {"+avx512bf16", 7, 1, EAX, BIT(5)},
};

enum { HWCAP = 16, HWCAP2 = 26 }; /* Linux's AT_HWCAP and AT_HWCAP2 */

typedef struct {
    Architecture architecture;
    const char *feature;
    int auxiliary_entry;
    int auxiliary_bit;
    int windows_feature; /* a PF_ARM_ constant */
    const char *apple_name;
} ArmQuestion;

static const ArmQuestion arm_questions[] = {
    {ARCHITECTURE_AARCH64, "+dotprod", HWCAP, 20, 43, "hw.optional.arm.FEAT_DotProd"},
    {ARCHITECTURE_AARCH64, "+i8mm", HWCAP2, 13, 66, "hw.optional.arm.FEAT_I8MM"},
    {ARCHITECTURE_AARCH64, "+bf16", HWCAP2, 14, 68, "hw.optional.arm.FEAT_BF16"},
    {ARCHITECTURE_ARM, "+neon", HWCAP, 12, 0, NULL},
    {ARCHITECTURE_ARM, "+vfp4", HWCAP, 16, 0, NULL},
};

static LLVMValueRef read_x86_register(Code *code, int leaf, int subleaf, int word) {
    if (leaf == XGETBV)
        return code_assembly(code, code->i32, "xgetbv", "={ax},{cx},~{dx}",
                             ARGUMENTS(code_i32(code, 0)));
    LLVMTypeRef registers[] = {code->i32, code->i32, code->i32, code->i32};
    LLVMTypeRef type =
        LLVMStructTypeInContext(code->context, registers, COUNT_OF(registers), false);
    LLVMValueRef words = code_assembly(code, type, "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}",
                                       ARGUMENTS(code_i32(code, leaf), code_i32(code, subleaf)));
    return LLVMBuildExtractValue(code->builder, words, word, "");
}

static LLVMValueRef ask_apple(Code *code, const char *name) {
    LLVMValueRef answer = local_create(code, code_i32(code, 0));
    LLVMValueRef size = local_create(code, code_int(code, sizeof(int32_t)));
    LLVMValueRef text = code_data(code, name, name, strlen(name) + 1);
    code_import_call(
        code, code->i32, "sysctlbyname",
        ARGUMENTS(text, answer, size, LLVMConstNull(code->pointer), code_int(code, 0)));
    return local_get(code, answer);
}

/* Gives an integer that is 0 if the feature is missing. */
static LLVMValueRef ask_system(Code *code, const ArmQuestion *question) {
    ObjectFormat format = code->target->platform.format;
    if (format == OBJECT_MACH_O)
        return ask_apple(code, question->apple_name);
    if (format == OBJECT_COFF)
        return code_import_call(code, code->i32, "IsProcessorFeaturePresent",
                                ARGUMENTS(code_i32(code, question->windows_feature)));
    LLVMValueRef entry = to_size_t(code, code_int(code, question->auxiliary_entry));
    LLVMValueRef bits = code_import_call(code, LLVMTypeOf(entry), "getauxval", ARGUMENTS(entry));
    return int_and(code, bits, to_size_t(code, code_int(code, BIT(question->auxiliary_bit))));
}

/* A routine that says whether this CPU has what a target uses. */
static void emit_questions(Code *code, const void *asked, const LLVMValueRef *unused) {
    (void)unused;
    const Target *target = asked;
    LLVMValueRef no = LLVMConstNull(code->i1);
    use_base_features(code);
    for (size_t i = 0; i < COUNT_OF(x86_questions); i++) {
        if (!target_adds_feature(target, x86_questions[i].feature))
            continue;
        LLVMValueRef bits = code_i32(code, (int32_t)x86_questions[i].bits);
        LLVMValueRef word = read_x86_register(code, x86_questions[i].leaf, x86_questions[i].subleaf,
                                              x86_questions[i].word);
        return_if(code, int_compare(code, LLVMIntNE, int_and(code, word, bits), bits), no);
    }
    for (const ArmQuestion *row = arm_questions; row < arm_questions + COUNT_OF(arm_questions);
         row++)
        if (row->architecture == target->platform.architecture &&
            target_adds_feature(target, row->feature))
            return_if(code, LLVMBuildIsNull(code->builder, ask_system(code, row), ""), no);
    LLVMBuildRet(code->builder, LLVMConstAllOnes(code->i1));
}

LLVMValueRef choose_target(Code *code, const Target *const *targets, size_t count) {
    LLVMValueRef memo = LLVMGetNamedGlobal(code->module, "cpu.choice");
    if (!memo) {
        memo = LLVMAddGlobal(code->module, code->i32, "cpu.choice");
        LLVMSetInitializer(memo, code_i32(code, 0));
        LLVMSetLinkage(memo, LLVMInternalLinkage);
    }
    LLVMValueRef known = load_lanes(code, DTYPE_I32, memo, ONE_LANE);
    LLVMSetOrdering(known, LLVMAtomicOrderingMonotonic);
    LLVMValueRef result = local_create(code, known);
    branch_begin(code, LLVMBuildIsNull(code->builder, known, ""));
    LLVMValueRef choice = code_i32(code, 0);
    for (size_t i = 0; i < count; i++) {
        const char *name = arena_format(code->arena, "cpu.has_%zu", i);
        LLVMValueRef has = call_routine(code, code->i1, name, emit_questions, targets[i], NULL, 0);
        choice = code_select(code, has, code_i32(code, (int64_t)i + 1), choice);
    }
    LLVMSetOrdering(LLVMBuildStore(code->builder, choice, memo), LLVMAtomicOrderingMonotonic);
    local_set(code, result, choice);
    branch_end(code);
    return local_get(code, result);
}

static bool has_questions(const Target *target) {
    return strcmp(target->features, target->base_features) != 0;
}

void emit_supported(LLVMModuleRef module, const Interface *interface) {
    Code *code = begin_entry(module, interface, DTYPE_I32, "supported", (ArgumentVector){0}).code;
    LLVMBuildRet(code->builder, has_questions(interface->target)
                                    ? choose_target(code, &interface->target, 1)
                                    : code_i32(code, 1));
}
