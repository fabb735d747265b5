/* matmul and conv. Blocks of both operands are widened to 64 bits (double, or wrapping integers)
 * into scratch that stays in cache, and multiplied there in small tiles. A convolution is a
 * matmul with the columns of its windows, a band of output rows at a time. */
#include <stdlib.h>
#include <string.h>

#include "ir/reference/operation.h"
#include "support/memory.h"

enum {
    TILE = 4,
    BLOCK_ROWS = 256,
    BLOCK_COLUMNS = 136, /* not a power of two, so that the rows of a block use all cache sets */
    BLOCK_DEPTH = 136,
    WIDE_SIZE = 8,
    BAND_ELEMENTS = 1 << 20,
};

typedef struct {
    char *data;
    int64_t row_stride; /* in bytes */
    int64_t column_stride;
} Matrix;

typedef struct {
    int64_t rows;
    int64_t columns;
    int64_t depth;
} Extents;

typedef struct {
    Extents block; /* rows and columns are whole tiles */
    Matrix left;
    Matrix right;
    Matrix sums;
    RowFunction *widen;
    RowFunction *narrow;
    bool is_float;
} Multiplier;

static int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int64_t whole_tiles(int64_t size) {
    return (size + TILE - 1) / TILE * TILE;
}

static Multiplier create_multiplier(Guard *guard, DType dtype, Extents most) {
    Extents block = {smaller(whole_tiles(most.rows), BLOCK_ROWS),
                     smaller(whole_tiles(most.columns), BLOCK_COLUMNS),
                     smaller(most.depth, BLOCK_DEPTH)};
    int64_t left_bytes = block.rows * block.depth * WIDE_SIZE;
    int64_t right_bytes = block.depth * block.columns * WIDE_SIZE;
    char *scratch =
        memory_allocate_zeroed(left_bytes + right_bytes + block.rows * block.columns * WIDE_SIZE);
    guard_push(guard, memory_free, scratch);
    DType wide = dtype_is_float(dtype) ? DTYPE_F64 : DTYPE_I64;
    return (Multiplier){
        .block = block,
        .left = {scratch, block.depth * WIDE_SIZE, WIDE_SIZE},
        .right = {scratch + left_bytes, block.columns * WIDE_SIZE, WIDE_SIZE},
        .sums = {scratch + left_bytes + right_bytes, block.columns * WIDE_SIZE, WIDE_SIZE},
        .widen = cast_row(wide, dtype),
        .narrow = cast_row(dtype, wide),
        .is_float = dtype_is_float(dtype),
    };
}

static Matrix matrix_from(Matrix matrix, int64_t row, int64_t column) {
    matrix.data += row * matrix.row_stride + column * matrix.column_stride;
    return matrix;
}

static Matrix transposed(Matrix matrix) {
    return (Matrix){matrix.data, matrix.column_stride, matrix.row_stride};
}

static void convert_matrix(RowFunction *convert, Matrix to, Matrix from, int64_t rows,
                           int64_t columns) {
    if (rows >= TILE && llabs(from.row_stride) < llabs(from.column_stride)) {
        convert_matrix(convert, transposed(to), transposed(from), columns, rows);
        return;
    }
    Row row = {.strides = {to.column_stride, from.column_stride}, .count = columns};
    for (int64_t i = 0; i < rows; i++) {
        row.data[0] = matrix_from(to, i, 0).data;
        row.data[1] = matrix_from(from, i, 0).data;
        convert(&row);
    }
}

/* Adds to the tile of sums at (row, column). Pairs fit the vectors of every 64-bit processor. */
#define DEFINE_TILE(name, T)                                                                       \
    static void name(const Multiplier *multiplier, int64_t row, int64_t column, int64_t depth) {   \
        typedef T Pair __attribute__((vector_size(2 * WIDE_SIZE)));                                \
        const Extents block = multiplier->block;                                                   \
        const T *left = (const T *)matrix_from(multiplier->left, row, 0).data;                     \
        const Pair *right = (const Pair *)matrix_from(multiplier->right, 0, column).data;          \
        Pair sums[TILE][2] = {0};                                                                  \
        for (int64_t k = 0; k < depth; k++, right += block.columns / 2) {                          \
            _Pragma("GCC unroll 4") for (int i = 0; i < TILE; i++) {                               \
                sums[i][0] += left[i * block.depth + k] * right[0];                                \
                sums[i][1] += left[i * block.depth + k] * right[1];                                \
            }                                                                                      \
        }                                                                                          \
        _Pragma("GCC unroll 4") for (int i = 0; i < TILE; i++) {                                   \
            Pair *totals = (Pair *)matrix_from(multiplier->sums, row + i, column).data;            \
            totals[0] += sums[i][0];                                                               \
            totals[1] += sums[i][1];                                                               \
        }                                                                                          \
    }
