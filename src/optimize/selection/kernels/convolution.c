/* From prim::conv to kernel::conv, which works on channels-last images, and from that to the kernel
 * that suits it. What no kernel suits becomes a matmul over explicit windows. */
#include "optimize/selection/quantization/quantized.h"
#include "support/memory.h"

enum {
    LONGEST_WINDOW = 1 << 15, /* elements: a block of such rows must fit a task's scratch */
    MOST_DEPTHWISE_REACH = 512,
    FEW_CHANNELS = 8,
    THIN_CHANNELS = 4,
};

typedef struct {
    int rank; /* spatial */
    int64_t groups;
    Value *image;   /* channels-last */
    Value *weights; /* [outputs, inputs of a group, taps..] */
    Size counts[3];
    Size strides[3];
    Size dilations[3];
    Size low[MAX_RANK]; /* for each axis of the image */
    Size high[MAX_RANK];
} Convolution;

static bool pads_only_pixels(const Node *pad) {
    SizeList low = node_sizes(pad, ATTR_low);
    SizeList high = node_sizes(pad, ATTR_high);
    return is_filled_with(pad->inputs[1], 0) && size_is(low.items[0], 0) &&
           size_is(low.items[1], 0) && size_is(high.items[0], 0) && size_is(high.items[1], 0);
}

static Convolution read_convolution(Rewriter *rewriter, const Node *node) {
    Value *x = node->inputs[0];
    Convolution conv = {.rank = x->type->rank - 2,
                        .groups = node_int(node, ATTR_groups),
                        .weights = node->inputs[1]};
    const Node *pad = match_op(x, PRIM_pad);
    if (pad && !pads_only_pixels(pad))
        pad = NULL;
    for (int i = 0; i < conv.rank; i++) {
        conv.counts[i] = extent_of(node->outputs[0], i + 2);
        conv.strides[i] = geometry_of(node, ATTR_strides, i);
        conv.dilations[i] = geometry_of(node, ATTR_dilations, i);
        conv.low[i + 1] = size_add(rewriter->arena, geometry_of(node, ATTR_low, i),
                                   pad ? geometry_of(pad, ATTR_low, i + 2) : size_constant(0));
        conv.high[i + 1] = size_add(rewriter->arena, geometry_of(node, ATTR_high, i),
                                    pad ? geometry_of(pad, ATTR_high, i + 2) : size_constant(0));
    }
    conv.image = build_move_axis(rewriter, pad ? pad->inputs[0] : x, 1, conv.rank + 1);
    return conv;
}

static Value *pad_image(Rewriter *rewriter, Value *image, const Size *low, const Size *high) {
    Builder *builder = &rewriter->builder;
    return build_pad(builder, image, build_real(builder, image->type->dtype, 0), low, high);
}

/* Appends an axis of taps for each spatial axis, the first of which is `first`. */
static Value *slide_taps(Rewriter *rewriter, const Convolution *conv, Value *x, int first) {
    for (int i = 0; i < conv->rank; i++) {
        Attribute attributes[] = {attribute_int(ATTR_axis, first + i),
                                  attribute_size(ATTR_count, conv->counts[i]),
                                  attribute_size(ATTR_size, extent_of(conv->weights, i + 2)),
                                  attribute_size(ATTR_step, conv->strides[i]),
                                  attribute_size(ATTR_dilation, conv->dilations[i])};
        x = build_primitive(&rewriter->builder, PRIM_window, &x, 1, attributes,
                            COUNT_OF(attributes));
    }
    return x;
}

/* [batch, pixels.., groups, taps.., channels of a group] */
static Value *build_windows(Rewriter *rewriter, const Convolution *conv) {
    Value *x = pad_image(rewriter, conv->image, conv->low, conv->high);
    x = build_regroup(rewriter, x, conv->rank + 1, 1,
                      SHAPE(size_constant(conv->groups), extent_of(conv->weights, 1)));
    x = slide_taps(rewriter, conv, x, 1);
    return build_move_axis(rewriter, x, conv->rank + 2, x->type->rank - 1);
}

