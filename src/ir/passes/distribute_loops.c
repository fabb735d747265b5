/* Loop distribution. A matmul with few rows in each iteration of a loop reads all its weights for
 * little work. Unless the recurrence needs it, it leaves the loop as one matmul for all iterations:
 *
 * - One that needs no carried value goes before the loop, as the projection of an RNN's inputs
 * does.
 * - One that only goes into the rows of a buffer goes after it.
 * - So does one that is only summed over the iterations, as the gradient of a weight is.
 *
 * What crosses the loop's border is stacked, if that takes memory in proportion to the loop's own.
 */
#include "ir/batch.h"
#include "ir/cost.h"
#include "ir/loop.h"
#include "ir/match.h"
#include "ir/passes/passes.h"

enum {
    FEWEST_ITERATIONS = 4,
    ENOUGH_ROWS = 48,   /* for a matmul to reach its peak */
    ENOUGH_DEPTH = 192, /* for it to hide the update of its sum */
    FEWEST_WEIGHTS = 128,
    FREE_BYTES = 16 << 20,
    LARGEST_GROWTH = 8,
};

typedef struct {
    Arena *arena;
    Node *loop;
    Block *body;
    Size count;
    Map variant;      /* values that differ between iterations */
    Map dependent;    /* those of them that need a carried value, or cannot be batched */
    Map bindings;     /* by variable: the value that the body binds it to */
    double row_bytes; /* that an iteration reads and writes in rows of its own */
    bool is_reversed; /* most of those rows are taken from the last to the first */
    bool has_effects;
} Analysis;

typedef struct {
    const Analysis *analysis;
    bool is_variant;
    bool is_dependent;
} Verdict;

static void judge_operand(void *context, Value *operand) {
    Verdict *verdict = context;
    verdict->is_variant |= map_get(&verdict->analysis->variant, operand) != NULL;
    verdict->is_dependent |= map_get(&verdict->analysis->dependent, operand) != NULL;
}

static void judge_variable(void *context, const Atom *variable) {
    const Verdict *verdict = context;
    Value *bound = map_get_number(&verdict->analysis->bindings, variable->variable);
    if (bound)
        judge_operand(context, bound);
}

static void judge_size(void *context, Size size) {
    size_visit_variables(size, judge_variable, context);
}

/* Whether the node could be batched, if its operands were at hand. */
static bool is_movable(const Analysis *analysis, const Node *node) {
    Verdict verdict = {.analysis = analysis};
    node_visit_sizes(node, judge_size, &verdict);
    return primitive_find(node->op) && !primitive_is(node->op, CLASS_CONTROL) &&
           !verdict.is_dependent && node->outputs[0]->type->rank < MAX_RANK / 2 &&
           !varies_in(analysis->body, node->outputs[0]->type);
}

static double bytes_estimate(const Value *value) {
    return count_estimate(value) * (double)dtype_size(value->type->dtype);
}

static void analyze(Analysis *analysis) {
    Arena *arena = analysis->arena;
    const Block *body = analysis->body;
    for (size_t i = 0; i < body->parameter_count; i++) {
        map_put(arena, &analysis->variant, body->parameters[i], body);
        map_put(arena, &analysis->dependent, body->parameters[i], i ? body : NULL);
    }
    int64_t direction = 0;
    for (const Node *node = body->first; node; node = node->next) {
        analysis->has_effects |= node_has_effects(node);
        if (node->op == PRIM_bind)
            map_put_number(arena, &analysis->bindings,
                           size_as_variable(node_size(node, ATTR_value))->variable,
                           node->inputs[0]);
        Verdict verdict = {.analysis = analysis};
        node_visit_operands(node, judge_operand, &verdict);
        node_visit_sizes(node, judge_size, &verdict);
        verdict.is_dependent |= node->output_count && !is_movable(analysis, node);
        for (size_t i = 0; i < node->output_count; i++) {
            map_put(arena, &analysis->variant, node->outputs[i],
                    verdict.is_variant || verdict.is_dependent ? body : NULL);
            map_put(arena, &analysis->dependent, node->outputs[i],
                    verdict.is_dependent ? body : NULL);
        }
        Rows rows;
        if (!match_rows(body, node, &rows))
            continue;
        analysis->row_bytes +=
            bytes_estimate(node->op == PRIM_slice ? node->outputs[0] : node->inputs[1]);
        direction += rows.step > 0 ? 1 : -1;
    }
    analysis->is_reversed = direction < 0;
}

