/* Walks over a size: evaluating, searching, rewriting and printing. */
#include <inttypes.h>

#include "ir/size/terms.h"

static int64_t evaluate_atom(const Atom *atom, const int64_t *values) {
    if (atom->kind == ATOM_VARIABLE)
        return values[atom->variable];
    int64_t left = size_evaluate(atom->left, values);
    int64_t right = size_evaluate(atom->right, values);
    switch (atom->kind) {
    case ATOM_FLOORDIV:
        return floor_divide(left, right);
    case ATOM_MOD:
        return floor_modulo(left, right);
    case ATOM_MIN:
        return left < right ? left : right;
    case ATOM_MAX:
        return left > right ? left : right;
    case ATOM_IS_ZERO:
        return left == 0;
    default:
        return left >= 0;
    }
}

int64_t size_evaluate(Size size, const int64_t *values) {
    uint64_t sum = size.constant;
    for (size_t i = 0; i < term_count(size); i++) {
        const Term *term = &size.terms->items[i];
        uint64_t product = term->coefficient;
        for (size_t j = 0; j < term->atom_count; j++)
            product *= evaluate_atom(term->atoms[j], values);
        sum += product;
    }
    return (int64_t)sum;
}

void size_visit_variables(Size size, void (*visit)(void *context, const Atom *variable),
                          void *context) {
    for (size_t i = 0; i < term_count(size); i++)
        for (size_t j = 0; j < size.terms->items[i].atom_count; j++) {
            const Atom *atom = size.terms->items[i].atoms[j];
            if (atom->kind == ATOM_VARIABLE) {
                visit(context, atom);
                continue;
            }
            size_visit_variables(atom->left, visit, context);
            size_visit_variables(atom->right, visit, context);
        }
}

typedef struct {
    uint32_t variable;
    bool found;
    Size replacement;
    Arena *arena;
} Search;

static void note_variable(void *context, const Atom *variable) {
    Search *search = context;
    search->found |= variable->variable == search->variable;
}

bool size_mentions(Size size, uint32_t variable) {
    Search search = {.variable = variable};
    size_visit_variables(size, note_variable, &search);
    return search.found;
}

Size apply_atom(Arena *arena, AtomKind kind, Size left, Size right) {
    switch (kind) {
    case ATOM_FLOORDIV:
        return size_floordiv(arena, left, right);
    case ATOM_MOD:
        return size_mod(arena, left, right);
    case ATOM_MIN:
        return size_min(arena, left, right);
    case ATOM_MAX:
        return size_max(arena, left, right);
    case ATOM_IS_ZERO:
        return size_eq(arena, left, right);
    default:
        return size_le(arena, right, left);
    }
}

static Size rewrite_atom(Arena *arena, const Atom *atom,
                         Size (*replace)(void *context, const Atom *variable), void *context) {
    if (atom->kind == ATOM_VARIABLE)
        return replace(context, atom);
    Size left = size_rewrite(arena, atom->left, replace, context);
    return apply_atom(arena, atom->kind, left, size_rewrite(arena, atom->right, replace, context));
}

Size size_rewrite(Arena *arena, Size size, Size (*replace)(void *context, const Atom *variable),
                  void *context) {
    if (!size.terms)
        return size;
    Size *products = NEW_ARRAY(arena, Size, term_count(size));
    for (size_t i = 0; i < term_count(size); i++) {
        const Term *term = &size.terms->items[i];
        Size product = size_constant(term->coefficient);
        for (size_t j = 0; j < term->atom_count; j++)
            product =
                size_mul(arena, product, rewrite_atom(arena, term->atoms[j], replace, context));
        products[i] = product;
    }
    Size sum = term_count(size) == 1 ? products[0] : add_all(arena, products, term_count(size));
    return join_remainders(arena, size_offset(sum, size.constant));
}

static Size replace_one(void *context, const Atom *variable) {
    const Search *search = context;
    return variable->variable == search->variable ? search->replacement
                                                  : size_of_atom(search->arena, variable);
}

Size size_substitute(Arena *arena, Size size, uint32_t variable, Size replacement) {
    if (!size_mentions(size, variable))
        return size;
    return size_rewrite(arena, size, replace_one, &(Search){variable, false, replacement, arena});
}

static void print_atom(Text *text, const Atom *atom, const char *const *variables) {
    static const char *const names[] = {
        [ATOM_FLOORDIV] = "floordiv", [ATOM_MOD] = "mod",
        [ATOM_MIN] = "min",           [ATOM_MAX] = "max",
        [ATOM_IS_ZERO] = "is_zero",   [ATOM_NONNEGATIVE] = "nonnegative"};
    if (atom->kind == ATOM_VARIABLE) {
        if (variables || atom->name)
            text_append(text, variables ? variables[atom->variable] : atom->name);
        else
            text_format(text, "s%" PRIu32, atom->variable);
        return;
    }
    text_format(text, "%s(", names[atom->kind]);
    size_print_named(text, atom->left, variables);
    if (atom->kind < ATOM_IS_ZERO) {
        text_append(text, ", ");
        size_print_named(text, atom->right, variables);
    }
    text_append(text, ")");
}

static uint64_t print_sign(Text *text, int64_t value, bool is_first) {
    if (value < 0)
        text_append(text, is_first ? "-" : " - ");
    else if (!is_first)
        text_append(text, " + ");
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

void size_print_named(Text *text, Size size, const char *const *variables) {
    for (size_t i = 0; i < term_count(size); i++) {
        const Term *term = &size.terms->items[i];
        uint64_t magnitude = print_sign(text, term->coefficient, i == 0);
        if (magnitude != 1)
            text_format(text, "%" PRIu64 "*", magnitude);
        for (size_t j = 0; j < term->atom_count; j++) {
            text_append(text, j ? "*" : "");
            print_atom(text, term->atoms[j], variables);
        }
    }
    if (size.constant || !size.terms)
        text_format(text, "%" PRIu64, print_sign(text, size.constant, !size.terms));
}

void size_print(Text *text, Size size) {
    size_print_named(text, size, NULL);
}
