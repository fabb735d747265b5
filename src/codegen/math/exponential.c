/* exp and log, and the functions that are made of them.
 *
 * exp(x) is 2^n (1 + expm1(r)), with x = n log(2) + r and |r| <= log(2) / 2. Keeping expm1(r) apart
 * from the 1 lets one short polynomial serve expm1 and erf down to the smallest arguments.
 * log(x) is n log(2) + log(m), with x = 2^n m and m within a factor of sqrt(2) of 1. */
#include <math.h>

#include "codegen/builder/integers.h"
#include "codegen/math/functions.h"
#include "support/memory.h"

typedef struct {
    Lane n;
    Lane biased; /* an integer whose low bits hold n plus the bias that was asked for */
} Power;

/* The power of two that is nearest to exp(factor x). */
static Power nearest_scaled_power(const LaneMath *math, Lane x, double factor, int bias) {
    double shift = rounding_shift(math->format) + bias;
    Lane shifted = lane_fma(math, x, lane_real(math, factor * M_LOG2E), lane_real(math, shift));
    return (Power){lane_offset(math, shifted, -shift), lane_bits(math, shifted)};
}

static Power nearest_power(const LaneMath *math, Lane x, int bias) {
    return nearest_scaled_power(math, x, 1, bias);
}

static Lane from_exponent(const LaneMath *math, Lane biased) {
    Lane places = lane_integer(math, math->format->fraction_bits);
    return lane_from_bits(math, LLVMBuildShl(math->builder, biased, places, ""));
}

static Lane expm1_near_zero(const LaneMath *math, Lane r) {
    Lane tail = lane_polynomial(math, r, math->format->expm1);
    return lane_fma(math, lane_mul(math, r, r), tail, r);
}

/* exp(r) 2^shift */
static Lane exp_near_zero(const LaneMath *math, Lane r, int shift) {
    Coefficients tail = math->format->expm1;
    Lane sum = NULL;
    for (size_t i = tail.count + 2; i-- > 0;) {
        Lane term = lane_real(math, ldexp(i < 2 ? 1 : tail.items[i - 2], shift));
        sum = sum ? lane_fma(math, sum, r, term) : term;
    }
    return sum;
}

/* With AVX-512's instruction, a register at a time. */
static Lane scale_registers(const LaneMath *math, Lane x, Lane n) {
    Code *code = math->code;
    int count = lane_count(x);
    if (count * math->format->bits > 512) {
        Lane halves[2];
        for (int i = 0; i < 2; i++)
            halves[i] = scale_registers(math, lanes_select(code, x, i * count / 2, 1, count / 2),
                                        lanes_select(code, n, i * count / 2, 1, count / 2));
        return lanes_concatenate(code, halves, 2);
    }
    enum { CURRENT_ROUNDING = 4 };
    Lane mask = LLVMConstAllOnes(LLVMIntTypeInContext(code->context, count));
    const char *name = math->format->bits == 32 ? "llvm.x86.avx512.mask.scalef.ps.512"
                                                : "llvm.x86.avx512.mask.scalef.pd.512";
    return code_intrinsic(code, name, NULL, 0,
                          ARGUMENTS(x, n, x, mask, code_i32(code, CURRENT_ROUNDING)));
}

static bool can_scale_registers(const LaneMath *math, Lane x) {
    int count = lane_count(x);
    bool fills_registers = count * math->format->bits >= 512 && !(count & (count - 1));
    return math->code->target->level == 4 && fills_registers;
}

/* x 2^n in one rounding, for a power with twice the format's bias, which may be out of range. */
static Lane scale_by(const LaneMath *math, Lane x, Power power) {
    if (can_scale_registers(math, x))
        return scale_registers(math, x, power.n);
    Lane half = LLVMBuildLShr(math->builder, power.biased, lane_integer(math, 1), "");
    Lane rest = LLVMBuildSub(math->builder, power.biased, half, "");
    x = lane_mul(math, x, from_exponent(math, half));
    return lane_mul(math, x, from_exponent(math, rest));
}

Lane lane_exp(const LaneMath *math, Lane x) {
    const FloatFormat *format = math->format;
    x = lane_at_most(math, lane_at_least(math, x, -format->exp_limit), format->exp_limit);
    Power power = nearest_power(math, x, 2 * format->bias);
    Lane r = lane_reduce(math, x, power.n, format->ln2);
    return scale_by(math, exp_near_zero(math, r, 0), power);
}

