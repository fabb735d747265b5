/* The state of one stream of calls: all that those have changed in a module.
 *
 * The module numbers each weight that calls write and each input that is tied to an output. A state
 * has a value for each number, which is made when a call first needs it. */
#pragma once

#include "runtime/api/function.h"

struct irjit_state {
    irjit_module *module; /* held, unless this is the module's own state */
    pthread_mutex_t lock; /* over the rest, and held throughout a call */
    irjit_value **values;
    size_t count;
    struct StreamGlobals *globals; /* or NULL */
    struct SteadyCall *steady;     /* or NULL; see plans/steady.h */
};

/* It lives as long as the module. */
irjit_state *module_state_create(irjit_module *module);
/* Drops what may hold the module: the histories of values, and the plan of a steady call. */
void state_drop_histories(irjit_state *state);

/* What the state, which may be NULL, has for a numbered weight or tied input; or NULL. */
static inline irjit_value *state_value(const irjit_state *state, const Weight *weight) {
    size_t number = weight->state_number;
    return state && number && number <= state->count ? state->values[number - 1] : NULL;
}

/* The caller of these two holds the lock. */

/* Makes the values that the function is about to read. */
void state_prepare(irjit_state *state, const irjit_function *function,
                   irjit_value *const *arguments, size_t count);
/* Takes over the result of a function that carries state, keeps the next values from it, and gives
 * the rest. */
irjit_value *state_keep(irjit_state *state, const irjit_function *function,
                        irjit_value *const *arguments, size_t count, irjit_value *pair);
