/* The register tile of a matmul: `rows` broadcast elements of the left operand, by `vectors`
 * vectors of the right one. Its width depends on the target and the columns alone, so that plans
 * with different numbers of rows share their packed weights. */
#pragma once

#include "ir/dtype.h"
#include "ir/size.h"
#include "optimize/target.h"

enum { MAX_TILE_ROWS = 8, MAX_TILE_VECTORS = 8, CACHE_LINE_BYTES = 64 };

/* Tiles of at most this many rows wait for memory, not for arithmetic. */
enum { STREAMING_ROWS = 2 };
/* A core reads memory fastest from about so many places at once, since the hardware prefetches
 * only a few lines ahead of each. */
enum { STREAMS = 4 };

typedef struct {
    DType dtype;
    int lanes;
    int vectors;
    int rows; /* the most that fit */
    int width;
} TileShape;

TileShape tile_shape(const Target *target, DType dtype, Size columns);
/* A panel of an agreed width may be too wide for the registers. A tile then takes several passes.
 */
int vectors_in_a_pass(const Target *target, int vectors, int rows);

/* Cycles that one core takes for a matmul whose operands are in cache. */
double matmul_cycles(const Target *target, DType dtype, double rows, double depth, int64_t columns);

/* Adds a buffer to a task's scratch, and gives its offset. */
Size scratch_reserve(Arena *arena, Size *total_bytes, DType dtype, Size elements);
/* A row's length rounded up so that consecutive rows fall in different sets of the cache. */
int64_t spread_stride(int64_t elements, DType dtype);

typedef enum { DENSE_NOWHERE, DENSE_IN_ROWS, DENSE_IN_COLUMNS } Density;

/* DENSE_IN_ROWS if neighbours in a row are neighbours in memory. */
Density density_of(const Size *sizes, const Size *strides);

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
