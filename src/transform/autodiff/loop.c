/* The gradient of a Loop: a backward loop that takes the iterations in reverse.
 *
 * The forward body is swept where it stands, so at first the backward body reads its values.
 * residuals.c then supplies those. If the number of iterations depends on data, one copy of the
 * forward loop counts them first, and another stands in for it. */
#include "ir/loop.h"

#include "ir/match.h"
#include "transform/autodiff/sweep.h"

/* Memory is planned for a loop's most iterations only if they are this few. */
enum { MOST_PLANNED_ITERATIONS = 4096 };

Node *repeat_node(const Differentiator *differentiator, const Node *node) {
    const Builder *builder = differentiator->builder;
    return node_clone(node, builder->block, builder->before, differentiator->scratch, &(Map){0});
}

static Size count_iterations(const Differentiator *differentiator, const Node *loop) {
    Builder *builder = differentiator->builder;
    const int64_t *most = match_filled(loop->inputs[0]);
    if (most && *most <= 0)
        return size_constant(0);
    Node *counting = NULL;
    Value *count = build_integer(builder, DTYPE_I64, 0);
    if (is_filled_with(loop->inputs[1], 1) && is_filled_with(loop->blocks[0]->end->inputs[0], 1))
        count = build_binary(builder, PRIM_max, loop->inputs[0], count);
    else
        counting = repeat_node(differentiator, loop);
    if (counting) {
        Builder inside = {.block = counting->blocks[0], .debug = builder->debug};
        Value *done = loop_carry(counting, count, false);
        Value *one = build_integer(&inside, DTYPE_I64, 1);
        loop_set_next(done, build_binary(&inside, PRIM_add, done, one));
        count = loop_result(done);
    }
    Range range = {0, most && *most <= MOST_PLANNED_ITERATIONS ? *most : INT64_MAX};
    Size iterations = graph_add_variable(loop->graph, "iterations", range, false);
    build_bind(builder, count, iterations);
    return iterations;
}

Gradient carry_gradient(const Builder *builder, Node *loop, const Value *forward, Gradient initial,
                        bool may_vanish) {
    bool is_buffer = false;
    for (const Use *use = forward->uses; use; use = use->next)
        is_buffer |= use->user->op == PRIM_Loop ||
                     (use->index == 0 &&
                      (use->user->op == PRIM_update_slice || use->user->op == PRIM_scatter));
    Builder before = builder_before(loop);
    before.tracks_gradients = builder->tracks_gradients;
    /* To apply a guard to a buffer would take a pass over all of it in each iteration. */
    if (is_buffer)
        initial = (Gradient){.value = unguarded(&before, initial)};
    Gradient carried = {.value = loop_carry(loop, value_or_zeros(&before, initial, forward->type),
                                            builder->tracks_gradients)};
    if (!is_buffer && (may_vanish || !is_certain(initial)))
        carried.guard = loop_carry(loop, guard_as_value(&before, initial), false);
    return carried;
}

Gradient pass_on_gradient(Builder *builder, Gradient carried, Gradient next) {
    if (carried.guard)
        loop_set_next(carried.guard, guard_as_value(builder, next));
    else
        next.value = unguarded(builder, next);
    loop_set_next(carried.value, value_or_zeros(builder, next, carried.value->type));
    return (Gradient){loop_result(carried.value),
                      carried.guard ? loop_result(carried.guard) : NULL};
}

/* The values that get a gradient in some iteration. `is_live` gets which carried values do. */
static Map find_live_values(Arena *arena, const Node *loop, const Gradient *seeds, bool *is_live) {
    const Block *body = loop->blocks[0];
    PortVector results = {0};
    Map reached = {0};
    for (;;) {
        size_t count = results.count;
        for (size_t i = 0; i < loop->output_count; i++) {
            if (is_live[i] || !(seeds[i].value || map_get(&reached, body->parameters[i + 1])))
                continue;
            is_live[i] = true;
            PUSH(arena, results, (Port){.value = body->end->inputs[i + 1]});
        }
        if (results.count == count)
            return reached;
        reached = reached_values(arena, body, results);
    }
}

/* The ports of the forward body. Each input has the output of its position for the next iteration.
 */
typedef struct {
    PortVector outputs;
    PortVector inputs;
} Ports;

