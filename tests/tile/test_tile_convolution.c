#include <math.h>
#include <string.h>

#include "support/map.h"
#include "support/memory.h"
#include "tile/trial.h"

/* Geometry is the same along every axis. Zero strides, dilations and groups stand for 1. */
typedef struct {
    int64_t outputs;
    int64_t taps;
    int64_t low;
    int64_t high;
    int64_t stride;
    int64_t dilation;
    int64_t groups;
    bool has_variable_weights;
    bool has_byte_weights;
    bool has_narrow_weights; /* bytes of 7 bits */
    bool has_zero_points;
} Layer;

static Attribute repeated(Symbol name, int64_t value, int count) {
    Size *sizes = NEW_ARRAY(test_arena(), Size, count);
    for (int i = 0; i < count; i++)
        sizes[i] = size_constant(value);
    return attribute_sizes(name, (SizeList){sizes, count});
}

static Value *convolved(Trial *trial, Value *x, Layer layer) {
    int rank = x->type->rank;
    int64_t groups = layer.groups ? layer.groups : 1;
    Extents extents = {
        rank,
        {layer.outputs, x->type->sizes[1].constant / groups, layer.taps, layer.taps, layer.taps}};
    DType real = trial->has_bf16_products ? DTYPE_BF16 : x->type->dtype;
    Value *weights = (layer.has_variable_weights ? trial_input : trial_weight)(
        trial, layer.has_byte_weights ? DTYPE_I8 : real, extents);
    if (layer.has_narrow_weights)
        weights =
            combined(trial, PRIM_shift_right, weights, build_integer(&trial->builder, DTYPE_I8, 1));
    Value *inputs[] = {x, build_cast(&trial->builder, weights, x->type->dtype)};
    if (layer.has_zero_points) {
        extents = (Extents){rank, {layer.outputs, 1, 1, 1, 1}};
        Value *zero = trial_weight(trial, DTYPE_I8, extents);
        inputs[1] =
            combined(trial, PRIM_sub, inputs[1], build_cast(&trial->builder, zero, x->type->dtype));
    }
    Attribute attributes[] = {
        repeated(ATTR_strides, layer.stride ? layer.stride : 1, rank - 2),
        repeated(ATTR_low, layer.low, rank - 2), repeated(ATTR_high, layer.high, rank - 2),
        repeated(ATTR_dilations, layer.dilation ? layer.dilation : 1, rank - 2),
        attribute_int(ATTR_groups, groups)};
    return build_primitive(&trial->builder, PRIM_conv, inputs, 2, attributes, COUNT_OF(attributes));
}

static void check(DType dtype, Extents image, Layer layer, const char *anchor) {
    Trial *trial = trial_create();
    Value *x = trial_input(trial, dtype, image);
    trial_check(trial, activated(trial, convolved(trial, x, layer), 1), anchor);
}

#define LAYER(...) ((Layer){.outputs = __VA_ARGS__})

Test(convolution, direct) {
    check(DTYPE_F32, EXTENTS(2, 3, 45, 39), LAYER(35, 7, 3, 3, 2), "direct_conv");
    check(DTYPE_F32, EXTENTS(1, 53, 17, 19), LAYER(41, 3, 1, 0, 2), "direct_conv");
    check(DTYPE_F32, EXTENTS(-2, 10, -13, -11), LAYER(7, 3, 2, 2, 2, 2), "direct_conv");
    check(DTYPE_F32, EXTENTS(1, 24, 15, 15), LAYER(20, 1, 0, 0, 2), "direct_conv");
    check(DTYPE_F64, EXTENTS(1, 1, 12, 12), LAYER(3, 5, 7, 2), "direct_conv");
    check(DTYPE_F32, EXTENTS(2, 9, 131), LAYER(18, 11, 5, 5, 3), "direct_conv");
    check(DTYPE_F32, EXTENTS(1, 9, 7, 6, 5), LAYER(10, 3, 1, 1), "direct_conv");
}

