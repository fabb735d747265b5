/* What a node of the library's operators may hold at its opset. A call from a script is more
 * lenient: it would take an extra input for an attribute, or the reverse. */
#pragma once

#include "frontend/onnx/wire.h"
#include "frontend/operators/registry.h"

typedef struct {
    Symbol op;
    int64_t opset;
    const Overload *overloads; /* those in force come first. NULL for an operator of the host's */
} OnnxSchema;

OnnxSchema onnx_schema(Registry *registry, Symbol op, int64_t opset);

/* These fail with the cause. `value` is the attribute after references have been followed. */
void onnx_check_input_count(const OnnxSchema *schema, size_t count);
void onnx_check_attribute(const OnnxSchema *schema, const char *name, const OnnxAttribute *value);
