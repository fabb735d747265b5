/* Chooses which values the forward pass keeps for the backward pass.
 *
 * The cheapest choice is a minimum cut. Each forward value is two vertices: "needed" and, behind an
 * edge whose capacity is the cost of storing the value, "recomputed". From there one edge goes to
 * the sink with the cost of the arithmetic, and unbounded ones go to the operands. Flow enters at
 * the values that the backward pass reads. Costs are in bytes of memory traffic. */

#include <math.h>

#include "ir/cost.h"
#include "ir/passes/fold_constants.h"
#include "transform/autodiff/differentiate.h"

enum { MOST_REPEATED_TERMS = 8, SINK = 0 };

/* Edges come in pairs, so the reverse of edge i is edge i ^ 1. Edge 0 is none. */
typedef struct {
    uint32_t to;
    uint32_t next;
    double room;
} Edge;

typedef struct {
    uint32_t first_edge;
    uint32_t arrival; /* the edge by which the latest search came */
    uint32_t search;
    bool is_stranded; /* it can reach the sink no more, so it is on the backward side of the cut */
} Vertex;

typedef struct {
    Arena *arena;
    uint32_t forward_node_count;
    Constancy constancy;
    bool *is_read;   /* by value: the backward pass uses it */
    bool *is_stored; /* by value: a backward contraction reads it from memory in any case */
    Vertex *vertices;
    VECTOR(Edge) edges;
    VECTOR(uint32_t) queue;
    uint32_t search;
} Network;

static uint32_t needed(const Value *value) {
    return 2 * value->id + 1;
}

static uint32_t recomputed(const Value *value) {
    return 2 * value->id + 2;
}

static void connect(Network *network, uint32_t from, uint32_t to, double capacity) {
    Vertex *vertices = network->vertices;
    PUSH(network->arena, network->edges, (Edge){to, vertices[from].first_edge, capacity});
    vertices[from].first_edge = network->edges.count - 1;
    PUSH(network->arena, network->edges, (Edge){from, vertices[to].first_edge, 0});
    vertices[to].first_edge = network->edges.count - 1;
}

static double bytes_of(const Value *value) {
    return (double)dtype_size(value->type->dtype) * fmax(1, ceil(count_estimate(value)));
}

/* For each byte of the result. The unit is a short binary fraction, so that the flows are exact. */
static double work_of(const Node *node) {
    const double cycle = 3.0 / 64;
    if (primitive_is(node->op, CLASS_ELEMENTWISE))
        return operation_cost(node->op, node->outputs[0]->type->dtype) * cycle;
    if (node->op == PRIM_gather)
        return gather_cost(node) * cycle;
    if (node->op == PRIM_reduce) {
        double terms = ceil(bytes_of(node->inputs[0]) / bytes_of(node->outputs[0]));
        return terms <= MOST_REPEATED_TERMS ? terms * cycle : INFINITY;
    }
    bool is_free = primitive_is(node->op, CLASS_INDEX_MAP) || primitive_is(node->op, CLASS_SOURCE);
    return is_free ? 0 : INFINITY;
}

static bool is_forward(const Network *network, const Value *value) {
    return value->node && value->node->id < network->forward_node_count;
}

static void note_read(void *context, Value *operand) {
    Network *network = context;
    network->is_read[operand->id] = is_forward(network, operand);
}

static void note_stored(Network *network, const Node *contraction) {
    for (size_t i = 0; i < contraction->input_count; i++) {
        const Value *value = contraction->inputs[i];
        while (primitive_is(value_op(value), CLASS_INDEX_MAP) && value_op(value) != PRIM_concat)
            value = value->node->inputs[0];
        network->is_stored[value->id] = true;
    }
}

static void add_value(Network *network, Value *value) {
    if (is_constant_expression(&network->constancy, value))
        return;
    const Node *node = value->node;
    double bytes = bytes_of(value);
    double work = network->is_stored[value->id] ? INFINITY : work_of(node);
    connect(network, needed(value), recomputed(value), 2 * bytes);
    for (size_t i = 0; !isinf(work) && i < node->input_count; i++)
        connect(network, recomputed(value), needed(node->inputs[i]), INFINITY);
    connect(network, recomputed(value), SINK, work * bytes);
}