static bool can_afford(const Analysis *analysis, double bytes) {
    return bytes <= LARGEST_GROWTH * analysis->row_bytes ||
           (size_is_constant(analysis->count) &&
            bytes * (double)analysis->count.constant <= FREE_BYTES);
}

static double side_of(const Value *matrices, int from_end) {
    const Type *type = matrices->type;
    return size_estimate(value_block(matrices)->graph, type->sizes[type->rank - from_end]);
}

/* Whether the node multiplies a few vectors by weights that are the same in all iterations. */
static bool is_starved(const Analysis *analysis, const Node *node) {
    if (node->op != PRIM_matmul)
        return false;
    for (int side = 0; side < 2; side++) {
        const Value *weights = node->inputs[side];
        if (!map_get(&analysis->variant, weights) &&
            map_get(&analysis->variant, node->inputs[!side]) &&
            side_of(weights, 1) * side_of(weights, 2) >= FEWEST_WEIGHTS &&
            side_of(node->outputs[0], 1 + side) < ENOUGH_ROWS)
            return true;
    }
    return false;
}

/* Nodes of the body that are batched together. */
typedef struct {
    const Analysis *analysis;
    ValueVector results;
    Map members;
    ValueVector inputs; /* values of the body that the members read */
    Map seen;
    Map stacks; /* for each of those, a Stack */
} Cone;

typedef struct {
    Value *buffer;
    Rows rows;
} Stack;

/* Adds the node behind the value, if it needs no carried value, is a view, or is in `late`. */
static void grow_cone(Cone *cone, const Map *late, Value *root) {
    const Analysis *analysis = cone->analysis;
    ValueVector pending = {0};
    PUSH(analysis->arena, pending, root);
    while (pending.count) {
        Value *value = pending.items[--pending.count];
        const Node *node = value->node;
        if (value_block(value) != analysis->body || value == analysis->body->parameters[0] ||
            map_get(&cone->seen, value))
            continue;
        map_put(analysis->arena, &cone->seen, value, value);
        bool is_view = is_view_operator(value_op(value)) && node->op != PRIM_slice &&
                       is_movable(analysis, node);
        if (map_get(&analysis->dependent, value) && !is_view && !map_get(late, value)) {
            PUSH(analysis->arena, cone->inputs, value);
            continue;
        }
        map_put(analysis->arena, &cone->members, node, node);
        for (size_t i = 0; i < node->input_count; i++)
            PUSH(analysis->arena, pending, node->inputs[i]);
    }
}

static void add_result(Cone *cone, const Map *late, Value *value) {
    PUSH(cone->analysis->arena, cone->results, value);
    grow_cone(cone, late, value);
}

/* Gives the results for all iterations, in the order of the rows that the loop takes. */
static Value **emit_cone(Cone *cone, Builder *builder) {
    const Analysis *analysis = cone->analysis;
    Arena *arena = analysis->arena;
    for (const Node *node = analysis->body->first; node; node = node->next) {
        if (node->op != PRIM_bind || map_get(&analysis->dependent, node->inputs[0]))
            continue;
        map_put(arena, &cone->members, node, node);
        grow_cone(cone, &(Map){0}, node->inputs[0]);
    }
    Node *holder = build_row_holder(builder);
    Builder inside = {.block = holder->blocks[0], .debug = builder->debug};
    Value *iteration = inside.block->parameters[0];
    if (analysis->is_reversed)
        iteration = build_binary(&inside, PRIM_sub,
                                 build_size(&inside, size_offset(analysis->count, -1)), iteration);
    Size counter = bind_counter(&inside, iteration, analysis->count);
    Map copies = {0};
    map_put(arena, &copies, analysis->body->parameters[0], iteration);
    for (size_t i = 0; i < cone->inputs.count; i++) {
        const Value *input = cone->inputs.items[i];
        const Stack *stack = map_get(&cone->stacks, input);
        Value *row = build_row(&inside, stack->buffer, &stack->rows, counter);
        map_put(arena, &copies, input, build_reshape(&inside, row, type_shape(input->type)));
    }
    for (const Node *node = analysis->body->first; node; node = node->next)
        if (map_get(&cone->members, node))
            node_clone(node, inside.block, NULL, arena, &copies);
    for (size_t i = 0; i < cone->results.count; i++) {
        Value *copy = map_get(&copies, cone->results.items[i]);
        block_add_result(inside.block, copy ? copy : cone->results.items[i]);
    }
    Value **results = NEW_ARRAY(arena, Value *, cone->results.count);
    build_batch(builder, inside.block, analysis->count, false, results);
    node_destroy(holder);
    return results;
}

