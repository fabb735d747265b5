/* Depthwise convolution, alone or behind the pointwise one that widens its input. Groups of a few
 * channels go the same way, with a shuffle for each member.
 *
 * A task goes down a strip of the image for one panel of channels. The input lines that an output
 * line needs are kept in a ring in scratch, padded at both ends, so the arithmetic tests no bounds.
 * Lines enter the ring as copies, or straight from the pointwise matmul: the widened image, the
 * largest tensor in most mobile networks, is then never written. Bytes become whole
 * numbers in f32 as they enter. */
#include "codegen/builder/stage.h"
#include "codegen/tile/epilogue.h"
#include "codegen/tile/window.h"
#include "optimize/tiling/depthwise_plan.h"
#include "optimize/tiling/dot.h"
#include "optimize/tiling/matmul_plan.h"

enum {
    FEWEST_STRIP_LINES = 5, /* each strip fills the ring afresh */
    UNROLLED_TAPS = 16,     /* times members */
};

/* Gives every lane of a group the value of one of its members. */
static LLVMValueRef spread_member(Code *code, const DepthwiseLine *line, LLVMValueRef vector,
                                  int member) {
    if (line->members == 1)
        return vector;
    int *picks = NEW_ARRAY(code->arena, int, line->shape.lanes);
    for (int lane = 0; lane < line->shape.lanes; lane++)
        picks[lane] = lane / line->members * line->members + member;
    return lanes_shuffle(code, vector, vector, picks, line->shape.lanes);
}

static void add_member_taps(Code *code, const DepthwiseLine *line, const LLVMValueRef *sums,
                            LLVMValueRef pixels, LLVMValueRef weights, int member, int64_t taps) {
    DType dtype = line->shape.dtype;
    Lanes lanes = {line->shape.lanes, NULL};
    int64_t reach = (line->pixels - 1) * line->step + (taps - 1) * line->dilation + 1;
    LLVMValueRef *loaded = NEW_ARRAY(code->arena, LLVMValueRef, reach);
    for (int64_t tap = 0; tap < taps; tap++) {
        LLVMValueRef weight = load_lanes(
            code, dtype,
            code_advance(code, dtype, weights, (tap * line->members + member) * line->shape.width),
            lanes);
        for (int i = 0; i < line->pixels; i++) {
            int64_t x = i * line->step + tap * line->dilation;
            if (!loaded[x])
                loaded[x] = spread_member(
                    code, line,
                    load_lanes(code, dtype,
                               code_advance(code, dtype, pixels, x * line->shape.width), lanes),
                    member);
            accumulate_product(code, sums[i], loaded[x], weight);
        }
    }
}

static void add_taps(Code *code, const DepthwiseLine *line, const LLVMValueRef *sums,
                     LLVMValueRef pixels, LLVMValueRef weights, LLVMValueRef first, int64_t taps) {
    TileShape shape = line->shape;
    pixels =
        code_step(code, shape.dtype, pixels, first, code_int(code, line->dilation * shape.width));
    weights =
        code_step(code, shape.dtype, weights, first, code_int(code, line->members * shape.width));
    for (int member = 0; member < line->members; member++)
        add_member_taps(code, line, sums, pixels, weights, member, taps);
}

/* A long filter is a loop over segments, and then what is left. */
static void add_line_of_taps(Code *code, const DepthwiseLine *line, const LLVMValueRef *sums,
                             LLVMValueRef pixels, LLVMValueRef weights) {
    int64_t segment = clamp(UNROLLED_TAPS / line->members, 4, UNROLLED_TAPS);
    int64_t looped = line->taps > 2 * segment ? (line->taps - 1) / segment * segment : 0;
    if (looped) {
        add_taps(code, line, sums, pixels, weights,
                 loop_begin(code, code_int(code, 0), code_int(code, looped), segment), segment);
        loop_end(code);
    }
    add_taps(code, line, sums, pixels, weights, code_int(code, looped), line->taps - looped);
}

/* (a table of input lines, their count, weights, sums, the first output pixel, columns). It
 * computes one whole group of pixels, in whole vectors. */
