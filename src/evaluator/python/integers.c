/* Python's ints have no limit. A script's are exact up to 128 bits where they are constants, and up
 * to 64 where they come at run time. Past that is an error, unless only low bits are used. */
#include <math.h>
#include <string.h>

#include "evaluator/python/python.h"
#include "support/memory.h"

__extension__ typedef __int128 Wide;
__extension__ typedef unsigned __int128 UnsignedWide;

enum { WIDE_BITS = 127, HIGH = 1, LOW = 3, DEEPEST_USE = 8 };

static const char too_large[] = "this int needs more than 64 bits";

static bool is_any_int(Object object) {
    return is_integral(object) || is_wide_int(object);
}

static bool fits(Wide value) {
    return value >= INT64_MIN && value <= INT64_MAX;
}

static Object int_object(Evaluator *evaluator, Wide value) {
    if (fits(value))
        return object_int((int64_t)value);
    Object items[] = {object_string("<high>"), object_int((int64_t)(value >> 64)),
                      object_string("<low>"), object_int((int64_t)(uint64_t)value)};
    return make_of_class(evaluator, OBJECT_INSTANCE, wide_int_class, items, COUNT_OF(items));
}

static Wide known_int(Evaluator *evaluator, Object object) {
    if (is_integral(object))
        return known_size(evaluator, object.size);
    const Object *items = object.sequence->state.items;
    return (Wide)((UnsignedWide)known_size(evaluator, items[HIGH].size) << 64 |
                  (uint64_t)known_size(evaluator, items[LOW].size));
}

static UnsignedWide magnitude_of(Wide value) {
    return value < 0 ? 0 - (UnsignedWide)value : (UnsignedWide)value;
}

const char *wide_int_text(Evaluator *evaluator, Object wide) {
    const uint64_t unit = UINT64_C(10000000000000000000);
    Wide value = known_int(evaluator, wide);
    UnsignedWide magnitude = magnitude_of(value);
    unsigned long long high = (uint64_t)(magnitude / unit);
    unsigned long long low = (uint64_t)(magnitude % unit);
    const char *sign = value < 0 ? "-" : "";
    return high ? arena_format(evaluator->heap, "%s%llu%019llu", sign, high, low)
                : arena_format(evaluator->heap, "%s%llu", sign, low);
}

static bool power_overflows(Wide base, Wide exponent, Wide *result) {
    bool overflows = false;
    for (*result = 1; exponent && !overflows; exponent >>= 1) {
        if (exponent & 1)
            overflows = __builtin_mul_overflow(*result, base, result);
        if (exponent > 1)
            overflows |= __builtin_mul_overflow(base, base, &base);
    }
    return overflows;
}

static bool shift_overflows(Wide value, Wide count, Wide *result) {
    *result = 0;
    return value && (count >= WIDE_BITS || __builtin_mul_overflow(value, (Wide)1 << count, result));
}

/* Returns false if the result does not fit, and fails where Python does. */
static bool compute(const char *name, Wide a, Wide b, Wide *result) {
    bool is_shift = is_one_of(name, "__lshift__ __rshift__");
    bool is_division = is_one_of(name, "floordiv remainder");
    if ((is_shift && b < 0) || (is_division && !b))
        fail(ERROR_INVALID, is_shift ? "a shift count is negative" : "division by zero");
    if (!strcmp(name, "add"))
        return !__builtin_add_overflow(a, b, result);
    if (!strcmp(name, "sub"))
        return !__builtin_sub_overflow(a, b, result);
    if (!strcmp(name, "mul"))
        return !__builtin_mul_overflow(a, b, result);
    if (!strcmp(name, "pow"))
        return !power_overflows(a, b, result);
    if (!strcmp(name, "__lshift__"))
        return !shift_overflows(a, b, result);
    if (!strcmp(name, "neg") || (!strcmp(name, "abs") && a < 0) ||
        (!strcmp(name, "floordiv") && b == -1))
        return !__builtin_sub_overflow(0, a, result);
    Wide rest = is_division && b != -1 ? a % b : 0;
    bool rounds_down = rest && (rest < 0) != (b < 0);
    *result = !strcmp(name, "floordiv")      ? a / b - rounds_down
              : !strcmp(name, "remainder")   ? rest + (rounds_down ? b : 0)
              : !strcmp(name, "__rshift__")  ? a >> (b < WIDE_BITS ? b : WIDE_BITS)
              : !strcmp(name, "__and__")     ? a & b
              : !strcmp(name, "__or__")      ? a | b
              : !strcmp(name, "__xor__")     ? a ^ b
              : !strcmp(name, "bitwise_not") ? ~a
                                             : a;
    return true;
}

