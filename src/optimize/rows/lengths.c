/* Shares the rows of edges that have the same length; see lengths.h. */
#include "optimize/rows/lengths.h"

#include "ir/loop.h"
#include "ir/passes/passes.h"

#define GOLDEN_RATIO INT64_C(0x61c8864680b583eb) /* of 2^64 */

enum {
    MOST_DIMENSIONS = 4,
    BUCKETS_AN_EDGE = 4, /* so that about 6% of the lengths lose their bucket to another */
    LOOKUP_CYCLES = 200, /* for each edge, that repay the search several times */
    FEWEST_EDGES = 64,
};

typedef struct {
    const Edges *edges;
    Map radial; /* by value */
    Builder builder;
} Sharer;

static bool is_squared_length(const Edges *edges, const Node *node) {
    const Value *value = node->outputs[0];
    const Node *product = node->op == PRIM_reduce ? match_op(node->inputs[0], PRIM_mul) : NULL;
    DType dtype = value->type->dtype;
    return product && product->inputs[0] == product->inputs[1] &&
           (dtype == DTYPE_F32 || dtype == DTYPE_F64) &&
           size_equal(type_count(edges->arena, value->type), edges->count) &&
           edge_bytes(edges, node->inputs[0]) <= (double)(MOST_DIMENSIONS * dtype_size(dtype));
}

static bool describe(const Map *found, const Node *node, Radial *radial) {
    *radial = (Radial){0};
    for (size_t i = 0; i < node->input_count; i++) {
        if (!reads_by_edges(node, i))
            continue;
        const Radial *input = map_get(found, node->inputs[i]);
        if (!input || (input->lengths && radial->lengths && input->lengths != radial->lengths))
            return false;
        radial->lengths = input->lengths ? input->lengths : radial->lengths;
        radial->chain = input->chain >= radial->chain ? input->chain + 1 : radial->chain;
    }
    return radial->chain < LONGEST_EDGE_CHAIN;
}

Map find_radial_values(const Edges *edges) {
    Map found = {0};
    for (const Node *node = edges->block->first; node; node = node->next) {
        Radial radial;
        if (!keeps_edges_apart(edges, node))
            continue;
        if (!describe(&found, node, &radial)) {
            if (!is_squared_length(edges, node))
                continue;
            radial = (Radial){.lengths = NEW(edges->arena, Lengths)};
            radial.lengths->square = node->outputs[0];
        }
        map_put(edges->arena, &found, node->outputs[0],
                COPY_ARRAY(edges->arena, Radial, &radial, 1));
    }
    return found;
}

/* Whether other work reads the value, or a view of it. */
static bool is_read_outside(const Sharer *sharer, const Value *value) {
    for (const Use *use = value->uses; use; use = use->next) {
        const Node *user = use->user;
        if (user->output_count != 1 || !map_get(&sharer->radial, user->outputs[0]) ||
            (is_view_operator(user->op) && is_read_outside(sharer, user->outputs[0])))
            return true;
    }
    return false;
}

/* A shared value goes through memory, in no order, and only half of its work is saved. */
double sharing_cycles(const Edges *edges, const Value *value) {
    return 1.5 * traffic_cycles(edges, value);
}

/* What other work reads is computed for all edges in any case, so it adds nothing. */
static void choose_shared_values(const Sharer *sharer) {
    const Edges *edges = sharer->edges;
    for (const Node *node = edges->block->first; node; node = node->next) {
        const Value *value = node->output_count == 1 ? node->outputs[0] : NULL;
        Radial *radial = value ? map_get(&sharer->radial, value) : NULL;
        if (!radial || !radial->lengths || edge_bytes(edges, value) < WIDE_ROW_BYTES)
            continue;
        double cycles = computing_cycles(edges, node);
        for (size_t i = 0; i < node->input_count; i++) {
            const Radial *input = map_get(&sharer->radial, node->inputs[i]);
            if (reads_by_edges(node, i))
                cycles += input->cycles / (double)value_use_count(node->inputs[i]);
        }
        if (!is_read_outside(sharer, value)) {
            radial->cycles = cycles;
        } else if (!is_view_operator(node->op) && rows_of(edges, value) == 1 &&
                   cycles >= sharing_cycles(edges, value)) {
            radial->is_shared = true;
            radial->lengths->saved_cycles += cycles;
        }
    }
}

