/* The table of elementwise primitives, and those of them that are a few instructions. */
#include "codegen/math/functions.h"

LLVMValueRef emit_multiply_add(Code *code, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c) {
    LLVMBuilderRef builder = code->builder;
    LLVMTypeRef type = LLVMTypeOf(a);
    bool is_vector = LLVMGetTypeKind(type) == LLVMVectorTypeKind;
    if (LLVMGetTypeKind(is_vector ? LLVMGetElementType(type) : type) == LLVMIntegerTypeKind)
        return LLVMBuildAdd(builder, LLVMBuildMul(builder, a, b, ""), c, "");
    if (code->target->has_fma)
        return code_intrinsic(code, "llvm.fma", &type, 1, ARGUMENTS(a, b, c));
    return LLVMBuildFAdd(builder, LLVMBuildFMul(builder, a, b, ""), c, "");
}

void accumulate_product(Code *code, LLVMValueRef sum, LLVMValueRef a, LLVMValueRef b) {
    local_set(code, sum, emit_multiply_add(code, a, b, local_get(code, sum)));
}

static Lane lane_sqrt(const LaneMath *math, Lane x) {
    return code_intrinsic(math->code, "llvm.sqrt", &math->real, 1, &x, 1);
}

/* The inner select is one instruction on x86, and the outer folds away if b is a constant. */
static Lane extreme(const LaneMath *math, LLVMRealPredicate beats, Lane a, Lane b) {
    Lane winner = lane_select(math, LLVMBuildFCmp(math->builder, beats, b, a, ""), b, a);
    return lane_select(math, lane_is(math, b, LLVMRealUNO, 0), b, winner);
}

static Lane lane_max(const LaneMath *math, Lane a, Lane b) {
    return extreme(math, LLVMRealOGT, a, b);
}

static Lane lane_min(const LaneMath *math, Lane a, Lane b) {
    return extreme(math, LLVMRealOLT, a, b);
}

typedef struct {
    Code *code;
    LLVMBuilderRef builder;
    LLVMTypeRef type;
    int bits;
    bool is_signed;
    Lane a;
    Lane b; /* NULL for a unary primitive */
} Integers;

static Lane integer_neg(const Integers *in) {
    return LLVMBuildNeg(in->builder, in->a, "");
}

static Lane integer_not(const Integers *in) {
    return LLVMBuildNot(in->builder, in->a, "");
}

static Lane integer_abs(const Integers *in) {
    if (!in->is_signed)
        return in->a;
    Lane no = LLVMConstNull(in->code->i1);
    return code_intrinsic(in->code, "llvm.abs", &in->type, 1, ARGUMENTS(in->a, no));
}

static Lane integer_extreme(const Integers *in, const char *intrinsic, LLVMOpcode for_bool) {
    if (in->bits == 1)
        return LLVMBuildBinOp(in->builder, for_bool, in->a, in->b, "");
    return code_intrinsic(in->code, intrinsic, &in->type, 1, ARGUMENTS(in->a, in->b));
}

static Lane integer_max(const Integers *in) {
    return integer_extreme(in, in->is_signed ? "llvm.smax" : "llvm.umax", LLVMOr);
}

static Lane integer_min(const Integers *in) {
    return integer_extreme(in, in->is_signed ? "llvm.smin" : "llvm.umin", LLVMAnd);
}

static Lane second_is(const Integers *in, LLVMIntPredicate predicate, int64_t value) {
    return LLVMBuildICmp(in->builder, predicate, in->b, integer_splat(in->code, in->type, value),
                         "");
}

/* The divisor, with 1 in place of those that can trap: 0 and -1. */
static Lane safe_divisor(const Integers *in) {
    Lane traps = second_is(in, LLVMIntEQ, 0);
    if (in->is_signed)
        traps = LLVMBuildOr(in->builder, traps, second_is(in, LLVMIntEQ, -1), "");
    return LLVMBuildSelect(in->builder, traps, integer_splat(in->code, in->type, 1), in->b, "");
}

