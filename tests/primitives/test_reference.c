/* The reference loops against values worked out from the definitions in primitives.def. */
#include <math.h>
#include <stdlib.h>

#include "ir/reference/rows.h"
#include "ir/run.h"
#include "primitives/notation.h"
#include "support/memory.h"

#define MIN64 "-9223372036854775808"
#define MAX64 "9223372036854775807"
#define SIX "f32[2,3] 1 2 3 4 5 6"

static const struct {
    Symbol op;
    const char *attributes;
    const char *inputs[MOST_OPERANDS];
    const char *expected;
} cases[] = {
    {PRIM_neg, "", {"f32[3] 0 inf -2"}, "f32[3] -0 -inf 2"},
    {PRIM_neg, "", {"u8[2] 0 1"}, "u8[2] 0 255"},
    {PRIM_abs, "", {"i8[2] -128 -3"}, "i8[2] -128 3"},
    {PRIM_abs, "", {"f64[2] -0 -inf"}, "f64[2] 0 inf"},
    {PRIM_sqrt, "", {"f32[3] -0 -1 9"}, "f32[3] -0 nan 3"},
    {PRIM_exp, "", {"f64[3] 0 -inf 1000"}, "f64[3] 1 0 inf"},
    {PRIM_expm1, "", {"f64[3] -0 -inf 1e-30"}, "f64[3] -0 -1 1e-30"},
    {PRIM_log, "", {"f32[3] 0 1 -1"}, "f32[3] -inf 0 nan"},
    {PRIM_log1p, "", {"f64[2] -1 1e-30"}, "f64[2] -inf 1e-30"},
    {PRIM_tanh, "", {"f32[3] -0 100 -inf"}, "f32[3] -0 1 -1"},
    {PRIM_erf, "", {"f32[2] -0 inf"}, "f32[2] -0 1"},
    {PRIM_erfc, "", {"f32[3] 0 inf -inf"}, "f32[3] 1 0 2"},
    {PRIM_sin, "", {"f32[2] -0 inf"}, "f32[2] -0 nan"},
    {PRIM_cos, "", {"f32[1] 0"}, "f32[1] 1"},
    {PRIM_floor, "", {"f32[3] -0.5 -0 2.5"}, "f32[3] -1 -0 2"},
    {PRIM_trunc, "", {"f32[2] -0.5 2.5"}, "f32[2] -0 2"},
    {PRIM_round, "", {"f32[4] 0.5 1.5 2.5 -0.5"}, "f32[4] 0 2 2 -0"},
    {PRIM_bit_not, "", {"bool[2] 0 1"}, "bool[2] 1 0"},
    {PRIM_bit_not, "", {"i16[2] 0 5"}, "i16[2] -1 -6"},
    {PRIM_add, "", {"i64[1] " MAX64, "i64[1] 1"}, "i64[1] " MIN64},
    {PRIM_add, "", {"f32[3] -0 -0 inf", "f32[3] -0 0 -inf"}, "f32[3] -0 0 nan"},
    {PRIM_sub, "", {"u16[1] 0", "u16[1] 1"}, "u16[1] 65535"},
    {PRIM_mul, "", {"u16[1] 65535", "u16[1] 65535"}, "u16[1] 1"},
    {PRIM_div, "", {"i64[3] -7 5 " MIN64, "i64[3] 2 0 -1"}, "i64[3] -3 0 " MIN64},
    {PRIM_div, "", {"f32[2] 1 0", "f32[2] -0 0"}, "f32[2] -inf nan"},
    {PRIM_rem, "", {"i32[3] -7 5 -2147483648", "i32[3] 2 0 -1"}, "i32[3] -1 0 0"},
    {PRIM_rem, "", {"f32[3] -7 -4 1", "f32[3] 2 2 0"}, "f32[3] -1 -0 nan"},
    {PRIM_pow, "", {"f32[3] nan -2 -8", "f32[3] 0 3 0.5"}, "f32[3] 1 -8 nan"},
    {PRIM_atan2, "", {"f64[2] -0 0", "f64[2] 1 -1"}, "f64[2] -0 3.141592653589793"},
    {PRIM_max, "", {"f32[4] nan 1 -0 1", "f32[4] 1 nan 0 2"}, "f32[4] nan nan -0 2"},
    {PRIM_min, "", {"f32[4] nan 1 0 1", "f32[4] 1 nan -0 2"}, "f32[4] nan nan 0 1"},
    {PRIM_max, "", {"u64[1] 18446744073709551615", "u64[1] 1"}, "u64[1] 18446744073709551615"},
    {PRIM_bit_and, "", {"u8[1] 12", "u8[1] 10"}, "u8[1] 8"},
    {PRIM_bit_or, "", {"u8[1] 12", "u8[1] 10"}, "u8[1] 14"},
    {PRIM_bit_xor, "", {"u8[1] 12", "u8[1] 10"}, "u8[1] 6"},
    {PRIM_shift_left, "", {"i8[3] 1 1 1", "i8[3] 7 8 -1"}, "i8[3] -128 0 0"},
    {PRIM_shift_right, "", {"i8[3] -8 -8 8", "i8[3] 2 100 -1"}, "i8[3] -2 -1 0"},
    {PRIM_shift_right, "", {"u8[2] 200 200", "u8[2] 7 8"}, "u8[2] 1 0"},
    {PRIM_eq, "", {"f32[2] nan -0", "f32[2] nan 0"}, "bool[2] 0 1"},
    {PRIM_ne, "", {"f32[2] nan -0", "f32[2] nan 0"}, "bool[2] 1 0"},
    {PRIM_lt, "", {"f32[3] nan 1 1", "f32[3] 1 1 2"}, "bool[3] 0 0 1"},
    {PRIM_le, "", {"f32[3] nan 1 2", "f32[3] 1 1 1"}, "bool[3] 0 1 0"},
    {PRIM_select, "", {"bool[2] 1 0", "f16[2] 1 2", "f16[2] nan 4"}, "f16[2] 1 4"},
    {PRIM_cast, "dtype=bool", {"f32[3] nan -0 0.5"}, "bool[3] 1 0 1"},
    {PRIM_cast, "dtype=u8", {"f32[4] nan -1.9 257 1e30"}, "u8[4] 0 255 1 255"},
    {PRIM_cast, "dtype=i64", {"f64[2] inf -1e30"}, "i64[2] " MAX64 " " MIN64},
    {PRIM_cast, "dtype=u64", {"f64[2] -1 1e19"}, "u64[2] 0 10000000000000000000"},
    {PRIM_cast, "dtype=f16", {"f32[3] 2049 2051 65520"}, "f16[3] 2048 2052 inf"},
    {PRIM_cast, "dtype=bf16", {"f32[2] 257 259"}, "bf16[2] 256 260"},
    {PRIM_bitcast, "dtype=i32", {"f32[2] 1 -0"}, "i32[2] 1065353216 -2147483648"},

    {PRIM_iota, "shape=2,3 axis=0", {NULL}, "i64[2,3] 0 0 0 1 1 1"},
    {PRIM_size_value, "value=7", {NULL}, "i64[] 7"},
    {PRIM_reshape, "shape=3,1,2", {SIX}, "f32[3,1,2] 1 2 3 4 5 6"},
    {PRIM_permute, "axes=1,0", {SIX}, "f32[3,2] 1 4 2 5 3 6"},
    {PRIM_broadcast, "shape=2,2", {"i8[2,1] 1 2"}, "i8[2,2] 1 1 2 2"},
    {PRIM_slice, "starts=1,2 steps=0,-2 shape=2,2", {SIX}, "f32[2,2] 6 4 6 4"},
    {PRIM_slice, "starts=9,0 steps=1,1 shape=0,2", {SIX}, "f32[0,2]"},
    {PRIM_window, "axis=0 count=2 size=2 step=1 dilation=2", {"i8[4] 1 2 3 4"}, "i8[2,2] 1 3 2 4"},
    {PRIM_pad, "low=1,0 high=0,1", {"i8[1,2] 1 2", "i8[] 9"}, "i8[2,3] 9 9 9 1 2 9"},
    {PRIM_pad, "low=1 high=1", {"i8[0]", "i8[] 9"}, "i8[2] 9 9"},
    {PRIM_concat, "axis=1", {"i8[2,1] 1 2", "i8[2,0]", "i8[2,2] 3 4 5 6"}, "i8[2,3] 1 3 4 2 5 6"},
    {PRIM_gather, "", {SIX, "i64[3] 1 -5 9", "i64[3] 0 1 9"}, "f32[3] 4 2 6"},
    {PRIM_gather, "", {"f32[0]", "i64[2] 0 1"}, "f32[2] 0 0"},
    {PRIM_scatter, "combine=sum", {"i8[2] 1 2", "i8[4] 3 4 5 6", "i64[4] 1 1 -1 2"}, "i8[2] 1 9"},
    {PRIM_scatter, "combine=replace", {"i8[2] 1 2", "i8[2] 3 4", "i64[2] 0 0"}, "i8[2] 4 2"},
    {PRIM_scatter, "combine=max", {"f32[2] 1 2", "f32[2] nan 4", "i64[2] 0 0"}, "f32[2] nan 2"},
    {PRIM_update_slice, "starts=0,2 steps=1,-2", {SIX, "f32[1,2] 8 9"}, "f32[2,3] 9 2 8 4 5 6"},

    {PRIM_reduce, "axes=0 combine=sum", {SIX}, "f32[1,3] 5 7 9"},
    {PRIM_reduce, "axes=0,1 combine=product", {SIX}, "f32[1,1] 720"},
    {PRIM_reduce, "axes=0 combine=sum", {"f32[3] 16777216 1 1"}, "f32[1] 16777218"},
    {PRIM_reduce, "axes=1 combine=max", {"f32[2,2] nan 1 2 3"}, "f32[2,1] nan 3"},
    {PRIM_reduce, "axes=0 combine=max", {"i8[0]"}, "i8[1] -128"},
    {PRIM_reduce, "axes=0 combine=min", {"bool[0]"}, "bool[1] 1"},
    {PRIM_reduce, "axes=0 combine=min", {"f32[0]"}, "f32[1] inf"},
    {PRIM_scan, "axis=1 combine=sum", {SIX}, "f32[2,3] 1 3 6 4 9 15"},
    {PRIM_scan, "axis=0 combine=min", {"f32[4] 2 1 nan 0"}, "f32[4] 2 1 nan nan"},
    {PRIM_argsort, "axis=0 descending=0", {"f32[5] nan 0 -0 inf -1"}, "i64[5] 4 1 2 3 0"},
    {PRIM_argsort, "axis=0 descending=1", {"f32[4] 1 nan 1 2"}, "i64[4] 1 3 0 2"},
    {PRIM_dequantize,
     "bits=4",
     {"u8[2,1] 33 240", "f32[2,1] 2 0.5", "u8[2,1] 0 8"},
     "f32[2,2] 2 4 -4 3.5"},
    {PRIM_dequantize, "bits=2", {"u8[1] 228", "f64[1] 3", "u8[1] 1"}, "f64[4] -3 0 3 6"},
    {PRIM_dequantize, "bits=8", {"i8[2] -128 127", "f32[1] -1", "i8[1] 127"}, "f32[2] 255 -0"},
    {PRIM_matmul, "", {SIX, "f32[3,1] 1 0 -1"}, "f32[2,1] -2 -2"},
    {PRIM_matmul, "", {"f32[1,0]", "f32[0,2]"}, "f32[1,2] 0 0"},
    {PRIM_matmul, "", {"i8[1,2] 100 100", "i8[2,1] 2 1"}, "i8[1,1] 44"},
    {PRIM_conv,
     "strides=2 low=1 high=0 dilations=1 groups=2",
     {"f32[1,2,3] 1 2 3 4 5 6", "f32[2,1,2] 1 10 -1 1"},
     "f32[1,2,2] 10 32 4 1"},
    {PRIM_fft,
     "axis=0 size=4 count=3 inverse=0 real=0 doubles=0 scaling=0",
     {"f32[3] 1 2 4"},
     "f32[3,2] 7 0 -3 -2 3 0"},
    {PRIM_fft,
     "axis=0 size=4 count=4 inverse=1 real=1 doubles=1 scaling=2",
     {"f32[3] 7 -3 3", "f32[3] nan -2 nan"},
     "f32[4] 1 2 4 0"},
    /* Node 0 splits column 1 at 5, and nodes 1 and 2 are leaves 0 and 1. The second tree is node 2.
     */
    {PRIM_forest,
     "size=2 combine=sum",
     {"f32[2,1] 1 10", "i64[2] 0 1", "i64[2,4] 5 -1 -1 0 4294967297 4294967296 8589934593 0",
      "i64[2,2] 0 1 2 0", "i64[2,2] 9 5 0 6"},
     "f32[2,2] 1 10 0 20"},
};

