/* A matmul by weights treats every row alike, so it can change places with a gather or a sum of
 * rows. It goes to the side that has fewer rows, from the edges to the nodes:
 *
 *     x[i] @ w         becomes  (x @ w)[i]
 *     sum_i(g @ w)     becomes  sum_i(g) @ w
 *     g.T @ x[i]       becomes  sum_i(g).T @ x
 *
 * A broadcast counts as a gather, and a reduction as a scatter. A matmul is first split, if only a
 * band of its operand or of its result is of that kind. */
#include <math.h>

#include "ir/passes/passes.h"
#include "ir/range.h"
#include "optimize/passes.h"
#include "optimize/rows/columns.h"

enum {
    GUESSED_EDGES_A_NODE = 8,
    LEAST_SAVING = 1 << 15,      /* in cycles times lanes, which repay a few more kernels */
    MOST_FOLDED_TERMS = 1 << 24, /* since the reference loops are slow */
};

/* Cycles for a vector: of a product's terms, of another pass over rows, and of rows that lie
 * anywhere in memory. */
static const double term_cycles = 0.5;
static const double pass_cycles = 3;
static const double lookup_cycles = 8;

/* A gather or a scatter of rows. */
typedef struct {
    Size nodes;
    Size edges;
    const Value *index;
} Connection;

typedef struct {
    Arena *arena;
    Graph *graph;
    Constancy constancy;
    VECTOR(Connection) connections;
} Mover;

/* Rows that a gather or a broadcast repeats. Those for which the mask is false are zeros. */
typedef struct {
    const Node *node;
    Value *mask; /* with one column; or NULL */
} Repetition;

static Size row_count(Arena *arena, const Value *value) {
    return size_product(arena, value->type->sizes, (size_t)value->type->rank - 1);
}

/* Of a gather, a broadcast, a scatter or a reduction: the side that has a row for each edge. */
static Value *edge_side(const Node *node) {
    if (node->op == PRIM_gather || node->op == PRIM_broadcast)
        return node->outputs[0];
    return node->inputs[node->op == PRIM_scatter];
}

static Value *node_side(const Node *node) {
    return node->op == PRIM_reduce ? node->outputs[0] : node->inputs[0];
}

/* Looks through the wrapping of negative indices, and through clamps. */
static const Value *source_of_index(const Value *index) {
    for (;;) {
        Symbol op = value_op(index);
        if (op != PRIM_select && op != PRIM_max && op != PRIM_min && op != PRIM_reshape &&
            op != PRIM_broadcast)
            return index;
        index = index->node->inputs[op == PRIM_select ? 2 : 0];
    }
}

static Connection connection_of(const Node *node) {
    return (Connection){node_side(node)->type->sizes[0], edge_side(node)->type->sizes[0],
                        source_of_index(indices_of(node)[0])};
}

static Value *note_connection(void *context, Node *node) {
    Mover *mover = context;
    if (moves_rows(node))
        PUSH(mover->arena, mover->connections, connection_of(node));
    return NULL;
}

/* An edge has two ends, which tells a graph from a selection of a few rows. */
static bool has_other_end(const Mover *mover, const Node *node) {
    Connection own = connection_of(node);
    for (size_t i = 0; i < mover->connections.count; i++) {
        const Connection *other = &mover->connections.items[i];
        if (other->index != own.index && size_equal(other->nodes, own.nodes) &&
            size_equal(other->edges, own.edges))
            return true;
    }
    return false;
}

static double edges_a_node(const Mover *mover, const Node *node) {
    Size nodes = row_count(mover->arena, node_side(node));
    Size edges = row_count(mover->arena, edge_side(node));
    Size ratio;
    if (divide_exactly(mover->arena, edges, nodes, &ratio))
        return size_estimate(mover->graph, ratio);
    bool guesses_nodes = size_is_guessed(mover->graph, nodes);
    if (moves_rows(node) && size_is_guessed(mover->graph, edges) &&
        (guesses_nodes || size_depends_on_data(mover->graph, edges)) && has_other_end(mover, node))
        return GUESSED_EDGES_A_NODE;
    return guesses_nodes
               ? 1
               : size_estimate(mover->graph, edges) / fmax(1, size_estimate(mover->graph, nodes));
}

/* Whether it pays that the node moves rows of so many other columns, instead of its own. */
static bool pays(const Mover *mover, const Node *node, Size other_columns) {
    double own = (double)column_count(edge_side(node));
    double other = size_estimate(mover->graph, other_columns);
    double saved = term_cycles * own * other * (1 - 1 / fmax(1, edges_a_node(mover, node)));
    saved -= pass_cycles * other + lookup_cycles * fmax(0, other - own);
    return saved * size_estimate(mover->graph, row_count(mover->arena, edge_side(node))) >
           LEAST_SAVING;
}

