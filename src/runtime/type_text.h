/* Types as hosts and the command line write them: f32[batch,3,?], Tensor, int, float, bool, str. */
#pragma once

#include "ir/type.h"

/* A named size is a variable that only its name tells from others. Failures name `path`. */
const Type *parse_type(Arena *arena, const char *path, const char *text);
