/* The sweeps over a graph that is still being built, and how they get the derivative rules.
 * Those are library functions, which only the evaluator can run. */
#pragma once

#include "frontend/operators/registry.h"
#include "ir/builder.h"

/* The rules, ready to emit into one graph. */
typedef struct DerivativeRules {
    Builder *builder; /* where they emit. A caller may move it, and puts it back unless it fails */
    /* Emits the rule of a node without blocks. `seeds` has one entry for each output, and
     * `contributions` gets one for each input. NULL is zero, and at least one seed is not. */
    void (*apply)(const struct DerivativeRules *rules, const Node *node, Value *const *seeds,
                  Value **contributions);
    void *context;
} DerivativeRules;

typedef struct {
    /* Gives rules that live in `arena`, and emit at the end of a finished graph. */
    DerivativeRules (*open)(Arena *arena, Registry *registry, Graph *graph);
    Registry *registry;
} RuleSource;

/* Emits the gradients of `outputs`, weighted by `seeds`, with respect to `inputs`. Gradients flow
 * only through values that have `requires_grad`. An input that none reaches gets NULL. */
void pull_back(DerivativeRules rules, Value *const *outputs, Value *const *seeds,
               size_t output_count, Value *const *inputs, size_t input_count, Value **gradients);
/* Emits the tangents of `outputs`, given those of `inputs`. The same values take part, and an
 * output that depends on no input gets NULL. The values in `held` count as constants. */
void push_forward(DerivativeRules rules, ValueVector inputs, Value *const *tangents,
                  ValueVector outputs, ValueVector held, Value **results);

/* The Hessian of an output's sum is the sum of J(points[i])' J(gradients[i]), where J is the
 * Jacobian that push_forward gives with these values held. */
typedef struct {
    NodeVector nodes; /* those between the inputs and the output that are not linear */
    Map active;       /* the values that depend on the inputs */
    ValueVector points;
    ValueVector gradients;
    ValueVector held;
} Curvature;

/* Finds the nodes. Returns false unless that form of the Hessian is cheaper than a batch of
 * tangents of the gradient. */
bool plan_curvature(Arena *arena, Value *output, ValueVector inputs, Curvature *curvature);
/* Emits the three lists. */
void build_curvature(Arena *arena, DerivativeRules rules, Value *output, Curvature *curvature);
