/* The strides that eager PyTorch gives the new tensors that an operator returns. They do not follow
 * from how the library computes those, so they are set when a script's call of it ends. */
#pragma once

#include "evaluator/evaluator.h"

typedef Object Invoker(Evaluator *evaluator, const Overload *overload, Object *parameters);

Object invoke_with_strides(Evaluator *evaluator, const Overload *overload, Object *parameters,
                           Invoker *invoke_plainly);
/* Whether PyTorch's suggest_memory_format would say so. */
bool is_channels_last(Evaluator *evaluator, Object tensor);
/* Gives a new storage the order of another tensor's axes in memory. */
void preserve_strides(Evaluator *evaluator, Storage *storage, Object model);
/* Gives a new storage the strides that a caller's tensor has. */
void take_argument_strides(Evaluator *evaluator, Storage *storage, const Datum *argument);
