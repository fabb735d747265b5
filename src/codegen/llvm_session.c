#include "codegen/llvm_session.h"

#include <llvm-c/Target.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/fork.h"
#include "support/memory.h"
#include "support/stack.h"

/* What the C library maps to give a thread other than the first a new heap. Without one, each small
 * block would take a page. */
enum { THREAD_HEAP_BYTES = 128 << 20 };

static atomic_int open_sessions;
static atomic_bool is_exiting;
static atomic_size_t promised_bytes;
static _Thread_local int depth;
static _Thread_local size_t own_promised_bytes;

/* How C++ registers the destructors of static and of thread-local objects. */
int add_thread_exit_handler(void (*handler)(void *argument), void *argument,
                            void *library) __asm__("__cxa_thread_atexit_impl");
int skip_exit_handler(void) __asm__("__wrap___cxa_atexit");
int skip_thread_exit_handler(void) __asm__("__wrap___cxa_thread_atexit_impl");

/* A binary that holds its own LLVM is linked so that these take the place of both. Nothing of
 * LLVM's is then destroyed, and `exit` need not wait. */
int skip_exit_handler(void) {
    return 0;
}

int skip_thread_exit_handler(void) {
    return 0;
}

static void close_sessions(void) {
    is_exiting = true;
    wait_for_count(&open_sessions, depth > 0);
}

static void close_sessions_with_thread(void *unused) {
    (void)unused;
    close_sessions();
}

static bool is_first_thread(void) {
    return gettid() == getpid();
}

/* A shared LLVM creates some tables on first use, and their destructors would run before any
 * handler that we have registered by then. But `exit` first destroys its own thread's objects. */
__attribute__((constructor)) static void watch_first_thread(void) {
    if (is_first_thread())
        add_thread_exit_handler(close_sessions_with_thread, NULL, &open_sessions);
}

/* For an `exit` on another thread. Registering again after 1, 2, 4.. sessions keeps us ahead of the
 * tables that these have created. */
static void watch_exit(void) {
    static atomic_size_t calls;
    size_t count = calls++;
    if (!(count & (count - 1)))
        atexit(close_sessions);
}

#define REGISTER_BACK_END(name)                                                                    \
    (LLVMInitialize##name##TargetInfo(), LLVMInitialize##name##Target(),                           \
     LLVMInitialize##name##TargetMC(), LLVMInitialize##name##AsmPrinter(),                         \
     LLVMInitialize##name##AsmParser())

static void register_targets(void) {
    REGISTER_BACK_END(X86);
    REGISTER_BACK_END(AArch64);
    REGISTER_BACK_END(ARM);
    REGISTER_BACK_END(WebAssembly);
    watch_exit();
}

static size_t promise(size_t bytes) {
    size_t change = bytes - own_promised_bytes;
    own_promised_bytes = bytes;
    return promised_bytes += change;
}

static void end_session(void *unused) {
    (void)unused;
    if (--depth)
        return;
    promise(0);
    if (!is_exiting)
        watch_exit();
    open_sessions--;
    fork_delay_end();
}

bool llvm_session_try(Guard *guard) {
    if (!depth++) {
        fork_delay_begin();
        open_sessions++;
        if (is_exiting) {
            end_session(NULL);
            return false;
        }
    }
    guard_push(guard, end_session, NULL);
    return true;
}

void llvm_session_hold(Arena *arena) {
    Guard guard;
    if (!llvm_session_try(&guard))
        fail(ERROR_CANCELLED, "the process is exiting");
    guard_dismiss(&guard);
    arena_defer(arena, end_session, NULL);
}

void llvm_require_room(size_t bytes) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    memory_require_room(promise(bytes + (is_first_thread() ? 0 : THREAD_HEAP_BYTES)));
    pthread_once(&once, register_targets);
}

int llvm_require_room_for_threads(size_t bytes, int wanted) {
    for (int count = wanted; count > 1; count /= 2)
        if (memory_has_room(promise(count * (bytes + THREAD_HEAP_BYTES + NEW_STACK_BYTES))))
            return count;
    llvm_require_room(bytes);
    return 1;
}
