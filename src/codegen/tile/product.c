/* Matrix products, and convolutions as products whose left rows are windows.
 *
 * Within a block of rows (see walk.h) the loops are: group of panels, chunk of depth, panel, tile.
 * A chunk of one panel is read from memory once, while the chunk before it is being multiplied, and
 * then serves every tile of the block from cache. Sums wait in scratch between chunks, which also
 * keeps the rounding error of a long sum small. */
#include "codegen/tile/epilogue.h"
#include "codegen/tile/kernels.h"
#include "codegen/tile/stage.h"
#include "codegen/tile/window.h"
#include "optimize/tiling/matmul_plan.h"

enum {
    FEWEST_OWN_ROWS = 42, /* that repay a task for reading all the weights */
    LEADING_BYTES = 3 * CACHE_LINE_BYTES,
};

typedef struct {
    Kernel *kernel;
    Code *code;
    MatmulPlan plan;
    Micro micro;
    Batch batch;
    Walk walk;
    Outlet outlet;
    const Node *contraction;
    Size group_induction; /* of a convolution */
    Operand left;
    Operand right;
    Operand scales;
    LLVMValueRef depth;

    /* Where the loops are. */
    LLVMValueRef left_data;
    LLVMValueRef right_data;
    Span group;
    LLVMValueRef step; /* the chunk's first */
    LLVMValueRef steps;
    LLVMValueRef is_last_chunk;
} Product;

static Micro choose_micro(const MatmulPlan *plan) {
    Micro micro = micro_for(plan->shape, plan->columns);
    micro_fit_rows(&micro, plan->rows);
    if (plan->left == LEFT_WINDOWS)
        micro.left = ROWS_IN_RUNS;
    else if (plan->left == LEFT_IN_PLACE && !plan->is_left_dense)
        micro.left = ROWS_STRIDED;
    micro.is_dot = plan->right == RIGHT_DOTS;
    if (plan->right == RIGHT_PACKED) {
        micro.format.encoding = micro.tail.encoding = plan->encoding;
        micro.format.run = micro.tail.run = plan->run;
    } else if (plan->right == RIGHT_IN_PLACE) {
        micro.format.is_packed = micro.tail.is_packed = false;
        micro.tail.is_masked = is_ragged(plan->columns, plan->shape.lanes);
        if (!size_is_constant(plan->columns))
            micro.tail.vectors = plan->shape.vectors;
    }
    if (is_at_most(plan->columns, plan->shape.width - 1))
        micro.format = size_is_constant(plan->columns) ? micro.tail : micro.format;
    return micro;
}

static Outlet create_outlet(const Product *product, const Node *contraction) {
    Kernel *kernel = product->kernel;
    const MatmulPlan *plan = &product->plan;
    const Type *type = contraction->outputs[0]->type;
    if (plan->left != LEFT_WINDOWS)
        return matrix_outlet(kernel, contraction, &product->batch, plan->shape);
    Outlet outlet = {kernel, contraction, plan->shape, .columns = plan->columns};
    outlet.row = kernel_induction(kernel, plan->rows);
    outlet.column = kernel_induction(kernel, plan->columns);
    Size sizes[] = {plan->rows, size_constant(plan->groups), plan->columns};
    Size axes[] = {outlet.row, product->group_induction, outlet.column};
    SizeList shape = {sizes, 3};
    outlet.index =
        index_reshape(kernel->arena, index_at(kernel->arena, shape, axes), shape, type_shape(type));
    return outlet;
}

/* Axis 0 is an operand's rows, and axis 1 its columns. */
static LLVMValueRef stride_of(const Product *product, const Operand *operand, int axis) {
    return kernel_size(product->kernel, operand->strides[product->plan.batch.count + axis]);
}

static void list_block(const Product *product) {
    Kernel *kernel = product->kernel;
    Span rows = product->walk.rows;
    list_windows(kernel, product->contraction, rows.begin,
                 int_sub(product->code, rows.end, rows.begin),
                 scratch_at(kernel, product->plan.table_offset),
                 scratch_at(kernel, product->plan.left_offset));
}