static Value *with_integer(Builder *builder, Symbol op, Value *value, int64_t number) {
    Value *operand = build_integer(builder, DTYPE_I64, number);
    return build_binary(builder, op, value,
                        build_broadcast(builder, operand, type_shape(value->type)));
}

static Value *look_up(Builder *builder, Value *table, Value *indices) {
    return build_primitive(builder, PRIM_gather, (Value *[]){table, indices}, 2, NULL, 0);
}

/* A table of that length with the last position that has each index, or else 0. */
static Value *invert(Builder *builder, Value *indices, Size length) {
    Value *inputs[] = {
        build_broadcast(builder, build_integer(builder, DTYPE_I64, 0), (SizeList){&length, 1}),
        build_iota(builder, type_shape(indices->type), 0), indices};
    Attribute combine = attribute_int(ATTR_combine, COMBINE_MAX);
    return build_primitive(builder, PRIM_scatter, inputs, 3, &combine, 1);
}

/* For each edge, the one that stands for it. That has the same length, and stands for itself. */
static Value *build_leaders(Builder *builder, Value *square, Size edges) {
    SizeList shape = {&edges, 1};
    Attribute dtype =
        attribute_int(ATTR_dtype, square->type->dtype == DTYPE_F32 ? DTYPE_I32 : DTYPE_I64);
    square = build_reshape(builder, square, shape);
    Value *bits = build_primitive(builder, PRIM_bitcast, &square, 1, &dtype, 1);
    bits = build_stored(builder, build_cast(builder, bits, DTYPE_I64));
    Size bucket_count = size_scale(builder_arena(builder), edges, BUCKETS_AN_EDGE);
    Value *hashes = with_integer(builder, PRIM_mul, bits, GOLDEN_RATIO);
    hashes = with_integer(builder, PRIM_bit_and,
                          with_integer(builder, PRIM_shift_right, hashes, 33), INT32_MAX);
    hashes = build_binary(builder, PRIM_mul, hashes,
                          build_broadcast(builder, build_size(builder, bucket_count), shape));
    Value *buckets = build_stored(builder, with_integer(builder, PRIM_shift_right, hashes, 31));
    Value *winners = look_up(builder, invert(builder, buckets, bucket_count), buckets);
    Value *is_equal = build_binary(builder, PRIM_eq, look_up(builder, bits, winners), bits);
    return build_select(builder, is_equal, winners, build_iota(builder, shape, 0));
}

static void number_lengths(const Edges *edges, Lengths *lengths) {
    Graph *graph = edges->graph;
    const Node *square = lengths->square->node;
    Builder *builder = &(Builder){edges->block, square->next, .debug = square->debug};
    Value *leaders = build_leaders(builder, lengths->square, edges->count);
    Value *leads =
        build_binary(builder, PRIM_eq, leaders, build_iota(builder, type_shape(leaders->type), 0));
    leads = build_stored(builder, build_cast(builder, leads, DTYPE_I64));
    Attribute along[] = {attribute_int(ATTR_axis, 0), attribute_int(ATTR_combine, COMBINE_SUM)};
    Value *ranks = build_primitive(builder, PRIM_scan, &leads, 1, along, 2);
    lengths->slots =
        build_stored(builder, with_integer(builder, PRIM_sub, look_up(builder, ranks, leaders), 1));
    Value *last = build_reduce(builder, lengths->slots, 1, COMBINE_MAX);
    last = with_integer(builder, PRIM_max, build_reshape(builder, last, (SizeList){0}), 0);
    /* A table that is never empty is read without a guard. */
    lengths->count = size_offset(bind_counter(builder, last, size_offset(edges->count, 1)), 1);
    Variable *variable = &graph->variables.items[graph->variables.count - 1];
    variable->has_hint = !size_is_guessed(graph, edges->count);
    variable->hint = (int64_t)size_estimate(graph, edges->count) / 2;
    lengths->examples = invert(builder, lengths->slots, lengths->count);
}

