/* Proves that a mask lets attention skip scores, and finds at run time which those are.
 *
 * Interval arithmetic follows a hidden score through the region. It must stay below its row's
 * maximum, and be exactly zero in every sum. That holds only if the operands are finite and not
 * huge, so a call whose operands are not computes all scores. */
#include <float.h>
#include <math.h>

#include "ir/attention/blocks.h"
#include "ir/match.h"

static const double moderate = 0x1p24;
static const double large = 0x1p52;
static const double hiding = -0x1p29; /* what an added mask is at most, where it hides */
static const double underflow = -800; /* of exp, in any dtype */

/* The ends are NaN if an element may be. */
typedef struct {
    double low;
    double high;
} Interval;

static const Interval unknown = {NAN, NAN};

typedef struct {
    Arena *arena;
    const AttentionRegion *region;
    Mask *mask;
    Map intervals[2]; /* of a visible and of a hidden entry */
    Map listed;
    Map exponents; /* the values that go into an exponential */
    bool has_failed;
} Proof;

static bool is_zero(Interval x) {
    return x.low == 0 && x.high == 0;
}

static Interval hull(Interval a, Interval b) {
    if (isnan(a.low) || isnan(b.low))
        return unknown;
    return (Interval){fmin(a.low, b.low), fmax(a.high, b.high)};
}

static Interval between(double a, double b) {
    return hull((Interval){a, a}, (Interval){b, b});
}

static Interval sum_of(Interval a, Interval b) {
    return isnan(a.low + b.high) || isnan(a.high + b.low)
               ? unknown
               : (Interval){a.low + b.low, a.high + b.high};
}

static bool may_give_nan(Interval a, Interval b) {
    return a.low <= 0 && a.high >= 0 && (isinf(b.low) || isinf(b.high));
}

static Interval product_of(Interval a, Interval b) {
    if (may_give_nan(a, b) || may_give_nan(b, a))
        return unknown;
    return hull(between(a.low * b.low, a.low * b.high), between(a.high * b.low, a.high * b.high));
}

static Interval elementwise_interval(Symbol op, const Interval *x) {
    switch (op) {
    case PRIM_cast:
        return x[0];
    case PRIM_neg:
        return (Interval){-x[0].high, -x[0].low};
    case PRIM_add:
        return sum_of(x[0], x[1]);
    case PRIM_sub:
        return sum_of(x[0], (Interval){-x[1].high, -x[1].low});
    case PRIM_mul:
        return product_of(x[0], x[1]);
    case PRIM_div:
        return x[1].low > 0 || x[1].high < 0
                   ? product_of(x[0], between(1 / x[1].low, 1 / x[1].high))
                   : unknown;
    case PRIM_exp:
        return x[0].high < underflow ? (Interval){0, 0} : between(0, exp(x[0].high) + 1);
    case PRIM_tanh:
        return isnan(x[0].low) ? unknown : (Interval){-1, 1};
    case PRIM_max:
    case PRIM_min:
        if (isnan(x[0].low) || isnan(x[1].low))
            return unknown;
        return op == PRIM_max ? (Interval){fmax(x[0].low, x[1].low), fmax(x[0].high, x[1].high)}
                              : (Interval){fmin(x[0].low, x[1].low), fmin(x[0].high, x[1].high)};
    case PRIM_select:
        return x[0].low == 1 ? x[1] : x[0].high == 0 ? x[2] : hull(x[1], x[2]);
    default:
        return unknown;
    }
}

/* What passes the dtype's range may have become infinite. */
static Interval rounded(Interval x, DType dtype) {
    double largest = dtype == DTYPE_F64 ? DBL_MAX : dtype == DTYPE_F16 ? 65504 : FLT_MAX;
    return (Interval){x.low < -largest ? -INFINITY : x.low, x.high > largest ? INFINITY : x.high};
}

static Value *without_views(Value *value) {
    while (match_op(value, PRIM_broadcast) || match_op(value, PRIM_reshape) ||
           match_op(value, PRIM_permute))
        value = value->node->inputs[0];
    return value;
}

static Interval assume_bounded(Proof *proof, Value *value) {
    bool is_exponent = map_get(&proof->exponents, value);
    ValueVector *list = is_exponent ? &proof->mask->moderates : &proof->mask->finites;
    value = without_views(value);
    if (map_get(&proof->listed, value) != list)
        PUSH(proof->arena, *list, value);
    map_put(proof->arena, &proof->listed, value, list);
    return is_exponent ? (Interval){-moderate, moderate} : (Interval){-large, large};
}

static void note_exponent(Proof *proof, const Value *value) {
    if (map_get(&proof->exponents, value))
        return;
    map_put(proof->arena, &proof->exponents, value, value);
    if (is_member(proof->region, value) ? is_score_matmul(value)
                                        : !map_get(&proof->region->sources, value))
        return;
    for (size_t i = 0; i < value->node->input_count; i++)
        note_exponent(proof, value->node->inputs[i]);
}

