/* Attention: matmuls that give scores, work on whole rows of those, such as a mask and a softmax,
 * and matmuls with the results. A forward pass has one product and one sink. A backward pass has
 * two products and three sinks, two of which sum over the rows.
 *
 * For each batch a task stages the operands that run along the keys. Then a block of a few tiles of
 * rows at a time goes through all three steps, so the scores never leave the cache. A block
 * computes only the keys in its rows' spans. Sums over rows wait in scratch until a whole part of
 * the blocks has gone into them. Tasks share out parts, so the results do not depend on their
 * number.
 *
 * Few rows, as when a language model decodes, do not repay the staging, and read both operands
 * where they lie. That is decided in each call, so one kernel serves every number of rows. */
#include "codegen/builder/stage.h"
#include "codegen/tile/epilogue.h"
#include "codegen/tile/few_rows.h"
#include "optimize/tiling/attention_plan.h"
#include "support/memory.h"

enum {
    MOST_LINES_AHEAD = 4,
    LONGEST_LINE_AHEAD = 256,
    FEW_ROWS = 8,
    FEW_ROWS_OF_A_LONG_CACHE = 16
};

typedef struct {
    Kernel *kernel;
    Code *code;
    const Node *contraction;
    AttentionPlan plan;
    Operand *operands; /* by input */
    Batch batch;
    Tiling tiling;
    TileEpilogue *epilogues; /* by sink */
    Size part_induction;
    Size row_induction;
    Size key_induction;
    LLVMValueRef next_batch[3]; /* of each operand; or NULL, if they are not prefetched */
    LLVMValueRef is_in_place;   /* an i1, or NULL if the operands are always staged */

    /* The current block. */
    Span tiles;
    Span rows;
    Span keys;
} Attention;

static const Size *matrix_strides(const Attention *attention, size_t input) {
    return attention->operands[input].strides + attention->plan.batch.count;
}

static LLVMValueRef matrix_data(const Attention *attention, size_t input) {
    return operand_in_batch(attention->kernel, &attention->operands[input], &attention->batch);
}

static bool is_forward(const AttentionPlan *plan) {
    return plan->product_count == 1 && plan->sink_count == 1 && !plan->has_parts;
}

/* Every operand must be dense along the elements of a head. */
static bool may_read_in_place(const Attention *attention) {
    const AttentionPlan *plan = &attention->plan;
    return is_forward(plan) && size_range(plan->rows).min <= FEW_ROWS &&
           size_is_constant(plan->sinks->columns) && size_is(matrix_strides(attention, 0)[1], 1) &&
           size_is(matrix_strides(attention, 1)[0], 1) &&
           size_is(matrix_strides(attention, 2)[1], 1);
}

/* Staging repays later if the operands are too long to come from the L2 cache. */
static LLVMValueRef reads_in_place(const Attention *attention, LLVMValueRef rows) {
    Code *code = attention->code;
    const AttentionMatmul *sink = attention->plan.sinks;
    LLVMValueRef bytes = int_scale(code, kernel_size(attention->kernel, attention->plan.keys),
                                   sink->columns.constant * (int64_t)dtype_size(sink->shape.dtype));
    LLVMValueRef is_short =
        int_less(code, bytes, code_int(code, (int64_t)code->target->l2_bytes / 4));
    LLVMValueRef most = code_select(code, is_short, code_int(code, FEW_ROWS),
                                    code_int(code, FEW_ROWS_OF_A_LONG_CACHE));
    return int_compare(code, LLVMIntSLE, rows, most);
}

/* The block's keys or values. `axis` is the one along which they follow each other. */
static DenseRows rows_in_place(const Attention *attention, size_t input, int axis) {
    Code *code = attention->code;
    Span keys = attention->keys;
    LLVMValueRef stride = kernel_size(attention->kernel, matrix_strides(attention, input)[axis]);
    return (DenseRows){code_step(code, attention->operands[input].dtype,
                                 matrix_data(attention, input), keys.begin, stride),
                       stride, int_sub(code, keys.end, keys.begin)};
}