static Size window_length(Arena *arena, const Value *weights) {
    return size_product(arena, weights->type->sizes + 1, weights->type->rank - 1);
}

Value *build_filters(Rewriter *rewriter, Value *weights, int64_t groups) {
    Arena *arena = rewriter->arena;
    Size outputs = size_floordiv(arena, extent_of(weights, 0), size_constant(groups));
    Value *filters = build_move_axis(rewriter, weights, 1, weights->type->rank - 1);
    filters = build_reshape(&rewriter->builder, filters,
                            SHAPE(size_constant(groups), outputs, window_length(arena, weights)));
    return build_move_axis(rewriter, filters, 1, 2);
}

static Value *convolve_by_windows(Rewriter *rewriter, const Convolution *conv, const Type *result) {
    Builder *builder = &rewriter->builder;
    Value *windows = build_move_axis(rewriter, build_windows(rewriter, conv), conv->rank + 1, 0);
    Size rows = size_product(rewriter->arena, result->sizes, conv->rank + 1);
    windows = build_reshape(
        builder, windows,
        SHAPE(size_constant(conv->groups), rows, window_length(rewriter->arena, conv->weights)));
    Value *matmul = build_binary(builder, PRIM_matmul, windows,
                                 build_filters(rewriter, conv->weights, conv->groups));
    return build_reshape(builder, build_move_axis(rewriter, matmul, 0, 1), type_shape(result));
}

/* Packing weights that change on every call costs more than laying out a few windows in the
 * weights' own order. */
static bool has_few_windows(Rewriter *rewriter, const Convolution *conv, const Type *result) {
    Size rows = size_product(rewriter->arena, result->sizes, conv->rank + 1);
    return conv->groups == 1 && !is_constant(rewriter, conv->weights) &&
           2 * estimate(rewriter, rows) <= estimate(rewriter, extent_of(conv->weights, 0));
}

static Value *convolve_unpacked(Rewriter *rewriter, const Convolution *conv, const Type *result) {
    Builder *builder = &rewriter->builder;
    Size rows = size_product(rewriter->arena, result->sizes, conv->rank + 1);
    Size depth = window_length(rewriter->arena, conv->weights);
    Value *windows = build_windows(rewriter, conv);
    windows = build_move_axis(rewriter, windows, windows->type->rank - 1, conv->rank + 2);
    Value *filters =
        build_reshape(builder, conv->weights, SHAPE(extent_of(conv->weights, 0), depth));
    return build_binary(builder, PRIM_matmul, build_reshape(builder, windows, SHAPE(rows, depth)),
                        build_move_axis(rewriter, filters, 0, 1));
}

/* One pixel, as a stream that goes a sample at a time has. */
static Value *convolve_single_pixel(Rewriter *rewriter, const Convolution *conv,
                                    const Type *result) {
    Builder *builder = &rewriter->builder;
    Size sizes[] = {size_product(rewriter->arena, conv->weights->type->sizes + 2, conv->rank),
                    extent_of(conv->weights, 1), extent_of(conv->weights, 0)};
    Value *row = build_reshape(builder, build_windows(rewriter, conv), (SizeList){sizes, 2});
    Value *filters = build_filters(rewriter, conv->weights, 1);
    Value *sums =
        multiply_taps(rewriter, row, build_reshape(builder, filters, (SizeList){sizes, 3}));
    return build_reshape(builder, sums, type_shape(result));
}

static bool has_usual_size(Arena *arena, const Value *weights) {
    if (!type_constant_sizes(weights->type, NULL))
        return false;
    return type_count(arena, weights->type).constant > 0 &&
           window_length(arena, weights).constant <= LONGEST_WINDOW;
}

static bool suits_kernels(Rewriter *rewriter, Value *weights) {
    DType dtype = weights->type->dtype;
    return (dtype_is_float(dtype) || (dtype == DTYPE_I32 && is_constant(rewriter, weights))) &&
           has_usual_size(rewriter->arena, weights);
}

