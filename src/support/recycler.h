/* An allocator for large tensors that keeps freed blocks for the next call. The C library gives
 * such blocks back to the system, and touching fresh pages costs more than most kernels do. */
#pragma once

#include "support/arena.h"
#include "support/memory.h"

/* Below this, the C library reuses memory well enough. */
enum { SMALLEST_RECYCLED_BYTES = 1 << 16 };

/* Safe to share between threads. It holds at most half as much again as was ever in use at once,
 * and frees that with the arena. Blocks that are in use may outlive the arena. */
const Allocator *recycler_create(Arena *arena);
