/* network.py in a host that traps, flushes and rounds upwards, on its own thread and on others. */
#define _GNU_SOURCE
#include <fenv.h>
#include <pthread.h>

#include "host.h"
#include "net.h"

enum { BATCH = 8, IMAGE = 5 * 13 * 13, RESULT = 13 * 13 * 19, THREADS = 2 };

static void upset_state(void) {
    feclearexcept(FE_ALL_EXCEPT);
    fesetround(FE_UPWARD);
    feenableexcept(FE_ALL_EXCEPT);
#if defined(__aarch64__)
    __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | 1 << 24);
#else
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#endif
}

static uint64_t read_state(void) {
#if defined(__aarch64__)
    return (uint64_t)__builtin_aarch64_get_fpcr() << 32 | __builtin_aarch64_get_fpsr();
#else
    return __builtin_ia32_stmxcsr();
#endif
}

static uint64_t upset;
static int uses;

typedef struct {
    void (*task)(void *argument, int64_t index);
    void *argument;
} Job;

static void *run_second_task(void *context) {
    const Job *job = context;
    job->task(job->argument, 1);
    EXPECT(read_state() == upset);
    return NULL;
}

static void spawn(void *pool, void (*task)(void *, int64_t), void *argument, int64_t count) {
    EXPECT(pool == &uses && count == THREADS && read_state() == upset);
    Job job = {task, argument};
    pthread_t thread;
    EXPECT(!pthread_create(&thread, NULL, run_second_task, &job));
    task(argument, 0);
    EXPECT(read_state() == upset);
    pthread_join(thread, NULL);
    uses++;
}

int main(void) {
    float *image = wave(BATCH * IMAGE, 0.1);
    const float *filters = wave(35 * 5 * 9, 0.7);
    const float *readout = wave(35 * 19, 1.3);
    image[0] = INFINITY;
    size_t bytes = BATCH * RESULT * sizeof(float);
    float *expected = dirty_memory(bytes);
    float *serial = dirty_memory(bytes);
    float *parallel = dirty_memory(bytes);
    void *workspace = dirty_memory(net_parallel_workspace_size(BATCH, THREADS));
    feclearexcept(FE_ALL_EXCEPT);
    int status = net_run(BATCH, image, filters, readout, expected, workspace);
    if (status == NET_UNSUPPORTED_CPU)
        return puts(net_error(status)) < 0;
    EXPECT(!status && !fetestexcept(FE_ALL_EXCEPT));

    upset_state();
    upset = read_state();
    EXPECT(!net_run(BATCH, image, filters, readout, serial, workspace));
    EXPECT(read_state() == upset && !memcmp(serial, expected, bytes));
    EXPECT(!net_run_parallel(BATCH, image, filters, readout, parallel, workspace, spawn, &uses,
                             THREADS));
    EXPECT(read_state() == upset && !memcmp(parallel, expected, bytes) && uses);
    return puts("right") < 0;
}
