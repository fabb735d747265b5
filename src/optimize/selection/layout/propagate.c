/* Graph-wide layout. A convolution computes a channels-last image and permutes it back. That
 * permute is moved down through everything that can work in any order of axes, until it meets its
 * inverse before the next convolution, or something that needs the true order. */
#include "optimize/selection/rewriter.h"

/* A value whose axis i is axis `axes[i]` of `inner`. */
typedef struct {
    Value *inner;
    int rank;
    int axes[MAX_RANK];
} Layout;

Value *build_layout(Rewriter *rewriter, Value *x, const int *axes) {
    Value *result = build_permute(&rewriter->builder, x, axes);
    if (!moves_only_units(x, axes))
        map_put(rewriter->constancy.arena, &rewriter->layouts, result, result);
    return result;
}

static bool find_layout(const Rewriter *rewriter, const Value *value, Layout *layout) {
    if (!map_get(&rewriter->layouts, value))
        return false;
    *layout = (Layout){.inner = value->node->inputs[0], .rank = value->type->rank};
    read_axes(value->node, layout->axes);
    return true;
}

/* Any value of the layout's rank, with its axes in the inner order. */
static Value *enter(Rewriter *rewriter, const Layout *layout, Value *value) {
    Layout own;
    bool has_own = find_layout(rewriter, value, &own);
    int axes[MAX_RANK];
    for (int axis = 0; axis < layout->rank; axis++)
        axes[layout->axes[axis]] = has_own ? own.axes[axis] : axis;
    return build_permute(&rewriter->builder, has_own ? own.inner : value, axes);
}

static Attribute enter_attribute(Rewriter *rewriter, const Layout *layout, Attribute attribute) {
    if (attribute.name == ATTR_axis)
        return attribute_int(ATTR_axis, layout->axes[attribute.size.constant]);
    if (attribute.kind != ATTRIBUTE_INTS)
        return attribute;
    Size *sizes = NEW_ARRAY(rewriter->arena, Size, attribute.count);
    for (int axis = 0; axis < layout->rank; axis++)
        sizes[layout->axes[axis]] = attribute.sizes[axis];
    return attribute_sizes(attribute.name, (SizeList){sizes, attribute.count});
}

/* For a primitive whose lists have an entry for each axis. */
static Value *move_through_node(Rewriter *rewriter, Layout *layout, const Node *node) {
    Arena *arena = rewriter->constancy.arena;
    Value **inputs = NEW_ARRAY(arena, Value *, node->input_count);
    for (size_t i = 0; i < node->input_count; i++) {
        Value *input = node->inputs[i];
        size_t place = node->op == PRIM_gather && i > 0 ? (size_t)layout->axes[i - 1] + 1 : i;
        inputs[place] = input->type->rank == 0 ? input : enter(rewriter, layout, input);
    }
    Attribute *attributes = NEW_ARRAY(arena, Attribute, node->attribute_count);
    for (size_t i = 0; i < node->attribute_count; i++)
        attributes[i] = enter_attribute(rewriter, layout, node->attributes[i]);
    Value *result = build_primitive(&rewriter->builder, node->op, inputs, node->input_count,
                                    attributes, node->attribute_count);
    if (node->op == PRIM_window)
        layout->axes[layout->rank] = layout->rank;
    return build_layout(rewriter, result, layout->axes);
}

/* Threads have the lines of an image in their caches, and would share out its channels. */
static Value *reduce_lines_first(Rewriter *rewriter, Value *x, uint32_t mask, Combine combine) {
    enum { LARGE_IMAGE = 1 << 14, LONG_LINE = 10, LINE_AXIS = 2, PIXEL_AXES = 6 };
    if (x->type->rank != 4 || (mask & ~1U) != PIXEL_AXES || is_unit(x, 1) ||
        estimate(rewriter, extent_of(x, LINE_AXIS)) < LONG_LINE || count_estimate(x) < LARGE_IMAGE)
        return x;
    return build_materialized(rewriter,
                              build_reduce(&rewriter->builder, x, 1U << LINE_AXIS, combine));
}

static Value *move_through_reduce(Rewriter *rewriter, const Layout *layout, const Node *node) {
    SizeList axes = node_sizes(node, ATTR_axes);
    uint32_t mask = 0;
    for (size_t i = 0; i < axes.count; i++)
        mask |= 1U << layout->axes[axes.items[i].constant];
    Combine combine = (Combine)node_int(node, ATTR_combine);
    Value *x = reduce_lines_first(rewriter, layout->inner, mask, combine);
    return build_layout(rewriter, build_reduce(&rewriter->builder, x, mask, combine), layout->axes);
}

