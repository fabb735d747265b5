/* An arena that is counted by atomic references: what engines, modules, functions and plans live
 * in. Whatever the arena defers, such as a reference to another of these, goes with it. */
#pragma once

#include <stdatomic.h>

#include "support/arena.h"

typedef struct {
    atomic_size_t references;
    Arena *arena;
} Shared;

/* A zeroed object of `size` bytes that starts with a Shared, in a new arena, with one reference.
 * Pushes a guard that releases it. */
void *shared_create(Guard *guard, size_t size);
/* These take any object that starts with a Shared. The first returns it; the second accepts NULL.
 */
void *shared_retain(void *object);
void shared_release(void *object);
/* Keeps the object alive as long as the arena. */
void shared_hold(Arena *arena, void *object);

/* True for the last holder, who need not pay for an atomic write: nobody else sees the count. */
static inline bool drops_last_reference(atomic_size_t *references) {
    return atomic_load_explicit(references, memory_order_acquire) == 1 ||
           atomic_fetch_sub_explicit(references, 1, memory_order_acq_rel) == 1;
}
