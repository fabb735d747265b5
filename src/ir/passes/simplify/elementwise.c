/* Algebra. Every rule holds for NaN, infinity and -0: so x + 0 stays for floats, and x - 0 goes. */
#include <math.h>

#include "ir/match.h"
#include "ir/passes/simplify/rules.h"
#include "ir/range.h"
#include "support/memory.h"

typedef enum { ANY_DTYPE, ONLY_INTEGERS, ONLY_BOOL } DTypes;
typedef enum { GIVES_X, GIVES_NUMBER, GIVES_NEGATION, GIVES_SQUARE } Outcome;

/* What `x op number` gives. */
static const struct {
    Symbol op;
    bool commutes;
    double number;
    DTypes dtypes;
    Outcome outcome;
} identities[] = {
    {PRIM_add, true, -0.0, ANY_DTYPE, GIVES_X},
    {PRIM_sub, false, 0.0, ANY_DTYPE, GIVES_X},
    {PRIM_mul, true, 1.0, ANY_DTYPE, GIVES_X},
    {PRIM_mul, true, -1.0, ANY_DTYPE, GIVES_NEGATION},
    {PRIM_mul, true, 0.0, ONLY_INTEGERS, GIVES_NUMBER},
    {PRIM_div, false, 1.0, ANY_DTYPE, GIVES_X},
    {PRIM_pow, false, 1.0, ANY_DTYPE, GIVES_X},
    {PRIM_pow, false, 2.0, ANY_DTYPE, GIVES_SQUARE},
    {PRIM_max, true, -INFINITY, ANY_DTYPE, GIVES_X},
    {PRIM_min, true, INFINITY, ANY_DTYPE, GIVES_X},
    {PRIM_bit_and, true, 0.0, ANY_DTYPE, GIVES_NUMBER},
    {PRIM_bit_and, true, 1.0, ONLY_BOOL, GIVES_X},
    {PRIM_bit_or, true, 0.0, ANY_DTYPE, GIVES_X},
    {PRIM_bit_or, true, 1.0, ONLY_BOOL, GIVES_NUMBER},
    {PRIM_bit_xor, true, 0.0, ANY_DTYPE, GIVES_X},
    {PRIM_shift_left, false, 0.0, ANY_DTYPE, GIVES_X},
    {PRIM_shift_right, false, 0.0, ANY_DTYPE, GIVES_X},
    {PRIM_ne, true, 0.0, ONLY_BOOL, GIVES_X},
    {PRIM_eq, true, 1.0, ONLY_BOOL, GIVES_X},
};

static bool is_among(DTypes dtypes, DType dtype) {
    return dtypes == ANY_DTYPE ||
           (dtypes == ONLY_BOOL ? dtype == DTYPE_BOOL : dtype_is_integer(dtype));
}

static Value *apply_identity(Builder *builder, Symbol op, Value *x, Value *number, bool swapped) {
    for (size_t i = 0; i < COUNT_OF(identities); i++) {
        if (identities[i].op != op || (swapped && !identities[i].commutes) ||
            !is_among(identities[i].dtypes, x->type->dtype) ||
            !is_filled_with(number, identities[i].number))
            continue;
        switch (identities[i].outcome) {
        case GIVES_X:
            return x;
        case GIVES_NUMBER:
            return number;
        case GIVES_NEGATION:
            return build_unary(builder, PRIM_neg, x);
        case GIVES_SQUARE:
            return build_binary(builder, PRIM_mul, x, x);
        }
    }
    return NULL;
}

/* The operand of the value's node, if its operator is `op`. */
static Value *under(const Value *value, Symbol op) {
    return match_op(value, op) ? value->node->inputs[0] : NULL;
}

/* The reciprocal of a power of two is exact, while it is far from the ends of the range. */
static Value *divide_by_power_of_two(Builder *builder, Value *x, const Value *divisor) {
    const void *element = match_filled(divisor);
    if (!element || !dtype_is_float(x->type->dtype))
        return NULL;
    int exponent = 0;
    double number = element_as_real(x->type->dtype, element);
    if (fabs(frexp(number, &exponent)) != 0.5 || exponent < -100 || exponent > 100)
        return NULL;
    return build_binary(builder, PRIM_mul, x, build_filled(builder, x->type, 1 / number));
}

static Value *simplify_binary(Builder *builder, Symbol op, Value *a, Value *b) {
    Value *result = apply_identity(builder, op, a, b, false);
    if (!result)
        result = apply_identity(builder, op, b, a, true);
    if (result)
        return result;
    bool is_exact = !dtype_is_float(a->type->dtype);
    if (a == b && (op == PRIM_max || op == PRIM_min || op == PRIM_bit_and || op == PRIM_bit_or))
        return a;
    if (a == b && is_exact && (op == PRIM_eq || op == PRIM_ne || op == PRIM_lt || op == PRIM_le)) {
        const Type *type =
            type_tensor(builder_arena(builder), DTYPE_BOOL, a->type->rank, a->type->sizes);
        return build_filled(builder, type, op == PRIM_eq || op == PRIM_le);
    }
    if ((op == PRIM_add || op == PRIM_sub) && under(b, PRIM_neg))
        return build_binary(builder, op == PRIM_add ? PRIM_sub : PRIM_add, a, under(b, PRIM_neg));
    if (op == PRIM_add && under(a, PRIM_neg))
        return build_binary(builder, PRIM_sub, b, under(a, PRIM_neg));
    if (op == PRIM_mul && under(a, PRIM_neg) && under(b, PRIM_neg))
        return build_binary(builder, op, under(a, PRIM_neg), under(b, PRIM_neg));
    return op == PRIM_div ? divide_by_power_of_two(builder, a, b) : NULL;
}

