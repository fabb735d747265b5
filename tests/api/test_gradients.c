/* The tape, through the public API. Each test runs compiled and interpreted. */
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "api/host.h"

TestSuite(gradients, .fini = host_finish);

#define BOTH_WAYS(name)                                                                            \
    static void name(irjit_engine *engine);                                                        \
    Test(gradients, name##_compiled) {                                                             \
        name(default_engine());                                                                    \
    }                                                                                              \
    Test(gradients, name##_interpreted) {                                                          \
        name(new_engine((irjit_engine_options){.interpret = true}));                               \
    }                                                                                              \
    static void name(irjit_engine *engine)

#define CUBE "def f(x):\n    return x * x * x\n"

static const irjit_backward_options retaining = {.size = sizeof retaining, .retain_graph = true};
static const irjit_backward_options recording = {.size = sizeof recording, .create_graph = true};
static const irjit_call_options no_grad = {.size = sizeof no_grad, .no_grad = true};

static irjit_value *leaf(size_t count, const float *numbers) {
    irjit_value *value = vector(count, numbers);
    OK(irjit_tensor_set_requires_grad(value, true));
    return value;
}

static irjit_value *gradient(irjit_value *output, irjit_value *input,
                             const irjit_backward_options *options) {
    irjit_value *found;
    OK(irjit_gradients(&output, NULL, 1, &input, 1, options, &found));
    return keep(found);
}

static irjit_value *apply(irjit_engine *engine, const char *script, irjit_value *x) {
    return call(script_function(engine, script), VALUES(x));
}

BOTH_WAYS(weigh_by_seeds_and_leave_out_what_is_not_reached) {
    irjit_value *inputs[] = {leaf(FLOATS(1, 2)), leaf(FLOATS(0, 4)), leaf(FLOATS(5, 6))};
    irjit_value *pair = call(
        script_function(engine, "def f(x, y, z):\n    return x * y, y.sqrt() + z\n"), inputs, 3);
    irjit_value *found[3];
    OK(irjit_gradients((irjit_value *[]){irjit_value_item(pair, 0)},
                       VALUES(vector(FLOATS(10, 100))), inputs, 3, NULL, found));
    expect_floats(keep(found[0]), FLOATS(0, 400));
    expect_floats(keep(found[1]), FLOATS(10, 200)); /* no NaN from the root of zero */
    cr_expect_null(found[2]);
}

BOTH_WAYS(flow_through_several_calls_and_to_values_between_them) {
    irjit_value *x = leaf(FLOATS(1, 2));
    irjit_value *y = apply(engine, CUBE, x);
    irjit_function *product = script_function(engine, "def f(a, b):\n    return a * b\n");
    irjit_value *z = call(product, VALUES(call(product, VALUES(y, y)), x));
    irjit_value *found[2];
    OK(irjit_gradients(&z, NULL, 1, VALUES(x, y), NULL, found));
    expect_floats(keep(found[0]), FLOATS(7, 7 * 64));
    expect_floats(keep(found[1]), FLOATS(2, 32));
}

BOTH_WAYS(accumulate_in_leaves_until_cleared) {
    irjit_value *x = leaf(FLOATS(1, 2));
    irjit_value *y = apply(engine, CUBE, x);
    cr_expect_null(irjit_tensor_grad(x));
    OK(irjit_backward(&y, NULL, 1, &retaining));
    irjit_value *first = keep(irjit_tensor_grad(x));
    OK(irjit_backward(&y, NULL, 1, NULL));
    expect_floats(first, FLOATS(3, 12));
    expect_floats(keep(irjit_tensor_grad(x)), FLOATS(6, 24));
    cr_expect_null(irjit_tensor_grad(y));
    irjit_tensor_clear_grad(x);
    cr_expect_null(irjit_tensor_grad(x));
}

BOTH_WAYS(are_taken_once_without_retain_graph) {
    irjit_value *x = leaf(FLOATS(1, 2));
    irjit_value *y = apply(engine, CUBE, x);
    OK(irjit_backward(&y, NULL, 1, NULL));
    expect_error(irjit_backward(&y, NULL, 1, NULL), IRJIT_ERROR_INVALID, "retain_graph");
    expect_floats(keep(irjit_tensor_grad(x)), FLOATS(3, 12));
}

