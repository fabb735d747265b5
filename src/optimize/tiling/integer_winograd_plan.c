#include "optimize/tiling/integer_winograd_plan.h"

#include <math.h>

#include "ir/cost.h"
#include "support/memory.h"

enum { FEWEST_PATCH = 2, FEWEST_BLOCK_PATCHES = 24, MOST_BLOCK_PATCHES = 96 };

/* At the points 0, 1, -1, 2, -2 and infinity, or at as many as are needed. */
static const WholeTransform transforms[] = {
    {.patch = 2,
     .points = 4,
     .input_gain = 2,
     .odd = 1,
     .shift = 1,
     .factors = {2, 1, 1, 2},
     .input = {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, -1, 0, 1}},
     .filter = {{1, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 1}},
     .output = {{1, 1, 1, 0}, {0, 1, -1, 1}}},
    {.patch = 3,
     .points = 5,
     .input_gain = 6,
     .odd = 3,
     .shift = 1,
     .factors = {3, -3, -1, 1, 6},
     .input = {{2, -1, -2, 1, 0},
               {0, -2, -1, 1, 0},
               {0, 2, -3, 1, 0},
               {0, -1, 0, 1, 0},
               {0, 2, -1, -2, 1}},
     .filter = {{1, 0, 0}, {1, 1, 1}, {1, -1, 1}, {1, 2, 4}, {0, 0, 1}},
     .output = {{1, 1, 1, 1, 0}, {0, 1, -1, 2, 0}, {0, 1, 1, 4, 1}}},
    {.patch = 4,
     .points = 6,
     .input_gain = 10,
     .odd = 3,
     .shift = 3,
     .factors = {6, -4, -4, 1, 1, 24},
     .input = {{4, 0, -5, 0, 1, 0},
               {0, -4, -4, 1, 1, 0},
               {0, 4, -4, -1, 1, 0},
               {0, -2, -1, 2, 1, 0},
               {0, 2, -1, -2, 1, 0},
               {0, 4, 0, -5, 0, 1}},
     .filter = {{1, 0, 0}, {1, 1, 1}, {1, -1, 1}, {1, 2, 4}, {1, -2, 4}, {0, 0, 1}},
     .output =
         {{1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}}},
};

/* A block's inputs and sums stay in the L2 cache, and a row of transformed filters in the L1. */
static IntegerWinogradPlan plan_patches(Arena *arena, const Node *conv, const Target *target,
                                        const int patch[2]) {
    const Size *result = conv->outputs[0]->type->sizes;
    IntegerWinogradPlan plan = {
        .points = 1, .patches = result[0], .channels = conv->inputs[0]->type->sizes[3].constant};
    for (int axis = 0; axis < 2; axis++) {
        plan.axes[axis] = &transforms[patch[axis] - FEWEST_PATCH];
        plan.points *= plan.axes[axis]->points;
        plan.counts[axis] = size_ceildiv(arena, result[axis + 1], size_constant(patch[axis]));
        plan.patches = size_mul(arena, plan.patches, plan.counts[axis]);
    }
    plan.shape = fit_dot(target, dot_for_encoding(target, ENCODING_PAIRS),
                         tile_shape(target, DTYPE_I32, result[3]));
    int64_t channel_bytes = plan.axes[1]->points * plan.shape.width * (int64_t)sizeof(int16_t);
    int64_t most = clamp((int64_t)target->l1_bytes * 3 / 4 / channel_bytes / WORD_LANES, 4, 16);
    plan.chunk = WORD_LANES * even_part(plan.channels / WORD_LANES, most);
    plan.patch_stride = spread_stride(plan.points * plan.channels, DTYPE_I16);
    int64_t patch_bytes = plan.points * (2 * plan.channels + 4 * plan.shape.width);
    int64_t patches = clamp((int64_t)target->l2_bytes * 3 / 4 / patch_bytes, FEWEST_BLOCK_PATCHES,
                            MOST_BLOCK_PATCHES);
    plan.block_tiles = divide_up(patches, plan.shape.rows);
    if (size_is_constant(plan.patches))
        plan.block_tiles =
            even_part(divide_up(plan.patches.constant, plan.shape.rows), plan.block_tiles);
    return plan;
}

