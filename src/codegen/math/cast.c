/* prim::cast. Halves are converted inline, because LLVM would call compiler-rt for them. */
#include "codegen/math/lanes.h"

enum {
    F32_INFINITY = 0x7f800000,
    F16_NAN = 0x7e00,
    BF16_NAN = 0x7fc0,
    F16_DROPPED_BITS = 13,
    F16_BIAS_CHANGE = (127 - 15) << 23,
};

static Lane with_integer(const Lanes *lanes, LLVMOpcode opcode, Lane bits, int64_t operand) {
    return LLVMBuildBinOp(lanes->builder, opcode, bits, lane_integer(lanes, operand), "");
}

static LLVMTypeRef half_type(const Lanes *lanes, Lane model) {
    return type_like(LLVMHalfTypeInContext(LLVMGetTypeContext(lanes->real)), model);
}

static Lane widen_f16(const Lanes *lanes, Lane x) {
    LLVMBuilderRef builder = lanes->builder;
    if (lanes->emitter->target->has_half_casts)
        return LLVMBuildFPExt(builder, LLVMBuildBitCast(builder, x, half_type(lanes, x), ""),
                              lanes->real, "");
    Lane bits = LLVMBuildSExt(builder, x, lanes->integer, "");
    Lane magnitude = with_integer(lanes, LLVMAnd, bits, 0x7fff);
    Lane placed = with_integer(lanes, LLVMShl, magnitude, F16_DROPPED_BITS);
    Lane normal = lane_from_bits(lanes, with_integer(lanes, LLVMAdd, placed, F16_BIAS_CHANGE));
    Lane special = lane_from_bits(lanes, with_integer(lanes, LLVMOr, placed, F32_INFINITY));
    Lane subnormal =
        lane_scale(lanes, LLVMBuildSIToFP(builder, magnitude, lanes->real, ""), 0x1p-24);
    Lane result =
        lane_select(lanes, lane_is(lanes, normal, LLVMRealOLT, 0x1p-14), subnormal, normal);
    result = lane_select(lanes, lane_is(lanes, normal, LLVMRealOGE, 0x1p16), special, result);
    return lane_copysign(lanes, result, lane_from_bits(lanes, bits));
}

/* Shifts right, rounding to even. */
static Lane drop_bits(const Lanes *lanes, Lane bits, int count) {
    Lane is_odd = with_integer(lanes, LLVMAnd, with_integer(lanes, LLVMLShr, bits, count), 1);
    Lane nudged = with_integer(lanes, LLVMAdd, bits, (1 << (count - 1)) - 1);
    return with_integer(lanes, LLVMLShr, LLVMBuildAdd(lanes->builder, nudged, is_odd, ""), count);
}

static Lane narrow_f16(const Lanes *lanes, Lane x, LLVMTypeRef type) {
    LLVMBuilderRef builder = lanes->builder;
    if (lanes->emitter->target->has_half_casts)
        return LLVMBuildBitCast(builder, LLVMBuildFPTrunc(builder, x, half_type(lanes, x), ""),
                                type, "");
    Lane magnitude = lane_at_most(lanes, lane_abs(lanes, x), 0x1p16);
    Lane rebiased = with_integer(lanes, LLVMSub, lane_bits(lanes, magnitude), F16_BIAS_CHANGE);
    Lane normal = drop_bits(lanes, rebiased, F16_DROPPED_BITS);
    /* The last place of 0.5 is that of a subnormal half, so the addition does the rounding. */
    Lane subnormal =
        with_integer(lanes, LLVMAnd, lane_bits(lanes, lane_offset(lanes, magnitude, 0.5)), 0x7ff);
    Lane bits =
        lane_select(lanes, lane_is(lanes, magnitude, LLVMRealOLT, 0x1p-14), subnormal, normal);
    bits =
        lane_select(lanes, lane_is(lanes, x, LLVMRealUNO, 0), lane_integer(lanes, F16_NAN), bits);
    Lane upper = with_integer(lanes, LLVMLShr, lane_bits(lanes, x), 16);
    Lane sign = with_integer(lanes, LLVMAnd, upper, 0x8000);
    return LLVMBuildTrunc(builder, LLVMBuildOr(builder, bits, sign, ""), type, "");
}

static Lane widen_bf16(const Lanes *lanes, Lane x) {
    Lane bits = LLVMBuildZExt(lanes->builder, x, lanes->integer, "");
    return lane_from_bits(lanes, with_integer(lanes, LLVMShl, bits, 16));
}

