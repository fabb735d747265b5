/* Matmuls whose operands are both quantized in blocks of their depth: see block_plan.h.
 *
 * The codes of one block multiply as integers, exactly. That sum is then scaled, and added to a
 * float sum in scratch. A task first stages its left rows, in the order in which the codes of the
 * weights come out of their bytes. It reads the headers and each plane as prefetched streams.
 */
#include <string.h>

#include "codegen/tile/dot.h"
#include "codegen/tile/epilogue.h"
#include "optimize/tiling/block_plan.h"
#include "support/memory.h"

enum {
    SPAN = 32, /* pairs of products with so many 4-bit codes add up within 16 bits */
};

typedef struct {
    const BlockFormat *format;
    int rows;
} Variant;

typedef LLVMValueRef TileValues[MAX_TILE_ROWS][MAX_TILE_VECTORS];

typedef struct {
    Code *code;
    const BlockFormat *format;
    int rows;
    int column; /* the first of this pass */
    int vectors;
    bool adds_pairs; /* in 16 bits, throughout a span */
    LLVMValueRef left[MAX_TILE_ROWS];
    LLVMValueRef header; /* of the block */
    LLVMValueRef planes[STREAMS];
    LLVMValueRef span_left; /* of the first row */
    TileValues dots;        /* locals */
    TileValues pairs;
    LLVMValueRef zeros[MAX_TILE_VECTORS];
} Tile;

static int64_t scale_bytes(const BlockFormat *format) {
    return format->shape.width * (int64_t)dtype_size(format->scale_dtype);
}

static int64_t header_bytes(const BlockFormat *format) {
    return scale_bytes(format) + (format->has_zeros ? format->shape.width : 0);
}

/* What a block has in each plane. */
static int64_t plane_bytes(const BlockFormat *format) {
    return format->shape.width * format->length * format->bits / 8 / format->planes;
}

static LLVMValueRef load_broadcast(const Tile *tile, DType dtype, LLVMValueRef address) {
    return code_splat(tile->code, load_lanes(tile->code, dtype, address, ONE_LANE),
                      tile->format->shape.lanes);
}

/* One vector of what a block has for each column, from `offset` bytes. */
static LLVMValueRef load_header(const Tile *tile, DType stored, DType dtype, int64_t offset,
                                int vector) {
    Code *code = tile->code;
    Lanes lanes = {tile->format->shape.lanes, NULL};
    LLVMValueRef first = code_advance(code, DTYPE_U8, tile->header, offset);
    return emit_cast(
        code, stored, dtype,
        load_lanes(code, stored,
                   code_advance(code, stored, first, tile->column + vector * lanes.count), lanes));
}

/* What the zero points add to a block's integer sum. They are loaded on first use. */
static LLVMValueRef correction(Tile *tile, int row, int vector) {
    const BlockFormat *format = tile->format;
    LLVMValueRef total = load_broadcast(
        tile, DTYPE_I32,
        code_advance(tile->code, DTYPE_U8, tile->left[row], format->length + WORD_BYTES));
    if (!format->has_zeros)
        return total;
    if (!tile->zeros[vector])
        tile->zeros[vector] =
            load_header(tile, format->dot->first, DTYPE_I32, scale_bytes(format), vector);
    return int_mul(tile->code, total, tile->zeros[vector]);
}

static void multiply_step(Tile *tile, int step, const LLVMValueRef *codes) {
    Code *code = tile->code;
    const Dot *dot = tile->format->dot;
    for (int row = 0; row < tile->rows; row++) {
        int64_t offset = row * staged_block_bytes(tile->format) + step * WORD_BYTES;
        LLVMValueRef left =
            load_broadcast(tile, DTYPE_I32, code_advance(code, DTYPE_U8, tile->span_left, offset));
        for (int i = 0; i < tile->vectors; i++) {
            if (tile->adds_pairs) {
                tile->pairs[row][i] =
                    emit_byte_pairs(code, dot, tile->pairs[row][i], codes[i], left);
                continue;
            }
            LLVMValueRef sum =
                emit_dot(code, dot, local_get(code, tile->dots[row][i]), codes[i], left);
            /* LLVM would interleave the steps of a span, and run out of registers. */
            local_set(code, tile->dots[row][i],
                      dot->form == DOT_ACCUMULATES ? keep_in_order(code, sum) : sum);
        }
    }
}

