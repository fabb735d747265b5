/* What the parts of the ONNX reader share. */
#pragma once

#include "frontend/onnx/forest.h"
#include "frontend/onnx/tensors.h"
#include "frontend/onnx/wire.h"
#include "frontend/operators/registry.h"

/* What an ONNX node calls: one of the model's own functions, or an operator of the registry. */
typedef struct {
    Arena *arena;
    Registry *registry;
    const OnnxModel *model;
    Map functions;
} OnnxOperators;

/* Fails if the model uses operators that the registry lacks, and lists them all. Also fails if they
 * are of an opset that we do not know, or if its functions are recursive or expand past the limits.
 */
OnnxOperators onnx_operators(Arena *arena, Registry *registry, const OnnxModel *model);

/* NULL unless the node calls a function of the model. */
const OnnxFunction *onnx_find_function(const OnnxOperators *operators, const OnnxNode *node);

Symbol onnx_operator_name(const OnnxOperators *operators, const OnnxNode *node);
/* The opset of the node's domain. `within` is the function that the node is in, or NULL. */
int64_t onnx_operator_version(const OnnxOperators *operators, const OnnxFunction *within,
                              const OnnxNode *node);

/* Orders a graph's nodes so that each follows those that it reads, through its subgraphs too. */
typedef struct {
    Arena *arena;
    Map captures; /* from a subgraph to the outer names that it reads */
    Map sorted;   /* the arrays of nodes that are in order already */
} OnnxSorter;

/* Sorts in place, and keeps an order that is already right. Fails on a cycle, and on a name that
 * two nodes give. */
void onnx_sort_nodes(OnnxSorter *sorter, OnnxNode **nodes, size_t count);

/* What to call a node in messages: its name, or else that of its first output. */
const char *onnx_node_name(const OnnxNode *node);
/* "" if it has none. */
const char *onnx_sparse_name(const OnnxSparseTensor *tensor);

/* What a node of the library's operators may hold at its opset. A call from a script is more
 * lenient: it would take an extra input for an attribute, or the reverse. */
typedef struct {
    Symbol op;
    int64_t opset;
    const Overload *overloads; /* those in force come first. NULL for an operator of the host's */
} OnnxSchema;

OnnxSchema onnx_schema(Registry *registry, Symbol op, int64_t opset);

/* These fail with the cause. `value` is the attribute after references have been followed. */
void onnx_check_input_count(const OnnxSchema *schema, size_t count);
void onnx_check_attribute(const OnnxSchema *schema, const char *name, const OnnxAttribute *value);

/* Whether it is one of ai.onnx.ml's tree operators, and whether an attribute is one of the lists
 * that describe their nodes. The library gets those packed, as the argument `forest`. */
bool onnx_is_ensemble(Symbol op);
bool onnx_describes_trees(Symbol op, const char *attribute);
/* `attributes` has all the node's OnnxAttributes, by name. */
void onnx_read_ensemble(OnnxStorage *storage, Symbol op, const Map *attributes,
                        Attribute fields[FOREST_FIELDS]);

/* The types that a model declares for its values. */
typedef struct {
    Graph *graph;
    Map variables;     /* from a dimension's name to its Size */
    const char *input; /* whose type is being read, unless the next is set */
    bool is_closed;    /* a new name is an unknown size, and no longer a new parameter variable */
} OnnxDimensions;

/* A sequence is a list. What is not stated is Any. Fails for maps, and opaque and sparse types. */
const Type *onnx_type(OnnxDimensions *dimensions, const OnnxType *message);
/* The type without its shapes, or NULL if it states no element type. */
const Type *onnx_element_type(Arena *arena, const OnnxType *message);
