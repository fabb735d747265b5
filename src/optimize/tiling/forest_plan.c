#include "optimize/tiling/forest_plan.h"

enum { DESCENT_OPERATIONS = 64 }; /* a guess, since the depths are data */

ForestPlan plan_forest(Arena *arena, const Node *forest, const Target *target) {
    const Type *result = forest->outputs[0]->type;
    int64_t total_bytes = result->sizes[1].constant * (int64_t)dtype_size(result->dtype);
    int64_t key_bytes = forest->inputs[FOREST_KEYS]->type->sizes[1].constant * 8;
    int64_t tiles = (int64_t)target->l2_bytes / 2 / (key_bytes + total_bytes) / FOREST_TILE_ROWS;
    ForestPlan plan = {.block_rows = FOREST_TILE_ROWS * (tiles ? tiles : 1)};
    Size descents = size_mul(arena, result->sizes[0], forest->inputs[FOREST_ROOTS]->type->sizes[0]);
    int64_t width = forest->inputs[FOREST_LEAVES]->type->sizes[1].constant;
    Size rows = size_min(arena, result->sizes[0], size_constant(plan.block_rows));
    plan.cost = (ContractionCost){.flops = size_scale(arena, descents, DESCENT_OPERATIONS + width),
                                  .scratch_bytes = size_scale(arena, rows, total_bytes),
                                  .is_scalar = true};
    return plan;
}
