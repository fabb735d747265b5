/* The one sorting routine of a module, which orders signed 64-bit keys. */
#pragma once

#include "codegen/builder/code.h"
#include "optimize/loops/nest.h"

/* The first array of `memory` holds `count` keys. Returns the address of their positions, in stable
 * order. Only the first `limit` of those are there; it is at least 1, unless there are no keys. */
LLVMValueRef emit_ordering(Code *code, LLVMValueRef memory, LLVMValueRef count, LLVMValueRef limit);
