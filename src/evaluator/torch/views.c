/* The functions of `prim` that concern strides and shared memory. docs/library.md lists them. */
#include "evaluator/torch/torch.h"

NATIVE(rebind) {
    change_handle(evaluator, arguments[0], arguments[1].tensor->storage, arguments[1].tensor->step);
    return arguments[0];
}

NATIVE(can_relocate) {
    const Handle *handle = arguments[0].tensor;
    return object_bool(!handle->step && !handle->grad && !handle->is_input &&
                       !handle->storage->leaves.count && !is_older_than_block(evaluator, handle));
}

/* Makes a whole tensor, and the views of it that are known, views of an equal tensor. */
NATIVE(relocate) {
    const Storage *old = arguments[0].tensor->storage;
    const Handle *place = arguments[1].tensor;
    for (size_t i = 0; i < old->views.count; i++) {
        Handle *view = old->views.items[i];
        if (view->storage != old || is_older_than_block(evaluator, view))
            continue;
        Step **root = &view->step;
        while (*root && *root != place->step)
            root = &(*root)->parent;
        *root = place->step;
        view->storage = place->storage;
    }
    return rebind(evaluator, arguments, count);
}

NATIVE(knows_strides) {
    return object_bool(!arguments[0].tensor->storage->has_unsure_strides);
}

static void require_strides(Object tensor) {
    if (tensor.tensor->storage->has_unsure_strides)
        fail(ERROR_DYNAMIC,
             "this tensor's strides depend on data, or on PyTorch's choice of kernel");
}

NATIVE(strides) {
    require_strides(arguments[0]);
    return make_size_list(evaluator, (SizeList){eager_strides(evaluator, arguments[0]),
                                                tensor_type(arguments[0])->rank});
}

NATIVE(storage_offset) {
    refuse_unbound_row(arguments[0]);
    require_strides(arguments[0]);
    return object_size(eager_offset(evaluator, arguments[0]));
}

NATIVE(storage_count) {
    refuse_unbound_row(arguments[0]);
    return object_size(
        type_count(evaluator->heap, arguments[0].tensor->storage->state.content->type));
}

NATIVE(is_contiguous) {
    require_strides(arguments[0]);
    return object_condition(contiguity(evaluator, arguments[0]));
}

NATIVE(is_surely_contiguous) {
    return object_bool(!arguments[0].tensor->storage->has_unsure_strides &&
                       eager_is_contiguous(evaluator, arguments[0]));
}

NATIVE(looks_channels_last) {
    require_strides(arguments[0]);
    return object_bool(is_channels_last(evaluator, arguments[0]));
}

NATIVE(can_view) {
    return object_bool(
        eager_can_view(evaluator, arguments[0], size_list_of(evaluator, arguments[1])));
}

NATIVE(instead_of_view) {
    Object copy = make_copy(evaluator, read_tensor(evaluator, arguments[0]));
    note_possible_view(evaluator, copy, arguments[0],
                       count > 1 ? type_of_shape(evaluator, arguments[1]) : NULL);
    return copy;
}

NATIVE(without_strides) {
    arguments[0].tensor->storage->has_unsure_strides = true;
    return arguments[0];
}

NATIVE(shared) {
    link_as_shared(evaluator, arguments[0].tensor->storage, arguments[1].tensor->storage);
    return arguments[0];
}

NATIVE(shared_with_parts) {
    for (size_t i = 1; i < count; i++)
        add_may_alias(evaluator, arguments[0].tensor->storage,
                      (MayAlias){.other = arguments[i].tensor->storage, .is_other_part = true});
    return arguments[0];
}

NATIVE(restrided) {
    SizeList strides = size_list_of(evaluator, arguments[1]);
    if (strides.count != (size_t)tensor_type(arguments[0])->rank)
        fail(ERROR_INVALID, "there must be one stride for each axis");
    Object view = make_view(evaluator, arguments[0], PRIM_alias, NULL, 0);
    view.tensor->step->strides = strides.items;
    view.tensor->step->offset = arguments[2].size;
    return view;
}

NATIVE(negated) {
    return make_view(evaluator, arguments[0], PRIM_neg, NULL, 0);
}

