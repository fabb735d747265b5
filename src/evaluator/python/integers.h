/* Python's ints have no limit. A script's are exact up to 128 bits where they are constants, and up
 * to 64 where they come at run time. Past that is an error, unless only low bits are used. */
#pragma once

#include "evaluator/evaluator.h"

/* A constant that 64 bits do not hold. */
bool is_wide_int(Object object);
const char *wide_int_text(Evaluator *evaluator, Object wide);
/* Returns false if arithmetic on 64 bits is exact for these operands, or has been checked to be. It
 * may replace operands by ones that such arithmetic takes. */
bool try_exact_arithmetic(Evaluator *evaluator, Symbol op, Object *operands, size_t count,
                          Object *result);
