/* Ranges, and the conditions, minima and maxima that they decide.
 *
 * Intervals settle most questions. For the rest, atoms are replaced one at a time by their worst
 * case, which may itself be symbolic: a counter by its extent, a minimum by an operand. */
#include <math.h>

#include "ir/size/terms.h"

enum { PROOF_STEPS = 48, PROOF_TERMS = 48 };

__extension__ typedef __int128 Wide;

#define UNBOUNDED ((Wide)1 << 100)

typedef struct {
    Wide min;
    Wide max;
} WideRange;

static Wide wide_product(Wide a, Wide b) {
    Wide product;
    if (__builtin_mul_overflow(a, b, &product) || product > UNBOUNDED || product < -UNBOUNDED)
        return (a < 0) == (b < 0) ? UNBOUNDED : -UNBOUNDED;
    return product;
}

static WideRange multiply_range(WideRange a, Range b) {
    Wide low = b.min == INT64_MIN ? -UNBOUNDED : b.min;
    Wide high = b.max == INT64_MAX ? UNBOUNDED : b.max;
    Wide corners[] = {wide_product(a.min, low), wide_product(a.min, high), wide_product(a.max, low),
                      wide_product(a.max, high)};
    WideRange range = {corners[0], corners[0]};
    for (int i = 1; i < 4; i++) {
        range.min = corners[i] < range.min ? corners[i] : range.min;
        range.max = corners[i] > range.max ? corners[i] : range.max;
    }
    return range;
}

static double magnitude(Size size) {
    double sum = fabs((double)size.constant);
    for (size_t i = 0; i < term_count(size); i++)
        sum += fabs((double)size.terms->items[i].coefficient);
    return sum;
}

/* Numbers near the ends of int64 come from sentinels, and may be what is left of a wrap. */
static bool may_have_wrapped(Size size) {
    return magnitude(size) >= 0x1p62;
}

Range size_range(Size size) {
    WideRange sum = {size.constant, size.constant};
    for (size_t i = 0; i < term_count(size); i++) {
        const Term *term = &size.terms->items[i];
        WideRange range = {term->coefficient, term->coefficient};
        for (size_t j = 0; j < term->atom_count; j++)
            range = multiply_range(range, term->atoms[j]->range);
        sum.min += range.min;
        sum.max += range.max;
    }
    bool spills = sum.min < INT64_MIN || sum.max > INT64_MAX;
    if (sum.min > INT64_MAX || sum.max < INT64_MIN || (spills && may_have_wrapped(size)))
        return (Range){INT64_MIN, INT64_MAX};
    return (Range){sum.min < INT64_MIN ? INT64_MIN : (int64_t)sum.min,
                   sum.max > INT64_MAX ? INT64_MAX : (int64_t)sum.max};
}

typedef struct {
    Arena *arena;
    int steps_left;
} Proof;

/* size = slope * atom + rest, where the slope's sign is known. */
typedef struct {
    const Atom *atom;
    Size slope;
    Size rest;
    bool rises;
} Split;

static bool prove(Proof *proof, Size size);

static bool is_moderate(Size size) {
    return size.constant > -(INT64_C(1) << 48) && size.constant < INT64_C(1) << 48 &&
           !may_have_wrapped(size);
}

/* A coefficient that wrapped would prove anything. */
static bool multiplies_exactly(Size a, Size b) {
    return magnitude(a) * magnitude(b) < 0x1p56;
}

static bool prove_at(Proof *proof, const Split *split, Size value) {
    Arena *arena = proof->arena;
    return is_moderate(value) && multiplies_exactly(split->slope, value) &&
           prove(proof, add_terms(arena, split->rest, size_mul(arena, split->slope, value)));
}

static bool prove_at_extreme(Proof *proof, const Split *split) {
    Range range = split->atom->range;
    return prove_at(proof, split, size_constant(split->rises ? range.min : range.max));
}

/* b * (a / b) lies in [a - b + 1, a], and the size is an integer, so it need only exceed -1. */
static bool prove_quotient(Proof *proof, const Split *split) {
    Arena *arena = proof->arena;
    Size a = split->atom->left;
    Size b = split->atom->right;
    if (size_range(b).min <= 0 || !is_moderate(a) || !multiplies_exactly(split->rest, b) ||
        !multiplies_exactly(split->slope, a) || !multiplies_exactly(split->slope, b))
        return false;
    Size bound = split->rises ? size_offset(add_terms(arena, a, size_scale(arena, b, -1)), 1) : a;
    Size scaled = add_terms(arena, size_mul(arena, split->slope, bound),
                            size_mul(arena, size_offset(split->rest, 1), b));
    return prove(proof, size_offset(scaled, -1));
}

