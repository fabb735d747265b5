/* Source graphs as hosts build and change them through the C API. Every argument comes from a host,
 * so each is checked, and a refused edit changes nothing. A new node is in no block until it is
 * inserted, and nothing runs or prints it until then. */
#pragma once

#include "frontend/model.h"

typedef struct {
    Registry *registry;
    Function *function;
    const Source *source; /* of new nodes. Its path names the module in messages */
    /* Finds the exact types of two values, which takes the evaluator. It fails if it cannot. */
    void (*find_types)(void *context, Arena *arena, const Function *function,
                       const Value *const values[2], const Type *types[2]);
    void *context;
} GraphEditor;

#define REFUSE(editor, ...) fail_in_file(ERROR_INVALID, (editor)->source->path, __VA_ARGS__)

/* The fields mean what they do in irjit_node_options. */
typedef struct {
    const char *operator_name;
    Value *const *inputs;
    size_t input_count;
    const char *const *keywords;
    size_t keyword_count;
    size_t output_count;
    const char *name;
    const char *type;
    const char *debug_text;
} NodeRequest;

/* irjit.h describes these, as irjit_graph_add_input and so on. */
Value *editor_add_input(const GraphEditor *editor, const char *name, const char *type);
void editor_add_output(const GraphEditor *editor, Value *value);
Value *editor_add_constant(const GraphEditor *editor, const char *name, const Datum *datum);
Node *editor_create_node(const GraphEditor *editor, const NodeRequest *request);
void editor_insert(const GraphEditor *editor, Node *node, Node *before);
/* Returns how many uses have changed. */
size_t editor_reroute(const GraphEditor *editor, Value *value, Node *node, Node *const *consumers,
                      size_t consumer_count);

/* The last value of that name outside any nested block, or NULL. */
Value *graph_find_value(const Graph *graph, const char *name);
/* The node after `node`, going into nested blocks; the first for NULL; NULL after the last. */
Node *graph_next_node(const Graph *graph, const Node *node);
/* "prim::Return" for the end of a block. */
const char *node_operator_name(const Node *node);

/* Reads a type such as f32[batch,3,?]. It lives in the graph, and its named sizes are the graph's
 * variables. Failures name `path`. */
const Type *parse_type(Graph *graph, const char *path, const char *text);

/* For the files of this folder. */

/* These fail unless the handle, which the host passed as `name`, belongs to the graph. */
void require_wire(const GraphEditor *editor, const Value *value, const char *name);
void require_node(const GraphEditor *editor, const Node *node, const char *name);
/* Also unless it is still to be inserted. */
void require_new_node(const GraphEditor *editor, const Node *node);
/* Whether the value is defined before `place`, which may be a block's end, and in its scope. */
bool value_reaches(const Value *value, const Node *place);
/* Fails unless all inputs of the node reach the place. */
void require_inputs_reach(const GraphEditor *editor, const Node *node, const Node *place);
/* Fails if `replacement` is sure to have another type than `value`. Both are in the graph. */
void require_same_type(const GraphEditor *editor, const Value *value, const Value *replacement);
