/* The default thread pool. */
#pragma once

#include <stdint.h>

#include "support/arena.h"

typedef struct ThreadPool ThreadPool;

/* How many CPUs this process may use: its affinity mask, cut down to its cgroups' quota. */
int available_cpu_count(void);

/* A pool for `thread_count` threads, the caller among them. The others start on first use, start
 * again in the child of a fork, and end when the arena is destroyed. */
ThreadPool *thread_pool_create(Arena *arena, int thread_count);

/* The ParallelFor of codegen/frame.h, for any count. It never fails, and may be called from many
 * threads at once, and from a task: a caller does itself whatever no idle thread takes. */
void thread_pool_run(void *context, void (*task)(void *argument, int64_t index), void *argument,
                     int64_t count);

/* Fills in a Frame's `partition`, for a pool of at most MAX_BALANCED_TASKS threads. */
void thread_pool_partition(void *context, int64_t *partition);