/* From the block's first key on. */
static DenseRows block_scores(const Attention *attention, const AttentionMatmul *matmul) {
    Kernel *kernel = attention->kernel;
    Code *code = attention->code;
    return (DenseRows){code_element(code, matmul->shape.dtype,
                                    scratch_at(kernel, matmul->scores_offset),
                                    attention->keys.begin),
                       kernel_size(kernel, attention->plan.scores_stride),
                       int_sub(code, attention->rows.end, attention->rows.begin)};
}

static void multiply_staged(const Attention *attention, Microkernel micro, MicrokernelCall call) {
    Code *code = attention->code;
    if (attention->plan.has_bf16_pairs) {
        micro.format.encoding = micro.tail.encoding = ENCODING_BF16_PAIRS;
        call.right.depth = int_ceildiv(code, call.right.depth, code_int(code, 2));
    }
    call_microkernel(code, &micro, call);
}

/* Of the block. Beside operands that are read in place, they stay in f32. */
static void pair_left_rows(const Attention *attention, LLVMValueRef data, LLVMValueRef depth,
                           Size stride) {
    Code *code = attention->code;
    LLVMValueRef rows = int_sub(code, attention->rows.end, attention->rows.begin);
    if (attention->is_in_place)
        rows = code_select(code, attention->is_in_place, code_int(code, 0), rows);
    pair_rows(code, data, rows, depth, kernel_size(attention->kernel, stride));
}

static LLVMValueRef staged_panel(Kernel *kernel, const AttentionMatmul *matmul,
                                 LLVMValueRef panel) {
    return code_step(kernel->code, matmul->shape.dtype, scratch_at(kernel, matmul->offset), panel,
                     kernel_size(kernel, matmul->panel_stride));
}

static Span whole_span(Kernel *kernel, Size size) {
    return (Span){code_int(kernel->code, 0), kernel_size(kernel, size)};
}

static void stage_right(const Attention *attention, const AttentionMatmul *matmul, Span depth) {
    Kernel *kernel = attention->kernel;
    Code *code = attention->code;
    const Size *strides = matrix_strides(attention, matmul->input);
    TileShape shape = matmul->shape;
    LLVMValueRef count = kernel_size(kernel, matmul->panel_count);
    if (attention->is_in_place)
        count = code_select(code, attention->is_in_place, code_int(code, 0), count);
    LLVMValueRef panel = loop_count(code, count);
    Matrix source = {.rows = int_sub(code, depth.end, depth.begin),
                     .columns = panel_columns(kernel, matmul->columns, shape.width, panel),
                     .row_stride = kernel_size(kernel, strides[0]),
                     .column_stride = kernel_size(kernel, strides[1])};
    source.data = code_step(code, shape.dtype, matrix_data(attention, matmul->input), depth.begin,
                            source.row_stride);
    source.data = code_step(code, shape.dtype, source.data, int_scale(code, panel, shape.width),
                            source.column_stride);
    Density density = density_of((Size[]){matmul->depth, matmul->columns}, strides);
    stage_matrix(code, shape.dtype, shape.lanes, density, source,
                 staged_panel(kernel, matmul, panel), shape.width);
    if (attention->plan.has_bf16_pairs)
        pair_panel(code, shape, staged_panel(kernel, matmul, panel), source.rows);
    loop_end(code);
}

static Panel panel_of(Kernel *kernel, const AttentionMatmul *matmul, LLVMValueRef panel,
                      LLVMValueRef depth) {
    return (Panel){.data = staged_panel(kernel, matmul, panel),
                   .depth = depth,
                   .columns = panel_columns(kernel, matmul->columns, matmul->shape.width, panel)};
}

static LLVMValueRef panel_sums(Kernel *kernel, const AttentionMatmul *sink, LLVMValueRef panel) {
    return code_step(kernel->code, sink->shape.dtype, scratch_at(kernel, sink->sums_offset), panel,
                     kernel_size(kernel, sink->sums_stride));
}

