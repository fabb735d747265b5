#include "optimize/loops/cost_model.h"

#include <math.h>

#include "ir/range.h"
#include "support/memory.h"

enum {
    ENOUGH_REUSES = 16, /* for a row to be computed before the loops around it */
    WORTH_CACHING = 3,  /* cycles a vector */
    LONGEST_CACHED_ROW = 1 << 15,
    MOST_CACHED_ROWS = 8,
    HORIZONTAL_CYCLES = 16,
    LIGHT_BODY = 12,
    HEAVY_BODY = 64,
    LONG_CHAIN = 16,
    ROWS_IN_L1 = 8,
    LONGEST_SHORT_ROW = 1024,
    SUMS_IN_FLIGHT = 12,
    WORTH_WIDENING = 4096, /* elements */
    WORTH_UNROLLING = 1 << 15,
};

typedef struct {
    ExpressionPool *pool;
    uint32_t mark;
    InductionSet inductions;
    bool enters_reductions;
    ExpressionVector found;
} Search;

static void search_from(Search *search, Expression *expression) {
    if (expression->mark == search->mark || !(expression->inductions & search->inductions))
        return;
    expression->mark = search->mark;
    if (expression->kind != EXPRESSION_REDUCTION || search->enters_reductions)
        for (size_t i = 0; i < expression->operand_count; i++)
            search_from(search, expression->operands[i]);
    PUSH(search->pool->arena, search->found, expression);
}

ExpressionVector expressions_depending_on(ExpressionPool *pool, ExpressionVector roots,
                                          InductionSet inductions, bool enters_reductions) {
    Search search = {pool, ++pool->mark, inductions, enters_reductions, {0}};
    for (size_t i = 0; i < roots.count; i++)
        search_from(&search, roots.items[i]);
    return search.found;
}

static double iteration_estimate(const ExpressionPool *pool, InductionSet set) {
    return size_estimate(pool->graph, iteration_count(pool->arena, &pool->inductions, set));
}

static int lane_induction_of(const Expression *reduction) {
    return reduction->loops.items[reduction->lane_loop].induction;
}

static ExpressionVector operands_of(const Expression *expression) {
    return (ExpressionVector){expression->operands, expression->operand_count,
                              expression->operand_count};
}

bool lane_slope(const ExpressionPool *pool, Size size, int induction, int alignment, Size *slope) {
    Arena *arena = pool->arena;
    uint32_t variable = FIRST_INDUCTION_VARIABLE + induction;
    Size rest;
    if (inductions_behind_indices(pool, size) & induction_bit(induction))
        return false;
    if (size_split_linear(arena, size, variable, slope, &rest))
        return true;
    if (alignment == 1)
        return false;
    /* With the induction variable as alignment * vector + lane, quotients lose the lane. */
    uint32_t lane = FIRST_INDUCTION_VARIABLE - 1;
    Size vector = size_variable(arena, variable, NULL, (Range){0, INT32_MAX});
    Size split = size_add(arena, size_scale(arena, vector, alignment),
                          size_counter(arena, lane, size_constant(alignment)));
    return size_split_linear(arena, size_substitute(arena, size, variable, split), lane, slope,
                             &rest) &&
           !size_mentions(*slope, variable);
}

static bool has_position(const Expression *expression) {
    return expression_touches_memory(expression) || expression->kind == EXPRESSION_SIZE ||
           expression->kind == EXPRESSION_WITHIN;
}

static bool joins_in(const ExpressionPool *pool, const Expression *expression, int outer,
                     int inner) {
    Arena *arena = pool->arena;
    InductionSet both = induction_bit(outer) | induction_bit(inner);
    if (expression->kind == EXPRESSION_REDUCTION)
        return is_subset(both, expression->inductions);
    if (!has_position(expression))
        return true;
    Size slopes[2];
    Size rest;
    return size_split_linear(arena, expression->position, FIRST_INDUCTION_VARIABLE + outer,
                             &slopes[0], &rest) &&
           size_split_linear(arena, rest, FIRST_INDUCTION_VARIABLE + inner, &slopes[1], &rest) &&
           size_equal(slopes[0], size_mul(arena, slopes[1], pool->inductions.items[inner].extent));
}

