/* Chains of reshape, permute, broadcast and window. Two of a kind merge, and a broadcast moves to
 * the end of its chain, where elementwise work can overtake it. */
#include "ir/match.h"
#include "ir/passes/simplify/rules.h"

/* Whether the two differ only in axes of size 1. If so, `sources` gets the axis of `from` that
 * each axis of `to` is, or -1 for one of size 1. */
static bool match_axes(const Value *from, const Value *to, int *sources) {
    int source = 0;
    for (int axis = 0;; axis++) {
        while (source < from->type->rank && is_unit(from, source))
            source++;
        if (axis == to->type->rank)
            return source == from->type->rank;
        sources[axis] = -1;
        if (is_unit(to, axis))
            continue;
        if (source == from->type->rank ||
            !size_equal(from->type->sizes[source], to->type->sizes[axis]))
            return false;
        sources[axis] = source++;
    }
}

/* The iota that the node gives, if its input is one and its axes come from `sources`. */
static Value *move_iota(Builder *builder, const Node *node, const int *sources) {
    const Node *iota = match_op(node->inputs[0], PRIM_iota);
    const Type *type = node->outputs[0]->type;
    for (int axis = 0; iota && axis < type->rank; axis++) {
        if (sources[axis] == node_int(iota, ATTR_axis))
            return build_iota(builder, type_shape(type), axis);
    }
    return NULL;
}

/* The axes of a broadcast form runs that are all stretched or all kept. If each run is reshaped on
 * its own, this finds the shape that its input would need. */
static bool find_unstretched_shape(Arena *arena, const Node *broadcast, const Type *type,
                                   Size *sizes) {
    const Value *x = broadcast->inputs[0];
    const Value *wide = broadcast->outputs[0];
    int axis = 0;
    for (int source = 0; source < x->type->rank;) {
        bool is_stretched = is_unit(x, source);
        Size run = size_constant(1);
        for (; source < x->type->rank; source++) {
            if (!is_unit(wide, source) && is_unit(x, source) != is_stretched)
                break;
            run = size_mul(arena, run, wide->type->sizes[source]);
        }
        if (size_is(run, 0))
            return false;
        for (Size taken = size_constant(1); !size_equal(taken, run); axis++) {
            if (axis == type->rank)
                return false;
            taken = size_mul(arena, taken, type->sizes[axis]);
            sizes[axis] = is_stretched ? size_constant(1) : type->sizes[axis];
        }
    }
    for (; axis < type->rank; axis++)
        sizes[axis] = size_constant(1);
    return true;
}

Value *simplify_reshape(Builder *builder, Node *node) {
    Value *x = node->inputs[0];
    const Type *type = node->outputs[0]->type;
    if (type_equal(x->type, type))
        return x;
    if (match_op(x, PRIM_reshape))
        return build_reshape(builder, x->node->inputs[0], type_shape(type));
    Size sizes[MAX_RANK];
    if (match_op(x, PRIM_broadcast) &&
        find_unstretched_shape(builder_arena(builder), x->node, type, sizes)) {
        Value *small = build_reshape(builder, x->node->inputs[0], (SizeList){sizes, type->rank});
        return build_broadcast(builder, small, type_shape(type));
    }
    int sources[MAX_RANK];
    return match_axes(x, node->outputs[0], sources) ? move_iota(builder, node, sources) : NULL;
}

/* Two permutes with only a change of unit axes between them become neighbours. */
static Value *permute_before_reshape(Builder *builder, const Node *node, const int *axes) {
    const Node *reshape = match_op(node->inputs[0], PRIM_reshape);
    int sources[MAX_RANK];
    if (!reshape || !match_op(reshape->inputs[0], PRIM_permute) ||
        !match_axes(reshape->inputs[0], reshape->outputs[0], sources))
        return NULL;
    Value *x = reshape->inputs[0];
    int order[MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < x->type->rank; axis++) {
        if (is_unit(x, axis))
            order[count++] = axis;
    }
    for (int i = 0; i < reshape->outputs[0]->type->rank; i++) {
        if (sources[axes[i]] >= 0)
            order[count++] = sources[axes[i]];
    }
    return build_reshape(builder, build_permute(builder, x, order),
                         type_shape(node->outputs[0]->type));
}

/* (a' b)' is b' a, which has one transpose fewer. It occurs in a linear layer's gradient. */
static Value *transpose_matmul(Builder *builder, const Node *node, const int *axes) {
    const Value *matmul = node->inputs[0];
    if (!match_op(matmul, PRIM_matmul) || !has_one_use(matmul) || !swaps_last_axes(node) ||
        matmul->node->block != node->block)
        return NULL;
    const Node *left = match_op(matmul->node->inputs[0], PRIM_permute);
    if (!left || !swaps_last_axes(left))
        return NULL;
    return build_binary(builder, PRIM_matmul, build_permute(builder, matmul->node->inputs[1], axes),
                        left->inputs[0]);
}