static bool match_repetition(const Mover *mover, Value *rows, Size other_columns,
                             Repetition *found) {
    *found = (Repetition){0};
    rows = skip_regrouping(rows);
    const Node *select = match_op(rows, PRIM_select);
    int last = rows->type->rank - 1;
    if (select && is_filled_with(select->inputs[2], 0) &&
        is_unit(skip_broadcast(select->inputs[0]), last)) {
        found->mask = skip_broadcast(select->inputs[0]);
        rows = select->inputs[1];
    }
    found->node = rows->node;
    bool repeats = match_op(rows, PRIM_gather) ? moves_rows(rows->node)
                                               : match_op(rows, PRIM_broadcast) != NULL;
    return repeats && pays(mover, rows->node, other_columns);
}

static bool sums_rows(const Node *node) {
    if (node->op == PRIM_reduce)
        return column_count(node->inputs[0]) && node_int(node, ATTR_combine) == COMBINE_SUM &&
               !reduces_axis(node, node->inputs[0]->type->rank - 1);
    return node->op == PRIM_scatter && moves_rows(node) &&
           node_int(node, ATTR_combine) == COMBINE_SUM;
}

/* The model's shape, with the columns of the matrix. */
static Value *shaped_like(Builder *builder, Value *matrix, const Value *model) {
    Extents shape = extents_with_columns(model, matrix->type->sizes[1]);
    return build_reshape(builder, matrix, extents_list(&shape));
}

static Value *multiply(Builder *builder, Value *left, Value *right) {
    return build_binary(builder, PRIM_matmul, left, right);
}

static Value *transposed(Builder *builder, Value *matrix) {
    return build_permute(builder, matrix, (int[]){1, 0});
}

/* A gather clamps an index that a scatter would drop. */
static void clamp_indices(Node *scatter) {
    Builder builder = builder_before(scatter);
    const Type *table = scatter->inputs[0]->type;
    for (int axis = 0; axis < table->rank; axis++) {
        Value *index = indices_of(scatter)[axis];
        SizeList shape = type_shape(index->type);
        Value *last = build_size(&builder, size_offset(table->sizes[axis], -1));
        index = build_binary(&builder, PRIM_max, index, build_filled(&builder, index->type, 0));
        index = build_binary(&builder, PRIM_min, index, build_broadcast(&builder, last, shape));
        if (!match_op(skip_broadcast(indices_of(scatter)[axis]), PRIM_iota))
            node_set_input(scatter, 2 + (size_t)axis, index);
    }
}

/* Sums rows that have the shape of the node's edge side, each into the row of its node. */
static Value *build_sums(Builder *builder, const Node *node, Value *rows) {
    const Value *nodes = node_side(node);
    if (!moves_rows(node)) {
        uint32_t axes = 0;
        for (int axis = 0; axis < nodes->type->rank - 1; axis++)
            axes |= (uint32_t)(is_unit(nodes, axis) && !is_unit(rows, axis)) << axis;
        return build_reduce(builder, rows, axes, COMBINE_SUM);
    }
    Extents shape = extents_with_columns(nodes, rows->type->sizes[rows->type->rank - 1]);
    Value *zeros =
        build_broadcast(builder, build_real(builder, rows->type->dtype, 0), extents_list(&shape));
    Value *sums = build_indexed(builder, node, zeros, rows, type_shape(rows->type));
    if (node->op == PRIM_gather)
        clamp_indices(sums->node);
    return sums;
}

/* How many edges each node has, as one column. */
static Value *build_degrees(Builder *builder, const Node *node, Value *mask) {
    const Value *edges = edge_side(node);
    Extents shape = extents_with_columns(edges, size_constant(1));
    Value *ones =
        build_broadcast(builder, build_real(builder, edges->type->dtype, 1), extents_list(&shape));
    return build_sums(builder, node, build_masked(builder, mask, ones));
}

/* A node without edges must add nothing, even if zero times its row is NaN. */
static Value *without_isolated(Builder *builder, Value *degrees, Value *rows) {
    Value *zeros = build_filled(builder, degrees->type, 0);
    return build_masked(builder, build_binary(builder, PRIM_ne, degrees, zeros), rows);
}

/* A broadcast may repeat the columns too. */
static Value *build_table(Builder *builder, const Node *node) {
    Extents shape =
        extents_with_columns(node_side(node), size_constant(column_count(edge_side(node))));
    return build_broadcast(builder, node_side(node), extents_list(&shape));
}