BOTH_WAYS(have_any_order) {
    irjit_value *x = leaf(FLOATS(1, 2));
    irjit_value *square = apply(engine, "def f(x):\n    return x * x\n", x);
    irjit_value *y =
        call(script_function(engine, "def f(a, b):\n    return a * a * b\n"), VALUES(square, x));
    const float expected[][2] = {{5, 80}, {20, 160}, {60, 240}, {120, 240}, {120, 120}};
    for (size_t order = 0; order < COUNT(expected); order++) {
        y = gradient(y, x, &recording);
        expect_floats(y, 2, expected[order]);
    }
}

BOTH_WAYS(of_a_gradient_reach_its_seed) {
    irjit_value *x = leaf(FLOATS(1, 2));
    irjit_value *seed = leaf(FLOATS(5, 7));
    irjit_value *y = apply(engine, CUBE, x);
    OK(irjit_backward(&y, &seed, 1, &recording));
    expect_floats(gradient(keep(irjit_tensor_grad(x)), seed, NULL), FLOATS(3, 12));
}

BOTH_WAYS(stop_at_no_grad_and_detach) {
    irjit_value *x = leaf(FLOATS(1, 2));
    irjit_value *y;
    OK(irjit_call(script_function(engine, CUBE), &x, 1, &no_grad, &y));
    cr_expect_not(irjit_tensor_requires_grad(keep(y)));
    expect_error(irjit_backward(&y, NULL, 1, NULL), IRJIT_ERROR_INVALID, "does not require");
    y = apply(engine,
              "def f(x):\n    with torch.no_grad():\n        a = x * x\n"
              "    return a * x + x.detach() * x\n",
              x);
    expect_floats(gradient(y, x, NULL), FLOATS(2, 6));
}

BOTH_WAYS(ignore_a_branch_that_was_not_taken) {
    irjit_value *x = leaf(FLOATS(0, 4));
    irjit_value *y = apply(
        engine, "def f(x):\n    root = x.sqrt()\n    return root if x.min() > 0 else x * 3\n", x);
    expect_floats(gradient(y, x, NULL), FLOATS(3, 3));
}

BOTH_WAYS(follow_loops_and_sizes_that_depend_on_data) {
    irjit_function *f = script_function(engine, "def f(x):\n"
                                                "    y = x[x > 0]\n"
                                                "    while y.sum() < 20:\n"
                                                "        y = y * y\n"
                                                "    return y\n");
    irjit_value *x = leaf(FLOATS(2, -1, 1));
    irjit_value *first = gradient(call(f, VALUES(x)), x, &recording);
    expect_floats(first, FLOATS(8 * 128, 0, 8));
    expect_floats(gradient(first, x, NULL), FLOATS(56 * 64, 0, 56));
    x = leaf(FLOATS(5, -1, -1, -1));
    expect_floats(gradient(call(f, VALUES(x)), x, NULL), FLOATS(10, 0, 0, 0));
    x = leaf(FLOATS(30, 1));
    expect_floats(gradient(call(f, VALUES(x)), x, NULL), FLOATS(1, 1));
}

BOTH_WAYS(follow_what_only_the_interpreter_can_run) {
    irjit_value *x = leaf(FLOATS(2));
    irjit_value *y = apply(engine,
                           "def f(x):\n"
                           "    while x.max() < 10:\n"
                           "        x = torch.stack([x, x * x])\n"
                           "    return x\n",
                           x);
    expect_floats(gradient(y, x, NULL), FLOATS(1 + 4 + 4 + 32));
}

BOTH_WAYS(pass_through_an_argument_that_a_call_writes) {
    irjit_value *x = leaf(FLOATS(1, 2));
    irjit_value *y = apply(engine, "def f(x):\n    return x + 1\n", x);
    apply(engine, "def f(y):\n    y.mul_(y.clone())\n", y);
    expect_floats(y, FLOATS(4, 9));
    expect_floats(gradient(y, x, NULL), FLOATS(4, 6));
}

