/* The interpreter's garbage collector. It computes what the script can still reach, copies that to
 * a new graph, and frees the old one, so that a long loop runs in bounded memory. The same copying
 * takes a script's globals from one evaluator to another. */
#include "evaluator/heap/heap.h"

enum { FEWEST_NODES = 4096, FEWEST_BYTES = 32 << 20, BYTES_PER_OBJECT = 1024 };

typedef struct {
    Transfer transfer;
    Arena *scratch;
    Arena *heap; /* the new one */
    Map moved;
    VECTOR(ObjectVector) pending; /* arrays whose objects are still the old ones */
    StorageVector storages;
    StorageVector aliased; /* old ones */
    VECTOR(Handle) views;  /* each step with its storage */
    VECTOR(Handle *) leaves;
    size_t object_count;
} Collector;

/* A shallow copy, or NULL if there is one already. Either way `*pointer` then points to it. */
static void *move(Collector *collector, void *pointer, size_t size) {
    void **place = (void **)pointer;
    void *copy = map_get(&collector->moved, *place);
    bool is_new = !copy;
    if (is_new) {
        copy = arena_copy(collector->heap, *place, 1, size);
        map_put(collector->scratch, &collector->moved, *place, copy);
    }
    *place = copy;
    return is_new ? copy : NULL;
}

static void move_storage(Collector *collector, Storage **place) {
    Storage *old = *place;
    Storage *storage = move(collector, (void *)place, sizeof(Storage));
    if (!storage)
        return;
    if (old->may_aliases.count)
        PUSH(collector->scratch, collector->aliased, old);
    forget_aliases(storage);
    if (storage->strides)
        storage->strides =
            COPY_ARRAY(collector->heap, Size, storage->strides, storage->state.content->type->rank);
    storage->birth = storage->state.saved_in = 0;
    storage->leaves = (__typeof__(storage->leaves)){0};
    PUSH(collector->scratch, collector->storages, storage);
}

static void move_steps(Collector *collector, Storage *storage, Step **place) {
    Arena *heap = collector->heap;
    for (Step *step; *place && (step = move(collector, (void *)place, sizeof(Step)));
         place = &step->parent) {
        Attribute *attributes =
            COPY_ARRAY(heap, Attribute, step->attributes, step->attribute_count);
        for (size_t i = 0; i < step->attribute_count; i++)
            if (attributes[i].kind == ATTRIBUTE_INTS)
                attributes[i].sizes =
                    COPY_ARRAY(heap, Size, attributes[i].sizes, attributes[i].count);
        step->attributes = attributes;
        step->strides = COPY_ARRAY(heap, Size, step->strides, step->type->rank);
        step->type = type_copy(heap, step->type);
        PUSH(collector->scratch, collector->views, (Handle){.storage = storage, .step = step});
        collector->object_count++;
    }
}

static void move_sequence(Collector *collector, Sequence **place) {
    if (!move(collector, (void *)place, sizeof(Sequence)))
        return;
    SequenceState *state = &(*place)->state;
    state->items = COPY_ARRAY(collector->heap, Object, state->items, state->count);
    state->capacity = state->count;
    (*place)->birth = state->saved_in = 0;
    (*place)->index = NULL;
    PUSH(collector->scratch, collector->pending, (ObjectVector){state->items, state->count, 0});
}

/* A slot may still hold what the body of a native loop left there. */
static bool is_real(const Collector *collector, Object object) {
    if (object.kind != OBJECT_TENSOR)
        return object.kind == OBJECT_STRING ? !object.details
               : has_sequence(object)       ? !object.sequence->state.rows
                                            : !is_number(object) || is_constant_number(object);
    return !(object.tensor->step && object.tensor->step->is_speculative) &&
           value_block(object.tensor->storage->state.content) ==
               collector->transfer.from->graph->body;
}

