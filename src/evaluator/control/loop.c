/* Loops. Iterations are unrolled while that is cheap and their number is known; the rest become a
 * native loop. If they cannot, an iteration or two more may settle the types, as when a None
 * becomes a tensor.
 */
#include "evaluator/control/control.h"

enum {
    MOST_ATTEMPTS = 3,
    MANY_ITERATIONS = 16, /* more than these are not unrolled past the small budget */
    SMALL_BUDGET = 400,
    LARGE_BUDGET = 20000,
    MOST_FOLDED_ITERATIONS = 1000, /* that emit nothing */
    MOST_UNROLLED_ITERATIONS = 1000000,
    MOST_BRANCHED_ITERATIONS = 32,
    INTERPRETED_ITERATIONS = 256,
};

typedef struct {
    const Node *node;
    Size iterations;
    Size length; /* of what it walks, when that was last read */
    int64_t iteration;
    Size proceeds;
    size_t emitted; /* nodes, by the iterations so far */
    int attempts;
    Error *refusal; /* why the last attempt failed */
} Loop;

static bool is_carried(const Node *loop, size_t index) {
    return loop->outputs[index]->uses || loop->blocks[0]->parameters[index + 1]->uses;
}

/* Between iterations, the carried objects are in the slots of the node's outputs. */
static Object *carried_objects(Evaluator *evaluator, const Node *loop) {
    Object *carried = NEW_ARRAY(evaluator->heap, Object, loop->output_count + 1);
    for (size_t i = 0; i < loop->output_count; i++)
        carried[i] = *slot_of(evaluator, loop->outputs[i]);
    return carried;
}

static void keep_carried(Evaluator *evaluator, const Node *loop, const Object *carried) {
    for (size_t i = 0; i < loop->output_count; i++)
        *slot_of(evaluator, loop->outputs[i]) = carried[i];
}

Size run_iteration(Evaluator *evaluator, const Node *loop, Size iteration, Object *carried) {
    const Block *body = loop->blocks[0];
    const DebugInfo *site = evaluator->builder.debug;
    poll_cancellation(evaluator);
    *slot_of(evaluator, body->parameters[0]) = object_size(iteration);
    for (size_t i = 0; i < loop->output_count; i++)
        *slot_of(evaluator, body->parameters[i + 1]) =
            carried ? carried[i] : *slot_of(evaluator, loop->outputs[i]);
    const char *omission = evaluator->last_omission;
    evaluate_block(evaluator, body);
    evaluator->builder.debug = site;
    for (size_t i = 0; i < loop->output_count; i++)
        *(carried ? &carried[i] : slot_of(evaluator, loop->outputs[i])) =
            is_carried(loop, i) ? *slot_of(evaluator, body->end->inputs[i + 1]) : (Object){0};
    Size proceeds = truth(evaluator, *slot_of(evaluator, body->end->inputs[0]));
    if (evaluator->last_omission != omission && size_is(proceeds, 0))
        fail(ERROR_DYNAMIC, "this loop cannot repeat: %s", evaluator->last_omission);
    evaluator->activation->node = loop;
    return proceeds;
}

static bool is_long(const Evaluator *evaluator, const Loop *loop) {
    /* A while loop is guessed to go on for as long again. */
    int64_t left = size_is(loop->iterations, INT64_MAX)
                       ? loop->iteration
                       : loop->iterations.constant - loop->iteration;
    if (!loop->iteration)
        return false;
    if (is_interpreting(evaluator))
        return evaluator->mode.interpreter->execute && left > INTERPRETED_ITERATIONS;
    double projected = (double)loop->emitted / (double)loop->iteration * (double)left;
    return (left > MANY_ITERATIONS &&
            (projected > SMALL_BUDGET || loop->iteration > MOST_FOLDED_ITERATIONS)) ||
           (left > 2 && projected > LARGE_BUDGET);
}

static bool try_native(Evaluator *evaluator, Loop *loop) {
    Object *carried = carried_objects(evaluator, loop->node);
    loop->attempts++;
    error_destroy(loop->refusal);
    loop->refusal = NULL;
    Error *error = emit_native_loop(evaluator, loop->node, loop->iteration, loop->iterations,
                                    loop->proceeds, carried);
    if (error && !is_recoverable(error))
        fail_with(error);
    loop->refusal = error;
    if (!error)
        keep_carried(evaluator, loop->node, carried);
    return !error;
}

static _Noreturn void fail_with_refusal(Evaluator *evaluator, Loop *loop, Size cause) {
    Error *error = loop->refusal;
    loop->refusal = NULL;
    give_up(evaluator, cause, error, NULL);
}

static void run_optional_iteration(Evaluator *evaluator, void *context, int side, Object *results) {
    const Loop *loop = context;
    size_t count = loop->node->output_count;
    for (size_t i = 0; i < count; i++)
        results[i] = *slot_of(evaluator, loop->node->outputs[i]);
    results[count] = object_condition(
        side ? size_constant(0)
             : run_iteration(evaluator, loop->node, size_constant(loop->iteration), results));
}