static Lane narrow_bf16(const Lanes *lanes, Lane x, LLVMTypeRef type) {
    Lane rounded = drop_bits(lanes, lane_bits(lanes, x), 16);
    Lane is_nan = lane_is(lanes, x, LLVMRealUNO, 0);
    return LLVMBuildTrunc(lanes->builder,
                          lane_select(lanes, is_nan, lane_integer(lanes, BF16_NAN), rounded), type,
                          "");
}

/* The low bits of a float in the range of i64. Few CPUs convert vectors to 64 bits, so this takes
 * the multiples of 2^32 off first. */
static Lane to_low_bits(const Lanes *lanes, Lane x, LLVMTypeRef type) {
    if (lanes->format->bits == 64)
        x = lane_trunc(lanes, x);
    Lane turns = lane_round(lanes, lane_scale(lanes, x, 0x1p-32));
    Lane rest = lane_fma(lanes, turns, lane_real(lanes, -0x1p32), x);
    Lane fits = lane_is(lanes, rest, LLVMRealOLT, 0x1p31);
    rest = lane_select(lanes, fits, rest, lane_real(lanes, -0x1p31));
    LLVMTypeRef word = type_like(LLVMInt32TypeInContext(LLVMGetTypeContext(type)), x);
    return LLVMBuildIntCast2(lanes->builder, LLVMBuildFPToSI(lanes->builder, rest, word, ""), type,
                             true, "");
}

/* Written out, because LLVM converts a vector one lane at a time when it is asked to saturate. */
static Lane float_to_integer(const Lanes *lanes, Lane x, DType to, LLVMTypeRef type) {
    LLVMBuilderRef builder = lanes->builder;
    Lane is_positive = lane_is(lanes, x, LLVMRealOGT, 0);
    Lane outside = LLVMBuildSExt(builder, is_positive, type, "");
    if (to == DTYPE_U64) {
        Lane fits = LLVMBuildAnd(builder, is_positive, lane_is(lanes, x, LLVMRealOLT, 0x1p64), "");
        return lane_select(lanes, fits, LLVMBuildFPToUI(builder, x, type, ""), outside);
    }
    Lane fits = lane_is(lanes, lane_abs(lanes, x), LLVMRealOLT, 0x1p63);
    if (to != DTYPE_I64)
        return lane_select(lanes, fits, to_low_bits(lanes, x, type), outside);
    outside = LLVMBuildXor(builder, outside, integer_splat(type, INT64_MIN), "");
    outside = lane_select(lanes, lane_is(lanes, x, LLVMRealUNO, 0), LLVMConstNull(type), outside);
    return lane_select(lanes, fits, LLVMBuildFPToSI(builder, x, type, ""), outside);
}

static Lane cast_integer(LLVMBuilderRef builder, DType from, DType to, Lane x, LLVMTypeRef type) {
    if (to == DTYPE_BOOL)
        return LLVMBuildIsNotNull(builder, x, "");
    if (!dtype_is_float(to))
        return LLVMBuildIntCast2(builder, x, type, dtype_is_signed(from), "");
    return LLVMBuildCast(builder, dtype_is_signed(from) ? LLVMSIToFP : LLVMUIToFP, x, type, "");
}

Lane emit_cast(const MathEmitter *emitter, DType from, DType to, Lane x) {
    LLVMTypeRef type = type_like(element_type(LLVMGetModuleContext(emitter->module), to), x);
    if (from == to)
        return x;
    if (!dtype_is_float(from))
        return cast_integer(emitter->builder, from, to, x, type);
    Lanes lanes = lanes_like(emitter, from == DTYPE_F64 ? &format_f64 : &format_f32, x);
    if (dtype_is_half(from))
        return from == DTYPE_F16 ? widen_f16(&lanes, x) : widen_bf16(&lanes, x);
    if (dtype_is_half(to))
        return to == DTYPE_F16 ? narrow_f16(&lanes, x, type) : narrow_bf16(&lanes, x, type);
    if (to == DTYPE_BOOL)
        return lane_is(&lanes, x, LLVMRealUNE, 0);
    if (dtype_is_float(to))
        return LLVMBuildFPCast(emitter->builder, x, type, "");
    return float_to_integer(&lanes, x, to, type);
}
