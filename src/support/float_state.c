/* fegetenv and fesetenv take longer than a small model's whole call, so this goes to the registers.
 * Changing a mode costs the most, and is done only where it differs from ours. */
#include "support/float_state.h"

#include <stddef.h>

static _Thread_local FloatScope *current_scope;

#if defined(__aarch64__)

static void write_control(uint64_t control) {
    __asm__ volatile("msr fpcr, %0" : : "r"(control) : "memory");
}

static void save_and_reset(FloatScope *scope) {
    __asm__ volatile("mrs %0, fpcr\n\tmrs %1, fpsr"
                     : "=r"(scope->host.control), "=r"(scope->host.status)
                     :
                     : "memory");
    if (scope->host.control)
        write_control(0);
}

static void restore(const FloatScope *scope) {
    __asm__ volatile("msr fpsr, %0" : : "r"(scope->host.status) : "memory");
    if (scope->host.control)
        write_control(scope->host.control);
}

#else

enum { FLAGS = 0x3f, SSE_DEFAULT = 0x1f80, X87_DEFAULT = 0x37f };

static void write_sse(uint32_t word) {
    __asm__ volatile("ldmxcsr %0" : : "m"(word) : "memory");
}

static void read_x87(FloatState *state) {
    __asm__ volatile("fnstcw %0\n\tfnstsw %1"
                     : "=m"(state->x87_control), "=a"(state->x87_status)
                     :
                     : "memory");
}

/* As a whole environment, since that alone can write the flags, and delivers no pending trap. */
static void write_x87(uint16_t control, uint16_t status) {
    uint32_t environment[7];
    __asm__ volatile("fnstenv %0" : "=m"(environment) : : "memory");
    environment[0] = control;
    environment[1] = status;
    __asm__ volatile("fldenv %0" : : "m"(environment) : "memory");
}

static void save_and_reset(FloatScope *scope) {
    FloatState *host = &scope->host;
    __asm__ volatile("stmxcsr %0" : "=m"(host->sse) : : "memory");
    if ((host->sse & ~FLAGS) != SSE_DEFAULT)
        write_sse(SSE_DEFAULT | (host->sse & FLAGS));
    if (!scope->is_wide)
        return;
    read_x87(host);
    if (host->x87_control != X87_DEFAULT)
        write_x87(X87_DEFAULT, 0);
}

static void restore(const FloatScope *scope) {
    const FloatState *host = &scope->host;
    write_sse(host->sse);
    if (!scope->is_wide)
        return;
    FloatState now;
    read_x87(&now);
    if (now.x87_control != host->x87_control || ((now.x87_status ^ host->x87_status) & FLAGS))
        write_x87(host->x87_control, host->x87_status);
}

#endif

void float_scope_enter(FloatScope *scope) {
    scope->outer = current_scope;
    scope->current = &current_scope;
    scope->is_wide = false;
    current_scope = scope;
    save_and_reset(scope);
}

void float_scope_leave(const FloatScope *scope) {
    restore(scope);
    *scope->current = scope->outer;
}

void float_scope_widen(void) {
    FloatScope *scope = current_scope;
    if (!scope || scope->is_wide)
        return;
    restore(scope);
    scope->is_wide = true;
    save_and_reset(scope);
}

FloatScope *float_scope_suspend(void) {
    FloatScope *scope = current_scope;
    if (scope)
        restore(scope);
    current_scope = NULL;
    return scope;
}

void float_scope_resume(FloatScope *scope) {
    if (scope)
        save_and_reset(scope);
    current_scope = scope;
}

void release_in_host_state(void (*release)(void *resource), void *resource) {
    FloatScope *scope = float_scope_suspend();
    release(resource);
    float_scope_resume(scope);
}
