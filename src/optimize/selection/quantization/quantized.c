#include "optimize/selection/quantization/quantized.h"

enum { DEEPEST_SEARCH = 12, MOST_SCANNED_WORDS = 1 << 16 };

/* Ranges are followed only while sums of two cannot overflow. */
static const Range unknown = {-(INT64_C(1) << 40), INT64_C(1) << 40};

static Range dtype_range(DType dtype) {
    int bits = 8 * (int)dtype_size(dtype);
    if (!dtype_is_integer(dtype) || bits > 32)
        return unknown;
    int64_t count = INT64_C(1) << bits;
    return dtype_is_signed(dtype) ? (Range){-count / 2, count / 2 - 1} : (Range){0, count - 1};
}

static Range range_with(Range range, int64_t number) {
    return (Range){number < range.min ? number : range.min,
                   number > range.max ? number : range.max};
}

static Range scan_bytes(Tensor *tensor) {
    Tensor *dense = tensor_contiguous(tensor);
    const uint8_t *bytes = dense->data;
    bool is_present[UINT8_MAX + 1] = {0};
    for (int64_t i = tensor_count(dense); i-- > 0;)
        is_present[bytes[i]] = true;
    tensor_release(dense);
    Range range = {unknown.max, unknown.min};
    for (int byte = 0; byte <= UINT8_MAX; byte++) {
        if (is_present[byte])
            range = range_with(range, element_as_integer(tensor->dtype, &(uint8_t){byte}));
    }
    return range;
}

static Range scan_constant(Tensor *tensor) {
    int64_t count = tensor_count(tensor);
    if (count > 0 && dtype_size(tensor->dtype) == 1)
        return scan_bytes(tensor);
    if (count == 0 || count > MOST_SCANNED_WORDS || tensor->dtype == DTYPE_U64)
        return unknown;
    Range range = {unknown.max, unknown.min};
    for (int64_t i = 0; i < count; i++)
        range = range_with(range, element_as_integer(tensor->dtype, tensor_element(tensor, i)));
    return range;
}

static Range range_of(const Value *value, int depth);

static Range binary_range(const Node *node, int depth) {
    Range b = range_of(node->inputs[1], depth);
    if (node->op == PRIM_bit_and)
        return b.min >= 0 ? (Range){0, b.max} : unknown;
    Range a = range_of(node->inputs[0], depth);
    switch (node->op) {
    case PRIM_add:
        return (Range){a.min + b.min, a.max + b.max};
    case PRIM_sub:
        return (Range){a.min - b.max, a.max - b.min};
    case PRIM_pad:
        return range_with(range_with(a, b.min), b.max);
    case PRIM_shift_right:
        if (b.min != b.max || b.min < 0 || b.min > 32 || a.min == unknown.min)
            return unknown;
        return (Range){floor_divide(a.min, INT64_C(1) << b.min),
                       floor_divide(a.max, INT64_C(1) << b.min)};
    default: {
        int64_t mask = 1;
        while (mask < a.max || mask < b.max)
            mask = 2 * mask + 1;
        return a.min >= 0 && b.min >= 0 ? (Range){0, mask} : unknown;
    }
    }
}

static Range unwrapped_range(const Node *node, int depth) {
    switch (node->op) {
    case PRIM_constant:
        return scan_constant(node_tensor(node, ATTR_value));
    case PRIM_add:
    case PRIM_sub:
    case PRIM_pad:
    case PRIM_shift_right:
    case PRIM_bit_and:
    case PRIM_bit_xor:
        return binary_range(node, depth);
    default:
        return node->op == PRIM_cast || node->op == PRIM_bitcast || is_view_operator(node->op)
                   ? range_of(node->inputs[0], depth)
                   : unknown;
    }
}

static Range range_of(const Value *value, int depth) {
    DType dtype = value->type->dtype;
    Range whole = dtype_range(dtype);
    if (!dtype_is_integer(dtype) || !dtype_info(dtype)->computes)
        return unknown;
    if (!value->node || depth == DEEPEST_SEARCH)
        return whole;
    Range range = unwrapped_range(value->node, depth + 1);
    bool fits = range.min >= whole.min && range.max <= whole.max;
    return fits && range.min > unknown.min && range.max < unknown.max ? range : whole;
}

Range integer_range(const Value *value) {
    return range_of(value, 0);
}

Value *build_same_view(Rewriter *rewriter, const Node *view, Value *x) {
    return x ? build_like(&rewriter->builder, view, &x) : NULL;
}

static Quantized match(Rewriter *rewriter, Value *value, int depth);

static Quantized match_scaled(Rewriter *rewriter, const Node *product, int depth) {
    for (size_t side = 0; side < 2; side++) {
        Quantized found = match(rewriter, product->inputs[side], depth);
        if (found.codes && !found.scale) {
            found.scale = product->inputs[1 - side];
            return found;
        }
    }
    return (Quantized){0};
}

/* Neither a wrapping difference nor a narrowing cast has the form. */
static bool computes_exactly(const Node *node) {
    DType dtype = node->outputs[0]->type->dtype;
    DType source = node->inputs[0]->type->dtype;
    return (dtype == DTYPE_F32 || dtype == DTYPE_I32) &&
           (source == dtype || !dtype_is_float(source));
}

static Quantized match_node(Rewriter *rewriter, const Node *node, int depth) {
    bool is_arithmetic = node->op == PRIM_cast || node->op == PRIM_sub || node->op == PRIM_mul;
    if (!is_view_operator(node->op) && !(is_arithmetic && computes_exactly(node)))
        return (Quantized){0};
    if (node->op == PRIM_mul)
        return match_scaled(rewriter, node, depth);
    Quantized found = match(rewriter, node->inputs[0], depth);
    if (node->op == PRIM_sub) {
        if (found.zero || found.scale)
            return (Quantized){0};
        found.zero = node->inputs[1];
    } else if (node->op != PRIM_cast && found.codes) {
        found.codes = build_same_view(rewriter, node, found.codes);
        found.zero = build_same_view(rewriter, node, found.zero);
        found.scale = build_same_view(rewriter, node, found.scale);
    }
    return found;
}

static Quantized match(Rewriter *rewriter, Value *value, int depth) {
    Quantized found = {0};
    if (value->node && depth < DEEPEST_SEARCH)
        found = match_node(rewriter, value->node, depth + 1);
    if (found.codes)
        return found;
    Range range = integer_range(value);
    return range.max - range.min <= UINT8_MAX ? (Quantized){.codes = value, .range = range}
                                              : (Quantized){0};
}

Quantized match_quantized(Rewriter *rewriter, Value *value) {
    return match(rewriter, value, 0);
}

Value *build_shifted_codes(Rewriter *rewriter, Value *codes, int64_t origin, DType dtype) {
    Builder *builder = &rewriter->builder;
    Value *bytes = build_cast(builder, codes, dtype);
    return origin ? with_value(builder, PRIM_sub, bytes, build_integer(builder, dtype, origin))
                  : bytes;
}
