/* One primitive applied to tensors. Most primitives fill a new contiguous result, which has at
 * least one element; those that can be strided views give one instead. */
#pragma once

#include "ir/reference/rows.h"

typedef struct {
    const Node *node;
    Tensor *const *inputs;
    const int64_t *variables;
    Tensor shape;  /* the result's dtype, rank and sizes */
    Tensor *spare; /* a contiguous input that nothing else will read, or NULL */
    Tensor *place; /* a contiguous tensor of that shape, for a result that is no view; or NULL */
} Operation;

/* As reference_evaluate. The result may be `spare`, overwritten. */
Tensor *evaluate_operation(const Node *node, Tensor *const *inputs, const int64_t *variables,
                           Tensor *spare);
/* A description with the type's dtype and sizes, and no data. */
Tensor evaluate_type(const Type *type, const int64_t *variables);
Tensor *create_like(const Tensor *shape);
void evaluate_list(const Operation *operation, Symbol name, int64_t *values);
/* Moves a description to the node's `starts` and `steps`, with these sizes. Returns the offset. */
int64_t window_slice(Tensor *window, const Operation *operation, const int64_t *sizes);

Tensor *view_constant(const Operation *operation);
Tensor *view_iota(const Operation *operation);
Tensor *view_reshape(const Operation *operation);
Tensor *view_permute(const Operation *operation);
Tensor *view_broadcast(const Operation *operation);
Tensor *view_slice(const Operation *operation);
Tensor *view_window(const Operation *operation);
Tensor *view_input(const Operation *operation);

void compute_pad(const Operation *operation, Tensor *result);
void compute_concat(const Operation *operation, Tensor *result);
void compute_gather(const Operation *operation, Tensor *result);
void compute_scatter(const Operation *operation, Tensor *result);
void compute_update_slice(const Operation *operation, Tensor *result);
void compute_reduce(const Operation *operation, Tensor *result);
void compute_scan(const Operation *operation, Tensor *result);
void compute_argsort(const Operation *operation, Tensor *result);
void compute_dequantize(const Operation *operation, Tensor *result);
void compute_matmul(const Operation *operation, Tensor *result);
void compute_conv(const Operation *operation, Tensor *result);
void compute_fft(const Operation *operation, Tensor *result);
void compute_forest(const Operation *operation, Tensor *result);
/* Of one that has a single output. */
void compute_lone_procedure(const Operation *operation, Tensor *result);
/* `tensors` are the node's inputs and then its outputs, all contiguous. */
void compute_procedure(Arena *arena, const Node *node, Tensor *const *tensors);
