/* Convolution by Winograd's method.
 *
 * The image is cut into patches, which are the rows of one matmul for each point of the transform.
 * A task transforms a block of patches into scratch, multiplies every point by one panel of the
 * transformed weights, and transforms the sums back just before the epilogue. Neither transformed
 * tensor ever exists whole. A patch that fails its check (see patch.h) is convolved directly.
 *
 * Under a dilation, a patch's pixels lie that far apart, and so many patches are interleaved. */
#include "codegen/tile/epilogue.h"
#include "codegen/tile/patch.h"
#include "codegen/tile/window.h"
#include "optimize/tiling/winograd_plan.h"

enum { MAX_POINTS = MAX_WINOGRAD_POINTS, FEWEST_OWN_PATCHES = 20, MOST_LINES_AHEAD = 64 };

/* Starts from a term that needs no multiplication, if there is one. */
static LLVMValueRef combine(Code *code, const double *factors, const LLVMValueRef *terms,
                            int count) {
    int start = -1;
    for (int i = 0; i < count; i++) {
        if (factors[i] == 1)
            start = i;
    }
    LLVMValueRef sum = start < 0 ? NULL : terms[start];
    for (int i = 0; i < count; i++) {
        if (i == start || factors[i] == 0)
            continue;
        LLVMValueRef factor = LLVMConstReal(LLVMTypeOf(terms[i]), factors[i]);
        if (!sum)
            sum = LLVMBuildFMul(code->builder, factor, terms[i], "");
        else if (factors[i] == 1 || factors[i] == -1)
            sum = LLVMBuildBinOp(code->builder, factors[i] > 0 ? LLVMFAdd : LLVMFSub, sum, terms[i],
                                 "");
        else
            sum = emit_multiply_add(code, factor, terms[i], sum);
    }
    return sum;
}

/* Two points of opposite sign share the sum of the even pixels, and that of the odd ones. */
static void transform_pixels(Code *code, WinogradAxis axis, const LLVMValueRef *pixels,
                             LLVMValueRef *points) {
    WinogradMatrices matrices = winograd_matrices(axis);
    int last = axis.points - 1;
    points[0] = combine(code, matrices.input[0], pixels, axis.points);
    for (int point = 1; point < last; point += 2) {
        double halves[2][MAX_POINTS] = {0};
        for (int i = 0; i < axis.points; i++)
            halves[i % 2][i] = matrices.input[point][i];
        LLVMValueRef even = combine(code, halves[0], pixels, axis.points);
        LLVMValueRef odd = combine(code, halves[1], pixels, axis.points);
        points[point] = LLVMBuildFAdd(code->builder, even, odd, "");
        points[point + 1] = LLVMBuildFSub(code->builder, even, odd, "");
    }
    points[last] = combine(code, matrices.input[last], pixels, axis.points);
}

/* Even outputs need only the sum of two such points, and odd ones their difference. */
static void transform_sums(Code *code, WinogradAxis axis, const LLVMValueRef *sums,
                           LLVMValueRef *outputs) {
    WinogradMatrices matrices = winograd_matrices(axis);
    int last = axis.points - 1;
    LLVMValueRef paired[MAX_POINTS] = {sums[0]};
    paired[last] = sums[last];
    for (int point = 1; point < last; point += 2) {
        paired[point] = LLVMBuildFAdd(code->builder, sums[point], sums[point + 1], "");
        paired[point + 1] = LLVMBuildFSub(code->builder, sums[point], sums[point + 1], "");
    }
    for (int i = 0; i < axis.outputs; i++) {
        double *factors = matrices.output[i];
        for (int point = 1; point < last; point += 2) {
            factors[point + i % 2] = factors[point];
            factors[point + 1 - i % 2] = 0;
        }
        outputs[i] = combine(code, factors, paired, axis.points);
    }
}

/* (a table with the address of each pixel, the first point's row, the stride of points, channels),
 * for one segment. */