static Value *multiply_table(Mover *mover, Builder *builder, Repetition repetition,
                             Value *weights) {
    const Node *node = repetition.node;
    Value *table = build_matrix(builder, build_table(builder, node));
    if (is_constant_expression(&mover->constancy, table) &&
        count_estimate(table) * size_estimate(mover->graph, weights->type->sizes[1]) >
            MOST_FOLDED_TERMS)
        table = build_stored(builder, table);
    table = shaped_like(builder, multiply(builder, table, weights), node_side(node));
    Extents shape = extents_with_columns(edge_side(node), weights->type->sizes[1]);
    Value *rows = node->op == PRIM_gather
                      ? build_indexed(builder, node, table, NULL, extents_list(&shape))
                      : build_broadcast(builder, table, extents_list(&shape));
    return build_matrix(builder, build_masked(builder, repetition.mask, rows));
}

/* The gradient of weights whose input or output is repeated. */
static Value *multiply_sums(Builder *builder, const Node *matmul, MatmulSide side,
                            Repetition repetition) {
    const Node *node = repetition.node;
    Value *other = side == SIDE_RIGHT ? transposed(builder, matmul->inputs[0]) : matmul->inputs[1];
    other = build_masked(builder, repetition.mask, shaped_like(builder, other, edge_side(node)));
    Value *sums = build_matrix(builder, build_sums(builder, node, other));
    Value *degrees = build_degrees(builder, node, repetition.mask);
    Value *table =
        build_matrix(builder, without_isolated(builder, degrees, build_table(builder, node)));
    return side == SIDE_RIGHT ? multiply(builder, transposed(builder, sums), table)
                              : multiply(builder, transposed(builder, table), sums);
}

static Value *move_repetitions(Mover *mover, Builder *builder, const Node *matmul,
                               MatmulSide side) {
    Value *rows = rows_at_side(matmul, side);
    Size other_columns = matmul->outputs[0]->type->sizes[side != SIDE_RIGHT];
    Repetition repetition;
    if (!rows)
        return NULL;
    if (match_repetition(mover, rows, other_columns, &repetition))
        return side == SIDE_LEFT ? multiply_table(mover, builder, repetition, matmul->inputs[1])
                                 : multiply_sums(builder, matmul, side, repetition);
    if (!joins_columns(rows) || rows->node->input_count > MOST_CUTS)
        return NULL;
    Cuts cuts = {0};
    add_cut(&cuts, column_count(rows));
    int64_t start = 0;
    for (size_t i = 0; i < rows->node->input_count; i++) {
        Value *part = rows->node->inputs[i];
        if (match_repetition(mover, part, other_columns, &repetition)) {
            add_cut(&cuts, start);
            add_cut(&cuts, start + column_count(part));
        }
        start += column_count(part);
    }
    return cuts.count > 1 ? build_matmul_by_bands(builder, matmul, side, &cuts) : NULL;
}

/* The operand of a regrouping, unless something else needs either value; or else NULL. */
static Value *sole_source(Value *value) {
    Value *source = skip_regrouping(value);
    return has_one_use(value) && has_one_use(source) ? source : NULL;
}

static bool is_one_row(Arena *arena, Value *value) {
    return match_op(value, PRIM_broadcast) && size_is(row_count(arena, skip_broadcast(value)), 1);
}

/* The sums of a matmul's rows, to each of which a bias may have been added. */
static Value *move_sum(Mover *mover, Builder *builder, const Node *node) {
    Value *rows = sole_source(edge_side(node));
    Value *bias = NULL;
    if (rows && match_op(rows, PRIM_add) && is_one_row(mover->arena, rows->node->inputs[1])) {
        bias = build_matrix(builder, skip_broadcast(rows->node->inputs[1]));
        rows = sole_source(rows->node->inputs[0]);
    }
    const Node *matmul = rows ? rows->node : NULL;
    if (!matmul || matmul->block != node->block || !is_plain_matmul(&mover->constancy, matmul) ||
        !pays(mover, node, matmul->inputs[0]->type->sizes[1]))
        return NULL;
    builder->debug = matmul->debug;
    Value *sums =
        build_sums(builder, node, shaped_like(builder, matmul->inputs[0], edge_side(node)));
    Value *degrees = build_matrix(builder, build_degrees(builder, node, NULL));
    Value *result = multiply(builder, build_matrix(builder, sums), matmul->inputs[1]);
    SizeList shape = type_shape(result->type);
    if (bias)
        result =
            build_binary(builder, PRIM_add, result,
                         build_binary(builder, PRIM_mul, build_broadcast(builder, degrees, shape),
                                      build_broadcast(builder, bias, shape)));
    result = shaped_like(builder, without_isolated(builder, degrees, result), node_side(node));
    return node->op == PRIM_reduce ? result
                                   : build_binary(builder, PRIM_add, node->inputs[0], result);
}

