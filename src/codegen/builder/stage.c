#include "codegen/builder/stage.h"

#include "support/memory.h"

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
        LLVMBuildAnd(code->builder, int_offset(code, source.columns, all.count - 1),
                     code_int(code, -all.count), "");
    LLVMValueRef column = loop_begin(code, written, width, all.count);
    store_lanes(code, dtype, code_element(code, dtype, to, column), all,
                LLVMConstNull(lanes_type(code, dtype, all.count)));
    loop_end(code);
    loop_end(code);
}

/* Interleaving the two halves of a square, once for each bit of its side, transposes it. */
static void transpose_vectors(Code *code, LLVMValueRef *vectors, int count) {
    int picks[2][MAX_LANES];
    for (int i = 0; i < count; i++) {
        picks[0][i] = i / 2 + i % 2 * count;
        picks[1][i] = picks[0][i] + count / 2;
    }
    for (int round = 1; round < count; round *= 2) {
        LLVMValueRef mixed[MAX_LANES];
        for (int i = 0; i < count; i++)
            mixed[i] = shuffle_vectors(code, vectors[i / 2], vectors[i / 2 + count / 2],
                                       picks[i % 2], count);
        for (int i = 0; i < count; i++)
            vectors[i] = mixed[i];
    }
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
        transpose_vectors(code, vectors, lanes);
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

void stage_matrix(Code *code, DType dtype, int lanes, Density density, Matrix source,
                  LLVMValueRef destination, int64_t width) {
    static const char *const verbs[] = {
        [DENSE_NOWHERE] = "gather", [DENSE_IN_ROWS] = "copy", [DENSE_IN_COLUMNS] = "transpose"};
    Copy copy = {dtype, lanes, density};
    LLVMValueRef arguments[] = {source.data,          source.rows,          source.columns,
                                source.row_stride,    source.column_stride, destination,
                                code_int(code, width)};
    const char *name =
        arena_format(code->arena, "%s_%d%s", verbs[density], lanes, dtype_name(dtype));
    LLVMValueRef function = routine(code, name, emit_copy, &copy, arguments, COUNT_OF(arguments));
    routine_call(code, function, arguments, COUNT_OF(arguments));
}

typedef struct {
    Code *code;
    const PanelFormat *format;
    LLVMValueRef destination;
} Decoder;

static void store_step(void *context, LLVMValueRef step, const LLVMValueRef *vectors) {
    const Decoder *decoder = context;
    Code *code = decoder->code;
    const PanelFormat *format = decoder->format;
    LLVMValueRef row =
        code_step(code, format->dtype, decoder->destination, step, code_int(code, format->width));
    for (int i = 0; i < format->vectors; i++)
        store_lanes(code, format->dtype, code_advance(code, format->dtype, row, i * format->lanes),
                    (Lanes){format->lanes, NULL}, vectors[i]);
}

static void emit_decoder(Code *code, const void *variant, const LLVMValueRef *parameters) {
    Panel source = {.data = parameters[0], .scales = parameters[1], .depth = parameters[2]};
    Decoder decoder = {code, variant, parameters[3]};
    read_panel(code, variant, &source, (PanelVisitor){store_step, .context = &decoder});
}

void stage_decoded(Code *code, const PanelFormat *format, Panel source, LLVMValueRef destination) {
    LLVMValueRef scales = source.scales ? source.scales : LLVMConstNull(code->pointer);
    LLVMValueRef arguments[] = {source.data, scales, source.depth, destination};
    const char *name =
        arena_format(code->arena, "decode_%s", panel_format_name(code->arena, format));
    LLVMValueRef function =
        routine(code, name, emit_decoder, format, arguments, COUNT_OF(arguments));
    routine_call(code, function, arguments, COUNT_OF(arguments));
}