static bool can_join(ExpressionPool *pool, ExpressionVector roots, int outer, int inner) {
    ExpressionVector found =
        expressions_depending_on(pool, roots, induction_bit(outer) | induction_bit(inner), true);
    for (size_t i = 0; i < found.count; i++)
        if (!joins_in(pool, found.items[i], outer, inner))
            return false;
    return true;
}

void append_loop(ExpressionPool *pool, LoopVector *loops, ExpressionVector roots, int induction,
                 bool may_join) {
    Loop loop = {induction, induction_bit(induction), pool->inductions.items[induction].extent};
    const Loop *last = loops->count ? &loops->items[loops->count - 1] : NULL;
    if (last && may_join && can_join(pool, roots, last->induction, induction)) {
        loop.inductions |= last->inductions;
        loop.extent = size_mul(pool->arena, last->extent, loop.extent);
        loops->count--;
    }
    PUSH(pool->arena, *loops, loop);
}

static int register_lanes(const ExpressionPool *pool, ExpressionVector varying) {
    size_t widest = 1;
    bool has_words = false;
    for (size_t i = 0; i < varying.count; i++) {
        const Expression *expression = varying.items[i];
        size_t size = expression->kind == EXPRESSION_WITHIN ? 4 : dtype_size(expression->dtype);
        widest = size > widest ? size : widest;
        has_words |= size == 4;
    }
    return pool->target->vector_bytes / (has_words || !varying.count ? 4 : (int)widest);
}

/* A test of positions, as in a causal mask, is as quick whichever way they run. */
static bool is_plain_slope(const Expression *expression, Size slope) {
    return size_is(slope, 0) || size_is(slope, 1) ||
           (expression->kind == EXPRESSION_WITHIN && size_is(slope, -1));
}

static double access_cycles(const ExpressionPool *pool, const Expression *expression, int induction,
                            int lanes) {
    Size slope;
    bool combines = expression->kind == EXPRESSION_STORE && expression->op;
    if (!lane_slope(pool, expression->position, induction, lanes, &slope))
        return (combines ? 8.0 : 3.0) * lanes;
    if (is_plain_slope(expression, slope))
        return expression->guard ? 2 : 1;
    bool is_short = size_is_constant(slope) && slope.constant >= -1 &&
                    slope.constant <= LONGEST_SHUFFLED_STRIDE;
    if (is_short && !expression->guard)
        return 2.0 + fabs((double)slope.constant);
    if (is_short && expression->kind != EXPRESSION_STORE &&
        has_masked_loads(pool->target, expression->dtype))
        return 2.0 + 2 * fabs((double)slope.constant);
    return (expression->kind == EXPRESSION_STORE || expression->guard ? 2.0 : 1.25) * lanes;
}

/* Of one vector whose lanes run along the induction variable, or of a scalar. */
static double expression_cycles(const ExpressionPool *pool, const Expression *expression,
                                int induction, int lanes) {
    bool varies = expression->inductions & induction_bit(induction);
    if (has_position(expression))
        return varies ? access_cycles(pool, expression, induction, lanes) : 1;
    if (expression->kind == EXPRESSION_OPERATION)
        return operation_cost(expression->op, expression->operands[0]->dtype);
    return expression->kind == EXPRESSION_INDEX ? 2 : 0;
}

static double body_cycles(const ExpressionPool *pool, ExpressionVector body, int induction,
                          int lanes) {
    double cycles = 0;
    for (size_t i = 0; i < body.count; i++)
        cycles += expression_cycles(pool, body.items[i], induction, lanes);
    return cycles;
}

static double extent_estimate(const ExpressionPool *pool, Size extent) {
    return fmax(1, size_estimate(pool->graph, extent));
}

