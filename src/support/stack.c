#include "support/stack.h"

#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "support/error.h"
#include "support/float_state.h"
#include "support/fork.h"
#include "support/memory.h"

enum { AMPLE_BYTES = 4 << 20, SLACK_BYTES = 1 << 16 };

/* 0 on a stack that is not the thread's own. */
static size_t room_left(void) {
    static _Thread_local void *lowest;
    static _Thread_local size_t size;
    pthread_attr_t attributes;
    if (!size && !pthread_getattr_np(pthread_self(), &attributes)) {
        pthread_attr_getstack(&attributes, &lowest, &size);
        pthread_attr_destroy(&attributes);
    }
    size_t room = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)lowest;
    return room < size ? room : 0;
}

/* The first thread's stack is mapped as it grows, and under a limit on address space that may fail
 * with SIGSEGV. If the kernel is the first to write to the far end, the failure is an error. */
static void reserve_stack(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) || limit.rlim_cur == RLIM_INFINITY)
        return;
    uintptr_t far_end = (uintptr_t)__builtin_frame_address(0) - AMPLE_BYTES + SLACK_BYTES;
    if (syscall(SYS_clock_gettime, CLOCK_MONOTONIC, far_end))
        fail_out_of_memory();
}

typedef struct {
    void (*body)(void *context);
    void *context;
    const Allocator *allocator;
    int fork_delay_depth;
    FloatScope *scope;
} Task;

static void *run_task(void *argument) {
    const Task *task = argument;
    memory_use(task->allocator);
    fork_delay_inherit(task->fork_delay_depth);
    float_scope_resume(task->scope);
    return attempt(task->body, task->context);
}

/* The thread takes none of the host's signals. */
static bool start_thread(pthread_t *thread, void *(*run)(void *task), Task *task) {
    pthread_attr_t attributes;
    sigset_t all;
    sigfillset(&all);
    if (pthread_attr_init(&attributes))
        return false;
    bool has_started = !pthread_attr_setstacksize(&attributes, NEW_STACK_BYTES) &&
                       !pthread_attr_setsigmask_np(&attributes, &all) &&
                       !pthread_create(thread, &attributes, run, task);
    pthread_attr_destroy(&attributes);
    return has_started;
}

static void run_on_new_thread(void (*body)(void *context), void *context) {
    Task task = {body, context, memory_use(NULL), fork_delay_depth(), NULL};
    memory_use(task.allocator);
    pthread_t thread;
    /* The new thread inherits the host's floating-point state, and takes over the scope. */
    task.scope = float_scope_suspend();
    bool has_started = start_thread(&thread, run_task, &task);
    void *error = NULL;
    if (has_started)
        pthread_join(thread, &error);
    float_scope_resume(task.scope);
    if (!has_started)
        fail(ERROR_MEMORY, "this thread's stack is small, and no other thread can be started");
    if (error)
        fail_with(error);
}

static void *run_body(void *argument) {
    const Task *task = argument;
    task->body(task->context);
    return NULL;
}

/* The new threads inherit the library's floating-point state. */
void run_side_by_side(void (*body)(void *context), void *context, int count) {
    Task task = {.body = body, .context = context};
    pthread_t thread;
    if (count < 2 || !start_thread(&thread, run_body, &task)) {
        body(context);
        return;
    }
    run_side_by_side(body, context, count - 1);
    pthread_join(thread, NULL);
}

static void restore_cancellation(void *state) {
    pthread_setcancelstate(*(int *)state, NULL);
}

void with_ample_stack(void (*body)(void *context), void *context) {
    float_scope_widen();
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    Guard guard;
    guard_push(&guard, restore_cancellation, &state);
    if (room_left() >= AMPLE_BYTES) {
        reserve_stack();
        body(context);
    } else {
        run_on_new_thread(body, context);
    }
    guard_release(&guard);
}
