/* A batch of tiny tensors, such as the states of many small ODEs, fills vectors only along the
 * batch. So such a block is computed with the batch as the last axis. Each value then has both
 * forms, and the transposes between them cancel, except around the rules that need the other. */
#include "ir/cost.h"
#include "ir/loops/batcher.h"
#include "ir/match.h"

enum { FEWEST_ROWS = 32, SHORT_AXIS = 12 };

static bool ends_in_short_axis(const Value *value) {
    int axis = value->type->rank - 1;
    while (axis >= 0 && is_unit(value, axis))
        axis--;
    return axis < 0 || is_constant_at_most(value->type->sizes[axis], SHORT_AXIS);
}

static bool has_only_short_axes(const Batcher *batcher, const Block *block) {
    for (const Node *node = block->first; node; node = node->next) {
        if (!is_batched(batcher, node) || map_get(&batcher->looped, node))
            continue;
        for (size_t i = 0; i < node->block_count; i++)
            if (!has_only_short_axes(batcher, node->blocks[i]))
                return false;
        bool computes = primitive_is(node->op, CLASS_ELEMENTWISE) || node->op == PRIM_matmul;
        if (node->op == PRIM_conv || (computes && !ends_in_short_axis(node->outputs[0])) ||
            ((node->op == PRIM_matmul || node->op == PRIM_reduce) &&
             !ends_in_short_axis(node->inputs[0])))
            return false;
        if (node->op == PRIM_matmul &&
            !is_constant_at_most(node->inputs[1]->type->sizes[node->inputs[1]->type->rank - 2],
                                 SHORT_AXIS))
            return false;
    }
    return true;
}

bool suits_batch_last(const Batcher *batcher) {
    return size_estimate(batcher->body->graph, batcher->count) >= FEWEST_ROWS &&
           has_only_short_axes(batcher, batcher->body);
}

/* Moves the first axis to the end, or back. */
static Value *rotate(const Batcher *batcher, Value *x, bool to_end) {
    Builder builder = batcher->builder;
    builder.tracks_gradients = true;
    int rank = x->type->rank;
    int axes[MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        axes[axis] = (axis + (to_end ? 1 : rank - 1)) % rank;
    return build_permute(&builder, x, axes);
}

void batcher_set(Batcher *batcher, const Value *value, Value *copy, bool is_batch_last) {
    bool has_both = batcher->is_batch_last && is_batched(batcher, value);
    Value *other = has_both ? rotate(batcher, copy, !is_batch_last) : copy;
    map_put(batcher->arena, &batcher->copies, value, is_batch_last ? other : copy);
    if (has_both)
        map_put(batcher->arena, &batcher->transposes, value, is_batch_last ? copy : other);
}

Value *batcher_columns(Batcher *batcher, Value *value) {
    Value *known = map_get(&batcher->transposes, value);
    return known ? known : rotate(batcher, batcher_rows(batcher, value), true);
}

/* Gives a matrix's value an axis of size 1, so many before the end, and stretches it. */
static Value *spread_factor(Builder *builder, Value *x, int from_end, SizeList shape) {
    Size sizes[MAX_RANK];
    int added = x->type->rank + 1 - from_end;
    for (int axis = 0; axis <= x->type->rank; axis++)
        sizes[axis] = axis == added ? size_constant(1) : x->type->sizes[axis - (axis > added)];
    return build_broadcast(builder, build_reshape(builder, x, (SizeList){sizes, shape.count}),
                           shape);
}

/* A sum over the depth of products that have the shape [.., rows, depth, columns, batch]. */
static Value *multiply_columns(Batcher *batcher, Value *const *inputs) {
    Builder *builder = &batcher->builder;
    int rank = inputs[0]->type->rank;
    Size sizes[MAX_RANK];
    for (int axis = 0; axis <= rank; axis++)
        sizes[axis] =
            axis < rank - 1 ? inputs[0]->type->sizes[axis] : inputs[1]->type->sizes[axis - 1];
    SizeList shape = {sizes, rank + 1};
    Value *left = spread_factor(builder, inputs[0], 2, shape);
    Value *products =
        build_binary(builder, PRIM_mul, left, spread_factor(builder, inputs[1], 4, shape));
    Value *sums = build_reduce(builder, products, 1U << (rank - 2), COMBINE_SUM);
    sizes[rank - 2] = sizes[rank - 1];
    sizes[rank - 1] = sizes[rank];
    return build_reshape(builder, sums, (SizeList){sizes, rank});
}

static bool has_rule(const Batcher *batcher, const Node *node) {
    Symbol op = node->op;
    if (op == PRIM_slice || op == PRIM_update_slice)
        return !has_batched_starts(batcher, node);
    if (op == PRIM_pad)
        return !is_batched(batcher, node->inputs[1]);
    return op == PRIM_reduce || op == PRIM_scan || op == PRIM_matmul ||
           primitive_is(op, CLASS_ELEMENTWISE) ||
           (primitive_is(op, CLASS_INDEX_MAP) && op != PRIM_window) ||
           (primitive_is(op, CLASS_MARKER) && op != PRIM_custom_gradient);
}

Value *apply_with_batch_last(Batcher *batcher, const Node *node) {
    if (!has_rule(batcher, node))
        return NULL;
    Arena *arena = batcher->arena;
    Value **inputs = NEW_ARRAY(arena, Value *, node->input_count);
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = node->op == PRIM_pad && i ? batcher_copy(batcher, node->inputs[i])
                                              : batcher_columns(batcher, node->inputs[i]);
    if (node->op == PRIM_matmul)
        return multiply_columns(batcher, inputs);
    Attribute *attributes = COPY_ARRAY(arena, Attribute, node->attributes, node->attribute_count);
    for (size_t i = 0; i < node->attribute_count && node->op != PRIM_reduce; i++) {
        if (attributes[i].kind != ATTRIBUTE_INTS)
            continue;
        Symbol name = attributes[i].name;
        size_t count = attributes[i].count;
        Size *sizes = NEW_ARRAY(arena, Size, count + 1);
        for (size_t axis = 0; axis < count; axis++)
            sizes[axis] = attributes[i].sizes[axis];
        sizes[count] = name == ATTR_shape  ? batcher->count
                       : name == ATTR_axes ? size_constant((int64_t)count)
                                           : size_constant(name == ATTR_steps);
        attributes[i] = attribute_sizes(name, (SizeList){sizes, count + 1});
    }
    return build_primitive(&batcher->builder, node->op, inputs, node->input_count, attributes,
                           node->attribute_count);
}
