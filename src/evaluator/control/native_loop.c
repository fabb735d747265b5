/* Turns the remaining iterations of a loop into a prim::Loop. The body is evaluated again and
 * again, each time with more of its variables left open, until what it gives fits what it was
 * given. */
#include "evaluator/control/join.h"
#include "ir/passes/passes.h"

enum { MOST_ROUNDS = 16, MOST_IDLE_BYTES = 256 << 20 };

typedef struct {
    JoinPoint join;
    const Node *source;
    int64_t first;
    Size proceeds;
    const Object *initial;
    Object *results;
    Node *node;
    Size counter;
    Size goes_on;
    Speculation speculation;
    const DebugInfo *failed_at;
    Size length; /* of a live sequence that it walks, before the loop */
    bool changes_length;
    bool is_counted; /* it makes all its iterations */
} NativeLoop;

static const Type *index_type(Evaluator *evaluator) {
    return type_tensor(evaluator->heap, DTYPE_I64, 0, NULL);
}

static void run_round(void *context) {
    NativeLoop *loop = context;
    JoinPoint *join = &loop->join;
    Evaluator *evaluator = join->evaluator;
    Value *iteration = block_add_parameter(evaluator->builder.block, index_type(evaluator));
    loop->counter = bounded_element(evaluator, iteration, size_constant(0),
                                    size_offset(join->most_iterations, -1));
    join->iteration = loop->counter;
    join_rebuild(join, (Arrival){0}, loop->results);
    loop->goes_on = run_iteration(evaluator, loop->source, size_offset(loop->counter, loop->first),
                                  loop->results);
    Decision decision = decide(evaluator, loop->goes_on);
    loop->goes_on = decision == UNDECIDED ? loop->goes_on : size_constant(decision);
    loop->changes_length =
        has_live_length(evaluator, loop->source) &&
        !size_equal(loop->length, current_iterations(evaluator, loop->source,
                                                     size_offset(loop->counter, loop->first + 1)));
}

/* Returns whether an abstract value changed. */
static bool widen_with_entry(NativeLoop *loop) {
    JoinPoint *join = &loop->join;
    bool changed = join->changed;
    join->iteration = size_constant(0);
    do {
        join->changed = false;
        join_widen(join, loop->initial);
        changed |= join->changed;
    } while (join->changed);
    return changed;
}

static void find_fixed_point(NativeLoop *loop) {
    JoinPoint *join = &loop->join;
    Evaluator *evaluator = join->evaluator;
    widen_with_entry(loop);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        if (loop->node)
            node_destroy(loop->node);
        loop->node = build_node(&evaluator->builder, PRIM_Loop, NULL, 0);
        Error *error =
            speculate(evaluator, &loop->speculation, node_add_block(loop->node), run_round, loop);
        if (error) {
            loop->failed_at = loop->speculation.failed_at;
            fail_with(error);
        }
        join_add_changes(join, &loop->speculation);
        join->changed = widen_with_entry(loop);
        Guard guard;
        join_enter(join, &loop->speculation, size_offset(loop->counter, 1), &guard);
        join_widen(join, loop->results);
        guard_release(&guard);
        if (!widen_with_entry(loop))
            return;
    }
    fail(ERROR_DYNAMIC, "the types of this loop's variables do not settle");
}

/* What one path passes on: whether the loop goes on, and the values that it carries. */
static ValueVector flatten_path(NativeLoop *loop, Size goes_on, const Object *objects) {
    JoinPoint *join = &loop->join;
    Evaluator *evaluator = join->evaluator;
    Builder *builder = &evaluator->builder;
    ValueVector values = {0};
    PUSH(evaluator->heap, values, condition_value(evaluator, goes_on));
    ValueVector carried = join_flatten(join, objects);
    for (size_t i = 0; i < carried.count; i++)
        PUSH(evaluator->heap, values, carried.items[i]);
    for (size_t i = 0; i < join->rooms.count; i++) {
        Room room = join->rooms.items[i];
        Value *fits = condition_value(evaluator, size_le(evaluator->heap, room.needed, room.size));
        values.items[0] = build_binary(builder, PRIM_bit_and, values.items[0], fits);
        PUSH(evaluator->heap, values, build_size(builder, room.needed));
    }
    if (!loop->is_counted)
        PUSH(evaluator->heap, values, build_size(builder, join->iteration));
    return values;
}