/* The keys that any row of the block needs; or all, if none needs any. */
static Span block_keys(const Attention *attention) {
    Kernel *kernel = attention->kernel;
    Code *code = attention->code;
    Span all = whole_span(kernel, attention->plan.keys);
    if (!attention->plan.has_spans)
        return all;
    Value *const *ends =
        attention->contraction->blocks[0]->end->inputs + attention->plan.sink_count;
    Index index = index_at(kernel->arena, type_shape(ends[0]->type), &attention->row_induction);
    LLVMValueRef lowest = local_create(code, all.end);
    LLVMValueRef highest = local_create(code, all.begin);
    kernel_set(kernel, attention->row_induction,
               loop_begin(code, attention->rows.begin, attention->rows.end, 1));
    local_set(code, lowest,
              int_min(code, kernel_evaluate(kernel, ends[0], index), local_get(code, lowest)));
    local_set(code, highest,
              int_max(code, kernel_evaluate(kernel, ends[1], index), local_get(code, highest)));
    loop_end(code);
    Span keys = {local_get(code, lowest), local_get(code, highest)};
    LLVMValueRef has_any = int_less(code, keys.begin, keys.end);
    int64_t alignment = row_span_alignment(code);
    LLVMValueRef low_bits = code_int(code, -alignment);
    keys.begin = int_and(code, keys.begin, low_bits);
    keys.end =
        int_min(code, int_and(code, int_offset(code, keys.end, alignment - 1), low_bits), all.end);
    return (Span){code_select(code, has_any, keys.begin, all.begin),
                  code_select(code, has_any, keys.end, all.end)};
}

/* The block's rows of a product's left operand. Says whether they are dense. */
static RowForm prepare_queries(const Attention *attention, const AttentionMatmul *product,
                               MicrokernelCall *call) {
    Kernel *kernel = attention->kernel;
    Code *code = attention->code;
    const AttentionPlan *plan = &attention->plan;
    TileShape shape = product->shape;
    const Size *strides = matrix_strides(attention, product->input - 1);
    call->left_row = kernel_size(kernel, strides[0]);
    call->left_step = kernel_size(kernel, strides[1]);
    call->left = code_step(code, shape.dtype, matrix_data(attention, product->input - 1),
                           attention->rows.begin, call->left_row);
    if (!plan->has_bf16_pairs)
        return size_is(strides[1], 1) ? ROWS_DENSE : ROWS_STRIDED;
    Matrix source = {call->left, int_sub(code, attention->rows.end, attention->rows.begin),
                     kernel_size(kernel, product->depth), call->left_row, call->left_step};
    call->left = scratch_at(kernel, plan->queries_offset);
    call->left_row = kernel_size(kernel, plan->queries_stride);
    stage_rows(code, shape.dtype, shape.lanes,
               density_of((Size[]){plan->rows, product->depth}, strides), source, call->left,
               call->left_row);
    pair_left_rows(attention, call->left, source.columns, plan->queries_stride);
    return ROWS_DENSE;
}

static void compute_scores(const Attention *attention, const AttentionMatmul *product) {
    Kernel *kernel = attention->kernel;
    Code *code = attention->code;
    const AttentionPlan *plan = &attention->plan;
    DType dtype = product->shape.dtype;
    Microkernel micro = microkernel_for(product->shape, plan->rows, product->columns);
    MicrokernelCall call = {.sums_row = kernel_size(kernel, plan->scores_stride)};
    micro.left = prepare_queries(attention, product, &call);
    if (attention->is_in_place) {
        DenseRows scores = block_scores(attention, product);
        branch_begin(code, attention->is_in_place);
        score_keys(code, dtype, (DenseRows){call.left, call.left_row, scores.count},
                   rows_in_place(attention, product->input, 1), kernel_size(kernel, product->depth),
                   scores);
        branch_else(code);
    }
    LLVMValueRef width = code_int(code, product->shape.width);
    LLVMValueRef panel = loop_begin(code, int_div(code, attention->keys.begin, width),
                                    int_ceildiv(code, attention->keys.end, width), 1);
    call.right = panel_of(kernel, product, panel, kernel_size(kernel, product->depth));
    call.sums = code_step(code, dtype, scratch_at(kernel, product->scores_offset), panel, width);
    if (plan->chunk) {
        call.ahead = staged_panel(kernel, product, int_offset(code, panel, 1));
        call.ahead_step =
            int_scale(code, kernel_size(kernel, product->panel_stride), (int64_t)dtype_size(dtype));
    }
    loop_tiles(code, &micro, &attention->tiling, attention->tiles, attention->rows.begin, false,
               &call);
    multiply_staged(attention, micro, call);
    loop_end(code);
    loop_end(code);
    if (attention->is_in_place)
        branch_end(code);
}

