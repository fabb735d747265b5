/* 3 x 3 convolution by Winograd's method.
 *
 * The image is cut into patches, which are the rows of one matmul for each point of the transform.
 * A task transforms a block of patches into scratch, multiplies every point by one panel of the
 * transformed weights, and transforms the sums back just before the epilogue. Neither transformed
 * tensor ever exists whole. A patch that fails its check (see patch.h) is convolved directly. */
#include "codegen/tile/epilogue.h"
#include "codegen/tile/patch.h"
#include "codegen/tile/window.h"
#include "optimize/tiling/winograd_plan.h"

enum { MAX_POINTS = MAX_WINOGRAD_POINTS, FEWEST_OWN_PATCHES = 20 };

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

/* (a table with the address of each pixel, the first point's row, the stride of points, channels)
 */
static void emit_input_transform(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const Transform *transform = variant;
    const WinogradMatrices *down = transform->axes[0];
    const WinogradMatrices *across = transform->axes[1];
    DType dtype = transform->dtype;
    for (VectorLoop part = vector_loop(code, parameters[3], transform->lanes, transform->is_ragged);
         vector_loop_next(&part);) {
        LLVMValueRef halfway[MAX_POINTS][MAX_POINTS];
        for (int x = 0; x < across->points; x++) {
            LLVMValueRef pixels[MAX_POINTS];
            for (int y = 0; y < down->points; y++) {
                LLVMValueRef pixel =
                    table_get(code, parameters[0], code_int(code, y * across->points + x));
                pixel = code_element(code, dtype, pixel, part.first);
                pixels[y] = load_lanes(code, dtype, pixel, part.lanes);
            }
            for (int y = 0; y < down->points; y++)
                halfway[y][x] = combine(code, down->input[y], pixels, down->points);
        }
        LLVMValueRef to = code_element(code, dtype, parameters[1], part.first);
        for (int point = 0; point < point_count(transform); point++) {
            LLVMValueRef value = combine(code, across->input[point % across->points],
                                         halfway[point / across->points], across->points);
            store_lanes(code, dtype, to, (Lanes){transform->lanes, NULL}, value);
            to = code_element(code, dtype, to, parameters[2]);
        }
    }
}