NATIVE(is_negated) {
    bool is_odd = false;
    for (const Step *step = arguments[0].tensor->step; step; step = step->parent)
        is_odd ^= step->op == PRIM_neg;
    return object_bool(is_odd);
}

NATIVE(reinterpreted) {
    Attribute dtype = attribute_int(ATTR_dtype, dtype_of(evaluator, arguments[1]));
    return make_view(evaluator, make_view(evaluator, arguments[0], PRIM_detach, NULL, 0),
                     PRIM_bitcast, &dtype, 1);
}

/* The step that took position `index` of a last axis of size 2, if the view is just that. */
static const Step *slice_of_pairs(const Handle *view, int64_t index) {
    const Step *step = view->step;
    while (step && step->op == PRIM_alias)
        step = step->parent;
    const Step *slice = step && step->op == PRIM_reshape ? step->parent : NULL;
    if (!slice || slice->op != PRIM_slice || slice->type->rank != step->type->rank + 1)
        return NULL;
    const Type *pairs = step_type(view->storage, slice->parent);
    int last = pairs->rank - 1;
    for (int i = 0; i < last; i++)
        if (!size_equal(step->type->sizes[i], pairs->sizes[i]) ||
            !size_is(step_sizes(slice, 0)[i], 0) || !size_is(step_sizes(slice, 1)[i], 1))
            return NULL;
    return size_is(pairs->sizes[last], 2) && size_is(step_sizes(slice, 0)[last], index) ? slice
                                                                                        : NULL;
}

NATIVE(pairs) {
    const Handle *first = arguments[0].tensor;
    const Step *left = slice_of_pairs(first, 0);
    const Step *right = slice_of_pairs(arguments[1].tensor, 1);
    if (!left || !right || left->parent != right->parent ||
        first->storage != arguments[1].tensor->storage)
        return object_none();
    const SequenceState *leaves = &evaluator_root(evaluator, ROOT_LEAVES).sequence->state;
    for (size_t i = 0; i < leaves->count; i++) {
        const Handle *leaf = leaves->items[i].tensor;
        if (leaf->is_input && leaf->storage == first->storage && leaf->step == left->parent)
            return leaves->items[i];
    }
    return make_handle(evaluator, first->storage, left->parent);
}

NATIVE(is_input) {
    return object_bool(arguments[0].tensor->is_input);
}

NATIVE(data) {
    Object view = make_view(evaluator, arguments[0], PRIM_detach, NULL, 0);
    view.tensor->step->hides_writes = true;
    watch_writes(evaluator, view, read_tensor(evaluator, view));
    return view;
}

static bool is_marker(const Step *step) {
    return step && step->marker == step;
}

static const Step *without_markers(const Step *step) {
    while (is_marker(step))
        step = step->parent;
    return step;
}

/* In a block that may not run, a tensor cannot be given another storage. So its own takes the data,
 * and the older views of that are out of date. */
static void replace_in_place(Evaluator *evaluator, Object tensor, Object data) {
    Handle *handle = tensor.tensor;
    Storage *storage = handle->storage;
    if (without_markers(handle->step) || !type_equal(tensor_type(tensor), tensor_type(data)) ||
        (!handle->is_input && input_with(evaluator, storage)))
        fail(ERROR_DYNAMIC, "whether this tensor gets other data depends on data");
    Value *value = read_tensor(evaluator, data);
    storage->has_unsure_strides |=
        data.tensor->storage->has_unsure_strides ||
        !sizes_equal((SizeList){eager_strides(evaluator, tensor), value->type->rank},
                     (SizeList){eager_strides(evaluator, data), value->type->rank});
    store_value(evaluator, make_view(evaluator, tensor, PRIM_detach, NULL, 0), value);
    outdate_join_aliases(evaluator, storage);
    change_storage(evaluator, storage)->has_moved = true;
    handle->serial = storage->moved_at = ++evaluator->serial;
    link_as_shared(evaluator, storage, data.tensor->storage);
}

