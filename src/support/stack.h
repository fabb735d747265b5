/* Readers, the evaluator and LLVM recurse as deeply as the stated limits allow, which is more than
 * the stack of an audio thread or a coroutine holds. */
#pragma once

enum { NEW_STACK_BYTES = 16 << 20 };

/* Runs `body`, which may fail. If this stack has too little room left, it runs on a new thread
 * while this one waits. Such work holds locks across system calls, so pthread_cancel waits for it.
 */
void with_ample_stack(void (*body)(void *context), void *context);

/* Within such work: runs `body` on this thread, and at the same time on up to `count - 1` new ones,
 * as many as can be started. It must not fail or take locks. The new threads do not use the host's
 * allocator. */
void run_side_by_side(void (*body)(void *context), void *context, int count);
