/* Copies a script's globals between a snapshot and an evaluator, and tells whether they have
 * changed. */
#include <string.h>

#include "evaluator/state/state.h"
#include "frontend/script/state.h"

/* The data of a value, if it has been computed. This changes nothing, so threads may share a
 * snapshot. */
static Tensor *data_at_hand(const Evaluator *evaluator, const Value *value) {
    if (value_op(value) == PRIM_constant)
        return node_tensor(value->node, ATTR_value);
    return value->id < evaluator->infos.count ? evaluator->infos.items[value->id].data : NULL;
}

typedef struct {
    Arena *arena;
    const Evaluator *evaluator;
    bool is_for_key; /* state tensors count by their types alone */
    Map seen;
    uint64_t hash;
    VECTOR(Storage *) storages;
} Fingerprint;

static void mix(Fingerprint *print, uint64_t value) {
    print->hash = hash_combine(print->hash, value);
}

static void mix_string(Fingerprint *print, const char *string) {
    mix(print, string ? hash_bytes(string, strlen(string)) : 0);
}

static void mix_storage(Fingerprint *print, Storage *storage) {
    const Value *content = storage->state.content;
    const Tensor *data = data_at_hand(print->evaluator, content);
    PUSH(print->arena, print->storages, storage);
    mix(print, (uint64_t)content->type->dtype << 8 | (uint64_t)content->requires_grad << 1 |
                   storage->global.lacks_history);
    mix(print, alias_marks(&storage->state));
    for (int i = 0; i < content->type->rank; i++) {
        mix(print, size_hash(content->type->sizes[i]));
        mix(print, storage->strides ? size_hash(storage->strides[i]) : 0);
    }
    /* Contents that repeat.c has made unknown are all alike. */
    if (!content->node && content->block->owner)
        return;
    if (storage->global.is_passed)
        mix(print, (uintptr_t)storage->global.data);
    else if (!print->is_for_key || !storage->global.is_state)
        mix(print, data ? (uintptr_t)data : (uintptr_t)content);
}

static void mix_object(void *context, Object object, bool is_first) {
    Fingerprint *print = context;
    mix(print, object.kind);
    if (!is_first) {
        mix(print, (uintptr_t)map_get(&print->seen, object_address(object)));
    } else if (is_integral(object)) {
        mix(print, size_hash(object.size));
    } else if (object.kind == OBJECT_FLOAT) {
        mix(print,
            object.value ? (uintptr_t)object.value : hash_bytes(&object.real, sizeof object.real));
    } else if (object.kind == OBJECT_STRING) {
        mix_string(print, object.string);
        mix(print, (uintptr_t)object.details);
    } else if (object.kind == OBJECT_OPTION) {
        mix(print, hash_combine(object.option.kind, (uint64_t)object.option.code));
    } else if (object.kind == OBJECT_FUNCTION) {
        const Callable *callable = object.callable;
        mix(print, hash_combine((uintptr_t)callable->function, (uintptr_t)callable->closure));
        mix(print, (uint64_t)callable->op << 1 | !callable->held);
    } else if (object.kind == OBJECT_STORAGE) {
        mix_storage(print, object.storage);
    } else if (object.kind == OBJECT_TENSOR) {
        mix(print, (uint64_t)object.tensor->is_paused << 1 | !object.tensor->grad);
        for (const Step *step = object.tensor->step; step; step = step->parent) {
            mix(print, step->op);
            for (size_t i = 0; i < step->attribute_count; i++)
                mix(print, attribute_hash(&step->attributes[i]));
        }
    } else if (has_sequence(object)) {
        mix_string(print, object.sequence->class_name);
        mix(print,
            hash_combine(object.sequence->state.count, (uintptr_t)object.sequence->state.rows));
    }
}

static Object cells_of(const Evaluator *evaluator) {
    return evaluator_root(evaluator, ROOT_VARIABLES);
}

static bool is_needed(const Needs *needs, size_t slot) {
    return !needs || needs->has_gradients || needs->globals[slot];
}