static Interval interval_of(Proof *proof, Value *value, bool is_hidden);

/* A sum over visible entries is taken to be far from overflowing. That of a softmax is at least its
 * peak's 1.
 */
static Interval reduction_interval(Proof *proof, const Node *node) {
    Interval hidden = interval_of(proof, node->inputs[0], true);
    if (node_int(node, ATTR_combine) == COMBINE_SUM) {
        proof->has_failed |= !is_zero(hidden);
        return (Interval){match_op(node->inputs[0], PRIM_exp) ? 1 : -large, large};
    }
    Interval visible = interval_of(proof, node->inputs[0], false);
    proof->has_failed |=
        node_int(node, ATTR_combine) != COMBINE_MAX || !(hidden.high < visible.low);
    proof->mask->needs_each_row |= hidden.high > -INFINITY;
    return visible;
}

static Interval find_interval(Proof *proof, Value *value, bool is_hidden) {
    const Node *node = value->node;
    DType dtype = value->type->dtype;
    const void *element = match_filled(value);
    if (value == proof->mask->value && dtype == DTYPE_BOOL)
        return between(is_hidden == proof->mask->hides_if, is_hidden == proof->mask->hides_if);
    if (value == proof->mask->value)
        return is_hidden ? (Interval){-INFINITY, hiding} : (Interval){-moderate, moderate};
    if (element && dtype_info(dtype)->computes)
        return between(element_as_real(dtype, element), element_as_real(dtype, element));
    bool is_followed = is_member(proof->region, value) || map_get(&proof->region->sources, value);
    if (is_followed && is_view_operator(node->op))
        return interval_of(proof, node->inputs[0], is_hidden);
    if (!dtype_is_float(dtype))
        return dtype == DTYPE_BOOL ? (Interval){0, 1} : (Interval){-0x1p64, 0x1p64};
    if (!is_followed || is_score_matmul(value))
        return assume_bounded(proof, value);
    if (node->op == PRIM_reduce)
        return reduction_interval(proof, node);
    Interval operands[3] = {0};
    for (size_t i = 0; i < node->input_count; i++)
        operands[i] = interval_of(proof, node->inputs[i], is_hidden);
    return rounded(elementwise_interval(node->op, operands), dtype);
}

static Interval interval_of(Proof *proof, Value *value, bool is_hidden) {
    const Interval *known = map_get(&proof->intervals[is_hidden], value);
    if (known)
        return *known;
    Interval interval = find_interval(proof, value, is_hidden);
    map_put(proof->arena, &proof->intervals[is_hidden], value,
            COPY_ARRAY(proof->arena, Interval, &interval, 1));
    return interval;
}

static bool try_mask(Arena *arena, const AttentionRegion *region, NodeVector sinks, Value *value,
                     Mask *mask) {
    if (is_member(region, value))
        return false;
    while (map_get(&region->sources, value) && is_view_operator(value_op(value)))
        value = value->node->inputs[0];
    if (value->type->rank < 2 || !size_equal(last_size(value, 2), region->rows) ||
        !size_equal(last_size(value, 1), region->columns))
        return false;
    for (int hides_if = 0; hides_if <= (value->type->dtype == DTYPE_BOOL); hides_if++) {
        *mask = (Mask){.value = value, .hides_if = hides_if};
        Proof proof = {.arena = arena, .region = region, .mask = mask};
        for (size_t i = 0; i < region->values.count; i++)
            if (match_op(region->values.items[i], PRIM_exp))
                note_exponent(&proof, region->values.items[i]);
        for (size_t i = 0; i < sinks.count; i++) {
            Value *const *operands = sinks.items[i]->inputs;
            bool is_right = is_member(region, operands[1]);
            bool vanishes = is_zero(interval_of(&proof, operands[is_right], true));
            proof.has_failed |= !vanishes;
            assume_bounded(&proof, operands[!is_right]);
        }
        /* A reduction that only decides a condition has not been seen yet. */
        for (size_t i = 0; i < region->values.count; i++)
            if (match_op(region->values.items[i], PRIM_reduce) &&
                !dtype_is_float(region->values.items[i]->type->dtype))
                proof.has_failed = true;
        if (!proof.has_failed)
            return true;
    }
    return false;
}

bool find_mask(Arena *arena, const AttentionRegion *region, NodeVector sinks, Mask *mask) {
    const ValueVector lists[] = {region->values, region->source_values};
    for (size_t list = 0; list < 2; list++)
        for (size_t i = 0; i < lists[list].count; i++) {
            const Node *node = match_op(lists[list].items[i], PRIM_select);
            if (node && try_mask(arena, region, sinks, node->inputs[0], mask))
                return true;
        }
    for (size_t i = 0; i < region->values.count; i++) {
        const Node *node = match_op(region->values.items[i], PRIM_add);
        for (size_t j = 0; node && dtype_is_float(node->outputs[0]->type->dtype) && j < 2; j++)
            if (try_mask(arena, region, sinks, node->inputs[j], mask))
                return true;
    }
    return false;
}

