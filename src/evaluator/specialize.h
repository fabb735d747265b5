/* From a source function to primitives. One partial evaluator does both jobs here: with
 * placeholders it builds a whole graph, and with values it is the interpreter. */
#pragma once

#include "frontend/operators/registry.h"
#include "ir/datum.h"
#include "ir/run.h"
#include "transform/autodiff/derivative.h"

/* A weight that is to be a graph parameter and not a constant, so that it can have a gradient. */
typedef struct {
    const Value *weight; /* the output of its prim::Constant in a source graph */
    Datum argument;      /* its slot follows those of the call's arguments */
} LiftedWeight;

/* A host that describes the state of its arguments, and is told how the call has changed it. */
typedef struct {
    Datum description;
    const Datum *inputs;     /* those that the host passes, in its order */
    const size_t *positions; /* of each among the parameters, or SIZE_MAX for a weight */
    size_t count;
} Caller;

typedef struct {
    void (*note)(void *context, const Tensor *weight); /* or NULL */
    void *context;
} WriteListener;

/* An output that is a parameter's argument in the next call. */
typedef struct {
    size_t position; /* of the parameter */
    const char *output;
} Tie;

enum { REQUEST_KIND, REQUEST_NAME, REQUEST_SOURCE, REQUEST_SEED, REQUEST_FIELDS };

typedef struct Snapshot Snapshot; /* of a script's globals; see globals.h */

/* What a call does to the random stream. */
typedef struct {
    Size draws; /* since it began, or since it set the seed */
    bool sets_seed;
    Size seed;
} RandomUse;

/* Where the stream stands after a call that began at `stream`. */
int64_t advance_stream(int64_t stream, const RandomUse *use, const int64_t *variables);

/* What happens to a tensor whose sizes differ between the paths of a branch or a loop. */
typedef enum {
    JOINS_EXACT,    /* it is refused */
    JOINS_PADDED,   /* it crosses padded to a bound, and all that follows has symbolic sizes */
    JOINS_MEASURED, /* the same, and without a bound its room is found at run time */
} JoinMode;

typedef struct {
    Registry *registry;
    const Function *function;
    const Datum *arguments; /* one for each parameter */
    const LiftedWeight *weights;
    size_t weight_count;
    /* Unless NULL: the module's objects, with an identity. What the call changes in them lasts. */
    const Datum *self;
    Datum lost; /* with `self`: a bool weight, which is set if a change could not be kept */
    /* Unless NULL: the changes to `self` that no weight holds, at first an empty tuple. */
    const Datum *changes;
    const Tie *ties;
    size_t tie_count;
    bool returns_state; /* tied outputs stay in the function's result too */
    /* Unless NULL: a script's globals, and which of them the function needs. Its state tensors are
     * constants too, unless this tuple has an argument for each. */
    const Snapshot *globals;
    const struct Needs *needs;
    const Datum *state_tensors;
    /* Source values to give as well: the result is then a tuple of the function's and of these. */
    const Value *const *taps;
    size_t tap_count;
    const struct PartLoader *loader; /* NULL unless this is a top level that may load models */
    /* Unless NULL: a tuple of requests for derivatives, each with the fields above. The result is
     * then a tuple too, and ends with a dict of them. */
    const Datum *derivatives;
    /* Unless NULL: the name of the output to differentiate, which is then the last of that dict. */
    const char *objective;
    const Caller *caller;     /* or NULL */
    const atomic_int *cancel; /* or NULL */
    /* Gets each weight that the function writes, which is an ERROR_UNSUPPORTED. */
    WriteListener write_listener;
    /* No interpreter stands behind this specialization, so a run-time check is better than none. */
    bool is_ahead_of_time;
    JoinMode joins;
    struct KindUses *kind_uses; /* what one try tells the next; or NULL. See value/choice.h */
    struct Remedies *remedies;  /* the same. See value/remedies.h */
} Call;

/* If so, the result is a pair: the call's own, and a tuple of what the next call takes. That has
 * the changes, if the call takes any, and then each tied output. */
static inline bool call_carries_state(const Call *call) {
    return call->changes || call->tie_count;
}

typedef struct {
    Graph *graph;
    Datum result;        /* its placeholders index the graph's results */
    VECTOR(Size) guards; /* conditions on parameter variables, all of which the graph assumes */
    /* Sizes that the guards hold to one value each, and where the first was needed as a number. */
    VECTOR(Size) fixed_lengths;
    const DebugInfo *fixed_at;
    /* After ERROR_DYNAMIC: slots of small integer or bool arguments (or floats that decide a size)
     * whose values would have let it go on. Pass those as values, and key the plan by them. */
    VECTOR(size_t) wanted_slots;
    bool wants_padding;   /* JOINS_PADDED might have let it go on */
    bool wants_measuring; /* JOINS_MEASURED might */
    /* It failed after it had changed globals. Only the interpreter can make those changes last. */
    bool failed_after_changes;
    RandomUse random;
    /* It writes state tensors, and a check may fail. Only the interpreter then leaves them right.
     */
    bool may_fail_amid_writes;
    /* The caller's tensors are on the tape only in case the function makes them require gradients,
     * as one does that computes forces itself. */
    bool is_backward_unlikely;
    /* The graph assumes the kind of a value that data decides, and fails a check if it has another.
     * The interpreter can then still run the call. */
    bool has_assumptions;
} Specialization;

/* Fills `out->graph`, which the caller has created with the variables that the placeholders use and
 * nothing else. A decision on variables that have hints becomes a guard; on others, an If or a
 * check. Each argument that the function writes becomes an Update, after the other results.
 * Fails with ERROR_DYNAMIC, located, at a construct that it cannot make static. This is a single
 * try; fallbacks.h has the others. */
void specialize(const Call *call, Specialization *out);

typedef struct {
    /* Runs a subgraph of the work; NULL is reference_run. The graph has no parameter variables, its
     * large constants are the model's own, and it lives only for this call. */
    void (*execute)(void *context, const Graph *graph, const Run *run);
    void (*print)(void *context, const char *line); /* for a script's print; NULL drops it */
    /* Unless NULL: gets each argument that the call writes, before any is written. It may fail. */
    void (*before_write)(void *context, Tensor *argument);
    /* Takes over the globals that the call leaves, also by raising, if it has changed any. It may
     * fail. */
    void (*keep_globals)(void *context, Snapshot *globals);
    void *context;
    int64_t seed;
} Interpreter;

typedef struct {
    Datum result; /* values, whose tensors the arena holds */
    /* If an argument requires a gradient: all that ran, as one graph. Its results are the tensors
     * in `result`, and then the Updates. */
    Graph *trace;
    Tensor **operands; /* the argument behind each parameter of the trace */
    RandomUse random;
} Interpretation;

/* Runs a call whose arguments are all values, and writes those that the function writes. */
void interpret(Arena *arena, const Call *call, const Interpreter *interpreter, Interpretation *out);

/* Adds to a sorted list the operators of aten that only the evaluator has, such as aten::append. */
void list_native_operators(Registry *registry, Arena *arena, OperatorList *list);

/* The library's derivative rules. They add no guards: a decision on a size becomes an If or a
 * check. */
RuleSource library_rules(Registry *registry);