static void emit_line(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const DepthwiseLine *line = variant;
    TileShape shape = line->shape;
    LLVMValueRef column = loop_begin(code, code_int(code, 0), parameters[5], shape.lanes);
    LLVMValueRef sums[MOST_PIXELS];
    for (int i = 0; i < line->pixels; i++)
        sums[i] = local_create(code, lanes_constant(code, shape.dtype, 0, shape.lanes));
    LLVMValueRef offset =
        int_add(code, int_scale(code, parameters[4], line->step * shape.width), column);
    LLVMValueRef tap = loop_count(code, parameters[1]);
    LLVMValueRef pixels =
        code_element(code, shape.dtype, table_get(code, parameters[0], tap), offset);
    LLVMValueRef weights =
        int_add(code, int_scale(code, tap, line->taps * line->members * shape.width), column);
    add_line_of_taps(code, line, sums, pixels,
                     code_element(code, shape.dtype, parameters[2], weights));
    loop_end(code);
    LLVMValueRef to = code_element(code, shape.dtype, parameters[3], column);
    for (int i = 0; i < line->pixels; i++)
        store_lanes(code, shape.dtype, code_advance(code, shape.dtype, to, i * shape.width),
                    (Lanes){shape.lanes, NULL}, local_get(code, sums[i]));
    loop_end(code);
}

typedef struct {
    Kernel *kernel;
    Code *code;
    const Node *contraction;
    DepthwisePlan plan;
    Image image;
    Operand weights;
    Operand pointwise;
    TileEpilogue epilogue;
    TileEpilogue widened; /* only its induction variables and its index */
    Walk walk;
    LLVMValueRef panel;
    LLVMValueRef columns;
    LLVMValueRef filters;       /* of the panel */
    LLVMValueRef zero;          /* of an image of bytes; or NULL */
    LLVMValueRef reads_padding; /* the lines above and below the image */
} Depthwise;

/* Lines are numbered from the top of the padding. */
static LLVMValueRef ring_line(const Depthwise *depthwise, LLVMValueRef line) {
    Code *code = depthwise->code;
    const DepthwisePlan *plan = &depthwise->plan;
    LLVMValueRef slot = int_peel(code, &line, code_int(code, plan->ring_lines));
    return code_step(code, plan->line.shape.dtype, scratch_at(depthwise->kernel, plan->ring_offset),
                     slot, kernel_size(depthwise->kernel, plan->ring_stride));
}

static LLVMValueRef input_line(const Depthwise *depthwise, LLVMValueRef y) {
    Kernel *kernel = depthwise->kernel;
    const Image *image = &depthwise->image;
    LLVMValueRef from = code_step(kernel->code, image->dtype, image->data, depthwise->walk.batch,
                                  kernel_size(kernel, image->strides[0]));
    return code_step(kernel->code, image->dtype, from, y, kernel_size(kernel, image->strides[1]));
}

/* Rows of bytes, less `zero` unless that is NULL, as rows of a panel. */
static void widen_rows(const Depthwise *depthwise, DType dtype, Matrix source, LLVMValueRef zero,
                       LLVMValueRef to) {
    Code *code = depthwise->code;
    TileShape shape = depthwise->plan.line.shape;
    Size channels = depthwise->epilogue.columns;
    VectorLoop part =
        vector_loop(code, source.columns, shape.lanes, is_ragged(channels, shape.lanes));
    part.wide = shape.width & -shape.width;
    part.is_all_wide = !is_ragged(channels, part.wide);
    while (vector_loop_next(&part)) {
        LLVMValueRef row = loop_count(code, source.rows);
        LLVMValueRef from = code_step(code, dtype, source.data, row, source.row_stride);
        LLVMValueRef bytes =
            load_lanes(code, dtype, code_element(code, dtype, from, part.first), part.lanes);
        LLVMValueRef whole = emit_cast(code, dtype, shape.dtype, bytes);
        if (zero)
            whole = emit_binary(code, PRIM_sub, shape.dtype, whole, zero);
        LLVMValueRef offset = int_add(code, int_scale(code, row, shape.width), part.first);
        store_lanes(code, shape.dtype, code_element(code, shape.dtype, to, offset),
                    (Lanes){part.lanes.count, NULL}, whole);
        loop_end(code);
    }
}

