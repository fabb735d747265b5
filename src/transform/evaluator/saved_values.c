/* A write through `.data` is hidden from PyTorch's autograd. Its backward pass then reads the new
 * numbers from the tensors that it has saved, while ours would read the old ones. So a gradient
 * that needs such a tensor is refused. */
#include <string.h>

#include "frontend/source_text.h"
#include "transform/evaluator/aliases.h"

static void note_overwritten(Evaluator *evaluator, const Value *value, bool is_replaced) {
    Note *note = note_of(evaluator, value);
    if (note->overwritten_at)
        return;
    note->overwritten_at = evaluator->graph->value_count;
    note->is_replaced = is_replaced;
    evaluator->has_hidden_writes = true;
}

/* A clone holds the same graph value as its original, but the value of a leaf is its own. */
void note_hidden_write(Evaluator *evaluator, Object tensor) {
    Storage *storage = tensor.tensor->storage;
    Step *leaf = tensor.tensor->step;
    while (leaf && leaf->kind != STEP_LEAF)
        leaf = leaf->parent;
    note_overwritten(evaluator, read_tensor(evaluator, make_handle(evaluator, storage, leaf)),
                     false);
}

void note_hidden_replacement(Evaluator *evaluator, Object tensor) {
    note_overwritten(evaluator, read_tensor(evaluator, tensor), true);
}

typedef struct {
    Value *value;
    bool is_view; /* PyTorch has saved a view of it, which keeps the old data of a replacement */
} Saved;

typedef struct {
    Evaluator *evaluator;
    const Node *node;
    bool is_view;
    Map seen;
    VECTOR(Saved) pending;
} Search;

static void add_saved(void *context, Value *value) {
    Search *search = context;
    if (!value || map_get(&search->seen, value))
        return;
    map_put(search->evaluator->heap, &search->seen, value, value);
    PUSH(search->evaluator->heap, search->pending, (Saved){value, search->is_view});
}

static bool is_view(const Node *node) {
    return node->op == PRIM_reshape || node->op == PRIM_permute || node->op == PRIM_broadcast ||
           node->op == PRIM_slice || node->op == PRIM_window || node->op == PRIM_detach ||
           node->op == PRIM_leaf;
}

static bool is_overwritten(const Search *search, Saved saved) {
    const Note *note = note_of(search->evaluator, saved.value);
    return note->overwritten_at > search->node->outputs[0]->id &&
           !(note->is_replaced && saved.is_view);
}

static _Noreturn void refuse(const Node *node) {
    fail_at(ERROR_UNSUPPORTED, node->debug,
            "the gradient of this needs a tensor that was changed through .data afterwards, and "
            "PyTorch would use the new values; change it after the backward pass, or use a clone");
}

/* The functional and in-place forms of an operator save what it does. */
static SavedForBackward saved_by(Evaluator *evaluator, const Node *node) {
    if (!node->debug || !node->debug->operator_name)
        return SAVES_OPERANDS;
    const char *name = symbol_name(node->debug->operator_name);
    name = arena_substring(evaluator->heap, name, strlen(name) - ends_with(name, "_"));
    const Overload *overload = find_overloads(evaluator, symbol_in("aten", name));
    overload = overload ? overload : find_overloads(evaluator, node->debug->operator_name);
    while (overload && overload->function->saved == SAVES_OPERANDS)
        overload = overload->next;
    return overload ? overload->function->saved : SAVES_OPERANDS;
}

/* An operator's nodes follow each other, and have its place in the source. */
static void check_result(const Search *search) {
    for (const Node *node = search->node; node && node->debug == search->node->debug;
         node = node->next)
        if (node->output_count && is_overwritten(search, (Saved){node->outputs[0], true}))
            refuse(search->node);
}

void check_saved_values(Evaluator *evaluator, const Node *node, Value *const *seeds,
                        Value *const *gradients, size_t first_id) {
    Search search = {.evaluator = evaluator, .node = node};
    SavedForBackward kept = saved_by(evaluator, node);
    if (kept != SAVES_OPERANDS)
        check_result(&search);
    if (kept == SAVES_RESULT)
        return;
    for (size_t i = 0; i < node->output_count; i++)
        if (seeds[i])
            map_put(evaluator->heap, &search.seen, seeds[i], seeds[i]);
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i]->requires_grad)
            add_saved(&search, gradients[i]);
    while (search.pending.count) {
        Saved saved = search.pending.items[--search.pending.count];
        const Node *maker = saved.value->node;
        bool is_forward = saved.value->id < first_id;
        if (is_forward && is_overwritten(&search, saved))
            refuse(node);
        if (!maker)
            continue;
        /* Where we keep an operator's intermediate values, PyTorch keeps its operands. */
        bool is_inside = is_forward && maker->debug == node->debug;
        search.is_view = is_forward && (saved.is_view || !is_inside || maker->op == PRIM_permute);
        if (!is_forward || is_inside || is_view(maker))
            node_visit_operands(maker, add_saved, &search);
    }
}
