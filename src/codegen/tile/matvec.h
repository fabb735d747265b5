/* One left row times packed panels, which takes as long as memory needs to deliver them. */
#pragma once

#include "codegen/tile/panel.h"
#include "optimize/tiling/matmul_plan.h"

/* Stores the sums of `count` panels, from the one at `panels`, side by side. */
void multiply_row_by_panels(Code *code, const MatmulPlan *plan, LLVMValueRef left,
                            LLVMValueRef panels, LLVMValueRef count, LLVMValueRef sums);
