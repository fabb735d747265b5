/* prim::cast. f16 and bf16 are converted inline, because LLVM would call compiler-rt for them. */
#include "codegen/math/lane_math.h"

enum {
    F32_INFINITY = 0x7f800000,
    F16_NAN = 0x7e00,
    BF16_NAN = 0x7fc0,
    F16_DROPPED_BITS = 13,
    F16_BIAS_CHANGE = (127 - 15) << 23,
};

static Lane with_integer(const LaneMath *math, LLVMOpcode opcode, Lane bits, int64_t operand) {
    return LLVMBuildBinOp(math->builder, opcode, bits, lane_integer(math, operand), "");
}

static LLVMTypeRef half_type(const LaneMath *math, Lane model) {
    LLVMTypeRef half = LLVMHalfTypeInContext(math->code->context);
    return lane_count(model) == 1 ? half : LLVMVectorType(half, lane_count(model));
}

static Lane extend_f16(const LaneMath *math, Lane x) {
    LLVMBuilderRef builder = math->builder;
    if (math->code->target->has_half_casts)
        return LLVMBuildFPExt(builder, LLVMBuildBitCast(builder, x, half_type(math, x), ""),
                              math->real, "");
    Lane bits = LLVMBuildSExt(builder, x, math->integer, "");
    Lane magnitude = with_integer(math, LLVMAnd, bits, 0x7fff);
    Lane placed = with_integer(math, LLVMShl, magnitude, F16_DROPPED_BITS);
    Lane normal = lane_from_bits(math, with_integer(math, LLVMAdd, placed, F16_BIAS_CHANGE));
    Lane special = lane_from_bits(math, with_integer(math, LLVMOr, placed, F32_INFINITY));
    Lane subnormal = lane_scale(math, LLVMBuildSIToFP(builder, magnitude, math->real, ""), 0x1p-24);
    Lane result = lane_select(math, lane_is(math, normal, LLVMRealOLT, 0x1p-14), subnormal, normal);
    result = lane_select(math, lane_is(math, normal, LLVMRealOGE, 0x1p16), special, result);
    return lane_copysign(math, result, lane_from_bits(math, bits));
}

/* Shifts right, rounding to even. */
static Lane drop_bits(const LaneMath *math, Lane bits, int count) {
    Lane is_odd = with_integer(math, LLVMAnd, with_integer(math, LLVMLShr, bits, count), 1);
    Lane nudged = with_integer(math, LLVMAdd, bits, (1 << (count - 1)) - 1);
    return with_integer(math, LLVMLShr, LLVMBuildAdd(math->builder, nudged, is_odd, ""), count);
}

static Lane round_to_f16(const LaneMath *math, Lane x, LLVMTypeRef type) {
    LLVMBuilderRef builder = math->builder;
    if (math->code->target->has_half_casts)
        return LLVMBuildBitCast(builder, LLVMBuildFPTrunc(builder, x, half_type(math, x), ""), type,
                                "");
    Lane magnitude = lane_at_most(math, lane_abs(math, x), 0x1p16);
    Lane rebiased = with_integer(math, LLVMSub, lane_bits(math, magnitude), F16_BIAS_CHANGE);
    Lane normal = drop_bits(math, rebiased, F16_DROPPED_BITS);
    /* The last place of 0.5 is that of a subnormal f16, so the addition does the rounding. */
    Lane subnormal =
        with_integer(math, LLVMAnd, lane_bits(math, lane_offset(math, magnitude, 0.5)), 0x7ff);
    Lane bits =
        lane_select(math, lane_is(math, magnitude, LLVMRealOLT, 0x1p-14), subnormal, normal);
    bits = lane_select(math, lane_is(math, x, LLVMRealUNO, 0), lane_integer(math, F16_NAN), bits);
    Lane upper = with_integer(math, LLVMLShr, lane_bits(math, x), 16);
    Lane sign = with_integer(math, LLVMAnd, upper, 0x8000);
    return LLVMBuildTrunc(builder, LLVMBuildOr(builder, bits, sign, ""), type, "");
}

static Lane extend_bf16(const LaneMath *math, Lane x) {
    Lane bits = LLVMBuildZExt(math->builder, x, math->integer, "");
    return lane_from_bits(math, with_integer(math, LLVMShl, bits, 16));
}

static Lane round_to_bf16(const LaneMath *math, Lane x, LLVMTypeRef type) {
    Lane rounded = drop_bits(math, lane_bits(math, x), 16);
    Lane is_nan = lane_is(math, x, LLVMRealUNO, 0);
    return LLVMBuildTrunc(
        math->builder, lane_select(math, is_nan, lane_integer(math, BF16_NAN), rounded), type, "");
}

