/* Finds the nodes of one attention, from one of its matrices of scores. */
#include "ir/attention/blocks.h"
#include "ir/cost.h"
#include "ir/match.h"

enum {
    SHORTEST_SEQUENCE = 128,
    LARGEST_DEPTH = 256,
    MOST_MEMBERS = 256,
    MOST_SOURCES = 128,
    LONGEST_CHAIN = 48,
};

typedef struct {
    Arena *arena;
    AttentionRegion *region;
    const Block *block;
    Map outsiders; /* values that are known not to follow from scores */
    Map listed_sinks;
} Search;

Size last_size(const Value *value, int from_end) {
    return value->type->sizes[value->type->rank - from_end];
}

bool is_member(const AttentionRegion *region, const Value *value) {
    return map_get(&region->members, value) != NULL;
}

bool is_score_matmul(const Value *member) {
    return value_op(member) == PRIM_matmul;
}

bool is_transpose(const Value *value) {
    int rank = value->type->rank;
    if (value_op(value) != PRIM_permute || rank < 2)
        return false;
    const Size *axes = node_sizes(value->node, ATTR_axes).items;
    for (int axis = 0; axis < rank; axis++)
        if (!size_is(axes[axis], axis < rank - 2 ? axis : 2 * rank - 3 - axis))
            return false;
    return true;
}

static bool is_wide(const AttentionRegion *region, const Value *value) {
    return value->type->rank >= 2 && size_equal(last_size(value, 2), region->rows) &&
           size_equal(last_size(value, 1), region->columns);
}

static bool has_rows(const AttentionRegion *region, const Value *value) {
    return is_wide(region, value) ||
           (value->type->rank >= 2 && size_equal(last_size(value, 2), region->rows) &&
            size_is(last_size(value, 1), 1));
}

/* Computing scores again costs less than storing them if they far outnumber their operands. A plan
 * for symbolic sizes also serves calls with far longer sequences than its first. */
static bool gives_scores(const Node *node) {
    if (node->op != PRIM_matmul || !dtype_is_float(node->outputs[0]->type->dtype))
        return false;
    double depth = size_estimate(node->graph, last_size(node->inputs[0], 1));
    for (int from_end = 1; from_end <= 2; from_end++) {
        int64_t length = size_range(last_size(node->outputs[0], from_end)).max;
        if (length < SHORTEST_SEQUENCE || (double)length < 2 * depth)
            return false;
    }
    return depth <= LARGEST_DEPTH;
}

/* Whether each row of the result comes from that row of the operands. */
static bool keeps_rows(const AttentionRegion *region, const Node *node) {
    if (node->output_count != 1 || !node->input_count || !has_rows(region, node->outputs[0]))
        return false;
    const Value *x = node->inputs[0];
    if (node->op == PRIM_reduce)
        return is_wide(region, x) && reduces_only(node, x->type->rank - 1);
    if (node->op == PRIM_reshape)
        return has_rows(region, x) && is_wide(region, x) == is_wide(region, node->outputs[0]);
    return node->op == PRIM_broadcast || primitive_is(node->op, CLASS_ELEMENTWISE);
}

static bool follows_from_scores(Search *search, const Value *value, int depth) {
    const Node *node = value->node;
    if (is_member(search->region, value))
        return true;
    if (!node || node->block != search->block || depth == LONGEST_CHAIN ||
        map_get(&search->outsiders, value))
        return false;
    if (gives_scores(node) && is_wide(search->region, value))
        return true;
    for (size_t i = 0; keeps_rows(search->region, node) && i < node->input_count; i++)
        if (follows_from_scores(search, node->inputs[i], depth + 1))
            return true;
    map_put(search->arena, &search->outsiders, value, value);
    return false;
}

static void add_member(Search *search, Value *value) {
    if (is_member(search->region, value))
        return;
    map_put(search->arena, &search->region->members, value, value);
    PUSH(search->arena, search->region->values, value);
}

static void add_source(Search *search, Value *value) {
    AttentionRegion *region = search->region;
    const Node *node = value->node;
    if (!node || !is_wide(region, value) || map_get(&region->sources, value) ||
        region->source_values.count == MOST_SOURCES)
        return;
    bool counts = node->op == PRIM_iota ||
                  (node->op == PRIM_reshape && match_op(node->inputs[0], PRIM_iota) &&
                   node->inputs[0]->type->rank == 1);
    if (!counts && !keeps_rows(region, node))
        return;
    map_put(search->arena, &region->sources, value, value);
    PUSH(search->arena, region->source_values, value);
    for (size_t i = 0; i < node->input_count; i++)
        add_source(search, node->inputs[i]);
}

/* A sum that leaves a number for each row or each column, or fewer. */
static bool is_total(const AttentionRegion *region, const Node *node) {
    return node->op == PRIM_reduce && node_int(node, ATTR_combine) == COMBINE_SUM &&
           dtype_is_float(node->outputs[0]->type->dtype) && is_wide(region, node->inputs[0]) &&
           !is_wide(region, node->outputs[0]);
}

/* Returns false if something needs the member whole. */
static bool follow_uses(Search *search, const Value *member) {
    for (const Use *use = member->uses; use; use = use->next) {
        Node *user = use->user;
        bool is_matrix = is_transpose(member) || is_wide(search->region, member);
        if (user->block != search->block || user->output_count != 1)
            return false;
        if (user->op == PRIM_matmul && is_matrix) {
            if (!map_get(&search->listed_sinks, user))
                PUSH(search->arena, search->region->sinks, user);
            map_put(search->arena, &search->listed_sinks, user, user);
        } else if (!is_transpose(member) && (keeps_rows(search->region, user) ||
                                             (is_matrix && is_transpose(user->outputs[0])))) {
            add_member(search, user->outputs[0]);
        } else if (!is_transpose(member) && is_total(search->region, user)) {
            PUSH(search->arena, search->region->totals, user);
        } else {
            return false;
        }
    }
    return true;
}

/* The exponential of scores less a number for each row. */
static bool is_softmax(const Value *member) {
    const Node *shift =
        match_op(member, PRIM_exp) ? match_op(member->node->inputs[0], PRIM_sub) : NULL;
    const Node *peak = shift ? match_op(shift->inputs[1], PRIM_broadcast) : NULL;
    return peak && size_is(last_size(peak->inputs[0], 1), 1) &&
           !size_is(last_size(peak->inputs[0], 2), 1);
}

bool find_attention(Arena *arena, Node *node, AttentionRegion *region) {
    *region = (AttentionRegion){0};
    if (!gives_scores(node))
        return false;
    region->rows = last_size(node->outputs[0], 2);
    region->columns = last_size(node->outputs[0], 1);
    Search search = {.arena = arena, .region = region, .block = node->block};
    add_member(&search, node->outputs[0]);
    bool has_softmax = false;
    for (size_t i = 0; i < region->values.count; i++) {
        const Value *member = region->values.items[i];
        if (i == MOST_MEMBERS || !follow_uses(&search, member))
            return false;
        has_softmax |= is_softmax(member);
        for (size_t j = 0; !is_score_matmul(member) && j < member->node->input_count; j++) {
            Value *operand = member->node->inputs[j];
            if (follows_from_scores(&search, operand, 0))
                add_member(&search, operand);
            else
                add_source(&search, operand);
        }
    }
    for (size_t i = 0; i < region->sinks.count; i++) {
        const Node *sink = region->sinks.items[i];
        if (is_member(region, sink->outputs[0]) ||
            is_member(region, sink->inputs[0]) == is_member(region, sink->inputs[1]))
            return false;
    }
    return has_softmax && region->sinks.count;
}
