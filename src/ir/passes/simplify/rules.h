/* The rules of `simplify`. A rule looks at one node, whose operands are simplified already, and
 * returns an equal value or NULL. It builds just before the node, and only once it is sure. */
#pragma once

#include "ir/builder.h"

Value *simplify_elementwise(Builder *builder, Node *node);
Value *simplify_reshape(Builder *builder, Node *node);
Value *simplify_permute(Builder *builder, Node *node);
Value *simplify_broadcast(Builder *builder, Node *node);
Value *simplify_slice(Builder *builder, Node *node);
Value *simplify_window(Builder *builder, Node *node);
Value *simplify_pad(Builder *builder, Node *node);
Value *simplify_concat(Builder *builder, Node *node);
Value *simplify_gather(Builder *builder, Node *node);
Value *simplify_scatter(Builder *builder, Node *node);
Value *simplify_update_slice(Builder *builder, Node *node);
Value *simplify_reduce(Builder *builder, Node *node);

/* For If, Loop and check. Returns true if it has changed the graph; the node may then be gone. */
bool simplify_control(Node *node);
