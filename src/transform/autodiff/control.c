/* Gradients of If and Loop. The values inside a block cannot be seen from outside it, so each
 * backward block repeats its forward one and then sweeps the copy.
 *
 * A backward loop takes the iterations in reverse. It reads the carried values of each iteration
 * from stacks, which a copy of the forward loop fills; only those that it reads get a stack. If the
 * number of iterations depends on data, another copy counts them first. */
#include "ir/match.h"
#include "transform/autodiff/sweep.h"

/* Memory is planned for a loop's most iterations only if they are this few. */
enum { MOST_PLANNED_ITERATIONS = 4096 };

/* Moves the builder into a new block, and returns it as it was. */
static Builder enter_block(Builder *builder, Block *block, Node *before) {
    Builder outside = *builder;
    builder->block = block;
    builder->before = before;
    builder->shared = NULL; /* these blocks are edited as well as extended */
    return outside;
}

static Value *copy_of(const Map *copies, Value *value) {
    Value *copy = map_get(copies, value);
    return copy ? copy : value;
}

static void repeat_block(Arena *arena, const Block *block, Block *destination, Map *copies) {
    for (const Node *node = block->first; node; node = node->next)
        node_clone(node, destination, NULL, arena, copies);
}

static void remove_unused_nodes(Block *block) {
    for (Node *node = block->last, *previous; node; node = previous) {
        previous = node->previous;
        if (node->output_count && !node_has_uses(node))
            node_destroy(node);
    }
}

static Value *value_or_zeros(Builder *builder, Gradient gradient, const Type *type) {
    return gradient.value ? gradient.value : build_filled(builder, type, 0);
}

static Value *guard_as_value(Builder *builder, Gradient gradient) {
    return gradient.guard ? gradient.guard
                          : build_integer(builder, DTYPE_BOOL, gradient.value != NULL);
}

static bool is_certain(Gradient gradient) {
    return gradient.value && !gradient.guard;
}

static void flag_gradient(const Builder *builder, Value *value) {
    value->requires_grad = builder->tracks_gradients && dtype_is_float(value->type->dtype);
}

static PortVector pull_back_branch(const Differentiator *differentiator, const Block *forward,
                                   Block *backward, const Gradient *seeds, PortVector operands) {
    Arena *scratch = differentiator->scratch;
    Map copies = {0};
    repeat_block(scratch, forward, backward, &copies);
    PortVector outputs = {0};
    for (size_t i = 0; i < forward->end->input_count; i++)
        if (seeds[i].value)
            PUSH(scratch, outputs, (Port){copy_of(&copies, forward->end->inputs[i]), seeds[i]});
    operands.items = COPY_ARRAY(scratch, Port, operands.items, operands.count);
    Builder outside = enter_block(differentiator->builder, backward, NULL);
    sweep_back(differentiator, backward, outputs, operands);
    *differentiator->builder = outside;
    return operands;
}

/* Gives the gradient, or else its guard, that each of the two branches has found. */
static Value *merge_branches(const Builder *outside, Node *branch, const Gradient *found,
                             const Type *type) {
    for (int side = 0; side < 2; side++) {
        Builder builder = {.block = branch->blocks[side], .debug = outside->debug};
        block_add_result(builder.block, type ? value_or_zeros(&builder, found[side], type)
                                             : guard_as_value(&builder, found[side]));
    }
    Value *merged = node_add_output(branch, type ? type : branch->inputs[0]->type);
    flag_gradient(outside, merged);
    return merged;
}

void pull_back_if(const Differentiator *differentiator, const Node *node, const Gradient *seeds,
                  PortVector operands) {
    Builder *builder = differentiator->builder;
    Node *branch = build_node(builder, PRIM_If, node->inputs, 1);
    PortVector sides[2];
    for (int side = 0; side < 2; side++)
        sides[side] = pull_back_branch(differentiator, node->blocks[side], node_add_block(branch),
                                       seeds, operands);
    for (size_t i = 0; i < operands.count; i++) {
        Gradient found[] = {sides[0].items[i].gradient, sides[1].items[i].gradient};
        Port *operand = &operands.items[i];
        if (!found[0].value && !found[1].value)
            continue;
        operand->gradient.value = merge_branches(builder, branch, found, operand->value->type);
        if (!is_certain(found[0]) || !is_certain(found[1]))
            operand->gradient.guard = merge_branches(builder, branch, found, NULL);
    }
    remove_unused_nodes(branch->blocks[0]);
    remove_unused_nodes(branch->blocks[1]);
}

