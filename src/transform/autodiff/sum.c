/* Adding up gradients. That of a slice or a gather is mostly zeros, and adding such tensors whole
 * would make a loop over rows quadratic. So they are kept aside, and at the end they are either
 * laid side by side or added into the rest in place. */
#include <stdlib.h>

#include "ir/match.h"
#include "transform/autodiff/sweep.h"

Value *unguarded(Builder *builder, Gradient gradient) {
    if (!gradient.guard)
        return gradient.value;
    const Type *type = gradient.value->type;
    return build_select(builder, build_broadcast(builder, gradient.guard, type_shape(type)),
                        gradient.value, build_filled(builder, type, 0));
}

Value *value_or_zeros(Builder *builder, Gradient gradient, const Type *type) {
    return gradient.value ? gradient.value : build_filled(builder, type, 0);
}

Value *guard_as_value(Builder *builder, Gradient gradient) {
    return gradient.guard ? gradient.guard
                          : build_integer(builder, DTYPE_BOOL, gradient.value != NULL);
}

static Value *add(Builder *builder, Value *a, Value *b) {
    DType dtype = a->type->dtype;
    DType working = dtype_is_half(dtype) ? DTYPE_F32 : dtype;
    a = build_cast(builder, a, working);
    b = build_cast(builder, b, working);
    return build_cast(builder, build_binary(builder, PRIM_add, a, b), dtype);
}

static bool is_sparse(const Builder *builder, const Value *value) {
    const Node *node = value->node;
    if (!match_op(value, PRIM_update_slice) &&
        !(match_op(value, PRIM_scatter) && node_int(node, ATTR_combine) == COMBINE_SUM))
        return false;
    /* A user's seed may have been made under no_grad, which rebuilding it would undo. */
    if (builder->tracks_gradients && value->requires_grad != node->inputs[1]->requires_grad)
        return false;
    return is_filled_with(node->inputs[0], 0);
}

/* Applies the guard to the part alone. */
static Node *unguarded_part(Builder *builder, Gradient gradient) {
    Node *node = gradient.value->node;
    if (!gradient.guard)
        return node;
    Value *inputs[MAX_RANK + 2];
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = i == 1 ? unguarded(builder, (Gradient){node->inputs[i], gradient.guard})
                           : node->inputs[i];
    return build_like(builder, node, inputs)->node;
}

static Value *either_guard(Builder *builder, Value *a, Value *b) {
    return !a || !b ? NULL : a == b ? a : build_binary(builder, PRIM_bit_or, a, b);
}

void sum_add(const Differentiator *differentiator, Sum *sum, Gradient gradient) {
    Builder *builder = differentiator->builder;
    Gradient *dense = &sum->dense;
    if (!gradient.value)
        return;
    if (is_sparse(builder, gradient.value)) {
        PUSH(differentiator->scratch, sum->sparse, gradient);
    } else if (!dense->value) {
        *dense = gradient;
    } else if (dense->guard == gradient.guard) {
        dense->value = add(builder, dense->value, gradient.value);
    } else {
        Value *earlier = unguarded(builder, *dense);
        dense->value = add(builder, earlier, unguarded(builder, gradient));
        dense->guard = either_guard(builder, dense->guard, gradient.guard);
    }
}

static bool is_contiguous_part(const Node *node) {
    if (node->op != PRIM_update_slice)
        return false;
    const Type *type = node->inputs[1]->type;
    for (int axis = 0; axis < type->rank; axis++)
        if (!size_is(node_sizes(node, ATTR_steps).items[axis], 1) && !size_is(type->sizes[axis], 1))
            return false;
    return true;
}

/* The one axis that a part does not fill, if it lies at a constant place on it; or else -1. */
static int find_band_axis(const Node *node) {
    if (!is_contiguous_part(node))
        return -1;
    const Type *part = node->inputs[1]->type;
    int found = -1;
    for (int axis = 0; axis < part->rank; axis++) {
        if (size_equal(part->sizes[axis], node->outputs[0]->type->sizes[axis]))
            continue;
        if (found >= 0 || !size_is_constant(part->sizes[axis]) ||
            !size_is_constant(node_sizes(node, ATTR_starts).items[axis]))
            return -1;
        found = axis;
    }
    return found;
}

typedef struct {
    int64_t start;
    int64_t end;
    size_t arrival;
    Value *value;
} Band;

static int compare_bands(const void *first, const void *second) {
    const Band *a = first;
    const Band *b = second;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return a->arrival < b->arrival ? -1 : a->arrival > b->arrival;
}

/* The parts in order along the axis. NULL unless any two of them are apart or coincide. */
static Band *sort_bands(Arena *arena, NodeVector parts, int axis) {
    Band *bands = NEW_ARRAY(arena, Band, parts.count);
    for (size_t i = 0; i < parts.count; i++) {
        const Node *node = parts.items[i];
        if (axis < 0 || find_band_axis(node) != axis)
            return NULL;
        int64_t start = node_sizes(node, ATTR_starts).items[axis].constant;
        Value *value = node->inputs[1];
        bands[i] = (Band){start, start + value->type->sizes[axis].constant, i, value};
    }
    qsort(bands, parts.count, sizeof *bands, compare_bands);
    for (size_t i = 1; i < parts.count; i++) {
        bool coincide = bands[i].start == bands[i - 1].start && bands[i].end == bands[i - 1].end;
        if (!coincide && bands[i].start < bands[i - 1].end)
            return NULL;
    }
    return bands;
}