static void emit_input_transform(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const Transform *transform = variant;
    WinogradAxis down = transform->axes[0];
    WinogradAxis across = transform->axes[1];
    DType dtype = transform->dtype;
    for (VectorLoop part = vector_loop(code, parameters[3], transform->lanes, transform->is_ragged);
         vector_loop_next(&part);) {
        LLVMValueRef halfway[MAX_POINTS][MAX_POINTS] = {0};
        LLVMValueRef points[MAX_POINTS] = {0};
        for (int x = 0; x < across.points; x++) {
            LLVMValueRef pixels[MAX_POINTS] = {0};
            for (int y = 0; y < down.points; y++) {
                LLVMValueRef pixel =
                    table_get(code, parameters[0], code_int(code, y * across.pixels + x));
                pixel = code_element(code, dtype, pixel, part.first);
                pixels[y] = load_lanes(code, dtype, pixel, part.lanes);
            }
            transform_pixels(code, down, pixels, points);
            for (int y = 0; y < down.points; y++)
                halfway[y][x] = points[y];
        }
        LLVMValueRef to = code_element(code, dtype, parameters[1], part.first);
        for (int y = 0; y < down.points; y++) {
            transform_pixels(code, across, halfway[y], points);
            for (int x = 0; x < across.points; x++) {
                store_lanes(code, dtype, to, (Lanes){transform->lanes, NULL}, points[x]);
                to = code_element(code, dtype, to, parameters[2]);
            }
        }
    }
}

/* (the first point's sums, the stride of points, the patch, the stride of its pixels, columns) */
static void emit_output_transform(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const Transform *transform = variant;
    WinogradAxis down = transform->axes[0];
    WinogradAxis across = transform->axes[1];
    DType dtype = transform->dtype;
    Lanes lanes = {transform->lanes, NULL};
    LLVMValueRef first = loop_begin(code, code_int(code, 0), parameters[4], lanes.count);
    LLVMValueRef from = code_element(code, dtype, parameters[0], first);
    LLVMValueRef halfway[MAX_WINOGRAD_OUTPUTS][MAX_POINTS] = {0};
    LLVMValueRef outputs[MAX_WINOGRAD_OUTPUTS] = {0};
    for (int y = 0; y < down.points; y++) {
        LLVMValueRef sums[MAX_POINTS] = {0};
        for (int x = 0; x < across.points; x++) {
            sums[x] = load_lanes(code, dtype, from, lanes);
            from = code_element(code, dtype, from, parameters[1]);
        }
        transform_sums(code, across, sums, outputs);
        for (int x = 0; x < across.outputs; x++)
            halfway[x][y] = outputs[x];
    }
    LLVMValueRef to = code_element(code, dtype, parameters[2], first);
    for (int x = 0; x < across.outputs; x++) {
        transform_sums(code, down, halfway[x], outputs);
        for (int y = 0; y < down.outputs; y++) {
            LLVMValueRef pixel = code_int(code, y * across.outputs + x);
            store_lanes(code, dtype, code_step(code, dtype, to, pixel, parameters[3]), lanes,
                        outputs[y]);
        }
    }
    loop_end(code);
}

typedef struct {
    Kernel *kernel;
    Code *code;
    WinogradPlan plan;
    Image image;
    Operand weights;
    Operand filters;
    Operand scales; /* of the plain filters, if they have any */
    Operand gains;
    Microkernel micro;
    Walk walk;
    TileEpilogue epilogue;
    int along; /* the axis of the epilogue's rows */
} Winograd;

/* A patch's image, its first output pixel, and how many of its outputs lie in the result. */
typedef struct {
    LLVMValueRef image;
    LLVMValueRef corner[2];
    LLVMValueRef extents[2];
} Patch;

static Patch locate_patch(const Winograd *winograd, LLVMValueRef row) {
    Kernel *kernel = winograd->kernel;
    Code *code = winograd->code;
    Patch patch = {.image = row};
    for (int axis = 1; axis >= 0; axis--) {
        int outputs = winograd->plan.input.axes[axis].outputs;
        LLVMValueRef dilation = kernel_size(kernel, winograd->image.dilations[axis]);
        LLVMValueRef count = kernel_size(kernel, winograd->plan.patches[axis]);
        LLVMValueRef size = kernel_size(kernel, winograd->image.result_sizes[axis + 1]);
        LLVMValueRef span = int_peel(code, &patch.image, count);
        LLVMValueRef phase = int_peel(code, &span, dilation);
        patch.corner[axis] =
            int_add(code, int_mul(code, span, int_scale(code, dilation, outputs)), phase);
        LLVMValueRef rest = int_ceildiv(code, int_sub(code, size, patch.corner[axis]), dilation);
        patch.extents[axis] = int_min(code, rest, code_int(code, outputs));
    }
    return patch;
}

/* The row's part of a buffer that has so many words for each row of the block. */
static LLVMValueRef words_of_row(const Winograd *winograd, Size offset, LLVMValueRef row,
                                 int words) {
    Code *code = winograd->code;
    return code_step(code, DTYPE_I64, scratch_at(winograd->kernel, offset),
                     int_sub(code, row, winograd->walk.rows.begin), code_int(code, words));
}

