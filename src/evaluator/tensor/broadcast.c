/* PyTorch's broadcasting, which primitives do not have. */
#include "evaluator/tensor/tensor.h"
#include "support/memory.h"

static Object complaint(Evaluator *evaluator, const char *format, const Type *a, SizeList b) {
    Object operands[] = {object_string(format), make_size_list(evaluator, type_shape(a)),
                         make_size_list(evaluator, b)};
    return call_named(evaluator, "aten::format", operands, COUNT_OF(operands));
}

static Size is_one(Evaluator *evaluator, Size size) {
    return size_eq(evaluator->heap, size, size_constant(1));
}

/* The sizes of the caller's tensors are taken to be equal. Those that data or an int gives may
 * be 1. */
static bool may_stretch(Evaluator *evaluator, Size size) {
    return (size_comes_from_data(evaluator, size) || size_comes_from_int(evaluator, size)) &&
           prove(evaluator, is_one(evaluator, size)) != DECIDED_FALSE;
}

static Size broadcast_sizes(Evaluator *evaluator, Size a, Size b, Size *fits) {
    Arena *heap = evaluator->heap;
    *fits = size_constant(1);
    if (size_equal(a, b) || size_is(b, 1))
        return a;
    if (size_is(a, 1))
        return b;
    Size equal = size_eq(heap, a, b);
    Decision decision = decide(evaluator, equal);
    if (decision == DECIDED_FALSE && decide(evaluator, is_one(evaluator, a)) == DECIDED_TRUE)
        return b;
    if (decision == DECIDED_FALSE && decide(evaluator, is_one(evaluator, b)) == DECIDED_TRUE)
        return a;
    Size stretches_a = size_constant(0);
    Size stretches_b = size_constant(0);
    if (decision != DECIDED_TRUE && (may_stretch(evaluator, a) || may_stretch(evaluator, b))) {
        stretches_a = is_one(evaluator, a);
        stretches_b = is_one(evaluator, b);
    }
    *fits = size_or(heap, equal, size_or(heap, stretches_a, stretches_b));
    if (size_is_constant(a) || size_is_constant(b))
        return size_is_constant(a) ? a : b;
    if (size_is(stretches_a, 0))
        return size_is(stretches_b, 0) && size_weight(b) < size_weight(a) ? b : a;
    /* A choice mentions its operands several times, so a chain of them needs names. */
    Value *chosen = build_size(&evaluator->builder, size_select(heap, stretches_a, b, a));
    return limit_weight(evaluator,
                        bounded_element(evaluator, chosen, size_constant(0), size_max(heap, a, b)));
}

SizeList broadcast_shapes(Evaluator *evaluator, const Type *a, const Type *b) {
    int rank = a->rank > b->rank ? a->rank : b->rank;
    Size *sizes = NEW_ARRAY(evaluator->heap, Size, rank);
    for (int i = 1; i <= rank; i++) {
        Size fits;
        sizes[rank - i] =
            broadcast_sizes(evaluator, i <= a->rank ? a->sizes[a->rank - i] : size_constant(1),
                            i <= b->rank ? b->sizes[b->rank - i] : size_constant(1), &fits);
        if (prove(evaluator, fits) != DECIDED_TRUE)
            require(evaluator, fits,
                    complaint(evaluator, "the shapes {} and {} do not broadcast together", a,
                              type_shape(b)));
    }
    return (SizeList){sizes, rank};
}

static Object view_as(Evaluator *evaluator, Object tensor, Symbol op, SizeList shape) {
    if (sizes_equal(type_shape(tensor_type(tensor)), shape))
        return tensor;
    Attribute attribute = attribute_sizes(ATTR_shape, shape);
    return make_view(evaluator, tensor, op, &attribute, 1);
}

/* A slice from the origin, which gives sizes that are known to be equal one spelling. */
static Object respell(Evaluator *evaluator, Object tensor, const Size *steps, SizeList shape) {
    if (sizes_equal(type_shape(tensor_type(tensor)), shape))
        return tensor;
    Size starts[MAX_RANK] = {0};
    Attribute attributes[] = {attribute_sizes(ATTR_starts, (SizeList){starts, shape.count}),
                              attribute_sizes(ATTR_steps, (SizeList){steps, shape.count}),
                              attribute_sizes(ATTR_shape, shape)};
    return make_view(evaluator, tensor, PRIM_slice, attributes, COUNT_OF(attributes));
}

Object conform_tensor(Evaluator *evaluator, Object tensor, SizeList shape) {
    static const char *const format = "a tensor of shape {} is given where {} is needed";
    const Type *type = tensor_type(tensor);
    if ((size_t)type->rank != shape.count)
        raise_error(evaluator, complaint(evaluator, format, type, shape));
    Size steps[MAX_RANK];
    for (int i = 0; i < type->rank; i++) {
        Size equal = size_eq(evaluator->heap, type->sizes[i], shape.items[i]);
        if (prove(evaluator, equal) != DECIDED_TRUE)
            require(evaluator, equal, complaint(evaluator, format, type, shape));
        steps[i] = size_constant(1);
    }
    return respell(evaluator, tensor, steps, shape);
}

Object expand_tensor(Evaluator *evaluator, Object tensor, SizeList shape) {
    static const char *const format = "the shape {} does not broadcast to {}";
    Arena *heap = evaluator->heap;
    const Type *type = tensor_type(tensor);
    if (shape.count > MAX_RANK)
        fail(ERROR_LIMIT, "a tensor of rank %zu passes the limit of %d", shape.count, MAX_RANK);
    if ((size_t)type->rank > shape.count)
        raise_error(evaluator, complaint(evaluator, format, type, shape));
    size_t added = shape.count - type->rank;
    Size own[MAX_RANK];
    Size kept[MAX_RANK];
    Size steps[MAX_RANK];
    for (size_t i = 0; i < shape.count; i++) {
        own[i] = kept[i] = i < added ? size_constant(1) : type->sizes[i - added];
        steps[i] = size_constant(1);
        if (size_is(own[i], 1) || size_equal(own[i], shape.items[i]))
            continue;
        Size fits = size_eq(heap, own[i], shape.items[i]);
        Decision decision = decide(evaluator, fits);
        kept[i] = shape.items[i];
        if (decision == DECIDED_TRUE)
            continue;
        if (decision == DECIDED_FALSE &&
            decide(evaluator, is_one(evaluator, own[i])) == DECIDED_TRUE) {
            kept[i] = size_constant(1);
            continue;
        }
        if (may_stretch(evaluator, own[i]) || may_stretch(evaluator, shape.items[i])) {
            steps[i] = size_not(heap, is_one(evaluator, own[i]));
            fits = size_or(heap, fits, is_one(evaluator, own[i]));
        }
        require(evaluator, fits, complaint(evaluator, format, type, shape));
    }
    tensor = view_as(evaluator, tensor, PRIM_reshape, (SizeList){own, shape.count});
    tensor = respell(evaluator, tensor, steps, (SizeList){kept, shape.count});
    return view_as(evaluator, tensor, PRIM_broadcast, shape);
}

Value *expand_value(Evaluator *evaluator, Value *value, SizeList shape) {
    if (sizes_equal(type_shape(value->type), shape))
        return value;
    if (!value->type->rank && shape.count <= MAX_RANK)
        return build_broadcast(&evaluator->builder, value, shape);
    return read_tensor(evaluator, expand_tensor(evaluator, make_tensor(evaluator, value), shape));
}