/* Gives each output channel an input channel of its own. */
static void repeat_channels(Rewriter *rewriter, Convolution *conv) {
    int64_t outputs = extent_of(conv->weights, 0).constant;
    int last = conv->rank + 1;
    Value *x = build_regroup(rewriter, conv->image, last + 1, 0, SHAPE(size_constant(1)));
    Size *shape = COPY_ARRAY(rewriter->arena, Size, x->type->sizes, x->type->rank);
    shape[last + 1] = size_constant(outputs / conv->groups);
    x = build_broadcast(&rewriter->builder, x, (SizeList){shape, last + 2});
    conv->image = build_regroup(rewriter, x, last, 2, SHAPE(size_constant(outputs)));
    conv->groups = outputs;
}

/* A sequence is an image of one line. */
static void add_line_axis(Rewriter *rewriter, Convolution *conv) {
    Size one = size_constant(1);
    *conv = (Convolution){.rank = 2,
                          .groups = conv->groups,
                          .image = build_regroup(rewriter, conv->image, 1, 0, SHAPE(one)),
                          .weights = build_regroup(rewriter, conv->weights, 2, 0, SHAPE(one)),
                          .counts = {one, conv->counts[0]},
                          .strides = {one, conv->strides[0]},
                          .dilations = {one, conv->dilations[0]},
                          .low = {[2] = conv->low[1]},
                          .high = {[2] = conv->high[1]}};
}

static const Type *result_type(Arena *arena, const Convolution *conv) {
    Size sizes[MAX_RANK] = {extent_of(conv->image, 0)};
    for (int i = 0; i < conv->rank; i++)
        sizes[i + 1] = conv->counts[i];
    sizes[conv->rank + 1] = extent_of(conv->weights, 0);
    return type_tensor(arena, conv->image->type->dtype, conv->rank + 2, sizes);
}

static void set_geometry(Node *node, Convolution conv) {
    size_t rank = conv.rank;
    Attribute attributes[] = {
        attribute_sizes(ATTR_taps, (SizeList){conv.weights->type->sizes + 2, rank}),
        attribute_sizes(ATTR_strides, (SizeList){conv.strides, rank}),
        attribute_sizes(ATTR_dilations, (SizeList){conv.dilations, rank}),
        attribute_sizes(ATTR_low, (SizeList){conv.low + 1, rank}),
        attribute_sizes(ATTR_high, (SizeList){conv.high + 1, rank}),
        attribute_int(ATTR_groups, conv.groups)};
    for (size_t i = 0; i < COUNT_OF(attributes); i++)
        node_set(node, attributes[i]);
}

static Value *build_convolution(Rewriter *rewriter, Convolution conv) {
    if (conv.rank == 1)
        add_line_axis(rewriter, &conv);
    if (conv.rank == 2 && conv.groups > 1 && size_is(extent_of(conv.weights, 1), 1) &&
        extent_of(conv.weights, 0).constant < FEW_CHANNELS * conv.groups)
        repeat_channels(rewriter, &conv);
    Value *inputs[] = {conv.image, conv.weights};
    Value *result =
        build_kernel_node(rewriter, KERNEL_conv, inputs, 2, result_type(rewriter->arena, &conv));
    set_geometry(result->node, conv);
    return result;
}

/* A filter or a stencil has too few channels to fill a vector, but its lines are long enough. */
static bool is_better_along_lines(Rewriter *rewriter, const Node *node) {
    Value *weights = node->inputs[1];
    const Value *result = node->outputs[0];
    int rank = result->type->rank - 2;
    if (!suits_kernels(rewriter, weights) || 2 * rank + 4 > MAX_RANK)
        return false;
    int64_t lanes =
        layout_target(rewriter->target)->vector_bytes / (int64_t)dtype_size(result->type->dtype);
    return extent_of(weights, 0).constant <= clamp(lanes / 2, 1, THIN_CHANNELS) &&
           extent_of(weights, 1).constant <= THIN_CHANNELS &&
           size_is(geometry_of(node, ATTR_strides, rank - 1), 1) &&
           estimate(rewriter, extent_of(result, -1)) >= 2 * (double)lanes;
}

