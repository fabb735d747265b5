/* Operator schemas in PyTorch's notation: "aten::add.Tensor(Tensor self, *, Scalar alpha=1) ->
 * Tensor". */
#pragma once

#include "frontend/operators/registry.h"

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

/* These make overloads of what a host gives to registry_define and registry_override. Each result
 * lives in `arena`, and has no `next` yet. */
Overload *host_definition(Arena *arena, Registry *registry, const Schema *schema,
                          const HostOperator *definition);
/* The schema's signature, on the body of the overload that it matches. */
Overload *host_override(Arena *arena, Registry *registry, const Schema *schema,
                        const HostOperator *definition);
Overload *host_derivative(Arena *arena, Registry *registry, const Schema *schema,
                          const char *script);
