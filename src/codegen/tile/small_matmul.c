#include "codegen/tile/small_matmul.h"

#include "codegen/tile/epilogue.h"
#include "support/memory.h"

enum { MOST_SUMS = 32 };
enum { LEFT, RIGHT, SUMS, ROWS, TAP_STRIDE };

typedef struct {
    const SmallMatmulPlan *plan;
    SmallTile tile;
} Variant;

/* Some of the columns, for some of the rows. */
typedef struct {
    Code *code;
    const SmallMatmulPlan *plan;
    SmallTile tile;
    int first_vector; /* counted from the panel that `right` and `sums` point at */
    LLVMValueRef left;
    LLVMValueRef right;
    LLVMValueRef sums;
    LLVMValueRef rows;
    LLVMValueRef tap_stride;
} Strip;

/* Where one of the strip's vectors lies, among panels of that shape and so many rows. */
static int64_t vector_offset(const Strip *strip, int vector, TileShape shape, int64_t rows) {
    vector += strip->first_vector;
    int64_t panel = vector / shape.vectors;
    return panel * rows * shape.width + (int64_t)(vector % shape.vectors) * shape.lanes;
}

static void multiply_step(const Strip *strip, LLVMValueRef left, LLVMValueRef right,
                          const LLVMValueRef *sums) {
    Code *code = strip->code;
    const SmallMatmulPlan *plan = strip->plan;
    DType dtype = plan->shape.dtype;
    LLVMValueRef weights[MOST_SUMS];
    for (int i = 0; i < strip->tile.vectors; i++) {
        int64_t offset = vector_offset(strip, i, plan->shape, plan->taps * plan->run);
        weights[i] = load_lanes(code, dtype, code_advance(code, dtype, right, offset),
                                (Lanes){plan->shape.lanes, NULL});
    }
    for (int row = 0; row < strip->tile.rows; row++) {
        LLVMValueRef address = code_advance(code, dtype, left, row * plan->row_stride);
        LLVMValueRef factor =
            code_splat(code, load_lanes(code, dtype, address, ONE_LANE), plan->shape.lanes);
        for (int i = 0; i < strip->tile.vectors; i++)
            accumulate_product(code, *sums++, factor, weights[i]);
    }
}

static LLVMValueRef add_parts(const Strip *strip, const LLVMValueRef *sums, int parts) {
    if (parts == 1)
        return local_get(strip->code, *sums);
    int apart = parts / 2 * strip->tile.rows * strip->tile.vectors;
    LLVMValueRef first = add_parts(strip, sums, parts / 2);
    return emit_binary(strip->code, PRIM_add, strip->plan->shape.dtype, first,
                       add_parts(strip, sums + apart, parts / 2));
}

static void multiply_tile(const Strip *strip, LLVMValueRef first_row) {
    Code *code = strip->code;
    const SmallMatmulPlan *plan = strip->plan;
    TileShape shape = plan->shape;
    SmallTile tile = strip->tile;
    int count = tile.rows * tile.vectors;
    LLVMValueRef sums[MOST_SUMS];
    for (int i = 0; i < count * tile.parts; i++)
        sums[i] = local_create(code, lanes_constant(code, shape.dtype, 0, shape.lanes));
    LLVMValueRef left =
        code_element(code, shape.dtype, strip->left, int_scale(code, first_row, plan->row_stride));
    LLVMValueRef tap = loop_count(code, code_int(code, plan->taps));
    left = code_step(code, shape.dtype, left, tap, strip->tap_stride);
    LLVMValueRef right = code_element(code, shape.dtype, strip->right,
                                      int_scale(code, tap, plan->run * shape.width));
    LLVMValueRef step =
        loop_begin(code, code_int(code, 0), code_int(code, plan->run), plan->unrolled);
    left = code_element(code, shape.dtype, left, step);
    right = code_element(code, shape.dtype, right, int_scale(code, step, shape.width));
    for (int64_t i = 0; i < plan->unrolled; i++)
        multiply_step(strip, code_advance(code, shape.dtype, left, i),
                      code_advance(code, shape.dtype, right, i * shape.width),
                      &sums[i % tile.parts * count]);
    loop_end(code);
    loop_end(code);
    LLVMValueRef start = code_element(code, shape.dtype, strip->sums,
                                      int_scale(code, first_row, plan->sums_shape.width));
    for (int i = 0; i < count; i++) {
        int64_t row = i / tile.vectors;
        int64_t offset = vector_offset(strip, i % tile.vectors, plan->sums_shape, plan->panel_rows);
        store_lanes(code, shape.dtype,
                    code_advance(code, shape.dtype, start, offset + row * plan->sums_shape.width),
                    (Lanes){shape.lanes, NULL}, add_parts(strip, &sums[i], tile.parts));
    }
}

/* So many vectors of columns, from the start of a panel. */
static void multiply_columns(Strip strip, LLVMValueRef panel, int vectors) {
    Code *code = strip.code;
    const SmallMatmulPlan *plan = strip.plan;
    TileShape shape = plan->shape;
    strip.right = code_element(code, shape.dtype, strip.right,
                               int_scale(code, panel, plan->taps * plan->run * shape.width));
    LLVMValueRef place =
        int_peel(code, &panel, code_int(code, plan->sums_shape.width / shape.width));
    place = int_add(code, int_scale(code, place, shape.width),
                    int_scale(code, panel, plan->panel_rows * plan->sums_shape.width));
    strip.sums = code_element(code, shape.dtype, strip.sums, place);
    for (; strip.first_vector < vectors; strip.first_vector += strip.tile.vectors) {
        strip.tile.vectors = (int)clamp(vectors - strip.first_vector, 1, strip.tile.vectors);
        LLVMValueRef last = int_offset(code, strip.rows, -strip.tile.rows);
        LLVMValueRef row = loop_begin(code, code_int(code, 0), strip.rows, strip.tile.rows);
        multiply_tile(&strip, int_min(code, row, last));
        loop_end(code);
    }
}

