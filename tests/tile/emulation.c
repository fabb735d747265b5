/* Stands between irjit and LLVM's back end. A module that needs more than this CPU has is first
 * compiled as it is, to show that it can be. Then its x86 intrinsics get definitions, which follow
 * Intel's manual, and it is compiled for AVX2: LLVM takes all other wide operations apart itself.
 * So the plans and the LLVM IR that run here are the ones that a wide CPU gets. */
#include "tile/emulation.h"

#ifndef __x86_64__

bool can_emulate_wide_cpus(void) {
    return false;
}

#else

#include <dlfcn.h>
#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FEATURES "target-features"

enum { MOST_LANES = 64, MOST_ARGUMENTS = 5 };

typedef LLVMBuilderRef Builder;
typedef LLVMValueRef Vector;

static unsigned count_lanes(Vector x) {
    return LLVMGetVectorSize(LLVMTypeOf(x));
}

static LLVMTypeRef integers(Vector model, unsigned bits, unsigned count) {
    return LLVMVectorType(LLVMIntTypeInContext(LLVMGetTypeContext(LLVMTypeOf(model)), bits), count);
}

static Vector filled(LLVMTypeRef type, double value) {
    LLVMTypeRef element = LLVMGetElementType(type);
    Vector lanes[MOST_LANES];
    for (unsigned i = 0; i < LLVMGetVectorSize(type); i++)
        lanes[i] = LLVMGetTypeKind(element) == LLVMIntegerTypeKind
                       ? LLVMConstInt(element, (int64_t)value, true)
                       : LLVMConstReal(element, value);
    return LLVMConstVector(lanes, LLVMGetVectorSize(type));
}

static Vector with(Builder builder, LLVMOpcode opcode, Vector x, double operand) {
    return LLVMBuildBinOp(builder, opcode, x, filled(LLVMTypeOf(x), operand), "");
}

/* Consecutive lanes of `a` followed by `b`. */
static Vector take_lanes(Builder builder, Vector a, Vector b, unsigned first, unsigned count) {
    Vector picks[MOST_LANES];
    for (unsigned i = 0; i < count; i++)
        picks[i] = LLVMConstInt(LLVMGetElementType(integers(a, 32, 1)), first + i, false);
    return LLVMBuildShuffleVector(builder, a, b, LLVMConstVector(picks, count), "");
}

static Vector call(Builder builder, const char *name, Vector *arguments, unsigned count) {
    LLVMValueRef caller = LLVMGetBasicBlockParent(LLVMGetInsertBlock(builder));
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    LLVMTypeRef overload = LLVMTypeOf(arguments[0]);
    LLVMValueRef callee = LLVMGetIntrinsicDeclaration(LLVMGetGlobalParent(caller), id, &overload,
                                                      LLVMIntrinsicIsOverloaded(id) ? 1 : 0);
    return LLVMBuildCall2(builder, LLVMGlobalGetValueType(callee), callee, arguments, count, "");
}

/* vpdpbusd: unsigned by signed bytes, with no saturation. */
static Vector add_byte_products(Builder builder, const Vector *arguments) {
    Vector sum = arguments[0];
    Vector first = LLVMBuildBitCast(builder, arguments[1], LLVMTypeOf(sum), "");
    Vector second = LLVMBuildBitCast(builder, arguments[2], LLVMTypeOf(sum), "");
    for (int shift = 0; shift < 32; shift += 8) {
        Vector a = with(builder, LLVMLShr, with(builder, LLVMShl, first, shift), 24);
        Vector b = with(builder, LLVMAShr, with(builder, LLVMShl, second, shift), 24);
        sum = LLVMBuildAdd(builder, sum, LLVMBuildMul(builder, a, b, ""), "");
    }
    return sum;
}

static Vector flush_subnormals(Builder builder, Vector x) {
    Vector is_tiny = LLVMBuildFCmp(builder, LLVMRealOLT, call(builder, "llvm.fabs", &x, 1),
                                   filled(LLVMTypeOf(x), 0x1p-126), "");
    return LLVMBuildSelect(builder, is_tiny, with(builder, LLVMFMul, x, 0), x, "");
}

/* vdpbf16ps: two fused multiply-adds, the upper pair first, that know no subnormal numbers. */
static Vector add_bf16_products(Builder builder, const Vector *arguments) {
    Vector sum = flush_subnormals(builder, arguments[0]);
    LLVMTypeRef words = integers(sum, 32, count_lanes(sum));
    for (int shift = 0; shift < 32; shift += 16) {
        Vector terms[] = {arguments[1], arguments[2], sum};
        for (int i = 0; i < 2; i++) {
            Vector bits = LLVMBuildBitCast(builder, terms[i], words, "");
            bits = with(builder, LLVMAnd, with(builder, LLVMShl, bits, shift), 0xffff0000);
            terms[i] =
                flush_subnormals(builder, LLVMBuildBitCast(builder, bits, LLVMTypeOf(sum), ""));
        }
        sum = flush_subnormals(builder, call(builder, "llvm.fma", terms, 3));
    }
    return sum;
}

