/* Whether a convolution goes by Winograd's method, and in patches of what size.
 *
 * Larger patches save more multiplications, but waste more at the image's edge and make the weights
 * larger: four times, for 4 x 4. With few pixels the weights' way from memory sets the pace. A 3 x
 * 3 filter may be transformed along both axes. Any filter may be along one, with up to 10 points,
 * which rounds no worse. */
#include <math.h>

#include "ir/cost.h"
#include "optimize/selection/quantization/quantized.h"
#include "optimize/tiling/winograd_plan.h"
#include "support/memory.h"

/* Of one core. Transforms are counted for one vector at one point. */
static const double input_transform_cycles = 3;
static const double output_transform_cycles = 4;
static const double window_cycles = 30;      /* to list one */
static const double patch_cycles = 60;       /* to list and check one of a single axis */
static const double patch_panel_cycles = 20; /* and to finish it for one panel */
static const double least_saving = 2e4;      /* that repays the code for such patches */
static const double memory_bytes_each_cycle = 5;
static const double weight_transform_cycles = 16; /* if the weights change from call to call */

typedef struct {
    const Target *target;
    DType dtype;
    double images;
    double pixels[2];
    int taps[2];
    double dilations[2];
    double inputs;
    int64_t outputs;
    bool is_guessed; /* the number of pixels */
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
    int taps = problem->taps[0] * problem->taps[1];
    double rows = problem->images * problem->pixels[0] * problem->pixels[1];
    double depth = taps * problem->inputs;
    double cycles = matmul_cycles(problem->target, problem->dtype, rows, depth, problem->outputs) +
                    rows * window_cycles;
    return with_fetching(problem, cycles, taps);
}

static double winograd_cycles(const Problem *problem, const Transform *transform) {
    enum { TILE_SETUP_STEPS = 6 };
    int points = point_count(transform);
    int segments = segment_count(transform);
    double rows = problem->images;
    for (int axis = 0; axis < 2; axis++)
        rows *= problem->dilations[axis] *
                ceil(problem->pixels[axis] /
                     (transform->axes[axis].outputs * problem->dilations[axis]));
    double inputs = segments * (vectors_of(problem, problem->inputs) + 1);
    double outputs = vectors_of(problem, (double)problem->outputs);
    double cycles = matmul_cycles(problem->target, problem->dtype, rows,
                                  segments * problem->inputs + TILE_SETUP_STEPS, problem->outputs) +
                    rows * (inputs * input_transform_cycles + outputs * output_transform_cycles);
    if (!problem->has_constant_weights)
        cycles += problem->inputs * outputs * weight_transform_cycles;
    cycles *= points;
    if (has_one_axis(transform))
        cycles += rows * (patch_cycles + outputs / 2 * patch_panel_cycles) +
                  (problem->is_guessed ? 0 : least_saving);
    return with_fetching(problem, cycles, points * segments);
}

typedef struct {
    Transform transform; /* of no points, for a direct convolution */
    double cycles;
} Choice;

/* A larger patch also costs memory and accuracy, so it must win clearly. */
static void consider(const Problem *problem, Transform transform, Choice *best) {
    double cycles = winograd_cycles(problem, &transform);
    if (cycles < 0.95 * best->cycles)
        *best = (Choice){transform, cycles};
}

static void consider_both_axes(const Problem *problem, Choice *best) {
    for (int down = 2; down <= 4; down += 2)
        for (int across = 2; across <= 4; across += 2)
            consider(problem,
                     (Transform){.axes = {winograd_axis(3, down, 3), winograd_axis(3, across, 3)}},
                     best);
}

static void consider_one_axis(const Problem *problem, int axis, Choice *best) {
    int taps = problem->taps[axis];
    Transform transform = {0};
    transform.axes[1 - axis] = winograd_axis(problem->taps[1 - axis], 1, 1);
    for (int points = 4; points <= MAX_WINOGRAD_POINTS; points += 2) {
        for (int outputs = 2; outputs < points && outputs <= MAX_WINOGRAD_OUTPUTS; outputs++) {
            transform.axes[axis] = winograd_axis(taps, outputs, points + 1 - outputs);
            if (transform.axes[axis].segment_taps <= taps)
                consider(problem, transform, best);
        }
    }
}

static Transform choose_transform(const Problem *problem, int terms) {
    Choice best = {.cycles = direct_cycles(problem) / terms};
    if (problem->taps[0] == 3 && problem->taps[1] == 3)
        consider_both_axes(problem, &best);
    else if (problem->has_constant_weights)
        for (int axis = 1; axis >= 0; axis--)
            consider_one_axis(problem, axis, &best);
    return best.transform;
}

static bool is_eligible(const Node *conv) {
    enum {
        FEWEST_CHANNELS = 8, /* with fewer, the transforms are all the work */
        MOST_TAPS = 64,      /* whose addresses a patch that fails lists on the stack */
        MOST_DILATION = 1 << 20,
    };
    if (!dtype_is_float(conv->outputs[0]->type->dtype) || node_int(conv, ATTR_groups) != 1 ||
        conv->inputs[0]->type->rank != 4 ||
        extent_of(conv->inputs[1], 1).constant < FEWEST_CHANNELS ||
        !is_everywhere(conv, ATTR_strides, 1))
        return false;
    for (int axis = 0; axis < 2; axis++)
        if (geometry_of(conv, ATTR_taps, axis).constant > MAX_WINOGRAD_TAPS ||
            geometry_of(conv, ATTR_dilations, axis).constant > MOST_DILATION)
            return false;
    return geometry_of(conv, ATTR_taps, 0).constant * geometry_of(conv, ATTR_taps, 1).constant <=
           MOST_TAPS;
}

