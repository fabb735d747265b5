#include "optimize/loops/cost_model.h"

#include <math.h>

#include "ir/data_bounds.h"
#include "support/memory.h"

enum {
    ENOUGH_REUSES = 16, /* for a row to be computed before the loops around it */
    WORTH_KEEPING = 3,  /* cycles a vector */
    LONGEST_KEPT_ROW = 1 << 15,
    MOST_KEPT_ROWS = 8,
    HORIZONTAL_CYCLES = 16,
    LIGHT_BODY = 12,
    HEAVY_BODY = 64,
    LONG_CHAIN = 16,
    CACHED_ROWS = 8,
    WORTH_WIDENING = 4096, /* elements */
    WORTH_UNROLLING = 1 << 15,
};

typedef struct {
    Steps *steps;
    uint32_t mark;
    CounterSet counters;
    bool enters_reductions;
    StepVector found;
} Search;

static void search_from(Search *search, Step *step) {
    if (step->mark == search->mark || !(step->counters & search->counters))
        return;
    step->mark = search->mark;
    if (step->kind != STEP_REDUCTION || search->enters_reductions)
        for (size_t i = 0; i < step->operand_count; i++)
            search_from(search, step->operands[i]);
    PUSH(search->steps->arena, search->found, step);
}

StepVector steps_depending_on(Steps *steps, StepVector roots, CounterSet counters,
                              bool enters_reductions) {
    Search search = {steps, ++steps->mark, counters, enters_reductions, {0}};
    for (size_t i = 0; i < roots.count; i++)
        search_from(&search, roots.items[i]);
    return search.found;
}

static StepVector operands_of(const Step *step) {
    return (StepVector){step->operands, step->operand_count, step->operand_count};
}

typedef struct {
    const Steps *steps;
    int counter;
    bool varies;
} IndexSearch;

static void note_index(void *context, const Atom *variable) {
    IndexSearch *search = context;
    if (variable->variable >= FIRST_COMPUTED_VARIABLE)
        search->varies |=
            (search->steps->indices.items[variable->variable - FIRST_COMPUTED_VARIABLE]->counters &
             counter_bit(search->counter)) != 0;
}

bool lane_slope(const Steps *steps, Size size, int counter, int alignment, Size *slope) {
    Arena *arena = steps->arena;
    IndexSearch search = {steps, counter, false};
    size_visit_variables(size, note_index, &search);
    uint32_t variable = FIRST_COUNTER_VARIABLE + counter;
    Size rest;
    if (search.varies)
        return false;
    if (size_split_linear(arena, size, variable, slope, &rest))
        return true;
    if (alignment == 1)
        return false;
    /* With the counter as alignment * vector + lane, quotients lose the lane. */
    uint32_t lane = FIRST_COUNTER_VARIABLE - 1;
    Size vector = size_variable(arena, variable, NULL, (Range){0, INT32_MAX});
    Size split = size_add(arena, size_scale(arena, vector, alignment),
                          size_counter(arena, lane, size_constant(alignment)));
    return size_split_linear(arena, size_substitute(arena, size, variable, split), lane, slope,
                             &rest) &&
           !size_mentions(*slope, variable);
}

static bool has_position(const Step *step) {
    return step_touches_memory(step) || step->kind == STEP_SIZE || step->kind == STEP_WITHIN;
}

static bool joins_in(const Steps *steps, const Step *step, int outer, int inner) {
    Arena *arena = steps->arena;
    CounterSet both = counter_bit(outer) | counter_bit(inner);
    if (step->kind == STEP_REDUCTION)
        return is_subset(both, step->counters);
    if (!has_position(step))
        return true;
    Size slopes[2];
    Size rest;
    return size_split_linear(arena, step->position, FIRST_COUNTER_VARIABLE + outer, &slopes[0],
                             &rest) &&
           size_split_linear(arena, rest, FIRST_COUNTER_VARIABLE + inner, &slopes[1], &rest) &&
           size_equal(slopes[0], size_mul(arena, slopes[1], steps->counters.items[inner].extent));
}

