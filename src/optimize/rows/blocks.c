/* Work on edges runs in blocks, so that a tensor with a row for each edge need not exist whole.
 *
 * A node is *edge work* if it keeps the edges apart, and its result is wide or follows from edge
 * work. The rest of the graph needs it through *roots*: scatters and sums over the edges, and
 * values that must be stored whole. Roots gather into a *stage* until something needs one of them.
 * Each stage then becomes a loop over blocks of edges, with a copy of the work that its roots need.
 * What an earlier stage has computed is stored or computed again, whichever costs less. */
#include <math.h>
#include <stdlib.h>

#include "ir/loop.h"
#include "ir/passes/passes.h"
#include "optimize/fusion/fuse.h"
#include "optimize/rows/edges.h"
#include "optimize/tiling/tile_shape.h"

enum {
    WIDEST_ROW_BYTES = 1 << 17,
    BLOCK_UNIT = 48,  /* a multiple of tile heights and of vector lengths */
    ENOUGH_UNITS = 5, /* to repay reading the weights and starting the tasks */
    MOST_UNITS = 80,
    LARGEST_BLOCK_BYTES = 1 << 22,
    FEWEST_BLOCKS = 4, /* if the edges are a constant */
    MANY_EDGES_A_NODE = 8,
};

typedef struct {
    Node *before;        /* its loop goes there; NULL for the end of the block */
    NodeVector roots;    /* sums, and edge work that is stored */
    NodeVector deferred; /* nodes that need its roots, and so move behind it */
} Stage;

typedef struct {
    bool is_work;
    int chain; /* the nodes on the longest path of edge work that leads to it */
    bool is_stored;
    bool awaits;    /* it needs the stage that is gathering, or is one of its sums */
    Stage *home;    /* the first stage that computes it */
    Stage *latest;  /* the last that has considered it */
    Stage *fed_by;  /* the last that computes something which leads to it */
    bool is_passed; /* by the walk that assigns stages */
    double cycles;  /* for one edge: of computing it, with its share of its operands */
    Value *whole;   /* once it is stored */
} Facts;

typedef struct {
    Arena *arena;
    Graph *graph;
    Block *block;
    const Edges *edges;
    int64_t block_edges;
    Map facts; /* by node */
    VECTOR(Stage *) stages;

    /* The loop that is being built. */
    Builder builder;
    Size first_edge;
    Size edge_count;
    Map parts; /* from values to their rows in the block */
} Blocker;

static Facts *facts_of(Blocker *blocker, const Node *node) {
    Facts *facts = map_get(&blocker->facts, node);
    if (!facts) {
        facts = NEW(blocker->arena, Facts);
        map_put(blocker->arena, &blocker->facts, node, facts);
    }
    return facts;
}

static bool is_work(Blocker *blocker, const Value *value) {
    return value->node && facts_of(blocker, value->node)->is_work;
}

/* For a weight's gradient, which is the transpose of one value by another: the first of those. */
static Value *transposed_operand(const Blocker *blocker, const Node *node) {
    const Node *permute = node->op == PRIM_matmul ? match_op(node->inputs[0], PRIM_permute) : NULL;
    return permute && node->inputs[1]->type->rank == 2 && rows_of(blocker->edges, node->inputs[1])
               ? permute->inputs[0]
               : NULL;
}

/* The operands of a sum over edges, or of edge work. */
static Value *operand_of(Blocker *blocker, const Node *node, size_t input) {
    return node->op == PRIM_matmul && input == 0 && !facts_of(blocker, node)->is_work
               ? transposed_operand(blocker, node)
               : node->inputs[input];
}

static bool is_by_edges(Blocker *blocker, const Node *node, size_t input) {
    return reads_by_edges(node, input) ||
           (node->op == PRIM_matmul && !facts_of(blocker, node)->is_work);
}

static bool sums_edge_work(Blocker *blocker, const Node *node) {
    if (node->op == PRIM_scatter)
        return is_work(blocker, node->inputs[1]);
    if (node->op == PRIM_reduce)
        return reduces_axis(node, 0) && is_work(blocker, node->inputs[0]) &&
               node_int(node, ATTR_combine) == COMBINE_SUM;
    const Value *left = transposed_operand(blocker, node);
    return left && (is_work(blocker, left) || is_work(blocker, node->inputs[1]));
}

static double storing_cycles(const Edges *edges, const Value *value) {
    return is_view_operator(value->node->op) ? INFINITY : traffic_cycles(edges, value);
}

