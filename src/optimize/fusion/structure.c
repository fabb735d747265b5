/* Comparing the blocks of groups, which see nothing outside them. */
#include "optimize/fusion/fuse.h"

typedef struct {
    Arena *arena;
    Map peers; /* from values of the first block to those of the second */
} Comparison;

static bool is_ignored(const Node *node, const Attribute *attribute, Matching matching) {
    if (matching == MATCH_EXACTLY)
        return false;
    if (attribute->name != ATTR_starts)
        return is_immediate(node) && dtype_is_float(node->outputs[0]->type->dtype);
    for (size_t i = 0; i < attribute->count; i++)
        if (!size_is_constant(attribute->sizes[i]))
            return false;
    return true;
}

static bool pair_values(Comparison *comparison, Value *const *a, Value *const *b, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!type_equal(a[i]->type, b[i]->type))
            return false;
        map_put(comparison->arena, &comparison->peers, a[i], b[i]);
    }
    return true;
}

static bool blocks_match(Comparison *comparison, const Block *a, const Block *b, Matching matching);

static bool nodes_match(Comparison *comparison, const Node *a, const Node *b, Matching matching) {
    if (a->op != b->op || a->input_count != b->input_count || a->output_count != b->output_count ||
        a->attribute_count != b->attribute_count || a->block_count != b->block_count)
        return false;
    for (size_t i = 0; i < a->input_count; i++)
        if (map_get(&comparison->peers, a->inputs[i]) != b->inputs[i])
            return false;
    for (size_t i = 0; i < a->attribute_count; i++)
        if (!attribute_equal(&a->attributes[i], &b->attributes[i]) &&
            !(is_ignored(a, &a->attributes[i], matching) &&
              is_ignored(b, &b->attributes[i], matching)))
            return false;
    for (size_t i = 0; i < a->block_count; i++)
        if (!blocks_match(comparison, a->blocks[i], b->blocks[i], MATCH_EXACTLY))
            return false;
    return pair_values(comparison, a->outputs, b->outputs, a->output_count);
}

static bool blocks_match(Comparison *comparison, const Block *a, const Block *b,
                         Matching matching) {
    if (a->parameter_count != b->parameter_count ||
        !pair_values(comparison, a->parameters, b->parameters, a->parameter_count))
        return false;
    const Node *left = a->first;
    const Node *right = b->first;
    for (; left && right; left = left->next, right = right->next)
        if (!nodes_match(comparison, left, right, matching))
            return false;
    return !left && !right && nodes_match(comparison, a->end, b->end, matching);
}

static uint64_t hash_types(uint64_t hash, Value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const Type *type = values[i]->type;
        hash = hash_combine(hash, (uint64_t)type->dtype);
        for (int axis = 0; axis < type->rank; axis++)
            hash = hash_combine(hash, size_hash(type->sizes[axis]));
    }
    return hash;
}

static uint64_t hash_block(const Block *block, Matching matching) {
    uint64_t hash = hash_types(0, block->parameters, block->parameter_count);
    for (const Node *node = block->first; node; node = node->next) {
        hash = hash_types(hash_combine(hash, node->op), node->outputs, node->output_count);
        for (size_t i = 0; i < node->attribute_count; i++)
            if (!is_ignored(node, &node->attributes[i], matching))
                hash = hash_combine(hash, attribute_hash(&node->attributes[i]));
        for (size_t i = 0; i < node->block_count; i++)
            hash = hash_combine(hash, hash_block(node->blocks[i], MATCH_EXACTLY));
    }
    return hash;
}

static bool groups_match(const Node *a, const Node *b, Matching matching) {
    Guard guard;
    Comparison comparison = {.arena = arena_create_guarded(&guard)};
    bool matches = blocks_match(&comparison, a->blocks[0], b->blocks[0], matching);
    guard_release(&guard);
    return matches;
}

Node *first_match(Arena *arena, Map *table, Node *group, Matching matching) {
    uint64_t hash = hash_block(group->blocks[0], matching);
    for (Node *other; (other = map_get_number(table, hash)); hash++)
        if (groups_match(other, group, matching))
            return other;
    map_put_number(arena, table, hash, group);
    return group;
}
