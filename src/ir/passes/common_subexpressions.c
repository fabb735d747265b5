/* Value numbering. A node is replaced by an equal one that came earlier in its own block or in an
 * enclosing one. Only earlier nodes survive, so what follows a node never changes its fate. */
#include "ir/passes/passes.h"
#include "ir/primitive.h"

static bool is_commutative(const Node *node) {
    Symbol op = node->op;
    return op == PRIM_add || op == PRIM_mul || op == PRIM_eq || op == PRIM_ne ||
           op == PRIM_bit_and || op == PRIM_bit_or || op == PRIM_bit_xor;
}

/* A marker's identity is its meaning, and a bind gives its variable a new value. */
static bool can_merge(const Node *node) {
    return node->block_count == 0 && node->op != PRIM_bind && node->op != KERNEL_empty &&
           !primitive_is(node->op, CLASS_MARKER);
}

static uint64_t hash_node(const Node *node) {
    uint64_t inputs = 0;
    for (size_t i = 0; i < node->input_count; i++)
        inputs += hash_combine(is_commutative(node) ? 0 : i, node->inputs[i]->id);
    uint64_t attributes = 0;
    for (size_t i = 0; i < node->attribute_count; i++)
        attributes += attribute_hash(&node->attributes[i]);
    return hash_combine(hash_combine(node->op, inputs), attributes);
}

static bool same_inputs(const Node *a, const Node *b) {
    if (is_commutative(a) && a->inputs[0] == b->inputs[1] && a->inputs[1] == b->inputs[0])
        return true;
    for (size_t i = 0; i < a->input_count; i++) {
        if (a->inputs[i] != b->inputs[i])
            return false;
    }
    return true;
}

static bool same_computation(const Node *a, const Node *b) {
    if (a->op != b->op || a->input_count != b->input_count || a->output_count != b->output_count ||
        a->attribute_count != b->attribute_count || !same_inputs(a, b))
        return false;
    for (size_t i = 0; i < a->attribute_count; i++) {
        const Attribute *other = node_find(b, a->attributes[i].name);
        if (!other || !attribute_equal(&a->attributes[i], other))
            return false;
    }
    for (size_t i = 0; i < a->output_count; i++) {
        if (!type_equal(a->outputs[i]->type, b->outputs[i]->type))
            return false;
    }
    return true;
}

/* Nodes with one hash take consecutive keys, outermost first. A block that has been left is never
 * entered again, so the first node that is out of scope gives up its key. */
static void number_node(Arena *arena, Map *table, Node *node) {
    uint64_t key = hash_node(node);
    for (const Node *other;
         (other = map_get_number(table, key)) && block_contains(other->block, node->block); key++) {
        if (!same_computation(other, node))
            continue;
        node_replace(node, other->outputs);
        return;
    }
    map_put_number(arena, table, key, node);
}

static void number_block(Arena *arena, Map *table, Block *block) {
    for (Node *node = block->first, *next; node; node = next) {
        next = node->next;
        bool is_kernel = !primitive_find(node->op); /* whose block sees nothing outside */
        for (size_t i = 0; i < node->block_count; i++)
            number_block(arena, is_kernel ? &(Map){0} : table, node->blocks[i]);
        if (can_merge(node))
            number_node(arena, table, node);
    }
}

void eliminate_common_subexpressions(Graph *graph) {
    Guard guard;
    number_block(arena_create_guarded(&guard), &(Map){0}, graph->body);
    guard_release(&guard);
}
