/* Attention: two matmuls, with work on whole rows between them, such as a mask and a softmax.
 *
 * For each batch a task stages both right operands. Then a few tiles of rows at a time go through
 * the first matmul, the node's block and the second matmul, so the scores never leave the cache.
 *
 * Few rows, as when a language model decodes, do not repay the staging, and read both operands
 * where they lie. That is decided in each call, so one kernel serves every number of rows. */
#include "codegen/builder/stage.h"
#include "codegen/tile/epilogue.h"
#include "optimize/tiling/attention_plan.h"

enum { MOST_LINES_AHEAD = 4, LONGEST_LINE_AHEAD = 256, FEW_ROWS = 8 };

typedef struct {
    Kernel *kernel;
    Code *code;
    const Node *contraction;
    AttentionPlan plan;
    Operand operands[3];
    Batch batch;
    Walk walk;
    TileEpilogue epilogue;
    Size score_induction;
    LLVMValueRef next_batch[3]; /* of each operand */
    LLVMValueRef is_in_place;   /* an i1, or NULL if the operands are always staged */
} Attention;

static const Size *matrix_strides(const Attention *attention, int which) {
    return attention->operands[which].strides + attention->plan.batch.count;
}

/* Every operand must be dense along the elements of a head. */
static bool may_read_in_place(const Attention *attention) {
    return size_range(attention->plan.rows).min <= FEW_ROWS &&
           size_is_constant(attention->plan.matmuls[1].columns) &&
           size_is(matrix_strides(attention, 0)[1], 1) &&
           size_is(matrix_strides(attention, 1)[0], 1) &&
           size_is(matrix_strides(attention, 2)[1], 1);
}

/* The keys give dot products, and the values are a panel whose rows lie apart. */
static void multiply_in_place(const Attention *attention, int which, Microkernel micro,
                              MicrokernelCall call, LLVMValueRef panel) {
    Kernel *kernel = attention->kernel;
    Code *code = attention->code;
    const AttentionMatmul *stage = &attention->plan.matmuls[which];
    const Operand *right = &attention->operands[which + 1];
    const Size *strides = matrix_strides(attention, which + 1);
    micro.is_dot = which == 0;
    if (!micro.is_dot)
        micro = microkernel_in_place(micro, stage->columns);
    call.right.data =
        code_step(code, right->dtype, operand_in_batch(kernel, right, &attention->batch),
                  int_scale(code, panel, stage->shape.width), kernel_size(kernel, strides[1]));
    call.right.row_bytes = int_scale(code, kernel_size(kernel, strides[micro.is_dot]),
                                     (int64_t)dtype_size(right->dtype));
    call_microkernel(code, &micro, call);
}

/* The values are read a panel at a time, in an order that the hardware does not foresee. So they
 * are fetched along with their keys. */
static void prefetch_values(const Attention *attention, LLVMValueRef panel, LLVMValueRef keys) {
    Kernel *kernel = attention->kernel;
    Code *code = attention->code;
    const AttentionMatmul *matmuls = attention->plan.matmuls;
    const Operand *values = &attention->operands[2];
    int64_t size = (int64_t)dtype_size(values->dtype);
    LLVMValueRef stride =
        int_scale(code, kernel_size(kernel, matrix_strides(attention, 2)[0]), size);
    LLVMValueRef first =
        code_step(code, DTYPE_U8, operand_in_batch(kernel, values, &attention->batch),
                  int_scale(code, panel, matmuls[0].shape.width), stride);
    prefetch_rows(code, first, keys, stride, matmuls[1].columns.constant * size);
}

static void multiply_tile(const Attention *attention, int which, const Microkernel *micro,
                          MicrokernelCall call, LLVMValueRef panel) {
    Code *code = attention->code;
    if (!attention->is_in_place) {
        call_microkernel(code, micro, call);
        return;
    }
    branch_begin(code, attention->is_in_place);
    if (which == 0)
        prefetch_values(attention, panel, call.right.columns);
    multiply_in_place(attention, which, *micro, call, panel);
    branch_else(code);
    call_microkernel(code, micro, call);
    branch_end(code);
}

static LLVMValueRef staged_panel(Kernel *kernel, const AttentionMatmul *stage, LLVMValueRef panel) {
    return code_step(kernel->code, stage->shape.dtype, scratch_at(kernel, stage->offset), panel,
                     kernel_size(kernel, stage->panel_stride));
}

