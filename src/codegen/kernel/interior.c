/* The interior of a stencil. Pads and rolls guard their loads by tests of position, which give the
 * same answers everywhere but near an edge. So the innermost loop runs first where they all do,
 * with no tests, and then over what is left at its two ends. */
#include "codegen/kernel/emitter.h"
#include "ir/cost.h"

enum {
    WIDEST_EDGE = 8,
    SHORTEST_AXIS = 32,
    FEWEST_VECTORS = 6,
    FEWEST_WIDE_VECTORS = 16,
    FEWEST_TESTS = 2, /* along the loop */
};

/* Where a test holds. */
typedef enum { HOLDS_INSIDE, HOLDS_AT_START, HOLDS_AT_END } Reach;

typedef struct {
    const Expression *within;
    Reach reach;
    bool is_along; /* it depends on the innermost loop */
} EdgeTest;

typedef VECTOR(EdgeTest) EdgeTests;

static bool is_edge(const ExpressionPool *pool, Size width) {
    return size_estimate(pool->graph, width) <= WIDEST_EDGE;
}

/* Matches a test of one induction variable plus an offset. */
static bool match_edge_test(ExpressionPool *pool, EdgeTest *test) {
    const Expression *within = test->within;
    int induction = induction_after(within->inductions, NO_INDUCTION);
    Size slope;
    Size offset;
    if (within->kind != EXPRESSION_WITHIN || within->operand_count || induction == NO_INDUCTION ||
        within->inductions != induction_bit(induction) || size_is(within->extent, INT64_MAX) ||
        !size_split_linear(pool->arena, within->position, FIRST_INDUCTION_VARIABLE + induction,
                           &slope, &offset) ||
        !size_is(slope, 1))
        return false;
    Size axis = pool->inductions.items[induction].extent;
    Size start = size_scale(pool->arena, offset, -1);
    Size end = size_add(pool->arena, start, within->extent);
    test->reach = is_edge(pool, end)                                  ? HOLDS_AT_START
                  : is_edge(pool, size_sub(pool->arena, axis, start)) ? HOLDS_AT_END
                                                                      : HOLDS_INSIDE;
    return size_estimate(pool->graph, axis) >= SHORTEST_AXIS &&
           (test->reach != HOLDS_INSIDE ||
            (is_edge(pool, start) && is_edge(pool, size_sub(pool->arena, axis, end))));
}

/* None, unless they are worth another copy of the loop's body. */
static EdgeTests find_edge_tests(const Kernel *kernel, const Nest *nest, Loop loop) {
    ExpressionPool *pool = nest->pool;
    EdgeTests tests = {0};
    if (kernel->code->is_lean || pool->reductions.count || nest->sequential ||
        nest->stores.items[0]->op || nest->stores.items[0]->guard || nest->width.lanes == 1 ||
        size_estimate(pool->graph, loop.extent) < FEWEST_VECTORS * nest->width.lanes)
        return tests;
    InductionSet loops = 0;
    for (size_t i = 0; i < nest->loops.count; i++)
        loops |= nest->loops.items[i].inductions;
    size_t along = 0;
    for (size_t i = 0; i < pool->all.count; i++) {
        EdgeTest test = {.within = pool->all.items[i]};
        test.is_along = test.within->inductions & loop.inductions;
        if (!is_subset(test.within->inductions, loops) ||
            (test.is_along && loop.inductions != induction_bit(loop.induction)) ||
            !match_edge_test(pool, &test))
            continue;
        PUSH(kernel->arena, tests, test);
        along += test.is_along;
    }
    return along >= FEWEST_TESTS ? tests : (EdgeTests){0};
}

/* Narrows the span to where the test gives its usual answer. The loop's index must be set to 0. */
static Span narrow_to_test(Kernel *kernel, Span span, EdgeTest test) {
    Code *code = kernel->code;
    LLVMValueRef position = kernel_size(kernel, test.within->position);
    LLVMValueRef extent = kernel_size(kernel, test.within->extent);
    if (!test.is_along) {
        LLVMValueRef is_usual = emit_expression(kernel, test.within);
        if (test.reach != HOLDS_INSIDE)
            is_usual = LLVMBuildNot(code->builder, is_usual, "");
        return (Span){span.begin, code_select(code, is_usual, span.end, code_int(code, 0))};
    }
    LLVMValueRef start = int_sub(code, code_int(code, 0), position);
    LLVMValueRef end = int_add(code, start, extent);
    if (test.reach != HOLDS_AT_END)
        span.begin = int_max(code, span.begin, test.reach == HOLDS_INSIDE ? start : end);
    if (test.reach != HOLDS_AT_START)
        span.end = int_min(code, span.end, test.reach == HOLDS_INSIDE ? end : start);
    return span;
}

static void assume_usual_answers(Kernel *kernel, EdgeTests tests, bool is_along) {
    for (size_t i = 0; i < tests.count; i++)
        if (tests.items[i].is_along == is_along)
            memoize(kernel, tests.items[i].within,
                    LLVMConstInt(kernel->code->i1, tests.items[i].reach == HOLDS_INSIDE, false));
}

bool emit_interior_and_edges(Kernel *kernel, const Nest *nest, Span span) {
    Code *code = kernel->code;
    Loop loop = nest->loops.items[nest->loops.count - 1];
    EdgeTests tests = find_edge_tests(kernel, nest, loop);
    if (!tests.count)
        return false;
    Width narrow = {nest->width.lanes, nest->width.lanes};
    bool is_long =
        size_estimate(nest->pool->graph, loop.extent) >= FEWEST_WIDE_VECTORS * nest->width.wide;
    int step = is_long ? nest->width.wide : nest->width.lanes;
    set_loop(kernel, loop, code_int(code, 0), ONE_LANE);
    Span inside = span;
    for (size_t i = 0; i < tests.count; i++)
        inside = narrow_to_test(kernel, inside, tests.items[i]);
    inside.begin = int_and(code, int_offset(code, inside.begin, step - 1), code_int(code, -step));
    inside.end = int_and(code, inside.end, code_int(code, -step));
    LLVMValueRef has_inside = int_less(code, inside.begin, inside.end);

    /* Nothing is hoisted out of a branch, so the assumptions end with it. */
    branch_begin(code, has_inside);
    assume_usual_answers(kernel, tests, false);
    set_loop(kernel, loop, loop_begin(code, inside.begin, inside.end, step), (Lanes){step, NULL});
    assume_usual_answers(kernel, tests, true);
    emit_innermost(kernel, nest);
    loop_end(code);
    branch_end(code);

    inside.begin = code_select(code, has_inside, inside.begin, span.begin);
    inside.end = code_select(code, has_inside, inside.end, span.begin);
    LLVMValueRef is_first = LLVMBuildIsNull(code->builder, loop_count(code, code_int(code, 2)), "");
    Span edge = {code_select(code, is_first, span.begin, inside.end),
                 code_select(code, is_first, inside.begin, span.end)};
    for (KernelLoop part = kernel_loop(kernel, loop, narrow, edge); kernel_loop_next(&part);)
        emit_innermost(kernel, nest);
    loop_end(code);
    return true;
}
