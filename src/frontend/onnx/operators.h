/* What an ONNX node calls: one of the model's own functions, or an operator of the registry. */
#pragma once

#include "frontend/onnx/wire.h"
#include "frontend/operators/registry.h"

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

Symbol onnx_operator_name(const OnnxNode *node);
/* The opset of the node's domain. `within` is the function that the node is in, or NULL. */
int64_t onnx_operator_version(const OnnxOperators *operators, const OnnxFunction *within,
                              const OnnxNode *node);
