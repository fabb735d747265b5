/* An object file copies where PyTorch, at some sizes, has a view (docs/language.md). This notes
 * when a program writes to such a copy. */
#include "transform/evaluator/evaluator.h"

bool has_doubtful_write;

/* The linker sends the evaluator's calls here. */
// NOLINTBEGIN(bugprone-reserved-identifier)
__typeof__(may_be_view) __real_may_be_view;

bool __wrap_may_be_view(Evaluator *evaluator, const Doubt *doubt) {
    has_doubtful_write |= doubt->strides != NULL;
    return __real_may_be_view(evaluator, doubt);
}
// NOLINTEND(bugprone-reserved-identifier)
