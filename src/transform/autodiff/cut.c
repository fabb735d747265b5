/* Chooses between storing a value for a backward pass and computing it again.
 *
 * The cheapest choice is a minimum cut. Each forward value is two vertices: "needed" and, behind an
 * edge whose capacity is the cost of storing the value, "recomputed". From there one edge goes to
 * the sink with the cost of the arithmetic, and unbounded ones go to the operands. Flow enters at
 * the values that the backward pass reads. */
#include "transform/autodiff/cut.h"

#include <math.h>

#include "ir/cost.h"
#include "ir/match.h"

enum { MOST_REPEATED_TERMS = 8, SHALLOW_DEPTH = 32, BEYOND_CACHES = 1 << 22, SINK = 0 };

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
    const CutValue *values;
    Map by_value;
    const CutValue *user; /* whose operands are being connected */
    Vertex *vertices;
    VECTOR(Edge) edges;
    VECTOR(uint32_t) queue;
    uint32_t search;
} Network;

static uint32_t needed(const Network *network, const CutValue *value) {
    return 2 * (value - network->values) + 1;
}

static uint32_t recomputed(const Network *network, const CutValue *value) {
    return needed(network, value) + 1;
}

static void connect(Network *network, uint32_t from, uint32_t to, double capacity) {
    Vertex *vertices = network->vertices;
    PUSH(network->arena, network->edges, (Edge){to, vertices[from].first_edge, capacity});
    vertices[from].first_edge = network->edges.count - 1;
    PUSH(network->arena, network->edges, (Edge){from, vertices[to].first_edge, 0});
    vertices[to].first_edge = network->edges.count - 1;
}

double bytes_of(const Value *value) {
    return (double)dtype_size(value->type->dtype) * fmax(1, ceil(count_estimate(value)));
}

/* Such as the filters of a graph's edges, from a few basis functions. */
static bool is_tall_and_shallow(const Node *node) {
    return node->op == PRIM_matmul && node->inputs[1]->type->rank == 2 &&
           is_constant_at_most(node->inputs[1]->type->sizes[0], SHALLOW_DEPTH) &&
           bytes_of(node->outputs[0]) >= BEYOND_CACHES;
}

/* The unit is a short binary fraction, so that the flows are exact. */
double work_of(const Node *node) {
    const double cycle = 3.0 / 64;
    if (primitive_is(node->op, CLASS_ELEMENTWISE))
        return operation_cost(node->op, node->outputs[0]->type->dtype) * cycle;
    if (node->op == PRIM_gather)
        return gather_cost(node) * cycle;
    if (is_thin_matmul(node) || is_tall_and_shallow(node)) {
        const Type *left = node->inputs[0]->type;
        return ceil(size_estimate(node->graph, left->sizes[left->rank - 1])) * cycle;
    }
    if (node->op == PRIM_reduce) {
        double terms = ceil(bytes_of(node->inputs[0]) / bytes_of(node->outputs[0]));
        return terms <= MOST_REPEATED_TERMS ? terms * cycle : INFINITY;
    }
    bool is_free = primitive_is(node->op, CLASS_INDEX_MAP) || primitive_is(node->op, CLASS_SOURCE);
    return is_free ? 0 : INFINITY;
}

static void connect_operand(void *context, Value *operand) {
    Network *network = context;
    const CutValue *source = map_get(&network->by_value, operand);
    if (source)
        connect(network, recomputed(network, network->user), needed(network, source), INFINITY);
}

static void add_value(Network *network, const CutValue *value) {
    connect(network, needed(network, value), recomputed(network, value), value->storing);
    network->user = value;
    if (!isinf(value->work))
        node_visit_operands(value->value->node, connect_operand, network);
    connect(network, recomputed(network, value), SINK, value->work);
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

void find_cut(CutValue *values, size_t count) {
    Guard guard;
    Arena *scratch = arena_create_guarded(&guard);
    Network network = {
        .arena = scratch, .values = values, .vertices = NEW_ARRAY(scratch, Vertex, 2 * count + 1)};
    PUSH(scratch, network.edges, (Edge){0});
    PUSH(scratch, network.edges, (Edge){0});
    for (size_t i = 0; i < count; i++)
        map_put(scratch, &network.by_value, values[i].value, &values[i]);
    for (size_t i = 0; i < count; i++)
        add_value(&network, &values[i]);
    for (size_t i = 0; i < count; i++)
        if (values[i].is_read)
            saturate(&network, needed(&network, &values[i]));
    for (size_t i = 0; i < count; i++)
        values[i].is_stored = network.vertices[needed(&network, &values[i])].is_stranded &&
                              !network.vertices[recomputed(&network, &values[i])].is_stranded;
    guard_release(&guard);
}
