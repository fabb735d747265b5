#include "optimize/rows/edges.h"

#include "ir/passes/passes.h"
#include "optimize/fusion/fuse.h"

enum { EDGES_A_NODE = 2 };

/* For writing a byte to memory and reading it back, and as much again for the memory itself. */
static const double byte_cycles = 1.25;

int64_t rows_of(const Edges *edges, const Value *value) {
    Size rows;
    return value->type->rank > 0 &&
                   divide_exactly(edges->arena, value->type->sizes[0], edges->count, &rows) &&
                   size_is_constant(rows)
               ? rows.constant
               : 0;
}

static double edge_elements(const Edges *edges, const Value *value) {
    const Type *type = value->type;
    Size row = size_product(edges->arena, type->sizes + 1, (size_t)type->rank - 1);
    return (double)rows_of(edges, value) * size_estimate(edges->graph, row);
}

double edge_bytes(const Edges *edges, const Value *value) {
    return edge_elements(edges, value) * (double)dtype_size(value->type->dtype);
}

bool keeps_edges_apart(const Edges *edges, const Node *node) {
    if (node->output_count != 1 || node->block_count || !rows_of(edges, node->outputs[0]))
        return false;
    switch (node->op) {
    case PRIM_reshape:
        return rows_of(edges, node->inputs[0]) > 0;
    case PRIM_permute:
        return size_is(node_sizes(node, ATTR_axes).items[0], 0);
    case PRIM_slice:
    case PRIM_update_slice:
        return covers_axis(node, 0);
    case PRIM_pad:
        return size_is(node_sizes(node, ATTR_low).items[0], 0) &&
               size_is(node_sizes(node, ATTR_high).items[0], 0);
    case PRIM_concat:
        return node_int(node, ATTR_axis) != 0;
    case PRIM_reduce:
        return !reduces_axis(node, 0);
    case KERNEL_sparse_product:
        return is_unit(node->inputs[SPARSE_VALUES], 0);
    case PRIM_broadcast:
    case PRIM_gather:
    case PRIM_matmul:
    case KERNEL_materialize:
        return true;
    default:
        return primitive_is(node->op, CLASS_ELEMENTWISE);
    }
}

bool reads_by_edges(const Node *node, size_t input) {
    switch (node->op) {
    case PRIM_broadcast:
        return !is_unit(node->inputs[0], 0);
    case PRIM_gather:
    case PRIM_scatter:
        return input > 0;
    case PRIM_pad:
        return input == 0;
    case PRIM_matmul:
        return input == 0 || node->inputs[1]->type->rank > 2;
    case KERNEL_sparse_product:
        return input < SPARSE_VALUES;
    default:
        return true;
    }
}

double computing_cycles(const Edges *edges, const Node *node) {
    const Value *value = node->outputs[0];
    double vectors = edge_bytes(edges, value) / edges->target->vector_bytes;
    if (node->op == PRIM_matmul) {
        const Type *left = node->inputs[0]->type;
        return vectors * size_estimate(edges->graph, left->sizes[left->rank - 1]) / 2;
    }
    if (node->op == PRIM_reduce || node->op == KERNEL_sparse_product)
        return vectors + edge_bytes(edges, node->inputs[0]) / edges->target->vector_bytes;
    if (is_view_operator(node->op))
        return 0;
    return vectors * (node->op == PRIM_gather ? gather_cost(node)
                                              : operation_cost(node->op, value->type->dtype));
}

double traffic_cycles(const Edges *edges, const Value *value) {
    return byte_cycles * edge_bytes(edges, value);
}

Value *build_on_rows(Builder *builder, const Node *model, Value *const *inputs, Size rows) {
    const Value *value = model->outputs[0];
    builder->debug = model->debug;
    Node *copy = build_node(builder, model->op, inputs, model->input_count);
    Extents shape = extents_of(value);
    shape.sizes[0] = rows;
    for (size_t i = 0; i < model->attribute_count; i++)
        node_set(copy, model->attributes[i].name == ATTR_shape
                           ? attribute_sizes(ATTR_shape, extents_list(&shape))
                           : model->attributes[i]);
    return node_add_output(
        copy, type_tensor(builder_arena(builder), value->type->dtype, shape.rank, shape.sizes));
}

/* A scatter of many rows into few, whose result is not just returned, as an embedding's gradient
 * is. */
static bool gathers_edges(const Node *node) {
    if (node->op != PRIM_scatter || !moves_rows(node) || passed_axis(node, 0) >= 0)
        return false;
    Size nodes = node->inputs[0]->type->sizes[0];
    Size edges = node->inputs[1]->type->sizes[0];
    const Graph *graph = node->graph;
    bool is_used = false;
    for (const Use *use = node->outputs[0]->uses; use; use = use->next)
        is_used |= use->user != graph->body->end;
    if (size_is_guessed(graph, edges) && size_is_guessed(graph, nodes))
        return !size_equal(edges, nodes);
    return is_used && size_estimate(graph, edges) >= EDGES_A_NODE * size_estimate(graph, nodes);
}

bool rewrite_edges(const Optimizer *optimizer, Block *block, EdgeRewrite *rewrite) {
    bool changed = false;
    VECTOR(Size) extents = {0};
    for (const Node *node = block->first; node; node = node->next) {
        for (size_t i = 0; i < node->block_count && primitive_is(node->op, CLASS_CONTROL); i++)
            changed |= rewrite_edges(optimizer, node->blocks[i], rewrite);
        bool is_new = gathers_edges(node);
        for (size_t i = 0; is_new && i < extents.count; i++)
            is_new = !size_equal(extents.items[i], node->inputs[1]->type->sizes[0]);
        if (is_new)
            PUSH(optimizer->scratch, extents, node->inputs[1]->type->sizes[0]);
    }
    for (size_t i = 0; i < extents.count; i++) {
        Edges edges = {optimizer->scratch, optimizer->graph, optimizer->options->target, block,
                       extents.items[i]};
        if (rewrite(&edges)) {
            eliminate_dead_code(optimizer->graph);
            changed = true;
        }
    }
    return changed;
}
