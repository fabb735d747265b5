/* Graph networks: bands of columns, lanes, sparse constants and blocks of edges. */
#include <math.h>
#include <stdlib.h>

#include "kernels/sketch.h"

#define SIZES(...) ((SizeList){(Size[]){__VA_ARGS__}, sizeof((Size[]){__VA_ARGS__}) / sizeof(Size)})

enum { NODES = 7, FEATURES = 3 };

typedef struct {
    Sketch *sketch;
    Builder *builder;
    Size edges;
    int64_t channels;
    Value *ends[2];     /* [edges, 1], with some out of range */
    ValueVector values; /* [edges, channels, components] */
} Network;

/* One element in `period` is a small whole number, and the others are zeros. */
static Value *sparse_constant(Sketch *sketch, DType dtype, SizeList shape, int64_t period) {
    int64_t sizes[MAX_RANK];
    for (size_t axis = 0; axis < shape.count; axis++)
        sizes[axis] = shape.items[axis].constant;
    Tensor *tensor = tensor_give(sketch->arena, tensor_create(dtype, (int)shape.count, sizes));
    for (int64_t i = 0; i < tensor_count(tensor); i++)
        element_from_real(dtype, tensor_element(tensor, i),
                          sketch_draw(sketch, period) ? 0 : (double)sketch_draw(sketch, 5) - 2);
    return build_constant(&sketch->builder, tensor);
}

static int count_nodes(const Block *block, Symbol op) {
    int count = 0;
    for (const Node *node = block->first; node; node = node->next) {
        count += node->op == op;
        for (size_t i = 0; i < node->block_count; i++)
            count += count_nodes(node->blocks[i], op);
    }
    return count;
}

static Network create_network(uint64_t seed, int64_t edges, bool is_symbolic, int64_t channels) {
    Sketch *sketch = sketch_create(test_arena(), seed);
    sketch->tolerance = 1e-9;
    Network network = {sketch, &sketch->builder, size_constant(edges), .channels = channels};
    if (is_symbolic) {
        network.edges = sketch_variable(sketch, edges);
        sketch->graph->variables.items[0].has_hint = true;
        sketch->graph->variables.items[0].hint = 5000;
    }
    for (int i = 0; i < 2; i++) {
        SizeList shape = SIZES(network.edges, size_constant(1));
        Value *spread = apply(sketch, PRIM_add, build_iota(network.builder, shape, 0),
                              sketch_input(sketch, DTYPE_I64, shape));
        network.ends[i] = apply_number(sketch, PRIM_rem, spread, NODES + i);
    }
    return network;
}

static Value *edge_shaped(const Network *network, Value *x, int64_t rows, int64_t columns) {
    return build_reshape(network->builder, x,
                         SIZES(network->edges, size_constant(rows), size_constant(columns)));
}

static Value *edge_input(const Network *network, int64_t rows, int64_t columns) {
    return sketch_input(network->sketch, DTYPE_F64,
                        SIZES(network->edges, size_constant(rows), size_constant(columns)));
}

static Value *as_matrix(const Network *network, Value *x) {
    int64_t width = x->type->sizes[1].constant * x->type->sizes[2].constant;
    return build_reshape(network->builder, x, SIZES(network->edges, size_constant(width)));
}

static Value *move_rows(const Network *network, Value *table, Value *updates) {
    SizeList shape = SIZES(network->edges, table->type->sizes[1]);
    Value *rows = build_broadcast(network->builder, network->ends[updates != NULL], shape);
    Value *columns = build_iota(network->builder, shape, 1);
    Attribute sum = attribute_int(ATTR_combine, COMBINE_SUM);
    return updates ? build_primitive(network->builder, PRIM_scatter,
                                     (Value *[]){table, updates, rows, columns}, 4, &sum, 1)
                   : build_primitive(network->builder, PRIM_gather,
                                     (Value *[]){table, rows, columns}, 3, NULL, 0);
}

/* The table has features of 1, 3 and 5 components. */
static void gather_features(Network *network, Value *table) {
    Value *rows = move_rows(network, table, NULL);
    for (int64_t l = 0; l < FEATURES; l++) {
        Value *band =
            build_narrow(network->builder, rows, 1, size_constant(l * l * network->channels),
                         size_constant((2 * l + 1) * network->channels));
        PUSH(test_arena(), network->values,
             edge_shaped(network, band, network->channels, 2 * l + 1));
    }
}

