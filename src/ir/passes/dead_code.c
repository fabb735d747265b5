/* Marks what the results and the checks need, and sweeps the rest. Each result of an If and each
 * carried value of a Loop lives or dies on its own, so a counter that only feeds itself goes. */
#include "ir/passes/passes.h"

typedef struct {
    Arena *arena;
    bool *live_values;
    bool *live_nodes;
    NodeVector *binds; /* by variable */
    NodeVector pending_nodes;
    ValueVector pending_values;
    const Node *node; /* whose sizes are being visited */
} Liveness;

static void mark_value(Liveness *liveness, Value *value) {
    if (liveness->live_values[value->id])
        return;
    liveness->live_values[value->id] = true;
    PUSH(liveness->arena, liveness->pending_values, value);
}

static void mark_node(Liveness *liveness, Node *node) {
    if (!node || liveness->live_nodes[node->id])
        return;
    liveness->live_nodes[node->id] = true;
    PUSH(liveness->arena, liveness->pending_nodes, node);
}

static void mark_values(Liveness *liveness, Value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        mark_value(liveness, values[i]);
}

static void mark_binds(void *context, const Atom *variable) {
    Liveness *liveness = context;
    if (variable->variable >= liveness->node->graph->variables.count)
        return;
    const NodeVector *binds = &liveness->binds[variable->variable];
    for (size_t i = 0; i < binds->count; i++) {
        if (block_contains(binds->items[i]->block, liveness->node->block))
            mark_node(liveness, binds->items[i]);
    }
}

static void mark_size(void *context, Size size) {
    size_visit_variables(size, mark_binds, context);
}

static void follow_node(Liveness *liveness, Node *node) {
    mark_node(liveness, node->block->owner);
    liveness->node = node;
    node_visit_sizes(node, mark_size, liveness);
    if (node->op == PRIM_Loop) {
        mark_values(liveness, node->inputs, 2);
        mark_value(liveness, node->blocks[0]->end->inputs[0]);
        return;
    }
    mark_values(liveness, node->inputs, node->input_count);
    for (size_t i = 0; node->op != PRIM_If && i < node->block_count; i++)
        mark_values(liveness, node->blocks[i]->end->inputs, node->blocks[i]->end->input_count);
}

static void follow_value(Liveness *liveness, const Value *value) {
    Node *node = value->node;
    if (!node) {
        Node *owner = value->block->owner;
        if (owner && owner->op == PRIM_Loop && value->index > 0)
            mark_value(liveness, owner->outputs[value->index - 1]);
        return;
    }
    mark_node(liveness, node);
    if (node->op == PRIM_If) {
        mark_value(liveness, node->blocks[0]->end->inputs[value->index]);
        mark_value(liveness, node->blocks[1]->end->inputs[value->index]);
    } else if (node->op == PRIM_Loop) {
        mark_value(liveness, node->inputs[value->index + 2]);
        mark_value(liveness, node->blocks[0]->end->inputs[value->index + 1]);
    }
}

static void find_roots(Liveness *liveness, const Block *block) {
    for (Node *node = block->first; node; node = node->next) {
        if (node->op == PRIM_check)
            mark_node(liveness, node);
        if (node->op == PRIM_bind) {
            uint32_t variable = size_as_variable(node_size(node, ATTR_value))->variable;
            PUSH(liveness->arena, liveness->binds[variable], node);
        }
        for (size_t i = 0; i < node->block_count; i++)
            find_roots(liveness, node->blocks[i]);
    }
}

static void sweep_block(const Liveness *liveness, Block *block);

/* A dead result's uses go first, then the nodes that made it, and last the parameter they read. */
static void sweep_inside(const Liveness *liveness, Node *node) {
    bool is_loop = node->op == PRIM_Loop;
    size_t count = is_loop || node->op == PRIM_If ? node->output_count : 0;
    for (size_t b = 0; b < node->block_count; b++) {
        for (size_t i = count; i-- > 0;) {
            if (!liveness->live_values[node->outputs[i]->id])
                node_remove_input(node->blocks[b]->end, i + is_loop);
        }
        sweep_block(liveness, node->blocks[b]);
    }
    for (size_t i = count; i-- > 0;) {
        if (liveness->live_values[node->outputs[i]->id])
            continue;
        node_remove_output(node, i);
        if (is_loop) {
            block_remove_parameter(node->blocks[0], i + 1);
            node_remove_input(node, i + 2);
        }
    }
}

static void sweep_block(const Liveness *liveness, Block *block) {
    for (Node *node = block->last, *previous; node; node = previous) {
        previous = node->previous;
        if (liveness->live_nodes[node->id])
            sweep_inside(liveness, node);
        else
            node_destroy(node);
    }
}

void eliminate_dead_code(Graph *graph) {
    Guard guard;
    Arena *arena = arena_create_guarded(&guard);
    Liveness liveness = {
        .arena = arena,
        .live_values = NEW_ARRAY(arena, bool, graph->value_count),
        .live_nodes = NEW_ARRAY(arena, bool, graph->node_count),
        .binds = NEW_ARRAY(arena, NodeVector, graph->variables.count),
    };
    find_roots(&liveness, graph->body);
    mark_values(&liveness, graph->body->end->inputs, graph->body->end->input_count);
    while (liveness.pending_nodes.count > 0 || liveness.pending_values.count > 0) {
        if (liveness.pending_nodes.count > 0)
            follow_node(&liveness, liveness.pending_nodes.items[--liveness.pending_nodes.count]);
        else
            follow_value(&liveness, liveness.pending_values.items[--liveness.pending_values.count]);
    }
    sweep_block(&liveness, graph->body);
    guard_release(&guard);
}
