/* Gives a backward loop the values of the forward iteration that it is reversing.
 *
 * A minimum cut decides which are stored and which are computed again. The forward loop gets a
 * stack for each stored value, unless it already writes that value into the rows of a buffer.
 *
 * A buffer that each iteration changes in a few places is never stacked whole. Only what those
 * places held is, and the backward loop puts that back, starting from the buffer's last content.
 * It takes the same branches as the changes did. */
#include <math.h>

#include "ir/cost.h"
#include "ir/loop.h"
#include "ir/match.h"
#include "transform/autodiff/cut.h"
#include "transform/autodiff/sweep.h"

/* Costs as in cut.h. */
enum {
    STACK_OVERHEAD = 256, /* of one more kernel in each iteration */
    HEAVY_WORK = 32,      /* for each byte that a contraction or the like gives */
    USUAL_PRICE = 2,      /* of a stored byte */
    SCARCE_PRICE = 256,   /* once the stacks pass the limit below */
    AMPLE_BYTES = 512 << 20,
};

/* Where the forward loop leaves a value of each iteration. */
typedef struct {
    Value *buffer;
    Rows rows;
} Stack;

typedef struct {
    Arena *arena;
    Node *forward;
    Block *body;
    Size iterations;
    Builder builder; /* in the backward body */
    Size row;
    NodeVector nodes; /* of the forward body, before it gets stacks */
    Map stacks;       /* by value */
    Map needed;       /* values of the forward body, and the nodes that are repeated */
    Map copies;
} Residuals;

static void need(void *context, Value *value) {
    Residuals *residuals = context;
    if (value_block(value) == residuals->body)
        map_put(residuals->arena, &residuals->needed, value, value);
}

/* Sizes in the backward body mention what the forward one binds, and rely on what it checks. */
static bool is_always_repeated(const Node *node) {
    return node->op == PRIM_bind || node->op == PRIM_check;
}

static bool has_same_elements(const Value *value) {
    return match_op(value, PRIM_reshape) || match_op(value, PRIM_alias);
}

static void find_stacks(Residuals *residuals) {
    for (size_t i = 1; i < residuals->body->parameter_count; i++) {
        const Value *parameter = residuals->body->parameters[i];
        Stack stack = {.buffer = loop_result(parameter)};
        const Node *writer = match_row_writer(parameter, &stack.rows);
        for (const Value *value = writer ? writer->inputs[1] : NULL; value;
             value = has_same_elements(value) ? value->node->inputs[0] : NULL)
            if (value->requires_grad == stack.buffer->requires_grad &&
                value->requires_grad == writer->outputs[0]->requires_grad)
                map_put(residuals->arena, &residuals->stacks, value,
                        COPY_ARRAY(residuals->arena, Stack, &stack, 1));
    }
}

/* Whether the forward loop can stack the value, which may lie inside branches. */
static bool can_stack(const Block *body, const Block *block, const Value *value) {
    for (; block != body; block = block->owner->block)
        if (varies_in(block, value->type) || !can_export(value))
            return false;
    return !varies_in(body, value->type);
}

/* Follows updates and branches of a block back to the buffer that they started from, or gives NULL.
 * `bytes` gains what they overwrite. */
static const Value *updated_buffer(const Value *parameter, const Block *block, const Value *value,
                                   double *bytes) {
    while (value && value->node && value->node->block == block) {
        const Node *node = value->node;
        if (value->requires_grad != parameter->requires_grad)
            return NULL;
        if (node->op == PRIM_alias) {
            value = node->inputs[0];
            continue;
        }
        if (node->op == PRIM_If) {
            const Value *sides[2];
            for (int i = 0; i < 2; i++)
                sides[i] = updated_buffer(parameter, node->blocks[i],
                                          node->blocks[i]->end->inputs[value->index], bytes);
            value = sides[0] == sides[1] ? sides[0] : NULL;
            continue;
        }
        if ((node->op != PRIM_scatter &&
             (node->op != PRIM_update_slice || !is_everywhere(node, ATTR_steps, 1))) ||
            !can_stack(parameter->block, block, node->inputs[1]))
            return NULL;
        for (size_t i = 1; i < node->input_count; i++)
            *bytes += 2 * bytes_of(node->inputs[i]);
        value = node->inputs[0];
    }
    return value;
}