static const char *operator_name(const Node *node) {
    const Attribute *name = node->op == PRIM_Augment ? node_find(node, ATTR_name) : NULL;
    if (name && name->kind == ATTRIBUTE_STRING && starts_with(name->string, "aten::"))
        return name->string + strlen("aten::");
    return node->op && symbol_is_in(node->op, "aten") && node->input_count <= 2
               ? symbol_name(node->op)
               : "";
}

/* The value of an expression of int literals. */
static bool literal_int(const Value *value, int depth, Wide *result) {
    const Node *node = value->node;
    const Attribute *constant =
        value_op(value) == PRIM_Constant ? node_find(node, ATTR_value) : NULL;
    if (constant) {
        *result = constant->size.constant;
        return constant->kind == ATTRIBUTE_INT && value->type->kind == TYPE_INT;
    }
    Wide a;
    Wide b;
    return node && depth < DEEPEST_USE && node->input_count == 2 &&
           is_one_of(operator_name(node), "add sub mul pow __lshift__") &&
           literal_int(node->inputs[0], depth + 1, &a) &&
           literal_int(node->inputs[1], depth + 1, &b) && b >= 0 &&
           compute(operator_name(node), a, b, result);
}

/* Whether every use drops all but the low 63 bits, as in `(h * prime + c) & 0xFFFFFFFF`. */
static bool uses_low_bits(const Value *value, int depth) {
    for (const Use *use = value->uses; use; use = use->next) {
        const Node *user = use->user;
        const char *name = operator_name(user);
        Wide other;
        bool is_literal =
            user->input_count == 2 && literal_int(user->inputs[!use->index], 0, &other);
        bool masks = is_literal && !strcmp(name, "__and__") && other >= 0 && fits(other);
        bool reduces = is_literal && !strcmp(name, "remainder") && !use->index && other > 0 &&
                       fits(other) && !(other & (other - 1));
        bool passes_on = is_one_of(name, "add sub mul neg __and__ __or__ __xor__ bitwise_not") ||
                         (!strcmp(name, "__lshift__") && !use->index);
        if (!masks && !reduces &&
            !(passes_on && depth < DEEPEST_USE && user->output_count == 1 &&
              uses_low_bits(user->outputs[0], depth + 1)))
            return false;
    }
    return value->uses;
}

static bool may_wrap_here(const Evaluator *evaluator) {
    const Node *node = evaluator->activation->node;
    return node->output_count == 1 && uses_low_bits(node->outputs[0], 0);
}

static bool stays_in_range(const char *name, Range a, Range b) {
    if (is_one_of(name, "__lshift__ pow"))
        b = (Range){b.min < 0 ? 0 : b.min, b.max < 0 ? 0 : b.max};
    for (int corner = 0; corner < 4; corner++) {
        Wide result;
        if (!compute(name, corner / 2 ? a.max : a.min, corner % 2 ? b.max : b.min, &result) ||
            !fits(result))
            return false;
    }
    return true;
}

static Range clamp_range(Range range, int64_t bound) {
    return (Range){range.min < -bound ? -bound : range.min, range.max > bound ? bound : range.max};
}

/* Guards that the operands stay within the widest bounds under which no result overflows. */
static bool try_guards(Evaluator *evaluator, const char *name, const Object *pair,
                       const int64_t *hints) {
    for (int bits = 62; bits > 0; bits--) {
        Range ranges[2];
        bool admits_hints = true;
        for (int i = 0; i < 2; i++) {
            ranges[i] = size_range(pair[i].size);
            ranges[i] = size_is_constant(pair[i].size) ? ranges[i]
                                                       : clamp_range(ranges[i], INT64_C(1) << bits);
            admits_hints &= ranges[i].min <= hints[i] && hints[i] <= ranges[i].max;
        }
        if (!admits_hints)
            return false;
        if (!stays_in_range(name, ranges[0], ranges[1]))
            continue;
        for (int i = 0; i < 2; i++) {
            decide(evaluator, size_le(evaluator->heap, size_constant(ranges[i].min), pair[i].size));
            decide(evaluator, size_le(evaluator->heap, pair[i].size, size_constant(ranges[i].max)));
        }
        return true;
    }
    return false;
}

