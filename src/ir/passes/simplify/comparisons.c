/* Comparisons and clamps of i64 indices that their bounds decide. Codegen can then see that an
 * index is a plain position along an axis. */
#include "ir/match.h"
#include "ir/passes/simplify/rules.h"

enum { MOST_DEPTH = 6 };

/* Sums and products of numbers this small do not wrap. */
#define LARGEST_TERM (INT64_C(1) << 48)
#define LARGEST_FACTOR (INT64_C(1) << 14)

/* Every element lies in [low, high]. */
typedef struct {
    Size low;
    Size high;
} Bounds;

static bool is_modest(Size size) {
    Range range = size_range(size);
    return range.min > -LARGEST_TERM && range.max < LARGEST_TERM;
}

static bool combine_bounds(Arena *arena, Symbol op, Bounds a, Bounds b, Bounds *out) {
    if (op == PRIM_mul && size_is_constant(a.low) && size_equal(a.low, a.high)) {
        Bounds factor = a;
        a = b;
        b = factor;
    }
    if (op == PRIM_add)
        *out = (Bounds){size_add(arena, a.low, b.low), size_add(arena, a.high, b.high)};
    else if (op == PRIM_sub)
        *out = (Bounds){size_sub(arena, a.low, b.high), size_sub(arena, a.high, b.low)};
    else if (op == PRIM_max)
        *out = (Bounds){size_max(arena, a.low, b.low), size_max(arena, a.high, b.high)};
    else if (op == PRIM_min)
        *out = (Bounds){size_min(arena, a.low, b.low), size_min(arena, a.high, b.high)};
    else if (size_is(b.high, b.low.constant) && size_is_constant(b.low) && b.low.constant >= 0 &&
             b.low.constant < LARGEST_FACTOR)
        *out = (Bounds){size_mul(arena, a.low, b.low), size_mul(arena, a.high, b.low)};
    else
        return false;
    return true;
}

static bool find_bounds(Arena *arena, const Value *value, int depth, Bounds *out) {
    Symbol op = value_op(value);
    const Node *node = value->node;
    const int64_t *number = match_filled(value);
    Bounds operands[2];
    if (number) {
        *out = (Bounds){size_constant(*number), size_constant(*number)};
    } else if (op == PRIM_size_value) {
        *out = (Bounds){node_size(node, ATTR_value), node_size(node, ATTR_value)};
    } else if (op == PRIM_iota) {
        Size length = value->type->sizes[node_int(node, ATTR_axis)];
        *out = (Bounds){size_constant(0), size_offset(length, -1)};
    } else if (op == PRIM_broadcast || op == PRIM_reshape || op == PRIM_permute) {
        return depth < MOST_DEPTH && find_bounds(arena, node->inputs[0], depth + 1, out);
    } else if (depth == MOST_DEPTH ||
               (op != PRIM_add && op != PRIM_sub && op != PRIM_mul && op != PRIM_max &&
                op != PRIM_min) ||
               !find_bounds(arena, node->inputs[0], depth + 1, &operands[0]) ||
               !find_bounds(arena, node->inputs[1], depth + 1, &operands[1]) ||
               !combine_bounds(arena, op, operands[0], operands[1], out)) {
        return false;
    }
    return is_modest(out->low) && is_modest(out->high);
}

Value *simplify_by_bounds(Builder *builder, const Node *node) {
    Symbol op = node->op;
    if (op != PRIM_max && op != PRIM_min && op != PRIM_lt && op != PRIM_le)
        return NULL;
    Arena *arena = builder_arena(builder);
    Bounds a;
    Bounds b;
    if (node->inputs[0]->type->dtype != DTYPE_I64 || !find_bounds(arena, node->inputs[0], 0, &a) ||
        !find_bounds(arena, node->inputs[1], 0, &b))
        return NULL;
    bool is_below = provably_at_most(arena, size_offset(a.high, op == PRIM_lt), b.low);
    if (!is_below && !provably_at_most(arena, size_offset(b.high, op == PRIM_le), a.low))
        return NULL;
    if (op == PRIM_lt || op == PRIM_le)
        return build_filled(builder, node->outputs[0]->type, is_below);
    return node->inputs[is_below == (op == PRIM_max)];
}
