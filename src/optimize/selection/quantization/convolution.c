/* Convolutions of narrow numbers. Most use dot instructions, as the matmuls of integer.c do. A
 * depthwise one has no depth for those, so it multiplies whole numbers in f32, which is exact too.
 */
#include <math.h>

#include "ir/cost.h"
#include "optimize/selection/quantization/quantized.h"
#include "optimize/tiling/byte_plan.h"
#include "optimize/tiling/integer_winograd_plan.h"
#include "support/memory.h"

enum {
    FEW_CHANNELS = 8,
    BYTE_PANEL = 32, /* channels of a depthwise convolution: with fewer, its loops would dominate */
};

/* Adding this to a float below 2^22 leaves its nearest integer in the low bits. */
static const double rounder = 0x1.8p23;

static int spatial_rank(const Node *conv) {
    return conv->inputs[0]->type->rank - 2;
}

static Value *pad_pixels(Rewriter *rewriter, const Node *conv, Value *image, Value *fill) {
    Size low[MAX_RANK] = {0};
    Size high[MAX_RANK] = {0};
    for (int axis = 0; axis < spatial_rank(conv); axis++) {
        low[axis + 1] = geometry_of(conv, ATTR_low, axis);
        high[axis + 1] = geometry_of(conv, ATTR_high, axis);
    }
    Builder *builder = &rewriter->builder;
    return build_pad(builder, image, fill ? fill : build_real(builder, image->type->dtype, 0), low,
                     high);
}

/* Splits an axis into [groups, what a group has]. */
static Value *in_groups(Rewriter *rewriter, const Node *conv, Value *x, int axis) {
    Size groups = node_size(conv, ATTR_groups);
    return build_regroup(rewriter, x, axis, 1,
                         SHAPE(groups, size_floordiv(rewriter->arena, extent_of(x, axis), groups)));
}

static void remove_padding(Node *conv) {
    Size none[MAX_RANK] = {0};
    node_set(conv, attribute_sizes(ATTR_low, (SizeList){none, spatial_rank(conv)}));
    node_set(conv, attribute_sizes(ATTR_high, (SizeList){none, spatial_rank(conv)}));
}

/* A kernel::direct_conv of other operands, in the shapes of the kernel::conv's. `fill` is the byte
 * that stands for zero, or NULL. An image of few channels takes its padding along. */
static Value *convolve_words(Rewriter *rewriter, const Node *conv, Value *image, Value *weights,
                             Value *fill, Encoding encoding) {
    int rank = spatial_rank(conv);
    bool is_thin = extent_of(image, -1).constant < FEW_CHANNELS;
    if (is_thin)
        image = pad_pixels(rewriter, conv, image, fill);
    image = pad_to_words(rewriter, in_groups(rewriter, conv, image, rank + 1),
                         encoding_info(encoding)->elements);
    image = build_regroup(rewriter, image, rank + 1, 2,
                          SHAPE(size_product(rewriter->arena, image->type->sizes + rank + 1, 2)));
    weights = build_split_axis(rewriter, build_move_axis(rewriter, weights, 1, rank + 1), rank + 1,
                               encoding_info(encoding)->elements);
    weights =
        build_regroup(rewriter, weights, 1, rank + 2,
                      SHAPE(size_product(rewriter->arena, weights->type->sizes + 1, rank + 2)));
    weights = build_move_axis(rewriter, in_groups(rewriter, conv, weights, 0), 1, 2);
    Value *inputs[] = {image, build_materialized(rewriter, pack_words(rewriter, weights, encoding)),
                       fill};
    bool is_padded = !is_thin && !is_unpadded(conv);
    Value *sums = build_convolution_kernel(rewriter, KERNEL_direct_conv, conv, inputs,
                                           fill && is_padded ? 3 : 2);
    node_set(sums->node, attribute_int(ATTR_encoding, encoding));
    if (!is_padded)
        remove_padding(sums->node);
    return sums;
}

