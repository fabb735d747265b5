/* Attention over a preallocated cache, whose mask hides the part that is not filled yet. The mask
 * is searched for the last key that any query sees, and both matmuls and the softmax stop there.
 * Every later key has a weight of exactly 0, so only a NaN or an infinity in that part could tell.
 */
#include "ir/range.h"
#include "optimize/selection/rewriter.h"

enum { FEWEST_KEYS = 64, LONGEST_CHAIN = 12, MOST_SOFTMAX_VALUES = 48 };

/* Added to any score that has not overflowed, such a number absorbs it. */
static const double HIDING = -1e30;

typedef struct {
    Rewriter *rewriter;
    Arena *arena;
    const Node *sink; /* the second matmul */
    Value *masked;    /* the scores that the softmax takes */
    Map softmax;      /* the values from there to the sink */
    Map shortened;
    Size fill;
} Attention;

static int last_axis(const Value *value) {
    return value->type->rank - 1;
}

/* The axis of a view's operand that an axis of the view is, whole; or -1. */
static int source_axis(Arena *arena, const Node *node, int axis) {
    const Type *to = node->outputs[0]->type;
    const Type *from = node->inputs[0]->type;
    if (node->op == PRIM_permute)
        return (int)node_sizes(node, ATTR_axes).items[axis].constant;
    if (node->op == PRIM_broadcast)
        return size_equal(from->sizes[axis], to->sizes[axis]) ? axis : -1;
    Size inner = size_product(arena, to->sizes + axis, to->rank - axis);
    for (int i = 0; node->op == PRIM_reshape && i < from->rank; i++)
        if (size_equal(from->sizes[i], to->sizes[axis]) &&
            size_equal(size_product(arena, from->sizes + i, from->rank - i), inner))
            return i;
    return -1;
}

static bool is_written_cache(const Value *value, int depth) {
    const Node *node = value->node;
    if (!node || depth == LONGEST_CHAIN)
        return false;
    if (node->op == PRIM_scatter || node->op == PRIM_update_slice)
        return true;
    return (is_view_operator(node->op) || primitive_is(node->op, CLASS_ELEMENTWISE)) &&
           is_written_cache(node->inputs[0], depth + 1);
}

static bool is_same_along_rows(const Value *value) {
    return match_op(value, PRIM_broadcast) && is_unit(value->node->inputs[0], last_axis(value));
}

/* Looks through what changes neither the rows nor, by much, their numbers. */
static Value *skip_conversions(const Attention *attention, Value *value) {
    while ((match_op(value, PRIM_cast) && dtype_is_float(value->node->inputs[0]->type->dtype)) ||
           (match_op(value, PRIM_reshape) &&
            source_axis(attention->arena, value->node, last_axis(value)) ==
                last_axis(value->node->inputs[0])))
        value = value->node->inputs[0];
    return value;
}

static bool is_peak_of(const Attention *attention, Value *row, const Value *scores) {
    for (int step = 0; step < LONGEST_CHAIN && row->node; step++) {
        const Node *node = row->node;
        if (node->op == PRIM_reduce)
            return node_int(node, ATTR_combine) == COMBINE_MAX &&
                   skip_conversions(attention, node->inputs[0]) == scores;
        if (node->op != PRIM_broadcast && node->op != PRIM_reshape && node->op != PRIM_max)
            return false;
        row = node->inputs[0];
    }
    return false;
}

/* The scores x, if the value is exp(x - max(x)), perhaps scaled by rows or zeroed in places. */
static Value *scores_of(const Attention *attention, Value *weights) {
    const Node *node = skip_conversions(attention, weights)->node;
    if (!node)
        return NULL;
    if ((node->op == PRIM_mul || node->op == PRIM_div) && is_same_along_rows(node->inputs[1]))
        return scores_of(attention, node->inputs[0]);
    for (size_t side = 1; node->op == PRIM_select && side <= 2; side++)
        if (is_filled_with(node->inputs[side], 0))
            return scores_of(attention, node->inputs[3 - side]);
    const Node *shift = node->op == PRIM_exp ? match_op(node->inputs[0], PRIM_sub) : NULL;
    Value *scores = shift ? skip_conversions(attention, shift->inputs[0]) : NULL;
    return shift && is_peak_of(attention, shift->inputs[1], scores) ? scores : NULL;
}

