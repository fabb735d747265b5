/* A schedule as LLVM IR. */
#pragma once

#include <llvm-c/Core.h>

#include "optimize/schedule.h"

/* Adds the kernels and the driver, all with internal linkage, and returns the driver, whose type
 * is that of frame.h. The module has its triple and data layout; the caller gives every function
 * the target's attributes afterwards. */
LLVMValueRef emit_schedule(LLVMModuleRef module, const Schedule *schedule,
                           const CompileOptions *options);
