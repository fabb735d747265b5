/* A model may do the work of all its rounds of message passing at once, as when one matmul gives
 * the filters of every layer. Each round's loop over the edges would then compute it whole, and its
 * gradient would wait in memory for the last round. So such work is split into a band for each
 * round: forwards from a concat whose parts are ready in different rounds, and backwards from
 * slices that are needed in different rounds. */
#include <limits.h>

#include "ir/passes/passes.h"
#include "optimize/passes.h"
#include "optimize/rows/columns.h"

enum { NARROWEST_BAND = 16 };

typedef struct {
    Arena *arena;
    Constancy constancy;
    VECTOR(Size) edges; /* how many rows each scatter has */
    Map ready;          /* from values to rounds */
    Map needed;
    bool changed;
} Rounds;

static bool ends_round(const Node *node) {
    return node->op == PRIM_scatter && moves_rows(node);
}

static int remember(Rounds *rounds, Map *map, const Value *value, int round) {
    map_put(rounds->arena, map, value, COPY_ARRAY(rounds->arena, int, &round, 1));
    return round;
}

/* The most scatters on a path that leads to the value. The walk asks for every value in order, so
 * this recurs only through new nodes. */
static int round_ready(Rounds *rounds, const Value *value) {
    const int *known = map_get(&rounds->ready, value);
    if (known || !value->node)
        return known ? *known : 0;
    int round = 0;
    for (size_t i = 0; i < value->node->input_count; i++) {
        int input = round_ready(rounds, value->node->inputs[i]) + ends_round(value->node);
        round = input > round ? input : round;
    }
    return remember(rounds, &rounds->ready, value, round);
}

static bool has_edges(const Rounds *rounds, const Value *value) {
    for (size_t i = 0; value->type->rank > 1 && i < rounds->edges.count; i++)
        if (size_equal(rounds->edges.items[i], value->type->sizes[0]))
            return true;
    return false;
}

/* The round of the first scatter that the value leads to; or INT_MAX. */
static int round_needed(Rounds *rounds, const Value *value) {
    const int *known = map_get(&rounds->needed, value);
    if (known)
        return *known;
    int round = INT_MAX;
    for (const Use *use = value->uses; use; use = use->next) {
        const Node *user = use->user;
        if (user->output_count != 1 || user->block != value_block(value))
            continue;
        int own = ends_round(user) ? round_ready(rounds, user->outputs[0])
                                   : round_needed(rounds, user->outputs[0]);
        round = own < round ? own : round;
    }
    return remember(rounds, &rounds->needed, value, round);
}

/* Whether the value is a concat of several rounds' bands. */
static bool find_round_cuts(Rounds *rounds, const Value *value, Cuts *cuts) {
    *cuts = (Cuts){0};
    if (!value || !joins_columns(value) || !has_edges(rounds, value) ||
        value->node->input_count > MOST_CUTS)
        return false;
    Value *const *parts = value->node->inputs;
    int64_t end = 0;
    for (size_t i = 0; i < value->node->input_count; i++) {
        end += column_count(parts[i]);
        if (end == column_count(value) ||
            round_ready(rounds, parts[i]) != round_ready(rounds, parts[i + 1]))
            add_cut(cuts, end);
    }
    for (int i = 0; i < cuts->count; i++)
        if (band_between(cuts, i).end - band_between(cuts, i).start < NARROWEST_BAND)
            return false;
    return cuts->count > 1;
}

static bool keeps_columns_apart(const Node *node) {
    return primitive_is(node->op, CLASS_ELEMENTWISE) ||
           (node->op == PRIM_reshape && skip_regrouping(node->outputs[0]) == node->inputs[0]);
}

static Value *sum_by_bands(Builder *builder, const Node *reduce, const Cuts *cuts) {
    Value *sum = NULL;
    for (int i = 0; i < cuts->count; i++) {
        Value *band = build_band(builder, reduce->inputs[0], band_between(cuts, i));
        Value *part = build_like(builder, reduce, &band);
        sum = sum ? build_binary(builder, PRIM_add, sum, part) : part;
    }
    return sum;
}

static Value *split_after_concat(void *context, Node *node) {
    Rounds *rounds = context;
    Builder builder = builder_before(node);
    Cuts cuts;
    for (size_t i = 0; i < node->output_count; i++)
        round_ready(rounds, node->outputs[i]);
    for (int side = 0; side < SIDE_COUNT && is_plain_matmul(&rounds->constancy, node); side++)
        if (find_round_cuts(rounds, rows_at_side(node, (MatmulSide)side), &cuts))
            return build_matmul_by_bands(&builder, node, (MatmulSide)side, &cuts);
    bool is_sum = node->op == PRIM_reduce && node_int(node, ATTR_combine) == COMBINE_SUM;
    size_t input = 0;
    while (input < node->input_count && !find_round_cuts(rounds, node->inputs[input], &cuts))
        input++;
    if (input == node->input_count || !(is_sum || keeps_columns_apart(node)))
        return NULL;
    int last = node->outputs[0]->type->rank - 1;
    if (is_sum && reduces_axis(node, last))
        return sum_by_bands(&builder, node, &cuts);
    Value *parts[MOST_CUTS];
    for (int i = 0; i < cuts.count; i++)
        parts[i] = build_node_on_band(&builder, node, band_between(&cuts, i));
    return build_concat(&builder, parts, (size_t)cuts.count, last);
}

static bool serves_several_rounds(Rounds *rounds, const Value *value) {
    int first = INT_MAX;
    bool differ = false;
    for (const Use *use = value->uses; use; use = use->next) {
        const Value *slice = use->user->outputs[0];
        int round = round_needed(rounds, slice);
        if (column_count(slice) < NARROWEST_BAND)
            return false;
        first = first == INT_MAX ? round : first;
        differ |= round != INT_MAX && round != first;
    }
    return differ;
}

static void split_before_slices(Rounds *rounds, Block *block) {
    for (Node *node = block->last, *previous; node; node = previous) {
        previous = node->previous;
        for (size_t i = 0; i < node->block_count && primitive_is(node->op, CLASS_CONTROL); i++)
            split_before_slices(rounds, node->blocks[i]);
        if (node->output_count != 1)
            continue;
        Value *value = node->outputs[0];
        round_needed(rounds, value);
        if (has_edges(rounds, value) &&
            (keeps_columns_apart(node) || is_plain_matmul(&rounds->constancy, node)) &&
            count_sliced_columns(value) && serves_several_rounds(rounds, value)) {
            compute_slices_apart(value);
            node_destroy(node);
            rounds->changed = true;
        }
    }
}

static Value *note_edges(void *context, Node *node) {
    Rounds *rounds = context;
    if (ends_round(node) && passed_axis(node, 0) < 0 && !has_edges(rounds, node->inputs[1]))
        PUSH(rounds->arena, rounds->edges, node->inputs[1]->type->sizes[0]);
    return NULL;
}

void split_rounds(Optimizer *optimizer) {
    Graph *graph = optimizer->graph;
    Rounds rounds = {optimizer->scratch, .constancy = {.arena = optimizer->scratch}};
    rewrite_block(graph->body, note_edges, &rounds);
    if (!rounds.edges.count)
        return;
    if (rewrite_block(graph->body, split_after_concat, &rounds))
        simplify(graph);
    split_before_slices(&rounds, graph->body);
    if (rounds.changed)
        simplify(graph);
}