static bool ignores_hidden_keys(const Attention *attention, const Node *reduce) {
    Value *operand = reduce->inputs[0];
    if (!reduces_only(reduce, last_axis(operand)))
        return false;
    /* A bool tells whether a whole row is hidden, which none is if there is anything to leave out.
     */
    if (operand->type->dtype == DTYPE_BOOL)
        return true;
    return node_int(reduce, ATTR_combine) == COMBINE_MAX
               ? skip_conversions(attention, operand) == attention->masked
               : node_int(reduce, ATTR_combine) == COMBINE_SUM &&
                     scores_of(attention, operand) == attention->masked;
}

/* Whether all that follows from the value ends in the sink. */
static bool collect_softmax(Attention *attention, const Value *value) {
    if (map_get(&attention->softmax, value))
        return true;
    map_put(attention->arena, &attention->softmax, value, value);
    for (const Use *use = value->uses; use; use = use->next) {
        const Node *user = use->user;
        if (user == attention->sink && use->index == 0)
            continue;
        bool is_local = primitive_is(user->op, CLASS_ELEMENTWISE) || user->op == PRIM_reshape ||
                        user->op == PRIM_broadcast ||
                        (user->op == PRIM_reduce && ignores_hidden_keys(attention, user));
        if (!is_local || user->block != attention->sink->block ||
            attention->softmax.count > MOST_SOFTMAX_VALUES ||
            !collect_softmax(attention, user->outputs[0]))
            return false;
    }
    return true;
}

static bool comes_from_matmul(const Value *value, int depth) {
    const Node *node = value->node;
    if (!node || depth == LONGEST_CHAIN / 2)
        return false;
    bool passes = primitive_is(node->op, CLASS_ELEMENTWISE) || node->op == PRIM_reshape;
    for (size_t i = 0; passes && i < node->input_count; i++)
        if (comes_from_matmul(node->inputs[i], depth + 1))
            return true;
    return node->op == PRIM_matmul;
}

static bool hides_all(const Value *value) {
    const void *element = match_filled(value);
    return element && element_as_real(value->type->dtype, element) <= HIDING;
}

/* What is added to the scores, or the condition that selects them or, if `*is_inverse`, does not.
 */
static Value *find_mask(const Node *node, bool *is_inverse) {
    for (size_t side = 0; node && side < 2; side++) {
        *is_inverse = side;
        if (node->op == PRIM_add && !comes_from_matmul(node->inputs[1 - side], 0))
            return skip_broadcast(node->inputs[1 - side]);
        if (node->op == PRIM_select && hides_all(node->inputs[2 - side]))
            return skip_broadcast(node->inputs[0]);
    }
    return NULL;
}

/* A row that sees no key gives all of them the same weight, and so needs them all. */
static Size find_fill(Rewriter *rewriter, Value *mask, bool is_inverse) {
    Builder *builder = &rewriter->builder;
    Size capacity = extent_of(mask, -1);
    bool is_added = mask->type->dtype != DTYPE_BOOL;
    Value *test = is_added ? with_number(builder, PRIM_le, mask, HIDING) : mask;
    Value *ends = build_iota(builder, type_shape(mask->type), last_axis(mask));
    ends = with_number(builder, PRIM_add, ends, 1);
    Value *none = build_filled(builder, ends->type, 0);
    ends = is_added || is_inverse ? build_select(builder, test, none, ends)
                                  : build_select(builder, test, ends, none);
    ends = build_reduce(builder, ends, 1U << last_axis(mask), COMBINE_MAX);
    Value *all = build_broadcast(builder, build_size(builder, capacity), type_shape(ends->type));
    ends = build_select(builder, with_number(builder, PRIM_eq, ends, 0), all, ends);
    ends = build_reduce(builder, ends, (1U << ends->type->rank) - 1, COMBINE_MAX);
    Value *end = with_number(builder, PRIM_max, build_reshape(builder, ends, (SizeList){0}), 0);
    Graph *graph = rewriter->graph;
    Size fill = size_counter(graph->arena, graph->variables.count, size_offset(capacity, 1));
    PUSH(graph->arena, graph->variables, (Variable){.size = fill});
    build_bind(builder, end, fill);
    return fill;
}

