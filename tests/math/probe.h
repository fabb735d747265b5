/* One elementwise primitive, compiled on its own. */
#pragma once

#include "codegen/math/math.h"
#include "irjit.h"

/* In place of a primitive: exp(-|x|), by the shorter form that softmax uses. */
#define DECAY PRIM_alias

/* `count` is a positive multiple of the probe's lanes. A bool is a byte. */
typedef void (*Probe)(const void *a, const void *b, void *result, int64_t count);

Probe compile_probe(const Target *target, Symbol op, DType from, DType to, unsigned lanes);

/* A function of tensors `a` and `b` that returns the expression. It lasts as the test's arena. */
irjit_function *compile_script(const Target *target, const char *expression);
void call_script(irjit_function *function, irjit_dtype dtype, const void *a, const void *b,
                 void *result, int64_t count);

/* The instruction sets that this CPU can run and that differ in their maths; NULL after the last.
 */
const Target *runnable_target(size_t index);

uint64_t next_random(void);
