#include "codegen/tile/microkernel.h"

#include <string.h>

#include "codegen/math/math.h"
#include "codegen/tile/dot.h"
#include "codegen/tile/epilogue.h"

enum { DOT_COLUMNS = 8, MAX_LANES = 16, SHORT_STEP_VECTORS = 2, UNROLLED_STEPS = 4 };

/* A MicrokernelCall is passed as the values that it is made of. */
enum { ARGUMENT_COUNT = sizeof(MicrokernelCall) / sizeof(LLVMValueRef) };

typedef union {
    MicrokernelCall call;
    LLVMValueRef values[ARGUMENT_COUNT];
} Arguments;

typedef struct {
    const PanelFormat *format;
    int rows;
    RowForm left;
} Variant;

typedef struct {
    Code *code;
    const Variant *variant;
    const Dot *dot; /* or NULL */
    MicrokernelCall call;
    int steps_emitted; /* an unrolled loop prefetches in every other one */
    LLVMValueRef rows[MAX_TILE_ROWS];
    LLVMValueRef pairs[MAX_TILE_ROWS / 2]; /* two steps of two rows */
    LLVMValueRef sums[MAX_TILE_ROWS][MAX_TILE_VECTORS];
    LLVMValueRef totals[MAX_TILE_VECTORS]; /* of the runs so far, if scales_sums */
} Tile;

static MicrokernelCall received_call(const LLVMValueRef *parameters) {
    Arguments arguments;
    memcpy((void *)arguments.values, (const void *)parameters, sizeof(arguments.values));
    return arguments.call;
}

static void accumulate(const Tile *tile, LLVMValueRef sum, LLVMValueRef left, LLVMValueRef right) {
    Code *code = tile->code;
    if (tile->dot)
        local_set(code, sum, emit_dot(code, tile->dot, local_get(code, sum), left, right));
    else
        accumulate_product(code, sum, left, right);
}

static bool pairs_rows(const Tile *tile) {
    return tile->dot && tile->dot->form == DOT_MATRIX;
}

/* A register holds a square of two rows by two columns. Two rows share their sums: the first has
 * the squares of each vector's lower half, and the second those of its upper half. */
static void multiply_squares(Tile *tile, LLVMValueRef step, const LLVMValueRef *vectors, int half) {
    Code *code = tile->code;
    int rows = tile->variant->rows;
    for (int row = 0; row < rows; row += 2) {
        LLVMValueRef pair[2];
        for (int i = 0; half == 0 && i < 2; i++) {
            LLVMValueRef first = tile->rows[row + i < rows ? row + i : row];
            pair[i] = load_lanes(code, DTYPE_I32, code_element(code, DTYPE_I32, first, step),
                                 (Lanes){2, NULL});
        }
        if (half == 0)
            tile->pairs[row / 2] = lanes_concatenate(code, pair, 2);
        for (int i = 0; i < tile->variant->format->vectors; i++) {
            LLVMValueRef sum = tile->sums[row + half][i];
            accumulate(tile, sum, tile->pairs[row / 2], vectors[i]);
            local_set(code, sum, keep_in_order(code, local_get(code, sum)));
        }
    }
}

static LLVMValueRef sum_at(const Tile *tile, int row, int vector) {
    static const int picks[2][4] = {{0, 1, 4, 5}, {2, 3, 6, 7}};
    Code *code = tile->code;
    if (!pairs_rows(tile))
        return local_get(code, tile->sums[row][vector]);
    return lanes_shuffle(code, local_get(code, tile->sums[row & ~1][vector]),
                         local_get(code, tile->sums[row | 1][vector]), picks[row % 2], 4);
}

/* A row of narrow weights is read in less time than a multiply-add takes. So with one left row, odd
 * steps have sums of their own. */
static bool alternates_sums(const Variant *variant) {
    return variant->rows == 1 && encoding_is_low_precision(variant->format->encoding);
}

/* With one left row, a weight is used once, so it is cheaper to scale the sum of each run. */
static bool scales_sums(const Variant *variant) {
    return variant->rows == 1 && encoding_info(variant->format->encoding)->has_scales;
}

static LLVMValueRef row_sum(const Tile *tile, int row, int vector) {
    if (!alternates_sums(tile->variant))
        return sum_at(tile, row, vector);
    return emit_binary(tile->code, PRIM_add, tile->variant->format->dtype, sum_at(tile, 0, vector),
                       sum_at(tile, 1, vector));
}

static void scale_run(void *context, const LLVMValueRef *scales) {
    const Tile *tile = context;
    for (int i = 0; i < tile->variant->format->vectors; i++) {
        accumulate_product(tile->code, tile->totals[i], row_sum(tile, 0, i), scales[i]);
        for (int parity = 0; parity < 2; parity++)
            local_set(tile->code, tile->sums[parity][i], LLVMConstNull(LLVMTypeOf(scales[i])));
    }
}

