/* Reroute puts the node in place, checks the edit there, and takes it out again if a check fails.
 * No use moves until all checks have passed. */
#include "frontend/editor/editor.h"

/* The uses to switch: those of the consumers, or all but the new node's if there is no list. */
typedef struct {
    const Node *node;
    Node *const *consumers;
    size_t consumer_count;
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

static Node *earliest_place(const GraphEditor *editor, const Node *node) {
    Node *place = NULL;
    for (size_t i = 0; i < node->input_count; i++) {
        if (!value_block(node->inputs[i]))
            REFUSE(editor, "input %zu of the %s node comes from a node that is not inserted", i,
                   symbol_text(node->op));
        if (!place || !value_reaches(node->inputs[i], place))
            place = place_after(node->inputs[i]);
    }
    require_inputs_reach(editor, node, place);
    return place;
}

static bool is_chosen(const Rerouting *rerouting, const Node *user) {
    for (size_t i = 0; rerouting->consumers && i < rerouting->consumer_count; i++)
        if (user == rerouting->consumers[i])
            return true;
    return !rerouting->consumers && user != rerouting->node && user->block;
}

static void check_consumers(const GraphEditor *editor, const Rerouting *rerouting,
                            const Value *value) {
    if (rerouting->consumer_count)
        require_pointer((const void *)rerouting->consumers, "consumers");
    for (size_t i = 0; i < rerouting->consumer_count; i++) {
        require_node(editor, rerouting->consumers[i], "consumers[i]");
        if (!consumes(rerouting->consumers[i], value))
            REFUSE(editor, "consumer %zu, a %s node, does not use the wire", i,
                   node_operator_name(rerouting->consumers[i]));
    }
    const Node *node = rerouting->node;
    for (const Use *use = value->uses; use; use = use->next)
        if (is_chosen(rerouting, use->user) && !value_reaches(node->outputs[0], use->user))
            REFUSE(editor,
                   "a %s node would use the result of the new %s node before its definition",
                   node_operator_name(use->user), symbol_text(node->op));
}

/* Unlike node_destroy, this keeps the node's inputs, so that the host can try it elsewhere. */
static void take_out(void *resource) {
    Node *node = resource;
    *(node->previous ? &node->previous->next : &node->block->first) = node->next;
    *(node->next ? &node->next->previous : &node->block->last) = node->previous;
    node->block = NULL;
}

size_t editor_reroute(const GraphEditor *editor, Value *value, Node *node, Node *const *consumers,
                      size_t consumer_count) {
    Rerouting rerouting = {node, consumers, consumer_count};
    require_wire(editor, value, "wire");
    require_new_node(editor, node);
    if (!consumes(node, value))
        REFUSE(editor, "the %s node does not consume the wire", symbol_text(node->op));
    Node *place = earliest_place(editor, node);
    node_insert(node, place->block, place);
    Guard guard;
    guard_push(&guard, take_out, node);
    Value *replacement = node->outputs[0];
    check_consumers(editor, &rerouting, value);
    require_same_type(editor, value, replacement);
    guard_dismiss(&guard);

    if (replacement->type->kind == TYPE_ANY)
        replacement->type = value->type;
    size_t changed = 0;
    for (Use *use = value->uses, *next; use; use = next) {
        next = use->next;
        if (!is_chosen(&rerouting, use->user))
            continue;
        if (use->user == node->graph->body->end && !replacement->name)
            replacement->name = value->name; /* hosts know outputs by name */
        node_set_input(use->user, use->index, replacement);
        changed++;
    }
    return changed;
}