static void push_zeros(const Differentiator *differentiator, ValueVector *pieces, const Type *whole,
                       int axis, Size length) {
    if (size_is(length, 0))
        return;
    Builder *builder = differentiator->builder;
    Size *sizes = COPY_ARRAY(differentiator->scratch, Size, whole->sizes, whole->rank);
    sizes[axis] = length;
    const Type *type = type_tensor(builder_arena(builder), whole->dtype, whole->rank, sizes);
    PUSH(differentiator->scratch, *pieces, build_filled(builder, type, 0));
}

static Value *concat_bands(const Differentiator *differentiator, NodeVector parts) {
    int axis = find_band_axis(parts.items[0]);
    const Band *bands = sort_bands(differentiator->scratch, parts, axis);
    if (!bands)
        return NULL;
    const Type *whole = parts.items[0]->outputs[0]->type;
    ValueVector pieces = {0};
    int64_t end = 0;
    for (size_t i = 0; i < parts.count; i++) {
        if (bands[i].start < end && pieces.count) {
            Value **last = &pieces.items[pieces.count - 1];
            *last = add(differentiator->builder, *last, bands[i].value);
            continue;
        }
        push_zeros(differentiator, &pieces, whole, axis, size_constant(bands[i].start - end));
        PUSH(differentiator->scratch, pieces, bands[i].value);
        end = bands[i].end;
    }
    push_zeros(differentiator, &pieces, whole, axis, size_offset(whole->sizes[axis], -end));
    return build_concat(differentiator->builder, pieces.items, pieces.count, axis);
}

/* A part that is a large share of the whole is best added as a pad, which fuses. NULL otherwise. */
static Value *pad_large_part(Builder *builder, const Node *node) {
    enum { LARGEST_GROWTH = 4 };
    if (!is_contiguous_part(node))
        return NULL;
    Arena *arena = builder_arena(builder);
    Value *part = node->inputs[1];
    const Type *whole = node->outputs[0]->type;
    const Size *low = node_sizes(node, ATTR_starts).items;
    Size high[MAX_RANK];
    for (int axis = 0; axis < whole->rank; axis++) {
        Size length = part->type->sizes[axis];
        high[axis] = size_sub(arena, whole->sizes[axis], size_add(arena, low[axis], length));
        if (size_range(low[axis]).min < 0 || size_range(high[axis]).min < 0 ||
            !provably_at_most(arena, whole->sizes[axis], size_scale(arena, length, LARGEST_GROWTH)))
            return NULL;
    }
    return build_pad(builder, part, build_real(builder, whole->dtype, 0), low, high);
}

static Value *add_in_place(const Differentiator *differentiator, Value *total, const Node *node) {
    Builder *builder = differentiator->builder;
    if (!total)
        return node->outputs[0];
    if (node->op == PRIM_scatter) {
        Value **inputs =
            COPY_ARRAY(differentiator->scratch, Value *, node->inputs, node->input_count);
        inputs[0] = total;
        return build_primitive(builder, PRIM_scatter, inputs, node->input_count, node->attributes,
                               node->attribute_count);
    }
    const Size *starts = node_sizes(node, ATTR_starts).items;
    const Size *steps = node_sizes(node, ATTR_steps).items;
    Value *part = node->inputs[1];
    Value *old = build_slice(builder, total, starts, steps, part->type->sizes);
    return build_update_slice(builder, total, add(builder, old, part), starts, steps);
}

/* The pads come first, so that they fuse with each other. */
static Value *add_parts(const Differentiator *differentiator, Value *total, NodeVector parts) {
    Builder *builder = differentiator->builder;
    Value *bands = parts.count > 1 ? concat_bands(differentiator, parts) : NULL;
    if (bands)
        return total ? add(builder, total, bands) : bands;
    size_t left = 0;
    for (size_t i = 0; i < parts.count; i++) {
        Value *padded = pad_large_part(builder, parts.items[i]);
        if (padded)
            total = total ? add(builder, total, padded) : padded;
        else
            parts.items[left++] = parts.items[i];
    }
    for (size_t i = 0; i < left; i++)
        total = add_in_place(differentiator, total, parts.items[i]);
    return total;
}

Gradient sum_total(const Differentiator *differentiator, Sum *sum) {
    Builder *builder = differentiator->builder;
    if (!sum->sparse.count)
        return sum->dense;
    Value *guard = sum->dense.value ? sum->dense.guard : sum->sparse.items[0].guard;
    bool has_one_guard = true;
    for (size_t i = 0; i < sum->sparse.count; i++) {
        has_one_guard &= sum->sparse.items[i].guard == guard;
        guard = either_guard(builder, guard, sum->sparse.items[i].guard);
    }
    NodeVector parts = {0};
    for (size_t i = 0; i < sum->sparse.count; i++) {
        Gradient part = sum->sparse.items[i];
        PUSH(differentiator->scratch, parts,
             has_one_guard ? part.value->node : unguarded_part(builder, part));
    }
    Value *total = has_one_guard ? sum->dense.value : unguarded(builder, sum->dense);
    *sum = (Sum){.dense = {add_parts(differentiator, total, parts), guard}};
    return sum->dense;
}
