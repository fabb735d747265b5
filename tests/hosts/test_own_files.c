/* Files that change under a loaded model, and files that cannot be written. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "api/host.h"

enum { SMALL = 1 << 15, LARGE = 1 << 22 };

static char folder[] = "files XXXXXX";

static void enter_folder(void) {
    cr_assert(mkdtemp(folder) && !chdir(folder));
}

/* Removing the folder fails if anything else has been left in it. */
static void leave_folder(void) {
    host_finish();
    unlink("w.safetensors");
    cr_expect(!chdir("..") && !rmdir(folder));
}

TestSuite(own_files, .init = enter_folder, .fini = leave_folder, .timeout = 300);

/* In place, with every element of the i32 vector `w` made of one byte. */
static void save_weights(size_t count, int byte) {
    char header[128];
    uint64_t length = snprintf(
        header, sizeof header,
        "{\"w\":{\"dtype\":\"I32\",\"shape\":[%zu],\"data_offsets\":[0,%zu]}}", count, 4 * count);
    FILE *file = fopen("w.safetensors", "wb");
    fwrite(&length, sizeof length, 1, file);
    fputs(header, file);
    char block[SMALL];
    memset(block, byte, sizeof block);
    for (size_t done = 0; done < 4 * count; done += sizeof block)
        fwrite(block, sizeof block, 1, file);
    fclose(file);
}

static irjit_function *load(bool map_files) {
    irjit_module *module = parse_module(new_engine((irjit_engine_options){.map_files = map_files}),
                                        "a.py", "def main(i, w):\n    return w[i.long()]\n");
    OK(irjit_module_load_weights(module, "w.safetensors"));
    return new_function(module, (irjit_function_options){0});
}

static int last_byte(irjit_function *function) {
    return *(const uint8_t *)irjit_tensor_data(call(function, VALUES(vector(FLOATS(-1)))));
}

static void expect_independence(irjit_function *function, size_t count) {
    cr_assert_eq(last_byte(function), 1);
    save_weights(count, 2);
    cr_assert_eq(last_byte(function), 1);
    cr_assert_eq(truncate("w.safetensors", 0), 0);
    cr_assert_eq(last_byte(function), 1);
}

Test(own_files, a_small_file_may_change) {
    save_weights(SMALL, 1);
    expect_independence(load(false), SMALL);
}

Test(own_files, a_large_file_may_change_and_its_copy_has_no_name) {
    setenv("TMPDIR", ".", 1);
    save_weights(LARGE, 1);
    expect_independence(load(false), LARGE);
}

Test(own_files, a_missing_folder_for_the_copy_does_no_harm) {
    setenv("TMPDIR", "missing", 1);
    save_weights(LARGE, 1);
    expect_independence(load(false), LARGE);
}

Test(own_files, a_host_may_ask_for_mapping) {
    save_weights(LARGE, 1);
    irjit_function *function = load(true);
    cr_assert_eq(last_byte(function), 1);
    save_weights(LARGE, 2);
    cr_assert_eq(last_byte(function), 2);
}

static rlim_t limit_file_size(rlim_t bytes) {
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, limit.rlim_max}), 0);
    return limit.rlim_cur;
}

Test(own_files, a_limit_on_file_size_keeps_the_copy_in_memory) {
    save_weights(LARGE, 1);
    rlim_t before = limit_file_size(1024);
    irjit_function *function = load(false);
    limit_file_size(before);
    expect_independence(function, LARGE);
}

Test(own_files, a_limit_on_file_size_is_an_error_or_a_miss_of_the_cache) {
    irjit_value *x = counting(SIZES(1000));
    irjit_function *function = script_function(
        new_engine((irjit_engine_options){.cache_folder = "."}), "def main(x):\n    return -x\n");
    rlim_t before = limit_file_size(100);
    irjit_value *negated = call(function, VALUES(x));
    irjit_error *saving = irjit_value_save(x, "x.npy");
    irjit_error *compiling = irjit_compile(
        function, &x, 1,
        &(irjit_compile_options){.size = sizeof(irjit_compile_options), .path = "net.o"});
    limit_file_size(before);
    cr_expect_eq(((const float *)irjit_tensor_data(negated))[999], -999);
    expect_error(saving, IRJIT_ERROR_IO, "x.npy: error: cannot write the file");
    expect_error(compiling, IRJIT_ERROR_IO, "cannot write the file");
}

Test(own_files, no_signal_gets_a_handler_or_is_blocked) {
    struct sigaction before[NSIG] = {0};
    for (int signal = 1; signal < SIGRTMIN - 2; signal++)
        sigaction(signal, NULL, &before[signal]);
    sigset_t blocked_before;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked_before);
    irjit_engine *engine = new_engine((irjit_engine_options){.threads = 2});
    call(script_function(engine, "def main(x):\n    return x.exp()\n"),
         VALUES(counting(SIZES(LARGE))));
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int signal = 1; signal < SIGRTMIN - 2; signal++) {
        struct sigaction after;
        sigaction(signal, NULL, &after);
        cr_expect_eq(after.sa_handler, before[signal].sa_handler, "signal %d", signal);
        cr_expect_eq(sigismember(&blocked, signal), sigismember(&blocked_before, signal));
    }
}
