/* Room for sizes that have no bound.
 *
 * The results of an If or a Loop have sizes that are known before it starts. Where no bound gives
 * such a size, it is a variable, and a copy of the node runs first to find its value. Only the
 * copy's sizes are used, so the work that does not lead to them is removed as dead code. */
#include "evaluator/control/join.h"
#include "support/memory.h"

enum { FIRST_ITERATIONS = 64, ITERATION_FACTOR = 4, ROOM_FACTOR = 2 };

Size new_room(Evaluator *evaluator) {
    return graph_add_variable(evaluator->graph, NULL, (Range){0, MAX_TENSOR_BYTES}, false);
}

bool is_measuring(const Evaluator *evaluator) {
    return evaluator->mode.specialization && evaluator->mode.call->joins == JOINS_MEASURED;
}

bool may_measure(const Evaluator *evaluator) {
    if (evaluator->mode.specialization)
        evaluator->mode.specialization->wants_measuring = true;
    return is_measuring(evaluator);
}

Size iteration_bound(JoinPoint *join, const char *what_grows) {
    if (size_range(join->most_iterations).min <= MAX_LIST_LENGTH)
        return join->most_iterations;
    if (!is_ahead_of_time(join->evaluator) || !may_measure(join->evaluator))
        fail(ERROR_DYNAMIC, "%s grows in a loop whose length has no bound", what_grows);
    join->searches_iterations = true;
    return join->iteration_room;
}

void measure_side(const JoinPoint *join, Node *copy, int side) {
    Builder inside = {.block = copy->blocks[side], .debug = copy->debug};
    Builder after = builder_before(copy->next);
    for (size_t i = 0; i < join->rooms.count; i++) {
        Value *needed = build_size(&inside, join->rooms.items[i].needed);
        block_add_result(inside.block, needed);
        if (side)
            build_bind(&after, node_add_output(copy, needed->type), join->rooms.items[i].size);
    }
}

static void add_guess(Builder *builder, Node *search, Size room, int64_t first) {
    Value *guess = build_integer(builder, DTYPE_I64, first);
    Builder inside = {.block = search->blocks[0], .debug = search->debug};
    node_add_input(search, guess);
    build_bind(&inside, block_add_parameter(inside.block, guess->type), room);
    Builder after = builder_before(search->next);
    build_bind(&after, node_add_output(search, guess->type), room);
}

static Node *begin_search(const JoinPoint *join, Node *before) {
    Builder builder = builder_before(before);
    Value *bounds[] = {build_integer(&builder, DTYPE_I64, INT64_MAX),
                       build_integer(&builder, DTYPE_BOOL, true)};
    Node *search = builder.before = build_node(&builder, PRIM_Loop, bounds, COUNT_OF(bounds));
    block_add_parameter(node_add_block(search), bounds[0]->type);
    for (size_t i = 0; i < join->rooms.count; i++)
        add_guess(&builder, search, join->rooms.items[i].size, 0);
    if (join->searches_iterations)
        add_guess(&builder, search, join->iteration_room, FIRST_ITERATIONS);
    return search;
}

void search_rooms(const JoinPoint *join, Node *first, const Node *loop) {
    Node *search = begin_search(join, first);
    Arena *heap = join->evaluator->heap;
    Block *body = search->blocks[0];
    Builder builder = {.block = body, .debug = search->debug};
    size_t count = search->output_count;
    Map copies = {0};
    for (const Node *node = first; node != loop; node = node->next)
        node_clone(node, body, NULL, heap, &copies);
    const Node *trial = node_clone(loop, body, NULL, heap, &copies);
    /* The loop's last results are what each room needed, and then the number of iterations. */
    Value *const *needs = trial->outputs + trial->output_count - 1 - join->rooms.count;
    Value *repeats = build_integer(&builder, DTYPE_BOOL, false);
    block_add_result(body, repeats);
    for (size_t i = 0; i < count; i++) {
        bool is_room = i < join->rooms.count;
        Value *guess = body->parameters[i + 1];
        Value *is_short = build_binary(&builder, is_room ? PRIM_lt : PRIM_le, guess, needs[i]);
        Value *factor =
            build_integer(&builder, DTYPE_I64, is_room ? ROOM_FACTOR : ITERATION_FACTOR);
        Value *larger = build_binary(&builder, PRIM_mul, needs[i], factor);
        block_add_result(body, build_select(&builder, is_short, larger, guess));
        repeats = build_binary(&builder, PRIM_bit_or, repeats, is_short);
    }
    node_set_input(body->end, 0, repeats);
}
