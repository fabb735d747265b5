/* The exact types of a source graph's values, which a specialization for sample inputs shows. */
#pragma once

#include "ir/function.h"

/* The `find_types` of a GraphEditor, whose context is the module. It fails unless the function
 * declares the dtype and the rank of each input. */
void find_value_types(void *module, Arena *arena, const Function *source,
                      const Value *const values[2], const Type *types[2]);
