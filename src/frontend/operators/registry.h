/* The operators that one engine knows: the embedded library, and what the host has added. Library
 * functions are compiled on first use. Every function here may be called from any thread. */
#pragma once

#include "frontend/procedures/procedures.h"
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
/* Whether the library or the host defines the operator. It compiles nothing. */
bool registry_has(Registry *registry, Symbol name);
/* The same, but the in-place form `name_` follows from `name`. */
bool registry_can_call(Registry *registry, Arena *scratch, Symbol name);
/* A function of library/procedures/. Fails if there is none of that name. */
const Procedure *registry_find_procedure(Registry *registry, const ProcedureRequest *request);

typedef struct {
    Symbol name;
    const char *schema; /* in PyTorch's notation: "aten::relu(Tensor self) -> Tensor" */
    bool is_compound;   /* it expands to other operators; a primitive or a host's kernel does not */
    bool is_overridden;
    int64_t since_version;
} OperatorInfo;

typedef VECTOR(OperatorInfo) OperatorList;

/* Every primitive and every overload, helpers apart, sorted by name. The list lives in `arena`. */
OperatorList registry_list(Registry *registry, Arena *arena);

/* The registry copies all of this but the kernel's context. */
typedef struct {
    const char *schema; /* "mine::swish(Tensor x, float beta=1.0) -> Tensor" */
    /* A script whose function of the operator's name (or whose entry) is the body. Beside a kernel
     * it may be NULL: each result is then like the first tensor, and has no derivative. */
    const char *script;
    const HostKernel *kernel; /* or NULL */
    /* A script whose entry is the rule `(grad, result, <the same parameters>)`, or NULL. */
    const char *derivative;
} HostOperator;

/* Adds an overload, outside the library's namespaces. Scripts call it as torch.ops.mine.swish. */
void registry_define(Registry *registry, const HostOperator *definition);
/* Gives a kernel, and perhaps a derivative, to the overload that the schema matches; `script` is
 * not used. A name alone is enough where there is one overload. Fails if nothing matches. */
void registry_override(Registry *registry, const HostOperator *definition);
