/* network.py against plain loops, serial and on threads, at several batch sizes. */
#include <pthread.h>

#include "host.h"
#include "net.h"

enum { CHANNELS = 5, SIDE = 13, PIXELS = SIDE * SIDE, FILTERS = 35, CLASSES = 19, THREADS = 3 };

static const float *image, *filters, *readout;

static double feature(int sample, int pixel, int filter) {
    double sum = 0;
    for (int tap = 0; tap < CHANNELS * 9; tap++) {
        int row = pixel / SIDE + tap / 3 % 3 - 1;
        int column = pixel % SIDE + tap % 3 - 1;
        if (row >= 0 && row < SIDE && column >= 0 && column < SIDE)
            sum += filters[filter * CHANNELS * 9 + tap] *
                   image[(sample * CHANNELS + tap / 9) * PIXELS + row * SIDE + column];
    }
    return sum * (1 + erf(sum / sqrt(2))) / 2;
}

static void check_row(const float *actual, int sample, int pixel) {
    double logits[CLASSES] = {0};
    double total = 0;
    for (int filter = 0; filter < FILTERS; filter++) {
        double value = feature(sample, pixel, filter);
        for (int i = 0; i < CLASSES; i++)
            logits[i] += value * readout[filter * CLASSES + i];
    }
    for (int i = 0; i < CLASSES; i++)
        total += exp(logits[i]);
    for (int i = 0; i < CLASSES; i++)
        EXPECT(fabs(actual[i] - exp(logits[i]) / total) < 2e-5);
}

typedef struct {
    void (*task)(void *argument, int64_t index);
    void *argument;
    int64_t index;
} Job;

static void *run_job(void *context) {
    Job *job = (Job *)context;
    job->task(job->argument, job->index);
    return NULL;
}

static void spawn(void *uses, void (*task)(void *, int64_t), void *argument, int64_t count) {
    EXPECT(count <= THREADS);
    Job jobs[THREADS];
    pthread_t threads[THREADS];
    for (int64_t i = 0; i < count; i++) {
        jobs[i] = (Job){task, argument, i};
        EXPECT(!pthread_create(&threads[i], NULL, run_job, &jobs[i]));
    }
    for (int64_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    ++*(int *)uses;
}

int main(void) {
    if (!net_supported())
        return puts("unsupported") < 0;
    filters = wave(FILTERS * CHANNELS * 9, 0.7);
    readout = wave(FILTERS * CLASSES, 1.3);
    int uses = 0;
    for (int batch = 0; batch < 20; batch = 3 * batch + 1) {
        int64_t shape[3];
        EXPECT(net_output_shape(batch, 0, shape) == 3);
        EXPECT(shape[0] == batch && shape[1] == PIXELS && shape[2] == CLASSES);
        size_t bytes = batch * PIXELS * CLASSES * sizeof(float);
        float *serial = dirty_memory(bytes);
        float *parallel = dirty_memory(bytes);
        image = wave(batch * CHANNELS * PIXELS, 0.1);
        EXPECT(!net_run(batch, image, filters, readout, serial,
                        dirty_memory(net_workspace_size(batch))));
        for (int row = 0; row < batch * PIXELS; row += batch)
            check_row(serial + row * CLASSES, row / PIXELS, row % PIXELS);
        void *workspace = dirty_memory(net_parallel_workspace_size(batch, THREADS));
        EXPECT(!net_run_parallel(batch, image, filters, readout, parallel, workspace, spawn, &uses,
                                 THREADS));
        EXPECT(!memcmp(serial, parallel, bytes));
    }
    EXPECT(uses > 0);
    EXPECT(net_workspace_size(-1) == SIZE_MAX && net_workspace_size(INT64_MAX) == SIZE_MAX);
    EXPECT(net_run(-1, NULL, NULL, NULL, NULL, NULL) == NET_BAD_SIZE);
    EXPECT(net_run(1, image, filters, readout, NULL, (char *)dirty_memory(64) + 4) ==
           NET_BAD_WORKSPACE);
    return puts("right") < 0;
}