/* A call whose left operand is the current chunk of the block's rows. */
static MicroCall prepare_left(const Product *product) {
    Code *code = product->code;
    const MatmulPlan *plan = &product->plan;
    DType dtype = plan->shape.dtype;
    Span rows = product->walk.rows;
    MicroCall call = {.left = scratch_at(product->kernel, plan->left_offset),
                      .left_row = code_int(code, plan->left_stride)};
    if (plan->left == LEFT_WINDOWS) {
        call.left_step = code_int(code, plan->run);
        call.left = code_element(code, DTYPE_I64, scratch_at(product->kernel, plan->table_offset),
                                 int_div(code, product->step, call.left_step));
        return call;
    }
    LLVMValueRef terms = code_int(code, encoding_info(plan->encoding)->terms);
    Matrix source = {.rows = int_sub(code, rows.end, rows.begin),
                     .columns = product->steps,
                     .row_stride = LLVMBuildSDiv(code->builder,
                                                 stride_of(product, &product->left, 0), terms, ""),
                     .column_stride = stride_of(product, &product->left, 1)};
    source.data = code_step(code, dtype, product->left_data, rows.begin, source.row_stride);
    source.data = code_step(code, dtype, source.data, product->step, source.column_stride);
    if (plan->left == LEFT_IN_PLACE)
        return (MicroCall){
            .left = source.data, .left_row = source.row_stride, .left_step = source.column_stride};
    int lanes = code->target->vector_bytes / (int)dtype_size(dtype);
    stage_matrix(code, dtype, lanes, DENSE_IN_COLUMNS, source, call.left, plan->left_stride);
    return call;
}

/* The bytes of so many steps of a packed panel. */
static LLVMValueRef packed_bytes(const Product *product, LLVMValueRef steps) {
    Code *code = product->code;
    const MatmulPlan *plan = &product->plan;
    LLVMValueRef rows = int_div(code, steps, code_int(code, encoding_info(plan->encoding)->steps));
    return int_scale(code, rows, encoded_row_bytes(plan->encoding, plan->shape));
}

static LLVMValueRef packed_chunk(const Product *product, LLVMValueRef panel, LLVMValueRef step) {
    Code *code = product->code;
    LLVMValueRef steps = int_add(code, int_mul(code, panel, product->depth), step);
    return code_element(code, DTYPE_U8, product->right_data, packed_bytes(product, steps));
}

static LLVMValueRef next_packed_chunk(const Product *product, LLVMValueRef panel) {
    Code *code = product->code;
    LLVMValueRef zero = code_int(code, 0);
    LLVMValueRef after = int_offset(code, panel, 1);
    LLVMValueRef next_group =
        code_select(code, int_less(code, after, product->walk.panels.end), after, zero);
    LLVMValueRef next_chunk =
        packed_chunk(product, product->group.begin, int_add(code, product->step, product->steps));
    next_chunk = code_select(code, product->is_last_chunk, packed_chunk(product, next_group, zero),
                             next_chunk);
    return code_select(code, int_less(code, after, product->group.end),
                       packed_chunk(product, after, product->step), next_chunk);
}

/* Whether the rows turn out too few to repay decoding into a cache; NULL if they cannot. */
static LLVMValueRef is_streaming(const Product *product) {
    const MatmulPlan *plan = &product->plan;
    if (plan->right != RIGHT_DECODED || size_range(plan->rows).min > STREAMING_ROWS)
        return NULL;
    return int_less(product->code, kernel_size(product->kernel, plan->rows),
                    code_int(product->code, STREAMING_ROWS + 1));
}

static void multiply_tile(const Product *product, MicroCall call) {
    Code *code = product->code;
    LLVMValueRef streams = is_streaming(product);
    if (streams) {
        Micro narrow = product->micro;
        narrow.most_rows = STREAMING_ROWS;
        narrow.format.encoding = narrow.tail.encoding = product->plan.encoding;
        narrow.format.run = narrow.tail.run = product->plan.run;
        branch_begin(code, streams);
        micro_call(code, &narrow, call);
        branch_else(code);
    }
    micro_call(code, &product->micro, call);
    if (streams)
        branch_end(code);
}

static void prepare_packed_right(const Product *product, LLVMValueRef panel, MicroCall *call) {
    Code *code = product->code;
    const MatmulPlan *plan = &product->plan;
    call->right.data = packed_chunk(product, panel, product->step);
    call->ahead = next_packed_chunk(product, panel);
    call->ahead_step = packed_bytes(product, code_int(code, plan->chunk));
    if (encoding_info(plan->encoding)->has_scales) {
        LLVMValueRef run = int_div(code, product->step, code_int(code, plan->run));
        run =
            int_add(code, int_scale(code, panel, divide_up(plan->depth.constant, plan->run)), run);
        call->right.scales =
            code_step(code, plan->shape.dtype,
                      operand_in_batch(product->kernel, &product->scales, &product->batch), run,
                      code_int(code, 2 * plan->shape.width));
    }
    if (plan->right != RIGHT_DECODED)
        return;
    PanelFormat format = micro_for(plan->shape, plan->columns).format;
    format.encoding = plan->encoding;
    format.run = plan->run;
    LLVMValueRef decoded = scratch_at(product->kernel, plan->right_offset);
    LLVMValueRef streams = is_streaming(product);
    if (streams)
        branch_begin(code, LLVMBuildNot(code->builder, streams, ""));
    stage_decoded(code, &format, call->right, decoded);
    if (streams)
        branch_end(code);
    call->right.data = streams ? code_select(code, streams, call->right.data, decoded) : decoded;
}

