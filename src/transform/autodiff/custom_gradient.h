/* prim::custom_gradient, which passes values through and gives them a derivative of their own. */
#pragma once

#include "ir/builder.h"
#include "ir/datum.h"

/* The node's `rule`. The placeholders of `arguments` count the node's inputs after the results. */
typedef struct {
    Symbol op; /* SYMBOL_NONE passes the gradient to the one argument */
    Datum arguments;
    bool gives_tuple;
    uint64_t real_parts; /* a bit for each result that makes a complex tensor with the next */
} CustomRule;

Node *build_custom_gradient(Builder *builder, const CustomRule *rule, ValueVector results,
                            ValueVector arguments);
/* `value`, with all of its gradient going to `source`. */
Value *pass_gradient(Builder *builder, Value *value, Value *source);
/* The `source` of a value that pass_gradient gave, or else NULL. */
Value *gradient_source(const Value *value);
/* Copies the rules of the block's custom gradients to its graph, which graph_own cannot. */
void own_rules(Block *block);