static void remember_patch(const Winograd *winograd, LLVMValueRef row, Patch patch) {
    Code *code = winograd->code;
    LLVMValueRef words = words_of_row(winograd, winograd->plan.places_offset, row, PLACE_WORDS);
    store_word(code, words, PLACE_IMAGE, patch.image);
    for (int axis = 0; axis < 2; axis++) {
        store_word(code, words, PLACE_CORNER + axis, patch.corner[axis]);
        store_word(code, words, PLACE_EXTENTS + axis, patch.extents[axis]);
    }
}

static Patch recall_patch(const Winograd *winograd, LLVMValueRef row) {
    Code *code = winograd->code;
    LLVMValueRef words = words_of_row(winograd, winograd->plan.places_offset, row, PLACE_WORDS);
    Patch patch = {.image = load_word(code, words, PLACE_IMAGE)};
    for (int axis = 0; axis < 2; axis++) {
        patch.corner[axis] = load_word(code, words, PLACE_CORNER + axis);
        patch.extents[axis] = load_word(code, words, PLACE_EXTENTS + axis);
    }
    return patch;
}

static PatchInput patch_input(const Winograd *winograd, LLVMValueRef row) {
    const WinogradPlan *plan = &winograd->plan;
    return (PatchInput){words_of_row(winograd, plan->tables_offset, row, pixel_count(&plan->input)),
                        code_int(winograd->code, plan->channels)};
}

static LLVMValueRef passed_before(const Winograd *winograd, LLVMValueRef row) {
    return words_of_row(winograd, winograd->plan.passed_offset, row, 1);
}

/* How many of `count` patches from `row` passed their check. */
static LLVMValueRef count_passed(const Winograd *winograd, LLVMValueRef row, LLVMValueRef count) {
    Code *code = winograd->code;
    LLVMValueRef end = int_add(code, row, count);
    LLVMValueRef before = load_word(code, passed_before(winograd, row), 0);
    return int_sub(code, load_word(code, passed_before(winograd, end), 0), before);
}

static LLVMValueRef any_passed(const Winograd *winograd, LLVMValueRef row, LLVMValueRef count) {
    return LLVMBuildIsNotNull(winograd->code->builder, count_passed(winograd, row, count), "");
}

/* Padding is a pixel of zeros, and so is one that no window reads. */
static void list_pixels(const Winograd *winograd, Patch patch, LLVMValueRef table) {
    Kernel *kernel = winograd->kernel;
    Code *code = winograd->code;
    const Image *image = &winograd->image;
    const Transform *transform = &winograd->plan.input;
    LLVMValueRef address = code_step(code, image->dtype, image->data, patch.image,
                                     kernel_size(kernel, image->strides[0]));
    LLVMValueRef entry = code_int(code, 0);
    for (int axis = 0; axis < 2; axis++)
        patch.corner[axis] =
            int_sub(code, patch.corner[axis], kernel_size(kernel, image->low[axis]));
    LLVMValueRef inside = LLVMConstAllOnes(code->i1);
    for (int axis = 0; axis < 2; axis++) {
        WinogradAxis method = transform->axes[axis];
        int reach = method.outputs + method.taps - 1;
        LLVMValueRef pixel = loop_count(code, code_int(code, method.pixels));
        LLVMValueRef position = int_add(code, patch.corner[axis],
                                        int_scale(code, pixel, image->dilations[axis].constant));
        if (reach < method.pixels)
            inside = int_and(code, inside, int_less(code, pixel, code_int(code, reach)));
        LLVMValueRef here = int_within(code, position, kernel_size(kernel, image->sizes[axis + 1]));
        inside = int_and(code, inside, here);
        address = code_step(code, image->dtype, address, position,
                            kernel_size(kernel, image->strides[axis + 1]));
        entry = int_add(code, int_scale(code, entry, method.pixels), pixel);
    }
    LLVMValueRef zeros = scratch_at(kernel, winograd->plan.zeros_offset);
    table_set(code, table, entry, code_select(code, inside, address, zeros));
    loop_end(code);
    loop_end(code);
}

