/* The arithmetic of the elementwise primitives, as LLVM IR. */
#pragma once

#include <llvm-c/Core.h>

#include "ir/dtype.h"
#include "ir/symbol.h"
#include "optimize/target.h"

typedef struct {
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    const Target *target;
} MathEmitter;

/* The type of one element in a register: i1 for bool, and an integer of its width for a storage
 * type. In memory a bool is an i8. */
LLVMTypeRef element_type(LLVMContextRef context, DType dtype);

/* Emits any elementwise primitive. Operands are all scalars, or all vectors of one length, and a
 * lane's result does not depend on that length. `from` is the dtype of the operands (of the last
 * two, for select) and `to` that of the result. It may add basic blocks, and leaves the builder at
 * the end of the last. */
LLVMValueRef emit_elementwise(const MathEmitter *emitter, Symbol op, DType from, DType to,
                              const LLVMValueRef *operands);

/* a * b + c, in one rounding where the target has that. */
LLVMValueRef emit_multiply_add(const MathEmitter *emitter, LLVMValueRef a, LLVMValueRef b,
                               LLVMValueRef c);

/* What prim::exp gives, in fewer instructions, for an operand that is at most 0 or is NaN. */
LLVMValueRef emit_exp_nonpositive(const MathEmitter *emitter, DType dtype, LLVMValueRef x);

/* Calls an LLVM intrinsic, such as "llvm.fma", overloaded on `types`. */
LLVMValueRef emit_intrinsic(const MathEmitter *emitter, const char *name, const LLVMTypeRef *types,
                            size_t type_count, const LLVMValueRef *arguments,
                            size_t argument_count);

/* Gives a function an attribute that has no value, such as "noinline". */
void add_function_attribute(LLVMValueRef function, const char *name);