/* A band between zeros that a matmul reads becomes a concat, since the zeros are repeated rows. */
static Value *join_padding(Builder *builder, const Node *update) {
    const Value *value = update->outputs[0];
    bool is_multiplied = false;
    for (const Use *use = value->uses; use; use = use->next)
        is_multiplied |= use->user->op == PRIM_matmul ||
                         (use->user->op == PRIM_permute && has_one_use(use->user->outputs[0]) &&
                          use->user->outputs[0]->uses->user->op == PRIM_matmul);
    Columns band;
    if (!is_multiplied || value->type->rank != 2 || !is_filled_with(update->inputs[0], 0) ||
        !match_band(update, PRIM_update_slice, &band))
        return NULL;
    Value *filling = build_real(builder, value->type->dtype, 0);
    Columns sides[] = {{0, band.start}, {band.end, column_count(value)}};
    Value *parts[3];
    size_t count = 0;
    for (size_t i = 0; i < 2; i++) {
        Extents shape = extents_with_columns(value, size_constant(sides[i].end - sides[i].start));
        if (i)
            parts[count++] = update->inputs[1];
        if (sides[i].start < sides[i].end)
            parts[count++] = build_broadcast(builder, filling, extents_list(&shape));
    }
    return build_concat(builder, parts, count, 1);
}

static Value *move_product(void *context, Node *node) {
    Mover *mover = context;
    Builder builder = builder_before(node);
    if (node->output_count != 1 || is_constant_expression(&mover->constancy, node->outputs[0]))
        return NULL;
    if (node->op == PRIM_update_slice)
        return join_padding(&builder, node);
    if (sums_rows(node))
        return move_sum(mover, &builder, node);
    Value *result = NULL;
    for (int side = 0; !result && side < SIDE_COUNT && is_plain_matmul(&mover->constancy, node);
         side++)
        result = move_repetitions(mover, &builder, node, (MatmulSide)side);
    return result;
}

/* The regrouping that is the value's one user, or else the value. */
static Value *after_regrouping(Value *value) {
    const Node *user = has_one_use(value) ? value->uses->user : NULL;
    return user && user->op == PRIM_reshape && user->block == value_block(value) &&
                   skip_regrouping(user->outputs[0]) == value
               ? user->outputs[0]
               : value;
}

static bool has_summed_slice(const Mover *mover, const Value *value, Size depth) {
    for (const Use *use = value->uses; use; use = use->next) {
        const Value *rows = after_regrouping(use->user->outputs[0]);
        const Node *sum = has_one_use(rows) ? rows->uses->user : NULL;
        if (sum && sums_rows(sum) && edge_side(sum) == rows && pays(mover, sum, depth))
            return true;
    }
    return false;
}

typedef struct {
    Mover *mover;
    bool changed;
} Splitter;

/* Splits a matmul if a slice of it is summed, or if many of its columns are not read. */
static Value *split_result(void *context, Node *node) {
    Splitter *splitter = context;
    Mover *mover = splitter->mover;
    if (!is_plain_matmul(&mover->constancy, node))
        return NULL;
    Value *value = after_regrouping(node->outputs[0]);
    int64_t columns = count_sliced_columns(value);
    if (!columns || (4 * columns > 3 * column_count(value) &&
                     !has_summed_slice(mover, value, node->inputs[0]->type->sizes[1])))
        return NULL;
    if (value != node->outputs[0]) {
        compute_slices_apart(value);
        node_destroy(value->node);
    }
    compute_slices_apart(node->outputs[0]);
    splitter->changed = true;
    return NULL;
}

void move_products(Optimizer *optimizer) {
    Graph *graph = optimizer->graph;
    Mover mover = {optimizer->scratch, graph, .constancy = {.arena = optimizer->scratch}};
    if (optimizer->options->strict)
        return;
    rewrite_block(graph->body, note_connection, &mover);
    Splitter splitter = {&mover, false};
    rewrite_block(graph->body, split_result, &splitter);
    if (splitter.changed)
        simplify(graph);
    if (rewrite_block_greedily(mover.arena, graph->body, move_product, &mover))
        simplify(graph);
}
