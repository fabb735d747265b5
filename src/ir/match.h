/* Questions about how a value of a primitive graph was made. */
#pragma once

#include "ir/primitive.h"

/* The node that gives the value, if its operator is `op`; or else NULL. */
Node *match_op(const Value *value, Symbol op);
/* The element that fills the whole value, if that is a constant; or else NULL. */
const void *match_filled(const Value *value);
/* Whether every element is this number, with this sign if it is a float zero. */
bool is_filled_with(const Value *value, double number);
/* Whether a <= b whatever the variables are. */
bool provably_at_most(Arena *arena, Size a, Size b);
