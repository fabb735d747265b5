/* Makes overloads of what a host gives to registry_define and registry_override. */
#pragma once

#include "frontend/operators/registry.h"
#include "frontend/operators/schema.h"

/* Each result lives in `arena`, and has no `next` yet. */
Overload *host_definition(Arena *arena, Registry *registry, const Schema *schema,
                          const HostOperator *definition);
/* The schema's signature, on the body of the overload that it matches. */
Overload *host_override(Arena *arena, Registry *registry, const Schema *schema,
                        const HostOperator *definition);
Overload *host_derivative(Arena *arena, Registry *registry, const Schema *schema,
                          const char *script);