/* Prefetches one row's share of an operand's next batch, if it is made of short dense lines. */
static void prefetch_next_batch(const Attention *attention, size_t input, LLVMValueRef row) {
    Kernel *kernel = attention->kernel;
    Code *code = attention->code;
    const Size *strides = matrix_strides(attention, input);
    const Size *sizes =
        attention->contraction->inputs[input]->type->sizes + attention->plan.batch.count;
    int dense = size_is(strides[1], 1);
    if (!size_is(strides[dense], 1) || size_range(sizes[dense]).max > LONGEST_LINE_AHEAD)
        return;
    int64_t size = (int64_t)dtype_size(attention->operands[input].dtype);
    Size share = size_ceildiv(kernel->arena, sizes[!dense], attention->plan.rows);
    LLVMValueRef lines =
        int_min(code, kernel_size(kernel, share), code_int(code, MOST_LINES_AHEAD));
    LLVMValueRef stride = int_scale(code, kernel_size(kernel, strides[!dense]), size);
    LLVMValueRef first =
        code_step(code, DTYPE_U8, attention->next_batch[input], int_mul(code, row, lines), stride);
    prefetch_rows(code, first, lines, stride, size_range(sizes[dense]).max * size);
}

static LLVMValueRef row_of_scores(const Attention *attention, const AttentionMatmul *matmul,
                                  LLVMValueRef row) {
    Kernel *kernel = attention->kernel;
    Code *code = attention->code;
    return code_step(code, matmul->shape.dtype, scratch_at(kernel, matmul->scores_offset),
                     int_sub(code, row, attention->rows.begin),
                     kernel_size(kernel, attention->plan.scores_stride));
}

static void run_block_on_rows(const Attention *attention) {
    Kernel *kernel = attention->kernel;
    Code *code = attention->code;
    const AttentionPlan *plan = &attention->plan;
    const Block *block = attention->contraction->blocks[0];
    const Type *type = block->parameters[0]->type;
    LLVMValueRef row = loop_begin(code, attention->rows.begin, attention->rows.end, 1);
    for (size_t i = 0; i < COUNT_OF(attention->next_batch) && attention->next_batch[i]; i++)
        prefetch_next_batch(attention, i, row);
    kernel_set(kernel, attention->row_induction, row);
    Size *strides = NEW_ARRAY(kernel->arena, Size, type->rank);
    strides[type->rank - 1] = size_constant(1);
    for (size_t i = 0; i < plan->product_count; i++)
        kernel_place(kernel, block->parameters[i],
                     row_of_scores(attention, &plan->products[i], row), strides);
    LLVMValueRef *destinations = NEW_ARRAY(kernel->arena, LLVMValueRef, plan->sink_count);
    for (size_t i = 0; i < plan->sink_count; i++)
        destinations[i] = row_of_scores(attention, &plan->sinks[i], row);
    RowStores stores = {.values = block->end->inputs,
                        .destinations = destinations,
                        .count = plan->sink_count,
                        .index = batch_index(kernel, &attention->batch, type,
                                             attention->row_induction, attention->key_induction),
                        .induction = attention->key_induction,
                        .span = plan->has_spans ? &attention->keys : NULL,
                        .spare = scratch_at(kernel, plan->spare_offset),
                        .spare_bytes = plan->spare_bytes};
    kernel_store_rows(kernel, &stores);
    loop_end(code);
}

/* Leaves the block's whole sums in their panels, and returns the keys that are left for tiles. One
 * is left all the same, whose chunk runs the epilogue. */
static Span sum_in_place(const Attention *attention, const AttentionMatmul *sink) {
    Kernel *kernel = attention->kernel;
    Code *code = attention->code;
    Span keys = attention->keys;
    branch_begin(code, attention->is_in_place);
    mix_values(code, sink->shape, block_scores(attention, sink),
               rows_in_place(attention, sink->input, 0), sink->columns.constant,
               scratch_at(kernel, sink->sums_offset), kernel_size(kernel, sink->sums_stride),
               scratch_at(kernel, attention->plan.chunk_sums_offset));
    branch_end(code);
    LLVMValueRef last = int_max(code, int_offset(code, keys.end, -1), keys.begin);
    return (Span){code_select(code, attention->is_in_place, last, keys.begin), keys.end};
}