static bool hoist_matmuls(const Analysis *analysis) {
    if (analysis->has_effects)
        return false;
    Cone cone = {.analysis = analysis};
    double bytes = 0;
    for (const Node *node = analysis->body->first; node; node = node->next) {
        if (!is_starved(analysis, node) || map_get(&analysis->dependent, node->outputs[0]) ||
            !can_afford(analysis, bytes + bytes_estimate(node->outputs[0])))
            continue;
        bytes += bytes_estimate(node->outputs[0]);
        add_result(&cone, &(Map){0}, node->outputs[0]);
    }
    if (!cone.results.count)
        return false;
    Builder builder = builder_before(analysis->loop);
    Value **stacks = emit_cone(&cone, &builder);
    builder = builder_before(analysis->body->first);
    Size row = bind_counter(&builder, analysis->body->parameters[0], analysis->count);
    if (analysis->is_reversed)
        row = size_sub(builder_arena(&builder), size_offset(analysis->count, -1), row);
    for (size_t i = 0; i < cone.results.count; i++) {
        builder = builder_before(cone.results.items[i]->node);
        value_replace_uses(cone.results.items[i], build_item(&builder, stacks[i], row));
    }
    return true;
}

/* Work that the recurrence does not need. */
typedef struct {
    Value *parameter;
    Node *user;  /* the update of a buffer's row, or the addition of a term to a sum */
    Value *term; /* of a sum: a matmul, or views of one; or else NULL */
    Node *matmul;
    Rows rows;
} Sink;

typedef VECTOR(Sink) SinkVector;

static Node *match_shallow_matmul(const Analysis *analysis, const Value *term) {
    while ((match_op(term, PRIM_permute) || match_op(term, PRIM_reshape)) && has_one_use(term) &&
           is_movable(analysis, term->node))
        term = term->node->inputs[0];
    Node *node = match_op(term, PRIM_matmul);
    bool is_shallow = node && node->block == analysis->body && has_one_use(term) &&
                      is_movable(analysis, node) && dtype_is_float(term->type->dtype) &&
                      !varies_in(analysis->body, node->inputs[0]->type) &&
                      side_of(node->inputs[0], 1) < ENOUGH_DEPTH &&
                      side_of(term, 1) * side_of(term, 2) >= FEWEST_WEIGHTS;
    return is_shallow ? node : NULL;
}

/* Finds the matmuls in a tree of additions. Returns whether the carried value is a term too. */
static bool find_terms(const Analysis *analysis, Value *parameter, SinkVector *terms) {
    ValueVector sums = {0};
    bool has_parameter = false;
    PUSH(analysis->arena, sums, loop_next(parameter));
    while (sums.count) {
        const Value *sum = sums.items[--sums.count];
        Node *node = match_op(sum, PRIM_add) ? sum->node : match_op(sum, PRIM_sub);
        has_parameter |= sum == parameter;
        if (!node || node->block != analysis->body || !has_one_use(sum))
            continue;
        for (size_t i = 0; i < (node->op == PRIM_add ? 2 : 1); i++) {
            Value *term = node->inputs[i];
            Node *matmul = match_shallow_matmul(analysis, term);
            if (matmul)
                PUSH(analysis->arena, *terms,
                     (Sink){.parameter = parameter, .user = node, .term = term, .matmul = matmul});
            else
                PUSH(analysis->arena, sums, term);
        }
    }
    return has_parameter;
}

static SinkVector find_sinks(const Analysis *analysis) {
    SinkVector sinks = {0};
    for (size_t i = 1; i < analysis->body->parameter_count; i++) {
        Sink sink = {.parameter = analysis->body->parameters[i]};
        if (!has_one_use(sink.parameter) || !has_one_use(loop_next(sink.parameter)))
            continue;
        size_t count = sinks.count;
        sink.user = match_row_writer(sink.parameter, &sink.rows);
        if (sink.user && sink.rows.type->rank < MAX_RANK / 2)
            PUSH(analysis->arena, sinks, sink);
        else if (!find_terms(analysis, sink.parameter, &sinks))
            sinks.count = count;
    }
    return sinks;
}

