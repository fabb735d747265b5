/* A caller whose arguments have more state than their elements, as Python's have: lists that
 * change, and tensors with a history and a `.grad`. The call starts from the caller's description
 * of that state, and ends with a report of what it has changed. docs/c-api.md gives both forms. */
#include "transform/evaluator/caller.h"

#include <string.h>

#include "support/memory.h"
#include "transform/evaluator/options.h"

/* The items of a description. */
enum { GRAD_ENABLED, DEFAULT_DTYPE, AUTOCASTS, ROLES, GRADS, DESCRIPTION_COUNT };

enum {
    ROLE_FOREIGN = '-', /* autograd knows nothing of it */
    ROLE_PLAIN = 'p',
    ROLE_MARKED = 'm', /* plain, but on the tape in case the function makes it require a gradient */
    ROLE_LEAF = 'l',
    ROLE_INTERIOR = 'i',
};

/* An entry of ROOT_CALLER: a tensor or a container, and what it was when the call began. */
enum { ENTRY_OBJECT, ENTRY_BEFORE, ENTRY_GRAD, ENTRY_COUNT };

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

static SequenceState *entries_of(const Evaluator *evaluator) {
    return &evaluator_root(evaluator, ROOT_CALLER).sequence->state;
}

static Object *entry_at(const Evaluator *evaluator, size_t number) {
    return entries_of(evaluator)->items[number].sequence->state.items;
}

/* An ONNX operator means the same whatever PyTorch's settings are. */
static bool follows_settings(const Evaluator *evaluator) {
    for (const Activation *at = evaluator->activation; at; at = at->caller)
        if (at->function->since_version)
            return false;
    return true;
}

