/* Interval arithmetic whose ends are sizes: first over the nodes that compute a value, and then
 * over the terms of a size. */
#include "ir/range.h"

#include "ir/match.h"

/* Sums of two such bounds, and products with such a factor, do not wrap. */
#define LARGEST_BOUND (INT64_C(1) << 48)
#define LARGEST_FACTOR (INT64_C(1) << 14)

/* A range that ends past this says only that a size fits in memory, or in its dtype. */
#define LARGEST_USEFUL_END (INT64_C(1) << 30)

enum { MOST_VISITS = 64, MOST_SCANNED_WORDS = 1 << 16 };

Range dtype_range(DType dtype) {
    if (dtype == DTYPE_BOOL)
        return (Range){0, 1};
    if (dtype_size(dtype) == sizeof(int64_t))
        return (Range){INT64_MIN, INT64_MAX};
    int64_t span = INT64_C(1) << (8 * dtype_size(dtype));
    return dtype_is_signed(dtype) ? (Range){-span / 2, span / 2 - 1} : (Range){0, span - 1};
}

static Bounds between(int64_t low, int64_t high) {
    return (Bounds){size_constant(low), size_constant(high)};
}

static Range range_of(Bounds bounds) {
    return (Range){size_range(bounds.low).min, size_range(bounds.high).max};
}

static void include(Range *range, int64_t number) {
    range->min = number < range->min ? number : range->min;
    range->max = number > range->max ? number : range->max;
}

/* Bytes are scanned however many there are, since they may be a model's quantized weights. */
static bool scan_constant(Tensor *tensor, Bounds *out) {
    int64_t count = tensor_count(tensor);
    bool is_bytes = dtype_size(tensor->dtype) == 1;
    if (count == 0 || (!is_bytes && count > MOST_SCANNED_WORDS))
        return false;
    Tensor *dense = tensor_contiguous(tensor);
    const uint8_t *bytes = dense->data;
    Range range = {INT64_MAX, INT64_MIN};
    if (is_bytes) {
        bool is_present[UINT8_MAX + 1] = {0};
        for (int64_t i = 0; i < count; i++)
            is_present[bytes[i]] = true;
        for (int byte = 0; byte <= UINT8_MAX; byte++)
            if (is_present[byte])
                include(&range, element_as_integer(dense->dtype, &(uint8_t){byte}));
    } else {
        for (int64_t i = 0; i < count; i++)
            include(&range, element_as_integer(dense->dtype, bytes + i * dtype_size(dense->dtype)));
    }
    tensor_release(dense);
    *out = between(range.min, range.max);
    return true;
}

static bool is_one_number_below(Range range, int64_t limit) {
    return range.min == range.max && range.min >= 0 && range.min < limit;
}

static bool combine_bounds(Arena *arena, Symbol op, Bounds a, Bounds b, Bounds *out) {
    Range left = range_of(a);
    Range right = range_of(b);
    if (op == PRIM_add) {
        *out = (Bounds){size_add(arena, a.low, b.low), size_add(arena, a.high, b.high)};
    } else if (op == PRIM_sub) {
        *out = (Bounds){size_sub(arena, a.low, b.high), size_sub(arena, a.high, b.low)};
    } else if (op == PRIM_max || op == PRIM_min || op == PRIM_pad) {
        out->low = (op == PRIM_max ? size_max : size_min)(arena, a.low, b.low);
        out->high = (op == PRIM_min ? size_min : size_max)(arena, a.high, b.high);
    } else if (op == PRIM_mul && is_one_number_below(right, LARGEST_FACTOR)) {
        *out = (Bounds){size_scale(arena, a.low, right.min), size_scale(arena, a.high, right.min)};
    } else if (op == PRIM_mul && is_one_number_below(left, LARGEST_FACTOR)) {
        return combine_bounds(arena, op, b, a, out);
    } else if (op == PRIM_shift_right && is_one_number_below(right, 32)) {
        int64_t divisor = INT64_C(1) << right.min;
        *out = between(floor_divide(left.min, divisor), floor_divide(left.max, divisor));
    } else if (op == PRIM_bit_xor && left.min >= 0 && right.min >= 0) {
        int64_t mask = 1;
        while (mask < left.max || mask < right.max)
            mask = 2 * mask + 1;
        *out = between(0, mask);
    } else {
        return false;
    }
    return true;
}

