#include "runtime/state/stream.h"

#include <string.h>

#include "runtime/api/items.h"
#include "runtime/autograd/record.h"
#include "runtime/plans/steady.h"
#include "runtime/state/globals.h"
#include "runtime/state/ties.h"
#include "runtime/state/weights.h"
#include "runtime/state/windows.h"

static irjit_value **place_of(irjit_state *state, const Weight *weight) {
    size_t number = weight->state_number;
    if (number > state->count) {
        irjit_value **values =
            (irjit_value **)memory_allocate_zeroed(2 * number * sizeof(irjit_value *));
        for (size_t i = 0; i < state->count; i++)
            values[i] = state->values[i];
        memory_free((void *)state->values);
        state->values = values;
        state->count = 2 * number;
    }
    return &state->values[number - 1];
}

/* Makes each tensor of a new value the state's own. `old` is what it replaces, or NULL. */
static void adopt(irjit_value *value, const irjit_value *old) {
    if (value == old)
        return;
    for (size_t i = 0; i < value->count; i++)
        adopt(value->items[i], old && i < old->count ? old->items[i] : NULL);
    if (value->kind != IRJIT_TENSOR)
        return;
    const Tensor *tensor = value->tensor;
    value->is_state = true;
    value->has_grown =
        !old || old->kind != IRJIT_TENSOR || old->has_grown || old->tensor->rank != tensor->rank ||
        memcmp(old->tensor->sizes, tensor->sizes, tensor->rank * sizeof(int64_t)) != 0;
}

static irjit_value *weight_in(irjit_state *state, const Weight *weight) {
    irjit_value **place = place_of(state, weight);
    if (!*place && !weight->value->tensor)
        *place = irjit_value_share(weight->value);
    if (!*place) {
        *place = value_of_tensor(clone_with_strides(weight->value->tensor));
        (*place)->is_state = true;
    }
    return *place;
}

void state_prepare(irjit_state *state, const irjit_function *function,
                   irjit_value *const *arguments, size_t count) {
    for (size_t i = 0; i < function->inputs.count; i++) {
        const Input *input = &function->inputs.items[i];
        if (input->weight && input->weight->state_number)
            weight_in(state, input->weight);
        irjit_value **place = input->tie ? place_of(state, input->tie) : NULL;
        if (place && !*place && (i >= count || !arguments[i]))
            *place = first_tied_value(function, input, arguments, count);
    }
}

static void replace(irjit_state *state, const Weight *weight, irjit_value *next,
                    const irjit_value *given) {
    irjit_value **place = place_of(state, weight);
    adopt(next, given ? given : *place);
    irjit_value_share(next);
    irjit_value_destroy(*place);
    *place = next;
}

irjit_value *state_keep(irjit_state *state, const irjit_function *function,
                        irjit_value *const *arguments, size_t count, irjit_value *pair) {
    irjit_value *const *next = pair->items[1]->items;
    if (function->takes_changes)
        replace(state, &state->module->changes, *next++, NULL);
    for (size_t i = 0; i < function->inputs.count; i++)
        if (function->inputs.items[i].tie)
            replace(state, function->inputs.items[i].tie, *next++, i < count ? arguments[i] : NULL);
    irjit_value *result = irjit_value_share(pair->items[0]);
    irjit_value_destroy(pair);
    return result;
}

static void drop_histories(irjit_value *value) {
    for (size_t i = 0; value && i < value->count; i++)
        drop_histories(value->items[i]);
    if (value && value->history.record)
        value_drop_history(value);
}

void state_drop_histories(irjit_state *state) {
    forget_steady_call(state->steady);
    for (size_t i = 0; i < state->count; i++)
        drop_histories(state->values[i]);
}

static void free_state(void *resource) {
    irjit_state *state = resource;
    steady_call_destroy(state->steady);
    for (size_t i = 0; i < state->count; i++)
        irjit_value_destroy(state->values[i]);
    stream_globals_destroy(state->globals);
    pthread_mutex_destroy(&state->lock);
    memory_free((void *)state->values);
    memory_free(state);
}

static irjit_state *allocate_state(irjit_module *module) {
    irjit_state *state = memory_allocate_zeroed(sizeof *state);
    state->module = module;
    pthread_mutex_init(&state->lock, NULL);
    return state;
}

irjit_state *module_state_create(irjit_module *module) {
    irjit_state *state = allocate_state(module);
    arena_defer(module->shared.arena, free_state, state);
    return state;
}

irjit_state *irjit_module_state(irjit_module *module) {
    return module->state;
}

/* A copy that shares no tensor. */
static irjit_value *copy_value(irjit_value *value, bool is_for_state) {
    if (value->kind != IRJIT_TENSOR && !value->count)
        return irjit_value_share(value);
    if (value->count) {
        Guard guard;
        irjit_value *copy = value_of_container(value->kind, value->count);
        value_guard(&guard, copy);
        for (size_t i = 0; i < value->count; i++)
            value_set_item(copy, i, copy_value(value->items[i], is_for_state));
        guard_dismiss(&guard);
        return copy;
    }
    bool keeps_strides = is_for_state && !value->room;
    irjit_value *copy =
        value_of_tensor((keeps_strides ? clone_with_strides : tensor_clone)(value->tensor));
    copy->is_state = is_for_state;
    copy->has_grown = is_for_state && value->has_grown;
    if (is_for_state && value->history.record && value->history.record->kind != RECORD_LEAF)
        copy->history = edge_retain(value->history);
    return copy;
}

typedef struct {
    irjit_module *module;
    irjit_state *source; /* or NULL */
    irjit_state **out;
} Creation;

