/* Winograd's method must keep windows apart. Each output is held to the error of a direct sum: a
 * small part of the sum of the magnitudes of its own terms. */
#include <math.h>

#include "support/memory.h"
#include "tile/trial.h"

enum { CHANNELS = 35, FILTERS = 40 };

typedef struct {
    DType dtype;
    int64_t images;
    int64_t side;
    bool has_variable_weights;
    bool is_exact;
    int64_t taps[2]; /* 3 x 3, unless set */
} Setting;

typedef struct {
    int64_t outer; /* the image, or the filter */
    int64_t channel;
    int64_t y;
    int64_t x;
} Place;

/* Gives the element for a place, from a random one. */
typedef double Pattern(Place place, double random);

static double as_drawn(Place place, double random) {
    (void)place;
    return random;
}

static void apply_pattern(Tensor *tensor, Pattern *pattern) {
    const int64_t *sizes = tensor->sizes;
    for (int64_t i = 0; i < tensor_count(tensor); i++) {
        int64_t plane = i / (sizes[2] * sizes[3]);
        Place place = {plane / sizes[1], plane % sizes[1], i / sizes[3] % sizes[2], i % sizes[3]};
        void *element = tensor_element(tensor, i);
        element_from_real(tensor->dtype, element,
                          pattern(place, element_as_real(tensor->dtype, element)));
    }
}

static Value *convolved(Trial *trial, Value *x, Value *weights) {
    Size ones[] = {size_constant(1), size_constant(1)};
    SizeList both = {ones, 2};
    Attribute attributes[] = {attribute_sizes(ATTR_strides, both), attribute_sizes(ATTR_low, both),
                              attribute_sizes(ATTR_high, both),
                              attribute_sizes(ATTR_dilations, both), attribute_int(ATTR_groups, 1)};
    return build_primitive(&trial->builder, PRIM_conv, (Value *[]){x, weights}, 2, attributes,
                           COUNT_OF(attributes));
}

static void check(Setting setting, Pattern *image, Pattern *filters) {
    Trial *trial = trial_create();
    Builder *builder = &trial->builder;
    Value *x = trial_input(trial, setting.dtype,
                           EXTENTS(setting.images, CHANNELS, setting.side, setting.side));
    const int64_t *taps = setting.taps[0] ? setting.taps : (int64_t[]){3, 3};
    Value *weights = (setting.has_variable_weights ? trial_input : trial_weight)(
        trial, setting.dtype, EXTENTS(FILTERS, CHANNELS, taps[0], taps[1]));
    apply_pattern(trial->inputs.items[0], image);
    apply_pattern(setting.has_variable_weights ? trial->inputs.items[1]
                                               : node_tensor(weights->node, ATTR_value),
                  filters);
    double part = setting.is_exact ? 0 : setting.dtype == DTYPE_F64 ? 2e-14 : 1e-5;
    Value *terms = combined(trial, PRIM_mul, build_unary(builder, PRIM_abs, x),
                            build_real(builder, setting.dtype, part));
    trial->tolerances = convolved(trial, terms, build_unary(builder, PRIM_abs, weights));
    trial_check(trial, convolved(trial, x, weights), "winograd");
}

static const Setting usual = {DTYPE_F32, .images = 1, .side = 27};

/* Each image has its own outlier, in all channels or in one, and at every place in a patch. */
static double with_outliers(Place place, double random) {
    static const double outliers[] = {NAN, -INFINITY, 1e20, -99999};
    bool is_hit = place.y % 7 == 0 && place.x % 9 == 0 &&
                  (place.y % 2 == 0 || place.channel == CHANNELS - 1 - place.x);
    return is_hit ? outliers[place.outer % COUNT_OF(outliers)] : random;
}

Test(winograd, an_outlier_stays_in_its_windows) {
    check((Setting){DTYPE_F32, .images = 4, .side = 29}, with_outliers, as_drawn);
    check((Setting){DTYPE_F32, .images = -4, .side = -22, .has_variable_weights = true},
          with_outliers, as_drawn);
    check((Setting){DTYPE_F64, .images = 4, .side = 18}, with_outliers, as_drawn);
    check((Setting){DTYPE_F32, .images = 4, .side = 6}, with_outliers, as_drawn);
}