/* Copies the part of each line that lies in the chunk. */
static void prepare_lined_right(const Product *product, LLVMValueRef panel, MicroCall *call) {
    Kernel *kernel = product->kernel;
    Code *code = product->code;
    const MatmulPlan *plan = &product->plan;
    TileShape shape = plan->shape;
    int along = plan->lines->rank - 2;
    LLVMValueRef length = kernel_size(kernel, plan->lines->sizes[along]);
    LLVMValueRef end = int_add(code, product->step, product->steps);
    call->right.data = scratch_at(kernel, plan->right_offset);
    LLVMValueRef line =
        loop_begin(code, int_div(code, product->step, length), int_ceildiv(code, end, length), 1);
    LLVMValueRef origin = int_mul(code, line, length);
    LLVMValueRef first = code_max(code, origin, product->step);
    Matrix source = {.data = code_element(code, shape.dtype, product->right_data,
                                          int_scale(code, panel, shape.width)),
                     .rows =
                         int_sub(code, code_min(code, int_add(code, origin, length), end), first),
                     .columns = call->right.columns,
                     .row_stride = kernel_size(kernel, product->right.strides[along]),
                     .column_stride = code_int(code, 1)};
    source.data =
        code_step(code, shape.dtype, source.data, int_sub(code, first, origin), source.row_stride);
    for (int axis = along - 1; axis >= (int)plan->batch.count; axis--)
        source.data =
            code_step(code, shape.dtype, source.data,
                      int_peel(code, &line, kernel_size(kernel, plan->lines->sizes[axis])),
                      kernel_size(kernel, product->right.strides[axis]));
    stage_matrix(code, shape.dtype, shape.lanes, DENSE_IN_ROWS, source,
                 code_step(code, shape.dtype, call->right.data, int_sub(code, first, product->step),
                           code_int(code, shape.width)),
                 shape.width);
    loop_end(code);
}

