/* Python's arithmetic on bools, ints and floats. Ints are sizes, and so stay symbolic. */
#include <float.h>
#include <math.h>

#include "evaluator/python/python.h"

enum { LARGEST_SYMBOLIC_POWER = 8 };

Size index_of(Evaluator *evaluator, Object object) {
    if (object.kind == OBJECT_TENSOR && !dtype_is_float(tensor_type(object)->dtype))
        object = call_named(evaluator, "prim::item", &object, 1);
    if (object.kind == OBJECT_FLOAT && object.choice) {
        Choice choice = choice_of(evaluator, object);
        require(evaluator, size_not(evaluator->heap, choice.condition),
                object_string("an int is needed, not float"));
        object = choice.narrow;
    }
    if (!is_integral(object))
        fail(ERROR_INVALID, "an int is needed, not %s", object_describe(evaluator, object));
    return object.size;
}

Object as_float(Evaluator *evaluator, Object number) {
    if (is_constant_number(number))
        return object_real(constant_real(number));
    return (Object){.kind = OBJECT_FLOAT, .value = operand_value(evaluator, number, DTYPE_F64)};
}

static bool are_integral(const Object *pair) {
    return is_integral(pair[0]) && is_integral(pair[1]);
}

static bool are_constant(const Object *pair) {
    return is_constant_number(pair[0]) && is_constant_number(pair[1]);
}

static Object int_result(Evaluator *evaluator, Size size) {
    return object_size(limit_weight(evaluator, size));
}

static Object on_floats(Evaluator *evaluator, Symbol op, const Object *pair) {
    Object reals[] = {as_float(evaluator, pair[0]), as_float(evaluator, pair[1])};
    return apply_elementwise(evaluator, op, reals, 2);
}

/* TorchScript's ints wrap, and integers.c has checked a script's. The library's must not wrap, or
 * they could pass its checks of bounds. */
