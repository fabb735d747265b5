/* One run of a primitive graph, by the reference loops or by compiled code. */
#pragma once

#include "ir/primitive.h"

typedef struct {
    Tensor *const *inputs; /* one for each parameter, with any strides */
    /* One for each result. A NULL entry gets a new reference, which may share memory with an input
     * or a constant only if `may_alias`; any other is filled in. The entry of an Update is left
     * alone, and its input is written. After a failure no new reference is left. */
    Tensor **outputs;
    /* One for each variable: parameters come in, and those that the body binds go out. */
    int64_t *variables;
    int64_t seed;
    const atomic_int *cancel; /* a loop stops with ERROR_CANCELLED once this is set; or NULL */
    bool may_alias;
} Run;

/* Runs the graph with plain C loops: the meaning of every primitive. */
void reference_run(const Graph *graph, const Run *run);

/* The result of one node that has one output and no blocks, as a new reference. It may be a view of
 * an input. `variables` may be NULL if the node mentions none. */
Tensor *reference_evaluate(const Node *node, Tensor *const *inputs, const int64_t *variables);
/* The same for constant sizes. A result that needs memory of its own is computed in `place`, which
 * is contiguous and has its type, or is NULL. */
Tensor *reference_evaluate_at(const Node *node, Tensor *const *inputs, Tensor *place);

/* Fails as the prim::check does, given the 64 bits of each detail. */
_Noreturn void fail_check(const Node *check, const uint64_t *details);
