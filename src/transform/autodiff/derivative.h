/* Where the evaluator and differentiation meet. Derivative rules are library functions, so
 * differentiation calls the evaluator; torch.autograd.grad makes the evaluator call back. */
#pragma once

#include "frontend/registry.h"
#include "ir/builder.h"

typedef struct Evaluator Evaluator;

/* An evaluator that emits at the end of a finished primitive graph. It lives in `arena`. It adds
 * no guards: a rule's decision on a size becomes an If or a check. */
Evaluator *evaluator_for_graph(Arena *arena, Registry *registry, Graph *graph);
/* Where the evaluator emits. A caller may move it, and puts it back afterwards. */
Builder *evaluator_builder(Evaluator *evaluator);

/* Emits the rule of a node without blocks: `derivative::<name>`, or a custom_gradient's own.
 * `seeds` has one entry for each output, and `contributions` gets one for each input. NULL is
 * zero, and at least one seed is not. */
void apply_derivative_rule(Evaluator *evaluator, const Node *node, Value *const *seeds,
                           Value **contributions);

/* Emits the gradients of `outputs`, weighted by `seeds`, with respect to `inputs`. Gradients flow
 * only through values that have `requires_grad`. An input that none reaches gets NULL. */
void pull_back(Evaluator *evaluator, Value *const *outputs, Value *const *seeds,
               size_t output_count, Value *const *inputs, size_t input_count, Value **gradients);
