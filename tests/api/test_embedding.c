/* Living in a host's process: its allocator, its threads, its locale and its forks. */
#include <locale.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/host.h"

TestSuite(embedding, .fini = host_finish, .timeout = 300);

typedef struct {
    atomic_long requests;
    atomic_long live;
    long failing; /* the request to refuse, counted from 1 */
} Heap;

static void *heap_allocate(void *context, size_t size, size_t alignment) {
    Heap *heap = context;
    void *memory;
    if (++heap->requests == heap->failing || posix_memalign(&memory, alignment, size) != 0)
        return NULL;
    heap->live++;
    return memory;
}

static void heap_release(void *context, void *memory) {
    ((Heap *)context)->live--;
    free(memory);
}

static irjit_engine_options options_with(Heap *heap) {
    return (irjit_engine_options){.size = sizeof(irjit_engine_options),
                                  .threads = 1,
                                  .cache_folder = "",
                                  .context = heap,
                                  .allocate = heap_allocate,
                                  .release = heap_release};
}

static const char SCRIPT[] = "def main(x):\n"
                             "    x[0] = 3\n"
                             "    return (x * x).sum()\n";
static const char DIFFERENTIABLE[] = "def main(x):\n    return (x * x).sum() + 9\n";

/* From nothing to a result and back, stopping at the first error. Both scripts give 9. */
static irjit_error *live_once(const irjit_engine_options *options, const char *script) {
    irjit_engine *engine = NULL;
    irjit_module *module = NULL;
    irjit_function *function = NULL;
    irjit_value *x = NULL;
    irjit_value *result = NULL;
    irjit_error *error = irjit_engine_create(options, &engine);
    error = error ? error : irjit_module_parse(engine, "a.py", script, strlen(script), &module);
    error = error ? error : irjit_function_create(module, NULL, &function);
    error = error ? error : irjit_tensor_create(engine, IRJIT_F32, SIZES(4), &x);
    if (script == DIFFERENTIABLE)
        error = error ? error : irjit_tensor_set_requires_grad(x, true);
    error = error ? error : irjit_call(function, &x, 1, NULL, &result);
    if (script == DIFFERENTIABLE)
        error = error ? error : irjit_backward(&result, NULL, 1, NULL);
    if (!error)
        cr_assert_eq(*(float *)irjit_tensor_data(result), 9);
    irjit_engine_destroy(engine);
    irjit_module_destroy(module);
    irjit_function_destroy(function);
    irjit_value_destroy(x);
    irjit_value_destroy(result);
    return error;
}

static void fail_each_allocation(bool interpret, const char *script) {
    Heap heap = {0};
    irjit_engine_options options = options_with(&heap);
    options.interpret = interpret;
    OK(live_once(&options, script));
    long total = heap.requests;
    cr_assert_gt(total, 20);
    for (heap.failing = 1; heap.failing <= total; heap.failing++) {
        heap.requests = 0;
        irjit_error *error = live_once(&options, script);
        cr_assert(!error || irjit_error_get_kind(error) == IRJIT_ERROR_MEMORY, "request %ld: %s",
                  heap.failing, irjit_error_message(error));
        irjit_error_destroy(error);
        cr_assert_eq(heap.live, 0, "refusing request %ld leaks", heap.failing);
    }
}

Test(embedding, each_allocation_of_an_interpreted_call_may_fail) {
    fail_each_allocation(true, SCRIPT);
}

Test(embedding, each_allocation_of_a_compiled_call_may_fail) {
    fail_each_allocation(false, SCRIPT);
}

Test(embedding, each_allocation_of_a_backward_pass_may_fail) {
    fail_each_allocation(true, DIFFERENTIABLE);
}

