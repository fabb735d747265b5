/* The collector's share of the primitive graph. A value that needs no gradient moves as its data
 * alone. One that does takes its history along: the nodes between it and the leaves. */
#include "evaluator/heap/heap.h"

typedef struct {
    Arena *arena;
    Map seen; /* values, and the nodes of the history */
    ValueVector tracked;
    ValueVector computed;
    bool has_blocks;
} History;

static void add_value(void *context, Value *value) {
    History *history = context;
    if (map_get(&history->seen, value))
        return;
    map_put(history->arena, &history->seen, value, value);
    ValueVector *values = value->requires_grad ? &history->tracked : &history->computed;
    PUSH(history->arena, *values, value);
}

static void add_ancestor(void *ancestry, Value *value) {
    if (value->requires_grad)
        value_set_add(ancestry, value);
}

ValueSet ancestry_of(Evaluator *evaluator, ValueVector outputs) {
    ValueSet ancestry = {.arena = evaluator->heap};
    for (size_t i = 0; i < outputs.count; i++)
        add_ancestor(&ancestry, outputs.items[i]);
    for (size_t i = 0; i < ancestry.values.count; i++) {
        const Node *node = ancestry.values.items[i]->node;
        if (node && node->op != PRIM_leaf)
            node_visit_operands(node, add_ancestor, &ancestry);
    }
    return ancestry;
}

static History find_history(Arena *arena, ValueVector roots) {
    History history = {.arena = arena};
    for (size_t i = 0; i < roots.count; i++)
        add_value(&history, roots.items[i]);
    size_t tracked_roots = history.tracked.count;
    for (size_t i = 0; i < history.tracked.count; i++) {
        Value *value = history.tracked.items[i];
        if (i < tracked_roots)
            PUSH(arena, history.computed, value);
        map_put(arena, &history.seen, value->node, value->node);
        history.has_blocks |= value->node->block_count > 0;
        node_visit_operands(value->node, add_value, &history);
    }
    return history;
}

Map move_values(const Transfer *transfer, Arena *scratch, ValueVector roots, Graph *graph) {
    Evaluator *evaluator = transfer->from;
    const Graph *old = evaluator->graph;
    History history = find_history(scratch, roots);
    ValueVector computed = history.computed;
    if (evaluator->mode.interpreter)
        compute_all(evaluator, computed.items, computed.count, NULL);
    Tensor **data = NEW_ARRAY(scratch, Tensor *, computed.count);
    ValueInfo *infos = NEW_ARRAY(scratch, ValueInfo, computed.count);
    for (size_t i = 0; i < computed.count; i++) {
        data[i] = try_compute(evaluator, computed.items[i]);
        infos[i] = *info_of(evaluator, computed.items[i]);
    }

    bool is_copy = transfer->to != evaluator;
    evaluator = transfer->to;
    if (!is_copy)
        evaluator_use_graph(evaluator, graph);
    if (history.has_blocks && graph->variables.count)
        fail(ERROR_DYNAMIC, "the history of a global has a loop, which needs sizes that are known");
    for (size_t i = 0; transfer->adopt && i < computed.count; i++)
        data[i] = transfer->adopt(transfer->context, computed.items[i], data[i]);
    for (size_t i = 0; history.has_blocks && i < old->variables.count; i++)
        PUSH(graph->arena, graph->variables, old->variables.items[i]);
    /* A global is known by the address of its data, so equal constants must not become one. */
    Builder builder = evaluator->builder;
    builder.shared = NULL;
    Map copies = {0};
    for (size_t i = 0; i < computed.count; i++) {
        const Value *value = computed.items[i];
        if (value_op(value) == PRIM_constant || (is_copy && !value->requires_grad))
            map_put(scratch, &copies, value, build_constant(&builder, data[i]));
        else if (!value->requires_grad)
            map_put(scratch, &copies, value, block_add_parameter(graph->body, value->type));
    }
    for (const Node *node = old->body->first; node; node = node->next)
        if (map_get(&history.seen, node))
            node_clone(node, graph->body, NULL, scratch, &copies);
    graph_own(graph);
    own_rules(graph->body);
    for (size_t i = 0; i < computed.count; i++) {
        const Value *copy = map_get(&copies, computed.items[i]);
        if (value_op(copy) != PRIM_constant)
            note_data(evaluator, copy, tensor_retain(data[i]));
        ValueInfo *info = info_of(evaluator, copy);
        info->overwritten_at = infos[i].overwritten_at ? graph->value_count : 0;
        info->is_replaced = infos[i].is_replaced;
    }
    return copies;
}
