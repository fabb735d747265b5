/* What Winograd's method must know of its weights: a gain for each input channel, by which
 * check_patch multiplies the image.
 *
 * A gain says how strongly the filters respond to the channel, so that a channel of large numbers
 * and small weights hides no outlier in another. Gains are so large that an element overflows in
 * the check if it could in the transforms. For weights that do not suit the method they are NaN,
 * which sends every patch the direct way. All this is ordinary primitives, so it holds alike for
 * constant weights and for those that change. */
#include <float.h>
#include <math.h>

#include "optimize/selection/rewriter.h"

/* The axes of the weights, as masks: [panels, taps, channels, width]. */
enum { TAPS = 1 << 1, CHANNELS = 1 << 2, FILTERS = 1 << 0 | 1 << 3, SHORT_BITS = 13 };

static const double least_response = 0x1p-20;
static const double transform_growth = 0x1p16; /* at most 10 * 10 in, and 19 * 19 back */

/* Magnitudes of the weights, each with one axis reduced. */
typedef struct {
    Builder *builder;
    Value *kernel_sums;  /* over taps */
    Value *filter_taps;  /* the largest over channels */
    Value *channel_taps; /* the largest over filters */
    Value *largest;      /* of each filter */
    Value *is_live;      /* the filter is not zero, nor so near it that its transform underflows */
} Profile;

static Value *largest_over(Builder *builder, Value *x, uint32_t axes) {
    return build_reduce(builder, x, axes, COMBINE_MAX);
}

static Value *nonzeros_over(Builder *builder, Value *x, uint32_t axes) {
    Value *flags = build_cast(builder, with_number(builder, PRIM_ne, x, 0), x->type->dtype);
    return build_reduce(builder, flags, axes, COMBINE_SUM);
}

static Profile profile_weights(Rewriter *rewriter, Value *packed, int64_t taps) {
    Builder *builder = &rewriter->builder;
    SizeList shape =
        SHAPE(extent_of(packed, 1), size_constant(taps),
              size_constant(extent_of(packed, 2).constant / taps), extent_of(packed, 3));
    Value *magnitudes = build_unary(builder, PRIM_abs, build_reshape(builder, packed, shape));
    Value *lanes = largest_over(builder, magnitudes, 1U << 0);
    Profile profile = {builder, .kernel_sums = build_reduce(builder, magnitudes, TAPS, COMBINE_SUM),
                       .filter_taps = largest_over(builder, magnitudes, CHANNELS),
                       .channel_taps = largest_over(builder, lanes, FILTERS)};
    profile.largest = largest_over(builder, profile.filter_taps, TAPS);
    double least = packed->type->dtype == DTYPE_F64 ? DBL_MIN / DBL_EPSILON : FLT_MIN / FLT_EPSILON;
    profile.is_live = build_binary(
        builder, PRIM_lt, build_filled(builder, profile.largest->type, least), profile.largest);
    return profile;
}

/* A tap of zeros masks a pixel, which must then have no effect at all. */
static Value *has_idle_tap(Builder *builder, Value *taps) {
    Value *count = nonzeros_over(builder, taps, TAPS);
    return build_binary(builder, PRIM_bit_and, with_number(builder, PRIM_ne, count, 0),
                        with_number(builder, PRIM_ne, count, (double)extent_of(taps, 1).constant));
}

/* The check of a patch speaks for all channels together, and so not for a filter that reads at most
 * half of those in use, as in groups that are written out with zeros. */
static Value *reads_few_channels(const Profile *profile) {
    Builder *builder = profile->builder;
    Value *read = nonzeros_over(builder, profile->kernel_sums, CHANNELS);
    Value *used =
        nonzeros_over(builder, largest_over(builder, profile->channel_taps, TAPS), CHANNELS);
    return with_value(builder, PRIM_le, with_number(builder, PRIM_mul, read, 2), used);
}

/* A direct sum of whole numbers is exact if the filter's weights are whole too, or are multiples of
 * a power of two not far below the largest. Adding the shift rounds to such multiples. Weights that
 * have the form give sums over taps that have it. */
static Value *sums_exactly(const Profile *profile) {
    Builder *builder = profile->builder;
    Value *sums = profile->kernel_sums;
    double whole = 1 / (sums->type->dtype == DTYPE_F64 ? DBL_EPSILON : FLT_EPSILON);
    Value *shift = with_number(builder, PRIM_mul, profile->largest, ldexp(whole, -SHORT_BITS));
    shift = with_number(builder, PRIM_min, shift, whole);
    Value *rounded =
        with_value(builder, PRIM_sub, with_value(builder, PRIM_add, sums, shift), shift);
    return build_reduce(builder, build_binary(builder, PRIM_eq, rounded, sums), CHANNELS,
                        COMBINE_MIN);
}

static Value *is_unsuited(const Profile *profile) {
    Builder *builder = profile->builder;
    Value *filters = build_binary(builder, PRIM_bit_or, has_idle_tap(builder, profile->filter_taps),
                                  reads_few_channels(profile));
    filters = build_binary(builder, PRIM_bit_or, filters, sums_exactly(profile));
    filters = build_binary(builder, PRIM_bit_and, filters, profile->is_live);
    Value *channels = has_idle_tap(builder, profile->channel_taps);
    Value *found = build_binary(builder, PRIM_bit_or, largest_over(builder, filters, FILTERS),
                                largest_over(builder, channels, CHANNELS));
    Value *has_live = largest_over(builder, profile->is_live, FILTERS);
    return build_binary(builder, PRIM_bit_or, found, build_unary(builder, PRIM_bit_not, has_live));
}

/* The largest share that the channel has in any filter. */
static Value *responses_of(const Profile *profile) {
    Builder *builder = profile->builder;
    Value *divisors = build_select(builder, profile->is_live, profile->largest,
                                   build_filled(builder, profile->largest->type, 1));
    Value *shares = with_value(builder, PRIM_div, profile->kernel_sums, divisors);
    return with_number(builder, PRIM_max, largest_over(builder, shares, FILTERS), least_response);
}

Value *build_channel_gains(Rewriter *rewriter, Value *packed, int64_t taps) {
    Builder *builder = &rewriter->builder;
    Profile profile = profile_weights(rewriter, packed, taps);
    /* A weight that is not finite reaches every gain through these norms. */
    Value *norms = build_reduce(builder, profile.kernel_sums, CHANNELS, COMBINE_SUM);
    Value *scale = with_number(builder, PRIM_max, largest_over(builder, norms, FILTERS), 1);
    scale = with_number(builder, PRIM_mul, scale, transform_growth / least_response);
    scale = build_select(builder, is_unsuited(&profile), build_filled(builder, scale->type, NAN),
                         scale);
    Value *gains = with_value(builder, PRIM_mul, responses_of(&profile), scale);
    return build_materialized(rewriter, build_reshape(builder, gains, SHAPE(extent_of(gains, 2))));
}
