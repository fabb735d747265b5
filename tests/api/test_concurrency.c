/* Many threads on one module. These also run under ThreadSanitizer. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/host.h"

TestSuite(concurrency, .fini = host_finish, .timeout = 120);

enum { THREADS = 8 };

static const char *const NETWORK =
    "def main(x, w):\n"
    "    return torch.softmax(torch.tanh(x @ w * 0.001) @ w.t(), -1)\n";

typedef struct {
    irjit_function *function;
    irjit_value *arguments[THREADS][2];
    irjit_value *expected[THREADS];
    int64_t calls; /* by each thread */
    atomic_int next_thread;
    atomic_int faults;
} Work;

static bool is_same(const irjit_value *a, const irjit_value *b) {
    size_t count = irjit_value_count(a);
    return count == irjit_value_count(b) &&
           memcmp(irjit_tensor_data(a), irjit_tensor_data(b), count * sizeof(float)) == 0;
}

static void *call_repeatedly(void *context) {
    Work *work = context;
    int first = work->next_thread++;
    for (int64_t i = 0; i < work->calls; i++) {
        size_t which = (first + i) % THREADS;
        irjit_value *result;
        irjit_error *error = irjit_call(work->function, work->arguments[which], 2, NULL, &result);
        if (error || !is_same(result, work->expected[which]))
            work->faults++;
        irjit_error_destroy(error);
        irjit_value_destroy(result);
    }
    return NULL;
}

static void run_threads(void *(*body)(void *context), void *context) {
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, body, context), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* Expected values come from one thread. Each input has `rows + i * growth` rows. */
static void hammer(irjit_function *function, irjit_function *alone, int64_t rows, int64_t growth,
                   int64_t width, int64_t calls) {
    Work work = {.function = function, .calls = calls};
    for (int64_t i = 0; i < THREADS; i++) {
        work.arguments[i][0] = counting(SIZES(rows + i * growth, width));
        *(float *)irjit_tensor_data(work.arguments[i][0]) = (float)i;
        work.arguments[i][1] = counting(SIZES(width, width));
        work.expected[i] = call(alone, work.arguments[i], 2);
    }
    run_threads(call_repeatedly, &work);
    cr_assert_eq(work.faults, 0);
}

static irjit_function *on_one_thread(const char *script) {
    return script_function(new_engine((irjit_engine_options){.threads = 1}), script);
}

Test(concurrency, a_million_calls_agree_to_the_bit) {
    irjit_engine *engine = default_engine();
    hammer(script_function(engine, NETWORK), on_one_thread(NETWORK), 1, 0, 4, 1000000 / THREADS);
    cr_assert_eq(statistics_of(engine).compilations, 1);
}

Test(concurrency, callers_share_the_engines_threads) {
    irjit_engine *engine = new_engine((irjit_engine_options){.threads = 3});
    hammer(script_function(engine, NETWORK), on_one_thread(NETWORK), 96, 0, 128, 20);
}

Test(concurrency, plans_are_added_while_others_run) {
    const char *script = "def main(x, w):\n    return x * w[0] + 1\n";
    hammer(script_function(default_engine(), script), on_one_thread(script), 0, 3, 5, 500);
}

Test(concurrency, the_interpreter_serves_many_threads) {
    irjit_function *function =
        script_function(new_engine((irjit_engine_options){.interpret = true}), NETWORK);
    irjit_function *alone =
        script_function(new_engine((irjit_engine_options){.interpret = true}), NETWORK);
    hammer(function, alone, 1, 1, 4, 20);
}

static void *load_and_call(void *context) {
    static const char script[] = "def main(n: int):\n    return n * n\n";
    irjit_engine *engine = context;
    irjit_module *module;
    irjit_function *function;
    irjit_value *number;
    irjit_value *result;
    if (irjit_module_parse(engine, "a.py", script, strlen(script), &module) ||
        irjit_function_create(module, NULL, &function) || irjit_int_create(engine, 7, &number) ||
        irjit_call(function, &number, 1, NULL, &result) || irjit_value_int(result) != 49)
        abort();
    irjit_module_destroy(module);
    irjit_function_destroy(function);
    irjit_value_destroy(number);
    irjit_value_destroy(result);
    return NULL;
}

