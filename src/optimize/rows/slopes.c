/* The backward pass of a radial network starts from each edge's own gradient, so edges cannot share
 * it. But it is a chain of linear maps, whose coefficients are radial, and it ends in one number
 * for each edge: the derivative by the length. Multiplied from that end, the chain gives the
 * network's *slopes*, which are radial. Only their dot product with the gradient is left to each
 * edge.
 *
 * A *source* is a matmul of a value that is not radial. A value is *linear* if it follows from
 * sources by such maps, and an *end* is a linear value that other work reads. */
#include "optimize/rows/columns.h"
#include "optimize/rows/lengths.h"

typedef struct {
    Lengths *lengths; /* of its coefficients, if it has any */
    bool is_source;
    const Value *end; /* the one that it leads to; NULL if there are several */
    Value *slope;     /* the end's derivative by this value */
    Value *mask;      /* false where a select keeps the value from the end; or NULL */
} Linear;

typedef struct {
    const Edges *edges;
    Map radial;
    Map linear; /* by value */
    Constancy constancy;

    /* The chain that is being turned around. It is built before its first source. */
    NodeVector chain; /* the end first */
    Builder builder;
    Map later; /* from values that stand behind that place to their copies, or to themselves */
    bool is_refused;
} Turner;

static Linear *linear_of(const Turner *turner, const Value *value) {
    return map_get(&turner->linear, value);
}

static bool is_one_number(const Edges *edges, const Value *value) {
    return size_equal(type_count(edges->arena, value->type), edges->count);
}

/* Whether the node is linear in the inputs that have their bit set. */
static bool is_linear_in(Turner *turner, const Node *node, unsigned inputs) {
    switch (node->op) {
    case PRIM_add:
    case PRIM_sub:
        return inputs == 3;
    case PRIM_mul:
        return inputs == 1 || inputs == 2;
    case PRIM_div:
    case PRIM_neg:
    case PRIM_reshape:
        return inputs == 1;
    case PRIM_cast:
        return node->outputs[0]->type->dtype == DTYPE_F32 ||
               node->outputs[0]->type->dtype == DTYPE_F64;
    case PRIM_reduce:
        return node_int(node, ATTR_combine) == COMBINE_SUM;
    case PRIM_select:
        return !is_one_number(turner->edges, node->outputs[0]) && (inputs == 2 || inputs == 4) &&
               is_filled_with(node->inputs[inputs == 2 ? 2 : 1], 0);
    default:
        return is_plain_matmul(&turner->constancy, node);
    }
}

static bool describe(Turner *turner, const Node *node, Linear *linear) {
    unsigned inputs = 0;
    *linear = (Linear){0};
    if (node->input_count > 3)
        return false;
    for (size_t i = 0; i < node->input_count; i++) {
        const Linear *term = linear_of(turner, node->inputs[i]);
        const Radial *factor = map_get(&turner->radial, node->inputs[i]);
        if (!reads_by_edges(node, i))
            continue;
        if (!term && !factor)
            return linear->is_source = is_plain_matmul(&turner->constancy, node) &&
                                       rows_of(turner->edges, node->outputs[0]) == 1;
        Lengths *lengths = term ? term->lengths : factor->lengths;
        if (lengths && linear->lengths && lengths != linear->lengths)
            return false;
        linear->lengths = lengths ? lengths : linear->lengths;
        inputs |= (unsigned)(term != NULL) << i;
    }
    return inputs && is_linear_in(turner, node, inputs);
}

static const Value *find_end(const Turner *turner, const Value *value) {
    const Value *end = NULL;
    for (const Use *use = value->uses; use; use = use->next) {
        const Node *user = use->user;
        const Linear *next = user->output_count == 1 && reads_by_edges(user, use->index)
                                 ? linear_of(turner, user->outputs[0])
                                 : NULL;
        const Value *own = next ? next->end : value;
        if (!own || (end && own != end))
            return NULL;
        end = own;
    }
    return end;
}

