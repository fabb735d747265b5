/* Arithmetic on the i64 values that count rows, columns and tiles. Constants fold. */
#pragma once

#include "codegen/builder/code.h"

static inline LLVMValueRef int_add(Code *code, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildAdd(code->builder, a, b, "");
}

static inline LLVMValueRef int_sub(Code *code, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildSub(code->builder, a, b, "");
}

static inline LLVMValueRef int_mul(Code *code, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildMul(code->builder, a, b, "");
}

static inline LLVMValueRef int_offset(Code *code, LLVMValueRef a, int64_t amount) {
    return amount == 0 ? a : int_add(code, a, code_int(code, amount));
}

static inline LLVMValueRef int_scale(Code *code, LLVMValueRef a, int64_t factor) {
    return factor == 1 ? a : int_mul(code, a, code_int(code, factor));
}

/* Operands are at least 0. A divisor of 0, which only an empty problem has, counts as 1. */
static inline LLVMValueRef int_div(Code *code, LLVMValueRef a, LLVMValueRef b) {
    LLVMValueRef is_zero = LLVMBuildIsNull(code->builder, b, "");
    LLVMValueRef divisor = LLVMBuildSelect(code->builder, is_zero, code_int(code, 1), b, "");
    return LLVMBuildUDiv(code->builder, a, divisor, "");
}

static inline LLVMValueRef int_ceildiv(Code *code, LLVMValueRef a, LLVMValueRef b) {
    return int_div(code, int_offset(code, int_add(code, a, b), -1), b);
}

/* Divides `*position` by the extent, and gives the remainder. */
static inline LLVMValueRef int_peel(Code *code, LLVMValueRef *position, LLVMValueRef extent) {
    LLVMValueRef whole = *position;
    *position = int_div(code, whole, extent);
    return int_sub(code, whole, int_mul(code, *position, extent));
}

/* Signed. */
static inline LLVMValueRef int_less(Code *code, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildICmp(code->builder, LLVMIntSLT, a, b, "");
}

static inline LLVMValueRef int_equal(Code *code, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildICmp(code->builder, LLVMIntEQ, a, b, "");
}

/* 0 <= position < extent */
static inline LLVMValueRef int_within(Code *code, LLVMValueRef position, LLVMValueRef extent) {
    return LLVMBuildICmp(code->builder, LLVMIntULT, position, extent, "");
}

static inline LLVMValueRef code_select(Code *code, LLVMValueRef condition, LLVMValueRef a,
                                       LLVMValueRef b) {
    return LLVMBuildSelect(code->builder, condition, a, b, "");
}

/* The address `index * stride` elements after `pointer`. */
static inline LLVMValueRef code_step(Code *code, DType dtype, LLVMValueRef pointer,
                                     LLVMValueRef index, LLVMValueRef stride) {
    return code_element(code, dtype, pointer, int_mul(code, index, stride));
}

static inline LLVMValueRef code_advance(Code *code, DType dtype, LLVMValueRef pointer,
                                        int64_t elements) {
    return code_element(code, dtype, pointer, code_int(code, elements));
}

/* Counts from 0 to `count`; closed by loop_end. */
static inline LLVMValueRef loop_count(Code *code, LLVMValueRef count) {
    return loop_begin(code, code_int(code, 0), count, 1);
}
