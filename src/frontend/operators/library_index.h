/* The embedded library. A quick scan of line starts finds where each definition lies, and only
 * those that are asked for are parsed and compiled. */
#pragma once

#include "frontend/operators/registry.h"

typedef struct Library Library;
typedef VECTOR(Symbol) SymbolVector;

/* Adds every name that the library defines to `names`. It allocates from the arena for as long as
 * it is used. */
Library *library_create(Arena *arena, Registry *registry, SymbolVector *names);

/* Needs no lock. */
bool library_has(const Library *library, Symbol name);

/* Compiles the overloads of a name anew, or gives NULL. One thread at a time may call it. */
Overload *library_compile(Library *library, Symbol name);
/* Compiles it on first use, under the same rule. */
const Procedure *library_find_procedure(Library *library, const ProcedureRequest *request);
