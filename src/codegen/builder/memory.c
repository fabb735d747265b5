#include "codegen/builder/memory.h"

#include "optimize/tiling/tile_shape.h"

LLVMValueRef code_element(Code *code, DType dtype, LLVMValueRef pointer, LLVMValueRef offset) {
    if (LLVMIsAConstantInt(offset) && LLVMIsNull(offset))
        return pointer;
    LLVMTypeRef type = LLVMIntTypeInContext(code->context, 8 * dtype_size(dtype));
    return LLVMBuildGEP2(code->builder, type, pointer, &offset, 1, "");
}

LLVMValueRef code_advance(Code *code, DType dtype, LLVMValueRef pointer, int64_t offset) {
    return code_element(code, dtype, pointer, code_int(code, offset));
}

LLVMValueRef code_step(Code *code, DType dtype, LLVMValueRef pointer, LLVMValueRef index,
                       LLVMValueRef stride) {
    return code_element(code, dtype, pointer, int_mul(code, index, stride));
}

void clear_elements(Code *code, DType dtype, LLVMValueRef first, LLVMValueRef count) {
    LLVMValueRef bytes = int_scale(code, count, (int64_t)dtype_size(dtype));
    LLVMBuildMemSet(code->builder, first, LLVMConstNull(code->i8), bytes, 1);
}

LLVMValueRef local_words(Code *code, size_t count) {
    return code_local(code, LLVMArrayType2(code->i64, count));
}

LLVMValueRef load_word(Code *code, LLVMValueRef words, size_t index) {
    return LLVMBuildLoad2(code->builder, code->i64, code_advance(code, DTYPE_I64, words, index),
                          "");
}

LLVMValueRef load_pointer(Code *code, LLVMValueRef words, size_t index) {
    LLVMValueRef address = code_advance(code, DTYPE_I64, words, index);
    return LLVMBuildLoad2(code->builder, code->pointer, address, "");
}

void store_word(Code *code, LLVMValueRef words, size_t index, LLVMValueRef value) {
    LLVMBuildStore(code->builder, value, code_advance(code, DTYPE_I64, words, index));
}

LLVMValueRef table_create(Code *code, int64_t count) {
    return local_words(code, (size_t)count);
}

LLVMValueRef table_get(Code *code, LLVMValueRef table, LLVMValueRef index) {
    return load_pointer(code, code_element(code, DTYPE_I64, table, index), 0);
}

void table_set(Code *code, LLVMValueRef table, LLVMValueRef index, LLVMValueRef address) {
    store_word(code, code_element(code, DTYPE_I64, table, index), 0, address);
}

LLVMValueRef host_pointer_at(Code *code, LLVMValueRef pointers, size_t index) {
    return code_advance(code, code->target->platform.size_dtype, pointers, (int64_t)index);
}

void prefetch(Code *code, LLVMValueRef address, PrefetchKind kind) {
    LLVMValueRef is_write = code_i32(code, kind == WRITE_NOW);
    LLVMValueRef locality = code_i32(code, kind == READ_LATER ? 2 : 3);
    LLVMValueRef is_data = code_i32(code, 1);
    code_intrinsic(code, "llvm.prefetch", &code->pointer, 1,
                   ARGUMENTS(address, is_write, locality, is_data));
}

void prefetch_bytes(Code *code, LLVMValueRef first, int64_t bytes, PrefetchKind kind) {
    for (int64_t at = 0; at < bytes; at += CACHE_LINE_BYTES)
        prefetch(code, code_advance(code, DTYPE_U8, first, at), kind);
}

void prefetch_rows(Code *code, LLVMValueRef first, LLVMValueRef rows, LLVMValueRef row_bytes,
                   int64_t bytes) {
    LLVMValueRef row = code_step(code, DTYPE_U8, first, loop_count(code, rows), row_bytes);
    prefetch_bytes(code, row, bytes, READ_LATER);
    loop_end(code);
}