static double with_one_outlier_a_line(Place place, double random) {
    bool is_hit = place.x == place.y;
    place.x = 0;
    place.y = 7 * (place.y % 2);
    return is_hit ? with_outliers(place, random) : random;
}

Test(winograd, an_outlier_stays_in_its_windows_along_one_axis) {
    check((Setting){DTYPE_F32, .images = 4, .side = 23, .taps = {1, 7}}, with_outliers, as_drawn);
    check((Setting){DTYPE_F32, .images = 4, .side = 23, .taps = {5, 1}}, with_outliers, as_drawn);
    check((Setting){DTYPE_F32, .images = 4, .side = 23, .taps = {1, 13}}, with_one_outlier_a_line,
          as_drawn);
}

static double with_holes(Place place, double random) {
    return place.y % 13 < 3 + place.y / 13 * 8 && place.x % 14 < 11 ? 0 : random;
}

Test(winograd, a_window_of_zeros_gives_zero) {
    check(usual, with_holes, as_drawn);
}

static double with_large_channel(Place place, double random) {
    if (place.channel == 0)
        return 1e5 + random;
    return place.channel == 1 && place.y % 7 == 0 && place.x % 9 == 0 ? -99999 : random;
}

static double with_small_channel(Place place, double random) {
    return place.channel == 0 ? random * 1e-5 : random;
}

Test(winograd, a_channel_in_other_units_hides_no_outlier) {
    check(usual, with_large_channel, with_small_channel);
}

static double huge(Place place, double random) {
    return as_drawn(place, random) * 1e38;
}

static double small(Place place, double random) {
    return as_drawn(place, random) * 1e-3;
}

Test(winograd, transforms_do_not_overflow) {
    check(usual, huge, small);
    check(usual, small, huge);
}

static double with_infinity(Place place, double random) {
    return place.outer == 3 && place.channel == 2 && place.y == 1 && place.x == 1 ? INFINITY
                                                                                  : random;
}

Test(winograd, an_infinite_weight_gives_infinities) {
    check(usual, as_drawn, with_infinity);
}

static double whole(Place place, double random) {
    return round(as_drawn(place, random) * 20);
}

static double dyadic(Place place, double random) {
    return round(as_drawn(place, random) * 1000) / 4096;
}

Test(winograd, sums_of_whole_numbers_are_exact) {
    check((Setting){DTYPE_F32, .images = 1, .side = 27, .is_exact = true}, whole, whole);
    check((Setting){DTYPE_F32, .images = 1, .side = 27, .has_variable_weights = true,
                    .is_exact = true},
          whole, dyadic);
    check((Setting){DTYPE_F32, .images = 1, .side = 27, .is_exact = true, .taps = {1, 7}}, whole,
          whole);
    check((Setting){DTYPE_F64, .images = 1, .side = 27, .is_exact = true}, whole, dyadic);
}

/* Every window has a large element, but some only under a tap of zeros. */
static double striped(Place place, double random) {
    return place.y % 3 == 0 ? random * 1e10 : random;
}

static double causal(Place place, double random) {
    return place.y == 2 ? 0 : random;
}

static double striped_in_one_channel(Place place, double random) {
    return place.channel == 5 ? striped(place, random) : random;
}

static double causal_in_one_channel(Place place, double random) {
    return place.channel == 5 ? causal(place, random) : random;
}

static double causal_in_one_filter(Place place, double random) {
    return place.outer == FILTERS - 1 ? causal(place, random) : random;
}

Test(winograd, a_masked_pixel_has_no_effect) {
    check(usual, striped, causal_in_one_filter);
    check(usual, striped_in_one_channel, causal_in_one_channel);
}

static double with_holes_in_odd_channels(Place place, double random) {
    return place.channel % 2 ? with_holes(place, random) : random;
}

static double in_two_groups(Place place, double random) {
    return place.channel % 2 == place.outer % 2 ? random : 0;
}

Test(winograd, groups_written_out_with_zeros_stay_apart) {
    check(usual, with_holes_in_odd_channels, in_two_groups);
}
