#include "optimize/tiling/matmul_plan.h"

#include "optimize/fusion/index.h"
#include "optimize/tiling/dot.h"

enum {
    FEWEST_BLOCK_ROWS = 96, /* enough arithmetic on a chunk to hide the fetching of the next */
    MOST_BLOCK_ROWS = 256,
    DOT_ROWS = 4,            /* with more, transposing the right operand pays */
    IN_PLACE_TILES = 8,      /* with more, staging the right operand pays */
    STAGED_BLOCK_ROWS = 384, /* each block stages the right operand afresh */
    LONG_CHUNK = 4096,       /* for operands that are read only once */
    SHORT_CHUNK = 16,        /* as many distant rows as the hardware prefetches at once */
    NEAR_ELEMENTS = 4096,    /* of a right operand that the L1 cache holds, however it is read */
    WIDE_GROUP_COLUMNS = 2048,
    GROUP_COLUMNS = 256,
    MATVEC_DEPTH = 64,
    STRIP_DEPTH = 256,
    STRIP_COLUMNS = 1024,
};

bool is_axis_padded(const Node *contraction, int axis) {
    return !size_is(geometry_of(contraction, ATTR_low, axis), 0) ||
           !size_is(geometry_of(contraction, ATTR_high, axis), 0);
}

static int64_t window_steps(const Node *contraction) {
    return contraction->inputs[1]->type->sizes[2].constant *
           encoding_info((Encoding)node_int(contraction, ATTR_encoding))->steps;
}

/* In steps of depth. */
static int64_t group_channels(const Node *contraction) {
    SizeList taps = node_sizes(contraction, ATTR_taps);
    int64_t channels = window_steps(contraction);
    for (size_t axis = 0; axis < taps.count; axis++)
        channels /= taps.items[axis].constant;
    return channels;
}

bool line_is_one_run(Arena *arena, const Node *contraction) {
    const Type *image = contraction->inputs[0]->type;
    int last = image->rank - 3;
    return node_int(contraction, ATTR_groups) == 1 && !is_axis_padded(contraction, last) &&
           size_is(geometry_of(contraction, ATTR_dilations, last), 1) &&
           size_equal(view_of(arena, contraction->inputs[0]).strides[last + 1],
                      image->sizes[last + 2]);
}

/* The steps of depth of one group in a run. */
static int64_t window_run(Arena *arena, const Node *contraction) {
    SizeList taps = node_sizes(contraction, ATTR_taps);
    return group_channels(contraction) *
           (line_is_one_run(arena, contraction) ? taps.items[taps.count - 1].constant : 1);
}

static void describe_convolution(Arena *arena, const Node *contraction, MatmulPlan *plan) {
    const Type *result = contraction->outputs[0]->type;
    const Size *weights = contraction->inputs[1]->type->sizes;
    plan->groups = weights[0].constant;
    plan->encoding = (Encoding)node_int(contraction, ATTR_encoding);
    plan->run = window_run(arena, contraction);
    plan->rows = size_product(arena, result->sizes, result->rank - 1);
    plan->columns = size_floordiv(arena, result->sizes[result->rank - 1], weights[0]);
    plan->depth = size_constant(window_steps(contraction));
    plan->scale_run = plan->depth.constant;
    plan->left = LEFT_WINDOWS;
    plan->is_left_dense = true;
}

static void describe_matmul(Arena *arena, const Node *contraction, MatmulPlan *plan) {
    const Type *result = contraction->outputs[0]->type;
    int axis = result->rank - 2;
    plan->batch = (SizeList){result->sizes, axis};
    plan->rows = result->sizes[axis];
    plan->columns = result->sizes[axis + 1];
    plan->depth = contraction->inputs[0]->type->sizes[axis + 1];
    if (contraction->op == KERNEL_packed_matmul) {
        plan->encoding = (Encoding)node_int(contraction, ATTR_encoding);
        plan->scale_run = node_int(contraction, ATTR_run);
        plan->depth =
            size_floordiv(arena, plan->depth, size_constant(encoding_info(plan->encoding)->terms));
    }
    View left = view_of(arena, contraction->inputs[0]);
    plan->is_left_dense = size_is(left.strides[axis + 1], 1) || size_is(plan->depth, 1);
    if (!plan->is_left_dense && size_is(left.strides[axis], 1))
        plan->left = LEFT_TRANSPOSED;
}

