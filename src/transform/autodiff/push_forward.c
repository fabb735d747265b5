/* The forward sweep, which gives each value between the inputs and the outputs a tangent.
 *
 * It needs no rules of its own. A linear primitive is applied to the tangents. An elementwise one
 * has a diagonal Jacobian, so its reverse rule serves in both directions. For any other, the
 * reverse rule is linear in its seeds, and its own gradient by those is the tangent.
 *
 * A branch or a loop is emitted again, with the tangents beside its values. So the tangent of a
 * loop needs no memory of earlier iterations. */
#include "ir/loop.h"
#include "transform/autodiff/sweep.h"

typedef struct {
    const Differentiator *differentiator;
    Builder *builder;
    Arena *arena;
    Map tangents;
} Pusher;

static void sweep_forward(const Differentiator *differentiator, const Block *scope,
                          PortVector inputs, PortVector outputs, const Map *held);

static Gradient tangent_of(const Pusher *pusher, const Value *value) {
    const Gradient *tangent = value->requires_grad ? map_get(&pusher->tangents, value) : NULL;
    return tangent ? *tangent : (Gradient){0};
}

static void set_tangent(Pusher *pusher, const Value *value, Gradient tangent) {
    if (tangent.value)
        map_put(pusher->arena, &pusher->tangents, value,
                COPY_ARRAY(pusher->arena, Gradient, &tangent, 1));
}

bool is_linear_primitive(const Node *node) {
    Symbol op = node->op;
    if (op == PRIM_reduce || op == PRIM_scan || op == PRIM_scatter)
        return node_int(node, ATTR_combine) == COMBINE_SUM ||
               node_int(node, ATTR_combine) == COMBINE_REPLACE;
    return primitive_is(op, CLASS_INDEX_MAP) || primitive_is(op, CLASS_INDEXED) ||
           op == PRIM_select || op == PRIM_cast || op == PRIM_alias || op == PRIM_fft;
}

static Gradient push_linear(const Pusher *pusher, const Node *node) {
    Builder *builder = pusher->builder;
    Value **inputs = COPY_ARRAY(pusher->arena, Value *, node->inputs, node->input_count);
    Value *guard = NULL;
    bool has_any = false;
    bool has_certain = false;
    for (size_t i = 0; i < node->input_count; i++) {
        Gradient tangent = tangent_of(pusher, inputs[i]);
        has_any |= tangent.value != NULL;
        has_certain |= is_certain(tangent);
        if (tangent.guard)
            guard =
                guard ? build_binary(builder, PRIM_bit_or, guard, tangent.guard) : tangent.guard;
        if (dtype_is_float(inputs[i]->type->dtype))
            inputs[i] = tangent.value ? unguarded(builder, tangent)
                                      : build_filled(builder, inputs[i]->type, 0);
    }
    if (!has_any)
        return (Gradient){0};
    return (Gradient){build_like(builder, node, inputs), has_certain ? NULL : guard};
}

/* The sum of what the tangent of each input adds. */
static Gradient push_each_input(const Pusher *pusher, const Node *node) {
    Sum sum = {0};
    for (size_t i = 0; i < node->input_count; i++) {
        Gradient term = tangent_of(pusher, node->inputs[i]);
        if (!term.value)
            continue;
        if (primitive_is(node->op, CLASS_CONTRACTION)) {
            Value *inputs[] = {node->inputs[0], node->inputs[1]};
            inputs[i] = term.value;
            term.value = build_like(pusher->builder, node, inputs);
        } else {
            term.value = apply_rule(pusher->differentiator, node, &term.value)[i];
        }
        sum_add(pusher->differentiator, &sum, term);
    }
    return sum_total(pusher->differentiator, &sum);
}

