/* A 3 x 3 convolution of integers by Winograd's method: see integer_winograd_plan.h.
 *
 * A task transforms the inputs of a block of patches. For each panel it then runs one matmul for
 * each point, and transforms the sums back. The weights stay bytes in memory, packed as for a
 * direct convolution, and are transformed a row of points at a time, just before those are
 * multiplied. */
#include "codegen/tile/epilogue.h"
#include "codegen/tile/window.h"
#include "optimize/tiling/integer_winograd_plan.h"

enum { FEWEST_OWN_PATCHES = 24 }; /* that repay a task for transforming all the weights */

typedef LLVMValueRef Square[MOST_POINTS][MOST_POINTS];

/* One row of a matrix times a list of vectors, of which only those that count need exist. */
static LLVMValueRef combine(Code *code, const int8_t *row, const LLVMValueRef *vectors, int count) {
    LLVMValueRef sum = NULL;
    for (int sign = 1; sign >= -1; sign -= 2) {
        for (int i = 0; i < count; i++) {
            if (row[i] * sign <= 0)
                continue;
            LLVMTypeRef element = LLVMGetElementType(LLVMTypeOf(vectors[i]));
            LLVMValueRef term =
                int_mul(code, vectors[i], LLVMConstInt(element, row[i] * sign, false));
            sum = sum ? int_binary(code, sign > 0 ? LLVMAdd : LLVMSub, sum, term) : term;
        }
    }
    return sum;
}

/* (a table of the patch's pixels, the number of channels, where its points go) */
static void emit_inputs(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const IntegerWinogradPlan *plan = variant;
    const WholeTransform *down = plan->axes[0];
    const WholeTransform *across = plan->axes[1];
    Lanes lanes = {WORD_LANES, NULL};
    LLVMValueRef channel = loop_begin(code, code_int(code, 0), parameters[1], lanes.count);
    Square columns;
    for (int y = 0; y < down->points; y++) {
        LLVMValueRef line[MOST_POINTS];
        for (int x = 0; x < across->points; x++) {
            LLVMValueRef pixel = load_pointer(code, parameters[0], y * across->points + x);
            line[x] =
                load_lanes(code, DTYPE_I16, code_element(code, DTYPE_I16, pixel, channel), lanes);
        }
        for (int x = 0; x < across->points; x++)
            columns[x][y] = combine(code, across->input[x], line, across->points);
    }
    LLVMValueRef first = code_element(code, DTYPE_I16, parameters[2], channel);
    for (int x = 0; x < across->points; x++) {
        for (int y = 0; y < down->points; y++)
            store_lanes(code, DTYPE_I16,
                        code_step(code, DTYPE_I16, first, code_int(code, y * across->points + x),
                                  parameters[1]),
                        lanes, combine(code, down->input[y], columns[x], down->points));
    }
    loop_end(code);
}

static void transform_filter_row(Code *code, const IntegerWinogradPlan *plan, const int8_t *row,
                                 const LLVMValueRef *parameters) {
    const WholeTransform *across = plan->axes[1];
    Lanes lanes = {2 * plan->shape.lanes, NULL};
    LLVMValueRef at = loop_begin(code, code_int(code, 0), parameters[2], lanes.count);
    LLVMValueRef first = code_element(code, DTYPE_I8, parameters[0], at);
    LLVMValueRef line[FILTER_TAPS];
    for (int x = 0; x < FILTER_TAPS; x++) {
        LLVMValueRef column[FILTER_TAPS];
        for (int y = 0; y < FILTER_TAPS; y++) {
            LLVMValueRef address = code_step(code, DTYPE_I8, first,
                                             code_int(code, y * FILTER_TAPS + x), parameters[1]);
            column[y] =
                emit_cast(code, DTYPE_I8, DTYPE_I16, load_lanes(code, DTYPE_I8, address, lanes));
        }
        line[x] = combine(code, row, column, FILTER_TAPS);
    }
    LLVMValueRef to = code_element(code, DTYPE_I16, parameters[3], at);
    for (int x = 0; x < across->points; x++)
        store_lanes(code, DTYPE_I16,
                    code_step(code, DTYPE_I16, to, code_int(code, x), parameters[2]), lanes,
                    combine(code, across->filter[x], line, FILTER_TAPS));
    loop_end(code);
}

