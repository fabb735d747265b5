/* Whether a 3 x 3 convolution goes by Winograd's method, and in patches of what size.
 *
 * Larger patches save more multiplications, but waste more at the image's edge and make the weights
 * larger: four times, for 4 x 4. With few pixels the weights' way from memory sets the pace. */
#include <math.h>

#include "optimize/selection/rewriter.h"
#include "optimize/tiling/encoding.h"
#include "optimize/tiling/winograd_plan.h"
#include "support/memory.h"

/* Of one core. Transforms are counted for one vector at one point. */
static const double input_transform_cycles = 3;
static const double output_transform_cycles = 4;
static const double window_cycles = 30; /* to list one */
static const double memory_bytes_each_cycle = 5;
static const double weight_transform_cycles = 16; /* if the weights change from call to call */

typedef struct {
    const Target *target;
    DType dtype;
    double images;
    double pixels[2];
    double inputs;
    int64_t outputs;
    bool has_constant_weights;
} Problem;

/* Fetching overlaps with arithmetic, but not perfectly. */
static double with_fetching(const Problem *problem, double cycles, int points) {
    double bytes =
        points * problem->inputs * (double)problem->outputs * (double)dtype_size(problem->dtype);
    double fetching = bytes / memory_bytes_each_cycle;
    return fmax(cycles, fetching) + fmin(cycles, fetching) / 8;
}

static double vectors_of(const Problem *problem, double elements) {
    return ceil(elements * (double)dtype_size(problem->dtype) / problem->target->vector_bytes);
}

static double direct_cycles(const Problem *problem) {
    int taps = WINOGRAD_TAPS * WINOGRAD_TAPS;
    double rows = problem->images * problem->pixels[0] * problem->pixels[1];
    double depth = taps * problem->inputs;
    double cycles = matmul_cycles(problem->target, problem->dtype, rows, depth, problem->outputs) +
                    rows * window_cycles;
    return with_fetching(problem, cycles, taps);
}

static double winograd_cycles(const Problem *problem, const int *patch) {
    enum { TILE_SETUP_STEPS = 6 };
    int points = winograd_matrices(patch[0])->points * winograd_matrices(patch[1])->points;
    double rows =
        problem->images * ceil(problem->pixels[0] / patch[0]) * ceil(problem->pixels[1] / patch[1]);
    double outputs = vectors_of(problem, (double)problem->outputs);
    double cycles = matmul_cycles(problem->target, problem->dtype, rows,
                                  problem->inputs + TILE_SETUP_STEPS, problem->outputs) +
                    rows * (vectors_of(problem, problem->inputs) + 1) * input_transform_cycles +
                    rows * outputs * output_transform_cycles;
    if (!problem->has_constant_weights)
        cycles += problem->inputs * outputs * weight_transform_cycles;
    return with_fetching(problem, points * cycles, points);
}

static bool is_eligible(const Node *conv) {
    enum { FEWEST_CHANNELS = 8 }; /* with fewer, the transforms are all the work */
    if (!dtype_is_float(conv->outputs[0]->type->dtype) || node_int(conv, ATTR_groups) != 1 ||
        conv->inputs[0]->type->rank != 4 ||
        extent_of(conv->inputs[1], 1).constant < FEWEST_CHANNELS)
        return false;
    for (int axis = 0; axis < 2; axis++) {
        if (!size_is(geometry_of(conv, ATTR_taps, axis), WINOGRAD_TAPS) ||
            !size_is(geometry_of(conv, ATTR_strides, axis), 1) ||
            !size_is(geometry_of(conv, ATTR_dilations, axis), 1))
            return false;
    }
    return true;
}

/* [points, taps]: what each tap gives to each point. */
static Value *build_weight_transform(Rewriter *rewriter, DType dtype, const int *patch) {
    const WinogradMatrices *down = winograd_matrices(patch[0]);
    const WinogradMatrices *across = winograd_matrices(patch[1]);
    int64_t sizes[] = {(int64_t)down->points * across->points, WINOGRAD_TAPS * WINOGRAD_TAPS};
    Tensor *matrix = tensor_give(rewriter->arena, tensor_create(dtype, 2, sizes));
    for (int point = 0; point < sizes[0]; point++) {
        for (int tap = 0; tap < sizes[1]; tap++) {
            double factor = down->weight[point / across->points][tap / WINOGRAD_TAPS] *
                            across->weight[point % across->points][tap % WINOGRAD_TAPS];
            element_from_real(dtype, tensor_element(matrix, point * sizes[1] + tap), factor);
        }
    }
    return build_constant(&rewriter->builder, matrix);
}

static Value *transform_weights(Rewriter *rewriter, Value *packed, const int *patch) {
    Builder *builder = &rewriter->builder;
    Size panels = extent_of(packed, 1);
    Size taps = size_constant(WINOGRAD_TAPS * WINOGRAD_TAPS);
    Size rest = size_constant(extent_of(packed, 2).constant / taps.constant *
                              extent_of(packed, 3).constant);
    Value *transform = build_weight_transform(rewriter, packed->type->dtype, patch);
    transform = build_broadcast(builder, transform, SHAPE(panels, extent_of(transform, 0), taps));
    packed = build_reshape(builder, packed, SHAPE(panels, taps, rest));
    /* As loops, it writes one stream. A tile's rows would lie a large power of two apart. */
    return build_materialized(rewriter, is_constant(rewriter, packed)
                                            ? build_binary(builder, PRIM_matmul, transform, packed)
                                            : multiply_by_loops(rewriter, transform, packed));
}

Value *convolve_by_winograd(Rewriter *rewriter, const Node *conv, int terms) {
    static const int patches[][2] = {{2, 2}, {2, 4}, {4, 2}, {4, 4}};
    if (rewriter->strict || !is_eligible(conv))
        return NULL;
    const Value *result = conv->outputs[0];
    Value *weights = conv->inputs[1];
    Problem problem = {.target = layout_target(rewriter->target),
                       .dtype = result->type->dtype,
                       .images = estimate(rewriter, extent_of(result, 0)),
                       .pixels = {estimate(rewriter, extent_of(result, 1)),
                                  estimate(rewriter, extent_of(result, 2))},
                       .inputs = (double)extent_of(weights, 1).constant,
                       .outputs = extent_of(weights, 0).constant,
                       .has_constant_weights = is_constant(rewriter, weights)};
    const int *best = NULL;
    double least = direct_cycles(&problem) / terms;
    for (size_t i = 0; i < sizeof(patches) / sizeof(patches[0]); i++) {
        /* A larger patch also costs memory and accuracy, so it must win clearly. */
        double cycles = winograd_cycles(&problem, patches[i]);
        if (cycles < 0.95 * least) {
            least = cycles;
            best = patches[i];
        }
    }
    if (!best)
        return NULL;
    Value *packed = pack_filters(rewriter, weights, 1);
    /* Few patches need the plain filters. Read from the model's own constant, they take no memory
     * until then, if that is mapped from a file. */
    Value *filters = match_op(weights, PRIM_constant) ? weights : packed;
    Value *inputs[] = {build_dense_image(rewriter, conv->inputs[0]),
                       transform_weights(rewriter, packed, best), filters,
                       build_channel_gains(rewriter, packed)};
    Value *contraction =
        build_convolution_kernel(rewriter, KERNEL_winograd, conv, inputs, COUNT_OF(inputs));
    node_set(contraction->node,
             attribute_sizes(ATTR_shape, SHAPE(size_constant(best[0]), size_constant(best[1]))));
    if (filters == packed)
        node_set(contraction->node, attribute_int(ATTR_encoding, ENCODING_PLAIN));
    return contraction;
}
