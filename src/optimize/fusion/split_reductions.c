/* Reductions that run better in two stages. How one is cut depends on its sizes alone. */
#include <math.h>

#include "ir/loop.h"
#include "optimize/fusion/fuse.h"
#include "optimize/passes.h"

enum {
    LONG_REDUCTION = 1 << 15, /* or half as long, if it is wide */
    SHORTEST_RUN = 4,
    FEW_RESULTS = 8,
    STAGE_ROWS = 64,
    VECTOR_COLUMNS = 16,
    FEWEST_COLUMNS = 128,
    SHORTEST_CHUNK = 8,
    LONGEST_CHUNK = 64,
    FEWEST_CHUNKS = 8,
    LONGEST_SEARCH = 6,
    NARROW_ROW = 8,
    MOST_TABLES = 8,
    UPDATES_A_PLACE = 4, /* in each table, which repay filling it and adding it up */
};

typedef struct {
    Builder builder;
    const Graph *graph;
    Arena *arena;
    Value *input;
    const Value *result;
    uint32_t axes; /* without those of size 1 */
    Combine combine;
} Reduction;

static int last_axis(uint32_t axes) {
    return 31 - __builtin_clz(axes);
}

/* How many results lie side by side in the input. */
static double column_estimate(const Reduction *reduction) {
    const Type *type = reduction->input->type;
    int first = last_axis(reduction->axes) + 1;
    return size_estimate(reduction->graph,
                         size_product(reduction->arena, type->sizes + first, type->rank - first));
}

/* It goes to memory, or fusion would join the stages again. */
static Value *build_stage(Reduction *reduction, Value *x, uint32_t axes) {
    Value *stage = build_reduce(&reduction->builder, x, axes, reduction->combine);
    return node_add_output(build_node(&reduction->builder, KERNEL_materialize, &stage, 1),
                           stage->type);
}

static Value *finish(Reduction *reduction, Value *x, uint32_t axes) {
    return build_reshape(&reduction->builder,
                         build_reduce(&reduction->builder, x, axes, reduction->combine),
                         type_shape(reduction->result->type));
}

/* A factor of the extent if it has a good one, so that no elements are left over. */
static int64_t choose_rows(Size extent) {
    for (int64_t rows = STAGE_ROWS; size_is_constant(extent) && rows >= FEW_RESULTS; rows--)
        if (extent.constant % rows == 0)
            return rows;
    return STAGE_ROWS;
}

/* `leading` are the reduced axes up to the one that is folded into rows. */
static Value *reduce_folded(Reduction *reduction, uint32_t leading) {
    Builder *builder = &reduction->builder;
    Arena *arena = reduction->arena;
    Value *x = reduction->input;
    int axis = last_axis(leading);
    Size extent = x->type->sizes[axis];
    Size shape[MAX_RANK];
    for (int i = 0; i < x->type->rank; i++)
        shape[i + (i > axis)] = x->type->sizes[i];
    shape[axis] = size_constant(choose_rows(extent));
    shape[axis + 1] = size_floordiv(arena, extent, shape[axis]);
    Size whole = size_mul(arena, shape[axis], shape[axis + 1]);
    Value *folded = build_reshape(builder, build_narrow(builder, x, axis, size_constant(0), whole),
                                  (SizeList){shape, (size_t)x->type->rank + 1});
    uint32_t trailing = reduction->axes >> axis << (axis + 1);
    Value *total = finish(reduction, build_stage(reduction, folded, trailing), leading);
    if (size_equal(whole, extent))
        return total;
    Value *rest = build_narrow(builder, x, axis, whole, size_mod(arena, extent, shape[axis]));
    return build_binary(builder, combine_operator(reduction->combine), total,
                        finish(reduction, rest, reduction->axes));
}

/* Few results leave threads nothing to share. Results that lie side by side leave them only
 * columns, though each has in its cache the rows that it wrote. So the first stage keeps the outer
 * axes. */
static Value *share_long_reduction(Reduction *reduction) {
    Value *x = reduction->input;
    double count = count_estimate(x);
    double results = count_estimate(reduction->result);
    double columns = column_estimate(reduction);
    bool is_wide = columns >= VECTOR_COLUMNS;
    if ((is_wide ? 2 * count : count) < LONG_REDUCTION || results / columns >= FEW_RESULTS)
        return NULL;
    uint32_t leading = 0;
    double rows = 1;
    for (int axis = 0; axis < x->type->rank && rows < FEW_RESULTS; axis++)
        if (reduction->axes >> axis & 1 &&
            !(is_wide && rows >= SHORTEST_RUN && axis == last_axis(reduction->axes))) {
            leading |= 1U << axis;
            rows *= size_estimate(reduction->graph, x->type->sizes[axis]);
        }
    if (count / results / rows >= (is_wide ? SHORTEST_RUN : STAGE_ROWS))
        return leading == reduction->axes
                   ? NULL
                   : finish(reduction, build_stage(reduction, x, reduction->axes & ~leading),
                            leading);
    bool has_few_vectors = results / fmin(columns, VECTOR_COLUMNS) < FEW_RESULTS;
    return has_few_vectors && x->type->rank < MAX_RANK ? reduce_folded(reduction, leading) : NULL;
}