static bool prove_split(Proof *proof, const Split *split) {
    const Atom *atom = split->atom;
    switch (atom->kind) {
    case ATOM_VARIABLE:
    case ATOM_MOD:
        if (!split->rises && atom->right.terms && atom->range.min >= 0)
            return prove_at(proof, split, size_offset(atom->right, -1));
        return prove_at_extreme(proof, split);
    case ATOM_FLOORDIV:
        return prove_quotient(proof, split) || prove_at_extreme(proof, split);
    case ATOM_MIN:
    case ATOM_MAX:
        if (split->rises == (atom->kind == ATOM_MAX))
            return prove_at(proof, split, atom->left) || prove_at(proof, split, atom->right);
        return prove_at(proof, split, atom->left) && prove_at(proof, split, atom->right);
    default:
        return prove_at_extreme(proof, split);
    }
}

/* An atom goes before those that its bounds mention: compound ones, then the latest counters. */
static uint64_t elimination_rank(const Atom *atom) {
    if (atom->kind != ATOM_VARIABLE)
        return (UINT64_C(1) << 40) + atom->weight;
    return ((uint64_t)!size_is(atom->right, 0) << 32) + atom->variable + 1;
}

static bool prove(Proof *proof, Size size) {
    Range range = size_range(size);
    if (range.min >= 0)
        return true;
    if (range.max < 0 || term_count(size) > PROOF_TERMS || !is_moderate(size) ||
        proof->steps_left-- <= 0)
        return false;
    Split best = {0};
    for (size_t i = 0; i < term_count(size); i++)
        for (size_t j = 0; j < size.terms->items[i].atom_count; j++) {
            Split split = {.atom = size.terms->items[i].atoms[j]};
            if ((best.atom && elimination_rank(split.atom) <= elimination_rank(best.atom)) ||
                !split_on_atom(proof->arena, size, split.atom, &split.slope, &split.rest))
                continue;
            Range slope = size_range(split.slope);
            split.rises = slope.min >= 0;
            if (split.rises || slope.max <= 0)
                best = split;
        }
    return best.atom && prove_split(proof, &best);
}

bool prove_nonnegative(Arena *arena, Size size) {
    return prove(&(Proof){arena, PROOF_STEPS}, size);
}

/* Whether it is made of sizes, which stay far from the ends of int64 whatever their ranges say. An
 * int from the caller or from data does not: it may well be a sentinel. */
static bool is_tame(Size size) {
    for (size_t i = 0; i < term_count(size); i++)
        for (size_t j = 0; j < size.terms->items[i].atom_count; j++) {
            const Atom *atom = size.terms->items[i].atoms[j];
            bool is_small = atom->range.min >= INT32_MIN && atom->range.max <= INT32_MAX;
            if (!is_small &&
                (atom->kind == ATOM_VARIABLE ? atom->range.min == INT64_MIN
                                             : !is_tame(atom->left) || !is_tame(atom->right)))
                return false;
        }
    return is_moderate(size);
}

static bool difference_may_wrap(Size a, Size b) {
    Range x = size_range(a);
    Range y = size_range(b);
    return ((Wide)x.max - y.min > INT64_MAX || (Wide)x.min - y.max < INT64_MIN) &&
           !(is_tame(a) && is_tame(b));
}

static bool prove_le(Arena *arena, Size a, Size b) {
    if (size_range(a).max <= size_range(b).min)
        return true;
    return is_moderate(a) && is_moderate(b) && prove_nonnegative(arena, size_sub(arena, b, a));
}

/* Divides the terms by their common factor, with the sign that makes the first positive. */
static Size normalized_terms(Arena *arena, Size size, int64_t *factor) {
    *factor = 0;
    for (size_t i = 0; i < term_count(size); i++)
        *factor = greatest_common_divisor(*factor, size.terms->items[i].coefficient);
    if (size.terms->items[0].coefficient < 0)
        *factor = -*factor;
    Size terms = size_constant(0);
    for (size_t i = 0; i < term_count(size); i++) {
        Term term = size.terms->items[i];
        term.coefficient = floor_divide(term.coefficient, *factor);
        terms = add_terms(arena, terms, size_of_term(arena, term));
    }
    return terms;
}

