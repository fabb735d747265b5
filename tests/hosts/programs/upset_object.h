/* Goes before a host of ahead/generic_host.py. If $THREADS is set, the host runs the model on that
 * many threads, in an upset floating-point state. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>

#include "../../common/upset.h"

static int thread_count = 1;

/* The host reads a clock, which is inexact. */
__attribute__((constructor)) static void read_environment(void) {
    const char *threads = getenv("THREADS");
    if (!threads)
        return;
    thread_count = *threads - '0';
    upset_float_state(FE_ALL_EXCEPT & ~FE_INEXACT);
}

typedef struct {
    void (*task)(void *argument, int64_t index);
    void *argument;
} Job;

static void *run_second_task(void *job) {
    ((Job *)job)->task(((Job *)job)->argument, 1);
    return NULL;
}

static void run_on_two_threads(void *pool, void (*task)(void *, int64_t), void *argument,
                               int64_t count) {
    Job job = {task, argument};
    pthread_t thread;
    if (pool || count != 2 || pthread_create(&thread, NULL, run_second_task, &job))
        abort();
    task(argument, 0);
    pthread_join(thread, NULL);
}