static LLVMValueRef panel_filters(const Depthwise *depthwise) {
    Code *code = depthwise->code;
    const DepthwiseLine *line = &depthwise->plan.line;
    DType dtype = depthwise->weights.dtype;
    int64_t rows = depthwise->image.taps[0].constant * line->taps * line->members;
    LLVMValueRef stored = code_step(code, dtype, depthwise->weights.data, depthwise->panel,
                                    code_int(code, rows * line->shape.width));
    if (dtype == line->shape.dtype)
        return stored;
    LLVMValueRef widened = scratch_at(depthwise->kernel, depthwise->plan.weights_offset);
    Matrix source = {stored, code_int(code, rows), depthwise->columns,
                     .row_stride = code_int(code, line->shape.width)};
    widen_rows(depthwise, dtype, source, NULL, widened);
    return widened;
}

/* In a low image the lines of padding are much of each window. They add nothing, and are skipped,
 * unless a weight is not finite. */
static LLVMValueRef needs_padding(const Depthwise *depthwise) {
    Code *code = depthwise->code;
    const DepthwiseLine *line = &depthwise->plan.line;
    TileShape shape = line->shape;
    if (!is_axis_padded(depthwise->contraction, 0) || depthwise->weights.dtype != shape.dtype)
        return LLVMConstNull(code->i1);
    int64_t count = depthwise->image.taps[0].constant * line->taps * line->members * shape.width;
    LLVMValueRef zeros = lanes_constant(code, shape.dtype, 0, shape.width);
    LLVMValueRef sum = local_create(code, zeros);
    LLVMValueRef address =
        code_element(code, shape.dtype, depthwise->filters,
                     loop_begin(code, code_int(code, 0), code_int(code, count), shape.width));
    accumulate_product(code, sum, zeros,
                       load_lanes(code, shape.dtype, address, (Lanes){shape.width, NULL}));
    loop_end(code);
    LLVMValueRef is_nan =
        LLVMBuildFCmp(code->builder, LLVMRealUNO, local_get(code, sum), zeros, "");
    return code_intrinsic(code, "llvm.vector.reduce.or", (LLVMTypeRef[]){LLVMTypeOf(is_nan)}, 1,
                          &is_nan, 1);
}

static void copy_line(const Depthwise *depthwise, LLVMValueRef from, LLVMValueRef to) {
    Kernel *kernel = depthwise->kernel;
    Code *code = depthwise->code;
    const Image *image = &depthwise->image;
    TileShape shape = depthwise->plan.line.shape;
    Matrix source = {.rows = kernel_size(kernel, image->sizes[2]),
                     .columns = depthwise->columns,
                     .row_stride = kernel_size(kernel, image->strides[2]),
                     .column_stride = kernel_size(kernel, image->strides[3])};
    source.data = code_step(code, image->dtype, from,
                            int_scale(code, depthwise->panel, shape.width), source.column_stride);
    if (image->dtype != shape.dtype) {
        widen_rows(depthwise, image->dtype, source, depthwise->zero, to);
        return;
    }
    Density density = size_is(image->strides[3], 1) ? DENSE_IN_ROWS : DENSE_NOWHERE;
    stage_matrix(code, shape.dtype, shape.lanes, density, source, to, shape.width);
}

/* Runs the block on a tile of the pointwise matmul, into the ring. */
static void activate_tile(const Depthwise *depthwise, const MicrokernelCall *call,
                          LLVMValueRef first_row, LLVMValueRef to) {
    Kernel *kernel = depthwise->kernel;
    Code *code = depthwise->code;
    const TileEpilogue *widened = &depthwise->widened;
    const Block *block = depthwise->contraction->blocks[0];
    TileShape shape = widened->shape;
    LLVMValueRef first_column = int_scale(code, depthwise->panel, shape.width);
    LLVMValueRef skipped = int_add(code, int_scale(code, first_row, shape.width), first_column);
    Size strides[] = {size_constant(0), size_constant(0), size_constant(shape.width),
                      size_constant(1)};
    kernel_place(kernel, block->parameters[0],
                 code_step(code, shape.dtype, call->sums, skipped, code_int(code, -1)), strides);
    for (VectorLoop part = loop_over_columns(widened, depthwise->panel, block->first);
         vector_loop_next(&part);) {
        Lanes all = {part.lanes.count, NULL};
        kernel_set_lanes(kernel, widened->column, int_add(code, first_column, part.first),
                         part.lanes, shape.width % all.count == 0);
        LLVMValueRef x = loop_begin(code, first_row, int_add(code, first_row, call->rows), 1);
        kernel_set(kernel, widened->row, x);
        LLVMValueRef value = kernel_evaluate(kernel, block->end->inputs[0], widened->index);
        LLVMValueRef offset = int_add(code, int_scale(code, x, shape.width), part.first);
        store_lanes(code, shape.dtype, code_element(code, shape.dtype, to, offset), all,
                    code_splat(code, value, all.count));
        loop_end(code);
    }
}

