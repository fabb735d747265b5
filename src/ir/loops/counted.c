/* Builds counted loops, and finds how the sizes in their bodies follow the iteration. */
#include <string.h>

#include "ir/loop.h"
#include "ir/match.h"

enum { DEEPEST_DEFINITION = 8 };

bool loop_is_counted(const Node *loop, Size *count) {
    const int64_t *most = match_filled(loop->inputs[0]);
    const Node *size = match_op(loop->inputs[0], PRIM_size_value);
    if ((!most && !size) || !is_filled_with(loop->inputs[1], 1) ||
        !is_filled_with(loop->blocks[0]->end->inputs[0], 1))
        return false;
    *count = size_max(loop->graph->arena, most ? size_constant(*most) : node_size(size, ATTR_value),
                      size_constant(0));
    return true;
}

Node *build_loop(Builder *builder, Size count, Builder *inside) {
    Value *bounds[] = {build_size(builder, count), build_integer(builder, DTYPE_BOOL, true)};
    Node *loop = build_node(builder, PRIM_Loop, bounds, 2);
    Block *body = node_add_block(loop);
    block_add_parameter(body, bounds[0]->type);
    block_add_result(body, bounds[1]);
    *inside = (Builder){
        .block = body, .debug = builder->debug, .tracks_gradients = builder->tracks_gradients};
    return loop;
}

Size bind_counter(Builder *builder, Value *value, Size count) {
    Graph *graph = builder->block->graph;
    Size counter = size_counter(graph->arena, graph->variables.count, count);
    PUSH(graph->arena, graph->variables, (Variable){.size = counter});
    build_bind(builder, value, counter);
    return counter;
}

Value *loop_carry(Node *loop, Value *initial, bool requires_grad) {
    requires_grad &= dtype_is_float(initial->type->dtype);
    Value *parameter = block_add_parameter(loop->blocks[0], initial->type);
    parameter->requires_grad = requires_grad;
    node_add_input(loop, initial);
    node_add_output(loop, initial->type)->requires_grad = requires_grad;
    block_add_result(loop->blocks[0], parameter);
    return parameter;
}

void loop_set_next(const Value *parameter, Value *next) {
    node_set_input(parameter->block->end, parameter->index, next);
}

Value *loop_initial(const Value *parameter) {
    return parameter->block->owner->inputs[parameter->index + 1];
}

Value *loop_next(const Value *parameter) {
    return parameter->block->end->inputs[parameter->index];
}

Value *loop_result(const Value *parameter) {
    return parameter->block->owner->outputs[parameter->index - 1];
}

/* The bind of the variable among the block's own nodes, or NULL. */
static const Node *find_bind(const Block *body, const Atom *variable) {
    if (body->graph->variables.items[variable->variable].is_parameter)
        return NULL;
    for (const Node *node = body->first; node; node = node->next)
        if (node->op == PRIM_bind &&
            size_as_variable(node_size(node, ATTR_value))->variable == variable->variable)
            return node;
    return NULL;
}

typedef struct {
    const Block *body;
    Size iteration; /* a variable that the graph does not have */
    int depth;
    bool has_failed;
} Resolution;

static Size resolve_value(Resolution *resolution, const Value *value);

static Size resolve_variable(void *context, const Atom *variable) {
    Resolution *resolution = context;
    const Node *bind = find_bind(resolution->body, variable);
    return bind ? resolve_value(resolution, bind->inputs[0])
                : size_of_atom(resolution->body->graph->arena, variable);
}

static Size resolve_value(Resolution *resolution, const Value *value) {
    Arena *arena = resolution->body->graph->arena;
    const int64_t *number = match_filled(value);
    Symbol op = value_op(value);
    if (number)
        return size_constant(*number);
    if (value == resolution->body->parameters[0])
        return resolution->iteration;
    resolution->has_failed |= resolution->depth == DEEPEST_DEFINITION ||
                              (op != PRIM_size_value && op != PRIM_add && op != PRIM_sub);
    if (resolution->has_failed)
        return size_constant(0);
    const Node *node = value->node;
    resolution->depth++;
    Size size = op == PRIM_size_value
                    ? size_rewrite(arena, node_size(node, ATTR_value), resolve_variable, resolution)
                    : resolve_value(resolution, node->inputs[0]);
    if (op != PRIM_size_value)
        size = (op == PRIM_add ? size_add : size_sub)(arena, size,
                                                      resolve_value(resolution, node->inputs[1]));
    resolution->depth--;
    return size;
}