/* The values that only sinks need. */
static Map find_late_values(const Analysis *analysis, SinkVector sinks) {
    Map late = {0};
    for (size_t i = 0; i < sinks.count; i++) {
        const Value *root =
            sinks.items[i].term ? sinks.items[i].term : sinks.items[i].user->outputs[0];
        map_put(analysis->arena, &late, root, root);
    }
    for (const Node *node = analysis->body->last; node; node = node->previous) {
        bool is_late = node->output_count == 1 && is_movable(analysis, node);
        for (const Use *use = is_late ? node->outputs[0]->uses : NULL; use; use = use->next)
            is_late &= use->user->output_count == 1 && map_get(&late, use->user->outputs[0]);
        if (is_late)
            map_put(analysis->arena, &late, node->outputs[0], node);
    }
    return late;
}

static void add_sink(Cone *cone, const Map *late, const Sink *sink) {
    for (size_t i = !sink->term; i < 2; i++)
        add_result(cone, late, (sink->term ? sink->matmul : sink->user)->inputs[i]);
}

static bool is_worth_sinking(const Analysis *analysis, const Map *late, const Sink *sink) {
    Cone cone = {.analysis = analysis};
    add_sink(&cone, late, sink);
    double bytes = 0;
    for (size_t i = 0; i < cone.inputs.count; i++) {
        if (varies_in(analysis->body, cone.inputs.items[i]->type) ||
            cone.inputs.items[i]->type->rank >= MAX_RANK / 2)
            return false;
        bytes += bytes_estimate(cone.inputs.items[i]);
    }
    bool gains = sink->term || !map_get(&analysis->variant, sink->user->inputs[1]);
    for (const Node *node = analysis->body->first; node && !gains; node = node->next)
        gains = map_get(&cone.members, node) && is_starved(analysis, node) &&
                map_get(late, node->outputs[0]);
    return gains && can_afford(analysis, bytes);
}

static void stack_inputs(Cone *cone) {
    const Analysis *analysis = cone->analysis;
    for (size_t i = 1; i < analysis->body->parameter_count; i++) {
        Stack stack = {.buffer = loop_result(analysis->body->parameters[i])};
        const Node *writer = match_row_writer(analysis->body->parameters[i], &stack.rows);
        for (const Value *value = writer ? writer->inputs[1] : NULL; value;
             value = match_op(value, PRIM_reshape) ? value->node->inputs[0] : NULL)
            map_put(analysis->arena, &cone->stacks, value,
                    COPY_ARRAY(analysis->arena, Stack, &stack, 1));
    }
    for (size_t i = 0; i < cone->inputs.count; i++) {
        Value *input = cone->inputs.items[i];
        if (map_get(&cone->stacks, input))
            continue;
        Stack *stack = NEW(analysis->arena, Stack);
        stack->rows.step = analysis->is_reversed ? -1 : 1;
        stack->buffer = loop_stack(analysis->loop, input, analysis->count, &stack->rows);
        map_put(analysis->arena, &cone->stacks, input, stack);
    }
}

/* The term's views, of another matmul. */
static Value *view_like(Builder *builder, const Value *term, Value *product) {
    if (match_op(term, PRIM_matmul))
        return product;
    Value *inner = view_like(builder, term->node->inputs[0], product);
    return build_like(builder, term->node, &inner);
}

static Value *write_all_rows(const Analysis *analysis, Builder *builder, Value *buffer, Rows rows,
                             Value *stack) {
    Arena *arena = builder_arena(builder);
    int axes[MAX_RANK];
    Size steps[MAX_RANK];
    Size *sizes = COPY_ARRAY(arena, Size, rows.type->sizes, rows.type->rank);
    for (int axis = 0; axis <= rows.type->rank; axis++) {
        axes[axis] = axis < rows.axis ? axis + 1 : axis == rows.axis ? 0 : axis;
        steps[axis] = size_constant(1);
    }
    sizes[rows.axis] = analysis->count;
    steps[rows.axis].constant = analysis->is_reversed ? -rows.step : rows.step;
    if (analysis->is_reversed)
        rows.starts[rows.axis] =
            size_add(arena, rows.starts[rows.axis],
                     size_scale(arena, size_offset(analysis->count, -1), rows.step));
    Value *update = build_reshape(builder, build_permute(builder, stack, axes),
                                  (SizeList){sizes, rows.type->rank});
    return build_update_slice(builder, buffer, update, rows.starts, steps);
}

/* Takes the sink's work out of the body. */
static void remove_sink(const Sink *sink) {
    Builder builder = builder_before(sink->user);
    if (!sink->term)
        loop_set_next(sink->parameter, sink->parameter);
    else
        node_set_input(sink->user, sink->user->inputs[1] == sink->term,
                       build_filled(&builder, sink->term->type, -0.0));
}