static void expand_line(const Depthwise *depthwise, LLVMValueRef from, LLVMValueRef to) {
    Kernel *kernel = depthwise->kernel;
    Code *code = depthwise->code;
    const Image *image = &depthwise->image;
    Encoding encoding = (Encoding)node_int(depthwise->contraction, ATTR_encoding);
    LLVMValueRef terms = code_int(code, encoding_info(encoding)->terms);
    TileShape shape =
        fit_dot(code->target, dot_for_encoding(code->target, encoding), depthwise->plan.line.shape);
    shape.dtype = depthwise->contraction->blocks[0]->parameters[0]->type->dtype;
    Microkernel micro = microkernel_for(shape, image->sizes[2], depthwise->epilogue.columns);
    micro.format.encoding = micro.tail.encoding = encoding;
    micro.left = size_is(image->strides[3], 1) ? ROWS_DENSE : ROWS_STRIDED;
    LLVMValueRef depth = int_div(code, kernel_size(kernel, image->sizes[3]), terms);
    MicrokernelCall call = {
        .left = from,
        .left_row = LLVMBuildSDiv(code->builder, kernel_size(kernel, image->strides[2]), terms, ""),
        .left_step = kernel_size(kernel, image->strides[3]),
        .right = {.depth = depth, .columns = depthwise->columns},
        .sums = scratch_at(kernel, depthwise->plan.sums_offset),
        .sums_row = code_int(code, shape.width)};
    call.right.data =
        code_step(code, depthwise->pointwise.dtype, depthwise->pointwise.data, depthwise->panel,
                  int_scale(code, kernel_size(kernel, image->sizes[3]), shape.width));
    Tiling tiling = tiling_of(code, kernel_size(kernel, image->sizes[2]), shape.rows);
    Span tiles = {code_int(code, 0), tiling.count};
    LLVMValueRef first_row = loop_tiles(code, &micro, &tiling, tiles, tiles.begin, true, &call);
    call_microkernel(code, &micro, call);
    activate_tile(depthwise, &call, first_row, to);
    loop_end(code);
}

static void fill_line(const Depthwise *depthwise, LLVMValueRef line) {
    Kernel *kernel = depthwise->kernel;
    Code *code = depthwise->code;
    const Image *image = &depthwise->image;
    LLVMValueRef slot = ring_line(depthwise, line);
    LLVMValueRef y = int_sub(code, line, kernel_size(kernel, image->low[0]));
    branch_begin(code, int_within(code, y, kernel_size(kernel, image->sizes[1])));
    LLVMValueRef from = input_line(depthwise, y);
    TileShape shape = depthwise->plan.line.shape;
    LLVMValueRef to = code_step(code, shape.dtype, slot, kernel_size(kernel, image->low[1]),
                                code_int(code, shape.width));
    if (depthwise->plan.expands) {
        kernel_set(kernel, depthwise->widened.index.axes[0], depthwise->walk.batch);
        kernel_set(kernel, depthwise->widened.index.axes[1], y);
        expand_line(depthwise, from, to);
    } else {
        copy_line(depthwise, from, to);
    }
    branch_else(code);
    branch_begin(code, depthwise->reads_padding);
    clear_elements(code, shape.dtype, slot, kernel_size(kernel, depthwise->plan.ring_stride));
    branch_end(code);
    branch_end(code);
}

