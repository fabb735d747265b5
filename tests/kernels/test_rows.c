/* Graph networks: bands of columns, moved products, lanes, sparse constants and blocks of edges. */
#include <math.h>
#include <stdlib.h>

#include "ir/cost.h"
#include "ir/passes/fold_constants.h"
#include "kernels/sketch.h"
#include "optimize/optimize.h"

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

static Network *create_network(uint64_t seed, int64_t edges, bool is_symbolic, int64_t channels) {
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
    return COPY_ARRAY(test_arena(), Network, &network, 1);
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
        Network *network = create_network(seed + 1, edges[kind], kind > 0, seed % 2 ? 16 : 19);
        build_network(network, 2, 4);
        check_network(network, seed);
    }
}

Test(rows, the_workspace_has_no_wide_row_for_each_edge) {
    Network *network = create_network(1, 100000, false, 8);
    network->channels = 64;
    build_network(network, 2, 0);
    Size bytes = sketch_schedule(network->sketch)->workspace_bytes;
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

/* An estimate of the multiply-adds of the graph's matmuls, but for those on constants alone. */
static double count_terms(const Graph *graph) {
    Constancy constancy = {.arena = test_arena()};
    double terms = 0;
    for (const Node *node = graph->body->first; node; node = node->next)
        if (node->op == PRIM_matmul && !is_constant_expression(&constancy, node->outputs[0]))
            terms += count_estimate(node->outputs[0]) *
                     size_estimate(graph, node->inputs[0]->type->sizes[1]);
    return terms;
}

static const Graph *graph_after(const Sketch *sketch, const char *pass) {
    return graph_after_pass(test_arena(), sketch->graph,
                            &(CompileOptions){host_target(), .verify = true},
                            find_pass(test_arena(), pass));
}

static void check_saving(Sketch *sketch, const char *pass, double most_left) {
    double left = count_terms(graph_after(sketch, pass)) / count_terms(sketch->graph);
    cr_expect_leq(left, most_left, "%s leaves %g of the terms", pass, left);
    sketch_check(sketch);
}

static Value *matrix_input(const Network *network, Size rows, int64_t columns) {
    return sketch_input(network->sketch, DTYPE_F64, SIZES(rows, size_constant(columns)));
}

static Value *weights_input(const Network *network, int64_t rows, int64_t columns) {
    return matrix_input(network, size_constant(rows), columns);
}

static Value *swapped(const Network *network, Value *matrix) {
    return build_permute(network->builder, matrix, (int[]){1, 0});
}

static Value *band_of(const Network *network, Value *x, int64_t start, int64_t count) {
    return build_narrow(network->builder, x, x->type->rank - 1, size_constant(start),
                        size_constant(count));
}

/* One more row than the edges reach, which is all NaN. */
static Value *with_isolated_node(const Network *network, int64_t columns) {
    Value *nan = build_real(network->builder, DTYPE_F64, NAN);
    Size low[2] = {0};
    Size high[2] = {size_constant(1)};
    return build_pad(network->builder, weights_input(network, NODES + 1, columns), nan, low, high);
}

static const struct {
    int64_t edges;
    bool is_symbolic;
} edge_counts[] = {{401, false}, {90, true}, {0, true}};

Test(rows, products_of_gathered_rows_are_taken_on_the_nodes) {
    for (size_t i = 0; i < COUNT_OF(edge_counts); i++) {
        Network *network = create_network(1, edge_counts[i].edges, edge_counts[i].is_symbolic, 0);
        Sketch *sketch = network->sketch;
        Builder *builder = network->builder;
        Value *masked = move_rows(network, weights_input(network, NODES, 24), NULL);
        Value *mask = sketch_input(sketch, DTYPE_BOOL, SIZES(network->edges, size_constant(1)));
        masked = build_select(builder, build_broadcast(builder, mask, type_shape(masked->type)),
                              masked, build_filled(builder, masked->type, 0));
        Value *parts[] = {move_rows(network, with_isolated_node(network, 32), NULL),
                          matrix_input(network, network->edges, 3), masked,
                          build_broadcast(builder, weights_input(network, 1, 20),
                                          SIZES(network->edges, size_constant(20)))};
        Value *rows = build_concat(builder, parts, COUNT_OF(parts), 1);
        Value *gradient = matrix_input(network, network->edges, 16);
        sketch_output(sketch, multiply(network, rows, weights_input(network, 79, 16)));
        sketch_output(sketch, multiply(network, swapped(network, rows), gradient));
        sketch_output(sketch, multiply(network, swapped(network, gradient), rows));
        check_saving(sketch, "move-products", 0.1);
    }
}

Test(rows, products_that_are_summed_are_taken_on_the_nodes) {
    for (size_t i = 0; i < COUNT_OF(edge_counts); i++) {
        Network *network = create_network(2, edge_counts[i].edges, edge_counts[i].is_symbolic, 0);
        Sketch *sketch = network->sketch;
        Value *x = matrix_input(network, network->edges, 24);
        Value *messages =
            apply(sketch, PRIM_add, multiply(network, x, weights_input(network, 24, 32)),
                  weights_input(network, 1, 32));
        sketch_output(sketch, move_rows(network, weights_input(network, NODES, 32), messages));
        Value *gradient = multiply(network, x, weights_input(network, 24, 100));
        sketch_output(sketch, move_rows(network, weights_input(network, NODES + 2, 40),
                                        band_of(network, gradient, 0, 40)));
        sketch_output(sketch, build_reduce(network->builder, band_of(network, gradient, 40, 57), 1,
                                           COMBINE_SUM));
        sketch_output(sketch, band_of(network, gradient, 97, 3));
        check_saving(sketch, "move-products", 0.1);
    }
}

Test(rows, a_node_without_edges_gets_nothing_from_infinite_weights) {
    Network *network = create_network(3, 200, false, 0);
    Value *weights = build_filled(network->builder, weights_input(network, 32, 32)->type, INFINITY);
    Value *x = matrix_input(network, network->edges, 32);
    x = apply_number(network->sketch, PRIM_max, x, 1);
    sketch_output(network->sketch, move_rows(network, weights_input(network, NODES + 3, 32),
                                             multiply(network, x, weights)));
    check_saving(network->sketch, "move-products", 0.1);
}

Test(rows, columns_that_nothing_reads_are_not_computed) {
    Network *network = create_network(4, 50, false, 0);
    Value *x = multiply(network, matrix_input(network, network->edges, 20),
                        weights_input(network, 20, 80));
    sketch_output(network->sketch, band_of(network, x, 10, 12));
    sketch_output(network->sketch, band_of(network, x, 18, 12));
    sketch_output(network->sketch, band_of(network, x, 60, 20));
    check_saving(network->sketch, "move-products", 0.5);
}

Test(rows, the_zeros_beside_a_band_are_not_multiplied_row_by_row) {
    Network *network = create_network(9, 400, false, 0);
    Builder *builder = network->builder;
    Value *zeros = build_broadcast(builder, build_real(builder, DTYPE_F64, 0), SHAPE(400, 80));
    Value *padded = build_update_slice(builder, zeros, weights_input(network, 400, 8),
                                       (Size[]){size_constant(0), size_constant(30)}, NULL);
    sketch_output(network->sketch, multiply(network, padded, weights_input(network, 80, 16)));
    sketch_output(network->sketch,
                  multiply(network, swapped(network, padded), weights_input(network, 400, 16)));
    check_saving(network->sketch, "move-products", 0.12);
}

Test(rows, each_round_has_its_own_filters) {
    enum { ROUNDS = 3, WIDTH = 16 };
    Network *network = create_network(5, 300, true, 0);
    Sketch *sketch = network->sketch;
    Value *basis = matrix_input(network, network->edges, 12);
    Value *weights = weights_input(network, 12, ROUNDS * WIDTH);
    Value *filters = multiply(network, basis, weights);
    Value *cutoff = matrix_input(network, network->edges, 1);
    Value *scaled = apply(sketch, PRIM_mul, filters, cutoff);
    Value *table = weights_input(network, NODES, WIDTH);
    Value *parts[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        parts[round] = move_rows(network, table, NULL);
        Value *messages =
            apply(sketch, PRIM_mul, parts[round], band_of(network, scaled, round * WIDTH, WIDTH));
        table = apply_number(sketch, PRIM_rem, move_rows(network, table, messages), 5);
    }
    Value *gradient = build_concat(network->builder, parts, ROUNDS, 1);
    sketch_output(sketch, table);
    sketch_output(sketch, build_reduce(network->builder, apply(sketch, PRIM_mul, gradient, filters),
                                       2, COMBINE_SUM));
    gradient = apply(sketch, PRIM_mul, gradient, cutoff);
    sketch_output(sketch, multiply(network, gradient, swapped(network, weights)));
    sketch_output(sketch, multiply(network, swapped(network, gradient), basis));
    for (const Node *node = graph_after(sketch, "split-rounds")->body->first; node;
         node = node->next)
        for (size_t i = 0; i < node->output_count; i++)
            cr_expect_lt(count_estimate(node->outputs[i]), 5000 * ROUNDS * WIDTH);
    sketch_check(sketch);
}

/* Labels may be out of range. */
static Value *embed(const Network *network, int64_t features, bool is_one_hot) {
    Sketch *sketch = network->sketch;
    if (!is_one_hot)
        return apply_number(sketch, PRIM_mul,
                            move_rows(network, weights_input(network, NODES, features), NULL), 2);
    SizeList shape = SIZES(network->edges, size_constant(features));
    Value *labels = build_broadcast(network->builder, network->ends[0], shape);
    return build_cast(network->builder,
                      apply(sketch, PRIM_eq, labels, build_iota(network->builder, shape, 1)),
                      DTYPE_F64);
}

/* The product is [nodes, channels, components, features], and is reordered in two ways. */
Test(rows, an_embedding_is_folded_into_the_weights) {
    enum { CHANNELS = 5, COMPONENTS = 3, EMBEDDED = 16, COLUMNS = 12 };
    static const int orders[][4] = {{0, 2, 1, 3}, {2, 0, 3, 1}};
    static const int inverses[][4] = {{0, 2, 1, 3}, {1, 3, 0, 2}};
    for (size_t i = 0; i < COUNT_OF(edge_counts); i++) {
        Network *network = create_network(6, edge_counts[i].edges, edge_counts[i].is_symbolic, 0);
        Sketch *sketch = network->sketch;
        Builder *builder = network->builder;
        Size one = size_constant(1);
        Size sizes[] = {network->edges, size_constant(CHANNELS), size_constant(COMPONENTS),
                        size_constant(EMBEDDED)};
        Value *embedded = build_reshape(builder, embed(network, EMBEDDED, i == 0),
                                        SIZES(sizes[0], one, one, sizes[3]));
        Value *x = sketch_input(sketch, DTYPE_F64, SIZES(sizes[0], sizes[1], sizes[2], one));
        x = apply(sketch, PRIM_mul, build_broadcast(builder, x, (SizeList){sizes, 4}), embedded);
        x = build_permute(builder, x, orders[i % 2]);
        Size rows = size_scale(test_arena(), network->edges, COMPONENTS);
        Value *weights = weights_input(network, CHANNELS * EMBEDDED, COLUMNS);
        Value *matrix = build_reshape(builder, x, SIZES(rows, weights->type->sizes[0]));
        sketch_output(sketch, multiply(network, matrix, weights));
        matrix = multiply(network, matrix_input(network, rows, COLUMNS), swapped(network, weights));
        x = build_permute(builder, build_reshape(builder, matrix, type_shape(x->type)),
                          inverses[i % 2]);
        sketch_output(sketch, build_reduce(builder, apply(sketch, PRIM_mul, x, embedded), 1U << 3,
                                           COMBINE_SUM));
        check_saving(sketch, "fold-embeddings", 0.05);
    }
}

/* Whole vectors have few lengths, and zero is among them. The others are mostly distinct, and some
 * of them meet in the hash table. */
Test(rows, edges_of_one_length_share_a_radial_network_and_its_slopes) {
    enum { BASIS = 8, HIDDEN = 128, WIDTH = 40 };
    for (size_t i = 0; i < COUNT_OF(edge_counts); i++) {
        Network *network = create_network(7, edge_counts[i].edges, edge_counts[i].is_symbolic, 0);
        Sketch *sketch = network->sketch;
        Builder *builder = network->builder;
        Value *vectors = matrix_input(network, network->edges, i ? 3 : 2);
        if (i)
            vectors = apply(
                sketch, PRIM_add, vectors,
                build_cast(builder, build_iota(builder, type_shape(vectors->type), 0), DTYPE_F64));
        Value *square =
            build_reduce(builder, apply(sketch, PRIM_mul, vectors, vectors), 2, COMBINE_SUM);
        Value *basis =
            build_broadcast(builder, square, SIZES(network->edges, size_constant(BASIS)));
        basis = apply_number(sketch, PRIM_rem,
                             apply(sketch, PRIM_mul, basis, weights_input(network, 1, BASIS)), 11);
        Value *first = weights_input(network, BASIS, HIDDEN);
        Value *second = weights_input(network, HIDDEN, WIDTH);
        Value *hidden = apply_number(sketch, PRIM_rem, multiply(network, basis, first), 3);
        Value *table = weights_input(network, NODES, WIDTH);
        Value *rows = move_rows(network, table, NULL);
        Value *messages = apply(sketch, PRIM_mul, rows, multiply(network, hidden, second));
        sketch_output(sketch,
                      apply_number(sketch, PRIM_rem, move_rows(network, table, messages), 5));

        Value *gradient = apply(sketch, PRIM_mul, rows, matrix_input(network, network->edges, 1));
        gradient = multiply(network, gradient, swapped(network, second));
        gradient =
            multiply(network, apply(sketch, PRIM_mul, gradient, hidden), swapped(network, first));
        Value *quotient = build_select(builder, apply_number(sketch, PRIM_eq, basis, 0),
                                       build_filled(builder, basis->type, 0),
                                       apply(sketch, PRIM_div, gradient, basis));
        gradient = apply(sketch, PRIM_sub, apply(sketch, PRIM_mul, gradient, basis), quotient);
        sketch_output(sketch, build_reduce(builder, gradient, 2, COMBINE_SUM));
        check_saving(sketch, "share-lengths", 0.51);
    }
}

Test(rows, narrow_rows_are_summed_in_several_tables) {
    static const int64_t edges[] = {40003, 40000, 5, 0};
    for (size_t i = 0; i < COUNT_OF(edges); i++) {
        Network *network = create_network(8, edges[i], i > 0, 0);
        Sketch *sketch = network->sketch;
        if (i > 0)
            sketch->graph->variables.items[0].hint = edges[0];
        for (int64_t columns = 1; columns <= 3; columns += 2)
            sketch_output(sketch, move_rows(network, weights_input(network, NODES, columns),
                                            matrix_input(network, network->edges, columns)));
        cr_expect_eq(count_nodes(graph_after(sketch, "split-reductions")->body, PRIM_scatter), 4,
                     "each has its tables, and then the rows that are left over");
        sketch_check(sketch);
    }
}
