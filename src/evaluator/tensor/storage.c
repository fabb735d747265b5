/* Tensors as views of storages. A read applies a view's steps to the storage's content. */
#include "evaluator/tensor/tensor.h"

Object make_handle(Evaluator *evaluator, Storage *storage, Step *step) {
    Handle *handle = NEW(evaluator->objects, Handle);
    *handle = (Handle){
        .storage = storage, .step = step, .serial = ++evaluator->serial, .birth = evaluator->clock};
    return (Object){.kind = OBJECT_TENSOR, .tensor = handle};
}

Object make_tensor(Evaluator *evaluator, Value *content) {
    Storage *storage = NEW(evaluator->objects, Storage);
    storage->state.content = content;
    storage->birth = evaluator->clock;
    storage->serial = ++evaluator->serial;
    return make_handle(evaluator, storage, NULL);
}

Object make_copy(Evaluator *evaluator, Value *value) {
    Builder *builder = &evaluator->builder;
    if (value->requires_grad)
        value = build_unary(builder, builder->tracks_gradients ? PRIM_alias : PRIM_detach, value);
    return make_tensor(evaluator, value);
}

Builder tracking_builder(const Evaluator *evaluator) {
    Builder builder = evaluator->builder;
    builder.tracks_gradients = true;
    return builder;
}

/* A view follows the gradient of its base whatever the mode in which it is read. */
Value *apply_step(Evaluator *evaluator, const Step *step, Value *base) {
    if (step->op == PRIM_alias || (step->op == PRIM_detach && !base->requires_grad))
        return base;
    Builder builder = tracking_builder(evaluator);
    return build_primitive(&builder, step->op, &base, 1, step->attributes, step->attribute_count);
}

static void remember(Evaluator *evaluator, Step *step, const Value *content, Value *value) {
    CachedRead reading = {step->readings, content, value};
    step->readings = COPY_ARRAY(evaluator->heap, CachedRead, &reading, 1);
}

static Value *recall(const Evaluator *evaluator, const Step *step, const Value *content) {
    for (const CachedRead *reading = step->readings; reading; reading = reading->older) {
        if (!builder_sees(&evaluator->builder, reading->value))
            continue;
        if (reading->content == content)
            return reading->value;
        /* Contents only get newer along one path, so the search can end here. */
        if (reading->content->id < content->id)
            break;
    }
    return NULL;
}

/* At the sizes where the copy is a view, it holds what its original holds now. */
static Value *caught_up(Evaluator *evaluator, const Storage *copy) {
    Value *content = copy->state.content;
    Value *is_view =
        condition_value(evaluator, view_condition(evaluator->heap, &copy->may_aliases.items[0]));
    Value *choices[] = {
        build_broadcast(&evaluator->builder, is_view, type_shape(content->type)),
        read_tensor(evaluator, (Object){.kind = OBJECT_TENSOR, .tensor = copy->original}), content};
    Builder builder = tracking_builder(evaluator);
    return build_primitive(&builder, PRIM_select, choices, 3, NULL, 0);
}

static void check_not_stale(Evaluator *evaluator, const Storage *storage) {
    const DebugInfo *here = evaluator->builder.debug;
    evaluator->builder.debug = storage->missed_write;
    for (size_t i = 0; i < storage->stale_conditions.count; i++) {
        Size is_copy = size_not(evaluator->heap, storage->stale_conditions.items[i]);
        if (prove(evaluator, is_copy) != DECIDED_TRUE)
            emit_check(evaluator, condition_value(evaluator, is_copy),
                       object_string("this writes a copy, which at these sizes would be a view in "
                                     "PyTorch; clone it first, or compile for fixed sizes"));
    }
    evaluator->builder.debug = here;
}

Value *current_content(Evaluator *evaluator, const Storage *storage) {
    if (storage->state.is_stale && !storage->missed_write)
        fail(ERROR_DYNAMIC, "which tensor was written in place depends on data");
    if (storage->state.is_stale)
        fail_at(ERROR_DYNAMIC, storage->missed_write,
                "this writes a tensor that may share memory with another, which is used later and "
                "cannot follow the write; clone one of them first");
    if (storage->state.may_be_stale)
        check_not_stale(evaluator, storage);
    return storage->state.is_behind ? caught_up(evaluator, storage) : storage->state.content;
}

Value *read_step(Evaluator *evaluator, const Storage *storage, Step *last) {
    Value *content = current_content(evaluator, storage);
    Value *value = NULL;
    Step *buffer[8];
    StepVector unread = {buffer, 0, 8};
    for (Step *step = last; !value; step = step ? step->parent : NULL) {
        value = step ? recall(evaluator, step, content) : content;
        if (!value)
            PUSH(evaluator->heap, unread, step);
    }
    while (unread.count) {
        Step *step = unread.items[--unread.count];
        value = apply_step(evaluator, step, value);
        remember(evaluator, step, content, value);
    }
    return value;
}