/* (the first point's sums, the stride of points, the patch, the stride of its pixels, columns) */
static void emit_output_transform(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const Transform *transform = variant;
    const WinogradMatrices *down = transform->axes[0];
    const WinogradMatrices *across = transform->axes[1];
    DType dtype = transform->dtype;
    Lanes lanes = {transform->lanes, NULL};
    LLVMValueRef first = loop_begin(code, code_int(code, 0), parameters[4], lanes.count);
    LLVMValueRef from = code_element(code, dtype, parameters[0], first);
    LLVMValueRef halfway[MAX_WINOGRAD_OUTPUTS][MAX_POINTS];
    for (int y = 0; y < down->points; y++) {
        LLVMValueRef sums[MAX_POINTS];
        for (int x = 0; x < across->points; x++) {
            sums[x] = load_lanes(code, dtype, from, lanes);
            from = code_element(code, dtype, from, parameters[1]);
        }
        for (int x = 0; x < across->outputs; x++)
            halfway[x][y] = combine(code, across->output[x], sums, across->points);
    }
    LLVMValueRef to = code_element(code, dtype, parameters[2], first);
    for (int pixel = 0; pixel < down->outputs * across->outputs; pixel++) {
        LLVMValueRef value = combine(code, down->output[pixel / across->outputs],
                                     halfway[pixel % across->outputs], down->points);
        store_lanes(code, dtype, to, lanes, value);
        to = code_element(code, dtype, to, parameters[3]);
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
    Operand gains;
    Microkernel micro;
    Walk walk;
    TileEpilogue epilogue;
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
        int outputs = winograd->plan.input.axes[axis]->outputs;
        LLVMValueRef count = kernel_size(kernel, winograd->plan.patches[axis]);
        LLVMValueRef size = kernel_size(kernel, winograd->image.result_sizes[axis + 1]);
        patch.corner[axis] = int_scale(code, int_peel(code, &patch.image, count), outputs);
        patch.extents[axis] =
            int_min(code, int_sub(code, size, patch.corner[axis]), code_int(code, outputs));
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

static PatchInput patch_input(const Winograd *winograd, LLVMValueRef row) {
    const WinogradPlan *plan = &winograd->plan;
    return (PatchInput){words_of_row(winograd, plan->tables_offset, row, point_count(&plan->input)),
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

/* Padding is a pixel of zeros. */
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
        int points = transform->axes[axis]->points;
        LLVMValueRef point = loop_count(code, code_int(code, points));
        LLVMValueRef position = int_add(code, patch.corner[axis], point);
        LLVMValueRef here = int_within(code, position, kernel_size(kernel, image->sizes[axis + 1]));
        inside = int_and(code, inside, here);
        address = code_step(code, image->dtype, address, position,
                            kernel_size(kernel, image->strides[axis + 1]));
        entry = int_add(code, int_scale(code, entry, points), point);
    }
    LLVMValueRef zeros = scratch_at(kernel, winograd->plan.zeros_offset);
    table_set(code, table, entry, code_select(code, inside, address, zeros));
    loop_end(code);
    loop_end(code);
}

static void transform_block(const Winograd *winograd) {
    Code *code = winograd->code;
    const WinogradPlan *plan = &winograd->plan;
    Span rows = winograd->walk.rows;
    LLVMBuildStore(code->builder, code_int(code, 0), passed_before(winograd, rows.begin));
    LLVMValueRef row = loop_begin(code, rows.begin, rows.end, 1);
    Patch patch = locate_patch(winograd, row);
    PatchInput input = patch_input(winograd, row);
    list_pixels(winograd, patch, input.pixels);
    check_patch(code, &plan->input, input, winograd->gains.data, patch.extents,
                passed_before(winograd, row));
    LLVMValueRef to =
        code_step(code, plan->shape.dtype, scratch_at(winograd->kernel, plan->left_offset),
                  int_sub(code, row, rows.begin), code_int(code, plan->left_row));
    call_routine(code, NULL, transform_name(code->arena, "input", &plan->input),
                 emit_input_transform, &plan->input,
                 ARGUMENTS(input.pixels, to, code_int(code, plan->left_point), input.channels));
    loop_end(code);
}

static void multiply_points(const Winograd *winograd, LLVMValueRef panel, LLVMValueRef columns) {
    Kernel *kernel = winograd->kernel;
    Code *code = winograd->code;
    const WinogradPlan *plan = &winograd->plan;
    const Walk *walk = &winograd->walk;
    DType dtype = plan->shape.dtype;
    int points = point_count(&plan->input);
    int64_t chunk = plan->channels * plan->shape.width;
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
                  .depth = code_int(code, plan->channels),
                  .columns = columns},
        .sums = code_step(code, dtype, scratch_at(kernel, plan->sums_offset), point,
                          code_int(code, plan->sums_point)),
        .sums_row = code_int(code, plan->shape.width),
        .ahead = code_step(code, dtype, winograd->weights.data, next, code_int(code, chunk)),
        .ahead_step = code_int(code, chunk * (int64_t)dtype_size(dtype))};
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
    LLVMValueRef line = loop_count(code, patch.extents[0]);
    kernel_set(kernel, winograd->epilogue.index.axes[1], int_add(code, patch.corner[0], line));
    LLVMValueRef stride = code_int(code, plan->output.axes[1]->outputs * plan->shape.width);
    emit_epilogue(&winograd->epilogue, code_step(code, plan->shape.dtype, pixels, line, stride),
                  patch.corner[1], patch.extents[1], panel);
    loop_end(code);
}

/* The panel's packed filters. They are there only if one of the rows needs them. */
static LLVMValueRef panel_filters(const Winograd *winograd, LLVMValueRef panel,
                                  LLVMValueRef columns, Span rows) {
    Code *code = winograd->code;
    const WinogradPlan *plan = &winograd->plan;
    int64_t size = WINOGRAD_TAPS * WINOGRAD_TAPS * plan->channels * plan->shape.width;
    LLVMValueRef filters =
        code_step(code, plan->shape.dtype, winograd->filters.data, panel, code_int(code, size));
    if (!plan->stages_filters)
        return filters;
    LLVMValueRef staged = scratch_at(winograd->kernel, plan->filters_offset);
    LLVMValueRef count = int_sub(code, rows.end, rows.begin);
    branch_begin(code, int_less(code, count_passed(winograd, rows.begin, count), count));
    stage_filters(code, plan->shape, filters, code_int(code, plan->channels), columns, staged);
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
    finish_patch(winograd, locate_patch(winograd, row), pixels, panel);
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
    const WinogradPlan *plan = &winograd.plan;
    winograd.micro = microkernel_for(plan->shape, plan->rows, plan->columns);
    winograd.epilogue =
        image_epilogue(kernel, contraction, contraction->outputs[0]->type, plan->shape);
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
