/* A pool runs one job at a time. Each thread has the same share of every job, so a task finds in
 * its cache what the task with that index wrote before. The caller takes any share that is still
 * unclaimed when it has done its own, so a job never waits for a thread that is asleep or has lost
 * its CPU. A second caller simply runs all its own tasks.
 *
 * Workers spin through the gaps between the kernels of a model, then sleep on a futex. */
#include "runtime/threads/pool.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/threads/cgroup.h"
#include "runtime/threads/load_balance.h"
#include "support/clock.h"
#include "support/fork.h"
#include "support/memory.h"

enum {
    MAX_THREADS = 256,
    WORD_BITS = 64,
    CLAIM_WORDS = MAX_THREADS / WORD_BITS,
    SPINS_BETWEEN_YIELDS = 256,
    SPIN_NANOSECONDS = 500000,
};

typedef void (*Task)(void *argument, int64_t index);

typedef struct {
    ThreadPool *pool;
    int index;
    pthread_t thread;
} Worker;

struct ThreadPool {
    /* What a job passes between threads shares a cache line. A job has up to one share a thread:
     * share s is the tasks s, s + share_count, and so on. */
    _Alignas(MEMORY_ALIGNMENT) atomic_uint_least64_t unclaimed[CLAIM_WORDS]; /* a bit a share */
    Task task;
    void *argument;
    int64_t count;
    int16_t share_count;
    atomic_short latest; /* the share that was finished last */
    atomic_int unfinished;

    _Alignas(MEMORY_ALIGNMENT) atomic_uint owner; /* 0 while there is no job */
    int thread_count;
    int started;         /* workers */
    unsigned generation; /* of the process in which they started */
    LoadBalance balance; /* of no threads, if there are too many */

    _Alignas(MEMORY_ALIGNMENT) atomic_int sleepers;
    atomic_uint wake_count; /* the futex */
    atomic_bool is_stopping;
    Worker workers[];
};

int available_cpu_count(void) {
    cpu_set_t set;
    int count = sched_getaffinity(0, sizeof set, &set) ? (int)sysconf(_SC_NPROCESSORS_ONLN)
                                                       : CPU_COUNT(&set);
    int quota = cgroup_cpu_quota("");
    count = quota < count ? quota : count;
    return count > 1 ? count : 1;
}

static void relax(void) {
#if defined(__aarch64__)
    __asm__ volatile("yield");
#else
    __builtin_ia32_pause();
#endif
}

static void run_share(const ThreadPool *pool, int share) {
    Task task = pool->task;
    void *argument = pool->argument;
    for (int64_t i = share, count = pool->count, step = pool->share_count; i < count; i += step)
        task(argument, i);
}

/* The job stays as it is until a claimed share is finished, so it is read only after the claim. */
static void try_share(ThreadPool *pool, int share) {
    uint64_t bit = UINT64_C(1) << (share % WORD_BITS);
    if (!(atomic_fetch_and(&pool->unclaimed[share / WORD_BITS], ~bit) & bit))
        return;
    run_share(pool, share);
    atomic_store_explicit(&pool->latest, (short)share, memory_order_relaxed);
    atomic_fetch_sub_explicit(&pool->unfinished, 1, memory_order_release);
}

/* Returns whether any was left. */
static bool try_other_shares(ThreadPool *pool) {
    bool found = false;
    for (int i = 0; i < CLAIM_WORDS; i++)
        for (uint64_t bits; (bits = atomic_load(&pool->unclaimed[i])); found = true)
            try_share(pool, i * WORD_BITS + WORD_BITS - 1 - __builtin_clzll(bits));
    return found;
}

static bool has_share(ThreadPool *pool, int share) {
    return pool->unclaimed[share / WORD_BITS] >> (share % WORD_BITS) & 1;
}