static Lane integer_div(const Integers *in) {
    LLVMOpcode opcode = in->is_signed ? LLVMSDiv : LLVMUDiv;
    Lane quotient = LLVMBuildBinOp(in->builder, opcode, in->a, safe_divisor(in), "");
    if (in->is_signed) {
        Lane negated = integer_neg(in);
        quotient =
            LLVMBuildSelect(in->builder, second_is(in, LLVMIntEQ, -1), negated, quotient, "");
    }
    return LLVMBuildSelect(in->builder, second_is(in, LLVMIntEQ, 0), LLVMConstNull(in->type),
                           quotient, "");
}

static Lane integer_rem(const Integers *in) {
    LLVMOpcode opcode = in->is_signed ? LLVMSRem : LLVMURem;
    return LLVMBuildBinOp(in->builder, opcode, in->a, safe_divisor(in), "");
}

static Lane shift_in_zeros(const Integers *in, LLVMOpcode opcode) {
    Lane shifted = LLVMBuildBinOp(in->builder, opcode, in->a, in->b, "");
    return LLVMBuildSelect(in->builder, second_is(in, LLVMIntULT, in->bits), shifted,
                           LLVMConstNull(in->type), "");
}

static Lane shift_left(const Integers *in) {
    return shift_in_zeros(in, LLVMShl);
}

static Lane shift_right(const Integers *in) {
    if (!in->is_signed)
        return shift_in_zeros(in, LLVMLShr);
    Lane count = LLVMBuildSelect(in->builder, second_is(in, LLVMIntULT, in->bits), in->b,
                                 integer_splat(in->code, in->type, in->bits - 1), "");
    return LLVMBuildAShr(in->builder, in->a, count, "");
}

/* A row says how a primitive works on floats and on integers, and leaves the rest zero. */
typedef struct {
    Lane (*unary)(const LaneMath *math, Lane x);
    Lane (*binary)(const LaneMath *math, Lane a, Lane b);
    Lane (*integer)(const Integers *in);
    LLVMOpcode opcode; /* in place of `integer` */
    struct {
        LLVMRealPredicate real;
        LLVMIntPredicate with_sign;
        LLVMIntPredicate without_sign;
    } comparison;
} Rule;

static const Rule rules[BUILTIN_SYMBOL_COUNT] = {
    [PRIM_neg] = {.unary = lane_neg, .integer = integer_neg},
    [PRIM_abs] = {.unary = lane_abs, .integer = integer_abs},
    [PRIM_sqrt] = {.unary = lane_sqrt},
    [PRIM_exp] = {.unary = lane_exp},
    [PRIM_expm1] = {.unary = lane_expm1},
    [PRIM_log] = {.unary = lane_log},
    [PRIM_log1p] = {.unary = lane_log1p},
    [PRIM_tanh] = {.unary = lane_tanh},
    [PRIM_erf] = {.unary = lane_erf},
    [PRIM_erfc] = {.unary = lane_erfc},
    [PRIM_sin] = {.unary = lane_sin},
    [PRIM_cos] = {.unary = lane_cos},
    [PRIM_floor] = {.unary = lane_floor},
    [PRIM_trunc] = {.unary = lane_trunc},
    [PRIM_round] = {.unary = lane_round},
    [PRIM_bit_not] = {.integer = integer_not},
    [PRIM_add] = {.binary = lane_add, .opcode = LLVMAdd},
    [PRIM_sub] = {.binary = lane_sub, .opcode = LLVMSub},
    [PRIM_mul] = {.binary = lane_mul, .opcode = LLVMMul},
    [PRIM_div] = {.binary = lane_div, .integer = integer_div},
    [PRIM_rem] = {.binary = lane_fmod, .integer = integer_rem},
    [PRIM_pow] = {.binary = lane_pow},
    [PRIM_atan2] = {.binary = lane_atan2},
    [PRIM_max] = {.binary = lane_max, .integer = integer_max},
    [PRIM_min] = {.binary = lane_min, .integer = integer_min},
    [PRIM_bit_and] = {.opcode = LLVMAnd},
    [PRIM_bit_or] = {.opcode = LLVMOr},
    [PRIM_bit_xor] = {.opcode = LLVMXor},
    [PRIM_shift_left] = {.integer = shift_left},
    [PRIM_shift_right] = {.integer = shift_right},
    [PRIM_eq] = {.comparison = {LLVMRealOEQ, LLVMIntEQ, LLVMIntEQ}},
    [PRIM_ne] = {.comparison = {LLVMRealUNE, LLVMIntNE, LLVMIntNE}},
    [PRIM_lt] = {.comparison = {LLVMRealOLT, LLVMIntSLT, LLVMIntULT}},
    [PRIM_le] = {.comparison = {LLVMRealOLE, LLVMIntSLE, LLVMIntULE}},
};