BOTH_WAYS(keep_a_leaf_that_a_call_updates) {
    irjit_value *x = leaf(FLOATS(1, 2));
    irjit_value *y = apply(engine,
                           "def f(x):\n    y = x * x\n"
                           "    with torch.no_grad():\n        x += 1\n    return y\n",
                           x);
    expect_floats(gradient(y, x, NULL), FLOATS(2, 4));
    y = apply(engine, CUBE, x);
    OK(irjit_backward(&y, NULL, 1, NULL));
    expect_floats(keep(irjit_tensor_grad(x)), FLOATS(12, 27));
}

BOTH_WAYS(do_not_depend_on_the_memory_of_a_result) {
    irjit_value *x = leaf(FLOATS(0, 1));
    irjit_value *y = apply(engine, "def f(x):\n    return x.exp()\n", x);
    memset(irjit_tensor_data(y), 0, 2 * sizeof(float));
    expect_floats(gradient(y, x, NULL), FLOATS(1, expf(1)));
}

BOTH_WAYS(fail_if_the_host_has_written_what_they_need) {
    irjit_value *x = leaf(FLOATS(1, 2));
    irjit_value *y = apply(engine, CUBE, x);
    irjit_tensor_note_write(x);
    irjit_value *found;
    expect_error(irjit_gradients(&y, NULL, 1, &x, 1, NULL, &found), IRJIT_ERROR_INVALID,
                 "has written that tensor");
}

BOTH_WAYS(do_not_depend_on_the_memory_of_a_transient_argument) {
    irjit_value *x = leaf(FLOATS(1, 2));
    irjit_tensor_set_transient(x);
    irjit_value *y = apply(engine, CUBE, x);
    memset(irjit_tensor_data(x), 0, 2 * sizeof(float));
    expect_floats(gradient(y, x, NULL), FLOATS(3, 12));
}

BOTH_WAYS(use_the_random_numbers_of_their_call) {
    irjit_value *x = leaf(FLOATS(1, 1, 1, 1, 1, 1, 1, 1));
    irjit_value *y = apply(engine, "def f(x):\n    return x * torch.rand_like(x)\n", x);
    expect_floats(gradient(y, x, NULL), 8, irjit_tensor_data(y));
}

static int tripled(void *context, const irjit_operand *inputs, size_t input_count,
                   const irjit_operand *outputs, size_t output_count) {
    (void)context, (void)input_count, (void)output_count;
    for (int64_t i = 0; i < inputs->sizes[0]; i++)
        ((float *)outputs->data)[i] = 3 * ((const float *)inputs->data)[i];
    return 0;
}

BOTH_WAYS(of_a_host_operator_are_its_own_or_its_decomposition) {
    irjit_operator_options options = {
        .size = sizeof options, .schema = "host::bare(Tensor x) -> Tensor", .kernel = tripled};
    OK(irjit_operator_define(engine, &options));
    options.schema = "aten::sinh";
    OK(irjit_operator_override(engine, &options));
    options.schema = "host::full(Tensor x) -> Tensor";
    options.derivative =
        "import torch\ndef rule(grad, result, x):\n    return (torch.ops.host.bare(grad),)\n";
    OK(irjit_operator_define(engine, &options));
    irjit_value *x = leaf(FLOATS(0, 1));
    irjit_value *y = apply(engine, "def f(x):\n    return torch.ops.host.full(x) * x\n", x);
    expect_floats(gradient(y, x, NULL), FLOATS(0, 6));
    y = apply(engine, "def f(x):\n    return x.sinh()\n", x);
    expect_floats(y, FLOATS(0, 3));
    expect_floats(gradient(y, x, NULL), FLOATS(1, coshf(1)));
    y = apply(engine, "def f(x):\n    return torch.ops.host.bare(x) * x\n", x);
    expect_error(irjit_backward(&y, NULL, 1, NULL), IRJIT_ERROR_INVALID,
                 "model.py:3:12: error: this operator has only a kernel");
}

