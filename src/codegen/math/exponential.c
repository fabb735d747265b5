/* exp and log, and the functions that are made of them.
 *
 * exp(x) is 2^n (1 + expm1(r)), with x = n log(2) + r and |r| <= log(2) / 2. Keeping expm1(r) apart
 * from the 1 lets one short polynomial serve expm1, tanh and erf down to the smallest arguments.
 * log(x) is n log(2) + log(m), with x = 2^n m and m within a factor of sqrt(2) of 1. */
#include <math.h>

#include "codegen/math/lanes.h"

enum { MAX_SCALED_LANES = 256 };

typedef struct {
    Lane n;
    Lane biased; /* an integer whose low bits hold n plus the bias that was asked for */
} Power;

/* The power of two that is nearest to exp(x). */
static Power nearest_power(const Lanes *lanes, Lane x, int bias) {
    double shift = rounding_shift(lanes->format) + bias;
    Lane shifted = lane_fma(lanes, x, lane_real(lanes, M_LOG2E), lane_real(lanes, shift));
    return (Power){lane_offset(lanes, shifted, -shift), lane_bits(lanes, shifted)};
}

static Lane from_exponent(const Lanes *lanes, Lane biased) {
    Lane places = lane_integer(lanes, lanes->format->fraction_bits);
    return lane_from_bits(lanes, LLVMBuildShl(lanes->builder, biased, places, ""));
}

static Lane expm1_near_zero(const Lanes *lanes, Lane r) {
    Lane tail = lane_polynomial(lanes, r, lanes->format->expm1);
    return lane_fma(lanes, lane_mul(lanes, r, r), tail, r);
}

static Lane exp_near_zero(const Lanes *lanes, Lane r) {
    Lane one = lane_real(lanes, 1);
    Lane tail = lane_polynomial(lanes, r, lanes->format->expm1);
    return lane_fma(lanes, lane_fma(lanes, tail, r, one), r, one);
}

static unsigned lane_count(Lane x) {
    LLVMTypeRef type = LLVMTypeOf(x);
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetVectorSize(type) : 1;
}

/* `count` lanes from `first`, of a followed by b. */
static Lane take_lanes(const Lanes *lanes, Lane a, Lane b, unsigned first, unsigned count) {
    LLVMTypeRef index = LLVMInt32TypeInContext(LLVMGetTypeContext(lanes->real));
    Lane mask[MAX_SCALED_LANES];
    for (unsigned i = 0; i < count; i++)
        mask[i] = integer_splat(index, first + i);
    return LLVMBuildShuffleVector(lanes->builder, a, b, LLVMConstVector(mask, count), "");
}

/* With AVX-512's instruction, a register at a time. */
static Lane scale_registers(const Lanes *lanes, Lane x, Lane n) {
    unsigned count = lane_count(x);
    if (count * lanes->format->bits > 512) {
        Lane halves[2];
        for (unsigned i = 0; i < 2; i++)
            halves[i] = scale_registers(lanes, take_lanes(lanes, x, x, i * count / 2, count / 2),
                                        take_lanes(lanes, n, n, i * count / 2, count / 2));
        return take_lanes(lanes, halves[0], halves[1], 0, count);
    }
    enum { CURRENT_ROUNDING = 4 };
    LLVMContextRef context = LLVMGetTypeContext(lanes->real);
    Lane arguments[] = {x, n, x, LLVMConstAllOnes(LLVMIntTypeInContext(context, count)),
                        integer_splat(LLVMInt32TypeInContext(context), CURRENT_ROUNDING)};
    const char *name = lanes->format->bits == 32 ? "llvm.x86.avx512.mask.scalef.ps.512"
                                                 : "llvm.x86.avx512.mask.scalef.pd.512";
    return emit_intrinsic(lanes->emitter, name, NULL, 0, arguments, 5);
}

static bool can_scale_registers(const Lanes *lanes, Lane x) {
    unsigned count = lane_count(x);
    bool fills_registers = count * lanes->format->bits >= 512 && !(count & (count - 1));
    return lanes->emitter->target->level == 4 && fills_registers && count <= MAX_SCALED_LANES;
}

