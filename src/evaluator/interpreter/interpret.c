/* The evaluator as the interpreter: values in, values out. */
#include "evaluator/state/state.h"

typedef struct {
    Evaluator *evaluator;
    Interpretation *out;
    ValueVector values; /* of the result */
    Map borrowed_buffers;
} Session;

/* The data of a computed value, in memory that nothing else can change. */
static Tensor *own_data(Session *session, Value *value) {
    Evaluator *evaluator = session->evaluator;
    Tensor *data = try_compute(evaluator, value);
    bool is_shared = map_get(&session->borrowed_buffers, data->buffer) ||
                     !tensor_is_contiguous(data) || atomic_load(&data->references) > 1 ||
                     atomic_load(&data->buffer->references) > 1 || value_op(value) == PRIM_constant;
    map_put(evaluator->arena, &session->borrowed_buffers, data->buffer, data);
    return tensor_give(evaluator->arena, is_shared ? tensor_clone(data) : tensor_retain(data));
}

static void fill_result(Session *session, Datum *datum, Value *const *values) {
    if (datum->type) {
        datum->tensor = own_data(session, values[datum->slot]);
        datum->type = NULL;
    }
    for (size_t i = 0; i < datum->count; i++)
        fill_result(session, &datum->items[i], values);
}

static void keep_globals(Evaluator *evaluator, bool or_elements) {
    const Interpreter *interpreter = evaluator->mode.interpreter;
    if (has_changed_globals(evaluator, or_elements))
        interpreter->keep_globals(interpreter->context,
                                  take_snapshot(evaluator, evaluator->mode.call->globals, true));
}

static void evaluate_result(void *context) {
    Session *session = context;
    session->out->result =
        evaluate_call(session->evaluator, session->evaluator->arena, &session->values);
}

/* What a call changed before it raised lasts. */
static void evaluate_or_keep(Session *session) {
    Evaluator *evaluator = session->evaluator;
    Error *error = attempt(evaluate_result, session);
    if (!error)
        return;
    Guard guard;
    guard_push(&guard, error_release, error);
    if (error->kind == ERROR_INVALID) {
        evaluator_unwind(evaluator);
        keep_globals(evaluator, true);
    }
    guard_dismiss(&guard);
    fail_with(error);
}

static void run_call(void *context) {
    Session *session = context;
    Evaluator *evaluator = session->evaluator;
    Interpretation *out = session->out;
    Arena *arena = evaluator->arena;
    evaluate_or_keep(session);
    ValueVector values = session->values;
    out->random = random_use(evaluator);
    size_t result_count = values.count;
    VECTOR(const InputTensor *) written = {0};
    for (size_t i = 0; i < evaluator->inputs.count; i++) {
        const InputTensor *input = &evaluator->inputs.items[i];
        map_put(arena, &session->borrowed_buffers, input->data->buffer, input->data);
        if (!input_is_written(evaluator, input))
            continue;
        PUSH(arena, written, input);
        PUSH(arena, values, input->storage->state.content);
    }
    compute_all(evaluator, values.items, values.count, NULL);
    fill_result(session, &out->result, values.items);
    /* A new content may be a view of another argument, so all are read before any is written. */
    Tensor **contents = NEW_ARRAY(arena, Tensor *, written.count);
    const Interpreter *interpreter = evaluator->mode.interpreter;
    for (size_t i = 0; i < written.count; i++) {
        contents[i] = own_data(session, values.items[result_count + i]);
        if (interpreter->before_write)
            interpreter->before_write(interpreter->context, written.items[i]->data);
    }
    keep_globals(evaluator, false);
    for (size_t i = 0; i < written.count; i++)
        tensor_copy(tensor_as_real(written.items[i]->data), contents[i]);
    if (!is_recorded(evaluator))
        return;
    Graph *trace = out->trace = evaluator->graph;
    for (size_t i = 0; i < values.count; i++)
        block_add_result(trace->body, values.items[i]);
    for (size_t i = 0; i < written.count; i++)
        PUSH(trace->arena, trace->updates,
             (Update){written.items[i]->original->index, result_count + i});
    out->operands = NEW_ARRAY(arena, Tensor *, trace->body->parameter_count);
    for (size_t i = 0; i < evaluator->inputs.count; i++)
        if (!evaluator->inputs.items[i].is_weight)
            out->operands[evaluator->inputs.items[i].original->index] =
                evaluator->inputs.items[i].data;
}

void interpret(Arena *arena, const Call *call, const Interpreter *interpreter,
               Interpretation *out) {
    *out = (Interpretation){0};
    Session session = {.evaluator = interpreter_create(arena, call, interpreter), .out = out};
    Error *error = attempt(run_call, &session);
    if (error)
        fail_with(debug_locate(error, session.evaluator->builder.debug));
}
