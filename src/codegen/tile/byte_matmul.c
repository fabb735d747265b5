/* Matmuls and convolutions of bytes on an x86 without VNNI: see optimize/tiling/byte_plan.h.
 *
 * A task stages a block of left rows, which for a convolution it first gathers from the image. For
 * each strip of columns it then computes the sums of the whole block, and runs the epilogue. */
#include "codegen/tile/byte_block.h"
#include "codegen/tile/epilogue.h"
#include "codegen/tile/window.h"

enum {
    FEWEST_OWN_ROWS = 42, /* that repay a task for reading all the weights */
    /* A block starts from the method of the one before, but so often from the fastest. */
    RETRY_BLOCKS = 8,
    UNROLLED_COPIES = 4,
};

typedef struct {
    Kernel *kernel;
    Code *code;
    const Node *contraction;
    BytePlan plan;
    ByteBlock block;
    TileEpilogue epilogue;
    Walk walk;
} ByteMatmul;

static void copy_piece(Code *code, LLVMValueRef to, LLVMValueRef from, LLVMValueRef offset,
                       int bytes) {
    Lanes lanes = {bytes, NULL};
    store_lanes(code, DTYPE_U8, code_element(code, DTYPE_U8, to, offset), lanes,
                load_lanes(code, DTYPE_U8, code_element(code, DTYPE_U8, from, offset), lanes));
}

/* The last piece may overlap the one before. */
static void copy_run(Code *code, LLVMValueRef to, LLVMValueRef from, int64_t run) {
    int bytes = code->target->vector_bytes;
    while (bytes > run)
        bytes /= 2;
    if (run > UNROLLED_COPIES * bytes) {
        copy_piece(code, to, from,
                   loop_begin(code, code_int(code, 0), code_int(code, run - bytes), bytes), bytes);
        loop_end(code);
    } else {
        for (int64_t offset = 0; offset < run - bytes; offset += bytes)
            copy_piece(code, to, from, code_int(code, offset), bytes);
    }
    copy_piece(code, to, from, code_int(code, run - bytes), bytes);
}

/* (a table of runs, the number of windows, where they go) */
static void emit_gather(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const BytePlan *plan = variant;
    LLVMValueRef row = loop_count(code, parameters[1]);
    LLVMValueRef table = code_step(code, DTYPE_I64, parameters[0], row, code_int(code, plan->runs));
    LLVMValueRef to = code_step(code, DTYPE_U8, parameters[2], row, code_int(code, plan->depth));
    if (plan->runs * plan->run <= UNROLLED_COPIES * CACHE_LINE_BYTES) {
        for (int64_t i = 0; i < plan->runs; i++)
            copy_run(code, code_advance(code, DTYPE_U8, to, i * plan->run),
                     load_pointer(code, table, i), plan->run);
    } else {
        LLVMValueRef i = loop_count(code, code_int(code, plan->runs));
        copy_run(code, code_step(code, DTYPE_U8, to, i, code_int(code, plan->run)),
                 table_get(code, table, i), plan->run);
        loop_end(code);
    }
    loop_end(code);
}

/* The left rows of the block, one after another. */
static LLVMValueRef block_source(const ByteMatmul *matmul, LLVMValueRef rows) {
    Kernel *kernel = matmul->kernel;
    Code *code = matmul->code;
    const BytePlan *plan = &matmul->plan;
    if (!plan->runs)
        return code_step(code, DTYPE_U8, operand_of(kernel, matmul->contraction->inputs[0]).data,
                         matmul->walk.rows.begin, code_int(code, plan->depth));
    LLVMValueRef table = scratch_at(kernel, plan->table_offset);
    LLVMValueRef windows = scratch_at(kernel, plan->windows_offset);
    list_windows(kernel, matmul->contraction, matmul->walk.rows, table,
                 scratch_at(kernel, plan->padding_offset));
    const char *name =
        arena_format(code->arena, "gather_%lldx%lld", (long long)plan->runs, (long long)plan->run);
    call_routine(code, NULL, name, emit_gather, plan, ARGUMENTS(table, rows, windows));
    return windows;
}

/* The products count from the block's origin, and the result from the zero point. */
static void set_initial_sums(const ByteMatmul *matmul, LLVMValueRef column, LLVMValueRef initial) {
    Code *code = matmul->code;
    Lanes lanes = {matmul->plan.tile.width, NULL};
    LLVMValueRef sums = lanes_constant(code, DTYPE_I32, 0, lanes.count);
    if (matmul->block.zero) {
        LLVMValueRef totals = operand_of(matmul->kernel, matmul->contraction->inputs[2]).data;
        LLVMValueRef offset = int_sub(code, matmul->block.origin, matmul->block.zero);
        sums = int_mul(
            code, load_lanes(code, DTYPE_I32, code_element(code, DTYPE_I32, totals, column), lanes),
            emit_cast(code, DTYPE_I64, DTYPE_I32, offset));
    }
    store_lanes(code, DTYPE_I32, initial, lanes, sums);
}

