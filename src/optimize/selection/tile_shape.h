/* The register tile of a product: `rows` broadcast elements of the left operand, by `vectors`
 * vectors of the right one. Its width depends on the target and the columns alone, so that plans
 * with different numbers of rows share their packed weights. */
#pragma once

#include "codegen/target.h"
#include "ir/dtype.h"
#include "ir/size.h"

enum { MAX_TILE_ROWS = 8, MAX_TILE_VECTORS = 5 };

typedef struct {
    DType dtype;
    int lanes;
    int vectors;
    int rows; /* the most that fit */
    int width;
} TileShape;

TileShape tile_shape(const Target *target, DType dtype, Size columns);

/* Cycles that one core takes for a product whose operands are in cache. */
double product_cycles(const Target *target, DType dtype, double rows, double depth,
                      int64_t columns);

static inline int64_t divide_up(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

static inline int64_t round_up(int64_t a, int64_t multiple) {
    return divide_up(a, multiple) * multiple;
}

static inline int64_t clamp(int64_t value, int64_t least, int64_t most) {
    return value < least ? least : value > most ? most : value;
}

/* The length of equal parts, no longer than `most`, that cover `total`. */
static inline int64_t even_part(int64_t total, int64_t most) {
    return total < 1 ? 1 : divide_up(total, divide_up(total, most));
}
