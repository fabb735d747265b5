/* The reverse sweep. It finds the nodes that lie on a path from the inputs to the outputs, and
 * applies their rules from the last to the first. Its cost follows those nodes, not the graph. */
#include <stdlib.h>

#include "transform/autodiff/sweep.h"

typedef struct {
    Sum sum;
    bool is_active; /* it depends on an input */
    const Node *listed_for;
} Adjoint;

/* A node that the outputs' gradient can reach. */
typedef struct {
    Node *node;
    ValueVector operands; /* distinct: those that it can pass a gradient to */
    size_t next_operand;
    bool is_ordered;
} ReachedNode;

typedef VECTOR(ReachedNode *) ReachedNodeVector;

typedef struct {
    Arena *arena;
    const Block *scope;
    uint32_t oldest;
    const Map *held;
    Map adjoints;        /* by value, for those reached */
    Map reached_by_node; /* for those reached inside the scope */
    ReachedNodeVector nodes;
    ReachedNode *current;
} Search;

static Adjoint *reach(Search *search, Value *value) {
    Adjoint *adjoint = map_get(&search->adjoints, value);
    if (adjoint)
        return adjoint;
    adjoint = NEW(search->arena, Adjoint);
    map_put(search->arena, &search->adjoints, value, adjoint);
    Node *node = value->node;
    if (node && node->id >= search->oldest && !(search->held && map_get(search->held, value)) &&
        (!search->scope || node->block == search->scope) &&
        !map_get(&search->reached_by_node, node)) {
        ReachedNode *reached = NEW(search->arena, ReachedNode);
        reached->node = node;
        map_put(search->arena, &search->reached_by_node, node, reached);
        PUSH(search->arena, search->nodes, reached);
    }
    return adjoint;
}

static void list_operand(void *context, Value *operand) {
    Search *search = context;
    if (!operand->requires_grad)
        return;
    Adjoint *adjoint = reach(search, operand);
    if (adjoint->listed_for != search->current->node)
        PUSH(search->arena, search->current->operands, operand);
    adjoint->listed_for = search->current->node;
}

/* The position of the first input that may get a gradient. */
static size_t first_operand(const Node *node) {
    if (node->op == PRIM_detach || node->op == PRIM_leaf || node->op == PRIM_bitcast ||
        node->op == PRIM_forest)
        return node->input_count;
    return node->op == PRIM_custom_gradient ? node->output_count : 0;
}

void visit_differentiable(const Node *node, void (*visit)(void *context, Value *operand),
                          void *context) {
    if (node->block_count)
        node_visit_operands(node, visit, context);
    for (size_t i = first_operand(node); !node->block_count && i < node->input_count; i++)
        visit(context, node->inputs[i]);
}

static Search search_from(Search search, PortVector outputs) {
    for (size_t i = 0; i < outputs.count; i++)
        if (outputs.items[i].value->requires_grad)
            reach(&search, outputs.items[i].value);
    for (size_t i = 0; i < search.nodes.count; i++) {
        search.current = search.nodes.items[i];
        visit_differentiable(search.current->node, list_operand, &search);
    }
    return search;
}

Map reached_values(Arena *arena, const Block *scope, PortVector outputs) {
    return search_from((Search){.arena = arena, .scope = scope}, outputs).adjoints;
}

static int compare_ages(const void *first, const void *second) {
    uint32_t a = (*(ReachedNode *const *)first)->node->id;
    uint32_t b = (*(ReachedNode *const *)second)->node->id;
    return (a > b) - (a < b);
}

/* Operands first, and otherwise as the nodes were made, so that the backward pass mirrors the
 * forward one and frees values in turn. */
static ReachedNodeVector order_nodes(Search *search) {
    ReachedNodeVector order = {0};
    ReachedNodeVector stack = {0};
    if (search->nodes.count)
        qsort((void *)search->nodes.items, search->nodes.count, sizeof(ReachedNode *),
              compare_ages);
    for (size_t i = 0; i < search->nodes.count; i++) {
        PUSH(search->arena, stack, search->nodes.items[i]);
        while (stack.count) {
            ReachedNode *reached = stack.items[stack.count - 1];
            if (reached->next_operand < reached->operands.count) {
                const Node *source = reached->operands.items[reached->next_operand++]->node;
                ReachedNode *earlier = source ? map_get(&search->reached_by_node, source) : NULL;
                if (earlier)
                    PUSH(search->arena, stack, earlier);
                continue;
            }
            if (!reached->is_ordered)
                PUSH(search->arena, order, reached);
            reached->is_ordered = true;
            stack.count--;
        }
    }
    return order;
}

static Adjoint *active_adjoint(const Search *search, const Value *value) {
    Adjoint *adjoint = map_get(&search->adjoints, value);
    return adjoint && adjoint->is_active ? adjoint : NULL;
}

static void activate(const Search *search, const Value *value) {
    Adjoint *adjoint = map_get(&search->adjoints, value);
    if (adjoint)
        adjoint->is_active = true;
}

/* Keeps only the operands that depend on an input. */
static void keep_active_operands(const Search *search, ReachedNode *reached) {
    size_t count = 0;
    for (size_t i = 0; i < reached->operands.count; i++)
        if (active_adjoint(search, reached->operands.items[i]))
            reached->operands.items[count++] = reached->operands.items[i];
    reached->operands.count = count;
    for (size_t i = 0; count && i < reached->node->output_count; i++)
        activate(search, reached->node->outputs[i]);
}

