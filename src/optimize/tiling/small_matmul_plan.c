#include "optimize/tiling/small_matmul_plan.h"

#include <math.h>

#include "optimize/fusion/index.h"

enum {
    DEEPEST = 256, /* beyond which a sum is taken in chunks, for the sake of its error */
    SUMS_IN_FLIGHT = 8,
    UNROLLED_STEPS = 4,
    MOST_BLOCK_ROWS = 72,
};

static bool describe_sequence(Arena *arena, const Node *conv, SmallMatmulPlan *plan) {
    const Type *result = conv->outputs[0]->type;
    if (result->rank != 4 || !size_is(conv->inputs[0]->type->sizes[1], 1) ||
        is_axis_padded(conv, 0) || is_axis_padded(conv, 1))
        return false;
    Size pixel = view_of(arena, conv->inputs[0]).strides[2];
    plan->lines = result->sizes[0];
    plan->rows = result->sizes[2];
    plan->taps = geometry_of(conv, ATTR_taps, 1).constant;
    plan->row_stride = pixel.constant * geometry_of(conv, ATTR_strides, 1).constant;
    plan->tap_stride = pixel.constant * geometry_of(conv, ATTR_dilations, 1).constant;
    /* A tile of the general kernel can take rows from several lines. */
    return size_is_constant(pixel) && size_is(geometry_of(conv, ATTR_taps, 0), 1) &&
           (size_estimate(conv->graph, plan->lines) <= 1 ||
            size_estimate(conv->graph, plan->rows) >= plan->shape.rows);
}

static bool describe_matrix(Arena *arena, const Node *matmul, const MatmulPlan *general,
                            SmallMatmulPlan *plan) {
    Size stride = view_of(arena, matmul->inputs[0]).strides[general->batch.count];
    plan->lines = size_product(arena, general->batch.items, general->batch.count);
    plan->rows = general->rows;
    plan->taps = 1;
    plan->row_stride = stride.constant;
    return size_is(plan->lines, 1) && size_is_constant(stride);
}

static bool is_small(const Graph *graph, const Target *target, const MatmulPlan *general) {
    double size = (double)dtype_size(general->shape.dtype);
    double depth = (double)general->depth.constant;
    double columns = (double)general->columns.constant;
    return depth > 0 && depth <= DEEPEST && columns > 0 &&
           depth * columns * size <= 2 * (double)target->l1_bytes &&
           columns * size * general->shape.rows <= (double)target->l1_bytes / 2 &&
           size_estimate(graph, general->rows) * (depth + columns) * size <=
               (double)target->l2_bytes;
}

static int64_t all_vectors(const SmallMatmulPlan *plan) {
    return divide_up(plan->columns.constant, plan->shape.lanes);
}

/* A low tile hides the latency of its multiply-adds by taking more panels, or else more steps. */
static SmallTile tile_of_height(const Target *target, const SmallMatmulPlan *plan, int rows) {
    SmallTile tile = {rows, vectors_in_a_pass(target, plan->shape.vectors, rows), 1};
    for (int sums = rows * tile.vectors;
         sums < SUMS_IN_FLIGHT && 4 * sums <= target->vector_registers; sums *= 2) {
        if (tile.vectors < all_vectors(plan))
            tile.vectors *= 2;
        else if (plan->unrolled % (2 * tile.parts) == 0)
            tile.parts *= 2;
    }
    return tile;
}

/* The height that wastes least on the overlap of the last tile. */
static int choose_height(const SmallMatmulPlan *plan) {
    int tallest = plan->shape.rows;
    if (!size_is_constant(plan->rows))
        return tallest;
    if (plan->rows.constant <= tallest)
        return (int)clamp(plan->rows.constant, 1, tallest);
    int best = tallest;
    double least = INFINITY;
    for (int rows = tallest; rows > 0; rows--) {
        double cycles = (double)divide_up(plan->rows.constant, rows) *
                        (fmax(rows * plan->shape.vectors, SUMS_IN_FLIGHT) + 0.5);
        if (cycles < least) {
            least = cycles;
            best = rows;
        }
    }
    return best;
}

static void choose_tiles(Arena *arena, const Target *target, SmallMatmulPlan *plan) {
    plan->unrolled = plan->run < 2 * UNROLLED_STEPS ? (int)plan->run : UNROLLED_STEPS;
    while (plan->run % plan->unrolled)
        plan->unrolled--;
    plan->tile = tile_of_height(target, plan, choose_height(plan));
    plan->lone_row = tile_of_height(target, plan, 1);
    int64_t columns = round_up(plan->columns.constant, plan->shape.width);
    plan->sums_shape = plan->shape;
    /* The epilogue of a lone row can overlap its chains only across columns. */
    if (plan->shape.vectors == 2 &&
        plan->columns.constant % (2 * (int64_t)plan->shape.width) == 0) {
        plan->sums_shape.vectors *= 2;
        plan->sums_shape.width *= 2;
    }
    int64_t rows = (int64_t)(target->l1_bytes / 8 / dtype_size(plan->shape.dtype)) / columns;
    int64_t tiles = divide_up(clamp(rows, 1, MOST_BLOCK_ROWS), plan->tile.rows);
    if (size_is_constant(plan->rows))
        tiles = even_part(divide_up(plan->rows.constant, plan->tile.rows), tiles);
    plan->block_rows = tiles * plan->tile.rows;
    plan->panel_rows = plan->block_rows + plan->tile.rows;
    scratch_reserve(arena, &plan->cost.scratch_bytes, plan->shape.dtype,
                    size_constant(plan->panel_rows * columns));
}

bool plan_small_matmul(Arena *arena, const Node *contraction, const Target *target,
                       SmallMatmulPlan *plan) {
    if (contraction->op != KERNEL_direct_conv && contraction->op != KERNEL_packed_matmul)
        return false;
    MatmulPlan general = plan_matmul(arena, contraction, target);
    if (general.encoding != ENCODING_PLAIN || !dtype_is_float(general.shape.dtype) ||
        general.groups > 1 || !general.is_left_dense || size_is(general.rows, 0) ||
        !is_small(contraction->graph, target, &general))
        return false;
    *plan = (SmallMatmulPlan){
        .columns = general.columns, .shape = general.shape, .cost.flops = general.cost.flops};
    if (general.left == LEFT_WINDOWS ? !describe_sequence(arena, contraction, plan)
                                     : !describe_matrix(arena, contraction, &general, plan))
        return false;
    plan->run = general.depth.constant / plan->taps;
    choose_tiles(arena, target, plan);
    return true;
}
