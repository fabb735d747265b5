/* The interpreter's garbage collector. It computes what the script can still reach, copies that to
 * a new graph, and frees the old one, so that a long loop runs in bounded memory. */
#include "transform/evaluator/evaluator.h"

enum { FEWEST_NODES = 4096, FEWEST_BYTES = 32 << 20, BYTES_PER_OBJECT = 1024 };

typedef struct {
    Evaluator *evaluator;
    Arena *scratch;
    Arena *heap; /* the new one */
    Map moved;
    VECTOR(ObjectVector) pending; /* arrays whose objects are still the old ones */
    VECTOR(Storage *) storages;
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
    Storage *storage = move(collector, (void *)place, sizeof(Storage));
    if (!storage)
        return;
    if (storage->strides)
        storage->strides =
            COPY_ARRAY(collector->heap, Size, storage->strides, storage->state.content->type->rank);
    storage->peers = (__typeof__(storage->peers)){0};
    PUSH(collector->scratch, collector->storages, storage);
}

static void move_steps(Collector *collector, Step **place) {
    Arena *heap = collector->heap;
    const Step *marker = NULL;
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
        step->readings = NULL;
        /* There are no leaves, so any detach will do for a marker. */
        if (step->marker && !marker)
            marker = COPY_ARRAY(heap, Step, &(Step){.kind = STEP_DETACH}, 1);
        step->marker = step->kind == STEP_DETACH ? step : step->marker ? marker : NULL;
        collector->object_count++;
    }
}

static void queue_activation(Collector *collector, Activation *activation) {
    if (map_get(&collector->moved, activation))
        return;
    map_put(collector->scratch, &collector->moved, activation, activation);
    PUSH(collector->scratch, collector->pending,
         (ObjectVector){activation->slots, activation->slot_count, 0});
}

/* A slot may still hold what the body of a native loop left there. */
static bool is_real(const Collector *collector, Object object) {
    if (object.kind != OBJECT_TENSOR)
        return object.kind == OBJECT_STRING ? !object.details
               : has_sequence(object)       ? !object.sequence->state.rows
                                            : !is_number(object) || is_constant_number(object);
    return !(object.tensor->step && object.tensor->step->is_speculative) &&
           value_block(object.tensor->storage->state.content) == collector->evaluator->graph->body;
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
            move_steps(collector, &handle->step);
        }
    } else if (object->kind == OBJECT_FUNCTION) {
        object->callable = COPY_ARRAY(collector->heap, Callable, object->callable, 1);
        if (object->callable->scope)
            queue_activation(collector, object->callable->scope);
    } else if (has_sequence(*object) &&
               move(collector, (void *)&object->sequence, sizeof(Sequence))) {
        SequenceState *state = &object->sequence->state;
        state->items = COPY_ARRAY(collector->heap, Object, state->items, state->count);
        state->capacity = state->count;
        PUSH(collector->scratch, collector->pending, (ObjectVector){state->items, state->count, 0});
    }
}

static void move_roots(Collector *collector) {
    Evaluator *evaluator = collector->evaluator;
    move_object(collector, &evaluator->roots);
    for (size_t i = 0; i < evaluator->inputs.count; i++) {
        Input *input = &evaluator->inputs.items[i];
        input->was_written |= input->storage->state.content != input->original;
        move_storage(collector, &input->storage);
    }
    for (Activation *activation = evaluator->activation; activation;
         activation = activation->caller)
        queue_activation(collector, activation);
    while (collector->pending.count) {
        ObjectVector objects = collector->pending.items[--collector->pending.count];
        for (size_t i = 0; i < objects.count; i++)
            move_object(collector, &objects.items[i]);
    }
}

static void move_contents(Collector *collector, Graph *graph) {
    Evaluator *evaluator = collector->evaluator;
    size_t count = collector->storages.count;
    Value **contents = NEW_ARRAY(collector->scratch, Value *, count);
    Tensor **data = NEW_ARRAY(collector->scratch, Tensor *, count);
    for (size_t i = 0; i < count; i++)
        contents[i] = collector->storages.items[i]->state.content;
    compute_all(evaluator, contents, count, NULL);
    for (size_t i = 0; i < count; i++)
        data[i] = try_compute(evaluator, contents[i]);
    evaluator_use_graph(evaluator, graph);
    for (size_t i = 0; i < count; i++) {
        Value **content = &collector->storages.items[i]->state.content;
        if (value_op(*content) == PRIM_constant) {
            *content = build_constant(&evaluator->builder, data[i]);
            continue;
        }
        *content = block_add_parameter(graph->body, type_copy(graph->arena, (*content)->type));
        note_data(evaluator, *content, tensor_retain(data[i]));
    }
    for (size_t i = 0; i < evaluator->inputs.count; i++)
        evaluator->inputs.items[i].original = evaluator->inputs.items[i].storage->state.content;
}

static bool is_due(const Evaluator *evaluator) {
    size_t survivors = evaluator->surviving_objects;
    /* A leaf's gradient may need all that has been emitted. */
    return !evaluator->pins && !evaluator_root(evaluator, ROOT_LEAVES).sequence->state.count &&
           (evaluator->graph->node_count > FEWEST_NODES + 2 * survivors ||
            arena_bytes(evaluator->heap) > FEWEST_BYTES + BYTES_PER_OBJECT * survivors ||
            evaluator->held_bytes > FEWEST_BYTES + 2 * evaluator->surviving_bytes);
}

void collect_garbage(Evaluator *evaluator) {
    if (!is_due(evaluator))
        return;
    Guard scratch_guard;
    Guard generation_guard;
    Collector collector = {.evaluator = evaluator, .scratch = arena_create_guarded(&scratch_guard)};
    Arena *generation = arena_create_guarded(&generation_guard);
    Graph *graph = graph_create(generation);
    collector.heap = graph->arena;
    move_roots(&collector);
    move_contents(&collector, graph);
    evaluator->surviving_objects = collector.object_count;
    evaluator->surviving_bytes = evaluator->held_bytes;
    guard_dismiss(&generation_guard);
    arena_destroy(*evaluator->generation);
    *evaluator->generation = generation;
    guard_release(&scratch_guard);
}
