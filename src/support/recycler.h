/* An allocator for large tensors that keeps freed blocks for the next call. The C library gives
 * such blocks back to the system, and touching fresh pages costs more than most kernels do. */
#pragma once

#include "support/arena.h"
#include "support/memory.h"

/* Below this, the C library reuses memory well enough. */
enum { SMALLEST_RECYCLED_BYTES = 1 << 16 };

/* Safe to share between threads. It holds at most half as much again as was ever in use at once,
 * keeps spare blocks within an Allowance, and frees them with the arena. Blocks that are in use may
 * outlive the arena. */
const Allocator *recycler_create(Arena *arena);
/* Counts a run of a program, so that what is no longer needed can go. */
void recycler_age(const Allocator *allocator);
/* Frees spare blocks until at most `bytes` are left, and starts the allowance anew. */
void recycler_trim(const Allocator *allocator, size_t bytes);
