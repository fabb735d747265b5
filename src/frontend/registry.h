/* The operators that one engine knows: the embedded library, and what the host has added. Library
 * functions are compiled on first use. Every function here may be called from any thread. */
#pragma once

#include "ir/function.h"
#include "ir/primitive.h"

typedef struct Registry Registry;

typedef struct Overload {
    /* Gives the signature, and the body. For a host's kernel the body only gives result types,
     * and the derivative if the function names none. */
    const Function *function;
    const HostKernel *kernel;    /* or NULL */
    const struct Overload *next; /* the next to try: newest version first, then in file order */
} Overload;

/* The registry lives as long as the arena, which it does not allocate from again. */
Registry *registry_create(Arena *arena);

/* The first overload of the operator, or NULL. */
const Overload *registry_find(Registry *registry, Symbol name);