#define ARITHMETIC(name, operator)                                                                 \
    NATIVE(name) {                                                                                 \
        int64_t exact;                                                                             \
        if (are_integral(arguments) && are_constant(arguments) && is_in_library(evaluator) &&      \
            __builtin_##name##_overflow(arguments[0].size.constant, arguments[1].size.constant,    \
                                        &exact))                                                   \
            fail(ERROR_LIMIT, "a size or an index passes the limit of 64 bits");                   \
        if (are_integral(arguments))                                                               \
            return int_result(evaluator,                                                           \
                              size_##name(evaluator->heap, arguments[0].size, arguments[1].size)); \
        if (are_constant(arguments))                                                               \
            return object_real(constant_real(arguments[0]) operator constant_real(arguments[1]));  \
        return on_floats(evaluator, PRIM_##name, arguments);                                       \
    }
ARITHMETIC(add, +)
ARITHMETIC(sub, -)
ARITHMETIC(mul, *)

/* A double does not hold every int. */
static long double exact_value(Object number) {
    return number.kind == OBJECT_FLOAT ? (long double)number.real
                                       : (long double)number.size.constant;
}

static bool may_round(Object number) {
    const int64_t limit = INT64_C(1) << DBL_MANT_DIG;
    return number.kind == OBJECT_INT &&
           (size_range(number.size).min < -limit || size_range(number.size).max > limit);
}

/* Of an int and a float. Where the int rounds to that very float, both are compared as ints. */
static Size compare_mixed(Evaluator *evaluator, Symbol op, const Object *pair) {
    Builder *builder = &evaluator->builder;
    Value *reals[2];
    Value *ints[2];
    for (int i = 0; i < 2; i++) {
        reals[i] = operand_value(evaluator, pair[i], DTYPE_F64);
        ints[i] = is_integral(pair[i]) ? operand_value(evaluator, pair[i], DTYPE_I64)
                                       : build_cast(builder, reals[i], DTYPE_I64);
    }
    /* An int may round to 2^63, which is above every int. */
    Value *is_above =
        build_binary(builder, PRIM_eq, reals[0], build_real(builder, DTYPE_F64, 0x1p63));
    Value *if_above =
        operand_value(evaluator, object_bool(op != PRIM_eq && is_integral(pair[0])), DTYPE_BOOL);
    Value *if_close =
        build_select(builder, is_above, if_above, build_binary(builder, op, ints[0], ints[1]));
    Value *holds = build_select(builder, build_binary(builder, PRIM_eq, reals[0], reals[1]),
                                if_close, build_binary(builder, op, reals[0], reals[1]));
    return element_of(evaluator, holds, 0).size;
}

/* Only a float this large can be what another int than its own rounds to. */
static bool needs_exact_comparison(const Evaluator *evaluator, Object integer, Object real) {
    return may_round(integer) && follows_python(evaluator) &&
           (real.value || fabs(real.real) >= 0x1p53);
}

#define COMPARISON(name, operator)                                                                 \
    static Size compare_##name(Evaluator *evaluator, Object a, Object b) {                         \
        Object pair[] = {a, b};                                                                    \
        if (are_integral(pair))                                                                    \
            return size_##name(evaluator->heap, a.size, b.size);                                   \
        if (are_constant(pair))                                                                    \
            return size_constant(exact_value(a) operator exact_value(b));                          \
        if (needs_exact_comparison(evaluator, a, b) || needs_exact_comparison(evaluator, b, a))    \
            return compare_mixed(evaluator, PRIM_##name, pair);                                    \
        return on_floats(evaluator, PRIM_##name, pair).size;                                       \
    }
COMPARISON(eq, ==)
COMPARISON(lt, <)
COMPARISON(le, <=)

Size numbers_equal(Evaluator *evaluator, Object a, Object b) {
    Arena *heap = evaluator->heap;
    a = resolve_choice(evaluator, a);
    if (!a.choice)
        return resolve_choice(evaluator, b).choice
                   ? numbers_equal(evaluator, b, a)
                   : compare_eq(evaluator, a, resolve_choice(evaluator, b));
    Choice choice = choice_of(evaluator, a);
    Size if_wide = size_mul(heap, choice.condition, numbers_equal(evaluator, choice.wide, b));
    Size if_narrow = size_mul(heap, size_not(heap, choice.condition),
                              numbers_equal(evaluator, choice.narrow, b));
    return limit_weight(evaluator, size_max(heap, if_wide, if_narrow));
}

Size number_truth(Evaluator *evaluator, Object number) {
    if (number.kind == OBJECT_FLOAT)
        return size_not(evaluator->heap, numbers_equal(evaluator, number, object_int(0)));
    return number.kind == OBJECT_BOOL ? number.size : is_nonzero(evaluator, number.size);
}

NATIVE(less) {
    return object_condition(compare_lt(evaluator, arguments[0], arguments[1]));
}

NATIVE(at_most) {
    return object_condition(compare_le(evaluator, arguments[0], arguments[1]));
}

NATIVE(greater) {
    return object_condition(compare_lt(evaluator, arguments[1], arguments[0]));
}

NATIVE(at_least) {
    return object_condition(compare_le(evaluator, arguments[1], arguments[0]));
}

static void require_divisor(Evaluator *evaluator, Object divisor) {
    require(evaluator, number_truth(evaluator, divisor), object_string("division by zero"));
}

/* The library's floats follow IEEE 754, as the C++ that it stands for does. */
NATIVE(divide) {
    if (!is_in_library(evaluator))
        require_divisor(evaluator, arguments[1]);
    if (are_constant(arguments))
        return object_real(constant_real(arguments[0]) / constant_real(arguments[1]));
    return on_floats(evaluator, PRIM_div, arguments);
}

/* The quotient, rounded down, or the remainder that goes with it. */
static Object divide_floats(Evaluator *evaluator, const Object *pair, bool gives_remainder) {
    Builder *builder = &evaluator->builder;
    Value *a = operand_value(evaluator, pair[0], DTYPE_F64);
    Value *b = operand_value(evaluator, pair[1], DTYPE_F64);
    Value *zero = build_real(builder, DTYPE_F64, 0);
    Value *rest = build_binary(builder, PRIM_rem, a, b);
    Value *rest_is_negative = build_binary(builder, PRIM_lt, rest, zero);
    Value *signs_differ = build_binary(builder, PRIM_bit_xor, rest_is_negative,
                                       build_binary(builder, PRIM_lt, b, zero));
    Value *wraps = build_binary(builder, PRIM_bit_and, signs_differ,
                                build_binary(builder, PRIM_ne, rest, zero));
    /* A remainder of zero has the sign of the divisor, and a quotient of zero that of a / b. */
    if (gives_remainder) {
        Value *magnitude = build_unary(
            builder, PRIM_abs,
            build_select(builder, wraps, build_binary(builder, PRIM_add, rest, b), rest));
        return element_of(evaluator,
                          build_select(builder, build_binary(builder, PRIM_lt, b, zero),
                                       build_unary(builder, PRIM_neg, magnitude), magnitude),
                          0);
    }
    Value *whole = build_binary(builder, PRIM_div, build_binary(builder, PRIM_sub, a, rest), b);
    whole = build_binary(builder, PRIM_sub, build_unary(builder, PRIM_round, whole),
                         build_cast(builder, wraps, DTYPE_F64));
    Value *signed_zero = build_unary(builder, PRIM_trunc, build_binary(builder, PRIM_div, a, b));
    return element_of(
        evaluator,
        build_select(builder, build_binary(builder, PRIM_eq, whole, zero), signed_zero, whole), 0);
}

NATIVE(divide_down) {
    require_divisor(evaluator, arguments[1]);
    if (!are_integral(arguments))
        return divide_floats(evaluator, arguments, false);
    return int_result(evaluator,
                      size_floordiv(evaluator->heap, arguments[0].size, arguments[1].size));
}

NATIVE(modulo) {
    require_divisor(evaluator, arguments[1]);
    if (!are_integral(arguments))
        return divide_floats(evaluator, arguments, true);
    return int_result(evaluator, size_mod(evaluator->heap, arguments[0].size, arguments[1].size));
}

static Object real_power(Evaluator *evaluator, const Object *pair) {
    Object power = are_constant(pair)
                       ? object_real(pow(constant_real(pair[0]), constant_real(pair[1])))
                       : on_floats(evaluator, PRIM_pow, pair);
    if (!follows_python(evaluator) || is_in_library(evaluator) ||
        (!power.value && isfinite(power.real)))
        return power;
    return call_named(evaluator, "helper::in_range", (Object[]){power, pair[0], pair[1]}, 3);
}

NATIVE(power) {
    Arena *heap = evaluator->heap;
    if (!are_integral(arguments) ||
        decide(evaluator, size_lt(heap, arguments[1].size, size_constant(0))) == DECIDED_TRUE)
        return real_power(evaluator, arguments);
    int64_t exponent = known_size(evaluator, arguments[1].size);
    Size base = arguments[0].size;
    if (exponent > LARGEST_SYMBOLIC_POWER)
        base = size_constant(known_size(evaluator, base));
    Size result = size_constant(1);
    for (; exponent; exponent >>= 1) {
        if (exponent & 1)
            result = limit_weight(evaluator, size_mul(heap, result, base));
        if (exponent > 1)
            base = limit_weight(evaluator, size_mul(heap, base, base));
    }
    return object_size(result);
}

NATIVE(negate) {
    if (is_integral(arguments[0]))
        return object_size(size_scale(evaluator->heap, arguments[0].size, -1));
    return arguments[0].value ? apply_elementwise(evaluator, PRIM_neg, arguments, 1)
                              : object_real(-arguments[0].real);
}

NATIVE(magnitude) {
    Size size = arguments[0].size;
    if (is_integral(arguments[0]))
        return int_result(evaluator,
                          size_max(evaluator->heap, size, size_scale(evaluator->heap, size, -1)));
    return arguments[0].value ? apply_elementwise(evaluator, PRIM_abs, arguments, 1)
                              : object_real(fabs(arguments[0].real));
}

static bool are_bools(const Object *pair) {
    return pair[0].kind == OBJECT_BOOL && pair[1].kind == OBJECT_BOOL;
}

static Size size_xor(Arena *heap, Size a, Size b) {
    return size_not(heap, size_eq(heap, a, b));
}

#define BITWISE(name, operator, on_conditions)                                                     \
    NATIVE(name) {                                                                                 \
        if (are_bools(arguments))                                                                  \
            return object_condition(limit_weight(                                                  \
                evaluator, on_conditions(evaluator->heap, arguments[0].size, arguments[1].size))); \
        if (are_constant(arguments))                                                               \
            return object_int(arguments[0].size.constant operator arguments[1].size.constant);     \
        return apply_elementwise(evaluator, PRIM_##name, arguments, 2);                            \
    }
BITWISE(bit_and, &, size_mul)
BITWISE(bit_or, |, size_or)
BITWISE(bit_xor, ^, size_xor)

static Object shift(Evaluator *evaluator, Symbol op, const Object *pair) {
    Arena *heap = evaluator->heap;
    Size distance = pair[1].size;
    require(evaluator, size_le(heap, size_constant(0), distance),
            object_string("a shift count is negative"));
    if (!size_is_constant(distance) || distance.constant > 62)
        return apply_elementwise(evaluator, op, (Object[]){object_size(pair[0].size), pair[1]}, 2);
    Size factor = size_constant(INT64_C(1) << distance.constant);
    return int_result(
        evaluator, (op == PRIM_shift_left ? size_mul : size_floordiv)(heap, pair[0].size, factor));
}

NATIVE(shift_left) {
    return shift(evaluator, PRIM_shift_left, arguments);
}

NATIVE(shift_right) {
    return shift(evaluator, PRIM_shift_right, arguments);
}

NATIVE(invert) {
    return object_size(size_sub(evaluator->heap, size_constant(-1), arguments[0].size));
}

NATIVE(to_int) {
    Object number = arguments[0];
    if (is_integral(number))
        return object_size(number.size);
    if (number.value) {
        Builder *builder = &evaluator->builder;
        Value *gap = build_binary(builder, PRIM_sub, number.value, number.value);
        require(evaluator, element_of(evaluator, build_binary(builder, PRIM_eq, gap, gap), 0).size,
                object_string("NaN or infinity cannot be converted to an int"));
        return element_of(evaluator, build_cast(builder, number.value, DTYPE_I64), 0);
    }
    if (!isfinite(number.real))
        fail(ERROR_INVALID, "%s cannot be converted to an int",
             isnan(number.real) ? "NaN" : "infinity");
    return object_int(element_as_integer(DTYPE_F64, &number.real));
}

NATIVE(to_float) {
    return as_float(evaluator, arguments[0]);
}

/* A guard keeps a shape simple, where a min or a max in it would hide that two sizes are equal. */
static Size extreme_size(Evaluator *evaluator, Size a, Size b, bool is_max) {
    Arena *heap = evaluator->heap;
    Size result = (is_max ? size_max : size_min)(heap, a, b);
    if (size_equal(result, a) || size_equal(result, b))
        return result;
    Size preferred = size_is_constant(a) ? b : a;
    Size other = size_is_constant(a) ? a : b;
    Decision decision = decide(evaluator, is_max ? size_le(heap, other, preferred)
                                                 : size_le(heap, preferred, other));
    return decision == UNDECIDED      ? limit_weight(evaluator, result)
           : decision == DECIDED_TRUE ? preferred
                                      : other;
}

static Object extreme(Evaluator *evaluator, const Object *pair, bool is_max) {
    if (pair[0].kind != pair[1].kind)
        return choose_number(evaluator, compare_lt(evaluator, pair[!is_max], pair[is_max]), pair[1],
                             pair[0]);
    if (are_integral(pair) && !are_constant(pair))
        return (Object){.kind = are_bools(pair) ? OBJECT_BOOL : OBJECT_INT,
                        .size = extreme_size(evaluator, pair[0].size, pair[1].size, is_max)};
    if (are_constant(pair))
        return pair[compare_lt(evaluator, pair[!is_max], pair[is_max]).constant];
    Builder *builder = &evaluator->builder;
    Value *values[] = {operand_value(evaluator, pair[0], DTYPE_F64),
                       operand_value(evaluator, pair[1], DTYPE_F64)};
    Value *second_wins = build_binary(builder, PRIM_lt, values[!is_max], values[is_max]);
    return element_of(evaluator, build_select(builder, second_wins, values[1], values[0]), 0);
}

NATIVE(least) {
    return extreme(evaluator, arguments, false);
}

NATIVE(greatest) {
    return extreme(evaluator, arguments, true);
}

const Native number_natives[] = {
    {"aten::add", "NN", add},
    {"aten::sub", "NN", sub},
    {"aten::mul", "NN", mul},
    {"aten::div", "NN", divide},
    {"aten::floordiv", "NN", divide_down},
    {"aten::remainder", "NN", modulo},
    {"aten::pow", "NN", power},
    {"aten::neg", "N", negate},
    {"aten::abs", "N", magnitude},
    {"aten::lt", "NN", less},
    {"aten::le", "NN", at_most},
    {"aten::gt", "NN", greater},
    {"aten::ge", "NN", at_least},
    {"aten::__and__", "II", bit_and},
    {"aten::__or__", "II", bit_or},
    {"aten::__xor__", "II", bit_xor},
    {"aten::__lshift__", "II", shift_left},
    {"aten::__rshift__", "II", shift_right},
    {"aten::bitwise_not", "I", invert},
    {"aten::Int", "N", to_int},
    {"aten::Float", "N", to_float},
    {"builtin::min", "NN", least},
    {"builtin::max", "NN", greatest},
    {0},
};