/* A result that has wrapped is a multiple of 2^64 away from the same one in floats. */
static void check_at_run_time(Evaluator *evaluator, const char *name, const Object *pair,
                              Object result) {
    Builder *builder = &evaluator->builder;
    Value *a = operand_value(evaluator, pair[0], DTYPE_F64);
    Value *b = operand_value(evaluator, pair[1], DTYPE_F64);
    if (!strcmp(name, "__lshift__"))
        b = build_binary(builder, PRIM_pow, build_real(builder, DTYPE_F64, 2),
                         build_binary(builder, PRIM_min, b, build_real(builder, DTYPE_F64, 100)));
    Symbol op = !strcmp(name, "add")   ? PRIM_add
                : !strcmp(name, "sub") ? PRIM_sub
                : !strcmp(name, "pow") ? PRIM_pow
                                       : PRIM_mul;
    Value *gap = build_binary(builder, PRIM_sub, build_binary(builder, op, a, b),
                              operand_value(evaluator, result, DTYPE_F64));
    emit_check(evaluator,
               build_binary(builder, PRIM_lt, build_unary(builder, PRIM_abs, gap),
                            build_real(builder, DTYPE_F64, 0x1p62)),
               object_string(too_large));
}

static bool try_comparison(Evaluator *evaluator, const char *name, const Object *pair,
                           Object *result) {
    static const char *const names[] = {"lt", "eq", "gt", "ge", "ne", "le"};
    for (int i = 0; i < (int)COUNT_OF(names); i++) {
        if (strcmp(name, names[i]) != 0)
            continue;
        Wide sides[2];
        for (int side = 0; side < 2; side++)
            sides[side] = is_wide_int(pair[side]) ? known_int(evaluator, pair[side]) : 0;
        int order = (sides[0] > sides[1]) - (sides[0] < sides[1]);
        *result = object_bool((order == i % 3 - 1) == (i < 3));
        return true;
    }
    return false;
}

static bool is_constant_int(Object object) {
    return is_wide_int(object) || size_is_constant(object.size);
}

/* Rounded once: the quotient gets bits beyond a double's, the last of which says if more follow. */
static double true_quotient(Wide a, Wide b) {
    UnsignedWide divisor = magnitude_of(b);
    UnsignedWide quotient = magnitude_of(a) / divisor;
    UnsignedWide rest = magnitude_of(a) % divisor;
    int exponent = 0;
    for (; rest && !(quotient >> 55); exponent--) {
        quotient = 2 * quotient + 2 * rest / divisor;
        rest = 2 * rest % divisor;
    }
    return ldexp((double)(quotient | (rest != 0)), exponent) * ((a < 0) == (b < 0) ? 1 : -1);
}

static bool try_on_ints(Evaluator *evaluator, Symbol op, const char *name, Object *operands,
                        size_t count, Object *result) {
    Object pair[] = {operands[0], count > 1 ? operands[1] : object_int(-1)};
    bool is_wide = is_wide_int(pair[0]) || is_wide_int(pair[1]);
    if (is_wide && try_comparison(evaluator, name, pair, result))
        return true;
    if (!strcmp(name, "div") && is_constant_int(pair[0]) && is_constant_int(pair[1]) &&
        known_int(evaluator, pair[1])) {
        *result = object_real(
            true_quotient(known_int(evaluator, pair[0]), known_int(evaluator, pair[1])));
        return true;
    }
    /* The one quotient of two 64-bit ints that needs more. */
    if (!is_wide && !strcmp(name, "floordiv") && size_range(pair[0].size).min == INT64_MIN &&
        size_range(pair[1].size).min < 0)
        require(evaluator,
                size_or(evaluator->heap,
                        size_lt(evaluator->heap, size_constant(INT64_MIN), pair[0].size),
                        size_not(evaluator->heap,
                                 size_eq(evaluator->heap, pair[1].size, size_constant(-1)))),
                object_string(too_large));
    if (!is_one_of(name, is_wide
                             ? "add sub mul pow neg abs __lshift__ __rshift__ floordiv remainder "
                               "__and__ __or__ __xor__ bitwise_not Int"
                             : "add sub mul pow neg abs __lshift__"))
        return false;
    if (!strcmp(name, "pow") && !is_wide_int(pair[1]) && known_size(evaluator, pair[1].size) < 0)
        return false;
    const char *bounded_as = count == 1 ? "mul" : name;
    if (!is_wide && stays_in_range(bounded_as, size_range(pair[0].size), size_range(pair[1].size)))
        return false;
    bool is_constant = is_constant_int(pair[0]) && is_constant_int(pair[1]);
    if (!is_constant && !is_one_of(name, "abs floordiv remainder __rshift__") &&
        may_wrap_here(evaluator)) {
        for (size_t i = 0; i < count; i++)
            if (is_wide_int(operands[i]))
                operands[i] = operands[i].sequence->state.items[LOW];
        return false;
    }
    int64_t hints[2];
    if (!is_constant && !is_wide) {
        bool has_hints = size_hint(evaluator, pair[0].size, &hints[0]) &&
                         size_hint(evaluator, pair[1].size, &hints[1]);
        if (has_hints && try_guards(evaluator, bounded_as, pair, hints))
            return false;
        if (!has_hints) {
            *result = call_pinned_operator(evaluator, op,
                                           &(Arguments){.items = operands, .count = count});
            if (!strcmp(name, "abs"))
                require(evaluator, size_lt(evaluator->heap, size_constant(INT64_MIN), pair[0].size),
                        object_string(too_large));
            else
                check_at_run_time(evaluator, bounded_as, pair, *result);
            return true;
        }
    }
    Wide exact;
    if (!compute(name, known_int(evaluator, pair[0]), known_int(evaluator, pair[1]), &exact))
        fail(ERROR_LIMIT, "this int needs more than 128 bits; use a float");
    *result = int_object(evaluator, exact);
    return true;
}

