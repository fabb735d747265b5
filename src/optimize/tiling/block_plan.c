#include "optimize/tiling/block_plan.h"

enum { MOST_BLOCK_TILES = 48 };

static BlockFormat read_format(const Node *contraction, const Target *target, Size columns) {
    BlockFormat format = {.bits = (int)node_int(contraction, ATTR_bits),
                          .length = (int)node_int(contraction, ATTR_run),
                          .planes = (int)contraction->inputs[2]->type->sizes[0].constant,
                          .scale_dtype = (DType)node_int(contraction, ATTR_dtype),
                          .has_zeros = !node_find(contraction, ATTR_value)};
    format.dot = dot_for_codes(target, format.bits);
    format.shape = fit_dot(target, format.dot, tile_shape(target, DTYPE_F32, columns));
    return format;
}

BlockPlan plan_block_matmul(Arena *arena, const Node *contraction, const Target *target) {
    const Type *result = contraction->outputs[0]->type;
    BlockPlan plan = {.format = read_format(contraction, target, result->sizes[1]),
                      .rows = result->sizes[0],
                      .columns = result->sizes[1],
                      .blocks = contraction->inputs[1]->type->sizes[1].constant};
    TileShape shape = plan.format.shape;
    int64_t tile_bytes = shape.rows * plan.blocks * staged_block_bytes(&plan.format);
    int64_t tiles = divide_up(clamp(size_range(plan.rows).max, 1, INT32_MAX), shape.rows);
    plan.block_tiles =
        even_part(tiles, clamp((int64_t)target->l2_bytes / 2 / tile_bytes, 1, MOST_BLOCK_TILES));
    Size *total = &plan.cost.scratch_bytes;
    plan.sums_offset =
        scratch_reserve(arena, total, DTYPE_F32, size_constant(shape.rows * shape.width));
    plan.left_offset =
        scratch_reserve(arena, total, DTYPE_U8, size_constant(plan.block_tiles * tile_bytes));
    plan.cost.flops =
        size_scale(arena, type_count(arena, result), 2 * plan.blocks * plan.format.length);
    return plan;
}