/* As kernel::byte_matmul. */
static Value *convolve_bytes(Rewriter *rewriter, const Node *conv, SplitOperand image,
                             Value *weights, const Dot *dot) {
    int rank = spatial_rank(conv);
    const Type *result = conv->outputs[0]->type;
    weights = build_move_axis(rewriter, weights, 1, rank + 1);
    weights =
        build_regroup(rewriter, weights, 1, rank + 1,
                      SHAPE(size_product(rewriter->arena, weights->type->sizes + 1, rank + 1)));
    weights = build_move_axis(rewriter, weights, 0, 1);
    if (is_pointwise(conv) && extent_of(weights, 0).constant % DEPTH_MULTIPLE == 0) {
        image.codes = build_materialized(rewriter, image.codes);
        return build_byte_matmul(rewriter, image, weights, dot, result);
    }
    bool is_thin = extent_of(image.codes, -1).constant < FEW_CHANNELS;
    if (is_thin)
        image.codes = pad_pixels(rewriter, conv, image.codes, build_zero_code(rewriter, image));
    image.codes = build_materialized(rewriter, image.codes);
    Value *sums = build_byte_matmul(rewriter, image, weights, dot, result);
    for (size_t i = 0; i < conv->attribute_count; i++)
        node_set(sums->node, conv->attributes[i]);
    if (is_thin)
        remove_padding(sums->node);
    return sums;
}

/* The sum of each window of the image, as [batch, pixels.., groups, 1]. */
static Value *sum_windows(Rewriter *rewriter, const Node *conv) {
    int rank = spatial_rank(conv);
    Value *x = in_groups(rewriter, conv, conv->inputs[0], rank + 1);
    x = build_materialized(rewriter, build_integer_sum(rewriter, x, 1U << (rank + 2)));
    x = pad_pixels(rewriter, conv, x, NULL);
    for (int axis = 0; axis < rank; axis++) {
        Attribute attributes[] = {
            attribute_int(ATTR_axis, axis + 1),
            attribute_size(ATTR_count, extent_of(conv->outputs[0], axis + 1)),
            attribute_size(ATTR_size, geometry_of(conv, ATTR_taps, axis)),
            attribute_size(ATTR_step, geometry_of(conv, ATTR_strides, axis)),
            attribute_size(ATTR_dilation, geometry_of(conv, ATTR_dilations, axis))};
        x = build_primitive(&rewriter->builder, PRIM_window, &x, 1, attributes,
                            COUNT_OF(attributes));
        x = build_regroup(rewriter, build_integer_sum(rewriter, x, 1U << (rank + 3)), rank + 3, 1,
                          (SizeList){0});
    }
    return x;
}

static double largest_magnitude(Arena *arena, const Value *integers) {
    Range range = value_range(arena, integers);
    return fmax((double)range.max, -(double)range.min);
}

/* The kernel::direct_conv as a kernel::integer_winograd, if that is exact and quicker; or NULL. */
static Value *prefer_winograd(Rewriter *rewriter, Value *sums, const Value *image, bool has_bytes) {
    const Node *conv = sums->node;
    int patch[2];
    if (rewriter->strict || node_int(conv, ATTR_encoding) != ENCODING_PAIRS ||
        spatial_rank(conv) != 2 || node_int(conv, ATTR_groups) != 1 ||
        !is_everywhere(conv, ATTR_taps, FILTER_TAPS) || !is_everywhere(conv, ATTR_strides, 1) ||
        !is_everywhere(conv, ATTR_dilations, 1) ||
        extent_of(conv->inputs[0], -1).constant % WORD_LANES != 0 ||
        !choose_integer_patch(conv, rewriter->target,
                              (int64_t)largest_magnitude(rewriter->arena, image), has_bytes, patch))
        return NULL;
    sums = build_convolution_kernel(rewriter, KERNEL_integer_winograd, conv, conv->inputs, 2);
    node_set(sums->node,
             attribute_sizes(ATTR_shape, SHAPE(size_constant(patch[0]), size_constant(patch[1]))));
    return sums;
}