DEFINE_TILE(add_real_tile, double)
DEFINE_TILE(add_integer_tile, uint64_t)

static void multiply_block(const Multiplier *multiplier, Matrix result, Matrix left, Matrix right,
                           Extents extents) {
    memset(multiplier->sums.data, 0, whole_tiles(extents.rows) * multiplier->sums.row_stride);
    for (int64_t start = 0; start < extents.depth; start += multiplier->block.depth) {
        stop_if_cancelled();
        int64_t depth = smaller(extents.depth - start, multiplier->block.depth);
        convert_matrix(multiplier->widen, multiplier->left, matrix_from(left, 0, start),
                       extents.rows, depth);
        convert_matrix(multiplier->widen, multiplier->right, matrix_from(right, start, 0), depth,
                       extents.columns);
        for (int64_t column = 0; column < extents.columns; column += TILE) {
            for (int64_t row = 0; row < extents.rows; row += TILE)
                (multiplier->is_float ? add_real_tile : add_integer_tile)(multiplier, row, column,
                                                                          depth);
        }
    }
    convert_matrix(multiplier->narrow, result, multiplier->sums, extents.rows, extents.columns);
}

static void multiply(const Multiplier *multiplier, Matrix result, Matrix left, Matrix right,
                     Extents extents) {
    for (int64_t row = 0; row < extents.rows; row += multiplier->block.rows) {
        for (int64_t column = 0; column < extents.columns; column += multiplier->block.columns) {
            Extents part = {smaller(extents.rows - row, multiplier->block.rows),
                            smaller(extents.columns - column, multiplier->block.columns),
                            extents.depth};
            multiply_block(multiplier, matrix_from(result, row, column), matrix_from(left, row, 0),
                           matrix_from(right, 0, column), part);
        }
    }
}

/* Operand 0 is the result, as in a row. */
typedef struct {
    Multiplier multiplier;
    Extents extents;
    Matrix operands[3];
} Batch;

static void multiply_batch(const Row *row) {
    Batch batch = *(const Batch *)row->context;
    for (int64_t i = 0; i < row->count; i++) {
        for (int operand = 0; operand < 3; operand++)
            batch.operands[operand].data = &ROW_ELEMENT(char, row, operand, i);
        multiply(&batch.multiplier, batch.operands[0], batch.operands[1], batch.operands[2],
                 batch.extents);
    }
}

void compute_matmul(const Operation *operation, Tensor *result) {
    Tensor tensors[] = {window_on(result), window_on(operation->inputs[0]),
                        window_on(operation->inputs[1])};
    int axis = result->rank - 2;
    Batch batch = {
        .extents = {result->sizes[axis], result->sizes[axis + 1], tensors[1].sizes[axis + 1]}};
    if (tensors[2].sizes[axis] != batch.extents.depth)
        fail(ERROR_INTERNAL, "the inner sizes of prim::matmul differ");
    int64_t size = (int64_t)dtype_size(result->dtype);
    for (int i = 0; i < 3; i++) {
        const int64_t *strides = &tensors[i].strides[axis];
        batch.operands[i] = (Matrix){NULL, strides[0] * size, strides[1] * size};
        tensors[i].rank = axis;
    }
    Guard guard;
    batch.multiplier = create_multiplier(&guard, result->dtype, batch.extents);
    walk_rows_in_order((const Tensor *[]){&tensors[0], &tensors[1], &tensors[2]}, 3, multiply_batch,
                       &batch);
    guard_release(&guard);
}

static Tensor *pad_image(Arena *arena, const Operation *operation) {
    const Tensor *x = operation->inputs[0];
    int64_t low[MAX_RANK];
    int64_t high[MAX_RANK];
    evaluate_list(operation, ATTR_low, low);
    evaluate_list(operation, ATTR_high, high);
    Tensor shape = window_on(x);
    for (int axis = 2; axis < x->rank; axis++)
        shape.sizes[axis] += low[axis - 2] + high[axis - 2];
    Tensor *padded = tensor_give(arena, create_like(&shape));
    memset(padded->data, 0, tensor_bytes(padded));
    Tensor inside = window_on(padded);
    for (int axis = 2; axis < x->rank; axis++)
        window_narrow(&inside, axis, low[axis - 2], x->sizes[axis]);
    convert_elements(&inside, x);
    return padded;
}

