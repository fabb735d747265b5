/* An unrolled loop, or a concat of many parts, gives a family of groups that differ only in their
 * numbers. Those become inputs, so that the family is one kernel: an immediate moves out of the
 * group, and the start of a slice becomes a variable that the group binds. */
#include <stdlib.h>

#include "ir/builder.h"
#include "optimize/fusion/fuse.h"
#include "optimize/fusion/structure.h"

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
    VECTOR(Family *) families;
} Census;

static void take_census(Census *census, const Block *block) {
    Arena *arena = census->arena;
    for (Node *node = block->first; node; node = node->next) {
        if (node->op != KERNEL_group) {
            for (size_t i = 0; i < node->block_count; i++)
                take_census(census, node->blocks[i]);
            continue;
        }
        const Node *first = first_match(arena, &census->loose, node, MATCH_BUT_FOR_NUMBERS);
        if (first == node) {
            PUSH(arena, census->families, NEW(arena, Family));
            map_put(arena, &census->by_first, first,
                    census->families.items[census->families.count - 1]);
        }
        Family *family = map_get(&census->by_first, first);
        PUSH(arena, family->groups, node);
        family->variant_count += first_match(arena, &census->exact, node, MATCH_EXACTLY) == node;
    }
}

static Value *pass_in(Node *group, Value *value) {
    node_add_input(group, value);
    return block_add_parameter(group->blocks[0], value->type);
}

/* `twins` has one node from each group of the family. */
static void pass_immediate(Node *const *twins, size_t count) {
    bool differs = false;
    for (size_t i = 1; i < count; i++)
        differs |=
            !attribute_equal(node_find(twins[0], ATTR_value), node_find(twins[i], ATTR_value));
    for (size_t i = 0; differs && i < count; i++) {
        Node *group = twins[i]->block->owner;
        Builder builder = builder_before(group);
        Value *constant = build_constant(&builder, node_tensor(twins[i], ATTR_value));
        value_replace_uses(twins[i]->outputs[0], pass_in(group, constant));
        node_destroy(twins[i]);
    }
}

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

static int64_t start_of(const Node *node, size_t axis) {
    return node_sizes(node, ATTR_starts).items[axis].constant;
}

/* A start is `first + step * variable`, so what divides all the starts is still known to. */
static void pass_start(Node *const *twins, size_t count, size_t axis) {
    int64_t first = INT64_MAX;
    int64_t last = INT64_MIN;
    int64_t step = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t start = start_of(twins[i], axis);
        first = start < first ? start : first;
        last = start > last ? start : last;
        step = common_divisor(step, llabs(start - start_of(twins[0], axis)));
    }
    if (!step)
        return;
    Graph *graph = twins[0]->graph;
    Size variable = graph_add_variable(graph, NULL, (Range){0, (last - first) / step}, false);
    for (size_t i = 0; i < count; i++) {
        Node *group = twins[i]->block->owner;
        Builder outside = builder_before(group);
        Builder inside = builder_before(group->blocks[0]->first);
        Value *number =
            build_integer(&outside, DTYPE_I64, (start_of(twins[i], axis) - first) / step);
        build_bind(&inside, pass_in(group, number), variable);
        SizeList starts = node_sizes(twins[i], ATTR_starts);
        Size *changed = COPY_ARRAY(graph->arena, Size, starts.items, starts.count);
        changed[axis] = size_offset(size_scale(graph->arena, variable, step), first);
        node_set(twins[i], attribute_sizes(ATTR_starts, (SizeList){changed, starts.count}));
    }
}

static void generalize_family(Arena *arena, NodeVector groups) {
    size_t count = groups.count;
    Node **twins = NEW_ARRAY(arena, Node *, count);
    Node **next = NEW_ARRAY(arena, Node *, count);
    for (size_t i = 0; i < count; i++)
        next[i] = groups.items[i]->blocks[0]->first;
    while (next[0]) {
        for (size_t i = 0; i < count; i++) {
            twins[i] = next[i];
            next[i] = next[i]->next;
        }
        const Attribute *starts = node_find(twins[0], ATTR_starts);
        for (size_t axis = 0, rank = starts ? starts->count : 0; axis < rank; axis++)
            pass_start(twins, count, axis);
        if (is_immediate(twins[0]))
            pass_immediate(twins, count);
    }
}

void generalize_groups(Graph *graph) {
    Guard guard;
    Census census = {.arena = arena_create_guarded(&guard)};
    take_census(&census, graph->body);
    for (size_t i = 0; i < census.families.count; i++)
        if (census.families.items[i]->variant_count >= FEWEST_VARIANTS)
            generalize_family(census.arena, census.families.items[i]->groups);
    guard_release(&guard);
}