/* [points * segments, taps]: what each tap gives to each point of its own segment. */
static Value *build_weight_transform(Rewriter *rewriter, DType dtype, const Transform *transform) {
    WinogradAxis down = transform->axes[0];
    WinogradAxis across = transform->axes[1];
    WinogradMatrices matrices[] = {winograd_matrices(down), winograd_matrices(across)};
    int segments = segment_count(transform);
    int64_t sizes[] = {(int64_t)point_count(transform) * segments, tap_count(transform)};
    Tensor *matrix = tensor_give(rewriter->arena, tensor_create(dtype, 2, sizes));
    for (int row = 0; row < sizes[0]; row++) {
        int point = row / segments;
        for (int tap = 0; tap < sizes[1]; tap++) {
            int y = tap / across.taps;
            int x = tap % across.taps;
            int segment = y / down.segment_taps * across.segments + x / across.segment_taps;
            double factor = matrices[0].weight[point / across.points][y % down.segment_taps] *
                            matrices[1].weight[point % across.points][x % across.segment_taps];
            element_from_real(dtype, tensor_element(matrix, row * sizes[1] + tap),
                              segment == row % segments ? factor : 0);
        }
    }
    return build_constant(&rewriter->builder, matrix);
}

static Value *transform_weights(Rewriter *rewriter, Value *packed, const Transform *method) {
    Builder *builder = &rewriter->builder;
    Size panels = extent_of(packed, 1);
    Size taps = size_constant(tap_count(method));
    Size rest = size_constant(extent_of(packed, 2).constant / taps.constant *
                              extent_of(packed, 3).constant);
    Value *transform = build_weight_transform(rewriter, packed->type->dtype, method);
    transform = build_broadcast(builder, transform, SHAPE(panels, extent_of(transform, 0), taps));
    packed = build_reshape(builder, packed, SHAPE(panels, taps, rest));
    /* As loops, it writes one stream. A tile's rows would lie a large power of two apart. */
    return build_materialized(rewriter, is_constant(rewriter, packed)
                                            ? build_binary(builder, PRIM_matmul, transform, packed)
                                            : multiply_by_loops(rewriter, transform, packed));
}

Value *convolve_by_winograd(Rewriter *rewriter, const Node *conv, int terms) {
    if (rewriter->strict || !is_eligible(conv))
        return NULL;
    const Value *result = conv->outputs[0];
    Value *weights = conv->inputs[1];
    Problem problem = {.target = layout_target(rewriter->target),
                       .dtype = result->type->dtype,
                       .images = estimate(rewriter, extent_of(result, 0)),
                       .inputs = (double)extent_of(weights, 1).constant,
                       .outputs = extent_of(weights, 0).constant,
                       .has_constant_weights = is_constant(rewriter, weights)};
    for (int axis = 0; axis < 2; axis++) {
        problem.pixels[axis] = estimate(rewriter, extent_of(result, axis + 1));
        problem.is_guessed |= size_is_guessed(rewriter->graph, extent_of(result, axis + 1));
        problem.taps[axis] = (int)geometry_of(conv, ATTR_taps, axis).constant;
        problem.dilations[axis] = (double)geometry_of(conv, ATTR_dilations, axis).constant;
    }
    Transform best = choose_transform(&problem, terms);
    if (!point_count(&best))
        return NULL;
    Value *packed = pack_filters(rewriter, weights, 1);
    /* Few patches need the plain filters. Read from the model's own constant, they take no memory
     * until then, if that is mapped from a file. */
    const Node *reshape = match_op(weights, PRIM_reshape);
    PackedFilters plain = {.packed = weights};
    if (!match_op(reshape ? reshape->inputs[0] : weights, PRIM_constant))
        plain = pack_narrow_filters(rewriter, weights, 1);
    if (plain.packed != weights && plain.encoding == ENCODING_PLAIN)
        plain.packed = packed;
    Value *inputs[] = {build_dense_image(rewriter, conv->inputs[0]),
                       transform_weights(rewriter, packed, &best), plain.packed,
                       build_channel_gains(rewriter, packed, tap_count(&best))};
    Value *contraction =
        build_convolution_kernel(rewriter, KERNEL_winograd, conv, inputs, COUNT_OF(inputs));
    const WinogradAxis *axes = best.axes;
    node_set(contraction->node, attribute_sizes(ATTR_shape, SHAPE(size_constant(axes[0].outputs),
                                                                  size_constant(axes[1].outputs))));
    node_set(contraction->node,
             attribute_sizes(ATTR_steps, SHAPE(size_constant(axes[0].segment_taps),
                                               size_constant(axes[1].segment_taps))));
    if (plain.packed != weights)
        set_filter_encoding(contraction->node, plain);
    return contraction;
}
