/* Calls that no plan can serve. */
#pragma once

#include "runtime/plans/signature.h"

/* Runs the call in the interpreter, and returns a new reference to its result. */
irjit_value *call_interpreted(Signature *signature, const irjit_call_options *options,
                              int64_t seed);
