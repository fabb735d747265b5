/* Matmuls, and direct convolutions, which are matmuls whose left rows are windows of an image.
 *
 * Within a block of rows (see walk.h) the loops are: group of panels, chunk of depth, panel, tile.
 * A chunk of one panel is read from memory once, while the chunk before it is being multiplied, and
 * then serves every tile of the block from cache. Sums wait in scratch between chunks, which also
 * keeps the rounding error of a long sum small. */
#include "codegen/builder/stage.h"
#include "codegen/tile/epilogue.h"
#include "codegen/tile/matvec.h"
#include "codegen/tile/window.h"
#include "optimize/tiling/matmul_plan.h"

enum {
    FEWEST_OWN_ROWS = 42, /* that repay a task for reading all the weights */
    SHALLOW_DEPTH = 32,
    LEADING_BYTES = 3 * CACHE_LINE_BYTES,
};

typedef struct {
    Kernel *kernel;
    Code *code;
    MatmulPlan plan;
    Microkernel micro;
    Batch batch;
    Walk walk;
    TileEpilogue epilogue;
    const Node *contraction;
    Size group_induction; /* of a convolution */
    Operand left;
    Operand right;
    Operand scales;
    LLVMValueRef depth;
    LLVMValueRef is_matvec; /* all the task's sums are ready before its loops; NULL if never */

    /* Where the loops are. */
    LLVMValueRef left_data;
    LLVMValueRef right_data;
    Span group;
    LLVMValueRef step; /* the chunk's first */
    LLVMValueRef steps;
    LLVMValueRef is_last_chunk;
} Matmul;

static Microkernel choose_micro(const MatmulPlan *plan) {
    Microkernel micro = microkernel_for(plan->shape, plan->rows, plan->columns);
    if (plan->left == LEFT_WINDOWS)
        micro.left = ROWS_IN_RUNS;
    else if (plan->left == LEFT_IN_PLACE && !plan->is_left_dense)
        micro.left = ROWS_STRIDED;
    micro.is_dot = plan->right == RIGHT_DOTS;
    if (plan->right == RIGHT_PACKED) {
        micro.format.encoding = micro.tail.encoding = plan->encoding;
        micro.format.run = micro.tail.run = plan->scale_run;
    } else if (plan->right == RIGHT_IN_PLACE) {
        micro = microkernel_in_place(micro, plan->columns);
    }
    if (is_at_most(plan->columns, plan->shape.width - 1))
        micro.format = size_is_constant(plan->columns) ? micro.tail : micro.format;
    return micro;
}

static TileEpilogue create_epilogue(const Matmul *matmul, const Node *contraction) {
    Kernel *kernel = matmul->kernel;
    const MatmulPlan *plan = &matmul->plan;
    const Type *type = contraction->outputs[0]->type;
    if (plan->left != LEFT_WINDOWS)
        return matrix_epilogue(kernel, contraction->outputs[0], &matmul->batch, plan->shape);
    TileEpilogue epilogue = {kernel, contraction, plan->shape, .columns = plan->columns};
    epilogue.row = kernel_induction(kernel, plan->rows);
    epilogue.column = kernel_induction(kernel, plan->columns);
    Size sizes[] = {plan->rows, size_constant(plan->groups), plan->columns};
    Size axes[] = {epilogue.row, matmul->group_induction, epilogue.column};
    SizeList shape = {sizes, 3};
    epilogue.index =
        index_reshape(kernel->arena, index_at(kernel->arena, shape, axes), shape, type_shape(type));
    return epilogue;
}

/* Axis 0 is an operand's rows, and axis 1 its columns. */
static LLVMValueRef stride_of(const Matmul *matmul, const Operand *operand, int axis) {
    return kernel_size(matmul->kernel, operand->strides[matmul->plan.batch.count + axis]);
}

