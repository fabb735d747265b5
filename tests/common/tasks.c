#include "common/tasks.h"

#include "common/testing.h"
#include "support/memory.h"

static void run_backwards(void *pool, void (*task)(void *argument, int64_t index), void *argument,
                          int64_t count) {
    (void)pool;
    while (count-- > 0)
        task(argument, count);
}

Resources even_tasks(int64_t count) {
    return (Resources){.parallel_for = run_backwards, .thread_count = count};
}

static void get_partition(void *count, int64_t *partition) {
    partition[0] = 0;
    for (int64_t i = 0; i < *(const int64_t *)count; i++)
        partition[i + 1] = partition[i] + (i ? 1000 * MAX_IMBALANCE : 1000);
}

Resources uneven_tasks(int64_t count) {
    Resources resources = even_tasks(count);
    resources.pool = COPY_ARRAY(test_arena(), int64_t, &count, 1);
    resources.get_partition = get_partition;
    return resources;
}
