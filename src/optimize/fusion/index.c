#include "optimize/fusion/index.h"

#include "optimize/fusion/induction_variables.h"

enum { LONGEST_VIEW = 16 };

static Size linearize(Arena *arena, const Size *sizes, const Size *axes, size_t count) {
    Size flat = size_constant(0);
    for (size_t axis = 0; axis < count; axis++)
        flat = size_add(arena, size_mul(arena, flat, sizes[axis]), axes[axis]);
    return flat;
}

static void delinearize(Arena *arena, const Size *sizes, Size flat, Size *axes, size_t count) {
    size_t first = 0;
    while (first < count && size_is(sizes[first], 1))
        first++;
    Size stride = size_constant(1);
    for (size_t axis = count; axis-- > first;) {
        Size quotient = size_floordiv(arena, flat, stride);
        axes[axis] = axis == first ? quotient : size_mod(arena, quotient, sizes[axis]);
        stride = size_mul(arena, stride, sizes[axis]);
    }
}

Index index_at(Arena *arena, SizeList shape, const Size *axes) {
    Size *copy = NEW_ARRAY(arena, Size, shape.count);
    for (size_t axis = 0; axis < shape.count; axis++)
        if (!size_is(shape.items[axis], 1))
            copy[axis] = axes[axis];
    return (Index){copy, linearize(arena, shape.items, copy, shape.count)};
}

bool match_runs(Arena *arena, SizeList from, SizeList to, size_t *from_count, size_t *to_count) {
    Size from_product = size_constant(1);
    for (size_t i = 0; i < from.count; i++) {
        from_product = size_mul(arena, from_product, from.items[i]);
        Size to_product = size_constant(1);
        for (size_t j = 0; j < to.count; j++) {
            to_product = size_mul(arena, to_product, to.items[j]);
            if (size_equal(from_product, to_product)) {
                *from_count = i + 1;
                *to_count = j + 1;
                return true;
            }
        }
    }
    *from_count = from.count;
    *to_count = to.count;
    return false;
}

Index index_reshape(Arena *arena, Index index, SizeList from, SizeList to) {
    Size *axes = NEW_ARRAY(arena, Size, to.count);
    size_t i = 0;
    size_t j = 0;
    while (i < from.count && j < to.count) {
        size_t from_count;
        size_t to_count;
        match_runs(arena, (SizeList){from.items + i, from.count - i},
                   (SizeList){to.items + j, to.count - j}, &from_count, &to_count);
        Size flat = from_count == from.count
                        ? index.flat
                        : linearize(arena, from.items + i, index.axes + i, from_count);
        delinearize(arena, to.items + j, flat, axes + j, to_count);
        i += from_count;
        j += to_count;
    }
    return (Index){axes, index.flat};
}

static Index index_in_slice(Arena *arena, const Node *node, Index index) {
    const Type *type = node->inputs[0]->type;
    SizeList starts = node_sizes(node, ATTR_starts);
    SizeList steps = node_sizes(node, ATTR_steps);
    Size axes[MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++)
        axes[axis] = size_add(arena, starts.items[axis],
                              size_mul(arena, index.axes[axis], steps.items[axis]));
    return index_at(arena, type_shape(type), axes);
}

Index index_of_input(Arena *arena, const Node *node, Index index) {
    SizeList shape = type_shape(node->inputs[0]->type);
    if (node->op == PRIM_reshape)
        return index_reshape(arena, index, type_shape(node->outputs[0]->type), shape);
    if (node->op == PRIM_slice)
        return index_in_slice(arena, node, index);
    Size axes[MAX_RANK];
    for (size_t axis = 0; axis < shape.count; axis++)
        axes[axis] = index.axes[axis];
    if (node->op == PRIM_permute) {
        SizeList order = node_sizes(node, ATTR_axes);
        for (size_t axis = 0; axis < shape.count; axis++)
            axes[order.items[axis].constant] = index.axes[axis];
    } else if (node->op == PRIM_pad) {
        SizeList low = node_sizes(node, ATTR_low);
        for (size_t axis = 0; axis < shape.count; axis++)
            axes[axis] = size_sub(arena, axes[axis], low.items[axis]);
    } else if (node->op == PRIM_window) {
        int64_t axis = node_int(node, ATTR_axis);
        Size start = size_mul(arena, index.axes[axis], node_size(node, ATTR_step));
        Size within = size_mul(arena, index.axes[shape.count], node_size(node, ATTR_dilation));
        axes[axis] = size_add(arena, start, within);
    }
    return index_at(arena, shape, axes);
}

Index index_of_output(Arena *arena, const Node *node, Index index) {
    SizeList shape = type_shape(node->outputs[0]->type);
    if (node->op == PRIM_reshape)
        return index_reshape(arena, index, type_shape(node->inputs[0]->type), shape);
    if (node->op == PRIM_update_slice)
        return index_in_slice(arena, node, index);
    SizeList order = node_sizes(node, ATTR_axes);
    Size axes[MAX_RANK];
    for (size_t axis = 0; axis < shape.count; axis++)
        axes[axis] = index.axes[order.items[axis].constant];
    return index_at(arena, shape, axes);
}

Index index_of_part(Arena *arena, const Node *concat, size_t part, Size start, Index index) {
    SizeList shape = type_shape(concat->inputs[part]->type);
    Size *axes = COPY_ARRAY(arena, Size, index.axes, shape.count);
    int64_t joined = node_int(concat, ATTR_axis);
    axes[joined] = size_sub(arena, axes[joined], start);
    return index_at(arena, shape, axes);
}

/* Fills the view's offset and strides, if the address is linear in each axis of `origin`. */
static bool split_strides(Arena *arena, Size address, Index origin, int rank, View *view) {
    for (int axis = 0; axis < rank; axis++) {
        const Atom *induction = size_as_variable(origin.axes[axis]);
        view->strides[axis] = size_constant(0);
        if (!induction)
            continue;
        if (!size_split_linear(arena, address, induction->variable, &view->strides[axis],
                               &address) ||
            inductions_in(view->strides[axis]))
            return false;
    }
    view->offset = address;
    return true;
}

View view_of(Arena *arena, Value *value) {
    InductionVariables inductions = {0};
    int rank = value->type->rank;
    Index origin = inductions_span(arena, &inductions, type_shape(value->type));
    View view = {.base = value};
    split_strides(arena, origin.flat, origin, rank, &view);
    Index index = origin;
    for (int step = 0; step < LONGEST_VIEW && is_view_operator(value_op(value)); step++) {
        index = index_of_input(arena, value->node, index);
        value = value->node->inputs[0];
        View deeper = {.base = value};
        if (split_strides(arena, index.flat, origin, rank, &deeper))
            view = deeper;
    }
    return view;
}

bool is_contiguous_view(Arena *arena, const Node *node, Size *offset) {
    *offset = size_constant(0);
    if (node->op == PRIM_reshape || node->op == KERNEL_materialize)
        return true;
    if (!is_view_operator(node->op))
        return false;
    InductionVariables inductions = {0};
    Index index = inductions_span(arena, &inductions, type_shape(node->outputs[0]->type));
    *offset = size_sub(arena, index_of_input(arena, node, index).flat, index.flat);
    return !inductions_in(*offset);
}