static bool can_join(Steps *steps, StepVector roots, int outer, int inner) {
    StepVector found =
        steps_depending_on(steps, roots, counter_bit(outer) | counter_bit(inner), true);
    for (size_t i = 0; i < found.count; i++)
        if (!joins_in(steps, found.items[i], outer, inner))
            return false;
    return true;
}

void append_loop(Steps *steps, LoopVector *loops, StepVector roots, int counter, bool may_join) {
    Loop loop = {counter, counter_bit(counter), steps->counters.items[counter].extent};
    const Loop *last = loops->count ? &loops->items[loops->count - 1] : NULL;
    if (last && may_join && can_join(steps, roots, last->counter, counter)) {
        loop.counters |= last->counters;
        loop.extent = size_mul(steps->arena, last->extent, loop.extent);
        loops->count--;
    }
    PUSH(steps->arena, *loops, loop);
}

static int register_lanes(const Steps *steps, StepVector varying) {
    size_t widest = 1;
    bool has_words = false;
    for (size_t i = 0; i < varying.count; i++) {
        const Step *step = varying.items[i];
        size_t size = step->kind == STEP_WITHIN ? 4 : dtype_size(step->dtype);
        widest = size > widest ? size : widest;
        has_words |= size == 4;
    }
    return steps->target->vector_bytes / (has_words || !varying.count ? 4 : (int)widest);
}

static double access_cycles(const Steps *steps, const Step *step, int counter, int lanes) {
    Size slope;
    if (!lane_slope(steps, step->position, counter, lanes, &slope))
        return 3.0 * lanes;
    if (size_is(slope, 0) || size_is(slope, 1))
        return step->guard ? 2 : 1;
    bool is_short = size_is_constant(slope) && slope.constant >= -1 &&
                    slope.constant <= LONGEST_SHUFFLED_STRIDE;
    if (is_short && !step->guard)
        return 2.0 + fabs((double)slope.constant);
    if (is_short && step->kind != STEP_STORE && has_masked_loads(steps->target, step->dtype))
        return 2.0 + 2 * fabs((double)slope.constant);
    return (step->kind == STEP_STORE || step->guard ? 2.0 : 1.25) * lanes;
}

/* Of one vector whose lanes run along the counter, or of a scalar. */
static double step_cycles(const Steps *steps, const Step *step, int counter, int lanes) {
    bool varies = step->counters & counter_bit(counter);
    if (has_position(step))
        return varies ? access_cycles(steps, step, counter, lanes) : 1;
    if (step->kind == STEP_OPERATION)
        return operation_cost(step->op, step->operands[0]->dtype);
    return step->kind == STEP_INDEX ? 2 : 0;
}

static double body_cycles(const Steps *steps, StepVector body, int counter, int lanes) {
    double cycles = 0;
    for (size_t i = 0; i < body.count; i++)
        cycles += step_cycles(steps, body.items[i], counter, lanes);
    return cycles;
}

static double extent_estimate(const Steps *steps, Size extent) {
    return fmax(1, size_estimate(steps->graph, extent));
}

/* A vector with idle lanes costs more than a full one. */
static double vector_count(const Steps *steps, Size extent, int lanes) {
    double count = extent_estimate(steps, extent) / lanes;
    if (!size_is_constant(extent))
        return count + 1;
    bool is_power_of_two = !(extent.constant & (extent.constant - 1));
    return ceil(count) + (extent.constant % lanes && !is_power_of_two ? 0.5 : 0);
}

static bool is_plain(const Steps *steps, StepVector varying, int counter) {
    for (size_t i = 0; i < varying.count; i++) {
        const Step *step = varying.items[i];
        Size slope;
        if (has_position(step) && (!lane_slope(steps, step->position, counter, 1, &slope) ||
                                   !(size_is(slope, 1) || size_is(slope, 0))))
            return false;
    }
    return true;
}

