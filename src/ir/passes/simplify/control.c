/* Control flow that is decided, and values that only pass through it. */
#include "ir/match.h"
#include "ir/passes/simplify/rules.h"

/* Replaces the node by one run of its block, whose results from `first_result` on it gave. */
static void inline_block(Node *node, Block *block, size_t first_result) {
    while (block->first)
        node_insert(block->first, node->block, node);
    node_replace(node, block->end->inputs + first_result);
}

static bool forward_value(Value *value, Value *replacement) {
    bool is_used = value->uses;
    value_replace_uses(value, replacement);
    return is_used;
}

static bool simplify_if(Node *node) {
    if (match_filled(node->inputs[0])) {
        inline_block(node, node->blocks[is_filled_with(node->inputs[0], 0)], 0);
        return true;
    }
    bool changed = false;
    for (size_t i = 0; i < node->output_count; i++) {
        Value *result = node->blocks[0]->end->inputs[i];
        if (result == node->blocks[1]->end->inputs[i])
            changed |= forward_value(node->outputs[i], result);
    }
    return changed;
}

/* How often the loop runs, if that is 0 or 1; or else more. */
static int64_t count_few_iterations(const Node *loop) {
    const int64_t *most = match_filled(loop->inputs[0]);
    if (is_filled_with(loop->inputs[1], 0) || (most && *most <= 0))
        return 0;
    return most && is_filled_with(loop->inputs[1], 1) ? *most : INT64_MAX;
}

static bool simplify_loop(Node *node) {
    Block *body = node->blocks[0];
    int64_t iterations = count_few_iterations(node);
    bool changed = false;
    for (size_t i = 0; i < node->output_count; i++) {
        Value *initial = node->inputs[i + 2];
        Value *next = body->end->inputs[i + 1];
        bool is_invariant = iterations == 0 || next == body->parameters[i + 1] || next == initial;
        if (is_invariant || iterations == 1)
            changed |= forward_value(body->parameters[i + 1], initial);
        if (is_invariant)
            changed |= forward_value(node->outputs[i], initial);
    }
    if (iterations == 0) {
        node_destroy(node);
    } else if (iterations == 1) {
        Builder builder = builder_before(node);
        value_replace_uses(body->parameters[0], build_integer(&builder, DTYPE_I64, 0));
        inline_block(node, body, 1);
    }
    return changed || iterations <= 1;
}

bool simplify_control(Node *node) {
    if (node->op == PRIM_check && is_filled_with(node->inputs[0], 1)) {
        node_destroy(node);
        return true;
    }
    return (node->op == PRIM_If && simplify_if(node)) ||
           (node->op == PRIM_Loop && simplify_loop(node));
}