/* A vector with idle lanes costs more than a full one. */
static double vector_count(const ExpressionPool *pool, Size extent, int lanes) {
    double count = extent_estimate(pool, extent) / lanes;
    if (!size_is_constant(extent))
        return count + 1;
    bool is_power_of_two = !(extent.constant & (extent.constant - 1));
    return ceil(count) + (extent.constant % lanes && !is_power_of_two ? 0.5 : 0);
}

static bool is_plain(const ExpressionPool *pool, ExpressionVector varying, int induction) {
    for (size_t i = 0; i < varying.count; i++) {
        const Expression *expression = varying.items[i];
        Size slope;
        if (has_position(expression) &&
            (!lane_slope(pool, expression->position, induction, 1, &slope) ||
             !is_plain_slope(expression, slope)))
            return false;
    }
    return true;
}

static double kernel_elements(const ExpressionPool *pool, ExpressionVector varying) {
    InductionSet all = 0;
    for (size_t i = 0; i < varying.count; i++) {
        /* A contraction places row after row, in loops that no expression mentions. */
        if (varying.items[i]->kind == EXPRESSION_PLACED)
            return INFINITY;
        all |= varying.items[i]->inductions;
    }
    return iteration_estimate(pool, all);
}

/* How many sums of products the loop has, if it is the only one around them. */
static int count_row_products(ExpressionVector varying, Loop loop) {
    int count = 0;
    for (size_t i = 0; i < varying.count; i++)
        count += varying.items[i]->kind == EXPRESSION_REDUCTION &&
                 varying.items[i]->operand_count == 2 &&
                 varying.items[i]->inductions == loop.inductions;
    return count;
}

Width choose_width(ExpressionPool *pool, ExpressionVector roots, Loop loop, bool accumulates) {
    ExpressionVector varying =
        expressions_depending_on(pool, roots, induction_bit(loop.induction), true);
    int lanes = register_lanes(pool, varying);
    int64_t most = size_range(loop.extent).max;
    while (lanes > 1 && lanes / 2 >= most)
        lanes /= 2;
    Width width = {lanes, lanes};
    /* A sparse sum finds each term's index once for all of them. */
    for (size_t i = 0; i < varying.count; i++)
        while (is_sparse_sum(varying.items[i]) && width.wide < 4 * lanes && 2 * width.wide <= most)
            width.wide *= 2;
    if (width.wide > lanes)
        return width;
    double elements = kernel_elements(pool, varying);
    if (!is_plain(pool, varying, loop.induction))
        return width;
    /* A short row waits for the latency of its sums, unless many of them advance together. */
    int products = size_is_constant(loop.extent) ? count_row_products(varying, loop) : 0;
    if (products && most <= LONGEST_SHORT_ROW) {
        while (width.wide < most && width.wide < 4 * lanes &&
               2 * products * width.wide <= SUMS_IN_FLIGHT * lanes)
            width.wide *= 2;
        width.lanes = width.wide >= most ? width.wide : lanes;
        return width;
    }
    if (elements < WORTH_WIDENING)
        return width;
    bool has_long_chain = false;
    for (size_t i = 0; i < varying.count; i++) {
        const Expression *expression = varying.items[i];
        accumulates |= expression->kind == EXPRESSION_REDUCTION;
        has_long_chain |= expression->kind == EXPRESSION_OPERATION &&
                          operation_cost(expression->op, expression->dtype) >= LONG_CHAIN;
    }
    double cycles = body_cycles(pool, varying, loop.induction, lanes);
    int factor = cycles <= HEAVY_BODY ? 2 : 1;
    if (accumulates ? cycles <= LIGHT_BODY : has_long_chain && elements >= WORTH_UNROLLING)
        factor = cycles <= 2 * HEAVY_BODY ? 4 : cycles <= 4 * HEAVY_BODY ? 2 : 1;
    while (factor > 1 && extent_estimate(pool, loop.extent) < 2.0 * lanes * factor)
        factor /= 2;
    width.wide *= factor;
    return width;
}