/* vscalef with no mask: x 2^n. For an x near 1, only the second factor rounds. */
static Vector scale_by_power(Builder builder, const Vector *arguments) {
    Vector x = arguments[0];
    LLVMTypeRef type = LLVMTypeOf(x);
    bool is_double = LLVMGetTypeKind(LLVMGetElementType(type)) == LLVMDoubleTypeKind;
    int bias = is_double ? 1023 : 127;
    Vector n =
        call(builder, "llvm.maxnum", (Vector[]){arguments[1], filled(type, 2 - 2 * bias)}, 2);
    n = call(builder, "llvm.minnum", (Vector[]){n, filled(type, 2 * bias)}, 2);
    n = LLVMBuildFPToSI(builder, call(builder, "llvm.floor", &n, 1),
                        integers(x, is_double ? 64 : 32, count_lanes(x)), "");
    Vector half = with(builder, LLVMAShr, n, 1);
    Vector powers[] = {half, LLVMBuildSub(builder, n, half, "")};
    for (int i = 0; i < 2; i++) {
        Vector bits =
            with(builder, LLVMShl, with(builder, LLVMAdd, powers[i], bias), is_double ? 52 : 23);
        x = LLVMBuildFMul(builder, x, LLVMBuildBitCast(builder, bits, type, ""), "");
    }
    Vector is_nan = LLVMBuildFCmp(builder, LLVMRealUNO, arguments[1], arguments[1], "");
    return LLVMBuildSelect(builder, is_nan, arguments[1], x, "");
}

static Vector call_on_halves(Builder builder, const char *name, const Vector *arguments,
                             unsigned count) {
    Vector results[2];
    for (unsigned half = 0; half < 2; half++) {
        Vector halves[MOST_ARGUMENTS] = {0};
        for (unsigned i = 0; i < count; i++) {
            unsigned lanes = count_lanes(arguments[i]) / 2;
            halves[i] = take_lanes(builder, arguments[i], arguments[i], half * lanes, lanes);
        }
        results[half] = call(builder, name, halves, count);
    }
    return take_lanes(builder, results[0], results[1], 0, 2 * count_lanes(results[0]));
}

/* vcvtps2dq with no mask. */
static Vector round_to_words(Builder builder, const Vector *arguments) {
    return call_on_halves(builder, "llvm.x86.avx.cvt.ps2dq.256", arguments, 1);
}

static const struct {
    const char *prefix;
    Vector (*define)(Builder builder, const Vector *arguments);
    const char *half; /* or else what AVX2 has for each half of the vectors */
} intrinsics[] = {
    {"llvm.x86.avx512.vpdpbusd.", add_byte_products, NULL},
    {"llvm.x86.avx512bf16.dpbf16ps.", add_bf16_products, NULL},
    {"llvm.x86.avx512.mask.scalef.", scale_by_power, NULL},
    {"llvm.x86.avx512.pmaddubs.w.512", NULL, "llvm.x86.avx2.pmadd.ub.sw"},
    {"llvm.x86.avx512.mask.cvtps2dq.512", round_to_words, NULL},
    {"llvm.x86.avx512.packssdw.512", NULL, "llvm.x86.avx2.packssdw"},
    {"llvm.x86.avx512.packsswb.512", NULL, "llvm.x86.avx2.packsswb"},
    {"llvm.x86.avx512.packuswb.512", NULL, "llvm.x86.avx2.packuswb"},
    {"llvm.x86.avx512.pshuf.b.512", NULL, "llvm.x86.avx2.pshuf.b"},
    {"llvm.x86.avx512.pmaddw.d.512", NULL, "llvm.x86.avx2.pmadd.wd"},
};

