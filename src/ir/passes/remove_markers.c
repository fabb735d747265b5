/* Each output of a marker is the input in the same position. */
#include "ir/passes/passes.h"
#include "ir/primitive.h"

static void remove_in_block(Block *block) {
    for (Node *node = block->first, *next; node; node = next) {
        next = node->next;
        for (size_t i = 0; i < node->block_count; i++)
            remove_in_block(node->blocks[i]);
        if (!primitive_is(node->op, CLASS_MARKER))
            continue;
        for (size_t i = 0; i < node->output_count; i++)
            value_replace_uses(node->outputs[i], node->inputs[i]);
        node_destroy(node);
    }
}

void remove_markers(Graph *graph) {
    remove_in_block(graph->body);
}