/* Returns false once the pool is stopping. */
static bool wait_for_share(ThreadPool *pool, int share) {
    int64_t deadline = 0;
    while (!pool->is_stopping) {
        for (int i = 0; i < SPINS_BETWEEN_YIELDS; i++) {
            if (has_share(pool, share))
                return true;
            relax();
        }
        deadline = deadline ? deadline : clock_nanoseconds() + SPIN_NANOSECONDS;
        if (clock_nanoseconds() < deadline) {
            sched_yield();
            continue;
        }
        unsigned seen = pool->wake_count;
        pool->sleepers++;
        if (!has_share(pool, share) && !pool->is_stopping)
            syscall(SYS_futex, &pool->wake_count, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
        deadline = 0;
    }
    return false;
}

static void *work(void *argument) {
    const Worker *worker = argument;
    ThreadPool *pool = worker->pool;
    while (wait_for_share(pool, worker->index))
        try_share(pool, worker->index);
    return NULL;
}

static void wake_workers(ThreadPool *pool) {
    pool->sleepers = 0;
    pool->wake_count++;
    syscall(SYS_futex, &pool->wake_count, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

/* Workers take none of the host's signals, and inherit the library's floating-point state. If some
 * cannot start, the caller does their shares. */
static void start_workers(ThreadPool *pool) {
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    for (pool->started = 0; pool->started < pool->thread_count - 1; pool->started++) {
        Worker *worker = &pool->workers[pool->started];
        *worker = (Worker){.pool = pool, .index = pool->started + 1};
        if (pthread_create(&worker->thread, NULL, work, worker))
            break;
        pthread_setname_np(worker->thread, "irjit");
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static void destroy_pool(void *resource) {
    ThreadPool *pool = resource;
    pool->is_stopping = true;
    wake_workers(pool);
    for (int i = 0; pool->generation == fork_generation() && i < pool->started; i++)
        pthread_join(pool->workers[i].thread, NULL);
    memory_free(pool);
}

ThreadPool *thread_pool_create(Arena *arena, int thread_count) {
    thread_count = thread_count < 1 ? 1 : thread_count > MAX_THREADS ? MAX_THREADS : thread_count;
    ThreadPool *pool = memory_allocate_zeroed(sizeof(ThreadPool) + thread_count * sizeof(Worker));
    pool->thread_count = thread_count;
    load_balance_start(&pool->balance, thread_count <= MAX_BALANCED_TASKS ? thread_count : 0);
    arena_defer(arena, destroy_pool, pool);
    return pool;
}

/* `owner` is the generation of the process whose thread has the pool, so a child is not locked out
 * by a thread that it did not inherit. */
static bool acquire(ThreadPool *pool) {
    unsigned process = fork_generation();
    if (atomic_exchange_explicit(&pool->owner, process, memory_order_acquire) == process)
        return false;
    if (pool->generation != process) {
        pool->generation = process;
        for (size_t i = 0; i < CLAIM_WORDS; i++)
            pool->unclaimed[i] = 0;
        start_workers(pool);
    }
    return true;
}

static void release(ThreadPool *pool) {
    atomic_store_explicit(&pool->owner, 0, memory_order_release);
}

/* Offers every share but the first, which is the caller's. Returns whether all workers are awake.
 */
static bool publish(ThreadPool *pool, int share_count) {
    pool->share_count = (int16_t)share_count;
    atomic_store_explicit(&pool->unfinished, share_count - 1, memory_order_relaxed);
    for (int first = 0; first < share_count; first += WORD_BITS) {
        int rest = share_count - first;
        uint64_t bits = rest >= WORD_BITS ? UINT64_MAX : (UINT64_C(1) << rest) - 1;
        pool->unclaimed[first / WORD_BITS] = first ? bits : bits - 1;
    }
    bool are_awake = !pool->sleepers;
    if (!are_awake)
        wake_workers(pool);
    return are_awake;
}

/* Returns the share that was finished last. */
static int wait_for_workers(ThreadPool *pool) {
    int spins = 0;
    while (atomic_load_explicit(&pool->unfinished, memory_order_acquire)) {
        spins = spins % SPINS_BETWEEN_YIELDS + 1;
        if (spins < SPINS_BETWEEN_YIELDS)
            relax();
        else
            sched_yield();
    }
    return spins ? atomic_load_explicit(&pool->latest, memory_order_relaxed) : 0;
}

void thread_pool_run(void *context, Task task, void *argument, int64_t count) {
    ThreadPool *pool = context;
    if (count < 2 || pool->thread_count < 2 || !acquire(pool)) {
        for (int64_t i = 0; i < count; i++)
            task(argument, i);
        return;
    }
    int share_count = count < pool->thread_count ? (int)count : pool->thread_count;
    pool->task = task;
    pool->argument = argument;
    pool->count = count;
    bool were_awake = publish(pool, share_count);
    int64_t start = clock_nanoseconds();
    for (int64_t i = 0; i < count; i += share_count)
        task(argument, i);
    int64_t length = clock_nanoseconds() - start;
    /* A job shows which thread is slow only if each ran its own share and none had to be woken,
     * unless the job is so long that waking does not matter. */
    bool is_measurable = !try_other_shares(pool) && count == pool->balance.thread_count &&
                         (were_awake || length > SPIN_NANOSECONDS);
    int last = wait_for_workers(pool);
    if (is_measurable)
        load_balance_note(&pool->balance, last, length);
    release(pool);
}

/* Weights change only between runs, so that each change is judged by jobs that have it. */
void thread_pool_partition(void *context, int64_t *partition) {
    ThreadPool *pool = context;
    if (load_balance_is_due(&pool->balance) && acquire(pool)) {
        load_balance_adjust(&pool->balance);
        release(pool);
    }
    load_balance_partition(&pool->balance, partition);
}
