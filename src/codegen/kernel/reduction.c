/* Emits a pass: the loops that compute one or more reductions over the same elements.
 *
 * If an outer loop is already vectorized, the pass runs one element at a time and each lane has its
 * own accumulator. Otherwise one of the pass's loops is vectorized, and its lanes are combined at
 * the end. Every loop has its own accumulators and a long loop runs in chunks, so sums are
 * cascaded. The order depends on sizes alone, never on threads. */
#include <math.h>

#include "codegen/kernel/emitter.h"
#include "ir/match.h"
#include "optimize/tiling/tile_shape.h"

enum { CHUNK_ITERATIONS = 256, MOST_IN_PASS = 8 };
enum { SUMS_IN_FLIGHT = 8, MOST_PARTS = 4, LONGEST_ROW = 1024, SHORT_SUM = 64 };

typedef struct {
    Kernel *kernel;
    const Expression *members[MOST_IN_PASS];
    size_t count;
    ExpressionVector terms;
    LoopVector loops;
    int lane_loop;
    Width width;
    bool has_float_sum;
    LLVMValueRef end;       /* of the one loop, if it ends early; or NULL */
    LLVMValueRef lane_ends; /* the same, if that differs from lane to lane */
} Pass;

/* A running result for each member. */
typedef struct {
    LLVMValueRef locals[MOST_IN_PASS];
    int lanes;
} Totals;

static Totals start_totals(const Pass *pass, int lanes) {
    Code *code = pass->kernel->code;
    Totals totals = {.lanes = lanes};
    for (size_t i = 0; i < pass->count; i++) {
        DType dtype = pass->members[i]->dtype;
        uint64_t identity = identity_bits(pass->members[i]->op, dtype);
        totals.locals[i] = local_create(code, lanes_constant(code, dtype, identity, lanes));
    }
    return totals;
}

/* One test for NaN runs beside the fold, which is then a third as long. */
static LLVMValueRef fold_extremes(Code *code, Symbol op, LLVMValueRef vector) {
    LLVMBuilderRef builder = code->builder;
    LLVMValueRef has_nan = lanes_any(code, LLVMBuildFCmp(builder, LLVMRealUNO, vector, vector, ""));
    for (int half = lane_count(vector) / 2; half; half /= 2) {
        LLVMValueRef low = lanes_select(code, vector, 0, 1, half);
        LLVMValueRef high = lanes_select(code, vector, half, 1, half);
        LLVMValueRef beats =
            LLVMBuildFCmp(builder, op == PRIM_max ? LLVMRealOGT : LLVMRealOLT, high, low, "");
        vector = code_select(code, beats, high, low);
    }
    return code_select(code, has_nan, LLVMConstReal(LLVMTypeOf(vector), NAN), vector);
}

static LLVMValueRef fold_lanes(Code *code, const Expression *member, LLVMValueRef vector,
                               int lanes) {
    bool is_extreme = member->op == PRIM_max || member->op == PRIM_min;
    if (lanes == 1 && lane_count(vector) > 1 && is_extreme && dtype_is_float(member->dtype))
        return fold_extremes(code, member->op, vector);
    for (int half = lane_count(vector) / 2; half >= lanes; half /= 2)
        vector =
            emit_binary(code, member->op, member->dtype, lanes_select(code, vector, 0, 1, half),
                        lanes_select(code, vector, half, 1, half));
    return vector;
}

static void add_totals(const Pass *pass, const Totals *totals, const Totals *part) {
    Code *code = pass->kernel->code;
    for (size_t i = 0; i < pass->count; i++) {
        const Expression *member = pass->members[i];
        LLVMValueRef value =
            fold_lanes(code, member, local_get(code, part->locals[i]), totals->lanes);
        value =
            emit_binary(code, member->op, member->dtype, local_get(code, totals->locals[i]), value);
        local_set(code, totals->locals[i], value);
    }
}

static void emit_prefetches(Kernel *kernel, const Expression *member, int lanes) {
    Code *code = kernel->code;
    Prefetches prefetches = kernel->prefetches;
    for (size_t i = 0; i < prefetches.count; i++) {
        const Expression *access = prefetches.items[i].access;
        if (prefetches.items[i].pass != member)
            continue;
        LLVMValueRef base =
            (access->kind == EXPRESSION_STORE ? kernel->outputs : kernel->inputs)[access->number];
        int line = CACHE_LINE_BYTES / (int)dtype_size(access->dtype);
        for (int lane = 0; lane < lanes; lane += line) {
            LLVMValueRef position =
                kernel_size(kernel, size_offset(prefetches.items[i].position, lane));
            prefetch(code, code_element(code, access->dtype, base, position), READ_NOW);
        }
    }
}

