/* The library computes in IEEE 754's default state, and the host's code in the host's. */
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "api/host.h"
#include "common/upset.h"

TestSuite(float_state, .fini = host_finish, .timeout = 300);

static uint64_t upset;

static void begin_upset(void) {
    upset_float_state(FE_ALL_EXCEPT);
    upset = read_float_state();
}

/* Criterion's own arithmetic would trap, so results are examined after this. */
static void end_upset(void) {
    uint64_t found = read_float_state();
    fesetenv(FE_DFL_ENV);
    cr_assert_eq(found, upset, "the state went from %lx to %lx", upset, found);
}

/* Each exception, and a result that depends on rounding, at run time and then in constants. */
static const char EXCEPTIONS[] =
    "def each(x):\n"
    "    return torch.stack([1 / (x - 1), (x - 1) / (x - 1), x * 1e30 * 1e30,\n"
    "                        x * 1e-20 * 1e-20, x / 25, x * 0.7])\n"
    "def main(x):\n"
    "    return each(x), each(torch.ones(1)), float('0.3'), f'{0.121:.2f}'\n";

static void expect_exceptions(const irjit_value *result) {
    for (size_t i = 0; i < 2; i++) {
        const float *numbers = irjit_tensor_data(irjit_value_item(result, i));
        cr_expect(numbers[0] == INFINITY && isnan(numbers[1]) && numbers[2] == INFINITY);
        cr_expect_eq(numbers[3], 1e-20F * 1e-20F);
        cr_expect_eq(numbers[4], 1.0F / 25);
        cr_expect_eq(numbers[5], 0.7F);
    }
    cr_expect_eq(irjit_value_float(irjit_value_item(result, 2)), 0.3);
    cr_expect_str_eq(irjit_value_string(irjit_value_item(result, 3)), "0.12");
}

static void *call_exceptions(void *interprets) {
    irjit_value *one = vector(FLOATS(1));
    begin_upset();
    irjit_engine *engine = new_engine((irjit_engine_options){.interpret = interprets});
    irjit_function *function = script_function(engine, EXCEPTIONS);
    irjit_value *first = call(function, VALUES(one));
    irjit_value *second = call(function, VALUES(one));
    statistics_of(engine);
    end_upset();
    expect_exceptions(first);
    expect_exceptions(second);
    return NULL;
}

Test(float_state, compiled_results_do_not_depend_on_it) {
    call_exceptions(NULL);
}

Test(float_state, interpreted_results_do_not_depend_on_it) {
    call_exceptions(&upset);
}

Test(float_state, results_do_not_depend_on_it_where_the_stack_is_small) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, &attributes, call_exceptions, NULL), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

Test(float_state, flags_are_neither_raised_nor_cleared) {
    irjit_value *one = vector(FLOATS(1));
    for (int flags = 0; flags <= FE_ALL_EXCEPT; flags += FE_ALL_EXCEPT) {
        feclearexcept(FE_ALL_EXCEPT);
        feraiseexcept(flags);
        call(script_function(default_engine(), EXCEPTIONS), VALUES(one));
        cr_assert_eq(fetestexcept(FE_ALL_EXCEPT), flags);
    }
}

Test(float_state, conversions_gradients_and_destruction_keep_to_the_rule) {
    irjit_value *x = vector(FLOATS(0, 1e30F));
    irjit_value *odd = integer((INT64_C(1) << 53) + 1);
    irjit_value *half;
    irjit_value *gradient;
    begin_upset();
    double even = irjit_value_float(odd);
    OK(irjit_tensor_convert(NULL, x, IRJIT_F16, &half));
    OK(irjit_tensor_set_requires_grad(x, true));
    irjit_value *root =
        call(script_function(default_engine(), "def main(x):\n    return x.sqrt()\n"), VALUES(x));
    OK(irjit_gradients(&root, NULL, 1, &x, 1, NULL, &gradient));
    host_finish();
    end_upset();
    cr_expect_eq(even, 0x1p53);
    cr_expect_eq(((const uint16_t *)irjit_tensor_data(keep(half)))[1], 0x7c00);
    cr_expect_eq(*(const float *)irjit_tensor_data(keep(gradient)), INFINITY);
}

enum { PARALLEL_FOR, ALLOCATE, RELEASE, PRINT, KERNEL, UNWRAP, VISIT, HOOK_COUNT };