static void multiply_stored_row(Tile *tile, int stored_row, LLVMValueRef words) {
    Code *code = tile->code;
    TileShape shape = tile->format->shape;
    int steps = 8 / tile->format->bits;
    prefetch_bytes(code, code_advance(code, DTYPE_U8, words, STREAM_LEAD_BYTES),
                   shape.width * WORD_BYTES, READ_NOW);
    for (int step = 0; step < steps; step++) {
        LLVMValueRef codes[MAX_TILE_VECTORS];
        for (int i = 0; i < tile->vectors; i++) {
            codes[i] =
                load_lanes(code, DTYPE_I32,
                           code_advance(code, DTYPE_I32, words, tile->column + i * shape.lanes),
                           (Lanes){shape.lanes, NULL});
            if (steps > 1)
                codes[i] =
                    int_and(code, int_binary(code, LLVMLShr, codes[i], code_i32(code, 4 * step)),
                            code_i32(code, 0x0f0f0f0f));
        }
        multiply_step(tile, stored_row * steps + step, codes);
    }
}

/* From that element of the block. */
static void multiply_span(Tile *tile, LLVMValueRef first, int length) {
    Code *code = tile->code;
    const BlockFormat *format = tile->format;
    TileShape shape = format->shape;
    LLVMValueRef offset =
        int_div(code, int_scale(code, first, plane_bytes(format)), code_int(code, format->length));
    tile->span_left = code_element(code, DTYPE_U8, tile->left[0], first);
    for (int i = 0; i < length * format->bits / (8 * WORD_BYTES); i++) {
        LLVMValueRef words = code_element(code, DTYPE_U8, tile->planes[i % format->planes], offset);
        multiply_stored_row(tile, i,
                            code_advance(code, DTYPE_I32, words, i / format->planes * shape.width));
    }
}

/* A block of one span needs no sums of 32 bits until its end, and has no registers for them. */
static LLVMValueRef integer_sum(Tile *tile, int row, int vector) {
    LLVMValueRef local = tile->dots[row][vector];
    LLVMValueRef pairs = tile->pairs[row][vector];
    LLVMValueRef sum = local ? local_get(tile->code, local) : correction(tile, row, vector);
    return pairs ? add_byte_pairs(tile->code, sum, pairs) : sum;
}

static void multiply_block(Tile *tile) {
    Code *code = tile->code;
    const BlockFormat *format = tile->format;
    if (format->length <= SPAN && tile->adds_pairs) {
        multiply_span(tile, code_int(code, 0), format->length);
        return;
    }
    for (int row = 0; row < tile->rows; row++) {
        for (int i = 0; i < tile->vectors; i++)
            tile->dots[row][i] = local_create(code, correction(tile, row, i));
    }
    int span = format->length < SPAN ? format->length : SPAN;
    multiply_span(tile, loop_begin(code, code_int(code, 0), code_int(code, format->length), span),
                  span);
    for (int row = 0; tile->adds_pairs && row < tile->rows; row++) {
        for (int i = 0; i < tile->vectors; i++)
            local_set(code, tile->dots[row][i], integer_sum(tile, row, i));
    }
    memset((void *)tile->pairs, 0, sizeof(tile->pairs));
    loop_end(code);
}

static void add_scaled_block(Tile *tile, LLVMValueRef sums) {
    Code *code = tile->code;
    const BlockFormat *format = tile->format;
    TileShape shape = format->shape;
    Lanes lanes = {shape.lanes, NULL};
    LLVMValueRef scales[MAX_TILE_VECTORS];
    for (int i = 0; i < tile->vectors; i++)
        scales[i] = load_header(tile, format->scale_dtype, DTYPE_F32, 0, i);
    for (int row = 0; row < tile->rows; row++) {
        LLVMValueRef left_scale = load_broadcast(
            tile, DTYPE_F32, code_advance(code, DTYPE_U8, tile->left[row], format->length));
        for (int i = 0; i < tile->vectors; i++) {
            LLVMValueRef address = code_advance(code, DTYPE_F32, sums,
                                                row * shape.width + tile->column + i * shape.lanes);
            LLVMValueRef real = emit_cast(code, DTYPE_I32, DTYPE_F32, integer_sum(tile, row, i));
            real = emit_binary(code, PRIM_mul, DTYPE_F32, real, scales[i]);
            store_lanes(code, DTYPE_F32, address, lanes,
                        emit_multiply_add(code, real, left_scale,
                                          load_lanes(code, DTYPE_F32, address, lanes)));
        }
    }
}