static void add_terms(const Pass *pass, const Totals *totals) {
    Kernel *kernel = pass->kernel;
    Code *code = kernel->code;
    LLVMValueRef mask = lanes_in(kernel, pass->members[0]->bound).mask;
    if (pass->lane_ends) {
        LLVMValueRef term = kernel->inductions[pass->loops.items[0].induction].value;
        mask = int_less(code, code_splat(code, term, totals->lanes), pass->lane_ends);
    }
    for (size_t i = 0; i < pass->count; i++) {
        const Expression *member = pass->members[i];
        LLVMValueRef term = emit_expression_lanes(kernel, member->operands[0], totals->lanes);
        LLVMValueRef factor =
            member->number ? emit_expression_lanes(kernel, member->operands[1], totals->lanes)
                           : NULL;
        LLVMValueRef old = local_get(code, totals->locals[i]);
        LLVMValueRef total = factor ? emit_multiply_add(code, term, factor, old)
                                    : emit_binary(code, member->op, member->dtype, old, term);
        if (mask)
            total = code_select(code, mask, total, old);
        local_set(code, totals->locals[i], total);
    }
    for (size_t i = 0; i < pass->count; i++) {
        store_cached_rows(kernel, pass->members[i]);
        if (!mask)
            emit_prefetches(kernel, pass->members[i], totals->lanes);
    }
}

static void run_loop(const Pass *pass, size_t depth, const Totals *totals);

static void run_body(const Pass *pass, size_t depth, const Totals *totals) {
    if (depth + 1 == pass->loops.count) {
        add_terms(pass, totals);
    } else if (!pass->has_float_sum) {
        run_loop(pass, depth + 1, totals);
    } else {
        Totals part = start_totals(pass, totals->lanes);
        run_loop(pass, depth + 1, &part);
        add_totals(pass, totals, &part);
    }
}

static void run_range(const Pass *pass, size_t depth, const Totals *totals, Span span) {
    Kernel *kernel = pass->kernel;
    Loop loop = pass->loops.items[depth];
    Width width = (int)depth == pass->lane_loop ? pass->width : (Width){1, 1};
    Totals wide = width.wide > width.lanes ? start_totals(pass, width.wide) : *totals;
    for (KernelLoop part = kernel_loop(kernel, loop, width, span); kernel_loop_next(&part);)
        run_body(pass, depth, part.lanes.count == width.wide ? &wide : totals);
    if (width.wide > width.lanes)
        add_totals(pass, totals, &wide);
}

static void run_loop(const Pass *pass, size_t depth, const Totals *totals) {
    Code *code = pass->kernel->code;
    Size extent = pass->loops.items[depth].extent;
    Span span = {code_int(code, 0), pass->end ? pass->end : kernel_size(pass->kernel, extent)};
    if (pass->kernel->row_span)
        span = *pass->kernel->row_span;
    int64_t chunk =
        (int64_t)CHUNK_ITERATIONS * ((int)depth == pass->lane_loop ? pass->width.wide : 1);
    if (!pass->has_float_sum || size_range(extent).max <= 2 * chunk) {
        run_range(pass, depth, totals, span);
        return;
    }
    LLVMValueRef first = loop_begin(code, span.begin, span.end, chunk);
    Totals part = start_totals(pass, totals->lanes);
    run_range(pass, depth, &part,
              (Span){first, int_min(code, int_offset(code, first, chunk), span.end)});
    add_totals(pass, totals, &part);
    loop_end(code);
}

/* Whether the pass multiplies one short row by a matrix, in vectors along the matrix's columns. */
static bool is_row_product(const Pass *pass, const Totals *totals) {
    const ExpressionPool *pool = pass->kernel->pool;
    const Expression *first = pass->members[0];
    for (size_t i = 0; i < pass->count; i++)
        if (!pass->members[i]->number || !dtype_is_float(pass->members[i]->dtype))
            return false;
    Size terms = iteration_count(pool->arena, &pool->inductions, first->bound);
    Size results = iteration_count(pool->arena, &pool->inductions, first->inductions);
    return totals->lanes > 1 && pass->lane_loop == NO_LOOP && !pass->end && !pass->lane_ends &&
           pass->loops.count <= 2 && __builtin_popcountll(first->inductions) == 1 &&
           is_constant_at_most(terms, (int64_t)2 * CHUNK_ITERATIONS) && terms.constant > 0 &&
           is_constant_at_most(results, LONGEST_ROW);
}

