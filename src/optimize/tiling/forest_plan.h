/* The blocks of rows in which prim::forest runs. */
#pragma once

#include "ir/primitive.h"
#include "optimize/tiling/contraction.h"

/* The rows that descend a tree side by side, so that each hides the latency of the others' loads.
 */
enum { FOREST_TILE_ROWS = 8 };

typedef struct {
    int64_t block_rows; /* whose keys and totals stay in the cache while every tree passes */
    ContractionCost cost;
} ForestPlan;

ForestPlan plan_forest(Arena *arena, const Node *forest, const Target *target);