/* Gives a 0-d value. */
static Value *reduce_whole(Builder *builder, Value *x, Combine combine) {
    if (x->type->rank)
        x = build_reduce(builder, x, (1U << x->type->rank) - 1, combine);
    return build_reshape(builder, x, (SizeList){0});
}

static Value *largest_magnitude(Builder *builder, Value *x) {
    x = without_views(x);
    if (!dtype_info(x->type->dtype)->computes)
        x = build_cast(builder, x, DTYPE_F32);
    return build_cast(
        builder, reduce_whole(builder, build_unary(builder, PRIM_abs, x), COMBINE_MAX), DTYPE_F64);
}

static Value *build_limit(Builder *builder, const AttentionRegion *region, ValueVector values,
                          double limit) {
    Value *largest = build_real(builder, DTYPE_F64, 0);
    for (size_t i = 0; i < values.count; i++) {
        Value *value = values.items[i];
        bool is_product = is_member(region, value);
        Value *const *factors = is_product ? value->node->inputs : &value;
        Value *bound = largest_magnitude(builder, factors[0]);
        if (is_product) {
            Value *depth =
                build_cast(builder, build_size(builder, last_size(factors[0], 1)), DTYPE_F64);
            bound = build_binary(builder, PRIM_mul, build_binary(builder, PRIM_mul, bound, depth),
                                 largest_magnitude(builder, factors[1]));
        }
        largest = build_binary(builder, PRIM_max, largest, bound);
    }
    return build_binary(builder, PRIM_le, largest, build_real(builder, DTYPE_F64, limit));
}

/* A 0-d bool: whether the values that the mask lists are small enough. */
static Value *build_moderation(Builder *builder, const AttentionRegion *region, const Mask *mask) {
    Value *moderates = build_limit(builder, region, mask->moderates, moderate);
    return build_binary(builder, PRIM_bit_and, moderates,
                        build_limit(builder, region, mask->finites, large));
}

/* Where the mask does not hide; or, more strictly, where it leaves a score of moderate size. */
static Value *shown_entries(Builder *builder, const Mask *mask, bool is_strict) {
    Value *value = mask->value;
    if (value->type->dtype == DTYPE_BOOL)
        return mask->hides_if ? build_unary(builder, PRIM_bit_not, value) : value;
    if (is_strict)
        return build_binary(builder, PRIM_le, build_unary(builder, PRIM_abs, value),
                            build_filled(builder, value->type, moderate));
    return build_unary(
        builder, PRIM_bit_not,
        build_binary(builder, PRIM_le, value, build_filled(builder, value->type, hiding)));
}

/* From [batch.., rows, columns] to [rows]. */
static Value *reduce_to_rows(Builder *builder, Value *x, Combine in_row, Combine in_batch) {
    int rank = x->type->rank;
    x = build_reduce(builder, x, 1U << (rank - 1), in_row);
    if (rank > 2)
        x = build_reduce(builder, x, (1U << (rank - 2)) - 1, in_batch);
    return build_reshape(builder, x, (SizeList){x->type->sizes + rank - 2, 1});
}

/* Each reduction reads the moderation, so none is evaluated while compiling. */
void build_spans(Builder *builder, const AttentionRegion *region, const Mask *mask, Value **spans) {
    SizeList shape = type_shape(mask->value->type);
    Value *is_moderate = build_broadcast(builder, build_moderation(builder, region, mask), shape);
    Value *is_needed = build_binary(builder, PRIM_bit_or, shown_entries(builder, mask, false),
                                    build_unary(builder, PRIM_bit_not, is_moderate));
    DType dtype = size_range(region->columns).max <= INT32_MAX ? DTYPE_I32 : DTYPE_I64;
    Value *columns = build_cast(builder, build_size(builder, region->columns), dtype);
    Value *positions = build_cast(builder, build_iota(builder, shape, (int)shape.count - 1), dtype);
    Value *first = reduce_to_rows(
        builder,
        build_select(builder, is_needed, positions, build_broadcast(builder, columns, shape)),
        COMBINE_MIN, COMBINE_MIN);
    Value *last = reduce_to_rows(
        builder,
        build_select(builder, is_needed, positions, build_filled(builder, positions->type, -1)),
        COMBINE_MAX, COMBINE_MAX);
    Value *end = build_binary(builder, PRIM_add, last, build_filled(builder, last->type, 1));
    if (mask->needs_each_row) {
        Value *is_entry =
            build_binary(builder, PRIM_bit_and, shown_entries(builder, mask, true), is_moderate);
        Value *has_entry = reduce_to_rows(builder, is_entry, COMBINE_MAX, COMBINE_MIN);
        first = build_select(builder, has_entry, first, build_filled(builder, first->type, 0));
        end = build_select(builder, has_entry, end,
                           build_broadcast(builder, columns, type_shape(end->type)));
    }
    spans[0] = build_cast(builder, first, DTYPE_I64);
    spans[1] = build_cast(builder, end, DTYPE_I64);
}