/* A ragged segment spills into the next, which is written after it. */
static void transform_segments(const Winograd *winograd, PatchInput input, LLVMValueRef to) {
    Code *code = winograd->code;
    const WinogradPlan *plan = &winograd->plan;
    const WinogradAxis *axes = plan->input.axes;
    LLVMValueRef segment = loop_count(code, code_int(code, segment_count(&plan->input)));
    LLVMValueRef down = segment;
    LLVMValueRef across = int_peel(code, &down, code_int(code, axes[1].segments));
    LLVMValueRef first = int_add(code, int_scale(code, down, axes[0].segment_taps * axes[1].pixels),
                                 int_scale(code, across, axes[1].segment_taps));
    call_routine(code, NULL, transform_name(code->arena, "input", &plan->input),
                 emit_input_transform, &plan->input,
                 ARGUMENTS(code_element(code, DTYPE_I64, input.pixels, first),
                           code_step(code, plan->shape.dtype, to, segment, input.channels),
                           code_int(code, plan->left_point), input.channels));
    loop_end(code);
}

static void transform_block(const Winograd *winograd) {
    Code *code = winograd->code;
    const WinogradPlan *plan = &winograd->plan;
    Span rows = winograd->walk.rows;
    LLVMBuildStore(code->builder, code_int(code, 0), passed_before(winograd, rows.begin));
    LLVMValueRef row = loop_begin(code, rows.begin, rows.end, 1);
    Patch patch = locate_patch(winograd, row);
    remember_patch(winograd, row, patch);
    PatchInput input = patch_input(winograd, row);
    list_pixels(winograd, patch, input.pixels);
    check_patch(code, &plan->input, input, winograd->gains.data, patch.extents,
                passed_before(winograd, row));
    LLVMValueRef to =
        code_step(code, plan->shape.dtype, scratch_at(winograd->kernel, plan->left_offset),
                  int_sub(code, row, rows.begin), code_int(code, plan->left_row));
    transform_segments(winograd, input, to);
    loop_end(code);
}

/* With few channels, a block's way from memory takes as long as its arithmetic. So each matmul
 * prefetches its share of the pixels after the block, in the lines that no patch has read yet. */
static void prefetch_next_pixels(const Winograd *winograd, LLVMValueRef position) {
    Kernel *kernel = winograd->kernel;
    Code *code = winograd->code;
    const WinogradPlan *plan = &winograd->plan;
    const Image *image = &winograd->image;
    const WinogradAxis *axes = plan->input.axes;
    int64_t patches = plan->block_tiles * plan->shape.rows + image->dilations[1].constant;
    int64_t bytes = patches * axes[1].outputs * plan->channels * (int64_t)dtype_size(image->dtype);
    int64_t matmuls =
        point_count(&plan->input) * divide_up(plan->columns.constant, plan->shape.width);
    int64_t lines = clamp(divide_up(bytes, matmuls * CACHE_LINE_BYTES), 1, MOST_LINES_AHEAD);
    Patch last = recall_patch(winograd, int_offset(code, winograd->walk.rows.end, -1));
    LLVMValueRef next = code_step(code, image->dtype, image->data, last.image,
                                  kernel_size(kernel, image->strides[0]));
    next = code_step(code, DTYPE_U8, next, position, code_int(code, lines * CACHE_LINE_BYTES));
    LLVMValueRef pixels[] = {loop_count(code, code_int(code, axes[0].outputs)),
                             code_int(code, axes[1].outputs)};
    for (int axis = 0; axis < 2; axis++) {
        LLVMValueRef distance = int_scale(code, int_offset(code, pixels[axis], axes[axis].taps / 2),
                                          image->dilations[axis].constant);
        next = code_step(code, image->dtype, next, int_add(code, last.corner[axis], distance),
                         kernel_size(kernel, image->strides[axis + 1]));
    }
    prefetch_rows(code, next, code_int(code, lines), code_int(code, CACHE_LINE_BYTES), 1);
    loop_end(code);
}

/* And what the epilogue will touch, for every so many patches from `point`. */
static void prefetch_results(const Winograd *winograd, LLVMValueRef point, LLVMValueRef panel) {
    Kernel *kernel = winograd->kernel;
    Code *code = winograd->code;
    Span rows = winograd->walk.rows;
    int along = winograd->along;
    Patch patch = recall_patch(winograd, loop_begin(code, int_add(code, rows.begin, point),
                                                    rows.end, point_count(&winograd->plan.input)));
    kernel_set(kernel, winograd->epilogue.index.axes[0], patch.image);
    LLVMValueRef line = int_scale(code, loop_count(code, patch.extents[1 - along]),
                                  winograd->image.dilations[1 - along].constant);
    kernel_set(kernel, winograd->epilogue.index.axes[2 - along],
               int_add(code, patch.corner[1 - along], line));
    prefetch_epilogue(&winograd->epilogue, patch.corner[along], patch.extents[along], panel);
    loop_end(code);
    loop_end(code);
}