/* One of the latest few, most often. */
static Value *draw_value(const Network *network) {
    int64_t count = (int64_t)network->values.count;
    int64_t range = sketch_draw(network->sketch, 4) ? FEATURES : count;
    return network->values.items[count - 1 - sketch_draw(network->sketch, range)];
}

static Value *transposed(const Network *network, Value *x) {
    return build_permute(network->builder, x, (int[]){0, 2, 1});
}

static Value *multiply(const Network *network, Value *a, Value *b) {
    return build_binary(network->builder, PRIM_matmul, a, b);
}

/* A tensor product with a vector of each edge, by sparse coefficients. */
static Value *couple(const Network *network, Value *x, int64_t components) {
    Builder *builder = network->builder;
    Size channels = size_constant(network->channels);
    Size own = x->type->sizes[2];
    SizeList shape = SIZES(network->edges, channels, own, size_constant(5));
    Value *vector =
        build_reshape(builder, edge_input(network, 1, 5),
                      SIZES(network->edges, size_constant(1), size_constant(1), shape.items[3]));
    x = build_reshape(builder, x, SIZES(network->edges, channels, own, size_constant(1)));
    Value *pairs = apply(network->sketch, PRIM_mul, build_broadcast(builder, x, shape), vector);
    Size rows = size_scale(test_arena(), network->edges, network->channels);
    pairs = build_reshape(builder, pairs, SIZES(rows, size_constant(5 * own.constant)));
    Value *coefficients =
        sparse_constant(network->sketch, DTYPE_F64, SHAPE(5 * own.constant, components), 7);
    return edge_shaped(network, multiply(network, pairs, coefficients), network->channels,
                       components);
}

static Value *weigh(const Network *network, Value *x) {
    Value *basis = as_matrix(network, edge_input(network, 1, 12));
    Value *filters = multiply(
        network, basis, sketch_input(network->sketch, DTYPE_F64, SHAPE(12, network->channels)));
    return apply(network->sketch, PRIM_mul, x, edge_shaped(network, filters, network->channels, 1));
}

/* Adds an edge's value, a result, or both. */
static void add_step(Network *network) {
    Sketch *sketch = network->sketch;
    Value *x = draw_value(network);
    int64_t components = 2 * sketch_draw(sketch, FEATURES) + 1;
    switch (sketch_draw(sketch, 9)) {
    case 0:
        x = multiply(network, x, edge_input(network, x->type->sizes[2].constant, components));
        break;
    case 1:
        x = apply(sketch, PRIM_sub, x, build_reduce(network->builder, x, 2, COMBINE_MAX));
        break;
    case 2:
        x = apply(sketch, PRIM_add, x,
                  build_reduce(network->builder, draw_value(network), 4, COMBINE_SUM));
        break;
    case 3:
        sketch_output(sketch, multiply(network, transposed(network, x), draw_value(network)));
        break;
    case 4:
        sketch_output(sketch, sketch_draw(sketch, 2)
                                  ? transposed(network, x)
                                  : build_reduce(network->builder, x, 1, COMBINE_SUM));
        break;
    case 5:
        sketch_output(sketch, multiply(network,
                                       build_permute(network->builder,
                                                     as_matrix(network, edge_input(network, 1, 9)),
                                                     (int[]){1, 0}),
                                       as_matrix(network, x)));
        break;
    case 6:
        x = weigh(network, x);
        break;
    default:
        x = couple(network, x, components);
    }
    PUSH(test_arena(), network->values, x);
}

/* Returns the next table. */
static Value *pass_messages(Network *network, Value *table, int steps) {
    gather_features(network, table);
    for (int i = 0; i < steps; i++)
        add_step(network);
    Value *parts[FEATURES];
    for (int64_t l = 0; l < FEATURES; l++) {
        Value *x = draw_value(network);
        x = multiply(network, x, edge_input(network, x->type->sizes[2].constant, 2 * l + 1));
        parts[l] = as_matrix(network, l ? x : weigh(network, x));
    }
    Value *sums = move_rows(network, table, build_concat(network->builder, parts, FEATURES, 1));
    return apply_number(network->sketch, PRIM_rem, sums, 5);
}

static void build_network(Network *network, int layers, int steps) {
    Value *table = sketch_input(network->sketch, DTYPE_F64,
                                SHAPE(NODES, (int64_t)FEATURES * FEATURES * network->channels));
    for (int layer = 0; layer < layers; layer++)
        table = pass_messages(network, table, steps);
    sketch_output(network->sketch, table);
}

