/* The types that a model declares for its inputs and outputs. */
#pragma once

#include "frontend/onnx/wire.h"
#include "ir/graph.h"

typedef struct {
    Graph *graph;
    Map variables;  /* from a dimension's name to its Size */
    bool is_closed; /* a new name is an unknown size, and no longer a new parameter variable */
} OnnxDimensions;

/* A sequence is a list. What is not stated, or is neither tensor, sequence nor optional, is Any. */
const Type *onnx_type(OnnxDimensions *dimensions, const OnnxType *message);
