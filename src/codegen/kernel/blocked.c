/* A nest that reads along one loop and writes along another, as a transpose does.
 *
 * The two loops run in blocks that fit the L1 cache. For each block, the loads that lie across
 * the lanes are transposed into scratch, a square of vectors at a time, so every cache line is used
 * whole while it is there. */
#include "codegen/builder/stage.h"
#include "codegen/kernel/emitter.h"

static int block_size(const Nest *nest, size_t loop) {
    return (int)loop == nest->row_loop    ? BLOCK_ROWS
           : (int)loop == nest->lane_loop ? BLOCK_COLUMNS
                                          : 1;
}

static LLVMValueRef block_count(Kernel *kernel, const Nest *nest, size_t loop) {
    Size count = size_ceildiv(kernel->arena, nest->loops.items[loop].extent,
                              size_constant(block_size(nest, loop)));
    return kernel_extent(kernel, count);
}

/* Opens a loop over the task's blocks, with every induction variable at the block's first element.
 */
static void begin_blocks(Kernel *kernel, const Nest *nest, Span *extents) {
    Code *code = kernel->code;
    LLVMBuilderRef builder = code->builder;
    LLVMValueRef units = code_int(code, 1);
    for (size_t i = 0; i < nest->loops.count; i++)
        units = int_mul(code, units, block_count(kernel, nest, i));
    Span share = kernel_share(kernel, units);
    LLVMValueRef unit = loop_begin(code, share.begin, share.end, 1);
    for (size_t i = nest->loops.count; i-- > 0;) {
        Loop loop = nest->loops.items[i];
        LLVMValueRef count = block_count(kernel, nest, i);
        LLVMValueRef size = code_int(code, block_size(nest, i));
        LLVMValueRef first = int_mul(code, LLVMBuildURem(builder, unit, count, ""), size);
        extents[i] = (Span){
            first, int_min(code, int_add(code, first, size), kernel_size(kernel, loop.extent))};
        set_loop(kernel, loop, first, ONE_LANE);
        unit = LLVMBuildUDiv(builder, unit, count, "");
    }
}

static void stage_block(Kernel *kernel, const Nest *nest, size_t index, Span rows, Span columns) {
    Code *code = kernel->code;
    const Expression *load = nest->staged.items[index];
    Size stride;
    lane_slope(nest->pool, load->position, nest->loops.items[nest->lane_loop].induction, 1,
               &stride);
    Matrix source = {
        .data = code_element(code, load->dtype, kernel->inputs[load->number],
                             kernel_size(kernel, load->position)),
        .rows = int_sub(code, rows.end, rows.begin),
        .columns = int_sub(code, columns.end, columns.begin),
        .row_stride = code_int(code, 1),
        .column_stride = kernel_size(kernel, stride),
    };
    stage_matrix(code, load->dtype, register_lanes(code, load->dtype), DENSE_IN_COLUMNS, source,
                 scratch_at(kernel, block_offset(index)), BLOCK_COLUMNS);
}

void emit_blocks(Kernel *kernel, const Nest *nest) {
    Code *code = kernel->code;
    Span extents[MAX_INDUCTIONS];
    begin_blocks(kernel, nest, extents);
    Span rows = extents[nest->row_loop];
    Span columns = extents[nest->lane_loop];
    for (size_t i = 0; i < nest->staged.count; i++)
        stage_block(kernel, nest, i, rows, columns);

    LLVMValueRef row = loop_begin(code, rows.begin, rows.end, 1);
    set_loop(kernel, nest->loops.items[nest->row_loop], row, ONE_LANE);
    LLVMValueRef origin = int_scale(code, int_sub(code, row, rows.begin), BLOCK_COLUMNS);
    origin = int_sub(code, origin, columns.begin);
    Loop loop = nest->loops.items[nest->lane_loop];
    for (KernelLoop part = kernel_loop(kernel, loop, nest->width, columns);
         kernel_loop_next(&part);) {
        LLVMValueRef position = int_add(code, origin, part.first);
        for (size_t i = 0; i < nest->staged.count; i++) {
            const Expression *load = nest->staged.items[i];
            LLVMValueRef address =
                code_element(code, load->dtype, scratch_at(kernel, block_offset(i)), position);
            memoize(kernel, load,
                    load_lanes(code, load->dtype, address, (Lanes){part.lanes.count, NULL}));
        }
        emit_innermost(kernel, nest);
    }
    loop_end(code);
    loop_end(code);
}
