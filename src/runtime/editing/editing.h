/* Source graphs as hosts build and change them. An irjit_node is a Node, and an irjit_wire a Value.
 * A new node is in no block until it is inserted, and nothing runs or prints it till then. */
#pragma once

#include "runtime/api/module.h"

struct irjit_graph {
    irjit_module *module;
    Function *function;
    const Source *source; /* of the nodes that the host adds */
};

/* Runs the body of a public function that changes the graph, if that is allowed now. */
irjit_error *graph_enter(irjit_graph *graph, void (*body)(void *context), void *context);
#define REFUSE(graph, ...) fail_in_file(ERROR_INVALID, (graph)->module->path, __VA_ARGS__)

/* These fail unless the handle, which the host passed as `name`, belongs to the graph. */
Value *require_wire(const irjit_graph *graph, const irjit_wire *wire, const char *name);
Node *require_node(const irjit_graph *graph, const irjit_node *node, const char *name);
/* Also unless it is still to be inserted. */
Node *require_new_node(const irjit_graph *graph, const irjit_node *node);

/* Whether the value is defined before `place`, which may be a block's end, and in its scope. */
bool value_reaches(const Value *value, const Node *place);
/* Fails unless all inputs of the node reach the place. */
void require_inputs_reach(const irjit_graph *graph, const Node *node, const Node *place);

/* Fails if it can be shown that `replacement` has another type than `value`. Both are in the graph.
 */
void require_same_type(const irjit_graph *graph, const Value *value, const Value *replacement);
