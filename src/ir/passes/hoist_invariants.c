/* A node is invariant if its operands and its variables come from outside the loop. Those that do
 * work move in front of it. Sources and index maps cost nothing where they fuse, so they stay, and
 * are copied for the nodes that move. Inner loops go first, so a node can leave a whole nest. */
#include "ir/loop.h"
#include "ir/passes/passes.h"
#include "ir/primitive.h"

typedef struct {
    Arena *arena;
    Node *loop;
    bool (*moves)(const Node *node); /* if it is invariant */
    Map copies;          /* of the invariant values that stay inside, made in front of the loop */
    Map bound_variables; /* those that the body has bound so far */
    bool is_guarded;     /* a check has passed, which may be what makes a symbolic size valid */
    bool varies;         /* the verdict on the node in hand */
} Hoisting;

static void test_variable(void *context, const Atom *variable) {
    Hoisting *hoisting = context;
    if (hoisting->is_guarded || map_get_number(&hoisting->bound_variables, variable->variable))
        hoisting->varies = true;
}

static void test_size(void *context, Size size) {
    size_visit_variables(size, test_variable, context);
}

static bool is_invariant(Hoisting *hoisting, const Node *node) {
    if (node->block_count > 0 || node->output_count == 0 || node->op == PRIM_leaf ||
        (primitive_is(node->op, CLASS_CONTROL) && node->op != PRIM_procedure))
        return false;
    for (size_t i = 0; i < node->input_count; i++) {
        const Value *input = node->inputs[i];
        if (value_block(input) == node->block && !map_get(&hoisting->copies, input))
            return false;
    }
    hoisting->varies = false;
    node_visit_sizes(node, test_size, hoisting);
    return !hoisting->varies;
}

static bool does_work(const Node *node) {
    return node->op == PRIM_concat ||
           !(primitive_is(node->op, CLASS_SOURCE) || primitive_is(node->op, CLASS_INDEX_MAP));
}

static void hoist_node(Hoisting *hoisting, Node *node) {
    Node *loop = hoisting->loop;
    Node *copy = node_clone(node, loop->block, loop, hoisting->arena, &hoisting->copies);
    if (hoisting->moves(node))
        node_replace(node, copy->outputs);
}

static void hoist_from_loop(Arena *arena, Node *loop, bool (*moves)(const Node *node)) {
    Hoisting hoisting = {.arena = arena, .loop = loop, .moves = moves};
    for (Node *node = loop->blocks[0]->first, *next; node; node = next) {
        next = node->next;
        if (node->op == PRIM_check && value_op(node->inputs[0]) == PRIM_constant)
            return; /* it always fails, so what follows it need not be valid */
        if (node->op == PRIM_bind) {
            uint32_t variable = size_as_variable(node_size(node, ATTR_value))->variable;
            map_put_number(arena, &hoisting.bound_variables, variable, node);
        } else if (node_has_effects(node)) {
            hoisting.is_guarded = true;
        } else if (is_invariant(&hoisting, node)) {
            hoist_node(&hoisting, node);
        }
    }
}

static bool hoist_in_block(Arena *arena, Block *block) {
    bool has_loops = false;
    for (Node *node = block->first; node; node = node->next) {
        for (size_t i = 0; i < node->block_count; i++)
            has_loops |= hoist_in_block(arena, node->blocks[i]);
        if (node->op == PRIM_Loop) {
            hoist_from_loop(arena, node, does_work);
            has_loops = true;
        }
    }
    return has_loops;
}

static bool has_gradient(const Node *node) {
    return node->outputs[0]->requires_grad;
}

/* A value that no iteration uses would get a gradient of zeros, which a rule might multiply by an
 * infinity. So there must be an iteration, and no branch. */
void hoist_differentiable(Arena *arena, Node *loop) {
    Size count;
    bool has_gradients = false;
    for (const Node *node = loop->blocks[0]->first; node; node = node->next) {
        if (node->op == PRIM_If && node->output_count)
            return;
        has_gradients |= node->output_count && has_gradient(node);
    }
    if (has_gradients && loop_is_counted(loop, &count) && size_range(count).min > 0)
        hoist_from_loop(arena, loop, has_gradient);
}

void hoist_invariants(Graph *graph) {
    Guard guard;
    if (hoist_in_block(arena_create_guarded(&guard), graph->body))
        eliminate_dead_code(graph);
    guard_release(&guard);
}