/* The polynomial carries a factor that keeps 2^n normal, so one multiplication scales it. */
LLVMValueRef emit_exp_nonpositive(Code *code, DType dtype, LLVMValueRef x) {
    enum { HEADROOM = 64 };
    const FloatFormat *format = dtype == DTYPE_F32 ? &format_f32 : &format_f64;
    const LaneMath math = lane_math(code, format, x);
    x = lane_at_least(&math, x, -(format->bias + format->fraction_bits + 2) * M_LN2);
    Power power = nearest_power(&math, x, format->bias + HEADROOM);
    Lane r = lane_reduce(&math, x, power.n, format->ln2);
    if (can_scale_registers(&math, x))
        return scale_registers(&math, exp_near_zero(&math, r, 0), power.n);
    return lane_mul(&math, exp_near_zero(&math, r, -HEADROOM), from_exponent(&math, power.biased));
}

/* The 1 hides all that is tiny, so 2^(n - 1) is normal, or at the upper limit infinite. Scaling by
 * it is exact, and can share an instruction with the addition. */
LLVMValueRef emit_exp_plus_one(Code *code, DType dtype, LLVMValueRef x) {
    const FloatFormat *format = dtype == DTYPE_F32 ? &format_f32 : &format_f64;
    const LaneMath math = lane_math(code, format, x);
    x = lane_at_least(&math, x, -(format->fraction_bits + 3) * M_LN2);
    x = lane_at_most(&math, x, (format->bias + 2) * M_LN2);
    Power power = nearest_power(&math, x, format->bias - 1);
    Lane r = lane_reduce(&math, x, power.n, format->ln2);
    return lane_fma(&math, exp_near_zero(&math, r, 1), from_exponent(&math, power.biased),
                    lane_real(&math, 1));
}

/* With x = n log(2) - r, this is 2^n / (2^n + 1 + expm1(r)). Both sides carry a factor that keeps
 * 2^n normal until the result is to be 0. The halves of the polynomial are summed side by side,
 * since a recurrent cell waits for the longest chain. */
LLVMValueRef emit_sigmoid(Code *code, DType dtype, LLVMValueRef x) {
    enum { HEADROOM = 2 };
    const FloatFormat *format = dtype == DTYPE_F32 ? &format_f32 : &format_f64;
    const LaneMath math = lane_math(code, format, x);
    x = lane_at_most(&math, x, (format->fraction_bits + 3) * M_LN2);
    x = lane_at_least(&math, x, -(format->bias + HEADROOM) * M_LN2);
    Power power = nearest_power(&math, x, format->bias + HEADROOM);
    Lane r = lane_neg(&math, x);
    for (size_t i = 0; i < format->ln2.count; i++)
        r = lane_fma(&math, power.n, lane_real(&math, format->ln2.items[i]), r);
    Coefficients tail = format->expm1;
    Lane z = lane_mul(&math, r, r);
    Lane low = lane_fma(&math, z, lane_polynomial(&math, r, (Coefficients){tail.items, 2}), r);
    Lane high = lane_polynomial(&math, r, (Coefficients){tail.items + 2, tail.count - 2});
    Lane small = lane_fma(&math, lane_mul(&math, z, z), high, low);
    Lane scale = from_exponent(&math, power.biased);
    Lane sum = lane_offset(&math, scale, 1 << HEADROOM);
    return lane_div(&math, scale, lane_fma(&math, small, lane_real(&math, 1 << HEADROOM), sum));
}

Lane lane_expm1(const LaneMath *math, Lane x) {
    const FloatFormat *format = math->format;
    double overflow = (format->bias + 1.25) * M_LN2;
    Lane bounded = lane_at_most(math, lane_at_least(math, x, -2 * format->tanh_limit), overflow);
    /* Works on half the result, since 2^n itself may overflow. */
    Power power = nearest_power(math, bounded, format->bias - 1);
    Lane small = expm1_near_zero(math, lane_reduce(math, bounded, power.n, format->ln2));
    Lane scale = from_exponent(math, power.biased);
    Lane half = lane_fma(math, scale, small, lane_offset(math, scale, -0.5));
    Lane is_tiny = lane_is(math, lane_abs(math, x), LLVMRealOLT, 0x1p-60);
    return lane_select(math, is_tiny, x, lane_add(math, half, half));
}