/* The same elements, laid out with the axes in reverse order and with gaps. */
static Tensor *scrambled(const Tensor *tensor) {
    int64_t strides[MAX_RANK];
    int64_t count = 2;
    for (int axis = 0; axis < tensor->rank; axis++) {
        strides[axis] = count;
        count *= tensor->sizes[axis] + 1;
    }
    Tensor *base = tensor_give(test_arena(), tensor_create(tensor->dtype, 1, &count));
    Tensor *view = tensor_view(base, tensor->rank, tensor->sizes, strides, 0);
    tensor_copy(view, tensor);
    return tensor_give(test_arena(), view);
}

static Tensor *apply(Symbol op, const char *attributes, Tensor *const *inputs, size_t count) {
    Graph *graph = graph_create(test_arena());
    for (size_t i = 0; i < count; i++)
        parameter_like(graph, inputs[i]);
    block_add_result(graph->body, build_from(&(Builder){.block = graph->body}, op,
                                             graph->body->parameters, count, attributes));
    return run_graph(graph, inputs)[0];
}

Test(reference, follows_the_definitions_for_any_strides) {
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        __auto_type row = &cases[i / 2];
        Tensor *inputs[MOST_OPERANDS];
        size_t count = 0;
        for (; row->inputs[count]; count++) {
            Tensor *input = tensor_from(row->inputs[count]);
            inputs[count] = i % 2 ? scrambled(input) : input;
        }
        const Tensor *result = apply(row->op, row->attributes, inputs, count);
        cr_expect(same_elements(result, tensor_from(row->expected)), "%s gives %s, not %s",
                  symbol_text(row->op), tensor_text(result), row->expected);
        for (size_t j = 0; j < count; j++)
            cr_expect(same_elements(inputs[j], tensor_from(row->inputs[j])));
    }
}