/* Such a product would wait for the latency of its sums, so its terms take turns among several. */
typedef struct {
    Totals parts[MOST_PARTS];
    int64_t count;
} RowSums;

static void run_row_terms(const Pass *pass, const RowSums *sums) {
    Kernel *kernel = pass->kernel;
    Code *code = kernel->code;
    Loop terms = pass->loops.items[pass->loops.count - 1];
    int64_t whole = terms.extent.constant / sums->count * sums->count;
    if (whole) {
        LLVMValueRef first =
            loop_begin(code, code_int(code, 0), code_int(code, whole), sums->count);
        for (int64_t i = 0; i < sums->count; i++) {
            set_loop(kernel, terms, int_offset(code, first, i), ONE_LANE);
            add_terms(pass, &sums->parts[i]);
        }
        loop_end(code);
    }
    for (int64_t i = whole; i < terms.extent.constant; i++) {
        set_loop(kernel, terms, code_int(code, i), ONE_LANE);
        add_terms(pass, &sums->parts[i - whole]);
    }
}

/* In a stream only a convolution's last tap reads what the layer before has just stored. It gets
 * code of its own, since a CPU holds back every load by an instruction that has met such a store.
 */
static void run_row_product(const Pass *pass, const Totals *totals) {
    Kernel *kernel = pass->kernel;
    Code *code = kernel->code;
    int64_t vectors = (int64_t)pass->count *
                      divide_up(totals->lanes, register_lanes(code, pass->members[0]->dtype));
    RowSums sums = {{*totals}, clamp(SUMS_IN_FLIGHT / vectors, 1, MOST_PARTS)};
    for (int64_t i = 1; i < sums.count; i++)
        sums.parts[i] = start_totals(pass, totals->lanes);
    if (pass->loops.count == 2) {
        Loop taps = pass->loops.items[0];
        LLVMValueRef last = code_int(code, taps.extent.constant - 1);
        set_loop(kernel, taps, loop_count(code, last), ONE_LANE);
        run_row_terms(pass, &sums);
        loop_end(code);
        set_loop(kernel, taps, last, ONE_LANE);
    }
    run_row_terms(pass, &sums);
    for (int64_t apart = 1; apart < sums.count; apart *= 2)
        for (int64_t i = 0; i + apart < sums.count; i += 2 * apart)
            add_totals(pass, &sums.parts[i], &sums.parts[i + apart]);
}

/* The one user of a member, if that adds to it something that need not wait for it; or NULL. */
static const Expression *early_addition(const Kernel *kernel, const Expression *sum) {
    const Expression *user = NULL;
    for (size_t i = sum->id + 1; i < kernel->pool->all.count; i++) {
        const Expression *other = kernel->pool->all.items[i];
        for (size_t j = 0; j < other->operand_count; j++) {
            if (other->operands[j] != sum)
                continue;
            if (user)
                return NULL;
            user = other;
        }
    }
    bool adds = user && user->kind == EXPRESSION_OPERATION && user->op == PRIM_add;
    return adds && user->inductions == sum->inductions &&
                   !user->operands[user->operands[0] == sum]->height
               ? user
               : NULL;
}

/* Each term is then rounded on the scale of the addend, which only a short sum can afford. */
static bool can_take_addends(const Pass *pass) {
    const Kernel *kernel = pass->kernel;
    const ExpressionPool *pool = kernel->pool;
    Size terms = iteration_count(pool->arena, &pool->inductions, pass->members[0]->bound);
    return kernel->is_pool_complete && !kernel->cache->rows.count && terms.constant <= SHORT_SUM;
}

/* A bias is added while the terms are still awaited. The sum then stands for those additions. */
static void start_from_addends(const Pass *pass, const Totals *totals) {
    Kernel *kernel = pass->kernel;
    for (size_t i = 0; i < pass->count; i++) {
        const Expression *sum = pass->members[i];
        LLVMValueRef start = NULL;
        for (const Expression *user; (user = early_addition(kernel, sum)); sum = user) {
            LLVMValueRef addend = emit_expression_lanes(
                kernel, user->operands[user->operands[0] == sum], totals->lanes);
            start = start ? emit_binary(kernel->code, PRIM_add, sum->dtype, start, addend) : addend;
            local_set(kernel->code, totals->locals[i], start);
        }
    }
}

static void add_member(Pass *pass, const Expression *member) {
    pass->members[pass->count++] = member;
    pass->has_float_sum |= member->op == PRIM_add && dtype_is_float(member->dtype);
    for (size_t i = 0; i < member->operand_count; i++)
        PUSH(pass->kernel->arena, pass->terms, member->operands[i]);
}

