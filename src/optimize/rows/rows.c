#include "optimize/rows/rows.h"

Extents extents_of(const Value *value) {
    Extents extents = {.rank = value->type->rank};
    for (int axis = 0; axis < extents.rank; axis++)
        extents.sizes[axis] = value->type->sizes[axis];
    return extents;
}

SizeList extents_list(const Extents *extents) {
    return (SizeList){extents->sizes, (size_t)extents->rank};
}

Extents extents_with_columns(const Value *value, Size columns) {
    Extents extents = extents_of(value);
    extents.sizes[extents.rank - 1] = columns;
    return extents;
}

bool divide_exactly(Arena *arena, Size size, Size divisor, Size *quotient) {
    *quotient = size_equal(size, divisor) ? size_constant(1) : size_floordiv(arena, size, divisor);
    return !size_is(size, 0) && size_equal(size_mul(arena, *quotient, divisor), size);
}

bool covers_axis(const Node *node, int axis) {
    const Value *part = node->op == PRIM_slice ? node->outputs[0] : node->inputs[1];
    return size_equal(part->type->sizes[axis], node->inputs[0]->type->sizes[axis]) &&
           size_is(node_sizes(node, ATTR_starts).items[axis], 0) &&
           size_is(node_sizes(node, ATTR_steps).items[axis], 1);
}

bool reduces_axis(const Node *node, int axis) {
    SizeList axes = node_sizes(node, ATTR_axes);
    for (size_t i = 0; i < axes.count; i++)
        if (size_is(axes.items[i], axis))
            return true;
    return false;
}

static Value *build_index(Builder *builder, Value *index, SizeList shape) {
    Value *source = skip_broadcast(index);
    const Node *iota = match_op(source, PRIM_iota);
    if (iota && !is_unit(source, (int)node_int(iota, ATTR_axis)))
        return build_iota(builder, shape, (int)node_int(iota, ATTR_axis));
    if (iota)
        return build_broadcast(builder, build_integer(builder, DTYPE_I64, 0), shape);
    Extents extents = extents_of(source);
    while ((size_t)extents.rank < shape.count)
        extents.sizes[extents.rank++] = size_constant(1);
    return build_broadcast(builder, build_reshape(builder, source, extents_list(&extents)), shape);
}

Value *build_indexed(Builder *builder, const Node *model, Value *table, Value *updates,
                     SizeList shape) {
    Value *inputs[MAX_RANK + 2] = {table, updates};
    size_t count = updates ? 2 : 1;
    int rank = model->inputs[0]->type->rank;
    for (int axis = 0; axis < rank; axis++)
        inputs[count++] = build_index(builder, indices_of(model)[axis], shape);
    if (table->type->rank > rank)
        inputs[count++] = build_iota(builder, shape, (int)shape.count - 1);
    Attribute combine = attribute_int(
        ATTR_combine, model->op == PRIM_scatter ? node_int(model, ATTR_combine) : COMBINE_SUM);
    return build_primitive(builder, updates ? PRIM_scatter : PRIM_gather, inputs, count, &combine,
                           updates != NULL);
}

Value *build_stored(Builder *builder, Value *value) {
    return node_add_output(build_node(builder, KERNEL_materialize, &value, 1), value->type);
}

Value *build_masked(Builder *builder, Value *mask, Value *rows) {
    return mask ? build_select(builder, build_broadcast(builder, mask, type_shape(rows->type)),
                               rows, build_filled(builder, rows->type, 0))
                : rows;
}