/* (the first tap's weights, the distance to the next tap's, their count, where they go, the row) */
static void emit_filters(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const IntegerWinogradPlan *plan = variant;
    for (int y = 0; y < plan->axes[0]->points; y++) {
        branch_begin(code, int_equal(code, parameters[4], code_int(code, y)));
        transform_filter_row(code, plan, plan->axes[0]->filter[y], parameters);
        branch_end(code);
    }
}

/* Modulo 2^32. Each step of Newton's method doubles the bits that are right. */
static uint32_t inverse_of(uint32_t odd) {
    uint32_t inverse = odd;
    while (odd * inverse != 1)
        inverse *= 2 - odd * inverse;
    return inverse;
}

/* (the sums of a patch's points, where its pixels go) */
static void emit_outputs(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const IntegerWinogradPlan *plan = variant;
    const WholeTransform *down = plan->axes[0];
    const WholeTransform *across = plan->axes[1];
    int width = plan->shape.width;
    Lanes lanes = {plan->shape.lanes, NULL};
    uint32_t inverse = inverse_of(down->odd * across->odd);
    LLVMValueRef column = loop_begin(code, code_int(code, 0), code_int(code, width), lanes.count);
    LLVMValueRef from = code_element(code, DTYPE_I32, parameters[0], column);
    Square columns;
    for (int y = 0; y < down->points; y++) {
        LLVMValueRef line[MOST_POINTS];
        for (int x = 0; x < across->points; x++) {
            LLVMValueRef address =
                code_advance(code, DTYPE_I32, from, (y * across->points + x) * width);
            uint32_t factor = inverse * (uint32_t)(down->factors[y] * across->factors[x]);
            line[x] = int_mul(code, load_lanes(code, DTYPE_I32, address, lanes),
                              code_i32(code, (int32_t)factor));
        }
        for (int x = 0; x < across->patch; x++)
            columns[x][y] = combine(code, across->output[x], line, across->points);
    }
    LLVMValueRef to = code_element(code, DTYPE_I32, parameters[1], column);
    for (int x = 0; x < across->patch; x++) {
        for (int y = 0; y < down->patch; y++) {
            LLVMValueRef multiple = combine(code, down->output[y], columns[x], down->points);
            store_lanes(
                code, DTYPE_I32, code_advance(code, DTYPE_I32, to, (y * across->patch + x) * width),
                lanes,
                int_binary(code, LLVMAShr, multiple, code_i32(code, down->shift + across->shift)));
        }
    }
    loop_end(code);
}

typedef struct {
    Kernel *kernel;
    Code *code;
    IntegerWinogradPlan plan;
    Image image;
    Operand weights;
    TileEpilogue epilogue;
    Microkernel micro;
    Walk walk;
    LLVMValueRef panel;
} Convolution;

static void call_transform(const Convolution *conv, const char *job, RoutineBody *body,
                           const LLVMValueRef *arguments, size_t count) {
    const IntegerWinogradPlan *plan = &conv->plan;
    const char *name =
        arena_format(conv->code->arena, "whole_%s_%dx%d_%dx%d", job, plan->axes[0]->patch,
                     plan->axes[1]->patch, plan->shape.vectors, plan->shape.lanes);
    call_routine(conv->code, NULL, name, body, plan, arguments, count);
}

/* Gives the patch's image, and its first output pixel. */
static LLVMValueRef locate_patch(const Convolution *conv, LLVMValueRef patch,
                                 LLVMValueRef corner[2]) {
    for (int axis = 1; axis >= 0; axis--)
        corner[axis] = int_scale(
            conv->code,
            int_peel(conv->code, &patch, kernel_size(conv->kernel, conv->plan.counts[axis])),
            conv->plan.axes[axis]->patch);
    return patch;
}

/* A patch's part of a buffer that holds the block's. */
static LLVMValueRef part_of_block(const Convolution *conv, Size offset, DType dtype, int64_t stride,
                                  LLVMValueRef patch) {
    Code *code = conv->code;
    return code_step(code, dtype, scratch_at(conv->kernel, offset),
                     int_sub(code, patch, conv->walk.rows.begin), code_int(code, stride));
}

