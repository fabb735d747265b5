/* What a model may call. The library's helpers and most of `prim` trust their callers to have
 * checked shapes and bounds, so only the library may call them. */
#pragma once

#include "ir/function.h"

bool operator_is_public(Symbol op);
/* Fails at the first node that calls or names any other operator. */
void require_public_operators(const Unit *unit);