/* A shallow and wide right operand, such as an image with its channels first. Its rows often evict
 * each other from the cache, and each tile would fetch them again. */
static bool is_strip(const Graph *graph, const MatmulPlan *plan) {
    return !is_at_most(plan->rows, plan->shape.rows) && is_at_most(plan->depth, STRIP_DEPTH) &&
           size_estimate(graph, plan->columns) >= STRIP_COLUMNS;
}

static void choose_right_access(Arena *arena, const Node *contraction, MatmulPlan *plan) {
    if (contraction->op == KERNEL_lined_matmul) {
        plan->right = RIGHT_STAGED;
        plan->right_density = DENSE_IN_ROWS;
        plan->lines = contraction->inputs[1]->type;
        return;
    }
    if (contraction->op != PRIM_matmul) {
        bool decodes = encoding_is_low_precision(plan->encoding) &&
                       (plan->left == LEFT_WINDOWS || !is_at_most(plan->rows, STREAMING_ROWS));
        plan->right = decodes ? RIGHT_DECODED : RIGHT_PACKED;
        return;
    }
    size_t axis = plan->batch.count;
    View right = view_of(arena, contraction->inputs[1]);
    plan->right_density =
        density_of(contraction->inputs[1]->type->sizes + axis, right.strides + axis);
    plan->is_right_near =
        is_at_most(right.strides[axis], 2 * plan->shape.width) ||
        is_at_most(size_mul(arena, right.strides[axis], plan->depth), NEAR_ELEMENTS);
    bool has_dots = plan->is_left_dense && size_is(right.strides[axis], 1);
    if (has_dots && (is_at_most(plan->rows, DOT_ROWS) || size_is(plan->columns, 1)))
        plan->right = RIGHT_DOTS;
    else if (plan->right_density == DENSE_IN_ROWS && !is_strip(contraction->graph, plan) &&
             is_at_most(plan->rows, IN_PLACE_TILES * plan->shape.rows))
        plan->right = RIGHT_IN_PLACE;
    else
        plan->right = RIGHT_STAGED;
}

/* Weights with scales wait for their decoding, not for memory. */
static bool suits_matvec(const MatmulPlan *plan) {
    const EncodingInfo *info = encoding_info(plan->encoding);
    return (plan->right == RIGHT_PACKED || plan->right == RIGHT_DECODED) &&
           plan->left == LEFT_IN_PLACE && plan->is_left_dense && !info->has_scales &&
           info->steps == 1 && size_range(plan->rows).min <= 1 && size_is_constant(plan->depth) &&
           plan->depth.constant >= MATVEC_DEPTH && size_is_constant(plan->columns) &&
           plan->columns.constant >= STREAMS * plan->shape.width;
}

static void choose_chunk(const Target *target, MatmulPlan *plan) {
    int64_t row_bytes = plan->shape.width * (int64_t)dtype_size(plan->shape.dtype);
    int64_t most = clamp(3 * (int64_t)target->l1_bytes / row_bytes, 64, 384);
    if (plan->right == RIGHT_DOTS ||
        (plan->right == RIGHT_PACKED && is_at_most(plan->rows, STREAMING_ROWS)))
        most = LONG_CHUNK;
    else if (plan->right == RIGHT_IN_PLACE && !plan->is_right_near)
        most = SHORT_CHUNK;
    plan->chunk = size_is_constant(plan->depth) ? even_part(plan->depth.constant, most) : most;
    if (plan->left == LEFT_WINDOWS)
        plan->chunk = plan->run *
                      even_part(plan->depth.constant / plan->run, clamp(most / plan->run, 1, most));
    if (encoding_info(plan->encoding)->has_scales && !size_is(plan->depth, plan->scale_run))
        plan->chunk = round_up(plan->chunk, plan->scale_run);
    plan->chunk = round_up(plan->chunk, encoding_info(plan->encoding)->steps);
    plan->has_one_chunk = is_at_most(plan->depth, plan->chunk);
}

/* A right operand that stays in L2 needs no tall block to pay for its fetching, and
 * a low one keeps the left rows in L1. */
