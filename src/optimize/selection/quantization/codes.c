/* What lies between the products of a QDQ model. These rules see to it that the tensors in memory
 * are its codes, and not the floats that they stand for. None of them changes a result. */
#include <math.h>

#include "optimize/selection/quantization/quantized.h"

enum { LONGEST_SEARCH = 48 };

/* Without codes, unless the value is bytes that are computed in each call, times a scale. */
static Quantized match_activations(Rewriter *rewriter, Value *value) {
    if (value->type->dtype != DTYPE_F32 || !match_op(value, PRIM_mul) ||
        is_constant(rewriter, value))
        return (Quantized){0};
    Quantized found = match_quantized(rewriter, value);
    return found.codes && found.scale && dtype_size(found.codes->type->dtype) == 1 ? found
                                                                                   : (Quantized){0};
}

static bool reduces_axis(const Node *reduce, int axis) {
    SizeList axes = node_sizes(reduce, ATTR_axes);
    for (size_t i = 0; i < axes.count; i++) {
        if (size_is(axes.items[i], axis))
            return true;
    }
    return false;
}

/* Whether each window that is reduced along the axis holds an element that is not padding. */
static bool sees_past_padding(const Node *reduce, const Node *pad, int axis) {
    int64_t low = size_range(geometry_of(pad, ATTR_low, axis)).max;
    int64_t high = size_range(geometry_of(pad, ATTR_high, axis)).max;
    if (low == 0 && high == 0)
        return true;
    const Node *first = NULL;
    for (const Node *node = reduce->inputs[0]->node; node != pad; node = node->inputs[0]->node)
        first = node_int(node, ATTR_axis) == axis ? node : first;
    return first && reduces_axis(reduce, first->outputs[0]->type->rank - 1) &&
           size_is(node_size(first, ATTR_dilation), 1) &&
           size_range(node_size(first, ATTR_size)).min > (low > high ? low : high) &&
           size_range(extent_of(pad->inputs[0], axis)).min > 0;
}

/* The windows and the padding between `value` and `source`, applied to codes. */
static Value *slide_over_codes(Rewriter *rewriter, const Value *value, const Value *source,
                               Value *codes) {
    if (value == source)
        return codes;
    Builder *builder = &rewriter->builder;
    DType dtype = codes->type->dtype;
    Value *inputs[] = {slide_over_codes(rewriter, value->node->inputs[0], source, codes),
                       build_integer(builder, dtype, dtype_range(dtype).min)};
    return build_like(builder, value->node, inputs);
}

Value *pool_codes(Rewriter *rewriter, Node *node) {
    Builder *builder = &rewriter->builder;
    if (node_int(node, ATTR_combine) != COMBINE_MAX || !match_op(node->inputs[0], PRIM_window))
        return NULL;
    Value *source = node->inputs[0];
    for (; match_op(source, PRIM_window); source = source->node->inputs[0]) {
        if (size_range(node_size(source->node, ATTR_size)).min < 1)
            return NULL;
    }
    const Node *pad = match_op(source, PRIM_pad);
    for (int axis = 0; pad && axis < source->type->rank; axis++) {
        if (!is_filled_with(pad->inputs[1], -INFINITY) || !sees_past_padding(node, pad, axis))
            return NULL;
    }
    source = pad ? pad->inputs[0] : source;
    Quantized found = match_activations(rewriter, source);
    const void *element = found.codes ? match_filled(found.scale) : NULL;
    double scale = element ? element_as_real(DTYPE_F32, element) : 0;
    const void *zero = found.zero ? match_filled(found.zero) : NULL;
    if (!(scale > 0) || isinf(scale) || (found.zero && !zero))
        return NULL;
    Value *windows = slide_over_codes(rewriter, node->inputs[0], source, found.codes);
    Value *real = build_cast(builder, build_like(builder, node, &windows), DTYPE_F32);
    if (zero)
        real = with_number(builder, PRIM_sub, real, element_as_real(found.zero->type->dtype, zero));
    return with_number(builder, PRIM_mul, real, scale);
}