static void multiply_step(void *context, LLVMValueRef step, const LLVMValueRef *vectors) {
    Tile *tile = context;
    Code *code = tile->code;
    const PanelFormat *format = tile->variant->format;
    int parity = tile->steps_emitted++ % 2;
    if (tile->variant->rows > STREAMING_ROWS && parity == 0)
        prefetch(code, code_step(code, DTYPE_U8, tile->call.ahead, step, tile->call.ahead_step),
                 READ_LATER);
    if (pairs_rows(tile)) {
        multiply_squares(tile, step, vectors, parity);
        return;
    }
    if (tile->variant->left == ROWS_STRIDED)
        step = int_mul(code, step, tile->call.left_step);
    for (int row = 0; row < tile->variant->rows; row++) {
        LLVMValueRef address = code_element(code, format->dtype, tile->rows[row], step);
        LLVMValueRef element = load_lanes(code, format->dtype, address, ONE_LANE);
        LLVMValueRef left = code_splat(code, element, format->lanes);
        for (int i = 0; i < format->vectors; i++)
            accumulate(tile, tile->sums[alternates_sums(tile->variant) ? parity : row][i], left,
                       vectors[i]);
    }
}

static void store_tile(const Tile *tile, bool accumulates) {
    Code *code = tile->code;
    const PanelFormat *format = tile->variant->format;
    Lanes lanes = {format->lanes, NULL};
    LLVMValueRef start = tile->call.sums;
    for (int row = 0; row < tile->variant->rows; row++) {
        for (int i = 0; i < format->vectors; i++) {
            LLVMValueRef address = code_advance(code, format->dtype, start, i * format->lanes);
            LLVMValueRef sum = scales_sums(tile->variant) ? local_get(code, tile->totals[i])
                                                          : row_sum(tile, row, i);
            if (accumulates)
                sum = emit_binary(code, PRIM_add, format->dtype, sum,
                                  load_lanes(code, format->dtype, address, lanes));
            store_lanes(code, format->dtype, address, lanes, sum);
        }
        start = code_element(code, format->dtype, start, tile->call.sums_row);
    }
}

/* A short step would spend too many of its instructions on addresses and the loop. Over four steps
 * of the largest such tile, LLVM loads so far ahead that it spills. */
static PanelVisitor visitor_of(Tile *tile) {
    const Variant *variant = tile->variant;
    PanelVisitor visitor = {multiply_step, tile, .is_streaming = variant->rows <= STREAMING_ROWS};
    if (!visitor.is_streaming && variant->format->vectors <= SHORT_STEP_VECTORS &&
        variant->left != ROWS_STRIDED)
        visitor.unrolled =
            variant->rows < MAX_TILE_ROWS || variant->format->vectors == 1 ? UNROLLED_STEPS : 2;
    if (alternates_sums(variant))
        visitor.unrolled = 2;
    if (scales_sums(variant))
        visitor.scale_run = scale_run;
    return visitor;
}

static void multiply_rows(Tile *tile) {
    Code *code = tile->code;
    const PanelFormat *format = tile->variant->format;
    for (int row = 0; row < tile->variant->rows; row++)
        tile->rows[row] = code_step(code, format->dtype, tile->call.left, code_int(code, row),
                                    tile->call.left_row);
    read_panel(code, format, &tile->call.right, visitor_of(tile));
}

static void multiply_runs(Tile *tile) {
    Code *code = tile->code;
    const PanelFormat *format = tile->variant->format;
    MicrokernelCall *call = &tile->call;
    int64_t step_bytes =
        encoded_row_bytes(format->encoding, (TileShape){format->dtype, .width = format->width}) /
        encoding_info(format->encoding)->steps;
    LLVMValueRef run = loop_count(code, call->right.depth);
    for (int row = 0; row < tile->variant->rows; row++) {
        LLVMValueRef entry = int_add(code, int_scale(code, call->left_row, row), run);
        tile->rows[row] =
            code_element(code, format->dtype, table_get(code, call->left, entry), call->left_shift);
    }
    LLVMValueRef step = int_mul(code, run, call->left_step);
    Panel part = {code_step(code, DTYPE_U8, call->right.data, step, code_int(code, step_bytes)),
                  .depth = call->left_step};
    call->ahead = code_step(code, DTYPE_U8, call->ahead, step, call->ahead_step);
    read_panel(code, format, &part, visitor_of(tile));
    loop_end(code);
}

