/* Operator schemas in PyTorch's notation: "aten::add.Tensor(Tensor self, *, Scalar alpha=1) ->
 * Tensor". */
#pragma once

#include "ir/function.h"
#include "ir/primitive.h"

typedef struct {
    Parameter parameter;  /* without its default */
    size_t default_start; /* the default's span in the schema's source; empty if there is none */
    size_t default_end;
} SchemaParameter;

typedef struct {
    const Source *source;
    Symbol name;        /* without the overload's name */
    bool has_signature; /* false for a name alone */
    VECTOR(SchemaParameter) parameters;
    VECTOR(const Type *) results;
} Schema;

Schema schema_parse(Arena *arena, const char *text);

const char *schema_of_function(Arena *arena, Symbol name, const Function *function);
const char *schema_of_primitive(Arena *arena, Symbol name);
