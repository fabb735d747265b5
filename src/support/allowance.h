/* How many bytes a pool may keep for later calls.
 *
 * One large call should leave nothing behind, but a model that is large in every call should not
 * pay for fresh pages each time. So a pool may keep BASE_ALLOWANCE, and more only once it has had
 * to allocate again what it had to free. That lapses when the memory goes unused. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

enum { BASE_ALLOWANCE = 64 << 20, RUNS_BETWEEN_SWEEPS = 1024 };
#define LARGEST_ALLOWANCE ((size_t)4 << 30)

/* Starts as zeros. Threads may share one: a race can only lose a count. */
typedef struct {
    atomic_size_t extra;
    atomic_size_t refused; /* bytes freed for want of allowance, since the last sweep */
    atomic_uint runs;
} Allowance;

size_t allowance_bytes(const Allowance *allowance);
void allowance_note_refusal(Allowance *allowance, size_t bytes);
/* The pool had nothing to offer, and has allocated. */
void allowance_note_miss(Allowance *allowance, size_t bytes);
/* Counts a run of a program. True when the pool should free what it has not used since the last
 * time. */
static inline bool allowance_is_sweep_due(Allowance *allowance) {
    return (allowance->extra || allowance->refused) && ++allowance->runs % RUNS_BETWEEN_SWEEPS == 0;
}
/* After a sweep: lowers the allowance to the bytes that the pool still has, idle or lent. */
void allowance_shrink(Allowance *allowance, size_t bytes);