/* The backward loop carries the gradient of each live carried value, and sums that of each operand
 * that the body uses. */
static Ports carry_gradients(const Differentiator *differentiator, const Node *forward,
                             Node *backward, const Gradient *seeds, PortVector operands) {
    Arena *scratch = differentiator->scratch;
    const Builder *builder = differentiator->builder;
    bool *is_live = NEW_ARRAY(scratch, bool, forward->output_count);
    Map reached = find_live_values(scratch, forward, seeds, is_live);
    Ports ports = {0};
    for (size_t i = 0; i < forward->output_count; i++) {
        Value *parameter = forward->blocks[0]->parameters[i + 1];
        if (!is_live[i])
            continue;
        Gradient carried =
            carry_gradient(builder, backward, parameter, seeds[i], !map_get(&reached, parameter));
        PUSH(scratch, ports.outputs, (Port){loop_next(parameter), carried});
        PUSH(scratch, ports.inputs, (Port){.value = parameter});
    }
    Builder before = builder_before(backward);
    for (size_t i = 0; i < operands.count; i++) {
        Value *operand = operands.items[i].value;
        if (!map_get(&reached, operand))
            continue;
        Value *sum = loop_carry(backward, build_filled(&before, operand->type, 0),
                                builder->tracks_gradients);
        PUSH(scratch, ports.outputs, (Port){operand, {.value = sum}});
        PUSH(scratch, ports.inputs, (Port){.value = operand});
    }
    return ports;
}

static void collect_gradients(const Differentiator *differentiator, const Block *forward,
                              PortVector finals, PortVector operands) {
    for (size_t i = 0; i < operands.count; i++) {
        Sum sum = {0};
        for (size_t j = 0; j < finals.count; j++) {
            const Value *value = finals.items[j].value;
            if ((value_block(value) == forward ? loop_initial(value) : value) ==
                operands.items[i].value)
                sum_add(differentiator, &sum, finals.items[j].gradient);
        }
        operands.items[i].gradient = sum_total(differentiator, &sum);
    }
}

/* A sum that starts as zeros, and gets one term in each of its rows, need not be read. */
static void write_rows_directly(const Value *sum) {
    Node *writer = match_row_writer(sum, &(Rows){0});
    const Node *add = writer ? match_op(writer->inputs[1], PRIM_add) : NULL;
    const Node *old = add ? match_op(add->inputs[0], PRIM_slice) : NULL;
    if (old && old->inputs[0] == sum && is_filled_with(loop_initial(sum), 0) &&
        is_everywhere(old, ATTR_steps, 1) &&
        sizes_equal(node_sizes(old, ATTR_starts), node_sizes(writer, ATTR_starts)))
        node_set_input(writer, 1, add->inputs[1]);
}

void pull_back_loop(const Differentiator *differentiator, Node *node, const Gradient *seeds,
                    PortVector operands) {
    Builder *builder = differentiator->builder;
    Size iterations;
    if (!loop_is_counted(node, &iterations)) {
        iterations = count_iterations(differentiator, node);
        node = repeat_node(differentiator, node);
    }
    Builder inside;
    Node *backward = build_loop(builder, iterations, &inside);
    Ports ports = carry_gradients(differentiator, node, backward, seeds, operands);
    Value *last = build_size(&inside, size_offset(iterations, -1));
    Value *iteration = build_binary(&inside, PRIM_sub, last, inside.block->parameters[0]);
    Size row = bind_counter(&inside, iteration, iterations);
    Node *start = inside.block->last;

    Builder outside = move_builder_into(builder, inside.block);
    sweep_back(differentiator, node->blocks[0], ports.outputs, ports.inputs);
    for (size_t i = 0; i < ports.inputs.count; i++) {
        Gradient *gradient = &ports.inputs.items[i].gradient;
        *gradient = pass_on_gradient(builder, ports.outputs.items[i].gradient, *gradient);
    }
    *builder = outside;
    remove_unused_nodes(inside.block);
    inside.before = start->next;
    supply_residuals(differentiator->scratch, node, iterations, inside, iteration, row);
    for (size_t i = 1; i < inside.block->parameter_count; i++)
        write_rows_directly(inside.block->parameters[i]);
    collect_gradients(differentiator, node->blocks[0], ports.inputs, operands);
}