/* With |x| = n log(2) / 2 + h, s = 2^n and h coth(h) = 1 + w, tanh(|x|) is N / (N + 1 + w - h),
 * where 2 N = (s - 1) (1 + w) + (s + 1) h. That is a far shorter chain than expm1 needs, and since
 * the divisor holds N as it was rounded, that error cancels as the result nears 1. */
Lane lane_tanh(const LaneMath *math, Lane x) {
    const FloatFormat *format = math->format;
    Lane magnitude = lane_at_most(math, lane_abs(math, x), format->tanh_limit);
    Power power = nearest_scaled_power(math, magnitude, 2, format->bias - 1);
    double parts[] = {format->ln2.items[0] / 2, format->ln2.items[1] / 2};
    Coefficients half_ln2 = {parts, COUNT_OF(parts)};
    /* As an f32, log(2) happens to be right to 28 bits. */
    if (format->bits == 32 && math->code->target->has_fma) {
        parts[0] = M_LN2 / 2;
        half_ln2.count = 1;
    }
    Lane h = lane_reduce(math, magnitude, power.n, half_ln2);
    Lane half_scale = from_exponent(math, power.biased);
    Lane below = lane_offset(math, half_scale, -0.5);
    Lane above = lane_offset(math, half_scale, 0.5);
    Lane z = lane_mul(math, h, h);
    Lane p = lane_polynomial(math, z, format->coth);
    Lane excess = lane_fma(math, p, z, lane_neg(math, h));
    Lane leading = lane_fma(math, above, h, below);
    Lane dividend = lane_fma(math, p, lane_mul(math, below, z), leading);
    Lane divisor = lane_add(math, dividend, lane_offset(math, excess, 1));
    Lane sign =
        LLVMBuildAnd(math->builder, lane_bits(math, x), lane_bits(math, lane_real(math, -0.0)), "");
    Lane bits = LLVMBuildOr(math->builder, lane_bits(math, dividend), sign, "");
    return lane_div(math, lane_from_bits(math, bits), divisor);
}

/* erf(x) = -expm1(log(erfc(x))). That logarithm is nearly a parabola, so one polynomial covers the
 * whole range. An error in r shrinks with 2^n, so one part of log(2) is enough. A GELU waits
 * for this chain of instructions, so its polynomials are trees. */
Lane lane_erf(const LaneMath *math, Lane x) {
    const FloatFormat *format = math->format;
    Lane magnitude = lane_at_most(math, lane_abs(math, x), format->erf_limit);
    Coefficients higher = {format->erf.items + 1, format->erf.count - 1};
    Lane slope = lane_fma(math, lane_polynomial_tree(math, magnitude, higher), magnitude,
                          lane_real(math, format->erf.items[0]));
    Lane exponent = lane_mul(math, magnitude, slope);
    Power power = nearest_power(math, exponent, format->bias);
    Lane r = lane_fma(math, power.n, lane_real(math, -M_LN2), exponent);
    Lane small =
        lane_fma(math, lane_mul(math, r, r), lane_polynomial_tree(math, r, format->expm1), r);
    Lane scale = from_exponent(math, power.biased);
    return lane_copysign(math, lane_fma(math, scale, small, lane_offset(math, scale, -1)), x);
}

/* -x^2 - n log(2), where rounding the square would be an error of many places. */
static Lane reduce_square(const LaneMath *math, Lane x, Lane n) {
    const FloatFormat *format = math->format;
    Lane upper_half = lane_integer(math, -(INT64_C(2) << (format->fraction_bits / 2)));
    Lane high =
        lane_from_bits(math, LLVMBuildAnd(math->builder, lane_bits(math, x), upper_half, ""));
    Lane exact = lane_neg(math, lane_mul(math, high, high));
    Lane rest = lane_mul(math, lane_sub(math, high, x), lane_add(math, high, x));
    exact = lane_fma(math, n, lane_real(math, -format->ln2.items[0]), exact);
    rest = lane_fma(math, n, lane_real(math, -format->ln2.items[1]), rest);
    return lane_add(math, exact, rest);
}

