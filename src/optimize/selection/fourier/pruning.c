/* Shrinks the transforms of which only a corner is used, and those of which only a corner is not
 * zero, as in a spectral layer or a convolution by FFT. The nodes around them shrink too.
 *
 * A corner is the start of each axis. A node is rebuilt for its corner and padded with zeros again,
 * and simplification then cancels each pad against the slice that reads it. */
#include "ir/fourier.h"
#include "ir/passes/passes.h"
#include "optimize/passes.h"
#include "optimize/selection/rewriter.h"

#define WHOLE INT64_MAX

typedef struct {
    int64_t ends[MAX_RANK]; /* WHOLE, unless that is surely less than the size */
} Corner;

typedef struct {
    Arena *arena;
    Map corners;    /* by value */
    Map is_reached; /* the nodes that a transform leads to, or that lead to one */
} Pruner;

static Corner filled_corner(int64_t end) {
    Corner corner;
    for (int axis = 0; axis < MAX_RANK; axis++)
        corner.ends[axis] = end;
    return corner;
}

static Corner corner_of(const Pruner *pruner, const Value *value) {
    const Corner *corner = map_get(&pruner->corners, value);
    return corner ? *corner : filled_corner(WHOLE);
}

/* Makes the value's corner cover this one too. */
static void widen(Pruner *pruner, const Value *value, Corner corner) {
    const Corner *known = map_get(&pruner->corners, value);
    for (int axis = 0; axis < value->type->rank; axis++) {
        int64_t *end = &corner.ends[axis];
        *end = known && known->ends[axis] > *end ? known->ends[axis] : *end;
        *end = *end < size_range(value->type->sizes[axis]).min ? *end : WHOLE;
    }
    map_put(pruner->arena, &pruner->corners, value, COPY_ARRAY(pruner->arena, Corner, &corner, 1));
}

static int reshaped_axis(Arena *arena, const Type *from, const Type *to, int axis) {
    Size before = size_product(arena, to->sizes, axis);
    for (int source = 0; source < from->rank; source++)
        if (size_equal(from->sizes[source], to->sizes[axis]) &&
            size_equal(size_product(arena, from->sizes, source), before))
            return source;
    return -1;
}

static bool covers_axis(const Node *part, const Value *whole, const Value *piece, int axis) {
    return size_is(node_sizes(part, ATTR_starts).items[axis], 0) &&
           size_is(node_sizes(part, ATTR_steps).items[axis], 1) &&
           size_equal(whole->type->sizes[axis], piece->type->sizes[axis]);
}

/* The axis of an input that an axis of the result runs along, element for element; or -1. */
static int source_axis(Arena *arena, const Node *node, size_t input, int axis) {
    const Value *x = node->inputs[input];
    switch (node->op) {
    case PRIM_permute:
        return (int)node_sizes(node, ATTR_axes).items[axis].constant;
    case PRIM_reshape:
        return reshaped_axis(arena, x->type, node->outputs[0]->type, axis);
    case PRIM_slice:
        return covers_axis(node, x, node->outputs[0], axis) ? axis : -1;
    case PRIM_update_slice:
        return !input || covers_axis(node, node->inputs[0], x, axis) ? axis : -1;
    case PRIM_concat:
    case PRIM_fft:
        return axis < x->type->rank && axis != node_int(node, ATTR_axis) ? axis : -1;
    default:
        return primitive_is(node->op, CLASS_ELEMENTWISE) ? axis : -1;
    }
}

static bool moves_elements(const Node *node) {
    Symbol op = node->op;
    return op == PRIM_permute || op == PRIM_reshape || op == PRIM_slice || op == PRIM_concat;
}

/* Past the last position that the first `count` elements of a slice or an update reach. */
static int64_t end_of_part(const Node *part, int axis, int64_t count) {
    Size start = node_sizes(part, ATTR_starts).items[axis];
    Size step = node_sizes(part, ATTR_steps).items[axis];
    if (count == WHOLE || !size_is_constant(start) || !size_is_constant(step) ||
        step.constant < 1 || start.constant > MAX_TENSOR_BYTES ||
        step.constant > MAX_TENSOR_BYTES / (count + 1))
        return WHOLE;
    return count ? start.constant + (count - 1) * step.constant + 1 : 0;
}

static int64_t end_or_size(Corner corner, const Value *value, int axis) {
    Size size = value->type->sizes[axis];
    return corner.ends[axis] == WHOLE && size_is_constant(size) ? size.constant : corner.ends[axis];
}