/* Gives the block's rows of a result. With no keys there is still one chunk, which gives zeros. */
static void sum_over_keys(const Attention *attention, const AttentionMatmul *sink,
                          const TileEpilogue *epilogue) {
    Kernel *kernel = attention->kernel;
    Code *code = attention->code;
    const AttentionPlan *plan = &attention->plan;
    TileShape shape = sink->shape;
    Span keys = attention->is_in_place ? sum_in_place(attention, sink) : attention->keys;
    Span chunk = keys;
    if (plan->chunk) {
        LLVMValueRef end = int_max(code, keys.end, code_int(code, 1));
        chunk.begin = loop_begin(code, keys.begin, end, plan->chunk);
        chunk.end = int_min(code, int_offset(code, chunk.begin, plan->chunk), keys.end);
    }
    LLVMValueRef is_last = int_equal(code, chunk.end, keys.end);
    LLVMValueRef width = code_int(code, shape.width);
    LLVMValueRef key_stride = code_int(code, shape.width / (plan->has_bf16_pairs ? 2 : 1));
    LLVMValueRef left =
        code_element(code, shape.dtype, scratch_at(kernel, sink->scores_offset), chunk.begin);
    LLVMValueRef depth = int_sub(code, chunk.end, chunk.begin);
    if (plan->has_bf16_pairs)
        pair_left_rows(attention, left, depth, plan->scores_stride);
    LLVMValueRef panel_count = kernel_size(kernel, sink->panel_count);
    LLVMValueRef panel = loop_count(code, panel_count);
    MicrokernelCall call = {.left = left,
                            .left_row = kernel_size(kernel, plan->scores_stride),
                            .right = panel_of(kernel, sink, panel, depth),
                            .sums = plan->chunk ? panel_sums(kernel, sink, panel)
                                                : scratch_at(kernel, sink->sums_offset),
                            .sums_row = width,
                            .accumulates = int_sub(code, chunk.begin, keys.begin)};
    call.right.data = code_step(code, shape.dtype, call.right.data, chunk.begin, key_stride);
    if (plan->chunk) {
        LLVMValueRef next = int_offset(code, panel, 1);
        LLVMValueRef has_next = int_less(code, next, panel_count);
        call.ahead = code_step(
            code, shape.dtype,
            staged_panel(kernel, sink, code_select(code, has_next, next, code_int(code, 0))),
            code_select(code, has_next, chunk.begin, chunk.end), key_stride);
        call.ahead_step =
            int_scale(code, call.right.depth, shape.width * (int64_t)dtype_size(shape.dtype));
    }
    Microkernel micro = microkernel_for(shape, plan->rows, sink->columns);
    LLVMValueRef first_row = loop_tiles(code, &micro, &attention->tiling, attention->tiles,
                                        attention->rows.begin, !plan->chunk, &call);
    if (plan->sink_count == 1) {
        branch_begin(code, is_last);
        prefetch_epilogue(epilogue, first_row, call.rows, panel);
        branch_end(code);
    }
    if (attention->is_in_place) {
        LLVMValueRef row = int_sub(code, first_row, attention->rows.begin);
        LLVMValueRef sums =
            code_step(code, shape.dtype, panel_sums(kernel, sink, panel), row, width);
        call.sums = code_select(code, attention->is_in_place, sums, call.sums);
        branch_begin(code, LLVMBuildNot(code->builder, attention->is_in_place, ""));
    }
    multiply_staged(attention, micro, call);
    if (attention->is_in_place)
        branch_end(code);
    branch_begin(code, is_last);
    emit_epilogue(epilogue, call.sums, first_row, call.rows, panel);
    branch_end(code);
    loop_end(code);
    loop_end(code);
    if (plan->chunk)
        loop_end(code);
}

