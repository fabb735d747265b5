/* Complex tensors and numbers. One is a pair of real ones, its parts, so no primitive sees it. */
#pragma once

#include "evaluator/evaluator.h"

enum { PART_REAL, PART_IMAGINARY, PART_COUNT };

static inline Object complex_part(Object complex, size_t part) {
    return complex.sequence->state.items[part];
}

static inline bool is_complex_tensor(Object object) {
    return object.kind == OBJECT_COMPLEX && complex_part(object, PART_REAL).kind == OBJECT_TENSOR;
}

/* Real or complex. */
static inline bool is_any_tensor(Object object) {
    return object.kind == OBJECT_TENSOR || is_complex_tensor(object);
}

/* The library tells Complex from Tensor. To a script, a complex tensor is a tensor. */
bool script_isinstance(Object object, const Type *type);
/* Lets view_as_real take the tensor along when it moves the parts, if it is a view of one. */
void note_view_of_part(Evaluator *evaluator, Object tensor);
/* Returns false if nothing complex is given, or if the operator has no special way to take it.
 * Lists are searched only if `searches_lists`. */
bool try_complex(Evaluator *evaluator, Symbol op, const Arguments *arguments, bool searches_lists,
                 Object *result);

extern const Native complex_natives[];
