/* Emits the nodes of a source graph, whose results have no stated type. */
#pragma once

#include "ir/builder.h"
#include "ir/datum.h"

/* These add one output, and return it. */
Value *source_call(Builder *builder, const char *op, Value *const *inputs, size_t count);
Value *source_named(Builder *builder, Symbol op, const char *name, Value *const *inputs,
                    size_t count);
/* `value` is named ATTR_value, and is ignored for None. */
Value *source_constant(Builder *builder, TypeKind kind, Attribute value);
Value *source_datum(Builder *builder, Datum datum);
Value *source_int(Builder *builder, int64_t value);
/* An int, a bool, or PyTorch's code for a dtype, a layout or a memory format. */
Value *source_typed_int(Builder *builder, TypeKind kind, int64_t code);
Value *source_string(Builder *builder, const char *string);

/* Expands to the last two arguments of the functions above. */
#define OPERANDS(...) (Value *[]){__VA_ARGS__}, sizeof((Value *[]){__VA_ARGS__}) / sizeof(Value *)