/* Adds a carried value, whose next value is still to be given, and returns its parameter. */
static Value *carry(const Builder *builder, Node *loop, Value *initial) {
    node_add_input(loop, initial);
    flag_gradient(builder, node_add_output(loop, initial->type));
    Value *parameter = block_add_parameter(loop->blocks[0], initial->type);
    flag_gradient(builder, parameter);
    return parameter;
}

static Value *final_value(const Value *parameter) {
    return parameter->block->owner->outputs[parameter->index - 1];
}

static Node *repeat_loop(const Differentiator *differentiator, const Node *loop) {
    const Builder *builder = differentiator->builder;
    return node_clone(loop, builder->block, builder->before, differentiator->scratch, &(Map){0});
}

static Size bind_new_variable(Builder *builder, Value *value, const char *name, int64_t most) {
    Size variable = graph_add_variable(builder->block->graph, name, (Range){0, most}, false);
    build_bind(builder, value, variable);
    return variable;
}

static Size count_iterations(const Differentiator *differentiator, const Node *loop) {
    Builder *builder = differentiator->builder;
    const int64_t *most = match_filled(loop->inputs[0]);
    bool is_counted =
        is_filled_with(loop->inputs[1], 1) && is_filled_with(loop->blocks[0]->end->inputs[0], 1);
    if (most && (is_counted || *most <= 0))
        return size_constant(*most > 0 ? *most : 0);
    if (is_counted && match_op(loop->inputs[0], PRIM_size_value))
        return size_max(builder_arena(builder), node_size(loop->inputs[0]->node, ATTR_value),
                        size_constant(0));
    Value *zero = build_integer(builder, DTYPE_I64, 0);
    if (is_counted)
        return bind_new_variable(builder, build_binary(builder, PRIM_max, loop->inputs[0], zero),
                                 "iterations", INT64_MAX);
    Node *counting = repeat_loop(differentiator, loop);
    Value *count = carry(builder, counting, zero);
    Builder inside = {.block = counting->blocks[0], .debug = builder->debug};
    block_add_result(inside.block,
                     build_binary(&inside, PRIM_add, count, build_integer(&inside, DTYPE_I64, 1)));
    return bind_new_variable(builder, final_value(count), "iterations",
                             most && *most <= MOST_PLANNED_ITERATIONS ? *most : INT64_MAX);
}

static Size bind_iteration(Builder *builder, Value *iteration, Size iterations) {
    int64_t most = size_range(iterations).max;
    if (most != INT64_MAX && most > 0)
        most--;
    return bind_new_variable(builder, iteration, "iteration", most);
}

/* Zeros of any dtype, also of one that only stores. */
static Value *empty_stack(Builder *builder, const Type *type, Size iterations) {
    Arena *arena = builder_arena(builder);
    Tensor *zero = tensor_give(arena, tensor_create(type->dtype, 0, NULL));
    for (size_t i = 0; i < dtype_size(type->dtype); i++)
        ((char *)zero->data)[i] = 0;
    return build_broadcast(builder, build_constant(builder, zero),
                           stacked_shape(arena, type, iterations));
}