Test(reference, has_a_case_for_every_primitive_that_computes) {
    for (Symbol op = 1; primitive_find(op); op++) {
        bool is_covered = primitive_is(op, CLASS_CONTROL) || primitive_is(op, CLASS_MARKER) ||
                          op == PRIM_constant || op == PRIM_seed;
        for (size_t i = 0; i < COUNT_OF(cases); i++)
            is_covered |= cases[i].op == op;
        cr_expect(is_covered, "%s has no case", symbol_text(op));
    }
}

static double at(const Tensor *tensor, int64_t position) {
    return element_as_real(tensor->dtype, tensor_element(tensor, position));
}

/* The double nearest 0.1 is 5.6e-18 too large, so 10,000 of them round to 1000. */
Test(reference, long_sums_of_doubles_keep_their_last_place) {
    Tensor *tall = tensor_from("f64[10000,9] from 0.1 to 0.1");
    Tensor *wide = tensor_from("f64[2,10000] from 0.1 to 0.1");
    cr_expect_eq(at(apply(PRIM_reduce, "axes=0 combine=sum", &tall, 1), 8), 1000);
    cr_expect_eq(at(apply(PRIM_reduce, "axes=1 combine=sum", &wide, 1), 1), 1000);
    Tensor *huge = tensor_from("f64[3] 1 inf 1");
    cr_expect_eq(at(apply(PRIM_reduce, "axes=0 combine=sum", &huge, 1), 0), INFINITY);
}

