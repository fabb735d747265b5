/* Calls of operators that bring a host's kernel, or a derivative of their own. */
#include "evaluator/control/control.h"

static bool any_requires_grad(Object object, int depth) {
    if (object.kind == OBJECT_TENSOR)
        return tensor_requires_grad(object);
    if ((!is_list_or_tuple(object) && object.kind != OBJECT_COMPLEX) || depth > MAX_NESTING)
        return false;
    const SequenceState *state = &object.sequence->state;
    for (size_t i = 0; i < state->count; i++)
        if (any_requires_grad(state->items[i], depth + 1))
            return true;
    return state->rows && state->rows->requires_grad;
}

/* The tensors of a result, which is one or a sequence of them; or else its numbers too. */
static void collect_values(Evaluator *evaluator, Object object, bool takes_numbers,
                           ValueVector *values) {
    object = option_as_code(evaluator, object);
    if (object.kind == OBJECT_TENSOR || (takes_numbers && is_number(object)))
        PUSH(evaluator->heap, *values, natural_value(evaluator, object));
    for (size_t part = 0; !takes_numbers && is_complex_tensor(object) && part < PART_COUNT; part++)
        collect_values(evaluator, complex_part(object, part), false, values);
    ObjectVector items = is_list_or_tuple(object) ? items_of(evaluator, object) : (ObjectVector){0};
    for (size_t i = 0; i < items.count; i++)
        if (!has_sequence(items.items[i]) || is_complex_tensor(items.items[i]))
            collect_values(evaluator, items.items[i], takes_numbers, values);
}

static Object with_values(Evaluator *evaluator, Object result, Value *const *values) {
    if (result.kind == OBJECT_TENSOR)
        return make_tensor(evaluator, *values);
    if (result.kind == OBJECT_COMPLEX) {
        Object parts[] = {make_tensor(evaluator, values[0]), make_tensor(evaluator, values[1])};
        return make_sequence(evaluator, OBJECT_COMPLEX, parts, PART_COUNT);
    }
    ObjectVector items = items_of(evaluator, result);
    Object copy = make_sequence(evaluator, result.kind, items.items, items.count);
    copy.sequence->class_name = result.sequence->class_name;
    copy.sequence->fields = result.sequence->fields;
    for (size_t i = 0; i < items.count; i++)
        if (is_any_tensor(items.items[i])) {
            copy.sequence->state.items[i] = with_values(evaluator, items.items[i], values);
            values += is_complex_tensor(items.items[i]) ? PART_COUNT : 1;
        }
    return copy;
}

static uint64_t find_real_parts(Evaluator *evaluator, Object result) {
    ObjectVector items =
        is_any_tensor(result) ? (ObjectVector){&result, 1, 1} : items_of(evaluator, result);
    uint64_t parts = 0;
    for (size_t i = items.count; i-- > 0;)
        parts = is_complex_tensor(items.items[i]) ? parts << PART_COUNT | 1
                                                  : parts << is_any_tensor(items.items[i]);
    return parts;
}

/* Replaces the body's results, which give the types and the derivative, by those of the kernel. */
static void call_kernel(Evaluator *evaluator, const HostKernel *kernel, ValueVector inputs,
                        ValueVector results) {
    Node *node = build_node(&evaluator->builder, PRIM_host_call, inputs.items, inputs.count);
    node_set(node, attribute_pointer(ATTR_kernel, kernel));
    for (size_t i = 0; i < results.count; i++)
        node_add_output(node, results.items[i]->type);
    for (size_t i = 0; i < results.count; i++)
        results.items[i] =
            results.items[i]->requires_grad
                ? pass_gradient(&evaluator->builder, node->outputs[i], results.items[i])
                : node->outputs[i];
}

Object invoke_wrapped(Evaluator *evaluator, const Overload *overload, const Object *parameters) {
    const Function *function = overload->function;
    Builder *builder = &evaluator->builder;
    bool needs_rule = false;
    for (size_t i = 0;
         function->derivative && builder->tracks_gradients && i < function->parameter_count; i++)
        needs_rule |= any_requires_grad(parameters[i], 0);
    if (!needs_rule && !overload->kernel)
        return invoke(evaluator, function, parameters);

    ValueVector inputs = {0};
    for (size_t i = 0; overload->kernel && i < function->parameter_count; i++)
        collect_values(evaluator, parameters[i], true, &inputs);
    CustomRule *rule = NEW(evaluator->heap, CustomRule);
    ValueVector arguments = {0};
    if (needs_rule)
        rule->arguments = datum_from_object(
            evaluator, evaluator->heap,
            make_sequence(evaluator, OBJECT_TUPLE, parameters, function->parameter_count),
            &arguments);
    bool tracks = builder->tracks_gradients;
    builder->tracks_gradients = tracks && !needs_rule;
    Object result = invoke(evaluator, function, parameters);
    builder->tracks_gradients = tracks;
    ValueVector results = {0};
    collect_values(evaluator, result, false, &results);
    if (!results.count)
        return result;
    if (overload->kernel)
        call_kernel(evaluator, overload->kernel, inputs, results);
    if (!needs_rule)
        return with_values(evaluator, result, results.items);
    rule->op = function->derivative;
    rule->gives_tuple = !is_any_tensor(result);
    rule->real_parts = find_real_parts(evaluator, result);
    return with_values(evaluator, result,
                       build_custom_gradient(builder, rule, results, arguments)->outputs);
}
