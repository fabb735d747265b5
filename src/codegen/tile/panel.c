#include "codegen/tile/panel.h"

#include "codegen/math/math.h"

const char *panel_format_name(Arena *arena, const PanelFormat *format) {
    Text name = {.arena = arena};
    text_format(&name, "%dx%d%s_%s", format->vectors, format->lanes, dtype_name(format->dtype),
                encoding_info(format->encoding)->name);
    if (encoding_info(format->encoding)->has_scales)
        text_format(&name, "_run%lld", (long long)format->run);
    if (format->is_packed)
        text_format(&name, "_packed%d", format->width);
    text_append(&name, format->is_masked ? "_masked" : "");
    return text_string(&name);
}

typedef struct {
    Code *code;
    const PanelFormat *format;
    const Panel *panel;
    PanelVisitor visitor;
    LLVMValueRef row_bytes;
    Lanes lanes[MAX_TILE_VECTORS];
    LLVMValueRef scales[MAX_TILE_VECTORS];
    LLVMValueRef offsets[MAX_TILE_VECTORS];
} Reader;

static LLVMValueRef decode_codes(const Reader *reader, LLVMValueRef stored, int vector, int step) {
    Code *code = reader->code;
    int lanes = reader->format->lanes;
    LLVMValueRef codes =
        LLVMBuildZExt(code->builder, stored, lanes_type(code, DTYPE_I32, lanes), "");
    if (reader->format->encoding == ENCODING_NIBBLES)
        codes = int_and(code, codes, code_i32(code, step ? 0xF0 : 0x0F));
    LLVMValueRef real =
        LLVMBuildSIToFP(code->builder, codes, LLVMTypeOf(reader->scales[vector]), "");
    /* A high nibble needs no shift, and its multiply-add spares the ports that convert and add. One
     * that applied the scale too would leave a rounding error in a weight of zero. */
    LLVMValueRef offset = reader->offsets[vector];
    LLVMValueRef sixteenth =
        splat_like(code, LLVMConstReal(lanes_type(code, DTYPE_F32, 1), 0x1p-4), real);
    LLVMValueRef whole = step ? emit_multiply_add(code, real, sixteenth, offset)
                              : LLVMBuildFAdd(code->builder, real, offset, "");
    if (reader->visitor.scale_run)
        return whole;
    return LLVMBuildFMul(code->builder, whole, reader->scales[vector], "");
}

static LLVMValueRef decode(const Reader *reader, LLVMValueRef stored, int vector, int step) {
    Code *code = reader->code;
    const PanelFormat *format = reader->format;
    const EncodingInfo *info = encoding_info(format->encoding);
    if (info->has_scales)
        return decode_codes(reader, stored, vector, step);
    if (format->encoding == ENCODING_F16 || format->encoding == ENCODING_BF16)
        return emit_cast(code, info->stored, format->dtype, stored);
    if (format->encoding != ENCODING_PAIRS)
        return stored;
    return LLVMBuildSExt(code->builder, stored, lanes_type(code, DTYPE_I16, 2 * format->lanes), "");
}

static void read_row(const Reader *reader, LLVMValueRef row, int64_t lead_bytes) {
    Code *code = reader->code;
    const PanelFormat *format = reader->format;
    const EncodingInfo *info = encoding_info(format->encoding);
    int64_t vector_bytes = format->lanes * column_bytes(format->encoding, format->dtype);
    LLVMValueRef start = code_step(code, DTYPE_U8, reader->panel->data, row, reader->row_bytes);
    for (int64_t i = 0; lead_bytes && i < format->vectors * vector_bytes; i += CACHE_LINE_BYTES)
        prefetch(code, code_advance(code, DTYPE_U8, start, lead_bytes + i), READ_NOW);
    LLVMValueRef stored[MAX_TILE_VECTORS];
    int64_t step_bytes = format->encoding == ENCODING_OCTETS ? vector_bytes / 2 : 0;
    for (int step = 0; step < info->steps; step++) {
        LLVMValueRef vectors[MAX_TILE_VECTORS];
        for (int i = 0; i < format->vectors && (step == 0 || step_bytes); i++)
            stored[i] = load_lanes(
                code, stored_dtype(format->encoding, format->dtype),
                code_advance(code, DTYPE_U8, start, i * vector_bytes + step * step_bytes),
                reader->lanes[i]);
        for (int i = 0; i < format->vectors; i++)
            vectors[i] = decode(reader, stored[i], i, step);
        LLVMValueRef position = int_offset(code, int_scale(code, row, info->steps), step);
        reader->visitor.visit(reader->visitor.context, position, vectors);
    }
}

