/* Tells a caller how the call has changed its arguments, in the form that docs/c-api.md gives. */
#include "evaluator/state/caller_entries.h"
#include "ir/match.h"
#include "support/memory.h"

typedef struct {
    Evaluator *evaluator;
    Map numbers; /* one more than that of each entry, by its handle, storage or sequence */
    Map inputs;  /* by storage */
    Object changes;
    bool misses_history;   /* a tensor requires a gradient, but is not on the tape */
    ValueVector histories; /* the tensors of the result that require a gradient */
    size_t visits;
} Report;

static Object tuple_of(const Report *report, const Object *items, size_t count) {
    return make_sequence(report->evaluator, OBJECT_TUPLE, items, count);
}

static void add_change(const Report *report, const char *kind, size_t number, Object detail) {
    Object change[] = {object_string(kind), object_int((int64_t)number), detail};
    sequence_append(report->evaluator, report->changes, tuple_of(report, change, COUNT_OF(change)));
}

/* The number of one of the caller's own objects, or else a tuple of the value. */
static Object refer_to(const Report *report, Object object) {
    size_t known =
        object_address(object) ? (size_t)map_get(&report->numbers, object_address(object)) : 0;
    return known ? object_int((int64_t)known - 1) : tuple_of(report, &object, 1);
}

/* A tensor that belongs to an entry, such as its gradient, is complex if that is. */
static Object like_entry(const Report *report, const Object *entry, Object real) {
    if (entry[ENTRY_COMPLEX].kind != OBJECT_COMPLEX || real.kind != OBJECT_TENSOR)
        return real;
    return view_as_complex(report->evaluator, real);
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
    if (step->op == PRIM_detach || step->op == PRIM_leaf)
        return;
    bool permutes = step->op == PRIM_permute;
    SizeList sizes = {permutes ? step_sizes(step, 0) : step->type->sizes, step->type->rank};
    add_change(report, permutes ? "permute" : "reshape", number,
               make_size_list(report->evaluator, sizes));
}

static bool only_rearranges(const Step *step) {
    for (; step; step = step->parent)
        if (step->op != PRIM_reshape && step->op != PRIM_permute && step->marker != step)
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
    const InputTensor *input = map_get(&report->inputs, before->storage);
    bool is_marked = input->original->requires_grad;
    if (entry[ENTRY_COMPLEX].kind == OBJECT_COMPLEX &&
        !object_same(object_as_real(evaluator, entry[ENTRY_COMPLEX]), tensor))
        fail(ERROR_UNSUPPORTED,
             "a complex argument cannot be reshaped or detached in place; use a view of it");
    /* A write of a value with a history to a detached tensor gives that a storage of its own. */
    bool has_own_history = now->storage != before->storage && !now->step &&
                           may_share(now->storage, before->storage) && tensor_requires_grad(tensor);
    if (!input->is_weight && input_is_written(evaluator, input)) {
        Value *content = (has_own_history ? now : before)->storage->state.content;
        bool has_history = role == ROLE_INTERIOR ? is_marked
                           : role == ROLE_MARKED ? has_own_history
                                                 : role == ROLE_PLAIN && content->requires_grad;
        add_change(report, "write", number,
                   has_history ? like_entry(report, entry, make_tensor(evaluator, content))
                               : object_none());
    }
    if (role == ROLE_FOREIGN)
        return;
    if (now->storage == before->storage && only_rearranges(now->step))
        report_steps(report, number, now->step);
    else if (!has_own_history)
        add_change(report, "data", number, like_entry(report, entry, tensor));
    const Step *marker = marker_of(now);
    bool requires_grad = tensor_requires_grad(tensor);
    if (marker != marker_of(before) && now->storage == before->storage)
        add_change(report, "requires_grad", number, object_bool(requires_grad));
    report->misses_history |= marker && requires_grad && !is_marked;
    if (now->grad && !object_same(*grad_of(tensor), entry[ENTRY_GRAD]))
        add_change(report, "grad", number,
                   refer_to(report, like_entry(report, entry, *grad_of(tensor))));
    if (role == ROLE_INTERIOR && input->is_crossed)
        add_change(report, "crossed", number, object_none());
}

/* Appends the steps that lead from `base` to `step`. False if the caller could not repeat one. */
static bool list_steps(const Report *report, const Step *base, const Step *step, Object steps) {
    ObjectVector listed = {0};
    Evaluator *evaluator = report->evaluator;
    for (; step && step != base; step = step->parent) {
        if (step->op == PRIM_window || (!is_view_operator(step->op) && step->op != PRIM_detach))
            return false;
        Object entry = tuple_of(report, (Object[]){object_string(symbol_name(step->op))}, 1);
        for (size_t i = 0; i < step->attribute_count; i++)
            sequence_append(
                evaluator, entry,
                make_size_list(evaluator, (SizeList){step_sizes(step, i), step->type->rank}));
        PUSH(evaluator->heap, listed, entry);
    }
    while (listed.count)
        sequence_append(evaluator, steps, listed.items[--listed.count]);
    return true;
}

