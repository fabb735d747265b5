/* Emits typed primitives at one place in a graph. Operands must already agree as
 * symbols/primitives.def asks. A cast or an index map that changes nothing gives its input. */
#pragma once

#include "ir/primitive.h"

typedef struct {
    Block *block;
    Node *before; /* NULL for the end of the block */
    const DebugInfo *debug;
    bool tracks_gradients; /* a float result requires a gradient if an operand does */
    /* If set, a primitive that equals one emitted before, in scope, gives that one's result. It
     * holds only while the graph just grows. A value that requires a gradient is never shared. */
    Map *shared;
} Builder;

/* Emits just before the node, with its debug info. */
Builder builder_before(Node *node);
Arena *builder_arena(const Builder *builder);
/* Whether a value that was emitted earlier is in scope at the builder's place. */
bool builder_sees(const Builder *builder, const Value *value);

/* Any node, with no outputs yet. */
Node *build_node(Builder *builder, Symbol op, Value *const *inputs, size_t input_count);
Value *build_primitive(Builder *builder, Symbol op, Value *const *inputs, size_t input_count,
                       const Attribute *attributes, size_t attribute_count);
/* The model's operator and attributes, on as many other inputs. */
Value *build_like(Builder *builder, const Node *model, Value *const *inputs);

Value *build_unary(Builder *builder, Symbol op, Value *x);
Value *build_binary(Builder *builder, Symbol op, Value *a, Value *b);
Value *build_select(Builder *builder, Value *condition, Value *a, Value *b);
Value *build_cast(Builder *builder, Value *x, DType dtype); /* f16 and bf16 by way of f32 */

Value *build_constant(Builder *builder, Tensor *tensor);
Value *build_real(Builder *builder, DType dtype, double value); /* 0-d */
Value *build_integer(Builder *builder, DType dtype, int64_t value);
Value *build_filled(Builder *builder, const Type *type, double value);
Value *build_size(Builder *builder, Size size);
Value *build_iota(Builder *builder, SizeList shape, int axis);

Value *build_reshape(Builder *builder, Value *x, SizeList shape);
Value *build_permute(Builder *builder, Value *x, const int *axes);
/* Adds leading axes first, if the shape has more. */
Value *build_broadcast(Builder *builder, Value *x, SizeList shape);
/* Arrays have one entry an axis. NULL steps are all 1. */
Value *build_slice(Builder *builder, Value *x, const Size *starts, const Size *steps,
                   const Size *shape);
/* The part of one axis from `start`, `length` long. */
Value *build_narrow(Builder *builder, Value *x, int axis, Size start, Size length);
Value *build_pad(Builder *builder, Value *x, Value *fill, const Size *low, const Size *high);
Value *build_concat(Builder *builder, Value *const *parts, size_t count, int axis);
Value *build_update_slice(Builder *builder, Value *x, Value *update, const Size *starts,
                          const Size *steps);
/* Bit i of `axes` selects axis i. */
Value *build_reduce(Builder *builder, Value *x, uint32_t axes, Combine combine);

void build_bind(Builder *builder, Value *x, Size variable);
void build_check(Builder *builder, Value *condition, const char *message, Value *const *details,
                 size_t detail_count);
