/* Readers, the evaluator and LLVM recurse as deeply as the stated limits allow, which is more than
 * the stack of an audio thread or a coroutine holds. */
#pragma once

/* Runs `body`, which may fail. If this stack has too little room left, it runs on a new thread
 * while this one waits. Such work holds locks across system calls, so pthread_cancel waits for it.
 */
void with_ample_stack(void (*body)(void *context), void *context);