/* The last two have a single output pixel. */
Test(convolution, along_a_short_sequence) {
    check(DTYPE_F32, EXTENTS(1, 16, 41), LAYER(16, 3, .dilation = 4), "direct_conv");
    check(DTYPE_F32, EXTENTS(-3, 12, -151), LAYER(12, 2, .stride = 2, .dilation = 3),
          "direct_conv");
    check(DTYPE_F32, EXTENTS(1, 7, -10), LAYER(33, 5, .dilation = 2), "direct_conv");
    check(DTYPE_F32, EXTENTS(1, 12, 9), LAYER(12, 3, .dilation = 4), NULL);
    check(DTYPE_F64, EXTENTS(1, 7, 5), LAYER(9, 5), NULL);
}

Test(convolution, few_channels_take_their_padding_along) {
    check(DTYPE_F32, EXTENTS(-2, 8, -7, -12), LAYER(9, 9, 4, 3), "low=[0, 0], high=[0, 0]");
}

Test(convolution, grouped) {
    check(DTYPE_F32, EXTENTS(2, 24, 13, 14), LAYER(24, 3, 1, 1, .groups = 3), "depthwise");
    check(DTYPE_F32, EXTENTS(1, 76, 15, -9), LAYER(76, 3, 1, 1, 2, .groups = 19), "depthwise");
    check(DTYPE_F64, EXTENTS(1, 6, 40), LAYER(6, 5, 2, 2, .groups = 3), "depthwise");
    check(DTYPE_F32, EXTENTS(2, 18, 13, 14), LAYER(24, 3, 1, 1, .groups = 3), "direct_conv");
    check(DTYPE_F32, EXTENTS(1, 100, 35, 31), LAYER(166, 3, 1, 1, 2, .groups = 2), "direct_conv");
    check(DTYPE_F32, EXTENTS(1, 10, 9, 9), LAYER(38, 1, .groups = 2), "direct_conv");
    check(DTYPE_F32, EXTENTS(1, 4, 5, 6, 7), LAYER(4, 2, 1, 1, .groups = 4), "direct_conv");
}

Test(convolution, a_large_result_is_transposed_apart) {
    Trial *trial = trial_create();
    Value *x = trial_input(trial, DTYPE_F32, EXTENTS(2, 3, 23, 21));
    trial_check(trial, activated(trial, convolved(trial, x, LAYER(19, 2)), 1),
                "Float(2, 22, 20, 19) = kernel::group");
}

Test(convolution, pointwise) {
    check(DTYPE_F32, EXTENTS(1, 19, 11, 13), LAYER(27, 1), "packed_matmul");
    check(DTYPE_F32, EXTENTS(3, 19, -5, 7), LAYER(27, 1), "packed_matmul");
}

Test(convolution, winograd) {
    check(DTYPE_F32, EXTENTS(1, 32, 28, 28), LAYER(48, 3, 1, 1), "winograd");
    check(DTYPE_F32, EXTENTS(2, 43, 23, 18), LAYER(37, 3, 0, 2), "winograd");
    check(DTYPE_F32, EXTENTS(1, 64, 6, 6), LAYER(64, 3, 1, 1), "winograd");
    check(DTYPE_F32, EXTENTS(-2, 32, -9, -1), LAYER(33, 3, 1, 1), "winograd");
    check(DTYPE_F64, EXTENTS(1, 33, 21, 21), LAYER(31, 3, 1, 1), "winograd");
}

Test(convolution, winograd_along_one_axis) {
    check(DTYPE_F32, EXTENTS(2, 43, -301), LAYER(37, 5, 2, 2), "winograd");
    check(DTYPE_F32, EXTENTS(-2, 32, 403), LAYER(32, 7, 36, 0, 1, 12), "winograd");
    check(DTYPE_F32, EXTENTS(1, 35, 200), LAYER(24, 19, 0, 3, 1, 3), "winograd");
    check(DTYPE_F64, EXTENTS(1, 128, 150), LAYER(64, 2, 1, 1), "winograd");
    check(DTYPE_F32, EXTENTS(1, 19, 13, 18), LAYER(32, 5, 4, 3, 1, 2), "winograd");
}

