/* Addresses, arrays of eight-byte words, and prefetches. */
#pragma once

#include "codegen/builder/integers.h"

/* The address `offset` elements after `pointer`. */
LLVMValueRef code_element(Code *code, DType dtype, LLVMValueRef pointer, LLVMValueRef offset);
LLVMValueRef code_advance(Code *code, DType dtype, LLVMValueRef pointer, int64_t offset);
/* The address `index * stride` elements after `pointer`. */
LLVMValueRef code_step(Code *code, DType dtype, LLVMValueRef pointer, LLVMValueRef index,
                       LLVMValueRef stride);
void clear_elements(Code *code, DType dtype, LLVMValueRef first, LLVMValueRef count);

/* A word holds an i64 or a pointer. This makes an array of them on the stack. */
LLVMValueRef local_words(Code *code, size_t count);
LLVMValueRef load_word(Code *code, LLVMValueRef words, size_t index);
LLVMValueRef load_pointer(Code *code, LLVMValueRef words, size_t index);
void store_word(Code *code, LLVMValueRef words, size_t index, LLVMValueRef value);
/* The same for an array of pointers, at an index that is computed. */
LLVMValueRef table_create(Code *code, int64_t count);
LLVMValueRef table_get(Code *code, LLVMValueRef table, LLVMValueRef index);
void table_set(Code *code, LLVMValueRef table, LLVMValueRef index, LLVMValueRef address);
/* An array that C code shares has pointers of the platform's width, and not words. */
LLVMValueRef host_pointer_at(Code *code, LLVMValueRef pointers, size_t index);

/* What is read later goes only as far as the L2 cache. */
typedef enum { READ_NOW, READ_LATER, WRITE_NOW } PrefetchKind;
void prefetch(Code *code, LLVMValueRef address, PrefetchKind kind);
/* One prefetch for each cache line of so many bytes. */
void prefetch_bytes(Code *code, LLVMValueRef first, int64_t bytes, PrefetchKind kind);
/* Prefetches the first `bytes` of each of `rows` rows, which lie `row_bytes` apart, for later. */
void prefetch_rows(Code *code, LLVMValueRef first, LLVMValueRef rows, LLVMValueRef row_bytes,
                   int64_t bytes);