Test(reference, multiplies_across_blocks) {
    enum { ROWS = 261, DEPTH = 141, COLUMNS = 139 };
    Tensor *inputs[] = {tensor_from("f32[261,141]"), scrambled(tensor_from("f32[141,139]"))};
    const Tensor *product = apply(PRIM_matmul, "", inputs, 2);
    for (int64_t i = 0; i < (int64_t)ROWS * COLUMNS; i += 23) {
        double sum = 0;
        for (int64_t k = 0; k < DEPTH; k++)
            sum +=
                at(inputs[0], i / COLUMNS * DEPTH + k) * at(inputs[1], k * COLUMNS + i % COLUMNS);
        if (fabs(at(product, i) - sum) > 1e-6 * (1 + fabs(sum)))
            cr_assert_fail("element %lld is %g, not %g", (long long)i, at(product, i), sum);
    }
}

Test(reference, convolves_with_strides_dilations_padding_and_groups) {
    Tensor *inputs[] = {tensor_from("f64[2,4,7,6]"), tensor_from("f64[6,2,3,2]")};
    const Tensor *result =
        apply(PRIM_conv, "strides=2,1 low=1,0 high=2,3 dilations=1,2 groups=2", inputs, 2);
    cr_assert(result->sizes[2] == 4 && result->sizes[3] == 7);
    for (int64_t i = 0; i < tensor_count(result); i++) {
        int64_t output = i / 28 % 6;
        double sum = 0;
        for (int64_t tap = 0; tap < 12; tap++) {
            int64_t plane = i / 168 * 4 + output / 3 * 2 + tap / 6;
            int64_t row = i / 7 % 4 * 2 + tap / 2 % 3 - 1;
            int64_t column = i % 7 + tap % 2 * 2;
            if (row >= 0 && row < 7 && column < 6)
                sum += at(inputs[0], (plane * 7 + row) * 6 + column) *
                       at(inputs[1], output * 12 + tap);
        }
        cr_assert_float_eq(at(result, i), sum, 1e-12);
    }
}

