/* The error of the vector maths against libm at a higher precision. The tests take a sample;
 * scripts/measure-ulp sets IRJIT_ULP_STRIDE, which makes it denser and prints what it finds. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/testing.h"
#include "math/probe.h"
#include "support/memory.h"

enum { BLOCK = 4096, TEST_STRIDE = 4099, MAX_ULP = 4 };

typedef struct {
    const char *name;
    Symbol op;    /* none for a function that the operator library composes */
    bool flushes; /* like PyTorch, it may give 0 for a subnormal result */
    double (*unary)(double);
    long double (*unary_long)(long double);
    double (*binary)(double, double);
    long double (*binary_long)(long double, long double);
} Function;

#define UNARY(name) {#name, PRIM_##name, .unary = (name), .unary_long = name##l}
#define BINARY(name) {#name, PRIM_##name, .binary = (name), .binary_long = name##l}
#define COMPOSED(name) {#name, .unary = (name), .unary_long = name##l}
#define FLUSHING(name) {#name, .flushes = true, .unary = (name), .unary_long = name##l}
#define COMPOSED_BINARY(name) {#name, .binary = (name), .binary_long = name##l}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static long double sigmoidl(long double x) {
    return 1 / (1 + expl(-x));
}

static double decay(double x) {
    return exp(-fabs(x));
}

static long double decayl(long double x) {
    return expl(-fabsl(x));
}

static double inverse_root(double x) {
    return 1 / sqrt(x);
}

static long double inverse_rootl(long double x) {
    return 1 / sqrtl(x);
}

static const double specials[] = {0,        0.5,       1,        2,    3,       10,
                                  0x1p-149, FLT_MIN,   88.72283, 1e9,  FLT_MAX, DBL_MIN,
                                  709.78,   0x1p-1074, DBL_MAX,  M_PI, NAN,     INFINITY};

static double special(size_t index) {
    return index % 2 ? -specials[index / 2] : specials[index / 2];
}

/* Infinite if the two differ in being NaN, or in the sign of a zero. */
static double ulp_error(double actual, long double exact, bool is_f32) {
    double nearest = is_f32 ? (float)exact : (double)exact;
    if (isnan(actual) || isnan(nearest))
        return isnan(actual) && isnan(nearest) ? 0 : INFINITY;
    if (!signbit(actual) != !signbit(nearest))
        return INFINITY;
    if (isinf(nearest) || exact == 0)
        return actual == nearest ? 0 : INFINITY;
    int lowest = is_f32 ? FLT_MIN_EXP : DBL_MIN_EXP;
    int exponent = nearest == 0 ? lowest : ilogb((double)exact) + 1;
    int place = (exponent < lowest ? lowest : exponent) - (is_f32 ? FLT_MANT_DIG : DBL_MANT_DIG);
    return (double)fabsl(actual - exact) / ldexp(1, place);
}

/* Mostly of moderate size, where the functions have their features; now and then of any. */
static double random_argument(bool is_f32) {
    int range = next_random() % 8 ? 11 : is_f32 ? 150 : 1075;
    double fraction = (double)(int64_t)next_random() * 0x1p-63;
    double value = ldexp(fraction, (int)(next_random() % (2 * range)) - range + 1);
    return next_random() % 32 ? value : round(value);
}

typedef struct {
    const Function *function;
    bool is_f32;
    Probe probes[3];
    irjit_function *scripts[3]; /* in their place, for a composed function */
    double errors[3];
    double worst[3][2];
    size_t target_count;
} Sweep;

static void compute(const Sweep *sweep, size_t target, const void *a, const void *b, void *result) {
    if (sweep->probes[target])
        sweep->probes[target](a, b, result, BLOCK);
    else
        call_script(sweep->scripts[target], sweep->is_f32 ? IRJIT_F32 : IRJIT_F64, a, b, result,
                    BLOCK);
}

static void note_error(Sweep *sweep, size_t target, double actual, long double exact, double a,
                       double b) {
    if (sweep->function->flushes && actual == 0 && exact < (sweep->is_f32 ? FLT_MIN : DBL_MIN))
        return;
    double error = ulp_error(actual, exact, sweep->is_f32);
    if (error <= sweep->errors[target])
        return;
    sweep->errors[target] = error;
    sweep->worst[target][0] = a;
    sweep->worst[target][1] = b;
}

static void measure_f32(Sweep *sweep, const float *a, const float *b) {
    static float results[BLOCK];
    static float nearest[BLOCK];
    static double exact[BLOCK];
    const Function *function = sweep->function;
    for (size_t i = 0; i < BLOCK; i++) {
        exact[i] = function->unary ? function->unary(a[i]) : function->binary(a[i], b[i]);
        nearest[i] = (float)exact[i];
    }
    for (size_t target = 0; target < sweep->target_count; target++) {
        compute(sweep, target, a, b, results);
        /* Most are rounded correctly, and so cannot be the worst. */
        for (size_t i = 0; i < BLOCK; i++)
            if (results[i] != nearest[i] || !signbit(results[i]) != !signbit(nearest[i]))
                note_error(sweep, target, results[i], exact[i], a[i], b[i]);
    }
}