/* Whether elementwise work leads to the value from nothing but numbers and one concat. */
static bool find_concat(const Value *value, const Node **concat, int *budget) {
    if (match_filled(value))
        return true;
    const Node *node = value->node;
    if (!node || --*budget < 0)
        return false;
    if (node->op == PRIM_concat && (!*concat || *concat == node)) {
        *concat = node;
        return true;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        if (!primitive_is(node->op, CLASS_ELEMENTWISE) ||
            !find_concat(node->inputs[i], concat, budget))
            return false;
    }
    return node->input_count > 0;
}

static Value *apply_to_part(Rewriter *rewriter, Value *value, Value *part) {
    Builder *builder = &rewriter->builder;
    const Node *node = value->node;
    if (match_filled(value))
        return build_broadcast(builder, build_first_along(rewriter, value, UINT32_MAX),
                               type_shape(part->type));
    if (node->op == PRIM_concat)
        return part;
    Value *inputs[3];
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = apply_to_part(rewriter, node->inputs[i], part);
    return build_like(builder, node, inputs);
}

Value *concatenate_codes(Rewriter *rewriter, Node *node) {
    const Node *concat = NULL;
    Value *codes = node->outputs[0];
    if (!dtype_is_integer(codes->type->dtype) || dtype_size(codes->type->dtype) > 2 ||
        !find_concat(codes, &concat, &(int){LONGEST_SEARCH}) || !concat)
        return NULL;
    Value *joined = concat->outputs[0];
    bool has_codes = dtype_size(joined->type->dtype) == 1 && has_one_use(joined);
    if (!has_codes && !match_activations(rewriter, concat->inputs[0]).codes)
        return NULL;
    Value **parts = NEW_ARRAY(rewriter->arena, Value *, concat->input_count);
    for (size_t i = 0; i < concat->input_count; i++)
        parts[i] = apply_to_part(rewriter, codes, concat->inputs[i]);
    return build_like(&rewriter->builder, concat, parts);
}

/* The cast that makes the bytes for which the value stands; or NULL. */
static Value *find_codes(Rewriter *rewriter, Value *value) {
    Quantized found = match_activations(rewriter, view_of(rewriter->arena, value).base);
    Value *codes = found.codes ? view_of(rewriter->arena, found.codes).base : NULL;
    return codes && match_op(codes, PRIM_cast) ? codes : NULL;
}

/* A contraction from which elementwise work leads to the value; or NULL. */
static const Node *find_contraction(const Value *value, int *budget) {
    const Node *node = value->node;
    if (!node || is_contraction(node))
        return node;
    bool is_local = primitive_is(node->op, CLASS_ELEMENTWISE) || node->op == PRIM_reshape;
    for (size_t i = 0; is_local && i < node->input_count && --*budget > 0; i++) {
        const Node *found = find_contraction(node->inputs[i], budget);
        if (found)
            return found;
    }
    return NULL;
}

/* Where two branches of a network meet, the result of the earlier has waited in memory. */
static Value *find_waiting_codes(Rewriter *rewriter, const Node *join) {
    const Node *sources[2];
    for (int i = 0; i < 2; i++)
        sources[i] = find_contraction(join->inputs[i], &(int){LONGEST_SEARCH});
    if (!sources[0] || !sources[1] || sources[0] == sources[1])
        return NULL;
    const Node *later = join;
    while (later && later != sources[0] && later != sources[1])
        later = later->previous;
    Value *codes = later ? find_codes(rewriter, join->inputs[later == sources[0]]) : NULL;
    return codes && has_one_use(codes) ? codes : NULL;
}

Value *store_codes(Rewriter *rewriter, Node *node) {
    Symbol op = node->op;
    Value *codes = NULL;
    if (op == PRIM_reduce || op == PRIM_window || op == PRIM_pad || op == PRIM_gather)
        codes = find_codes(rewriter, node->inputs[0]);
    else if (op == PRIM_add)
        codes = find_waiting_codes(rewriter, node);
    if (!codes)
        return NULL;
    rewriter->builder = builder_before(codes->node);
    Value *copy = build_like(&rewriter->builder, codes->node, codes->node->inputs);
    value_replace_uses(codes, build_materialized(rewriter, copy));
    return NULL;
}