/* x 2^n in one rounding, for a power with twice the format's bias, which may be out of range. */
static Lane scale_by(const Lanes *lanes, Lane x, Power power) {
    if (can_scale_registers(lanes, x))
        return scale_registers(lanes, x, power.n);
    Lane half = LLVMBuildLShr(lanes->builder, power.biased, lane_integer(lanes, 1), "");
    Lane rest = LLVMBuildSub(lanes->builder, power.biased, half, "");
    x = lane_mul(lanes, x, from_exponent(lanes, half));
    return lane_mul(lanes, x, from_exponent(lanes, rest));
}

Lane lane_exp(const Lanes *lanes, Lane x) {
    const Format *format = lanes->format;
    x = lane_at_most(lanes, lane_at_least(lanes, x, -format->exp_limit), format->exp_limit);
    Power power = nearest_power(lanes, x, 2 * format->bias);
    Lane r = lane_reduce(lanes, x, power.n, format->ln2);
    return scale_by(lanes, exp_near_zero(lanes, r), power);
}

/* The polynomial carries a factor that keeps 2^n normal, so one multiplication scales it. */
LLVMValueRef emit_exp_nonpositive(const MathEmitter *emitter, DType dtype, LLVMValueRef x) {
    enum { HEADROOM = 64 };
    const Format *format = dtype == DTYPE_F32 ? &format_f32 : &format_f64;
    const Lanes lanes = lanes_like(emitter, format, x);
    x = lane_at_least(&lanes, x, -(format->bias + format->fraction_bits + 2) * M_LN2);
    Power power = nearest_power(&lanes, x, format->bias + HEADROOM);
    Lane r = lane_reduce(&lanes, x, power.n, format->ln2);
    if (can_scale_registers(&lanes, x))
        return scale_registers(&lanes, exp_near_zero(&lanes, r), power.n);
    Lane sum = NULL;
    for (size_t i = format->expm1.count + 2; i-- > 0;) {
        Lane term = lane_real(&lanes, ldexp(i < 2 ? 1 : format->expm1.items[i - 2], -HEADROOM));
        sum = sum ? lane_fma(&lanes, sum, r, term) : term;
    }
    return lane_mul(&lanes, sum, from_exponent(&lanes, power.biased));
}

/* 2^n (1 + expm1(r)) - 1, for a power with the format's bias. */
static Lane expm1_from_parts(const Lanes *lanes, Power power, Lane r) {
    Lane scale = from_exponent(lanes, power.biased);
    return lane_fma(lanes, scale, expm1_near_zero(lanes, r), lane_offset(lanes, scale, -1));
}

Lane lane_expm1(const Lanes *lanes, Lane x) {
    const Format *format = lanes->format;
    double overflow = (format->bias + 1.25) * M_LN2;
    Lane bounded = lane_at_most(lanes, lane_at_least(lanes, x, -2 * format->tanh_limit), overflow);
    /* Works on half the result, since 2^n itself may overflow. */
    Power power = nearest_power(lanes, bounded, format->bias - 1);
    Lane small = expm1_near_zero(lanes, lane_reduce(lanes, bounded, power.n, format->ln2));
    Lane scale = from_exponent(lanes, power.biased);
    Lane half = lane_fma(lanes, scale, small, lane_offset(lanes, scale, -0.5));
    Lane is_tiny = lane_is(lanes, lane_abs(lanes, x), LLVMRealOLT, 0x1p-60);
    return lane_select(lanes, is_tiny, x, lane_add(lanes, half, half));
}

/* tanh(x) = expm1(2 x) / (expm1(2 x) + 2) */
Lane lane_tanh(const Lanes *lanes, Lane x) {
    const Format *format = lanes->format;
    Lane magnitude = lane_at_most(lanes, lane_abs(lanes, x), format->tanh_limit);
    Lane twice = lane_add(lanes, magnitude, magnitude);
    Power power = nearest_power(lanes, twice, format->bias);
    Lane grown = expm1_from_parts(lanes, power, lane_reduce(lanes, twice, power.n, format->ln2));
    return lane_copysign(lanes, lane_div(lanes, grown, lane_offset(lanes, grown, 2)), x);
}

/* erf(x) = -expm1(log(erfc(x))). That logarithm is nearly a parabola, so one polynomial covers the
 * whole range. An error in r shrinks with 2^n, so one part of log(2) is enough. */