static bool find_bounds(Arena *arena, const Value *value, int *visits, Bounds *out);

/* The bounds that the result would have if nothing wrapped. */
static bool bound_node(Arena *arena, const Node *node, int *visits, Bounds *out) {
    const Type *type = node->outputs[0]->type;
    Bounds a;
    Bounds b;
    switch (node->op) {
    case PRIM_constant:
        return scan_constant(node_tensor(node, ATTR_value), out);
    case PRIM_size_value:
        *out = (Bounds){node_size(node, ATTR_value), node_size(node, ATTR_value)};
        return true;
    case PRIM_iota:
        *out = (Bounds){size_constant(0), size_offset(type->sizes[node_int(node, ATTR_axis)], -1)};
        return true;
    case PRIM_bit_and:
        if (!find_bounds(arena, node->inputs[1], visits, &b) || range_of(b).min < 0)
            return false;
        *out = (Bounds){size_constant(0), b.high};
        return true;
    case PRIM_add:
    case PRIM_sub:
    case PRIM_mul:
    case PRIM_max:
    case PRIM_min:
    case PRIM_pad:
    case PRIM_shift_right:
    case PRIM_bit_xor:
        return find_bounds(arena, node->inputs[0], visits, &a) &&
               find_bounds(arena, node->inputs[1], visits, &b) &&
               combine_bounds(arena, node->op, a, b, out);
    default:
        return (node->op == PRIM_cast || node->op == PRIM_bitcast || is_view_operator(node->op)) &&
               find_bounds(arena, node->inputs[0], visits, out);
    }
}

static bool lies_within(Size size, Range range) {
    return size_range(size).min >= range.min && size_range(size).max <= range.max;
}

static bool find_bounds(Arena *arena, const Value *value, int *visits, Bounds *out) {
    DType dtype = value->type->dtype;
    if (!dtype_is_integer(dtype) || !dtype_info(dtype)->computes)
        return false;
    bool is_wide = dtype_size(dtype) == sizeof(int64_t);
    Range room = is_wide ? (Range){dtype_is_signed(dtype) ? -LARGEST_BOUND : 0, LARGEST_BOUND}
                         : dtype_range(dtype);
    const void *element = match_filled(value);
    if (element)
        *out = between(element_as_integer(dtype, element), element_as_integer(dtype, element));
    bool found = element || (value->node && ++*visits <= MOST_VISITS &&
                             bound_node(arena, value->node, visits, out));
    if (found && lies_within(out->low, room) && lies_within(out->high, room))
        return true;
    *out = between(room.min, room.max);
    return !is_wide;
}

bool value_bounds(Arena *arena, const Value *value, Bounds *bounds) {
    return find_bounds(arena, value, &(int){0}, bounds);
}

Range value_range(Arena *arena, const Value *value) {
    Bounds bounds;
    return value_bounds(arena, value, &bounds) ? range_of(bounds)
                                               : (Range){-LARGEST_BOUND, LARGEST_BOUND};
}

typedef struct {
    Arena *arena;
    const Graph *graph;
    size_t outer_count; /* so many variables count as parameters */
    bool depends_on_data;
} Bounder;

static void note_data_variable(void *context, const Atom *variable) {
    Bounder *bounder = context;
    const Graph *graph = bounder->graph;
    if (variable->variable < bounder->outer_count)
        return;
    bounder->depends_on_data |= variable->variable >= graph->variables.count ||
                                !graph->variables.items[variable->variable].is_parameter;
}

static bool needs_bound(const Bounder *bounder, Size size) {
    Bounder search = *bounder;
    size_visit_variables(size, note_data_variable, &search);
    return search.depends_on_data;
}

bool size_depends_on_data(const Graph *graph, Size size) {
    return needs_bound(&(Bounder){.graph = graph}, size);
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
        if (needs_bound(bounder, atom->right))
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
    return !needs_bound(bounder, *bound) || bound_by_structure(bounder, atom, upper, bound) ||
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
    if (!needs_bound(bounder, exact))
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
    return size_outer_bound(arena, graph, 0, size, bound);
}

bool size_outer_bound(Arena *arena, const Graph *graph, size_t outer_count, Size size,
                      Size *bound) {
    Bounder bounder = {.arena = arena, .graph = graph, .outer_count = outer_count};
    return bound_size(&bounder, size, true, bound);
}