static void emit_block(Code *code, const void *context, const LLVMValueRef *parameters) {
    const Variant *variant = context;
    const SmallMatmulPlan *plan = variant->plan;
    Strip strip = {code,
                   plan,
                   variant->tile,
                   .left = parameters[LEFT],
                   .right = parameters[RIGHT],
                   .sums = parameters[SUMS],
                   .rows = parameters[ROWS],
                   .tap_stride = parameters[TAP_STRIDE]};
    int64_t panels = divide_up(strip.tile.vectors, plan->shape.vectors);
    int64_t group = panels * plan->shape.vectors;
    int64_t vectors = divide_up(plan->columns.constant, plan->shape.lanes);
    LLVMValueRef end = code_int(code, vectors / group * panels);
    if (vectors >= group) {
        multiply_columns(strip, loop_begin(code, code_int(code, 0), end, panels), (int)group);
        loop_end(code);
    }
    multiply_columns(strip, end, (int)(vectors % group));
}

static void call_block(Code *code, const SmallMatmulPlan *plan, SmallTile tile,
                       const LLVMValueRef *arguments, size_t count) {
    const char *name = arena_format(code->arena, "small_%dx%d_of_%dx%d%s_%lldx%lldx%lld_%lld_%lld",
                                    tile.rows, tile.vectors, plan->shape.vectors, plan->shape.lanes,
                                    dtype_name(plan->shape.dtype), (long long)plan->taps,
                                    (long long)plan->run, (long long)plan->columns.constant,
                                    (long long)plan->row_stride, (long long)plan->panel_rows);
    call_routine(code, NULL, name, emit_block, &(Variant){plan, tile}, arguments, count);
}

typedef struct {
    Kernel *kernel;
    const SmallMatmulPlan *plan;
    TileEpilogue epilogue;
    Batch batch;
    Operand left;
    Operand right;
} SmallMatmul;

/* The choice of tile follows from the line's rows, so that no result depends on the tasks. */
static void multiply_block(const SmallMatmul *matmul, LLVMValueRef first, LLVMValueRef rows) {
    Kernel *kernel = matmul->kernel;
    Code *code = kernel->code;
    const SmallMatmulPlan *plan = matmul->plan;
    TileShape shape = plan->sums_shape;
    LLVMValueRef left =
        code_element(code, shape.dtype, operand_in_batch(kernel, &matmul->left, &matmul->batch),
                     int_scale(code, first, plan->row_stride));
    LLVMValueRef sums =
        code_advance(code, shape.dtype, kernel->scratch, (int64_t)plan->tile.rows * shape.width);
    LLVMValueRef arguments[] = {[LEFT] = left,
                                [RIGHT] = matmul->right.data,
                                [SUMS] = sums,
                                [ROWS] = rows,
                                [TAP_STRIDE] = code_int(code, plan->tap_stride)};
    bool may_be_few = size_range(plan->rows).min < plan->tile.rows;
    if (may_be_few) {
        branch_begin(
            code, int_less(code, kernel_size(kernel, plan->rows), code_int(code, plan->tile.rows)));
        call_block(code, plan, plan->lone_row, arguments, COUNT_OF(arguments));
        branch_else(code);
    }
    call_block(code, plan, plan->tile, arguments, COUNT_OF(arguments));
    if (may_be_few)
        branch_end(code);
    LLVMValueRef panel =
        loop_count(code, code_int(code, divide_up(plan->columns.constant, shape.width)));
    sums =
        code_step(code, shape.dtype, sums, panel, code_int(code, plan->panel_rows * shape.width));
    emit_epilogue(&matmul->epilogue, sums, first, rows, panel);
    loop_end(code);
}

/* A task's rows in a line start with a whole tile, so one that moves back stays in the line. */
void emit_small_matmul(Kernel *kernel, const Node *contraction, const SmallMatmulPlan *plan) {
    Code *code = kernel->code;
    const Type *type = contraction->outputs[0]->type;
    SmallMatmul matmul = {kernel, plan,
                          .batch = batch_of(kernel, (SizeList){type->sizes, type->rank - 2})};
    matmul.epilogue =
        matrix_epilogue(kernel, contraction->outputs[0], &matmul.batch, plan->sums_shape);
    matmul.left = operand_of(kernel, contraction->inputs[0]);
    matmul.right = operand_of(kernel, contraction->inputs[1]);
    LLVMValueRef lines = kernel_extent(kernel, plan->lines);
    LLVMValueRef length = kernel_extent(kernel, plan->rows);
    LLVMValueRef tiles = int_ceildiv(code, length, code_int(code, plan->tile.rows));
    Span share = kernel_share(kernel, int_mul(code, lines, tiles));
    LLVMValueRef line = size_is(plan->lines, 1)
                            ? code_int(code, 0)
                            : loop_begin(code, int_div(code, share.begin, tiles),
                                         int_ceildiv(code, share.end, tiles), 1);
    batch_set(kernel, &matmul.batch, line);
    if (!size_is(plan->lines, 1))
        share = span_within(code, share, int_mul(code, line, tiles), tiles);
    LLVMValueRef end = int_min(code, int_scale(code, share.end, plan->tile.rows), length);
    LLVMValueRef first =
        loop_begin(code, int_scale(code, share.begin, plan->tile.rows), end, plan->block_rows);
    multiply_block(&matmul, first,
                   int_min(code, int_sub(code, end, first), code_int(code, plan->block_rows)));
    loop_end(code);
    if (!size_is(plan->lines, 1))
        loop_end(code);
}
