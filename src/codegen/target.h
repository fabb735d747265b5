/* Finds a target, asking LLVM about the host's CPU where that is the one meant. */
#pragma once

#include "optimize/target.h"

/* The names are as for target_lookup. */
const Target *target_find(Arena *arena, const char *triple, const char *cpu);