static void push_by_transposing(Pusher *pusher, const Node *node) {
    Builder *builder = pusher->builder;
    Differentiator differentiator = *pusher->differentiator;
    differentiator.oldest = node->graph->node_count;
    Value **seeds = NEW_ARRAY(pusher->arena, Value *, node->output_count);
    PortVector sources = {0};
    for (size_t i = 0; i < node->output_count; i++) {
        if (!node->outputs[i]->requires_grad)
            continue;
        seeds[i] =
            build_unary(builder, PRIM_leaf, build_filled(builder, node->outputs[i]->type, 0));
        PUSH(pusher->arena, sources, (Port){.value = seeds[i]});
    }
    bool tracks = builder->tracks_gradients;
    builder->tracks_gradients = true;
    Value **contributions = apply_rule(&differentiator, node, seeds);
    builder->tracks_gradients = tracks;
    PortVector weighted = {0};
    for (size_t i = 0; i < node->input_count; i++) {
        Gradient tangent = tangent_of(pusher, node->inputs[i]);
        if (contributions[i] && tangent.value)
            PUSH(pusher->arena, weighted, (Port){contributions[i], tangent});
    }
    sweep_back(&differentiator, NULL, weighted, sources);
    for (size_t i = 0, next = 0; i < node->output_count; i++)
        if (seeds[i])
            set_tangent(pusher, node->outputs[i], sources.items[next++].gradient);
}

typedef struct {
    const Pusher *pusher;
    PortVector ports;
} Operands;

static void list_operand(void *context, Value *operand) {
    Operands *operands = context;
    Gradient tangent = tangent_of(operands->pusher, operand);
    if (tangent.value)
        PUSH(operands->pusher->arena, operands->ports, (Port){operand, tangent});
}

static PortVector operands_with_tangents(const Pusher *pusher, const Node *node) {
    Operands operands = {.pusher = pusher};
    node_visit_operands(node, list_operand, &operands);
    return operands.ports;
}

/* The tangents of the block's first `count` results from `first` on. */
static Port *push_through_block(const Pusher *pusher, Block *block, PortVector inputs, size_t first,
                                size_t count) {
    PortVector outputs = {NEW_ARRAY(pusher->arena, Port, count), count, count};
    for (size_t i = 0; i < count; i++)
        outputs.items[i].value = block->end->inputs[first + i];
    Builder outside = move_builder_into(pusher->builder, block);
    sweep_forward(pusher->differentiator, block, inputs, outputs, NULL);
    *pusher->builder = outside;
    return outputs.items;
}

static void push_if(Pusher *pusher, const Node *node) {
    PortVector operands = operands_with_tangents(pusher, node);
    Node *branch = repeat_node(pusher->differentiator, node);
    const Port *sides[2];
    for (int side = 0; side < 2; side++)
        sides[side] =
            push_through_block(pusher, branch->blocks[side], operands, 0, node->output_count);
    for (size_t i = 0; i < node->output_count; i++) {
        Gradient found[] = {sides[0][i].gradient, sides[1][i].gradient};
        set_tangent(pusher, node->outputs[i],
                    merge_branches(pusher->builder, branch, found, node->outputs[i]->type));
    }
}

/* Which carried values have a tangent in some iteration. */
static bool *find_active_carried(const Pusher *pusher, const Node *loop, PortVector inputs) {
    Arena *arena = pusher->arena;
    const Block *body = loop->blocks[0];
    bool *is_active = NEW_ARRAY(arena, bool, loop->output_count);
    PortVector results = {0};
    for (size_t i = 0; i < loop->output_count; i++)
        PUSH(arena, results, (Port){.value = body->end->inputs[i + 1]});
    for (size_t known = 0; known < inputs.count;) {
        known = inputs.count;
        Map active = {0};
        NodeVector nodes = active_nodes(arena, body, results, inputs, NULL);
        for (size_t i = 0; i < nodes.count; i++)
            for (size_t j = 0; j < nodes.items[i]->output_count; j++)
                map_put(arena, &active, nodes.items[i]->outputs[j], body);
        for (size_t i = 0; i < inputs.count; i++)
            map_put(arena, &active, inputs.items[i].value, body);
        for (size_t i = 0; i < loop->output_count; i++) {
            Value *parameter = body->parameters[i + 1];
            if (is_active[i] || !dtype_is_float(parameter->type->dtype) ||
                !(map_get(&active, loop_initial(parameter)) ||
                  map_get(&active, loop_next(parameter))))
                continue;
            is_active[i] = true;
            PUSH(arena, inputs, (Port){.value = parameter});
        }
    }
    return is_active;
}

