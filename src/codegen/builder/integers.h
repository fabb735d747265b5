/* Arithmetic on indices, which are i64. Constants fold, and a scalar beside a vector is splat. */
#pragma once

#include "codegen/builder/lanes.h"

/* [begin, end) */
typedef struct {
    LLVMValueRef begin;
    LLVMValueRef end;
} Span;

static inline LLVMValueRef code_int(const Code *code, int64_t value) {
    return LLVMConstInt(code->i64, (uint64_t)value, true);
}

static inline LLVMValueRef code_i32(const Code *code, int64_t value) {
    return LLVMConstInt(code->i32, (uint64_t)value, true);
}

/* An i64 as the platform's size_t. */
static inline LLVMValueRef to_size_t(Code *code, LLVMValueRef value) {
    return LLVMBuildTruncOrBitCast(code->builder, value,
                                   lanes_type(code, code->target->platform.size_dtype, 1), "");
}

static inline LLVMValueRef int_binary(Code *code, LLVMOpcode opcode, LLVMValueRef a,
                                      LLVMValueRef b) {
    return LLVMBuildBinOp(code->builder, opcode, splat_like(code, a, b), splat_like(code, b, a),
                          "");
}

static inline LLVMValueRef int_add(Code *code, LLVMValueRef a, LLVMValueRef b) {
    return int_binary(code, LLVMAdd, a, b);
}

static inline LLVMValueRef int_sub(Code *code, LLVMValueRef a, LLVMValueRef b) {
    return int_binary(code, LLVMSub, a, b);
}

static inline LLVMValueRef int_mul(Code *code, LLVMValueRef a, LLVMValueRef b) {
    return int_binary(code, LLVMMul, a, b);
}

static inline LLVMValueRef int_and(Code *code, LLVMValueRef a, LLVMValueRef b) {
    return int_binary(code, LLVMAnd, a, b);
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

static inline LLVMValueRef int_compare(Code *code, LLVMIntPredicate predicate, LLVMValueRef a,
                                       LLVMValueRef b) {
    return LLVMBuildICmp(code->builder, predicate, splat_like(code, a, b), splat_like(code, b, a),
                         "");
}

/* Signed, as are int_min and int_max. */
static inline LLVMValueRef int_less(Code *code, LLVMValueRef a, LLVMValueRef b) {
    return int_compare(code, LLVMIntSLT, a, b);
}

static inline LLVMValueRef int_equal(Code *code, LLVMValueRef a, LLVMValueRef b) {
    return int_compare(code, LLVMIntEQ, a, b);
}

/* 0 <= position < extent */
static inline LLVMValueRef int_within(Code *code, LLVMValueRef position, LLVMValueRef extent) {
    return int_compare(code, LLVMIntULT, position, extent);
}

static inline LLVMValueRef code_select(Code *code, LLVMValueRef condition, LLVMValueRef a,
                                       LLVMValueRef b) {
    return LLVMBuildSelect(code->builder, condition, a, b, "");
}

static inline LLVMValueRef int_min(Code *code, LLVMValueRef a, LLVMValueRef b) {
    return code_select(code, int_less(code, a, b), a, b);
}

static inline LLVMValueRef int_max(Code *code, LLVMValueRef a, LLVMValueRef b) {
    return code_select(code, int_compare(code, LLVMIntSGT, a, b), a, b);
}

/* The part of a span within `size` units from `origin`, counted from there. */
static inline Span span_within(Code *code, Span span, LLVMValueRef origin, LLVMValueRef size) {
    return (Span){int_max(code, int_sub(code, span.begin, origin), code_int(code, 0)),
                  int_min(code, int_sub(code, span.end, origin), size)};
}