static void move_object(Collector *collector, Object *object) {
    collector->object_count++;
    if (!is_real(collector, *object)) {
        *object = (Object){0};
    } else if (object->kind == OBJECT_STRING) {
        object->string = arena_string(collector->heap, object->string);
    } else if (object->kind == OBJECT_TENSOR) {
        Handle *handle = move(collector, (void *)&object->tensor, sizeof(Handle));
        if (handle) {
            move_storage(collector, &handle->storage);
            move_steps(collector, handle->storage, &handle->step);
            handle->birth = 0;
            if (collector->transfer.from != collector->transfer.to)
                handle->is_input = handle->is_buffer = false;
            if (handle->grad) {
                move_sequence(collector, &handle->grad);
                PUSH(collector->scratch, collector->leaves, handle);
            }
        }
    } else if (object->kind == OBJECT_FUNCTION) {
        Callable *callable = COPY_ARRAY(collector->heap, Callable, object->callable, 1);
        object->callable = callable;
        callable->birth = 0;
        if (callable->held)
            move_sequence(collector, &callable->held);
    } else if (has_sequence(*object)) {
        move_sequence(collector, &object->sequence);
    }
}

static void move_pending(Collector *collector) {
    while (collector->pending.count) {
        ObjectVector objects = collector->pending.items[--collector->pending.count];
        for (size_t i = 0; i < objects.count; i++)
            move_object(collector, &objects.items[i]);
    }
}

static void move_roots(Collector *collector) {
    Evaluator *evaluator = collector->transfer.to;
    move_object(collector, &evaluator->roots);
    for (size_t i = 0; i < evaluator->inputs.count; i++) {
        InputTensor *input = &evaluator->inputs.items[i];
        input->was_written |= input->storage->state.content != input->original;
        move_storage(collector, &input->storage);
    }
    for (Activation *activation = evaluator->activation; activation;
         activation = activation->caller)
        PUSH(collector->scratch, collector->pending,
             (ObjectVector){activation->slots, activation->slot_count, 0});
    move_pending(collector);
}

/* A leaf that nothing else reaches has a `.grad` that nobody can read. */
static void keep_reached_leaves(Collector *collector, ObjectVector leaves) {
    SequenceState *kept = &evaluator_root(collector->transfer.to, ROOT_LEAVES).sequence->state;
    kept->items = NEW_ARRAY(collector->heap, Object, leaves.count);
    kept->capacity = leaves.count;
    for (size_t i = 0; i < leaves.count; i++) {
        Handle *handle = map_get(&collector->moved, leaves.items[i].tensor);
        if (handle)
            kept->items[kept->count++] = (Object){.kind = OBJECT_TENSOR, .tensor = handle};
    }
}

/* A reading is how a gradient finds a view in the history, and a leaf's earlier values too. */
static void move_readings(Collector *collector, Step *step, const Value *content,
                          const Map *copies) {
    const CachedRead **end = &step->readings;
    for (const CachedRead *old = step->readings; old; old = old->older) {
        Value *value = old->value->requires_grad ? map_get(copies, old->value) : NULL;
        bool is_current = old->content == content;
        if (!value || (!is_current && step->op != PRIM_leaf))
            continue;
        CachedRead *reading = NEW(collector->heap, CachedRead);
        *reading = (CachedRead){NULL, is_current ? map_get(copies, content) : value, value};
        *end = reading;
        end = &reading->older;
    }
    *end = NULL;
}

static void move_contents(Collector *collector, Graph *graph) {
    Evaluator *evaluator = collector->transfer.to;
    ValueVector contents = {0};
    for (size_t i = 0; i < collector->storages.count; i++)
        PUSH(collector->scratch, contents, collector->storages.items[i]->state.content);
    Map copies = move_values(&collector->transfer, collector->scratch, contents, graph);
    collector->object_count += graph->node_count;
    for (size_t i = 0; i < collector->views.count; i++) {
        Handle view = collector->views.items[i];
        view.step->marker =
            view.step->marker ? map_get(&collector->moved, view.step->marker) : NULL;
        move_readings(collector, view.step, view.storage->state.content, &copies);
        if (view.step->op == PRIM_leaf)
            PUSH(collector->heap, view.storage->leaves, view.step);
    }
    for (size_t i = 0; i < collector->storages.count; i++)
        set_content(evaluator, collector->storages.items[i], map_get(&copies, contents.items[i]));
}

