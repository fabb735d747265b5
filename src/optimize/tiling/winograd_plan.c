#include "optimize/tiling/winograd_plan.h"

#include <math.h>

#include "ir/cost.h"

enum { FEWEST_BLOCK_TILES = 5 };

/* The positive points of interpolation, for 4, 6, 8 and 10 points in all. Each set is near the
 * least rounding error, and its input and output matrices are exact in f32. */
static const double positive_points[][MAX_WINOGRAD_POINTS / 2 - 1] = {
    {1}, {1, 2}, {1, 2, 0.5}, {0.5, 0.75, 1.25, 2.5}};

WinogradAxis winograd_axis(int taps, int outputs, int segment_taps) {
    int segments = (int)divide_up(taps, segment_taps);
    return (WinogradAxis){taps,
                          outputs,
                          segment_taps,
                          segments,
                          .points = outputs + segment_taps - 1,
                          .pixels = outputs + segments * segment_taps - 1};
}

/* The polynomial, lowest power first, whose roots are all the points but one. */
static void multiply_roots(const double *points, int count, int left_out, double *product) {
    product[0] = 1;
    for (int root = 0; root < count; root++)
        for (int power = count; root != left_out && power >= 0; power--)
            product[power] = (power ? product[power - 1] : 0) - points[root] * product[power];
}

/* Toom and Cook's construction. */
WinogradMatrices winograd_matrices(WinogradAxis axis) {
    int finite = axis.points - 1;
    double points[MAX_WINOGRAD_POINTS] = {0};
    for (int i = 1; i < finite; i++)
        points[i] = positive_points[axis.points / 2 - 2][(i - 1) / 2] * (i % 2 ? 1 : -1);
    WinogradMatrices matrices = {0};
    for (int i = 0; i <= finite; i++)
        multiply_roots(points, finite, i, matrices.input[i]);
    for (int i = 0; i < finite; i++) {
        double scale = 1;
        for (int other = 0; other < finite; other++)
            scale *= other == i ? 1 : points[i] - points[other];
        for (int tap = 0; tap < axis.segment_taps; tap++)
            matrices.weight[i][tap] = pow(points[i], tap) / scale;
        for (int output = 0; output < axis.outputs; output++)
            matrices.output[output][i] = pow(points[i], output);
    }
    matrices.weight[finite][axis.segment_taps - 1] = 1;
    matrices.output[axis.outputs - 1][finite] = 1;
    return matrices;
}

/* The elements of scratch that one panel of plain filters takes when it is packed. */
static int64_t staged_filters_size(const WinogradPlan *plan) {
    return tap_count(&plan->input) * (plan->channels + plan->shape.lanes) * plan->shape.width;
}

/* The transformed block should share L2 with the weights, if they fit there at all. */
static int64_t choose_block_tiles(const Target *target, const WinogradPlan *plan) {
    int64_t point_bytes = point_count(&plan->input) * (int64_t)dtype_size(plan->shape.dtype);
    int64_t tile_bytes = point_bytes * plan->shape.rows * (plan->depth + plan->shape.width);
    int64_t weight_bytes = point_bytes * plan->depth * plan->columns.constant;
    int64_t room = (int64_t)target->l2_bytes * 3 / 4;
    int64_t tiles = clamp(room / tile_bytes, FEWEST_BLOCK_TILES, 16);
    if (weight_bytes + tile_bytes <= room)
        tiles = clamp((room - weight_bytes) / tile_bytes, 2, 4);
    if (size_is_constant(plan->rows))
        return even_part(divide_up(plan->rows.constant, plan->shape.rows), tiles);
    return tiles;
}

static void reserve_scratch(Arena *arena, WinogradPlan *plan) {
    DType dtype = plan->shape.dtype;
    int64_t rows = plan->block_tiles * plan->shape.rows;
    int points = point_count(&plan->input);
    plan->left_row = plan->depth - plan->channels + round_up(plan->channels, plan->input.lanes);
    plan->left_point = spread_stride(rows * plan->left_row, dtype);
    plan->sums_point = spread_stride(rows * plan->shape.width, dtype);
    Size *total = &plan->cost.scratch_bytes;
    plan->zeros_offset = scratch_reserve(arena, total, dtype, size_constant(plan->left_row));
    plan->tables_offset =
        scratch_reserve(arena, total, DTYPE_I64, size_constant(rows * pixel_count(&plan->input)));
    plan->places_offset =
        scratch_reserve(arena, total, DTYPE_I64, size_constant(rows * PLACE_WORDS));
    plan->passed_offset = scratch_reserve(arena, total, DTYPE_I64, size_constant(rows + 1));
    plan->left_offset =
        scratch_reserve(arena, total, dtype, size_constant(points * plan->left_point));
    plan->sums_offset =
        scratch_reserve(arena, total, dtype, size_constant(points * plan->sums_point));
    plan->patch_offset =
        scratch_reserve(arena, total, dtype, size_constant(points * plan->shape.width));
    int64_t staged =
        plan->stages_filters || plan->encoding != ENCODING_PLAIN ? staged_filters_size(plan) : 0;
    plan->filters_offset = scratch_reserve(arena, total, dtype, size_constant(staged));
}

static bool leaves_cache(const Target *target, const Value *image) {
    return count_estimate(image) * (double)dtype_size(image->type->dtype) >
           (double)target->l2_bytes / 2;
}

WinogradPlan plan_winograd(Arena *arena, const Node *contraction, const Target *target) {
    const Type *result = contraction->outputs[0]->type;
    WinogradPlan plan = {.rows = result->sizes[0],
                         .columns = result->sizes[3],
                         .channels = contraction->inputs[0]->type->sizes[3].constant,
                         .stages_filters = !node_find(contraction, ATTR_encoding),
                         .shape = tile_shape(target, result->dtype, result->sizes[3])};
    if (!plan.stages_filters)
        plan.encoding = (Encoding)node_int(contraction, ATTR_encoding);
    plan.output = (Transform){.dtype = result->dtype, .lanes = plan.shape.lanes};
    for (int axis = 0; axis < 2; axis++) {
        Size outputs = node_sizes(contraction, ATTR_shape).items[axis];
        plan.output.axes[axis] = winograd_axis(
            (int)geometry_of(contraction, ATTR_taps, axis).constant, (int)outputs.constant,
            (int)geometry_of(contraction, ATTR_steps, axis).constant);
        int64_t dilation = geometry_of(contraction, ATTR_dilations, axis).constant;
        Size spans =
            size_ceildiv(arena, result->sizes[axis + 1], size_scale(arena, outputs, dilation));
        plan.patches[axis] = size_scale(arena, spans, dilation);
        plan.rows = size_mul(arena, plan.rows, plan.patches[axis]);
    }
    plan.depth = plan.channels * segment_count(&plan.output);
    plan.input = plan.output;
    plan.input.lanes = target->vector_bytes / (int)dtype_size(result->dtype);
    plan.input.is_ragged = plan.channels % plan.input.lanes != 0;
    plan.block_tiles = choose_block_tiles(target, &plan);
    reserve_scratch(arena, &plan);
    int64_t each = 2 * point_count(&plan.input) * plan.depth * plan.columns.constant;
    plan.prefetches_pixels = leaves_cache(target, contraction->inputs[0]);
    plan.prefetches_results = leaves_cache(target, contraction->outputs[0]);
    plan.cost.flops = size_scale(arena, plan.rows, each);
    return plan;
}
