/* The floating-point state of a thread: its traps, rounding, flushing and sticky flags.
 *
 * The library computes in IEEE 754's default state, whatever the host's is. It enters that state at
 * each public function and each task on a host's thread, and gives the host's back when it returns
 * and around each of the host's callbacks. codegen/aot/float_state.c does the same for objects. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
#if defined(__aarch64__)
    uint64_t control;
    uint64_t status;
#else
    uint32_t sse;
    uint16_t x87_control;
    uint16_t x87_status;
#endif
} FloatState;

/* One entry into the library. It lives on the stack, and no failure may unwind past it. */
typedef struct FloatScope {
    struct FloatScope *outer;
    struct FloatScope **current; /* its thread's, as in a Guard */
    FloatState host;
    bool is_wide;
} FloatScope;

void float_scope_enter(FloatScope *scope);
void float_scope_leave(const FloatScope *scope);

/* On x86-64 a scope covers only the vector unit, which is all that a compiled call uses. This makes
 * the current one cover the x87 unit too: the C library reads and prints numbers by its rounding
 * mode, and LLVM clears its flags. */
void float_scope_widen(void);

/* These go around a call of the host's code, and do nothing outside a scope. What that code does to
 * the state is the host's doing, and lasts. */
FloatScope *float_scope_suspend(void);
void float_scope_resume(FloatScope *scope);

/* Calls a host's function that releases something. */
void release_in_host_state(void (*release)(void *resource), void *resource);