/* A sum over [batch, groups, outputs of a group, inputs of a group, pixels.., taps..]. */
static Value *convolve_along_lines(Rewriter *rewriter, const Convolution *conv,
                                   const Type *result) {
    Size one = size_constant(1);
    Size groups = size_constant(conv->groups);
    Size outputs = size_floordiv(rewriter->arena, extent_of(conv->weights, 0), groups);
    Value *padded = pad_image(rewriter, conv->image, conv->low, conv->high);
    Value *x = build_materialized(rewriter, build_move_axis(rewriter, padded, conv->rank + 1, 1));
    x = build_regroup(rewriter, x, 1, 1, SHAPE(groups, one, extent_of(conv->weights, 1)));
    x = slide_taps(rewriter, conv, x, 4);
    Value *weights = build_regroup(rewriter, conv->weights, 2, 0,
                                   (SizeList){(Size[]){one, one, one}, conv->rank});
    weights = build_regroup(rewriter, weights, 0, 1, SHAPE(one, groups, outputs));
    uint32_t taps = ((1U << conv->rank) - 1) << (conv->rank + 4);
    return build_sum_of_products(&rewriter->builder, x, weights, taps | 1U << 3, result);
}

enum { MANY_PIXELS = 1024 };

static bool is_product_of_channels(const Rewriter *rewriter, const Node *conv) {
    const Type *image = conv->inputs[0]->type;
    const Value *weights = conv->inputs[1];
    Size taps = size_product(rewriter->arena, weights->type->sizes + 2, image->rank - 2);
    return dtype_is_float(image->dtype) && node_int(conv, ATTR_groups) == 1 && size_is(taps, 1) &&
           is_everywhere(conv, ATTR_strides, 1) && is_unpadded(conv) &&
           !match_op(conv->inputs[0], PRIM_permute) &&
           estimate(rewriter, size_product(rewriter->arena, image->sizes + 2, image->rank - 2)) >=
               MANY_PIXELS;
}

bool wants_channels_last(const Rewriter *rewriter, const Block *block) {
    for (const Node *node = block->first; node; node = node->next) {
        if (node->op == PRIM_conv && !is_product_of_channels(rewriter, node))
            return true;
        for (size_t i = 0; i < node->block_count; i++)
            if (wants_channels_last(rewriter, node->blocks[i]))
                return true;
    }
    return false;
}

Value *multiply_channels(Rewriter *rewriter, Node *node) {
    Builder *builder = &rewriter->builder;
    Value *image = node->inputs[0];
    int spatial = image->type->rank - 2;
    Size pixels = size_product(rewriter->arena, image->type->sizes + 2, spatial);
    image = build_regroup(rewriter, image, 2, spatial, SHAPE(pixels));
    Value *weights = build_regroup(rewriter, node->inputs[1], 2, spatial, (SizeList){0});
    weights = build_broadcast(
        builder, weights, SHAPE(extent_of(image, 0), extent_of(weights, 0), extent_of(weights, 1)));
    return build_reshape(builder, build_binary(builder, PRIM_matmul, weights, image),
                         type_shape(node->outputs[0]->type));
}