static void multiply_pass(Tile tile, const LLVMValueRef *parameters) {
    Code *code = tile.code;
    const BlockFormat *format = tile.format;
    LLVMValueRef block = loop_count(code, parameters[2]);
    LLVMValueRef left = code_step(code, DTYPE_U8, parameters[0], block,
                                  code_int(code, format->shape.rows * staged_block_bytes(format)));
    for (int row = 0; row < tile.rows; row++)
        tile.left[row] = code_advance(code, DTYPE_U8, left, row * staged_block_bytes(format));
    LLVMValueRef codes =
        code_step(code, DTYPE_U8, parameters[1], block, code_int(code, plane_bytes(format)));
    for (int i = 0; i < format->planes; i++)
        tile.planes[i] = code_step(code, DTYPE_U8, codes, code_int(code, i), parameters[4]);
    tile.header =
        code_step(code, DTYPE_U8, parameters[5], block, code_int(code, header_bytes(format)));
    prefetch_bytes(code, code_advance(code, DTYPE_U8, tile.header, STREAM_LEAD_BYTES),
                   header_bytes(format), READ_NOW);
    multiply_block(&tile);
    add_scaled_block(&tile, parameters[3]);
    loop_end(code);
}

/* (staged rows, a panel's first plane, the number of blocks, sums, the planes' stride, headers) */
static void emit_tile(Code *code, const void *context, const LLVMValueRef *parameters) {
    const Variant *variant = context;
    const BlockFormat *format = variant->format;
    TileShape shape = format->shape;
    Tile tile = {code, format, variant->rows,
                 .adds_pairs = format->dot->form == DOT_BYTE_PAIRS && format->bits == 4};
    for (int at = 0; at < tile.rows * shape.width; at += shape.lanes)
        store_lanes(code, DTYPE_F32, code_advance(code, DTYPE_F32, parameters[3], at),
                    (Lanes){shape.lanes, NULL}, lanes_constant(code, DTYPE_F32, 0, shape.lanes));
    int step = vectors_in_a_pass(code->target, shape.vectors, tile.rows);
    for (int first = 0; first < shape.vectors; first += step) {
        tile.column = first * shape.lanes;
        tile.vectors = (int)clamp(shape.vectors - first, 1, step);
        multiply_pass(tile, parameters);
    }
}

/* The sum of signed bytes, by way of unsigned ones, for which x86 has an instruction. */
static LLVMValueRef sum_of_bytes(Code *code, LLVMValueRef bytes) {
    int count = lane_count(bytes);
    LLVMTypeRef words = lanes_type(code, DTYPE_I32, count);
    bytes = int_binary(code, LLVMXor, bytes, lanes_constant(code, DTYPE_U8, 128, count));
    LLVMValueRef sum = code_intrinsic(code, "llvm.vector.reduce.add", &words, 1,
                                      ARGUMENTS(LLVMBuildZExt(code->builder, bytes, words, "")));
    return int_sub(code, sum, code_i32(code, 128 * count));
}

static void prefetch_range(Code *code, LLVMValueRef first, LLVMValueRef bytes) {
    LLVMValueRef offset = loop_begin(code, code_int(code, 0), bytes, CACHE_LINE_BYTES);
    prefetch(code, code_element(code, DTYPE_U8, first, offset), READ_NOW);
    loop_end(code);
}