static void prepare_strided_right(const Product *product, LLVMValueRef panel, MicroCall *call) {
    Code *code = product->code;
    const MatmulPlan *plan = &product->plan;
    TileShape shape = plan->shape;
    Matrix source = {.rows = product->steps,
                     .columns = call->right.columns,
                     .row_stride = stride_of(product, &product->right, 0),
                     .column_stride = stride_of(product, &product->right, 1)};
    source.data =
        code_step(code, shape.dtype, product->right_data, product->step, source.row_stride);
    source.data = code_step(code, shape.dtype, source.data, int_scale(code, panel, shape.width),
                            source.column_stride);
    if (plan->right == RIGHT_STAGED) {
        call->right.data = scratch_at(product->kernel, plan->right_offset);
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
static void expect_next_rows(const Product *product, LLVMValueRef panel, const MicroCall *call) {
    Code *code = product->code;
    int64_t size = (int64_t)dtype_size(product->plan.shape.dtype);
    LLVMValueRef row_bytes = int_scale(code, call->left_row, size);
    branch_begin(code, int_equal(code, panel, product->group.begin));
    prefetch_rows(code, code_step(code, DTYPE_U8, call->left, call->rows, row_bytes), call->rows,
                  row_bytes, clamp(product->plan.chunk * size, 1, LEADING_BYTES), READ_LATER);
    branch_end(code);
}

static void multiply_panel(const Product *product, LLVMValueRef panel, MicroCall call) {
    Code *code = product->code;
    const MatmulPlan *plan = &product->plan;
    const Walk *walk = &product->walk;
    call.right.depth = product->steps;
    LLVMValueRef own_panel = panel;
    if (plan->groups > 1) {
        LLVMValueRef group = panel;
        own_panel = int_peel(code, &group,
                             code_int(code, divide_up(plan->columns.constant, plan->shape.width)));
        kernel_set(product->kernel, product->group_induction, group);
        call.left_shift = int_scale(code, group, plan->run);
    }
    call.right.columns =
        panel_columns(product->kernel, plan->columns, plan->shape.width, own_panel);
    if (plan->right == RIGHT_PACKED || plan->right == RIGHT_DECODED)
        prepare_packed_right(product, panel, &call);
    else if (plan->lines)
        prepare_lined_right(product, panel, &call);
    else
        prepare_strided_right(product, panel, &call);
    call.accumulates = product->step;
    call.sums_row = code_int(code, plan->shape.width);
    call.sums = scratch_at(product->kernel, plan->sums_offset);
    if (!plan->has_one_chunk)
        call.sums = code_step(code, plan->shape.dtype, call.sums,
                              int_sub(code, panel, product->group.begin),
                              code_int(code, block_rows(plan) * plan->shape.width));
    LLVMValueRef first_row =
        loop_tiles(code, &product->micro, &walk->tiling, walk_tiles(walk, panel), walk->rows.begin,
                   plan->has_one_chunk, &call);
    if (plan->left == LEFT_IN_PLACE && plan->is_left_dense &&
        !is_at_most(plan->rows, plan->shape.rows))
        expect_next_rows(product, panel, &call);
    if (!is_at_most(plan->rows, STREAMING_ROWS)) {
        branch_begin(code, product->is_last_chunk);
        expect_tile(&product->outlet, first_row, call.rows, own_panel);
        branch_end(code);
    }
    multiply_tile(product, call);
    branch_begin(code, product->is_last_chunk);
    finish_tile(&product->outlet, call.sums, first_row, call.rows, own_panel);
    branch_end(code);
    loop_end(code);
}

/* With no depth there is still one chunk, which makes the sums zero. */
static void multiply_group(Product *product) {
    Code *code = product->code;
    const MatmulPlan *plan = &product->plan;
    product->step = code_int(code, 0);
    product->steps = product->depth;
    if (!plan->has_one_chunk) {
        LLVMValueRef end = code_max(code, product->depth, code_int(code, 1));
        product->step = loop_begin(code, code_int(code, 0), end, plan->chunk);
        product->steps = code_min(code, int_sub(code, product->depth, product->step),
                                  code_int(code, plan->chunk));
    }
    product->is_last_chunk =
        int_equal(code, int_add(code, product->step, product->steps), product->depth);
    MicroCall call = prepare_left(product);
    multiply_panel(product, loop_begin(code, product->group.begin, product->group.end, 1), call);
    loop_end(code);
    if (!plan->has_one_chunk)
        loop_end(code);
}

static void multiply_batch(Product *product) {
    Kernel *kernel = product->kernel;
    Code *code = product->code;
    Walk *walk = &product->walk;
    batch_set(kernel, &product->batch, walk->batch);
    product->right_data = operand_in_batch(kernel, &product->right, &product->batch);
    if (product->plan.left != LEFT_WINDOWS)
        product->left_data = operand_in_batch(kernel, &product->left, &product->batch);
    walk_blocks(walk);
    if (product->plan.left == LEFT_WINDOWS)
        list_block(product);
    int64_t group = product->plan.group;
    product->group.begin = loop_begin(code, walk->panels.begin, walk->panels.end, group);
    product->group.end =
        code_min(code, int_offset(code, product->group.begin, group), walk->panels.end);
    multiply_group(product);
    loop_end(code);
    loop_end(code);
}

void emit_matmul(Kernel *kernel, const Node *contraction) {
    Code *code = kernel->code;
    Product product = {kernel, code, .plan = plan_matmul(kernel->arena, contraction, code->target),
                       .contraction = contraction};
    const MatmulPlan *plan = &product.plan;
    product.micro = choose_micro(plan);
    product.batch = batch_of(kernel, plan->batch);
    if (plan->groups > 1)
        product.group_induction = kernel_induction(kernel, size_constant(plan->groups));
    product.outlet = create_outlet(&product, contraction);
    product.depth = kernel_size(kernel, plan->depth);
    if (plan->left == LEFT_WINDOWS)
        clear_elements(code, plan->shape.dtype, scratch_at(kernel, plan->left_offset),
                       code_int(code, plan->groups * plan->run));
    else
        product.left = operand_of(kernel, contraction->inputs[0]);
    product.right = operand_of(kernel, contraction->inputs[1]);
    if (contraction->input_count > 2)
        product.scales = operand_of(kernel, contraction->inputs[2]);
    product.walk = walk_create(kernel, plan->rows, plan->columns, plan->shape, plan->block_tiles);
    if (plan->groups > 1)
        product.walk.panel_count = int_scale(code, product.walk.panel_count, plan->groups);
    Size batch_count = size_product(kernel->arena, plan->batch.items, plan->batch.count);
    if (size_is(batch_count, 1) && plan->right == RIGHT_PACKED)
        walk_prefer_rows(&product.walk, kernel, plan->rows, plan->shape.rows, FEWEST_OWN_ROWS,
                         &product.micro);
    walk_batches(&product.walk, kernel, kernel_size(kernel, batch_count));
    multiply_batch(&product);
    loop_end(code);
}
