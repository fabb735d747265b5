/* Evaluating a block that may not run. The first change to an older storage or sequence saves its
 * state in a journal, and swapping the two states undoes or redoes the block's changes. */
#include "evaluator/value/value.h"

static bool must_save(const Speculation *speculation, uint32_t birth, uint32_t saved_in) {
    return speculation && birth < speculation->serial && saved_in != speculation->serial;
}

StorageState *change_storage(Evaluator *evaluator, Storage *storage) {
    Speculation *speculation = evaluator->speculation;
    if (must_save(speculation, storage->birth, storage->state.saved_in)) {
        PUSH(evaluator->heap, speculation->changes,
             (JournalEntry){.object = {.kind = OBJECT_STORAGE, .storage = storage},
                            .storage = storage->state});
        storage->state.saved_in = speculation->serial;
    }
    return &storage->state;
}

SequenceState *save_sequence(Evaluator *evaluator, Object sequence) {
    Speculation *speculation = evaluator->speculation;
    SequenceState *state = &sequence.sequence->state;
    if (must_save(speculation, sequence.sequence->birth, state->saved_in)) {
        PUSH(evaluator->heap, speculation->changes,
             (JournalEntry){.object = sequence, .sequence = *state});
        state->items = COPY_ARRAY(evaluator->heap, Object, state->items, state->count);
        state->capacity = state->count;
        state->saved_in = speculation->serial;
    }
    return state;
}

SequenceState *change_sequence(Evaluator *evaluator, Object sequence) {
    if (sequence.sequence->state.is_frozen && is_interpreting(evaluator))
        fail(ERROR_UNSUPPORTED,
             "changing an argument or a result of a cached function, or what the ctx of an "
             "autograd.Function holds, is not supported");
    if (sequence.sequence->state.is_frozen)
        fail(ERROR_DYNAMIC, "which %s this changes depends on data",
             object_describe(evaluator, sequence));
    return save_sequence(evaluator, sequence);
}

void toggle_changes(void *context) {
    Speculation *speculation = context;
    for (size_t i = 0; i < speculation->changes.count; i++) {
        JournalEntry *change = &speculation->changes.items[i];
        JournalEntry saved = *change;
        if (saved.object.kind == OBJECT_STORAGE) {
            change->storage = saved.object.storage->state;
            saved.object.storage->state = saved.storage;
        } else {
            change->sequence = saved.object.sequence->state;
            saved.object.sequence->state = saved.sequence;
        }
    }
}

typedef struct {
    const Evaluator *evaluator;
    void (*body)(void *context);
    void *context;
} Path;

static void follow_path(void *context) {
    const Path *path = context;
    bool tracked = path->evaluator->builder.tracks_gradients;
    path->body(path->context);
    if (path->evaluator->builder.tracks_gradients != tracked)
        fail(ERROR_DYNAMIC, "whether gradients are enabled depends on data");
}

Error *speculate(Evaluator *evaluator, Speculation *speculation, Block *block,
                 void (*body)(void *context), void *context) {
    const Builder builder = evaluator->builder;
    Activation *activation = evaluator->activation;
    const Node *node = activation ? activation->node : NULL;
    int call_depth = evaluator->call_depth;
    int block_depth = evaluator->block_depth;
    int pins = evaluator->pins;
    int inference = evaluator->inference;
    size_t fact_count = evaluator->facts.count;

    *speculation = (Speculation){.outer = evaluator->speculation, .serial = ++evaluator->clock};
    evaluator->speculation = speculation;
    evaluator->builder.block = block;
    evaluator->builder.before = NULL;
    evaluator->raised = (Object){0};
    Error *error = attempt(follow_path, &(Path){evaluator, body, context});
    speculation->failed_at = evaluator->builder.debug;
    speculation->raised = evaluator->raised;
    toggle_changes(speculation);

    evaluator->raised = (Object){0};
    evaluator->speculation = speculation->outer;
    evaluator->builder = builder;
    evaluator->activation = activation;
    if (activation)
        activation->node = node;
    evaluator->call_depth = call_depth;
    evaluator->block_depth = block_depth;
    evaluator->pins = pins;
    evaluator->inference = inference;
    evaluator->facts.count = fact_count;
    return error;
}

void sequence_append(Evaluator *evaluator, Object sequence, Object item) {
    SequenceState *state = change_sequence(evaluator, sequence);
    if (state->count >= MAX_LIST_LENGTH)
        fail(ERROR_LIMIT, "a list passes the limit of %d items", MAX_LIST_LENGTH);
    PUSH(evaluator->objects, *state, item);
}

void make_read_only(Evaluator *evaluator, Storage *storage) {
    if (!storage->state.is_read_only)
        change_storage(evaluator, storage)->is_read_only = true;
}

void freeze_object(Evaluator *evaluator, Object object) {
    if (object.kind == OBJECT_STORAGE)
        make_read_only(evaluator, object.storage);
    else if (has_sequence(object) && !object.sequence->state.is_frozen)
        save_sequence(evaluator, object)->is_frozen = true;
}