/* Emits the loop again, and gives the stack of each carried value whose stand-in is used. */
static Value **record_iterations(const Differentiator *differentiator, const Node *loop,
                                 Size iterations, Value *const *stand_ins) {
    Builder *builder = differentiator->builder;
    Value **stacks = NEW_ARRAY(differentiator->scratch, Value *, loop->output_count);
    bool needs_any = false;
    for (size_t i = 0; i < loop->output_count; i++) {
        if (stand_ins[i]->uses)
            stacks[i] = empty_stack(builder, stand_ins[i]->type, iterations);
        needs_any |= stacks[i] != NULL;
    }
    if (!needs_any)
        return stacks;
    Node *recording = repeat_loop(differentiator, loop);
    Block *body = recording->blocks[0];
    Builder outside = enter_block(builder, body, body->first);
    Size starts[MAX_RANK + 1] = {bind_iteration(builder, body->parameters[0], iterations)};
    for (size_t i = 0; i < loop->output_count; i++) {
        if (!stacks[i])
            continue;
        Value *value = body->parameters[i + 1];
        Value *stack = carry(builder, recording, stacks[i]);
        stack->requires_grad &= value->requires_grad;
        SizeList shape = stacked_shape(differentiator->scratch, value->type, size_constant(1));
        Value *row = build_reshape(builder, value, shape);
        block_add_result(body, build_update_slice(builder, stack, row, starts, NULL));
        stacks[i] = final_value(stack);
        stacks[i]->requires_grad = stack->requires_grad;
    }
    *builder = outside;
    return stacks;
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

/* The backward loop while it is being built. */
typedef struct {
    const Differentiator *differentiator;
    const Node *forward;
    Node *backward;
    Gradient *carried; /* the parameters that hold each carried value's gradient, if it has one */
    Value **accumulators; /* the parameter that sums each operand's gradient, if the body uses it */
    Value **stand_ins;    /* for the carried values of an iteration, until they have stacks */
} Reversal;

static void carry_gradients(Reversal *reversal, const Gradient *seeds, PortVector operands) {
    Arena *scratch = reversal->differentiator->scratch;
    Builder *builder = reversal->differentiator->builder;
    const Node *loop = reversal->forward;
    bool *is_live = NEW_ARRAY(scratch, bool, loop->output_count);
    Map reached = find_live_values(scratch, loop, seeds, is_live);
    for (size_t i = 0; i < loop->output_count; i++) {
        if (!is_live[i])
            continue;
        Value *initial = value_or_zeros(builder, seeds[i], loop->outputs[i]->type);
        reversal->carried[i].value = carry(builder, reversal->backward, initial);
        if (!is_certain(seeds[i]) || !map_get(&reached, loop->blocks[0]->parameters[i + 1]))
            reversal->carried[i].guard =
                carry(builder, reversal->backward, guard_as_value(builder, seeds[i]));
    }
    for (size_t i = 0; i < operands.count; i++) {
        const Value *operand = operands.items[i].value;
        if (map_get(&reached, operand))
            reversal->accumulators[i] =
                carry(builder, reversal->backward, build_filled(builder, operand->type, 0));
    }
}

static void sweep_iteration(const Reversal *reversal, Value *iteration, PortVector operands) {
    Arena *scratch = reversal->differentiator->scratch;
    Builder *builder = reversal->differentiator->builder;
    const Block *forward = reversal->forward->blocks[0];
    size_t carried_count = reversal->forward->output_count;
    Map copies = {0};
    map_put(scratch, &copies, forward->parameters[0], iteration);
    for (size_t i = 0; i < carried_count; i++) {
        const Value *parameter = forward->parameters[i + 1];
        reversal->stand_ins[i] = block_add_parameter(builder->block, parameter->type);
        reversal->stand_ins[i]->requires_grad = parameter->requires_grad;
        map_put(scratch, &copies, parameter, reversal->stand_ins[i]);
    }
    repeat_block(scratch, forward, builder->block, &copies);
    PortVector outputs = {0};
    PortVector inputs = {0};
    for (size_t i = 0; i < carried_count; i++) {
        Value *next = copy_of(&copies, forward->end->inputs[i + 1]);
        if (reversal->carried[i].value)
            PUSH(scratch, outputs, (Port){next, reversal->carried[i]});
        PUSH(scratch, inputs, (Port){.value = reversal->stand_ins[i]});
    }
    for (size_t i = 0; i < operands.count; i++) {
        if (!reversal->accumulators[i])
            continue;
        PUSH(scratch, outputs, (Port){operands.items[i].value, {reversal->accumulators[i], NULL}});
        PUSH(scratch, inputs, (Port){.value = operands.items[i].value});
    }
    sweep_back(reversal->differentiator, builder->block, outputs, inputs);
    for (size_t i = 0; i < inputs.count; i++) {
        Gradient gradient = inputs.items[i].gradient;
        const Type *type = inputs.items[i].value->type;
        if (i < carried_count && reversal->carried[i].guard) {
            block_add_result(builder->block, value_or_zeros(builder, gradient, type));
            block_add_result(builder->block, guard_as_value(builder, gradient));
        } else if (i >= carried_count || reversal->carried[i].value) {
            Gradient plain = {.value = unguarded(builder, gradient)};
            block_add_result(builder->block, value_or_zeros(builder, plain, type));
        }
    }
}

static void read_stacks(const Reversal *reversal, Size iterations, Value *iteration) {
    Builder *builder = reversal->differentiator->builder;
    Block *body = reversal->backward->blocks[0];
    Value **stacks = record_iterations(reversal->differentiator, reversal->forward, iterations,
                                       reversal->stand_ins);
    Builder outside = enter_block(builder, body, iteration->node->next);
    Size row = bind_iteration(builder, iteration, iterations);
    for (size_t i = reversal->forward->output_count; i-- > 0;) {
        Value *stand_in = reversal->stand_ins[i];
        if (stacks[i]) {
            Value *value = build_narrow(builder, stacks[i], 0, row, size_constant(1));
            value_replace_uses(stand_in, build_reshape(builder, value, type_shape(stand_in->type)));
        }
        block_remove_parameter(body, stand_in->index);
    }
    *builder = outside;
}

static void collect_gradients(const Reversal *reversal, PortVector operands) {
    const Node *loop = reversal->forward;
    for (size_t i = 0; i < operands.count; i++) {
        Sum sum = {0};
        if (reversal->accumulators[i])
            sum.dense.value = final_value(reversal->accumulators[i]);
        for (size_t j = 0; j < loop->output_count; j++) {
            Gradient carried = reversal->carried[j];
            if (carried.value && loop->inputs[j + 2] == operands.items[i].value)
                sum_add(reversal->differentiator, &sum,
                        (Gradient){final_value(carried.value),
                                   carried.guard ? final_value(carried.guard) : NULL});
        }
        operands.items[i].gradient = sum_total(reversal->differentiator, &sum);
    }
}

void pull_back_loop(const Differentiator *differentiator, const Node *node, const Gradient *seeds,
                    PortVector operands) {
    Builder *builder = differentiator->builder;
    Arena *scratch = differentiator->scratch;
    Size iterations = count_iterations(differentiator, node);
    Value *bounds[] = {build_size(builder, iterations), build_integer(builder, DTYPE_BOOL, true)};
    Reversal reversal = {differentiator,
                         node,
                         build_node(builder, PRIM_Loop, bounds, 2),
                         NEW_ARRAY(scratch, Gradient, node->output_count),
                         NEW_ARRAY(scratch, Value *, operands.count),
                         NEW_ARRAY(scratch, Value *, node->output_count)};
    Block *body = node_add_block(reversal.backward);
    Value *counter = block_add_parameter(body, bounds[0]->type);
    block_add_result(body, bounds[1]);
    carry_gradients(&reversal, seeds, operands);

    Builder outside = enter_block(builder, body, NULL);
    Value *last = build_size(builder, size_offset(iterations, -1));
    Value *iteration = build_binary(builder, PRIM_sub, last, counter);
    sweep_iteration(&reversal, iteration, operands);
    *builder = outside;
    block_add_result(body, iteration); /* so that it outlives the nodes that are not used */
    remove_unused_nodes(body);
    node_remove_input(body->end, body->end->input_count - 1);

    read_stacks(&reversal, iterations, iteration);
    node_insert(reversal.backward, builder->block, builder->before);
    collect_gradients(&reversal, operands);
}