/* Prefetches what a group of pixels, from `x`, will need of the lines that next enter the ring. */
static void prefetch_pixels(const Depthwise *depthwise, LLVMValueRef top, LLVMValueRef x) {
    Kernel *kernel = depthwise->kernel;
    Code *code = depthwise->code;
    const Image *image = &depthwise->image;
    const DepthwisePlan *plan = &depthwise->plan;
    int64_t size = (int64_t)dtype_size(image->dtype);
    int64_t channels = image->sizes[3].constant;
    int64_t bytes =
        size *
        clamp(channels, 1, plan->expands ? 3 * CACHE_LINE_BYTES / size : plan->line.shape.width);
    LLVMValueRef stride = int_scale(code, kernel_size(kernel, image->strides[2]), size);
    LLVMValueRef next =
        int_sub(code, int_offset(code, top, plan->ring_lines), kernel_size(kernel, image->low[0]));
    LLVMValueRef y = loop_begin(code, next, int_offset(code, next, image->steps[0].constant), 1);
    LLVMValueRef first = code_step(code, DTYPE_U8, input_line(depthwise, y),
                                   int_scale(code, x, plan->line.step), stride);
    if (!plan->expands)
        first = code_step(code, image->dtype, first, depthwise->panel,
                          code_int(code, plan->line.shape.width));
    prefetch_rows(code, first, code_int(code, plan->line.pixels * plan->line.step), stride, bytes);
    loop_end(code);
}

/* How many lines of taps, from the padded line `top`, lie above that line of the image. */
static LLVMValueRef taps_above(const Depthwise *depthwise, LLVMValueRef top, Size line) {
    Kernel *kernel = depthwise->kernel;
    Code *code = depthwise->code;
    const Image *image = &depthwise->image;
    LLVMValueRef padded = kernel_size(kernel, size_add(kernel->arena, line, image->low[0]));
    LLVMValueRef distance = int_max(code, int_sub(code, padded, top), code_int(code, 0));
    return int_min(code, int_ceildiv(code, distance, kernel_size(kernel, image->dilations[0])),
                   kernel_size(kernel, image->taps[0]));
}

static Span lines_of_taps(const Depthwise *depthwise, LLVMValueRef top) {
    Code *code = depthwise->code;
    const Image *image = &depthwise->image;
    Span all = {code_int(code, 0), code_int(code, image->taps[0].constant)};
    if (!is_axis_padded(depthwise->contraction, 0))
        return all;
    LLVMValueRef begin = taps_above(depthwise, top, size_constant(0));
    LLVMValueRef end = taps_above(depthwise, top, image->sizes[1]);
    return (Span){code_select(code, depthwise->reads_padding, all.begin, begin),
                  code_select(code, depthwise->reads_padding, all.end, end)};
}

static void convolve_line(const Depthwise *depthwise, LLVMValueRef top) {
    Code *code = depthwise->code;
    const Image *image = &depthwise->image;
    const DepthwiseLine *line = &depthwise->plan.line;
    LLVMValueRef table = table_create(code, image->taps[0].constant);
    Span taps = lines_of_taps(depthwise, top);
    LLVMValueRef filters =
        code_step(code, line->shape.dtype, depthwise->filters, taps.begin,
                  code_int(code, line->taps * line->members * line->shape.width));
    LLVMValueRef tap = loop_begin(code, taps.begin, taps.end, 1);
    LLVMValueRef source = int_add(code, top, int_scale(code, tap, image->dilations[0].constant));
    table_set(code, table, int_sub(code, tap, taps.begin), ring_line(depthwise, source));
    loop_end(code);
    LLVMValueRef sums = scratch_at(depthwise->kernel, depthwise->plan.sums_offset);
    LLVMValueRef end = kernel_size(depthwise->kernel, image->result_sizes[2]);
    LLVMValueRef x = loop_begin(code, code_int(code, 0), end, line->pixels);
    LLVMValueRef pixels = int_min(code, int_sub(code, end, x), code_int(code, line->pixels));
    if (dtype_size(image->dtype) > 1) { /* bytes are too few to be worth it */
        prefetch_epilogue(&depthwise->epilogue, x, pixels, depthwise->panel);
        prefetch_pixels(depthwise, top, x);
    }
    const char *name = arena_format(
        code->arena, "depthwise_%dx%dx%d%s_taps%lld_step%lld_dilation%lld_of%d", line->pixels,
        line->shape.vectors, line->shape.lanes, dtype_name(line->shape.dtype),
        (long long)line->taps, (long long)line->step, (long long)line->dilation, line->members);
    call_routine(code, NULL, name, emit_line, line,
                 ARGUMENTS(table, int_sub(code, taps.end, taps.begin), filters, sums, x,
                           depthwise->columns));
    emit_epilogue(&depthwise->epilogue, sums, x, pixels, depthwise->panel);
    loop_end(code);
}

