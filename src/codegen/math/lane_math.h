/* A small language for float arithmetic on a scalar or on a vector, in which each function of the
 * vector maths is written once for f32 and f64.
 *
 * Building an instruction is a side effect, and C does not order a call's arguments, so the order
 * of instructions may differ between two builds of irjit; it never does within one. */
#pragma once

#include "codegen/math/math.h"

typedef struct {
    const double *items;
    size_t count;
} Coefficients;

/* A float format, with the approximations that suit its precision. */
typedef struct {
    int bits;
    int fraction_bits;
    int bias;
    double exp_limit;  /* exp is 0 or infinite for any argument of this magnitude */
    double tanh_limit; /* from these on, the function rounds to 1 */
    double erf_limit;
    double erfc_limit;  /* and this one to 0 */
    double angle_limit; /* of the arguments that half_pi can reduce */
    Coefficients ln2, half_pi, expm1, coth, log, sin, cos, atan, erf, erfc;
} FloatFormat;

extern const FloatFormat format_f32;
extern const FloatFormat format_f64;
extern const FloatFormat
    format_wide; /* f64 arithmetic that is only precise enough for an f32 result */

typedef LLVMValueRef Lane;

typedef struct {
    Code *code;
    LLVMBuilderRef builder;
    const FloatFormat *format;
    LLVMTypeRef real;
    LLVMTypeRef integer; /* as wide as `real` */
} LaneMath;

/* As many lanes as `model` has. */
LaneMath lane_math(Code *code, const FloatFormat *format, Lane model);
Lane integer_splat(Code *code, LLVMTypeRef type, int64_t value);

Lane lane_real(const LaneMath *math, double value);
Lane lane_integer(const LaneMath *math, int64_t value);
Lane lane_bits(const LaneMath *math, Lane x);
Lane lane_from_bits(const LaneMath *math, Lane bits);
Lane lane_add(const LaneMath *math, Lane a, Lane b);
Lane lane_sub(const LaneMath *math, Lane a, Lane b);
Lane lane_mul(const LaneMath *math, Lane a, Lane b);
Lane lane_div(const LaneMath *math, Lane a, Lane b);
Lane lane_fma(const LaneMath *math, Lane a, Lane b, Lane c);
Lane lane_offset(const LaneMath *math, Lane x, double amount);
Lane lane_scale(const LaneMath *math, Lane x, double factor);
Lane lane_neg(const LaneMath *math, Lane x);
Lane lane_abs(const LaneMath *math, Lane x);
Lane lane_copysign(const LaneMath *math, Lane magnitude, Lane sign);
Lane lane_is(const LaneMath *math, Lane x, LLVMRealPredicate predicate, double value);
Lane lane_has_sign(const LaneMath *math, Lane x);
Lane lane_select(const LaneMath *math, Lane condition, Lane a, Lane b);
/* Both keep a NaN. */
Lane lane_at_most(const LaneMath *math, Lane x, double limit);
Lane lane_at_least(const LaneMath *math, Lane x, double limit);
Lane lane_polynomial(const LaneMath *math, Lane x, Coefficients coefficients);
/* By Estrin's scheme, whose chain of dependent instructions is shorter than Horner's. */
Lane lane_polynomial_tree(const LaneMath *math, Lane x, Coefficients coefficients);
/* x - n * (the sum of the parts), a part at a time. */
Lane lane_reduce(const LaneMath *math, Lane x, Lane n, Coefficients parts);
/* Adding this to a small number rounds it to an integer, which then stands in the low bits. */
double rounding_shift(const FloatFormat *format);

Lane lane_round(const LaneMath *math, Lane x);
Lane lane_floor(const LaneMath *math, Lane x);
Lane lane_trunc(const LaneMath *math, Lane x);

/* Calls libm for each lane. `name` is that of the f64 function, and `b` is NULL if it is unary. */
Lane lane_libm(const LaneMath *math, const char *name, Lane a, Lane b);
/* `usual`, but libm's result in the lanes that are `rare`. It costs a branch if there are none. */
Lane lane_libm_where(const LaneMath *math, Lane rare, Lane usual, const char *name, Lane a, Lane b);
