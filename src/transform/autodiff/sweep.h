/* The reverse and the forward sweep, and what their files offer each other. */
#pragma once

#include "transform/autodiff/derivative.h"

/* A NULL value is a zero that no rule ever sees, so it cannot meet an infinity and become NaN.
 * Control flow can leave that open until run time: the gradient then counts only if its 0-d
 * `guard` is true, and may hold anything otherwise. */
typedef struct {
    Value *value;
    Value *guard;
} Gradient;

/* The gradients that one value has received so far. */
typedef struct {
    Gradient dense;
    VECTOR(Gradient) sparse; /* of update_slice and scatter nodes that put something into zeros */
} Sum;

/* A value with a gradient that goes into a sweep, or comes out of it. */
typedef struct {
    Value *value;
    Gradient gradient;
} Port;

typedef VECTOR(Port) PortVector;

typedef struct {
    DerivativeRules rules;
    Builder *builder;
    Arena *scratch;
    uint32_t oldest; /* a sweep enters no node of a lower id */
} Differentiator;

/* sum.c */
void sum_add(const Differentiator *differentiator, Sum *sum, Gradient gradient);
Gradient sum_total(const Differentiator *differentiator, Sum *sum);
/* The value, or zeros where its guard is false. NULL stays NULL. */
Value *unguarded(Builder *builder, Gradient gradient);

Value *value_or_zeros(Builder *builder, Gradient gradient, const Type *type);
/* A 0-d bool that says whether there is a gradient. */
Value *guard_as_value(Builder *builder, Gradient gradient);

static inline bool is_certain(Gradient gradient) {
    return gradient.value && !gradient.guard;
}

/* pull_back.c. A sweep stays among the nodes of `scope`, unless that is NULL. */
void sweep_back(const Differentiator *differentiator, const Block *scope, PortVector outputs,
                PortVector inputs);
/* Calls `visit` for each operand that may get a gradient. */
void visit_differentiable(const Node *node, void (*visit)(void *context, Value *operand),
                          void *context);
/* Has an entry for each value that a gradient of the outputs can reach. */
Map reached_values(Arena *arena, const Block *scope, PortVector outputs);
/* The nodes on the paths from the inputs to the outputs, operands first. No path goes through a key
 * of `held`, which may be NULL. */
NodeVector active_nodes(Arena *arena, const Block *scope, PortVector outputs, PortVector inputs,
                        const Map *held);

/* push_forward.c. Whether the node is linear in all its float inputs together, as an index map is.
 */
bool is_linear_primitive(const Node *node);

/* rules.c. Gives what the rule of a node without blocks contributes to each input, or NULL. */
Value **apply_rule(const Differentiator *differentiator, const Node *node, Value *const *seeds);

/* branch.c */
/* Moves the builder to the end of a block, and returns it as it was. */
Builder move_builder_into(Builder *builder, Block *block);
void remove_unused_nodes(Block *block);
/* Makes a value of a branch a result of its If, unless it is one. The other side gives zeros. */
Value *export_from_branch(Value *value);
bool can_export(const Value *value);
/* Gives the If the results for a gradient of this type, of which each side has found one. */
Gradient merge_branches(const Builder *outside, Node *branch, const Gradient *found,
                        const Type *type);

/* branch.c and loop.c. `seeds` has one for each output. `operands` are distinct, and get their
 * gradients. Those of an If may bring a gradient to add to. */
void pull_back_if(const Differentiator *differentiator, const Node *node, const Gradient *seeds,
                  PortVector operands);
void pull_back_loop(const Differentiator *differentiator, Node *node, const Gradient *seeds,
                    PortVector operands);

/* loop.c */
/* Emits a copy of a branch or a loop. */
Node *repeat_node(const Differentiator *differentiator, const Node *node);
/* Lets a loop carry the gradient or the tangent of `forward`, a parameter of a loop. `may_vanish`
 * if an iteration may pass none on. */
Gradient carry_gradient(const Builder *builder, Node *loop, const Value *forward, Gradient initial,
                        bool may_vanish);
/* Says what such a gradient is in the next iteration, and gives what it is after the last. */
Gradient pass_on_gradient(Builder *builder, Gradient carried, Gradient next);

/* residuals.c. The body that `builder` is in reads values of the forward loop's body. This emits
 * them as they were in the iteration that `iteration` holds and `row` is bound to. */
void supply_residuals(Arena *scratch, Node *forward, Size iterations, Builder builder,
                      Value *iteration, Size row);
