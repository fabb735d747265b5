/* One elementwise primitive, compiled on its own. */
#pragma once

#include "codegen/math/math.h"

/* `count` is a positive multiple of the probe's lanes. A bool is a byte. */
typedef void (*Probe)(const void *a, const void *b, void *result, int64_t count);

Probe compile_probe(const Target *target, Symbol op, DType from, DType to, unsigned lanes);

/* The instruction sets that this CPU can run and that differ in their maths; NULL after the last.
 */
const Target *runnable_target(size_t index);

uint64_t next_random(void);
