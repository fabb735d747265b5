/* Hosts that exit, fork or run out of memory at many moments: lifetime SCENARIO
 *
 * Each round is a process of its own, which must end with status 0. */
#include <irjit.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hosts/process.h"

enum { SIDE = 24, SECONDS = 120 };

static irjit_engine *engine;
static irjit_function *function;

static void check(irjit_error *error) {
    if (!error)
        return;
    fprintf(stderr, "%s\n", irjit_error_message(error));
    _exit(1);
}

static irjit_error *create_function(irjit_function **created) {
    static const char script[] = "def main(x, name: str):\n"
                                 "    return (x @ x.T).exp().sum() + len(name)\n";
    irjit_engine_options options = {.size = sizeof options, .threads = 2, .cache_folder = ""};
    irjit_module *module = NULL;
    irjit_error *error = engine ? NULL : irjit_engine_create(&options, &engine);
    error = error ? error : irjit_module_parse(engine, "a.py", script, strlen(script), &module);
    error = error ? error : irjit_function_create(module, NULL, created);
    irjit_module_destroy(module);
    return error;
}

/* Each new number takes a compilation. A wrong result ends the process. */
static irjit_error *call(irjit_function *callee, int number) {
    char name[16];
    int length = snprintf(name, sizeof name, "%d", number);
    irjit_value *arguments[2] = {NULL};
    irjit_value *result = NULL;
    irjit_error *error =
        irjit_tensor_create(NULL, IRJIT_F32, 2, (int64_t[]){SIDE, SIDE}, &arguments[0]);
    error = error ? error : irjit_string_create(NULL, name, &arguments[1]);
    error = error ? error : irjit_call(callee, arguments, 2, NULL, &result);
    if (!error && *(const float *)irjit_tensor_data(result) != (float)(SIDE * SIDE + length))
        _exit(2);
    irjit_value_destroy(result);
    irjit_value_destroy(arguments[0]);
    irjit_value_destroy(arguments[1]);
    return error;
}

static pthread_t start(void *(*body)(void *argument), void *argument) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, argument))
        _exit(3);
    return thread;
}

static atomic_int calls_done;
static atomic_bool should_stop;

static void *keep_compiling(void *unused) {
    while (!should_stop) {
        irjit_function *own;
        check(create_function(&own));
        check(call(own, 0));
        irjit_function_destroy(own);
        check(call(function, calls_done++));
    }
    return unused;
}

static void *keep_calling(void *unused) {
    while (!should_stop)
        check(call(function, -1));
    return unused;
}

static void wait_for_calls(int count) {
    while (calls_done < count)
        usleep(1000);
}

/* The other thread has time to meet whatever `exit` has destroyed. */
__attribute__((destructor)) static void linger(void) {
    usleep(10000);
}

static void exit_while_compiling(int round) {
    check(create_function(&function));
    start(keep_compiling, NULL);
    usleep(round * 7000);
    exit(0);
}

static void *exit_soon(void *round) {
    wait_for_calls(2);
    usleep(*(int *)round * 5000);
    exit(0);
}

static void exit_on_another_thread(int round) {
    check(create_function(&function));
    start(exit_soon, &round);
    keep_compiling(NULL);
}

static pthread_t worker;

static void join_worker(void) {
    wait_for_calls(calls_done + 2);
    should_stop = true;
    pthread_join(worker, NULL);
    check(call(function, -1));
    irjit_function_destroy(function);
    irjit_engine_destroy(engine);
}

static void finish_work_at_exit(int round) {
    atexit(join_worker);
    check(create_function(&function));
    worker = start(keep_compiling, NULL);
    usleep(round * 20000);
    exit(0);
}

static bool passes(void (*body)(int round), int round) {
    pid_t child = fork();
    if (!child) {
        alarm(SECONDS);
        body(round);
        _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    if (status)
        fprintf(stderr, "round %d ends with the wait status %#x\n", round, status);
    return !status;
}

static void use_what_was_inherited(int round) {
    check(call(function, -2 - round));
    check(call(function, -1));
    exit(0);
}

static void fork_while_compiling(int round) {
    check(create_function(&function));
    check(call(function, -1));
    start(keep_compiling, NULL);
    start(keep_calling, NULL);
    for (int i = 0; i < 4; i++) {
        usleep(3000 * round + 700 * i);
        if (!passes(use_what_was_inherited, i))
            _exit(4);
    }
}

static void *compile_if_possible(void *succeeded) {
    irjit_error *error = create_function(&function);
    error = error ? error : call(function, 0);
    if (error && irjit_error_get_kind(error) != IRJIT_ERROR_MEMORY)
        check(error);
    *(bool *)succeeded = !error;
    return NULL;
}

/* Only the largest room must be enough. The library works again once the limit is lifted. */
static void compile_with_room(int resource, const char *field, long room, bool is_ample) {
    struct rlimit before;
    getrlimit(resource, &before);
    setrlimit(resource, &(struct rlimit){status_bytes(field) + room, before.rlim_max});
    bool succeeded;
    compile_if_possible(&succeeded);
    setrlimit(resource, &before);
    if (is_ample && !succeeded)
        _exit(5);
    if (!succeeded && room % (4 << 20) == 0) {
        check(create_function(&function));
        check(call(function, 0));
    }
}

enum { LIMIT_ROUNDS = 64 };

static void limit_address_space(int round) {
    compile_with_room(RLIMIT_AS, "VmSize:", (long)round << 18, round == LIMIT_ROUNDS - 1);
}

static void limit_data(int round) {
    compile_with_room(RLIMIT_DATA, "VmData:", (long)round << 18, round == LIMIT_ROUNDS - 1);
}

static void *limit_this_thread(void *context) {
    long round = *(int *)context;
    compile_with_room(RLIMIT_AS, "VmSize:", round * round << 16, round == LIMIT_ROUNDS - 1);
    return NULL;
}

static void limit_another_thread(int round) {
    pthread_join(start(limit_this_thread, &round), NULL);
}

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        void (*body)(int round);
        int rounds;
    } scenarios[] = {
        {"exit_while_compiling", exit_while_compiling, 16},
        {"exit_on_another_thread", exit_on_another_thread, 6},
        {"finish_work_at_exit", finish_work_at_exit, 3},
        {"fork_while_compiling", fork_while_compiling, 2},
        {"limit_address_space", limit_address_space, LIMIT_ROUNDS},
        {"limit_data", limit_data, LIMIT_ROUNDS},
        {"limit_another_thread", limit_another_thread, LIMIT_ROUNDS},
    };
    for (size_t i = 0; count == 2 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(arguments[1], scenarios[i].name) != 0)
            continue;
        int failures = 0;
        for (int round = 0; round < scenarios[i].rounds; round++)
            failures += !passes(scenarios[i].body, round);
        return failures > 0;
    }
    fputs("usage: lifetime SCENARIO\n", stderr);
    return 2;
}
