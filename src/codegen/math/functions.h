/* The elementary functions, on a scalar or a vector of f32 or f64. */
#pragma once

#include "codegen/math/lane_math.h"

/* exponential.c */
Lane lane_exp(const LaneMath *math, Lane x);
Lane lane_expm1(const LaneMath *math, Lane x);
Lane lane_tanh(const LaneMath *math, Lane x);
Lane lane_erf(const LaneMath *math, Lane x);
Lane lane_erfc(const LaneMath *math, Lane x);
Lane lane_log(const LaneMath *math, Lane x);
Lane lane_log1p(const LaneMath *math, Lane x);
Lane lane_pow(const LaneMath *math, Lane x, Lane y);

/* periodic.c */
Lane lane_sin(const LaneMath *math, Lane x);
Lane lane_cos(const LaneMath *math, Lane x);
Lane lane_atan2(const LaneMath *math, Lane y, Lane x);
Lane lane_fmod(const LaneMath *math, Lane a, Lane b);
