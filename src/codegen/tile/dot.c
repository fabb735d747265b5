#include "codegen/tile/dot.h"

#include <string.h>

enum { MOST_HALF_BYTES = 32 };

static int vector_bytes(LLVMValueRef vector) {
    LLVMTypeRef element = LLVMGetElementType(LLVMTypeOf(vector));
    bool is_integer = LLVMGetTypeKind(element) == LLVMIntegerTypeKind;
    return lane_count(vector) * (is_integer ? (int)LLVMGetIntTypeWidth(element) / 8 : 4);
}

static LLVMValueRef as_bytes(Code *code, LLVMValueRef vector) {
    return LLVMBuildBitCast(code->builder, vector, lanes_type(code, DTYPE_I8, vector_bytes(vector)),
                            "");
}

/* Calls the intrinsic, with each argument's bits taken as the type that it asks for. Those of Arm
 * are overloaded on their result and their operands. */
static LLVMValueRef call_intrinsic(Code *code, const Dot *dot, LLVMTypeRef result,
                                   LLVMValueRef *arguments, size_t count) {
    int bytes = vector_bytes(arguments[0]);
    const char *name = dot->intrinsics[bytes / 32];
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    LLVMTypeRef overloads[] = {result, LLVMTypeOf(arguments[count - 1])};
    if (dot->first == DTYPE_BF16)
        overloads[1] = LLVMVectorType(LLVMBFloatTypeInContext(code->context), bytes / 2);
    size_t overload_count = LLVMIntrinsicIsOverloaded(id) ? 2 : 0;
    LLVMTypeRef types[3];
    LLVMGetParamTypes(LLVMIntrinsicGetType(code->context, id, overloads, overload_count), types);
    for (size_t i = 0; i < count; i++)
        arguments[i] = LLVMBuildBitCast(code->builder, arguments[i], types[i], "");
    return code_intrinsic(code, name, overloads, overload_count, arguments, count);
}

LLVMValueRef keep_in_order(Code *code, LLVMValueRef vector) {
    const char *constraints =
        code->target->platform.architecture == ARCHITECTURE_X86_64 ? "=v,0" : "=w,0";
    return code_assembly(code, LLVMTypeOf(vector), "", constraints, &vector, 1);
}

/* On x86, in assembly: LLVM would regroup a chain of integer additions into a tree, and move the
 * sums from one register to another. A tile has none to spare for either. */
static LLVMValueRef add_in_place(Code *code, LLVMValueRef sum, LLVMValueRef term) {
    char suffix = vector_bytes(sum) == 2 * lane_count(sum) ? 'w' : 'd';
    const char *text = arena_format(
        code->arena, code->target->level >= 3 ? "vpadd%c $2, $0, $0" : "padd%c $2, $0", suffix);
    return code_assembly(code, LLVMTypeOf(sum), text, "=v,0,v", ARGUMENTS(sum, term));
}

LLVMValueRef emit_byte_pairs(Code *code, const Dot *dot, LLVMValueRef pairs, LLVMValueRef first,
                             LLVMValueRef second) {
    LLVMValueRef more = call_intrinsic(code, dot, NULL, ARGUMENTS(first, second));
    return pairs ? add_in_place(code, pairs, more) : more;
}

LLVMValueRef add_byte_pairs(Code *code, LLVMValueRef sum, LLVMValueRef pairs) {
    return emit_dot(code, dot_for_encoding(code->target, ENCODING_PAIRS), sum, pairs,
                    lanes_constant(code, DTYPE_I16, 1, lane_count(pairs)));
}

/* The bytes of `x`, negated where those of `signs` are negative. AVX-512 has masks for this. */
static LLVMValueRef with_signs(Code *code, LLVMValueRef x, LLVMValueRef signs) {
    static const char *const names[] = {"llvm.x86.ssse3.psign.b.128", "llvm.x86.avx2.psign.b"};
    if (lane_count(x) < 64)
        return code_intrinsic(code, names[lane_count(x) / 32], NULL, 0, ARGUMENTS(x, signs));
    return code_select(code, int_less(code, signs, LLVMConstNull(LLVMTypeOf(signs))),
                       LLVMBuildNeg(code->builder, x, ""), x);
}

/* The low or the high two bytes of each lane, in 16 bits each. */
static LLVMValueRef widen_half(Code *code, LLVMValueRef vector, int half) {
    int count = vector_bytes(vector) / 2;
    int picks[MOST_HALF_BYTES];
    for (int i = 0; i < count; i++)
        picks[i] = i / 2 * 4 + 2 * half + i % 2;
    return LLVMBuildSExt(code->builder,
                         lanes_shuffle(code, as_bytes(code, vector), NULL, picks, count),
                         lanes_type(code, DTYPE_I16, count), "");
}

static LLVMValueRef add_neighbours(Code *code, const Dot *dot, LLVMValueRef sum,
                                   LLVMValueRef products) {
    LLVMBuilderRef builder = code->builder;
    if (dot->intrinsics[0])
        return int_add(code, sum, call_intrinsic(code, dot, LLVMTypeOf(sum), &products, 1));
    LLVMValueRef words = LLVMBuildBitCast(builder, products, LLVMTypeOf(sum), "");
    LLVMValueRef half = code_i32(code, 16);
    LLVMValueRef low = int_binary(code, LLVMAShr, int_binary(code, LLVMShl, words, half), half);
    return int_add(code, sum, int_add(code, low, int_binary(code, LLVMAShr, words, half)));
}

LLVMValueRef emit_dot(Code *code, const Dot *dot, LLVMValueRef sum, LLVMValueRef first,
                      LLVMValueRef second) {
    first = as_bytes(code, first);
    second = as_bytes(code, second);
    LLVMTypeRef bytes = LLVMTypeOf(first);
    switch (dot->form) {
    case DOT_ACCUMULATES:
    case DOT_MATRIX:
        return call_intrinsic(code, dot, LLVMTypeOf(sum), ARGUMENTS(sum, first, second));
    case DOT_WORD_PAIRS:
        return add_in_place(code, sum, call_intrinsic(code, dot, NULL, ARGUMENTS(first, second)));
    case DOT_SIGNED_PAIRS:
        second = with_signs(code, second, first);
        first =
            code_intrinsic(code, "llvm.abs", &bytes, 1, ARGUMENTS(first, LLVMConstNull(code->i1)));
        return add_byte_pairs(code, sum, emit_byte_pairs(code, dot, NULL, first, second));
    case DOT_BYTE_PAIRS:
        return add_byte_pairs(code, sum, emit_byte_pairs(code, dot, NULL, first, second));
    case DOT_WIDENED_HALVES:
        break;
    }
    for (int half = 0; half < 2; half++)
        sum = add_neighbours(
            code, dot, sum,
            int_mul(code, widen_half(code, first, half), widen_half(code, second, half)));
    return sum;
}