static void measure_f64(Sweep *sweep, const double *a, const double *b) {
    static double results[BLOCK];
    static long double exact[BLOCK];
    const Function *function = sweep->function;
    for (size_t i = 0; i < BLOCK; i++)
        exact[i] = function->unary ? function->unary_long(a[i]) : function->binary_long(a[i], b[i]);
    for (size_t target = 0; target < sweep->target_count; target++) {
        compute(sweep, target, a, b, results);
        for (size_t i = 0; i < BLOCK; i++)
            note_error(sweep, target, results[i], exact[i], a[i], b[i]);
    }
}

static void measure_block(Sweep *sweep, double (*arguments)[BLOCK]) {
    static float narrow[2][BLOCK];
    if (!sweep->is_f32) {
        measure_f64(sweep, arguments[0], arguments[1]);
        return;
    }
    for (size_t i = 0; i < BLOCK; i++) {
        narrow[0][i] = (float)arguments[0][i];
        narrow[1][i] = (float)arguments[1][i];
    }
    measure_f32(sweep, narrow[0], narrow[1]);
}

/* A unary f32 function gets every `stride`th bit pattern; any other, random arguments. */
static void run_sweep(Sweep *sweep, uint64_t stride) {
    static double arguments[2][BLOCK];
    size_t special_count = 2 * COUNT_OF(specials);
    for (size_t i = 0; i < BLOCK; i++) {
        arguments[0][i] = special(i % special_count);
        arguments[1][i] = special(i / special_count % special_count);
    }
    measure_block(sweep, arguments);
    bool is_ordered = sweep->is_f32 && sweep->function->unary;
    uint64_t count = (UINT64_C(1) << (is_ordered ? 32 : 25)) / stride + BLOCK;
    for (uint64_t start = 0; start < count; start += BLOCK) {
        for (size_t i = 0; i < BLOCK; i++) {
            uint32_t bits = (start + i) * stride;
            float next;
            memcpy(&next, &bits, sizeof next);
            arguments[0][i] = is_ordered ? next : random_argument(sweep->is_f32);
            arguments[1][i] = sweep->function->binary ? random_argument(sweep->is_f32) : 0;
        }
        measure_block(sweep, arguments);
    }
}

static uint64_t chosen_stride(void) {
    const char *stride = getenv("IRJIT_ULP_STRIDE");
    return stride ? strtoull(stride, NULL, 10) : TEST_STRIDE;
}

static void check_accuracy(Function function) {
    for (DType dtype = DTYPE_F32; dtype <= DTYPE_F64; dtype++) {
        Sweep sweep = {.function = &function, .is_f32 = dtype == DTYPE_F32};
        const char *call = arena_format(test_arena(), "torch.%s(%s)", function.name,
                                        function.binary ? "a, b" : "a");
        for (const Target *target; (target = runnable_target(sweep.target_count));
             sweep.target_count++) {
            if (function.op)
                sweep.probes[sweep.target_count] =
                    compile_probe(target, function.op, dtype, dtype, 16);
            else
                sweep.scripts[sweep.target_count] = compile_script(target, call);
        }
        run_sweep(&sweep, chosen_stride());
        for (size_t i = 0; i < sweep.target_count; i++) {
            const char *report = arena_format(
                test_arena(), "%s %s %s: %.2f ULP at (%a, %a)", function.name, dtype_name(dtype),
                runnable_target(i)->cpu, sweep.errors[i], sweep.worst[i][0], sweep.worst[i][1]);
            cr_expect(sweep.errors[i] <= MAX_ULP, "%s", report);
            if (chosen_stride() != TEST_STRIDE)
                puts(report);
        }
    }
}

#define ACCURACY_TEST(kind, name)                                                                  \
    Test(accuracy, name) {                                                                         \
        check_accuracy((Function)kind(name));                                                      \
    }

ACCURACY_TEST(UNARY, exp)
ACCURACY_TEST(UNARY, expm1)
ACCURACY_TEST(UNARY, log)
ACCURACY_TEST(UNARY, log1p)
ACCURACY_TEST(UNARY, tanh)
ACCURACY_TEST(UNARY, erf)
ACCURACY_TEST(UNARY, erfc)
ACCURACY_TEST(UNARY, sin)
ACCURACY_TEST(UNARY, cos)
ACCURACY_TEST(BINARY, pow)
ACCURACY_TEST(BINARY, atan2)
ACCURACY_TEST(COMPOSED, exp2)
ACCURACY_TEST(COMPOSED, log2)
ACCURACY_TEST(COMPOSED, log10)
ACCURACY_TEST(COMPOSED, tan)
ACCURACY_TEST(COMPOSED, asin)
ACCURACY_TEST(COMPOSED, acos)
ACCURACY_TEST(COMPOSED, atan)
ACCURACY_TEST(COMPOSED, sinh)
ACCURACY_TEST(COMPOSED, cosh)
ACCURACY_TEST(COMPOSED, asinh)
ACCURACY_TEST(COMPOSED, acosh)
ACCURACY_TEST(COMPOSED, atanh)
ACCURACY_TEST(FLUSHING, sigmoid)
ACCURACY_TEST(COMPOSED_BINARY, hypot)

