/* A script's globals, as its module keeps them. Until a call changes one, calls share a snapshot
 * and take no lock. From then on, calls that use globals find them in their state, and take one
 * more argument: a tuple of a fingerprint of the globals, which selects the plan, and of the
 * tensors that calls have written. */
#pragma once

#include "evaluator/globals.h"
#include "runtime/api/function.h"

typedef struct StreamGlobals StreamGlobals; /* as the calls with one state have left them */

/* What one function needs of them. It lives in the function's arena. */
typedef struct GlobalsUse {
    const Needs *needs;
    atomic_bool is_prepared; /* in the shared snapshot */
    Weight argument;         /* stands for the argument among the inputs */
    uint64_t serial;         /* no other function of the module has had it */
} GlobalsUse;

/* NULL if the model has no top level. */
struct Globals *globals_create(irjit_module *module);
/* If the top level loads models, runs it now, since their weights are the module's. */
void load_parts(irjit_module *module, MappingMode mode);
/* NULL if the function needs no global. */
GlobalsUse *globals_use_create(Arena *arena, irjit_module *module, const Function *function);

/* Runs what the function needs of the top level, for a use that sees no change by any call. */
void prepare_shared_globals(const irjit_function *function, const irjit_call_options *options);
/* The same for a call with state, whose argument it brings up to date. The caller holds the state's
 * lock. */
void prepare_current_globals(irjit_state *state, const irjit_function *function,
                             const irjit_call_options *options);
irjit_value *current_globals_argument(const irjit_state *state);
/* Fills in the call's globals. The state and the argument are NULL for a function without those. */
void bind_globals(Arena *arena, const irjit_function *function, const irjit_state *state,
                  const Datum *argument, Call *call);
/* Takes over the snapshot that a call with state has left. */
void keep_globals(irjit_state *state, Snapshot *snapshot);
void copy_stream_globals(irjit_state *state, const irjit_state *source);
/* Accepts NULL. */
void stream_globals_destroy(StreamGlobals *globals);

/* The seed of a call that does not give one. */
int64_t module_next_seed(irjit_module *module);
/* Moves the module's random stream past a call that had this seed. */
void module_note_draws(irjit_module *module, int64_t seed, const RandomUse *use,
                       const int64_t *variables);