Value *read_tensor(Evaluator *evaluator, Object tensor) {
    if (tensor.tensor->storage->global.lacks_history && evaluator->builder.tracks_gradients &&
        !(tensor.tensor->step && tensor.tensor->step->marker) && is_recorded(evaluator))
        fail(ERROR_UNSUPPORTED,
             "a gradient cannot go through a global into an earlier call; detach the "
             "tensor before it is stored");
    const Handle *handle = tensor.tensor;
    if (handle->storage->state.has_moved && handle->serial < handle->storage->moved_at)
        fail(ERROR_DYNAMIC, "whether this is still a view of a tensor's `.data` depends on data");
    return read_step(evaluator, handle->storage, handle->step);
}

bool tensor_requires_grad(Object tensor) {
    const Step *step = tensor.tensor->step;
    return step && step->marker ? step->marker->op == PRIM_leaf
                                : tensor.tensor->storage->state.content->requires_grad;
}

Object make_view(Evaluator *evaluator, Object base, Symbol op, const Attribute *attributes,
                 size_t attribute_count) {
    bool is_marker = op == PRIM_detach || op == PRIM_leaf;
    if (!is_marker && !evaluator->builder.tracks_gradients && tensor_requires_grad(base)) {
        base = make_view(evaluator, base, PRIM_detach, NULL, 0);
        base.tensor->step->is_implied = true;
    }
    Storage *storage = base.tensor->storage;
    Step *parent = base.tensor->step;
    Step *step = NEW(evaluator->objects, Step);
    *step = (Step){
        .parent = parent, .op = op, .attributes = attributes, .attribute_count = attribute_count};
    Value *source = read_tensor(evaluator, base);
    Value *value = apply_step(evaluator, step, source);
    if (value == source && !is_marker && op != PRIM_alias)
        return make_handle(evaluator, storage, parent);
    /* The node has its own copy of the attributes. */
    step->attributes = attribute_count ? value->node->attributes : NULL;
    step->type = value->type;
    step->is_speculative = evaluator->speculation != NULL;
    step->marker = is_marker ? step : parent ? parent->marker : NULL;
    step->hides_writes = parent && parent->hides_writes && op != PRIM_leaf;
    step->strides = strides_after(evaluator, base, step);
    remember(evaluator, step, storage->state.content, value);
    if (op == PRIM_leaf)
        PUSH(evaluator->heap, storage->leaves, step);
    return make_handle(evaluator, storage, step);
}

void set_content(Evaluator *evaluator, Storage *storage, Value *content) {
    change_storage(evaluator, storage)->content = content;
    /* Every later use of a leaf, in whichever block, must see one value. */
    for (size_t i = 0; i < storage->leaves.count && !storage->state.is_stale; i++)
        if (recall(evaluator, storage->leaves.items[i], content) == NULL)
            read_step(evaluator, storage, storage->leaves.items[i]);
}

bool is_older_than_block(const Evaluator *evaluator, const Handle *handle) {
    return evaluator->speculation && handle->birth < evaluator->speculation->serial;
}

void refuse_unbound_row(Object tensor) {
    if (tensor.kind == OBJECT_TENSOR && tensor.tensor->storage->may_be_unbound)
        fail(ERROR_DYNAMIC, "this needs the very view that unbind gives, and so a known length");
}

void change_handle(Evaluator *evaluator, Object tensor, Storage *storage, Step *step) {
    Handle *handle = tensor.tensor;
    if (handle->storage == storage && handle->step == step)
        return;
    if (!handle->step)
        refuse_unbound_row(tensor);
    if (is_older_than_block(evaluator, handle))
        fail(ERROR_DYNAMIC, "whether this changes the tensor's shape or flags depends on data");
    handle->storage = storage;
    handle->step = step;
    handle->serial = ++evaluator->serial;
}

void register_leaf(Evaluator *evaluator, Object tensor) {
    if (tensor.tensor->grad)
        return;
    if (!tensor.tensor->step)
        refuse_unbound_row(tensor);
    Object none = object_none();
    tensor.tensor->grad = make_sequence(evaluator, OBJECT_LIST, &none, 1).sequence;
    /* Not a change that a speculation undoes: a leaf that is out of scope is passed over. */
    PUSH(evaluator->heap, evaluator_root(evaluator, ROOT_LEAVES).sequence->state, tensor);
}

void note_view_of_part(Evaluator *evaluator, Object tensor) {
    if (tensor.kind == OBJECT_TENSOR)
        PUSH(evaluator->heap, tensor.tensor->storage->views, tensor.tensor);
}
