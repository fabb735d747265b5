/* Derivative rules, which are library functions, and the operators that bring their own. */
#include "evaluator/tensor/aliases.h"
#include "evaluator/value/options.h"

static bool any_requires_grad(Object object, int depth) {
    if (object.kind == OBJECT_TENSOR)
        return tensor_requires_grad(object);
    if (!is_list_or_tuple(object) || depth > MAX_NESTING)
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
    ObjectVector items = is_list_or_tuple(object) ? items_of(evaluator, object) : (ObjectVector){0};
    for (size_t i = 0; i < items.count; i++)
        if (!has_sequence(items.items[i]))
            collect_values(evaluator, items.items[i], takes_numbers, values);
}

static Object with_values(Evaluator *evaluator, Object result, Value *const *values) {
    if (result.kind == OBJECT_TENSOR)
        return make_tensor(evaluator, *values);
    ObjectVector items = items_of(evaluator, result);
    Object copy = make_sequence(evaluator, result.kind, items.items, items.count);
    copy.sequence->class_name = result.sequence->class_name;
    copy.sequence->fields = result.sequence->fields;
    for (size_t i = 0; i < items.count; i++)
        if (items.items[i].kind == OBJECT_TENSOR)
            copy.sequence->state.items[i] = make_tensor(evaluator, *values++);
    return copy;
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
    rule->gives_tuple = result.kind != OBJECT_TENSOR;
    return with_values(evaluator, result,
                       build_custom_gradient(builder, rule, results, arguments)->outputs);
}

static Value *as_gradient(Evaluator *evaluator, Object gradient, const Value *input) {
    if (gradient.kind == OBJECT_NONE || !dtype_is_float(input->type->dtype))
        return NULL;
    return expand_value(evaluator, operand_value(evaluator, gradient, input->type->dtype),
                        type_shape(input->type));
}

static void spread_gradients(Evaluator *evaluator, const Datum *argument, Object gradient,
                             Value *const *inputs, Value **contributions) {
    if (argument->kind == DATUM_TENSOR) {
        contributions[argument->slot] = as_gradient(evaluator, gradient, inputs[argument->slot]);
        return;
    }
    ObjectVector parts = is_list_or_tuple(gradient) ? items_of(evaluator, gradient)
                                                    : (ObjectVector){&gradient, 1, 1};
    for (size_t i = 0; i < argument->count && i < parts.count; i++)
        spread_gradients(evaluator, &argument->items[i], parts.items[i], inputs, contributions);
}

static Object argument_of_rule(Evaluator *evaluator, const Datum *placeholder, void *inputs) {
    return placeholder_object(evaluator, placeholder, ((Value **)inputs)[placeholder->slot]);
}

static Object call_rule(Evaluator *evaluator, Symbol op, const ObjectVector *arguments) {
    evaluator->pins++;
    Object result = call_operator(
        evaluator, op, &(Arguments){.items = arguments->items, .count = arguments->count});
    evaluator->pins--;
    return result;
}

static void apply_custom_rule(Evaluator *evaluator, const Node *node, Value *const *seeds,
                              Value **contributions) {
    const CustomRule *rule = node_pointer(node, ATTR_rule);
    size_t count = node->output_count;
    if (!rule->op) {
        contributions[count] = seeds[0];
        return;
    }
    Object gradients = make_sequence(evaluator, OBJECT_TUPLE, NULL, count);
    Object results = make_sequence(evaluator, OBJECT_TUPLE, NULL, count);
    for (size_t i = 0; i < count; i++) {
        Value *seed =
            seeds[i] ? seeds[i] : build_filled(&evaluator->builder, node->outputs[i]->type, 0);
        gradients.sequence->state.items[i] = make_tensor(evaluator, seed);
        results.sequence->state.items[i] = make_tensor(evaluator, node->outputs[i]);
    }
    ObjectVector arguments = {0};
    PUSH(evaluator->heap, arguments,
         rule->gives_tuple ? gradients : gradients.sequence->state.items[0]);
    PUSH(evaluator->heap, arguments,
         rule->gives_tuple ? results : results.sequence->state.items[0]);
    for (size_t i = 0; i < rule->arguments.count; i++)
        PUSH(evaluator->heap, arguments,
             object_from_datum(evaluator, &rule->arguments.items[i], argument_of_rule,
                               (void *)(node->inputs + count)));
    spread_gradients(evaluator, &rule->arguments, call_rule(evaluator, rule->op, &arguments),
                     node->inputs + count, contributions + count);
}

static void apply_rule(Evaluator *evaluator, const Node *node, Value *const *seeds,
                       Value **contributions) {
    for (size_t i = 0; i < node->input_count; i++)
        contributions[i] = NULL;
    if (node->op == PRIM_custom_gradient) {
        apply_custom_rule(evaluator, node, seeds, contributions);
        return;
    }
    Symbol op = symbol_in("derivative", symbol_name(node->op));
    if (!find_overloads(evaluator, op))
        fail_at(ERROR_UNSUPPORTED, node->debug, "%s has no derivative", symbol_text(node->op));
    ObjectVector arguments = {0};
    PUSH(evaluator->heap, arguments, make_tensor(evaluator, seeds[0]));
    PUSH(evaluator->heap, arguments, make_tensor(evaluator, node->outputs[0]));
    primitive_arguments(evaluator, node, &arguments);
    Object given = call_rule(evaluator, op, &arguments);
    ObjectVector parts =
        is_list_or_tuple(given) ? items_of(evaluator, given) : (ObjectVector){&given, 1, 1};
    size_t index = 0;
    for (size_t i = 0; i < parts.count; i++) {
        ObjectVector items = is_list_or_tuple(parts.items[i])
                                 ? items_of(evaluator, parts.items[i])
                                 : (ObjectVector){&parts.items[i], 1, 1};
        for (size_t j = 0; j < items.count && index < node->input_count; j++, index++)
            contributions[index] = as_gradient(evaluator, items.items[j], node->inputs[index]);
    }
}

void apply_derivative_rule(const DerivativeRules *rules, const Node *node, Value *const *seeds,
                           Value **contributions) {
    Evaluator *evaluator = rules->context;
    size_t first_id = evaluator->graph->value_count;
    apply_rule(evaluator, node, seeds, contributions);
    if (evaluator->has_hidden_writes)
        check_saved_values(evaluator, node, seeds, contributions, first_id);
}
