/* Criterion's runner maps memory at addresses that ThreadSanitizer keeps for itself, and starts its
 * program again, which QEMU cannot. There this one takes its place: it runs each test in a forked
 * process. */
#include <criterion/criterion.h>
#include <criterion/parameterized.h>
#include <criterion/stats.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier): names that the linker and the sanitizer chose.
extern struct criterion_test *__start_cr_tst[], *__stop_cr_tst[];
extern struct criterion_suite *__start_cr_sts[] __attribute__((weak)); /* if there is a suite */

/* LLVM is not instrumented, so the sanitizer cannot see the atomics that order its own work. */
const char *__tsan_default_suppressions(void) {
    return "called_from_lib:libLLVM.so\n";
}

static void *parameter; /* of a test that has them */

void criterion_internal_test_setup(void) {
    if (__start_cr_sts && __start_cr_sts[0]->data->init)
        __start_cr_sts[0]->data->init();
}

void criterion_internal_test_main(void (*body)(void)) {
    if (parameter)
        ((void (*)(void *))body)(parameter);
    else
        body();
}

void criterion_skip_test(const char *format, ...) {
    fprintf(stderr, "skipped: %s\n", format);
    exit(EXIT_SUCCESS);
}

void criterion_internal_test_teardown(void) {
    if (__start_cr_sts && __start_cr_sts[0]->data->fini)
        __start_cr_sts[0]->data->fini();
}

void cri_asserts_passed_incr(void) {
}

void criterion_send_assert(struct criterion_assert_stats *assertion) {
    fprintf(stderr, "%s:%u: %s\n", assertion->file, assertion->line, assertion->message);
    _exit(EXIT_FAILURE);
}

static void run(const struct criterion_test *test) {
    if (test->data->kind_ != CR_TEST_PARAMETERIZED) {
        test->test();
        return;
    }
    struct criterion_test_params parameters = test->data->param_();
    for (size_t i = 0; i < parameters.length; i++) {
        parameter = (char *)parameters.params + i * parameters.size;
        test->test();
    }
}

int main(void) {
    int failures = 0;
    for (struct criterion_test **test = __start_cr_tst; test < __stop_cr_tst; test++) {
        pid_t child = fork();
        if (!child) {
            run(*test);
            exit(EXIT_SUCCESS);
        }
        int status;
        bool passed = child > 0 && waitpid(child, &status, 0) == child && status == 0;
        fprintf(stderr, "%s: %s\n", (*test)->name, passed ? "passed" : "FAILED");
        failures += !passed;
    }
    return failures != 0;
}
// NOLINTEND(bugprone-reserved-identifier)
