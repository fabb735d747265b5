#include "optimize/tiling/attention_plan.h"

static AttentionMatmul plan_one_matmul(Arena *arena, const Type *right, const Target *target,
                                       Size *scratch_bytes) {
    AttentionMatmul matmul = {.depth = right->sizes[right->rank - 2],
                              .columns = right->sizes[right->rank - 1]};
    TileShape shape = matmul.shape = tile_shape(target, right->dtype, matmul.columns);
    matmul.panel_count = size_ceildiv(arena, matmul.columns, size_constant(shape.width));
    Size squares = size_ceildiv(arena, matmul.depth, size_constant(shape.lanes));
    matmul.panel_stride = size_scale(arena, squares, shape.lanes * shape.width);
    matmul.offset = scratch_reserve(arena, scratch_bytes, shape.dtype,
                                    size_mul(arena, matmul.panel_count, matmul.panel_stride));
    return matmul;
}

AttentionPlan plan_attention(Arena *arena, const Node *contraction, const Target *target) {
    const Type *result = contraction->outputs[0]->type;
    DType dtype = result->dtype;
    AttentionPlan plan = {.batch = {result->sizes, result->rank - 2},
                          .rows = result->sizes[result->rank - 2]};
    Size *total = &plan.cost.scratch_bytes;
    for (int i = 0; i < 2; i++)
        plan.matmuls[i] = plan_one_matmul(arena, contraction->inputs[i + 1]->type, target, total);
    TileShape *first = &plan.matmuls[0].shape;
    TileShape *second = &plan.matmuls[1].shape;
    first->rows = second->rows = (int)clamp(first->rows, 1, second->rows);
    plan.scores_stride = size_offset(size_scale(arena, plan.matmuls[0].panel_count, first->width),
                                     CACHE_LINE_BYTES / (int64_t)dtype_size(dtype));
    plan.scores_offset =
        scratch_reserve(arena, total, dtype,
                        size_scale(arena, plan.scores_stride, ATTENTION_BLOCK_TILES * first->rows));
    plan.spare_offset = scratch_reserve(arena, total, DTYPE_F64, plan.scores_stride);
    plan.sums_offset =
        scratch_reserve(arena, total, dtype, size_constant(second->rows * second->width));
    Size scores = type_count(arena, contraction->blocks[0]->parameters[0]->type);
    Size steps = size_add(arena, plan.matmuls[0].depth, plan.matmuls[1].columns);
    plan.cost.flops = size_scale(arena, size_mul(arena, scores, steps), 2);
    return plan;
}