static void describe_work(Blocker *blocker, const Node *node) {
    Facts *facts = facts_of(blocker, node);
    facts->cycles = computing_cycles(blocker->edges, node);
    for (size_t i = 0; i < node->input_count; i++) {
        const Value *input = node->inputs[i];
        if (!reads_by_edges(node, i) || !is_work(blocker, input))
            continue;
        const Facts *source = facts_of(blocker, input->node);
        facts->chain = source->chain >= facts->chain ? source->chain + 1 : facts->chain;
        facts->cycles += fmin(source->cycles, storing_cycles(blocker->edges, input)) /
                         (double)value_use_count(input);
    }
    facts->is_work =
        facts->chain || (!is_view_operator(node->op) &&
                         edge_bytes(blocker->edges, node->outputs[0]) >= WIDE_ROW_BYTES);
}

/* Returns the bytes for one edge of the widest value that fusion cannot do without. */
static double find_work(Blocker *blocker) {
    double widest = 0;
    for (Node *node = blocker->block->first; node; node = node->next) {
        if (!keeps_edges_apart(blocker->edges, node) || sums_edge_work(blocker, node))
            continue;
        const Value *value = node->outputs[0];
        bool is_view = is_view_operator(node->op);
        Facts *facts = facts_of(blocker, node);
        describe_work(blocker, node);
        if (facts->chain > LONGEST_EDGE_CHAIN)
            return 0;
        if (facts->is_work && (node->op == PRIM_matmul || node->op == KERNEL_sparse_product))
            widest = fmax(widest, fmax(edge_bytes(blocker->edges, value),
                                       edge_bytes(blocker->edges, node->inputs[0])));
        else if (facts->is_work && !is_view && node->op != PRIM_gather && !has_one_use(value))
            widest = fmax(widest, edge_bytes(blocker->edges, value));
    }
    return widest;
}

static Stage *current_stage(const Blocker *blocker) {
    return blocker->stages.items[blocker->stages.count - 1];
}

static void store(Blocker *blocker, Node *node) {
    Facts *facts = facts_of(blocker, node);
    if (!facts->is_stored)
        PUSH(blocker->arena, facts->home->roots, node);
    facts->is_stored = true;
}

/* Makes the current stage compute the value, or read it from an earlier one. */
static void need(Blocker *blocker, const Value *value) {
    if (!is_work(blocker, value))
        return;
    Node *node = value->node;
    Facts *facts = facts_of(blocker, node);
    Stage *stage = current_stage(blocker);
    if (facts->latest == stage || facts->is_stored)
        return;
    facts->latest = stage;
    if (facts->home && facts->cycles >= storing_cycles(blocker->edges, value)) {
        store(blocker, node);
        return;
    }
    for (size_t i = 0; i < node->input_count; i++)
        if (reads_by_edges(node, i))
            need(blocker, node->inputs[i]);
    facts->home = facts->home ? facts->home : stage;
}

typedef struct {
    Blocker *blocker;
    bool awaits;
} Dependence;

/* Notes that a node needs an operand whole. */
static void need_whole(void *context, Value *operand) {
    Dependence *dependence = context;
    Blocker *blocker = dependence->blocker;
    if (!operand->node || operand->node->block != blocker->block)
        return;
    Facts *facts = facts_of(blocker, operand->node);
    if (facts->is_work && is_view_operator(operand->node->op)) {
        need_whole(context, operand->node->inputs[0]);
    } else if (facts->is_work) {
        if (!facts->home)
            need(blocker, operand);
        store(blocker, operand->node);
        dependence->awaits |= facts->home == current_stage(blocker);
    } else {
        dependence->awaits |= facts->awaits && facts->home == current_stage(blocker);
    }
}

static void begin_stage(Blocker *blocker) {
    PUSH(blocker->arena, blocker->stages, NEW(blocker->arena, Stage));
}

/* Whether a later node reads the value, or a view of it. */
static bool is_read_later(Blocker *blocker, const Value *value) {
    for (const Use *use = value->uses; use; use = use->next) {
        const Facts *user = facts_of(blocker, use->user);
        if (!user->is_passed || (user->is_work && is_view_operator(use->user->op) &&
                                 is_read_later(blocker, use->user->outputs[0])))
            return true;
    }
    return false;
}

