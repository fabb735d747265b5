/* What the evaluator asks of a call's Caller, and tells it. */
#pragma once

#include "evaluator/evaluator.h"

/* Before and after the function runs, if the call has a caller. The report holds the result. */
void meet_caller(Evaluator *evaluator, const Object *parameters);
Object report_to_caller(Evaluator *evaluator, Object result);

/* Of a float tensor that nothing else gives a dtype. */
DType default_dtype(const Evaluator *evaluator);
/* Fails if autocast is on, and may act on an operator that has this primitive on this dtype. */
void refuse_autocast(const Evaluator *evaluator, Symbol op, DType dtype);
/* Fails if this is a tensor of the caller's, who has left out its `.grad` and its flag. */
void require_grad_state(Object tensor);

extern const Native caller_natives[];
