/* How much of each job each thread of a pool gets. Cores differ in speed: by design, or while
 * another process uses a sibling hyperthread. A thread that is often the last to finish gets less.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "codegen/frame.h"

typedef struct {
    int thread_count; /* at most MAX_BALANCED_TASKS */
    atomic_int weights[MAX_BALANCED_TASKS];
    atomic_int_least64_t noted;       /* nanoseconds of jobs since the weights changed */
    int64_t late[MAX_BALANCED_TASKS]; /* those of the jobs that each thread finished last */
} LoadBalance;

void load_balance_start(LoadBalance *balance, int thread_count);

/* One thread at a time may call these two. */
void load_balance_note(LoadBalance *balance, int last_thread, int64_t nanoseconds);
void load_balance_adjust(LoadBalance *balance);

/* Whether enough time has been noted for an adjustment. */
bool load_balance_is_due(const LoadBalance *balance);
/* Fills in a Frame's `partition`. */
void load_balance_partition(const LoadBalance *balance, int64_t *partition);
