/* How much of each job a pool's threads should get. Cores differ in speed: by design, or while a
 * neighbour uses the other half of one. A thread that is often the last to finish gets less. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "codegen/frame.h"

typedef struct {
    int thread_count; /* at most MOST_WEIGHED_TASKS */
    atomic_int weights[MOST_WEIGHED_TASKS];
    atomic_int_least64_t noted;       /* nanoseconds of jobs since the weights changed */
    int64_t late[MOST_WEIGHED_TASKS]; /* those of the jobs that each thread finished last */
} Pace;

void pace_start(Pace *pace, int thread_count);

/* One thread at a time may call these two. */
void pace_note(Pace *pace, int last_thread, int64_t nanoseconds);
void pace_adjust(Pace *pace);

/* Whether enough has been noted to adjust by. */
bool pace_is_due(const Pace *pace);
/* Fills in a Frame's `edges`. */
void pace_edges(const Pace *pace, int64_t *edges);
