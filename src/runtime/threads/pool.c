/* A pool runs one job at a time. Each thread has the same share of every job, so a task finds in
 * its cache what the task with that index wrote before. The caller takes any share that is still
 * unclaimed when it has done its own, so a job never waits for a thread that is asleep or has lost
 * its CPU. A second caller simply runs all its own tasks.
 *
 * Moving a cache line between cores can take 250 ns, and a short job is mostly such moves. So each
 * line has one usual writer, and the caller goes on without waiting for its stores to arrive.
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
    SPINS_BEFORE_STEALING = 64,
    SPINS_BETWEEN_YIELDS = 256,
    SPIN_NANOSECONDS = 500000,
};

typedef void (*Task)(void *argument, int64_t index);

/* A job's serial number times MAX_THREADS, plus its last share. Later jobs have higher tickets. */
typedef uint64_t Ticket;

/* The worker at index i has share i + 1. */
typedef struct {
    _Alignas(MEMORY_ALIGNMENT) _Atomic Ticket claimed;
    ThreadPool *pool;
    int share;
    Ticket first_seen;
    pthread_t thread;
    _Alignas(MEMORY_ALIGNMENT) _Atomic Ticket finished;
} Worker;

struct ThreadPool {
    /* A job has up to one share a thread: share s is the tasks s, s + share_count, and so on. */
    _Alignas(MEMORY_ALIGNMENT) _Atomic Ticket ticket;
    Task task;
    void *argument;
    int64_t count;

    _Alignas(MEMORY_ALIGNMENT) atomic_uint owner; /* 0 while there is no job */
    Ticket issued;                                /* `ticket`, in the caller's own cache */
    bool has_absentees;                           /* the last job had a share left over */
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

static int share_count_of(Ticket ticket) {
    return (int)(ticket % MAX_THREADS) + 1;
}

/* The job stays as it is until a claimed share is finished, so it is read only after the claim. */
static bool try_share(ThreadPool *pool, Ticket ticket, int share) {
    Worker *worker = &pool->workers[share - 1];
    Ticket last = atomic_load_explicit(&worker->claimed, memory_order_relaxed);
    if (last >= ticket || !atomic_compare_exchange_strong(&worker->claimed, &last, ticket))
        return false;
    Task task = pool->task;
    void *argument = pool->argument;
    for (int64_t i = share, count = pool->count; i < count; i += share_count_of(ticket))
        task(argument, i);
    atomic_store_explicit(&worker->finished, ticket, memory_order_release);
    return true;
}

/* Returns false once the pool is stopping. A worker counts as asleep for one round of spins before
 * it is, in which a ticket that is still on its way arrives. */
static bool wait_for_share(ThreadPool *pool, int share, Ticket *seen) {
    int64_t deadline = 0;
    bool is_drowsy = false;
    unsigned wake_count = 0;
    while (!pool->is_stopping) {
        for (int i = 0; i < SPINS_BETWEEN_YIELDS; i++) {
            Ticket ticket = atomic_load_explicit(&pool->ticket, memory_order_acquire);
            if (ticket != *seen && share < share_count_of(ticket)) {
                *seen = ticket;
                return true;
            }
            relax();
        }
        deadline = deadline ? deadline : clock_nanoseconds() + SPIN_NANOSECONDS;
        if (is_drowsy) {
            syscall(SYS_futex, &pool->wake_count, FUTEX_WAIT_PRIVATE, wake_count, NULL, NULL, 0);
            is_drowsy = false;
            deadline = 0;
        } else if (clock_nanoseconds() < deadline) {
            sched_yield();
        } else {
            wake_count = pool->wake_count;
            pool->sleepers++;
            is_drowsy = true;
        }
    }
    return false;
}

static void *work(void *argument) {
    Worker *worker = argument;
    ThreadPool *pool = worker->pool;
    for (Ticket ticket = worker->first_seen; wait_for_share(pool, worker->share, &ticket);) {
        try_share(pool, ticket, worker->share);
        /* Takes the line back, if the caller has looked at it. */
        atomic_fetch_add_explicit(&worker->claimed, 0, memory_order_relaxed);
    }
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
        *worker = (Worker){.pool = pool, .share = pool->started + 1, .first_seen = pool->ticket};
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
        start_workers(pool);
    }
    return true;
}

static void release(ThreadPool *pool) {
    atomic_store_explicit(&pool->owner, 0, memory_order_release);
}

/* Offers every share but the first, which is the caller's. Returns whether all workers are awake.
 * One that misses the offer all the same loses its share, and is woken for the next job. */
static bool publish(ThreadPool *pool, int share_count) {
    pool->issued = (pool->issued / MAX_THREADS + 1) * MAX_THREADS + share_count - 1;
    atomic_store_explicit(&pool->ticket, pool->issued, memory_order_release);
    bool are_awake = !pool->sleepers;
    if (!are_awake)
        wake_workers(pool);
    return are_awake;
}

/* Returns whether any was left. */
static bool steal_shares(ThreadPool *pool) {
    bool found = false;
    for (int share = share_count_of(pool->issued) - 1; share > 0; share--)
        found |= try_share(pool, pool->issued, share);
    return found;
}

/* Returns the share that was finished last. Looking for unclaimed shares is slow, so it waits a
 * moment unless some are likely. */
static int finish_job(ThreadPool *pool, bool were_awake) {
    int share_count = share_count_of(pool->issued);
    uint64_t patience = were_awake && !pool->has_absentees ? SPINS_BEFORE_STEALING : 0;
    pool->has_absentees = false;
    for (int share = 2; share < share_count; share++)
        __builtin_prefetch(&pool->workers[share - 1].finished);
    int last = 0;
    uint64_t spins = 0;
    for (int share = 1; share < share_count; share++) {
        const Worker *worker = &pool->workers[share - 1];
        while (atomic_load_explicit(&worker->finished, memory_order_acquire) != pool->issued) {
            last = share;
            if (spins++ == patience)
                pool->has_absentees = steal_shares(pool);
            else if (spins % SPINS_BETWEEN_YIELDS)
                relax();
            else
                sched_yield();
        }
    }
    return last;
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
    int last = finish_job(pool, were_awake);
    /* A job shows which thread is slow only if each ran its own share and none had to be woken,
     * unless the job is so long that waking does not matter. */
    bool is_measurable = !pool->has_absentees && count == pool->balance.thread_count &&
                         (were_awake || length > SPIN_NANOSECONDS);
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