Lane lane_erfc(const LaneMath *math, Lane x) {
    const FloatFormat *format = math->format;
    Lane magnitude = lane_at_most(math, lane_abs(math, x), format->erfc_limit);
    Lane ratio = lane_div(math, magnitude, lane_offset(math, magnitude, 3));
    Lane q = lane_fma(math, ratio, lane_real(math, 2), lane_real(math, -1));
    Lane excess = lane_mul(math, ratio, lane_polynomial(math, q, format->erfc));

    Lane square = lane_mul(math, magnitude, magnitude);
    Power power = nearest_power(math, lane_neg(math, square), 2 * format->bias);
    Lane decay = expm1_near_zero(math, reduce_square(math, magnitude, power.n));
    /* (1 + excess) (1 + decay), with the 1 added last. */
    Lane product = lane_add(math, lane_fma(math, excess, decay, excess), decay);
    Lane divisor = lane_fma(math, magnitude, lane_real(math, 2), lane_real(math, 1));
    Lane tail = scale_by(math, lane_div(math, lane_offset(math, product, 1), divisor), power);
    Lane mirrored = lane_sub(math, lane_real(math, 2), tail);
    return lane_select(math, lane_is(math, x, LLVMRealOLT, 0), mirrored, tail);
}

/* The number 2^n (1 + f), where 1 + f is within a factor of sqrt(2) of 1. */
typedef struct {
    Lane n;
    Lane f;
} Factors;

/* For a positive normal x. */
static Factors factor_normal(const LaneMath *math, Lane x) {
    const FloatFormat *format = math->format;
    LLVMBuilderRef builder = math->builder;
    /* The offset makes the exponent field step at sqrt(2) and not at 2. */
    Lane lowest = lane_bits(math, lane_real(math, M_SQRT1_2));
    Lane offset = LLVMBuildSub(builder, lane_bits(math, lane_real(math, 1)), lowest, "");
    Lane bits = LLVMBuildAdd(builder, lane_bits(math, x), offset, "");
    Lane mask = lane_integer(math, (INT64_C(1) << format->fraction_bits) - 1);
    Lane m = LLVMBuildAdd(builder, LLVMBuildAnd(builder, bits, mask, ""), lowest, "");
    Lane field = LLVMBuildLShr(builder, bits, lane_integer(math, format->fraction_bits), "");
    double shift = rounding_shift(format);
    Lane shifted = LLVMBuildOr(builder, field, lane_bits(math, lane_real(math, shift)), "");
    Lane n = lane_offset(math, lane_from_bits(math, shifted), -shift - format->bias);
    return (Factors){n, lane_offset(math, lane_from_bits(math, m), -1)};
}

static Factors factor_positive(const LaneMath *math, Lane x) {
    int places = math->format->fraction_bits;
    Lane is_subnormal = lane_is(math, x, LLVMRealOLT, ldexp(1, 1 - math->format->bias));
    Lane normal = lane_select(math, is_subnormal, lane_scale(math, x, ldexp(1, places)), x);
    Lane power = lane_select(math, is_subnormal, lane_real(math, -places), lane_real(math, 0));
    Factors factors = factor_normal(math, normal);
    return (Factors){lane_add(math, factors.n, power), factors.f};
}

/* log(x) + addend, which may be NULL. log(1 + f) = 2 atanh(s), and 2 s = f - s f: so the leading
 * term is exact. */
static Lane log_of_factors(const LaneMath *math, Factors x, Lane addend) {
    const FloatFormat *format = math->format;
    Lane n = x.n;
    Lane f = x.f;
    Lane s = lane_div(math, f, lane_offset(math, f, 2));
    Lane z = lane_mul(math, s, s);
    Lane series = lane_fma(math, z, lane_polynomial(math, z, format->log), lane_neg(math, f));
    Lane low = lane_scale(math, n, format->ln2.items[1]);
    if (addend)
        low = lane_add(math, low, addend);
    Lane sum = lane_add(math, lane_fma(math, s, series, low), f);
    return lane_fma(math, n, lane_real(math, format->ln2.items[0]), sum);
}

