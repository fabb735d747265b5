/* A plan is a function specialized for a family of arguments, and each function caches a few.
 *
 * The first plan for a key leaves open the sizes that the model declares as dynamic, and is tuned
 * for the call's. It fixes every other size and int. Later plans also leave open those that have
 * been seen to change, so a stream of new sizes settles after two or three compilations.
 *
 * Some code can be compiled for only one length at a time. After a few such plans, a call with a
 * new length is interpreted, until that length has come often enough to be worth a plan. */
#pragma once

#include "ir/passes/slide.h"
#include "runtime/autograd/tape.h"
#include "runtime/plans/signature.h"
#include "runtime/program/executable.h"

/* What the calls with one key have shown about one of their numbers. */
typedef struct {
    int64_t value; /* in the latest call that was compiled */
    size_t leader; /* the first number that has always equalled it */
    bool is_size;
    bool varies;
} History;

enum { FIXED = -1 };

/* An argument whose content the plan depends on. */
typedef struct {
    size_t slot;
    Tensor *content;
} Pin;

/* A tensor of the stream's state that a run updates in place. */
typedef struct {
    Update update;
    const Slide *slide; /* or NULL */
    bool is_result;     /* the call's result names it, as the value for the next call */
} KeptState;

typedef struct {
    Shared shared;
    atomic_size_t last_use;

    const int64_t *key;
    size_t key_count;
    const History *history; /* for each number */
    int *variables;         /* for each number: its variable, or FIXED */
    VECTOR(Pin) pins;
    size_t list_items;  /* as in its Signature */
    bool is_first;      /* for its key */
    bool fixes_numbers; /* that have been seen to change */

    /* Unless NULL: why the call goes to the interpreter. The fields below are then unused. */
    const char *interpreted_reason;
    Specialization specialization;
    VECTOR(size_t) parameter_slots;
    VECTOR(const Datum *) result_tensors; /* in order */
    VECTOR(KeptState) kept;
    bool repeats_a_result; /* two of them are one result of the graph */
    Executable *executable;
    DifferentiableGraph
        *differentiable; /* in place of the executable, if an argument requires a gradient */
} Plan;

typedef struct PlanCache PlanCache;

/* It lives as long as the arena. */
PlanCache *plan_cache_create(Arena *arena);

/* A new reference to a plan that fits the call, compiled now if there was none. */
Plan *plan_find(Signature *signature);

/* Fills in the parameter variables of a plan that fits. */
void plan_bind_variables(const Plan *plan, const Signature *signature, int64_t *variables);

/* in_place.c. The plan is specialized for `call`, and is not compiled yet. */
void keep_state_in_place(Plan *plan, const Signature *signature, const Call *call);

/* Runs a call that no plan can serve in the interpreter, and returns a new reference to its result.
 * `reason` says why it is interpreted, in the form of an error message. */
irjit_value *call_interpreted(Signature *signature, const irjit_call_options *options, int64_t seed,
                              const char *reason);