IntegerWinogradPlan plan_integer_winograd(Arena *arena, const Node *contraction,
                                          const Target *target) {
    int patch[] = {(int)geometry_of(contraction, ATTR_shape, 0).constant,
                   (int)geometry_of(contraction, ATTR_shape, 1).constant};
    IntegerWinogradPlan plan = plan_patches(arena, contraction, target, patch);
    int64_t patches = plan.block_tiles * plan.shape.rows;
    int64_t width = plan.shape.width;
    Size *total = &plan.cost.scratch_bytes;
    plan.zeros_offset = scratch_reserve(arena, total, DTYPE_I16, size_constant(plan.channels));
    plan.inputs_offset =
        scratch_reserve(arena, total, DTYPE_I16, size_constant(patches * plan.patch_stride));
    plan.filters_offset = scratch_reserve(arena, total, DTYPE_I16,
                                          size_constant(plan.axes[1]->points * plan.chunk * width));
    plan.sums_offset =
        scratch_reserve(arena, total, DTYPE_I32, size_constant(patches * plan.points * width));
    plan.outputs_offset =
        scratch_reserve(arena, total, DTYPE_I32, size_constant(patch[0] * patch[1] * width));
    plan.cost.flops = size_scale(arena, type_count(arena, contraction->outputs[0]->type),
                                 2 * FILTER_TAPS * FILTER_TAPS * plan.channels);
    return plan;
}

static bool is_exact(const IntegerWinogradPlan *plan, int64_t reach) {
    int64_t largest = reach * -INT8_MIN * FILTER_TAPS * FILTER_TAPS * plan->channels;
    return reach * plan->axes[0]->input_gain * plan->axes[1]->input_gain <= INT16_MAX &&
           largest < INT64_C(1) << (31 - plan->axes[0]->shift - plan->axes[1]->shift);
}

/* In the time of one product of a pixel by a weight. */
static double winograd_time(const Graph *graph, const IntegerWinogradPlan *plan, double outputs) {
    enum { CALL_CHANNELS = 12, FILTER_COST = 3, INPUT_COST = 8, OUTPUT_COST = 8 };
    double patches = size_estimate(graph, plan->patches);
    double blocks = ceil(patches / (double)(plan->block_tiles * plan->shape.rows));
    double channels = (double)plan->channels;
    double products = channels * outputs * (1 + CALL_CHANNELS / (double)plan->chunk);
    return plan->points * (patches * (products + INPUT_COST * channels + OUTPUT_COST * outputs) +
                           blocks * FILTER_COST * channels * outputs);
}

bool choose_integer_patch(const Node *conv, const Target *target, int64_t reach, bool has_bytes,
                          int patch[2]) {
    const Value *result = conv->outputs[0];
    double channels = (double)conv->inputs[0]->type->sizes[3].constant;
    double least =
        (has_bytes ? 0.55 : 0.85) * count_estimate(result) * FILTER_TAPS * FILTER_TAPS * channels;
    bool is_found = false;
    for (size_t i = 0; i < COUNT_OF(transforms) * COUNT_OF(transforms); i++) {
        int tried[] = {transforms[i / COUNT_OF(transforms)].patch,
                       transforms[i % COUNT_OF(transforms)].patch};
        IntegerWinogradPlan plan = plan_patches(conv->graph->arena, conv, target, tried);
        double time = winograd_time(conv->graph, &plan, (double)result->type->sizes[3].constant);
        if (time < least && is_exact(&plan, reach)) {
            least = time;
            is_found = true;
            patch[0] = tried[0];
            patch[1] = tried[1];
        }
    }
    return is_found;
}
