/* Quotients and remainders. Splitting an index into axes and joining it again must cancel, or no
 * kernel that reads through a reshape would see that its loads are contiguous. */
#include "ir/size/terms.h"

int64_t floor_divide(int64_t a, int64_t b) {
    if (b == 0 || b == -1)
        return (int64_t)((uint64_t)a * (uint64_t)b);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

int64_t floor_modulo(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a - (uint64_t)floor_divide(a, b) * (uint64_t)b);
}

int64_t greatest_common_divisor(int64_t a, int64_t b) {
    if (a == INT64_MIN || b == INT64_MIN)
        return 1;
    while (b) {
        int64_t remainder = a % b;
        a = b;
        b = remainder;
    }
    return a < 0 ? -a : a;
}

typedef struct {
    Size quotient;
    Size remainder;
} Division;

static Term leading_term(Size size) {
    return size.terms ? size.terms->items[0] : (Term){.coefficient = size.constant};
}

static bool is_one_term(Size size) {
    return !size.terms || (size.terms->count == 1 && !size.constant);
}

static bool lies_below(Arena *arena, Size size, Size limit) {
    return prove_nonnegative(arena, size) &&
           prove_nonnegative(arena, size_offset(size_sub(arena, limit, size), -1));
}

/* Takes out of `a` the plain multiples of `b`. */
static Division take_multiples(Arena *arena, Size a, Size b) {
    Size others;
    Size quotient = divide_terms(arena, a, leading_term(b), &others);
    Size remainder = add_terms(arena, a, size_scale(arena, size_mul(arena, quotient, b), -1));
    if (!size_is_constant(b))
        return (Division){quotient, remainder};
    int64_t low = size_range(remainder).min;
    bool settles = low > INT64_MIN && floor_divide(low, b.constant) ==
                                          floor_divide(size_range(remainder).max, b.constant);
    int64_t whole = floor_divide(settles ? low : remainder.constant, b.constant);
    return (Division){size_offset(quotient, whole),
                      size_sub(arena, remainder, size_scale(arena, b, whole))};
}

static Term common_factor(Arena *arena, Term a, Term b) {
    const Atom **atoms = NEW_ARRAY(arena, const Atom *, b.atom_count);
    Term factor = {greatest_common_divisor(a.coefficient, b.coefficient), 0, atoms};
    for (size_t i = 0; i < b.atom_count; i++) {
        Term quotient;
        atoms[factor.atom_count++] = b.atoms[i];
        if (!divide_term(arena, a, factor, &quotient))
            factor.atom_count--;
    }
    return factor;
}

static Range quotient_range(Range a, Range b) {
    if (b.min < 0)
        return (Range){INT64_MIN, INT64_MAX};
    int64_t least = b.min ? b.min : 1;
    int64_t low = a.min == INT64_MIN ? a.min : floor_divide(a.min, a.min < 0 ? least : b.max);
    int64_t high = a.max == INT64_MAX ? a.max : floor_divide(a.max, a.max < 0 ? b.max : least);
    if (!b.min)
        return (Range){low < 0 ? low : 0, high > 0 ? high : 0};
    return (Range){low, high};
}

static Range remainder_range(Range a, Range b) {
    if (b.min < 0 || (b.min == 0 && a.min < 0))
        return (Range){INT64_MIN, INT64_MAX};
    int64_t high = b.max > 0 ? b.max - (b.max < INT64_MAX) : 0;
    return (Range){0, a.min >= 0 && a.max < high ? a.max : high};
}

static Size plain_quotient(Arena *arena, Size a, Size b) {
    const Atom *inner = size_as_atom((Size){0, a.terms});
    if (inner && inner->kind == ATOM_FLOORDIV && size_range(inner->right).min > 0 &&
        size_range(b).min > 0 && size_range(b).max < INT32_MAX &&
        size_range(inner->right).max < INT32_MAX) {
        Size whole = size_add(arena, inner->left, size_scale(arena, inner->right, a.constant));
        return size_floordiv(arena, whole, size_mul(arena, inner->right, b));
    }
    return make_atom(arena, ATOM_FLOORDIV, a, b, quotient_range(size_range(a), size_range(b)));
}

static Size plain_remainder(Arena *arena, Size a, Size b) {
    const Atom *inner = size_as_atom((Size){0, a.terms});
    Term quotient;
    if (inner && inner->kind == ATOM_MOD && is_one_term(inner->right) && is_one_term(b) &&
        divide_term(arena, leading_term(inner->right), leading_term(b), &quotient))
        return size_mod(arena, size_offset(inner->left, a.constant), b);
    return make_atom(arena, ATOM_MOD, a, b, remainder_range(size_range(a), size_range(b)));
}

