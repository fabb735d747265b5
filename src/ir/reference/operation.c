/* Finds the code for a primitive, and gives it a result to fill. */
#include "ir/reference/operation.h"

#include "ir/run.h"

Tensor evaluate_type(const Type *type, const int64_t *variables) {
    Tensor shape = {.dtype = type->dtype, .rank = type->rank};
    for (int axis = 0; axis < type->rank; axis++)
        shape.sizes[axis] = size_evaluate(type->sizes[axis], variables);
    return shape;
}

Tensor *create_like(const Tensor *shape) {
    return tensor_create(shape->dtype, shape->rank, shape->sizes);
}

void evaluate_list(const Operation *operation, Symbol name, int64_t *values) {
    SizeList sizes = node_sizes(operation->node, name);
    for (size_t i = 0; i < sizes.count; i++)
        values[i] = size_evaluate(sizes.items[i], operation->variables);
}

static void compute_elementwise(const Operation *operation, Tensor *result) {
    size_t count = operation->node->input_count;
    const Tensor *operands[4] = {result};
    for (size_t i = 0; i < count; i++)
        operands[i + 1] = operation->inputs[i];
    walk_rows(operands, count + 1, elementwise_row(operation->node->op, operands[count]->dtype),
              NULL);
}

static void compute_cast(const Operation *operation, Tensor *result) {
    convert_elements(result, operation->inputs[0]);
}

static void compute_bitcast(const Operation *operation, Tensor *result) {
    Tensor bits = window_on(operation->inputs[0]);
    bits.dtype = result->dtype;
    convert_elements(result, &bits);
}

static void compute_size_value(const Operation *operation, Tensor *result) {
    Size size = node_size(operation->node, ATTR_value);
    *(int64_t *)result->data = size_evaluate(size, operation->variables);
}

typedef struct {
    Tensor *(*view)(const Operation *operation);
    void (*compute)(const Operation *operation, Tensor *result);
    bool updates_first_input;
} Method;

static const Method methods[BUILTIN_SYMBOL_COUNT] = {
    [PRIM_cast] = {.compute = compute_cast},
    [PRIM_bitcast] = {.compute = compute_bitcast},
    [PRIM_constant] = {.view = view_constant},
    [PRIM_iota] = {.view = view_iota},
    [PRIM_size_value] = {.compute = compute_size_value},
    [PRIM_reshape] = {.view = view_reshape},
    [PRIM_permute] = {.view = view_permute},
    [PRIM_broadcast] = {.view = view_broadcast},
    [PRIM_slice] = {.view = view_slice},
    [PRIM_window] = {.view = view_window},
    [PRIM_pad] = {.compute = compute_pad},
    [PRIM_concat] = {.compute = compute_concat},
    [PRIM_gather] = {.compute = compute_gather},
    [PRIM_scatter] = {.compute = compute_scatter, .updates_first_input = true},
    [PRIM_update_slice] = {.compute = compute_update_slice, .updates_first_input = true},
    [PRIM_reduce] = {.compute = compute_reduce},
    [PRIM_scan] = {.compute = compute_scan},
    [PRIM_argsort] = {.compute = compute_argsort},
    [PRIM_dequantize] = {.compute = compute_dequantize},
    [PRIM_matmul] = {.compute = compute_matmul},
    [PRIM_conv] = {.compute = compute_conv},
    [PRIM_fft] = {.compute = compute_fft},
    [PRIM_procedure] = {.compute = compute_lone_procedure},
    [PRIM_forest] = {.compute = compute_forest},
    [PRIM_detach] = {.view = view_input},
    [PRIM_leaf] = {.view = view_input},
    [PRIM_alias] = {.view = view_input},
    [PRIM_custom_gradient] = {.view = view_input},
};

static Method find_method(Symbol op) {
    Method method = op < BUILTIN_SYMBOL_COUNT ? methods[op] : (Method){0};
    if (method.view || method.compute)
        return method;
    if (!primitive_is(op, CLASS_ELEMENTWISE))
        fail(ERROR_INTERNAL, "%s cannot be evaluated on its own", symbol_text(op));
    return (Method){.compute = compute_elementwise};
}

static bool can_overwrite_spare(const Operation *operation, const Method *method) {
    const Tensor *spare = operation->spare;
    if (!spare || spare->dtype != operation->shape.dtype)
        return false;
    if (method->compute == compute_elementwise)
        return true;
    for (size_t i = 1; i < operation->node->input_count; i++) {
        if (operation->inputs[i] == spare)
            return false;
    }
    return method->updates_first_input;
}

/* A gather moves bytes, and may want only a few of a large table's. */
static bool reads_misaligned_input(const Operation *operation, size_t input) {
    return !tensor_is_aligned(operation->inputs[input]) &&
           (operation->node->op != PRIM_gather || input > 0);
}

static Tensor *perform(const Operation *operation);

static Tensor *perform_realigned(Operation operation) {
    size_t count = operation.node->input_count;
    Guard guard;
    Arena *arena = arena_create_guarded(&guard);
    Tensor **inputs = COPY_ARRAY(arena, Tensor *, (const void *)operation.inputs, count);
    for (size_t i = 0; i < count; i++) {
        if (reads_misaligned_input(&operation, i))
            inputs[i] = tensor_give(arena, tensor_clone(inputs[i]));
    }
    operation.inputs = inputs;
    Tensor *result = perform(&operation);
    guard_release(&guard);
    return result;
}

static Tensor *perform(const Operation *operation) {
    Method method = find_method(operation->node->op);
    const Tensor *shape = &operation->shape;
    /* An empty result reads nothing, so where its elements would have come from does not matter. */
    if (shape_bytes(shape->dtype, shape->rank, shape->sizes) == 0)
        return create_like(shape);
    if (method.view)
        return method.view(operation);
    for (size_t i = 0; i < operation->node->input_count; i++) {
        if (reads_misaligned_input(operation, i))
            return perform_realigned(*operation);
    }

    Tensor *place = can_overwrite_spare(operation, &method) ? operation->spare : operation->place;
    Tensor *result = place ? tensor_retain(place) : create_like(shape);
    Guard guard;
    tensor_guard(&guard, result);
    if (method.updates_first_input && result != operation->inputs[0])
        convert_elements(result, operation->inputs[0]);
    method.compute(operation, result);
    guard_dismiss(&guard);
    return result;
}

Tensor *evaluate_operation(const Node *node, Tensor *const *inputs, const int64_t *variables,
                           Tensor *spare) {
    return perform(&(Operation){node, inputs, variables,
                                evaluate_type(node->outputs[0]->type, variables), .spare = spare});
}

Tensor *reference_evaluate(const Node *node, Tensor *const *inputs, const int64_t *variables) {
    return evaluate_operation(node, inputs, variables, NULL);
}

Tensor *reference_evaluate_at(const Node *node, Tensor *const *inputs, Tensor *place) {
    return perform(&(Operation){node, inputs, NULL, evaluate_type(node->outputs[0]->type, NULL),
                                .place = place});
}