Test(gradients, fail_if_a_saved_argument_was_written) {
    irjit_engine *engine = default_engine();
    irjit_value *x = leaf(FLOATS(1, 2));
    irjit_value *cube = apply(engine, CUBE, x);
    irjit_value *twice = apply(engine, "def f(x):\n    return x * 2\n", x);
    OK(irjit_call(script_function(engine, "def f(x):\n    x += 1\n"), &x, 1, &no_grad, NULL));
    expect_error(irjit_backward(&cube, NULL, 1, NULL), IRJIT_ERROR_INVALID, "needs 'x' as it was");
    expect_floats(gradient(twice, x, NULL), FLOATS(2, 2));

    cube = apply(engine, CUBE, x);
    irjit_call_options into_x = {.size = sizeof into_x, .outputs = &x, .output_count = 1};
    OK(irjit_call(script_function(engine, CUBE), VALUES(vector(FLOATS(1, 1))), &into_x, NULL));
    expect_error(irjit_backward(&cube, NULL, 1, NULL), IRJIT_ERROR_INVALID, "has written");
}

Test(gradients, refuse_wrong_arguments) {
    irjit_value *x = leaf(FLOATS(1, 2));
    irjit_value *y = apply(default_engine(), CUBE, x);
    irjit_value *found = x;
    expect_error(irjit_backward(&y, VALUES(vector(FLOATS(1))), NULL), IRJIT_ERROR_INVALID,
                 "seed 0 is f32[1], but its output is f32[2]");
    expect_error(irjit_gradients(&y, NULL, 1, VALUES(vector(FLOATS(1))), NULL, &found),
                 IRJIT_ERROR_INVALID, "input 0 does not require");
    cr_expect_null(found);
    expect_error(irjit_backward(NULL, NULL, 1, NULL), IRJIT_ERROR_INVALID, "NULL");
    expect_error(irjit_gradients(&y, NULL, 1, &x, 1, NULL, NULL), IRJIT_ERROR_INVALID, "NULL");
    irjit_value *labels;
    OK(irjit_tensor_create(NULL, IRJIT_I64, SIZES(2), &labels));
    expect_error(irjit_tensor_set_requires_grad(keep(labels), true), IRJIT_ERROR_INVALID, "i64");
    irjit_backward_options cancelled = {.size = sizeof cancelled, .cancel = &(int32_t){1}};
    expect_error(irjit_backward(&y, NULL, 1, &cancelled), IRJIT_ERROR_CANCELLED, "cancelled");
    expect_floats(gradient(y, x, NULL), FLOATS(3, 12));
}

Test(gradients, do_not_share_memory_with_a_seed) {
    irjit_value *x = leaf(FLOATS(1, 2));
    irjit_value *seed = vector(FLOATS(3, 4));
    OK(irjit_backward(&x, &seed, 1, NULL));
    *(float *)irjit_tensor_data(seed) = 0;
    expect_floats(keep(irjit_tensor_grad(x)), FLOATS(3, 4));
}

Test(gradients, go_back_through_a_long_history) {
    irjit_function *negate = script_function(default_engine(), "def f(x):\n    return -x\n");
    irjit_value *x = leaf(FLOATS(1));
    irjit_value *y = irjit_value_share(x);
    for (int i = 0; i < 200001; i++) {
        irjit_value *next;
        OK(irjit_call(negate, &y, 1, NULL, &next));
        irjit_value_destroy(y);
        y = next;
    }
    expect_floats(gradient(keep(y), x, NULL), FLOATS(-1));
}

enum { WIDTH = 128, PASSES_PER_THREAD = 200 };

typedef struct {
    irjit_value *x;
    irjit_value *y;
    const irjit_value *expected;
    atomic_int mismatches;
} Record;

static Record record_layers(irjit_engine *engine) {
    Record record = {.x = counting(SIZES(WIDTH, WIDTH))};
    OK(irjit_tensor_set_requires_grad(record.x, true));
    record.y = apply(engine, "def f(x):\n    return (x.sin() @ x.cos()).tanh()\n", record.x);
    record.expected = gradient(record.y, record.x, &retaining);
    return record;
}