static void stage_right(const Attention *attention, int which) {
    Kernel *kernel = attention->kernel;
    Code *code = attention->code;
    const AttentionMatmul *stage = &attention->plan.matmuls[which];
    const Operand *right = &attention->operands[which + 1];
    const Size *strides = matrix_strides(attention, which + 1);
    TileShape shape = stage->shape;
    LLVMValueRef count = kernel_size(kernel, stage->panel_count);
    if (attention->is_in_place)
        count = code_select(code, attention->is_in_place, code_int(code, 0), count);
    LLVMValueRef panel = loop_count(code, count);
    Matrix source = {.rows = kernel_size(kernel, stage->depth),
                     .columns = panel_columns(kernel, stage->columns, shape.width, panel),
                     .row_stride = kernel_size(kernel, strides[0]),
                     .column_stride = kernel_size(kernel, strides[1])};
    source.data = code_step(code, shape.dtype, operand_in_batch(kernel, right, &attention->batch),
                            int_scale(code, panel, shape.width), source.column_stride);
    Density density = density_of((Size[]){stage->depth, stage->columns}, strides);
    stage_matrix(code, shape.dtype, shape.lanes, density, source,
                 staged_panel(kernel, stage, panel), shape.width);
    loop_end(code);
}

static Panel panel_of(Kernel *kernel, const AttentionMatmul *stage, LLVMValueRef panel) {
    return (Panel){.data = staged_panel(kernel, stage, panel),
                   .depth = kernel_size(kernel, stage->depth),
                   .columns = panel_columns(kernel, stage->columns, stage->shape.width, panel)};
}

static void compute_scores(const Attention *attention) {
    Kernel *kernel = attention->kernel;
    Code *code = attention->code;
    const AttentionPlan *plan = &attention->plan;
    const AttentionMatmul *stage = &plan->matmuls[0];
    const Walk *walk = &attention->walk;
    const Operand *left = &attention->operands[0];
    const Size *strides = matrix_strides(attention, 0);
    Microkernel micro = microkernel_for(stage->shape, plan->rows, stage->columns);
    micro.left = size_is(strides[1], 1) ? ROWS_DENSE : ROWS_STRIDED;
    LLVMValueRef panel = loop_count(code, kernel_size(kernel, stage->panel_count));
    MicrokernelCall call = {.left_row = kernel_size(kernel, strides[0]),
                            .left_step = kernel_size(kernel, strides[1]),
                            .right = panel_of(kernel, stage, panel),
                            .sums_row = kernel_size(kernel, plan->scores_stride)};
    call.left = code_step(code, left->dtype, operand_in_batch(kernel, left, &attention->batch),
                          walk->rows.begin, call.left_row);
    call.sums = code_step(code, left->dtype, scratch_at(kernel, plan->scores_offset), panel,
                          code_int(code, stage->shape.width));
    loop_tiles(code, &micro, &walk->tiling, walk_tiles(walk, walk->panels.begin), walk->rows.begin,
               false, &call);
    multiply_tile(attention, 0, &micro, call, panel);
    loop_end(code);
    loop_end(code);
}

/* Prefetches one row's share of an operand's next batch, if it is made of short dense lines. */
static void prefetch_next_batch(const Attention *attention, int which, LLVMValueRef row) {
    Kernel *kernel = attention->kernel;
    Code *code = attention->code;
    const Operand *operand = &attention->operands[which];
    const Size *strides = matrix_strides(attention, which);
    const Size *sizes =
        attention->contraction->inputs[which]->type->sizes + attention->plan.batch.count;
    int dense = size_is(strides[1], 1);
    if (!size_is(strides[dense], 1) || size_range(sizes[dense]).max > LONGEST_LINE_AHEAD)
        return;
    int64_t size = (int64_t)dtype_size(operand->dtype);
    Size share = size_ceildiv(kernel->arena, sizes[!dense], attention->plan.rows);
    LLVMValueRef lines =
        int_min(code, kernel_size(kernel, share), code_int(code, MOST_LINES_AHEAD));
    LLVMValueRef stride = int_scale(code, kernel_size(kernel, strides[!dense]), size);
    LLVMValueRef first =
        code_step(code, DTYPE_U8, attention->next_batch[which], int_mul(code, row, lines), stride);
    prefetch_rows(code, first, lines, stride, size_range(sizes[dense]).max * size);
}

