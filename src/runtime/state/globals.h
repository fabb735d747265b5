/* A script's globals, as its module keeps them. Until a call changes one, calls share a snapshot
 * and take no lock. From then on, calls that use globals hold the module's lock, and take one more
 * argument: a tuple of a fingerprint of the globals, which selects the plan, and of the tensors
 * that calls have written. */
#pragma once

#include "evaluator/globals.h"
#include "runtime/api/function.h"

/* What one function needs of them. It lives in the function's arena. */
typedef struct GlobalsUse {
    const Needs *needs;
    atomic_bool is_prepared; /* in the shared snapshot */
    Weight argument;         /* its state is the argument */
    uint64_t version;        /* of the snapshot that the argument was made from */
} GlobalsUse;

/* NULL if the model has no top level. */
struct Globals *globals_create(irjit_module *module);
/* If the top level loads models, runs it now, since their weights are the module's. */
void load_parts(irjit_module *module, MappingMode mode);
/* NULL if the function needs no global. */
GlobalsUse *globals_use_create(Arena *arena, irjit_module *module, const Function *function);

/* Runs what the function needs of the top level, for a use that sees no change by any call. */
void prepare_shared_globals(const irjit_function *function, const irjit_call_options *options);
/* The same for a call with state, whose argument it brings up to date. The caller holds the lock.
 */
void prepare_current_globals(const irjit_function *function, const irjit_call_options *options);
/* Fills in the call's globals. `argument` is NULL for a function that does not take it. */
void bind_globals(Arena *arena, const irjit_function *function, const Datum *argument, Call *call);
/* Takes over the snapshot that a call with state has left. */
void keep_globals(irjit_module *module, Snapshot *snapshot);

/* The seed of a call that does not give one. */
int64_t module_next_seed(irjit_module *module);
/* Moves the module's random stream past a call that had this seed. */
void module_note_draws(irjit_module *module, int64_t seed, const RandomUse *use,
                       const int64_t *variables);
