/* Inputs that are state: in each call, such an input is what an output was in the call before. */
#pragma once

#include "runtime/api/function.h"

/* Ties the inputs that "INPUT=OUTPUT" names, where a `*` stands for the same text on both sides. */
void function_add_ties(irjit_function *function, const char *assignment);
/* What numbers the inputs of that name, in all the module's functions; or NULL. Any thread. */
const Weight *module_find_tie(irjit_module *module, const char *name);
/* A new reference to zeros of the input's declared type; or NULL, if it takes its default. */
irjit_value *first_tied_value(const irjit_function *function, const Input *input,
                              irjit_value *const *arguments, size_t count);
bool tie_has_default(const irjit_function *function, const Input *input);
