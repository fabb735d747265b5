/* fegetenv and fesetenv take longer than a small model's whole call. Reading a register is cheap
 * and writing one is not, so each is written only if it is wrong. */
#include "support/float_state.h"

#include <stddef.h>

static _Thread_local FloatScope *current_scope;

#if defined(__aarch64__)

static FloatState read_state(void) {
    FloatState state;
    __asm__ volatile("mrs %0, fpcr\n\tmrs %1, fpsr"
                     : "=r"(state.control), "=r"(state.status)
                     :
                     : "memory");
    return state;
}

static void write_control(uint64_t control) {
    __asm__ volatile("msr fpcr, %0" : : "r"(control) : "memory");
}

static void save_and_reset(FloatState *host) {
    *host = read_state();
    if (host->control)
        write_control(0);
}

static void restore(const FloatState *host) {
    FloatState now = read_state();
    if (now.control != host->control)
        write_control(host->control);
    if (now.status != host->status)
        __asm__ volatile("msr fpsr, %0" : : "r"(host->status) : "memory");
}

#else

enum { FLAGS = 0x3f, SSE_DEFAULT = 0x1f80, X87_DEFAULT = 0x37f };

static void read_state(FloatState *state) {
    __asm__ volatile("stmxcsr %0\n\tfnstcw %1\n\tfnstsw %2"
                     : "=m"(state->sse), "=m"(state->x87_control), "=a"(state->x87_status)
                     :
                     : "memory");
}

static void write_sse(uint32_t word) {
    __asm__ volatile("ldmxcsr %0" : : "m"(word) : "memory");
}

static void write_x87_control(uint16_t control) {
    __asm__ volatile("fldcw %0" : : "m"(control) : "memory");
}

/* The status can be written only as a part of the whole environment. */
static void write_x87(uint16_t control, uint16_t status) {
    uint32_t environment[7];
    __asm__ volatile("fnstenv %0" : "=m"(environment) : : "memory");
    environment[0] = control;
    environment[1] = status;
    __asm__ volatile("fldenv %0" : : "m"(environment) : "memory");
}

static void save_and_reset(FloatState *host) {
    read_state(host);
    if ((host->sse & ~FLAGS) != SSE_DEFAULT)
        write_sse(SSE_DEFAULT | (host->sse & FLAGS));
    /* A flag whose trap is on is a pending exception, which fldcw would deliver. */
    if (host->x87_status & ~host->x87_control & FLAGS)
        write_x87(X87_DEFAULT, 0);
    else if (host->x87_control != X87_DEFAULT)
        write_x87_control(X87_DEFAULT);
}

static void restore(const FloatState *host) {
    FloatState now;
    read_state(&now);
    if (now.sse != host->sse)
        write_sse(host->sse);
    if ((now.x87_status ^ host->x87_status) & FLAGS)
        write_x87(host->x87_control, host->x87_status);
    else if (now.x87_control != host->x87_control)
        write_x87_control(host->x87_control);
}

#endif

void float_scope_enter(FloatScope *scope) {
    scope->outer = current_scope;
    current_scope = scope;
    save_and_reset(&scope->host);
}

void float_scope_leave(const FloatScope *scope) {
    restore(&scope->host);
    current_scope = scope->outer;
}

FloatScope *float_scope_suspend(void) {
    FloatScope *scope = current_scope;
    if (scope)
        restore(&scope->host);
    current_scope = NULL;
    return scope;
}

void float_scope_resume(FloatScope *scope) {
    if (scope)
        save_and_reset(&scope->host);
    current_scope = scope;
}

void release_in_host_state(void (*release)(void *resource), void *resource) {
    FloatScope *scope = float_scope_suspend();
    release(resource);
    float_scope_resume(scope);
}