/* A call whose left operand is the current chunk of the block's rows. */
static MicrokernelCall prepare_left(const Matmul *matmul) {
    Code *code = matmul->code;
    const MatmulPlan *plan = &matmul->plan;
    DType dtype = plan->shape.dtype;
    Span rows = matmul->walk.rows;
    MicrokernelCall call = {.left = scratch_at(matmul->kernel, plan->left_offset),
                            .left_row = code_int(code, plan->left_stride)};
    if (plan->left == LEFT_WINDOWS) {
        call.left_step = code_int(code, plan->run);
        call.left = code_element(code, DTYPE_I64, scratch_at(matmul->kernel, plan->table_offset),
                                 int_div(code, matmul->step, call.left_step));
        return call;
    }
    LLVMValueRef terms = code_int(code, encoding_info(plan->encoding)->terms);
    Matrix source = {
        .rows = int_sub(code, rows.end, rows.begin),
        .columns = matmul->steps,
        .row_stride = LLVMBuildSDiv(code->builder, stride_of(matmul, &matmul->left, 0), terms, ""),
        .column_stride = stride_of(matmul, &matmul->left, 1)};
    source.data = code_step(code, dtype, matmul->left_data, rows.begin, source.row_stride);
    source.data = code_step(code, dtype, source.data, matmul->step, source.column_stride);
    if (plan->left == LEFT_IN_PLACE)
        return (MicrokernelCall){
            .left = source.data, .left_row = source.row_stride, .left_step = source.column_stride};
    int lanes = register_lanes(code, dtype);
    stage_matrix(code, dtype, lanes, DENSE_IN_COLUMNS, source, call.left, plan->left_stride);
    return call;
}

/* The bytes of so many steps of a packed panel. */
static LLVMValueRef packed_bytes(const Matmul *matmul, LLVMValueRef steps) {
    Code *code = matmul->code;
    const MatmulPlan *plan = &matmul->plan;
    LLVMValueRef rows = int_div(code, steps, code_int(code, encoding_info(plan->encoding)->steps));
    return int_scale(code, rows, encoded_row_bytes(plan->encoding, plan->shape));
}

static LLVMValueRef packed_chunk(const Matmul *matmul, LLVMValueRef panel, LLVMValueRef step) {
    Code *code = matmul->code;
    LLVMValueRef steps = int_add(code, int_mul(code, panel, matmul->depth), step);
    return code_element(code, DTYPE_U8, matmul->right_data, packed_bytes(matmul, steps));
}

static LLVMValueRef next_packed_chunk(const Matmul *matmul, LLVMValueRef panel) {
    Code *code = matmul->code;
    LLVMValueRef zero = code_int(code, 0);
    LLVMValueRef after = int_offset(code, panel, 1);
    LLVMValueRef next_group =
        code_select(code, int_less(code, after, matmul->walk.panels.end), after, zero);
    LLVMValueRef next_chunk =
        packed_chunk(matmul, matmul->group.begin, int_add(code, matmul->step, matmul->steps));
    next_chunk = code_select(code, matmul->is_last_chunk, packed_chunk(matmul, next_group, zero),
                             next_chunk);
    return code_select(code, int_less(code, after, matmul->group.end),
                       packed_chunk(matmul, after, matmul->step), next_chunk);
}

/* Whether the rows turn out too few to repay decoding into a cache; NULL if they cannot. */
static LLVMValueRef is_streaming(const Matmul *matmul) {
    const MatmulPlan *plan = &matmul->plan;
    if (plan->right != RIGHT_DECODED || plan->left == LEFT_WINDOWS ||
        size_range(plan->rows).min > STREAMING_ROWS)
        return NULL;
    return int_less(matmul->code, kernel_size(matmul->kernel, plan->rows),
                    code_int(matmul->code, STREAMING_ROWS + 1));
}

static bool is_always_matvec(const Matmul *matmul) {
    return matmul->is_matvec && is_at_most(matmul->plan.rows, 1);
}

/* Where a matvec leaves the sums of a panel. */
static LLVMValueRef matvec_sums(const Matmul *matmul, LLVMValueRef panel) {
    Code *code = matmul->code;
    const MatmulPlan *plan = &matmul->plan;
    return code_step(code, plan->shape.dtype, scratch_at(matmul->kernel, plan->sums_offset),
                     int_sub(code, panel, matmul->walk.panels.begin),
                     code_int(code, plan->shape.width));
}

