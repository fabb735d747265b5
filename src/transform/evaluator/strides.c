/* The strides that eager PyTorch would give a tensor. They place nothing in memory here: they only
 * decide, as they do there, whether `reshape` and `contiguous` give a view or a copy. */
#include "transform/evaluator/evaluator.h"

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
        Handle base = {.storage = tensor.tensor->storage, .step = step->parent};
        const Size *strides =
            eager_strides(evaluator, (Object){.kind = OBJECT_TENSOR, .tensor = &base});
        for (int i = 0; step->kind == STEP_SLICE && i < step->type->rank; i++)
            offset = size_add(heap, offset, size_mul(heap, step_sizes(step, 0)[i], strides[i]));
    }
    return offset;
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

static void add_doubt(Evaluator *evaluator, Storage *copy, Storage *source, Doubt doubt) {
    doubt.other = source;
    PUSH(evaluator->heap, copy->doubts, doubt);
    doubt.other = copy;
    PUSH(evaluator->heap, source->doubts, doubt);
}

void doubt_copy(Evaluator *evaluator, Object copy, Object source) {
    Storage *storage = source.tensor->storage;
    Doubt doubt = {.type = tensor_type(source)};
    if (!storage->has_unsure_strides)
        doubt.strides = eager_strides(evaluator, source);
    bool is_sure = doubt.strides && type_constant_sizes(doubt.type, NULL);
    for (int i = 0; is_sure && i < doubt.type->rank; i++)
        is_sure = size_is_constant(doubt.strides[i]);
    if (is_sure)
        return;
    add_doubt(evaluator, copy.tensor->storage, storage, doubt);
    for (size_t i = 0; i < storage->peers.count; i++)
        add_doubt(evaluator, copy.tensor->storage, storage->peers.items[i], doubt);
}

/* An object file has no guards, and takes it that its sizes do not coincide. */
static bool may_coincide(Evaluator *evaluator, Size a, Size b) {
    Size condition = size_eq(evaluator->heap, a, b);
    if (size_is_constant(condition))
        return false;
    Decision decision = decide(evaluator, condition);
    return decision == UNDECIDED ? size_comes_from_data(evaluator, condition)
                                 : decision == DECIDED_TRUE;
}

/* Whether, at this call's sizes, an axis vanishes or continues the next one. */
bool may_be_view(Evaluator *evaluator, const Doubt *doubt) {
    if (!doubt->strides)
        return true;
    Size dense = size_constant(1);
    for (int i = doubt->type->rank - 1; i >= 0; i--) {
        Size size = doubt->type->sizes[i];
        if (size_is(size, 1))
            continue;
        if (may_coincide(evaluator, size, size_constant(1)) ||
            may_coincide(evaluator, doubt->strides[i], dense))
            return true;
        dense = size_mul(evaluator->heap, doubt->strides[i], size);
    }
    return false;
}

Storage *possible_alias(Evaluator *evaluator, const Doubt *doubt) {
    return may_be_view(evaluator, doubt) ? doubt->other : NULL;
}

const Size *strides_after(Evaluator *evaluator, Object base, const Step *step) {
    Arena *heap = evaluator->heap;
    if (step->kind == STEP_RESHAPE) {
        const Size *strides = strides_of_reshape(evaluator, base, type_shape(step->type));
        return strides ? strides : contiguous_strides(heap, type_shape(step->type));
    }
    const Type *type = tensor_type(base);
    const Size *before = eager_strides(evaluator, base);
    Size *after = NEW_ARRAY(heap, Size, step->type->rank);
    for (int i = 0; i < type->rank; i++) {
        after[i] = before[step->kind == STEP_PERMUTE ? step_sizes(step, 0)[i].constant : i];
        if (step->kind == STEP_SLICE)
            after[i] = size_mul(heap, after[i], step_sizes(step, 1)[i]);
        if (step->kind == STEP_BROADCAST && !size_equal(type->sizes[i], step->type->sizes[i]))
            after[i] = size_constant(0);
    }
    if (step->kind == STEP_WINDOW) {
        enum { AXIS, STEP = 3, DILATION };
        int64_t axis = step->attributes[AXIS].size.constant;
        after[axis] = size_mul(heap, before[axis], step->attributes[STEP].size);
        after[type->rank] = size_mul(heap, before[axis], step->attributes[DILATION].size);
    }
    return after;
}

/* A size is taken to be large, and an int, which may be an offset into one, to be small. */
static Size generic_value(void *context, const Atom *variable) {
    (void)context;
    Range range = variable->range;
    int64_t value = range.min < 0 ? 2 : 1021;
    return size_constant(value < range.min ? range.min : value > range.max ? range.max : value);
}

bool may_be_permuted(Object object) {
    if (object.kind != OBJECT_TENSOR || tensor_type(object)->rank < 2)
        return false;
    const Storage *storage = object.tensor->storage;
    return object.tensor->step || storage->strides || storage->has_unsure_strides;
}

static bool sets_order(Evaluator *evaluator, Object operand, const Type *result) {
    if (operand.kind != OBJECT_TENSOR ||
        !sizes_equal(type_shape(result), type_shape(tensor_type(operand))))
        return false;
    const Size *strides = eager_strides(evaluator, operand);
    for (int i = 0; i < result->rank; i++)
        if (size_is(strides[i], 0) && !size_is(result->sizes[i], 1))
            return false;
    return true;
}

void inherit_strides(Evaluator *evaluator, Object result, const Object *operands, size_t count) {
    const Type *type = tensor_type(result);
    Storage *storage = result.tensor->storage;
    const Object *first = NULL;
    for (size_t i = count; i-- > 0;) {
        if (operands[i].kind == OBJECT_TENSOR && operands[i].tensor->storage == storage)
            return;
        first = sets_order(evaluator, operands[i], type) ? &operands[i] : first;
    }
    if (result.tensor->step || !first)
        return;
    Object operand = *first;
    storage->has_unsure_strides |= operand.tensor->storage->has_unsure_strides;
    if (eager_is_contiguous(evaluator, operand))
        return;
    const Size *model = eager_strides(evaluator, operand);
    int order[MAX_RANK]; /* innermost first */
    int64_t lengths[MAX_RANK];
    for (int i = 0; i < type->rank; i++) {
        int axis = type->rank - 1 - i;
        int place = i;
        lengths[axis] = size_rewrite(evaluator->heap, model[axis], generic_value, NULL).constant;
        for (; place && lengths[order[place - 1]] > lengths[axis]; place--)
            order[place] = order[place - 1];
        order[place] = axis;
    }
    Size *strides = NEW_ARRAY(evaluator->heap, Size, type->rank);
    Size stride = size_constant(1);
    for (int i = 0; i < type->rank; i++) {
        strides[order[i]] = stride;
        stride = size_mul(evaluator->heap, stride, type->sizes[order[i]]);
    }
    storage->strides = strides;
}