/* (a row's codes, its scales, the number of blocks, the factor of each sum, where it goes) */
static void emit_stage_row(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const BlockFormat *format = variant;
    Lanes lanes = {format->length, NULL};
    /* Another core may have written the row, and each line then takes long to come. */
    prefetch_range(code, parameters[1], int_scale(code, parameters[2], sizeof(float)));
    prefetch_range(code, parameters[0], int_scale(code, parameters[2], lanes.count));
    LLVMValueRef block = loop_count(code, parameters[2]);
    LLVMValueRef bytes = load_lanes(
        code, DTYPE_I8,
        code_step(code, DTYPE_I8, parameters[0], block, code_int(code, lanes.count)), lanes);
    LLVMValueRef scale =
        load_lanes(code, DTYPE_F32, code_element(code, DTYPE_F32, parameters[1], block), ONE_LANE);
    LLVMValueRef total = int_mul(code, sum_of_bytes(code, bytes), parameters[3]);
    if (format->bits == 4) {
        int *picks = NEW_ARRAY(code->arena, int, lanes.count);
        for (int i = 0; i < lanes.count; i++)
            picks[i] = i / 8 * 8 + i % 4 * 2 + i / 4 % 2;
        bytes = lanes_shuffle(code, bytes, NULL, picks, lanes.count);
    }
    LLVMValueRef to = code_step(code, DTYPE_U8, parameters[4], block,
                                code_int(code, format->shape.rows * staged_block_bytes(format)));
    store_lanes(code, DTYPE_I8, to, lanes, bytes);
    to = code_advance(code, DTYPE_U8, to, lanes.count);
    store_lanes(code, DTYPE_F32, to, ONE_LANE, scale);
    store_lanes(code, DTYPE_I32, code_advance(code, DTYPE_F32, to, 1), ONE_LANE, total);
    loop_end(code);
}

typedef struct {
    Kernel *kernel;
    Code *code;
    const Node *contraction;
    BlockPlan plan;
    Walk walk;
    TileEpilogue epilogue;
    Operand codes;
    Operand scales;
    Operand planes;
    Operand headers;
} BlockMatmul;

static const char *routine_name(Code *code, const char *job, const BlockFormat *format) {
    return arena_format(code->arena, "%s_%dx%d_bits%d_run%d_%s%s", job, format->shape.vectors,
                        format->shape.lanes, format->bits, format->length,
                        dtype_name(format->scale_dtype), format->has_zeros ? "_zeros" : "");
}

/* A staged tile is [blocks, the most rows, a staged block]. */
static LLVMValueRef staged_tile(const BlockMatmul *matmul, LLVMValueRef tile) {
    Code *code = matmul->code;
    const BlockPlan *plan = &matmul->plan;
    int64_t bytes = plan->blocks * plan->format.shape.rows * staged_block_bytes(&plan->format);
    return code_step(code, DTYPE_U8, scratch_at(matmul->kernel, plan->left_offset),
                     int_sub(code, tile, matmul->walk.block.begin), code_int(code, bytes));
}

static Span rows_of_tile(const BlockMatmul *matmul, LLVMValueRef tile) {
    Code *code = matmul->code;
    return (Span){tile_first_row(code, &matmul->walk.tiling, tile),
                  tile_first_row(code, &matmul->walk.tiling, int_offset(code, tile, 1))};
}

static LLVMValueRef operand_row(const BlockMatmul *matmul, const Operand *operand,
                                LLVMValueRef row) {
    return code_step(matmul->code, operand->dtype, operand->data, row,
                     kernel_size(matmul->kernel, operand->strides[0]));
}

static LLVMValueRef first_plane(const BlockMatmul *matmul, LLVMValueRef panel) {
    return code_step(matmul->code, DTYPE_U8, matmul->planes.data, panel,
                     kernel_size(matmul->kernel, matmul->planes.strides[1]));
}

static void stage_left(const BlockMatmul *matmul) {
    Code *code = matmul->code;
    const BlockFormat *format = &matmul->plan.format;
    int64_t factor = format->has_zeros ? -1 : -node_int(matmul->contraction, ATTR_value);
    LLVMValueRef tile = loop_begin(code, matmul->walk.block.begin, matmul->walk.block.end, 1);
    Span rows = rows_of_tile(matmul, tile);
    LLVMValueRef row = loop_begin(code, rows.begin, rows.end, 1);
    LLVMValueRef to =
        code_step(code, DTYPE_U8, staged_tile(matmul, tile), int_sub(code, row, rows.begin),
                  code_int(code, staged_block_bytes(format)));
    call_routine(code, NULL, routine_name(code, "stage_blocks", format), emit_stage_row, format,
                 ARGUMENTS(operand_row(matmul, &matmul->codes, row),
                           operand_row(matmul, &matmul->scales, row),
                           code_int(code, matmul->plan.blocks), code_i32(code, factor), to));
    loop_end(code);
    loop_end(code);
}

