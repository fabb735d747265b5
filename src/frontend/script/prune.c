/* Liveness on the finished graph. Operators are roots, since any may fail or mutate. A merged or
 * carried value is live only if a root reads it, however indirectly. */
#include "frontend/script/lower.h"

enum { LOOP_INPUTS = 2, LOOP_PARAMETERS = 1 }; /* before the carried values */

typedef struct {
    Arena *arena;
    bool *is_live;
    ValueVector pending;
} Liveness;

static bool is_removable(const Node *node) {
    return node->op == PRIM_Constant || node->op == PRIM_Uninitialized ||
           (node->op == PRIM_TupleConstruct && !node_find(node, ATTR_spread));
}

static void mark(Liveness *liveness, Value *value) {
    if (!liveness->is_live[value->id])
        PUSH(liveness->arena, liveness->pending, value);
    liveness->is_live[value->id] = true;
}

static void mark_inputs(Liveness *liveness, const Node *node, size_t count) {
    for (size_t i = 0; i < count; i++)
        mark(liveness, node->inputs[i]);
}

static void mark_roots(Liveness *liveness, const Block *block) {
    for (const Node *node = block->first; node; node = node->next) {
        if (!is_removable(node))
            mark_inputs(liveness, node, node->op == PRIM_Loop ? LOOP_INPUTS : node->input_count);
        for (size_t i = 0; i < node->block_count; i++)
            mark_roots(liveness, node->blocks[i]);
    }
    Symbol owner = block->owner ? block->owner->op : SYMBOL_NONE;
    if (owner != PRIM_If)
        mark_inputs(liveness, block->end,
                    owner == PRIM_Loop ? LOOP_PARAMETERS : block->end->input_count);
}

static void mark_sources(Liveness *liveness, const Value *value) {
    const Node *node = value->node ? value->node : value->block->owner;
    if (!node)
        return;
    if (node->op == PRIM_If) {
        for (size_t i = 0; i < node->block_count; i++)
            mark(liveness, node->blocks[i]->end->inputs[value->index]);
    } else if (node->op == PRIM_Loop && value->node) {
        mark(liveness, node->blocks[0]->parameters[value->index + LOOP_PARAMETERS]);
    } else if (node->op == PRIM_Loop && value->index >= LOOP_PARAMETERS) {
        mark(liveness, node->inputs[value->index - LOOP_PARAMETERS + LOOP_INPUTS]);
        mark(liveness, node->blocks[0]->end->inputs[value->index]);
    } else if (is_removable(node)) {
        mark_inputs(liveness, node, node->input_count);
    }
}

static bool is_dead_output(const bool *is_live, const Node *node, size_t index) {
    if (node->op == PRIM_Loop)
        return !is_live[node->blocks[0]->parameters[index + LOOP_PARAMETERS]->id];
    return (node->op == PRIM_If || is_removable(node)) && !is_live[node->outputs[index]->id];
}

static void drop_dead_uses(const bool *is_live, Node *node) {
    bool is_loop = node->op == PRIM_Loop;
    for (size_t i = node->output_count; i--;) {
        if (!is_dead_output(is_live, node, i))
            continue;
        if (is_loop)
            node_remove_input(node, i + LOOP_INPUTS);
        for (size_t j = 0; j < node->block_count; j++)
            node_remove_input(node->blocks[j]->end, is_loop ? i + LOOP_PARAMETERS : i);
    }
}

/* Walks backwards, so that every use of a dead value has gone when its definition is reached. */
static void sweep(const bool *is_live, Block *block) {
    for (Node *node = block->last, *previous; node; node = previous) {
        previous = node->previous;
        if (is_removable(node) && is_dead_output(is_live, node, 0)) {
            node_destroy(node);
            continue;
        }
        drop_dead_uses(is_live, node);
        for (size_t i = 0; i < node->block_count; i++)
            sweep(is_live, node->blocks[i]);
        for (size_t i = node->output_count; i--;) {
            if (!is_dead_output(is_live, node, i))
                continue;
            node_remove_output(node, i);
            if (node->op == PRIM_Loop)
                block_remove_parameter(node->blocks[0], i + LOOP_PARAMETERS);
        }
    }
}

void prune_unread(Arena *scratch, Graph *graph) {
    Liveness liveness = {.arena = scratch, .is_live = NEW_ARRAY(scratch, bool, graph->value_count)};
    mark_roots(&liveness, graph->body);
    while (liveness.pending.count)
        mark_sources(&liveness, liveness.pending.items[--liveness.pending.count]);
    sweep(liveness.is_live, graph->body);
}