Value *lower_convolution(Rewriter *rewriter, Node *node) {
    Convolution conv = read_convolution(rewriter, node);
    if (is_better_along_lines(rewriter, node))
        return convolve_along_lines(rewriter, &conv, node->outputs[0]->type);
    const Type *type = result_type(rewriter->arena, &conv);
    Value *result;
    Size pixels = size_product(rewriter->arena, type->sizes, conv.rank + 1);
    if (conv.groups == 1 && suits_single_row(rewriter, pixels, conv.weights))
        result = convolve_single_pixel(rewriter, &conv, type);
    else if (has_few_windows(rewriter, &conv, type))
        result = convolve_unpacked(rewriter, &conv, type);
    else if (suits_kernels(rewriter, conv.weights))
        result = build_convolution(rewriter, conv);
    else
        result = convolve_by_windows(rewriter, &conv, type);
    result = build_reshape(&rewriter->builder, result, type_shape(type));
    int axes[] = {0, conv.rank + 1, 1, 2, 3};
    return build_layout(rewriter, result, axes);
}

bool is_unpadded(const Node *conv) {
    return is_everywhere(conv, ATTR_low, 0) && is_everywhere(conv, ATTR_high, 0);
}

bool is_pointwise(const Node *conv) {
    return node_int(conv, ATTR_groups) == 1 && is_everywhere(conv, ATTR_taps, 1) &&
           is_everywhere(conv, ATTR_strides, 1) && is_unpadded(conv);
}

bool is_depthwise(const Rewriter *rewriter, const Node *conv) {
    int64_t groups = node_int(conv, ATTR_groups);
    const Value *weights = conv->inputs[1];
    int64_t members = extent_of(weights, 1).constant;
    if (groups == 1 || weights->type->rank != 4 ||
        !size_is(extent_of(weights, 0), groups * members))
        return false;
    int lanes = tile_shape(rewriter->target, weights->type->dtype, extent_of(weights, 0)).lanes;
    if (members > FEW_CHANNELS || lanes % members != 0)
        return false;
    for (int axis = 0; axis < 2; axis++) {
        int64_t taps = geometry_of(conv, ATTR_taps, axis).constant;
        /* The ring holds what a window reaches, which must not dwarf a line of results. */
        double line = axis == 1 ? estimate(rewriter, extent_of(conv->outputs[0], 2)) : 0;
        if ((double)taps * (double)geometry_of(conv, ATTR_dilations, axis).constant >
                MOST_DEPTHWISE_REACH + line ||
            geometry_of(conv, ATTR_strides, axis).constant > MOST_DEPTHWISE_REACH)
            return false;
    }
    return true;
}

Value *build_convolution_kernel(Rewriter *rewriter, Symbol op, const Node *conv,
                                Value *const *inputs, size_t input_count) {
    Value *result = build_kernel_node(rewriter, op, inputs, input_count, conv->outputs[0]->type);
    for (size_t i = 0; i < conv->attribute_count; i++)
        node_set(result->node, conv->attributes[i]);
    return result;
}

Value *pack_filters(Rewriter *rewriter, Value *weights, int64_t groups) {
    Value *filters = build_filters(rewriter, weights, groups);
    TileShape shape = tile_shape(rewriter->target, filters->type->dtype, extent_of(filters, -1));
    return build_materialized(rewriter, build_panels(rewriter, filters, shape.width));
}

static bool has_dense_channels(Arena *arena, Value *image) {
    return size_is(extent_of(image, -1), 1) ||
           size_is(view_of(arena, image).strides[image->type->rank - 1], 1);
}

Value *build_dense_image(Rewriter *rewriter, Value *image) {
    return has_dense_channels(rewriter->arena, image) ? image : build_materialized(rewriter, image);
}

Value *keep_image_dense(Rewriter *rewriter, Node *node) {
    if (is_contraction(node) && node_find(node, ATTR_taps) && node->op != KERNEL_depthwise)
        node_set_input(node, 0, build_dense_image(rewriter, node->inputs[0]));
    return NULL;
}

static Value *convolve_pointwise(Rewriter *rewriter, const Node *conv) {
    Builder *builder = &rewriter->builder;
    Value *image = conv->inputs[0];
    Size rows = size_product(rewriter->arena, image->type->sizes, image->type->rank - 1);
    Value *left =
        build_reshape(builder, image, SHAPE(size_constant(1), rows, extent_of(image, -1)));
    Value *matmul =
        build_binary(builder, PRIM_matmul, left, build_filters(rewriter, conv->inputs[1], 1));
    return build_reshape(builder, matmul, type_shape(conv->outputs[0]->type));
}