static void transform_inputs(const Convolution *conv) {
    Kernel *kernel = conv->kernel;
    Code *code = conv->code;
    const IntegerWinogradPlan *plan = &conv->plan;
    const Image *image = &conv->image;
    LLVMValueRef table = table_create(code, plan->points);
    LLVMValueRef patch = loop_begin(code, conv->walk.rows.begin, conv->walk.rows.end, 1);
    LLVMValueRef corner[2];
    LLVMValueRef address =
        code_step(code, DTYPE_I16, image->data, locate_patch(conv, patch, corner),
                  kernel_size(kernel, image->strides[0]));
    LLVMValueRef is_inside = LLVMConstAllOnes(code->i1);
    LLVMValueRef entry = code_int(code, 0);
    for (int axis = 0; axis < 2; axis++) {
        LLVMValueRef point = loop_count(code, code_int(code, plan->axes[axis]->points));
        LLVMValueRef position = int_sub(code, int_add(code, corner[axis], point),
                                        kernel_size(kernel, image->low[axis]));
        is_inside =
            int_and(code, is_inside,
                    int_within(code, position, kernel_size(kernel, image->sizes[axis + 1])));
        address = code_step(code, DTYPE_I16, address, position,
                            kernel_size(kernel, image->strides[axis + 1]));
        entry = int_add(code, int_scale(code, entry, plan->axes[axis]->points), point);
    }
    table_set(code, table, entry,
              code_select(code, is_inside, address, scratch_at(kernel, plan->zeros_offset)));
    loop_end(code);
    loop_end(code);
    call_transform(
        conv, "inputs", emit_inputs,
        ARGUMENTS(table, code_int(code, plan->channels),
                  part_of_block(conv, plan->inputs_offset, DTYPE_I16, plan->patch_stride, patch)));
    loop_end(code);
}

/* Multiplies a row of points, for so many channels from the first. */
static void multiply_row(const Convolution *conv, LLVMValueRef row, LLVMValueRef first,
                         LLVMValueRef channels) {
    Kernel *kernel = conv->kernel;
    Code *code = conv->code;
    const IntegerWinogradPlan *plan = &conv->plan;
    int64_t width = plan->shape.width;
    int64_t tap_bytes = plan->channels * width;
    LLVMValueRef panel = code_step(code, DTYPE_I8, conv->weights.data, conv->panel,
                                   code_int(code, FILTER_TAPS * FILTER_TAPS * tap_bytes));
    LLVMValueRef filters = scratch_at(kernel, plan->filters_offset);
    LLVMValueRef count = int_scale(code, channels, width);
    call_transform(conv, "filters", emit_filters,
                   ARGUMENTS(code_step(code, DTYPE_I8, panel, first, code_int(code, width)),
                             code_int(code, tap_bytes), count, filters, row));
    LLVMValueRef x = loop_count(code, code_int(code, plan->axes[1]->points));
    LLVMValueRef point = int_add(code, int_scale(code, row, plan->axes[1]->points), x);
    MicrokernelCall call = {
        .left = code_element(code, DTYPE_I16, scratch_at(kernel, plan->inputs_offset),
                             int_add(code, int_scale(code, point, plan->channels), first)),
        .left_row = code_int(code, plan->patch_stride / 2),
        .right = {.data = code_step(code, DTYPE_I16, filters, x, count),
                  .depth = int_div(code, channels, code_int(code, 2)),
                  .columns =
                      panel_columns(kernel, conv->epilogue.columns, (int)width, conv->panel)},
        .sums = code_step(code, DTYPE_I32, scratch_at(kernel, plan->sums_offset), point,
                          code_int(code, width)),
        .sums_row = code_int(code, plan->points * width),
        .accumulates = first};
    /* The points share out the prefetching of the next panel. */
    int64_t share = divide_up(FILTER_TAPS * FILTER_TAPS * width, plan->points);
    LLVMValueRef done =
        int_add(code, int_scale(code, first, plan->points), int_mul(code, point, channels));
    call.ahead = code_step(
        code, DTYPE_I8, code_advance(code, DTYPE_I8, panel, FILTER_TAPS * FILTER_TAPS * tap_bytes),
        done, code_int(code, share));
    call.ahead_step = int_scale(code, channels, share);
    loop_tiles(code, &conv->micro, &conv->walk.tiling, walk_tiles(&conv->walk, conv->panel),
               conv->walk.rows.begin, false, &call);
    call_microkernel(code, &conv->micro, call);
    loop_end(code);
    loop_end(code);
}