/* A small cache makes the blocks as short as they can be. The widths of vectors take turns. */
static void check_network(const Network *network, uint64_t seed) {
    Target target = *host_target();
    target.l2_bytes = 4096;
    if (seed % 3) {
        target.vector_bytes = seed % 3 == 1 ? 64 : 16;
        target.vector_registers = 32;
    }
    const char *difference = sketch_difference(network->sketch, &target);
    cr_expect_null(difference, "seed %lu: %s", seed, difference);
}

/* NETWORK_SEEDS=COUNT runs more of them. */
Test(rows, random_networks_agree_with_the_reference) {
    static const int64_t edges[] = {961, 0, 241, 1, 480};
    const char *count = getenv("NETWORK_SEEDS");
    for (uint64_t seed = 0; seed < (count ? strtoull(count, NULL, 10) : COUNT_OF(edges)); seed++) {
        size_t kind = seed % COUNT_OF(edges);
        Network network = create_network(seed + 1, edges[kind], kind > 0, seed % 2 ? 16 : 19);
        build_network(&network, 2, 4);
        check_network(&network, seed);
    }
}

Test(rows, the_workspace_has_no_wide_row_for_each_edge) {
    Network network = create_network(1, 100000, false, 8);
    network.channels = 64;
    build_network(&network, 2, 0);
    Size bytes = sketch_schedule(network.sketch)->workspace_bytes;
    cr_expect_lt(bytes.constant, 100000 * 64 * (int64_t)sizeof(double) / 4);
}

static void check_sparse(Sketch *sketch, Value *product) {
    sketch_output(sketch, product);
    cr_expect_gt(count_nodes(sketch_schedule(sketch)->graph->body, KERNEL_sparse_product), 0);
    sketch_check(sketch);
}

/* Its quotients are exact, and a few of them are infinite or NaN. */
static Value *input_with_infinities(Sketch *sketch, DType dtype, SizeList shape) {
    Value *noise = sketch_input(sketch, dtype, shape);
    for (int i = 0; i < 2; i++)
        noise = apply(sketch, PRIM_add, apply_number(sketch, PRIM_mul, noise, 9),
                      sketch_input(sketch, dtype, shape));
    Value *divisor = build_cast(&sketch->builder, apply_number(sketch, PRIM_ne, noise, 0), dtype);
    return apply(sketch, PRIM_div, sketch_input(sketch, dtype, shape), divisor);
}

Test(rows, a_sparse_constant_gives_the_nans_of_a_dense_one) {
    for (int i = 0; i < 3; i++) {
        Sketch *sketch = sketch_create(test_arena(), 1);
        DType dtype = i ? DTYPE_F64 : DTYPE_F32;
        Value *matrix = sparse_constant(sketch, dtype, SHAPE(150, 140), 25);
        Value *x = input_with_infinities(sketch, dtype, i == 1 ? SHAPE(140, 93) : SHAPE(125, 150));
        check_sparse(sketch, i == 1 ? build_binary(&sketch->builder, PRIM_matmul, matrix, x)
                                    : build_binary(&sketch->builder, PRIM_matmul, x, matrix));
    }
}

/* As in a symmetric contraction: each channel has its own weights on the same coefficients. */
Test(rows, a_batch_of_sparse_constants_shares_one_pattern) {
    static const int64_t atoms[] = {0, 1, 37};
    for (size_t i = 0; i < COUNT_OF(atoms); i++) {
        Sketch *sketch = sketch_create(test_arena(), 1);
        Builder *builder = &sketch->builder;
        Size count = sketch_variable(sketch, atoms[i]);
        Size channels = size_constant(3);
        Size side = size_constant(16);
        Value *weights =
            build_binary(builder, PRIM_matmul, sparse_constant(sketch, DTYPE_F64, SHAPE(3, 2), 1),
                         sparse_constant(sketch, DTYPE_F64, SHAPE(2, 32 * 256), 30));
        Value *x =
            input_with_infinities(sketch, DTYPE_F64, SIZES(channels, count, size_constant(32)));
        Value *matrices = build_binary(builder, PRIM_matmul, x,
                                       build_reshape(builder, weights, SHAPE(3, 32, 256)));
        matrices = build_reshape(builder, matrices, SIZES(channels, count, side, side));
        Value *vectors =
            sketch_input(sketch, DTYPE_F64, SIZES(channels, count, side, size_constant(1)));
        check_sparse(sketch, build_binary(builder, PRIM_matmul, matrices, vectors));
    }
}
