/* Everything that passes between an object and its host, whose layout depends on the platform:
 * sizes, numbers by value, callbacks, a weights file and an array of pointers. */
#include <stdio.h>
#include <stdlib.h>

#include "net.h"

#define EXPECT(condition) ((condition) || (puts(#condition), exit(1), 0))

enum { ROWS = 200, WIDTH = 64, THREADS = 3 };

static _Alignas(64) char weights[NET_WEIGHTS_BYTES], workspace[1 << 18], heap[1 << 16];
static float x[ROWS][WIDTH], product[ROWS][WIDTH];
static size_t heap_used;

static void *allocate(void *allocator, int64_t slot, size_t bytes) {
    EXPECT(allocator == heap && slot < NET_SLOT_COUNT);
    if (bytes > sizeof heap - heap_used)
        return NULL;
    heap_used += (bytes + 63) / 64 * 64;
    return heap + heap_used - (bytes + 63) / 64 * 64;
}

static void run_backwards(void *calls, void (*task)(void *, int64_t), void *argument,
                          int64_t count) {
    ++*(int *)calls;
    while (count--)
        task(argument, count);
}

int main(void) {
    FILE *file = fopen("net.weights", "rb");
    size_t bytes = fread(weights, 1, sizeof weights, file);
    fclose(file);
    EXPECT(net_check_weights(weights, bytes) == 0);
    EXPECT(net_check_weights(weights, bytes - 1) == NET_BAD_WEIGHTS);

    int64_t rows = ROWS, threads = THREADS, too_many = (int64_t)1 << 23;
    size_t needed = net_parallel_workspace_size(rows, threads);
    EXPECT(needed <= sizeof workspace);
    EXPECT(net_call_by_name("parallel_workspace_size", (void *[]){&rows, &threads}) ==
           (int64_t)needed);
    EXPECT((net_workspace_size(too_many) == SIZE_MAX) == (sizeof(void *) == 4));

    for (int row = 0; row < ROWS; row++)
        x[row][row % WIDTH] = 3;
    float *copies;
    int64_t length;
    int calls = 0;
    EXPECT(net_run_dynamic(rows, x[0], true, 0.5, product[0], &copies, &length, weights, workspace,
                           allocate, heap, run_backwards, &calls, threads) == 0);
    EXPECT(calls > 0 && length == 3 * WIDTH);
    for (int i = 0; i < ROWS * WIDTH; i++)
        EXPECT(product[i / WIDTH][i % WIDTH] == (float)(6 * (i % (WIDTH * WIDTH) % 7)) + 0.5F);
    for (int i = 0; i < length; i++)
        EXPECT(copies[i] == product[0][i % WIDTH]);

    x[0][0] =
        1 << 24; /* so the copies take 2^32 bytes, which a size_t of 32 bits would take for 0 */
    EXPECT(net_run_dynamic(rows, x[0], true, 0.5, product[0], &copies, &length, weights, workspace,
                           allocate, heap, NULL, NULL, 1) == NET_NO_MEMORY);
    puts("right");
}
