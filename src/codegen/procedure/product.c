/* The matrix product of procedures: one routine for parts of matrices, of any sizes, in place.
 *
 * A block of the right factor is staged once and stays in the L2 cache, while the left factor's
 * tiles pass by it. Each element is summed in the same order however the result is divided. */
#include "codegen/builder/stage.h"
#include "codegen/procedure/procedure.h"
#include "codegen/tile/microkernel.h"
#include "optimize/tiling/procedure_plan.h"

typedef struct {
    Code *code;
    ProductPlan plan;
    LLVMValueRef scratch;
    const LLVMValueRef *operands;

    /* Where the loops are. */
    LLVMValueRef step;
    LLVMValueRef steps;
    LLVMValueRef padded_steps;
    LLVMValueRef keeps;
    Span columns;
} Product;

static LLVMValueRef scratch_part(const Product *product, Size offset) {
    return code_advance(product->code, DTYPE_U8, product->scratch, offset.constant);
}

/* A part of MULTIPLY_LEFT or MULTIPLY_RIGHT. */
static Matrix factor_part(const Product *product, int factor, LLVMValueRef row, LLVMValueRef rows,
                          LLVMValueRef column, LLVMValueRef columns) {
    const LLVMValueRef *given = product->operands + factor;
    DType dtype = product->plan.shape.dtype;
    LLVMValueRef data = code_step(product->code, dtype, given[0], row, given[1]);
    data = code_step(product->code, dtype, data, column, given[2]);
    return (Matrix){data, rows, columns, given[1], given[2]};
}

static LLVMValueRef has_dense_rows(Code *code, Matrix matrix) {
    return int_equal(code, matrix.column_stride, code_int(code, 1));
}

static void stage(const Product *product, Matrix source, LLVMValueRef destination,
                  LLVMValueRef width) {
    Code *code = product->code;
    TileShape shape = product->plan.shape;
    branch_begin(code, has_dense_rows(code, source));
    stage_rows(code, shape.dtype, shape.lanes, DENSE_IN_ROWS, source, destination, width);
    branch_else(code);
    stage_rows(code, shape.dtype, shape.lanes, DENSE_IN_COLUMNS, source, destination, width);
    branch_end(code);
}

/* How much of a part of `most` lies before the end. */
static LLVMValueRef part_length(Code *code, LLVMValueRef first, LLVMValueRef end, int64_t most) {
    return int_min(code, int_sub(code, end, first), code_int(code, most));
}

static LLVMValueRef staged_panel(const Product *product, LLVMValueRef column) {
    Code *code = product->code;
    return code_step(code, product->plan.shape.dtype,
                     scratch_part(product, product->plan.right_offset),
                     int_sub(code, column, product->columns.begin), product->padded_steps);
}

static void update_vector(const Product *product, LLVMValueRef result, LLVMValueRef sums,
                          Lanes lanes) {
    Code *code = product->code;
    DType dtype = product->plan.shape.dtype;
    LLVMValueRef old = code_select(code, product->keeps, load_lanes(code, dtype, result, lanes),
                                   lanes_constant(code, dtype, 0, lanes.count));
    LLVMValueRef scale = code_splat(code, product->operands[MULTIPLY_SCALE], lanes.count);
    LLVMValueRef sum = load_lanes(code, dtype, sums, (Lanes){lanes.count, NULL});
    store_lanes(code, dtype, result, lanes, emit_multiply_add(code, scale, sum, old));
}

static void update_rows(const Product *product, LLVMValueRef result, LLVMValueRef rows,
                        LLVMValueRef columns) {
    Code *code = product->code;
    TileShape shape = product->plan.shape;
    LLVMValueRef row = loop_count(code, rows);
    result = code_step(code, shape.dtype, result, row, product->operands[MULTIPLY_RESULT_STRIDE]);
    LLVMValueRef sums =
        code_element(code, shape.dtype, scratch_part(product, product->plan.sums_offset),
                     int_scale(code, row, shape.width));
    if (LLVMIsConstant(columns)) {
        for (int first = 0; first < shape.width; first += shape.lanes)
            update_vector(product, code_advance(code, shape.dtype, result, first),
                          code_advance(code, shape.dtype, sums, first), (Lanes){shape.lanes, NULL});
    } else {
        for (VectorLoop part = vector_loop(code, columns, shape.lanes, true);
             vector_loop_next(&part);)
            update_vector(product, code_element(code, shape.dtype, result, part.first),
                          code_element(code, shape.dtype, sums, part.first), part.lanes);
    }
    loop_end(code);
}

