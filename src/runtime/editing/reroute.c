/* Reroute puts the node in place, checks the edit there, and takes it out again if a check fails.
 * No use moves until all checks have passed. */
#include "runtime/editing/editing.h"

typedef struct {
    irjit_graph *graph;
    irjit_wire *wire;
    irjit_node *node;
    irjit_node *const *consumers;
    size_t consumer_count;
    size_t changed;
} Rerouting;

static bool consumes(const Node *node, const Value *value) {
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] == value)
            return true;
    return false;
}

static Node *place_after(const Value *value) {
    const Block *block = value_block(value);
    Node *next = value->node ? value->node->next : block->first;
    return next ? next : block->end;
}

static Node *earliest_place(const irjit_graph *graph, const Node *node) {
    Node *place = NULL;
    for (size_t i = 0; i < node->input_count; i++) {
        if (!value_block(node->inputs[i]))
            REFUSE(graph, "input %zu of the %s node comes from a node that is not inserted", i,
                   symbol_text(node->op));
        if (!place || !value_reaches(node->inputs[i], place))
            place = place_after(node->inputs[i]);
    }
    require_inputs_reach(graph, node, place);
    return place;
}

static bool is_chosen(const Rerouting *rerouting, const Node *user) {
    for (size_t i = 0; rerouting->consumers && i < rerouting->consumer_count; i++)
        if (user == (const Node *)rerouting->consumers[i])
            return true;
    return !rerouting->consumers && user != (const Node *)rerouting->node && user->block;
}

static void check_consumers(const Rerouting *rerouting, const Value *value) {
    const irjit_graph *graph = rerouting->graph;
    if (rerouting->consumer_count)
        require_pointer((const void *)rerouting->consumers, "consumers");
    for (size_t i = 0; i < rerouting->consumer_count; i++)
        if (!consumes(require_node(graph, rerouting->consumers[i], "consumers[i]"), value))
            REFUSE(graph, "consumer %zu, a %s node, does not use the wire", i,
                   irjit_node_operator(rerouting->consumers[i]));
    const Node *node = (const Node *)rerouting->node;
    for (const Use *use = value->uses; use; use = use->next)
        if (is_chosen(rerouting, use->user) && !value_reaches(node->outputs[0], use->user))
            REFUSE(graph, "a %s node would use the result of the new %s node before its definition",
                   irjit_node_operator((const irjit_node *)use->user), symbol_text(node->op));
}

/* Unlike node_destroy, this keeps the node's inputs, so that the host can try it elsewhere. */
static void take_out(void *resource) {
    Node *node = resource;
    *(node->previous ? &node->previous->next : &node->block->first) = node->next;
    *(node->next ? &node->next->previous : &node->block->last) = node->previous;
    node->block = NULL;
}

static void reroute(void *context) {
    Rerouting *rerouting = context;
    const irjit_graph *graph = rerouting->graph;
    Value *value = require_wire(graph, rerouting->wire, "wire");
    Node *node = require_new_node(graph, rerouting->node);
    if (!consumes(node, value))
        REFUSE(graph, "the %s node does not consume the wire", symbol_text(node->op));
    Node *place = earliest_place(graph, node);
    node_insert(node, place->block, place);
    Guard guard;
    guard_push(&guard, take_out, node);
    Value *replacement = node->outputs[0];
    check_consumers(rerouting, value);
    require_same_type(graph, value, replacement);
    guard_dismiss(&guard);

    if (replacement->type->kind == TYPE_ANY)
        replacement->type = value->type;
    for (Use *use = value->uses, *next; use; use = next) {
        next = use->next;
        if (!is_chosen(rerouting, use->user))
            continue;
        if (use->user == node->graph->body->end && !replacement->name)
            replacement->name = value->name; /* hosts know outputs by name */
        node_set_input(use->user, use->index, replacement);
        rerouting->changed++;
    }
}

irjit_error *irjit_graph_reroute(irjit_graph *graph, irjit_wire *wire, irjit_node *node,
                                 irjit_node *const *consumers, size_t consumer_count,
                                 size_t *changed) {
    Rerouting rerouting = {graph, wire, node, consumers, consumer_count, 0};
    irjit_error *error = graph_enter(graph, reroute, &rerouting);
    if (changed)
        *changed = rerouting.changed;
    return error;
}
