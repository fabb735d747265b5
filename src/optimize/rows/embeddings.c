/* In an equivariant network a node's weights may depend on its species. That is written as a matmul
 * of the outer product of its features with the species' embedding, which is a row of a small
 * table:
 *
 *     y[n, c] = sum over v, u of table[species[n], v] * x[n, u] * w[v, u, c]
 *
 * The sum over v is done once for each species instead, and each node looks up its own matrix. The
 * gradient of x has the same form, with the sum over v after the matmul. */
#include "ir/passes/passes.h"
#include "optimize/fusion/index.h"
#include "optimize/passes.h"
#include "optimize/rows/columns.h"

enum {
    LONGEST_CHAIN = 6,
    LOOKED_UP_TERM = 6, /* in the terms of a tile: a weight is loaded for each use */
    LARGEST_GROWTH = 4, /* of the weights */
    MOST_FOLDED_TERMS = 1 << 26,
};

/* Rows of a table, as [nodes, features]. */
typedef struct {
    Value *table;
    Value *species; /* [nodes, 1], clamped into the table */
} Embedding;

/* An axis of a matmul, as [before, own, after]. */
typedef struct {
    Size before;
    Size own;
    Size after;
} Factors;

/* The axes of a value along which an embedding is spread. */
typedef struct {
    Embedding embedding;
    int node_axis;
    int feature_axis;
} Spread;

static bool has_shape(const Value *value, Size rows, Size columns) {
    return value->type->rank == 2 && size_equal(value->type->sizes[0], rows) &&
           size_equal(value->type->sizes[1], columns);
}

/* Its table has a row of zeros at either end, for the labels that are out of range. */
static bool match_one_hot(Builder *builder, const Node *node, Embedding *found) {
    Value *labels = skip_broadcast(node->inputs[0]);
    const Node *iota = match_op(skip_broadcast(node->inputs[1]), PRIM_iota);
    const Type *type = node->outputs[0]->type;
    if (!iota || node_int(iota, ATTR_axis) != 1 ||
        !has_shape(labels, type->sizes[0], size_constant(1)) ||
        !size_equal(iota->outputs[0]->type->sizes[1], type->sizes[1]))
        return false;
    SizeList shape = {(Size[]){size_offset(type->sizes[1], 2), type->sizes[1]}, 2};
    Value *columns = build_iota(builder, shape, 1);
    columns = build_binary(builder, PRIM_add, columns, build_filled(builder, columns->type, 1));
    found->table = build_binary(builder, PRIM_eq, build_iota(builder, shape, 0), columns);
    found->species =
        build_binary(builder, PRIM_add, labels, build_filled(builder, labels->type, 1));
    return true;
}

/* Elementwise work with numbers is done on the table. */
static bool match_embedding(Builder *builder, const Value *value, Size nodes, Size features,
                            int depth, Embedding *found) {
    const Node *node = value->node;
    if (!node || depth == LONGEST_CHAIN)
        return false;
    if (node->op == PRIM_gather) {
        *found = (Embedding){node->inputs[0], skip_broadcast(node->inputs[1])};
        return has_shape(value, nodes, features) && found->table->type->rank == 2 &&
               moves_rows(node) && has_shape(found->species, nodes, size_constant(1));
    }
    if (node->op == PRIM_eq && has_shape(value, nodes, features) &&
        match_one_hot(builder, node, found))
        return true;
    if (node->op != PRIM_reshape && !primitive_is(node->op, CLASS_ELEMENTWISE))
        return false;
    size_t varying = node->input_count > 1 && match_filled(node->inputs[0]);
    for (size_t i = 0; i < node->input_count; i++)
        if (i != varying &&
            !(match_filled(node->inputs[i]) && dtype_is_float(node->inputs[i]->type->dtype)))
            return false;
    if (!match_embedding(builder, node->inputs[varying], nodes, features, depth + 1, found))
        return false;
    Value *operands[3];
    for (size_t i = 0; i < node->input_count; i++) {
        DType dtype = node->inputs[i]->type->dtype;
        operands[i] = found->table;
        if (i != varying)
            operands[i] = build_broadcast(
                builder,
                build_real(builder, dtype, element_as_real(dtype, match_filled(node->inputs[i]))),
                type_shape(found->table->type));
    }
    if (node->op != PRIM_reshape)
        found->table = build_like(builder, node, operands);
    return true;
}

