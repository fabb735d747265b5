/* A caller whose arguments have more state than their elements, as Python's have: lists that
 * change, and tensors with a history and a `.grad`. The call starts from the caller's description
 * of that state, whose form docs/c-api.md gives. */
#include <string.h>

#include "evaluator/state/caller_entries.h"

/* The items of a description. */
enum { GRAD_ENABLED, DEFAULT_DTYPE, AUTOCASTS, ROLES, GRADS, DESCRIPTION_COUNT };

static const Datum *described(const Evaluator *evaluator, int item) {
    return &evaluator->mode.call->caller->description.items[item];
}

static bool has_grads(const Evaluator *evaluator) {
    return described(evaluator, GRADS)->kind == DATUM_DICT;
}

static bool is_grad_enabled(const Evaluator *evaluator) {
    return described(evaluator, GRAD_ENABLED)->integer.constant;
}

const char *caller_roles(const Evaluator *evaluator) {
    return described(evaluator, ROLES)->string;
}

static void check_description(const Evaluator *evaluator) {
    static const DatumKind kinds[] = {DATUM_BOOL, DATUM_STRING, DATUM_BOOL, DATUM_STRING};
    const Datum *description = &evaluator->mode.call->caller->description;
    bool fits = description->kind == DATUM_TUPLE && description->count == DESCRIPTION_COUNT;
    for (size_t i = 0; fits && i < GRADS; i++)
        fits = description->items[i].kind == kinds[i];
    if (!fits || !(has_grads(evaluator) || described(evaluator, GRADS)->kind == DATUM_NONE))
        fail(ERROR_INVALID, "`caller` must be a tuple of a bool, a string, a bool, a string, and "
                            "a dict or None");
}

Object object_as_real(Evaluator *evaluator, Object object) {
    if (!is_complex_tensor(object))
        return object;
    return call_named(evaluator, "prim::pairs", object.sequence->state.items, PART_COUNT);
}

static void add_entries(Evaluator *evaluator, Object given) {
    Object object = object_as_real(evaluator, given);
    if (object.kind != OBJECT_TENSOR && object.kind != OBJECT_DICT && !is_list_or_tuple(object))
        return;
    Object entry[ENTRY_COUNT] = {object, object_none(), object_none(),
                                 is_complex_tensor(given) ? given : object_none()};
    const SequenceState *state = has_sequence(object) ? &object.sequence->state : NULL;
    if (state)
        entry[ENTRY_BEFORE] = make_sequence(evaluator, OBJECT_TUPLE, state->items, state->count);
    sequence_append(evaluator, evaluator_root(evaluator, ROOT_CALLER),
                    make_sequence(evaluator, OBJECT_TUPLE, entry, ENTRY_COUNT));
    for (size_t i = 0; state && i < state->count; i++)
        add_entries(evaluator, state->items[i]);
}

static void give_role(Evaluator *evaluator, Object *entry, char role) {
    Object tensor = entry[ENTRY_OBJECT];
    if (role != ROLE_FOREIGN) {
        tensor.tensor->is_buffer = false;
        register_leaf(evaluator, tensor);
        bool requires_grad = role == ROLE_LEAF || role == ROLE_INTERIOR;
        if (has_grads(evaluator))
            call_named(evaluator, "prim::set_requires_grad",
                       (Object[]){tensor, object_bool(requires_grad)}, 2);
        else
            entry[ENTRY_GRAD] = *grad_of(tensor) = (Object){0};
        tensor.tensor->storage->is_callers_leaf =
            role == ROLE_LEAF && (has_grads(evaluator) || is_grad_enabled(evaluator));
        if (entry[ENTRY_COMPLEX].kind == OBJECT_COMPLEX)
            call_named(evaluator, "helper::follow_pairs", (Object[]){entry[ENTRY_COMPLEX], tensor},
                       2);
    }
    entry[ENTRY_BEFORE] = (Object){.kind = OBJECT_TENSOR,
                                   .tensor = COPY_ARRAY(evaluator->heap, Handle, tensor.tensor, 1)};
}

static void give_grads(Evaluator *evaluator, const SequenceState *grads) {
    for (size_t i = 0; i < grads->count; i += 2) {
        Object key = grads->items[i];
        size_t number = key.kind == OBJECT_INT ? (size_t)key.size.constant : SIZE_MAX;
        Object *entry = number < entries_of(evaluator)->count ? entry_at(evaluator, number) : NULL;
        Object grad = object_as_real(evaluator, grads->items[i + 1]);
        if (!entry || entry[ENTRY_OBJECT].kind != OBJECT_TENSOR || grad.kind != OBJECT_TENSOR)
            fail(ERROR_INVALID, "the gradients in `caller` must be tensors, by a tensor's number");
        register_leaf(evaluator, entry[ENTRY_OBJECT]);
        entry[ENTRY_GRAD] = *grad_of(entry[ENTRY_OBJECT]) = grad;
    }
}

static bool is_complex_number(Object object) {
    return object.kind == OBJECT_COMPLEX && !is_complex_tensor(object);
}

void meet_caller(Evaluator *evaluator, const Object *parameters) {
    const Caller *caller = evaluator->mode.call->caller;
    check_description(evaluator);
    evaluator->settings =
        (Settings){.default_dtype = described(evaluator, DEFAULT_DTYPE)->string,
                   .autocasts = described(evaluator, AUTOCASTS)->integer.constant,
                   .ignores_no_grad = !has_grads(evaluator) && !is_grad_enabled(evaluator)};
    for (size_t i = 0; i < caller->count; i++)
        add_entries(evaluator, caller->positions[i] == SIZE_MAX ||
                                       is_complex_number(parameters[caller->positions[i]])
                                   ? argument_object(evaluator, &caller->inputs[i])
                                   : parameters[caller->positions[i]]);
    Object grads = argument_object(evaluator, described(evaluator, GRADS));
    for (size_t i = 1; has_grads(evaluator) && i < grads.sequence->state.count; i += 2)
        add_entries(evaluator, grads.sequence->state.items[i]);
    const char *roles = caller_roles(evaluator);
    if (roles[strspn(roles, "-pmli")])
        fail(ERROR_INVALID, "`caller` has a role that is none of -, p, m, l and i");
    if (strlen(roles) != entries_of(evaluator)->count)
        fail(ERROR_INVALID, "`caller` has %zu roles for %zu tensors and containers", strlen(roles),
             entries_of(evaluator)->count);
    if (evaluator->mode.specialization)
        evaluator->mode.specialization->is_backward_unlikely = strchr(roles, ROLE_MARKED) &&
                                                               !strchr(roles, ROLE_LEAF) &&
                                                               !strchr(roles, ROLE_INTERIOR);
    /* A tensor that is passed twice keeps its first role, and only that entry is reported. */
    Map seen = {0};
    for (size_t i = 0; roles[i]; i++) {
        Object *entry = entry_at(evaluator, i);
        if (entry[ENTRY_OBJECT].kind != OBJECT_TENSOR || map_get(&seen, entry[ENTRY_OBJECT].tensor))
            continue;
        map_put(evaluator->heap, &seen, entry[ENTRY_OBJECT].tensor, entry);
        give_role(evaluator, entry, roles[i]);
    }
    if (!has_grads(evaluator))
        return;
    give_grads(evaluator, &grads.sequence->state);
    evaluator->builder.tracks_gradients = is_grad_enabled(evaluator);
}