/* A narrow result of the stage's work is computed now, while its operands are at hand. */
static void end_stage(Blocker *blocker, Node *before) {
    Stage *stage = current_stage(blocker);
    stage->before = before;
    for (Node *node = blocker->block->first; node != before; node = node->next) {
        Facts *facts = facts_of(blocker, node);
        for (size_t i = 0; facts->is_work && i < node->input_count; i++) {
            const Facts *source =
                is_work(blocker, node->inputs[i]) ? facts_of(blocker, node->inputs[i]->node) : NULL;
            if (source && (source->latest == stage || source->fed_by == stage))
                facts->fed_by = stage;
        }
        if (facts->fed_by == stage && !facts->home && !is_view_operator(node->op) &&
            edge_bytes(blocker->edges, node->outputs[0]) < WIDE_ROW_BYTES &&
            is_read_later(blocker, node->outputs[0])) {
            need(blocker, node->outputs[0]);
            store(blocker, node);
        }
    }
    begin_stage(blocker);
}

static void assign_node(Blocker *blocker, Node *node) {
    Facts *facts = facts_of(blocker, node);
    bool is_sum = !facts->is_work && sums_edge_work(blocker, node);
    bool is_inside = facts->is_work || is_sum;
    Dependence dependence = {blocker, false};
    if (!is_inside)
        node_visit_operands(node, need_whole, &dependence);
    for (size_t i = 0; is_inside && i < node->input_count; i++) {
        Value *operand = operand_of(blocker, node, i);
        if (!is_by_edges(blocker, node, i) || !is_work(blocker, operand))
            need_whole(&dependence, operand);
    }
    if (dependence.awaits &&
        (is_inside || node->block_count || primitive_is(node->op, CLASS_CONTROL))) {
        end_stage(blocker, node);
    } else if (dependence.awaits) {
        PUSH(blocker->arena, current_stage(blocker)->deferred, node);
        *facts = (Facts){.awaits = true, .home = current_stage(blocker)};
    }
    if (!is_sum)
        return;
    for (size_t i = 0; i < node->input_count; i++)
        if (is_by_edges(blocker, node, i))
            need(blocker, operand_of(blocker, node, i));
    PUSH(blocker->arena, current_stage(blocker)->roots, node);
    *facts = (Facts){.awaits = true, .home = current_stage(blocker)};
}

static bool only_feeds_sums(Blocker *blocker, const Node *node) {
    if (node->op != PRIM_permute)
        return false;
    for (const Use *use = node->outputs[0]->uses; use; use = use->next)
        if (use->user->block != blocker->block || use->user->op != PRIM_matmul || use->index != 0 ||
            !sums_edge_work(blocker, use->user))
            return false;
    return true;
}

static void assign_stages(Blocker *blocker) {
    begin_stage(blocker);
    for (Node *node = blocker->block->first; node; node = node->next) {
        if (!only_feeds_sums(blocker, node))
            assign_node(blocker, node);
        facts_of(blocker, node)->is_passed = true;
    }
    node_visit_operands(blocker->block->end, need_whole, &(Dependence){blocker, false});
}

static Size rows_in_block(const Blocker *blocker, const Value *value) {
    return size_scale(blocker->graph->arena, blocker->edge_count, rows_of(blocker->edges, value));
}

static Size first_row(const Blocker *blocker, const Value *value) {
    return size_scale(blocker->graph->arena, blocker->first_edge, rows_of(blocker->edges, value));
}

static Value *build_part(Blocker *blocker, Value *value);

static Value *copy_for_block(Blocker *blocker, const Node *node) {
    const Value *value = node->outputs[0];
    Value **inputs = NEW_ARRAY(blocker->arena, Value *, node->input_count);
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] =
            reads_by_edges(node, i) ? build_part(blocker, node->inputs[i]) : node->inputs[i];
    return build_on_rows(&blocker->builder, node, inputs, rows_in_block(blocker, value));
}

/* The value's rows in the block. Views are copied, since outside the loop they would be stored. */
static Value *build_part(Blocker *blocker, Value *value) {
    Value *part = map_get(&blocker->parts, value);
    if (part)
        return part;
    const Node *node = value->node;
    Value *whole = node ? facts_of(blocker, node)->whole : NULL;
    if (!whole && node &&
        (is_work(blocker, value) ||
         (is_view_operator(node->op) && keeps_edges_apart(blocker->edges, node))))
        part = copy_for_block(blocker, node);
    else
        part = build_narrow(&blocker->builder, whole ? whole : value, 0, first_row(blocker, value),
                            rows_in_block(blocker, value));
    map_put(blocker->arena, &blocker->parts, value, part);
    return part;
}