static double kernel_elements(const Steps *steps, StepVector varying) {
    CounterSet all = 0;
    for (size_t i = 0; i < varying.count; i++) {
        /* An anchor places row after row, in loops that no step mentions. */
        if (varying.items[i]->kind == STEP_PLACED)
            return INFINITY;
        all |= varying.items[i]->counters;
    }
    return size_estimate(steps->graph, counters_trips(steps->arena, &steps->counters, all));
}

Width choose_width(Steps *steps, StepVector roots, Loop loop, bool accumulates) {
    StepVector varying = steps_depending_on(steps, roots, counter_bit(loop.counter), true);
    int lanes = register_lanes(steps, varying);
    int64_t most = size_range(loop.extent).max;
    while (lanes > 1 && lanes / 2 >= most)
        lanes /= 2;
    Width width = {lanes, lanes};
    double elements = kernel_elements(steps, varying);
    if (!is_plain(steps, varying, loop.counter) || elements < WORTH_WIDENING)
        return width;
    bool has_long_chain = false;
    for (size_t i = 0; i < varying.count; i++) {
        const Step *step = varying.items[i];
        accumulates |= step->kind == STEP_REDUCTION;
        has_long_chain |=
            step->kind == STEP_OPERATION && operation_cost(step->op, step->dtype) >= LONG_CHAIN;
    }
    double cycles = body_cycles(steps, varying, loop.counter, lanes);
    int factor = cycles <= HEAVY_BODY ? 2 : 1;
    if (accumulates ? cycles <= LIGHT_BODY : has_long_chain && elements >= WORTH_UNROLLING)
        factor = cycles <= 2 * HEAVY_BODY ? 4 : cycles <= 4 * HEAVY_BODY ? 2 : 1;
    while (factor > 1 && extent_estimate(steps, loop.extent) < 2.0 * lanes * factor)
        factor /= 2;
    width.wide *= factor;
    return width;
}

void plan_reduction(Steps *steps, Step *reduction) {
    StepVector terms = operands_of(reduction);
    FOR_EACH_COUNTER (counter, reduction->bound)
        append_loop(steps, &reduction->loops, terms, counter, true);
    StepVector body = steps_depending_on(steps, terms, reduction->bound, false);
    int lanes = register_lanes(steps, body);
    double least = INFINITY;
    for (size_t i = 0; i < reduction->loops.count; i++) {
        Loop loop = reduction->loops.items[i];
        double cycles = (1 + body_cycles(steps, body, loop.counter, lanes)) *
                        vector_count(steps, loop.extent, lanes) /
                        extent_estimate(steps, loop.extent);
        if (cycles <= least) {
            least = cycles;
            reduction->lane_loop = (int)i;
        }
    }
}

/* The body of one loop, in an estimate. */
typedef struct Scope {
    const struct Scope *outer;
    CounterSet counters;
    double trips;
    int lane_counter;
    bool keeps_invariants;
} Scope;

typedef struct {
    Steps *steps;
    uint32_t mark;
    int lanes;
    LoopVector loops;
} Estimate;

/* Whether enough trips of the loops come before the first that runs over one of these counters. */
static bool is_reused(const Steps *steps, LoopVector loops, CounterSet counters) {
    double reuses = 1;
    for (size_t i = 0; i < loops.count && !(loops.items[i].counters & counters); i++)
        reuses *= size_estimate(steps->graph, loops.items[i].extent);
    return reuses >= ENOUGH_REUSES;
}

/* A load from a small matrix, along the lanes and a reduction, that the outer loops repeat. */
static bool is_table(const Steps *steps, const Step *step, LoopVector loops, int lane_counter) {
    CounterSet across = step->counters & ~counter_bit(lane_counter);
    if (step->kind != STEP_LOAD || step->operand_count || across == step->counters ||
        __builtin_popcountll(across) != 1 || !is_reused(steps, loops, step->counters))
        return false;
    for (size_t i = 0; i < loops.count; i++)
        if (loops.items[i].counters & across)
            return false;
    /* A pass over the whole matrix may join its two loops, which would lose its way in the copy. */
    for (size_t i = 0; i < steps->reductions.count; i++)
        if (is_subset(step->counters, steps->reductions.items[i]->bound))
            return false;
    return size_estimate(steps->graph, counters_trips(steps->arena, &steps->counters,
                                                      step->counters)) <= LONGEST_KEPT_ROW;
}

