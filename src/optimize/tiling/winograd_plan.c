#include "optimize/tiling/winograd_plan.h"

enum { FEWEST_BLOCK_TILES = 5 };

/* Interpolation at 0, 1, -1 and infinity; and at 2 and -2 as well. */
static const WinogradMatrices matrices[] = {
    {2, 4, .input = {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}},
     .weight = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}},
     .output = {{1, 1, 1, 0}, {0, 1, -1, -1}}},
    {4, 6,
     .input = {{4, 0, -5, 0, 1, 0},
               {0, -4, -4, 1, 1, 0},
               {0, 4, -4, -1, 1, 0},
               {0, -2, -1, 2, 1, 0},
               {0, 2, -1, -2, 1, 0},
               {0, 4, 0, -5, 0, 1}},
     .weight = {{1.0 / 4, 0, 0},
                {-1.0 / 6, -1.0 / 6, -1.0 / 6},
                {-1.0 / 6, 1.0 / 6, -1.0 / 6},
                {1.0 / 24, 1.0 / 12, 1.0 / 6},
                {1.0 / 24, -1.0 / 12, 1.0 / 6},
                {0, 0, 1}},
     .output =
         {{1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}}},
};

const WinogradMatrices *winograd_matrices(int outputs) {
    return &matrices[outputs / 2 - 1];
}

int point_count(const Transform *transform) {
    return transform->axes[0]->points * transform->axes[1]->points;
}

/* The elements of scratch that one panel of plain filters takes when it is packed. */
static int64_t staged_filters_size(TileShape shape, int64_t channels) {
    return WINOGRAD_TAPS * WINOGRAD_TAPS * (channels + shape.lanes) * shape.width;
}

/* The transformed block should share L2 with the weights, if they fit there at all. */
static int64_t choose_block_tiles(const Target *target, const WinogradPlan *plan) {
    int64_t point_bytes = point_count(&plan->input) * (int64_t)dtype_size(plan->shape.dtype);
    int64_t tile_bytes = point_bytes * plan->shape.rows * (plan->channels + plan->shape.width);
    int64_t weight_bytes = point_bytes * plan->channels * plan->columns.constant;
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
    plan->left_row = round_up(plan->channels, plan->input.lanes);
    plan->left_point = spread_stride(rows * plan->left_row, dtype);
    plan->sums_point = spread_stride(rows * plan->shape.width, dtype);
    Size *total = &plan->cost.scratch_bytes;
    plan->zeros_offset = scratch_reserve(arena, total, dtype, size_constant(plan->left_row));
    plan->tables_offset = scratch_reserve(arena, total, DTYPE_I64, size_constant(rows * points));
    plan->passed_offset = scratch_reserve(arena, total, DTYPE_I64, size_constant(rows + 1));
    plan->left_offset =
        scratch_reserve(arena, total, dtype, size_constant(points * plan->left_point));
    plan->sums_offset =
        scratch_reserve(arena, total, dtype, size_constant(points * plan->sums_point));
    plan->patch_offset =
        scratch_reserve(arena, total, dtype, size_constant(points * plan->shape.width));
    int64_t staged = plan->stages_filters ? staged_filters_size(plan->shape, plan->channels) : 0;
    plan->filters_offset = scratch_reserve(arena, total, dtype, size_constant(staged));
}

WinogradPlan plan_winograd(Arena *arena, const Node *contraction, const Target *target) {
    const Type *result = contraction->outputs[0]->type;
    WinogradPlan plan = {.rows = result->sizes[0],
                         .columns = result->sizes[3],
                         .channels = contraction->inputs[0]->type->sizes[3].constant,
                         .stages_filters = !node_find(contraction, ATTR_encoding),
                         .shape = tile_shape(target, result->dtype, result->sizes[3])};
    plan.output = (Transform){.dtype = result->dtype, .lanes = plan.shape.lanes};
    for (int axis = 0; axis < 2; axis++) {
        Size outputs = node_sizes(contraction, ATTR_shape).items[axis];
        plan.output.axes[axis] = winograd_matrices((int)outputs.constant);
        plan.patches[axis] = size_ceildiv(arena, result->sizes[axis + 1], outputs);
        plan.rows = size_mul(arena, plan.rows, plan.patches[axis]);
    }
    plan.input = plan.output;
    plan.input.lanes = target->vector_bytes / (int)dtype_size(result->dtype);
    plan.input.is_ragged = plan.channels % plan.input.lanes != 0;
    plan.block_tiles = choose_block_tiles(target, &plan);
    reserve_scratch(arena, &plan);
    int64_t each = 2 * point_count(&plan.input) * plan.channels * plan.columns.constant;
    plan.cost.flops = size_scale(arena, plan.rows, each);
    return plan;
}