/* Whether the value soon comes to be broadcast, as a mean does that is subtracted again. */
static bool is_spread(const Value *value, int depth) {
    for (const Use *use = value->uses; use && depth < LONGEST_SEARCH; use = use->next) {
        Symbol op = use->user->op;
        bool keeps_size = op == PRIM_reshape || primitive_is(op, CLASS_ELEMENTWISE);
        if (op == PRIM_broadcast || (keeps_size && is_spread(use->user->outputs[0], depth + 1)))
            return true;
    }
    return false;
}

/* Whether the order of the value's elements may not be that of the memory which it comes from. */
static bool is_permuted(const Value *value, int depth) {
    Symbol op = value_op(value);
    bool keeps_order =
        op == PRIM_reshape || op == PRIM_slice || primitive_is(op, CLASS_ELEMENTWISE);
    for (size_t i = 0; keeps_order && depth < LONGEST_SEARCH && i < value->node->input_count; i++)
        if (is_permuted(value->node->inputs[i], depth + 1))
            return true;
    return op == PRIM_permute;
}

/* The elements that the largest operand of a product takes in memory. */
static double stored_count(const Value *value) {
    if (!match_op(value, PRIM_mul))
        return count_estimate(value);
    double most = 0;
    for (size_t i = 0; i < 2; i++) {
        const Value *factor = value->node->inputs[i];
        bool repeats = match_op(factor, PRIM_broadcast) || match_op(factor, PRIM_gather);
        most = fmax(most, count_estimate(repeats ? factor->node->inputs[0] : factor));
    }
    return fmin(most, count_estimate(value));
}

/* Walking down columns is slow once they leave the cache, and cannot share a kernel with work on
 * rows. It pays only if the columns are walked again while they are still there. */
static Value *reduce_by_rows(Reduction *reduction, const Target *target) {
    Value *x = reduction->input;
    const Type *type = x->type;
    int axis = last_axis(reduction->axes);
    double rows = size_estimate(reduction->graph, type->sizes[axis]);
    double bytes = stored_count(x) * (double)dtype_size(type->dtype);
    double strip_bytes = bytes / count_estimate(reduction->result) * target->vector_bytes;
    if (column_estimate(reduction) < FEWEST_COLUMNS || rows < FEWEST_CHUNKS * SHORTEST_CHUNK ||
        bytes < (double)target->l2_bytes / 2 || is_permuted(x, 0) ||
        (strip_bytes <= (double)target->l2_bytes && is_spread(reduction->result, 0)))
        return NULL;
    int64_t chunk = LONGEST_CHUNK;
    while (rows < (double)(chunk * FEWEST_CHUNKS))
        chunk /= 2;
    Size *sizes = COPY_ARRAY(reduction->arena, Size, type->sizes, type->rank);
    sizes[axis] = size_ceildiv(reduction->arena, sizes[axis], size_constant(chunk));
    Node *stage = build_node(&reduction->builder, KERNEL_reduce_chunks, &x, 1);
    node_set(stage, attribute_int(ATTR_axis, axis));
    node_set(stage, attribute_int(ATTR_size, chunk));
    node_set(stage, attribute_int(ATTR_combine, reduction->combine));
    const Type *staged = type_tensor(reduction->arena, type->dtype, type->rank, sizes);
    return finish(reduction, node_add_output(stage, staged), reduction->axes);
}

/* The large windows of a pool overlap, and share their columns if those are reduced first. */
static Value *share_window_columns(Reduction *reduction) {
    Value *windows = reduction->input;
    const Node *window = match_op(windows, PRIM_window);
    int last = windows->type->rank - 1;
    uint32_t others = reduction->axes & ~(1U << last);
    if (!window || !match_op(window->inputs[0], PRIM_window) || others == reduction->axes ||
        !others || others >> node_int(window, ATTR_axis) & 1)
        return NULL;
    double width = size_estimate(reduction->graph, windows->type->sizes[last]);
    double staged = count_estimate(window->inputs[0]) + width * count_estimate(reduction->result);
    if (2 * staged >= count_estimate(windows))
        return NULL;
    Value *columns = build_stage(reduction, window->inputs[0], others);
    return finish(reduction, build_like(&reduction->builder, window, &columns), 1U << last);
}