int widest_for_sums(const Target *target, size_t sums, int lanes) {
    int wide = lanes;
    while (wide < 4 * lanes && (int)sums * 2 * wide / lanes <= target->vector_registers - 4)
        wide *= 2;
    return wide;
}

void plan_reduction(ExpressionPool *pool, Expression *reduction) {
    ExpressionVector terms = operands_of(reduction);
    FOR_EACH_INDUCTION (induction, reduction->bound)
        append_loop(pool, &reduction->loops, terms, induction, true);
    ExpressionVector body = expressions_depending_on(pool, terms, reduction->bound, false);
    int lanes = register_lanes(pool, body);
    double least = INFINITY;
    for (size_t i = 0; i < reduction->loops.count; i++) {
        Loop loop = reduction->loops.items[i];
        double cycles = (1 + body_cycles(pool, body, loop.induction, lanes)) *
                        vector_count(pool, loop.extent, lanes) / extent_estimate(pool, loop.extent);
        if (cycles <= least) {
            least = cycles;
            reduction->lane_loop = (int)i;
        }
    }
}

/* The body of one loop, in an estimate. */
typedef struct Scope {
    const struct Scope *outer;
    InductionSet inductions;
    double iterations;
    int lane_induction;
    bool caches_invariants;
} Scope;

typedef struct {
    ExpressionPool *pool;
    uint32_t mark;
    int lanes;
    LoopVector loops;
} Estimate;

/* Whether the loops outside those over `inductions` have enough iterations to repay caching. */
static bool is_reused(const ExpressionPool *pool, LoopVector loops, InductionSet inductions) {
    double reuses = 1;
    for (size_t i = 0; i < loops.count && !(loops.items[i].inductions & inductions); i++)
        reuses *= size_estimate(pool->graph, loops.items[i].extent);
    return reuses >= ENOUGH_REUSES;
}

/* A load from a small matrix, along the lanes and a reduction, that the outer loops repeat. */
static bool is_table(const ExpressionPool *pool, const Expression *expression, LoopVector loops,
                     int lane_induction) {
    InductionSet across = expression->inductions & ~induction_bit(lane_induction);
    if (expression->kind != EXPRESSION_LOAD || expression->operand_count ||
        across == expression->inductions || __builtin_popcountll(across) != 1 ||
        !is_reused(pool, loops, expression->inductions))
        return false;
    for (size_t i = 0; i < loops.count; i++)
        if (loops.items[i].inductions & across)
            return false;
    /* A pass over the whole matrix may join its two loops, which would lose its way in the copy. */
    for (size_t i = 0; i < pool->reductions.count; i++)
        if (is_subset(expression->inductions, pool->reductions.items[i]->bound))
            return false;
    return iteration_estimate(pool, expression->inductions) <= LONGEST_CACHED_ROW;
}

static const Scope *enter_loops(const Estimate *estimate, const Scope *scope, LoopVector loops,
                                int lane_loop) {
    bool is_top = !scope->outer;
    Scope *scopes = NEW_ARRAY(estimate->pool->arena, Scope, loops.count);
    for (size_t i = 0; i < loops.count; i++) {
        Loop loop = loops.items[i];
        bool has_lanes = (int)i == lane_loop;
        double iterations = has_lanes ? vector_count(estimate->pool, loop.extent, estimate->lanes)
                                      : extent_estimate(estimate->pool, loop.extent);
        scopes[i] = (Scope){scope, loop.inductions, scope->iterations * iterations,
                            has_lanes ? loop.induction : scope->lane_induction,
                            has_lanes && is_top && scope->iterations >= ENOUGH_REUSES &&
                                extent_estimate(estimate->pool, loop.extent) <= LONGEST_CACHED_ROW};
        scope = &scopes[i];
    }
    return scope;
}