Lane lane_erf(const Lanes *lanes, Lane x) {
    const Format *format = lanes->format;
    Lane magnitude = lane_at_most(lanes, lane_abs(lanes, x), format->erf_limit);
    Lane exponent = lane_mul(lanes, magnitude, lane_polynomial(lanes, magnitude, format->erf));
    Power power = nearest_power(lanes, exponent, format->bias);
    Lane r = lane_fma(lanes, power.n, lane_real(lanes, -M_LN2), exponent);
    return lane_copysign(lanes, expm1_from_parts(lanes, power, r), x);
}

/* -x^2 - n log(2), where rounding the square would be an error of many places. */
static Lane reduce_square(const Lanes *lanes, Lane x, Lane n) {
    const Format *format = lanes->format;
    Lane upper_half = lane_integer(lanes, -(INT64_C(2) << (format->fraction_bits / 2)));
    Lane high =
        lane_from_bits(lanes, LLVMBuildAnd(lanes->builder, lane_bits(lanes, x), upper_half, ""));
    Lane exact = lane_neg(lanes, lane_mul(lanes, high, high));
    Lane rest = lane_mul(lanes, lane_sub(lanes, high, x), lane_add(lanes, high, x));
    exact = lane_fma(lanes, n, lane_real(lanes, -format->ln2.items[0]), exact);
    rest = lane_fma(lanes, n, lane_real(lanes, -format->ln2.items[1]), rest);
    return lane_add(lanes, exact, rest);
}

Lane lane_erfc(const Lanes *lanes, Lane x) {
    const Format *format = lanes->format;
    Lane magnitude = lane_at_most(lanes, lane_abs(lanes, x), format->erfc_limit);
    Lane ratio = lane_div(lanes, magnitude, lane_offset(lanes, magnitude, 3));
    Lane q = lane_fma(lanes, ratio, lane_real(lanes, 2), lane_real(lanes, -1));
    Lane excess = lane_mul(lanes, ratio, lane_polynomial(lanes, q, format->erfc));

    Lane square = lane_mul(lanes, magnitude, magnitude);
    Power power = nearest_power(lanes, lane_neg(lanes, square), 2 * format->bias);
    Lane decay = expm1_near_zero(lanes, reduce_square(lanes, magnitude, power.n));
    /* (1 + excess) (1 + decay), with the 1 added last. */
    Lane product = lane_add(lanes, lane_fma(lanes, excess, decay, excess), decay);
    Lane divisor = lane_fma(lanes, magnitude, lane_real(lanes, 2), lane_real(lanes, 1));
    Lane tail = scale_by(lanes, lane_div(lanes, lane_offset(lanes, product, 1), divisor), power);
    Lane mirrored = lane_sub(lanes, lane_real(lanes, 2), tail);
    return lane_select(lanes, lane_is(lanes, x, LLVMRealOLT, 0), mirrored, tail);
}

/* log(x) + addend + extra_power log(2), for a positive normal x. Either extra may be NULL. */
static Lane log_of_normal(const Lanes *lanes, Lane x, Lane extra_power, Lane addend) {
    const Format *format = lanes->format;
    LLVMBuilderRef builder = lanes->builder;
    /* The offset makes the exponent field step at sqrt(2) and not at 2. */
    Lane lowest = lane_bits(lanes, lane_real(lanes, M_SQRT1_2));
    Lane offset = LLVMBuildSub(builder, lane_bits(lanes, lane_real(lanes, 1)), lowest, "");
    Lane bits = LLVMBuildAdd(builder, lane_bits(lanes, x), offset, "");
    Lane mask = lane_integer(lanes, (INT64_C(1) << format->fraction_bits) - 1);
    Lane m = LLVMBuildAdd(builder, LLVMBuildAnd(builder, bits, mask, ""), lowest, "");
    Lane field = LLVMBuildLShr(builder, bits, lane_integer(lanes, format->fraction_bits), "");
    double shift = rounding_shift(format);
    Lane shifted = LLVMBuildOr(builder, field, lane_bits(lanes, lane_real(lanes, shift)), "");
    Lane n = lane_offset(lanes, lane_from_bits(lanes, shifted), -shift - format->bias);
    if (extra_power)
        n = lane_add(lanes, n, extra_power);

    /* log(1 + f) = 2 atanh(s), and 2 s = f - s f: so the leading term is exact. */
    Lane f = lane_offset(lanes, lane_from_bits(lanes, m), -1);
    Lane s = lane_div(lanes, f, lane_offset(lanes, f, 2));
    Lane z = lane_mul(lanes, s, s);
    Lane series = lane_fma(lanes, z, lane_polynomial(lanes, z, format->log), lane_neg(lanes, f));
    Lane low = lane_scale(lanes, n, format->ln2.items[1]);
    if (addend)
        low = lane_add(lanes, low, addend);
    Lane sum = lane_add(lanes, lane_fma(lanes, s, series, low), f);
    return lane_fma(lanes, n, lane_real(lanes, format->ln2.items[0]), sum);
}

