/* The ladder of fallbacks: what the JIT and `irc compile` try, in order, to get a whole graph.
 *
 * Each rung assumes more about the inputs than the one before. If all fail because a tensor changes
 * its sizes in a branch or a loop, the ladder is climbed once more with padded joins, and
 * then with measured ones. Last of all, `irc compile` climbs it with remedies. */
#pragma once

#include "evaluator/specialize.h"

/* What one rung assumes about the inputs. */
typedef struct {
    bool ints_are_sizes; /* int arguments are size variables, so memory can be planned by them */
    bool excludes_empty; /* no symbolic size is 0 */
    bool fixes_numbers;  /* every size and int is that of the call at hand */
} Assumptions;

/* One try at specializing a function. */
typedef struct {
    Call call;
    Specialization specialization;
    void *state; /* whatever the client keeps for this try */
} Candidate;

typedef struct {
    bool is_ahead_of_time;
    /* Fills in the call, and creates the graph with the variables that its placeholders use.
     * Returns false to skip a rung that is the same as another for these inputs. */
    bool (*begin)(void *context, Assumptions assumptions, Candidate *candidate);
    /* After a failure the client may turn an input into a constant, or a weight into an input.
     * Returns whether it has, and the rung is then tried again. */
    bool (*revise)(void *context, const Candidate *failed, const Error *error);
    void *context;
} FallbackClient;

/* Returns NULL, with the best candidate in `out`. Or else it returns the error to report, which
 * lives in the arena; after ERROR_DYNAMIC the interpreter can still run the call. An error that is
 * not about the program, such as an internal one, is never retried: this fails with it at once. */
const Error *specialize_with_fallbacks(Arena *arena, const FallbackClient *client, Candidate *out);

/* An error's message, with a remark at the end of its first line. */
const char *message_with_remark(Arena *arena, const Error *error, const char *remark);
