/* Which of a module's weights calls write, and so take from a state. */
#pragma once

#include "runtime/api/module.h"

/* Prepares a module whose model has a `self`. */
void module_add_state(irjit_module *module);
/* The weight to pass in so that this one can be written: itself, or its base. Any thread. */
const Weight *module_storage_of(irjit_module *module, const Weight *weight);
/* Where a weight starts in its base, in elements. */
int64_t weight_offset(const Weight *weight);
/* Gives the weight a number in every state, unless it has one. Any thread. */
void module_make_writable(irjit_module *module, const Weight *weight);
/* The strides decide whether a `reshape` of the weight is a view. */
Tensor *clone_with_strides(const Tensor *tensor);
/* Counts out the host or a function. The last cuts the module's state off from the tape. */
void module_release_user(irjit_module *module);