/* The first weights arrive while the left rows are staged. */
static void start_streams(const BlockMatmul *matmul) {
    Code *code = matmul->code;
    LLVMValueRef panel = matmul->walk.panels.begin;
    LLVMValueRef offset =
        loop_begin(code, code_int(code, 0), code_int(code, STREAM_LEAD_BYTES), CACHE_LINE_BYTES);
    prefetch(code,
             code_element(code, DTYPE_U8, operand_row(matmul, &matmul->headers, panel), offset),
             READ_NOW);
    LLVMValueRef first = code_element(code, DTYPE_U8, first_plane(matmul, panel), offset);
    for (int i = 0; i < matmul->plan.format.planes; i++)
        prefetch(code,
                 code_step(code, DTYPE_U8, first, code_int(code, i),
                           kernel_size(matmul->kernel, matmul->planes.strides[0])),
                 READ_NOW);
    loop_end(code);
}

static void multiply_tile(const BlockMatmul *matmul, LLVMValueRef panel, LLVMValueRef tile) {
    Code *code = matmul->code;
    const BlockPlan *plan = &matmul->plan;
    Span rows = rows_of_tile(matmul, tile);
    LLVMValueRef height = int_sub(code, rows.end, rows.begin);
    LLVMValueRef sums = scratch_at(matmul->kernel, plan->sums_offset);
    LLVMValueRef arguments[] = {staged_tile(matmul, tile),
                                first_plane(matmul, panel),
                                code_int(code, plan->blocks),
                                sums,
                                kernel_size(matmul->kernel, matmul->planes.strides[0]),
                                operand_row(matmul, &matmul->headers, panel)};
    Microkernel heights = microkernel_for(plan->format.shape, plan->rows, plan->columns);
    LLVMValueRef chosen = NULL;
    for (int count = heights.fewest_rows; count <= heights.most_rows; count++) {
        const char *job = arena_format(code->arena, "blocks_%d", count);
        LLVMValueRef function =
            routine(code, NULL, routine_name(code, job, &plan->format), emit_tile,
                    &(Variant){&plan->format, count}, arguments, COUNT_OF(arguments));
        LLVMValueRef fits = int_equal(code, height, code_int(code, count));
        chosen = chosen ? code_select(code, fits, function, chosen) : function;
    }
    prefetch_epilogue(&matmul->epilogue, rows.begin, height, panel);
    code_call(code, NULL, chosen, arguments, COUNT_OF(arguments));
    emit_epilogue(&matmul->epilogue, sums, rows.begin, height, panel);
}

void emit_block_matmul(Kernel *kernel, const Node *contraction) {
    Code *code = kernel->code;
    BlockMatmul matmul = {kernel,
                          code,
                          contraction,
                          .plan = plan_block_matmul(kernel->arena, contraction, code->target),
                          .codes = operand_of(kernel, contraction->inputs[0]),
                          .scales = operand_of(kernel, contraction->inputs[1]),
                          .planes = operand_of(kernel, contraction->inputs[2]),
                          .headers = operand_of(kernel, contraction->inputs[3])};
    const BlockPlan *plan = &matmul.plan;
    Walk *walk = &matmul.walk;
    matmul.epilogue =
        matrix_epilogue(kernel, contraction->outputs[0], &(Batch){0}, plan->format.shape);
    *walk = walk_create(kernel, plan->rows, plan->columns, plan->format.shape, plan->block_tiles);
    walk_batches(walk, kernel, code_int(code, 1));
    walk_blocks(walk);
    start_streams(&matmul);
    stage_left(&matmul);
    LLVMValueRef panel = loop_begin(code, walk->panels.begin, walk->panels.end, 1);
    Span tiles = walk_tiles(walk, panel);
    multiply_tile(&matmul, panel, loop_begin(code, tiles.begin, tiles.end, 1));
    for (int loops = 0; loops < 4; loops++)
        loop_end(code);
}