/* `result` where x is positive and finite, and log(x) elsewhere. */
static Lane with_log_limits(const LaneMath *math, Lane x, Lane result) {
    Lane is_zero = lane_is(math, x, LLVMRealOEQ, 0);
    Lane below = lane_select(math, is_zero, lane_real(math, -INFINITY), lane_real(math, NAN));
    result = lane_select(math, lane_is(math, x, LLVMRealOLT, INFINITY), result, x);
    return lane_select(math, lane_is(math, x, LLVMRealOLE, 0), below, result);
}

Lane lane_log(const LaneMath *math, Lane x) {
    return with_log_limits(math, x, log_of_factors(math, factor_positive(math, x), NULL));
}

Lane lane_log1p(const LaneMath *math, Lane x) {
    Lane sum = lane_offset(math, x, 1);
    Lane lost = lane_sub(math, x, lane_offset(math, sum, -1));
    Lane result = log_of_factors(math, factor_normal(math, sum), lane_div(math, lost, sum));
    return lane_select(math, lane_is(math, x, LLVMRealOEQ, 0), x,
                       with_log_limits(math, sum, result));
}

/* |x|^y of f32 in f64, where the logarithm's error stays small when y multiplies it. */
static Lane pow_by_widening(const LaneMath *math, Lane magnitude, Lane y) {
    LaneMath wide = lane_math(math->code, &format_wide, y);
    Lane base = LLVMBuildFPExt(math->builder, magnitude, wide.real, "");
    Lane logarithm =
        with_log_limits(&wide, base, log_of_factors(&wide, factor_normal(&wide, base), NULL));
    Lane exponent = lane_mul(&wide, logarithm, LLVMBuildFPExt(math->builder, y, wide.real, ""));
    return LLVMBuildFPTrunc(math->builder, lane_exp(&wide, exponent), math->real, "");
}

/* The unrounded sum of two numbers, of which the second is far smaller. */
typedef struct {
    Lane high;
    Lane low;
} DoubleWord;

/* Exact if `larger` is so, or is zero. */
static DoubleWord exact_sum(const LaneMath *math, Lane larger, Lane smaller) {
    Lane high = lane_add(math, larger, smaller);
    return (DoubleWord){high, lane_add(math, lane_sub(math, larger, high), smaller)};
}

/* Needs a fused multiply-add. */
static DoubleWord exact_product(const LaneMath *math, Lane a, Lane b) {
    Lane high = lane_mul(math, a, b);
    return (DoubleWord){high, lane_fma(math, a, b, lane_neg(math, high))};
}

static DoubleWord scale_double_word(const LaneMath *math, DoubleWord a, Lane b) {
    DoubleWord product = exact_product(math, a.high, b);
    return (DoubleWord){product.high, lane_fma(math, a.low, b, product.low)};
}

/* log(x) in f64 to about 64 bits, as n log(2) + 2 s + 2/3 s^3 + 2/5 s^5 + ... */
static DoubleWord log_double_word(const LaneMath *math, Factors x) {
    static const double series[] = {2.0 / 5,  2.0 / 7,  2.0 / 9,  2.0 / 11, 2.0 / 13, 2.0 / 15,
                                    2.0 / 17, 2.0 / 19, 2.0 / 21, 2.0 / 23, 2.0 / 25};
    static const double rest_of_two_thirds = 0x1p-53 / 3;
    DoubleWord divisor = exact_sum(math, lane_real(math, 2), x.f);
    Lane inverse = lane_div(math, lane_real(math, 1), divisor.high);
    Lane s = lane_mul(math, x.f, inverse);
    Lane negated = lane_neg(math, s);
    Lane remainder =
        lane_fma(math, negated, divisor.low, lane_fma(math, negated, divisor.high, x.f));
    DoubleWord square = exact_product(math, s, s);
    DoubleWord cube = scale_double_word(math, square, s);
    DoubleWord second = scale_double_word(math, cube, lane_real(math, 2.0 / 3));
    DoubleWord leading = exact_sum(math, lane_add(math, s, s), second.high);
    DoubleWord sum =
        exact_sum(math, lane_scale(math, x.n, math->format->ln2.items[0]), leading.high);

    /* What rounding took from s counts by the series' slope, 2 / (1 - s^2). */
    Lane z = square.high;
    Lane slope = lane_polynomial(math, z, (Coefficients){(const double[]){2, 2, 2}, 3});
    Lane low = lane_fma(math, cube.high, lane_real(math, rest_of_two_thirds), second.low);
    low = lane_fma(math, lane_mul(math, remainder, inverse), slope, low);
    low = lane_add(math, low, lane_add(math, leading.low, sum.low));
    low = lane_fma(math, x.n, lane_real(math, math->format->ln2.items[1]), low);
    Lane tail = lane_polynomial(math, z, (Coefficients){series, COUNT_OF(series)});
    return exact_sum(math, sum.high, lane_fma(math, lane_mul(math, cube.high, z), tail, low));
}

