/* A caller whose arguments have more state than their elements, as Python's have: lists that
 * change, and tensors with a history and a `.grad`. The call starts from the caller's description
 * of that state, whose form docs/c-api.md gives. */
#include <string.h>

#include "evaluator/caller_entries.h"
#include "evaluator/value/options.h"

/* The items of a description. */
enum { GRAD_ENABLED, DEFAULT_DTYPE, AUTOCASTS, ROLES, GRADS, DESCRIPTION_COUNT };

static const Datum *described(const Evaluator *evaluator, int item) {
    return &evaluator->call->caller->description.items[item];
}

static bool has_caller(const Evaluator *evaluator) {
    return evaluator->call && evaluator->call->caller;
}

static bool has_grads(const Evaluator *evaluator) {
    return described(evaluator, GRADS)->kind == DATUM_DICT;
}

static bool is_grad_enabled(const Evaluator *evaluator) {
    return described(evaluator, GRAD_ENABLED)->integer.constant;
}

/* An ONNX operator means the same whatever PyTorch's settings are. */
static bool follows_settings(const Evaluator *evaluator) {
    for (const Activation *at = evaluator->activation; at; at = at->caller)
        if (at->function->since_version)
            return false;
    return true;
}

DType default_dtype(const Evaluator *evaluator) {
    if (evaluator->call && evaluator->call->function->default_dtype)
        return dtype_from_name(evaluator->call->function->default_dtype->name);
    const char *name = has_caller(evaluator) ? described(evaluator, DEFAULT_DTYPE)->string : "f32";
    if (!strcmp(name, "f32") || !follows_settings(evaluator))
        return DTYPE_F32;
    if (strcmp(name, "f64") != 0)
        fail(ERROR_UNSUPPORTED, "this needs the default dtype, which must be f32 or f64, not %s",
             name);
    return DTYPE_F64;
}

static bool caller_autocasts(const Evaluator *evaluator) {
    return has_caller(evaluator) && described(evaluator, AUTOCASTS)->integer.constant &&
           follows_settings(evaluator);
}

void refuse_autocast(const Evaluator *evaluator, Symbol op, DType dtype) {
    bool is_product = op == PRIM_matmul || op == PRIM_conv;
    if (((is_product && dtype == DTYPE_F32) || dtype_is_half(dtype)) && caller_autocasts(evaluator))
        fail(ERROR_UNSUPPORTED, "autocast may change the dtype of this operator; call the function "
                                "with autocast turned off, or use torch.compile");
}

const char *caller_roles(const Evaluator *evaluator) {
    return described(evaluator, ROLES)->string;
}

void ask_for_more(void) {
    fail(ERROR_UNSUPPORTED, "the function needs more of the caller's autograd state");
}

void require_grad_mode(const Evaluator *evaluator) {
    if (has_caller(evaluator) && !has_grads(evaluator) && !is_grad_enabled(evaluator))
        ask_for_more();
}

void require_grad_state(Object tensor) {
    if (tensor.tensor->grad && !tensor.tensor->grad->state.items[0].kind)
        ask_for_more();
}

static void check_description(const Evaluator *evaluator) {
    static const DatumKind kinds[] = {DATUM_BOOL, DATUM_STRING, DATUM_BOOL, DATUM_STRING};
    const Datum *description = &evaluator->call->caller->description;
    bool fits = description->kind == DATUM_TUPLE && description->count == DESCRIPTION_COUNT;
    for (size_t i = 0; fits && i < GRADS; i++)
        fits = description->items[i].kind == kinds[i];
    if (!fits || !(has_grads(evaluator) || described(evaluator, GRADS)->kind == DATUM_NONE))
        fail(ERROR_INVALID, "`caller` must be a tuple of a bool, a string, a bool, a string, and "
                            "a dict or None");
}

static void add_entries(Evaluator *evaluator, Object object) {
    if (object.kind != OBJECT_TENSOR && object.kind != OBJECT_DICT && !is_list_or_tuple(object))
        return;
    Object entry[ENTRY_COUNT] = {object, object_none(), object_none()};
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
    }
    entry[ENTRY_BEFORE] = (Object){.kind = OBJECT_TENSOR,
                                   .tensor = COPY_ARRAY(evaluator->heap, Handle, tensor.tensor, 1)};
}

static void give_grads(Evaluator *evaluator, const SequenceState *grads) {
    for (size_t i = 0; i < grads->count; i += 2) {
        Object key = grads->items[i];
        size_t number = key.kind == OBJECT_INT ? (size_t)key.size.constant : SIZE_MAX;
        Object *entry = number < entries_of(evaluator)->count ? entry_at(evaluator, number) : NULL;
        if (!entry || entry[ENTRY_OBJECT].kind != OBJECT_TENSOR ||
            grads->items[i + 1].kind != OBJECT_TENSOR)
            fail(ERROR_INVALID, "the gradients in `caller` must be tensors, by a tensor's number");
        register_leaf(evaluator, entry[ENTRY_OBJECT]);
        entry[ENTRY_GRAD] = *grad_of(entry[ENTRY_OBJECT]) = grads->items[i + 1];
    }
}

void meet_caller(Evaluator *evaluator, const Object *parameters) {
    const Caller *caller = evaluator->call->caller;
    check_description(evaluator);
    for (size_t i = 0; i < caller->count; i++)
        add_entries(evaluator, caller->positions[i] == SIZE_MAX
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

NATIVE(get_default_dtype) {
    return object_dtype(default_dtype(evaluator));
}

NATIVE(autocasts) {
    return object_bool(caller_autocasts(evaluator));
}

NATIVE(observe_grad_mode) {
    require_grad_mode(evaluator);
    return object_none();
}

const Native caller_natives[] = {
    {"prim::default_dtype", "", get_default_dtype},
    {"prim::autocasts", "", autocasts},
    {"prim::observe_grad_mode", "", observe_grad_mode},
    {0},
};