/* The rows that the indices name. Each is `rows` positions of the first axis. */
static Value *gather_rows(Builder *builder, Value *table, Size table_rows, int64_t rows,
                          Value *indices) {
    Arena *arena = builder_arena(builder);
    Extents shape = extents_of(table);
    Size count = indices->type->sizes[0];
    Size width = size_scale(arena, size_product(arena, shape.sizes + 1, shape.rank - 1), rows);
    SizeList matrix = {(Size[]){count, width}, 2};
    indices = build_reshape(builder, indices, (SizeList){(Size[]){count, size_constant(1)}, 2});
    Value *inputs[] = {build_reshape(builder, table, (SizeList){(Size[]){table_rows, width}, 2}),
                       build_broadcast(builder, indices, matrix), build_iota(builder, matrix, 1)};
    shape.sizes[0] = size_scale(arena, count, rows);
    return build_reshape(builder, build_primitive(builder, PRIM_gather, inputs, 3, NULL, 0),
                         extents_list(&shape));
}

/* Narrow values are computed for all edges, since other work often needs them too. */
static Value *build_table(Sharer *sharer, Lengths *lengths, Value *value) {
    const Edges *edges = sharer->edges;
    Radial *radial = map_get(&sharer->radial, value);
    if (radial->table && radial->owner == lengths)
        return radial->table;
    radial->owner = lengths;
    const Node *node = value->node;
    int64_t rows = rows_of(edges, value);
    if (radial->lengths && edge_bytes(edges, value) < WIDE_ROW_BYTES)
        return radial->table =
                   gather_rows(&sharer->builder, value, edges->count, rows, lengths->examples);
    Value **inputs = NEW_ARRAY(edges->arena, Value *, node->input_count);
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = reads_by_edges(node, i) ? build_table(sharer, lengths, node->inputs[i])
                                            : node->inputs[i];
    return radial->table = build_on_rows(&sharer->builder, node, inputs,
                                         size_scale(edges->graph->arena, lengths->count, rows));
}

static bool share_one_extent(const Edges *edges) {
    if (size_estimate(edges->graph, edges->count) < FEWEST_EDGES)
        return false;
    Sharer sharer = {edges, .radial = find_radial_values(edges)};
    choose_shared_values(&sharer);
    bool changed = false;
    for (Node *node = edges->block->first; node; node = node->next) {
        Radial *radial = node->output_count == 1 ? map_get(&sharer.radial, node->outputs[0]) : NULL;
        if (!radial || !radial->is_shared || radial->lengths->saved_cycles < LOOKUP_CYCLES)
            continue;
        Lengths *lengths = radial->lengths;
        if (!lengths->slots)
            number_lengths(edges, lengths);
        sharer.builder = builder_before(node);
        radial->table =
            build_stored(&sharer.builder, build_table(&sharer, lengths, node->outputs[0]));
        Value *rows =
            gather_rows(&sharer.builder, radial->table, lengths->count, 1, lengths->slots);
        map_put(edges->arena, &sharer.radial, rows, radial);
        value_replace_uses(node->outputs[0], rows);
        changed = true;
    }
    return changed;
}

void share_lengths(Optimizer *optimizer) {
    if (!optimizer->options->strict &&
        rewrite_edges(optimizer, optimizer->graph->body, tabulate_slopes))
        simplify(optimizer->graph);
    if (rewrite_edges(optimizer, optimizer->graph->body, share_one_extent))
        simplify(optimizer->graph);
}