/* Layers that have one mask get one variable, and so can share their kernels. */
static Size fill_of(Rewriter *rewriter, Value *mask, bool is_inverse) {
    typedef struct {
        const Block *block;
        Size size;
    } Fill;
    uint64_t key = (uint64_t)mask->id << 1 | is_inverse;
    const Fill *known = map_get_number(&rewriter->fills, key);
    if (known && known->block == rewriter->builder.block)
        return known->size;
    Fill fill = {rewriter->builder.block, find_fill(rewriter, mask, is_inverse)};
    Arena *arena = rewriter->constancy.arena;
    map_put_number(arena, &rewriter->fills, key, COPY_ARRAY(arena, Fill, &fill, 1));
    return fill.size;
}

static Value *shorten(Attention *attention, Value *value, int axis, int depth);

/* A value with one element for each row, such as its sum, computed from the shorter rows. */
static Value *recompute(Attention *attention, Value *value) {
    Value *known = map_get(&attention->shortened, value);
    if (known || !map_get(&attention->softmax, value))
        return known ? known : value;
    const Node *node = value->node;
    Value *inputs[3];
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = node->op == PRIM_reduce
                        ? shorten(attention, node->inputs[i], last_axis(value), 0)
                        : recompute(attention, node->inputs[i]);
    known = build_like(&attention->rewriter->builder, node, inputs);
    map_put(attention->arena, &attention->shortened, value, known);
    return known;
}

/* NULL if the node must be computed whole. */
static Value *shorten_node(Attention *attention, const Node *node, int axis, int depth) {
    Builder *builder = &attention->rewriter->builder;
    const Type *type = node->outputs[0]->type;
    Value *inputs[3];
    if (primitive_is(node->op, CLASS_ELEMENTWISE)) {
        for (size_t i = 0; i < node->input_count; i++)
            inputs[i] = shorten(attention, node->inputs[i], axis, depth);
        return build_like(builder, node, inputs);
    }
    if (node->op == PRIM_matmul && axis == type->rank - 1)
        return build_binary(builder, PRIM_matmul, node->inputs[0],
                            shorten(attention, node->inputs[1], axis, 0));
    int source = node->input_count ? source_axis(attention->arena, node, axis) : -1;
    if (source < 0 && node->op != PRIM_broadcast)
        return NULL;
    inputs[0] = source < 0 ? recompute(attention, node->inputs[0])
                           : shorten(attention, node->inputs[0], source, depth);
    Size *sizes = COPY_ARRAY(attention->arena, Size, type->sizes, type->rank);
    sizes[axis] = attention->fill;
    if (node->op == PRIM_permute)
        return build_like(builder, node, inputs);
    return (node->op == PRIM_reshape ? build_reshape : build_broadcast)(
        builder, inputs[0], (SizeList){sizes, type->rank});
}

/* The part of the value that lies before the fill, along the axis of the keys. */
static Value *shorten(Attention *attention, Value *value, int axis, int depth) {
    bool is_in_softmax = map_get(&attention->softmax, value);
    Value *result = is_in_softmax ? map_get(&attention->shortened, value) : NULL;
    if (!result && value->node && (is_in_softmax || depth < LONGEST_CHAIN))
        result = shorten_node(attention, value->node, axis,
                              is_in_softmax ? 0 : depth + (int)value->node->input_count);
    if (!result)
        result = build_narrow(&attention->rewriter->builder, value, axis, size_constant(0),
                              attention->fill);
    if (is_in_softmax)
        map_put(attention->arena, &attention->shortened, value, result);
    return result;
}

Value *attend_to_fill(Rewriter *rewriter, Node *node) {
    Value *weights = node->inputs[0];
    Value *values = node->inputs[1];
    if (rewriter->strict || !dtype_is_float(weights->type->dtype) || !is_written_cache(values, 0) ||
        estimate(rewriter, extent_of(weights, -1)) < FEWEST_KEYS)
        return NULL;
    Attention attention = {rewriter, rewriter->arena, node, .masked = NULL};
    attention.masked = scores_of(&attention, weights);
    bool is_inverse = false;
    Value *mask = attention.masked ? find_mask(attention.masked->node, &is_inverse) : NULL;
    if (!mask || !size_equal(extent_of(mask, -1), extent_of(weights, -1)) ||
        size_depends_on_data(rewriter->graph, extent_of(mask, -1)) ||
        !collect_softmax(&attention, attention.masked))
        return NULL;
    attention.fill = fill_of(rewriter, mask, is_inverse);
    return build_binary(&rewriter->builder, PRIM_matmul,
                        shorten(&attention, weights, last_axis(weights), 0),
                        shorten(&attention, values, last_axis(values) - 1, 0));
}
