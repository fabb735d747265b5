/* Finds the nests that read along one loop and write along another, as a transpose does. They run
 * in blocks that fit the first cache, and their strided loads are transposed into scratch. */
#include "optimize/loops/nest.h"

enum { MOST_STAGED = 3, SHORTEST_SIDE = 8 };

static bool lies_across(const Nest *nest, const Step *step, Loop rows) {
    Size down;
    Size along;
    return step->kind == STEP_LOAD && !step->guard && dtype_size(step->dtype) >= sizeof(float) &&
           lane_slope(nest->steps, step->position, rows.counter, 1, &down) && size_is(down, 1) &&
           lane_slope(nest->steps, step->position, nest->loops.items[nest->lane_loop].counter, 1,
                      &along) &&
           !(size_is_constant(along) && along.constant >= -1 &&
             along.constant <= LONGEST_SHUFFLED_STRIDE) &&
           !(steps_counters_in(nest->steps, along) & rows.counters);
}

static bool is_long(const Nest *nest, Loop loop) {
    return size_estimate(nest->steps->graph, loop.extent) >= SHORTEST_SIDE;
}

Size block_offset(size_t index) {
    return size_constant((int64_t)(index * BLOCK_ROWS * BLOCK_COLUMNS * sizeof(int64_t)));
}

bool plan_blocks(Nest *nest) {
    if (nest->lane_loop == NO_LOOP || nest->steps->reductions.count ||
        !is_long(nest, nest->loops.items[nest->lane_loop]))
        return false;
    for (size_t i = 0; i < nest->output_count; i++)
        if (nest->outputs[i].depth < nest->loops.count || nest->outputs[i].loops.count)
            return false;
    StepVector body = steps_depending_on(nest->steps, nest->stores,
                                         nest->loops.items[nest->lane_loop].counters, false);
    for (size_t row_loop = nest->loops.count; row_loop-- > 0 && !nest->staged.count;) {
        Loop rows = nest->loops.items[row_loop];
        for (size_t i = 0; i < body.count && nest->staged.count < MOST_STAGED; i++)
            if (is_long(nest, rows) && lies_across(nest, body.items[i], rows))
                PUSH(nest->steps->arena, nest->staged, body.items[i]);
        nest->row_loop = (int)row_loop;
    }
    if (!nest->staged.count)
        return false;
    nest->scratch_bytes = block_offset(nest->staged.count);
    nest->shared_loops = nest->loops.count;
    return true;
}