/* The windows of the first group of the first image, as [channel, kernel.., position..]. */
static Tensor describe_windows(const Operation *operation, const Tensor *padded) {
    const Tensor *weight = operation->inputs[1];
    int64_t strides[MAX_RANK];
    int64_t dilations[MAX_RANK];
    evaluate_list(operation, ATTR_strides, strides);
    evaluate_list(operation, ATTR_dilations, dilations);
    int spatial = padded->rank - 2;
    Tensor windows = {.data = padded->data, .dtype = padded->dtype, .rank = 1 + 2 * spatial};
    windows.sizes[0] = weight->sizes[1];
    windows.strides[0] = padded->strides[1];
    for (int i = 0; i < spatial; i++) {
        windows.sizes[1 + i] = weight->sizes[2 + i];
        windows.strides[1 + i] =
            stepped_stride(padded->strides[2 + i], dilations[i], weight->sizes[2 + i]);
        windows.sizes[1 + spatial + i] = operation->shape.sizes[2 + i];
        windows.strides[1 + spatial + i] =
            stepped_stride(padded->strides[2 + i], strides[i], operation->shape.sizes[2 + i]);
    }
    return windows;
}

typedef struct {
    Multiplier multiplier;
    Extents extents;     /* of one group of one image */
    int64_t band_height; /* along the first spatial axis */
    void *columns;
} Convolution;

static void convolve_group(const Convolution *convolution, Matrix result, Matrix weight,
                           const Tensor *windows) {
    int axis = (windows->rank + 1) / 2;
    int64_t height = windows->sizes[axis];
    int64_t width = convolution->extents.columns / height;
    int64_t size = (int64_t)dtype_size(windows->dtype);
    for (int64_t start = 0; start < height; start += convolution->band_height) {
        Tensor band = window_on(windows);
        window_narrow(&band, axis, start, smaller(height - start, convolution->band_height));
        Tensor columns = window_on(&band);
        window_place(&columns, convolution->columns);
        convert_elements(&columns, &band);
        Extents extents = convolution->extents;
        extents.columns = band.sizes[axis] * width;
        multiply(&convolution->multiplier, matrix_from(result, 0, start * width), weight,
                 (Matrix){columns.data, extents.columns * size, size}, extents);
    }
}

void compute_conv(const Operation *operation, Tensor *result) {
    Guard guard;
    Arena *arena = arena_create_guarded(&guard);
    const Tensor *padded = pad_image(arena, operation);
    const Tensor *weight = tensor_give(arena, tensor_contiguous(operation->inputs[1]));
    int64_t groups = node_int(operation->node, ATTR_groups);
    if (padded->sizes[1] != groups * weight->sizes[1])
        fail(ERROR_INTERNAL, "the channels of prim::conv differ");
    int64_t size = (int64_t)dtype_size(result->dtype);
    Extents extents = {result->sizes[1] / groups,
                       tensor_count(result) / (result->sizes[0] * result->sizes[1]),
                       tensor_count(weight) / weight->sizes[0]};
    int64_t line = extents.depth * (extents.columns / result->sizes[2]);
    Convolution convolution = {.extents = extents};
    convolution.band_height = smaller(BAND_ELEMENTS / (line + 1) + 1, result->sizes[2]);
    int64_t band_elements = line * convolution.band_height;
    convolution.columns = tensor_give(arena, tensor_create(result->dtype, 1, &band_elements))->data;
    Guard scratch_guard;
    convolution.multiplier = create_multiplier(&scratch_guard, result->dtype, extents);

    Tensor windows = describe_windows(operation, padded);
    Matrix weights = {weight->data, extents.depth * size, size};
    Matrix results = {result->data, extents.columns * size, size};
    for (int64_t i = 0; i < result->sizes[0] * groups; i++) {
        windows.data = (char *)padded->data + i * weight->sizes[1] * padded->strides[1] * size;
        convolve_group(&convolution, matrix_from(results, i * extents.rows, 0),
                       matrix_from(weights, i % groups * extents.rows, 0), &windows);
    }
    guard_release(&scratch_guard);
    guard_release(&guard);
}