/* The same from an entry to a tensor in its storage. The parts of a complex one take like steps. */
static bool list_view(const Report *report, const Object *entry, Object view, Object steps) {
    Object whole = entry[ENTRY_COMPLEX];
    if (whole.kind != OBJECT_COMPLEX)
        return view.kind == OBJECT_TENSOR &&
               list_steps(report, entry[ENTRY_BEFORE].tensor->step, view.tensor->step, steps);
    return view.kind == OBJECT_COMPLEX &&
           list_steps(report, complex_part(whole, PART_IMAGINARY).tensor->step,
                      complex_part(view, PART_IMAGINARY).tensor->step, steps);
}

/* Reports each tensor of the result that is a view of an argument, with the path to it. */
static void report_views(Report *report, Object object, Object path) {
    Evaluator *evaluator = report->evaluator;
    SequenceState *indices = &path.sequence->state;
    Object real = is_complex_tensor(object) ? complex_part(object, PART_REAL) : object;
    size_t known =
        real.kind == OBJECT_TENSOR ? (size_t)map_get(&report->numbers, real.tensor->storage) : 0;
    if (known) {
        const Object *entry = entry_at(evaluator, known - 1);
        Object view[] = {tuple_of(report, indices->items, indices->count),
                         make_sequence(evaluator, OBJECT_LIST, NULL, 0)};
        if (!object_same(object, entry[ENTRY_OBJECT]) && !object_same(object, entry[ENTRY_COMPLEX]))
            sequence_append(evaluator, view[1],
                            tuple_of(report, (Object[]){object_string("alias")}, 1));
        if (list_view(report, entry, object, view[1]))
            add_change(report, "view", known - 1, tuple_of(report, view, COUNT_OF(view)));
    }
    bool is_dict = object.kind == OBJECT_DICT;
    if (!(is_dict || is_list_or_tuple(object)) || indices->count > MAX_NESTING ||
        ++report->visits > MAX_LIST_LENGTH)
        return;
    const SequenceState *state = &object.sequence->state;
    for (size_t i = is_dict; i < state->count; i += 1 + is_dict) {
        sequence_append(evaluator, path, is_dict ? state->items[i - 1] : object_int((int64_t)i));
        report_views(report, state->items[i], path);
        indices->count--;
    }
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
    Map ancestors = ancestry_of(report->evaluator, report->histories).seen;
    Map arguments = {0};
    for (size_t i = 0; roles[i]; i++) {
        Object before = entry_at(report->evaluator, i)[ENTRY_BEFORE];
        if (before.kind != OBJECT_TENSOR)
            continue;
        const InputTensor *input = map_get(&report->inputs, before.tensor->storage);
        map_put(report->evaluator->heap, &arguments, input, (void *)input);
        if (roles[i] != ROLE_FOREIGN && input->is_source)
            add_change(report, "source", i, object_none());
        if (roles[i] == ROLE_INTERIOR && input->original->requires_grad &&
            !map_get(&ancestors, input->original))
            add_change(report, "unused", i, object_none());
    }
    /* Any other input is the module's state, whose history comes from earlier calls. */
    for (size_t i = 0; i < report->evaluator->inputs.count; i++) {
        const InputTensor *input = &report->evaluator->inputs.items[i];
        if (!input->original->requires_grad || map_get(&arguments, input))
            continue;
        require_grad_mode(report->evaluator);
        if (map_get(&ancestors, input->original))
            add_change(report, "state", 0, object_none());
    }
}

Object report_to_caller(Evaluator *evaluator, Object result) {
    Report report = {evaluator, .changes = make_sequence(evaluator, OBJECT_LIST, NULL, 0)};
    const char *roles = caller_roles(evaluator);
    for (size_t i = 0; i < evaluator->inputs.count; i++)
        map_put(evaluator->heap, &report.inputs, evaluator->inputs.items[i].storage,
                &evaluator->inputs.items[i]);
    for (size_t i = entries_of(evaluator)->count; i > 0; i--) {
        const Object *entry = entry_at(evaluator, i - 1);
        Object own =
            entry[entry[ENTRY_COMPLEX].kind == OBJECT_COMPLEX ? ENTRY_COMPLEX : ENTRY_OBJECT];
        map_put(evaluator->heap, &report.numbers, object_address(own), (void *)i);
    }
    for (size_t i = 0; roles[i]; i++) {
        const Object *entry = entry_at(evaluator, i);
        if (entry[ENTRY_BEFORE].kind == OBJECT_TENSOR) {
            map_put(evaluator->heap, &report.numbers, entry[ENTRY_BEFORE].tensor->storage,
                    (void *)(i + 1));
            /* An input follows a foreign tensor that is given other data. */
            const Storage *storage = entry[ENTRY_BEFORE].tensor->storage;
            if (!map_get(&report.inputs, storage))
                map_put(evaluator->heap, &report.inputs, storage,
                        map_get(&report.inputs, entry[ENTRY_OBJECT].tensor->storage));
            report_tensor(&report, i, roles[i]);
        } else if (has_sequence(entry[ENTRY_OBJECT])) {
            report_items(&report, i);
        }
    }
    if (evaluator->mode.call->function->is_eager)
        report_views(&report, result, make_sequence(evaluator, OBJECT_LIST, NULL, 0));
    report.visits = 0;
    find_histories(&report, result, 0);
    report_dependences(&report, roles);
    find_histories(&report, report.changes, 0);
    if (report.misses_history && report.histories.count)
        ask_for_more();
    Object pair[] = {result, report.changes.sequence->state.count ? report.changes : object_none()};
    return tuple_of(&report, pair, COUNT_OF(pair));
}