static bool ends_pass(const Estimate *estimate, const Expression *reduction) {
    const ExpressionPool *pool = estimate->pool;
    for (size_t i = 0; i < pool->reductions.count; i++)
        if (pool->reductions.items[i]->mark != estimate->mark &&
            share_pass(reduction, pool->reductions.items[i]))
            return false;
    return true;
}

static double estimate_expression(const Estimate *estimate, Expression *expression,
                                  const Scope *scope) {
    if (expression->mark == estimate->mark)
        return 0;
    expression->mark = estimate->mark;
    while (scope->outer && !(expression->inductions & scope->inductions))
        scope = scope->outer;
    double cycles = scope->iterations * expression_cycles(estimate->pool, expression,
                                                          scope->lane_induction, estimate->lanes);
    if ((scope->caches_invariants && is_subset(expression->inductions, scope->inductions) &&
         !expression->height) ||
        is_table(estimate->pool, expression, estimate->loops, scope->lane_induction))
        return fmin(cycles, scope->iterations);
    bool varies = expression->inductions & induction_bit(scope->lane_induction);
    if (expression->kind == EXPRESSION_REDUCTION && expression->guard)
        return scope->iterations + estimate_expression(estimate, expression->guard, scope);
    if (expression->kind == EXPRESSION_REDUCTION) {
        cycles += varies ? 0 : scope->iterations * HORIZONTAL_CYCLES;
        scope = enter_loops(estimate, scope, expression->loops,
                            varies ? NO_LOOP : expression->lane_loop);
        cycles += scope->iterations;
    }
    for (size_t i = 0; i < expression->operand_count; i++)
        cycles += estimate_expression(estimate, expression->operands[i], scope);
    /* Such a pass caches nothing. The search replaces its marks, so later passes pay again. */
    if (expression->kind == EXPRESSION_REDUCTION && varies && ends_pass(estimate, expression))
        expressions_depending_on(estimate->pool, operands_of(expression), expression->bound, false);
    return cycles;
}

double estimate_cycles(ExpressionPool *pool, ExpressionVector stores, LoopVector loops,
                       int lane_loop) {
    int lanes =
        register_lanes(pool, expressions_depending_on(pool, stores, ~(InductionSet)0, true));
    Estimate estimate = {pool, ++pool->mark, lanes, loops};
    Scope top = {.iterations = 1, .lane_induction = NO_INDUCTION};
    const Scope *scope = enter_loops(&estimate, &top, loops, lane_loop);
    double cycles = scope->iterations;
    for (size_t i = 0; i < stores.count; i++)
        cycles += estimate_expression(&estimate, stores.items[i], scope);
    return cycles;
}

bool share_pass(const Expression *a, const Expression *b) {
    if (a->bound != b->bound || a->inductions != b->inductions || a->height != b->height ||
        a->loops.count != b->loops.count || a->lane_loop != b->lane_loop || a->guard != b->guard ||
        !size_equal(a->extent, b->extent))
        return false;
    for (size_t i = 0; i < a->loops.count; i++)
        if (a->loops.items[i].inductions != b->loops.items[i].inductions)
            return false;
    return true;
}

static bool is_cached(const RowCache *cache, const Expression *expression) {
    for (size_t i = 0; i < cache->rows.count; i++)
        if (cache->rows.items[i].expression == expression)
            return true;
    return false;
}

/* Whether recomputing the expression would use up the budget. A cached one costs a load. */
static bool exceeds(const ExpressionPool *pool, const RowCache *cache, const Expression *expression,
                    InductionSet inductions, int lane_induction, double *budget) {
    if (!(expression->inductions & inductions))
        return false;
    if (is_cached(cache, expression))
        return --*budget <= 0;
    *budget -= expression_cycles(pool, expression, lane_induction, pool->target->vector_bytes / 4);
    bool is_over = *budget <= 0 || expression->kind == EXPRESSION_REDUCTION;
    for (size_t i = 0; i < expression->operand_count && !is_over; i++)
        is_over = exceeds(pool, cache, expression->operands[i], inductions, lane_induction, budget);
    return is_over;
}

