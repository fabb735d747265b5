/* Comparisons and clamps of i64 indices that their bounds decide. Codegen can then see that an
 * index is a plain position along an axis. */
#include "ir/match.h"
#include "ir/passes/simplify/rules.h"
#include "ir/range.h"

Value *simplify_by_bounds(Builder *builder, const Node *node) {
    Symbol op = node->op;
    if (op != PRIM_max && op != PRIM_min && op != PRIM_lt && op != PRIM_le)
        return NULL;
    Arena *arena = builder_arena(builder);
    Bounds a;
    Bounds b;
    if (node->inputs[0]->type->dtype != DTYPE_I64 || !value_bounds(arena, node->inputs[0], &a) ||
        !value_bounds(arena, node->inputs[1], &b))
        return NULL;
    bool is_below = provably_at_most(arena, size_offset(a.high, op == PRIM_lt), b.low);
    if (!is_below && !provably_at_most(arena, size_offset(b.high, op == PRIM_le), a.low))
        return NULL;
    if (op == PRIM_lt || op == PRIM_le)
        return build_filled(builder, node->outputs[0]->type, is_below);
    return node->inputs[is_below == (op == PRIM_max)];
}
