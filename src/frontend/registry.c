/* A list of overloads is never changed once it has been handed out: a host's change replaces it. */
#include "frontend/registry.h"

#include <pthread.h>

#include "frontend/library_index.h"

struct Registry {
    Arena *arena;
    pthread_mutex_t lock; /* recursive: compiling a function asks which operators exist */
    Library *library;
    Map overloads; /* by symbol */
};

static void destroy_lock(void *lock) {
    pthread_mutex_destroy(lock);
}

static void unlock(void *lock) {
    pthread_mutex_unlock(lock);
}

static void lock_guarded(Registry *registry, Guard *guard) {
    pthread_mutex_lock(&registry->lock);
    guard_push(guard, unlock, &registry->lock);
}

Registry *registry_create(Arena *arena) {
    Registry *registry = NEW(arena, Registry);
    registry->arena = arena_create_child(arena);
    registry->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    arena_defer(arena, destroy_lock, &registry->lock);
    registry->library = library_create(registry->arena, registry);
    return registry;
}

const Overload *registry_find(Registry *registry, Symbol name) {
    Guard guard;
    lock_guarded(registry, &guard);
    const Overload *first = map_get_number(&registry->overloads, name);
    if (!first) {
        first = library_compile(registry->library, name);
        if (first)
            map_put_number(registry->arena, &registry->overloads, name, first);
    }
    guard_release(&guard);
    return first;
}

bool registry_has(Registry *registry, Symbol name) {
    return library_has(registry->library, name) || registry_find(registry, name);
}
