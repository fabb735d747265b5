/* What `unbind` and `tolist` give for a length that is not a constant: a list that is held as rows,
 * so that one plan serves every length. `tolist` gives that for a long tensor too.
 *
 * PyTorch's `unbind` gives a tuple of views. A list of copies stands for that only where the source
 * graph shows that its users cannot tell a list from a tuple. Whatever could tell a copy from a
 * view is an ERROR_DYNAMIC, after which the JIT fixes the length. */
#include <string.h>

#include "evaluator/python/python.h"
#include "support/memory.h"

enum { FEWEST_LISTED_ROWS = 64 };

static bool only_walks(const Use *use) {
    static const char *const walkers[] = {
        "prim::Iterate", "aten::len",     "aten::__getitem__", "aten::slice",    "aten::stack",
        "aten::cat",     "builtin::list", "builtin::sum",      "lazy::reversed", "lazy::enumerate"};
    if (!use->user->op)
        return false;
    const char *user = symbol_text(use->user->op);
    for (size_t i = 0; !use->index && i < COUNT_OF(walkers); i++)
        if (!strcmp(user, walkers[i]))
            return true;
    return !strcmp(user, "lazy::zip");
}

static bool is_only_walked(const Node *node) {
    if (node->output_count != 1)
        return false;
    for (const Use *use = node->outputs[0]->uses; use; use = use->next)
        if (!only_walks(use))
            return false;
    return true;
}

static Object list_of_rows(Evaluator *evaluator, Value *rows, ObjectKind kind) {
    Object list = make_sequence(evaluator, OBJECT_LIST, NULL, 0);
    list.sequence->state =
        (SequenceState){.rows = rows, .length = rows->type->sizes[0], .row_kind = kind};
    return list;
}

/* Whether the node's result is what the running operator, `unbind`, returns for this tensor. */
static bool unbinds(const Activation *caller, Object tensor) {
    const Node *node = caller->node;
    const char *name = node->op == PRIM_CallMethod ? node_string(node, ATTR_name)
                       : node->op                  ? symbol_text(node->op)
                                                   : "";
    return (!strcmp(name, "unbind") || !strcmp(name, "aten::unbind")) && node->input_count &&
           object_same(caller->slots[node->inputs[0]->id], tensor);
}

NATIVE(unbound) {
    const Activation *caller = evaluator->activation->caller;
    Object rows = arguments[1];
    if (!evaluator->mode.specialization || !caller || !unbinds(caller, arguments[0]) ||
        !is_only_walked(caller->node))
        return object_none();
    Value *value = read_tensor(evaluator, rows);
    make_read_only(evaluator, rows.tensor->storage);
    evaluator->has_unbound_rows = true;
    evaluator->has_strided_rows |=
        rows.tensor->storage->has_unsure_strides || !eager_is_contiguous(evaluator, rows);
    Object list = list_of_rows(evaluator, value, OBJECT_TENSOR);
    list.sequence->is_from_torch = caller->function->is_eager && !caller->function->is_library;
    return list;
}

NATIVE(listed) {
    Value *value = read_tensor(evaluator, arguments[0]);
    DType dtype = value->type->dtype;
    ObjectKind kind = dtype_is_float(dtype) ? OBJECT_FLOAT
                      : dtype == DTYPE_BOOL ? OBJECT_BOOL
                                            : OBJECT_INT;
    Size length = type_count(evaluator->heap, value->type);
    if (!evaluator->mode.specialization ||
        (size_is_constant(length) &&
         (length.constant < FEWEST_LISTED_ROWS || try_compute(evaluator, value))))
        return object_none();
    if (value->type->rank != 1) {
        limit_separate_numbers(evaluator, length);
        return object_none();
    }
    if (value->requires_grad)
        value = build_unary(&evaluator->builder, PRIM_detach, value);
    return list_of_rows(evaluator, convert(evaluator, value, number_dtype(kind)), kind);
}

static bool is_absent(Evaluator *evaluator, Object slice, const char *name) {
    const Object *field = find_field(evaluator, slice, name);
    return !field || field->kind == OBJECT_NONE;
}

bool try_slice_rows(Evaluator *evaluator, Object list, Object slice, int64_t step, Object *part) {
    const SequenceState *state = &list.sequence->state;
    bool is_reversal =
        step == -1 && is_absent(evaluator, slice, "start") && is_absent(evaluator, slice, "stop");
    if ((size_is_constant(state->length) && state->length.constant < FEWEST_LISTED_ROWS) ||
        (step <= 0 && !is_reversal) ||
        (state->rows->requires_grad && !evaluator->builder.tracks_gradients) ||
        (list.sequence->is_from_torch && !is_only_walked(evaluator->activation->node)))
        return false;
    Object rows = make_tensor(evaluator, build_narrow(&evaluator->builder, state->rows, 0,
                                                      size_constant(0), state->length));
    rows = is_reversal ? reversed_view(evaluator, rows)
                       : call_named(evaluator, "aten::__getitem__", (Object[]){rows, slice}, 2);
    *part = list_of_rows(evaluator, read_tensor(evaluator, rows), state->row_kind);
    part->sequence->is_from_torch = list.sequence->is_from_torch;
    return true;
}

const Native unbound_natives[] = {
    {"prim::unbound", "TT", unbound},
    {"prim::listed", "T", listed},
    {0},
};
