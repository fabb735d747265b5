/* The primitives that only need new strides. Sizes that would reach outside a tensor are the
 * emitter's fault, and fail here so that the fault shows. */
#include "ir/reference/operation.h"

static Tensor *view_of(const Tensor *base, const Tensor *window, int64_t offset) {
    return tensor_view(base, window->rank, window->sizes, window->strides, offset);
}

static int64_t evaluate_size(const Operation *operation, Symbol name) {
    return size_evaluate(node_size(operation->node, name), operation->variables);
}

static void require_inside(const Operation *operation, int64_t index, int64_t size) {
    if (index < 0 || index >= size)
        fail(ERROR_INTERNAL, "%s reaches index %lld of an axis of size %lld",
             symbol_text(operation->node->op), (long long)index, (long long)size);
}

Tensor *view_input(const Operation *operation) {
    return tensor_retain(operation->inputs[0]);
}

Tensor *view_constant(const Operation *operation) {
    return tensor_retain(node_tensor(operation->node, ATTR_value));
}

/* A view of a tensor whose reference the caller gives up. */
static Tensor *view_of_temporary(Tensor *temporary, const Tensor *window) {
    Guard guard;
    tensor_guard(&guard, temporary);
    Tensor *result = view_of(temporary, window, 0);
    guard_release(&guard);
    return result;
}

Tensor *view_iota(const Operation *operation) {
    int64_t axis = node_int(operation->node, ATTR_axis);
    Tensor window = window_on(&operation->shape);
    Tensor *line = tensor_create(DTYPE_I64, 1, &window.sizes[axis]);
    for (int64_t i = 0; i < window.sizes[axis]; i++)
        ((int64_t *)line->data)[i] = i;
    window.strides[axis] = 1;
    return view_of_temporary(line, &window);
}

/* Deals the evenly spaced runs of x's axes out to the new axes, from the last one. */
static bool find_reshaped_strides(const Tensor *x, Tensor *window) {
    int source = x->rank;
    int64_t available = 1;
    int64_t stride = 1;
    for (int axis = window->rank - 1; axis >= 0; axis--) {
        int64_t size = window->sizes[axis];
        while (available % size != 0) {
            source--;
            if (available == 1)
                stride = x->strides[source];
            else if (x->sizes[source] != 1 && x->strides[source] != stride * available)
                return false;
            available *= x->sizes[source];
        }
        window->strides[axis] = stride;
        stride *= size;
        available /= size;
    }
    return true;
}

Tensor *view_reshape(const Operation *operation) {
    const Tensor *x = operation->inputs[0];
    Tensor window = window_on(&operation->shape);
    if (tensor_count(x) != tensor_count(&window))
        fail(ERROR_INTERNAL, "prim::reshape changes the number of elements");
    if (find_reshaped_strides(x, &window))
        return view_of(x, &window, 0);
    window_place(&window, NULL);
    return view_of_temporary(tensor_clone(x), &window);
}

Tensor *view_permute(const Operation *operation) {
    const Tensor *x = operation->inputs[0];
    Tensor window = window_on(x);
    int64_t axes[MAX_RANK];
    evaluate_list(operation, ATTR_axes, axes);
    for (int axis = 0; axis < x->rank; axis++) {
        window.sizes[axis] = x->sizes[axes[axis]];
        window.strides[axis] = x->strides[axes[axis]];
    }
    return view_of(x, &window, 0);
}

Tensor *view_broadcast(const Operation *operation) {
    const Tensor *x = operation->inputs[0];
    Tensor window = window_on(&operation->shape);
    for (int axis = 0; axis < x->rank; axis++) {
        if (x->sizes[axis] == 1)
            continue;
        require_inside(operation, window.sizes[axis] - 1, x->sizes[axis]);
        window.strides[axis] = x->strides[axis];
    }
    return view_of(x, &window, 0);
}

int64_t window_slice(Tensor *window, const Operation *operation, const int64_t *sizes) {
    int64_t starts[MAX_RANK];
    int64_t steps[MAX_RANK];
    evaluate_list(operation, ATTR_starts, starts);
    evaluate_list(operation, ATTR_steps, steps);
    int64_t offset = 0;
    for (int axis = 0; axis < window->rank; axis++) {
        int64_t step = sizes[axis] > 1 ? steps[axis] : 1;
        require_inside(operation, starts[axis], window->sizes[axis]);
        require_inside(operation, starts[axis] + (sizes[axis] - 1) * step, window->sizes[axis]);
        offset += starts[axis] * window->strides[axis];
        window->sizes[axis] = sizes[axis];
        window->strides[axis] = stepped_stride(window->strides[axis], step, sizes[axis]);
    }
    window->data = (char *)window->data + offset * (int64_t)dtype_size(window->dtype);
    return offset;
}

Tensor *view_slice(const Operation *operation) {
    Tensor window = window_on(operation->inputs[0]);
    int64_t offset = window_slice(&window, operation, operation->shape.sizes);
    return view_of(operation->inputs[0], &window, offset);
}

Tensor *view_window(const Operation *operation) {
    const Tensor *x = operation->inputs[0];
    int64_t axis = node_int(operation->node, ATTR_axis);
    int64_t step = evaluate_size(operation, ATTR_step);
    int64_t dilation = evaluate_size(operation, ATTR_dilation);
    int64_t count = operation->shape.sizes[axis];
    int64_t size = operation->shape.sizes[x->rank];
    require_inside(operation, (count - 1) * step + (size - 1) * dilation, x->sizes[axis]);

    Tensor window = window_on(x);
    window.sizes[axis] = count;
    window.strides[axis] = stepped_stride(x->strides[axis], step, count);
    window.sizes[window.rank] = size;
    window.strides[window.rank++] = stepped_stride(x->strides[axis], dilation, size);
    return view_of(x, &window, 0);
}