static Value *move_through_permute(Rewriter *rewriter, const Layout *layout, const Node *node) {
    int axes[MAX_RANK];
    for (int axis = 0; axis < layout->rank; axis++)
        axes[axis] = layout->axes[node_sizes(node, ATTR_axes).items[axis].constant];
    return build_layout(rewriter, layout->inner, axes);
}

/* Neighbouring axes before a reshape, and those that they become. */
typedef struct {
    int from[2]; /* the first, and one past the last */
    int to[2];
    int position; /* in the inner order */
} Run;

/* Lists the runs in the order of their outermost inner axes. Returns their count, or 0. */
static int find_runs(Arena *arena, const Layout *layout, SizeList from, SizeList to, Run *runs) {
    int count = 0;
    for (Run run = {0}; run.from[1] < layout->rank; count++) {
        int i = run.from[1];
        int j = run.to[1];
        size_t from_count = 1; /* an axis of size 1 is a run that becomes nothing */
        size_t to_count = 0;
        if (!size_is(from.items[i], 1) &&
            !match_runs(arena, (SizeList){from.items + i, from.count - i},
                        (SizeList){to.items + j, to.count - j}, &from_count, &to_count))
            return 0;
        run = (Run){{i, i + (int)from_count}, {j, j + (int)to_count}, .position = MAX_RANK};
        if (run.from[1] == layout->rank)
            run.to[1] = (int)to.count;
        for (int axis = run.from[0]; axis < run.from[1]; axis++) {
            if (layout->axes[axis] < run.position)
                run.position = layout->axes[axis];
        }
        int place = count;
        for (; place > 0 && runs[place - 1].position > run.position; place--)
            runs[place] = runs[place - 1];
        runs[place] = run;
    }
    return count;
}

/* Axes that merge are brought together, and the others stay in their inner order. */
static Value *move_through_reshape(Rewriter *rewriter, const Layout *layout, const Node *node) {
    SizeList to = type_shape(node->outputs[0]->type);
    Run runs[MAX_RANK];
    int count = find_runs(rewriter->arena, layout, type_shape(node->inputs[0]->type), to, runs);
    if (count == 0)
        return NULL;
    int order[MAX_RANK];
    int axes[MAX_RANK];
    Size shape[MAX_RANK];
    int ordered = 0;
    size_t rank = 0;
    for (const Run *run = runs; run < runs + count; run++) {
        for (int axis = run->from[0]; axis < run->from[1]; axis++)
            order[ordered++] = layout->axes[axis];
        for (int axis = run->to[0]; axis < run->to[1]; axis++) {
            axes[axis] = (int)rank;
            shape[rank++] = to.items[axis];
        }
    }
    Value *inner = build_permute(&rewriter->builder, layout->inner, order);
    inner = build_reshape(&rewriter->builder, inner, (SizeList){shape, rank});
    return build_layout(rewriter, inner, axes);
}

static bool works_in_any_order(const Node *node) {
    if (node->op == PRIM_gather)
        return node->outputs[0]->type->rank == node->inputs[0]->type->rank;
    return primitive_is(node->op, CLASS_ELEMENTWISE) || primitive_is(node->op, CLASS_INDEX_MAP) ||
           node->op == PRIM_reduce || node->op == PRIM_update_slice;
}

/* The graph itself has a channels-last image, as a backward graph does of what was saved. */
static bool moves_channels_first(const Node *node) {
    int rank = node->outputs[0]->type->rank;
    if (node->op != PRIM_permute || rank < 4)
        return false;
    const Size *axes = node_sizes(node, ATTR_axes).items;
    for (int axis = 2; axis < rank; axis++) {
        if (!size_is(axes[axis], axis - 1))
            return false;
    }
    return size_is(axes[0], 0) && !is_unit(node->outputs[0], 1);
}

Value *propagate_layout(Rewriter *rewriter, Node *node) {
    if (!works_in_any_order(node) || map_get(&rewriter->layouts, node->outputs[0]))
        return NULL;
    /* An update stays in place only in the order of what it updates. */
    size_t candidates = node->op == PRIM_update_slice ? 1 : node->input_count;
    Layout layout;
    bool found = false;
    for (size_t i = 0; i < candidates && !found; i++)
        found = find_layout(rewriter, node->inputs[i], &layout);
    if (!found && moves_channels_first(node))
        map_put(rewriter->constancy.arena, &rewriter->layouts, node->outputs[0], node->outputs[0]);
    if (!found)
        return NULL;
    switch (node->op) {
    case PRIM_reduce:
        return move_through_reduce(rewriter, &layout, node);
    case PRIM_permute:
        return move_through_permute(rewriter, &layout, node);
    case PRIM_reshape:
        return move_through_reshape(rewriter, &layout, node);
    default:
        return move_through_node(rewriter, &layout, node);
    }
}
