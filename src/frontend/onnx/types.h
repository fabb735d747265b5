/* The types that a model declares for its values. */
#pragma once

#include "frontend/onnx/wire.h"
#include "ir/graph.h"

typedef struct {
    Graph *graph;
    Map variables;  /* from a dimension's name to its Size */
    bool is_closed; /* a new name is an unknown size, and no longer a new parameter variable */
} OnnxDimensions;

/* A sequence is a list. What is not stated is Any. Fails for maps, and opaque and sparse types. */
const Type *onnx_type(OnnxDimensions *dimensions, const OnnxType *message);
/* The type without its shapes, or NULL if it states no element type. */
const Type *onnx_element_type(Arena *arena, const OnnxType *message);