/* Breadth first. If it fails, the queue holds all that it has reached. */
static bool find_path(Network *network, uint32_t root) {
    network->queue.count = 0;
    network->vertices[root].search = ++network->search;
    PUSH(network->arena, network->queue, root);
    for (size_t i = 0; i < network->queue.count; i++) {
        uint32_t index = network->vertices[network->queue.items[i]].first_edge;
        for (; index; index = network->edges.items[index].next) {
            const Edge *edge = &network->edges.items[index];
            Vertex *next = &network->vertices[edge->to];
            if (edge->room <= 0 || next->search == network->search || next->is_stranded)
                continue;
            next->search = network->search;
            next->arrival = index;
            if (edge->to == SINK)
                return true;
            PUSH(network->arena, network->queue, edge->to);
        }
    }
    return false;
}

static void saturate(Network *network, uint32_t root) {
    Edge *edges = network->edges.items;
    const Vertex *vertices = network->vertices;
    if (vertices[root].is_stranded)
        return;
    while (find_path(network, root)) {
        double flow = INFINITY;
        for (uint32_t at = SINK; at != root; at = edges[vertices[at].arrival ^ 1].to)
            flow = fmin(flow, edges[vertices[at].arrival].room);
        for (uint32_t at = SINK; at != root; at = edges[vertices[at].arrival ^ 1].to) {
            edges[vertices[at].arrival].room -= flow;
            edges[vertices[at].arrival ^ 1].room += flow;
        }
    }
    for (size_t i = 0; i < network->queue.count; i++)
        network->vertices[network->queue.items[i]].is_stranded = true;
}

/* The results of convolutions, and what follows from them with the batch and channels in place. */
static bool *find_images(Arena *arena, const Graph *graph, ValueVector values) {
    bool *is_image = NEW_ARRAY(arena, bool, graph->value_count);
    for (size_t i = 0; i < values.count; i++) {
        const Value *value = values.items[i];
        const Node *node = value->node;
        is_image[value->id] = node->op == PRIM_conv;
        if (value->type->rank < 3 || node->op == PRIM_matmul || node->op == PRIM_permute)
            continue;
        for (size_t j = 0; j < node->input_count; j++) {
            const Value *input = node->inputs[j];
            is_image[value->id] |= is_image[input->id] &&
                                   size_equal(input->type->sizes[0], value->type->sizes[0]) &&
                                   (node->op == PRIM_concat ||
                                    size_equal(input->type->sizes[1], value->type->sizes[1]));
        }
    }
    return is_image;
}

CaptureVector choose_captures(Arena *arena, const Graph *joint, uint32_t forward_node_count) {
    Guard guard;
    Arena *scratch = arena_create_guarded(&guard);
    Network network = {
        .arena = scratch,
        .forward_node_count = forward_node_count,
        .constancy = {.arena = scratch},
        .is_read = NEW_ARRAY(scratch, bool, joint->value_count),
        .is_stored = NEW_ARRAY(scratch, bool, joint->value_count),
        .vertices = NEW_ARRAY(scratch, Vertex, 2 * (size_t)joint->value_count + 1),
    };
    PUSH(scratch, network.edges, (Edge){0});
    PUSH(scratch, network.edges, (Edge){0});
    ValueVector values = {0};
    node_visit_operands(joint->body->end, note_read, &network);
    for (const Node *node = joint->body->first; node; node = node->next) {
        for (size_t i = 0; node->id < forward_node_count && i < node->output_count; i++)
            PUSH(scratch, values, node->outputs[i]);
        if (node->id >= forward_node_count)
            node_visit_operands(node, note_read, &network);
        if (node->id >= forward_node_count && primitive_is(node->op, CLASS_CONTRACTION))
            note_stored(&network, node);
    }
    for (size_t i = 0; i < values.count; i++)
        add_value(&network, values.items[i]);
    for (size_t i = 0; i < values.count; i++)
        if (network.is_read[values.items[i]->id])
            saturate(&network, needed(values.items[i]));
    const bool *is_image = find_images(scratch, joint, values);
    CaptureVector captures = {0};
    for (size_t i = 0; i < values.count; i++) {
        Value *value = values.items[i];
        if (network.vertices[needed(value)].is_stranded &&
            !network.vertices[recomputed(value)].is_stranded &&
            !is_constant_expression(&network.constancy, value))
            PUSH(arena, captures, (Capture){value->id, is_image[value->id]});
    }
    guard_release(&guard);
    return captures;
}