Test(accuracy, exp_in_softmax) {
    check_accuracy((Function){"exp_in_softmax", DECAY, .unary = decay, .unary_long = decayl});
}

Test(accuracy, rsqrt) {
    check_accuracy((Function){"rsqrt", .unary = inverse_root, .unary_long = inverse_rootl});
}

/* A last place of error in these would show: GELU multiplies 1 + erf(x) by a large x. */
Test(accuracy, limits_and_simple_values_are_exact) {
    static const struct {
        Symbol op;
        double a, b, result;
    } cases[] = {
        {PRIM_exp, 0, 0, 1},       {PRIM_exp, -1e4, 0, 0}, {PRIM_expm1, -1e4, 0, -1},
        {PRIM_erf, 1e4, 0, 1},     {PRIM_erf, -7, 0, -1},  {PRIM_tanh, -25, 0, -1},
        {PRIM_erfc, 0, 0, 1},      {PRIM_erfc, 1e4, 0, 0}, {PRIM_erfc, -1e4, 0, 2},
        {PRIM_cos, 0, 0, 1},       {PRIM_pow, 3, 7, 2187}, {PRIM_pow, 49, 0.5, 7},
        {PRIM_pow, -10, 3, -1000},
    };
    const Target *target;
    for (size_t t = 0; (target = runnable_target(t)); t++) {
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            float narrow[] = {(float)cases[i].a, (float)cases[i].b, NAN};
            double wide[] = {cases[i].a, cases[i].b, NAN};
            compile_probe(target, cases[i].op, DTYPE_F32, DTYPE_F32, 1)(narrow, narrow + 1,
                                                                        narrow + 2, 1);
            compile_probe(target, cases[i].op, DTYPE_F64, DTYPE_F64, 1)(wide, wide + 1, wide + 2,
                                                                        1);
            cr_expect(narrow[2] == cases[i].result && wide[2] == cases[i].result, "%s(%g): %a, %a",
                      symbol_name(cases[i].op), cases[i].a, narrow[2], wide[2]);
        }
    }
}

Test(accuracy, scalars_and_vectors_give_the_same_bits) {
    static const Symbol ops[] = {PRIM_exp, PRIM_erfc, PRIM_sin, PRIM_pow};
    static float data[4][BLOCK];
    for (size_t i = 0; i < BLOCK; i++) {
        data[0][i] = (float)random_argument(true);
        data[1][i] = (float)random_argument(true);
    }
    for (size_t op = 0; op < COUNT_OF(ops); op++) {
        compile_probe(runnable_target(0), ops[op], DTYPE_F32, DTYPE_F32, 1)(data[0], data[1],
                                                                            data[2], BLOCK);
        compile_probe(runnable_target(0), ops[op], DTYPE_F32, DTYPE_F32, 64)(data[0], data[1],
                                                                             data[3], BLOCK);
        for (size_t i = 0; i < BLOCK; i++)
            cr_assert(data[2][i] == data[3][i] || (isnan(data[2][i]) && isnan(data[3][i])),
                      "%s(%a)", symbol_name(ops[op]), data[0][i]);
    }
}

/* These two scale by an instruction of AVX-512's own. All others are one code for both. */
Test(accuracy, avx512_and_avx2_give_the_same_bits) {
    static const Symbol ops[] = {PRIM_exp, PRIM_erfc};
    static uint32_t arguments[BLOCK];
    static float results[2][BLOCK];
    if (runnable_target(0)->level < 4)
        cr_skip_test("this CPU has no AVX-512");
    uint64_t stride = chosen_stride();
    for (size_t op = 0; op < COUNT_OF(ops); op++) {
        Probe wide = compile_probe(runnable_target(0), ops[op], DTYPE_F32, DTYPE_F32, 16);
        Probe narrow = compile_probe(runnable_target(2), ops[op], DTYPE_F32, DTYPE_F32, 16);
        for (uint64_t start = 0; start * stride < UINT64_C(1) << 32; start += BLOCK) {
            for (size_t i = 0; i < BLOCK; i++)
                arguments[i] = (start + i) * stride;
            wide(arguments, arguments, results[0], BLOCK);
            narrow(arguments, arguments, results[1], BLOCK);
            for (size_t i = 0; i < BLOCK; i++)
                if (results[0][i] != results[1][i] &&
                    !(isnan(results[0][i]) && isnan(results[1][i])))
                    cr_assert_fail("%s of the bits %#x", symbol_name(ops[op]), arguments[i]);
        }
    }
}
