#include "runtime/autograd/record.h"

#include <string.h>

#include "runtime/api/engine.h"

SavedState *state_create(size_t count, size_t variable_count, int64_t seed) {
    SavedState *state = memory_allocate_zeroed(sizeof(SavedState) + count * sizeof(SavedTensor) +
                                               variable_count * sizeof(int64_t));
    *state = (SavedState){seed, variable_count, (int64_t *)(state->saved + count), count};
    return state;
}

void state_save(SavedState *state, size_t index, Tensor *tensor) {
    Tensor *kept = tensor->buffer->is_transient ? tensor_clone(tensor) : tensor_retain(tensor);
    tensor_release(state->saved[index].tensor);
    state->saved[index] = (SavedTensor){kept, kept->buffer->version};
}

SavedState *state_copy(const SavedState *state) {
    SavedState *copy = state_create(state->count, state->variable_count, state->seed);
    memcpy(copy->variables, state->variables, state->variable_count * sizeof(int64_t));
    for (size_t i = 0; i < state->count; i++) {
        copy->saved[i] = state->saved[i];
        tensor_retain(copy->saved[i].tensor);
    }
    return copy;
}

void state_destroy(void *resource) {
    SavedState *state = resource;
    for (size_t i = 0; state && i < state->count; i++)
        tensor_release(state->saved[i].tensor);
    memory_free(state);
}

Record *record_create(RecordKind kind, size_t source_count) {
    Record *record = memory_allocate_zeroed(sizeof(Record) + source_count * sizeof(TapeEdge));
    atomic_init(&record->references, 1);
    pthread_mutex_init(&record->lock, NULL);
    record->kind = kind;
    record->output_count = 1;
    record->source_count = source_count;
    return record;
}

TapeEdge edge_retain(TapeEdge edge) {
    if (edge.record)
        atomic_fetch_add_explicit(&edge.record->references, 1, memory_order_relaxed);
    return edge;
}

void record_set_source(Record *record, size_t index, TapeEdge source) {
    record->sources[index] = edge_retain(source);
    if (source.record && source.record->depth >= record->depth)
        record->depth = source.record->depth + 1;
}

/* Returns the list of dead records, with this one in front if that was its last reference. */
static Record *drop_reference(Record *record, Record *dead) {
    if (!record || atomic_fetch_sub_explicit(&record->references, 1, memory_order_acq_rel) != 1)
        return dead;
    record->next_dead = dead;
    return record;
}

/* No recursion: a simulation's history may be millions of records long. */
void record_release(void *record) {
    for (Record *dead = drop_reference(record, NULL), *next; dead; dead = next) {
        next = dead->next_dead;
        for (size_t i = 0; i < dead->source_count; i++)
            next = drop_reference(dead->sources[i].record, next);
        state_destroy(dead->state);
        shared_release(dead->owner);
        shared_release(dead->module);
        pthread_mutex_destroy(&dead->lock);
        memory_free(dead);
    }
}

TapeEdge edge_of(const irjit_value *value) {
    return value ? value->history : (TapeEdge){0};
}

static void drop_gradient(Record *leaf, bool abandons) {
    mutex_lock(&leaf->lock);
    irjit_value *gradient = leaf->gradient;
    leaf->gradient = NULL;
    leaf->is_abandoned |= abandons;
    mutex_unlock(&leaf->lock);
    irjit_value_destroy(gradient);
}

/* A leaf's gradient goes with its value. After create_graph it refers back to the leaf's record,
 * and so would keep itself alive. */
void value_drop_history(irjit_value *value) {
    Record *record = value->history.record;
    if (record && record->kind == RECORD_LEAF)
        drop_gradient(record, true);
    record_release(record);
    value->history = (TapeEdge){0};
}

void tape_note_write(irjit_value *value) {
    atomic_fetch_add_explicit(&value->tensor->buffer->version, 1, memory_order_relaxed);
}

void irjit_tensor_note_write(irjit_value *tensor) {
    if (tensor && tensor->kind == IRJIT_TENSOR)
        tape_note_write(tensor);
}

void irjit_tensor_set_transient(irjit_value *tensor) {
    if (tensor && tensor->kind == IRJIT_TENSOR && !tensor->read_only)
        tensor->tensor->buffer->is_transient = true;
}

static void detach(void *value) {
    value_require_tensor(value, "tensor");
    value_drop_history(value);
}

static void require_gradient(void *context) {
    irjit_value *value = context;
    const Tensor *tensor = value_require_tensor(value, "tensor");
    if (!dtype_is_float(dtype_of_part(tensor->dtype)))
        fail(ERROR_INVALID, "only a float tensor can require a gradient, and this one is %s",
             dtype_name(tensor->dtype));
    if (value->history.record)
        return;
    value->history = (TapeEdge){record_create(RECORD_LEAF, 0), 0};
    value->history.record->is_complex = dtype_is_complex(tensor->dtype);
}

irjit_error *irjit_tensor_set_requires_grad(irjit_value *tensor, bool requires_grad) {
    return engine_enter(NULL, requires_grad ? require_gradient : detach, tensor);
}

bool irjit_tensor_requires_grad(const irjit_value *tensor) {
    return edge_of(tensor).record != NULL;
}

irjit_value *irjit_tensor_grad(const irjit_value *tensor) {
    Record *record = edge_of(tensor).record;
    if (!record)
        return NULL;
    mutex_lock(&record->lock);
    irjit_value *gradient = irjit_value_share(record->gradient);
    mutex_unlock(&record->lock);
    return gradient;
}

void irjit_tensor_clear_grad(irjit_value *tensor) {
    Record *record = edge_of(tensor).record;
    if (record)
        drop_gradient(record, false);
}
