/* Emits the instructions of optimize/tiling/dot.h. An operand is any vector with the right bits. */
#pragma once

#include "codegen/builder/memory.h"
#include "optimize/tiling/dot.h"

/* The sum, with the products of each lane's elements added. */
LLVMValueRef emit_dot(Code *code, const Dot *dot, LLVMValueRef sum, LLVMValueRef first,
                      LLVMValueRef second);

/* The same vector. LLVM computes it before any that is passed here later. */
LLVMValueRef keep_in_order(Code *code, LLVMValueRef vector);

/* The two halves of DOT_BYTE_PAIRS, between which small pairs may be added up in 16 bits. `pairs`
 * are those so far, or NULL. */
LLVMValueRef emit_byte_pairs(Code *code, const Dot *dot, LLVMValueRef pairs, LLVMValueRef first,
                             LLVMValueRef second);
LLVMValueRef add_byte_pairs(Code *code, LLVMValueRef sum, LLVMValueRef pairs);