static void multiply_single_row(const Matmul *matmul) {
    Code *code = matmul->code;
    Span panels = matmul->walk.panels;
    branch_begin(code, matmul->is_matvec);
    multiply_row_by_panels(code, &matmul->plan, matmul->left_data,
                           packed_chunk(matmul, panels.begin, code_int(code, 0)),
                           int_sub(code, panels.end, panels.begin),
                           matvec_sums(matmul, panels.begin));
    branch_end(code);
}

static void multiply_tile(const Matmul *matmul, MicrokernelCall call) {
    Code *code = matmul->code;
    if (is_always_matvec(matmul))
        return;
    if (matmul->is_matvec)
        branch_begin(code, LLVMBuildNot(code->builder, matmul->is_matvec, ""));
    LLVMValueRef streams = is_streaming(matmul);
    if (streams) {
        Microkernel decoding = matmul->micro;
        decoding.most_rows = STREAMING_ROWS;
        decoding.format.encoding = decoding.tail.encoding = matmul->plan.encoding;
        decoding.format.run = decoding.tail.run = matmul->plan.scale_run;
        branch_begin(code, streams);
        call_microkernel(code, &decoding, call);
        branch_else(code);
    }
    call_microkernel(code, &matmul->micro, call);
    if (streams)
        branch_end(code);
    if (matmul->is_matvec)
        branch_end(code);
}

static void prepare_packed_right(const Matmul *matmul, LLVMValueRef panel, MicrokernelCall *call) {
    Code *code = matmul->code;
    const MatmulPlan *plan = &matmul->plan;
    call->right.data = packed_chunk(matmul, panel, matmul->step);
    call->ahead = next_packed_chunk(matmul, panel);
    call->ahead_step = packed_bytes(matmul, code_int(code, plan->chunk));
    if (encoding_info(plan->encoding)->has_scales) {
        LLVMValueRef run = int_div(code, matmul->step, code_int(code, plan->scale_run));
        run = int_add(
            code, int_scale(code, panel, divide_up(plan->depth.constant, plan->scale_run)), run);
        call->right.scales =
            code_step(code, plan->shape.dtype,
                      operand_in_batch(matmul->kernel, &matmul->scales, &matmul->batch), run,
                      code_int(code, 2 * plan->shape.width));
    }
    if (plan->right != RIGHT_DECODED)
        return;
    PanelFormat format = microkernel_for(plan->shape, plan->rows, plan->columns).format;
    format.encoding = plan->encoding;
    format.run = plan->scale_run;
    LLVMValueRef decoded = scratch_at(matmul->kernel, plan->right_offset);
    LLVMValueRef streams = is_streaming(matmul);
    if (streams)
        branch_begin(code, LLVMBuildNot(code->builder, streams, ""));
    stage_decoded(code, &format, call->right, decoded);
    if (streams)
        branch_end(code);
    call->right.data = streams ? code_select(code, streams, call->right.data, decoded) : decoded;
}

