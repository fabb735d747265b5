/* Which code is worth LLVM's full effort. Most of a network's time is spent in a few microkernels,
 * and most of its compilation in the code around them. */
#pragma once

#include "optimize/schedule.h"

typedef struct {
    /* For each kernel: whether its own instructions take so little of the time that they may be
     * compiled in haste, and merged with those of others. */
    bool *is_lean;
    bool is_driver_cold;  /* it runs each instruction once, between long kernels */
    bool inlines_kernels; /* all of them, into the driver */
} Effort;

Effort plan_effort(Arena *arena, const Schedule *schedule, bool profiles);