static void finish_patch(const Convolution *conv, LLVMValueRef patch) {
    Kernel *kernel = conv->kernel;
    Code *code = conv->code;
    const IntegerWinogradPlan *plan = &conv->plan;
    LLVMValueRef pixels = scratch_at(kernel, plan->outputs_offset);
    call_transform(conv, "outputs", emit_outputs,
                   ARGUMENTS(part_of_block(conv, plan->sums_offset, DTYPE_I32,
                                           plan->points * plan->shape.width, patch),
                             pixels));
    LLVMValueRef corner[2];
    kernel_set(kernel, conv->epilogue.index.axes[0], locate_patch(conv, patch, corner));
    LLVMValueRef counts[2];
    for (int axis = 0; axis < 2; axis++)
        counts[axis] = int_min(
            code, code_int(code, plan->axes[axis]->patch),
            int_sub(code, kernel_size(kernel, conv->image.result_sizes[axis + 1]), corner[axis]));
    LLVMValueRef y = loop_count(code, counts[0]);
    kernel_set(kernel, conv->epilogue.index.axes[1], int_add(code, corner[0], y));
    pixels = code_step(code, DTYPE_I32, pixels, y,
                       code_int(code, plan->axes[1]->patch * plan->shape.width));
    emit_epilogue(&conv->epilogue, pixels, corner[1], counts[1], conv->panel);
    loop_end(code);
}

static void convolve_panel(const Convolution *conv) {
    Code *code = conv->code;
    const IntegerWinogradPlan *plan = &conv->plan;
    LLVMValueRef all = code_int(code, plan->channels);
    LLVMValueRef first = loop_begin(code, code_int(code, 0), all, plan->chunk);
    LLVMValueRef channels = int_min(code, int_sub(code, all, first), code_int(code, plan->chunk));
    multiply_row(conv, loop_count(code, code_int(code, plan->axes[0]->points)), first, channels);
    loop_end(code);
    loop_end(code);
    Span tiles = walk_tiles(&conv->walk, conv->panel);
    finish_patch(conv, loop_begin(code, tile_first_row(code, &conv->walk.tiling, tiles.begin),
                                  tile_first_row(code, &conv->walk.tiling, tiles.end), 1));
    loop_end(code);
}

void emit_integer_winograd(Kernel *kernel, const Node *contraction) {
    Code *code = kernel->code;
    const Type *result = contraction->outputs[0]->type;
    Convolution conv = {
        kernel, code, plan_integer_winograd(kernel->arena, contraction, code->target),
        image_of(kernel, contraction), .weights = operand_of(kernel, contraction->inputs[1])};
    const IntegerWinogradPlan *plan = &conv.plan;
    conv.epilogue = image_epilogue(kernel, contraction, result, plan->shape);
    conv.micro = microkernel_for(plan->shape, plan->patches, result->sizes[3]);
    conv.micro.format.encoding = conv.micro.tail.encoding = ENCODING_WIDE_PAIRS;
    clear_elements(code, DTYPE_I16, scratch_at(kernel, plan->zeros_offset),
                   code_int(code, plan->channels));
    conv.walk =
        walk_create(kernel, plan->patches, result->sizes[3], plan->shape, plan->block_tiles);
    walk_prefer_rows(&conv.walk, kernel, plan->patches, plan->shape.rows, FEWEST_OWN_PATCHES,
                     &conv.micro);
    walk_batches(&conv.walk, kernel, code_int(code, 1));
    walk_blocks(&conv.walk);
    transform_inputs(&conv);
    conv.panel = loop_begin(code, conv.walk.panels.begin, conv.walk.panels.end, 1);
    convolve_panel(&conv);
    loop_end(code);
    loop_end(code);
    loop_end(code);
}