/* Into how many tables a scatter is summed. Threads can share wider rows by their places. */
static int64_t count_tables(const Node *scatter) {
    const Type *updates = scatter->inputs[1]->type;
    const Graph *graph = scatter->graph;
    if (node_int(scatter, ATTR_combine) != COMBINE_SUM || node_find(scatter, ATTR_groups) ||
        !dtype_info(updates->dtype)->computes || updates->dtype == DTYPE_BOOL || !updates->rank ||
        updates->rank == MAX_RANK || scatter->inputs[0]->type->rank == MAX_RANK ||
        passed_axis(scatter, 0) >= 0 || size_is_guessed(graph, type_count(graph->arena, updates)) ||
        size_is_guessed(graph, type_count(graph->arena, scatter->inputs[0]->type)))
        return 1;
    double count = count_estimate(scatter->inputs[1]);
    if (count < LONG_REDUCTION || count >= NARROW_ROW * size_estimate(graph, updates->sizes[0]))
        return 1;
    int64_t tables = MOST_TABLES;
    while (tables > 1 &&
           count < (double)(tables * UPDATES_A_PLACE) * count_estimate(scatter->inputs[0]))
        tables /= 2;
    return tables;
}

/* Each run of the updates has a table of its own, and so a thread. What is left over goes last. */
static Value *scatter_into_tables(Node *scatter) {
    int64_t count = count_tables(scatter);
    if (count == 1)
        return NULL;
    Builder place = builder_before(scatter);
    Builder *builder = &place;
    Arena *arena = builder_arena(builder);
    Value *total = scatter->inputs[0];
    Size rows = scatter->inputs[1]->type->sizes[0];
    Size run = size_floordiv(arena, rows, size_constant(count));
    Size whole = size_scale(arena, run, count);
    SizeList runs = stacked_shape(arena, scatter->inputs[1]->type, size_constant(count));
    Size *sizes = COPY_ARRAY(arena, Size, runs.items, runs.count);
    sizes[1] = run;
    runs.items = sizes;
    DType dtype = total->type->dtype;
    Value *inputs[MAX_RANK + 2] = {
        build_broadcast(builder, build_real(builder, dtype, -0.0),
                        stacked_shape(arena, total->type, size_constant(count))),
        NULL, build_iota(builder, runs, 0)};
    for (size_t i = 1; i < scatter->input_count; i++)
        inputs[i + (i > 1)] = build_reshape(
            builder, build_narrow(builder, scatter->inputs[i], 0, size_constant(0), whole), runs);
    Value *tables = build_primitive(builder, PRIM_scatter, inputs, scatter->input_count + 1,
                                    scatter->attributes, scatter->attribute_count);
    for (int64_t i = 0; i < count; i++)
        total =
            build_binary(builder, PRIM_add, total, build_item(builder, tables, size_constant(i)));
    if (size_equal(whole, rows))
        return total;
    inputs[0] = total;
    for (size_t i = 1; i < scatter->input_count; i++)
        inputs[i] = build_narrow(builder, scatter->inputs[i], 0, whole,
                                 size_mod(arena, rows, size_constant(count)));
    return build_like(builder, scatter, inputs);
}

static Value *split_reduction(void *context, Node *node) {
    const Optimizer *optimizer = context;
    if (node->op == PRIM_scatter)
        return scatter_into_tables(node);
    if (node->op != PRIM_reduce)
        return NULL;
    Reduction reduction = {.builder = builder_before(node),
                           .graph = node->graph,
                           .arena = node->graph->arena,
                           .input = node->inputs[0],
                           .result = node->outputs[0],
                           .combine = (Combine)node_int(node, ATTR_combine)};
    SizeList axes = node_sizes(node, ATTR_axes);
    for (size_t i = 0; i < axes.count; i++)
        if (!size_is(reduction.input->type->sizes[axes.items[i].constant], 1))
            reduction.axes |= 1U << axes.items[i].constant;
    if (!reduction.axes)
        return NULL;
    Value *total = share_window_columns(&reduction);
    if (!total)
        total = share_long_reduction(&reduction);
    return total ? total : reduce_by_rows(&reduction, optimizer->options->target);
}

/* Moves a node, and the views of it, down to their one user. The first stage can then join a group
 * that stands later. */
static void postpone(Node *node) {
    const Use *use = node->outputs[0]->uses;
    if (!use || use->next || use->user->block != node->block)
        return;
    Node *user = use->user;
    if (user->op == PRIM_reshape)
        postpone(user);
    node_insert(node, node->block, user);
}

static Value *postpone_second_stage(void *unused, Node *node) {
    (void)unused;
    if (node->op == KERNEL_reduce_chunks)
        postpone(node->outputs[0]->uses->user);
    return NULL;
}

void split_reductions(Optimizer *optimizer) {
    if (rewrite_block(optimizer->graph->body, split_reduction, optimizer))
        rewrite_block(optimizer->graph->body, postpone_second_stage, NULL);
}
