#include "codegen/tile/walk.h"

#include "codegen/frame.h"

Tiling tiling_of(Code *code, LLVMValueRef rows, int most_rows) {
    Tiling tiling = {.origin = code_int(code, 0),
                     .count = int_ceildiv(code, rows, code_int(code, most_rows)),
                     .height = rows};
    tiling.taller = int_peel(code, &tiling.height, tiling.count);
    return tiling;
}

LLVMValueRef tile_first_row(Code *code, const Tiling *tiling, LLVMValueRef tile) {
    LLVMValueRef row = int_add(code, tiling->origin, int_mul(code, tile, tiling->height));
    return int_add(code, row, int_min(code, tile, tiling->taller));
}

/* The groups of `size` units that a span touches. */
static Span span_groups(Code *code, Span span, LLVMValueRef size) {
    Span groups = {int_div(code, span.begin, size), int_ceildiv(code, span.end, size)};
    groups.end = code_select(code, int_less(code, span.begin, span.end), groups.end, groups.begin);
    return groups;
}

Walk walk_create(Kernel *kernel, Size rows, Size columns, TileShape shape, int64_t block_tiles) {
    Code *code = kernel->code;
    LLVMValueRef width = code_int(code, shape.width);
    return (Walk){.code = code,
                  .tiling = tiling_of(code, kernel_size(kernel, rows), shape.rows),
                  .panel_count = int_ceildiv(code, kernel_size(kernel, columns), width),
                  .block_tiles = code_int(code, block_tiles)};
}

void walk_prefer_rows(Walk *walk, Kernel *kernel, Size rows, int most_rows, int64_t fewest,
                      Microkernel *micro) {
    Code *code = kernel->code;
    if (LLVMIsAConstantInt(kernel->task_count) || size_range(rows).max < 2 * fewest)
        return;
    LLVMValueRef all = kernel_size(kernel, rows);
    Span own = kernel_share(kernel, all);
    walk->is_own =
        int_less(code, int_scale(code, kernel->task_count, fewest), int_offset(code, all, 1));
    walk->tiling = tiling_of(
        code, code_select(code, walk->is_own, int_sub(code, own.end, own.begin), all), most_rows);
    walk->tiling.origin = code_select(code, walk->is_own, own.begin, code_int(code, 0));
    walk->block_tiles = int_ceildiv(code, walk->tiling.count,
                                    int_ceildiv(code, walk->tiling.count, walk->block_tiles));
    micro->most_rows = most_rows;
    int64_t lightest = fewest / MAX_IMBALANCE;
    for (int64_t count = lightest; count <= lightest + most_rows; count++)
        micro->fewest_rows = (int)clamp(count / divide_up(count, most_rows), 1, micro->fewest_rows);
}

void walk_batches(Walk *walk, Kernel *kernel, LLVMValueRef batch_count) {
    Code *code = kernel->code;
    LLVMValueRef size = int_mul(code, walk->tiling.count, walk->panel_count);
    walk->units = kernel_share(kernel, int_mul(code, batch_count, size));
    if (walk->is_own)
        walk->units = (Span){code_select(code, walk->is_own, code_int(code, 0), walk->units.begin),
                             code_select(code, walk->is_own, size, walk->units.end)};
    Span batches = span_groups(code, walk->units, size);
    walk->batch = loop_begin(code, batches.begin, batches.end, 1);
    walk->units = span_within(code, walk->units, int_mul(code, walk->batch, size), size);
}

void walk_blocks(Walk *walk) {
    Code *code = walk->code;
    LLVMValueRef size = int_mul(code, walk->panel_count, walk->block_tiles);
    Span blocks = span_groups(code, walk->units, size);
    LLVMValueRef block = loop_begin(code, blocks.begin, blocks.end, 1);
    walk->units = span_within(code, walk->units, int_mul(code, block, size), size);
    walk->block.begin = int_mul(code, block, walk->block_tiles);
    walk->block.end =
        int_min(code, int_add(code, walk->block.begin, walk->block_tiles), walk->tiling.count);
    walk->panels =
        span_groups(code, walk->units, int_sub(code, walk->block.end, walk->block.begin));

    Span tiles = walk_tiles(walk, walk->panels.begin);
    LLVMValueRef is_alone =
        int_equal(code, int_offset(code, walk->panels.begin, 1), walk->panels.end);
    tiles.begin = code_select(code, is_alone, tiles.begin, walk->block.begin);
    tiles.end = code_select(code, is_alone, tiles.end, walk->block.end);
    walk->rows = (Span){tile_first_row(code, &walk->tiling, tiles.begin),
                        tile_first_row(code, &walk->tiling, tiles.end)};
}