static const Scope *enter_loops(const Estimate *estimate, const Scope *scope, LoopVector loops,
                                int lane_loop) {
    bool is_top = !scope->outer;
    Scope *scopes = NEW_ARRAY(estimate->steps->arena, Scope, loops.count);
    for (size_t i = 0; i < loops.count; i++) {
        Loop loop = loops.items[i];
        bool has_lanes = (int)i == lane_loop;
        double trips = has_lanes ? vector_count(estimate->steps, loop.extent, estimate->lanes)
                                 : extent_estimate(estimate->steps, loop.extent);
        scopes[i] = (Scope){scope, loop.counters, scope->trips * trips,
                            has_lanes ? loop.counter : scope->lane_counter,
                            has_lanes && is_top && scope->trips >= ENOUGH_REUSES &&
                                extent_estimate(estimate->steps, loop.extent) <= LONGEST_KEPT_ROW};
        scope = &scopes[i];
    }
    return scope;
}

static double estimate_step(const Estimate *estimate, Step *step, const Scope *scope) {
    if (step->mark == estimate->mark)
        return 0;
    step->mark = estimate->mark;
    while (scope->outer && !(step->counters & scope->counters))
        scope = scope->outer;
    double cycles =
        scope->trips * step_cycles(estimate->steps, step, scope->lane_counter, estimate->lanes);
    if ((scope->keeps_invariants && is_subset(step->counters, scope->counters) && !step->height) ||
        is_table(estimate->steps, step, estimate->loops, scope->lane_counter))
        return fmin(cycles, scope->trips);
    bool varies = step->counters & counter_bit(scope->lane_counter);
    if (step->kind == STEP_REDUCTION) {
        cycles += varies ? 0 : scope->trips * HORIZONTAL_CYCLES;
        scope = enter_loops(estimate, scope, step->loops, varies ? NO_LOOP : step->lane_loop);
        cycles += scope->trips;
    }
    for (size_t i = 0; i < step->operand_count; i++)
        cycles += estimate_step(estimate, step->operands[i], scope);
    /* Such a pass keeps nothing. The search takes its steps' marks, so later passes pay again. */
    if (step->kind == STEP_REDUCTION && varies)
        steps_depending_on(estimate->steps, operands_of(step), step->bound, false);
    return cycles;
}

double estimate_cycles(Steps *steps, StepVector stores, LoopVector loops, int lane_loop) {
    int lanes = register_lanes(steps, steps_depending_on(steps, stores, ~(CounterSet)0, true));
    Estimate estimate = {steps, ++steps->mark, lanes, loops};
    Scope top = {.trips = 1, .lane_counter = NO_COUNTER};
    const Scope *scope = enter_loops(&estimate, &top, loops, lane_loop);
    double cycles = scope->trips;
    for (size_t i = 0; i < stores.count; i++)
        cycles += estimate_step(&estimate, stores.items[i], scope);
    return cycles;
}

bool share_pass(const Step *a, const Step *b) {
    if (a->bound != b->bound || a->counters != b->counters || a->height != b->height ||
        a->loops.count != b->loops.count || a->lane_loop != b->lane_loop)
        return false;
    for (size_t i = 0; i < a->loops.count; i++)
        if (a->loops.items[i].counters != b->loops.items[i].counters)
            return false;
    return true;
}

static bool is_kept(const Keeps *keeps, const Step *step) {
    for (size_t i = 0; i < keeps->rows.count; i++)
        if (keeps->rows.items[i].step == step)
            return true;
    return false;
}