static void read_rows(const Reader *reader, LLVMValueRef begin, LLVMValueRef end) {
    Code *code = reader->code;
    bool leads = reader->visitor.is_streaming && reader->format->is_packed;
    int unrolled = reader->visitor.unrolled;
    if (unrolled > 1) {
        const PanelFormat *format = reader->format;
        bool is_long = unrolled * format->width * column_bytes(format->encoding, format->dtype) >
                       CACHE_LINE_BYTES;
        LLVMValueRef rest = int_and(code, int_sub(code, end, begin), code_int(code, unrolled - 1));
        LLVMValueRef whole = int_sub(code, end, rest);
        LLVMValueRef row = loop_begin(code, begin, whole, unrolled);
        for (int i = 0; i < unrolled; i++)
            read_row(reader, int_offset(code, row, i),
                     leads && (i == 0 || is_long) ? LEAD_BYTES : 0);
        loop_end(code);
        begin = whole;
    }
    read_row(reader, loop_begin(code, begin, end, 1), leads ? LEAD_BYTES : 0);
    loop_end(code);
}

static void read_runs(Reader *reader) {
    Code *code = reader->code;
    const PanelFormat *format = reader->format;
    int steps = encoding_info(format->encoding)->steps;
    LLVMValueRef rows = int_div(code, reader->panel->depth, code_int(code, steps));
    LLVMValueRef run_rows = code_int(code, format->run / steps);
    LLVMValueRef run = loop_count(code, int_ceildiv(code, rows, run_rows));
    LLVMValueRef header = code_step(code, format->dtype, reader->panel->scales, run,
                                    code_int(code, 2 * format->width));
    for (int i = 0; i < format->vectors; i++) {
        LLVMValueRef scale = code_advance(code, format->dtype, header, i * format->lanes);
        LLVMValueRef offset = code_advance(code, format->dtype, scale, format->width);
        reader->scales[i] = load_lanes(code, format->dtype, scale, reader->lanes[i]);
        reader->offsets[i] = load_lanes(code, format->dtype, offset, reader->lanes[i]);
    }
    LLVMValueRef begin = int_mul(code, run, run_rows);
    read_rows(reader, begin, int_min(code, int_add(code, begin, run_rows), rows));
    if (reader->visitor.scale_run)
        reader->visitor.scale_run(reader->visitor.context, reader->scales);
    loop_end(code);
}

static Reader create_reader(Code *code, const PanelFormat *format, const Panel *panel,
                            PanelVisitor visitor) {
    const EncodingInfo *info = encoding_info(format->encoding);
    Reader reader = {code, format, panel, visitor, .row_bytes = panel->row_bytes};
    if (format->is_packed)
        reader.row_bytes =
            code_int(code, format->width * column_bytes(format->encoding, format->dtype));
    for (int i = 0; i < format->vectors; i++) {
        reader.lanes[i] = (Lanes){format->lanes * info->terms, NULL};
        if (format->is_masked)
            reader.lanes[i] = lanes_first(code, format->lanes,
                                          int_offset(code, panel->columns, -i * format->lanes));
    }
    return reader;
}