/* Whether each half of a block is summed into a table of its own. Rows then go from the work that
 * makes them to their sums without leaving one half of the threads, which would be slow. */
static bool sums_halves_apart(const Node *root) {
    if (root->op != PRIM_scatter || node_int(root, ATTR_combine) != COMBINE_SUM ||
        !moves_rows(root) || passed_axis(root, 0) >= 0 || root->inputs[0]->type->rank == MAX_RANK)
        return false;
    return size_is_guessed(root->graph, root->inputs[1]->type->sizes[0]) ||
           count_estimate(root->inputs[1]) >= MANY_EDGES_A_NODE * count_estimate(root->inputs[0]);
}

static Value *build_two_tables(Builder *builder, Value *table) {
    SizeList both = stacked_shape(builder_arena(builder), table->type, size_constant(2));
    if (is_filled_with(table, 0))
        return build_broadcast(builder, build_real(builder, table->type->dtype, 0), both);
    Size zeros[MAX_RANK] = {0};
    Size high[MAX_RANK] = {size_constant(1)};
    SizeList one = stacked_shape(builder_arena(builder), table->type, size_constant(1));
    return build_pad(builder, build_reshape(builder, table, one),
                     build_real(builder, table->type->dtype, -0.0), zeros, high);
}

static Value *build_total(Builder *builder, Value *tables) {
    Value *first = build_item(builder, tables, size_constant(0));
    Value *second = build_item(builder, tables, size_constant(1));
    return build_binary(builder, PRIM_add, first, second);
}

/* `inputs` are those of a scatter into one table, but for the first. */
static Value *scatter_halves(Builder *builder, const Node *root, Value *const *inputs) {
    SizeList shape = type_shape(inputs[1]->type);
    Value *row = build_iota(builder, shape, 0);
    Value *rows = build_broadcast(builder, build_size(builder, shape.items[0]), shape);
    Value *is_late =
        build_binary(builder, PRIM_le, rows, build_binary(builder, PRIM_add, row, row));
    Value *operands[MAX_RANK + 2] = {inputs[0], inputs[1], build_cast(builder, is_late, DTYPE_I64)};
    for (size_t i = 2; i < root->input_count; i++)
        operands[i + 1] = inputs[i];
    Attribute attributes[] = {attribute_int(ATTR_combine, COMBINE_SUM),
                              attribute_int(ATTR_groups, 2)};
    return build_primitive(builder, PRIM_scatter, operands, root->input_count + 1, attributes, 2);
}

static Value *build_initial(Blocker *blocker, Builder *builder, const Node *root) {
    const Type *type = root->outputs[0]->type;
    if (facts_of(blocker, root)->is_work)
        return node_add_output(build_node(builder, KERNEL_empty, NULL, 0), type);
    if (sums_halves_apart(root))
        return build_two_tables(builder, root->inputs[0]);
    return root->op == PRIM_scatter ? root->inputs[0] : build_filled(builder, type, 0);
}

/* Adds the block's share of a root to what the loop carries. */
static Value *build_next(Blocker *blocker, const Node *root, Value *carried) {
    Builder *builder = &blocker->builder;
    Value *value = root->outputs[0];
    if (facts_of(blocker, root)->is_work) {
        Size starts[MAX_RANK] = {first_row(blocker, value)};
        return build_update_slice(builder, carried, build_part(blocker, value), starts, NULL);
    }
    Value **inputs = NEW_ARRAY(blocker->arena, Value *, root->input_count);
    for (size_t i = 0; i < root->input_count; i++)
        inputs[i] = is_by_edges(blocker, root, i)
                        ? build_part(blocker, operand_of(blocker, root, i))
                        : carried;
    builder->debug = root->debug;
    if (sums_halves_apart(root))
        return scatter_halves(builder, root, inputs);
    if (root->op == PRIM_matmul)
        inputs[0] = build_permute(builder, inputs[0], (int[]){1, 0});
    Value *share = build_like(builder, root, inputs);
    return root->op == PRIM_scatter ? share : build_binary(builder, PRIM_add, carried, share);
}

static void begin_block(Blocker *blocker, Size blocks) {
    Graph *graph = blocker->graph;
    Builder *builder = &blocker->builder;
    int64_t most = blocker->block_edges;
    Size number = bind_counter(builder, builder->block->parameters[0], blocks);
    blocker->first_edge = size_scale(graph->arena, number, most);
    Size rest = size_sub(graph->arena, blocker->edges->count, blocker->first_edge);
    Size longest = size_min(graph->arena, blocker->edges->count, size_constant(most));
    Value *count = build_size(builder, size_min(graph->arena, rest, size_constant(most)));
    blocker->edge_count = bind_counter(builder, count, size_offset(longest, 1));
    graph->variables.items[graph->variables.count - 1].has_hint = true;
    graph->variables.items[graph->variables.count - 1].hint = most;
    blocker->parts = (Map){0};
}

