/* Calls that no plan can serve. */
#pragma once

#include "runtime/plans/signature.h"

/* Runs the call in the interpreter, and returns a new reference to its result. `reason` says
 * why it is interpreted, in the form of an error message. */
irjit_value *call_interpreted(Signature *signature, const irjit_call_options *options, int64_t seed,
                              const char *reason);
