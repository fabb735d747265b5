/* The reverse sweep, and what its files offer each other. */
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
    NodeVector sparse; /* update_slice and scatter nodes that put something into zeros */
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
} Differentiator;

/* sum.c */
void sum_add(const Differentiator *differentiator, Sum *sum, Gradient gradient);
Gradient sum_total(const Differentiator *differentiator, Sum *sum);
/* The value, or zeros where its guard is false. NULL stays NULL. */
Value *unguarded(Builder *builder, Gradient gradient);

/* pull_back.c. A sweep stays among the nodes of `scope`, unless that is NULL. */
void sweep_back(const Differentiator *differentiator, const Block *scope, PortVector outputs,
                PortVector inputs);
/* Calls `visit` for each operand that may get a gradient. */
void visit_differentiable(const Node *node, void (*visit)(void *context, Value *operand),
                          void *context);
/* Has an entry for each value that a gradient of the outputs can reach. */
Map reached_values(Arena *arena, const Block *scope, PortVector outputs);

/* control.c. `seeds` has one for each output. `operands` are distinct, and get their gradients. */
void pull_back_if(const Differentiator *differentiator, const Node *node, const Gradient *seeds,
                  PortVector operands);
void pull_back_loop(const Differentiator *differentiator, const Node *node, const Gradient *seeds,
                    PortVector operands);