static void find_linear_values(Turner *turner) {
    const Edges *edges = turner->edges;
    for (const Node *node = edges->block->first; node; node = node->next) {
        Linear linear;
        if (keeps_edges_apart(edges, node) && describe(turner, node, &linear))
            map_put(edges->arena, &turner->linear, node->outputs[0],
                    COPY_ARRAY(edges->arena, Linear, &linear, 1));
    }
    for (const Node *node = edges->block->last; node; node = node->previous)
        if (node->output_count == 1 && linear_of(turner, node->outputs[0]))
            linear_of(turner, node->outputs[0])->end = find_end(turner, node->outputs[0]);
}

/* False if something else needs a part of the chain, or if its slopes would not be shared. */
static bool collect_chain(Turner *turner, Node *end) {
    const Edges *edges = turner->edges;
    double saved_cycles = 0;
    turner->chain = (NodeVector){0};
    for (Node *node = end; node; node = node->previous) {
        const Linear *linear = node->output_count == 1 ? linear_of(turner, node->outputs[0]) : NULL;
        if (!linear || linear->end != end->outputs[0])
            continue;
        for (size_t i = 0; i < node->input_count; i++) {
            const Linear *input = linear_of(turner, node->inputs[i]);
            if (input && reads_by_edges(node, i) && input->end != linear->end)
                return false;
        }
        PUSH(edges->arena, turner->chain, node);
        saved_cycles += computing_cycles(edges, node);
        if (linear->is_source)
            saved_cycles -= sharing_cycles(edges, node->inputs[0]);
    }
    return saved_cycles > 0 && turner->chain.count < LONGEST_EDGE_CHAIN;
}

static void note_foreign_size(void *context, Size size) {
    Turner *turner = context;
    turner->is_refused |= !size_is_constant(size) && !size_equal(size, turner->edges->count);
}

/* A coefficient, where the chain is built. */
static Value *build_early(Turner *turner, Value *value, int depth) {
    Value *known = map_get(&turner->later, value);
    if (known != value)
        return known ? known : value;
    const Node *node = value->node;
    node_visit_sizes(node, note_foreign_size, turner);
    turner->is_refused |= depth == LONGEST_EDGE_CHAIN ||
                          !(map_get(&turner->radial, value) || is_view_operator(node->op) ||
                            is_constant_expression(&turner->constancy, value));
    Arena *arena = turner->edges->arena;
    Map operands = {0};
    for (size_t i = 0; i < node->input_count && !turner->is_refused; i++)
        map_put(arena, &operands, node->inputs[i], build_early(turner, node->inputs[i], depth + 1));
    if (turner->is_refused)
        return value;
    Value *copy = node_clone(node, turner->builder.block, turner->builder.before, arena, &operands)
                      ->outputs[0];
    map_put(arena, &turner->later, value, copy);
    return copy;
}

static void add_slope(Builder *builder, Linear *linear, Value *slope, Value *mask) {
    if (linear->slope) {
        slope = build_binary(builder, PRIM_add, linear->slope, slope);
        mask = mask && linear->mask ? build_binary(builder, PRIM_bit_or, mask, linear->mask) : NULL;
    }
    linear->slope = slope;
    linear->mask = mask;
}

static Value *multiply_back(Turner *turner, const Node *matmul) {
    const Linear *linear = linear_of(turner, matmul->outputs[0]);
    Value *weights = build_early(turner, matmul->inputs[1], 0);
    turner->is_refused |= linear->mask != NULL;
    return build_binary(&turner->builder, PRIM_matmul, linear->slope,
                        build_permute(&turner->builder, weights, (int[]){1, 0}));
}

