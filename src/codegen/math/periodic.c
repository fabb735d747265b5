/* sin, cos, atan2 and fmod. The arguments that a few multiplications cannot reduce go to libm. */
#include <math.h>

#include "codegen/math/functions.h"

/* r + r z P(z), z = r^2 */
static Lane odd_series(const LaneMath *math, Lane r, Coefficients coefficients) {
    Lane z = lane_mul(math, r, r);
    return lane_fma(math, lane_mul(math, r, z), lane_polynomial(math, z, coefficients), r);
}

/* x - n pi / 2. The f32 parts give exact products only in an FMA; the f64 parts always do. */
static Lane reduce_angle(const LaneMath *math, Lane x, Lane n) {
    if (math->format->bits == 64 || math->code->target->has_fma)
        return lane_reduce(math, x, n, math->format->half_pi);
    LaneMath wide = lane_math(math->code, &format_f64, x);
    x = LLVMBuildFPExt(math->builder, x, wide.real, "");
    n = LLVMBuildFPExt(math->builder, n, wide.real, "");
    return LLVMBuildFPTrunc(math->builder, lane_reduce(&wide, x, n, format_f64.half_pi), math->real,
                            "");
}

static Lane sin_or_cos(const LaneMath *math, Lane x, bool is_cos) {
    const FloatFormat *format = math->format;
    LLVMBuilderRef builder = math->builder;
    Lane magnitude = lane_abs(math, x);
    /* The low bits of `shifted` count quarter turns, of which a cosine is one ahead. */
    double shift = rounding_shift(format) + is_cos;
    Lane shifted = lane_fma(math, magnitude, lane_real(math, M_2_PI), lane_real(math, shift));
    Lane r = reduce_angle(math, magnitude, lane_offset(math, shifted, -shift));
    Lane z = lane_mul(math, r, r);
    Lane cosine = lane_fma(math, z, lane_polynomial(math, z, format->cos), lane_real(math, 1));
    Lane sine = odd_series(math, r, format->sin);

    Lane quarters = lane_bits(math, shifted);
    Lane is_odd = LLVMBuildShl(builder, quarters, lane_integer(math, format->bits - 1), "");
    Lane value = lane_select(math, lane_has_sign(math, is_odd), cosine, sine);
    Lane sign = LLVMBuildShl(builder, quarters, lane_integer(math, format->bits - 2), "");
    if (!is_cos)
        sign = LLVMBuildXor(builder, sign, lane_bits(math, x), "");
    sign = LLVMBuildAnd(builder, sign, lane_bits(math, lane_real(math, -0.0)), "");
    value = lane_from_bits(math, LLVMBuildXor(builder, lane_bits(math, value), sign, ""));

    Lane is_huge = lane_is(math, magnitude, LLVMRealOGT, format->angle_limit);
    return lane_libm_where(math, is_huge, value, is_cos ? "cos" : "sin", x, NULL);
}

Lane lane_sin(const LaneMath *math, Lane x) {
    return sin_or_cos(math, x, false);
}

Lane lane_cos(const LaneMath *math, Lane x) {
    return sin_or_cos(math, x, true);
}

/* Finds the angle in the first octant, and mirrors it. */
Lane lane_atan2(const LaneMath *math, Lane y, Lane x) {
    Lane height = lane_abs(math, y);
    Lane width = lane_abs(math, x);
    Lane is_steep = LLVMBuildFCmp(math->builder, LLVMRealOGT, height, width, "");
    Lane smaller = lane_select(math, is_steep, width, height);
    Lane larger = lane_select(math, is_steep, height, width);
    /* Equal sides may be two zeros or two infinities. */
    Lane is_diagonal = LLVMBuildFCmp(math->builder, LLVMRealOEQ, height, width, "");
    Lane diagonal =
        lane_select(math, lane_is(math, width, LLVMRealOEQ, 0), width, lane_real(math, 1));
    Lane slope = lane_select(math, is_diagonal, diagonal, lane_div(math, smaller, larger));

    Lane angle = odd_series(math, slope, math->format->atan);
    angle = lane_select(math, is_steep, lane_sub(math, lane_real(math, M_PI_2), angle), angle);
    Lane mirrored = lane_sub(math, lane_real(math, M_PI), angle);
    return lane_copysign(math, lane_select(math, lane_has_sign(math, x), mirrored, angle), y);
}

/* For f32 operands with a quotient below 2^28, every step in f64 is exact. */
/* The rounded quotient is right or one too large, and either way a multiply-add is exact. */
static Lane fused_fmod(const LaneMath *math, Lane a, Lane b) {
    Lane dividend = lane_abs(math, a);
    Lane divisor = lane_abs(math, b);
    Lane quotient = lane_trunc(math, lane_div(math, dividend, divisor));
    Lane rest = lane_fma(math, lane_neg(math, quotient), divisor, dividend);
    rest =
        lane_select(math, lane_is(math, rest, LLVMRealOLT, 0), lane_add(math, rest, divisor), rest);
    Lane is_rare = LLVMBuildOr(math->builder, lane_is(math, quotient, LLVMRealOGE, 0x1p52),
                               lane_is(math, divisor, LLVMRealOEQ, INFINITY), "");
    return lane_libm_where(math, is_rare, lane_copysign(math, rest, a), "fmod", a, b);
}

Lane lane_fmod(const LaneMath *math, Lane a, Lane b) {
    if (math->format->bits == 64)
        return math->code->target->has_fma ? fused_fmod(math, a, b) : lane_libm(math, "fmod", a, b);
    LLVMBuilderRef builder = math->builder;
    LaneMath wide = lane_math(math->code, &format_f64, a);
    Lane dividend = LLVMBuildFPExt(builder, a, wide.real, "");
    Lane divisor = LLVMBuildFPExt(builder, b, wide.real, "");
    Lane quotient = lane_trunc(&wide, lane_div(&wide, dividend, divisor));
    Lane rest = lane_fma(&wide, lane_neg(&wide, quotient), divisor, dividend);
    Lane result = lane_copysign(math, LLVMBuildFPTrunc(builder, rest, math->real, ""), a);
    Lane is_rare =
        LLVMBuildOr(builder, lane_is(&wide, lane_abs(&wide, quotient), LLVMRealOGE, 0x1p28),
                    lane_is(math, lane_abs(math, b), LLVMRealOEQ, INFINITY), "");
    return lane_libm_where(math, is_rare, result, "fmod", a, b);
}