/* Whether computing the step again would use up the budget. What is already kept costs a load. */
static bool exceeds(const Steps *steps, const Keeps *keeps, const Step *step, CounterSet counters,
                    int lane_counter, double *budget) {
    if (!(step->counters & counters))
        return false;
    if (is_kept(keeps, step))
        return --*budget <= 0;
    *budget -= step_cycles(steps, step, lane_counter, steps->target->vector_bytes / 4);
    bool is_over = *budget <= 0 || step->kind == STEP_REDUCTION;
    for (size_t i = 0; i < step->operand_count && !is_over; i++)
        is_over = exceeds(steps, keeps, step->operands[i], counters, lane_counter, budget);
    return is_over;
}

static bool try_keep(Steps *steps, Keeps *keeps, Keep keep, int lane_counter) {
    Arena *arena = steps->arena;
    Size count = counters_trips(arena, &steps->counters, keep.counters);
    if (is_kept(keeps, keep.step))
        return true;
    if (keeps->rows.count == MOST_KEPT_ROWS || size_depends_on_data(steps->graph, count) ||
        size_estimate(steps->graph, count) > LONGEST_KEPT_ROW)
        return false;
    if (!exceeds(steps, keeps, keep.step, keep.counters, lane_counter, &(double){WORTH_KEEPING}))
        return false;
    CounterSet parts[] = {keep.across, keep.counters & ~keep.across};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        FOR_EACH_COUNTER (counter, parts[i]) {
            const Counter *axis = &steps->counters.items[counter];
            keep.position =
                size_add(arena, size_mul(arena, keep.position, axis->extent), axis->size);
        }
    keep.offset = keeps->bytes;
    keep.is_padded = keep.counters == counter_bit(lane_counter);
    Size vectors = size_ceildiv(arena, count, size_constant(PADDED_LANES));
    keeps->bytes =
        size_add(arena, keeps->bytes,
                 size_scale(arena, vectors, PADDED_LANES * (int64_t)dtype_size(keep.step->dtype)));
    PUSH(arena, keeps->rows, keep);
    return true;
}

typedef struct {
    Steps *steps;
    Keeps *keeps;
    const Step **computed_by; /* by step: the first reduction whose pass computes it */
    const Step **seen_by;
    const Step *pass; /* a reduction, or any other step for the last pass */
    bool can_keep;
} Keeper;

static void visit_in_pass(Keeper *keeper, Step *step) {
    const Step *pass = keeper->pass;
    bool is_reduction = pass->kind == STEP_REDUCTION;
    if (keeper->seen_by[step->id] == pass || (is_reduction && !(step->counters & pass->bound)))
        return;
    keeper->seen_by[step->id] = pass;
    const Step *earlier = keeper->computed_by[step->id];
    if (earlier && (!is_reduction || earlier->height < pass->height) &&
        is_subset(earlier->bound, step->counters) &&
        try_keep(keeper->steps, keeper->keeps,
                 (Keep){.step = step, .reduction = earlier, .counters = earlier->bound},
                 earlier->loops.items[earlier->lane_loop].counter))
        return;
    if (!earlier && keeper->can_keep)
        keeper->computed_by[step->id] = pass;
    for (size_t i = 0; i < step->operand_count && step->kind != STEP_REDUCTION; i++)
        visit_in_pass(keeper, step->operands[i]);
}

void keep_between_passes(Steps *steps, Keeps *keeps, StepVector roots, CounterSet lane_counters) {
    Keeper keeper = {steps,
                     keeps,
                     NEW_ARRAY(steps->arena, const Step *, steps->all.count),
                     NEW_ARRAY(steps->arena, const Step *, steps->all.count),
                     NULL,
                     false};
    for (size_t i = 0; i < steps->reductions.count; i++) {
        const Step *reduction = keeper.pass = steps->reductions.items[i];
        keeper.can_keep = !(reduction->counters & lane_counters);
        for (size_t j = 0; j < reduction->operand_count; j++)
            visit_in_pass(&keeper, reduction->operands[j]);
    }
    keeper.pass = &(Step){.kind = STEP_STORE};
    keeper.can_keep = false;
    for (size_t i = 0; i < roots.count; i++)
        visit_in_pass(&keeper, roots.items[i]);
}

