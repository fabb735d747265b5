/* How compiled code is called: `int32_t entry(Frame *)`. It returns 0, a negative STATUS, or one
 * more than the index of the check that failed. It imports only mem* and libm, and expects
 * IEEE 754's default floating-point state. */
#pragma once

#include "ir/primitive.h"

enum { STATUS_NO_MEMORY = -1, STATUS_CANCELLED = -2, STATUS_HOST_KERNEL = -3 };

enum { MAX_BALANCED_TASKS = 64, MAX_IMBALANCE = 2 };

/* Calls `task(argument, i)` once for each i in [0, count), in any order and on any threads, and
 * returns when all have. `count` is at most the frame's thread_count. */
typedef void (*ParallelFor)(void *pool, void (*task)(void *argument, int64_t index), void *argument,
                            int64_t count);

/* Every field is eight bytes wide. Tensors are contiguous, and aligned only to their elements. */
typedef struct Frame {
    void *const *inputs;
    /* Where results go. For one whose size depends on data, the code stores a pointer here, into
     * memory from `allocate` or into the workspace. The entry of an Update is unused. */
    void **outputs;
    /* As in Schedule.constants, 64-byte aligned or as mapped. An object has its block of weights.
     */
    const void *const *constants;
    const HostKernel *const *host_kernels;
    int64_t *variables;
    void *workspace; /* 64-byte aligned: workspace_bytes + thread_count * scratch_bytes */
    int64_t thread_count;
    ParallelFor parallel_for; /* unused if thread_count is 1 */
    void *pool;
    /* NULL for even shares of a kernel's work. Otherwise these are running totals, from 0, of the
     * tasks' weights. A weight is below 2^16, and at most MAX_IMBALANCE times any other. */
    const int64_t *partition;
    /* For buffers with no bound on their size: 64-byte aligned memory, or NULL. The caller frees
     * it after the run. A request with the same `site` gives up the site's previous block. */
    void *(*allocate)(void *allocator, int64_t site, size_t bytes);
    void *allocator;
    const atomic_int *cancel; /* or NULL */
    int64_t seed;
    uint64_t *kernel_ticks;          /* when profiling: each kernel call's cycles are added here */
    uint64_t details[CHECK_DETAILS]; /* of the check that failed */
    /* Runs a host's kernel in the host's floating-point state. In an object, `kernel` is the
     * imported function, and elsewhere an item of `host_kernels`. */
    int (*call_host_kernel)(const void *kernel, const HostOperand *inputs, size_t input_count,
                            const HostOperand *outputs, size_t output_count,
                            const struct Frame *frame);
} Frame;

/* Compiled code reads a Frame as an array of words. An object makes its own Frame in the same way,
 * so where a pointer has four bytes it fills half of its word, in the tables too. */
#define FRAME_WORD(field) (offsetof(Frame, field) / sizeof(int64_t))
