/* Runs code for AVX-512, VNNI and BF16 on a CPU that has only AVX2. */
#pragma once

#include <stdbool.h>

/* Whether this machine can. If so, a program that is linked with this file may compile for any
 * x86 CPU, and run the result. */
bool can_emulate_wide_cpus(void);
