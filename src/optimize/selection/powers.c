/* Powers such as r ** -1.5. They are expanded only here, after differentiation, since the expansion
 * would give a NaN for the derivative at zero. */
#include <math.h>
#include <stdlib.h>

#include "ir/match.h"
#include "optimize/passes.h"

enum { MOST_HALVES = 5 }; /* up to which the error stays under 4 ULP */

/* The odd number of halves that the exponent has throughout, or 0. */
static int count_halves(const Value *exponent) {
    for (int halves = -MOST_HALVES; halves <= MOST_HALVES; halves += 2)
        if (is_filled_with(exponent, halves / 2.0))
            return halves;
    return 0;
}

/* Unlike a square root, a power takes -0 and -infinity for positive. */
Value *expand_half_power(void *unused, Node *node) {
    (void)unused;
    int halves = node->op == PRIM_pow ? count_halves(node->inputs[1]) : 0;
    if (!halves)
        return NULL;
    Builder builder = builder_before(node);
    Value *x = node->inputs[0];
    Value *one = build_filled(&builder, x->type, 1);
    bool inverts_first = halves < -1; /* the reciprocal then overflows only if the power does */
    Value *is_infinite = build_binary(
        &builder, PRIM_eq, x, build_filled(&builder, x->type, inverts_first ? 0 : -INFINITY));
    Value *base = inverts_first ? build_binary(&builder, PRIM_div, one, x) : x;
    base = build_select(&builder, is_infinite, build_filled(&builder, x->type, INFINITY), base);
    Value *result = build_unary(&builder, PRIM_sqrt, base);
    for (int i = 0; i < abs(halves) / 2; i++)
        result = build_binary(&builder, PRIM_mul, result, base);
    result = build_unary(&builder, PRIM_abs, result);
    return halves == -1 ? build_binary(&builder, PRIM_div, one, result) : result;
}