static void define_intrinsic(Builder builder, LLVMValueRef declaration, const char *name) {
    size_t row = 0;
    while (strncmp(name, intrinsics[row].prefix, strlen(intrinsics[row].prefix)) != 0) {
        if (++row == sizeof intrinsics / sizeof *intrinsics) {
            fprintf(stderr, "%s has no definition of %s\n", __FILE__, name);
            abort();
        }
    }
    LLVMModuleRef module = LLVMGetGlobalParent(declaration);
    LLVMValueRef function =
        LLVMAddFunction(module, name + strlen("llvm."), LLVMGlobalGetValueType(declaration));
    LLVMSetLinkage(function, LLVMInternalLinkage);
    LLVMReplaceAllUsesWith(declaration, function);
    LLVMPositionBuilderAtEnd(
        builder, LLVMAppendBasicBlockInContext(LLVMGetModuleContext(module), function, ""));
    Vector arguments[MOST_ARGUMENTS] = {0};
    LLVMGetParams(function, arguments);
    LLVMBuildRet(builder, intrinsics[row].define
                              ? intrinsics[row].define(builder, arguments)
                              : call_on_halves(builder, intrinsics[row].half, arguments,
                                               LLVMCountParams(function)));
}

/* What a line of assembly gives, or NULL if it may stay. The CPU claims to have everything. */
static LLVMValueRef replace_assembly(Builder builder, LLVMValueRef use, const char *text) {
    LLVMTypeRef type = LLVMTypeOf(use);
    if (!strcmp(text, "xgetbv"))
        return LLVMConstAllOnes(type);
    if (!strcmp(text, "cpuid")) {
        LLVMValueRef all = LLVMConstAllOnes(LLVMStructGetTypeAtIndex(type, 0));
        return LLVMConstNamedStruct(type, (LLVMValueRef[]){all, all, all, all}, 4);
    }
    if (!strncmp(text, "vpadd", strlen("vpadd")))
        return LLVMBuildAdd(builder, LLVMGetOperand(use, 0), LLVMGetOperand(use, 1), "");
    return !*text && LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetOperand(use, 0) : NULL;
}

static void narrow_block(Builder builder, LLVMBasicBlockRef block) {
    for (LLVMValueRef use = LLVMGetFirstInstruction(block), next; use; use = next) {
        next = LLVMGetNextInstruction(use);
        if (!LLVMIsACallInst(use) || !LLVMIsAInlineAsm(LLVMGetCalledValue(use)))
            continue;
        LLVMPositionBuilderBefore(builder, use);
        LLVMValueRef value = replace_assembly(
            builder, use, LLVMGetInlineAsmAsmString(LLVMGetCalledValue(use), &(size_t){0}));
        if (value) {
            LLVMReplaceAllUsesWith(use, value);
            LLVMInstructionEraseFromParent(use);
        }
    }
}

static void narrow_module(LLVMModuleRef module) {
    Builder builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(module));
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
         function = LLVMGetNextFunction(function)) {
        const char *name = LLVMGetValueName2(function, &(size_t){0});
        if (!strncmp(name, "llvm.x86.avx512", strlen("llvm.x86.avx512")))
            define_intrinsic(builder, function, name);
        if (LLVMIsDeclaration(function))
            continue;
        LLVMAddTargetDependentFunctionAttr(function, FEATURES, "+avx2,+fma,+f16c,+bmi2,+prfchw");
        for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
             block = LLVMGetNextBasicBlock(block))
            narrow_block(builder, block);
    }
    LLVMDisposeBuilder(builder);
}

#define LACKS(features, name) (strstr(features, "+" name) && !__builtin_cpu_supports(name))

static bool needs_emulation(LLVMModuleRef module) {
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
         function = LLVMGetNextFunction(function)) {
        LLVMAttributeRef attribute = LLVMGetStringAttributeAtIndex(
            function, LLVMAttributeFunctionIndex, FEATURES, strlen(FEATURES));
        const char *used = attribute ? LLVMGetStringAttributeValue(attribute, &(unsigned){0}) : "";
        if (used && (LACKS(used, "avx512f") || LACKS(used, "avx512vnni") ||
                     LACKS(used, "avx512bf16") || LACKS(used, "avxvnni")))
            return true;
    }
    return false;
}

bool can_emulate_wide_cpus(void) {
    return __builtin_cpu_supports("avx2");
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
LLVMBool LLVMTargetMachineEmitToMemoryBuffer(LLVMTargetMachineRef machine, LLVMModuleRef module,
                                             LLVMCodeGenFileType type, char **message,
                                             LLVMMemoryBufferRef *output) {
    __typeof__(LLVMTargetMachineEmitToMemoryBuffer) *emit = dlsym(RTLD_NEXT, __func__);
    if (type == LLVMObjectFile && needs_emulation(module)) {
        LLVMModuleRef copy = LLVMCloneModule(module);
        LLVMBool has_failed = emit(machine, copy, type, message, output);
        LLVMDisposeModule(copy);
        if (has_failed)
            return true;
        LLVMDisposeMemoryBuffer(*output);
        narrow_module(module);
    }
    return emit(machine, module, type, message, output);
}

#endif