Test(convolution, winograd_with_a_dilation) {
    check(DTYPE_F32, EXTENTS(1, 32, 23, 22), LAYER(32, 3, 3, 3, 1, 3), "winograd");
}

Test(convolution, few_outputs_sum_along_channels) {
    check(DTYPE_F32, EXTENTS(2, 35, -90), LAYER(1, 7, 3, 3), "prim::window");
    check(DTYPE_F32, EXTENTS(1, 24, 11, 12), LAYER(3, 3, 2, 1, 2, 2), "prim::window");
}

Test(convolution, strict_mode_convolves_directly) {
    Trial *trial = trial_create();
    trial->strict = true;
    Value *x = trial_input(trial, DTYPE_F32, EXTENTS(1, 32, 28, 28));
    trial_check(trial, convolved(trial, x, LAYER(48, 3, 1, 1)), "direct_conv");
}

Test(convolution, depthwise) {
    check(DTYPE_F32, EXTENTS(1, 48, 56, 30), LAYER(48, 3, 1, 1, .groups = 48), "depthwise");
    check(DTYPE_F32, EXTENTS(2, 37, 19, 23), LAYER(37, 5, 1, 2, 2, .groups = 37), "depthwise");
    check(DTYPE_F32, EXTENTS(-2, 20, -9, -11), LAYER(20, 3, 2, 2, 1, 2, 20), "depthwise");
    check(DTYPE_F32, EXTENTS(1, 16, 14, 14), LAYER(16, 2, 3, 0, 3, .groups = 16), "depthwise");
    check(DTYPE_F64, EXTENTS(1, 5, 10, 10), LAYER(15, 3, 1, 1, .groups = 5), "depthwise");
    check(DTYPE_F32, EXTENTS(2, 33, 100), LAYER(33, 31, 15, 15, .groups = 33), "depthwise");
    check(DTYPE_F32, EXTENTS(1, 19, -90), LAYER(19, 87, 43, 9, 2, .groups = 19), "depthwise");
    check(DTYPE_F32, EXTENTS(1, 12, 70), LAYER(12, 20, 19, 0, 1, 2, 3), "depthwise");
    check(DTYPE_F32, EXTENTS(1, 9, 700), LAYER(9, 3, 256, 256, 1, 256, 9), "depthwise");
}

Test(convolution, an_infinite_depthwise_weight_makes_a_nan_of_padding) {
    Trial *trial = trial_create();
    Value *x = trial_input(trial, DTYPE_F32, EXTENTS(2, 37, -3, 11));
    Value *y = convolved(trial, x, LAYER(37, 5, 2, 2, .groups = 37, .has_variable_weights = true));
    element_from_real(DTYPE_F32, tensor_element(trial->inputs.items[1], 36 * 25 + 2), INFINITY);
    trial->tolerances = build_filled(&trial->builder, y->type, 1e-5);
    trial_check(trial, y, "depthwise");
}

