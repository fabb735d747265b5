/* The state of a module: the weights that calls write, and the other changes that they make. */
#pragma once

#include "runtime/api/module.h"

/* Prepares a module whose model has a `self`. */
void module_add_state(irjit_module *module);
/* The weight to pass in so that this one can be written: itself, or its base. Any thread. */
const Weight *module_storage_of(irjit_module *module, const Weight *weight);
/* Where a weight starts in its base, in elements. */
int64_t weight_offset(const Weight *weight);
/* Gives the weight a state, unless it has one. Any thread. */
void module_make_writable(irjit_module *module, const Weight *weight);
/* Takes over the result of a call that was given the changes, keeps the new ones, and gives the
 * rest. The caller holds the lock. */
irjit_value *module_keep_changes(irjit_module *module, irjit_value *pair);
/* Counts out the host or a function. The last takes the state with it. */
void module_release_user(irjit_module *module);
