#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/testing.h"
#include "runtime/threads/pool.h"

TestSuite(threads, .timeout = 60);

enum { MAX_TASKS = 100 };

static void count_call(void *counts, int64_t index) {
    ((int *)counts)[index]++;
}

/* Returns the pool if every task of every job ran exactly once, or else NULL. */
static void *run_jobs(void *pool) {
    for (int job = 0; job < 2000; job++) {
        int counts[MAX_TASKS] = {0};
        int count = job % MAX_TASKS;
        thread_pool_run(pool, count_call, counts, count);
        for (int i = 0; i < MAX_TASKS; i++)
            if (counts[i] != (i < count))
                return NULL;
    }
    return pool;
}

Test(threads, each_task_runs_once) {
    const int sizes[] = {1, 2, 5, 70};
    for (size_t i = 0; i < 4; i++) {
        Arena *arena = arena_create();
        cr_assert_not_null(run_jobs(thread_pool_create(arena, sizes[i])));
        arena_destroy(arena);
    }
}

Test(threads, many_callers_share_a_pool) {
    ThreadPool *pool = thread_pool_create(test_arena(), 3);
    pthread_t callers[4];
    for (size_t i = 0; i < 4; i++)
        pthread_create(&callers[i], NULL, run_jobs, pool);
    for (size_t i = 0; i < 4; i++) {
        void *result;
        pthread_join(callers[i], &result);
        cr_assert_not_null(result);
    }
}

/* Returns only if two tasks run at once. */
static void meet(void *arrived, int64_t index) {
    (void)index;
    atomic_fetch_add((atomic_int *)arrived, 1);
    while (atomic_load((atomic_int *)arrived) < 2)
        sched_yield();
}

static int arrivals_at_meeting(ThreadPool *pool) {
    atomic_int arrived = 0;
    thread_pool_run(pool, meet, &arrived, 2);
    return arrived;
}

Test(threads, workers_wake_from_sleep) {
    ThreadPool *pool = thread_pool_create(test_arena(), 2);
    for (int i = 0; i < 20; i++) {
        cr_assert_eq(arrivals_at_meeting(pool), 2);
        usleep(100 * i * i);
    }
}

/* Neither ThreadSanitizer nor QEMU can follow threads that start after a fork. */
#if !defined(SANITIZED) && !defined(EMULATED)
Test(threads, a_forked_child_gets_workers_of_its_own) {
    Arena *arena = arena_create();
    ThreadPool *pool = thread_pool_create(arena, 2);
    cr_assert_eq(arrivals_at_meeting(pool), 2);
    pid_t child = fork();
    int arrivals = arrivals_at_meeting(pool);
    arena_destroy(arena);
    if (!child)
        _exit(arrivals);
    int status;
    waitpid(child, &status, 0);
    cr_assert(WIFEXITED(status) && WEXITSTATUS(status) == 2);
}
#endif

Test(threads, the_cpu_count_follows_affinity) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    cr_assert_eq(sched_setaffinity(0, sizeof one, &one), 0);
    cr_assert_eq(available_cpu_count(), 1);
}
