/* An object file has no globals that last. A function may still change some, as when it fills a
 * cache or a scratch buffer, if no later call could tell. To find out, it is evaluated a second
 * time, with whatever the first call's inputs left in the globals made unknown. Equal nodes are
 * shared, so results that do not depend on the change are the very same values. */
#include "evaluator/state/state.h"
#include "frontend/script/state.h"

typedef struct {
    Evaluator *evaluator;
    Object (*evaluate)(Evaluator *evaluator);
    ValueVector results; /* of the first call, and then the contents of its inputs */
    Datum structure;
    VECTOR(Storage *) unknown;
    bool is_hidden;
} Repeat;

static void hide_input(void *context, Object object, bool is_first) {
    Repeat *repeat = context;
    Evaluator *evaluator = repeat->evaluator;
    if ((is_number(object) && !is_constant_number(object)) ||
        (object.kind == OBJECT_STRING && object.details) ||
        (has_sequence(object) && object.sequence->state.rows))
        repeat->is_hidden = false;
    if (!is_first || object.kind != OBJECT_STORAGE)
        return;
    Value *content = object.storage->state.content;
    repeat->is_hidden &= type_constant_sizes(content->type, (int64_t[MAX_RANK]){0});
    if (try_compute(evaluator, content))
        return;
    set_content(evaluator, object.storage,
                block_add_parameter(evaluator->builder.block, content->type));
    PUSH(evaluator->heap, repeat->unknown, object.storage);
}

static void hide_inputs(Repeat *repeat) {
    visit_objects(repeat->evaluator->heap, &(Map){0},
                  evaluator_root(repeat->evaluator, ROOT_VARIABLES), hide_input, repeat);
}

static bool same_structure(const Datum *a, const Datum *b) {
    bool is_same = a->kind == b->kind && a->count == b->count && !a->type == !b->type &&
                   size_equal(a->integer, b->integer) &&
                   object_same(object_real(a->real), object_real(b->real)) &&
                   (a->kind != DATUM_STRING ||
                    object_same(object_string(a->string), object_string(b->string)));
    for (size_t i = 0; is_same && i < a->count; i++)
        is_same = same_structure(&a->items[i], &b->items[i]);
    return is_same;
}

static Datum list_results(Evaluator *evaluator, Object result, size_t input_count,
                          ValueVector *values) {
    Datum structure = datum_from_object(evaluator, evaluator->heap, result, values);
    datum_from_object(evaluator, evaluator->heap, evaluator_root(evaluator, ROOT_TIED), values);
    for (size_t i = 0; i < input_count; i++)
        PUSH(evaluator->heap, *values, evaluator->inputs.items[i].storage->state.content);
    return structure;
}

static void call_again(void *context) {
    Repeat *repeat = context;
    Evaluator *evaluator = repeat->evaluator;
    size_t input_count = evaluator->inputs.count;
    repeat->is_hidden = true;
    hide_inputs(repeat);
    for (size_t i = 0; i < input_count; i++) {
        const InputTensor *input = &evaluator->inputs.items[i];
        for (size_t j = 0; j < repeat->unknown.count; j++)
            repeat->is_hidden &= repeat->unknown.items[j] != input->storage;
        set_content(evaluator, input->storage, input->original);
    }
    if (!repeat->is_hidden)
        return;
    *change_sequence(evaluator, evaluator_root(evaluator, ROOT_RANDOM)) =
        make_stream(evaluator).sequence->state;
    remember_globals(evaluator);
    ValueVector results = {0};
    Datum structure = list_results(evaluator, repeat->evaluate(evaluator), input_count, &results);
    hide_inputs(repeat);
    repeat->is_hidden &= same_structure(&structure, &repeat->structure) &&
                         results.count == repeat->results.count &&
                         !has_changed_globals(evaluator, false);
    for (size_t i = 0; repeat->is_hidden && i < results.count; i++)
        repeat->is_hidden = results.items[i] == repeat->results.items[i];
}

static bool is_hidden(Evaluator *evaluator, Object (*evaluate)(Evaluator *evaluator),
                      Object result) {
    Repeat repeat = {.evaluator = evaluator, .evaluate = evaluate};
    repeat.structure = list_results(evaluator, result, evaluator->inputs.count, &repeat.results);
    Node *scratch = build_node(&evaluator->builder, PRIM_If, NULL, 0);
    Speculation speculation;
    Error *error = speculate(evaluator, &speculation, node_add_block(scratch), call_again, &repeat);
    node_destroy(scratch);
    if (error && !is_recoverable(error))
        fail_with(error);
    error_destroy(error);
    return !error && repeat.is_hidden;
}

void refuse_changed_globals(Evaluator *evaluator, Object (*evaluate)(Evaluator *evaluator),
                            Object result) {
    if (is_ahead_of_time(evaluator) && !evaluator->mode.call->self &&
        is_hidden(evaluator, evaluate, result))
        return;
    const char *name = evaluator->mode.call->needs->changed;
    if (!name || is_state(name))
        fail(ERROR_DYNAMIC, "this function changes a global, which later calls would see");
    fail(ERROR_DYNAMIC, "this function changes the global '%s', which later calls would see", name);
}