static void keep_tables(Steps *steps, Keeps *keeps, StepVector roots, LoopVector loops,
                        int lane_counter) {
    StepVector body = steps_depending_on(steps, roots, counter_bit(lane_counter), true);
    for (size_t i = 0; i < body.count; i++) {
        Step *step = body.items[i];
        CounterSet across = step->counters & ~counter_bit(lane_counter);
        if (is_table(steps, step, loops, lane_counter))
            try_keep(steps, keeps,
                     (Keep){.step = step, .counters = step->counters, .across = across},
                     lane_counter);
    }
}

void keep_invariants(Steps *steps, Keeps *keeps, StepVector roots, LoopVector loops,
                     int lane_loop) {
    Loop loop = lane_loop == NO_LOOP ? (Loop){.counter = NO_COUNTER} : loops.items[lane_loop];
    keep_tables(steps, keeps, roots, loops, loop.counter);
    for (size_t i = 0; i < steps->reductions.count; i++) {
        const Step *pass = steps->reductions.items[i];
        if (pass->height > 1 && !(pass->counters & loop.counters))
            keep_tables(steps, keeps, operands_of(pass), loops,
                        pass->loops.items[pass->lane_loop].counter);
    }
    if (!is_reused(steps, loops, loop.counters))
        return;
    StepVector body = steps_depending_on(steps, roots, loop.counters, false);
    for (size_t i = 0; i < body.count; i++) {
        const Step *user = body.items[i];
        if (user->kind == STEP_REDUCTION || is_subset(user->counters, loop.counters))
            continue;
        for (size_t j = 0; j < user->operand_count; j++) {
            Step *step = user->operands[j];
            if (step->counters == loop.counters && !step->height)
                try_keep(steps, keeps, (Keep){.step = step, .counters = loop.counters},
                         loop.counter);
        }
    }
}

/* The pass that waits least for memory: a costly one, or else a second one over a short row. */
static const Step *idlest_pass(Steps *steps, Loop rows) {
    const Step *idlest = NULL;
    double most = LONG_CHAIN;
    for (size_t i = 0; i < steps->reductions.count; i++) {
        const Step *pass = steps->reductions.items[i];
        StepVector body = steps_depending_on(steps, operands_of(pass), pass->bound, false);
        double cycles = body_cycles(steps, body, pass->loops.items[pass->lane_loop].counter,
                                    register_lanes(steps, body));
        double length = size_estimate(steps->graph,
                                      counters_trips(steps->arena, &steps->counters, pass->bound));
        bool is_short = length * (double)dtype_size(pass->dtype) * CACHED_ROWS <=
                        (double)steps->target->l1_bytes;
        if (is_subset(rows.counters, pass->counters) &&
            (cycles > most || (!idlest && pass->height > 1 && is_short))) {
            most = fmax(most, cycles);
            idlest = pass;
        }
    }
    return idlest;
}

Prefetches plan_prefetches(Steps *steps, StepVector stores, Loop rows) {
    Prefetches prefetches = {0};
    const Step *pass = idlest_pass(steps, rows);
    if (!pass)
        return prefetches;
    StepVector all = steps_depending_on(steps, stores, rows.counters, true);
    for (size_t i = 0; i < all.count; i++) {
        const Step *step = all.items[i];
        Size along;
        Size across;
        if (!step_touches_memory(step) || step->counters != (pass->counters | pass->bound) ||
            !lane_slope(steps, step->position, pass->loops.items[pass->lane_loop].counter, 1,
                        &along) ||
            !lane_slope(steps, step->position, rows.counter, 1, &across) || !size_is(along, 1))
            continue;
        double bytes = (double)dtype_size(step->dtype) *
                       size_estimate(steps->graph, counters_trips(steps->arena, &steps->counters,
                                                                  step->counters));
        Size position = step->kind == STEP_STORE ? step->position
                                                 : size_add(steps->arena, step->position, across);
        if (bytes > (double)steps->target->l2_bytes)
            PUSH(steps->arena, prefetches, (Prefetch){pass, step, position});
    }
    return prefetches;
}