static Fingerprint take_fingerprint(Arena *arena, const Evaluator *evaluator, const Needs *needs,
                                    bool is_for_key) {
    Fingerprint print = {.arena = arena, .evaluator = evaluator, .is_for_key = is_for_key};
    const SequenceState *cells = &cells_of(evaluator).sequence->state;
    skip_parts(arena, evaluator, &print.seen);
    for (size_t i = 0; i < cells->count; i++)
        if (is_needed(needs, i))
            visit_objects(arena, &print.seen, cells->items[i], mix_object, &print);
    return print;
}

StateSummary summarize_snapshot(Arena *arena, const Snapshot *snapshot, const Needs *needs) {
    Fingerprint print = take_fingerprint(arena, snapshot->evaluator, needs, true);
    StateSummary summary = {.fingerprint = print.hash};
    for (size_t i = 0; i < print.storages.count; i++)
        if (print.storages.items[i]->global.is_state)
            PUSH(arena, summary.tensors, print.storages.items[i]->global.data);
    return summary;
}

void copy_snapshot(Evaluator *evaluator, const Snapshot *snapshot, const Needs *needs) {
    const SequenceState *cells = &cells_of(snapshot->evaluator).sequence->state;
    Object *items = NEW_ARRAY(evaluator->heap, Object, cells->count);
    for (size_t i = 0; i < cells->count; i++)
        items[i] = is_needed(needs, i) ? cells->items[i] : object_none();
    copy_objects(&(Transfer){snapshot->evaluator, evaluator, NULL, NULL},
                 pair_parts(evaluator->arena, evaluator, snapshot), items, cells->count);
    cells_of(evaluator).sequence->state =
        (SequenceState){.items = items, .count = cells->count, .capacity = cells->count};
}

typedef struct {
    Arena *arena;
    bool is_of_call;
    Map unchanged; /* the data of storages that still hold what they were given */
    Map unclaimed; /* copies that no storage has as its own yet */
} Export;

/* A call's tensors may lie in the host's memory. */
static Tensor *adopt_data(void *context, const Value *value, Tensor *data) {
    Export *export = context;
    bool is_borrowed = export->is_of_call && value_op(value) != PRIM_constant;
    if (map_get(&export->unchanged, data) || (!is_borrowed && tensor_is_contiguous(data)))
        return data;
    Tensor *copy = tensor_give(export->arena, tensor_clone(data));
    map_put(export->arena, &export->unclaimed, copy, copy);
    return copy;
}

/* A state tensor is written in place, so it shares its memory with nothing. */
static void settle_storage(Export *export, Evaluator *evaluator, Storage *storage) {
    Tensor *data = data_at_hand(evaluator, storage->state.content);
    if (data == storage->global.data)
        return;
    storage->global.is_state =
        export->is_of_call && !storage->state.content->requires_grad && tensor_count(data);
    if (storage->global.is_state && !map_get(&export->unclaimed, data)) {
        data = tensor_give(export->arena, tensor_clone(data));
        set_content(evaluator, storage, build_constant(&evaluator->builder, data));
    }
    map_put(export->arena, &export->unclaimed, data, NULL);
    storage->global.data = data;
}

Snapshot *take_snapshot(Evaluator *evaluator, const Snapshot *model, bool is_of_call) {
    Guard guard;
    Guard scratch;
    Arena *arena = arena_create_guarded(&guard);
    Export export = {.arena = arena_create_guarded(&scratch), .is_of_call = is_of_call};
    Snapshot *snapshot = COPY_ARRAY(arena, Snapshot, model, 1);
    snapshot->arena = arena;
    snapshot->has_run = COPY_ARRAY(arena, bool, model->has_run, model->plan->statements.count);
    Evaluator *kept = snapshot->evaluator =
        evaluator_create(arena, evaluator->registry, graph_create(arena), (Mode){0});
    kept->builder.shared = NULL;
    Fingerprint before = take_fingerprint(export.arena, evaluator, NULL, false);
    for (size_t i = 0; i < before.storages.count; i++) {
        const Storage *storage = before.storages.items[i];
        if (storage->global.data &&
            storage->global.data == data_at_hand(evaluator, storage->state.content))
            map_put(export.arena, &export.unchanged, storage->global.data, storage);
    }
    Object roots[] = {cells_of(evaluator), evaluator_root(evaluator, ROOT_PARTS)};
    copy_objects(&(Transfer){evaluator, kept, adopt_data, &export}, (Map){0}, roots, 2);
    cells_of(kept).sequence->state = roots[0].sequence->state;
    evaluator_root(kept, ROOT_PARTS).sequence->state = roots[1].sequence->state;
    Fingerprint after = take_fingerprint(export.arena, kept, NULL, false);
    for (size_t i = 0; i < after.storages.count; i++)
        settle_storage(&export, kept, after.storages.items[i]);
    /* Reading a snapshot must never add a note. */
    for (const Node *node = kept->graph->body->first; node; node = node->next)
        for (size_t i = 0; i < node->output_count; i++)
            info_of(kept, node->outputs[i])->data = data_at_hand(kept, node->outputs[i]);
    guard_release(&scratch);
    guard_dismiss(&guard);
    return snapshot;
}