static void push_loop(Pusher *pusher, const Node *node) {
    Builder *builder = pusher->builder;
    size_t count = node->output_count;
    const bool *is_active = find_active_carried(pusher, node, operands_with_tangents(pusher, node));
    PortVector inputs = operands_with_tangents(pusher, node);
    Node *loop = repeat_node(pusher->differentiator, node);
    Block *body = loop->blocks[0];
    Gradient *carried = NEW_ARRAY(pusher->arena, Gradient, count);
    for (size_t i = 0; i < count; i++) {
        if (!is_active[i])
            continue;
        Value *parameter = body->parameters[i + 1];
        carried[i] = carry_gradient(builder, loop, parameter,
                                    tangent_of(pusher, loop_initial(parameter)), false);
        PUSH(pusher->arena, inputs, (Port){parameter, carried[i]});
    }
    const Port *next = push_through_block(pusher, body, inputs, 1, count);
    Builder outside = move_builder_into(builder, body);
    for (size_t i = 0; i < count; i++)
        if (is_active[i])
            set_tangent(pusher, node->outputs[i],
                        pass_on_gradient(builder, carried[i], next[i].gradient));
    *builder = outside;
}

static void push_node(Pusher *pusher, const Node *node) {
    pusher->builder->debug = node->debug;
    if (node->op == PRIM_If)
        push_if(pusher, node);
    else if (node->op == PRIM_Loop)
        push_loop(pusher, node);
    else if (is_linear_primitive(node))
        set_tangent(pusher, node->outputs[0], push_linear(pusher, node));
    else if (primitive_is(node->op, CLASS_ELEMENTWISE) || primitive_is(node->op, CLASS_CONTRACTION))
        set_tangent(pusher, node->outputs[0], push_each_input(pusher, node));
    else
        push_by_transposing(pusher, node);
}

static void sweep_forward(const Differentiator *differentiator, const Block *scope,
                          PortVector inputs, PortVector outputs, const Map *held) {
    Pusher pusher = {differentiator, differentiator->builder, differentiator->scratch, {0}};
    const DebugInfo *debug = pusher.builder->debug;
    for (size_t i = 0; i < inputs.count; i++)
        set_tangent(&pusher, inputs.items[i].value, inputs.items[i].gradient);
    NodeVector nodes = active_nodes(pusher.arena, scope, outputs, inputs, held);
    for (size_t i = 0; i < nodes.count; i++)
        push_node(&pusher, nodes.items[i]);
    pusher.builder->debug = debug;
    for (size_t i = 0; i < outputs.count; i++)
        outputs.items[i].gradient = tangent_of(&pusher, outputs.items[i].value);
}

void push_forward(DerivativeRules rules, ValueVector inputs, Value *const *tangents,
                  ValueVector outputs, ValueVector held, Value **results) {
    Guard guard;
    Arena *scratch = arena_create_guarded(&guard);
    Differentiator differentiator = {rules, rules.builder, scratch, 0};
    PortVector from = {0};
    PortVector to = {0};
    Map is_held = {0};
    for (size_t i = 0; i < inputs.count; i++)
        PUSH(scratch, from, (Port){inputs.items[i], {.value = tangents[i]}});
    for (size_t i = 0; i < outputs.count; i++)
        PUSH(scratch, to, (Port){.value = outputs.items[i]});
    for (size_t i = 0; i < held.count; i++)
        map_put(scratch, &is_held, held.items[i], held.items[i]);
    sweep_forward(&differentiator, NULL, from, to, &is_held);
    for (size_t i = 0; i < outputs.count; i++)
        results[i] = unguarded(rules.builder, to.items[i].gradient);
    guard_release(&guard);
}
