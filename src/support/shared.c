#include "support/shared.h"

void *shared_create(Guard *guard, size_t size) {
    Guard early;
    Arena *arena = arena_create_guarded(&early);
    Shared *shared = arena_allocate(arena, 1, size);
    guard_dismiss(&early);
    atomic_init(&shared->references, 1);
    shared->arena = arena;
    guard_push(guard, shared_release, shared);
    return shared;
}

void *shared_retain(void *object) {
    Shared *shared = object;
    atomic_fetch_add_explicit(&shared->references, 1, memory_order_relaxed);
    return object;
}

void shared_release(void *object) {
    Shared *shared = object;
    if (shared && atomic_fetch_sub_explicit(&shared->references, 1, memory_order_acq_rel) == 1)
        arena_destroy(shared->arena);
}

void shared_hold(Arena *arena, void *object) {
    arena_defer(arena, shared_release, shared_retain(object));
}