static bool match_spread(Builder *builder, Value *factor, Spread *found) {
    Arena *arena = builder_arena(builder);
    const Type *type = factor->type;
    View view = view_of(arena, factor);
    *found = (Spread){.node_axis = -1, .feature_axis = -1};
    for (int axis = 0; axis < type->rank; axis++) {
        int *role = size_is(view.strides[axis], 1) ? &found->feature_axis : &found->node_axis;
        if (size_is(view.strides[axis], 0))
            continue;
        if (*role >= 0)
            return false;
        *role = axis;
    }
    if (found->node_axis < 0 || found->feature_axis < 0 || !size_is(view.offset, 0))
        return false;
    Size features = type->sizes[found->feature_axis];
    return size_is_constant(features) && size_equal(view.strides[found->node_axis], features) &&
           match_embedding(builder, view.base, type->sizes[found->node_axis], features, 0,
                           &found->embedding);
}

static bool pays(Constancy *constancy, const Node *matmul, Embedding embedding) {
    const Graph *graph = matmul->graph;
    Value *weights = matmul->inputs[1];
    Size species = embedding.table->type->sizes[0];
    int64_t features = column_count(embedding.table);
    if (!is_constant_at_most(species, LARGEST_GROWTH * features) || !species.constant)
        return false;
    double table_rows = (double)species.constant;
    if (is_constant_expression(constancy, weights) &&
        is_constant_expression(constancy, embedding.table))
        return features > LOOKED_UP_TERM &&
               table_rows * count_estimate(weights) <= MOST_FOLDED_TERMS;
    double rows = size_estimate(graph, matmul->inputs[0]->type->sizes[0]);
    return (2 * table_rows + LOOKED_UP_TERM) * (double)features + LOOKED_UP_TERM * rows <
           rows * (double)features;
}

static Value *reshape(Builder *builder, Value *value, const Size *sizes, size_t count) {
    return build_reshape(builder, value, (SizeList){sizes, count});
}

/* `x` is [rows, depth], and `weights` are [features, depth, columns] once they are reshaped. */
static Value *multiply_by_species(Builder *builder, Embedding embedding, Factors rows, Value *x,
                                  Value *weights, Size columns) {
    Arena *arena = builder_arena(builder);
    Size one = size_constant(1);
    Size depth = x->type->sizes[1];
    const Size *table = embedding.table->type->sizes;
    weights = reshape(builder, weights, (Size[]){table[1], size_mul(arena, depth, columns)}, 2);
    weights = build_binary(builder, PRIM_matmul, embedding.table, weights);
    weights = reshape(builder, weights, (Size[]){table[0], depth, columns}, 3);
    SizeList terms = {(Size[]){rows.before, rows.own, rows.after, depth, columns}, 5};
    Value *species = reshape(builder, embedding.species, (Size[]){one, rows.own, one, one, one}, 5);
    Value *operands[] = {weights, build_broadcast(builder, species, terms),
                         build_iota(builder, terms, 3), build_iota(builder, terms, 4)};
    x = reshape(builder, build_stored(builder, x),
                (Size[]){rows.before, rows.own, rows.after, depth, one}, 5);
    Value *products = build_binary(builder, PRIM_mul, build_broadcast(builder, x, terms),
                                   build_primitive(builder, PRIM_gather, operands, 4, NULL, 0));
    return build_stored(builder, build_reduce(builder, products, 1U << 3, COMBINE_SUM));
}

/* The reshapes and permutes that lead to a value, the last first. Nothing else reads any step. */
typedef struct {
    const Node *steps[LONGEST_CHAIN];
    int count;
    const Node *source; /* or NULL */
} Reordering;

static Reordering trace_reordering(const Value *value) {
    Reordering found = {0};
    while (has_one_use(value) && found.count < LONGEST_CHAIN &&
           (match_op(value, PRIM_reshape) || match_op(value, PRIM_permute))) {
        found.steps[found.count++] = value->node;
        value = value->node->inputs[0];
    }
    found.source = has_one_use(value) ? value->node : NULL;
    return found;
}

/* Leaves out the last few steps. */
static Value *reorder(Builder *builder, const Reordering *reordering, int left_out, Value *value) {
    for (int i = reordering->count - 1; i >= left_out; i--)
        value = build_like(builder, reordering->steps[i], &value);
    return value;
}

/* Finds an axis, of that stride and size, within a whole. */
static bool find_factors(Arena *arena, Size whole, Size stride, Size own, Factors *factors) {
    *factors = (Factors){.own = own, .after = stride};
    return divide_exactly(arena, whole, size_mul(arena, stride, own), &factors->before);
}

/* Given the strides of the spread's axes in a matrix, finds them in its rows and in its columns. */
static bool locate(Arena *arena, const Type *matrix, const Value *factor, const Spread *spread,
                   const Size *strides, Factors *factors) {
    const Size *sizes = factor->type->sizes;
    Size rows;
    return divide_exactly(arena, strides[spread->node_axis], matrix->sizes[1], &rows) &&
           find_factors(arena, matrix->sizes[0], rows, sizes[spread->node_axis], &factors[0]) &&
           find_factors(arena, matrix->sizes[1], strides[spread->feature_axis],
                        sizes[spread->feature_axis], &factors[1]);
}

