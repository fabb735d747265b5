/* Tensors as views of storages. A read applies a view's steps to the storage's content, and a write
 * applies their inverses to give the storage a new content. */
#include "evaluator/tensor/aliases.h"

typedef VECTOR(Step *) StepVector;

Object make_handle(Evaluator *evaluator, Storage *storage, Step *step) {
    Handle *handle = NEW(evaluator->heap, Handle);
    *handle = (Handle){
        .storage = storage, .step = step, .serial = ++evaluator->serial, .birth = evaluator->clock};
    return (Object){.kind = OBJECT_TENSOR, .tensor = handle};
}

Object make_tensor(Evaluator *evaluator, Value *content) {
    Storage *storage = NEW(evaluator->heap, Storage);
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

/* A view follows the gradient of its base whatever the mode in which it is read. */
static Value *apply_step(Evaluator *evaluator, const Step *step, Value *base) {
    static const Symbol operators[] = {
        [STEP_RESHAPE] = PRIM_reshape,     [STEP_PERMUTE] = PRIM_permute,
        [STEP_BROADCAST] = PRIM_broadcast, [STEP_SLICE] = PRIM_slice,
        [STEP_WINDOW] = PRIM_window,       [STEP_DETACH] = PRIM_detach,
        [STEP_LEAF] = PRIM_leaf,           [STEP_NEGATE] = PRIM_neg,
        [STEP_BITCAST] = PRIM_bitcast};
    if (step->kind == STEP_RESTRIDE || (step->kind == STEP_DETACH && !base->requires_grad))
        return base;
    Builder builder = evaluator->builder;
    builder.tracks_gradients = true;
    return build_primitive(&builder, operators[step->kind], &base, 1, step->attributes,
                           step->attribute_count);
}

static void remember(Evaluator *evaluator, Step *step, const Value *content, Value *value) {
    Reading reading = {step->readings, content, value};
    step->readings = COPY_ARRAY(evaluator->heap, Reading, &reading, 1);
}

static Value *recall(const Evaluator *evaluator, const Step *step, const Value *content) {
    for (const Reading *reading = step->readings; reading; reading = reading->older) {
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

static Value *read_step(Evaluator *evaluator, const Storage *storage, Step *last) {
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
    return step && step->marker ? step->marker->kind == STEP_LEAF
                                : tensor.tensor->storage->state.content->requires_grad;
}

Object make_view(Evaluator *evaluator, Object base, StepKind kind, const Attribute *attributes,
                 size_t attribute_count) {
    bool is_marker = kind == STEP_DETACH || kind == STEP_LEAF;
    if (!is_marker && !evaluator->builder.tracks_gradients && tensor_requires_grad(base)) {
        base = make_view(evaluator, base, STEP_DETACH, NULL, 0);
        base.tensor->step->is_implied = true;
    }
    Storage *storage = base.tensor->storage;
    Step *parent = base.tensor->step;
    Step *step = NEW(evaluator->heap, Step);
    *step = (Step){.parent = parent,
                   .kind = kind,
                   .attributes = attributes,
                   .attribute_count = attribute_count};
    Value *source = read_tensor(evaluator, base);
    Value *value = apply_step(evaluator, step, source);
    if (value == source && !is_marker && kind != STEP_RESTRIDE)
        return make_handle(evaluator, storage, parent);
    /* The node has its own copy of the attributes. */
    step->attributes = attribute_count ? value->node->attributes : NULL;
    step->type = value->type;
    step->is_speculative = evaluator->speculation != NULL;
    step->marker = is_marker ? step : parent ? parent->marker : NULL;
    step->hides_writes = parent && parent->hides_writes && kind != STEP_LEAF;
    step->strides = strides_after(evaluator, base, step);
    remember(evaluator, step, storage->state.content, value);
    if (kind == STEP_LEAF)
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

void change_handle(Evaluator *evaluator, Object tensor, Storage *storage, Step *step) {
    Handle *handle = tensor.tensor;
    if (handle->storage == storage && handle->step == step)
        return;
    if (is_older_than_block(evaluator, handle))
        fail(ERROR_DYNAMIC, "whether this changes the tensor's shape or flags depends on data");
    handle->storage = storage;
    handle->step = step;
    handle->serial = ++evaluator->serial;
}

void link_storages(Evaluator *evaluator, Storage *storage, Storage *source) {
    PUSH(evaluator->heap, storage->peers, source);
    PUSH(evaluator->heap, source->peers, storage);
}

bool may_share(const Storage *a, const Storage *b) {
    for (size_t i = 0; i < a->peers.count; i++)
        if (a->peers.items[i] == b)
            return true;
    return a == b;
}

void make_read_only(Evaluator *evaluator, Storage *storage) {
    if (!storage->state.is_read_only)
        change_storage(evaluator, storage)->is_read_only = true;
}

static bool may_overlap(const Step *step) {
    for (int i = 0; step->kind == STEP_SLICE && i < step->type->rank; i++) {
        Range range = size_range(step_sizes(step, 1)[i]);
        if (range.min <= 0 && range.max >= 0)
            return true;
    }
    return step->kind == STEP_BROADCAST || step->kind == STEP_WINDOW;
}

static Value *invert_step(Evaluator *evaluator, const Storage *storage, const Step *step,
                          Value *value) {
    Builder *builder = &evaluator->builder;
    int axes[MAX_RANK];
    switch (step->kind) {
    case STEP_RESHAPE:
        return build_reshape(builder, value, type_shape(step_type(storage, step->parent)));
    case STEP_PERMUTE:
        for (int i = 0; i < step->type->rank; i++)
            axes[step_sizes(step, 0)[i].constant] = i;
        return build_permute(builder, value, axes);
    case STEP_SLICE:
        return build_update_slice(builder, read_step(evaluator, storage, step->parent), value,
                                  step_sizes(step, 0), step_sizes(step, 1));
    case STEP_NEGATE:
        return build_unary(builder, PRIM_neg, value);
    case STEP_BITCAST: {
        Attribute dtype = attribute_int(ATTR_dtype, step_type(storage, step->parent)->dtype);
        return build_primitive(builder, PRIM_bitcast, &value, 1, &dtype, 1);
    }
    default:
        return value;
    }
}

static bool changes_numbers(const Step *step) {
    return step->kind == STEP_NEGATE || step->kind == STEP_BITCAST;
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
        if (steps->items[i - 1]->kind != STEP_LEAF && !changes_numbers(steps->items[i - 1]))
            positions = apply_step(evaluator, steps->items[i - 1], positions);
    Attribute combine = attribute_int(ATTR_combine, COMBINE_REPLACE);
    Value *inputs[] = {build_reshape(builder, base, flat), value, positions};
    return build_reshape(builder, build_primitive(builder, PRIM_scatter, inputs, 3, &combine, 1),
                         type_shape(base->type));
}

void refuse_write_to_leaf(const Evaluator *evaluator, Object tensor) {
    const Step *step = tensor.tensor->step;
    bool is_leaf = step && step->marker ? step->marker->kind == STEP_LEAF
                                        : tensor.tensor->storage->is_callers_leaf;
    if (is_leaf && evaluator->builder.tracks_gradients)
        fail(ERROR_INVALID, "a leaf that requires a gradient is written in place outside no_grad");
}

static void check_writable(Evaluator *evaluator, Object tensor) {
    const Storage *storage = tensor.tensor->storage;
    const Step *step = tensor.tensor->step;
    bool is_read_only = storage->state.is_read_only;
    for (size_t i = 0; i < storage->peers.count; i++)
        is_read_only |= storage->peers.items[i]->state.is_read_only;
    read_tensor(evaluator, tensor);
    if (is_read_only && evaluator->interpreter && !evaluator->speculation)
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