void read_streamed_row(Code *code, const PanelFormat *format, LLVMValueRef data, LLVMValueRef row,
                       PanelVisitor visitor) {
    Panel panel = {.data = data};
    Reader reader = create_reader(code, format, &panel, visitor);
    read_row(&reader, row, STREAM_LEAD_BYTES);
}

void read_panel(Code *code, const PanelFormat *format, const Panel *panel, PanelVisitor visitor) {
    const EncodingInfo *info = encoding_info(format->encoding);
    Reader reader = create_reader(code, format, panel, visitor);
    if (info->has_scales)
        read_runs(&reader);
    else
        read_rows(&reader, code_int(code, 0),
                  int_div(code, panel->depth, code_int(code, info->steps)));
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
    const char *name =
        arena_format(code->arena, "decode_%s", panel_format_name(code->arena, format));
    call_routine(code, NULL, name, emit_decoder, format,
                 ARGUMENTS(source.data, scales, source.depth, destination));
}

/* (data, rows, depth, the stride of rows) */
static void emit_row_pairs(Code *code, const void *unused, const LLVMValueRef *parameters) {
    (void)unused;
    Lanes all = {register_lanes(code, DTYPE_F32), NULL};
    LLVMValueRef row =
        code_step(code, DTYPE_F32, parameters[0], loop_count(code, parameters[1]), parameters[3]);
    for (VectorLoop part = vector_loop(code, parameters[2], all.count, true);
         vector_loop_next(&part);) {
        LLVMValueRef real =
            load_lanes(code, DTYPE_F32, code_element(code, DTYPE_F32, row, part.first), part.lanes);
        store_lanes(code, DTYPE_BF16, code_element(code, DTYPE_BF16, row, part.first), all,
                    emit_cast(code, DTYPE_F32, DTYPE_BF16, real));
    }
    loop_end(code);
}

void pair_rows(Code *code, LLVMValueRef data, LLVMValueRef rows, LLVMValueRef depth,
               LLVMValueRef row_stride) {
    call_routine(code, NULL, "pair_rows", emit_row_pairs, NULL,
                 ARGUMENTS(data, rows, depth, row_stride));
}

/* (data, depth) */
static void emit_panel_pairs(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const TileShape *shape = variant;
    Lanes lanes = {shape->lanes, NULL};
    LLVMTypeRef words = lanes_type(code, DTYPE_I32, lanes.count);
    LLVMValueRef width = code_int(code, shape->width);
    LLVMValueRef step = loop_begin(code, code_int(code, 0), parameters[1], 2);
    LLVMValueRef is_whole = int_less(code, int_offset(code, step, 1), parameters[1]);
    LLVMValueRef column = code_element(code, DTYPE_F32, parameters[0],
                                       loop_begin(code, code_int(code, 0), width, lanes.count));
    LLVMValueRef halves[2];
    for (int i = 0; i < 2; i++) {
        LLVMValueRef from = code_step(code, DTYPE_F32, column, int_offset(code, step, i), width);
        LLVMValueRef half =
            emit_cast(code, DTYPE_F32, DTYPE_BF16, load_lanes(code, DTYPE_F32, from, lanes));
        halves[i] = LLVMBuildZExt(code->builder, half, words, "");
    }
    LLVMValueRef upper =
        code_select(code, is_whole, int_binary(code, LLVMShl, halves[1], code_i32(code, 16)),
                    LLVMConstNull(words));
    store_lanes(code, DTYPE_I32,
                code_step(code, DTYPE_I32, column, step, code_int(code, shape->width / 2)), lanes,
                int_binary(code, LLVMOr, halves[0], upper));
    loop_end(code);
    loop_end(code);
}

void pair_panel(Code *code, TileShape shape, LLVMValueRef data, LLVMValueRef depth) {
    const char *name = arena_format(code->arena, "pair_panel_%dx%d", shape.vectors, shape.lanes);
    call_routine(code, NULL, name, emit_panel_pairs, &shape, ARGUMENTS(data, depth));
}
