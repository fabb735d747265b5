/* Branches. One that is decided is just its side; any other becomes a prim::If, or a check if one
 * of its sides can only fail.
 *
 * `irc compile` has two remedies for a branch that it would have to refuse. If the sides cannot be
 * joined, each gets a copy of the code that follows, and they are joined at its end. And a side
 * that a typical call does not take may be left out, for a check that fails. */
#include <string.h>

#include "evaluator/control/join.h"
#include "ir/aot_model.h"

enum { MOST_DUPLICATIONS = 64, NO_SIDE = -1 };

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
    const Node *source; /* the If that it comes from, or NULL */
    bool duplicates;
    int recursions; /* the evaluator's count of undecided ones, before the branch */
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
    Node *node = branch->node;
    Node *copy =
        join->has_rooms ? node_clone(node, node->block, node, evaluator->heap, &(Map){0}) : NULL;
    for (int side = 0; side < 2; side++) {
        join_enter(join, &branch->sides[side].speculation, size_constant(side), &guard);
        evaluator->builder.block = branch->node->blocks[side];
        evaluator->builder.before = NULL;
        ValueVector values = join_flatten(join, branch->sides[side].results);
        guard_release(&guard);
        if (copy)
            measure_side(join, copy, side);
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

/* Whether the remedy may be applied at this If. If not, it is proposed for the next try. */
static bool is_granted(Remedies *remedies, Map *set, const Node *source, const Error *error) {
    if (remedies->proposal.message && !strcmp(remedies->proposal.message, error->message))
        return false;
    if (map_get(set, source))
        return true;
    remedies->proposal.message = arena_string(remedies->arena, error->message);
    remedies->proposal.set = set;
    remedies->proposal.node = source;
    return false;
}

/* The side to leave out after `failed` has failed, or the join has for NO_SIDE; or else NO_SIDE. */
static int choose_omission(const Branch *branch, int failed, const Error *error) {
    Evaluator *evaluator = branch->join.evaluator;
    Remedies *remedies = remedies_of(evaluator);
    /* To leave out a recursive call would leave only the recursion's end. */
    if (!remedies || !branch->source || !is_recoverable(error) ||
        evaluator->undecided_recursions != branch->recursions)
        return NO_SIDE;
    if (failed == NO_SIDE && !map_get(&remedies->duplicating, branch->source)) {
        is_granted(remedies, &remedies->duplicating, branch->source, error);
        return NO_SIDE;
    }
    TypicalSide typical = typical_side(evaluator, branch->sides[0].taken);
    int side = typical == TAKES_FIRST ? 1 : typical == TAKES_SECOND ? 0 : NO_SIDE;
    if (typical == TAKES_EITHER && !branch->duplicates && !is_in_library(evaluator))
        side = failed;
    if (side == NO_SIDE || (failed != NO_SIDE && failed != side) ||
        !is_granted(remedies, &remedies->omitting, branch->source, error))
        return NO_SIDE;
    if (typical == TAKES_EITHER)
        evaluator->last_omission = arena_string(evaluator->heap, error->message);
    return side;
}

/* The first line of a located error, without its place. */
static const char *cause_of(Arena *arena, const char *message) {
    static const char label[] = "error: ";
    const char *cause = strstr(message, label);
    cause = cause ? cause + strlen(label) : message;
    return arena_format(arena, "%.*s", (int)strcspn(cause, "\n"), cause);
}

/* Takes over the error. Returns the side that is left, if a check can stand for the other. */
static const Side *omit_or_give_up(Branch *branch, int failed, Error *error) {
    Evaluator *evaluator = branch->join.evaluator;
    Builder builder = evaluator->builder;
    const DebugInfo *place =
        failed == NO_SIDE ? builder.debug : branch->sides[failed].speculation.failed_at;
    error = debug_locate(error, place);
    Guard guard;
    guard_push(&guard, error_release, error);
    int side = choose_omission(branch, failed, error);
    if (side == NO_SIDE) {
        guard_dismiss(&guard);
        give_up(evaluator, branch->sides[0].taken, error, place);
    }
    const char *message = arena_format(evaluator->heap, OMITTED_BRANCH "%s",
                                       cause_of(evaluator->heap, error->message));
    guard_release(&guard);
    node_destroy(branch->node);
    const Side *kept = &branch->sides[1 - side];
    builder.debug = place;
    build_check(&builder, condition_value(evaluator, kept->taken), message, NULL, 0);
    PUSH(evaluator->heap, evaluator->facts, kept->taken);
    return kept;
}

/* Returns NULL if the sides have been joined, or else the only one that is left to evaluate. */
static const Side *try_both_sides(Branch *branch, int first_side) {
    Evaluator *evaluator = branch->join.evaluator;
    for (int i = 0; i < 2; i++) {
        Side *side = &branch->sides[i ^ first_side];
        Error *error = speculate(evaluator, &side->speculation, branch->node->blocks[side->side],
                                 run_side, side);
        if (!error)
            continue;
        if (error->kind != ERROR_INVALID || error->located)
            return omit_or_give_up(branch, side->side, error);
        turn_into_check(evaluator, branch->node, side, error);
        return &branch->sides[1 - side->side];
    }
    Builder builder = evaluator->builder;
    Error *error = attempt(join_sides, branch);
    evaluator->builder = builder;
    return error ? omit_or_give_up(branch, NO_SIDE, error) : NULL;
}

static void emit_branch(Branch *branch, Size condition, int first_side, Arm *arm, void *context,
                        Object *results) {
    Evaluator *evaluator = branch->join.evaluator;
    branch->recursions = evaluator->undecided_recursions;
    for (int i = 0; i < 2; i++) {
        node_add_block(branch->node);
        branch->sides[i] =
            (Side){.evaluator = evaluator,
                   .arm = arm,
                   .context = context,
                   .side = i,
                   .taken = i ? size_not(evaluator->heap, condition) : condition,
                   .results = NEW_ARRAY(evaluator->heap, Object, branch->join.root_count)};
    }
    if (evaluator->mode.specialization)
        evaluator->mode.specialization->wanted_slots.count = 0;
    const Side *left = try_both_sides(branch, first_side);
    if (left) {
        arm(evaluator, context, left->side, results);
        return;
    }
    branch->join.iteration = branch->sides[1].taken;
    Value *none = NULL;
    join_rebuild(&branch->join,
                 (Arrival){.values = branch->node->output_count ? branch->node->outputs : &none},
                 results);
}

static Branch create_branch(Evaluator *evaluator, Size condition, size_t count) {
    Value *flag = condition_value(evaluator, condition);
    return (Branch){.join = join_create(evaluator, count),
                    .node = build_node(&evaluator->builder, PRIM_If, &flag, 1)};
}

void branch(Evaluator *evaluator, Size condition, int first_side, Arm *arm, void *context,
            Object *results, size_t count) {
    Branch state = create_branch(evaluator, condition, count);
    emit_branch(&state, condition, first_side, arm, context, results);
}

static void run_block(Evaluator *evaluator, void *context, int side, Object *results) {
    const Node *node = context;
    /* The library's If finds its side among the facts. */
    if (node->op == PRIM_If)
        evaluate_block(evaluator, node->blocks[side]);
    else
        evaluate_node(evaluator, node);
    Value *const *values = node->op == PRIM_If ? node->blocks[side]->end->inputs : node->outputs;
    for (size_t i = 0; i < node->output_count; i++)
        results[i] = node->outputs[i]->uses ? *slot_of(evaluator, values[i]) : (Object){0};
}

static bool ends_by_raising(const Block *block) {
    for (const Node *node = block->first; node; node = node->next)
        if (node->op == PRIM_RaiseException)
            return true;
    return false;
}

static void leave_side(Evaluator *evaluator, const Block *side) {
    for (size_t i = 0; i < side->owner->output_count; i++)
        *slot_of(evaluator, side->owner->outputs[i]) = *slot_of(evaluator, side->end->inputs[i]);
}

typedef struct {
    const Node *node;
    const Block *scope;
} Tail;

static void run_to_end_of_scope(Evaluator *evaluator, void *context, int side, Object *results) {
    const Tail *tail = context;
    const Node *node = tail->node;
    const Block *block = node->op == PRIM_If ? node->blocks[side] : node->block;
    bool goes_on = node->op == PRIM_If ? evaluate_block_in_scope(evaluator, block, tail->scope)
                                       : evaluate_in_scope(evaluator, node, tail->scope);
    for (; goes_on && block != tail->scope; block = block->owner->block) {
        leave_side(evaluator, block);
        goes_on = evaluate_in_scope(evaluator, block->owner->next, tail->scope);
    }
    const Node *end = tail->scope->end;
    const Node *owner = tail->scope->owner;
    for (size_t i = 0; i < end->input_count; i++) {
        bool is_unused = owner && owner->op == PRIM_If && !owner->outputs[i]->uses;
        results[i] = is_unused ? (Object){0} : *slot_of(evaluator, end->inputs[i]);
    }
}

static bool evaluate_undecided(Evaluator *evaluator, const Node *node, Size condition,
                               const Block *scope) {
    const Remedies *remedies = remedies_of(evaluator);
    bool duplicates = remedies && map_get(&remedies->duplicating, node) &&
                      evaluator->duplications < MOST_DUPLICATIONS;
    size_t count = duplicates ? scope->end->input_count : node->output_count;
    Value *const *values = duplicates ? scope->end->inputs : node->outputs;
    Object *results = NEW_ARRAY(evaluator->heap, Object, count);
    Branch state = create_branch(evaluator, condition, count);
    state.source = node;
    state.duplicates = duplicates;
    evaluator->duplications += duplicates;
    /* A side that raises is best met first. In a guard on a size, that is most often the second. */
    if (duplicates)
        emit_branch(&state, condition, 1, run_to_end_of_scope, &(Tail){node, scope}, results);
    else
        emit_branch(&state, condition, node->op == PRIM_If && ends_by_raising(node->blocks[1]),
                    run_block, (void *)node, results);
    for (size_t i = 0; i < count; i++)
        if (results[i].kind || !duplicates)
            *slot_of(evaluator, values[i]) = results[i];
    return !duplicates;
}

bool evaluate_if(Evaluator *evaluator, const Node *node, const Block *scope) {
    if (node->op == PRIM_If && (node->input_count != 1 || node->block_count != 2 ||
                                node->blocks[0]->end->input_count != node->output_count ||
                                node->blocks[1]->end->input_count != node->output_count))
        fail(ERROR_INVALID, "prim::If needs a condition, and two blocks that give its results");
    Size condition = truth(evaluator, *slot_of(evaluator, node->inputs[0]));
    Decision decision = decide(evaluator, condition);
    if (decision == UNDECIDED)
        return evaluate_undecided(evaluator, node, condition, scope);
    if (node->op != PRIM_If) {
        evaluate_node(evaluator, node);
        return true;
    }
    const Block *block = node->blocks[decision == DECIDED_FALSE];
    bool goes_on = evaluate_block_in_scope(evaluator, block, scope);
    if (goes_on)
        leave_side(evaluator, block);
    return goes_on;
}
