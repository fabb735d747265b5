/* sin, cos, atan2 and fmod. The arguments that a few multiplications cannot reduce go to libm. */
#include <math.h>

#include "codegen/math/lanes.h"

/* r + r z P(z), z = r^2 */
static Lane odd_series(const Lanes *lanes, Lane r, Numbers coefficients) {
    Lane z = lane_mul(lanes, r, r);
    return lane_fma(lanes, lane_mul(lanes, r, z), lane_polynomial(lanes, z, coefficients), r);
}

/* x - n pi / 2. The f32 parts give exact products only in an FMA; the f64 parts always do. */
static Lane reduce_angle(const Lanes *lanes, Lane x, Lane n) {
    if (lanes->format->bits == 64 || lanes->emitter->target->has_fma)
        return lane_reduce(lanes, x, n, lanes->format->half_pi);
    Lanes wide = lanes_like(lanes->emitter, &format_f64, x);
    x = LLVMBuildFPExt(lanes->builder, x, wide.real, "");
    n = LLVMBuildFPExt(lanes->builder, n, wide.real, "");
    return LLVMBuildFPTrunc(lanes->builder, lane_reduce(&wide, x, n, format_f64.half_pi),
                            lanes->real, "");
}

static Lane sin_or_cos(const Lanes *lanes, Lane x, bool is_cos) {
    const Format *format = lanes->format;
    LLVMBuilderRef builder = lanes->builder;
    Lane magnitude = lane_abs(lanes, x);
    /* The low bits of `shifted` count quarter turns, of which a cosine is one ahead. */
    double shift = rounding_shift(format) + is_cos;
    Lane shifted = lane_fma(lanes, magnitude, lane_real(lanes, M_2_PI), lane_real(lanes, shift));
    Lane r = reduce_angle(lanes, magnitude, lane_offset(lanes, shifted, -shift));
    Lane z = lane_mul(lanes, r, r);
    Lane cosine = lane_fma(lanes, z, lane_polynomial(lanes, z, format->cos), lane_real(lanes, 1));
    Lane sine = odd_series(lanes, r, format->sin);

    Lane quarters = lane_bits(lanes, shifted);
    Lane is_odd = LLVMBuildShl(builder, quarters, lane_integer(lanes, format->bits - 1), "");
    Lane value = lane_select(lanes, lane_has_sign(lanes, is_odd), cosine, sine);
    Lane sign = LLVMBuildShl(builder, quarters, lane_integer(lanes, format->bits - 2), "");
    if (!is_cos)
        sign = LLVMBuildXor(builder, sign, lane_bits(lanes, x), "");
    sign = LLVMBuildAnd(builder, sign, lane_bits(lanes, lane_real(lanes, -0.0)), "");
    value = lane_from_bits(lanes, LLVMBuildXor(builder, lane_bits(lanes, value), sign, ""));

    Lane is_huge = lane_is(lanes, magnitude, LLVMRealOGT, format->angle_limit);
    return lane_libm_where(lanes, is_huge, value, is_cos ? "cos" : "sin", x, NULL);
}

Lane lane_sin(const Lanes *lanes, Lane x) {
    return sin_or_cos(lanes, x, false);
}

Lane lane_cos(const Lanes *lanes, Lane x) {
    return sin_or_cos(lanes, x, true);
}

/* Finds the angle in the first octant, and mirrors it. */
Lane lane_atan2(const Lanes *lanes, Lane y, Lane x) {
    Lane height = lane_abs(lanes, y);
    Lane width = lane_abs(lanes, x);
    Lane is_steep = LLVMBuildFCmp(lanes->builder, LLVMRealOGT, height, width, "");
    Lane smaller = lane_select(lanes, is_steep, width, height);
    Lane larger = lane_select(lanes, is_steep, height, width);
    /* Equal sides may be two zeros or two infinities. */
    Lane is_diagonal = LLVMBuildFCmp(lanes->builder, LLVMRealOEQ, height, width, "");
    Lane diagonal =
        lane_select(lanes, lane_is(lanes, width, LLVMRealOEQ, 0), width, lane_real(lanes, 1));
    Lane slope = lane_select(lanes, is_diagonal, diagonal, lane_div(lanes, smaller, larger));

    Lane angle = odd_series(lanes, slope, lanes->format->atan);
    angle = lane_select(lanes, is_steep, lane_sub(lanes, lane_real(lanes, M_PI_2), angle), angle);
    Lane mirrored = lane_sub(lanes, lane_real(lanes, M_PI), angle);
    return lane_copysign(lanes, lane_select(lanes, lane_has_sign(lanes, x), mirrored, angle), y);
}

/* For f32 operands with a quotient below 2^28, every step in f64 is exact. */
Lane lane_fmod(const Lanes *lanes, Lane a, Lane b) {
    if (lanes->format->bits == 64)
        return lane_libm(lanes, "fmod", a, b);
    LLVMBuilderRef builder = lanes->builder;
    Lanes wide = lanes_like(lanes->emitter, &format_f64, a);
    Lane dividend = LLVMBuildFPExt(builder, a, wide.real, "");
    Lane divisor = LLVMBuildFPExt(builder, b, wide.real, "");
    Lane quotient = lane_trunc(&wide, lane_div(&wide, dividend, divisor));
    Lane rest = lane_fma(&wide, lane_neg(&wide, quotient), divisor, dividend);
    Lane result = lane_copysign(lanes, LLVMBuildFPTrunc(builder, rest, lanes->real, ""), a);
    Lane is_rare =
        LLVMBuildOr(builder, lane_is(&wide, lane_abs(&wide, quotient), LLVMRealOGE, 0x1p28),
                    lane_is(lanes, lane_abs(lanes, b), LLVMRealOEQ, INFINITY), "");
    return lane_libm_where(lanes, is_rare, result, "fmod", a, b);
}