/* `result` where x is positive and finite, and log(x) elsewhere. */
static Lane with_log_limits(const Lanes *lanes, Lane x, Lane result) {
    Lane is_zero = lane_is(lanes, x, LLVMRealOEQ, 0);
    Lane below = lane_select(lanes, is_zero, lane_real(lanes, -INFINITY), lane_real(lanes, NAN));
    result = lane_select(lanes, lane_is(lanes, x, LLVMRealOLT, INFINITY), result, x);
    return lane_select(lanes, lane_is(lanes, x, LLVMRealOLE, 0), below, result);
}

Lane lane_log(const Lanes *lanes, Lane x) {
    int places = lanes->format->fraction_bits;
    Lane is_subnormal = lane_is(lanes, x, LLVMRealOLT, ldexp(1, 1 - lanes->format->bias));
    Lane normal = lane_select(lanes, is_subnormal, lane_scale(lanes, x, ldexp(1, places)), x);
    Lane power = lane_select(lanes, is_subnormal, lane_real(lanes, -places), lane_real(lanes, 0));
    return with_log_limits(lanes, x, log_of_normal(lanes, normal, power, NULL));
}

Lane lane_log1p(const Lanes *lanes, Lane x) {
    Lane sum = lane_offset(lanes, x, 1);
    Lane lost = lane_sub(lanes, x, lane_offset(lanes, sum, -1));
    Lane result = log_of_normal(lanes, sum, NULL, lane_div(lanes, lost, sum));
    return lane_select(lanes, lane_is(lanes, x, LLVMRealOEQ, 0), x,
                       with_log_limits(lanes, sum, result));
}

/* |x|^y in f64, where the logarithm's error stays small when y multiplies it. */
static Lane pow_of_magnitude(const Lanes *lanes, Lane magnitude, Lane y) {
    Lanes wide = lanes_like(lanes->emitter, &format_wide, y);
    Lane base = LLVMBuildFPExt(lanes->builder, magnitude, wide.real, "");
    Lane logarithm = with_log_limits(&wide, base, log_of_normal(&wide, base, NULL, NULL));
    Lane exponent = lane_mul(&wide, logarithm, LLVMBuildFPExt(lanes->builder, y, wide.real, ""));
    return LLVMBuildFPTrunc(lanes->builder, lane_exp(&wide, exponent), lanes->real, "");
}

Lane lane_pow(const Lanes *lanes, Lane x, Lane y) {
    if (lanes->format->bits == 64)
        return lane_libm(lanes, "pow", x, y);
    LLVMBuilderRef builder = lanes->builder;
    Lane magnitude = lane_abs(lanes, x);
    Lane result = pow_of_magnitude(lanes, magnitude, y);
    Lane is_one = LLVMBuildOr(builder, lane_is(lanes, magnitude, LLVMRealOEQ, 1),
                              lane_is(lanes, y, LLVMRealOEQ, 0), "");
    result = lane_select(lanes, is_one, lane_real(lanes, 1), result);

    Lane half = lane_scale(lanes, y, 0.5);
    Lane is_whole = LLVMBuildFCmp(builder, LLVMRealOEQ, lane_round(lanes, y), y, "");
    Lane is_odd = LLVMBuildFCmp(builder, LLVMRealONE, lane_round(lanes, half), half, "");
    Lane for_whole = lane_select(lanes, is_odd, lane_copysign(lanes, result, x), result);
    Lane has_no_root = LLVMBuildAnd(builder, lane_is(lanes, x, LLVMRealOLT, 0),
                                    lane_is(lanes, x, LLVMRealOGT, -INFINITY), "");
    Lane for_fraction = lane_select(lanes, has_no_root, lane_real(lanes, NAN), result);
    return lane_select(lanes, is_whole, for_whole, for_fraction);
}
