/* The arithmetic of the elementwise primitives, as LLVM IR. */
#pragma once

#include "codegen/builder/lanes.h"
#include "ir/symbol.h"

/* Emits any elementwise primitive. Operands are all scalars, or all vectors of one length, and a
 * lane's result does not depend on that length. `from` is the dtype of the operands (of the last
 * two, for select) and `to` that of the result. It may add basic blocks, and leaves the builder at
 * the end of the last. */
LLVMValueRef emit_elementwise(Code *code, Symbol op, DType from, DType to,
                              const LLVMValueRef *operands);

/* A binary primitive within one dtype. A scalar beside a vector is splat. */
LLVMValueRef emit_binary(Code *code, Symbol op, DType dtype, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef emit_cast(Code *code, DType from, DType to, LLVMValueRef x);

/* a * b + c, in one rounding where the target has that. */
LLVMValueRef emit_multiply_add(Code *code, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c);
/* The same, where c is a local variable that takes the result. */
void accumulate_product(Code *code, LLVMValueRef sum, LLVMValueRef a, LLVMValueRef b);

/* What prim::exp gives, in fewer instructions, for an operand that is at most 0 or is NaN. */
LLVMValueRef emit_exp_nonpositive(Code *code, DType dtype, LLVMValueRef x);
/* The very bits of exp(x) + 1, in fewer instructions. */
LLVMValueRef emit_exp_plus_one(Code *code, DType dtype, LLVMValueRef x);
/* 1 / (1 + exp(-x)), as accurate as those steps would be, in a shorter chain of instructions. */
LLVMValueRef emit_sigmoid(Code *code, DType dtype, LLVMValueRef x);