Value *simplify_permute(Builder *builder, Node *node) {
    Value *x = node->inputs[0];
    SizeList shape = type_shape(node->outputs[0]->type);
    int axes[MAX_RANK] = {0};
    read_axes(node, axes);
    if (match_op(x, PRIM_permute)) {
        int inner[MAX_RANK];
        read_axes(x->node, inner);
        for (size_t i = 0; i < shape.count; i++)
            axes[i] = inner[axes[i]];
        return build_permute(builder, x->node->inputs[0], axes);
    }
    if (moves_only_units(x, axes))
        return build_reshape(builder, x, shape);
    if (match_op(x, PRIM_broadcast))
        return build_broadcast(builder, build_permute(builder, x->node->inputs[0], axes), shape);
    if (match_op(x, PRIM_matmul))
        return transpose_matmul(builder, node, axes);
    Value *iota = move_iota(builder, node, axes);
    return iota ? iota : permute_before_reshape(builder, node, axes);
}

static bool is_permuted_back(const Value *value, const int *axes) {
    for (const Use *use = value->uses; use; use = use->next) {
        if (use->user->op != PRIM_permute)
            continue;
        int back[MAX_RANK];
        read_axes(use->user, back);
        int axis = 0;
        while (axis < value->type->rank && axes[back[axis]] == axis)
            axis++;
        if (axis == value->type->rank)
            return true;
    }
    return false;
}

/* ScatterND indexes only leading axes, so a cache is transposed there and back for it. */
Value *simplify_scatter(Builder *builder, Node *node) {
    const Node *permute = match_op(node->inputs[0], PRIM_permute);
    if (!permute)
        return NULL;
    int axes[MAX_RANK];
    read_axes(permute, axes);
    if (!is_permuted_back(node->outputs[0], axes))
        return NULL;
    Value *inputs[2 + MAX_RANK] = {permute->inputs[0], node->inputs[1]};
    for (int axis = 0; axis < node->outputs[0]->type->rank; axis++)
        inputs[2 + axes[axis]] = indices_of(node)[axis];
    return build_permute(builder, build_like(builder, node, inputs), axes);
}

Value *simplify_broadcast(Builder *builder, Node *node) {
    Value *x = node->inputs[0];
    const Type *type = node->outputs[0]->type;
    if (type_equal(x->type, type))
        return x;
    if (match_op(x, PRIM_broadcast))
        return build_broadcast(builder, x->node->inputs[0], type_shape(type));
    int sources[MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++)
        sources[axis] = size_equal(x->type->sizes[axis], type->sizes[axis]) ? axis : -1;
    return move_iota(builder, node, sources);
}

Value *simplify_window(Builder *builder, Node *node) {
    const Node *broadcast = match_op(node->inputs[0], PRIM_broadcast);
    if (!broadcast || !is_unit(broadcast->inputs[0], (int)node_int(node, ATTR_axis)))
        return NULL;
    Value *x = broadcast->inputs[0];
    Size sizes[MAX_RANK];
    for (int axis = 0; axis <= x->type->rank; axis++)
        sizes[axis] = axis < x->type->rank ? x->type->sizes[axis] : size_constant(1);
    Value *small = build_reshape(builder, x, (SizeList){sizes, x->type->rank + 1});
    return build_broadcast(builder, small, type_shape(node->outputs[0]->type));
}

/* Repeating an element does not change the largest or the smallest. */
static Value *reduce_unstretched(Builder *builder, const Node *node) {
    Value *x = node->inputs[0];
    int64_t combine = node_int(node, ATTR_combine);
    if (!match_op(x, PRIM_broadcast) || (combine != COMBINE_MAX && combine != COMBINE_MIN))
        return NULL;
    Value *source = x->node->inputs[0];
    Size *sizes = COPY_ARRAY(builder_arena(builder), Size, x->type->sizes, x->type->rank);
    SizeList axes = node_sizes(node, ATTR_axes);
    for (size_t i = 0; i < axes.count; i++) {
        int axis = (int)axes.items[i].constant;
        if (is_unit(source, axis) && size_range(sizes[axis]).min > 0)
            sizes[axis] = size_constant(1);
    }
    SizeList shape = {sizes, x->type->rank};
    if (sizes_equal(shape, type_shape(x->type)))
        return NULL;
    return build_like(builder, node, (Value *[]){build_broadcast(builder, source, shape)});
}

/* A float sum of one element still adds it to zero, which turns -0 into 0. */
Value *simplify_reduce(Builder *builder, Node *node) {
    Value *x = node->inputs[0];
    if (!type_equal(x->type, node->outputs[0]->type))
        return reduce_unstretched(builder, node);
    if (node_int(node, ATTR_combine) == COMBINE_SUM && dtype_is_float(x->type->dtype))
        return build_binary(builder, PRIM_add, x, build_filled(builder, x->type, 0));
    return x;
}