/* The low bits of a float in the range of i64. Few CPUs convert vectors to 64 bits, so this takes
 * the multiples of 2^32 off first. */
static Lane to_low_bits(const LaneMath *math, Lane x, LLVMTypeRef type) {
    if (math->format->bits == 64)
        x = lane_trunc(math, x);
    Lane turns = lane_round(math, lane_scale(math, x, 0x1p-32));
    Lane rest = lane_fma(math, turns, lane_real(math, -0x1p32), x);
    Lane fits = lane_is(math, rest, LLVMRealOLT, 0x1p31);
    rest = lane_select(math, fits, rest, lane_real(math, -0x1p31));
    LLVMTypeRef word = lanes_type(math->code, DTYPE_I32, lane_count(x));
    return LLVMBuildIntCast2(math->builder, LLVMBuildFPToSI(math->builder, rest, word, ""), type,
                             true, "");
}

/* An f32 of 2^31 or more has no bit in the lowest byte, until it saturates at 2^63. */
static Lane f32_to_byte(const LaneMath *math, Lane x, LLVMTypeRef type) {
    Lane is_small = lane_is(math, lane_abs(math, x), LLVMRealOLT, 0x1p31);
    Lane small = lane_select(math, is_small, x, lane_real(math, 0));
    Lane whole = LLVMBuildFPToSI(math->builder, small, math->integer, "");
    Lane saturated =
        LLVMBuildSExt(math->builder, lane_is(math, x, LLVMRealOGE, 0x1p63), math->integer, "");
    return LLVMBuildTrunc(math->builder, LLVMBuildOr(math->builder, whole, saturated, ""), type,
                          "");
}

/* Written out, because LLVM converts a vector one lane at a time when it is asked to saturate. */
static Lane float_to_integer(const LaneMath *math, Lane x, DType to, LLVMTypeRef type) {
    if (math->format->bits == 32 && dtype_size(to) == 1)
        return f32_to_byte(math, x, type);
    LLVMBuilderRef builder = math->builder;
    Lane is_positive = lane_is(math, x, LLVMRealOGT, 0);
    Lane outside = LLVMBuildSExt(builder, is_positive, type, "");
    if (to == DTYPE_U64) {
        Lane fits = LLVMBuildAnd(builder, is_positive, lane_is(math, x, LLVMRealOLT, 0x1p64), "");
        return lane_select(math, fits, LLVMBuildFPToUI(builder, x, type, ""), outside);
    }
    Lane fits = lane_is(math, lane_abs(math, x), LLVMRealOLT, 0x1p63);
    if (to != DTYPE_I64)
        return lane_select(math, fits, to_low_bits(math, x, type), outside);
    outside = LLVMBuildXor(builder, outside, integer_splat(math->code, type, INT64_MIN), "");
    outside = lane_select(math, lane_is(math, x, LLVMRealUNO, 0), LLVMConstNull(type), outside);
    return lane_select(math, fits, LLVMBuildFPToSI(builder, x, type, ""), outside);
}

static Lane cast_integer(LLVMBuilderRef builder, DType from, DType to, Lane x, LLVMTypeRef type) {
    if (to == DTYPE_BOOL)
        return LLVMBuildIsNotNull(builder, x, "");
    if (!dtype_is_float(to))
        return LLVMBuildIntCast2(builder, x, type, dtype_is_signed(from), "");
    return LLVMBuildCast(builder, dtype_is_signed(from) ? LLVMSIToFP : LLVMUIToFP, x, type, "");
}

Lane emit_cast(Code *code, DType from, DType to, Lane x) {
    LLVMTypeRef type = lanes_type(code, to, lane_count(x));
    if (from == to)
        return x;
    if (!dtype_is_float(from))
        return cast_integer(code->builder, from, to, x, type);
    LaneMath math = lane_math(code, from == DTYPE_F64 ? &format_f64 : &format_f32, x);
    if (dtype_is_half(from))
        return from == DTYPE_F16 ? extend_f16(&math, x) : extend_bf16(&math, x);
    if (dtype_is_half(to))
        return to == DTYPE_F16 ? round_to_f16(&math, x, type) : round_to_bf16(&math, x, type);
    if (to == DTYPE_BOOL)
        return lane_is(&math, x, LLVMRealUNE, 0);
    if (dtype_is_float(to))
        return LLVMBuildFPCast(code->builder, x, type, "");
    return float_to_integer(&math, x, to, type);
}