bool is_linear_in_iteration(const Block *body, Size size, Size *start, Size *step) {
    Arena *arena = body->graph->arena;
    uint32_t variable = body->graph->variables.count;
    Resolution resolution = {
        .body = body, .iteration = size_variable(arena, variable, NULL, (Range){0, INT64_MAX})};
    size = size_rewrite(arena, size, resolve_variable, &resolution);
    return !resolution.has_failed && size_split_linear(arena, size, variable, step, start);
}

typedef struct {
    const Block *body;
    bool varies;
} Variation;

static void note_variation(void *context, const Atom *variable) {
    Variation *variation = context;
    variation->varies |= find_bind(variation->body, variable) != NULL;
}

bool varies_in(const Block *body, const Type *type) {
    Variation variation = {.body = body};
    for (int axis = 0; axis < type->rank; axis++)
        size_visit_variables(type->sizes[axis], note_variation, &variation);
    return variation.varies;
}

bool match_rows(const Block *body, const Node *node, Rows *rows) {
    if ((node->op != PRIM_slice && node->op != PRIM_update_slice) || node->block != body ||
        !is_everywhere(node, ATTR_steps, 1))
        return false;
    const Value *part = node->op == PRIM_slice ? node->outputs[0] : node->inputs[1];
    *rows = (Rows){.axis = -1, .type = part->type};
    for (int axis = 0; axis < part->type->rank; axis++) {
        Size step;
        if (!is_linear_in_iteration(body, node_sizes(node, ATTR_starts).items[axis],
                                    &rows->starts[axis], &step))
            return false;
        if (size_is(step, 0))
            continue;
        if (rows->axis >= 0 || !size_is_constant(step) || !is_unit(part, axis))
            return false;
        rows->axis = axis;
        rows->step = step.constant;
    }
    return rows->axis >= 0 && !varies_in(body, part->type);
}

Node *match_row_writer(const Value *parameter, Rows *rows) {
    Node *update = match_op(loop_next(parameter), PRIM_update_slice);
    return update && update->inputs[0] == parameter && match_rows(parameter->block, update, rows)
               ? update
               : NULL;
}

Value *build_row(Builder *builder, Value *buffer, const Rows *rows, Size iteration) {
    Arena *arena = builder_arena(builder);
    Rows row = *rows;
    row.starts[row.axis] =
        size_add(arena, row.starts[row.axis], size_scale(arena, iteration, row.step));
    return build_slice(builder, buffer, row.starts, NULL, row.type->sizes);
}

Value *build_item(Builder *builder, Value *stack, Size index) {
    const Type *type = stack->type;
    return build_reshape(builder, build_narrow(builder, stack, 0, index, size_constant(1)),
                         (SizeList){type->sizes + 1, type->rank - 1});
}

Value *build_empty_stack(Builder *builder, const Type *type, Size count) {
    Arena *arena = builder_arena(builder);
    Tensor *zero = tensor_give(arena, tensor_create(type->dtype, 0, NULL));
    memset(zero->data, 0, dtype_size(type->dtype));
    return build_broadcast(builder, build_constant(builder, zero),
                           stacked_shape(arena, type, count));
}

Value *loop_stack(Node *loop, Value *value, Size count, Rows *rows) {
    Block *body = loop->blocks[0];
    Builder builder = builder_before(loop);
    Value *stack =
        loop_carry(loop, build_empty_stack(&builder, value->type, count), value->requires_grad);
    /* The row is written at once, so that it keeps no carried value from being overwritten. */
    builder.block = body;
    builder.before = value->node && value->node->block == body ? value->node->next : body->first;
    builder.tracks_gradients = true;
    *rows =
        rows->step < 0 ? (Rows){.starts = {size_offset(count, -1)}, .step = -1} : (Rows){.step = 1};
    Arena *arena = loop->graph->arena;
    Size counter = bind_counter(&builder, body->parameters[0], count);
    Size starts[MAX_RANK] = {
        size_add(arena, rows->starts[0], size_scale(arena, counter, rows->step))};
    Value *row =
        build_reshape(&builder, value, stacked_shape(arena, value->type, size_constant(1)));
    loop_set_next(stack, build_update_slice(&builder, stack, row, starts, NULL));
    rows->type = row->type;
    return loop_result(stack);
}