/* The panels of one tile of rows. Each prefetches one row of the next tile. */
static void multiply_tiles(const Product *product, LLVMValueRef row, Matrix left) {
    Code *code = product->code;
    const LLVMValueRef *operands = product->operands;
    TileShape shape = product->plan.shape;
    LLVMValueRef width = code_int(code, shape.width);
    LLVMValueRef skipped =
        int_sub(code, int_add(code, row, operands[MULTIPLY_DIAGONAL]), product->columns.begin);
    skipped = int_mul(code, int_div(code, int_max(code, skipped, code_int(code, 0)), width), width);
    LLVMValueRef first = int_add(code, product->columns.begin, skipped);
    LLVMValueRef column = loop_begin(code, first, product->columns.end, shape.width);
    LLVMValueRef result = code_step(code, shape.dtype, operands[MULTIPLY_RESULT], row,
                                    operands[MULTIPLY_RESULT_STRIDE]);
    result = code_element(code, shape.dtype, result, column);
    int64_t element_bytes = (int64_t)dtype_size(shape.dtype);
    for (int i = 0; i < shape.rows; i++) {
        LLVMValueRef start = code_step(code, shape.dtype, result, code_int(code, i),
                                       operands[MULTIPLY_RESULT_STRIDE]);
        prefetch_bytes(code, code_advance(code, DTYPE_U8, start, CACHE_LINE_BYTES - 1),
                       shape.width * element_bytes, WRITE_NOW);
    }
    LLVMValueRef panel = int_div(code, int_sub(code, column, first), width);
    LLVMValueRef next_row =
        int_offset(code, int_min(code, panel, code_int(code, shape.rows - 1)), shape.rows);
    Microkernel micro =
        microkernel_for(shape, size_constant(shape.rows), size_constant(shape.width));
    call_microkernel(
        code, &micro,
        (MicrokernelCall){.left = left.data,
                          .left_row = left.row_stride,
                          .right = {staged_panel(product, column), .depth = product->steps},
                          .sums = scratch_part(product, product->plan.sums_offset),
                          .sums_row = width,
                          .ahead =
                              code_step(code, shape.dtype, left.data, next_row, left.row_stride),
                          .ahead_step = code_int(code, element_bytes)});
    LLVMValueRef columns = part_length(code, column, product->columns.end, shape.width);
    branch_begin(code, int_equal(code, columns, width));
    update_rows(product, result, left.rows, width);
    branch_else(code);
    update_rows(product, result, left.rows, columns);
    branch_end(code);
    loop_end(code);
}

/* Left rows are staged if they are not dense, or if a tile would read beyond them. */
static void multiply_block(const Product *product) {
    Code *code = product->code;
    const ProductPlan *plan = &product->plan;
    TileShape shape = plan->shape;
    LLVMValueRef end =
        int_min(code, product->operands[MULTIPLY_ROWS],
                int_sub(code, product->columns.end, product->operands[MULTIPLY_DIAGONAL]));
    LLVMValueRef first = loop_begin(code, code_int(code, 0), end, plan->left_rows);
    Matrix left =
        factor_part(product, MULTIPLY_LEFT, first, part_length(code, first, end, plan->left_rows),
                    product->step, product->steps);
    LLVMValueRef height = code_int(code, shape.rows);
    LLVMValueRef in_place =
        code_select(code, has_dense_rows(code, left),
                    int_mul(code, int_div(code, left.rows, height), height), code_int(code, 0));
    LLVMValueRef staged = scratch_part(product, plan->left_offset);
    branch_begin(code, int_less(code, in_place, left.rows));
    Matrix rest = left;
    rest.data = code_step(code, shape.dtype, left.data, in_place, left.row_stride);
    rest.rows = int_sub(code, left.rows, in_place);
    stage(product, rest, staged, product->padded_steps);
    branch_end(code);
    LLVMValueRef row = loop_begin(code, code_int(code, 0), left.rows, shape.rows);
    LLVMValueRef is_in_place = int_less(code, row, in_place);
    Matrix tile = {.rows = part_length(code, row, left.rows, shape.rows),
                   .row_stride =
                       code_select(code, is_in_place, left.row_stride, product->padded_steps)};
    tile.data = code_step(code, shape.dtype, code_select(code, is_in_place, left.data, staged),
                          code_select(code, is_in_place, row, int_sub(code, row, in_place)),
                          tile.row_stride);
    multiply_tiles(product, int_add(code, first, row), tile);
    loop_end(code);
    loop_end(code);
}

static void multiply_chunk(Product *product) {
    Code *code = product->code;
    TileShape shape = product->plan.shape;
    LLVMValueRef columns = product->operands[MULTIPLY_COLUMNS];
    LLVMValueRef panels = int_div(code, code_int(code, product->plan.right_elements / shape.width),
                                  product->padded_steps);
    LLVMValueRef block_columns = int_scale(code, panels, shape.width);
    LLVMValueRef block = loop_count(code, int_ceildiv(code, columns, block_columns));
    product->columns.begin = int_mul(code, block, block_columns);
    product->columns.end =
        int_min(code, int_add(code, product->columns.begin, block_columns), columns);
    LLVMValueRef column =
        loop_begin(code, product->columns.begin, product->columns.end, shape.width);
    stage(product,
          factor_part(product, MULTIPLY_RIGHT, product->step, product->steps, column,
                      part_length(code, column, columns, shape.width)),
          staged_panel(product, column), code_int(code, shape.width));
    loop_end(code);
    multiply_block(product);
    loop_end(code);
}

/* With no depth there is still one chunk, which makes the sums zero. */
static void emit_product(Code *code, const void *variant, const LLVMValueRef *parameters) {
    Product product = {code, plan_product(code->arena, code->target, *(const DType *)variant),
                       parameters[0], .operands = parameters + 1};
    int lanes = product.plan.shape.lanes;
    LLVMValueRef zero = code_int(code, 0);
    LLVMValueRef depth = product.operands[MULTIPLY_DEPTH];
    LLVMValueRef has_rows = int_less(code, zero, product.operands[MULTIPLY_ROWS]);
    LLVMValueRef end = code_select(code, has_rows, int_max(code, depth, code_int(code, 1)), zero);
    product.step = loop_begin(code, zero, end, product.plan.chunk);
    product.steps = part_length(code, product.step, depth, product.plan.chunk);
    product.padded_steps =
        int_and(code, int_offset(code, product.steps, lanes - 1), code_int(code, -lanes));
    product.keeps = int_binary(code, LLVMOr, product.operands[MULTIPLY_KEEPS],
                               int_less(code, zero, product.step));
    multiply_chunk(&product);
    loop_end(code);
}

void call_product(Code *code, DType dtype, const LLVMValueRef *arguments) {
    call_routine(code, NULL, arena_format(code->arena, "product.%s", dtype_name(dtype)),
                 emit_product, &dtype, arguments, 1 + MULTIPLY_OPERANDS);
}