static void choose_block(const Graph *graph, const Target *target, MatmulPlan *plan) {
    double row_bytes =
        size_estimate(graph, plan->depth) * (double)dtype_size(plan->shape.dtype) + 1;
    double right_bytes = row_bytes * size_estimate(graph, plan->columns);
    double l2_bytes = (double)target->l2_bytes;
    int64_t rows = clamp((int64_t)(l2_bytes / 2 / row_bytes), FEWEST_BLOCK_ROWS, MOST_BLOCK_ROWS);
    if (plan->right == RIGHT_PACKED && right_bytes <= l2_bytes / 4)
        rows = clamp((int64_t)((double)target->l1_bytes / 2 / row_bytes), 4 * plan->shape.rows, 96);
    else if (plan->right == RIGHT_STAGED && row_bytes * MOST_BLOCK_ROWS > l2_bytes / 2)
        rows = STAGED_BLOCK_ROWS;
    plan->block_tiles = divide_up(rows, plan->shape.rows);
    if (size_is_constant(plan->rows))
        plan->block_tiles =
            even_part(divide_up(plan->rows.constant, plan->shape.rows), plan->block_tiles);

    bool left_spills = (double)(plan->block_tiles * plan->shape.rows) * row_bytes > l2_bytes / 2;
    int64_t columns = 1;
    if (plan->right == RIGHT_IN_PLACE && !plan->is_right_near)
        columns = WIDE_GROUP_COLUMNS;
    else if (plan->left == LEFT_TRANSPOSED || (left_spills && !plan->has_one_chunk))
        columns = plan->has_one_chunk ? INT32_MAX : GROUP_COLUMNS;
    plan->group = divide_up(clamp(size_range(plan->columns).max, 1, columns), plan->shape.width);
}

static void reserve_scratch(Arena *arena, MatmulPlan *plan) {
    TileShape shape = plan->shape;
    int64_t left = 0;
    if (plan->left == LEFT_WINDOWS) {
        plan->left_stride = plan->depth.constant / plan->run;
        left = plan->groups * plan->run;
        plan->table_offset = scratch_reserve(arena, &plan->cost.scratch_bytes, DTYPE_I64,
                                             size_constant(block_rows(plan) * plan->left_stride));
    } else if (plan->left == LEFT_TRANSPOSED) {
        plan->left_stride = spread_stride(plan->chunk, shape.dtype);
        left = round_up(block_rows(plan), CACHE_LINE_BYTES) * plan->left_stride;
    }
    bool stages = plan->right == RIGHT_STAGED || plan->right == RIGHT_DECODED;
    int64_t right = stages ? round_up(plan->chunk, shape.lanes) * shape.width : 0;
    int64_t sums =
        shape.width * (plan->has_one_chunk ? shape.rows : block_rows(plan) * plan->group);
    if (plan->has_matvec && sums < plan->columns.constant + shape.width)
        sums = plan->columns.constant + shape.width;
    Size *total = &plan->cost.scratch_bytes;
    plan->sums_offset = scratch_reserve(arena, total, shape.dtype, size_constant(sums));
    plan->left_offset = scratch_reserve(arena, total, shape.dtype, size_constant(left));
    plan->right_offset = scratch_reserve(arena, total, shape.dtype, size_constant(right));
}

MatmulPlan plan_matmul(Arena *arena, const Node *contraction, const Target *target) {
    MatmulPlan plan = {0};
    if (contraction->op == KERNEL_direct_conv)
        describe_convolution(arena, contraction, &plan);
    else
        describe_matmul(arena, contraction, &plan);
    plan.shape = tile_shape(target, contraction->outputs[0]->type->dtype, plan.columns);
    plan.shape = fit_dot(target, dot_for_encoding(target, plan.encoding), plan.shape);
    choose_right_access(arena, contraction, &plan);
    plan.has_matvec = suits_matvec(&plan);
    choose_chunk(target, &plan);
    choose_block(contraction->graph, target, &plan);
    reserve_scratch(arena, &plan);
    Size steps = size_mul(arena, type_count(arena, contraction->outputs[0]->type), plan.depth);
    plan.cost.flops = size_scale(arena, steps, 2 * encoding_info(plan.encoding)->terms);
    return plan;
}
