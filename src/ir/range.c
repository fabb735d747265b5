/* Interval arithmetic whose ends are sizes. Where the structure gives no end, the range may. */
#include "ir/range.h"

/* A range that ends past this says only that a size fits in memory, or in its dtype. */
#define LARGEST_USEFUL_END (INT64_C(1) << 30)

typedef struct {
    Arena *arena;
    const Graph *graph;
    bool found_late;
} Bounder;

static void note_late(void *context, const Atom *variable) {
    Bounder *bounder = context;
    const Graph *graph = bounder->graph;
    bounder->found_late |= variable->variable >= graph->variables.count ||
                           !graph->variables.items[variable->variable].is_parameter;
}

bool size_depends_on_data(const Graph *graph, Size size) {
    Bounder bounder = {.graph = graph};
    size_visit_variables(size, note_late, &bounder);
    return bounder.found_late;
}

static bool bound_size(const Bounder *bounder, Size size, bool upper, Size *bound);

static bool bound_by_range(Range range, bool upper, Size *bound) {
    *bound = size_constant(upper ? range.max : range.min);
    return bound->constant > -LARGEST_USEFUL_END && bound->constant < LARGEST_USEFUL_END;
}

static bool bound_extreme(const Bounder *bounder, const Atom *atom, bool upper, Size *bound) {
    Size left;
    Size right;
    bool has_left = bound_size(bounder, atom->left, upper, &left);
    bool has_right = bound_size(bounder, atom->right, upper, &right);
    bool is_min = atom->kind == ATOM_MIN;
    if (has_left && has_right) {
        *bound = (is_min ? size_min : size_max)(bounder->arena, left, right);
        return true;
    }
    *bound = has_left ? left : right;
    return is_min == upper && (has_left || has_right);
}

static bool bound_by_structure(const Bounder *bounder, const Atom *atom, bool upper, Size *bound) {
    switch (atom->kind) {
    case ATOM_VARIABLE:
        return upper && !size_is_constant(atom->right) &&
               bound_size(bounder, size_offset(atom->right, -1), true, bound);
    case ATOM_MOD:
        return upper && size_range(atom->right).min > 0 &&
               bound_size(bounder, size_offset(atom->right, -1), true, bound);
    case ATOM_FLOORDIV:
        if (size_range(atom->right).min < 0 || !bound_size(bounder, atom->left, upper, bound))
            return false;
        if (size_depends_on_data(bounder->graph, atom->right))
            *bound = (upper ? size_max : size_min)(bounder->arena, *bound, size_constant(0));
        else
            *bound = size_floordiv(bounder->arena, *bound, atom->right);
        return true;
    case ATOM_MIN:
    case ATOM_MAX:
        return bound_extreme(bounder, atom, upper, bound);
    default:
        return false;
    }
}

static bool bound_atom(const Bounder *bounder, const Atom *atom, bool upper, Size *bound) {
    *bound = size_of_atom(bounder->arena, atom);
    return !size_depends_on_data(bounder->graph, *bound) ||
           bound_by_structure(bounder, atom, upper, bound) ||
           bound_by_range(atom->range, upper, bound);
}

/* A product is largest where its factors are, provided that none is negative. */
static bool bound_term(const Bounder *bounder, const Term *term, bool upper, Size *bound) {
    Arena *arena = bounder->arena;
    Size exact = size_constant(term->coefficient);
    bool has_negative = false;
    for (size_t i = 0; i < term->atom_count; i++) {
        exact = size_mul(arena, exact, size_of_atom(arena, term->atoms[i]));
        has_negative |= term->atoms[i]->range.min < 0;
    }
    *bound = exact;
    if (!size_depends_on_data(bounder->graph, exact))
        return true;
    if (has_negative && term->atom_count > 1)
        return bound_by_range(size_range(exact), upper, bound);
    *bound = size_constant(term->coefficient);
    for (size_t i = 0; i < term->atom_count; i++) {
        Size factor;
        if (!bound_atom(bounder, term->atoms[i], upper == (term->coefficient > 0), &factor))
            return false;
        if (term->atom_count > 1)
            factor = size_max(arena, factor, size_constant(0));
        *bound = size_mul(arena, *bound, factor);
    }
    return true;
}

static bool bound_size(const Bounder *bounder, Size size, bool upper, Size *bound) {
    *bound = size_constant(size.constant);
    for (size_t i = 0; size.terms && i < size.terms->count; i++) {
        Size term;
        if (!bound_term(bounder, &size.terms->items[i], upper, &term))
            return false;
        *bound = size_add(bounder->arena, *bound, term);
    }
    return true;
}

bool size_upper_bound(Arena *arena, const Graph *graph, Size size, Size *bound) {
    return bound_size(&(Bounder){.arena = arena, .graph = graph}, size, true, bound);
}