static void *repeat_passes(void *context) {
    Record *record = context;
    for (int i = 0; i < PASSES_PER_THREAD; i++) {
        irjit_value *found;
        irjit_error_destroy(
            irjit_gradients(&record->y, NULL, 1, &record->x, 1, &retaining, &found));
        record->mismatches +=
            !found || memcmp(irjit_tensor_data(found), irjit_tensor_data(record->expected),
                             sizeof(float) * WIDTH * WIDTH) != 0;
        irjit_value_destroy(found);
    }
    return NULL;
}

Test(gradients, repeat_exactly_from_two_threads) {
    Record record = record_layers(default_engine());
    pthread_t other;
    cr_assert_eq(pthread_create(&other, NULL, repeat_passes, &record), 0);
    repeat_passes(&record);
    pthread_join(other, NULL);
    cr_expect_eq(record.mismatches, 0);
}

static atomic_size_t bytes_held;
static atomic_size_t most_bytes_held;

static void *counted_allocate(void *context, size_t size, size_t alignment) {
    (void)context;
    cr_assert_eq(alignment, 64);
    size_t *block = aligned_alloc(alignment, (size + 127) / 64 * 64);
    *block = size;
    size_t held = bytes_held += size;
    if (held > most_bytes_held)
        most_bytes_held = held;
    return (char *)block + 64;
}

static void counted_release(void *context, void *memory) {
    (void)context;
    size_t *block = (size_t *)((char *)memory - 64);
    bytes_held -= *block;
    free(block);
}

static irjit_engine *counting_engine(void) {
    return new_engine((irjit_engine_options){
        .threads = 1, .allocate = counted_allocate, .release = counted_release});
}

Test(gradients, hold_no_more_memory_after_ten_thousand_retained_passes) {
    irjit_value *x = leaf(FLOATS(1, 2, 3));
    irjit_value *y = apply(counting_engine(), "def f(x):\n    return x.softmax(0) * x.dot(x)\n", x);
    OK(irjit_backward(&y, NULL, 1, &retaining));
    size_t before = bytes_held;
    for (int i = 0; i < 10000; i++)
        OK(irjit_backward(&y, NULL, 1, &retaining));
    cr_expect_eq(bytes_held, before);
}

Test(gradients, leave_memory_flat_in_an_interpreted_training_loop) {
    irjit_engine *engine = new_engine((irjit_engine_options){
        .interpret = true, .allocate = counted_allocate, .release = counted_release});
    irjit_function *train = script_function(engine, "def f(x, steps):\n"
                                                    "    w = x.clone().requires_grad_()\n"
                                                    "    for _ in range(int(steps)):\n"
                                                    "        loss = ((w - 3) ** 2).sum()\n"
                                                    "        loss.backward()\n"
                                                    "        w = (w - 0.25 * w.grad).detach()\n"
                                                    "        w.requires_grad_()\n"
                                                    "    return w.detach(), loss\n");
    call(train, VALUES(vector(FLOATS(1, 2)), vector(FLOATS(1000))));
    size_t most_in_short_run = most_bytes_held;
    irjit_value *result = call(train, VALUES(vector(FLOATS(1, 2)), vector(FLOATS(4000))));
    expect_floats(irjit_value_item(result, 0), FLOATS(3, 3));
    cr_expect_lt(most_bytes_held, most_in_short_run * 5 / 4);
}

Test(gradients, share_what_is_saved_until_a_pass_uses_it_up) {
    enum { MATRIX_BYTES = sizeof(float) * WIDTH * WIDTH };
    Record record = record_layers(counting_engine());
    size_t before = most_bytes_held = bytes_held;
    gradient(record.y, record.x, &retaining);
    cr_expect_lt(most_bytes_held - before, 3 * MATRIX_BYTES, "more than the seed and the gradient");
    before = bytes_held;
    gradient(record.y, record.x, NULL);
    cr_expect_lt(bytes_held, before, "the captures outweigh the one new gradient");
}

Test(gradients, free_a_leaf_whose_gradient_refers_to_it) {
    irjit_value *x = leaf(FLOATS(1, 2));
    irjit_value *y = apply(counting_engine(), CUBE, x);
    OK(irjit_backward(&y, NULL, 1, &recording));
    host_finish();
    cr_expect_eq(bytes_held, 0);
}
