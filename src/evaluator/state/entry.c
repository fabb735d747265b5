/* One call from the host: its arguments and state go in, and its result comes out. */
#include "evaluator/state/state.h"

static Object result_with_taps(Evaluator *evaluator) {
    const Call *call = evaluator->mode.call;
    const Function *function = call->function;
    evaluator->builder.debug = function->debug;
    Object *parameters = NEW_ARRAY(evaluator->heap, Object, function->parameter_count);
    for (size_t i = 0; i < function->parameter_count; i++) {
        parameters[i] = argument_object(evaluator, &call->arguments[i]);
        parameters[i] = option_as_declared(evaluator, parameters[i], function->parameters[i].type);
        if (function->parameters[i].type->kind == TYPE_FLOAT && is_integral(parameters[i]))
            parameters[i] = as_float(evaluator, parameters[i]);
        if (function->parameters[i].type->kind == TYPE_COMPLEX && is_complex_tensor(parameters[i]))
            parameters[i] = call_named(evaluator, "aten::item", &parameters[i], 1);
    }
    for (size_t i = 0; i < call->weight_count; i++)
        sequence_append(evaluator, evaluator_root(evaluator, ROOT_WEIGHTS),
                        argument_object(evaluator, &call->weights[i].argument));
    if (call->self)
        load_state(evaluator);
    for (size_t i = 0; i <= call->tap_count; i++)
        sequence_append(evaluator, evaluator_root(evaluator, ROOT_TAPS), object_none());
    if (call->caller)
        meet_caller(evaluator, parameters);
    if (call->globals && !evaluator->globals_fingerprint)
        load_globals(evaluator);
    Object derivatives = {0};
    Object result = call->derivatives ? invoke_with_derivatives(evaluator, parameters, &derivatives)
                                      : invoke(evaluator, function, parameters);
    evaluator->builder.debug = function->debug;
    if (call->tie_count && !call->derivatives)
        result = take_tied_outputs(evaluator, result);
    if (call->tap_count || call->derivatives) {
        SequenceState *taps = &evaluator_root(evaluator, ROOT_TAPS).sequence->state;
        taps->items[0] = result;
        result = make_sequence(evaluator, OBJECT_TUPLE, taps->items, call->tap_count + 1);
        if (call->derivatives)
            sequence_append(evaluator, result, derivatives);
    }
    return call->caller ? report_to_caller(evaluator, result) : result;
}

/* The tied outputs are read first, since keeping the module's state overwrites weights. */
Datum evaluate_call(Evaluator *evaluator, Arena *arena, ValueVector *values) {
    const Call *call = evaluator->mode.call;
    Object result = result_with_taps(evaluator);
    Datum pair[2] = {result_from_object(evaluator, arena, result, values), {.kind = DATUM_TUPLE}};
    pair[1].count = (call->changes != NULL) + call->tie_count;
    pair[1].items = NEW_ARRAY(arena, Datum, pair[1].count);
    for (size_t i = 0; i < call->tie_count; i++)
        pair[1].items[(call->changes != NULL) + i] = result_from_object(
            evaluator, arena, evaluator_root(evaluator, ROOT_TIED).sequence->state.items[i],
            values);
    if (evaluator->mode.specialization && has_changed_globals(evaluator, false))
        refuse_changed_globals(evaluator, result_with_taps, result);
    Object changes = call->self ? keep_state(evaluator) : object_none();
    if (call->changes)
        pair[1].items[0] = result_from_object(evaluator, arena, changes, values);
    if (!call_carries_state(call))
        return pair[0];
    return (Datum){.kind = DATUM_TUPLE, .items = COPY_ARRAY(arena, Datum, pair, 2), .count = 2};
}