/* A guarded pass runs only if some lane needs it. */
static LLVMValueRef guarded_end(const Pass *pass, const Expression *guard) {
    Kernel *kernel = pass->kernel;
    Code *code = kernel->code;
    LLVMValueRef is_needed = emit_expression(kernel, guard);
    Hoist hoist = hoist_for(kernel, guard->inductions);
    LLVMValueRef mask = lanes_in(kernel, guard->inductions).mask;
    if (lane_count(is_needed) > 1)
        is_needed = lanes_any(code, mask ? int_and(code, mask, is_needed) : is_needed);
    LLVMValueRef end = code_select(
        code, is_needed, kernel_size(kernel, pass->loops.items[0].extent), code_int(code, 0));
    hoist_end(code, hoist);
    return end;
}

void emit_reduction(Kernel *kernel, const Expression *reduction) {
    ExpressionPool *pool = kernel->pool;
    Pass pass = {.kernel = kernel, .loops = reduction->loops, .lane_loop = NO_LOOP};
    add_member(&pass, reduction);
    for (size_t i = 0; i < pool->reductions.count && pass.count < MOST_IN_PASS; i++) {
        const Expression *other = pool->reductions.items[i];
        if (other != reduction && share_pass(reduction, other) && !is_computed(kernel, other) &&
            !is_cached(kernel, other))
            add_member(&pass, other);
    }
    emit_reductions_ahead(kernel, pass.terms, reduction->bound);

    if (reduction->guard)
        pass.end = guarded_end(&pass, reduction->guard);
    else if (is_sparse_sum(reduction))
        pass.end = emit_expression(kernel, reduction->operands[2]);
    if (pass.end && lane_count(pass.end) > 1) {
        pass.lane_ends = pass.end;
        pass.end = NULL;
    }
    pass.width = (Width){1, 1};
    int result_lanes = lanes_in(kernel, reduction->inductions).count;
    if (result_lanes == 1 && !pass.end) {
        pass.lane_loop = reduction->lane_loop;
        pass.width = choose_width(pool, pass.terms, pass.loops.items[pass.lane_loop], true);
        int widest = widest_for_sums(pool->target, pass.count, pass.width.lanes);
        pass.width.wide = pass.width.wide < widest ? pass.width.wide : widest;
        pass.width = width_in_span(kernel, pass.width);
    }
    InductionValue *outer =
        COPY_ARRAY(kernel->arena, InductionValue, kernel->inductions, pool->inductions.count);
    Totals totals = start_totals(&pass, result_lanes == 1 ? pass.width.lanes : result_lanes);
    bool is_row = is_row_product(&pass, &totals);
    bool takes_addends = is_row && can_take_addends(&pass);
    if (takes_addends)
        start_from_addends(&pass, &totals);
    if (is_row)
        run_row_product(&pass, &totals);
    else
        run_loop(&pass, 0, &totals);
    FOR_EACH_INDUCTION (induction, reduction->bound) {
        kernel->inductions[induction] = outer[induction];
        kernel->inductions[induction].time = ++kernel->clock;
    }
    for (size_t i = 0; i < pass.count; i++) {
        const Expression *member = pass.members[i];
        LLVMValueRef result = fold_lanes(kernel->code, member,
                                         local_get(kernel->code, totals.locals[i]), result_lanes);
        memoize(kernel, member, result);
        for (const Expression *user = member;
             takes_addends && (user = early_addition(kernel, user));)
            memoize(kernel, user, result);
        publish_cached_rows(kernel, member);
    }
}

static void find_ready(Kernel *kernel, Expression *expression, InductionSet unset,
                       ExpressionVector *ready) {
    ExpressionPool *pool = kernel->pool;
    if (!expression->height || expression->mark == pool->mark || is_cached(kernel, expression))
        return;
    expression->mark = pool->mark;
    if (expression->kind != EXPRESSION_REDUCTION) {
        for (size_t i = 0; i < expression->operand_count; i++)
            find_ready(kernel, expression->operands[i], unset, ready);
    } else if (!(expression->inductions & unset)) {
        PUSH(pool->arena, *ready, expression);
    }
}

void emit_reductions_ahead(Kernel *kernel, ExpressionVector roots, InductionSet unset) {
    ExpressionPool *pool = kernel->pool;
    ExpressionVector ready = {0};
    pool->mark++;
    for (size_t i = 0; i < roots.count; i++)
        find_ready(kernel, roots.items[i], unset, &ready);
    for (size_t i = 0; i < ready.count; i++)
        emit_expression(kernel, ready.items[i]);
}