/* Where a select hides a coefficient, that may be NaN. So the mask is applied again after it. */
static void pass_slope_back(Turner *turner, const Node *node, size_t input) {
    Builder *builder = &turner->builder;
    const Type *type = node->inputs[input]->type;
    Value *slope = linear_of(turner, node->outputs[0])->slope;
    Value *mask = linear_of(turner, node->outputs[0])->mask;
    if (node->op == PRIM_mul || node->op == PRIM_div) {
        slope =
            build_binary(builder, node->op, slope, build_early(turner, node->inputs[1 - input], 0));
    } else if (node->op == PRIM_neg || (node->op == PRIM_sub && input == 1)) {
        slope = build_unary(builder, PRIM_neg, slope);
    } else if (node->op == PRIM_matmul) {
        slope = multiply_back(turner, node);
        mask = NULL;
    } else if (node->op == PRIM_select) {
        Value *shown = build_early(turner, node->inputs[0], 0);
        shown = input == 1 ? shown : build_unary(builder, PRIM_bit_not, shown);
        mask = mask ? build_binary(builder, PRIM_bit_and, mask, shown) : shown;
    } else if (node->op == PRIM_reshape || node->op == PRIM_reduce) {
        Value *(*spread)(Builder *, Value *, SizeList) =
            node->op == PRIM_reshape ? build_reshape : build_broadcast;
        slope = spread(builder, slope, type_shape(type));
        mask = mask ? spread(builder, mask, type_shape(type)) : NULL;
    }
    slope = build_masked(builder, mask, build_cast(builder, slope, type->dtype));
    add_slope(builder, linear_of(turner, node->inputs[input]), slope, mask);
}

/* A gradient that is put together from parts need not be stored. */
static Value *build_dot(Builder *builder, Value *gradient, Value *slopes) {
    gradient = skip_regrouping(gradient);
    bool has_parts = joins_columns(gradient);
    Value *sum = NULL;
    int64_t start = 0;
    for (size_t i = 0; i < (has_parts ? gradient->node->input_count : 1); i++) {
        Value *part = build_matrix(builder, has_parts ? gradient->node->inputs[i] : gradient);
        Value *band = build_narrow(builder, slopes, 1, size_constant(start), part->type->sizes[1]);
        Value *dot =
            build_stored(builder, build_reduce(builder, build_binary(builder, PRIM_mul, part, band),
                                               2, COMBINE_SUM));
        sum = sum ? build_binary(builder, PRIM_add, sum, dot) : dot;
        start += column_count(part);
    }
    return sum;
}

/* What is built for a chain that is refused is dead code. */
static Value *turn_chain(Turner *turner) {
    Node *end = turner->chain.items[0];
    Node *first = turner->chain.items[turner->chain.count - 1];
    const Type *type = end->outputs[0]->type;
    turner->builder = builder_before(first);
    turner->later = (Map){0};
    turner->is_refused = false;
    for (const Node *node = first; node != end; node = node->next)
        for (size_t i = 0; i < node->output_count; i++)
            map_put(turner->edges->arena, &turner->later, node->outputs[i], node->outputs[i]);
    linear_of(turner, end->outputs[0])->slope = build_filled(&turner->builder, type, 1);
    Builder last = builder_before(end);
    Value *total = NULL;
    for (size_t k = 0; k < turner->chain.count; k++) {
        Node *node = turner->chain.items[k];
        turner->builder.debug = node->debug;
        for (size_t i = 0; i < node->input_count; i++)
            if (reads_by_edges(node, i) && linear_of(turner, node->inputs[i]))
                pass_slope_back(turner, node, i);
        if (!linear_of(turner, node->outputs[0])->is_source)
            continue;
        Builder builder = builder_before(node);
        Value *dot = build_dot(&builder, node->inputs[0], multiply_back(turner, node));
        dot = build_reshape(&last, build_cast(&last, dot, type->dtype), type_shape(type));
        total = total ? build_binary(&last, PRIM_add, total, dot) : dot;
    }
    return turner->is_refused ? NULL : total;
}

bool tabulate_slopes(const Edges *edges) {
    Turner turner = {edges, find_radial_values(edges), .constancy = {.arena = edges->arena}};
    find_linear_values(&turner);
    bool changed = false;
    for (Node *node = edges->block->first; node; node = node->next) {
        Value *value = node->output_count == 1 ? node->outputs[0] : NULL;
        const Linear *linear = value ? linear_of(&turner, value) : NULL;
        if (!linear || linear->end != value || !linear->lengths || !is_one_number(edges, value) ||
            !collect_chain(&turner, node))
            continue;
        Value *total = turn_chain(&turner);
        if (total)
            value_replace_uses(value, total);
        changed = true;
    }
    return changed;
}