/* These two give NULL if the rule does not cover the dtype. */
static Lane apply_to_floats(Code *code, const Rule *rule, DType dtype, const Lane *operands) {
    LaneMath math = lane_math(code, dtype == DTYPE_F32 ? &format_f32 : &format_f64, operands[0]);
    if (rule->comparison.real)
        return LLVMBuildFCmp(math.builder, rule->comparison.real, operands[0], operands[1], "");
    if (rule->unary)
        return rule->unary(&math, operands[0]);
    return rule->binary ? rule->binary(&math, operands[0], operands[1]) : NULL;
}

static Lane apply_to_integers(Code *code, Symbol op, DType dtype, const Lane *operands) {
    const Rule *rule = &rules[op];
    Integers in = {
        .code = code,
        .builder = code->builder,
        .type = LLVMTypeOf(operands[0]),
        .bits = dtype == DTYPE_BOOL ? 1 : 8 * (int)dtype_size(dtype),
        .is_signed = dtype_is_signed(dtype),
        .a = operands[0],
        .b = rule->unary || op == PRIM_bit_not ? NULL : operands[1],
    };
    if (rule->comparison.real) {
        LLVMIntPredicate predicate =
            in.is_signed ? rule->comparison.with_sign : rule->comparison.without_sign;
        return LLVMBuildICmp(in.builder, predicate, in.a, in.b, "");
    }
    if (rule->opcode)
        return LLVMBuildBinOp(in.builder, rule->opcode, in.a, in.b, "");
    return rule->integer ? rule->integer(&in) : NULL;
}

LLVMValueRef emit_elementwise(Code *code, Symbol op, DType from, DType to,
                              const LLVMValueRef *operands) {
    if (op == PRIM_select)
        return LLVMBuildSelect(code->builder, operands[0], operands[1], operands[2], "");
    if (op == PRIM_cast)
        return emit_cast(code, from, to, operands[0]);
    if (op == PRIM_bitcast)
        return LLVMBuildBitCast(code->builder, operands[0],
                                lanes_type(code, to, lane_count(operands[0])), "");
    Lane result = NULL;
    if (op < BUILTIN_SYMBOL_COUNT && dtype_info(from)->computes)
        result = dtype_is_float(from) ? apply_to_floats(code, &rules[op], from, operands)
                                      : apply_to_integers(code, op, from, operands);
    if (!result)
        fail(ERROR_INTERNAL, "%s has no lowering for %s", symbol_text(op), dtype_name(from));
    return result;
}

LLVMValueRef emit_binary(Code *code, Symbol op, DType dtype, LLVMValueRef a, LLVMValueRef b) {
    LLVMValueRef operands[] = {splat_like(code, a, b), splat_like(code, b, a)};
    return emit_elementwise(code, op, dtype, dtype, operands);
}
