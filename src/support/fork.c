#include "support/fork.h"

#include "support/clock.h"

enum { POLL_NANOSECONDS = 200000, LONGEST_WAIT_SECONDS = 30 };

typedef struct SharedLock {
    pthread_rwlock_t lock;
    struct SharedLock *next;
    struct SharedLock **link; /* that points to this one */
} SharedLock;

static atomic_int delaying_threads;
static atomic_int waiting_forks;
static atomic_uint generation = 1;
static _Thread_local int depth;

static SharedLock *shared_locks;
static pthread_mutex_t shared_locks_mutex = PTHREAD_MUTEX_INITIALIZER;

static void sleep_briefly(void) {
    nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
}

/* It polls, and so takes no lock that a signal handler's own thread might hold. */
void wait_for_count(const atomic_int *count, int most) {
    int64_t deadline = clock_nanoseconds() + LONGEST_WAIT_SECONDS * INT64_C(1000000000);
    while (*count > most && clock_nanoseconds() < deadline)
        sleep_briefly();
}

static void before_fork(void) {
    waiting_forks++;
    wait_for_count(&delaying_threads, depth > 0);
}

static void after_fork_in_parent(void) {
    waiting_forks--;
}

static void after_fork_in_child(void) {
    waiting_forks = 0;
    delaying_threads = depth > 0;
    generation++;
    for (SharedLock *each = shared_locks; each; each = each->next)
        pthread_rwlock_init(&each->lock, NULL);
}

static void register_handlers(void) {
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* On first use and not on loading: the latest handler runs first, and ours must run before that of
 * a host's allocator has locked it. */
static void watch_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_handlers);
}

void fork_delay_begin(void) {
    if (depth++)
        return;
    watch_forks();
    for (delaying_threads++; waiting_forks; delaying_threads++) {
        delaying_threads--;
        while (waiting_forks)
            sleep_briefly();
    }
}

void fork_delay_end(void) {
    if (!--depth)
        delaying_threads--;
}

int fork_delay_depth(void) {
    return depth;
}

void fork_delay_inherit(int inherited) {
    depth = inherited;
}

void mutex_lock(pthread_mutex_t *mutex) {
    fork_delay_begin();
    pthread_mutex_lock(mutex);
}

void mutex_unlock(pthread_mutex_t *mutex) {
    pthread_mutex_unlock(mutex);
    fork_delay_end();
}

static void release_mutex(void *mutex) {
    mutex_unlock(mutex);
}

void mutex_lock_guarded(Guard *guard, pthread_mutex_t *mutex) {
    mutex_lock(mutex);
    guard_push(guard, release_mutex, mutex);
}

static void forget_lock(void *resource) {
    const SharedLock *shared = resource;
    mutex_lock(&shared_locks_mutex);
    *shared->link = shared->next;
    if (shared->next)
        shared->next->link = shared->link;
    mutex_unlock(&shared_locks_mutex);
}

pthread_rwlock_t *rwlock_create(Arena *arena) {
    SharedLock *shared = NEW(arena, SharedLock);
    pthread_rwlock_init(&shared->lock, NULL);
    mutex_lock(&shared_locks_mutex);
    shared->link = &shared_locks;
    shared->next = shared_locks;
    if (shared->next)
        shared->next->link = &shared->next;
    shared_locks = shared;
    mutex_unlock(&shared_locks_mutex);
    arena_defer(arena, forget_lock, shared);
    return &shared->lock;
}

unsigned fork_generation(void) {
    watch_forks();
    return generation;
}
