/* Runs derivative rules, which are library functions. */
#include "evaluator/torch/torch.h"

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
    if (gradient.kind == OBJECT_COMPLEX)
        gradient =
            make_sequence(evaluator, OBJECT_TUPLE, gradient.sequence->state.items, PART_COUNT);
    ObjectVector parts = is_list_or_tuple(gradient) ? items_of(evaluator, gradient)
                                                    : (ObjectVector){&gradient, 1, 1};
    for (size_t i = 0; i < argument->count && i < parts.count; i++)
        spread_gradients(evaluator, &argument->items[i], parts.items[i], inputs, contributions);
}

static Object argument_of_rule(Evaluator *evaluator, const Datum *placeholder, void *inputs) {
    return placeholder_object(evaluator, placeholder, ((Value **)inputs)[placeholder->slot]);
}

static Object call_rule(Evaluator *evaluator, Symbol op, ObjectVector arguments) {
    return call_pinned_operator(evaluator, op,
                                &(Arguments){.items = arguments.items, .count = arguments.count});
}

/* Gives a tuple with an item for each of the node's outputs the form of the operator's result. */
static Object like_result(Evaluator *evaluator, const CustomRule *rule, Object tuple) {
    const SequenceState *state = &tuple.sequence->state;
    ObjectVector items = {0};
    uint64_t real_parts = rule->real_parts;
    for (size_t i = 0, width; i < state->count; i += width, real_parts >>= width) {
        width = real_parts & 1 ? PART_COUNT : 1;
        PUSH(evaluator->heap, items,
             width == 1 ? state->items[i]
                        : make_sequence(evaluator, OBJECT_COMPLEX, state->items + i, PART_COUNT));
    }
    return rule->gives_tuple ? make_sequence(evaluator, OBJECT_TUPLE, items.items, items.count)
                             : items.items[0];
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
        Value *seed = seeds[i] || is_function_rule(rule)
                          ? seeds[i]
                          : build_filled(&evaluator->builder, node->outputs[i]->type, 0);
        gradients.sequence->state.items[i] = seed ? make_tensor(evaluator, seed) : object_none();
        results.sequence->state.items[i] = make_tensor(evaluator, node->outputs[i]);
    }
    if (is_function_rule(rule)) {
        spread_gradients(evaluator, &rule->arguments, call_backward(evaluator, node, gradients),
                         node->inputs + count, contributions + count);
        return;
    }
    ObjectVector arguments = {0};
    PUSH(evaluator->heap, arguments, like_result(evaluator, rule, gradients));
    PUSH(evaluator->heap, arguments, like_result(evaluator, rule, results));
    for (size_t i = 0; i < rule->arguments.count; i++)
        PUSH(evaluator->heap, arguments,
             object_from_datum(evaluator, &rule->arguments.items[i], argument_of_rule,
                               (void *)(node->inputs + count)));
    spread_gradients(evaluator, &rule->arguments, call_rule(evaluator, rule->op, arguments),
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
    Object given = call_rule(evaluator, op, arguments);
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
