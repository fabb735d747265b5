#include "optimize/tiling/tile_shape.h"

#include <math.h>

enum {
    NARROWEST_VECTOR_BYTES = 16,
    MOST_CHOSEN_VECTORS = 5,
    PORTS = 2,            /* multiply-adds a cycle, and loads a cycle */
    CHAINS_IN_FLIGHT = 8, /* independent sums that hide the latency of a multiply-add */
};

/* Beside the sums, a step holds its right vectors, one broadcast and, without FMA, a product. */
static int rows_that_fit(const Target *target, int vectors) {
    int free_registers = target->vector_registers - vectors - (target->has_fma ? 1 : 2);
    return (int)clamp(free_registers / vectors, 1, MAX_TILE_ROWS);
}

/* Loads run beside the arithmetic, but not quite for free. */
static double step_cycles(double rows, int64_t vectors) {
    if (vectors == 0)
        return 0;
    double loads = rows + (double)vectors;
    return (fmax(fmax(rows * (double)vectors, loads), CHAINS_IN_FLIGHT) + loads / 4) / PORTS;
}

/* One step of depth of one tile of rows, across all the columns. */
static double sweep_cycles(double rows, int vectors, int64_t all_vectors) {
    int64_t panels = all_vectors / vectors;
    return (double)panels * step_cycles(rows, vectors) + step_cycles(rows, all_vectors % vectors);
}

static int choose_vectors(const Target *target, int64_t all_vectors) {
    bool is_roomy = target->vector_registers >= 32;
    if (all_vectors <= (is_roomy ? MOST_CHOSEN_VECTORS : 3))
        return (int)clamp(all_vectors, 1, MOST_CHOSEN_VECTORS);
    if (!is_roomy)
        return 2;
    int narrow_rows = rows_that_fit(target, 3);
    int wide_rows = rows_that_fit(target, 4);
    double narrow = sweep_cycles(narrow_rows, 3, all_vectors) / narrow_rows;
    double wide = sweep_cycles(wide_rows, 4, all_vectors) / wide_rows;
    return narrow < wide ? 3 : 4;
}

int vectors_in_a_pass(const Target *target, int vectors, int rows) {
    while (target->panel_bytes && vectors > 2 && rows_that_fit(target, vectors) < rows)
        vectors = (vectors + 1) / 2;
    return vectors;
}

TileShape tile_shape(const Target *target, DType dtype, Size columns) {
    int size = (int)dtype_size(dtype);
    int64_t count = size_is_constant(columns) ? columns.constant : INT64_C(1) << 20;
    TileShape shape = {.dtype = dtype, .lanes = target->vector_bytes / size};
    while (shape.lanes >= 2 * count && shape.lanes * size > NARROWEST_VECTOR_BYTES)
        shape.lanes /= 2;
    shape.vectors = choose_vectors(target, divide_up(count, shape.lanes));
    shape.rows = rows_that_fit(target, shape.vectors);
    if (target->panel_bytes) {
        int width = target->panel_bytes / size;
        while (width >= 2 * count && width * size > NARROWEST_VECTOR_BYTES)
            width /= 2;
        shape.vectors = width / shape.lanes;
        shape.rows = rows_that_fit(target, vectors_in_a_pass(target, shape.vectors, MAX_TILE_ROWS));
    }
    shape.width = shape.vectors * shape.lanes;
    return shape;
}

double matmul_cycles(const Target *target, DType dtype, double rows, double depth,
                     int64_t columns) {
    TileShape shape = tile_shape(target, dtype, size_constant(columns));
    double tiles = fmax(ceil(rows / shape.rows), 1);
    double step = sweep_cycles(rows / tiles, shape.vectors, divide_up(columns, shape.lanes));
    return tiles * depth * step * (target->has_fma ? 1 : 2);
}

Size scratch_reserve(Arena *arena, Size *total_bytes, DType dtype, Size elements) {
    Size offset = *total_bytes;
    Size bytes = size_scale(arena, elements, (int64_t)dtype_size(dtype));
    Size lines = size_ceildiv(arena, bytes, size_constant(CACHE_LINE_BYTES));
    *total_bytes = size_add(arena, offset, size_scale(arena, lines, CACHE_LINE_BYTES));
    return offset;
}

int64_t spread_stride(int64_t elements, DType dtype) {
    int64_t line = CACHE_LINE_BYTES / (int64_t)dtype_size(dtype);
    return (divide_up(elements, line) | 1) * line;
}

Density density_of(const Size *sizes, const Size *strides) {
    if (size_is(strides[1], 1))
        return DENSE_IN_ROWS;
    if (size_is(strides[0], 1))
        return DENSE_IN_COLUMNS;
    return size_is(sizes[1], 1) ? DENSE_IN_ROWS : DENSE_NOWHERE;
}