/* The 1 is added last, so a result that the format can hold comes out exactly. */
static Lane exp_double_word(const LaneMath *math, DoubleWord x) {
    const FloatFormat *format = math->format;
    Lane is_inside = lane_is(math, lane_abs(math, x.high), LLVMRealOLT, format->exp_limit);
    Lane low = lane_select(math, is_inside, x.low, lane_real(math, 0));
    Lane high =
        lane_at_most(math, lane_at_least(math, x.high, -format->exp_limit), format->exp_limit);
    Power power = nearest_power(math, high, 2 * format->bias);
    DoubleWord r =
        exact_sum(math, lane_fma(math, power.n, lane_real(math, -format->ln2.items[0]), high),
                  lane_fma(math, power.n, lane_real(math, -format->ln2.items[1]), low));
    DoubleWord linear = exact_sum(math, lane_real(math, 1), r.high);
    Lane rest =
        lane_fma(math, lane_mul(math, r.high, r.high), lane_polynomial(math, r.high, format->expm1),
                 lane_fma(math, r.low, linear.high, linear.low));
    return scale_by(math, lane_add(math, linear.high, rest), power);
}

static Lane pow_by_double_words(const LaneMath *math, Lane magnitude, Lane y) {
    DoubleWord logarithm = log_double_word(math, factor_positive(math, magnitude));
    logarithm.high = with_log_limits(math, magnitude, logarithm.high);
    return exp_double_word(math, scale_double_word(math, logarithm, y));
}

/* It is exact for whole numbers. */
static Lane power_of_two(const LaneMath *math, Lane y) {
    double limit = math->format->exp_limit * M_LOG2E;
    y = lane_at_most(math, lane_at_least(math, y, -limit), limit);
    Power power = nearest_scaled_power(math, y, M_LN2, 2 * math->format->bias);
    Lane r = lane_scale(math, lane_sub(math, y, power.n), M_LN2);
    return scale_by(math, exp_near_zero(math, r, 0), power);
}

Lane lane_pow(const LaneMath *math, Lane x, Lane y) {
    if (x == lane_real(math, 2))
        return power_of_two(math, y);
    bool is_f64 = math->format->bits == 64;
    if (is_f64 && (!math->code->target->has_fma || math->code->target->vector_bytes < 32))
        return lane_libm(math, "pow", x, y);
    LLVMBuilderRef builder = math->builder;
    Lane magnitude = lane_abs(math, x);
    Lane result = (is_f64 ? pow_by_double_words : pow_by_widening)(math, magnitude, y);
    Lane is_one = LLVMBuildOr(builder, lane_is(math, magnitude, LLVMRealOEQ, 1),
                              lane_is(math, y, LLVMRealOEQ, 0), "");
    result = lane_select(math, is_one, lane_real(math, 1), result);

    Lane half = lane_scale(math, y, 0.5);
    Lane is_whole = LLVMBuildFCmp(builder, LLVMRealOEQ, lane_round(math, y), y, "");
    Lane is_odd = LLVMBuildFCmp(builder, LLVMRealONE, lane_round(math, half), half, "");
    Lane for_whole = lane_select(math, is_odd, lane_copysign(math, result, x), result);
    Lane has_no_root = LLVMBuildAnd(builder, lane_is(math, x, LLVMRealOLT, 0),
                                    lane_is(math, x, LLVMRealOGT, -INFINITY), "");
    Lane for_fraction = lane_select(math, has_no_root, lane_real(math, NAN), result);
    return lane_select(math, is_whole, for_whole, for_fraction);
}