static bool try_cache(ExpressionPool *pool, RowCache *cache, CachedRow row, int lane_induction) {
    Arena *arena = pool->arena;
    Size count = iteration_count(arena, &pool->inductions, row.inductions);
    if (is_cached(cache, row.expression))
        return true;
    if (cache->rows.count == MOST_CACHED_ROWS || size_depends_on_data(pool->graph, count) ||
        size_estimate(pool->graph, count) > LONGEST_CACHED_ROW)
        return false;
    if (!exceeds(pool, cache, row.expression, row.inductions, lane_induction,
                 &(double){WORTH_CACHING}))
        return false;
    InductionSet parts[] = {row.across, row.inductions & ~row.across};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        FOR_EACH_INDUCTION (induction, parts[i]) {
            const InductionVariable *axis = &pool->inductions.items[induction];
            row.position = size_add(arena, size_mul(arena, row.position, axis->extent), axis->size);
        }
    row.offset = cache->bytes;
    row.is_padded = row.inductions == induction_bit(lane_induction);
    Size vectors = size_ceildiv(arena, count, size_constant(PADDED_LANES));
    cache->bytes = size_add(
        arena, cache->bytes,
        size_scale(arena, vectors, PADDED_LANES * (int64_t)dtype_size(row.expression->dtype)));
    PUSH(arena, cache->rows, row);
    return true;
}

typedef struct {
    ExpressionPool *pool;
    RowCache *cache;
    const Expression **computed_by; /* by expression: the first reduction whose pass computes it */
    const Expression **seen_by;
    const Expression *pass; /* a reduction, or any other expression for the last pass */
    bool can_cache;
} PassWalk;

static void visit_in_pass(PassWalk *walk, Expression *expression) {
    const Expression *pass = walk->pass;
    bool is_reduction = pass->kind == EXPRESSION_REDUCTION;
    if (walk->seen_by[expression->id] == pass ||
        (is_reduction && !(expression->inductions & pass->bound)))
        return;
    walk->seen_by[expression->id] = pass;
    const Expression *earlier = walk->computed_by[expression->id];
    if (earlier && (!is_reduction || earlier->height < pass->height) &&
        is_subset(earlier->bound, expression->inductions) &&
        try_cache(walk->pool, walk->cache,
                  (CachedRow){
                      .expression = expression, .reduction = earlier, .inductions = earlier->bound},
                  lane_induction_of(earlier)))
        return;
    if (!earlier && walk->can_cache)
        walk->computed_by[expression->id] = pass;
    for (size_t i = 0; i < expression->operand_count && expression->kind != EXPRESSION_REDUCTION;
         i++)
        visit_in_pass(walk, expression->operands[i]);
}

void cache_between_passes(ExpressionPool *pool, RowCache *cache, ExpressionVector roots,
                          InductionSet lane_inductions) {
    PassWalk walk = {pool, cache,
                     .computed_by = NEW_ARRAY(pool->arena, const Expression *, pool->all.count),
                     .seen_by = NEW_ARRAY(pool->arena, const Expression *, pool->all.count)};
    for (size_t i = 0; i < pool->reductions.count; i++) {
        const Expression *reduction = walk.pass = pool->reductions.items[i];
        walk.can_cache = !(reduction->inductions & lane_inductions) && !reduction->guard &&
                         !is_sparse_sum(reduction);
        for (size_t j = 0; j < reduction->operand_count; j++)
            visit_in_pass(&walk, reduction->operands[j]);
    }
    walk.pass = &(Expression){.kind = EXPRESSION_STORE};
    walk.can_cache = false;
    for (size_t i = 0; i < roots.count; i++)
        visit_in_pass(&walk, roots.items[i]);
}

