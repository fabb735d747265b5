/* An object's side of the rule in support/float_state.h, as LLVM assembly. */
#pragma once

#include "optimize/target.h"
#include "support/text.h"

/* Defines the type %host, which holds a host's floating-point state and its callbacks, and:
 *
 * - @host.describe(host, parallel_for, pool, allocate, allocator), which stores the callbacks;
 * - @float.enter(host) and @float.leave(host), which go around a run;
 * - @host.parallel_for, @host.allocate and @host.kernel, for a Frame whose `pool` and `allocator`
 *   point to the %host. They call the host back in its own state. */
void write_float_state(Text *text, const Target *target);
