/* Taking tensors apart and putting them together: slice, concat, pad, update_slice and gather. */
#include <string.h>

#include "ir/match.h"
#include "ir/passes/simplify/rules.h"

/* The elements starts + i * steps, for i below sizes. */
typedef struct {
    int rank;
    Size starts[MAX_RANK];
    Size steps[MAX_RANK];
    Size sizes[MAX_RANK];
} Part;

/* Of a slice, or of the update of an update_slice. */
static Part part_of(const Node *node) {
    const Type *type = (node->op == PRIM_slice ? node->outputs[0] : node->inputs[1])->type;
    Part part = {.rank = type->rank};
    for (int axis = 0; axis < part.rank; axis++) {
        part.sizes[axis] = type->sizes[axis];
        part.starts[axis] = node_sizes(node, ATTR_starts).items[axis];
        part.steps[axis] = size_is(part.sizes[axis], 1) ? size_constant(1)
                                                        : node_sizes(node, ATTR_steps).items[axis];
    }
    return part;
}

static Value *build_part(Builder *builder, Value *x, const Part *part) {
    return build_slice(builder, x, part->starts, part->steps, part->sizes);
}

/* Whether the two agree on every axis but `except`, which may be -1. */
static bool parts_agree(const Part *a, const Part *b, int except) {
    for (int axis = 0; axis < a->rank; axis++) {
        if (axis != except && !(size_equal(a->starts[axis], b->starts[axis]) &&
                                size_equal(a->steps[axis], b->steps[axis]) &&
                                size_equal(a->sizes[axis], b->sizes[axis])))
            return false;
    }
    return true;
}

static bool has_part(const Node *node, const Part *part) {
    Part own = part_of(node);
    return parts_agree(&own, part, -1);
}

static bool is_whole(const Part *part, const Value *x) {
    for (int axis = 0; axis < part->rank; axis++) {
        if (!size_is(part->starts[axis], 0) || !size_is(part->steps[axis], 1) ||
            !size_equal(part->sizes[axis], x->type->sizes[axis]))
            return false;
    }
    return true;
}

static Size index_at(Arena *arena, const Part *part, int axis, Size position) {
    return size_add(arena, part->starts[axis], size_mul(arena, position, part->steps[axis]));
}

/* If one axis of the part lies in [start, start + length), counts it from `start`. */
static bool enter_range(Arena *arena, Part *part, int axis, Size start, Size length) {
    Size ends[] = {part->starts[axis],
                   index_at(arena, part, axis, size_offset(part->sizes[axis], -1))};
    Size last = size_offset(size_add(arena, start, length), -1);
    bool rises = provably_at_most(arena, size_constant(0), part->steps[axis]);
    for (int i = 0; i < 2; i++) {
        if ((!(rises && i == 1) && !provably_at_most(arena, start, ends[i])) ||
            (!(rises && i == 0) && !provably_at_most(arena, ends[i], last)))
            return false;
    }
    part->starts[axis] = size_sub(arena, part->starts[axis], start);
    return true;
}

static Value *slice_slice(Builder *builder, const Node *source, Part part) {
    Arena *arena = builder_arena(builder);
    Part inner = part_of(source);
    for (int axis = 0; axis < part.rank; axis++) {
        part.starts[axis] = index_at(arena, &inner, axis, part.starts[axis]);
        part.steps[axis] = size_mul(arena, part.steps[axis], inner.steps[axis]);
    }
    return build_part(builder, source->inputs[0], &part);
}

static Value *slice_broadcast(Builder *builder, const Node *source, Part part) {
    Value *x = source->inputs[0];
    Part small = part;
    for (int axis = 0; axis < part.rank; axis++) {
        if (size_is(x->type->sizes[axis], 1)) {
            small.starts[axis] = size_constant(0);
            small.steps[axis] = size_constant(1);
            small.sizes[axis] = size_constant(1);
        }
    }
    return build_broadcast(builder, build_part(builder, x, &small),
                           (SizeList){part.sizes, part.rank});
}

static Value *slice_concat(Builder *builder, const Node *source, Part part) {
    Arena *arena = builder_arena(builder);
    int axis = (int)node_int(source, ATTR_axis);
    Size start = size_constant(0);
    for (size_t i = 0; i < source->input_count; i++) {
        Size length = source->inputs[i]->type->sizes[axis];
        if (enter_range(arena, &part, axis, start, length))
            return build_part(builder, source->inputs[i], &part);
        start = size_add(arena, start, length);
    }
    return NULL;
}

static Value *slice_pad(Builder *builder, const Node *source, Part part) {
    Value *x = source->inputs[0];
    SizeList low = node_sizes(source, ATTR_low);
    for (int axis = 0; axis < part.rank; axis++) {
        if (!enter_range(builder_arena(builder), &part, axis, low.items[axis],
                         x->type->sizes[axis]))
            return NULL;
    }
    return build_part(builder, x, &part);
}