static Value *simplify_select(Builder *builder, Value *condition, Value *a, Value *b) {
    if (a == b || is_filled_with(condition, 1))
        return a;
    if (is_filled_with(condition, 0))
        return b;
    if (under(condition, PRIM_bit_not))
        return build_select(builder, under(condition, PRIM_bit_not), b, a);
    if (under(a, PRIM_select) == condition)
        return build_select(builder, condition, a->node->inputs[1], b);
    if (under(b, PRIM_select) == condition)
        return build_select(builder, condition, a, b->node->inputs[2]);
    if (a->type->dtype == DTYPE_BOOL && is_filled_with(a, 1) && is_filled_with(b, 0))
        return condition;
    return NULL;
}

/* Whether `wide` has every value of `narrow`. */
static bool holds_all(DType wide, DType narrow) {
    if (narrow == DTYPE_BOOL)
        return true;
    if (wide == DTYPE_BOOL || dtype_size(wide) <= dtype_size(narrow))
        return false;
    if (dtype_is_float(wide))
        return true;
    return dtype_is_integer(narrow) && (dtype_is_signed(wide) || !dtype_is_signed(narrow));
}

static Value *simplify_cast(Builder *builder, Value *x, DType dtype) {
    if (x->type->dtype == dtype)
        return x;
    Value *source = under(x, PRIM_cast);
    if (!source || !holds_all(x->type->dtype, source->type->dtype))
        return NULL;
    DType first = source->type->dtype;
    if (first == dtype)
        return source;
    /* A negative float saturates on its way to u64, where a negative integer wraps. */
    if (dtype_is_half(first) || dtype_is_half(dtype) || dtype == DTYPE_U64)
        return NULL;
    return build_cast(builder, source, dtype);
}

static Value *simplify_unary(Builder *builder, const Node *node, Value *x) {
    Symbol op = node->op;
    DType dtype = node->outputs[0]->type->dtype;
    if (op == PRIM_cast)
        return simplify_cast(builder, x, dtype);
    if (op == PRIM_bitcast && x->type->dtype == dtype)
        return x;
    Value *inner = under(x, op);
    if (inner && (op == PRIM_neg || op == PRIM_bit_not || op == PRIM_bitcast))
        return inner->type->dtype == dtype ? inner : NULL;
    if (inner && (op == PRIM_abs || op == PRIM_floor || op == PRIM_trunc || op == PRIM_round))
        return x;
    if (op == PRIM_abs && under(x, PRIM_neg) && dtype_info(dtype)->category != CATEGORY_UNSIGNED)
        return build_unary(builder, op, under(x, PRIM_neg));
    return NULL;
}

/* Comparisons and clamps of i64 indices that their bounds decide. Codegen can then see that an
 * index is a plain position along an axis. */
static Value *simplify_by_bounds(Builder *builder, const Node *node) {
    Symbol op = node->op;
    if (op != PRIM_max && op != PRIM_min && op != PRIM_lt && op != PRIM_le)
        return NULL;
    Arena *arena = builder_arena(builder);
    Bounds a;
    Bounds b;
    if (node->inputs[0]->type->dtype != DTYPE_I64 || !value_bounds(arena, node->inputs[0], &a) ||
        !value_bounds(arena, node->inputs[1], &b))
        return NULL;
    bool is_below = provably_at_most(arena, size_offset(a.high, op == PRIM_lt), b.low);
    if (!is_below && !provably_at_most(arena, size_offset(b.high, op == PRIM_le), a.low))
        return NULL;
    if (op == PRIM_lt || op == PRIM_le)
        return build_filled(builder, node->outputs[0]->type, is_below);
    return node->inputs[is_below == (op == PRIM_max)];
}

/* Along an axis that every operand stretches, one element is enough. */
static Value *move_before_broadcast(Builder *builder, const Node *node) {
    const Type *type = node->outputs[0]->type;
    Value *operands[3];
    for (size_t i = 0; i < node->input_count; i++) {
        operands[i] = under(node->inputs[i], PRIM_broadcast);
        if (!operands[i])
            return NULL;
    }
    Size sizes[MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++) {
        sizes[axis] = size_constant(1);
        for (size_t i = 0; i < node->input_count; i++) {
            if (!size_is(operands[i]->type->sizes[axis], 1))
                sizes[axis] = type->sizes[axis];
        }
    }
    SizeList shape = {sizes, type->rank};
    if (sizes_equal(shape, type_shape(type)))
        return NULL;
    for (size_t i = 0; i < node->input_count; i++)
        operands[i] = build_broadcast(builder, operands[i], shape);
    Value *small = build_like(builder, node, operands);
    return build_broadcast(builder, small, type_shape(type));
}

Value *simplify_elementwise(Builder *builder, Node *node) {
    Value *const *inputs = node->inputs;
    Value *result = node->input_count == 1 ? simplify_unary(builder, node, inputs[0])
                    : node->input_count == 2
                        ? simplify_binary(builder, node->op, inputs[0], inputs[1])
                        : simplify_select(builder, inputs[0], inputs[1], inputs[2]);
    if (!result)
        result = simplify_by_bounds(builder, node);
    return result ? result : move_before_broadcast(builder, node);
}
