/* A model as it is compiled for each of an object's CPUs, of which there is usually one. */
#pragma once

#include "codegen/aot/interface.h"
#include "codegen/object.h"

typedef VECTOR(Interface *) Variants;

/* Optimizes the model for each target. The files are written from the first variant. */
Variants describe_variants(Arena *arena, const AotModel *model, const AotOptions *options);
Compilation *emit_variants(Variants variants, CompileOptions options);
