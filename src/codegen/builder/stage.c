#include "codegen/builder/stage.h"

enum { MAX_LANES = 16 };

typedef struct {
    DType dtype;
    int lanes;
    Density density;
} Copy;

static void copy_rows(Code *code, const Copy *copy, Matrix source, LLVMValueRef destination,
                      LLVMValueRef width) {
    DType dtype = copy->dtype;
    Lanes all = {copy->lanes, NULL};
    LLVMValueRef row = loop_count(code, source.rows);
    LLVMValueRef from = code_step(code, dtype, source.data, row, source.row_stride);
    LLVMValueRef to = code_step(code, dtype, destination, row, width);
    for (VectorLoop part = vector_loop(code, source.columns, all.count, true);
         vector_loop_next(&part);) {
        LLVMValueRef stride = source.column_stride;
        LLVMValueRef vector =
            copy->density == DENSE_IN_ROWS
                ? load_lanes(code, dtype, code_element(code, dtype, from, part.first), part.lanes)
                : load_strided(code, dtype, code_step(code, dtype, from, part.first, stride),
                               stride, part.lanes);
        store_lanes(code, dtype, code_element(code, dtype, to, part.first), all, vector);
    }
    /* Stale bits could be denormal numbers, which would slow the idle lanes down. */
    LLVMValueRef written =
        int_and(code, int_offset(code, source.columns, all.count - 1), code_int(code, -all.count));
    LLVMValueRef column = loop_begin(code, written, width, all.count);
    store_lanes(code, dtype, code_element(code, dtype, to, column), all,
                LLVMConstNull(lanes_type(code, dtype, all.count)));
    loop_end(code);
    loop_end(code);
}

/* Columns past the end repeat the last one, if there is one. */
static void copy_squares(Code *code, const Copy *copy, Matrix source, LLVMValueRef destination,
                         LLVMValueRef width) {
    DType dtype = copy->dtype;
    int lanes = copy->lanes;
    LLVMValueRef last = int_offset(code, source.columns, -1);
    LLVMValueRef end = code_select(code, int_less(code, last, code_int(code, 0)), last, width);
    LLVMValueRef first = loop_begin(code, code_int(code, 0), end, lanes);
    for (VectorLoop part = vector_loop(code, source.rows, lanes, true); vector_loop_next(&part);) {
        LLVMValueRef from = code_element(code, dtype, source.data, part.first);
        LLVMValueRef vectors[MAX_LANES];
        for (int i = 0; i < lanes; i++) {
            LLVMValueRef column = int_min(code, int_offset(code, first, i), last);
            LLVMValueRef address = code_step(code, dtype, from, column, source.column_stride);
            vectors[i] = load_lanes(code, dtype, address, part.lanes);
        }
        lanes_transpose(code, dtype, vectors);
        LLVMValueRef to = code_step(code, dtype, destination, part.first, width);
        to = code_element(code, dtype, to, first);
        for (int i = 0; i < lanes; i++) {
            store_lanes(code, dtype, to, (Lanes){lanes, NULL}, vectors[i]);
            to = code_element(code, dtype, to, width);
        }
    }
    loop_end(code);
}

static void emit_copy(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const Copy *copy = variant;
    Matrix source = {parameters[0], parameters[1], parameters[2], parameters[3], parameters[4]};
    if (copy->density == DENSE_IN_COLUMNS)
        copy_squares(code, copy, source, parameters[5], parameters[6]);
    else
        copy_rows(code, copy, source, parameters[5], parameters[6]);
}

void stage_rows(Code *code, DType dtype, int lanes, Density density, Matrix source,
                LLVMValueRef destination, LLVMValueRef width) {
    static const char *const verbs[] = {
        [DENSE_NOWHERE] = "gather", [DENSE_IN_ROWS] = "copy", [DENSE_IN_COLUMNS] = "transpose"};
    Copy copy = {dtype, lanes, density};
    const char *name =
        arena_format(code->arena, "%s_%d%s", verbs[density], lanes, dtype_name(dtype));
    call_routine(code, NULL, name, emit_copy, &copy,
                 ARGUMENTS(source.data, source.rows, source.columns, source.row_stride,
                           source.column_stride, destination, width));
}

void stage_matrix(Code *code, DType dtype, int lanes, Density density, Matrix source,
                  LLVMValueRef destination, int64_t width) {
    stage_rows(code, dtype, lanes, density, source, destination, code_int(code, width));
}
