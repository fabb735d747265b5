/* Random streams. A stream is one number, which each draw advances by a fixed step. The key of a
 * draw is a hash of it. */
#pragma once

#include "evaluator/evaluator.h"

/* A stream as a list: how many keys it has given, and the seed that a script has set, or None. */
Object make_stream(Evaluator *evaluator);
bool is_generator(Object object);
RandomUse random_use(Evaluator *evaluator);
/* Calls the operator with the stream of the torch.Generator among its keywords, if there is one. */
bool try_with_generator(Evaluator *evaluator, Symbol op, const Arguments *arguments,
                        Object *result);

extern const Native random_natives[];
