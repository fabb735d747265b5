/* A small model spends less time in its code than in finding its plan and making its result. So a
 * state, or a function without one, remembers a call that was *steady*: its result was small, and
 * it left the state in the very form in which it found it. A next call with arguments of the same
 * forms goes straight to the code, and reuses a result that the host has let go of.
 *
 * One thread at a time uses a SteadyCall. */
#pragma once

#include "runtime/plans/plan.h"

typedef struct SteadyCall SteadyCall;

/* After a run of the plan has succeeded, with these inputs and variables. `*place` starts NULL. */
void remember_if_steady(SteadyCall **place, Plan *plan, const Signature *signature,
                        Tensor *const *inputs, const int64_t *variables);

/* Runs the call and returns true, if it is like the one that is remembered. Otherwise that one is
 * forgotten. `call` and `result` may be NULL. */
bool try_steady_call(SteadyCall *call, const irjit_function *function,
                     irjit_value *const *arguments, size_t count, const irjit_call_options *options,
                     irjit_value **result);

/* Whatever else may change or share the values of a state must call this first. Both take NULL. */
void forget_steady_call(SteadyCall *call);
void steady_call_destroy(SteadyCall *call);