/* The nodes in order. Those that do not depend on an input have no operands left. */
static ReachedNodeVector find_active(Search *search, PortVector inputs) {
    ReachedNodeVector order = order_nodes(search);
    for (size_t i = 0; i < inputs.count; i++)
        activate(search, inputs.items[i].value);
    for (size_t i = 0; i < order.count; i++)
        keep_active_operands(search, order.items[i]);
    return order;
}

NodeVector active_nodes(Arena *arena, const Block *scope, PortVector outputs, PortVector inputs,
                        const Map *held) {
    Search search = search_from((Search){.arena = arena, .scope = scope, .held = held}, outputs);
    ReachedNodeVector order = find_active(&search, inputs);
    NodeVector nodes = {0};
    for (size_t i = 0; i < order.count; i++)
        if (order.items[i]->operands.count)
            PUSH(arena, nodes, order.items[i]->node);
    return nodes;
}

static void pull_back_control(const Differentiator *differentiator, const Search *search,
                              const ReachedNode *reached, const Gradient *seeds) {
    PortVector operands = {0};
    for (size_t i = 0; i < reached->operands.count; i++) {
        Port port = {.value = reached->operands.items[i]};
        Sum *sum = &active_adjoint(search, port.value)->sum;
        if (reached->node->op == PRIM_If && is_certain(sum->dense)) {
            port.gradient = sum->dense;
            sum->dense = (Gradient){0};
        }
        PUSH(search->arena, operands, port);
    }
    if (reached->node->op == PRIM_If)
        pull_back_if(differentiator, reached->node, seeds, operands);
    else
        pull_back_loop(differentiator, reached->node, seeds, operands);
    for (size_t i = 0; i < operands.count; i++)
        sum_add(differentiator, &active_adjoint(search, operands.items[i].value)->sum,
                operands.items[i].gradient);
}

static void pull_back_primitive(const Differentiator *differentiator, const Search *search,
                                const Node *node, const Gradient *seeds) {
    Value **values = NEW_ARRAY(search->arena, Value *, node->output_count);
    Value *guard = node->output_count == 1 ? seeds[0].guard : NULL;
    for (size_t i = 0; i < node->output_count; i++)
        values[i] = guard ? seeds[i].value : unguarded(differentiator->builder, seeds[i]);
    Value **contributions = apply_rule(differentiator, node, values);
    for (size_t i = first_operand(node); i < node->input_count; i++) {
        const Value *input = node->inputs[i];
        Adjoint *adjoint = input->requires_grad ? active_adjoint(search, input) : NULL;
        if (adjoint)
            sum_add(differentiator, &adjoint->sum, (Gradient){contributions[i], guard});
    }
}

static void pull_back_node(const Differentiator *differentiator, const Search *search,
                           const ReachedNode *reached) {
    const Node *node = reached->node;
    Gradient *seeds = NEW_ARRAY(search->arena, Gradient, node->output_count);
    bool has_seed = false;
    differentiator->builder->debug = node->debug;
    for (size_t i = 0; i < node->output_count; i++) {
        Adjoint *adjoint = active_adjoint(search, node->outputs[i]);
        if (adjoint)
            seeds[i] = sum_total(differentiator, &adjoint->sum);
        has_seed |= seeds[i].value != NULL;
    }
    if (has_seed && node->block_count)
        pull_back_control(differentiator, search, reached, seeds);
    else if (has_seed)
        pull_back_primitive(differentiator, search, node, seeds);
}

void sweep_back(const Differentiator *differentiator, const Block *scope, PortVector outputs,
                PortVector inputs) {
    Search search = search_from((Search){.arena = differentiator->scratch,
                                         .scope = scope,
                                         .oldest = differentiator->oldest},
                                outputs);
    ReachedNodeVector order = find_active(&search, inputs);
    for (size_t i = 0; i < outputs.count; i++) {
        Adjoint *adjoint = active_adjoint(&search, outputs.items[i].value);
        if (adjoint)
            sum_add(differentiator, &adjoint->sum, outputs.items[i].gradient);
    }
    const DebugInfo *debug = differentiator->builder->debug;
    for (size_t i = order.count; i-- > 0;)
        if (order.items[i]->operands.count)
            pull_back_node(differentiator, &search, order.items[i]);
    differentiator->builder->debug = debug;
    for (size_t i = 0; i < inputs.count; i++) {
        Adjoint *adjoint = active_adjoint(&search, inputs.items[i].value);
        inputs.items[i].gradient =
            adjoint ? sum_total(differentiator, &adjoint->sum) : (Gradient){0};
    }
}

void pull_back(DerivativeRules rules, Value *const *outputs, Value *const *seeds,
               size_t output_count, Value *const *inputs, size_t input_count, Value **gradients) {
    Guard guard;
    Arena *scratch = arena_create_guarded(&guard);
    Differentiator differentiator = {rules, rules.builder, scratch, 0};
    PortVector from = {0};
    PortVector to = {0};
    for (size_t i = 0; i < output_count; i++)
        if (seeds[i])
            PUSH(scratch, from, (Port){outputs[i], {.value = seeds[i]}});
    for (size_t i = 0; i < input_count; i++)
        PUSH(scratch, to, (Port){.value = inputs[i]});
    sweep_back(&differentiator, NULL, from, to);
    for (size_t i = 0; i < to.count; i++)
        gradients[i] = unguarded(differentiator.builder, to.items[i].gradient);
    guard_release(&guard);
}
