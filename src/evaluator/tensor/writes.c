/* Writes in place. One applies the inverse of each step of its view, and so gives the storage a new
 * content. */
#include "evaluator/tensor/tensor.h"

static bool may_overlap(const Step *step) {
    for (int i = 0; step->op == PRIM_slice && i < step->type->rank; i++) {
        Range range = size_range(step_sizes(step, 1)[i]);
        if (range.min <= 0 && range.max >= 0)
            return true;
    }
    return step->op == PRIM_broadcast || step->op == PRIM_window;
}

static Value *invert_step(Evaluator *evaluator, const Storage *storage, const Step *step,
                          Value *value) {
    Builder *builder = &evaluator->builder;
    int axes[MAX_RANK];
    switch (step->op) {
    case PRIM_reshape:
        return build_reshape(builder, value, type_shape(step_type(storage, step->parent)));
    case PRIM_permute:
        for (int i = 0; i < step->type->rank; i++)
            axes[step_sizes(step, 0)[i].constant] = i;
        return build_permute(builder, value, axes);
    case PRIM_slice:
        return build_update_slice(builder, read_step(evaluator, storage, step->parent), value,
                                  step_sizes(step, 0), step_sizes(step, 1));
    case PRIM_neg:
        return build_unary(builder, PRIM_neg, value);
    case PRIM_bitcast: {
        Attribute dtype = attribute_int(ATTR_dtype, step_type(storage, step->parent)->dtype);
        return build_primitive(builder, PRIM_bitcast, &value, 1, &dtype, 1);
    }
    default:
        return value;
    }
}

static bool changes_numbers(const Step *step) {
    return step->op == PRIM_neg || step->op == PRIM_bitcast;
}

/* Writes each element to its position in the base, for views that have no simple inverse. */
static Value *scatter_through(Evaluator *evaluator, const Storage *storage, const StepVector *steps,
                              Value *value) {
    Builder *builder = &evaluator->builder;
    Value *base = storage->state.content;
    for (size_t i = 0; i < steps->count; i++)
        if (changes_numbers(steps->items[i]))
            value = invert_step(evaluator, storage, steps->items[i], value);
    Size count = type_count(evaluator->heap, base->type);
    SizeList flat = {&count, 1};
    Value *positions = build_reshape(builder, build_iota(builder, flat, 0), type_shape(base->type));
    for (size_t i = steps->count; i > 0; i--)
        if (steps->items[i - 1]->op != PRIM_leaf && !changes_numbers(steps->items[i - 1]))
            positions = apply_step(evaluator, steps->items[i - 1], positions);
    Attribute combine = attribute_int(ATTR_combine, COMBINE_REPLACE);
    Value *inputs[] = {build_reshape(builder, base, flat), value, positions};
    return build_reshape(builder, build_primitive(builder, PRIM_scatter, inputs, 3, &combine, 1),
                         type_shape(base->type));
}

void refuse_write_to_leaf(const Evaluator *evaluator, Object tensor) {
    const Step *step = tensor.tensor->step;
    bool is_leaf = step && step->marker ? step->marker->op == PRIM_leaf
                                        : tensor.tensor->storage->is_callers_leaf;
    if (is_leaf && evaluator->builder.tracks_gradients)
        fail(ERROR_INVALID, "a leaf that requires a gradient is written in place outside no_grad");
}

static void check_writable(Evaluator *evaluator, Object tensor) {
    const Storage *storage = tensor.tensor->storage;
    const Step *step = tensor.tensor->step;
    bool is_read_only = storage->state.is_read_only;
    for (size_t i = 0; i < storage->join_aliases.count; i++)
        is_read_only |= storage->join_aliases.items[i]->state.is_read_only;
    read_tensor(evaluator, tensor);
    if (is_read_only && is_interpreting(evaluator))
        fail(ERROR_UNSUPPORTED,
             "changing an argument or a result of a cached function is not supported");
    if (is_read_only)
        fail(ERROR_DYNAMIC, "which tensors this write changes depends on data");
    refuse_write_to_leaf(evaluator, tensor);
    Arena *heap = evaluator->heap;
    for (int i = 0; step && i < step->type->rank; i++) {
        if (!size_is(step->strides[i], 0) || size_is(step->type->sizes[i], 1))
            continue;
        Size is_single = size_le(heap, step->type->sizes[i], size_constant(1));
        Size is_empty = size_eq(heap, type_count(heap, step->type), size_constant(0));
        require(evaluator, size_or(heap, is_single, is_empty),
                object_string(arena_format(
                    heap, "cannot write to %s, whose elements share memory; clone it first",
                    object_describe(evaluator, tensor))));
    }
}

static Value *content_after_write(Evaluator *evaluator, const Handle *handle, Value *value) {
    StepVector steps = {0};
    bool overlaps = false;
    for (Step *step = handle->step; step; step = step->parent) {
        PUSH(evaluator->heap, steps, step);
        overlaps |= may_overlap(step);
    }
    if (overlaps)
        return scatter_through(evaluator, handle->storage, &steps, value);
    for (size_t i = 0; i < steps.count; i++)
        value = invert_step(evaluator, handle->storage, steps.items[i], value);
    return value;
}

/* Autograd does not see a write with gradients off, or through a detached view. */
static bool is_unseen(const Evaluator *evaluator, const Step *step) {
    return !evaluator->builder.tracks_gradients || (step && step->marker);
}

void store_value(Evaluator *evaluator, Object tensor, Value *value) {
    Builder *builder = &evaluator->builder;
    Storage *storage = tensor.tensor->storage;
    if (storage->state.is_read_only)
        fail(ERROR_DYNAMIC, "which tensors this write changes depends on data");
    if (storage->state.is_behind) {
        Value *current = current_content(evaluator, storage);
        change_storage(evaluator, storage)->is_behind = false;
        set_content(evaluator, storage, current);
    }
    bool tracks = builder->tracks_gradients;
    bool is_seen = !is_unseen(evaluator, tensor.tensor->step);
    Value *before = storage->state.content;
    builder->tracks_gradients = is_seen;
    Value *content = content_after_write(
        evaluator, tensor.tensor,
        !is_seen && value->requires_grad ? build_unary(builder, PRIM_detach, value) : value);
    builder->tracks_gradients = tracks;
    if (!is_seen && before->requires_grad)
        content = pass_gradient(&evaluator->builder, content, before);
    set_content(evaluator, storage, content);
}

void write_tensor(Evaluator *evaluator, Object tensor, Value *value) {
    Storage *storage = tensor.tensor->storage;
    const Step *step = tensor.tensor->step;
    check_writable(evaluator, tensor);
    bool starts_history =
        evaluator->builder.tracks_gradients && is_unseen(evaluator, step) && value->requires_grad;
    if (starts_history && step->marker != step)
        fail(ERROR_UNSUPPORTED, "a value that requires a gradient is written into a part of a "
                                "detached tensor; clone that tensor first");
    note_write(evaluator, tensor);
    store_value(evaluator, tensor, value);
    outdate_aliases(evaluator, storage);
    if (starts_history) {
        Storage *own = make_tensor(evaluator, value).tensor->storage;
        link_storages(evaluator, own, storage);
        change_handle(evaluator, tensor, own, NULL);
    }
}
