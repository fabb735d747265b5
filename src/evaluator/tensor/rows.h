/* What rows.c offers for lists of numbers, which may mix ints and floats. */
#pragma once

#include "evaluator/evaluator.h"

const Type *mixed_row_type(Evaluator *evaluator);
/* That of the items, or float if they mix. */
ObjectKind row_kind(const Evaluator *evaluator, const Object *items, size_t count);
/* The list as a vector, if it has rows of numbers; or else NULL. */
Value *rows_of_numbers(Evaluator *evaluator, Object list, DType dtype);
/* The dtype of a tensor of the list's numbers, if data decides the kind of some; or else
 * DTYPE_UNKNOWN. One float is enough to make it sure, whatever the others are. */
DType dtype_of_numbers(Evaluator *evaluator, Object list);
