/* What the start of a call leaves for the report at its end. */
#pragma once

#include "evaluator/state/state.h"

enum {
    ROLE_FOREIGN = '-', /* autograd knows nothing of it */
    ROLE_PLAIN = 'p',
    ROLE_MARKED = 'm', /* plain, but on the tape in case the function makes it require a gradient */
    ROLE_LEAF = 'l',
    ROLE_INTERIOR = 'i',
};

/* An entry of ROOT_CALLER: a tensor or a container, and what it was when the call began. The
 * object of a complex tensor is its pairs. */
enum { ENTRY_OBJECT, ENTRY_BEFORE, ENTRY_GRAD, ENTRY_COMPLEX, ENTRY_COUNT };

static inline SequenceState *entries_of(const Evaluator *evaluator) {
    return &evaluator_root(evaluator, ROOT_CALLER).sequence->state;
}

static inline Object *entry_at(const Evaluator *evaluator, size_t number) {
    return entries_of(evaluator)->items[number].sequence->state.items;
}

static inline Object *grad_of(Object tensor) {
    return &tensor.tensor->grad->state.items[0];
}

/* The pairs of a complex tensor that is a view of some, or else None. Any other object is itself.
 */
Object object_as_real(Evaluator *evaluator, Object object);
/* One for each entry. */
const char *caller_roles(const Evaluator *evaluator);
