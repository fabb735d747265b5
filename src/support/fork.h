/* Keeps the library usable in the child of a fork, which inherits every lock and all that it guards
 * but only one thread. A fork therefore waits until no other thread holds a lock. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "support/arena.h"

/* A fork by another thread waits from the first of these to the second. They nest. */
void fork_delay_begin(void);
void fork_delay_end(void);
/* For a thread that works while another waits for it: it takes that thread's depth of nesting. */
int fork_delay_depth(void);
void fork_delay_inherit(int inherited);

/* Every mutex of the library is taken through these, which delay forks. */
void mutex_lock(pthread_mutex_t *mutex);
void mutex_unlock(pthread_mutex_t *mutex);
/* guard_release unlocks it. */
void mutex_lock_guarded(Guard *guard, pthread_mutex_t *mutex);

/* A lock whose readers need not delay forks, as its writers must: a child gets it unlocked. It
 * lives as long as the arena. */
pthread_rwlock_t *rwlock_create(Arena *arena);

/* Never 0, and greater in a child than in its parent. */
unsigned fork_generation(void);

/* Waits until other threads have brought a count down to `most`. It gives up after half a minute,
 * since one of them may be in a host's callback that waits for this one. */
void wait_for_count(const atomic_int *count, int most);
