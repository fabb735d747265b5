#include "ir/rewrite.h"

typedef struct {
    RewriteRule *rule;
    void *context;
    Arena *scratch; /* NULL unless the walk is greedy */
    NodeVector unused;
} Walk;

/* Destroys the node and all that only it used. Returns `next`, or what follows it if it goes. */
static Node *remove_unused(Walk *walk, Node *first, Node *next) {
    PUSH(walk->scratch, walk->unused, first);
    while (walk->unused.count > 0) {
        Node *node = walk->unused.items[--walk->unused.count];
        if (node == next)
            next = node->next;
        while (node->input_count > 0) {
            Node *source = node->inputs[node->input_count - 1]->node;
            node_remove_input(node, node->input_count - 1);
            if (source && source->block_count == 0 && !node_has_uses(source))
                PUSH(walk->scratch, walk->unused, source);
        }
        node_destroy(node);
    }
    return next;
}

static bool walk_block(Walk *walk, Block *block) {
    bool changed = false;
    for (Node *node = block->first, *next; node; node = next) {
        const Node *previous = node->previous;
        Value *replacement = walk->rule(walk->context, node);
        next = node->next;
        if (!replacement && node->block) {
            for (size_t i = 0; i < node->block_count && primitive_find(node->op); i++)
                changed |= walk_block(walk, node->blocks[i]);
            continue;
        }
        changed = true;
        if (walk->scratch)
            next = previous ? previous->next : block->first;
        if (!replacement)
            continue;
        if (replacement->node && !replacement->name)
            replacement->name = node->outputs[0]->name;
        value_replace_uses(node->outputs[0], replacement);
        if (walk->scratch)
            next = remove_unused(walk, node, next);
        else
            node_destroy(node);
    }
    return changed;
}

bool rewrite_block(Block *block, RewriteRule *rule, void *context) {
    return walk_block(&(Walk){.rule = rule, .context = context}, block);
}

bool rewrite_block_greedily(Arena *scratch, Block *block, RewriteRule *rule, void *context) {
    return walk_block(&(Walk){.rule = rule, .context = context, .scratch = scratch}, block);
}