Test(reference, swaps_two_inputs_in_place) {
    Tensor *inputs[] = {tensor_from("i8[2] 1 2"), scrambled(tensor_from("i8[2] 3 4"))};
    Graph *graph = graph_create(test_arena());
    Value *first = parameter_like(graph, inputs[0]);
    block_add_result(graph->body, parameter_like(graph, inputs[1]));
    block_add_result(graph->body, first);
    PUSH(graph->arena, graph->updates, (Update){0, 0});
    PUSH(graph->arena, graph->updates, (Update){1, 1});
    reference_run(graph, &(Run){.inputs = inputs, .outputs = (Tensor *[2]){NULL}});
    cr_expect_str_eq(tensor_text(inputs[0]), "i8[2] 3 4");
    cr_expect_str_eq(tensor_text(inputs[1]), "i8[2] 1 2");
}

static void run_without_inputs(void *graph) {
    run_graph(graph, NULL);
}

Test(reference, reports_the_details_of_a_failed_check) {
    Graph *graph = graph_create(test_arena());
    Builder builder = {.block = graph->body};
    Value *details[] = {build_integer(&builder, DTYPE_I64, -3),
                        build_real(&builder, DTYPE_F64, 0.5)};
    build_check(&builder, build_integer(&builder, DTYPE_BOOL, 0), "{} is below {}", details, 2);
    assert_fails(run_without_inputs, graph, "-3 is below 0.5");
}

static void *allocate_counted(void *live, size_t size, size_t alignment) {
    ++*(int *)live;
    return aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment);
}

static void release_counted(void *live, void *memory) {
    --*(int *)live;
    free(memory);
}

typedef struct {
    const Node *node;
    Tensor *inputs[MOST_OPERANDS];
} Application;

static void evaluate_and_release(void *context) {
    const Application *application = context;
    tensor_release(reference_evaluate(application->node, application->inputs, NULL));
}

Test(reference, a_cancelled_operation_frees_what_it_held) {
    int cancelled = 0;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Graph *graph = graph_create(test_arena());
        Application application = {0};
        size_t count = 0;
        for (; cases[i].inputs[count]; count++) {
            application.inputs[count] = scrambled(tensor_from(cases[i].inputs[count]));
            parameter_like(graph, application.inputs[count]);
        }
        application.node = build_from(&(Builder){.block = graph->body}, cases[i].op,
                                      graph->body->parameters, count, cases[i].attributes)
                               ->node;
        if (!application.node || primitive_is(application.node->op, CLASS_MARKER) || !count)
            continue;
        int live = 0;
        Allocator counted = {allocate_counted, release_counted, &live};
        atomic_int flag = 1;
        const Allocator *before = memory_use(&counted);
        watch_cancel_flag(&flag);
        Error *error = attempt(evaluate_and_release, &application);
        watch_cancel_flag(NULL);
        memory_use(before);
        cancelled += error && error->kind == ERROR_CANCELLED;
        error_destroy(error);
        cr_expect_eq(live, 0, "%s leaks", symbol_text(cases[i].op));
    }
    cr_expect_gt(cancelled, 10);
}
