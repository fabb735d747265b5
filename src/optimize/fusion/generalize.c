/* An unrolled loop, or a concat of many parts, gives a family of groups that differ only in their
 * numbers. Those become inputs, so that the family is one kernel: an immediate moves out of the
 * group, and the start of a slice becomes a variable that the group binds. */
#include "ir/size/terms.h"
#include "optimize/fusion/fuse.h"
#include "optimize/passes.h"

enum { FEWEST_VARIANTS = 4 };

typedef struct {
    NodeVector groups;
    size_t variant_count;
} Family;

typedef struct {
    Arena *arena;
    Map exact;
    Map loose;
    Map by_first;
    VECTOR(Family *) all;
} Families;

static Value *add_to_family(void *context, Node *node) {
    Families *families = context;
    Arena *arena = families->arena;
    if (node->op != KERNEL_group)
        return NULL;
    const Node *first = first_match(arena, &families->loose, node, MATCH_BUT_FOR_NUMBERS);
    Family *family = first == node ? NEW(arena, Family) : map_get(&families->by_first, first);
    if (first == node) {
        PUSH(arena, families->all, family);
        map_put(arena, &families->by_first, first, family);
    }
    PUSH(arena, family->groups, node);
    family->variant_count += first_match(arena, &families->exact, node, MATCH_EXACTLY) == node;
    return NULL;
}

static Value *pass_in(Node *group, Value *value) {
    node_add_input(group, value);
    return block_add_parameter(group->blocks[0], value->type);
}

/* `peers` has one node from each group of the family. */
static void pass_immediate(Node *const *peers, size_t count) {
    bool differs = false;
    for (size_t i = 1; i < count; i++)
        differs |=
            !attribute_equal(node_find(peers[0], ATTR_value), node_find(peers[i], ATTR_value));
    for (size_t i = 0; differs && i < count; i++) {
        Node *group = peers[i]->block->owner;
        Builder builder = builder_before(group);
        Value *constant = build_constant(&builder, node_tensor(peers[i], ATTR_value));
        value_replace_uses(peers[i]->outputs[0], pass_in(group, constant));
        node_destroy(peers[i]);
    }
}

static int64_t start_of(const Node *node, size_t axis) {
    return node_sizes(node, ATTR_starts).items[axis].constant;
}

/* A start is `first + step * variable`, so what divides all the starts is still known to. */
static void pass_start(Node *const *peers, size_t count, size_t axis) {
    int64_t first = INT64_MAX;
    int64_t last = INT64_MIN;
    int64_t step = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t start = start_of(peers[i], axis);
        first = start < first ? start : first;
        last = start > last ? start : last;
        step = greatest_common_divisor(step, start - start_of(peers[0], axis));
    }
    if (!step)
        return;
    Graph *graph = peers[0]->graph;
    Size variable = graph_add_variable(graph, NULL, (Range){0, (last - first) / step}, false);
    for (size_t i = 0; i < count; i++) {
        Node *group = peers[i]->block->owner;
        Builder outside = builder_before(group);
        Builder inside = builder_before(group->blocks[0]->first);
        Value *number =
            build_integer(&outside, DTYPE_I64, (start_of(peers[i], axis) - first) / step);
        build_bind(&inside, pass_in(group, number), variable);
        SizeList starts = node_sizes(peers[i], ATTR_starts);
        Size *changed = COPY_ARRAY(graph->arena, Size, starts.items, starts.count);
        changed[axis] = size_offset(size_scale(graph->arena, variable, step), first);
        node_set(peers[i], attribute_sizes(ATTR_starts, (SizeList){changed, starts.count}));
    }
}

static void generalize_family(Arena *arena, NodeVector groups) {
    size_t count = groups.count;
    Node **peers = NEW_ARRAY(arena, Node *, count);
    Node **next = NEW_ARRAY(arena, Node *, count);
    for (size_t i = 0; i < count; i++)
        next[i] = groups.items[i]->blocks[0]->first;
    while (next[0]) {
        for (size_t i = 0; i < count; i++) {
            peers[i] = next[i];
            next[i] = next[i]->next;
        }
        const Attribute *starts = node_find(peers[0], ATTR_starts);
        for (size_t axis = 0, rank = starts ? starts->count : 0; axis < rank; axis++)
            pass_start(peers, count, axis);
        if (is_immediate(peers[0]))
            pass_immediate(peers, count);
    }
}

void generalize_groups(Optimizer *optimizer) {
    Families families = {.arena = optimizer->scratch};
    rewrite_block(optimizer->graph->body, add_to_family, &families);
    for (size_t i = 0; i < families.all.count; i++)
        if (families.all.items[i]->variant_count >= FEWEST_VARIANTS)
            generalize_family(families.arena, families.all.items[i]->groups);
}