static void multiply_points(const Winograd *winograd, LLVMValueRef panel, LLVMValueRef columns) {
    Kernel *kernel = winograd->kernel;
    Code *code = winograd->code;
    const WinogradPlan *plan = &winograd->plan;
    const Walk *walk = &winograd->walk;
    DType dtype = plan->shape.dtype;
    int points = point_count(&plan->input);
    int64_t chunk = plan->depth * plan->shape.width;
    LLVMValueRef point = loop_count(code, code_int(code, points));
    LLVMValueRef position = int_add(code, int_scale(code, panel, points), point);
    LLVMValueRef next = int_offset(code, position, 1);
    LLVMValueRef has_next = int_less(code, next, int_scale(code, walk->panels.end, points));
    next = code_select(code, has_next, next, code_int(code, 0));
    MicrokernelCall call = {
        .left = code_step(code, dtype, scratch_at(kernel, plan->left_offset), point,
                          code_int(code, plan->left_point)),
        .left_row = code_int(code, plan->left_row),
        .right = {.data = code_step(code, dtype, winograd->weights.data, position,
                                    code_int(code, chunk)),
                  .depth = code_int(code, plan->depth),
                  .columns = columns},
        .sums = code_step(code, dtype, scratch_at(kernel, plan->sums_offset), point,
                          code_int(code, plan->sums_point)),
        .sums_row = code_int(code, plan->shape.width),
        .ahead = code_step(code, dtype, winograd->weights.data, next, code_int(code, chunk)),
        .ahead_step = code_int(code, chunk * (int64_t)dtype_size(dtype))};
    if (plan->prefetches_pixels)
        prefetch_next_pixels(winograd, position);
    if (plan->prefetches_results)
        prefetch_results(winograd, point, panel);
    LLVMValueRef first_row = loop_tiles(code, &winograd->micro, &walk->tiling,
                                        walk_tiles(walk, panel), walk->rows.begin, false, &call);
    branch_begin(code, any_passed(winograd, first_row, call.rows));
    call_microkernel(code, &winograd->micro, call);
    branch_end(code);
    loop_end(code);
    loop_end(code);
}

static void finish_patch(const Winograd *winograd, Patch patch, LLVMValueRef pixels,
                         LLVMValueRef panel) {
    Kernel *kernel = winograd->kernel;
    Code *code = winograd->code;
    const WinogradPlan *plan = &winograd->plan;
    kernel_set(kernel, winograd->epilogue.index.axes[0], patch.image);
    int along = winograd->along;
    int other = 1 - along;
    LLVMValueRef line = loop_count(code, patch.extents[other]);
    kernel_set(kernel, winograd->epilogue.index.axes[1 + other],
               int_add(code, patch.corner[other],
                       int_scale(code, line, winograd->image.dilations[other].constant)));
    LLVMValueRef stride = code_int(code, plan->output.axes[along].outputs * plan->shape.width);
    emit_epilogue(&winograd->epilogue, code_step(code, plan->shape.dtype, pixels, line, stride),
                  patch.corner[along], patch.extents[along], panel);
    loop_end(code);
}

static void decode_filters(const Winograd *winograd, LLVMValueRef panel, LLVMValueRef to) {
    Code *code = winograd->code;
    const WinogradPlan *plan = &winograd->plan;
    PanelFormat format = microkernel_for(plan->shape, plan->rows, plan->columns).format;
    format.encoding = plan->encoding;
    format.run = tap_count(&plan->input) * plan->channels;
    int64_t bytes = format.run / encoding_info(plan->encoding)->steps *
                    encoded_row_bytes(plan->encoding, plan->shape);
    Panel source = {code_step(code, DTYPE_U8, winograd->filters.data, panel, code_int(code, bytes)),
                    .depth = code_int(code, format.run)};
    if (winograd->scales.data)
        source.scales = code_step(code, format.dtype, winograd->scales.data, panel,
                                  code_int(code, 2 * format.width));
    stage_decoded(code, &format, source, to);
}