static void cache_tables(ExpressionPool *pool, RowCache *cache, ExpressionVector roots,
                         LoopVector loops, int lane_induction) {
    ExpressionVector body =
        expressions_depending_on(pool, roots, induction_bit(lane_induction), true);
    for (size_t i = 0; i < body.count; i++) {
        Expression *expression = body.items[i];
        InductionSet across = expression->inductions & ~induction_bit(lane_induction);
        if (is_table(pool, expression, loops, lane_induction))
            try_cache(pool, cache,
                      (CachedRow){.expression = expression,
                                  .inductions = expression->inductions,
                                  .across = across},
                      lane_induction);
    }
}

void cache_invariants(ExpressionPool *pool, RowCache *cache, ExpressionVector roots,
                      LoopVector loops, int lane_loop) {
    Loop loop = lane_loop == NO_LOOP ? (Loop){.induction = NO_INDUCTION} : loops.items[lane_loop];
    cache_tables(pool, cache, roots, loops, loop.induction);
    for (size_t i = 0; i < pool->reductions.count; i++) {
        const Expression *pass = pool->reductions.items[i];
        if (pass->height > 1 && !(pass->inductions & loop.inductions))
            cache_tables(pool, cache, operands_of(pass), loops, lane_induction_of(pass));
    }
    if (!is_reused(pool, loops, loop.inductions))
        return;
    ExpressionVector body = expressions_depending_on(pool, roots, loop.inductions, false);
    for (size_t i = 0; i < body.count; i++) {
        const Expression *user = body.items[i];
        if (user->kind == EXPRESSION_REDUCTION || is_subset(user->inductions, loop.inductions))
            continue;
        for (size_t j = 0; j < user->operand_count; j++) {
            Expression *expression = user->operands[j];
            if (expression->inductions == loop.inductions && !expression->height)
                try_cache(pool, cache,
                          (CachedRow){.expression = expression, .inductions = loop.inductions},
                          loop.induction);
        }
    }
}

/* The pass that waits least for memory: a costly one, or else a second one over a short row. */
static const Expression *choose_prefetching_pass(ExpressionPool *pool, Loop rows) {
    const Expression *chosen = NULL;
    double most = LONG_CHAIN;
    for (size_t i = 0; i < pool->reductions.count; i++) {
        const Expression *pass = pool->reductions.items[i];
        ExpressionVector body =
            expressions_depending_on(pool, operands_of(pass), pass->bound, false);
        double cycles =
            body_cycles(pool, body, lane_induction_of(pass), register_lanes(pool, body));
        double length = iteration_estimate(pool, pass->bound);
        bool is_short =
            length * (double)dtype_size(pass->dtype) * ROWS_IN_L1 <= (double)pool->target->l1_bytes;
        if (is_subset(rows.inductions, pass->inductions) &&
            (cycles > most || (!chosen && pass->height > 1 && is_short))) {
            most = fmax(most, cycles);
            chosen = pass;
        }
    }
    return chosen;
}

Prefetches plan_prefetches(ExpressionPool *pool, ExpressionVector stores, Loop rows) {
    Prefetches prefetches = {0};
    const Expression *pass = choose_prefetching_pass(pool, rows);
    if (!pass)
        return prefetches;
    ExpressionVector all = expressions_depending_on(pool, stores, rows.inductions, true);
    for (size_t i = 0; i < all.count; i++) {
        const Expression *expression = all.items[i];
        Size along;
        Size across;
        if (!expression_touches_memory(expression) ||
            expression->inductions != (pass->inductions | pass->bound) ||
            !lane_slope(pool, expression->position, lane_induction_of(pass), 1, &along) ||
            !lane_slope(pool, expression->position, rows.induction, 1, &across) ||
            !size_is(along, 1))
            continue;
        double bytes = (double)dtype_size(expression->dtype) *
                       iteration_estimate(pool, expression->inductions);
        Size position = expression->kind == EXPRESSION_STORE
                            ? expression->position
                            : size_add(pool->arena, expression->position, across);
        if (bytes > (double)pool->target->l2_bytes)
            PUSH(pool->arena, prefetches, (Prefetch){pass, expression, position});
    }
    return prefetches;
}