/* (A + a)(B + b) = AB + a * sums of B + sums of (A + a) * b, where A is padded with -a. */
static Value *convolve_integers(Rewriter *rewriter, const Node *conv) {
    Builder *builder = &rewriter->builder;
    uint32_t axes = (1U << conv->inputs[0]->type->rank) - 1;
    SplitOperands found =
        split_operands(rewriter, conv->inputs[0], axes, conv->inputs[1], axes - 1);
    if (!found.dot)
        return NULL;
    const Type *weights = conv->inputs[1]->type;
    Size depth = size_product(rewriter->arena, weights->sizes + 1, weights->rank - 1);
    SplitOperand bytes = {0};
    if (node_int(conv, ATTR_groups) == 1)
        bytes = split_bytes(rewriter, conv->inputs[0], found.dot, depth.constant);
    Encoding encoding = found.dot->encoding;
    if (bytes.codes && encoding != ENCODING_PAIRS) {
        /* Neither of the two kernels that remain leaves an offset of the image to correct. */
        found.left = (SplitOperand){build_cast(builder, conv->inputs[0], DTYPE_I16), NULL};
        encoding = ENCODING_PAIRS;
    }
    Value *fill = NULL;
    if (found.left.offset) {
        Value *zero =
            build_binary(builder, PRIM_sub, build_filled(builder, found.left.offset->type, 0),
                         found.left.offset);
        Range range = value_range(rewriter->arena, zero);
        Range room = found.dot->first_range;
        if (dtype_size(found.dot->first) > 1 ||
            (!is_unpadded(conv) && (range.min < room.min || range.max > room.max)))
            return NULL;
        fill = build_cast(builder, build_reshape(builder, zero, (SizeList){0}), found.dot->first);
    }
    Value *sums =
        convolve_words(rewriter, conv, found.left.codes, found.right.codes, fill, encoding);
    Value *transformed = prefer_winograd(rewriter, sums, conv->inputs[0], bytes.codes);
    if (transformed)
        sums = transformed;
    else if (bytes.codes)
        sums = convolve_bytes(rewriter, conv, bytes, found.right.codes, found.dot);
    SizeList outputs = SHAPE(extent_of(sums, -1));
    if (found.left.offset) {
        Value *totals = build_integer_sum(rewriter, found.right.codes, axes - 1);
        sums = add_correction(rewriter, sums, found.left.offset,
                              build_reshape(builder, totals, outputs));
    }
    if (!found.right.offset)
        return sums;
    Value *offset =
        in_groups(rewriter, conv, build_reshape(builder, found.right.offset, outputs), 0);
    Value *grouped = in_groups(rewriter, conv, sums, sums->type->rank - 1);
    Value *correction = add_correction(rewriter, build_filled(builder, grouped->type, 0), offset,
                                       sum_windows(rewriter, conv));
    return build_binary(builder, PRIM_add, sums,
                        build_reshape(builder, correction, type_shape(sums->type)));
}

static Value *convolve_whole_floats(Rewriter *rewriter, Node *conv) {
    Arena *arena = rewriter->arena;
    Builder *builder = &rewriter->builder;
    const Type *weights = conv->inputs[1]->type;
    double largest = largest_magnitude(arena, conv->inputs[0]) *
                     largest_magnitude(arena, conv->inputs[1]) *
                     (double)size_product(arena, weights->sizes + 1, weights->rank - 1).constant;
    if (largest > 0x1p24)
        return NULL;
    Value *inputs[] = {build_cast(builder, conv->inputs[0], DTYPE_F32),
                       build_cast(builder, conv->inputs[1], DTYPE_F32)};
    Value *sums = build_convolution_kernel(rewriter, KERNEL_conv, conv, inputs, 2);
    sums->type = type_tensor(arena, DTYPE_F32, sums->type->rank, sums->type->sizes);
    for (const Use *use = conv->outputs[0]->uses; use; use = use->next) {
        if (use->user->op == PRIM_cast && use->user->outputs[0]->type->dtype == DTYPE_F32)
            value_replace_uses(use->user->outputs[0], sums);
    }
    if (largest >= 0x1p22)
        return build_cast(builder, sums, DTYPE_I32);
    Value *bits = build_bitcast(rewriter, with_number(builder, PRIM_add, sums, rounder), DTYPE_I32);
    return with_value(builder, PRIM_sub, bits,
                      build_bitcast(rewriter, build_real(builder, DTYPE_F32, rounder), DTYPE_I32));
}