/* Copies the part of each line that lies in the chunk. */
static void prepare_lined_right(const Matmul *matmul, LLVMValueRef panel, MicrokernelCall *call) {
    Kernel *kernel = matmul->kernel;
    Code *code = matmul->code;
    const MatmulPlan *plan = &matmul->plan;
    TileShape shape = plan->shape;
    int along = plan->lines->rank - 2;
    LLVMValueRef length = kernel_size(kernel, plan->lines->sizes[along]);
    LLVMValueRef end = int_add(code, matmul->step, matmul->steps);
    call->right.data = scratch_at(kernel, plan->right_offset);
    LLVMValueRef line =
        loop_begin(code, int_div(code, matmul->step, length), int_ceildiv(code, end, length), 1);
    LLVMValueRef origin = int_mul(code, line, length);
    LLVMValueRef first = int_max(code, origin, matmul->step);
    Matrix source = {.data = code_element(code, shape.dtype, matmul->right_data,
                                          int_scale(code, panel, shape.width)),
                     .rows =
                         int_sub(code, int_min(code, int_add(code, origin, length), end), first),
                     .columns = call->right.columns,
                     .row_stride = kernel_size(kernel, matmul->right.strides[along]),
                     .column_stride = code_int(code, 1)};
    source.data =
        code_step(code, shape.dtype, source.data, int_sub(code, first, origin), source.row_stride);
    for (int axis = along - 1; axis >= (int)plan->batch.count; axis--)
        source.data =
            code_step(code, shape.dtype, source.data,
                      int_peel(code, &line, kernel_size(kernel, plan->lines->sizes[axis])),
                      kernel_size(kernel, matmul->right.strides[axis]));
    stage_matrix(code, shape.dtype, shape.lanes, DENSE_IN_ROWS, source,
                 code_step(code, shape.dtype, call->right.data, int_sub(code, first, matmul->step),
                           code_int(code, shape.width)),
                 shape.width);
    loop_end(code);
}

static void prepare_strided_right(const Matmul *matmul, LLVMValueRef panel, MicrokernelCall *call) {
    Code *code = matmul->code;
    const MatmulPlan *plan = &matmul->plan;
    TileShape shape = plan->shape;
    Matrix source = {.rows = matmul->steps,
                     .columns = call->right.columns,
                     .row_stride = stride_of(matmul, &matmul->right, 0),
                     .column_stride = stride_of(matmul, &matmul->right, 1)};
    source.data = code_step(code, shape.dtype, matmul->right_data, matmul->step, source.row_stride);
    source.data = code_step(code, shape.dtype, source.data, int_scale(code, panel, shape.width),
                            source.column_stride);
    if (plan->right == RIGHT_STAGED) {
        call->right.data = scratch_at(matmul->kernel, plan->right_offset);
        stage_matrix(code, shape.dtype, shape.lanes, plan->right_density, source, call->right.data,
                     shape.width);
        return;
    }
    LLVMValueRef stride = plan->right == RIGHT_DOTS ? source.column_stride : source.row_stride;
    call->right.data = source.data;
    call->right.row_bytes = int_scale(code, stride, (int64_t)dtype_size(shape.dtype));
}

/* The first panel is the first to read a tile's rows, and the hardware follows a row only once
 * some of its lines have been missed. */
static void prefetch_next_rows(const Matmul *matmul, LLVMValueRef panel,
                               const MicrokernelCall *call) {
    Code *code = matmul->code;
    int64_t size = (int64_t)dtype_size(matmul->plan.shape.dtype);
    LLVMValueRef row_bytes = int_scale(code, call->left_row, size);
    branch_begin(code, int_equal(code, panel, matmul->group.begin));
    prefetch_rows(code, code_step(code, DTYPE_U8, call->left, call->rows, row_bytes), call->rows,
                  row_bytes, clamp(matmul->plan.chunk * size, 1, LEADING_BYTES));
    branch_end(code);
}

/* Beside a shallow tile, copying its sums would take long. */
static bool stores_directly(const Matmul *matmul) {
    const MatmulPlan *plan = &matmul->plan;
    for (const Node *node = matmul->contraction->next; node; node = node->next)
        if (node->op != PRIM_reshape)
            return false;
    return matmul->contraction->block->end->input_count == 1 && plan->left != LEFT_WINDOWS &&
           plan->right != RIGHT_DOTS && plan->has_one_chunk &&
           is_at_most(plan->depth, SHALLOW_DEPTH) && size_is_constant(plan->columns) &&
           !is_ragged(plan->columns, plan->shape.lanes);
}

/* The address of the panel's first result in the block's first row. */
static LLVMValueRef direct_sums(const Matmul *matmul, LLVMValueRef panel) {
    Kernel *kernel = matmul->kernel;
    const TileEpilogue *epilogue = &matmul->epilogue;
    kernel_set(kernel, epilogue->row, matmul->walk.rows.begin);
    kernel_set(kernel, epilogue->column, int_scale(matmul->code, panel, epilogue->shape.width));
    return code_element(matmul->code, epilogue->shape.dtype, kernel->outputs[0],
                        kernel_size(kernel, epilogue->index.flat));
}

