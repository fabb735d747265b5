/* Proves that a `while` loop ends within some number of iterations, so that what grows in it can be
 * planned before a run. */
#include "evaluator/control/join.h"

enum { LARGEST_TRIED_COUNTER = 1 << 16 };

typedef struct {
    const JoinPoint *join;
    Size goes_on;
    Size counter;
    Size bound;
    bool is_found;
} Proof;

/* Whether the loop stops, whatever else holds, if this variable has that value. */
static bool stops_at(const Proof *proof, Size variable, Size value) {
    const Atom *atom = size_as_variable(variable);
    Arena *heap = proof->join->evaluator->heap;
    return atom && size_is(size_substitute(heap, proof->goes_on, atom->variable, value), 0);
}

static void try_last_counter(Proof *proof, Size last) {
    if (proof->is_found || !stops_at(proof, proof->counter, last))
        return;
    proof->is_found = true;
    proof->bound = size_offset(last, 1);
}

static void try_variable(void *context, const Atom *variable) {
    Proof *proof = context;
    Arena *heap = proof->join->evaluator->heap;
    if (variable->variable < proof->join->variable_count)
        try_last_counter(proof, size_max(heap, size_of_atom(heap, variable), size_constant(0)));
}

/* Whether a size that was not 0 before an iteration is smaller after it. */
static bool shrinks(Evaluator *evaluator, Size before, Size after) {
    Arena *heap = evaluator->heap;
    const Atom *old = size_as_variable(before);
    const Atom *count = size_as_variable(after);
    if (!old || !count || size_is_constant(count->right))
        return false;
    /* A new variable, since the bounds of others may mention the old one. */
    Size one_less = new_room(evaluator);
    Size most = size_substitute(heap, size_offset(count->right, -1), old->variable,
                                size_offset(one_less, 1));
    return size_is(size_le(heap, most, one_less), 1);
}

/* A tensor that is filtered in each iteration, and ends the loop when it is empty. */
static void try_shrinking(Proof *proof, const AbstractValue *abstract, Object result) {
    if (abstract->kind != ABSTRACT_TENSOR || result.kind != OBJECT_TENSOR)
        return;
    uint32_t searched = size_as_variable(proof->join->iteration_room)->variable;
    for (size_t i = 0; i < abstract->count && !proof->is_found; i++) {
        const AbstractValue *axis = &abstract->items[i];
        Size room = abstract->type->sizes[i];
        Size after = tensor_type(result)->sizes[i];
        proof->bound = size_offset(room, 1);
        proof->is_found = axis->kind == ABSTRACT_NUMBER && size_is(axis->room, 0) &&
                          !size_mentions(room, searched) &&
                          stops_at(proof, after, size_constant(0)) &&
                          shrinks(proof->join->evaluator, axis->length, after);
    }
}

bool prove_iterations(const JoinPoint *join, Size counter, Size goes_on, const Object *results,
                      Size *bound) {
    Proof proof = {.join = join, .goes_on = goes_on, .counter = counter};
    for (int64_t last = 1; last <= LARGEST_TRIED_COUNTER; last *= 2)
        try_last_counter(&proof, size_constant(last - 1));
    size_visit_variables(goes_on, try_variable, &proof);
    for (size_t i = 0; i < join->root_count; i++)
        try_shrinking(&proof, &join->roots[i], results[i]);
    *bound = proof.bound;
    return proof.is_found;
}
