/* Closures. One holds the values that its body uses from outside, as they were when it was made. A
 * variable that changes after that is a cell, so the closure shares it. */
#include "evaluator/control/control.h"

static ValueVector captures_of(Evaluator *evaluator, const Node *closure) {
    ValueSet *captures = map_get(&evaluator->captures, closure);
    if (!captures) {
        captures = NEW(evaluator->arena, ValueSet);
        captures->arena = evaluator->arena;
        node_visit_operands(closure, value_set_add, captures);
        map_put(evaluator->arena, &evaluator->captures, closure, captures);
    }
    return captures->values;
}

Object make_closure(Evaluator *evaluator, const Node *node) {
    if (node->block_count != 1)
        fail(ERROR_INVALID, "prim::Closure needs one block");
    ValueVector captured = captures_of(evaluator, node);
    Sequence *held =
        make_sequence(evaluator, OBJECT_TUPLE, NULL, node->input_count + captured.count).sequence;
    for (size_t i = 0; i < held->state.count; i++)
        held->state.items[i] =
            *slot_of(evaluator, i < node->input_count ? node->inputs[i]
                                                      : captured.items[i - node->input_count]);
    return make_callable(
        evaluator,
        (Callable){.function = evaluator->activation->function, .closure = node, .held = held});
}

Object call_closure(Evaluator *evaluator, const Callable *callable, const Arguments *arguments) {
    const Node *node = callable->closure;
    const Block *body = node->blocks[0];
    size_t count = body->parameter_count;
    size_t variadic = node_find(node, ATTR_axis) ? (size_t)node_int(node, ATTR_axis) : SIZE_MAX;
    size_t named = count - (count && node_find(node, ATTR_gathers_keywords));
    Parameter *declared = NEW_ARRAY(evaluator->heap, Parameter, count);
    for (size_t i = 0; i < count; i++)
        declared[i] =
            (Parameter){.name = body->parameters[i]->name ? body->parameters[i]->name : "",
                        .type = type_of_kind(TYPE_ANY),
                        .default_value = i + node->input_count >= named ? node->graph : NULL,
                        .keyword_only = i > variadic,
                        .variadic = i == variadic && i < named,
                        .gathers_keywords = i == named};
    Object *parameters = NEW_ARRAY(evaluator->heap, Object, count);
    Text reason = {.arena = evaluator->heap};
    Function signature = {.parameters = declared, .parameter_count = count};
    if (!bind_arguments(evaluator, &signature, arguments, false, parameters, &reason))
        fail(ERROR_INVALID, "cannot call the function: %s", text_string(&reason));
    ValueVector captured = captures_of(evaluator, node);
    const SequenceState *held = &callable->held->state;
    if (held->count != node->input_count + captured.count)
        fail(ERROR_INVALID, "the graph of this closure was edited after the closure was made");
    Activation *activation = acquire_activation(evaluator, callable->function, node->graph);
    for (size_t i = 0; i < captured.count; i++)
        activation->slots[captured.items[i]->id] = held->items[node->input_count + i];
    for (size_t i = 0; i < count; i++)
        activation->slots[body->parameters[i]->id] =
            parameters[i].kind || !declared[i].default_value
                ? parameters[i]
                : held->items[i + node->input_count - named];
    return run_activation(evaluator, activation, body);
}
