#include "optimize/tiling/attention_plan.h"

enum {
    BLOCK_TILES = 4,
    SUMMED_BLOCK_TILES = 8, /* a block's rows are the depth of a sink that sums them */
    CHUNK = 256,
    SPARE_BYTES = 8,
    MOST_LANES = CACHE_LINE_BYTES / sizeof(float),
};

size_t attention_product_count(const Node *contraction) {
    return contraction->input_count - contraction->blocks[0]->parameter_count -
           contraction->output_count;
}

static AttentionMatmul shape_matmul(Arena *arena, const Node *contraction, size_t input,
                                    const Target *target) {
    const Type *right = contraction->inputs[input]->type;
    AttentionMatmul matmul = {.input = input,
                              .depth = right->sizes[right->rank - 2],
                              .columns = right->sizes[right->rank - 1]};
    matmul.shape = tile_shape(target, right->dtype, matmul.columns);
    matmul.panel_count = size_ceildiv(arena, matmul.columns, size_constant(matmul.shape.width));
    return matmul;
}

static void shape_matmuls(Arena *arena, const Node *contraction, const Target *target,
                          AttentionPlan *plan) {
    size_t count = plan->product_count + plan->sink_count;
    plan->products = NEW_ARRAY(arena, AttentionMatmul, count);
    plan->sinks = plan->products + plan->product_count;
    for (size_t i = 0; i < plan->product_count; i++)
        plan->products[i] = shape_matmul(arena, contraction, 2 * i + 1, target);
    for (size_t i = 0; i < plan->sink_count; i++) {
        const Type *result = contraction->outputs[i]->type;
        plan->sinks[i] = shape_matmul(arena, contraction, 2 * plan->product_count + i, target);
        plan->sinks[i].sums_rows = (size_t)result->rank > plan->batch.count + 2;
        plan->has_parts |= plan->sinks[i].sums_rows;
        if (plan->sinks[i].sums_rows)
            plan->parts = result->sizes[plan->batch.count];
    }
    plan->tile_rows = MAX_TILE_ROWS;
    for (size_t i = 0; i < count; i++)
        if (!plan->products[i].sums_rows)
            plan->tile_rows = (int)clamp(plan->products[i].shape.rows, 1, plan->tile_rows);
    for (size_t i = 0; i < count; i++)
        if (!plan->products[i].sums_rows)
            plan->products[i].shape.rows = plan->tile_rows;
}

static void reserve_right(Arena *arena, AttentionMatmul *matmul, Size *total) {
    TileShape shape = matmul->shape;
    Size squares = size_ceildiv(arena, matmul->depth, size_constant(shape.lanes));
    matmul->panel_stride = size_scale(arena, squares, shape.lanes * shape.width);
    matmul->offset = scratch_reserve(arena, total, shape.dtype,
                                     size_mul(arena, matmul->panel_count, matmul->panel_stride));
}

/* The block's results replace the products' scores, as far as those go. */
static void reserve_scores(Arena *arena, const Block *block, AttentionPlan *plan) {
    Size *total = &plan->cost.scratch_bytes;
    DType dtype = plan->products->shape.dtype;
    int64_t line = CACHE_LINE_BYTES / (int64_t)dtype_size(dtype);
    Size padded = size_scale(arena, plan->products->panel_count, plan->products->shape.width);
    /* With an odd number of lines, the rows fall in different sets of the cache. */
    plan->scores_stride = size_offset(
        size_scale(arena, size_ceildiv(arena, padded, size_constant(2 * line)), 2 * line), line);
    Size elements = size_scale(arena, plan->scores_stride, plan->block_tiles * plan->tile_rows);
    for (size_t i = 0; i < plan->product_count; i++)
        plan->products[i].scores_offset = scratch_reserve(arena, total, dtype, elements);
    for (size_t i = 0, replaced = 0; i < plan->sink_count; i++) {
        size_t same = 0;
        while (block->end->inputs[same] != block->end->inputs[i])
            same++;
        plan->sinks[i].scores_offset = same < i ? plan->sinks[same].scores_offset
                                       : replaced < plan->product_count
                                           ? plan->products[replaced++].scores_offset
                                           : scratch_reserve(arena, total, dtype, elements);
    }
    plan->spare_bytes = SPARE_BYTES * plan->product_count;
    plan->spare_offset = scratch_reserve(
        arena, total, DTYPE_U8, size_scale(arena, plan->scores_stride, (int64_t)plan->spare_bytes));
}

static void reserve_queries(Arena *arena, AttentionPlan *plan) {
    TileShape shape = plan->products->shape;
    Size vectors = size_ceildiv(arena, plan->products->depth, size_constant(MOST_LANES));
    int64_t rows = round_up(plan->block_tiles * plan->tile_rows, shape.lanes);
    plan->queries_stride = size_scale(arena, vectors, MOST_LANES);
    plan->queries_offset = scratch_reserve(arena, &plan->cost.scratch_bytes, shape.dtype,
                                           size_scale(arena, plan->queries_stride, rows));
}

AttentionPlan plan_attention(Arena *arena, const Node *contraction, const Target *target) {
    const Block *block = contraction->blocks[0];
    const Type *scores = block->parameters[0]->type;
    AttentionPlan plan = {.batch = {scores->sizes, scores->rank - 2},
                          .rows = scores->sizes[scores->rank - 2],
                          .keys = scores->sizes[scores->rank - 1],
                          .product_count = attention_product_count(contraction),
                          .sink_count = contraction->output_count,
                          .has_spans = block->end->input_count > contraction->output_count,
                          .has_bf16_pairs = node_find(contraction, ATTR_encoding) != NULL};
    shape_matmuls(arena, contraction, target, &plan);
    plan.block_tiles = plan.has_parts ? SUMMED_BLOCK_TILES : BLOCK_TILES;
    plan.chunk = size_range(plan.keys).max > 2 * (int64_t)CHUNK ? CHUNK : 0;
    reserve_scores(arena, block, &plan);
    if (plan.has_bf16_pairs)
        reserve_queries(arena, &plan);
    Size *total = &plan.cost.scratch_bytes;
    Size block_rows = size_constant(plan.block_tiles * plan.tile_rows);
    Size steps = size_constant(0);
    for (size_t i = 0; i < plan.product_count; i++) {
        reserve_right(arena, &plan.products[i], total);
        steps = size_add(arena, steps, plan.products[i].depth);
    }
    for (size_t i = 0; i < plan.sink_count; i++) {
        AttentionMatmul *sink = &plan.sinks[i];
        if (sink->sums_rows)
            sink->depth = block_rows;
        reserve_right(arena, sink, total);
        sink->sums_stride =
            size_scale(arena, sink->sums_rows ? plan.keys : block_rows, sink->shape.width);
        sink->sums_offset = scratch_reserve(arena, total, sink->shape.dtype,
                                            size_mul(arena, sink->panel_count, sink->sums_stride));
        steps = size_add(arena, steps, sink->columns);
    }
    plan.chunk_sums_offset =
        scratch_reserve(arena, total, plan.sinks->shape.dtype,
                        size_mul(arena, plan.sinks->panel_count,
                                 size_scale(arena, block_rows, plan.sinks->shape.width)));
    plan.cost.flops = size_scale(arena, size_mul(arena, type_count(arena, scores), steps), 2);
    return plan;
}