static void multiply_strip(const ByteMatmul *matmul, LLVMValueRef strip) {
    Kernel *kernel = matmul->kernel;
    Code *code = matmul->code;
    const BytePlan *plan = &matmul->plan;
    const Walk *walk = &matmul->walk;
    Span tiles = walk_tiles(walk, strip);
    Span rows = {tile_first_row(code, &walk->tiling, tiles.begin),
                 tile_first_row(code, &walk->tiling, tiles.end)};
    LLVMValueRef count = int_sub(code, rows.end, rows.begin);
    LLVMValueRef skipped = int_sub(code, rows.begin, walk->rows.begin);
    LLVMValueRef sums = scratch_at(kernel, plan->sums_offset);
    LLVMValueRef weights = operand_of(kernel, matmul->contraction->inputs[1]).data;

    LLVMValueRef offset =
        loop_begin(code, code_int(code, 0),
                   panel_columns(kernel, matmul->epilogue.columns, plan->strip.width, strip),
                   plan->tile.width);
    LLVMValueRef column = int_add(code, int_scale(code, strip, plan->strip.width), offset);
    LLVMValueRef panel = column;
    LLVMValueRef within = int_peel(code, &panel, code_int(code, plan->panel_width));
    LLVMValueRef start =
        code_step(code, DTYPE_I8, weights, panel, code_int(code, plan->depth * plan->panel_width));
    ByteColumns columns = {.rows = {skipped, int_add(code, skipped, count)},
                           .columns = int_sub(code, code_int(code, plan->columns), column),
                           .weights = code_element(code, DTYPE_I32, start, within),
                           .ahead = code_step(code, DTYPE_I8, weights,
                                              int_offset(code, column, plan->panel_width),
                                              code_int(code, plan->depth)),
                           .initial = scratch_at(kernel, plan->initial_offset),
                           .sums = code_element(code, DTYPE_I32, sums, offset)};
    set_initial_sums(matmul, column, columns.initial);
    multiply_bytes(code, &matmul->block, columns);
    loop_end(code);

    sums = code_step(code, DTYPE_I32, sums, skipped, code_int(code, plan->strip.width));
    emit_epilogue(&matmul->epilogue, sums, rows.begin, count, strip);
}

/* Taps outside the image, and the end of a window's last word, hold the zero point. */
static void fill_padding(const ByteMatmul *matmul) {
    Code *code = matmul->code;
    const BytePlan *plan = &matmul->plan;
    LLVMValueRef zero = matmul->block.zero ? matmul->block.zero : code_int(code, 0);
    LLVMValueRef byte = emit_cast(code, DTYPE_I64, DTYPE_U8, zero);
    LLVMBuildMemSet(code->builder, scratch_at(matmul->kernel, plan->padding_offset), byte,
                    code_int(code, plan->run), 1);
    if (plan->runs * plan->run == plan->depth)
        return;
    LLVMValueRef row = loop_count(code, code_int(code, plan->block_tiles * plan->tile.rows));
    LLVMValueRef last =
        int_offset(code, int_scale(code, row, plan->depth), plan->depth - DEPTH_MULTIPLE);
    store_lanes(
        code, DTYPE_U8,
        code_element(code, DTYPE_U8, scratch_at(matmul->kernel, plan->windows_offset), last),
        (Lanes){DEPTH_MULTIPLE, NULL}, code_splat(code, byte, DEPTH_MULTIPLE));
    loop_end(code);
}

static TileEpilogue create_epilogue(Kernel *kernel, const Node *contraction, const BytePlan *plan) {
    Size sizes[] = {plan->rows, size_constant(plan->columns)};
    Size axes[] = {kernel_induction(kernel, sizes[0]), kernel_induction(kernel, sizes[1])};
    SizeList shape = {sizes, 2};
    Index index = index_reshape(kernel->arena, index_at(kernel->arena, shape, axes), shape,
                                type_shape(contraction->outputs[0]->type));
    return (TileEpilogue){kernel,  contraction, plan->strip,        index,
                          axes[0], axes[1],     .columns = sizes[1]};
}

void emit_byte_matmul(Kernel *kernel, const Node *contraction) {
    Code *code = kernel->code;
    ByteMatmul matmul = {kernel, code, contraction,
                         .plan = plan_byte_matmul(kernel->arena, contraction, code->target)};
    const BytePlan *plan = &matmul.plan;
    ByteBlock *block = &matmul.block;
    *block = (ByteBlock){.plan = plan,
                         .staged = scratch_at(kernel, plan->staged_offset),
                         .flags = scratch_at(kernel, plan->flags_offset),
                         .outliers = scratch_at(kernel, plan->outliers_offset)};
    if (contraction->input_count > 3)
        block->zero = emit_cast(code, DTYPE_U8, DTYPE_I64,
                                kernel_evaluate(kernel, contraction->inputs[3], (Index){0}));
    if (plan->runs)
        fill_padding(&matmul);
    matmul.epilogue = create_epilogue(kernel, contraction, plan);
    Walk *walk = &matmul.walk;
    *walk =
        walk_create(kernel, plan->rows, matmul.epilogue.columns, plan->strip, plan->block_tiles);
    walk_prefer_rows(walk, kernel, plan->rows, plan->tile.rows, FEWEST_OWN_ROWS, &(Microkernel){0});
    LLVMValueRef method = local_create(code, code_int(code, ADDS_FOUR));
    walk_batches(walk, kernel, code_int(code, 1));
    walk_blocks(walk);
    LLVMValueRef index = int_div(code, walk->block.begin, walk->block_tiles);
    LLVMValueRef retries =
        LLVMBuildIsNull(code->builder, int_peel(code, &index, code_int(code, RETRY_BLOCKS)), "");
    block->method = code_select(code, retries, code_int(code, ADDS_FOUR), local_get(code, method));
    LLVMValueRef rows = int_sub(code, walk->rows.end, walk->rows.begin);
    stage_bytes(code, block, block_source(&matmul, rows), rows);
    local_set(code, method, block->method);
    multiply_strip(&matmul, loop_begin(code, walk->panels.begin, walk->panels.end, 1));
    loop_end(code);
    loop_end(code);
    loop_end(code);
}
