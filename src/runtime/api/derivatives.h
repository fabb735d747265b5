/* The derivatives that a function gives beside its result, and the inputs that seed them. */
#pragma once

#include "runtime/api/function.h"

/* Adds the requests, and an input for each seed. */
void function_add_derivatives(irjit_function *function, const irjit_function_options *options);
/* Once the function has all its inputs: fails unless each request names an input, an item or a
 * weight. */
void function_check_derivatives(irjit_function *function);
/* What `inputs`, one for each of the function's, hold for the input or item of that name; or NULL
 * if it is none. */
const Datum *find_input_datum(const irjit_function *function, const Datum *inputs,
                              const char *name);
/* Whether a derivative is taken by this weight. */
bool is_differentiated(const irjit_function *function, const Weight *weight);
/* The `derivatives` of a Call. */
const Datum *bind_derivatives(Arena *arena, const irjit_function *function, const Datum *inputs);