static void emit_pass(Code *code, const Variant *variant, MicrokernelCall call) {
    Tile tile = {.code = code, .variant = variant, .call = call};
    const PanelFormat *format = tile.variant->format;
    tile.dot = dot_for_encoding(code->target, format->encoding);
    for (int row = 0;
         row < round_up(tile.variant->rows, pairs_rows(&tile) || alternates_sums(variant) ? 2 : 1);
         row++) {
        for (int i = 0; i < format->vectors; i++)
            tile.sums[row][i] =
                local_create(code, lanes_constant(code, format->dtype, 0, format->lanes));
    }
    for (int i = 0; scales_sums(variant) && i < format->vectors; i++)
        tile.totals[i] = local_create(code, lanes_constant(code, format->dtype, 0, format->lanes));
    if (tile.variant->left == ROWS_IN_RUNS)
        multiply_runs(&tile);
    else
        multiply_rows(&tile);
    branch_begin(code, LLVMBuildIsNotNull(code->builder, tile.call.accumulates, ""));
    store_tile(&tile, true);
    branch_else(code);
    store_tile(&tile, false);
    branch_end(code);
}

static void emit_tile(Code *code, const void *context, const LLVMValueRef *parameters) {
    const Variant *whole = context;
    PanelFormat format = *whole->format;
    Variant part = *whole;
    part.format = &format;
    int step = vectors_in_a_pass(code->target, format.vectors, whole->rows);
    for (int first = 0; first < whole->format->vectors; first += step) {
        MicrokernelCall call = received_call(parameters);
        int64_t column = first * format.lanes;
        format.vectors = (int)clamp(whole->format->vectors - first, 1, step);
        call.right.data = code_advance(code, DTYPE_U8, call.right.data,
                                       column * column_bytes(format.encoding, format.dtype));
        call.right.scales = code_advance(code, format.dtype, call.right.scales, column);
        call.right.columns = int_offset(code, call.right.columns, -column);
        call.sums = code_advance(code, format.dtype, call.sums, column);
        emit_pass(code, &part, call);
    }
}

/* `count` lanes, each the sum of two neighbours in `a` followed by `b`. */
static LLVMValueRef add_neighbours(Code *code, DType dtype, LLVMValueRef a, LLVMValueRef b,
                                   int count) {
    int even[MAX_LANES];
    int odd[MAX_LANES];
    for (int i = 0; i < count; i++) {
        even[i] = 2 * i;
        odd[i] = 2 * i + 1;
    }
    return emit_binary(code, PRIM_add, dtype, lanes_shuffle(code, a, b, even, count),
                       lanes_shuffle(code, a, b, odd, count));
}

/* One lane for the total of each sum. */
static LLVMValueRef add_across(Code *code, DType dtype, const LLVMValueRef *sums, int count,
                               int lanes) {
    LLVMValueRef vectors[DOT_COLUMNS] = {0};
    for (int i = 0; i < count; i++)
        vectors[i] = local_get(code, sums[i]);
    for (int remaining = count; remaining > 1; remaining /= 2) {
        for (int i = 0; i < remaining; i += 2)
            vectors[i / 2] = add_neighbours(code, dtype, vectors[i], vectors[i + 1], lanes);
    }
    for (; lanes > count; lanes /= 2)
        vectors[0] = add_neighbours(code, dtype, vectors[0], vectors[0], lanes / 2);
    return vectors[0];
}

/* Columns past the end repeat the last one. */
static LLVMValueRef dot_columns(Code *code, DType dtype, const Panel *right, LLVMValueRef left,
                                LLVMValueRef first, int count) {
    int lanes = register_lanes(code, dtype);
    LLVMValueRef last = int_offset(code, right->columns, -1);
    LLVMValueRef columns[DOT_COLUMNS];
    LLVMValueRef sums[DOT_COLUMNS];
    for (int i = 0; i < count; i++) {
        LLVMValueRef column = int_min(code, int_offset(code, first, i), last);
        columns[i] = code_step(code, DTYPE_U8, right->data, column, right->row_bytes);
        sums[i] = local_create(code, lanes_constant(code, dtype, 0, lanes));
    }
    for (VectorLoop part = vector_loop(code, right->depth, lanes, true); vector_loop_next(&part);) {
        LLVMValueRef factor =
            load_lanes(code, dtype, code_element(code, dtype, left, part.first), part.lanes);
        for (int i = 0; i < count; i++) {
            LLVMValueRef address = code_element(code, dtype, columns[i], part.first);
            accumulate_product(code, sums[i], factor, load_lanes(code, dtype, address, part.lanes));
        }
    }
    return add_across(code, dtype, sums, count, lanes);
}

