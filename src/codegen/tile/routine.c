#include "codegen/tile/routine.h"

#include "support/memory.h"

static LLVMTypeRef routine_type(const Code *code, const LLVMValueRef *arguments, size_t count) {
    LLVMTypeRef types[MAX_ROUTINE_ARGUMENTS];
    for (size_t i = 0; i < count; i++)
        types[i] = LLVMTypeOf(arguments[i]);
    return LLVMFunctionType(LLVMVoidTypeInContext(code->context), types, count, false);
}

LLVMValueRef routine(Code *caller, const char *name, RoutineBody *body, const void *variant,
                     const LLVMValueRef *arguments, size_t count) {
    LLVMValueRef function = LLVMGetNamedFunction(caller->module, name);
    if (function)
        return function;
    LLVMTypeRef type = routine_type(caller, arguments, count);
    Code *code = code_create(caller->arena, caller->module, caller->target, name, type);
    LLVMValueRef parameters[MAX_ROUTINE_ARGUMENTS];
    LLVMGetParams(code->function, parameters);
    body(code, variant, parameters);
    LLVMBuildRetVoid(code->builder);
    return code->function;
}

void routine_call(Code *code, LLVMValueRef function, LLVMValueRef *arguments, size_t count) {
    LLVMTypeRef type = routine_type(code, arguments, count);
    LLVMBuildCall2(code->builder, type, function, arguments, count, "");
}

VectorLoop vector_loop(Code *code, LLVMValueRef count, int lanes, bool is_ragged) {
    return (VectorLoop){
        .code = code, .count = count, .narrow = lanes, .wide = lanes, .is_ragged = is_ragged};
}

static LLVMValueRef round_down(Code *code, LLVMValueRef count, int power_of_two) {
    return LLVMBuildAnd(code->builder, count, code_int(code, -power_of_two), "");
}

bool vector_loop_next(VectorLoop *part) {
    enum { WIDE_PASS = 1, NARROW_PASS, MASKED_PASS };
    Code *code = part->code;
    bool has_wide = part->wide > part->narrow;
    if (part->is_open)
        loop_end(code);
    part->pass += part->pass == 0 && !has_wide ? 2 : 1;
    int last = part->is_ragged                 ? MASKED_PASS
               : has_wide && part->is_all_wide ? WIDE_PASS
                                               : NARROW_PASS;
    part->is_open = part->pass <= last;
    if (!part->is_open)
        return false;
    LLVMValueRef zero = code_int(code, 0);
    LLVMValueRef wide = has_wide ? round_down(code, part->count, part->wide) : zero;
    LLVMValueRef whole =
        part->is_ragged ? round_down(code, part->count, part->narrow) : part->count;
    if (part->pass == WIDE_PASS) {
        part->lanes = (Lanes){part->wide, NULL};
        part->first = loop_begin(code, zero, wide, part->wide);
    } else if (part->pass == NARROW_PASS) {
        part->lanes = (Lanes){part->narrow, NULL};
        part->first = loop_begin(code, wide, whole, part->narrow);
    } else {
        part->lanes = lanes_first(code, part->narrow, int_sub(code, part->count, whole));
        part->first = whole;
        loop_count(code,
                   LLVMBuildZExt(code->builder, int_less(code, whole, part->count), code->i64, ""));
    }
    return true;
}

bool is_ragged(Size count, int lanes) {
    return !size_is_constant(count) || count.constant % lanes != 0;
}

Sum sum_create(Code *code, DType dtype, int lanes) {
    LLVMTypeRef type = lanes_type(code, dtype, lanes);
    Sum sum = {code_local(code, type), type};
    sum_set(code, sum, LLVMConstNull(type));
    return sum;
}

LLVMValueRef sum_get(Code *code, Sum sum) {
    return LLVMBuildLoad2(code->builder, sum.type, sum.local, "");
}

void sum_set(Code *code, Sum sum, LLVMValueRef value) {
    LLVMBuildStore(code->builder, value, sum.local);
}

static bool holds_integers(LLVMValueRef vector) {
    return LLVMGetTypeKind(LLVMGetElementType(LLVMTypeOf(vector))) == LLVMIntegerTypeKind;
}

void sum_add_product(Code *code, Sum sum, LLVMValueRef a, LLVMValueRef b) {
    LLVMValueRef old = sum_get(code, sum);
    sum_set(code, sum,
            holds_integers(old) ? int_add(code, old, int_mul(code, a, b))
                                : emit_multiply_add(&code->math, a, b, old));
}

LLVMValueRef add_vectors(Code *code, LLVMValueRef a, LLVMValueRef b) {
    return holds_integers(a) ? int_add(code, a, b) : LLVMBuildFAdd(code->builder, a, b, "");
}

LLVMValueRef shuffle_vectors(Code *code, LLVMValueRef a, LLVMValueRef b, const int *picks,
                             int count) {
    LLVMValueRef *mask = NEW_ARRAY(code->arena, LLVMValueRef, count);
    for (int i = 0; i < count; i++)
        mask[i] = LLVMConstInt(code->i32, picks[i], false);
    return LLVMBuildShuffleVector(code->builder, a, b, LLVMConstVector(mask, count), "");
}

void prefetch(Code *code, LLVMValueRef address, PrefetchKind kind) {
    LLVMValueRef is_write = LLVMConstInt(code->i32, kind == WRITE_NOW, false);
    LLVMValueRef locality = LLVMConstInt(code->i32, kind == READ_LATER ? 2 : 3, false);
    LLVMValueRef is_data = LLVMConstInt(code->i32, 1, false);
    LLVMValueRef arguments[] = {address, is_write, locality, is_data};
    code_intrinsic(code, "llvm.prefetch", &code->pointer, 1, arguments, COUNT_OF(arguments));
}

void prefetch_rows(Code *code, LLVMValueRef first, LLVMValueRef rows, LLVMValueRef row_bytes,
                   int64_t bytes, PrefetchKind kind) {
    LLVMValueRef row = code_step(code, DTYPE_U8, first, loop_count(code, rows), row_bytes);
    for (int64_t at = 0; at < bytes; at += CACHE_LINE_BYTES)
        prefetch(code, code_advance(code, DTYPE_U8, row, at), kind);
    loop_end(code);
}

void clear_elements(Code *code, DType dtype, LLVMValueRef first, LLVMValueRef count) {
    LLVMValueRef bytes = int_scale(code, count, (int64_t)dtype_size(dtype));
    LLVMBuildMemSet(code->builder, first, LLVMConstNull(code->i8), bytes, 1);
}

LLVMValueRef table_create(Code *code, int64_t count) {
    return code_local(code, LLVMArrayType2(code->pointer, count));
}

LLVMValueRef table_get(Code *code, LLVMValueRef table, LLVMValueRef index) {
    LLVMValueRef entry = LLVMBuildGEP2(code->builder, code->pointer, table, &index, 1, "");
    return LLVMBuildLoad2(code->builder, code->pointer, entry, "");
}

void table_set(Code *code, LLVMValueRef table, LLVMValueRef index, LLVMValueRef address) {
    LLVMValueRef entry = LLVMBuildGEP2(code->builder, code->pointer, table, &index, 1, "");
    LLVMBuildStore(code->builder, address, entry);
}
