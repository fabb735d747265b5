/* A write through `.data` is hidden from PyTorch's autograd. Its backward pass then reads the new
 * numbers from the tensors that it has saved, while ours would read the old ones. So a gradient
 * that needs such a tensor is refused. */
#include <string.h>

#include "evaluator/tensor/tensor.h"
#include "ir/match.h"

static void note_overwritten(Evaluator *evaluator, const Value *value, bool is_replaced) {
    ValueInfo *info = info_of(evaluator, value);
    if (info->overwritten_at)
        return;
    info->overwritten_at = evaluator->graph->value_count;
    info->is_replaced = is_replaced;
    evaluator->has_hidden_writes = true;
}

/* A clone holds the same graph value as its original, but the value of a leaf is its own. */
static void note_hidden_write(Evaluator *evaluator, Object tensor) {
    Storage *storage = tensor.tensor->storage;
    Step *leaf = tensor.tensor->step;
    while (leaf && leaf->op != PRIM_leaf)
        leaf = leaf->parent;
    note_overwritten(evaluator, read_tensor(evaluator, make_handle(evaluator, storage, leaf)),
                     false);
}

void watch_writes(Evaluator *evaluator, Object tensor, const Value *saved) {
    info_of(evaluator, tensor.tensor->storage->state.content)->watched = saved;
}

void note_write(Evaluator *evaluator, Object tensor) {
    const Value *watched = info_of(evaluator, tensor.tensor->storage->state.content)->watched;
    if (watched)
        note_overwritten(evaluator, watched, false);
    if (tensor.tensor->step && tensor.tensor->step->hides_writes)
        note_hidden_write(evaluator, tensor);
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

static bool is_overwritten(const Search *search, Saved saved) {
    const ValueInfo *info = info_of(search->evaluator, saved.value);
    return info->overwritten_at > search->node->outputs[0]->id &&
           !(info->is_replaced && saved.is_view);
}

static _Noreturn void refuse(const Node *node) {
    fail_at(ERROR_UNSUPPORTED, node->debug,
            "the gradient of this needs a tensor that was changed afterwards, through .data or as "
            "an attribute of a ctx, and "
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
static bool is_result_overwritten(const Search *search) {
    for (const Node *node = search->node; node && node->debug == search->node->debug;
         node = node->next)
        if (node->output_count && is_overwritten(search, (Saved){node->outputs[0], true}))
            return true;
    return false;
}

/* Whether one of the pending values is overwritten. Those from `first_id` on only lead to such. */
static bool finds_overwritten(Search *search, size_t first_id) {
    SavedForBackward kept = saved_by(search->evaluator, search->node);
    if (kept != SAVES_OPERANDS && is_result_overwritten(search))
        return true;
    while (kept != SAVES_RESULT && search->pending.count) {
        Saved saved = search->pending.items[--search->pending.count];
        const Node *maker = saved.value->node;
        bool is_forward = saved.value->id < first_id;
        if (is_forward && is_overwritten(search, saved))
            return true;
        if (!maker)
            continue;
        /* Where we keep an operator's intermediate values, PyTorch keeps its operands. */
        bool is_inside = is_forward && maker->debug == search->node->debug;
        search->is_view = is_forward && (saved.is_view || !is_inside || maker->op == PRIM_permute);
        if (!is_forward || is_inside || is_view_operator(maker->op) || maker->op == PRIM_detach ||
            maker->op == PRIM_leaf)
            node_visit_operands(maker, add_saved, search);
    }
    return false;
}

void check_saved_values(Evaluator *evaluator, const Node *node, Value *const *seeds,
                        Value *const *gradients, size_t first_id) {
    Search search = {.evaluator = evaluator, .node = node};
    for (size_t i = 0; i < node->output_count; i++)
        if (seeds[i])
            map_put(evaluator->heap, &search.seen, seeds[i], seeds[i]);
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i]->requires_grad)
            add_saved(&search, gradients[i]);
    if (finds_overwritten(&search, first_id))
        refuse(node);
}

static bool is_linear(const Node *node) {
    const Primitive *primitive = primitive_find(node->op);
    if (node->op == PRIM_reduce || node->op == PRIM_scan)
        return node_int(node, ATTR_combine) == COMBINE_SUM;
    if (node->op == PRIM_custom_gradient)
        return gradient_source(node->outputs[0]);
    return primitive->group == CLASS_INDEX_MAP || primitive->group == CLASS_MARKER ||
           node->op == PRIM_add || node->op == PRIM_sub || node->op == PRIM_neg ||
           node->op == PRIM_cast || node->op == PRIM_update_slice || node->op == PRIM_fft;
}

/* The same question before any rule has run, which can only be answered from the operands. */
static bool may_read_overwritten(Evaluator *evaluator, const Node *node) {
    Search search = {.evaluator = evaluator, .node = node};
    if (node->op == PRIM_mul || node->op == PRIM_matmul || node->op == PRIM_conv) {
        for (size_t i = 0; i < 2; i++)
            if (node->inputs[1 - i]->requires_grad)
                add_saved(&search, node->inputs[i]);
    } else if (node->op == PRIM_gather || node->op == PRIM_scatter || node->op == PRIM_select) {
        for (size_t i = 0; i < node->input_count; i++)
            if (!dtype_is_float(node->inputs[i]->type->dtype))
                add_saved(&search, node->inputs[i]);
    } else if (!is_linear(node)) {
        node_visit_operands(node, add_saved, &search);
    }
    return finds_overwritten(&search, SIZE_MAX);
}

Value *guard_history(Evaluator *evaluator, Value *result) {
    Search ancestors = {.evaluator = evaluator};
    add_saved(&ancestors, result);
    while (evaluator->has_hidden_writes && ancestors.pending.count) {
        const Value *value = ancestors.pending.items[--ancestors.pending.count].value;
        if (!value->requires_grad || !value->node || value->node->op == PRIM_leaf)
            continue;
        if (!may_read_overwritten(evaluator, value->node)) {
            node_visit_operands(value->node, add_saved, &ancestors);
            continue;
        }
        Builder saved = evaluator->builder;
        evaluator->builder.tracks_gradients = true;
        evaluator->builder.debug = value->node->debug;
        Object tensor = make_tensor(evaluator, result);
        result =
            read_tensor(evaluator, call_named(evaluator, "helper::with_lost_history", &tensor, 1));
        evaluator->builder = saved;
        break;
    }
    return result;
}