/* Each iteration of a short loop can be a branch of its own. */
static void branch_on_iteration(Evaluator *evaluator, Loop *loop, Size runs) {
    size_t count = loop->node->output_count;
    if (size_range(loop->iterations).max - loop->iteration > MOST_BRANCHED_ITERATIONS)
        fail_with_refusal(evaluator, loop, runs);
    Object *results = NEW_ARRAY(evaluator->heap, Object, count + 1);
    branch(evaluator, runs, 0, run_optional_iteration, loop, results, count + 1);
    keep_carried(evaluator, loop->node, results);
    loop->proceeds = results[count].size;
}

static bool is_too_long(const Evaluator *evaluator, const Loop *loop) {
    bool is_interpreted = is_interpreting(evaluator);
    return loop->refusal && !is_interpreted &&
           (loop->iteration > MOST_UNROLLED_ITERATIONS ||
            (has_fallback(evaluator) && loop->iteration > 4 * (int64_t)MANY_ITERATIONS &&
             loop->emitted > LARGE_BUDGET));
}

Size current_iterations(Evaluator *evaluator, const Node *loop, Size done) {
    Object limit = *slot_of(evaluator, loop->inputs[0]);
    return node_find(loop, ATTR_walks) ? walk_length(evaluator, limit, done)
                                       : index_of(evaluator, limit);
}

bool has_live_length(const Evaluator *evaluator, const Node *loop) {
    return node_find(loop, ATTR_walks) && is_live(*slot_of(evaluator, loop->inputs[0]));
}

/* An iterator may do work to find its next item, which it must not do after a `break`. */
static void follow_length(Evaluator *evaluator, Loop *loop) {
    Decision proceeds = decide(evaluator, loop->proceeds);
    bool is_lazy = is_iterator(*slot_of(evaluator, loop->node->inputs[0]));
    if (proceeds == DECIDED_FALSE)
        return;
    if (is_lazy && proceeds == UNDECIDED)
        fail(ERROR_DYNAMIC, "how many items this loop takes from its iterator depends on data");
    if (is_lazy && loop->emitted > LARGE_BUDGET && has_fallback(evaluator))
        fail(ERROR_DYNAMIC, "this loop takes too many items from an iterator to be unrolled");
    Size length = current_iterations(evaluator, loop->node, size_constant(loop->iteration));
    if (!size_is_constant(length) && size_equal(length, loop->length))
        return;
    loop->iterations = loop->length = length;
}

static void run_loop(Evaluator *evaluator, Loop *loop) {
    for (bool is_live = has_live_length(evaluator, loop->node);; loop->iteration++) {
        if (is_live && loop->iteration)
            follow_length(evaluator, loop);
        Size runs =
            size_mul(evaluator->heap, loop->proceeds,
                     size_lt(evaluator->heap, size_constant(loop->iteration), loop->iterations));
        Decision decision = prove(evaluator, runs);
        if (decision == DECIDED_FALSE)
            return;
        bool is_open = decision == UNDECIDED || !size_is_constant(loop->iterations);
        if (loop->attempts < MOST_ATTEMPTS && (is_open || is_long(evaluator, loop)) &&
            try_native(evaluator, loop))
            return;
        int64_t hint;
        if (loop->attempts == MOST_ATTEMPTS && size_hint(evaluator, loop->iterations, &hint))
            loop->iterations = size_constant(known_size(evaluator, loop->iterations));
        decision = decide(evaluator, runs);
        if (decision == DECIDED_FALSE)
            return;
        if (is_too_long(evaluator, loop))
            fail_with_refusal(evaluator, loop, runs);
        if (decision == UNDECIDED) {
            branch_on_iteration(evaluator, loop, runs);
            continue;
        }
        size_t node_count = evaluator->graph->node_count;
        loop->proceeds = run_iteration(evaluator, loop->node, size_constant(loop->iteration), NULL);
        if (is_interpreting(evaluator))
            collect_garbage(evaluator);
        else
            loop->emitted += evaluator->graph->node_count - node_count;
    }
}

static void release_refusal(void *loop) {
    error_destroy(((Loop *)loop)->refusal);
}

void evaluate_loop(Evaluator *evaluator, const Node *node) {
    size_t count = node->output_count;
    if (node->block_count != 1 || node->input_count != count + 2 ||
        node->blocks[0]->parameter_count != count + 1 ||
        node->blocks[0]->end->input_count != count + 1)
        fail(ERROR_INVALID, "the inputs, block and results of prim::Loop do not agree");
    Loop loop = {.node = node, .iterations = current_iterations(evaluator, node, size_constant(0))};
    loop.length = loop.iterations;
    loop.proceeds = truth(evaluator, *slot_of(evaluator, node->inputs[1]));
    for (size_t i = 0; i < count; i++)
        *slot_of(evaluator, node->outputs[i]) =
            is_carried(node, i) ? *slot_of(evaluator, node->inputs[i + 2]) : (Object){0};
    Guard guard;
    guard_push(&guard, release_refusal, &loop);
    run_loop(evaluator, &loop);
    guard_release(&guard);
}
