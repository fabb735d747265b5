/* A floating-point state as far from the default as a host can make it. It needs only libm. */
#pragma once

#include <fenv.h>
#include <stdint.h>

/* Turns on these traps, flushes subnormal numbers to zero, and rounds upwards. */
static inline void upset_float_state(int traps) {
    feclearexcept(FE_ALL_EXCEPT);
    fesetround(FE_UPWARD);
    feenableexcept(traps);
#if defined(__aarch64__)
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    __asm__ volatile("msr fpcr, %0" : : "r"(control | 1 << 24));
#else
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#endif
}

/* Every mode and every flag. */
static inline uint64_t read_float_state(void) {
    fenv_t state;
    fegetenv(&state);
#if defined(__aarch64__)
    return (uint64_t)state.__fpcr << 32 | state.__fpsr;
#else
    return (uint64_t)state.__mxcsr << 32 | (uint64_t)state.__control_word << 16 |
           (state.__status_word & 0x3f);
#endif
}
