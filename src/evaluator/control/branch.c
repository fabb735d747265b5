/* Branches. One that is decided is just its side; any other becomes a prim::If, or a check if one
 * of its sides can only fail. */
#include "evaluator/control/join.h"

typedef struct {
    Evaluator *evaluator;
    Arm *arm;
    void *context;
    int side;
    Size taken; /* the condition on which it runs */
    Object *results;
    Speculation speculation;
} Side;

typedef struct {
    JoinPoint join;
    Node *node;
    Side sides[2];
} Branch;

static void run_side(void *context) {
    Side *side = context;
    PUSH(side->evaluator->heap, side->evaluator->facts, side->taken);
    side->arm(side->evaluator, side->context, side->side, side->results);
}

static void turn_into_check(Evaluator *evaluator, Node *node, const Side *failing, Error *error) {
    Guard guard;
    guard_push(&guard, error_release, error);
    Object message = failing->speculation.raised;
    if (message.kind != OBJECT_STRING)
        message = object_string(arena_string(evaluator->heap, error->message));
    guard_release(&guard);
    Block *block = node->blocks[failing->side];
    while (node->blocks[1 - failing->side]->last)
        node_destroy(node->blocks[1 - failing->side]->last);
    Size holds = size_not(evaluator->heap, failing->taken);
    Builder builder = evaluator->builder;
    evaluator->builder.debug = failing->speculation.failed_at;
    if (block->first) {
        /* The message may show numbers that only this side computes. */
        evaluator->builder.block = block;
        evaluator->builder.before = NULL;
        emit_check(evaluator, condition_value(evaluator, size_constant(0)), message);
    } else {
        node_destroy(node);
        emit_check(evaluator, condition_value(evaluator, holds), message);
    }
    evaluator->builder = builder;
    PUSH(evaluator->heap, evaluator->facts, holds);
}

static void join_sides(void *context) {
    Branch *branch = context;
    JoinPoint *join = &branch->join;
    Evaluator *evaluator = join->evaluator;
    Guard guard;
    for (int side = 0; side < 2; side++)
        join_add_changes(join, &branch->sides[side].speculation);
    do {
        join->changed = false;
        for (int side = 0; side < 2; side++) {
            join_enter(join, &branch->sides[side].speculation, size_constant(side), &guard);
            join_widen(join, branch->sides[side].results);
            guard_release(&guard);
        }
    } while (join->changed);
    for (int side = 0; side < 2; side++) {
        join_enter(join, &branch->sides[side].speculation, size_constant(side), &guard);
        evaluator->builder.block = branch->node->blocks[side];
        evaluator->builder.before = NULL;
        ValueVector values = join_flatten(join, branch->sides[side].results);
        guard_release(&guard);
        for (size_t i = 0; i < values.count; i++) {
            block_add_result(branch->node->blocks[side], values.items[i]);
            if (side)
                node_add_output(branch->node, values.items[i]->type);
        }
    }
}

void give_up(Evaluator *evaluator, Size condition, Error *error, const DebugInfo *debug) {
    Guard guard;
    guard_push(&guard, error_release, error);
    if (evaluator->mode.specialization && !evaluator->mode.specialization->wanted_slots.count)
        want_inputs_of(evaluator, condition);
    guard_dismiss(&guard);
    error = debug_locate(error, debug);
    if (is_recoverable(error))
        error->kind = ERROR_DYNAMIC;
    fail_with(error);
}

void branch(Evaluator *evaluator, Size condition, int first_side, Arm *arm, void *context,
            Object *results, size_t count) {
    Value *flag = condition_value(evaluator, condition);
    Branch state = {.join = join_create(evaluator, count),
                    .node = build_node(&evaluator->builder, PRIM_If, &flag, 1)};
    for (int i = 0; i < 2; i++) {
        node_add_block(state.node);
        state.sides[i] = (Side){.evaluator = evaluator,
                                .arm = arm,
                                .context = context,
                                .side = i,
                                .taken = i ? size_not(evaluator->heap, condition) : condition,
                                .results = NEW_ARRAY(evaluator->heap, Object, count)};
    }
    if (evaluator->mode.specialization)
        evaluator->mode.specialization->wanted_slots.count = 0;
    for (int i = 0; i < 2; i++) {
        Side *side = &state.sides[i ^ first_side];
        Error *error = speculate(evaluator, &side->speculation, state.node->blocks[side->side],
                                 run_side, side);
        if (!error)
            continue;
        if (error->kind != ERROR_INVALID || error->located)
            give_up(evaluator, condition, error, side->speculation.failed_at);
        turn_into_check(evaluator, state.node, side, error);
        arm(evaluator, context, 1 - side->side, results);
        return;
    }
    Builder builder = evaluator->builder;
    Error *error = attempt(join_sides, &state);
    evaluator->builder = builder;
    if (error)
        give_up(evaluator, condition, error, builder.debug);
    state.join.iteration = state.sides[1].taken;
    Value *none = NULL;
    join_rebuild(&state.join,
                 (Arrival){.values = state.node->output_count ? state.node->outputs : &none},
                 results);
}

static void run_block(Evaluator *evaluator, void *context, int side, Object *results) {
    const Node *node = context;
    const Block *block = node->blocks[side];
    evaluate_block(evaluator, block);
    for (size_t i = 0; i < node->output_count; i++)
        results[i] =
            node->outputs[i]->uses ? *slot_of(evaluator, block->end->inputs[i]) : (Object){0};
}

static bool ends_by_raising(const Block *block) {
    for (const Node *node = block->first; node; node = node->next)
        if (node->op == PRIM_RaiseException)
            return true;
    return false;
}

void evaluate_if(Evaluator *evaluator, const Node *node) {
    if (node->input_count != 1 || node->block_count != 2 ||
        node->blocks[0]->end->input_count != node->output_count ||
        node->blocks[1]->end->input_count != node->output_count)
        fail(ERROR_INVALID, "prim::If needs a condition, and two blocks that give its results");
    Size condition = truth(evaluator, *slot_of(evaluator, node->inputs[0]));
    Decision decision = decide(evaluator, condition);
    if (decision != UNDECIDED) {
        const Block *block = node->blocks[decision == DECIDED_FALSE];
        evaluate_block(evaluator, block);
        for (size_t i = 0; i < node->output_count; i++)
            *slot_of(evaluator, node->outputs[i]) = *slot_of(evaluator, block->end->inputs[i]);
        return;
    }
    Object *results = NEW_ARRAY(evaluator->heap, Object, node->output_count);
    branch(evaluator, condition, ends_by_raising(node->blocks[1]), run_block, (void *)node, results,
           node->output_count);
    for (size_t i = 0; i < node->output_count; i++)
        *slot_of(evaluator, node->outputs[i]) = results[i];
}