static void multiply_panel(const Matmul *matmul, LLVMValueRef panel, MicrokernelCall call) {
    Code *code = matmul->code;
    const MatmulPlan *plan = &matmul->plan;
    const Walk *walk = &matmul->walk;
    call.right.depth = matmul->steps;
    LLVMValueRef own_panel = panel;
    if (plan->groups > 1) {
        LLVMValueRef group = panel;
        own_panel = int_peel(code, &group,
                             code_int(code, divide_up(plan->columns.constant, plan->shape.width)));
        kernel_set(matmul->kernel, matmul->group_induction, group);
        call.left_shift = int_scale(code, group, plan->run);
    }
    call.right.columns = panel_columns(matmul->kernel, plan->columns, plan->shape.width, own_panel);
    if (plan->right == RIGHT_PACKED || plan->right == RIGHT_DECODED)
        prepare_packed_right(matmul, panel, &call);
    else if (plan->lines)
        prepare_lined_right(matmul, panel, &call);
    else
        prepare_strided_right(matmul, panel, &call);
    call.accumulates = matmul->step;
    call.sums_row = code_int(code, plan->shape.width);
    call.sums = scratch_at(matmul->kernel, plan->sums_offset);
    if (!plan->has_one_chunk)
        call.sums =
            code_step(code, plan->shape.dtype, call.sums, int_sub(code, panel, matmul->group.begin),
                      code_int(code, block_rows(plan) * plan->shape.width));
    if (matmul->is_matvec)
        call.sums = code_select(code, matmul->is_matvec, matvec_sums(matmul, panel), call.sums);
    if (stores_directly(matmul)) {
        call.sums = direct_sums(matmul, panel);
        call.sums_row = kernel_size(matmul->kernel, plan->columns);
        loop_tiles(code, &matmul->micro, &walk->tiling, walk_tiles(walk, panel), walk->rows.begin,
                   false, &call);
        multiply_tile(matmul, call);
        loop_end(code);
        return;
    }
    LLVMValueRef first_row =
        loop_tiles(code, &matmul->micro, &walk->tiling, walk_tiles(walk, panel), walk->rows.begin,
                   plan->has_one_chunk, &call);
    if (plan->left == LEFT_IN_PLACE && plan->is_left_dense &&
        !is_at_most(plan->rows, plan->shape.rows))
        prefetch_next_rows(matmul, panel, &call);
    if (!is_at_most(plan->rows, STREAMING_ROWS)) {
        branch_begin(code, matmul->is_last_chunk);
        prefetch_epilogue(&matmul->epilogue, first_row, call.rows, own_panel);
        branch_end(code);
    }
    multiply_tile(matmul, call);
    branch_begin(code, matmul->is_last_chunk);
    emit_epilogue(&matmul->epilogue, call.sums, first_row, call.rows, own_panel);
    branch_end(code);
    loop_end(code);
}

/* With no depth there is still one chunk, which makes the sums zero. */
static void multiply_group(Matmul *matmul) {
    Code *code = matmul->code;
    const MatmulPlan *plan = &matmul->plan;
    matmul->step = code_int(code, 0);
    matmul->steps = matmul->depth;
    if (!plan->has_one_chunk) {
        LLVMValueRef end = int_max(code, matmul->depth, code_int(code, 1));
        if (matmul->is_matvec)
            matmul->step =
                code_select(code, matmul->is_matvec, int_offset(code, end, -1), matmul->step);
        matmul->step = loop_begin(code, matmul->step, end, plan->chunk);
        matmul->steps =
            int_min(code, int_sub(code, matmul->depth, matmul->step), code_int(code, plan->chunk));
    }
    matmul->is_last_chunk =
        int_equal(code, int_add(code, matmul->step, matmul->steps), matmul->depth);
    MicrokernelCall call = prepare_left(matmul);
    multiply_panel(matmul, loop_begin(code, matmul->group.begin, matmul->group.end, 1), call);
    loop_end(code);
    if (!plan->has_one_chunk)
        loop_end(code);
}