/* PyTorch takes an int of 64 unsigned bits, which an integer tensor wraps. */
static Object beside(Evaluator *evaluator, const char *name, Object wide, Object other) {
    Wide value = known_int(evaluator, wide);
    if (other.kind != OBJECT_TENSOR)
        return object_real((double)value);
    if (value < 0 || value > UINT64_MAX)
        fail(ERROR_INVALID, "%s, which is too much for a tensor", too_large);
    bool is_real = dtype_is_float(tensor_type(other)->dtype) || !strcmp(name, "div");
    return is_real ? object_real((double)value) : object_int((int64_t)(uint64_t)value);
}

static bool try_from_float(Evaluator *evaluator, Object number, Object *result) {
    if (number.value) {
        Builder *builder = &evaluator->builder;
        Value *magnitude = build_unary(builder, PRIM_abs, number.value);
        Value *is_large =
            build_binary(builder, PRIM_le, build_real(builder, DTYPE_F64, 0x1p63), magnitude);
        Value *is_finite =
            build_binary(builder, PRIM_lt, magnitude, build_real(builder, DTYPE_F64, INFINITY));
        emit_check(evaluator,
                   build_unary(builder, PRIM_bit_not,
                               build_binary(builder, PRIM_bit_and, is_large, is_finite)),
                   object_string(too_large));
        return false;
    }
    if (!isfinite(number.real))
        return false;
    if (fabs(number.real) >= 0x1p127)
        fail(ERROR_LIMIT, "this int needs more than 128 bits; use a float");
    *result = int_object(evaluator, (Wide)number.real);
    return true;
}

/* Python would give a complex number. */
static void refuse_root_of_negative(Evaluator *evaluator, const Object *pair) {
    if (pair[1].kind != OBJECT_FLOAT || (!pair[1].value && pair[1].real == floor(pair[1].real)))
        return;
    Object rest = call_named(evaluator, "aten::remainder", (Object[]){pair[1], object_int(1)}, 2);
    Size is_fraction = call_named(evaluator, "aten::gt", (Object[]){rest, object_int(0)}, 2).size;
    Size is_negative =
        call_named(evaluator, "aten::lt", (Object[]){pair[0], object_int(0)}, 2).size;
    require(evaluator,
            size_not(evaluator->heap, size_mul(evaluator->heap, is_fraction, is_negative)),
            object_string(
                "a fractional power of a negative number is complex, which is not supported"));
}

bool try_exact_arithmetic(Evaluator *evaluator, Symbol op, Object *operands, size_t count,
                          Object *result) {
    const char *name = symbol_name(op);
    bool has_wide = is_wide_int(operands[0]) || is_wide_int(operands[count - 1]);
    /* Of two ints, torch.div and its like make a tensor. */
    if (is_any_int(operands[0]) && is_any_int(operands[count - 1]) &&
        !symbol_is_in(op, "functional") &&
        try_on_ints(evaluator, op, name, operands, count, result))
        return true;
    if (count == 1 && operands[0].kind == OBJECT_FLOAT && !strcmp(name, "Int"))
        return try_from_float(evaluator, operands[0], result);
    for (size_t i = 0; has_wide && i < count; i++) {
        Object other = operands[count - 1 - i];
        bool is_arithmetic = other.kind == OBJECT_FLOAT || other.kind == OBJECT_TENSOR ||
                             is_one_of(name, "Float div pow");
        if (is_wide_int(operands[i]) && is_arithmetic && !is_one_of(name, "__is__ __isnot__"))
            operands[i] = beside(evaluator, name, operands[i], other);
    }
    if (count == 2 && is_number(operands[0]) && !strcmp(name, "pow"))
        refuse_root_of_negative(evaluator, operands);
    return false;
}
