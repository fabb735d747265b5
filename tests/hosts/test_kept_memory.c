/* What pools and caches keep once a call is over, as a host's allocator or the kernel counts it. */
#include <stdatomic.h>

#include "api/host.h"
#include "hosts/process.h"

TestSuite(kept_memory, .fini = host_finish, .timeout = 300);

#define MEBIBYTES(count) ((long)(count) << 20)

enum { HEADER_BYTES = 64, SIDE = 4608, SWEEPS_RUNS = 2100 };

static atomic_long live_bytes;
static atomic_long most_bytes;
static atomic_long large_requests;

static void *allocate(void *context, size_t size, size_t alignment) {
    (void)context;
    void *block;
    if (posix_memalign(&block, alignment, size + HEADER_BYTES))
        return NULL;
    live_bytes += *(long *)block = (long)size;
    most_bytes = live_bytes > most_bytes ? live_bytes : most_bytes;
    large_requests += (long)size > MEBIBYTES(64);
    return (char *)block + HEADER_BYTES;
}

static void release(void *context, void *memory) {
    (void)context;
    long *block = (long *)((char *)memory - HEADER_BYTES);
    live_bytes -= *block;
    free(block);
}

static irjit_engine *counted_engine(void) {
    return new_engine(
        (irjit_engine_options){.threads = 1, .allocate = allocate, .release = release});
}

static void repeat(irjit_function *function, irjit_value *argument, int count) {
    while (count--)
        OK(irjit_call(function, &argument, 1, NULL, NULL));
}

/* At SIDE rows, the square takes 81 MiB. */
static const char NEEDS_A_SQUARE[] = "def main(x):\n    return (x @ x.T).cumsum(1).amax()\n";

Test(kept_memory, one_large_workspace_is_not_kept) {
    repeat(script_function(counted_engine(), NEEDS_A_SQUARE), counting(SIZES(SIDE, 2)), 1);
    cr_assert_eq(large_requests, 1);
    cr_assert_lt(live_bytes, MEBIBYTES(8));
}

Test(kept_memory, a_large_workspace_is_kept_only_while_calls_need_it) {
    irjit_function *function = script_function(counted_engine(), NEEDS_A_SQUARE);
    repeat(function, counting(SIZES(SIDE, 2)), 4);
    cr_assert_eq(large_requests, 2);
    repeat(function, counting(SIZES(60, 2)), SWEEPS_RUNS);
    cr_assert_lt(live_bytes, MEBIBYTES(8));
}

Test(kept_memory, no_workspace_outlives_the_last_module) {
    irjit_module *module;
    irjit_function *function;
    OK(irjit_module_parse(counted_engine(), "a.py", NEEDS_A_SQUARE, strlen(NEEDS_A_SQUARE),
                          &module));
    OK(irjit_function_create(module, NULL, &function));
    repeat(function, counting(SIZES(SIDE / 2, 2)), 1);
    cr_assert_gt(live_bytes, MEBIBYTES(20));
    irjit_function_destroy(function);
    irjit_module_destroy(module);
    cr_assert_lt(live_bytes, MEBIBYTES(8));
}

Test(kept_memory, a_plan_keeps_little_of_what_compiling_it_took) {
    most_bytes = 0;
    irjit_function *function =
        script_function(counted_engine(), "def main(x):\n"
                                          "    for size in [2, 4, 8, 16] * 50:\n"
                                          "        x = x.reshape(-1, size).softmax(1).flatten()\n"
                                          "    return x\n");
    repeat(function, counting(SIZES(64)), 1);
    cr_assert_lt(live_bytes, most_bytes / 2);
}

/* Each of these repeats its argument about 1024 times, which takes 4 MiB. */
static long most_bytes_of_layers(const char *script) {
    most_bytes = 0;
    repeat(script_function(counted_engine(), script), counting(SIZES(1024)), 1);
    return most_bytes;
}

Test(kept_memory, tensors_of_one_size_from_data_share_memory) {
    long most = most_bytes_of_layers("def main(x):\n"
                                     "    y = x.repeat(int(x[-1]))\n"
                                     "    for _ in range(12):\n"
                                     "        y = y.cumsum(0).flip(0).cumsum(0).sin()\n"
                                     "    return y.sum()\n");
    cr_assert_lt(most, MEBIBYTES(24));
}

Test(kept_memory, tensors_of_many_sizes_from_data_share_memory) {
    long most =
        most_bytes_of_layers("def main(x):\n"
                             "    for _ in range(12):\n"
                             "        x = x + x.repeat(int(x[-1])).cumsum(0)[-1].clamp(max=1)\n"
                             "    return x\n");
    cr_assert_lt(most, MEBIBYTES(24));
}

/* Each rank has code of its own, into which a table of 15 MiB is folded. */
#define WITH_A_TABLE "    return torch.arange(2000000 + x.dim()).cumsum(0)[x.long()]\n"

static long most_bytes_over_ranks(const char *script) {
    static const int64_t ones[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    irjit_function *function = script_function(counted_engine(), script);
    long most = 0;
    for (int32_t rank = 1; rank <= (int32_t)COUNT(ones); rank++) {
        repeat(function, counting(rank, ones), 1);
        most = live_bytes > most ? live_bytes : most;
    }
    return most;
}

Test(kept_memory, plans_are_bounded_in_bytes) {
    long most = most_bytes_over_ranks("def main(x):\n" WITH_A_TABLE);
    cr_assert(most > MEBIBYTES(100) && most < MEBIBYTES(170), "%ld MiB", most >> 20);
}

Test(kept_memory, pieces_are_bounded_in_bytes) {
    long most = most_bytes_over_ranks("def main(x):\n    print('interpreted')\n" WITH_A_TABLE);
    cr_assert(most > MEBIBYTES(50) && most < MEBIBYTES(120), "%ld MiB", most >> 20);
}

/* Sanitizers hold freed memory back. */
#ifndef SANITIZED
Test(kept_memory, a_large_result_is_kept_only_while_calls_need_it) {
    irjit_function *function = script_function(new_engine((irjit_engine_options){.threads = 1}),
                                               "def main(x):\n    return x * x.T\n");
    irjit_value *large = counting(SIZES(SIDE, 1));
    irjit_value *small = counting(SIZES(3, 1));
    repeat(function, small, 1);
    long before = status_bytes("RssAnon:");
    repeat(function, large, 1);
    cr_assert_lt(status_bytes("RssAnon:") - before, MEBIBYTES(20));
    repeat(function, large, 1);
    cr_assert_gt(status_bytes("RssAnon:") - before, MEBIBYTES(70));
    repeat(function, small, SWEEPS_RUNS);
    cr_assert_lt(status_bytes("RssAnon:") - before, MEBIBYTES(20));
}
#endif
