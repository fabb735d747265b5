/* A real line of 2h elements is transformed as h complex ones. These steps convert a block between
 * the spectrum of that half transform and the spectrum of the real line. */
#pragma once

#include "codegen/fourier/butterflies.h"
#include "codegen/kernel/kernel.h"
#include "optimize/tiling/fft_plan.h"

/* After the passes, if the input is real. */
void untangle_spectrum(Kernel *kernel, const FftPlan *plan, const LineBlock *block,
                       RootTable roots);
/* Before the passes, if the result is real. The block holds `count` frequencies. */
void tangle_spectrum(Kernel *kernel, const FftPlan *plan, const LineBlock *block, RootTable roots,
                     Size count);
