/* The canonical form: atoms are sorted within a term, and terms by their atoms. */
#include <stdlib.h>

#include "ir/size/terms.h"
#include "support/map.h"

enum { MOST_PRODUCT_TERMS = 96 };

static int64_t wrapping_add(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static int64_t wrapping_mul(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_sizes(Size a, Size b);

static int compare_atoms(const Atom *a, const Atom *b) {
    if (a == b)
        return 0;
    if (a->kind != b->kind)
        return COMPARE(a->kind, b->kind);
    if (a->kind == ATOM_VARIABLE)
        return COMPARE(a->variable, b->variable);
    if (a->hash != b->hash)
        return COMPARE(a->hash, b->hash);
    int order = compare_sizes(a->left, b->left);
    return order ? order : compare_sizes(a->right, b->right);
}

static int compare_products(const Term *a, const Term *b) {
    if (a->atom_count != b->atom_count)
        return COMPARE(b->atom_count, a->atom_count);
    int order = 0;
    for (size_t i = 0; i < a->atom_count && !order; i++)
        order = compare_atoms(a->atoms[i], b->atoms[i]);
    return order;
}

static int compare_sizes(Size a, Size b) {
    if (a.constant != b.constant || a.terms == b.terms)
        return COMPARE(a.constant, b.constant);
    int order = COMPARE(term_count(a), term_count(b));
    for (size_t i = 0; i < term_count(a) && !order; i++) {
        order = COMPARE(a.terms->items[i].coefficient, b.terms->items[i].coefficient);
        order = order ? order : compare_products(&a.terms->items[i], &b.terms->items[i]);
    }
    return order;
}

static bool atom_equal(const Atom *a, const Atom *b) {
    return compare_atoms(a, b) == 0;
}

bool size_equal(Size a, Size b) {
    return compare_sizes(a, b) == 0;
}

bool sizes_equal(SizeList a, SizeList b) {
    if (a.count != b.count)
        return false;
    for (size_t i = 0; i < a.count; i++)
        if (!size_equal(a.items[i], b.items[i]))
            return false;
    return true;
}

uint64_t size_hash(Size size) {
    uint64_t hash = hash_combine(0, size.constant);
    for (size_t i = 0; i < term_count(size); i++) {
        const Term *term = &size.terms->items[i];
        hash = hash_combine(hash, term->coefficient);
        for (size_t j = 0; j < term->atom_count; j++)
            hash = hash_combine(hash, term->atoms[j]->hash);
    }
    return hash;
}

size_t size_weight(Size size) {
    size_t weight = 0;
    for (size_t i = 0; i < term_count(size); i++)
        for (size_t j = 0; j < size.terms->items[i].atom_count; j++)
            weight += size.terms->items[i].atoms[j]->weight;
    return weight;
}

static Terms *allocate_terms(Arena *arena, size_t capacity) {
    return arena_allocate(arena, 1, sizeof(Terms) + capacity * sizeof(Term));
}

static Size finish(int64_t constant, const Terms *terms) {
    return (Size){constant, terms->count ? terms : NULL};
}

Size size_of_term(Arena *arena, Term term) {
    if (!term.atom_count || !term.coefficient)
        return size_constant(term.coefficient);
    Terms *terms = allocate_terms(arena, 1);
    terms->items[terms->count++] = term;
    return finish(0, terms);
}

Size size_of_atom(Arena *arena, const Atom *atom) {
    return size_of_term(arena, (Term){1, 1, COPY_ARRAY(arena, const Atom *, &atom, 1)});
}

static Size new_atom(Arena *arena, Atom atom) {
    if (atom.range.min == atom.range.max && atom.kind != ATOM_VARIABLE)
        return size_constant(atom.range.min);
    return size_of_atom(arena, COPY_ARRAY(arena, Atom, &atom, 1));
}

Size make_atom(Arena *arena, AtomKind kind, Size left, Size right, Range range) {
    uint64_t hash = hash_combine(hash_combine(kind, size_hash(left)), size_hash(right));
    size_t weight = 1 + size_weight(left) + size_weight(right);
    return new_atom(arena, (Atom){kind, 0, NULL, left, right, range, hash, weight});
}

static Atom variable_atom(uint32_t variable, Range range) {
    return (Atom){
        .variable = variable, .range = range, .hash = hash_combine(0, variable), .weight = 1};
}

Size size_variable(Arena *arena, uint32_t variable, const char *name, Range range) {
    Atom atom = variable_atom(variable, range);
    atom.name = name;
    return new_atom(arena, atom);
}

Size size_counter(Arena *arena, uint32_t variable, Size extent) {
    int64_t limit = size_range(extent).max;
    Atom atom = variable_atom(variable, (Range){0, limit > 0 ? limit - (limit < INT64_MAX) : 0});
    atom.right = extent;
    return new_atom(arena, atom);
}

const Atom *size_as_atom(Size size) {
    if (size.constant || term_count(size) != 1)
        return NULL;
    const Term *term = &size.terms->items[0];
    return term->coefficient == 1 && term->atom_count == 1 ? term->atoms[0] : NULL;
}

const Atom *size_as_variable(Size size) {
    const Atom *atom = size_as_atom(size);
    return atom && atom->kind == ATOM_VARIABLE ? atom : NULL;
}

const char *size_name(Size size) {
    const Atom *variable = size_as_variable(size);
    return variable ? variable->name : NULL;
}

Size add_terms(Arena *arena, Size a, Size b) {
    int64_t constant = wrapping_add(a.constant, b.constant);
    if (!a.terms || !b.terms)
        return (Size){constant, a.terms ? a.terms : b.terms};
    Terms *sum = allocate_terms(arena, a.terms->count + b.terms->count);
    const Term *left = a.terms->items;
    const Term *right = b.terms->items;
    const Term *left_end = left + a.terms->count;
    const Term *right_end = right + b.terms->count;
    while (left < left_end || right < right_end) {
        int order = left == left_end ? 1 : right == right_end ? -1 : compare_products(left, right);
        Term term = order <= 0 ? *left++ : *right++;
        if (order == 0)
            term.coefficient = wrapping_add(term.coefficient, right++->coefficient);
        if (term.coefficient)
            sum->items[sum->count++] = term;
    }
    return finish(constant, sum);
}

Size size_add(Arena *arena, Size a, Size b) {
    Size sum = add_terms(arena, a, b);
    return a.terms && b.terms ? join_remainders(arena, sum) : sum;
}

Size size_offset(Size a, int64_t amount) {
    return (Size){wrapping_add(a.constant, amount), a.terms};
}

Size size_scale(Arena *arena, Size a, int64_t factor) {
    if (!a.terms || factor == 1)
        return (Size){wrapping_mul(a.constant, factor), a.terms};
    Terms *scaled = allocate_terms(arena, a.terms->count);
    for (size_t i = 0; i < a.terms->count; i++) {
        Term term = a.terms->items[i];
        term.coefficient = wrapping_mul(term.coefficient, factor);
        if (term.coefficient)
            scaled->items[scaled->count++] = term;
    }
    return finish(wrapping_mul(a.constant, factor), scaled);
}

Size size_sub(Arena *arena, Size a, Size b) {
    return size_add(arena, a, size_scale(arena, b, -1));
}

static Term multiply_terms(Arena *arena, const Term *a, const Term *b) {
    const Atom **atoms = NEW_ARRAY(arena, const Atom *, a->atom_count + b->atom_count);
    size_t count = 0;
    for (size_t i = 0, j = 0; i < a->atom_count || j < b->atom_count;) {
        bool from_a = j == b->atom_count ||
                      (i < a->atom_count && compare_atoms(a->atoms[i], b->atoms[j]) < 0);
        const Atom *atom = from_a ? a->atoms[i++] : b->atoms[j++];
        bool is_own_square = atom->range.min >= 0 && atom->range.max <= 1;
        if (!(is_own_square && count && atom_equal(atoms[count - 1], atom)))
            atoms[count++] = atom;
    }
    return (Term){wrapping_mul(a->coefficient, b->coefficient), count, atoms};
}

static int order_terms(const void *a, const void *b) {
    return compare_products(a, b);
}

/* The sum of terms in any order. It takes them over. */
static Size collect(int64_t constant, Terms *terms) {
    qsort(terms->items, terms->count, sizeof(Term), order_terms);
    size_t kept = 0;
    for (size_t i = 0; i < terms->count;) {
        Term term = terms->items[i++];
        while (i < terms->count && compare_products(&term, &terms->items[i]) == 0)
            term.coefficient = wrapping_add(term.coefficient, terms->items[i++].coefficient);
        if (term.coefficient)
            terms->items[kept++] = term;
    }
    terms->count = kept;
    return finish(constant, terms);
}

Size add_all(Arena *arena, const Size *parts, size_t count) {
    size_t capacity = 0;
    for (size_t i = 0; i < count; i++)
        capacity += term_count(parts[i]);
    Terms *terms = allocate_terms(arena, capacity);
    int64_t constant = 0;
    for (size_t i = 0; i < count; i++) {
        constant = wrapping_add(constant, parts[i].constant);
        for (size_t j = 0; j < term_count(parts[i]); j++)
            terms->items[terms->count++] = parts[i].terms->items[j];
    }
    return collect(constant, terms);
}

static size_t summand_count(Size size) {
    return term_count(size) + (size.constant != 0);
}

/* The same value as one atom. */
static Size bracketed(Arena *arena, Size size) {
    return make_atom(arena, ATOM_MAX, size, size_constant(INT64_MIN), size_range(size));
}

Size size_mul(Arena *arena, Size a, Size b) {
    if (!a.terms || !b.terms)
        return a.terms ? size_scale(arena, a, b.constant) : size_scale(arena, b, a.constant);
    if (summand_count(a) > 1 && summand_count(b) > 1 &&
        summand_count(a) * summand_count(b) > MOST_PRODUCT_TERMS)
        return summand_count(a) < summand_count(b) ? size_mul(arena, bracketed(arena, a), b)
                                                   : size_mul(arena, a, bracketed(arena, b));
    Size by_constants = add_terms(arena, size_scale(arena, a, b.constant),
                                  size_scale(arena, (Size){0, b.terms}, a.constant));
    Terms *products = allocate_terms(arena, a.terms->count * b.terms->count);
    for (size_t i = 0; i < a.terms->count; i++)
        for (size_t j = 0; j < b.terms->count; j++)
            products->items[products->count++] =
                multiply_terms(arena, &a.terms->items[i], &b.terms->items[j]);
    return add_terms(arena, by_constants, collect(0, products));
}

Size size_product(Arena *arena, const Size *sizes, size_t count) {
    Size product = size_constant(1);
    for (size_t i = 0; i < count; i++)
        product = size_mul(arena, product, sizes[i]);
    return product;
}

static bool has_atoms(Term term, Term divisor) {
    size_t matched = 0;
    for (size_t i = 0; i < term.atom_count && matched < divisor.atom_count; i++)
        matched += atom_equal(term.atoms[i], divisor.atoms[matched]);
    return matched == divisor.atom_count;
}

bool divide_term(Arena *arena, Term term, Term divisor, Term *quotient) {
    if (floor_modulo(term.coefficient, divisor.coefficient) != 0 || !has_atoms(term, divisor))
        return false;
    int64_t coefficient = floor_divide(term.coefficient, divisor.coefficient);
    if (!divisor.atom_count) {
        *quotient = (Term){coefficient, term.atom_count, term.atoms};
        return true;
    }
    const Atom **atoms = NEW_ARRAY(arena, const Atom *, term.atom_count - divisor.atom_count);
    size_t kept = 0;
    size_t matched = 0;
    for (size_t i = 0; i < term.atom_count; i++) {
        if (matched < divisor.atom_count && atom_equal(term.atoms[i], divisor.atoms[matched]))
            matched++;
        else
            atoms[kept++] = term.atoms[i];
    }
    *quotient = (Term){coefficient, kept, atoms};
    return true;
}

Size divide_terms(Arena *arena, Size size, Term divisor, Size *rest) {
    Terms *quotients = allocate_terms(arena, term_count(size));
    Terms *others = allocate_terms(arena, term_count(size));
    int64_t constant = 0;
    /* Dividing terms by the same atoms keeps their order. */
    for (size_t i = 0; i < term_count(size); i++) {
        Term quotient;
        if (!divide_term(arena, size.terms->items[i], divisor, &quotient))
            others->items[others->count++] = size.terms->items[i];
        else if (quotient.atom_count)
            quotients->items[quotients->count++] = quotient;
        else
            constant = quotient.coefficient;
    }
    *rest = finish(size.constant, others);
    return finish(constant, quotients);
}

bool split_on_atom(Arena *arena, Size size, const Atom *atom, Size *slope, Size *rest) {
    const Atom *square[] = {atom, atom};
    for (size_t i = 0; i < term_count(size); i++)
        if (has_atoms(size.terms->items[i], (Term){1, 2, square}))
            return false;
    *slope = divide_terms(arena, size, (Term){1, 1, square}, rest);
    return true;
}

bool size_split_linear(Arena *arena, Size size, uint32_t variable, Size *slope, Size *rest) {
    if (!size_mentions(size, variable)) {
        *slope = size_constant(0);
        *rest = size;
        return true;
    }
    Atom atom = variable_atom(variable, (Range){0});
    return split_on_atom(arena, size, &atom, slope, rest) && !size_mentions(*slope, variable) &&
           !size_mentions(*rest, variable);
}

Size size_copy(Arena *arena, Size size) {
    if (!size.terms)
        return size;
    Terms *terms = allocate_terms(arena, size.terms->count);
    for (; terms->count < size.terms->count; terms->count++) {
        Term term = size.terms->items[terms->count];
        const Atom **atoms = NEW_ARRAY(arena, const Atom *, term.atom_count);
        for (size_t i = 0; i < term.atom_count; i++) {
            Atom *atom = COPY_ARRAY(arena, Atom, term.atoms[i], 1);
            atom->name = atom->name ? arena_string(arena, atom->name) : NULL;
            atom->left = size_copy(arena, atom->left);
            atom->right = size_copy(arena, atom->right);
            atoms[i] = atom;
        }
        term.atoms = atoms;
        terms->items[terms->count] = term;
    }
    return finish(size.constant, terms);
}