static bool is_due(const Evaluator *evaluator) {
    size_t survivors = evaluator->surviving_objects;
    return !evaluator->pins &&
           (evaluator->graph->node_count > FEWEST_NODES + 2 * survivors ||
            arena_bytes(evaluator->heap) > FEWEST_BYTES + BYTES_PER_OBJECT * survivors ||
            evaluator->held_bytes > FEWEST_BYTES + 2 * evaluator->surviving_bytes);
}

void collect_garbage(Evaluator *evaluator) {
    if (!is_due(evaluator) || is_recorded(evaluator))
        return;
    Guard scratch_guard;
    Guard generation_guard;
    Collector collector = {.transfer = {evaluator, evaluator, NULL, NULL},
                           .scratch = arena_create_guarded(&scratch_guard)};
    Arena *generation = arena_create_guarded(&generation_guard);
    Graph *graph = graph_create(generation);
    collector.heap = graph->arena;
    SequenceState *registered = &evaluator_root(evaluator, ROOT_LEAVES).sequence->state;
    ObjectVector leaves = {registered->items, registered->count, 0};
    registered->count = 0;
    move_roots(&collector);
    keep_reached_leaves(&collector, leaves);
    move_contents(&collector, graph);
    for (size_t i = 0; i < evaluator->inputs.count; i++)
        evaluator->inputs.items[i].original = evaluator->inputs.items[i].storage->state.content;
    relink_copies(collector.transfer.to, collector.scratch, &collector.moved, collector.aliased);
    evaluator->surviving_objects = collector.object_count;
    evaluator->surviving_bytes = evaluator->held_bytes;
    guard_dismiss(&generation_guard);
    arena_destroy(*evaluator->generation);
    *evaluator->generation = generation;
    guard_release(&scratch_guard);
}

static bool depends_on_argument(Evaluator *evaluator, Value *value) {
    Map ancestors = ancestry_of(evaluator, (ValueVector){&value, 1, 1}).seen;
    for (size_t i = 0; i < evaluator->inputs.count; i++)
        if (map_get(&ancestors, evaluator->inputs.items[i].original))
            return true;
    return false;
}

/* Drops what ties a copy to the call that it comes from. */
static void release_storage(Evaluator *from, Storage *storage) {
    storage->is_callers_leaf = storage->global.is_passed = false;
    Value *content = storage->state.content;
    if (!content->requires_grad || !is_recorded(from) || !depends_on_argument(from, content))
        return;
    storage->state.content = build_unary(&from->builder, PRIM_detach, content);
    storage->global.lacks_history = true;
}

void copy_objects(const Transfer *transfer, Map paired, Object *objects, size_t count) {
    Guard guard;
    Evaluator *to = transfer->to;
    to->serial = to->serial > transfer->from->serial ? to->serial : transfer->from->serial;
    Collector collector = {.transfer = *transfer,
                           .scratch = arena_create_guarded(&guard),
                           .heap = to->heap,
                           .moved = paired};
    PUSH(collector.scratch, collector.pending, (ObjectVector){objects, count, 0});
    move_pending(&collector);
    for (size_t i = 0; i < collector.storages.count; i++)
        release_storage(transfer->from, collector.storages.items[i]);
    move_contents(&collector, to->graph);
    relink_copies(collector.transfer.to, collector.scratch, &collector.moved, collector.aliased);
    for (size_t i = 0; i < collector.leaves.count; i++) {
        Object leaf = {.kind = OBJECT_TENSOR, .tensor = collector.leaves.items[i]};
        Object *grad = &leaf.tensor->grad->state.items[0];
        *grad = grad->kind ? *grad : object_none();
        sequence_append(to, evaluator_root(to, ROOT_LEAVES), leaf);
    }
    guard_release(&guard);
}