Snapshot *snapshot_copy(const Snapshot *snapshot) {
    Guard guard;
    Snapshot *copy = take_snapshot(snapshot->evaluator, snapshot, true);
    guard_push(&guard, release_snapshot, copy);
    Evaluator *kept = copy->evaluator;
    Fingerprint print = take_fingerprint(copy->arena, kept, NULL, false);
    for (size_t i = 0; i < print.storages.count; i++) {
        Storage *storage = print.storages.items[i];
        if (!storage->global.is_state)
            continue;
        storage->global.data = tensor_give(copy->arena, tensor_clone(storage->global.data));
        set_content(kept, storage, build_constant(&kept->builder, storage->global.data));
        info_of(kept, storage->state.content)->data = storage->global.data;
    }
    guard_dismiss(&guard);
    return copy;
}

void release_snapshot(void *snapshot) {
    snapshot_destroy(snapshot);
}

void snapshot_destroy(Snapshot *snapshot) {
    if (snapshot)
        arena_destroy(snapshot->arena);
}

/* The storage takes the place of the one that was made for the argument. */
static void pass_state(Evaluator *evaluator, Storage *storage, const Datum *argument) {
    argument_object(evaluator, argument);
    InputTensor *input = &evaluator->inputs.items[evaluator->inputs.count - 1];
    input->storage = storage;
    storage->global.is_passed = true;
    set_content(evaluator, storage, input->original);
}

void load_globals(Evaluator *evaluator) {
    const Call *call = evaluator->mode.call;
    copy_snapshot(evaluator, call->globals, evaluator->mode.interpreter ? NULL : call->needs);
    require_state(evaluator, call->needs->plan, STATE_EVERYTHING);
    if (call->needs->has_gradients)
        require_state(evaluator, call->needs->plan, STATE_GRADIENTS);
    Guard guard;
    Arena *arena = arena_create_guarded(&guard);
    Fingerprint print = take_fingerprint(arena, evaluator, call->needs, true);
    for (size_t i = 0, passed = 0; call->state_tensors && i < print.storages.count; i++)
        if (print.storages.items[i]->global.is_state)
            pass_state(evaluator, print.storages.items[i], &call->state_tensors->items[passed++]);
    guard_release(&guard);
    remember_globals(evaluator);
}

/* Never 0, which means that the call has not got as far as its globals. */
static uint64_t current_fingerprint(const Evaluator *evaluator) {
    Guard guard;
    uint64_t hash = take_fingerprint(arena_create_guarded(&guard), evaluator, NULL, false).hash;
    guard_release(&guard);
    return hash | 1;
}

void remember_globals(Evaluator *evaluator) {
    evaluator->globals_fingerprint = current_fingerprint(evaluator);
}

bool has_changed_globals(Evaluator *evaluator, bool or_elements) {
    if (!evaluator->globals_fingerprint)
        return false;
    for (size_t i = 0; or_elements && i < evaluator->inputs.count; i++) {
        const InputTensor *input = &evaluator->inputs.items[i];
        if (input->storage->global.is_passed &&
            (input->was_written || input->storage->state.content != input->original))
            return true;
    }
    return current_fingerprint(evaluator) != evaluator->globals_fingerprint;
}