static Value *slice_iota(Builder *builder, const Node *source, Part part) {
    int axis = (int)node_int(source, ATTR_axis);
    if (!size_is(part.starts[axis], 0) || !size_is(part.steps[axis], 1))
        return NULL;
    return build_iota(builder, (SizeList){part.sizes, part.rank}, axis);
}

static bool is_new_content_of_input(const Value *value) {
    const Graph *graph = value->node->graph;
    for (size_t i = 0; i < graph->updates.count; i++)
        if (graph->body->end->inputs[graph->updates.items[i].output] == value)
            return true;
    return false;
}

/* A slice beside the update is left alone: reading the old tensor would stop the update from
 * happening in place. So is a read of what an input gets anyway, which can then be computed there.
 */
static Value *slice_update(Builder *builder, const Node *source, Part part) {
    (void)builder;
    return has_part(source, &part) && !is_new_content_of_input(source->outputs[0])
               ? source->inputs[1]
               : NULL;
}

Value *simplify_slice(Builder *builder, Node *node) {
    static Value *(*const rules[BUILTIN_SYMBOL_COUNT])(Builder *, const Node *, Part) = {
        [PRIM_slice] = slice_slice,   [PRIM_broadcast] = slice_broadcast,
        [PRIM_concat] = slice_concat, [PRIM_pad] = slice_pad,
        [PRIM_iota] = slice_iota,     [PRIM_update_slice] = slice_update,
    };
    Value *x = node->inputs[0];
    Part part = part_of(node);
    if (is_whole(&part, x))
        return x;
    Symbol op = value_op(x);
    return op < BUILTIN_SYMBOL_COUNT && rules[op] ? rules[op](builder, x->node, part) : NULL;
}

/* One slice for two, if the second continues the first along the axis. */
static Value *join_slices(Builder *builder, const Value *a, const Value *b, int axis) {
    if (!match_op(a, PRIM_slice) || !match_op(b, PRIM_slice) ||
        a->node->inputs[0] != b->node->inputs[0])
        return NULL;
    Arena *arena = builder_arena(builder);
    Part first = part_of(a->node);
    Part second = part_of(b->node);
    if (!parts_agree(&first, &second, axis) || !size_equal(first.steps[axis], second.steps[axis]) ||
        !size_equal(index_at(arena, &first, axis, first.sizes[axis]), second.starts[axis]))
        return NULL;
    first.sizes[axis] = size_add(arena, first.sizes[axis], second.sizes[axis]);
    return build_part(builder, a->node->inputs[0], &first);
}

/* A tensor that grows a part at a time would otherwise take quadratic work. */
enum { MOST_MERGED_PARTS = 128 };

Value *simplify_concat(Builder *builder, Node *node) {
    Arena *arena = builder_arena(builder);
    int axis = (int)node_int(node, ATTR_axis);
    ValueVector parts = {0};
    if (node->input_count == 1)
        return node->inputs[0];
    bool changed = false;
    for (size_t i = 0; i < node->input_count; i++) {
        Value *part = node->inputs[i];
        const Node *inner = match_op(part, PRIM_concat);
        Value *joined =
            parts.count > 0 ? join_slices(builder, parts.items[parts.count - 1], part, axis) : NULL;
        if (joined) {
            parts.items[parts.count - 1] = joined;
        } else if (inner && node_int(inner, ATTR_axis) == axis && has_one_use(part) &&
                   inner->block == node->block && inner->input_count < MOST_MERGED_PARTS) {
            for (size_t k = 0; k < inner->input_count; k++)
                PUSH(arena, parts, inner->inputs[k]);
        } else if (!size_is(part->type->sizes[axis], 0) ||
                   (parts.count == 0 && i + 1 == node->input_count)) {
            PUSH(arena, parts, part);
            continue;
        }
        changed = true;
    }
    if (!changed)
        return NULL;
    return build_concat(builder, parts.items, parts.count, axis);
}

static bool same_filling(const Value *a, const Value *b) {
    const void *first = match_filled(a);
    const void *second = match_filled(b);
    return (a == b && a->type->rank == 0) ||
           (first && second && memcmp(first, second, dtype_size(a->type->dtype)) == 0);
}

Value *simplify_pad(Builder *builder, Node *node) {
    Arena *arena = builder_arena(builder);
    Value *x = node->inputs[0];
    Value *fill = node->inputs[1];
    const Type *type = node->outputs[0]->type;
    if (type_equal(x->type, type))
        return x;
    if (same_filling(x, fill))
        return build_broadcast(builder, fill, type_shape(type));
    const Node *inner = match_op(x, PRIM_pad);
    if (!inner || !same_filling(inner->inputs[1], fill))
        return NULL;
    Size amounts[2][MAX_RANK];
    for (int side = 0; side < 2; side++) {
        Symbol name = side == 0 ? ATTR_low : ATTR_high;
        for (int axis = 0; axis < type->rank; axis++)
            amounts[side][axis] = size_add(arena, node_sizes(node, name).items[axis],
                                           node_sizes(inner, name).items[axis]);
    }
    return build_pad(builder, inner->inputs[0], fill, amounts[0], amounts[1]);
}