Span walk_tiles(const Walk *walk, LLVMValueRef panel) {
    Code *code = walk->code;
    LLVMValueRef count = int_sub(code, walk->block.end, walk->block.begin);
    Span tiles = span_within(code, walk->units, int_mul(code, panel, count), count);
    return (Span){int_add(code, walk->block.begin, tiles.begin),
                  int_add(code, walk->block.begin, tiles.end)};
}

/* In 32 bits, where division is quick. */
static LLVMValueRef bytes_ahead_each_step(Code *code, LLVMValueRef bytes, LLVMValueRef steps) {
    LLVMBuilderRef builder = code->builder;
    LLVMValueRef divisor =
        LLVMBuildOr(builder, LLVMBuildTrunc(builder, steps, code->i32, ""), code_i32(code, 1), "");
    LLVMValueRef share =
        LLVMBuildUDiv(builder, LLVMBuildTrunc(builder, bytes, code->i32, ""), divisor, "");
    return int_min(code, int_offset(code, LLVMBuildZExt(builder, share, code->i64, ""), 1),
                   code_int(code, CACHE_LINE_BYTES));
}

LLVMValueRef loop_tiles(Code *code, const Microkernel *micro, const Tiling *tiling, Span tiles,
                        LLVMValueRef origin, bool reuses_sums, MicrokernelCall *call) {
    DType dtype = micro->format.dtype;
    if (call->ahead) {
        LLVMValueRef steps =
            int_mul(code, int_sub(code, tiles.end, tiles.begin), call->right.depth);
        call->ahead_step = bytes_ahead_each_step(code, call->ahead_step, steps);
    }
    LLVMValueRef tile = loop_begin(code, tiles.begin, tiles.end, 1);
    LLVMValueRef first_row = tile_first_row(code, tiling, tile);
    LLVMValueRef is_taller = int_less(code, tile, tiling->taller);
    call->rows = code_select(code, is_taller, int_offset(code, tiling->height, 1), tiling->height);
    LLVMValueRef row = int_sub(code, first_row, origin);
    call->left = code_step(code, micro->left == ROWS_IN_RUNS ? DTYPE_I64 : dtype, call->left, row,
                           call->left_row);
    if (!reuses_sums)
        call->sums = code_step(code, dtype, call->sums, row, call->sums_row);
    if (call->ahead)
        call->ahead = code_step(code, DTYPE_U8, call->ahead, int_sub(code, tile, tiles.begin),
                                int_mul(code, call->ahead_step, call->right.depth));
    return first_row;
}

Batch batch_of(Kernel *kernel, SizeList shape) {
    Batch batch = {.shape = shape};
    for (size_t axis = 0; axis < shape.count; axis++) {
        if (!size_is(shape.items[axis], 1))
            batch.inductions[axis] = kernel_induction(kernel, shape.items[axis]);
    }
    return batch;
}

void batch_set(Kernel *kernel, Batch *batch, LLVMValueRef position) {
    for (size_t axis = batch->shape.count; axis-- > 0;) {
        LLVMValueRef extent = kernel_size(kernel, batch->shape.items[axis]);
        batch->positions[axis] = int_peel(kernel->code, &position, extent);
        if (!size_is_constant(batch->inductions[axis]))
            kernel_set(kernel, batch->inductions[axis], batch->positions[axis]);
    }
}

Index batch_index(Kernel *kernel, const Batch *batch, const Type *type, Size row, Size column) {
    Size axes[MAX_RANK];
    for (size_t axis = 0; axis < batch->shape.count; axis++)
        axes[axis] = batch->inductions[axis];
    axes[batch->shape.count] = row;
    axes[batch->shape.count + 1] = column;
    return index_at(kernel->arena, type_shape(type), axes);
}

Operand operand_of(Kernel *kernel, Value *value) {
    Operand operand = {.dtype = value->type->dtype};
    operand.data = kernel_operand(kernel, value, operand.strides);
    return operand;
}

LLVMValueRef operand_in_batch(Kernel *kernel, const Operand *operand, const Batch *batch) {
    LLVMValueRef data = operand->data;
    for (size_t axis = 0; axis < batch->shape.count; axis++)
        data = code_step(kernel->code, operand->dtype, data, batch->positions[axis],
                         kernel_size(kernel, operand->strides[axis]));
    return data;
}