/* Adds the block's share to the sums of its keys. A tile's left rows are columns of the scores. */
static void sum_over_rows(const Attention *attention, const AttentionMatmul *sink) {
    Kernel *kernel = attention->kernel;
    Code *code = attention->code;
    const AttentionPlan *plan = &attention->plan;
    TileShape shape = sink->shape;
    Span keys = attention->keys;
    stage_right(attention, sink, attention->rows);
    Microkernel micro = microkernel_for(shape, plan->keys, sink->columns);
    micro.left = ROWS_STRIDED;
    if (plan->has_spans) {
        micro.fewest_rows = 1;
        micro.most_rows = shape.rows;
    }
    Tiling tiling = tiling_of(code, int_sub(code, keys.end, keys.begin), shape.rows);
    tiling.origin = keys.begin;
    MicrokernelCall call = {.left = scratch_at(kernel, sink->scores_offset),
                            .left_row = code_int(code, 1),
                            .left_step = kernel_size(kernel, plan->scores_stride),
                            .sums_row = code_int(code, shape.width),
                            .accumulates = code_int(code, 1)};
    LLVMValueRef zero = code_int(code, 0);
    LLVMValueRef key =
        loop_tiles(code, &micro, &tiling, (Span){zero, tiling.count}, zero, true, &call);
    call.ahead = code_advance(code, DTYPE_U8, call.left, CACHE_LINE_BYTES);
    call.ahead_step = int_scale(code, call.left_step, (int64_t)dtype_size(shape.dtype));
    LLVMValueRef panel = loop_count(code, kernel_size(kernel, sink->panel_count));
    call.right =
        panel_of(kernel, sink, panel, int_sub(code, attention->rows.end, attention->rows.begin));
    call.sums = code_step(code, shape.dtype, panel_sums(kernel, sink, panel), key, call.sums_row);
    prefetch_bytes(code, code_advance(code, shape.dtype, call.sums, shape.rows * shape.width),
                   shape.rows * shape.width * (int64_t)dtype_size(shape.dtype), WRITE_NOW);
    call_microkernel(code, &micro, call);
    loop_end(code);
    loop_end(code);
}

/* Under a causal mask a block's work grows with its number. Taking blocks from both ends in turn
 * gives ranges of equal length equal work. */
static void compute_block(Attention *attention, LLVMValueRef turn, LLVMValueRef block_count) {
    Code *code = attention->code;
    const AttentionPlan *plan = &attention->plan;
    LLVMValueRef block = turn;
    if (plan->has_spans) {
        LLVMValueRef is_odd = int_peel(code, &block, code_int(code, 2));
        block = code_select(code, LLVMBuildIsNull(code->builder, is_odd, ""), block,
                            int_sub(code, int_offset(code, block_count, -1), block));
    }
    Span *tiles = &attention->tiles;
    tiles->begin = int_scale(code, block, plan->block_tiles);
    tiles->end =
        int_min(code, int_offset(code, tiles->begin, plan->block_tiles), attention->tiling.count);
    attention->rows = (Span){tile_first_row(code, &attention->tiling, tiles->begin),
                             tile_first_row(code, &attention->tiling, tiles->end)};
    attention->keys = block_keys(attention);
    for (size_t i = 0; i < plan->product_count; i++)
        compute_scores(attention, &plan->products[i]);
    run_block_on_rows(attention);
    for (size_t i = 0; i < plan->sink_count; i++) {
        if (plan->sinks[i].sums_rows)
            sum_over_rows(attention, &plan->sinks[i]);
        else
            sum_over_keys(attention, &plan->sinks[i], &attention->epilogues[i]);
    }
}

