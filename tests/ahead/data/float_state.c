/* network.py in a host that traps, flushes and rounds upwards, on its own thread and on others. */
#define _GNU_SOURCE
#include <pthread.h>

#include "../../common/upset.h"
#include "host.h"
#include "net.h"

enum { BATCH = 8, IMAGE = 5 * 13 * 13, RESULT = 13 * 13 * 19, THREADS = 2 };

static uint64_t upset;
static int uses;

typedef struct {
    void (*task)(void *argument, int64_t index);
    void *argument;
} Job;

static void *run_second_task(void *context) {
    const Job *job = context;
    job->task(job->argument, 1);
    EXPECT(read_float_state() == upset);
    return NULL;
}

static void spawn(void *pool, void (*task)(void *, int64_t), void *argument, int64_t count) {
    EXPECT(pool == &uses && count == THREADS && read_float_state() == upset);
    Job job = {task, argument};
    pthread_t thread;
    EXPECT(!pthread_create(&thread, NULL, run_second_task, &job));
    task(argument, 0);
    EXPECT(read_float_state() == upset);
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

    upset_float_state(FE_ALL_EXCEPT);
    upset = read_float_state();
    EXPECT(!net_run(BATCH, image, filters, readout, serial, workspace));
    EXPECT(read_float_state() == upset && !memcmp(serial, expected, bytes));
    EXPECT(!net_run_parallel(BATCH, image, filters, readout, parallel, workspace, spawn, &uses,
                             THREADS));
    EXPECT(read_float_state() == upset && !memcmp(parallel, expected, bytes) && uses);
    return puts("right") < 0;
}