static void copy_content(irjit_state *state, irjit_state *source) {
    Guard lock;
    mutex_lock_guarded(&lock, &source->lock);
    state->values = (irjit_value **)memory_allocate_zeroed(source->count * sizeof(irjit_value *));
    state->count = source->count;
    for (size_t i = 0; i < source->count; i++)
        if (source->values[i])
            state->values[i] = copy_value(source->values[i], true);
    copy_stream_globals(state, source);
    guard_release(&lock);
}

static void create_state(void *context) {
    const Creation *creation = context;
    require_pointer((const void *)creation->out, "state");
    *creation->out = NULL;
    require_pointer(creation->module, "module or source");
    Guard guard;
    irjit_state *state = allocate_state(creation->module);
    guard_push(&guard, free_state, state);
    if (creation->source)
        copy_content(state, creation->source);
    guard_dismiss(&guard);
    shared_retain(state->module);
    *creation->out = state;
}

irjit_error *irjit_state_create(irjit_module *module, irjit_state **state) {
    return engine_enter(module ? module->engine : NULL, create_state,
                        &(Creation){module, NULL, state});
}

irjit_error *irjit_state_copy(irjit_state *source, irjit_state **state) {
    irjit_module *module = source ? source->module : NULL;
    return engine_enter_deeply(module ? module->engine : NULL, create_state,
                               &(Creation){module, source, state});
}

void irjit_state_destroy(irjit_state *state) {
    irjit_module *module = state ? state->module : NULL;
    if (!state || state == module->state)
        return;
    free_state(state);
    shared_release(module);
}

/* A weight that the host has been shown keeps its memory. */
void irjit_state_reset(irjit_state *state) {
    irjit_module *module = state->module;
    mutex_lock(&state->lock);
    forget_steady_call(state->steady);
    mutex_lock(&module->state_lock);
    for (size_t i = 0; i < module->written.count; i++) {
        const Weight *weight = module->written.items[i];
        irjit_value *value = state_value(state, weight);
        if (!value || !value->tensor || value->is_state)
            continue;
        drop_histories(value);
        tape_note_write(value);
        tensor_copy(value->tensor, weight->value->tensor);
    }
    mutex_unlock(&module->state_lock);
    for (size_t i = 0; i < state->count; i++) {
        irjit_value *value = state->values[i];
        if (value && value->kind == IRJIT_TENSOR && !value->is_state)
            continue;
        irjit_value_destroy(value);
        state->values[i] = NULL;
    }
    stream_globals_destroy(state->globals);
    state->globals = NULL;
    mutex_unlock(&state->lock);
}

/* The weight whose state holds this one; or NULL, if no call has written it. */
static const Weight *written_storage(const Weight *weight) {
    const Weight *base = weight->base;
    const Weight *storage = base ? base : weight;
    return storage->state_number ? storage : NULL;
}

/* A new reference to the weight's part of its storage's value. */
static irjit_value *part_of_storage(const Weight *weight, irjit_value *whole) {
    const Tensor *part = weight->value->tensor;
    if (part == written_storage(weight)->value->tensor)
        return irjit_value_share(whole);
    settle_window(whole);
    return value_of_tensor(
        tensor_view(whole->tensor, part->rank, part->sizes, part->strides, weight_offset(weight)));
}

typedef struct {
    irjit_state *state;
    const char *name;
} Reading;

static irjit_value *read_state(const void *recipe) {
    const Reading *reading = recipe;
    irjit_state *state = reading->state;
    require_pointer(state, "state");
    require_pointer(reading->name, "name");
    irjit_module *module = state->module;
    Guard guards[2];
    mutex_lock_guarded(&guards[0], &state->lock);
    forget_steady_call(state->steady);
    const Weight *tie = module_find_tie(module, reading->name);
    const Weight *weight = map_get_string(&module->weights_by_name, reading->name);
    const Weight *storage = weight ? written_storage(weight) : NULL;
    irjit_value *value = tie ? state_value(state, tie) : weight ? weight->value : NULL;
    if (!value)
        fail_in_file(ERROR_INVALID, module->path,
                     tie ? "no call has given '%s' a value in this state yet"
                         : "there is no weight '%s', and no input of that name is state",
                     reading->name);
    value = !tie && storage ? part_of_storage(weight, weight_in(state, storage))
                            : irjit_value_share(value);
    value_guard(&guards[1], value);
    irjit_value *copy = copy_value(value, false);
    guard_release(&guards[1]);
    guard_release(&guards[0]);
    return copy;
}

irjit_error *irjit_state_get(irjit_state *state, const char *name, irjit_value **value) {
    return value_make(state ? state->module->engine : NULL, read_state, &(Reading){state, name},
                      value);
}

typedef struct {
    irjit_module *module;
    Weight *weight;
} Showing;

/* From now on the host can reach the tensor, so it stays where it is. */
static void show_weight(void *context) {
    const Showing *showing = context;
    irjit_module *module = showing->module;
    Guard locks[2];
    mutex_lock_guarded(&locks[0], &module->state->lock);
    forget_steady_call(module->state->steady);
    mutex_lock_guarded(&locks[1], &module->state_lock);
    irjit_value *whole = weight_in(module->state, written_storage(showing->weight));
    settle_window(whole);
    whole->is_state = false;
    if (!showing->weight->shown)
        showing->weight->shown =
            value_give(module->shared.arena, part_of_storage(showing->weight, whole));
    guard_release(&locks[1]);
    guard_release(&locks[0]);
}

const irjit_value *irjit_module_weight(const irjit_module *module, const char *name) {
    Weight *weight = map_get_string(&module->weights_by_name, name);
    if (!weight || !written_storage(weight))
        return weight ? weight->value : NULL;
    if (!weight->shown)
        irjit_error_destroy(
            engine_enter(module->engine, show_weight, &(Showing){(irjit_module *)module, weight}));
    return weight->shown;
}