static void emit_dots(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const PanelFormat *format = variant;
    DType dtype = format->dtype;
    MicrokernelCall call = received_call(parameters);
    Lanes lanes = {(int)clamp(format->lanes, 1, DOT_COLUMNS), NULL};
    LLVMValueRef first = loop_begin(code, code_int(code, 0), call.right.columns, lanes.count);
    LLVMValueRef row = loop_count(code, call.rows);
    LLVMValueRef left = code_step(code, dtype, call.left, row, call.left_row);
    LLVMValueRef totals = dot_columns(code, dtype, &call.right, left, first, lanes.count);
    LLVMValueRef address =
        code_element(code, dtype, code_step(code, dtype, call.sums, row, call.sums_row), first);
    branch_begin(code, LLVMBuildIsNotNull(code->builder, call.accumulates, ""));
    LLVMValueRef earlier = load_lanes(code, dtype, address, lanes);
    store_lanes(code, dtype, address, lanes, emit_binary(code, PRIM_add, dtype, totals, earlier));
    branch_else(code);
    store_lanes(code, dtype, address, lanes, totals);
    branch_end(code);
    loop_end(code);
    loop_end(code);
}

Microkernel microkernel_for(TileShape shape, Size rows, Size columns) {
    PanelFormat format = {.dtype = shape.dtype,
                          .lanes = shape.lanes,
                          .vectors = shape.vectors,
                          .width = shape.width,
                          .is_packed = true};
    Microkernel micro = {format, format, 1, shape.rows, .left = ROWS_DENSE};
    if (!size_is_constant(columns))
        micro.tail.vectors = (shape.vectors + 1) / 2;
    else if (columns.constant % shape.width != 0)
        micro.tail.vectors = (int)divide_up(columns.constant % shape.width, shape.lanes);
    if (size_is_constant(rows) && rows.constant > 0) {
        int64_t tiles = divide_up(rows.constant, shape.rows);
        micro.fewest_rows = (int)(rows.constant / tiles);
        micro.most_rows = (int)divide_up(rows.constant, tiles);
    }
    return micro;
}

Microkernel microkernel_in_place(Microkernel micro, Size columns) {
    micro.format.is_packed = micro.tail.is_packed = false;
    micro.tail.is_masked = is_ragged(columns, micro.format.lanes);
    if (!size_is_constant(columns))
        micro.tail.vectors = micro.format.vectors;
    return micro;
}

static LLVMValueRef choose_by_rows(Code *code, const Microkernel *micro, const PanelFormat *format,
                                   const Arguments *arguments) {
    static const char *const suffixes[] = {
        [ROWS_DENSE] = "", [ROWS_STRIDED] = "_strided", [ROWS_IN_RUNS] = "_runs"};
    LLVMValueRef chosen = NULL;
    for (int rows = micro->fewest_rows; rows <= micro->most_rows; rows++) {
        Variant variant = {format, rows, micro->left};
        const char *name =
            arena_format(code->arena, "tile_%dx%s%s", rows, panel_format_name(code->arena, format),
                         suffixes[micro->left]);
        LLVMValueRef function =
            routine(code, NULL, name, emit_tile, &variant, arguments->values, ARGUMENT_COUNT);
        LLVMValueRef fits = int_equal(code, arguments->call.rows, code_int(code, rows));
        chosen = chosen ? code_select(code, fits, function, chosen) : function;
    }
    return chosen;
}

static LLVMValueRef choose(Code *code, const Microkernel *micro, const Arguments *arguments) {
    const PanelFormat *format = &micro->format;
    const PanelFormat *tail = &micro->tail;
    if (micro->is_dot) {
        const char *name =
            arena_format(code->arena, "dots_%d%s", format->lanes, dtype_name(format->dtype));
        return routine(code, NULL, name, emit_dots, format, arguments->values, ARGUMENT_COUNT);
    }
    LLVMValueRef whole = choose_by_rows(code, micro, format, arguments);
    if (tail->vectors == format->vectors && tail->is_masked == format->is_masked)
        return whole;
    int64_t limit = clamp(tail->vectors * tail->lanes + 1, 0, format->width);
    LLVMValueRef is_tail = int_less(code, arguments->call.right.columns, code_int(code, limit));
    return code_select(code, is_tail, choose_by_rows(code, micro, tail, arguments), whole);
}

void call_microkernel(Code *code, const Microkernel *micro, MicrokernelCall call) {
    if (!call.ahead)
        call.ahead = call.sums;
    if (!call.right.scales)
        call.right.scales = LLVMConstNull(code->pointer);
    if (micro->left == ROWS_IN_RUNS) /* such a routine counts its depth in runs */
        call.right.depth = int_div(code, call.right.depth, call.left_step);
    Arguments arguments = {call};
    for (int i = 0; i < ARGUMENT_COUNT; i++) {
        if (!arguments.values[i])
            arguments.values[i] = code_int(code, 0);
    }
    code_call(code, NULL, choose(code, micro, &arguments), arguments.values, ARGUMENT_COUNT);
}