Test(embedding, a_function_still_works_after_a_failed_allocation) {
    static Heap heap;
    irjit_function *function = script_function(new_engine(options_with(&heap)), SCRIPT);
    irjit_value *x = counting(SIZES(3));
    irjit_value *result = NULL;
    for (long allowed = 1; !result; allowed++) {
        heap.failing = heap.requests + allowed;
        irjit_error *error = irjit_call(function, &x, 1, NULL, &result);
        cr_assert(!error || irjit_error_get_kind(error) == IRJIT_ERROR_MEMORY, "%s",
                  irjit_error_message(error));
        irjit_error_destroy(error);
    }
    expect_floats(keep(result), FLOATS(14));
}

Test(embedding, a_call_into_given_outputs_allocates_nothing) {
    static Heap heap;
    irjit_function *function = script_function(new_engine(options_with(&heap)),
                                               "def main(x, w):\n    return (x @ w).relu() @ w\n");
    irjit_value *arguments[] = {counting(SIZES(64, 64)), counting(SIZES(64, 64))};
    irjit_value *output = counting(SIZES(64, 64));
    irjit_call_options options = {.size = sizeof options, .outputs = &output, .output_count = 1};
    OK(irjit_call(function, arguments, 2, &options, NULL));
    long before = heap.requests;
    OK(irjit_call(function, arguments, 2, &options, NULL));
    cr_assert_eq(heap.requests, before);
}

/* Sanitizers hold freed memory back, and find leaks themselves. */
#ifndef SANITIZED
static long mapped_kilobytes(const char *field) {
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    long kilobytes = -1;
    while (fgets(line, sizeof line, status))
        if (strncmp(line, field, strlen(field)) == 0)
            kilobytes = strtol(line + strlen(field), NULL, 10);
    fclose(status);
    return kilobytes;
}

Test(embedding, a_thousand_lives_leave_memory_flat) {
    irjit_engine_options options = {.size = sizeof options, .cache_folder = ""};
    for (int i = 0; i < 50; i++)
        OK(live_once(&options, SCRIPT));
    long resident = mapped_kilobytes("VmRSS:");
    long mapped = mapped_kilobytes("VmSize:");
    for (int i = 0; i < 1000; i++)
        OK(live_once(&options, SCRIPT));
    resident = mapped_kilobytes("VmRSS:") - resident;
    mapped = mapped_kilobytes("VmSize:") - mapped;
    cr_log_info("resident memory grew by %ld KiB, and mapped memory by %ld KiB", resident, mapped);
    cr_assert_lt(resident, 512);
    cr_assert_lt(mapped, 512);
}
#endif

static const char *const WIDE = "def main(x):\n    return (x * 0).exp()\n";

static bool gives_ones(irjit_function *function, int64_t size) {
    irjit_value *x;
    irjit_value *result;
    if (irjit_tensor_create(NULL, IRJIT_F32, SIZES(size), &x) ||
        irjit_call(function, &x, 1, NULL, &result))
        return false;
    int64_t ones = 0;
    for (int64_t i = 0; i < size; i++)
        ones += ((const float *)irjit_tensor_data(result))[i] == 1;
    irjit_value_destroy(x);
    irjit_value_destroy(result);
    return ones == size;
}

Test(embedding, a_large_result_reuses_the_last_one_and_outlives_its_engine) {
    irjit_function *function = script_function(default_engine(), "def main(x):\n    return -x\n");
    irjit_value *x = counting(SIZES(1 << 16));
    irjit_value *result;
    OK(irjit_call(function, &x, 1, NULL, &result));
    uintptr_t address = (uintptr_t)irjit_tensor_data(result);
    irjit_value_destroy(result);
    cr_assert_neq((uintptr_t)irjit_tensor_data(counting(SIZES(1 << 16))), address);
    OK(irjit_call(function, &x, 1, NULL, &result));
    cr_assert_eq((uintptr_t)irjit_tensor_data(result), address);
    host_finish();
    cr_assert_eq(((float *)irjit_tensor_data(result))[65535], -65535);
    irjit_value_destroy(result);
}