DType default_dtype(const Evaluator *evaluator) {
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

static _Noreturn void ask_for_more(void) {
    fail(ERROR_UNSUPPORTED, "the function needs more of the caller's autograd state");
}

static void require_grad_mode(const Evaluator *evaluator) {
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

static Object *grad_of(Object tensor) {
    return &tensor.tensor->grad->state.items[0];
}

static void give_role(Evaluator *evaluator, Object *entry, char role) {
    Object tensor = entry[ENTRY_OBJECT];
    if (role != ROLE_FOREIGN) {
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
    const char *roles = described(evaluator, ROLES)->string;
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

typedef struct {
    Evaluator *evaluator;
    Map numbers; /* one more than that of each entry, by its handle or sequence */
    Map inputs;  /* by storage */
    Object changes;
    bool misses_history; /* a tensor requires a gradient, but is not on the tape */
    bool crosses_interior;
    ValueVector histories; /* the tensors of the result that require a gradient */
    size_t visits;
} Report;

static const void *identity_of(Object object) {
    return object.kind == OBJECT_TENSOR ? (const void *)object.tensor
           : has_sequence(object)       ? object.sequence
                                        : NULL;
}

static Object tuple_of(const Report *report, const Object *items, size_t count) {
    return make_sequence(report->evaluator, OBJECT_TUPLE, items, count);
}

static void add_change(const Report *report, const char *kind, size_t number, Object detail) {
    Object change[] = {object_string(kind), object_int((int64_t)number), detail};
    sequence_append(report->evaluator, report->changes, tuple_of(report, change, COUNT_OF(change)));
}

/* The number of one of the caller's own objects, or else a tuple of the value. */
static Object refer_to(const Report *report, Object object) {
    size_t known = identity_of(object) ? (size_t)map_get(&report->numbers, identity_of(object)) : 0;
    return known ? object_int((int64_t)known - 1) : tuple_of(report, &object, 1);
}

static void report_items(const Report *report, size_t number) {
    const Object *entry = entry_at(report->evaluator, number);
    const SequenceState *before = &entry[ENTRY_BEFORE].sequence->state;
    const SequenceState *now = &entry[ENTRY_OBJECT].sequence->state;
    bool is_same = !now->rows && now->count == before->count;
    for (size_t i = 0; is_same && i < now->count; i++)
        is_same = object_same(now->items[i], before->items[i]);
    if (is_same)
        return;
    ObjectVector items = now->rows ? items_of(report->evaluator, entry[ENTRY_OBJECT])
                                   : (ObjectVector){now->items, now->count, 0};
    Object list = make_sequence(report->evaluator, OBJECT_LIST, NULL, 0);
    for (size_t i = 0; i < items.count; i++)
        sequence_append(report->evaluator, list, refer_to(report, items.items[i]));
    add_change(report, "items", number, list);
}

/* Reports the steps by which operators such as t_ have made a view of a tensor, oldest first. */
static void report_steps(const Report *report, size_t number, const Step *step) {
    if (!step)
        return;
    report_steps(report, number, step->parent);
    if (step->kind == STEP_DETACH || step->kind == STEP_LEAF)
        return;
    bool permutes = step->kind == STEP_PERMUTE;
    SizeList sizes = {permutes ? step_sizes(step, 0) : step->type->sizes, step->type->rank};
    add_change(report, permutes ? "permute" : "reshape", number,
               make_size_list(report->evaluator, sizes));
}

static bool only_rearranges(const Step *step) {
    for (; step; step = step->parent)
        if (step->kind == STEP_BROADCAST || step->kind == STEP_SLICE || step->kind == STEP_WINDOW)
            return false;
    return true;
}

static const Step *marker_of(const Handle *handle) {
    return handle->step ? handle->step->marker : NULL;
}

static void report_tensor(Report *report, size_t number, char role) {
    Evaluator *evaluator = report->evaluator;
    const Object *entry = entry_at(evaluator, number);
    Object tensor = entry[ENTRY_OBJECT];
    const Handle *now = tensor.tensor;
    const Handle *before = entry[ENTRY_BEFORE].tensor;
    const Input *input = map_get(&report->inputs, before->storage);
    bool is_marked = input->original->requires_grad;
    /* A write of a value with a history to a detached tensor gives that a storage of its own. */
    bool has_own_history = now->storage != before->storage && !now->step &&
                           may_share(now->storage, before->storage) && tensor_requires_grad(tensor);
    if (!input->is_weight && input_is_written(evaluator, input)) {
        Value *content = (has_own_history ? now : before)->storage->state.content;
        bool has_history = role == ROLE_INTERIOR ? is_marked
                           : role == ROLE_MARKED ? has_own_history
                                                 : role == ROLE_PLAIN && content->requires_grad;
        add_change(report, "write", number,
                   has_history ? make_tensor(evaluator, content) : object_none());
    }
    if (role == ROLE_FOREIGN)
        return;
    if (now->storage == before->storage && only_rearranges(now->step))
        report_steps(report, number, now->step);
    else if (!has_own_history)
        add_change(report, "data", number, tensor);
    const Step *marker = marker_of(now);
    bool requires_grad = tensor_requires_grad(tensor);
    if (marker != marker_of(before) && now->storage == before->storage)
        add_change(report, "requires_grad", number, object_bool(requires_grad));
    report->misses_history |= marker && requires_grad && !is_marked;
    if (now->grad && !object_same(*grad_of(tensor), entry[ENTRY_GRAD]))
        add_change(report, "grad", number, refer_to(report, *grad_of(tensor)));
    if (role == ROLE_INTERIOR && input->is_crossed)
        add_change(report, "crossed", number, object_none());
    report->crosses_interior |= role == ROLE_INTERIOR && input->is_crossed;
}

static void find_histories(Report *report, Object object, int depth) {
    Evaluator *evaluator = report->evaluator;
    if (object.kind == OBJECT_TENSOR && tensor_requires_grad(object))
        PUSH(evaluator->heap, report->histories, read_tensor(evaluator, object));
    if (!has_sequence(object) || depth > MAX_NESTING || ++report->visits > MAX_LIST_LENGTH)
        return;
    const SequenceState *state = &object.sequence->state;
    for (size_t i = 0; i < state->count; i++)
        find_histories(report, state->items[i], depth + 1);
    if (state->rows && state->rows->requires_grad)
        PUSH(evaluator->heap, report->histories, state->rows);
}

/* Which parts of the caller's own graph a gradient needs, now or in a later backward pass. */
static void report_dependences(const Report *report, const char *roles) {
    Map ancestors = ancestors_of(report->evaluator, report->histories);
    Map arguments = {0};
    for (size_t i = 0; roles[i]; i++) {
        Object before = entry_at(report->evaluator, i)[ENTRY_BEFORE];
        if (before.kind != OBJECT_TENSOR)
            continue;
        const Input *input = map_get(&report->inputs, before.tensor->storage);
        map_put(report->evaluator->heap, &arguments, input, (void *)input);
        if (report->crosses_interior && input->is_source)
            add_change(report, "source", i, object_none());
        if (roles[i] == ROLE_INTERIOR && input->original->requires_grad &&
            !map_get(&ancestors, input->original))
            add_change(report, "unused", i, object_none());
    }
    /* Any other input is the module's state, whose history comes from earlier calls. */
    for (size_t i = 0; i < report->evaluator->inputs.count; i++) {
        const Input *input = &report->evaluator->inputs.items[i];
        if (!input->original->requires_grad || map_get(&arguments, input))
            continue;
        require_grad_mode(report->evaluator);
        if (map_get(&ancestors, input->original))
            add_change(report, "state", 0, object_none());
    }
}

Object report_to_caller(Evaluator *evaluator, Object result) {
    Report report = {evaluator, .changes = make_sequence(evaluator, OBJECT_LIST, NULL, 0)};
    const char *roles = described(evaluator, ROLES)->string;
    for (size_t i = 0; i < evaluator->inputs.count; i++)
        map_put(evaluator->heap, &report.inputs, evaluator->inputs.items[i].storage,
                &evaluator->inputs.items[i]);
    for (size_t i = entries_of(evaluator)->count; i > 0; i--)
        map_put(evaluator->heap, &report.numbers,
                identity_of(entry_at(evaluator, i - 1)[ENTRY_OBJECT]), (void *)i);
    for (size_t i = 0; roles[i]; i++) {
        const Object *entry = entry_at(evaluator, i);
        if (entry[ENTRY_BEFORE].kind == OBJECT_TENSOR)
            report_tensor(&report, i, roles[i]);
        else if (has_sequence(entry[ENTRY_OBJECT]))
            report_items(&report, i);
    }
    find_histories(&report, result, 0);
    report_dependences(&report, roles);
    find_histories(&report, report.changes, 0);
    if (report.misses_history && report.histories.count)
        ask_for_more();
    Object pair[] = {result, report.changes.sequence->state.count ? report.changes : object_none()};
    return tuple_of(&report, pair, COUNT_OF(pair));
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