Test(convolution, inverted_residual) {
    static const int64_t cases[][3] = {{48, 28, 1}, {43, 31, 2}, {32, -13, 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Trial *trial = trial_create();
        int64_t wide = cases[i][0];
        Value *x = trial_input(trial, DTYPE_F32, EXTENTS(2, 11, 27, cases[i][1]));
        x = activated(trial, convolved(trial, x, LAYER(wide, 1)), 1);
        x = convolved(trial, x, LAYER(wide, 3, 1, 1, cases[i][2], .groups = wide));
        trial_check(trial, convolved(trial, activated(trial, x, 1), LAYER(11, 1)),
                    "expand_depthwise");
    }
}

static Value *bf16_image(Trial *trial, Extents image) {
    trial->has_bf16_products = true;
    return build_cast(&trial->builder, trial_input(trial, DTYPE_BF16, image), DTYPE_F32);
}

Test(convolution, bf16_with_weights_that_change) {
    Trial *trial = trial_create();
    Value *x = bf16_image(trial, EXTENTS(2, 9, 20, 19));
    trial_check(trial, convolved(trial, x, LAYER(27, 3, 1, 1, 2, .has_variable_weights = true)),
                NULL);
}

Test(convolution, inverted_residual_in_bf16) {
    Trial *trial = trial_create();
    Value *x = convolved(trial, bf16_image(trial, EXTENTS(2, 11, 9, 13)), LAYER(43, 1));
    x = convolved(trial, activated(trial, x, 1), LAYER(43, 3, 1, 1, .groups = 43));
    trial_check(trial, x, "expand_depthwise");
}

static size_t count_of(const char *text, const char *part) {
    size_t count = 0;
    for (const char *found = text; (found = strstr(found, part)); found++)
        count++;
    return count;
}

Test(convolution, layers_of_other_sizes_share_their_code) {
    static const int64_t widths[] = {64, 96, 80, 112, 128};
    Trial *trial = trial_create();
    Value *x = trial_input(trial, DTYPE_F32, EXTENTS(1, 3, -19, 23));
    x = convolved(trial, x, LAYER(48, 2));
    for (size_t i = 0; i < COUNT_OF(widths); i++)
        x = activated(trial, convolved(trial, x, LAYER(widths[i], 1)), 1);
    trial_check(trial, x, "packed_matmul");
    const char *code = trial_dump(trial, "x86_64", "avx2", DUMP_LLVM);
    cr_expect_lt(count_of(code, "void @packed_matmul"), COUNT_OF(widths) - 1);
}

/* Beside deep sums, the code around the microkernels hardly counts. */
Test(convolution, only_deep_layers_are_compiled_the_quick_way) {
    for (int is_deep = 0; is_deep < 2; is_deep++) {
        Trial *trial = trial_create();
        Value *x = trial_input(trial, DTYPE_F32, EXTENTS(-150, is_deep ? 512 : 32));
        x = multiplied(trial, x, trial_weight(trial, DTYPE_F32, EXTENTS(is_deep ? 512 : 32, 203)));
        trial_check(trial, activated(trial, x, 1), "packed_matmul");
        const char *code = trial_dump(trial, "x86_64", "avx2", DUMP_LLVM);
        cr_expect_eq(count_of(code, "optsize \"irjit-cold\""), (size_t)is_deep);
    }
}

static Bytes find_nothing(void *context, Arena *arena, CodeKey key) {
    (void)context;
    (void)arena;
    (void)key;
    return (Bytes){0};
}

static void keep_hash(void *context, CodeKey key, Bytes code) {
    (void)key;
    *(uint64_t *)context = hash_bytes(code.data, code.size);
}

Test(convolution, a_large_module_is_the_same_code_on_any_threads) {
    Trial *trial = trial_create();
    Value *x = trial_input(trial, DTYPE_F32, EXTENTS(1, 8, -9, -7));
    for (int64_t i = 0; i < 6; i++)
        x = convolved(trial, x, LAYER(4 + 7 * i, 1 + i % 2, 1, 0));
    trial_check(trial, x, NULL);
    uint64_t hashes[2] = {0};
    for (int i = 0; i < 2; i++) {
        ProgramOptions options = {.compile = {.target = target_find(test_arena(), NULL, NULL)},
                                  .cache = &(CodeCache){find_nothing, keep_hash, &hashes[i]},
                                  .thread_count = 1 + 2 * i};
        program_compile(test_arena(), trial->graph, &options);
    }
    cr_expect(hashes[0] && hashes[0] == hashes[1]);
}

Test(convolution, weights_that_change) {
    Extents image = EXTENTS(2, 32, 30, 30);
    check(DTYPE_F32, image, LAYER(35, 3, 1, 1, .has_variable_weights = true), "winograd");
    check(DTYPE_F32, image, LAYER(9, 2, 1, 1, 2, .has_variable_weights = true), "direct_conv");
    check(DTYPE_F32, image, LAYER(32, 3, .groups = 32, .has_variable_weights = true), "depthwise");
    check(DTYPE_F32, image, LAYER(6, -28, 1, 1, .groups = 2, .has_variable_weights = true), NULL);
}

Test(convolution, integers) {
    check(DTYPE_I32, EXTENTS(2, 6, 9, 8), LAYER(10, 3, 1, 0, 2, .groups = 2), "direct_conv");
    check(DTYPE_I64, EXTENTS(2, 6, 9, 8), LAYER(10, 3, 1, 0, 2, .groups = 2), "matmul");
}

static Value *pooled(Trial *trial, Value *x, int64_t size, Combine combine) {
    for (int axis = 2; axis < 4; axis++) {
        Attribute attributes[] = {
            attribute_int(ATTR_axis, axis),
            attribute_int(ATTR_count, (x->type->sizes[axis].constant - size) / 2 + 1),
            attribute_int(ATTR_size, size), attribute_int(ATTR_step, 2),
            attribute_int(ATTR_dilation, 1)};
        x = build_primitive(&trial->builder, PRIM_window, &x, 1, attributes, COUNT_OF(attributes));
    }
    x = build_reduce(&trial->builder, x, 3U << 4, combine);
    return build_reshape(&trial->builder, x, (SizeList){x->type->sizes, 4});
}

Test(convolution, a_large_pool_takes_one_axis_at_a_time) {
    for (int i = 0; i < 2; i++) {
        Trial *trial = trial_create();
        Value *x = trial_input(trial, DTYPE_F32, EXTENTS(-2, 5, 31, 42));
        x = i ? convolved(trial, x, LAYER(12, 2)) : x;
        trial_check(trial, pooled(trial, x, 9, i ? COMBINE_MAX : COMBINE_SUM), "axes=[4],");
    }
}

static Value *reshaped(Trial *trial, Value *x, Extents extents) {
    return build_reshape(&trial->builder, x, trial_shape(trial, extents));
}

Test(convolution, layout_passes_through_a_network) {
    Trial *trial = trial_create();
    Builder *builder = &trial->builder;
    Value *x = trial_input(trial, DTYPE_F32, EXTENTS(2, 3, 19, 15));
    x = pooled(trial, convolved(trial, x, LAYER(12, 3, 1, 1)), 3, COMBINE_MAX);
    x = combined(trial, PRIM_mul, x, build_reduce(builder, x, 3U << 2, COMBINE_MAX));
    Value *halves[] = {build_narrow(builder, x, 1, size_constant(0), size_constant(6)),
                       convolved(trial, x, LAYER(6, 1))};
    x = reshaped(trial, build_concat(builder, halves, 2, 1), EXTENTS(2, 2, 6, 9, 7));
    x = reshaped(trial, build_permute(builder, x, (int[]){0, 2, 1, 3, 4}), EXTENTS(2, 12, 9, 7));
    x = reshaped(trial, convolved(trial, x, LAYER(8, 3, 1, 1)), EXTENTS(2, 2, 2, 2, 9, 7));
    x = reshaped(trial, build_permute(builder, x, (int[]){0, 1, 4, 2, 5, 3}),
                 EXTENTS(2, 2, 18, 14));
    x = combined(trial, PRIM_add, x, trial_input(trial, DTYPE_F32, EXTENTS(2, 2, 18, 14)));
    trial_check(trial, reshaped(trial, x, EXTENTS(2, 504)), NULL);
}

Test(convolution, group_normalization_keeps_the_layout) {
    Trial *trial = trial_create();
    Builder *builder = &trial->builder;
    Value *image =
        convolved(trial, trial_input(trial, DTYPE_F32, EXTENTS(-2, 5, 23, 19)), LAYER(24, 1));
    Value *x = build_reshape(builder, image, trial_shape(trial, EXTENTS(-2, 4, 6 * 23 * 19)));
    x = combined(trial, PRIM_sub, x, build_reduce(builder, x, 1U << 2, COMBINE_MAX));
    Value *squares = build_reduce(builder, combined(trial, PRIM_mul, x, x), 1U << 2, COMBINE_SUM);
    x = combined(trial, PRIM_div, x, build_unary(builder, PRIM_sqrt, squares));
    x = build_reshape(builder, activated(trial, x, 1), type_shape(image->type));
    trial_check(trial, convolved(trial, x, LAYER(7, 1)), "23, 1, 24) = prim::reduce");
}

Test(convolution, filters_of_few_channels_are_loops) {
    check(DTYPE_F32, EXTENTS(1, 1, 9, 70), LAYER(1, 5, 2, 1), "prim::window");
    check(DTYPE_F32, EXTENTS(2, 3, 15, -67), LAYER(3, 7, 3, 3, .groups = 3), "prim::window");
    check(DTYPE_F64, EXTENTS(2, 3, 99), LAYER(2, 9, 0, 4, 1, 2), "prim::window");
    check(DTYPE_F32, EXTENTS(1, 2, 6, 41), LAYER(4, 3, .groups = 2), "prim::window");
}

/* The weights are halves, or else codes of so many bits with a scale for each output. */
static void check_narrow_weights(Extents image, Layer layer, DType stored, int bits,
                                 const char *anchor) {
    Trial *trial = trial_create();
    Value *x = trial_input(trial, DTYPE_F32, image);
    *(float *)trial->inputs.items[0]->data = 40; /* which fails its Winograd patch */
    Node *conv = convolved(trial, x, layer)->node;
    Builder *builder = &trial->builder;
    Extents extents = {.rank = image.rank};
    for (int axis = 0; axis < image.rank; axis++)
        extents.sizes[axis] = conv->inputs[1]->type->sizes[axis].constant;
    Value *w = trial_weight(trial, stored, extents);
    if (bits)
        w = combined(trial, PRIM_bit_and, w, build_integer(builder, stored, (1 << bits) - 1));
    w = build_cast(builder, w, DTYPE_F32);
    Extents outputs = {image.rank, {layer.outputs, 1, 1, 1}};
    if (bits) {
        w = combined(trial, PRIM_sub, w, build_real(builder, DTYPE_F32, 1 << (bits - 1)));
        w = combined(trial, PRIM_mul, w, trial_weight(trial, DTYPE_F32, outputs));
    }
    trial_check(trial, build_like(builder, conv, (Value *[]){x, w}), anchor);
}

Test(convolution, narrow_weights_stay_narrow) {
    check_narrow_weights(EXTENTS(1, 75, -7, 6), LAYER(53, 3, 1, 1, 2), DTYPE_U8, 8, "encoding=3");
    check_narrow_weights(EXTENTS(1, 90, 3, 3), LAYER(41, 3, 0, 0, 2), DTYPE_U8, 4, "encoding=4");
    check_narrow_weights(EXTENTS(2, 128, 9), LAYER(110, 5, 2, 2, 2, .groups = 2), DTYPE_F16, 0,
                         "encoding=1");
    check_narrow_weights(EXTENTS(1, 64, 12, 12), LAYER(57, 3, 1, 1), DTYPE_U8, 8, "encoding=3");
}

static Value *widened(Trial *trial, Value *codes) {
    return build_cast(&trial->builder, codes, DTYPE_I32);
}

static Value *centred_bytes(Trial *trial, DType dtype, Extents image) {
    Value *x = widened(trial, trial_input(trial, dtype, image));
    return combined(trial, PRIM_sub, x, widened(trial, trial_input(trial, dtype, EXTENTS(1))));
}

static void check_bytes(DType dtype, Extents image, Layer layer) {
    Trial *trial = trial_create();
    Value *x = centred_bytes(trial, dtype, image);
    layer.has_byte_weights = true;
    trial_check(trial, convolved(trial, x, layer), layer.groups ? "direct_conv" : "byte_matmul");
}

Test(convolution, bytes_with_a_zero_point_are_exact) {
    check_bytes(DTYPE_U8, EXTENTS(2, 3, 21, 19), LAYER(35, 7, 3, 3, 2));
    check_bytes(DTYPE_I8, EXTENTS(1, 53, 9, 11), LAYER(41, 3, 1, 0));
    check_bytes(DTYPE_U8, EXTENTS(-2, 16, -13, -11), LAYER(7, 3, 2, 2, 1, 2));
    check_bytes(DTYPE_U8, EXTENTS(2, 9, 131), LAYER(18, 11, 5, 5, 3));
    check_bytes(DTYPE_I8, EXTENTS(1, 6, 7, 6, 5), LAYER(10, 3, 1, 1));
    check_bytes(DTYPE_U8, EXTENTS(-2, 40, 5, -7), LAYER(24, 1));
    check_bytes(DTYPE_U8, EXTENTS(1, 150, 7, 6), LAYER(20, 1, 0, 0, 2));
    check_bytes(DTYPE_I8, EXTENTS(1, 9, 9, 11), LAYER(41, 3, 1, 0, 2, .has_narrow_weights = true));
}

Test(convolution, bytes_in_groups_or_with_zero_points_of_their_own_are_exact) {
    check_bytes(DTYPE_U8, EXTENTS(1, 33, 9, 7), LAYER(15, 3, 1, 1, .groups = 3));
    check_bytes(DTYPE_I8, EXTENTS(2, 10, -9, 7), LAYER(19, 3, 1, 2, 2, .has_zero_points = true));
    check_bytes(DTYPE_U8, EXTENTS(1, 18, 30),
                LAYER(8, 4, 2, 1, .groups = 2, .has_zero_points = true));
}

Test(convolution, depthwise_bytes_are_exact) {
    for (int expands = 0; expands < 2; expands++) {
        Trial *trial = trial_create();
        Value *x = centred_bytes(trial, DTYPE_U8, EXTENTS(2, expands ? 13 : 37, -11, 23));
        if (expands) {
            x = convolved(trial, x, LAYER(37, 1, .has_byte_weights = true));
            x = widened(trial, build_cast(&trial->builder, x, DTYPE_I8));
        }
        Layer layer = LAYER(37, 3, 1, 1, 1 + expands, .groups = 37, .has_byte_weights = true);
        trial_check(trial, convolved(trial, x, layer),
                    expands ? "kernel::expand_depthwise" : "kernel::depthwise");
    }
}

/* With `is_extreme`, every sum is as large as it can be. */
static void check_integer_winograd(Extents image, Layer layer, bool is_extreme, const char *patch) {
    Trial *trial = trial_create();
    layer.has_byte_weights = true;
    Value *sums = convolved(trial, centred_bytes(trial, DTYPE_U8, image), layer);
    if (is_extreme) {
        Tensor *weights = node_tensor(sums->node->inputs[1]->node->inputs[0]->node, ATTR_value);
        memset(weights->data, INT8_MIN, tensor_bytes(weights));
        *(int8_t *)weights->data = INT8_MAX;
        memset(trial->inputs.items[0]->data, UINT8_MAX, tensor_bytes(trial->inputs.items[0]));
        *(uint8_t *)trial->inputs.items[1]->data = 0;
    }
    trial_check(trial, sums, patch);
}

Test(convolution, winograd_on_bytes_is_exact) {
    check_integer_winograd(EXTENTS(1, 64, 16, 16), LAYER(32, 3, 1, 1, .has_narrow_weights = true),
                           false, "integer_winograd");
    check_integer_winograd(EXTENTS(3, 48, 19, 23), LAYER(37, 3, 1, 2), false, "shape=[4, 4]");
    check_integer_winograd(EXTENTS(1, 272, 9, 15), LAYER(19, 3, 1, 1), false, "shape=[3, 3]");
    check_integer_winograd(EXTENTS(-9, 96, 4, -14), LAYER(48, 3), false, "shape=[2, 4]");
    check_integer_winograd(EXTENTS(1, 112, 16, 16), LAYER(16, 3, 1, 1), true, "shape=[4, 4]");
    check_integer_winograd(EXTENTS(1, 128, 12, 12), LAYER(32, 3, 1, 1), true, "integer_winograd");
}
