/* Autograd's answers after a branch or a loop on data, where they depend on the path that ran. */
#include "evaluator/torch/torch.h"

/* The interpreter runs only the path that is taken, except inside a native loop. */
static bool has_paths(const Evaluator *evaluator) {
    return evaluator->joins_gradients && evaluator->mode.call && may_branch_natively(evaluator);
}

static ValueLink *links_of(Evaluator *evaluator, ValueVector values, Value *const *sources,
                           size_t source_count) {
    ValueLink *links = NEW_ARRAY(evaluator->heap, ValueLink, values.count);
    LinkQuery query = {sources, source_count, evaluator->given_links.items,
                       evaluator->given_links.count};
    find_links(evaluator->graph, query, values.items, values.count, links);
    return links;
}

/* The condition on which any of the values is linked. */
static Size link_condition(Evaluator *evaluator, ValueVector values, Value *const *sources,
                           size_t source_count) {
    if (!has_paths(evaluator))
        return size_constant(1);
    const ValueLink *links = links_of(evaluator, values, sources, source_count);
    for (size_t i = 0; i < values.count; i++)
        if (links[i].linkage == LINKED_ALWAYS)
            return size_constant(1);
    Size any = size_constant(0);
    for (size_t i = 0; i < values.count; i++) {
        if (links[i].linkage == LINKED_UNKNOWN)
            fail(ERROR_DYNAMIC,
                 "this tensor requires a gradient on some iterations of the loop only");
        if (links[i].linkage == LINKED_SOMETIMES)
            any = limit_weight(evaluator, size_or(evaluator->heap, any,
                                                  element_of(evaluator, links[i].flag, 0).size));
    }
    Decision decision = decide(evaluator, any);
    return decision == UNDECIDED ? any : size_constant(decision == DECIDED_TRUE);
}

Object none_unless_linked(Evaluator *evaluator, Object gradient, ValueVector outputs,
                          Value *const *sources, size_t source_count) {
    return make_choice(evaluator, link_condition(evaluator, outputs, sources, source_count),
                       gradient, object_none());
}

void link_on_every_path(Evaluator *evaluator, Object tensor) {
    if (!has_paths(evaluator))
        return;
    Value *value = read_tensor(evaluator, tensor);
    if (links_of(evaluator, (ValueVector){&value, 1, 1}, NULL, 0)->linkage == LINKED_ALWAYS)
        return;
    PUSH(evaluator->heap, evaluator->given_links, (GivenLink){value, LINKED_ALWAYS});
    register_leaf(evaluator, tensor);
}

static Size presence_of(const Evaluator *evaluator, Object object) {
    return object.choice ? choice_of(evaluator, object).condition
                         : size_constant(object.kind != OBJECT_NONE);
}

static Object tensor_in(const Evaluator *evaluator, Object object) {
    return object.choice ? choice_of(evaluator, object).wide : object;
}

static Object value_or_zeros(Evaluator *evaluator, Object object) {
    if (!object.choice)
        return object;
    Object operands[] = {object_condition(presence_of(evaluator, object)),
                         tensor_in(evaluator, object), object_int(0)};
    return apply_elementwise(evaluator, PRIM_select, operands, 3);
}

Object add_gradients(Evaluator *evaluator, Object held, Object gradient, bool is_in_place) {
    held = resolve_choice(evaluator, held);
    if (held.kind == OBJECT_NONE)
        return gradient;
    /* A gradient that has just been found is zeros where it stands for None. */
    Object terms[] = {value_or_zeros(evaluator, held), tensor_in(evaluator, gradient)};
    Object sum = apply_elementwise(evaluator, PRIM_add, terms, 2);
    if (is_in_place) {
        assign_tensor(evaluator, tensor_in(evaluator, held), sum);
        sum = tensor_in(evaluator, held);
    }
    Size is_present =
        size_or(evaluator->heap, presence_of(evaluator, held), presence_of(evaluator, gradient));
    return make_choice(evaluator, limit_weight(evaluator, is_present), sum, object_none());
}

NATIVE(is_linked) {
    if (!tensor_requires_grad(arguments[0]) || !has_paths(evaluator))
        return object_bool(tensor_requires_grad(arguments[0]));
    Value *value = read_tensor(evaluator, arguments[0]);
    return object_condition(link_condition(evaluator, (ValueVector){&value, 1, 1}, NULL, 0));
}

NATIVE(require_tensors) {
    const SequenceState *list = &arguments[0].sequence->state;
    for (size_t i = 0; i < list->count; i++)
        require(evaluator, presence_of(evaluator, list->items[i]), arguments[1]);
    Object tensors = make_sequence(evaluator, OBJECT_LIST, NULL, list->count);
    for (size_t i = 0; i < list->count; i++)
        tensors.sequence->state.items[i] = tensor_in(evaluator, list->items[i]);
    return tensors;
}

const Native link_natives[] = {
    {"prim::is_linked", "T", is_linked},
    {"prim::require_tensors", "LS", require_tensors},
    {0},
};