/* The panel's packed filters. They are there only if one of the rows needs them. */
static LLVMValueRef panel_filters(const Winograd *winograd, LLVMValueRef panel,
                                  LLVMValueRef columns, Span rows) {
    Code *code = winograd->code;
    const WinogradPlan *plan = &winograd->plan;
    int64_t size = tap_count(&plan->input) * plan->channels * plan->shape.width;
    LLVMValueRef filters =
        code_step(code, plan->shape.dtype, winograd->filters.data, panel, code_int(code, size));
    if (!plan->stages_filters && plan->encoding == ENCODING_PLAIN)
        return filters;
    LLVMValueRef staged = scratch_at(winograd->kernel, plan->filters_offset);
    LLVMValueRef count = int_sub(code, rows.end, rows.begin);
    branch_begin(code, int_less(code, count_passed(winograd, rows.begin, count), count));
    if (plan->stages_filters)
        stage_filters(code, &plan->input, plan->shape, filters, code_int(code, plan->channels),
                      columns, staged);
    else
        decode_filters(winograd, panel, staged);
    branch_end(code);
    return staged;
}

static void finish_panel(const Winograd *winograd, LLVMValueRef panel, LLVMValueRef columns) {
    Code *code = winograd->code;
    const WinogradPlan *plan = &winograd->plan;
    const Walk *walk = &winograd->walk;
    Span tiles = walk_tiles(walk, panel);
    LLVMValueRef width = code_int(code, plan->shape.width);
    Span rows = {tile_first_row(code, &walk->tiling, tiles.begin),
                 tile_first_row(code, &walk->tiling, tiles.end)};
    LLVMValueRef filters = panel_filters(winograd, panel, columns, rows);
    LLVMValueRef row = loop_begin(code, rows.begin, rows.end, 1);
    LLVMValueRef sums =
        code_step(code, plan->shape.dtype, scratch_at(winograd->kernel, plan->sums_offset),
                  int_sub(code, row, walk->rows.begin), width);
    LLVMValueRef pixels = scratch_at(winograd->kernel, plan->patch_offset);
    branch_begin(code, any_passed(winograd, row, code_int(code, 1)));
    call_routine(code, NULL, transform_name(code->arena, "output", &plan->output),
                 emit_output_transform, &plan->output,
                 ARGUMENTS(sums, code_int(code, plan->sums_point), pixels, width, columns));
    branch_else(code);
    convolve_patch(code, &plan->output, plan->shape, patch_input(winograd, row), filters, pixels);
    branch_end(code);
    finish_patch(winograd, recall_patch(winograd, row), pixels, panel);
    loop_end(code);
}

void emit_winograd(Kernel *kernel, const Node *contraction) {
    Code *code = kernel->code;
    Winograd winograd = {kernel,
                         code,
                         .plan = plan_winograd(kernel->arena, contraction, code->target),
                         .image = image_of(kernel, contraction),
                         .weights = operand_of(kernel, contraction->inputs[1]),
                         .filters = operand_of(kernel, contraction->inputs[2]),
                         .gains = operand_of(kernel, contraction->inputs[3])};
    if (contraction->input_count > 4)
        winograd.scales = operand_of(kernel, contraction->inputs[4]);
    const WinogradPlan *plan = &winograd.plan;
    winograd.micro = microkernel_for(plan->shape, plan->rows, plan->columns);
    winograd.epilogue =
        image_epilogue(kernel, contraction, contraction->outputs[0]->type, plan->shape);
    winograd.along = plan->output.axes[1].outputs > 1;
    winograd.epilogue.row = winograd.epilogue.index.axes[1 + winograd.along];
    winograd.epilogue.skipped_rows = winograd.image.dilations[winograd.along].constant - 1;
    clear_elements(code, plan->shape.dtype, scratch_at(kernel, plan->zeros_offset),
                   code_int(code, plan->left_row));

    winograd.walk = walk_create(kernel, plan->rows, plan->columns, plan->shape, plan->block_tiles);
    walk_prefer_rows(&winograd.walk, kernel, plan->rows, plan->shape.rows, FEWEST_OWN_PATCHES,
                     &winograd.micro);
    walk_batches(&winograd.walk, kernel, code_int(code, 1));
    walk_blocks(&winograd.walk);
    transform_block(&winograd);
    LLVMValueRef panel = loop_begin(code, winograd.walk.panels.begin, winograd.walk.panels.end, 1);
    LLVMValueRef columns = panel_columns(kernel, plan->columns, plan->shape.width, panel);
    multiply_points(&winograd, panel, columns);
    finish_panel(&winograd, panel, columns);
    loop_end(code);
    loop_end(code);
    loop_end(code);
}
