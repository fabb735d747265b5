/* Which code is worth LLVM's full effort. Most of a network's time is spent in a few microkernels,
 * and most of its compilation in the code around them. */
#pragma once

#include "optimize/schedule.h"

typedef struct {
    /* For each kernel: whether its own instructions take so little of the time that they may be
     * compiled in haste, and merged with those of others. */
    bool *is_lean;
    /* Whether they take so much less still that they may go the back end's quick way. Such a kernel
     * is also lean. */
    bool *is_cold;
    bool
        is_driver_cold; /* outside its loops, it runs each instruction once, between long kernels */
    bool inlines_kernels; /* all of them, into the driver */
} Effort;

Effort plan_effort(Arena *arena, const Schedule *schedule, const CompileOptions *options);
