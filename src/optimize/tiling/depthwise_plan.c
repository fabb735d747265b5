#include "optimize/tiling/depthwise_plan.h"

DepthwisePlan plan_depthwise(Arena *arena, const Node *contraction, const Target *target) {
    const Type *result = contraction->outputs[0]->type;
    Size width = result->sizes[2];
    DepthwiseLine line = {tile_shape(target, result->dtype, result->sizes[3]),
                          size_is_constant(width) ? (int)even_part(width.constant, MOST_PIXELS)
                                                  : MOST_PIXELS,
                          geometry_of(contraction, ATTR_taps, 1).constant,
                          geometry_of(contraction, ATTR_strides, 1).constant,
                          geometry_of(contraction, ATTR_dilations, 1).constant,
                          (int)(result->sizes[3].constant / node_int(contraction, ATTR_groups))};
    line.shape.width = (int)contraction->inputs[1]->type->sizes[3].constant;
    line.shape.vectors = line.shape.width / line.shape.lanes;
    DepthwisePlan plan = {.line = line, .expands = contraction->op == KERNEL_expand_depthwise};
    int64_t taps_down = geometry_of(contraction, ATTR_taps, 0).constant;
    plan.ring_lines = (taps_down - 1) * geometry_of(contraction, ATTR_dilations, 0).constant + 1;
    Size groups = size_ceildiv(arena, width, size_constant(line.pixels));
    Size computed = size_scale(arena, groups, line.pixels);
    Size padded =
        size_offset(size_scale(arena, computed, line.step), (line.taps - 1) * line.dilation);
    plan.ring_stride = size_scale(arena, padded, line.shape.width);
    plan.ring_offset = scratch_reserve(arena, &plan.cost.scratch_bytes, result->dtype,
                                       size_scale(arena, plan.ring_stride, plan.ring_lines));
    Size sums = size_constant((MOST_PIXELS + MAX_TILE_ROWS) * line.shape.width);
    plan.sums_offset = scratch_reserve(arena, &plan.cost.scratch_bytes, result->dtype, sums);
    if (contraction->inputs[1]->type->dtype != result->dtype)
        plan.weights_offset =
            scratch_reserve(arena, &plan.cost.scratch_bytes, result->dtype,
                            size_constant(taps_down * line.taps * line.members * line.shape.width));
    Size steps = size_scale(arena, type_count(arena, result),
                            taps_down * plan.line.taps * plan.line.members);
    if (plan.expands)
        steps = size_add(
            arena, steps,
            size_mul(arena, type_count(arena, contraction->inputs[0]->type), result->sizes[3]));
    plan.cost.flops = size_scale(arena, steps, 2);
    return plan;
}