/* With a = g * x + y, 0 <= y < g and b = g * c: a / b is x / c, and a % b is g * (x % c) + y. */
static bool divide_by_factor(Arena *arena, Size a, Size b, bool wants_remainder, Size *result) {
    for (size_t i = 0; i < term_count(a) && is_one_term(b); i++) {
        Term factor = common_factor(arena, a.terms->items[i], leading_term(b));
        Size g = size_of_term(arena, factor);
        Term cofactor;
        if (size_is(g, 1) || size_equal(g, b) || size_range(g).min < 0 ||
            !divide_term(arena, leading_term(b), factor, &cofactor))
            continue;
        Division part = take_multiples(arena, a, g);
        if (!size_is(part.remainder, 0) && !lies_below(arena, part.remainder, g))
            continue;
        Size c = size_of_term(arena, cofactor);
        *result = wants_remainder ? size_add(arena, part.remainder,
                                             size_mul(arena, g, size_mod(arena, part.quotient, c)))
                                  : size_floordiv(arena, part.quotient, c);
        return true;
    }
    return false;
}

static Size divide(Arena *arena, Size a, Size b, bool wants_remainder) {
    if (size_is_constant(a) && size_is_constant(b))
        return size_constant(
            (wants_remainder ? floor_modulo : floor_divide)(a.constant, b.constant));
    if (size_is(b, 0) || size_is(a, 0))
        return wants_remainder ? a : size_constant(0);
    if (size_is(b, 1))
        return wants_remainder ? size_constant(0) : a;
    Division part = {size_constant(0), a};
    Size result;
    /* The length of a convolution's result, such as n - 2, has a range that starts below zero. */
    Division taken = size_is_constant(b) && b.constant < 0 ? part : take_multiples(arena, a, b);
    if (size_is(taken.remainder, 0) || lies_below(arena, taken.remainder, b))
        return wants_remainder ? taken.remainder : taken.quotient;
    if (size_range(b).min >= 0) {
        if (!size_is(taken.quotient, 0) && lies_below(arena, a, b))
            return wants_remainder ? a : size_constant(0);
        /* A dividend that stays nonnegative divides faster. */
        if (is_one_term(b) && (size_range(taken.remainder).min >= 0 || size_range(a).min < 0))
            part = taken;
        if (divide_by_factor(arena, part.remainder, b, wants_remainder, &result))
            return wants_remainder ? result : add_terms(arena, part.quotient, result);
    }
    if (wants_remainder)
        return plain_remainder(arena, part.remainder, b);
    return add_terms(arena, part.quotient, plain_quotient(arena, part.remainder, b));
}

Size size_floordiv(Arena *arena, Size a, Size b) {
    return divide(arena, a, b, false);
}

Size size_mod(Arena *arena, Size a, Size b) {
    return divide(arena, a, b, true);
}

Size size_ceildiv(Arena *arena, Size a, Size b) {
    if (size_is_constant(b) && (size_is_constant(a) || b.constant > INT32_MAX))
        return size_offset(size_floordiv(arena, size_offset(a, -1), b), 1);
    return size_floordiv(arena, size_offset(size_add(arena, a, b), -1), b);
}

/* Replaces k * (remainder + b * quotient) by k * whole, if that leaves less. */
static bool join_pair(Arena *arena, Size *size, const Atom *remainder, Size quotient, Size whole) {
    Size factor;
    Size rest;
    if (!split_on_atom(arena, *size, remainder, &factor, &rest))
        return false;
    Size partner = size_mul(arena, size_mul(arena, factor, remainder->right), quotient);
    Size left = add_terms(arena, rest, size_scale(arena, partner, -1));
    if (!partner.terms || term_count(left) + term_count(partner) != term_count(rest))
        return false;
    Size joined = add_terms(arena, left, size_mul(arena, factor, whole));
    if (size_weight(joined) >= size_weight(*size))
        return false;
    *size = joined;
    return true;
}

static const Atom *last_atom(const Term *term) {
    return term->atoms[term->atom_count - 1];
}

static bool join_remainder(Arena *arena, Size *size, const Atom *remainder) {
    Size quotient = size_floordiv(arena, remainder->left, remainder->right);
    if (join_pair(arena, size, remainder, quotient, remainder->left))
        return true;
    for (size_t i = 0; i < term_count(*size); i++) {
        const Atom *outer = last_atom(&size->terms->items[i]);
        if (outer->kind != ATOM_MOD || !size_equal(outer->left, quotient) ||
            size_range(outer->right).min <= 0 || size_range(remainder->right).min <= 0)
            continue;
        Size whole =
            size_mod(arena, remainder->left, size_mul(arena, remainder->right, outer->right));
        if (join_pair(arena, size, remainder, size_of_atom(arena, outer), whole))
            return true;
    }
    return false;
}

Size join_remainders(Arena *arena, Size size) {
    size_t divisions = 0;
    for (size_t i = 0; i < term_count(size); i++)
        divisions += last_atom(&size.terms->items[i])->kind != ATOM_VARIABLE;
    for (size_t i = 0; divisions > 1 && i < term_count(size); i++) {
        const Atom *atom = last_atom(&size.terms->items[i]);
        if (atom->kind == ATOM_MOD && join_remainder(arena, &size, atom))
            return join_remainders(arena, size);
    }
    return size;
}