static Value *cut(Builder *builder, Value *x, Corner corner) {
    Size starts[MAX_RANK] = {0};
    Size sizes[MAX_RANK];
    for (int axis = 0; axis < x->type->rank; axis++)
        sizes[axis] = corner.ends[axis] < size_range(extent_of(x, axis)).min
                          ? size_constant(corner.ends[axis])
                          : extent_of(x, axis);
    return build_slice(builder, x, starts, NULL, sizes);
}

/* The corner of an input that this one of the result is made from. */
static Corner source_corner(Arena *arena, const Node *node, size_t input, Corner corner) {
    Corner source = filled_corner(WHOLE);
    const Value *result = node->outputs[0];
    for (int axis = 0; axis < result->type->rank; axis++) {
        int from = source_axis(arena, node, input, axis);
        if (node->op == PRIM_slice)
            source.ends[axis] = end_of_part(node, axis, end_or_size(corner, result, axis));
        else if (from >= 0 && corner.ends[axis] != WHOLE)
            source.ends[from] = corner.ends[axis];
    }
    return source;
}

/* Replaces the node by one that gives only the corner, if that is less than all. A transform reads
 * `length` elements of each line. */
static void shrink(Pruner *pruner, Node *node, Corner corner, int64_t length) {
    Arena *arena = pruner->arena;
    Value *result = node->outputs[0];
    Size sizes[MAX_RANK];
    Size low[MAX_RANK] = {0};
    Size high[MAX_RANK];
    for (int axis = 0; axis < result->type->rank; axis++) {
        sizes[axis] =
            corner.ends[axis] == WHOLE ? extent_of(result, axis) : size_constant(corner.ends[axis]);
        high[axis] = size_sub(node->graph->arena, extent_of(result, axis), sizes[axis]);
    }
    SizeList shape = {sizes, result->type->rank};
    if (sizes_equal(shape, type_shape(result->type)) && length == WHOLE)
        return;
    Builder builder = builder_before(node);
    Value **inputs = NEW_ARRAY(arena, Value *, node->input_count + 1);
    for (size_t i = 0; i < node->input_count; i++) {
        Corner source = source_corner(arena, node, i, corner);
        if (node->op == PRIM_fft)
            source.ends[node_int(node, ATTR_axis)] = length;
        inputs[i] = cut(&builder, node->inputs[i], source);
    }
    Attribute *attributes = COPY_ARRAY(arena, Attribute, node->attributes, node->attribute_count);
    for (size_t i = 0; i < node->attribute_count; i++) {
        if (attributes[i].name == ATTR_shape)
            attributes[i] = attribute_sizes(ATTR_shape, shape);
        if (attributes[i].name == ATTR_count)
            attributes[i].size = sizes[node_int(node, ATTR_axis)];
    }
    Value *small = build_primitive(&builder, node->op, inputs, node->input_count, attributes,
                                   node->attribute_count);
    Value *padded =
        build_pad(&builder, small, build_real(&builder, small->type->dtype, 0), low, high);
    value_replace_uses(result, padded);
    widen(pruner, padded, corner);
}

/* The corner that a node can be shrunk to, if this one of its result is used. */
static Corner separable_corner(Arena *arena, const Node *node, Corner used) {
    for (int axis = 0; axis < node->outputs[0]->type->rank; axis++) {
        bool is_free = node->op == PRIM_slice || source_axis(arena, node, 0, axis) >= 0 ||
                       (node->op == PRIM_fft && axis == node_int(node, ATTR_axis));
        used.ends[axis] = is_free && used.ends[axis] ? used.ends[axis] : WHOLE;
    }
    return used;
}

static void use_whole(void *pruner, Value *value) {
    if (value->node && map_get(&((Pruner *)pruner)->is_reached, value->node))
        widen(pruner, value, filled_corner(WHOLE));
}

