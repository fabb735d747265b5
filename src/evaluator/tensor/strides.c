/* The strides that eager PyTorch would give a tensor. They place nothing in memory here: they only
 * decide, as they do there, whether `reshape` and `contiguous` give a view or a copy. */
#include "evaluator/tensor/tensor.h"

static Size *contiguous_strides(Arena *heap, SizeList shape) {
    Size *strides = NEW_ARRAY(heap, Size, shape.count);
    Size stride = size_constant(1);
    for (size_t i = shape.count; i > 0; i--) {
        strides[i - 1] = stride;
        if (i > 1 && !size_is(shape.items[i - 1], 0))
            stride = size_mul(heap, stride, shape.items[i - 1]);
    }
    return strides;
}

const Size *eager_strides(Evaluator *evaluator, Object tensor) {
    const Handle *handle = tensor.tensor;
    const Size *strides = handle->step ? handle->step->strides : handle->storage->strides;
    return strides ? strides : contiguous_strides(evaluator->heap, type_shape(tensor_type(tensor)));
}

Size eager_offset(Evaluator *evaluator, Object tensor) {
    Arena *heap = evaluator->heap;
    Size offset = size_constant(0);
    for (const Step *step = tensor.tensor->step; step; step = step->parent) {
        if (step->op == PRIM_alias)
            return size_add(heap, offset, step->offset);
        Handle base = {.storage = tensor.tensor->storage, .step = step->parent};
        const Size *strides =
            eager_strides(evaluator, (Object){.kind = OBJECT_TENSOR, .tensor = &base});
        for (int i = 0; step->op == PRIM_slice && i < step->type->rank; i++)
            offset = size_add(heap, offset, size_mul(heap, step_sizes(step, 0)[i], strides[i]));
    }
    return offset;
}

bool is_told_by_strides(Object tensor) {
    for (const Step *step = tensor.tensor->step; step; step = step->parent)
        if (step->op == PRIM_neg || step->op == PRIM_bitcast || step->op == PRIM_alias)
            return false;
    return true;
}

bool eager_is_contiguous(Evaluator *evaluator, Object tensor) {
    if (!tensor.tensor->step && !tensor.tensor->storage->strides)
        return true;
    const Type *type = tensor_type(tensor);
    const Size *strides = eager_strides(evaluator, tensor);
    const Size *usual = contiguous_strides(evaluator->heap, type_shape(type));
    for (int i = 0; i < type->rank; i++)
        if (!size_is(type->sizes[i], 1) && !size_equal(strides[i], usual[i]))
            return size_is(type_count(evaluator->heap, type), 0);
    return true;
}

/* Each run of axes that is dense in memory must be covered by whole axes of the new shape. NULL if
 * one is not. */
static Size *strides_of_reshape(Evaluator *evaluator, Object tensor, SizeList shape) {
    Arena *heap = evaluator->heap;
    Size *result = contiguous_strides(heap, shape);
    if (eager_is_contiguous(evaluator, tensor))
        return result;
    const Type *type = tensor_type(tensor);
    const Size *strides = eager_strides(evaluator, tensor);
    size_t unplaced = shape.count;
    for (int axis = type->rank - 1; axis >= 0;) {
        Size unit = strides[axis];
        Size run = type->sizes[axis--];
        for (; axis >= 0; axis--) {
            if (size_is(run, 1))
                unit = strides[axis];
            else if (!size_is(type->sizes[axis], 1) &&
                     !size_equal(strides[axis], size_mul(heap, run, unit)))
                break;
            run = size_mul(heap, run, type->sizes[axis]);
        }
        Size covered = size_constant(1);
        while (unplaced && !size_equal(covered, run)) {
            result[--unplaced] = size_mul(heap, covered, unit);
            covered = size_mul(heap, covered, shape.items[unplaced]);
        }
        if (!size_equal(covered, run))
            return NULL;
    }
    return result;
}

bool eager_can_view(Evaluator *evaluator, Object tensor, SizeList shape) {
    return eager_is_contiguous(evaluator, tensor) || strides_of_reshape(evaluator, tensor, shape);
}

const Size *strides_after(Evaluator *evaluator, Object base, const Step *step) {
    Arena *heap = evaluator->heap;
    if (step->op == PRIM_reshape) {
        const Size *strides = strides_of_reshape(evaluator, base, type_shape(step->type));
        return strides ? strides : contiguous_strides(heap, type_shape(step->type));
    }
    const Type *type = tensor_type(base);
    const Size *before = eager_strides(evaluator, base);
    Size *after = NEW_ARRAY(heap, Size, step->type->rank);
    for (int i = 0; i < type->rank; i++) {
        after[i] = before[step->op == PRIM_permute ? step_sizes(step, 0)[i].constant : i];
        if (step->op == PRIM_slice)
            after[i] = size_mul(heap, after[i], step_sizes(step, 1)[i]);
        if (step->op == PRIM_broadcast && !size_equal(type->sizes[i], step->type->sizes[i]))
            after[i] = size_constant(0);
    }
    if (step->op == PRIM_window) {
        enum { AXIS, STEP = 3, DILATION };
        int64_t axis = step->attributes[AXIS].size.constant;
        after[axis] = size_mul(heap, before[axis], step->attributes[STEP].size);
        after[type->rank] = size_mul(heap, before[axis], step->attributes[DILATION].size);
    }
    return after;
}