Test(concurrency, modules_load_and_compile_side_by_side) {
    irjit_engine *engine = default_engine();
    run_threads(load_and_call, engine);
    cr_assert_eq(statistics_of(engine).compilations, THREADS);
}

static void *cancel_soon(void *flag) {
    usleep(200000);
    irjit_cancel(flag);
    return NULL;
}

static void check_cancellation(irjit_engine *engine, const char *script) {
    irjit_function *function = script_function(engine, script);
    int32_t flag = 0;
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, cancel_soon, &flag), 0);
    irjit_call_options options = {.size = sizeof options, .cancel = &flag};
    expect_error(irjit_call(function, VALUES(vector(FLOATS(1))), &options, NULL),
                 IRJIT_ERROR_CANCELLED, "cancelled");
    pthread_join(thread, NULL);
    expect_floats(call(function, VALUES(vector(FLOATS(-1)))), FLOATS(-1));
}

static const char *const ENDLESS = "def main(x):\n"
                                   "    while x.sum() > 0:\n"
                                   "        x = x + 1\n"
                                   "    return x\n";

/* The result is x + 190, by a recursion near the limit and through a long chain of operators. */
static void *work_deeply(void *is_interpreted) {
    irjit_engine *engine = new_engine((irjit_engine_options){.interpret = is_interpreted});
    irjit_function *function =
        script_function(engine, "def add(x, n: int):\n"
                                "    if n > 0:\n"
                                "        x = add((x + 1).abs().relu(), n - 1)\n"
                                "    return x\n"
                                "def main(x):\n"
                                "    return add(x, 190)\n");
    irjit_value *x = vector(FLOATS(1, 2));
    OK(irjit_tensor_set_requires_grad(x, true));
    irjit_value *result = call(function, VALUES(x));
    expect_floats(result, FLOATS(191, 192));
    OK(irjit_backward(&result, NULL, 1, NULL));
    expect_floats(keep(irjit_tensor_grad(x)), FLOATS(1, 1));
    expect_error(irjit_call(function, VALUES(integer(1)), NULL, NULL), IRJIT_ERROR_INVALID, "int");
    return NULL;
}

Test(concurrency, a_thread_with_a_small_stack_loads_compiles_and_interprets) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    cr_assert_eq(pthread_attr_setstacksize(&attributes, 128 << 10), 0);
    for (uintptr_t is_interpreted = 0; is_interpreted < 2; is_interpreted++) {
        pthread_t thread;
        cr_assert_eq(pthread_create(&thread, &attributes, work_deeply, (void *)is_interpreted), 0);
        pthread_join(thread, NULL);
    }
    pthread_attr_destroy(&attributes);
}

Test(concurrency, an_endless_native_loop_can_be_cancelled) {
    irjit_engine *engine = default_engine();
    check_cancellation(engine, ENDLESS);
    cr_assert_eq(statistics_of(engine).interpreted_calls, 0);
}

Test(concurrency, an_endless_interpreted_loop_can_be_cancelled) {
    check_cancellation(new_engine((irjit_engine_options){.interpret = true}), ENDLESS);
}

Test(concurrency, one_long_interpreted_operator_can_be_cancelled) {
    check_cancellation(new_engine((irjit_engine_options){.interpret = true}),
                       "def main(x):\n"
                       "    return x.expand(2**37 if x.sum() > 0 else 1).sum(0, keepdim=True)\n");
}

Test(concurrency, an_endless_loop_without_tensors_can_be_cancelled) {
    check_cancellation(default_engine(), "def main(x):\n"
                                         "    n = 0\n"
                                         "    if x.sum() > 0:\n"
                                         "        while n >= 0:\n"
                                         "            n = (n + 1) % 7\n"
                                         "    return x + n\n");
}