static void multiply_batch(Matmul *matmul) {
    Kernel *kernel = matmul->kernel;
    Code *code = matmul->code;
    Walk *walk = &matmul->walk;
    batch_set(kernel, &matmul->batch, walk->batch);
    matmul->right_data = operand_in_batch(kernel, &matmul->right, &matmul->batch);
    if (matmul->plan.left != LEFT_WINDOWS)
        matmul->left_data = operand_in_batch(kernel, &matmul->left, &matmul->batch);
    walk_blocks(walk);
    if (matmul->plan.left == LEFT_WINDOWS)
        list_windows(kernel, matmul->contraction, walk->rows,
                     scratch_at(kernel, matmul->plan.table_offset),
                     scratch_at(kernel, matmul->plan.left_offset));
    if (matmul->is_matvec)
        multiply_single_row(matmul);
    int64_t group = matmul->plan.group;
    matmul->group.begin = loop_begin(code, walk->panels.begin, walk->panels.end, group);
    matmul->group.end =
        int_min(code, int_offset(code, matmul->group.begin, group), walk->panels.end);
    multiply_group(matmul);
    loop_end(code);
    loop_end(code);
}

/* What the taps outside the image read: zeros, or the byte that stands for zero. */
static void fill_padding(const Matmul *matmul) {
    Code *code = matmul->code;
    const MatmulPlan *plan = &matmul->plan;
    LLVMValueRef byte =
        matmul->contraction->input_count > 2 && !encoding_info(plan->encoding)->has_scales
            ? kernel_evaluate(matmul->kernel, matmul->contraction->inputs[2], (Index){0})
            : LLVMConstNull(code->i8);
    int64_t bytes = plan->groups * plan->run * (int64_t)dtype_size(plan->shape.dtype);
    LLVMBuildMemSet(code->builder, scratch_at(matmul->kernel, plan->left_offset), byte,
                    code_int(code, bytes), 1);
}

void emit_matmul(Kernel *kernel, const Node *contraction) {
    Code *code = kernel->code;
    Matmul matmul = {kernel, code, .plan = plan_matmul(kernel->arena, contraction, code->target),
                     .contraction = contraction};
    const MatmulPlan *plan = &matmul.plan;
    matmul.micro = choose_micro(plan);
    matmul.batch = batch_of(kernel, plan->batch);
    if (plan->groups > 1)
        matmul.group_induction = kernel_induction(kernel, size_constant(plan->groups));
    matmul.epilogue = create_epilogue(&matmul, contraction);
    matmul.depth = kernel_size(kernel, plan->depth);
    if (plan->has_matvec)
        matmul.is_matvec = int_equal(code, kernel_size(kernel, plan->rows), code_int(code, 1));
    if (plan->left == LEFT_WINDOWS)
        fill_padding(&matmul);
    else
        matmul.left = operand_of(kernel, contraction->inputs[0]);
    matmul.right = operand_of(kernel, contraction->inputs[1]);
    if (encoding_info(plan->encoding)->has_scales)
        matmul.scales = operand_of(kernel, contraction->inputs[2]);
    matmul.walk = walk_create(kernel, plan->rows, plan->columns, plan->shape, plan->block_tiles);
    if (plan->groups > 1)
        matmul.walk.panel_count = int_scale(code, matmul.walk.panel_count, plan->groups);
    Size batch_count = size_product(kernel->arena, plan->batch.items, plan->batch.count);
    if (size_is(batch_count, 1) && plan->right == RIGHT_PACKED)
        walk_prefer_rows(&matmul.walk, kernel, plan->rows, plan->shape.rows, FEWEST_OWN_ROWS,
                         &matmul.micro);
    walk_batches(&matmul.walk, kernel, kernel_size(kernel, batch_count));
    multiply_batch(&matmul);
    loop_end(code);
}
