/* Each output of a marker is the input in the same position. */
#include "ir/passes/passes.h"
#include "ir/rewrite.h"

static Value *remove_marker(void *unused, Node *node) {
    (void)unused;
    if (primitive_is(node->op, CLASS_MARKER))
        node_replace(node, node->inputs);
    return NULL;
}

void remove_markers(Graph *graph) {
    rewrite_block(graph->body, remove_marker, NULL);
}
