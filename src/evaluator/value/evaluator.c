/* The evaluator's mode, and its calls from C into scripts. */
#include "evaluator/value/value.h"

void evaluator_use_graph(Evaluator *evaluator, Graph *graph) {
    evaluator->graph = graph;
    evaluator->heap = graph->arena;
    evaluator->objects = evaluator->mode.specialization ? evaluator->arena : graph->arena;
    evaluator->builder.block = graph->body;
    evaluator->builder.shared = &evaluator->shared_nodes;
    evaluator->shared_nodes = evaluator->elements = evaluator->bound_values = (Map){0};
    evaluator->infos = (__typeof__(evaluator->infos)){0};
    evaluator->facts = (__typeof__(evaluator->facts)){0};
    evaluator->choices = (__typeof__(evaluator->choices)){0};
    evaluator->given_links = (__typeof__(evaluator->given_links)){0};
    evaluator->raised = (Object){0};
    evaluator->held_bytes = 0;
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

bool is_interpreting(const Evaluator *evaluator) {
    return evaluator->mode.interpreter && !evaluator->speculation;
}

bool is_ahead_of_time(const Evaluator *evaluator) {
    return evaluator->mode.call && evaluator->mode.call->is_ahead_of_time;
}

bool may_branch_natively(const Evaluator *evaluator) {
    return evaluator->mode.specialization || evaluator->speculation;
}

bool has_fallback(const Evaluator *evaluator) {
    return evaluator->mode.call && !is_interpreting(evaluator) && !is_ahead_of_time(evaluator);
}

bool is_recorded(const Evaluator *evaluator) {
    for (size_t i = 0; i < evaluator->inputs.count; i++) {
        const Value *original = evaluator->inputs.items[i].original;
        if (original->requires_grad && !original->node)
            return true;
    }
    return false;
}

InputTensor *input_with(const Evaluator *evaluator, const Storage *storage) {
    for (size_t i = 0; i < evaluator->inputs.count; i++)
        if (evaluator->inputs.items[i].storage == storage)
            return &evaluator->inputs.items[i];
    return NULL;
}

void poll_cancellation(const Evaluator *evaluator) {
    if (evaluator->mode.call && evaluator->mode.call->cancel &&
        atomic_load(evaluator->mode.call->cancel))
        fail(ERROR_CANCELLED, "the call was cancelled");
}

const Overload *find_overloads(Evaluator *evaluator, Symbol op) {
    static const Overload none;
    const Overload *found = map_get_number(&evaluator->overloads, op);
    if (!found) {
        found = registry_find(evaluator->registry, op);
        map_put_number(evaluator->arena, &evaluator->overloads, op, found ? found : &none);
    }
    return found == &none ? NULL : found;
}

Object call_pinned_operator(Evaluator *evaluator, Symbol op, const Arguments *arguments) {
    evaluator->pins++;
    Object result = evaluator->hooks->call_operator(evaluator, op, arguments);
    evaluator->pins--;
    return result;
}

Object call_named(Evaluator *evaluator, const char *op, const Object *items, size_t count) {
    return call_pinned_operator(evaluator, symbol_intern(op),
                                &(Arguments){.items = items, .count = count});
}

Object call_pinned_object(Evaluator *evaluator, Object callee, const Object *items, size_t count) {
    evaluator->pins++;
    Object result = evaluator->hooks->call_object(evaluator, callee,
                                                  &(Arguments){.items = items, .count = count});
    evaluator->pins--;
    return result;
}

Object call_method(Evaluator *evaluator, const Function *method, const Object *items,
                   size_t count) {
    Object callee = {.kind = OBJECT_FUNCTION, .callable = &(Callable){.function = method}};
    return call_pinned_object(evaluator, callee, items, count);
}