static Size condition_atom(Arena *arena, AtomKind kind, Size operand) {
    return make_atom(arena, kind, operand, size_constant(0), (Range){0, 1});
}

static Size is_nonnegative(Arena *arena, Size size) {
    if (!size.terms)
        return size_constant(size.constant >= 0);
    int64_t factor;
    Size terms = normalized_terms(arena, size, &factor);
    /* One form serves a condition and its opposite, so that either is recognized from the other. */
    int64_t constant =
        factor > 0 ? floor_divide(size.constant, factor) : ~floor_divide(size.constant, -factor);
    Size operand = size_offset(terms, constant);
    Range range = size_range(operand);
    Size holds = range.min == -1 && range.max == 0
                     ? size_offset(operand, 1)
                     : condition_atom(arena, ATOM_NONNEGATIVE, operand);
    return factor > 0 ? holds : size_not(arena, holds);
}

Size size_le(Arena *arena, Size a, Size b) {
    if (!a.terms && !b.terms)
        return size_constant(a.constant <= b.constant);
    if (prove_le(arena, a, b))
        return size_constant(1);
    if (size_range(a).min > size_range(b).max ||
        (is_moderate(a) && is_moderate(b) && prove_le(arena, size_offset(b, 1), a)))
        return size_constant(0);
    /* Near the ends of int64 a difference could wrap, but not so as to be zero. */
    if (!is_moderate(a) || !is_moderate(b) || difference_may_wrap(b, a)) {
        Size moderate = is_moderate(a) ? a : b;
        Size nearest = is_moderate(a) ? size_min(arena, a, b) : size_max(arena, a, b);
        return condition_atom(arena, ATOM_IS_ZERO, size_sub(arena, moderate, nearest));
    }
    return is_nonnegative(arena, size_sub(arena, b, a));
}

Size size_lt(Arena *arena, Size a, Size b) {
    return size_not(arena, size_le(arena, b, a));
}

Size size_eq(Arena *arena, Size a, Size b) {
    Size difference = size_sub(arena, a, b);
    if (!difference.terms)
        return size_constant(difference.constant == 0);
    if (may_have_wrapped(difference) || difference_may_wrap(a, b)) {
        Range range = size_range(difference);
        return range.min > 0 || range.max < 0 ? size_constant(0)
                                              : condition_atom(arena, ATOM_IS_ZERO, difference);
    }
    int64_t factor;
    Size terms = normalized_terms(arena, difference, &factor);
    if (floor_modulo(difference.constant, factor))
        return size_constant(0);
    Size operand = size_offset(terms, floor_divide(difference.constant, factor));
    Size zero = size_constant(0);
    if (prove_le(arena, zero, operand))
        return size_le(arena, operand, zero);
    if (prove_le(arena, operand, zero))
        return size_le(arena, zero, operand);
    return condition_atom(arena, ATOM_IS_ZERO, operand);
}

Size size_not(Arena *arena, Size condition) {
    return size_sub(arena, size_constant(1), condition);
}

Size size_or(Arena *arena, Size a, Size b) {
    return size_not(arena, size_mul(arena, size_not(arena, a), size_not(arena, b)));
}

Size size_select(Arena *arena, Size condition, Size a, Size b) {
    if (size_is_constant(condition))
        return condition.constant ? a : b;
    return size_add(arena, size_mul(arena, condition, a),
                    size_mul(arena, size_not(arena, condition), b));
}

static Size extreme(Arena *arena, AtomKind kind, Size a, Size b) {
    bool is_min = kind == ATOM_MIN;
    if (prove_le(arena, a, b))
        return is_min ? a : b;
    if (prove_le(arena, b, a))
        return is_min ? b : a;
    Range x = size_range(a);
    Range y = size_range(b);
    Range range = {(x.min < y.min) == is_min ? x.min : y.min,
                   (x.max < y.max) == is_min ? x.max : y.max};
    bool in_order = size_is_constant(b) || (!size_is_constant(a) && size_hash(a) < size_hash(b));
    return make_atom(arena, kind, in_order ? a : b, in_order ? b : a, range);
}

Size size_min(Arena *arena, Size a, Size b) {
    return extreme(arena, ATOM_MIN, a, b);
}

Size size_max(Arena *arena, Size a, Size b) {
    return extreme(arena, ATOM_MAX, a, b);
}