static atomic_int hook_calls[HOOK_COUNT];
static atomic_int strangers; /* calls that found another state than the host's */

static void note_hook(int hook) {
    hook_calls[hook]++;
    strangers += read_float_state() != upset;
}

typedef struct {
    irjit_task task;
    void *argument;
    int64_t count;
} Job;

static void *run_job(void *context) {
    const Job *job = context;
    for (int64_t i = 0; i < job->count; i++) {
        job->task(job->argument, i);
        note_hook(PARALLEL_FOR);
    }
    return NULL;
}

static void run_on_new_thread(void *context, irjit_task task, void *argument, int64_t count) {
    (void)context;
    pthread_t thread;
    pthread_create(&thread, NULL, run_job, &(Job){task, argument, count});
    pthread_join(thread, NULL);
}

static void expect_no_flushing(irjit_engine_options options) {
    enum { COUNT = 1 << 20 };
    irjit_value *x = counting(SIZES(COUNT));
    begin_upset();
    irjit_function *function = script_function(
        new_engine(options), "def main(x):\n    return (x + 20).tanh() * 1e-20 * 1e-20\n");
    irjit_value *results[4];
    for (size_t i = 0; i < COUNT(results); i++)
        results[i] = call(function, VALUES(x));
    end_upset();
    size_t wrong = 0;
    for (size_t i = 0; i < COUNT(results) * COUNT; i++)
        wrong +=
            ((const float *)irjit_tensor_data(results[i / COUNT]))[i % COUNT] != 1e-20F * 1e-20F;
    cr_assert_eq(wrong, 0);
}

Test(float_state, no_worker_flushes) {
    expect_no_flushing((irjit_engine_options){.threads = 2});
}

Test(float_state, no_thread_of_the_host_flushes_or_loses_its_state) {
    expect_no_flushing((irjit_engine_options){.threads = 2, .parallel_for = run_on_new_thread});
    cr_assert(hook_calls[PARALLEL_FOR] && !strangers);
}

static void *allocate(void *context, size_t size, size_t alignment) {
    (void)context;
    note_hook(ALLOCATE);
    void *memory;
    return posix_memalign(&memory, alignment, size) ? NULL : memory;
}

static void release(void *context, void *memory) {
    (void)context;
    note_hook(RELEASE);
    free(memory);
}

static void print(void *context, const char *line) {
    (void)context;
    (void)line;
    note_hook(PRINT);
}

static int copy(void *context, const irjit_operand *inputs, size_t input_count,
                const irjit_operand *outputs, size_t output_count) {
    (void)context;
    note_hook(KERNEL);
    memcpy(outputs->data, inputs->data, inputs->sizes[0] * sizeof(float));
    return input_count != output_count;
}

static void unwrap(void *owner) {
    (void)owner;
    note_hook(UNWRAP);
}

static void visit(void *context, const irjit_kernel_profile *kernel) {
    (void)context;
    (void)kernel;
    note_hook(VISIT);
}

Test(float_state, hooks_and_kernels_run_in_the_hosts_state) {
    irjit_value *x = counting(SIZES(100));
    begin_upset();
    irjit_engine *engine = new_engine((irjit_engine_options){
        .profile = true, .allocate = allocate, .release = release, .print = print});
    OK(irjit_operator_define(engine,
                             &(irjit_operator_options){.size = sizeof(irjit_operator_options),
                                                       .schema = "mine::copy(Tensor x) -> Tensor",
                                                       .kernel = copy}));
    call(script_function(engine, "def main(x):\n    return 1 / torch.ops.mine.copy(x / 3)\n"),
         VALUES(x));
    call(script_function(engine, "def main(x):\n    print(1 / torch.ops.mine.copy(x / 3))\n"),
         VALUES(x));
    OK(irjit_engine_profile(engine, visit, NULL));
    irjit_error_destroy(
        irjit_tensor_wrap(engine, IRJIT_F32, SIZES(0), NULL, NULL, unwrap, NULL, NULL));
    host_finish();
    end_upset();
    cr_expect_eq(hook_calls[KERNEL], 2);
    for (int hook = ALLOCATE; hook < HOOK_COUNT; hook++)
        cr_expect_gt(hook_calls[hook], 0, "hook %d was not called", hook);
    cr_expect_eq(strangers, 0);
}