/* The bytes that an iteration overwrites of a carried value. They are infinite unless that is all
 * it does to it. */
static double overwritten_bytes(const Value *parameter) {
    double bytes = 0;
    const Value *start = updated_buffer(parameter, parameter->block, loop_next(parameter), &bytes);
    return start == parameter ? bytes : INFINITY;
}

static double stored_bytes(const Residuals *residuals, const Value *value) {
    if (map_get(&residuals->stacks, value))
        return 0;
    if (!value->node)
        return fmin(bytes_of(value), overwritten_bytes(value));
    return value->type->rank == MAX_RANK || varies_in(residuals->body, value->type)
               ? INFINITY
               : bytes_of(value);
}

/* An inner loop is run again rather than have its stacks stacked, which would multiply their sizes.
 */
static double recomputation_work(const Value *value) {
    const Node *node = value->node;
    if (!node)
        return INFINITY;
    if (primitive_is(node->op, CLASS_MARKER))
        return 0;
    bool is_stack = node->op == PRIM_Loop &&
                    match_row_writer(node->blocks[0]->parameters[value->index + 1], &(Rows){0});
    return bytes_of(value) * (is_stack ? 1 : fmin(work_of(node), HEAVY_WORK));
}

typedef struct {
    Map values;
    Map variables;
    bool varies;
} Variation;

static void note_operand(void *context, Value *operand) {
    Variation *variation = context;
    variation->varies |= map_get(&variation->values, operand) != NULL;
}

static void note_variable(void *context, const Atom *variable) {
    Variation *variation = context;
    variation->varies |= map_get_number(&variation->variables, variable->variable) != NULL;
}

static void note_size(void *context, Size size) {
    size_visit_variables(size, note_variable, context);
}

typedef VECTOR(CutValue) Cut;

/* The values that differ between iterations. Any other will be hoisted, so it is free. */
static Cut list_values(Residuals *residuals) {
    Arena *arena = residuals->arena;
    const Block *body = residuals->body;
    Cut cut = {0};
    Variation variation = {0};
    for (size_t i = 0; i < body->parameter_count; i++) {
        map_put(arena, &variation.values, body->parameters[i], body);
        if (i)
            PUSH(arena, cut, (CutValue){.value = body->parameters[i]});
    }
    for (const Node *node = body->first; node; node = node->next) {
        if (node->op == PRIM_bind)
            map_put_number(arena, &variation.variables,
                           size_as_variable(node_size(node, ATTR_value))->variable, node);
        variation.varies = node->block_count > 0;
        node_visit_operands(node, note_operand, &variation);
        node_visit_sizes(node, note_size, &variation);
        for (size_t i = 0; variation.varies && i < node->output_count; i++) {
            map_put(arena, &variation.values, node->outputs[i], body);
            PUSH(arena, cut, (CutValue){.value = node->outputs[i]});
        }
    }
    return cut;
}

/* Returns the bytes that one iteration stores. */
static double cut_at_price(const Residuals *residuals, Cut cut, double price) {
    for (CutValue *item = cut.items; item && item < cut.items + cut.count; item++) {
        double bytes = stored_bytes(residuals, item->value);
        item->storing = bytes > 0 ? price * bytes + STACK_OVERHEAD : 0;
        item->work = recomputation_work(item->value);
        item->is_read = map_get(&residuals->needed, item->value) != NULL;
    }
    find_cut(cut.items, cut.count);
    double total = 0;
    for (size_t i = 0; i < cut.count; i++)
        total += cut.items[i].is_stored ? stored_bytes(residuals, cut.items[i].value) : 0;
    return total;
}

static Map choose_stored(Residuals *residuals) {
    Cut cut = list_values(residuals);
    double iterations = size_estimate(residuals->body->graph, residuals->iterations);
    if (iterations * cut_at_price(residuals, cut, USUAL_PRICE) > AMPLE_BYTES)
        cut_at_price(residuals, cut, SCARCE_PRICE);
    Map stored = {0};
    for (size_t i = 0; i < cut.count; i++)
        if (cut.items[i].is_stored)
            map_put(residuals->arena, &stored, cut.items[i].value, cut.items[i].value);
    return stored;
}

