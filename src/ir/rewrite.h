/* The one driver for passes that rewrite a graph a node at a time. */
#pragma once

#include "ir/builder.h"

/* Gives a value to replace the node's one result, or NULL. A rule builds just before the node. It
 * may also change the node, or replace its results and destroy it. */
typedef Value *RewriteRule(void *context, Node *node);

/* Applies the rule to each node in order, also inside If and Loop. What the rule builds is not
 * visited, and what it leaves unused stays. Returns true if any node was replaced. */
bool rewrite_block(Block *block, RewriteRule *rule, void *context);
/* The same, but what the rule builds is visited next, and what a replacement leaves unused goes at
 * once, so that the rule can ask whether a value has one use. */
bool rewrite_block_greedily(Arena *scratch, Block *block, RewriteRule *rule, void *context);
