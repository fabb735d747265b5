/* Finds the nests that read along one loop and write along another, as a transpose does. They run
 * in blocks that fit L1, and their strided loads are transposed into scratch. */
#include "optimize/loops/nest.h"

enum { MOST_STAGED = 3, SHORTEST_SIDE = 8 };

static bool lies_across(const Nest *nest, const Expression *expression, Loop rows) {
    Size down;
    Size along;
    return expression->kind == EXPRESSION_LOAD && !expression->guard &&
           dtype_size(expression->dtype) >= sizeof(float) &&
           lane_slope(nest->pool, expression->position, rows.induction, 1, &down) &&
           size_is(down, 1) &&
           lane_slope(nest->pool, expression->position,
                      nest->loops.items[nest->lane_loop].induction, 1, &along) &&
           !(size_is_constant(along) && along.constant >= -1 &&
             along.constant <= LONGEST_SHUFFLED_STRIDE) &&
           !(pool_inductions_in(nest->pool, along) & rows.inductions);
}

static bool is_long(const Nest *nest, Loop loop) {
    return size_estimate(nest->pool->graph, loop.extent) >= SHORTEST_SIDE;
}

/* A block has its lanes innermost, so what was computed outside the loops within them is computed
 * again in each of their iterations. */
static bool repeats_much(const Nest *nest, ExpressionVector body) {
    InductionSet inner = 0;
    for (size_t i = (size_t)nest->lane_loop + 1; i < nest->loops.count; i++)
        inner |= nest->loops.items[i].inductions;
    size_t repeated = 0;
    for (size_t i = 0; inner && i < body.count; i++)
        repeated += !(body.items[i]->inductions & inner);
    return 2 * repeated > body.count;
}

Size block_offset(size_t index) {
    return size_constant((int64_t)(index * BLOCK_ROWS * BLOCK_COLUMNS * sizeof(int64_t)));
}

bool plan_blocks(Nest *nest) {
    if (nest->lane_loop == NO_LOOP || nest->pool->reductions.count ||
        !is_long(nest, nest->loops.items[nest->lane_loop]))
        return false;
    for (size_t i = 0; i < nest->output_count; i++)
        if (nest->outputs[i].depth < nest->loops.count || nest->outputs[i].loops.count)
            return false;
    ExpressionVector body = expressions_depending_on(
        nest->pool, nest->stores, nest->loops.items[nest->lane_loop].inductions, false);
    if (repeats_much(nest, body))
        return false;
    for (size_t row_loop = nest->loops.count; row_loop-- > 0 && !nest->staged.count;) {
        Loop rows = nest->loops.items[row_loop];
        for (size_t i = 0; i < body.count && nest->staged.count < MOST_STAGED; i++)
            if (is_long(nest, rows) && lies_across(nest, body.items[i], rows))
                PUSH(nest->pool->arena, nest->staged, body.items[i]);
        nest->row_loop = (int)row_loop;
    }
    if (!nest->staged.count)
        return false;
    nest->scratch_bytes = block_offset(nest->staged.count);
    nest->shared_loops = nest->loops.count;
    return true;
}