/* What the carried value comes to, given what it does without the sink. */
static Value *finish_sink(const Analysis *analysis, Builder *builder, const Sink *sink,
                          Value *before, Value *const *stacks) {
    builder->debug = (sink->term ? sink->matmul : sink->user)->debug;
    if (!sink->term)
        return write_all_rows(analysis, builder, before, sink->rows, stacks[0]);
    Value *products = build_binary(builder, PRIM_matmul, stacks[0], stacks[1]);
    return build_binary(builder, PRIM_add, before,
                        view_like(builder, sink->term, build_batch_sum(builder, products)));
}

static bool sink_matmuls(const Analysis *analysis) {
    /* A check in the body may be what makes a size valid. */
    if (analysis->has_effects && size_range(analysis->count).min < 1)
        return false;
    SinkVector all = find_sinks(analysis);
    Map late = find_late_values(analysis, all);
    SinkVector sinks = {0};
    Cone cone = {.analysis = analysis};
    for (size_t i = 0; i < all.count; i++) {
        if (!is_worth_sinking(analysis, &late, &all.items[i]))
            continue;
        PUSH(analysis->arena, sinks, all.items[i]);
        add_sink(&cone, &late, &all.items[i]);
    }
    if (!sinks.count)
        return false;
    for (size_t i = 0; i < sinks.count; i++)
        remove_sink(&sinks.items[i]);
    stack_inputs(&cone);
    Builder builder = builder_before(analysis->loop);
    builder.before = analysis->loop->next;
    Value **stacks = emit_cone(&cone, &builder);
    for (size_t i = 0; i < sinks.count;) {
        Value *result = loop_result(sinks.items[i].parameter);
        Node *stand_in = build_node(&builder, PRIM_alias, NULL, 0);
        value_replace_uses(result, node_add_output(stand_in, result->type));
        for (const Value *own = sinks.items[i].parameter;
             i < sinks.count && sinks.items[i].parameter == own; i++) {
            result = finish_sink(analysis, &builder, &sinks.items[i], result, stacks);
            stacks += sinks.items[i].term ? 2 : 1;
        }
        node_replace(stand_in, &result);
    }
    return true;
}

/* A backward loop reads each row of a gradient, and then clears it. If it reads the rows from the
 * gradient as it came, they can be cleared afterwards. */
static void read_cleared_rows_at_source(const Block *body) {
    for (size_t i = 1; i < body->parameter_count; i++) {
        Value *parameter = body->parameters[i];
        const Node *writer = match_row_writer(parameter, &(Rows){0});
        bool reads_own_row = writer && match_filled(writer->inputs[1]);
        for (const Use *use = parameter->uses; use && reads_own_row; use = use->next)
            reads_own_row =
                use->user == writer ||
                (use->user->op == PRIM_slice && use->user->block == body &&
                 type_equal(use->user->outputs[0]->type, writer->inputs[1]->type) &&
                 is_everywhere(use->user, ATTR_steps, 1) &&
                 sizes_equal(node_sizes(use->user, ATTR_starts), node_sizes(writer, ATTR_starts)));
        for (Use *use = parameter->uses, *next; use && reads_own_row; use = next) {
            next = use->next;
            if (use->user != writer)
                node_set_input(use->user, 0, loop_initial(parameter));
        }
    }
}

typedef bool Step(const Analysis *analysis);

static bool apply_in_block(Arena *arena, const Block *block, Step *step) {
    bool has_changed = false;
    for (Node *node = block->first, *next; node; node = next) {
        next = node->next;
        for (size_t i = 0; i < node->block_count; i++)
            has_changed |= apply_in_block(arena, node->blocks[i], step);
        Analysis analysis = {.arena = arena, .loop = node};
        if (node->op != PRIM_Loop || !loop_is_counted(node, &analysis.count) ||
            size_estimate(block->graph, analysis.count) < FEWEST_ITERATIONS)
            continue;
        analysis.body = node->blocks[0];
        read_cleared_rows_at_source(analysis.body);
        analyze(&analysis);
        has_changed |= step(&analysis);
    }
    return has_changed;
}

void distribute_loops(Graph *graph) {
    Guard guard;
    Arena *arena = arena_create_guarded(&guard);
    if (apply_in_block(arena, graph->body, sink_matmuls))
        simplify(graph);
    if (apply_in_block(arena, graph->body, hoist_matmuls))
        simplify(graph);
    guard_release(&guard);
}