/* Whether each tap would be a run so short that starting it costs more than copying the image. */
static bool has_short_runs(const Rewriter *rewriter, const Node *conv) {
    enum { SHORT_RUN = 32, COPIES_FOR_A_RUN = 4 };
    SizeList taps = node_sizes(conv, ATTR_taps);
    int last = (int)taps.count - 1;
    double channels = (double)extent_of(conv->inputs[0], -1).constant;
    double copies = channels * estimate(rewriter, size_product(rewriter->arena,
                                                               node_sizes(conv, ATTR_strides).items,
                                                               taps.count));
    double runs = estimate(rewriter, size_product(rewriter->arena, taps.items, taps.count));
    return channels < FEW_CHANNELS ||
           (channels <= SHORT_RUN && node_int(conv, ATTR_groups) == 1 &&
            !size_is(taps.items[last], 1) && size_is(geometry_of(conv, ATTR_dilations, last), 1) &&
            copies <= COPIES_FOR_A_RUN * runs);
}

/* An image that is copied anyway, or has few channels, takes its padding along: whole lines of a
 * window are then single runs. */
static Value *convolve_directly(Rewriter *rewriter, const Node *conv) {
    Value *image = conv->inputs[0];
    size_t rank = image->type->rank - 2;
    bool is_thin = has_short_runs(rewriter, conv) && !is_unpadded(conv);
    bool copies = is_thin || !has_dense_channels(rewriter->arena, image);
    if (copies) {
        Size low[MAX_RANK] = {0};
        Size high[MAX_RANK] = {0};
        for (size_t i = 0; i < rank; i++) {
            low[i + 1] = geometry_of(conv, ATTR_low, (int)i);
            high[i + 1] = geometry_of(conv, ATTR_high, (int)i);
        }
        image = build_materialized(rewriter, pad_image(rewriter, image, low, high));
    }
    PackedFilters filters =
        pack_narrow_filters(rewriter, conv->inputs[1], node_int(conv, ATTR_groups));
    Value *inputs[] = {image, filters.packed};
    Value *result = build_convolution_kernel(rewriter, KERNEL_direct_conv, conv, inputs, 2);
    set_filter_encoding(result->node, filters);
    if (copies) {
        Size none[MAX_RANK] = {0};
        node_set(result->node, attribute_sizes(ATTR_low, (SizeList){none, rank}));
        node_set(result->node, attribute_sizes(ATTR_high, (SizeList){none, rank}));
    }
    return result;
}

/* Whether a kernel would first store the whole image, in another layout or because it is computed
 * for this convolution alone. */
static bool needs_own_copy(Arena *arena, Value *image) {
    const Value *base = view_of(arena, image).base;
    Symbol op = value_op(base);
    return !has_dense_channels(arena, image) ||
           (has_one_use(base) &&
            (primitive_is(op, CLASS_ELEMENTWISE) || op == PRIM_concat || op == PRIM_pad));
}

/* Few outputs with a wide dilation read little of their image. This copies just their taps, side by
 * side, and convolves those; or it gives NULL, if that would be no less. */