static Value *first_along(Builder *builder, Value *value, int axis) {
    return build_narrow(builder, value, axis, size_constant(0), size_constant(1));
}

static Value *fold_outer_product(Constancy *constancy, Builder *builder, const Node *matmul) {
    Arena *arena = builder_arena(builder);
    Reordering reordering = trace_reordering(matmul->inputs[0]);
    const Node *product = reordering.source;
    if (!product || product->op != PRIM_mul || !reordering.count ||
        reordering.steps[0]->op != PRIM_reshape || !match_op(product->inputs[0], PRIM_broadcast) ||
        !match_op(product->inputs[1], PRIM_broadcast))
        return NULL;
    for (size_t side = 0; side < 2; side++) {
        Value *factor = reorder(builder, &reordering, 1, product->inputs[side]);
        Value *x = reorder(builder, &reordering, 1, product->inputs[1 - side]);
        int rank = x->type->rank;
        Size strides[MAX_RANK];
        for (int axis = 0; axis < rank; axis++)
            strides[axis] =
                size_product(arena, x->type->sizes + axis + 1, (size_t)(rank - axis - 1));
        Spread spread;
        Factors factors[2];
        if (!match_spread(builder, factor, &spread) || !pays(constancy, matmul, spread.embedding) ||
            !size_is(view_of(arena, x).strides[spread.feature_axis], 0) ||
            !locate(arena, matmul->inputs[0]->type, factor, &spread, strides, factors))
            continue;
        const Size *result = matmul->outputs[0]->type->sizes;
        Factors depth = factors[1];
        x = reshape(builder, first_along(builder, x, spread.feature_axis),
                    (Size[]){result[0], size_mul(arena, depth.before, depth.after)}, 2);
        Value *weights = reshape(builder, matmul->inputs[1],
                                 (Size[]){depth.before, depth.own, depth.after, result[1]}, 4);
        weights = build_permute(builder, weights, (int[]){1, 0, 2, 3});
        x = multiply_by_species(builder, spread.embedding, factors[0], x, weights, result[1]);
        return reshape(builder, x, result, 2);
    }
    return NULL;
}

static Value *fold_weighted_sum(Constancy *constancy, Builder *builder, const Node *reduce) {
    Arena *arena = builder_arena(builder);
    const Node *product = match_op(reduce->inputs[0], PRIM_mul);
    for (size_t side = 0; product && has_one_use(product->outputs[0]) && side < 2; side++) {
        Reordering reordering = trace_reordering(product->inputs[1 - side]);
        const Node *matmul = reordering.source;
        Value *factor = product->inputs[side];
        Spread spread;
        if (!matmul || matmul->block != reduce->block || !is_plain_matmul(constancy, matmul) ||
            !match_spread(builder, factor, &spread) || !reduces_only(reduce, spread.feature_axis) ||
            !pays(constancy, matmul, spread.embedding))
            continue;
        const Type *result = matmul->outputs[0]->type;
        View view = view_of(arena, product->inputs[1 - side]);
        Factors factors[2];
        if (view.base != matmul->outputs[0] ||
            !locate(arena, result, factor, &spread, view.strides, factors))
            continue;
        Factors columns = factors[1];
        Value *weights = matmul->inputs[1];
        Size shape[] = {weights->type->sizes[0], columns.before, columns.own, columns.after};
        weights = build_permute(builder, reshape(builder, weights, shape, 4), (int[]){2, 0, 1, 3});
        Value *sums = multiply_by_species(builder, spread.embedding, factors[0], matmul->inputs[0],
                                          weights, size_mul(arena, columns.before, columns.after));
        shape[0] = result->sizes[0];
        sums = reshape(builder, sums, (Size[]){shape[0], shape[1], size_constant(1), shape[3]}, 4);
        sums = reshape(builder, build_broadcast(builder, sums, (SizeList){shape, 4}), result->sizes,
                       2);
        return first_along(builder, reorder(builder, &reordering, 0, sums), spread.feature_axis);
    }
    return NULL;
}

static Value *fold_embedding(void *context, Node *node) {
    Builder builder = builder_before(node);
    if (node->op == PRIM_reduce && node_int(node, ATTR_combine) == COMBINE_SUM)
        return fold_weighted_sum(context, &builder, node);
    return is_plain_matmul(context, node) ? fold_outer_product(context, &builder, node) : NULL;
}

void fold_embeddings(Optimizer *optimizer) {
    Graph *graph = optimizer->graph;
    size_t nodes = graph->node_count;
    if (optimizer->options->strict)
        return;
    if (rewrite_block(graph->body, fold_embedding, &(Constancy){.arena = optimizer->scratch}))
        simplify(graph);
    else if (graph->node_count > nodes)
        eliminate_dead_code(graph);
}
