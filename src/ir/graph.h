/* The SSA graph: graph, block, node, value. Source graphs and primitive graphs are both this.
 *
 * A graph owns one arena, and everything in it lives until the graph is destroyed. Types, sizes,
 * strings and debug info are immutable and are shared, not copied, so a graph must not outlive
 * the one that it was cloned or derived from. Tensors are retained. */
#pragma once

#include "ir/attribute.h"
#include "ir/debug.h"
#include "support/map.h"
#include "support/vector.h"

typedef struct Graph Graph;
typedef struct Block Block;
typedef struct Node Node;
typedef struct Value Value;

typedef VECTOR(Value *) ValueVector;
typedef VECTOR(Node *) NodeVector;

/* One input of one node. A block's results are the inputs of its `end` node. */
typedef struct Use {
    Node *user;
    size_t index;
    struct Use *next;
    struct Use *previous;
} Use;

struct Value {
    const Type *type;
    Node *node;   /* NULL for a block's parameter */
    Block *block; /* the block, for a parameter only; see value_block */
    size_t index; /* among the outputs or the parameters */
    uint32_t id;  /* below graph->value_count, so side tables can be arrays */
    bool requires_grad;
    const char *name; /* the user's, or NULL; any text, and not always unique */
    Use *uses;
};

struct Node {
    Symbol op;   /* SYMBOL_NONE for a block's end */
    uint32_t id; /* below graph->node_count */
    Graph *graph;
    Block *block; /* NULL until it is inserted */
    Node *previous;
    Node *next; /* NULL after a block's last node; the end node is not in the list */
    Value **inputs;
    size_t input_count;
    Value **outputs;
    size_t output_count;
    Block **blocks;
    size_t block_count;
    Attribute *attributes;
    size_t attribute_count;
    const DebugInfo *debug;
    Use **input_uses;
};

struct Block {
    Graph *graph;
    Node *owner; /* NULL for the graph's body */
    Node *first;
    Node *last;
    Value **parameters;
    size_t parameter_count;
    Node *end;
};

/* A size variable of a graph. The caller gives a parameter's value; prim::bind gives the others. */
typedef struct {
    Size size;
    bool is_parameter;
    bool has_hint;
    bool has_sample; /* ahead of time: `hint` is a typical value, which nothing may assume */
    int64_t hint;    /* its value in the call that caused this compilation */
} Variable;

/* The graph's result `output` is the new content of its parameter `input`, and is written there. */
typedef struct {
    size_t input;
    size_t output;
} Update;

struct Graph {
    Arena *arena;
    Block *body;
    uint32_t value_count;
    uint32_t node_count;
    VECTOR(Variable) variables; /* indexed by Atom.variable */
    VECTOR(Update) updates;
};

/* The graph lives in a child of `parent`, and is destroyed with it. */
Graph *graph_create(Arena *parent);
/* A graph with the variables of `model`, and nothing else. */
Graph *graph_create_like(Arena *parent, const Graph *model);
Graph *graph_clone(Arena *parent, const Graph *graph);
/* Copies its types, sizes and debug info, so that it may outlive what they were cloned from. */
void graph_own(Graph *graph);
Size graph_add_variable(Graph *graph, const char *name, Range range, bool is_parameter);

Value *block_add_parameter(Block *block, const Type *type);
void block_remove_parameter(Block *block, size_t index); /* which has no uses */
void block_add_result(Block *block, Value *value);
/* True if `inner` is `outer` or lies anywhere inside it. */
bool block_contains(const Block *outer, const Block *inner);

/* A node with no inputs or outputs, in no block. */
Node *node_create(Graph *graph, Symbol op, const DebugInfo *debug);
void node_add_input(Node *node, Value *value);
void node_set_input(Node *node, size_t index, Value *value);
void node_remove_input(Node *node, size_t index);
Value *node_add_output(Node *node, const Type *type);
void node_remove_output(Node *node, size_t index); /* which has no uses */
Block *node_add_block(Node *node);
/* Puts the node before `before`, or last if that is NULL. A node that is in a block moves. */
void node_insert(Node *node, Block *block, Node *before);
/* Takes the node out and drops its uses, and those of its blocks. Its outputs must be unused. */
void node_destroy(Node *node);
/* Gives each output's uses to the value in the same position, and destroys the node. */
void node_replace(Node *node, Value *const *values);
bool node_has_uses(const Node *node);
/* Copies a node and its blocks to a place in any graph. `values` maps old values to new ones and
 * gains the outputs, in `arena`; an input that is not in it stays as it is. */
Node *node_clone(const Node *node, Block *block, Node *before, Arena *arena, Map *values);
/* Calls `visit` for each size in the node's own attributes and output types. */
void node_visit_sizes(const Node *node, void (*visit)(void *context, Size size), void *context);
/* Calls `visit` for each input, and for each outer value that the node's blocks use. */
void node_visit_operands(const Node *node, void (*visit)(void *context, Value *operand),
                         void *context);

Block *value_block(const Value *value);
size_t value_use_count(const Value *value);
void value_replace_uses(Value *value, Value *replacement);
/* The operator that gives the value, or SYMBOL_NONE for a parameter. */
Symbol value_op(const Value *value);

/* Adds or replaces an attribute. Arrays and strings are copied, and a tensor is retained. */
void node_set(Node *node, Attribute attribute);
/* NULL if the node has none of that name. */
const Attribute *node_find(const Node *node, Symbol name);
/* These fail if the attribute is missing or of another kind. */
Size node_size(const Node *node, Symbol name);
int64_t node_int(const Node *node, Symbol name);
SizeList node_sizes(const Node *node, Symbol name);
const char *node_string(const Node *node, Symbol name);
Tensor *node_tensor(const Node *node, Symbol name);
const void *node_pointer(const Node *node, Symbol name);

/* Fails with ERROR_INTERNAL unless links, use lists and scopes are consistent; and, for a primitive
 * graph, unless each primitive has the type that its rule gives and its variables are bound. */
void verify_graph(const Graph *graph, bool is_primitive);