/* A write to a view of a view puts back a part that has changed only in a part of its own. */
static Value *merge_nested_update(Builder *builder, const Node *node, Part part) {
    Arena *arena = builder_arena(builder);
    Value *x = node->inputs[0];
    const Node *inner = node->inputs[1]->node;
    Value *old = inner->inputs[0];
    bool is_own_part =
        match_op(old, PRIM_slice) && old->node->inputs[0] == x && has_part(old->node, &part);
    if (!has_one_use(node->inputs[1]) || (!is_own_part && !same_filling(x, old)))
        return NULL;
    Part within = part_of(inner);
    Size starts[MAX_RANK];
    Size steps[MAX_RANK];
    for (int axis = 0; axis < x->type->rank; axis++) {
        starts[axis] = size_add(arena, part.starts[axis],
                                size_mul(arena, within.starts[axis], part.steps[axis]));
        steps[axis] = size_mul(arena, within.steps[axis], part.steps[axis]);
    }
    return build_update_slice(builder, x, inner->inputs[1], starts, steps);
}

Value *simplify_update_slice(Builder *builder, Node *node) {
    Value *x = node->inputs[0];
    Value *update = node->inputs[1];
    Part part = part_of(node);
    if (is_whole(&part, x))
        return update;
    if (size_is(type_count(builder_arena(builder), update->type), 0) || same_filling(x, update))
        return x;
    if (match_op(update, PRIM_slice) && update->node->inputs[0] == x &&
        has_part(update->node, &part))
        return x;
    if (match_op(x, PRIM_update_slice) && has_one_use(x) && has_part(x->node, &part))
        return build_update_slice(builder, x->node->inputs[0], update, part.starts, part.steps);
    return match_op(update, PRIM_update_slice) ? merge_nested_update(builder, node, part) : NULL;
}

/* An index of the form start + step * iota(axis). A constant has axis -1. */
typedef struct {
    int axis;
    int64_t start;
    int64_t step;
} Progression;

enum { MOST_INDEX_DEPTH = 4, LARGEST_INDEX_TERM = 1 << 24 };

static bool is_modest(int64_t number) {
    return number > -LARGEST_INDEX_TERM && number < LARGEST_INDEX_TERM;
}

static bool match_progression(const Value *index, int depth, Progression *out) {
    const int64_t *number = match_filled(index);
    Symbol op = value_op(index);
    if (number || op == PRIM_iota) {
        *out = number ? (Progression){-1, *number, 0}
                      : (Progression){(int)node_int(index->node, ATTR_axis), 0, 1};
        return is_modest(out->start);
    }
    if (depth == MOST_INDEX_DEPTH)
        return false;
    Progression a;
    Progression b;
    if (op == PRIM_broadcast)
        return match_progression(index->node->inputs[0], depth + 1, out) &&
               (out->axis < 0 || size_equal(index->type->sizes[out->axis],
                                            index->node->inputs[0]->type->sizes[out->axis]));
    if ((op != PRIM_add && op != PRIM_sub && op != PRIM_mul) ||
        !match_progression(index->node->inputs[0], depth + 1, &a) ||
        !match_progression(index->node->inputs[1], depth + 1, &b) || (a.axis >= 0 && b.axis >= 0))
        return false;
    int sign = op == PRIM_sub ? -1 : 1;
    out->axis = a.axis >= 0 ? a.axis : b.axis;
    out->start = op == PRIM_mul ? a.start * b.start : a.start + sign * b.start;
    out->step = op == PRIM_mul ? a.step * b.start + b.step * a.start : a.step + sign * b.step;
    return is_modest(out->start) && is_modest(out->step);
}

/* If each index runs along its own axis of the result, or is a constant, it is a view. */
Value *simplify_gather(Builder *builder, Node *node) {
    Value *x = node->inputs[0];
    const Type *type = node->outputs[0]->type;
    Part part = {.rank = x->type->rank};
    int order[MAX_RANK];
    int count = 0;
    int sources[MAX_RANK] = {0}; /* of each axis of the result, counted from 1 */
    for (int axis = 0; axis < part.rank; axis++) {
        Progression index;
        if (!match_progression(node->inputs[axis + 1], 0, &index) ||
            (index.axis >= 0 && sources[index.axis]))
            return NULL;
        part.starts[axis] = size_constant(index.start);
        part.steps[axis] = size_constant(index.axis < 0 ? 1 : index.step);
        part.sizes[axis] = index.axis < 0 ? size_constant(1) : type->sizes[index.axis];
        if (!enter_range(builder_arena(builder), &part, axis, size_constant(0),
                         x->type->sizes[axis]))
            return NULL;
        if (index.axis < 0)
            order[count++] = axis;
        else
            sources[index.axis] = axis + 1;
    }
    Size sizes[MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++) {
        sizes[axis] = sources[axis] ? type->sizes[axis] : size_constant(1);
        if (sources[axis])
            order[count++] = sources[axis] - 1;
    }
    Value *ordered = build_permute(builder, build_part(builder, x, &part), order);
    return build_broadcast(builder, build_reshape(builder, ordered, (SizeList){sizes, type->rank}),
                           type_shape(type));
}