static void drop_unused(Pruner pruner, Block *block) {
    for (Node *node = block->first; node; node = node->next) {
        bool follows = node->op == PRIM_fft;
        for (size_t i = 0; i < node->input_count; i++)
            follows |= node->inputs[i]->node && map_get(&pruner.is_reached, node->inputs[i]->node);
        if (follows &&
            (moves_elements(node) || node->op == PRIM_fft ||
             primitive_is(node->op, CLASS_ELEMENTWISE)) &&
            dtype_is_float(node->outputs[0]->type->dtype))
            map_put(pruner.arena, &pruner.is_reached, node, node);
    }
    node_visit_operands(block->end, use_whole, &pruner);
    for (Node *node = block->last; node; node = node->previous) {
        if (!map_get(&pruner.is_reached, node)) {
            node_visit_operands(node, use_whole, &pruner);
            continue;
        }
        Value *result = node->outputs[0];
        Corner used = separable_corner(pruner.arena, node, corner_of(&pruner, result));
        widen(&pruner, result, used);
        for (size_t i = 0; i < node->input_count; i++)
            widen(&pruner, node->inputs[i], source_corner(pruner.arena, node, i, used));
    }
    for (Node *node = block->first; node; node = node->next)
        if (map_get(&pruner.is_reached, node))
            shrink(&pruner, node, corner_of(&pruner, node->outputs[0]), WHOLE);
}

/* The corner outside which a value is zero. */
static Corner support_of(const Pruner *pruner, const Value *value) {
    const Node *pad = match_op(value, PRIM_pad);
    if (is_filled_with(value, 0))
        return filled_corner(0);
    Corner corner = corner_of(pruner, value);
    for (int axis = 0; pad && is_filled_with(pad->inputs[1], 0) && axis < value->type->rank;
         axis++) {
        Size end = size_add(pruner->arena, node_sizes(pad, ATTR_low).items[axis],
                            extent_of(pad->inputs[0], axis));
        if (size_range(end).max < size_range(extent_of(value, axis)).min)
            corner.ends[axis] = size_range(end).max;
    }
    return corner;
}

static void find_support(Pruner *pruner, const Node *node) {
    const Value *result = node->outputs[0];
    for (size_t i = 0; i < node->input_count; i++) {
        Corner given = support_of(pruner, node->inputs[i]);
        Corner support;
        for (int axis = 0; axis < result->type->rank; axis++) {
            int from = source_axis(pruner->arena, node, i, axis);
            support.ends[axis] = from < 0 ? WHOLE : given.ends[from];
            if (node->op == PRIM_update_slice && from < 0)
                support.ends[axis] = end_of_part(
                    node, axis, end_or_size(filled_corner(WHOLE), node->inputs[1], axis));
            support.ends[axis] = support.ends[axis] ? support.ends[axis] : 1;
        }
        widen(pruner, result, support);
    }
}

static void drop_zeros(Pruner pruner, Block *block) {
    for (Node *node = block->last; node; node = node->previous) {
        bool keeps_zeros =
            moves_elements(node) || node->op == PRIM_update_slice || node->op == PRIM_add;
        bool leads = node->op == PRIM_fft;
        for (const Use *use = keeps_zeros ? node->outputs[0]->uses : NULL; use; use = use->next)
            leads |= map_get(&pruner.is_reached, use->user) != NULL;
        if (leads)
            map_put(pruner.arena, &pruner.is_reached, node, node);
    }
    for (Node *node = block->first; node; node = node->next) {
        if (!map_get(&pruner.is_reached, node))
            continue;
        find_support(&pruner, node);
        int64_t length = node->op == PRIM_fft ? 0 : WHOLE;
        for (size_t i = 0; node->op == PRIM_fft && i < node->input_count; i++) {
            int64_t end = support_of(&pruner, node->inputs[i]).ends[node_int(node, ATTR_axis)];
            length = end > length ? end : length;
        }
        shrink(&pruner, node, corner_of(&pruner, node->outputs[0]), length);
    }
}

/* Returns whether the block, or one inside it, has a transform. */
static bool prune_block(Arena *arena, Block *block, void (*prune)(Pruner pruner, Block *block)) {
    bool has_own = false;
    bool has_inner = false;
    for (Node *node = block->first; node; node = node->next) {
        has_own |= node->op == PRIM_fft;
        for (size_t i = 0; i < node->block_count; i++)
            has_inner |= prune_block(arena, node->blocks[i], prune);
    }
    if (has_own)
        prune((Pruner){.arena = arena}, block);
    return has_own || has_inner;
}

void prune_ffts(Optimizer *optimizer) {
    Graph *graph = optimizer->graph;
    if (!prune_block(optimizer->scratch, graph->body, drop_zeros))
        return;
    simplify(graph);
    prune_block(optimizer->scratch, graph->body, drop_unused);
    simplify(graph);
}