static Node *gather_taps(Rewriter *rewriter, const Node *node) {
    Value *image = node->inputs[0];
    Convolution conv = {.rank = image->type->rank - 2,
                        .groups = node_int(node, ATTR_groups),
                        .weights = node->inputs[1]};
    if (!is_unpadded(node) || is_everywhere(node, ATTR_dilations, 1) ||
        (!needs_own_copy(rewriter->arena, image) &&
         (conv.groups == 1 || is_depthwise(rewriter, node))))
        return NULL;
    double share = 1;
    for (int i = 0; i < conv.rank; i++) {
        conv.counts[i] = extent_of(node->outputs[0], i + 1);
        conv.strides[i] = geometry_of(node, ATTR_strides, i);
        conv.dilations[i] = geometry_of(node, ATTR_dilations, i);
        share *= estimate(rewriter, conv.counts[i]) *
                 estimate(rewriter, extent_of(conv.weights, i + 2)) /
                 estimate(rewriter, extent_of(image, i + 1));
    }
    if (!(share < 1))
        return NULL;
    Value *taps = slide_taps(rewriter, &conv, image, 1);
    for (int i = 0; i < conv.rank; i++) {
        conv.strides[i] = extent_of(conv.weights, i + 2);
        conv.dilations[i] = size_constant(1);
        taps = build_move_axis(rewriter, taps, conv.rank + 2, i + 2);
        taps = build_regroup(rewriter, taps, i + 1, 2,
                             SHAPE(size_mul(rewriter->arena, conv.counts[i], conv.strides[i])));
    }
    Value *inputs[] = {build_materialized(rewriter, taps), conv.weights};
    Node *gathered =
        build_kernel_node(rewriter, KERNEL_conv, inputs, 2, node->outputs[0]->type)->node;
    set_geometry(gathered, conv);
    return gathered;
}

/* A tile would leave most lanes idle, as in the last layer of a decoder. The channels of a window
 * fill them. */
static bool has_few_outputs(const Rewriter *rewriter, const Node *conv) {
    const Value *weights = conv->inputs[1];
    int64_t lanes =
        layout_target(rewriter->target)->vector_bytes / (int64_t)dtype_size(weights->type->dtype);
    return dtype_is_float(weights->type->dtype) && node_int(conv, ATTR_groups) == 1 &&
           2 * weights->type->rank <= MAX_RANK && 2 * extent_of(weights, 0).constant < lanes &&
           extent_of(weights, 1).constant >= lanes;
}

/* A sum over [batch, pixels.., outputs, taps.., channels]. */
static Value *convolve_along_channels(Rewriter *rewriter, const Node *node) {
    Convolution conv = {.rank = node->inputs[0]->type->rank - 2,
                        .groups = 1,
                        .image = build_materialized(rewriter, node->inputs[0]),
                        .weights = node->inputs[1]};
    for (int i = 0; i < conv.rank; i++) {
        conv.counts[i] = extent_of(node->outputs[0], i + 1);
        conv.strides[i] = geometry_of(node, ATTR_strides, i);
        conv.dilations[i] = geometry_of(node, ATTR_dilations, i);
        conv.low[i + 1] = geometry_of(node, ATTR_low, i);
        conv.high[i + 1] = geometry_of(node, ATTR_high, i);
    }
    Size one = size_constant(1);
    Value *filters =
        build_materialized(rewriter, build_move_axis(rewriter, conv.weights, 1, conv.rank + 1));
    filters = build_regroup(rewriter, filters, 0, 0,
                            (SizeList){(Size[]){one, one, one, one}, conv.rank + 1});
    uint32_t window = ((1U << (conv.rank + 1)) - 1) << (conv.rank + 2);
    Value *sums = build_sum_of_products(&rewriter->builder, build_windows(rewriter, &conv), filters,
                                        window, node->outputs[0]->type);
    /* What follows then has vectors along the pixels. */
    return build_materialized(rewriter, sums);
}

Value *choose_convolution(Rewriter *rewriter, Node *node) {
    Node *gathered = gather_taps(rewriter, node);
    node = gathered ? gathered : node;
    if (is_pointwise(node))
        return convolve_pointwise(rewriter, node);
    if (is_depthwise(rewriter, node))
        return convolve_depthwise(rewriter, node);
    if (has_few_outputs(rewriter, node))
        return convolve_along_channels(rewriter, node);
    bool has_dots = suits_bf16_dots(rewriter, node);
    Value *result = convolve_by_winograd(rewriter, node, has_dots ? 2 : 1);
    if (result)
        return result;
    return has_dots ? convolve_in_bf16(rewriter, node) : convolve_directly(rewriter, node);
}