/* A tensor with the data's numbers in a storage of its own, and with the history of `tensor`. */
static Object successor(Evaluator *evaluator, Object tensor, Object data, bool keeps_history) {
    Value *value = read_tensor(evaluator, data);
    if (keeps_history)
        value = pass_gradient(&evaluator->builder, value, read_tensor(evaluator, tensor));
    Object next = make_tensor(evaluator, value);
    Storage *storage = next.tensor->storage;
    storage->is_callers_leaf = keeps_history && tensor.tensor->storage->is_callers_leaf;
    storage->has_unsure_strides = data.tensor->storage->has_unsure_strides;
    storage->strides = eager_is_contiguous(evaluator, data) ? NULL : eager_strides(evaluator, data);
    link_as_shared(evaluator, storage, data.tensor->storage);
    return next;
}

/* The gradients of a leaf's earlier uses are still its own. */
static Object next_leaf(Evaluator *evaluator, const Step *leaf, Object data) {
    Object next = make_view(evaluator, data, PRIM_leaf, NULL, 0);
    if (type_equal(leaf->type, tensor_type(next)))
        ((CachedRead *)next.tensor->step->readings)->older = leaf->readings;
    return next;
}

/* Python's `tensor.data = data`. */
NATIVE(set_data) {
    Object tensor = arguments[0];
    Object data = arguments[1];
    const Handle *handle = tensor.tensor;
    if (handle->storage == data.tensor->storage &&
        without_markers(handle->step) == without_markers(data.tensor->step))
        return tensor;
    note_hidden_replacement(evaluator, tensor);
    if (tensor_requires_grad(data))
        data = make_view(evaluator, data, PRIM_detach, NULL, 0);
    if (is_older_than_block(evaluator, handle)) {
        replace_in_place(evaluator, tensor, data);
        return tensor;
    }
    /* After a branch or a loop on data, it may be a tensor that has other names. */
    outdate_join_aliases(evaluator, handle->storage);
    const Step *leaf =
        is_marker(handle->step) && handle->step->op == PRIM_leaf ? handle->step : NULL;
    bool keeps_history = !leaf && tensor_requires_grad(tensor);
    InputTensor *input = handle->is_buffer ? input_with(evaluator, handle->storage) : NULL;
    const Type *type = input ? input->storage->state.content->type : tensor_type(tensor);
    if ((input || keeps_history) &&
        (type->dtype != tensor_type(data)->dtype || type->rank != tensor_type(data)->rank))
        fail(ERROR_UNSUPPORTED, "%s cannot be given data of another dtype or shape",
             input ? "an argument" : "a tensor with a history");
    if (input || keeps_history)
        data = conform_tensor(evaluator, data, type_shape(type));
    if (keeps_history ||
        (input && (data.tensor->step || input_with(evaluator, data.tensor->storage))))
        data = successor(evaluator, tensor, data, keeps_history);
    if (input)
        input->storage = data.tensor->storage;
    if (leaf)
        data = next_leaf(evaluator, leaf, data);
    change_handle(evaluator, tensor, data.tensor->storage, data.tensor->step);
    return tensor;
}

const Native view_natives[] = {
    {"prim::rebind", "TT", rebind},
    {"prim::can_relocate", "T", can_relocate},
    {"prim::relocate", "TT", relocate},
    {"prim::knows_strides", "T", knows_strides},
    {"prim::strides", "T", strides},
    {"prim::storage_offset", "T", storage_offset},
    {"prim::storage_count", "T", storage_count},
    {"prim::is_contiguous", "T", is_contiguous},
    {"prim::is_surely_contiguous", "T", is_surely_contiguous},
    {"prim::is_channels_last", "T", looks_channels_last},
    {"prim::can_view", "TW", can_view},
    {"prim::instead_of_view", "T", instead_of_view},
    {"prim::instead_of_view", "TW", instead_of_view},
    {"prim::without_strides", "T", without_strides},
    {"prim::shared", "TT", shared},
    {"prim::shared", "TTT", shared_with_parts},
    {"prim::restrided", "TWI", restrided},
    {"prim::negated", "T", negated},
    {"prim::is_negated", "T", is_negated},
    {"prim::reinterpreted", "TA", reinterpreted},
    {"prim::pairs", "TT", pairs},
    {"prim::is_input", "T", is_input},
    {"prim::data", "T", data},
    {"prim::set_data", "TT", set_data},
    {0},
};
