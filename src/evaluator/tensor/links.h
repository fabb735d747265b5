/* Autograd's answers after a branch or a loop on data, where they depend on the path that ran. */
#pragma once

#include "evaluator/control/choice.h"

/* The gradient, or None on the paths that link none of the outputs to any of the sources. */
Object none_unless_linked(Evaluator *evaluator, Object gradient, ValueVector outputs,
                          Value *const *sources, size_t source_count);
/* Makes a tensor that requires a gradient on some paths do so on all. */
void link_on_every_path(Evaluator *evaluator, Object tensor);
/* What `.grad` holds once a new gradient is added to it. `held` may be None, and either may be None
 * on some paths. */
Object add_gradients(Evaluator *evaluator, Object held, Object gradient, bool is_in_place);
