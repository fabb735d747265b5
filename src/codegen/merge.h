/* Merges kernels whose code differs only in its integers, as the layers of a network do in their
 * sizes. One function then serves them all, and reads those integers from a table. */
#pragma once

#include "codegen/builder/code.h"

/* `kernels` have the type of emit_kernel_function, and no uses yet; a NULL is skipped. Each that is
 * merged is replaced by the shared function. Its entry of `tables` is then what its caller must put
 * in the word `table_word` of the state, or stays NULL if no integer differed. */
void merge_kernels(Arena *arena, const Target *target, LLVMValueRef *kernels, LLVMValueRef *tables,
                   size_t count, size_t table_word);
