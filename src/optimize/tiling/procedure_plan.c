#include "optimize/tiling/procedure_plan.h"

enum {
    LONGEST_CHUNK = 256,
    STEPS_A_LEFT_ROW = 6,   /* so that transposing them uses most of each cache line */
    L1_BYTES_A_STEP = 128,  /* of depth, so that a tile's left rows stay there */
    WIDE_PRODUCT = 1024,    /* columns, for which the tile is chosen */
    INTERLEAVED_VECTORS = 2 /* which hide each other's divisions and square roots */
};

ProductPlan plan_product(Arena *arena, const Target *target, DType dtype) {
    TileShape shape = tile_shape(target, dtype, size_constant(WIDE_PRODUCT));
    int64_t half_of_cache = (int64_t)(target->l2_bytes / 2 / dtype_size(dtype));
    int64_t chunk = clamp((int64_t)target->l1_bytes / L1_BYTES_A_STEP, shape.lanes, LONGEST_CHUNK);
    ProductPlan plan = {.shape = shape,
                        .chunk = chunk,
                        .left_rows = shape.rows,
                        .right_elements = round_up(half_of_cache, chunk * shape.width)};
    while (plan.left_rows % shape.lanes || plan.left_rows < chunk / STEPS_A_LEFT_ROW)
        plan.left_rows += shape.rows;
    Size *total = &plan.scratch_bytes;
    plan.sums_offset =
        scratch_reserve(arena, total, dtype, size_constant(shape.rows * shape.width));
    plan.left_offset =
        scratch_reserve(arena, total, dtype, size_constant(plan.left_rows * plan.chunk));
    plan.right_offset = scratch_reserve(arena, total, dtype, size_constant(plan.right_elements));
    return plan;
}

ProcedurePlan plan_procedure(Arena *arena, const Node *node, const Target *target) {
    const Procedure *procedure = procedure_of(node);
    int64_t element_bytes = (int64_t)dtype_size(procedure->dtype);
    Size count = matrix_count(arena, node->outputs[0]->type);
    ProcedurePlan plan = {1, .cycles = size_mul(arena, count, node_size(node, ATTR_cycles))};
    int lanes = target->vector_bytes / (int)element_bytes;
    if (procedure->is_interleaved && !size_is(count, 1))
        plan.matrices = size_range(count).max > lanes ? INTERLEAVED_VECTORS * lanes : lanes;
    if (procedure->multiplies)
        plan.scratch_bytes = plan_product(arena, target, procedure->dtype).scratch_bytes;
    for (size_t i = 0; i < node->input_count + node->output_count; i++) {
        const Type *type = procedure_operand(node, i);
        plan.bytes =
            size_add(arena, plan.bytes,
                     size_scale(arena, type_count(arena, type), (int64_t)dtype_size(type->dtype)));
        Size elements = size_product(arena, type->sizes + type->rank - 2, 2);
        if (plan.matrices > 1)
            scratch_reserve(arena, &plan.scratch_bytes, procedure->dtype,
                            size_scale(arena, elements, plan.matrices));
    }
    return plan;
}
