/* Criterion's runner maps memory at addresses that ThreadSanitizer keeps for itself. Under that
 * sanitizer this one takes its place: it runs each test in a forked process. */
#include <criterion/criterion.h>
#include <criterion/stats.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier): names that the linker and the sanitizer chose.
extern struct criterion_test *__start_cr_tst[], *__stop_cr_tst[];
extern struct criterion_suite *__start_cr_sts[];

/* LLVM is not instrumented, so the sanitizer cannot see the atomics that order its own work. */
const char *__tsan_default_suppressions(void) {
    return "called_from_lib:libLLVM.so\n";
}

void criterion_internal_test_setup(void) {
}

void criterion_internal_test_main(void (*body)(void)) {
    body();
}

void criterion_internal_test_teardown(void) {
    if (__start_cr_sts[0]->data->fini)
        __start_cr_sts[0]->data->fini();
}

void cri_asserts_passed_incr(void) {
}

void criterion_send_assert(struct criterion_assert_stats *assertion) {
    fprintf(stderr, "%s:%u: %s\n", assertion->file, assertion->line, assertion->message);
    _exit(EXIT_FAILURE);
}

int main(void) {
    int failures = 0;
    for (struct criterion_test **test = __start_cr_tst; test < __stop_cr_tst; test++) {
        pid_t child = fork();
        if (!child) {
            (*test)->test();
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