static void connect_node(NativeLoop *loop) {
    JoinPoint *join = &loop->join;
    Evaluator *evaluator = join->evaluator;
    Builder *builder = &evaluator->builder;
    Node *node = loop->node;
    Block *body = node->blocks[0];
    Node *previous = node->previous;
    builder->before = node;
    node_add_input(node, build_size(builder, join->most_iterations));
    ValueVector inputs = flatten_path(loop, loop->proceeds, loop->initial);
    for (size_t i = 0; i < join->rooms.count + !loop->is_counted; i++)
        block_add_parameter(body, index_type(evaluator));
    builder->block = body;
    builder->before = NULL;
    Guard guard;
    join_enter(join, &loop->speculation, size_offset(loop->counter, 1), &guard);
    ValueVector results = flatten_path(loop, loop->goes_on, loop->results);
    guard_release(&guard);
    for (size_t i = 0; i < inputs.count; i++) {
        node_add_input(node, inputs.items[i]);
        block_add_result(body, results.items[i]);
        if (i)
            node_add_output(node, inputs.items[i]->type);
    }
    if (join->has_rooms || join->searches_iterations)
        search_rooms(join, previous ? previous->next : node->block->first, node);
}

static void start_join(NativeLoop *loop, Size most_iterations) {
    Evaluator *evaluator = loop->join.evaluator;
    Size iteration_room = is_measuring(evaluator) ? new_room(evaluator) : size_constant(0);
    loop->join = join_create(evaluator, loop->source->output_count);
    loop->join.is_loop = true;
    loop->join.most_iterations = most_iterations;
    loop->join.iteration_room = iteration_room;
}

static void build_loop(void *context) {
    NativeLoop *loop = context;
    Evaluator *evaluator = loop->join.evaluator;
    if (has_live_length(evaluator, loop->source))
        loop->length = current_iterations(evaluator, loop->source, size_constant(loop->first));
    find_fixed_point(loop);
    if (loop->changes_length)
        fail(ERROR_DYNAMIC, "the length of what this loop walks is found only on the way");
    Size bound;
    if (loop->join.searches_iterations &&
        prove_iterations(&loop->join, loop->counter, loop->goes_on, loop->results, &bound)) {
        start_join(loop, bound);
        find_fixed_point(loop);
    }
    loop->is_counted = size_is(loop->proceeds, 1) && size_is(loop->goes_on, 1) &&
                       !loop->join.has_rooms && !loop->join.searches_iterations;
    if (loop->join.searches_iterations)
        loop->join.most_iterations = loop->join.iteration_room;
    /* The interpreter has nothing to fall back on, should one of the marks be in the way later. */
    if (evaluator->mode.interpreter && loop->join.leaves_marks)
        fail(ERROR_DYNAMIC, "this loop shares tensors between its iterations");
    if (!loop->is_counted && loop->join.reserved_bytes > MOST_IDLE_BYTES && has_fallback(evaluator))
        fail(ERROR_DYNAMIC, "a list grows in a loop that may end long before its bound");
    /* Every iteration would write all the padding. */
    if (!loop->is_counted && loop->join.has_growing_tensor && has_fallback(evaluator))
        fail(ERROR_DYNAMIC, "a tensor grows in a loop that may end long before its bound");
    connect_node(loop);
}

Error *emit_native_loop(Evaluator *evaluator, const Node *source, int64_t first, Size iterations,
                        Size proceeds, Object *carried) {
    Arena *heap = evaluator->heap;
    size_t count = source->output_count;
    NativeLoop loop = {.join.evaluator = evaluator,
                       .source = source,
                       .first = first,
                       .proceeds = proceeds,
                       .initial = carried,
                       .results = NEW_ARRAY(heap, Object, count),
                       .failed_at = evaluator->builder.debug};
    JoinPoint *join = &loop.join;
    start_join(&loop, size_offset(iterations, -first));
    if (prove(evaluator, size_lt(heap, size_constant(first), iterations)) != DECIDED_TRUE)
        join->most_iterations = size_max(heap, join->most_iterations, size_constant(0));
    Builder builder = evaluator->builder;
    Error *error = attempt(build_loop, &loop);
    evaluator->builder = builder;
    Node *node = loop.node;
    if (error) {
        if (node)
            node_destroy(node);
        return debug_locate(error, loop.failed_at);
    }
    if (!evaluator->has_hidden_writes)
        hoist_differentiable(heap, node);
    if (is_interpreting(evaluator))
        compute_all(evaluator, NULL, 0, node);
    join->iteration = loop.is_counted
                          ? join->most_iterations
                          : bounded_element(evaluator, node->outputs[node->output_count - 1],
                                            size_constant(0), join->most_iterations);
    Value *none = NULL;
    Arrival arrival = {node->output_count ? node->outputs : &none,
                       size_is(proceeds, 1) &&
                           prove(evaluator, size_lt(heap, size_constant(first), iterations)) ==
                               DECIDED_TRUE};
    join_rebuild(join, arrival, carried);
    return NULL;
}