static Value *read_stack(Residuals *residuals, Value *value) {
    if (!block_contains(residuals->body, value_block(value)))
        return value;
    while (value_block(value) != residuals->body)
        value = export_from_branch(value);
    Stack made = {0};
    const Stack *stack = map_get(&residuals->stacks, value);
    if (!stack) {
        made.buffer = loop_stack(residuals->forward, value, residuals->iterations, &made.rows);
        stack = &made;
    }
    Value *row = build_row(&residuals->builder, stack->buffer, &stack->rows, residuals->row);
    return build_reshape(&residuals->builder, row, type_shape(value->type));
}

/* A size of the forward body, without the variables that it binds. */
static Size read_size(Residuals *residuals, Builder *forward, Size size) {
    Arena *arena = builder_arena(forward);
    Size start;
    Size step;
    if (size_is_constant(size))
        return size;
    if (forward->block == residuals->body &&
        is_linear_in_iteration(residuals->body, size, &start, &step))
        return size_add(arena, start, size_mul(arena, step, residuals->row));
    Size variable = graph_add_variable(residuals->body->graph, NULL, size_range(size), false);
    build_bind(&residuals->builder, read_stack(residuals, build_size(forward, size)), variable);
    return variable;
}

/* The forward value that an update is about to replace. An earlier sweep may have stacked it. */
static Value *overwritten_part(const Residuals *residuals, Builder *forward, const Node *update) {
    Value *inputs[MAX_RANK + 1] = {update->inputs[0]};
    for (size_t i = 2; i < update->input_count; i++)
        inputs[i - 1] = update->inputs[i];
    bool is_scatter = update->op == PRIM_scatter;
    for (const Use *use = inputs[0]->uses; use; use = use->next) {
        const Node *user = use->user;
        bool is_same = user->op == (is_scatter ? PRIM_gather : PRIM_slice) && !use->index &&
                       map_get(&residuals->stacks, user->outputs[0]) &&
                       type_equal(user->outputs[0]->type, update->inputs[1]->type);
        for (size_t i = 0; is_same && i < user->input_count; i++)
            is_same = user->inputs[i] == inputs[i];
        if (is_same && (is_scatter || (is_everywhere(user, ATTR_steps, 1) &&
                                       sizes_equal(node_sizes(user, ATTR_starts),
                                                   node_sizes(update, ATTR_starts)))))
            return user->outputs[0];
    }
    if (is_scatter)
        return build_primitive(forward, PRIM_gather, inputs, update->input_count - 1, NULL, 0);
    return build_slice(forward, inputs[0], node_sizes(update, ATTR_starts).items, NULL,
                       update->inputs[1]->type->sizes);
}

static Value *undo_update(Residuals *residuals, Value *buffer, Node *update) {
    Builder forward = builder_before(update);
    forward.tracks_gradients = true;
    Value *inputs[MAX_RANK + 2] = {
        buffer, read_stack(residuals, overwritten_part(residuals, &forward, update))};
    if (update->op == PRIM_scatter) {
        for (size_t i = 2; i < update->input_count; i++)
            inputs[i] = read_stack(residuals, update->inputs[i]);
        Attribute combine = attribute_int(ATTR_combine, COMBINE_REPLACE);
        return build_primitive(&residuals->builder, PRIM_scatter, inputs, update->input_count,
                               &combine, 1);
    }
    Size starts[MAX_RANK];
    for (int axis = 0; axis < buffer->type->rank; axis++)
        starts[axis] = read_size(residuals, &forward, node_sizes(update, ATTR_starts).items[axis]);
    return build_update_slice(&residuals->builder, buffer, inputs[1], starts, NULL);
}

/* Undoes what a block did to a buffer. `*value` goes back from what it gave to what it was given.
 */