static void run_block_on_rows(const Attention *attention) {
    Kernel *kernel = attention->kernel;
    Code *code = attention->code;
    const AttentionPlan *plan = &attention->plan;
    const Block *block = attention->contraction->blocks[0];
    const Value *scores = block->parameters[0];
    const Value *result = block->end->inputs[0];
    Span rows = attention->walk.rows;
    LLVMValueRef row = loop_begin(code, rows.begin, rows.end, 1);
    for (int i = 0; i < 3; i++)
        prefetch_next_batch(attention, i, row);
    kernel_set(kernel, attention->epilogue.row, row);
    LLVMValueRef data =
        code_step(code, scores->type->dtype, scratch_at(kernel, plan->scores_offset),
                  int_sub(code, row, rows.begin), kernel_size(kernel, plan->scores_stride));
    Size *strides = NEW_ARRAY(kernel->arena, Size, scores->type->rank);
    strides[scores->type->rank - 1] = size_constant(1);
    kernel_place(kernel, scores, data, strides);
    Index index = batch_index(kernel, &attention->batch, result->type, attention->epilogue.row,
                              attention->score_induction);
    kernel_store_row(kernel, result, index, attention->score_induction, data,
                     scratch_at(kernel, plan->spare_offset));
    loop_end(code);
}

static void compute_result(const Attention *attention) {
    Kernel *kernel = attention->kernel;
    Code *code = attention->code;
    const AttentionPlan *plan = &attention->plan;
    const AttentionMatmul *stage = &plan->matmuls[1];
    const Walk *walk = &attention->walk;
    Microkernel micro = microkernel_for(stage->shape, plan->rows, stage->columns);
    LLVMValueRef panel = loop_count(code, kernel_size(kernel, stage->panel_count));
    MicrokernelCall call = {.left = scratch_at(kernel, plan->scores_offset),
                            .left_row = kernel_size(kernel, plan->scores_stride),
                            .right = panel_of(kernel, stage, panel),
                            .sums = scratch_at(kernel, plan->sums_offset),
                            .sums_row = code_int(code, stage->shape.width)};
    LLVMValueRef first_row =
        loop_tiles(code, &micro, &walk->tiling, walk_tiles(walk, walk->panels.begin),
                   walk->rows.begin, true, &call);
    prefetch_epilogue(&attention->epilogue, first_row, call.rows, panel);
    multiply_tile(attention, 1, &micro, call, panel);
    emit_epilogue(&attention->epilogue, call.sums, first_row, call.rows, panel);
    loop_end(code);
    loop_end(code);
}

void emit_attention(Kernel *kernel, const Node *contraction) {
    Code *code = kernel->code;
    Attention attention = {kernel, code, contraction,
                           .plan = plan_attention(kernel->arena, contraction, code->target)};
    const AttentionPlan *plan = &attention.plan;
    const AttentionMatmul *last = &plan->matmuls[1];
    for (int i = 0; i < 3; i++)
        attention.operands[i] = operand_of(kernel, contraction->inputs[i]);
    forward_extras(kernel, contraction);
    attention.batch = batch_of(kernel, plan->batch);
    attention.epilogue = matrix_epilogue(kernel, contraction, &attention.batch, last->shape);
    attention.score_induction = kernel_induction(kernel, last->depth);
    if (may_read_in_place(&attention))
        attention.is_in_place =
            int_less(code, kernel_size(kernel, plan->rows), code_int(code, FEW_ROWS + 1));

    /* Tasks share out rows alone. */
    attention.walk =
        walk_create(kernel, plan->rows, size_constant(1), last->shape, ATTENTION_BLOCK_TILES);
    Size batch_count = size_product(kernel->arena, plan->batch.items, plan->batch.count);
    walk_batches(&attention.walk, kernel, kernel_size(kernel, batch_count));
    batch_set(kernel, &attention.batch, int_offset(code, attention.walk.batch, 1));
    for (int i = 0; i < 3; i++)
        attention.next_batch[i] =
            operand_in_batch(kernel, &attention.operands[i], &attention.batch);
    batch_set(kernel, &attention.batch, attention.walk.batch);
    stage_right(&attention, 0);
    stage_right(&attention, 1);
    walk_blocks(&attention.walk);
    compute_scores(&attention);
    run_block_on_rows(&attention);
    compute_result(&attention);
    loop_end(code);
    loop_end(code);
}
