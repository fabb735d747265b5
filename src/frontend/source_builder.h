/* Adds source nodes to a graph. */
#pragma once

#include "ir/datum.h"

typedef struct {
    Graph *graph;
    const DebugInfo *debug;
    Node *before; /* or NULL, for the end of the body */
} Writer;

/* A node without outputs. */
Node *write_node(Writer *writer, Symbol op, Value *const *inputs, size_t count);
/* These add one output, and return it. */
Value *write_call(Writer *writer, const char *op, Value *const *inputs, size_t count);
Value *write_named(Writer *writer, Symbol op, const char *name, Value *const *inputs, size_t count);
Value *write_datum(Writer *writer, Datum datum);
Value *write_int(Writer *writer, int64_t value);
/* A dtype, a layout or a memory format, by PyTorch's code. */
Value *write_option(Writer *writer, TypeKind kind, int64_t code);
Value *write_string(Writer *writer, const char *string);
void write_field(Writer *writer, Value *object, const char *name, Value *value);

/* Expands to the last two arguments of the functions above. */
#define OPERANDS(...) (Value *[]){__VA_ARGS__}, sizeof((Value *[]){__VA_ARGS__}) / sizeof(Value *)