static Value *undo_block(Residuals *residuals, const Block *block, Value **value, Value *buffer) {
    while ((*value)->node && (*value)->node->block == block) {
        Node *node = (*value)->node;
        if (node->op != PRIM_If) {
            buffer = node->op == PRIM_alias ? buffer : undo_update(residuals, buffer, node);
            *value = node->inputs[0];
            continue;
        }
        size_t index = (*value)->index;
        Value *condition = read_stack(residuals, node->inputs[0]);
        Node *branch = build_node(&residuals->builder, PRIM_If, &condition, 1);
        for (int side = 0; side < 2; side++) {
            Builder outside = move_builder_into(&residuals->builder, node_add_block(branch));
            *value = node->blocks[side]->end->inputs[index];
            block_add_result(branch->blocks[side],
                             undo_block(residuals, node->blocks[side], value, buffer));
            residuals->builder = outside;
        }
        bool requires_grad = buffer->requires_grad;
        buffer = node_add_output(branch, buffer->type);
        buffer->requires_grad = requires_grad;
    }
    return buffer;
}

static Value *restore_carried(Residuals *residuals, Value *parameter) {
    if (map_get(&residuals->stacks, parameter) ||
        overwritten_bytes(parameter) >= bytes_of(parameter))
        return read_stack(residuals, parameter);
    Value *after = loop_carry(residuals->builder.block->owner, loop_result(parameter),
                              residuals->builder.tracks_gradients && parameter->requires_grad);
    Value *next = loop_next(parameter);
    Value *buffer = undo_block(residuals, residuals->body, &next, after);
    loop_set_next(after, buffer);
    return buffer;
}

static void need_operands_of_repeated(Residuals *residuals, const Map *stored) {
    for (size_t i = residuals->nodes.count; i-- > 0;) {
        const Node *node = residuals->nodes.items[i];
        bool is_repeated = is_always_repeated(node);
        for (size_t j = 0; j < node->output_count; j++)
            is_repeated |=
                map_get(&residuals->needed, node->outputs[j]) && !map_get(stored, node->outputs[j]);
        if (!is_repeated)
            continue;
        map_put(residuals->arena, &residuals->needed, node, node);
        node_visit_operands(node, need, residuals);
    }
}

static void redirect_uses(Residuals *residuals, Value *value) {
    Value *copy = map_get(&residuals->copies, value);
    for (Use *use = value->uses, *next; copy && use; use = next) {
        next = use->next;
        if (block_contains(residuals->builder.block, use->user->block))
            node_set_input(use->user, use->index, copy);
    }
}

static void emit_values(Residuals *residuals, const Map *stored) {
    Arena *arena = residuals->arena;
    const Builder *builder = &residuals->builder;
    size_t parameter_count = residuals->body->parameter_count;
    for (size_t i = 0; i < parameter_count; i++) {
        Value *parameter = residuals->body->parameters[i];
        if (i && map_get(&residuals->needed, parameter))
            map_put(arena, &residuals->copies, parameter, restore_carried(residuals, parameter));
        redirect_uses(residuals, parameter);
    }
    for (size_t i = 0; i < residuals->nodes.count; i++) {
        const Node *node = residuals->nodes.items[i];
        bool is_repeated = map_get(&residuals->needed, node);
        if (is_repeated)
            node_clone(node, builder->block, builder->before, arena, &residuals->copies);
        for (size_t j = 0; j < node->output_count; j++) {
            Value *value = node->outputs[j];
            if (!is_repeated && map_get(&residuals->needed, value) && map_get(stored, value))
                map_put(arena, &residuals->copies, value, read_stack(residuals, value));
            redirect_uses(residuals, value);
        }
    }
}

void supply_residuals(Arena *scratch, Node *forward, Size iterations, Builder builder,
                      Value *iteration, Size row) {
    Residuals residuals = {.arena = scratch,
                           .forward = forward,
                           .body = forward->blocks[0],
                           .iterations = iterations,
                           .builder = builder,
                           .row = row};
    node_visit_operands(builder.block->owner, need, &residuals);
    for (Node *node = residuals.body->first; node; node = node->next) {
        PUSH(scratch, residuals.nodes, node);
        if (is_always_repeated(node))
            node_visit_operands(node, need, &residuals);
    }
    find_stacks(&residuals);
    Map stored = choose_stored(&residuals);
    need_operands_of_repeated(&residuals, &stored);
    map_put(scratch, &residuals.copies, residuals.body->parameters[0], iteration);
    emit_values(&residuals, &stored);
}