Value *narrow_convolution(Rewriter *rewriter, Node *node) {
    if (node->outputs[0]->type->dtype != DTYPE_I32)
        return NULL;
    return is_depthwise(rewriter, node) ? convolve_whole_floats(rewriter, node)
                                        : convolve_integers(rewriter, node);
}

Value *flatten_pointwise(Rewriter *rewriter, Node *node) {
    if (!is_pointwise(node))
        return NULL;
    Arena *arena = rewriter->arena;
    Value *image = node->inputs[0];
    const Type *result = node->outputs[0]->type;
    Size sizes[] = {size_constant(1), size_product(arena, result->sizes, result->rank - 1),
                    extent_of(node->outputs[0], -1)};
    Value *rows =
        build_reshape(&rewriter->builder, image, SHAPE(sizes[0], sizes[1], extent_of(image, -1)));
    Value *matmul = build_packed_matmul(rewriter, rows, node->inputs[1]->node->inputs[0], NULL,
                                        type_tensor(arena, result->dtype, 3, sizes),
                                        (int)node_int(node, ATTR_encoding), 0);
    return build_reshape(&rewriter->builder, matmul, type_shape(result));
}

bool suits_bf16_dots(Rewriter *rewriter, const Node *conv) {
    Arena *arena = rewriter->arena;
    Value *weights = conv->inputs[1];
    const Type *result = conv->outputs[0]->type;
    double pixels = estimate(rewriter, size_product(arena, result->sizes, result->rank - 1));
    double pixel_uses =
        count_estimate(weights) / estimate(rewriter, extent_of(conv->inputs[0], -1));
    return extent_of(weights, 1).constant > 1 &&
           (is_constant(rewriter, weights) || repays_bf16_copies(pixel_uses, pixels)) &&
           as_bf16_operand(rewriter, conv->inputs[0]) && as_bf16_operand(rewriter, weights);
}

Value *convolve_in_bf16(Rewriter *rewriter, const Node *conv) {
    return convolve_words(rewriter, conv, as_bf16_operand(rewriter, conv->inputs[0]),
                          as_bf16_operand(rewriter, conv->inputs[1]), NULL, ENCODING_BF16_PAIRS);
}

Value *pack_depthwise_filters(Rewriter *rewriter, Value *weights, int least_width) {
    int64_t channels = extent_of(weights, 0).constant;
    int width = tile_shape(rewriter->target, weights->type->dtype, size_constant(channels)).width;
    width *= (int)clamp(least_width / width, 1, divide_up(channels, width));
    if (weights->type->dtype == DTYPE_F32 && match_op(weights, PRIM_cast) &&
        is_constant(rewriter, weights)) {
        Range range = value_range(rewriter->arena, weights->node->inputs[0]);
        if (range.min >= INT8_MIN && range.max <= INT8_MAX)
            weights = build_cast(&rewriter->builder, weights->node->inputs[0], DTYPE_I8);
    }
    return build_materialized(rewriter,
                              build_panels(rewriter, build_filters(rewriter, weights, 1), width));
}

Value *convolve_depthwise(Rewriter *rewriter, const Node *conv) {
    Builder *builder = &rewriter->builder;
    Value *image = conv->inputs[0];
    Quantized found = match_quantized(rewriter, image);
    uint32_t axes = (1U << image->type->rank) - 1;
    bool has_bytes = image->type->dtype == DTYPE_F32 && found.codes && !found.scale &&
                     dtype_size(found.codes->type->dtype) == 1 &&
                     (!found.zero || repeats_along(rewriter, found.zero, axes));
    Value *inputs[3] = {
        build_dense_image(rewriter, has_bytes ? found.codes : image),
        pack_depthwise_filters(rewriter, conv->inputs[1], has_bytes ? BYTE_PANEL : 0)};
    if (has_bytes && found.zero) {
        Value *zero = build_cast(builder, build_first_along(rewriter, found.zero, axes), DTYPE_F32);
        inputs[2] = build_reshape(builder, zero, (SizeList){0});
    }
    return build_convolution_kernel(rewriter, KERNEL_depthwise, conv, inputs, inputs[2] ? 3 : 2);
}