static void compute_part(Attention *attention, LLVMValueRef part, LLVMValueRef block_count) {
    Kernel *kernel = attention->kernel;
    Code *code = attention->code;
    const AttentionPlan *plan = &attention->plan;
    const AttentionMatmul *end = plan->sinks + plan->sink_count;
    for (const AttentionMatmul *sink = plan->sinks; sink < end; sink++)
        if (sink->sums_rows)
            clear_elements(
                code, sink->shape.dtype, scratch_at(kernel, sink->sums_offset),
                kernel_size(kernel, size_mul(kernel->arena, sink->panel_count, sink->sums_stride)));
    LLVMValueRef turns[2];
    for (int i = 0; i < 2; i++)
        turns[i] = int_div(code, int_mul(code, int_offset(code, part, i), block_count),
                           kernel_size(kernel, plan->parts));
    compute_block(attention, loop_begin(code, turns[0], turns[1], 1), block_count);
    loop_end(code);
    kernel_set(kernel, attention->part_induction, part);
    for (const AttentionMatmul *sink = plan->sinks; sink < end; sink++) {
        if (!sink->sums_rows)
            continue;
        LLVMValueRef panel = loop_count(code, kernel_size(kernel, sink->panel_count));
        emit_epilogue(&attention->epilogues[sink - plan->sinks], panel_sums(kernel, sink, panel),
                      code_int(code, 0), kernel_size(kernel, plan->keys), panel);
        loop_end(code);
    }
}

static void declare_inductions(Attention *attention) {
    Kernel *kernel = attention->kernel;
    const AttentionPlan *plan = &attention->plan;
    attention->batch = batch_of(kernel, plan->batch);
    attention->row_induction = kernel_induction(kernel, plan->rows);
    attention->key_induction = kernel_induction(kernel, plan->keys);
    Batch with_part = attention->batch;
    if (plan->has_parts)
        with_part.inductions[with_part.shape.count++] = attention->part_induction =
            kernel_induction(kernel, plan->parts);
    attention->epilogues = NEW_ARRAY(kernel->arena, TileEpilogue, plan->sink_count);
    for (size_t i = 0; i < plan->sink_count; i++)
        attention->epilogues[i] = matrix_epilogue(
            kernel, attention->contraction->outputs[i],
            plan->sinks[i].sums_rows ? &with_part : &attention->batch, plan->sinks[i].shape);
}

static void start_batch(Attention *attention, LLVMValueRef position) {
    Kernel *kernel = attention->kernel;
    const AttentionPlan *plan = &attention->plan;
    if (is_forward(plan) && !plan->has_spans) {
        batch_set(kernel, &attention->batch, int_offset(attention->code, position, 1));
        for (size_t i = 0; i < COUNT_OF(attention->next_batch); i++)
            attention->next_batch[i] = matrix_data(attention, i);
    }
    batch_set(kernel, &attention->batch, position);
    for (size_t i = 0; i < plan->product_count + plan->sink_count; i++) {
        const AttentionMatmul *matmul = &plan->products[i];
        if (!matmul->sums_rows)
            stage_right(attention, matmul, whole_span(kernel, matmul->depth));
    }
}

void emit_attention(Kernel *kernel, const Node *contraction) {
    Code *code = kernel->code;
    Arena *arena = kernel->arena;
    Attention attention = {kernel, code, contraction,
                           .plan = plan_attention(arena, contraction, code->target),
                           .operands = NEW_ARRAY(arena, Operand, contraction->input_count)};
    const AttentionPlan *plan = &attention.plan;
    for (size_t i = 0; contraction_reads_strided(contraction, i); i++)
        attention.operands[i] = operand_of(kernel, contraction->inputs[i]);
    forward_extras(kernel, contraction);
    declare_inductions(&attention);
    LLVMValueRef rows = kernel_size(kernel, plan->rows);
    if (may_read_in_place(&attention))
        attention.is_in_place = reads_in_place(&attention, rows);
    attention.tiling = tiling_of(code, rows, plan->tile_rows);

    Size blocks =
        size_ceildiv(arena, plan->rows, size_constant(plan->block_tiles * plan->tile_rows));
    Walk walk = walk_create(kernel, plan->has_parts ? plan->parts : blocks, size_constant(1),
                            (TileShape){.rows = 1, .width = 1}, 1);
    walk_batches(&walk, kernel,
                 kernel_size(kernel, size_product(arena, plan->batch.items, plan->batch.count)));
    start_batch(&attention, walk.batch);
    LLVMValueRef unit = loop_begin(code, walk.units.begin, walk.units.end, 1);
    if (plan->has_parts)
        compute_part(&attention, unit, kernel_size(kernel, blocks));
    else
        compute_block(&attention, unit, kernel_size(kernel, blocks));
    loop_end(code);
    loop_end(code);
}
