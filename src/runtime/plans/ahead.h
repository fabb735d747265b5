/* A function specialized for the types that it declares, with no call to take hints from: what
 * `irc compile` compiles, and what dumps show. */
#pragma once

#include "codegen/aot/aot.h"
#include "runtime/api/function.h"

typedef struct {
    irjit_function *function;
    irjit_value *const *arguments; /* as for irjit_compile */
    size_t argument_count;
    const char *const *gradients;
    size_t gradient_count;
} AheadRequest;

/* The model lives in `arena`. Its results are the outputs, the gradients, and then the Updates. */
AotModel specialize_ahead(Arena *arena, const AheadRequest *request);

/* The `find_types` of a GraphEditor, whose context is the module: the exact types that sample
 * inputs give. It fails unless the function declares the dtype and the rank of each input. */
void find_value_types(void *module, Arena *arena, const Function *source,
                      const Value *const values[2], const Type *types[2]);
