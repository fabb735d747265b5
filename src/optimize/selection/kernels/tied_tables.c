/* A language model often multiplies by the table that it takes its embeddings from. The gather then
 * reads the packed weights too, so that memory and objects hold the table once. */
#include "ir/cost.h"
#include "optimize/selection/rewriter.h"

enum {
    FEWEST_ELEMENTS = 1 << 16,
    LONGEST_PACKING = 16,
    SPARSENESS = 2, /* of the gather, at least: each packed element costs it a cache line */
};

/* Whether the node's result still has all of its first input. Bytes wrap, so any cast or shift of
 * them can be undone. */
static bool is_reversible(const Node *node, DType table) {
    if (node->op == PRIM_pad) {
        for (int axis = 0; axis < node->inputs[0]->type->rank; axis++) {
            if (!size_is(geometry_of(node, ATTR_low, axis), 0) ||
                size_range(geometry_of(node, ATTR_high, axis)).min < 0)
                return false;
        }
        return match_filled(node->inputs[1]);
    }
    if (node->op == PRIM_cast || (node->op == PRIM_sub && match_filled(node->inputs[1])))
        return dtype_size(table) == 1 && dtype_is_integer(table) &&
               dtype_is_integer(node->outputs[0]->type->dtype);
    return node->op == PRIM_reshape || node->op == PRIM_permute;
}

/* Packed weights that the value leads to by reversible steps, or NULL. */
static const Node *find_packed(const Value *value, DType table, int depth) {
    for (const Use *use = value->uses; use && depth < LONGEST_PACKING; use = use->next) {
        const Node *user = use->user;
        if (user->op == KERNEL_precomputed)
            return user;
        if (!is_reversible(user, table) || user->inputs[0] != value ||
            !type_constant_sizes(user->outputs[0]->type, NULL))
            continue;
        const Node *packed = find_packed(user->outputs[0], table, depth + 1);
        if (packed)
            return packed;
    }
    return NULL;
}

/* The packing comes after the gather, so it is repeated here. The simplifier merges the two. */
static Value *repeat_packing(Rewriter *rewriter, Value *value, const Value *table) {
    if (value == table)
        return value;
    const Node *node = value->node;
    Value **inputs = NEW_ARRAY(rewriter->arena, Value *, node->input_count);
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = repeat_packing(rewriter, node->inputs[i], table);
    return build_like(&rewriter->builder, node, inputs);
}

typedef struct {
    Value *indices[MAX_RANK];
    uint8_t shift; /* that has been taken from the elements */
} Location;

static Location reshape_location(Builder *builder, const Node *reshape, Location from) {
    const Value *source = reshape->inputs[0];
    const Value *result = reshape->outputs[0];
    Value *flat = from.indices[0];
    for (int axis = 1; axis < source->type->rank; axis++) {
        flat = with_number(builder, PRIM_mul, flat, (double)extent_of(source, axis).constant);
        flat = build_binary(builder, PRIM_add, flat, from.indices[axis]);
    }
    for (int axis = result->type->rank - 1; axis >= 0; axis--) {
        double extent = (double)extent_of(result, axis).constant;
        Value *rest = with_number(builder, PRIM_div, flat, extent);
        from.indices[axis] =
            build_binary(builder, PRIM_sub, flat, with_number(builder, PRIM_mul, rest, extent));
        flat = rest;
    }
    return from;
}

/* Where a step of the packing has put the elements that the gather wants. */
static Location locate(Builder *builder, const Node *gather, const Value *value) {
    Location found = {0};
    if (value == gather->inputs[0]) {
        for (int axis = 0; axis < value->type->rank; axis++)
            found.indices[axis] = with_number(
                builder, PRIM_min, with_number(builder, PRIM_max, gather->inputs[1 + axis], 0),
                (double)extent_of(value, axis).constant - 1);
        return found;
    }
    const Node *node = value->node;
    Location from = locate(builder, gather, node->inputs[0]);
    if (node->op == PRIM_reshape)
        return reshape_location(builder, node, from);
    found = from;
    for (int axis = 0; node->op == PRIM_permute && axis < value->type->rank; axis++)
        found.indices[axis] = from.indices[geometry_of(node, ATTR_axes, axis).constant];
    if (node->op == PRIM_sub)
        found.shift += *(const uint8_t *)match_filled(node->inputs[1]);
    return found;
}

Value *gather_from_packed(Rewriter *rewriter, Node *node) {
    Builder *builder = &rewriter->builder;
    Value *table = node->inputs[0];
    DType dtype = table->type->dtype;
    Size count = type_count(rewriter->arena, node->outputs[0]->type);
    bool is_sparse = size_is_guessed(rewriter->graph, count) ||
                     SPARSENESS * estimate(rewriter, count) <= count_estimate(table);
    if (!match_op(table, PRIM_constant) || count_estimate(table) < FEWEST_ELEMENTS || !is_sparse)
        return NULL;
    const Node *packed = find_packed(table, dtype, 0);
    if (!packed)
        return NULL;
    int rank = packed->inputs[0]->type->rank;
    Location location = locate(builder, node, packed->inputs[0]);
    Value *inputs[1 + MAX_RANK] = {
        build_materialized(rewriter, repeat_packing(rewriter, packed->inputs[0], table))};
    for (int axis = 0; axis < rank; axis++)
        inputs[1 + axis] = location.indices[axis];
    Value *found = build_cast(
        builder, build_primitive(builder, PRIM_gather, inputs, 1 + rank, NULL, 0), dtype);
    return location.shift
               ? with_value(builder, PRIM_add, found, build_integer(builder, dtype, location.shift))
               : found;
}
