#include "evaluator/caller.h"
#include "evaluator/python/random.h"
#include "evaluator/python/variables.h"
#include "evaluator/value/options.h"

void evaluator_use_graph(Evaluator *evaluator, Graph *graph) {
    evaluator->graph = graph;
    evaluator->heap = graph->arena;
    evaluator->builder.block = graph->body;
    evaluator->builder.shared = &evaluator->shared_nodes;
    evaluator->shared_nodes = evaluator->elements = evaluator->bound_values = (Map){0};
    evaluator->notes = (__typeof__(evaluator->notes)){0};
    evaluator->facts = (__typeof__(evaluator->facts)){0};
    evaluator->choices = (__typeof__(evaluator->choices)){0};
    evaluator->given_links = (__typeof__(evaluator->given_links)){0};
    evaluator->raised = (Object){0};
    evaluator->held_bytes = 0;
}

Evaluator *evaluator_create(Arena *arena, Registry *registry, Graph *graph) {
    Evaluator *evaluator = NEW(arena, Evaluator);
    evaluator->arena = arena;
    evaluator->registry = registry;
    evaluator->builder.tracks_gradients = true;
    evaluator_use_graph(evaluator, graph);
    Object roots[ROOT_COUNT] = {
        [ROOT_GLOBALS] = make_sequence(evaluator, OBJECT_DICT, NULL, 0),
        [ROOT_WEIGHTS] = make_sequence(evaluator, OBJECT_LIST, NULL, 0),
        [ROOT_TAPS] = make_sequence(evaluator, OBJECT_LIST, NULL, 0),
        [ROOT_LEAVES] = make_sequence(evaluator, OBJECT_LIST, NULL, 0),
        [ROOT_RANDOM] = make_stream(evaluator),
        [ROOT_VARIABLES] = make_sequence(evaluator, OBJECT_LIST, NULL, 0),
        [ROOT_LOADED] = make_sequence(evaluator, OBJECT_LIST, NULL, 0),
        [ROOT_CALLER] = make_sequence(evaluator, OBJECT_LIST, NULL, 0),
    };
    evaluator->roots = make_sequence(evaluator, OBJECT_TUPLE, roots, ROOT_COUNT);
    return evaluator;
}

static DerivativeRules open_rules(Arena *arena, Registry *registry, Graph *graph) {
    Evaluator *evaluator = evaluator_create(arena, registry, graph);
    /* The caller edits the graph between rules, which sharing could not follow. */
    evaluator->builder.shared = NULL;
    return (DerivativeRules){&evaluator->builder, apply_derivative_rule, evaluator};
}

RuleSource library_rules(Registry *registry) {
    return (RuleSource){open_rules, registry};
}

void evaluate_located(Evaluator *evaluator, void (*body)(void *context), void *context) {
    Error *error = attempt(body, context);
    if (error)
        fail_with(debug_locate(error, evaluator->builder.debug));
}

void evaluator_unwind(Evaluator *evaluator) {
    evaluator->activation = NULL;
    evaluator->call_depth = evaluator->block_depth = evaluator->pins = 0;
    evaluator->builder.block = evaluator->graph->body;
    evaluator->builder.before = NULL;
}

bool follows_python(const Evaluator *evaluator) {
    const Function *function = evaluator->activation ? evaluator->activation->function : NULL;
    return function && function->is_eager && (!function->is_library || function->is_python_builtin);
}

bool is_in_library(const Evaluator *evaluator) {
    return !evaluator->activation || evaluator->activation->function->is_library;
}

bool has_fallback(const Evaluator *evaluator) {
    return evaluator->interpreter ? evaluator->speculation != NULL
                                  : evaluator->call && !evaluator->call->is_ahead_of_time;
}

void poll_cancellation(const Evaluator *evaluator) {
    if (evaluator->call && evaluator->call->cancel && atomic_load(evaluator->call->cancel))
        fail(ERROR_CANCELLED, "the call was cancelled");
}

static Object result_with_taps(Evaluator *evaluator) {
    const Call *call = evaluator->call;
    const Function *function = call->function;
    evaluator->builder.debug = function->debug;
    Object *parameters = NEW_ARRAY(evaluator->heap, Object, function->parameter_count);
    for (size_t i = 0; i < function->parameter_count; i++) {
        parameters[i] = argument_object(evaluator, &call->arguments[i]);
        parameters[i] = option_as_declared(evaluator, parameters[i], function->parameters[i].type);
        if (function->parameters[i].type->kind == TYPE_FLOAT && is_integral(parameters[i]))
            parameters[i] = as_float(evaluator, parameters[i]);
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
    Object result = invoke(evaluator, function, parameters);
    evaluator->builder.debug = function->debug;
    if (call->tap_count) {
        SequenceState *taps = &evaluator_root(evaluator, ROOT_TAPS).sequence->state;
        taps->items[0] = result;
        result = make_sequence(evaluator, OBJECT_TUPLE, taps->items, taps->count);
    }
    return call->caller ? report_to_caller(evaluator, result) : result;
}

Datum evaluate_call(Evaluator *evaluator, Arena *arena, ValueVector *values) {
    Object result = result_with_taps(evaluator);
    Datum pair[2] = {datum_from_object(evaluator, arena, result, values)};
    if (evaluator->specialization && has_changed_globals(evaluator, false))
        refuse_changed_globals(evaluator, result_with_taps, result);
    if (!evaluator->call->self)
        return pair[0];
    Object changes = keep_state(evaluator);
    if (!evaluator->call->changes)
        return pair[0];
    pair[1] = datum_from_object(evaluator, arena, changes, values);
    return (Datum){.kind = DATUM_TUPLE, .items = COPY_ARRAY(arena, Datum, pair, 2), .count = 2};
}
