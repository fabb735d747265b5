/* A Hessian as a sum over the nodes that are not linear.
 *
 * Each gives its input x a gradient g. With the node's own seed held fixed, it adds J(x)' J(g) to
 * the Hessian, where J is the Jacobian by the function's inputs. So only a forward sweep is
 * batched, and not also the reverse one, whose matmuls give way to products as wide as the Hessian.
 */
#include "ir/cost.h"
#include "ir/match.h"
#include "transform/autodiff/sweep.h"

/* For each element of such an input and each tangent, in multiply-adds of a large matmul. */
enum { PRODUCT_COST = 2, STORING_COST = 16 };

static bool is_curved(const Node *node, const Map *active) {
    Symbol op = node->op;
    if (op == PRIM_mul || op == PRIM_matmul || op == PRIM_conv)
        return map_get(active, node->inputs[0]) && map_get(active, node->inputs[1]);
    if (op == PRIM_div)
        return map_get(active, node->inputs[1]);
    bool is_piecewise_linear = op == PRIM_max || op == PRIM_min || op == PRIM_abs;
    return !is_linear_primitive(node) && op != PRIM_add && op != PRIM_sub && op != PRIM_neg &&
           !is_piecewise_linear;
}

static double multiply_adds(const Node *node) {
    if (node->op != PRIM_matmul && node->op != PRIM_conv)
        return 0;
    const Type *right = node->inputs[1]->type;
    double depth =
        node->op == PRIM_matmul
            ? size_estimate(node->graph, right->sizes[right->rank - 2])
            : count_estimate(node->inputs[1]) / size_estimate(node->graph, right->sizes[0]);
    return depth * count_estimate(node->outputs[0]);
}

bool plan_curvature(Arena *arena, Value *output, ValueVector inputs, Curvature *curvature) {
    PortVector sources = {0};
    *curvature = (Curvature){0};
    Map *active = &curvature->active;
    double width = 0;
    for (size_t i = 0; i < inputs.count; i++) {
        PUSH(arena, sources, (Port){.value = inputs.items[i]});
        map_put(arena, active, inputs.items[i], output);
        width += count_estimate(inputs.items[i]);
    }
    NodeVector nodes =
        active_nodes(arena, NULL, (PortVector){&(Port){.value = output}, 1, 1}, sources, NULL);
    Map counted = {0};
    double saving = 0;
    for (size_t i = 0; i < nodes.count; i++) {
        Node *node = nodes.items[i];
        if (node->block_count)
            return false;
        for (size_t j = 0; j < node->output_count; j++)
            map_put(arena, active, node->outputs[j], output);
        saving += multiply_adds(node);
        if (!is_curved(node, active))
            continue;
        PUSH(arena, curvature->nodes, node);
        for (size_t j = 0; j < node->input_count; j++) {
            const Value *input = node->inputs[j];
            if (!map_get(active, input) || map_get(&counted, input))
                continue;
            if (dtype_is_half(input->type->dtype))
                return false;
            map_put(arena, &counted, input, input);
            saving -= count_estimate(input) * (PRODUCT_COST * width + STORING_COST);
        }
    }
    return saving > 0;
}

void build_curvature(Arena *arena, DerivativeRules rules, Value *output, Curvature *curvature) {
    NodeVector nodes = curvature->nodes;
    Builder *builder = rules.builder;
    Differentiator differentiator = {.rules = rules, .builder = builder, .scratch = arena};
    ValueVector results = {0};
    for (size_t i = 0; i < nodes.count; i++)
        for (size_t j = 0; j < nodes.items[i]->output_count; j++)
            PUSH(arena, results, nodes.items[i]->outputs[j]);
    Value *one = build_filled(builder, output->type, 1);
    Value **seeds = NEW_ARRAY(arena, Value *, results.count);
    pull_back(rules, &output, &one, 1, results.items, results.count, seeds);
    Map places = {0};
    for (size_t i = 0; i < nodes.count; seeds += nodes.items[i++]->output_count) {
        const Node *node = nodes.items[i];
        size_t held_count = curvature->held.count;
        builder->debug = node->debug;
        for (size_t j = 0; j < node->output_count; j++)
            if (seeds[j])
                PUSH(arena, curvature->held, seeds[j] = build_unary(builder, PRIM_alias, seeds[j]));
        if (held_count == curvature->held.count)
            continue;
        Value **gradients = apply_rule(&differentiator, node, seeds);
        for (size_t j = 0; j < node->input_count; j++) {
            size_t place = (uintptr_t)map_get(&places, node->inputs[j]);
            if (gradients[j] && place) {
                Value **sum = &curvature->gradients.items[place - 1];
                *sum = build_binary(builder, PRIM_add, *sum, gradients[j]);
            } else if (gradients[j] && map_get(&curvature->active, node->inputs[j])) {
                PUSH(arena, curvature->points, node->inputs[j]);
                PUSH(arena, curvature->gradients, gradients[j]);
                map_put(arena, &places, node->inputs[j], (void *)curvature->points.count);
            }
        }
    }
}