static int compare_positions(const void *a, const void *b) {
    uint32_t left = (*(const Node *const *)a)->id;
    uint32_t right = (*(const Node *const *)b)->id;
    return (left > right) - (left < right);
}

static void build_stage(Blocker *blocker, const Stage *stage) {
    NodeVector roots = stage->roots;
    Builder outside = {blocker->block, stage->before, .debug = roots.items[0]->debug};
    Size blocks = size_ceildiv(blocker->graph->arena, blocker->edges->count,
                               size_constant(blocker->block_edges));
    Node *loop = build_loop(&outside, blocks, &blocker->builder);
    outside.before = loop;
    begin_block(blocker, blocks);
    for (size_t i = 0; i < roots.count; i++) {
        Value *carried = loop_carry(loop, build_initial(blocker, &outside, roots.items[i]), false);
        loop_set_next(carried, build_next(blocker, roots.items[i], carried));
    }
    outside.before = stage->before;
    for (size_t i = 0; i < roots.count; i++)
        facts_of(blocker, roots.items[i])->whole = sums_halves_apart(roots.items[i])
                                                       ? build_total(&outside, loop->outputs[i])
                                                       : loop->outputs[i];
    for (size_t i = 0; i < stage->deferred.count; i++)
        node_insert(stage->deferred.items[i], blocker->block, stage->before);
}

/* The value that the loops leave for an operand. A view of one is made again, behind its loop. */
static Value *build_whole(Blocker *blocker, Builder *builder, Value *value) {
    const Node *node = value->node;
    if (!node || node->block != blocker->block)
        return value;
    const Facts *facts = facts_of(blocker, node);
    builder->debug = node->debug;
    if (facts->whole || !facts->is_work || !is_view_operator(node->op))
        return facts->whole ? facts->whole : value;
    return build_like(builder, node, (Value *[]){build_whole(blocker, builder, node->inputs[0])});
}

static void use_loops(Blocker *blocker, Node *node) {
    const Facts *facts = facts_of(blocker, node);
    if (facts->is_work || facts->whole ||
        (node->op == PRIM_permute && only_feeds_sums(blocker, node)))
        return;
    Builder builder = {node->block, node->op == SYMBOL_NONE ? NULL : node, .debug = node->debug};
    for (size_t i = 0; i < node->input_count; i++)
        node_set_input(node, i, build_whole(blocker, &builder, node->inputs[i]));
    for (size_t i = 0; i < node->block_count; i++) {
        for (Node *inner = node->blocks[i]->first; inner; inner = inner->next)
            use_loops(blocker, inner);
        use_loops(blocker, node->blocks[i]->end);
    }
}

static bool block_one_extent(const Edges *edges) {
    Blocker *blocker = &(Blocker){edges->arena, edges->graph, edges->block, .edges = edges};
    double widest = find_work(blocker);
    if (widest < WIDE_ROW_BYTES || widest > WIDEST_ROW_BYTES)
        return false;
    int64_t units = (int64_t)((double)edges->target->l2_bytes / widest) / BLOCK_UNIT;
    int64_t fewest = clamp((int64_t)(LARGEST_BLOCK_BYTES / widest) / BLOCK_UNIT, 1, ENOUGH_UNITS);
    blocker->block_edges = BLOCK_UNIT * clamp(units, fewest, MOST_UNITS);
    if (size_range(edges->count).max < FEWEST_BLOCKS * blocker->block_edges)
        return false;
    assign_stages(blocker);
    for (size_t i = 0; i < blocker->stages.count; i++) {
        Stage *stage = blocker->stages.items[i];
        if (!stage->roots.count)
            continue;
        qsort((void *)stage->roots.items, stage->roots.count, sizeof(Node *), compare_positions);
        build_stage(blocker, stage);
    }
    for (Node *node = blocker->block->first; node; node = node->next)
        use_loops(blocker, node);
    use_loops(blocker, blocker->block->end);
    return true;
}

void block_edges(Optimizer *optimizer) {
    if (rewrite_edges(optimizer, optimizer->graph->body, block_one_extent))
        simplify(optimizer->graph);
}
