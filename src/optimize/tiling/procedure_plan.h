/* How a prim::procedure uses vectors and scratch memory. */
#pragma once

#include "ir/procedure.h"
#include "optimize/tiling/tile_shape.h"

/* The blocks of a procedure's products. Scratch holds one block of each factor, and one tile. */
typedef struct {
    TileShape shape;
    int64_t chunk;     /* of depth */
    int64_t left_rows; /* that are staged at once */
    int64_t right_elements;
    Size left_offset;
    Size right_offset;
    Size sums_offset;
    Size scratch_bytes;
} ProductPlan;

ProductPlan plan_product(Arena *arena, const Target *target, DType dtype);

typedef struct {
    int matrices; /* that one call of the entry works on, each in a lane */
    Size cycles;
    Size bytes;
    Size scratch_bytes;
} ProcedurePlan;

ProcedurePlan plan_procedure(Arena *arena, const Node *node, const Target *target);