static void run_backwards(void *tasks, irjit_task task, void *argument, int64_t count) {
    *(int64_t *)tasks += count;
    while (count--)
        task(argument, count);
}

Test(embedding, the_hosts_threads_do_the_work) {
    static int64_t tasks;
    irjit_engine *engine = new_engine(
        (irjit_engine_options){.threads = 4, .parallel_for = run_backwards, .context = &tasks});
    cr_assert(gives_ones(script_function(engine, WIDE), 1 << 20));
    cr_assert_gt(tasks, 1);
}

#ifndef EMULATED /* QEMU cannot follow threads that start after a fork */
Test(embedding, a_forked_child_runs_and_compiles) {
    irjit_function *function =
        script_function(new_engine((irjit_engine_options){.threads = 2}), WIDE);
    cr_assert(gives_ones(function, 1 << 20));
    pid_t child = fork();
    if (child == 0) {
        bool works = gives_ones(function, 1 << 20) && gives_ones(function, 1 << 19);
        host_finish();
        _exit(!works);
    }
    int status;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert_eq(status, 0);
    cr_assert(gives_ones(function, 1 << 20));
}
#endif

Test(embedding, a_decimal_comma_changes_nothing) {
    setenv("LOCPATH", LOCALE_FOLDER, 1);
    cr_assert_not_null(setlocale(LC_NUMERIC, "comma"));
    cr_assert_str_eq(localeconv()->decimal_point, ",");
    irjit_function *function =
        script_function(default_engine(),
                        "def main(x):\n    return x * 1.5 + float('0.25'), f'{2.5} {0.125:.2f}'\n");
    irjit_value *result = call(function, VALUES(vector(FLOATS(2))));
    expect_floats(irjit_value_item(result, 0), FLOATS(3.25F));
    cr_assert_str_eq(irjit_value_string(irjit_value_item(result, 1)), "2.5 0.12");
    expect_text(dump(function, "graph"), "1.5");
}

Test(embedding, tensors_past_the_limits_are_refused) {
    irjit_value *value;
    int64_t ones[17] = {0};
    expect_error(irjit_tensor_create(NULL, IRJIT_F32, 17, ones, &value), IRJIT_ERROR_LIMIT, "rank");
    expect_error(irjit_tensor_create(NULL, IRJIT_F32, SIZES(INT64_MAX, INT64_MAX), &value),
                 IRJIT_ERROR_LIMIT, "bytes");
    expect_error(irjit_tensor_create(NULL, IRJIT_F32, SIZES(-1), &value), IRJIT_ERROR_INVALID,
                 "negative");
    value = integer(0);
    irjit_error *error = NULL;
    for (int depth = 0; !error && depth < 1000; depth++)
        error =
            irjit_container_create(NULL, IRJIT_LIST, VALUES(depth ? keep(value) : value), &value);
    expect_error(error, IRJIT_ERROR_LIMIT, "nested");
}

Test(embedding, scripts_past_the_limits_are_refused) {
    static const char *const cases[][2] = {
        {"def main(x):\n    return main(x) + 1\n", "deep"},
        {"def main(x):\n    return torch.zeros(1 << 40, 1 << 40) + x\n", "bytes"},
        {"def main(x):\n    return x.expand(1 << 62).sum()\n", "bytes"},
        {"def main(x):\n    return x.reshape([1] * 17)\n", "rank"},
        {"def main(x):\n    return [x] * (1 << 40)\n", "limit"},
    };
    for (int interpret = 0; interpret < 2; interpret++) {
        irjit_engine *engine = new_engine((irjit_engine_options){.interpret = interpret});
        for (size_t i = 0; i < COUNT(cases); i++)
            expect_error(irjit_call(script_function(engine, cases[i][0]), VALUES(vector(FLOATS(1))),
                                    NULL, NULL),
                         IRJIT_ERROR_LIMIT, cases[i][1]);
    }
}