static void convolve_strip(const Depthwise *depthwise, Span lines) {
    Kernel *kernel = depthwise->kernel;
    Code *code = depthwise->code;
    const DepthwisePlan *plan = &depthwise->plan;
    int64_t step = depthwise->image.steps[0].constant;
    LLVMValueRef y = loop_begin(code, lines.begin, lines.end, 1);
    LLVMValueRef top = int_scale(code, y, step);
    LLVMValueRef kept = code_select(code, int_equal(code, y, lines.begin), code_int(code, 0),
                                    code_int(code, clamp(plan->ring_lines - step, 0, INT64_MAX)));
    fill_line(depthwise, loop_begin(code, int_add(code, top, kept),
                                    int_offset(code, top, plan->ring_lines), 1));
    loop_end(code);
    kernel_set(kernel, depthwise->epilogue.index.axes[1], y);
    convolve_line(depthwise, top);
    loop_end(code);
}

/* A tile of the walk is one output line, and a block is a strip: one for each task, if the image is
 * tall enough, since the kernels before and after share out their work by pixels too. */
static Walk walk_strips(Kernel *kernel, const Type *result, TileShape shape) {
    Code *code = kernel->code;
    shape.rows = 1;
    Walk walk = walk_create(kernel, result->sizes[1], result->sizes[3], shape, 1);
    LLVMValueRef most = int_div(code, walk.tiling.count, code_int(code, FEWEST_STRIP_LINES));
    LLVMValueRef wanted =
        int_ceildiv(code, kernel->task_count, kernel_size(kernel, result->sizes[0]));
    LLVMValueRef strips = int_max(code, int_min(code, wanted, most), code_int(code, 1));
    walk.block_tiles = int_ceildiv(code, walk.tiling.count, strips);
    return walk;
}

void emit_depthwise(Kernel *kernel, const Node *contraction) {
    Code *code = kernel->code;
    const Type *result = contraction->outputs[0]->type;
    Depthwise depthwise = {kernel,
                           code,
                           contraction,
                           .plan = plan_depthwise(kernel->arena, contraction, code->target),
                           .image = image_of(kernel, contraction),
                           .weights = operand_of(kernel, contraction->inputs[1])};
    const DepthwisePlan *plan = &depthwise.plan;
    TileShape shape = plan->line.shape;
    depthwise.epilogue = image_epilogue(kernel, contraction, result, shape);
    if (plan->expands) {
        depthwise.pointwise = operand_of(kernel, contraction->inputs[2]);
        depthwise.widened =
            image_epilogue(kernel, contraction, contraction->blocks[0]->parameters[0]->type, shape);
        forward_extras(kernel, contraction);
    } else if (contraction->input_count > 2) {
        depthwise.zero = kernel_evaluate(kernel, contraction->inputs[2], (Index){0});
    }
    clear_elements(code, shape.dtype, scratch_at(kernel, plan->ring_offset),
                   int_scale(code, kernel_size(kernel, plan->ring_stride), plan->ring_lines));

    Walk *walk = &depthwise.walk;
    *walk = walk_strips(kernel, result, shape);
    walk_batches(walk, kernel, kernel_size(kernel, result->sizes[0]));
    kernel_set(kernel, depthwise.epilogue.index.axes[0], walk->batch);
    walk_blocks(walk);
    depthwise.panel = loop_begin(code, walk->panels.begin, walk->panels.end, 1);
    depthwise.columns = panel_columns(kernel, result->sizes[3], shape.width, depthwise.panel);
    depthwise.filters = panel_filters(&depthwise);
    depthwise.reads_padding = needs_padding(&depthwise);
    convolve_strip(&depthwise, walk_tiles(walk, depthwise.panel));
    loop_end(code);
    loop_end(code);
    loop_end(code);
}
