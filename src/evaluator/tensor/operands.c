/* PyTorch's type promotion and broadcasting, which primitives do not have. */
#include "evaluator/caller.h"
#include "evaluator/control/choice.h"
#include "evaluator/value/options.h"
#include "support/memory.h"

static DType promote(DType a, DType b) {
    return a == DTYPE_UNKNOWN ? b : b == DTYPE_UNKNOWN ? a : dtype_promote(a, b);
}

/* A lesser operand counts only if it is of a higher category. */
static DType combine_classes(DType greater, DType lesser) {
    if (greater == DTYPE_UNKNOWN || lesser == DTYPE_UNKNOWN)
        return promote(greater, lesser);
    if (dtype_is_float(greater))
        return greater;
    return greater == DTYPE_BOOL || dtype_is_float(lesser) ? promote(greater, lesser) : greater;
}

static DType number_dtype(Object number, DType real) {
    return number.kind == OBJECT_FLOAT ? real : number.kind == OBJECT_INT ? DTYPE_I64 : DTYPE_BOOL;
}

DType result_dtype(const Evaluator *evaluator, const Object *operands, size_t count) {
    DType tensors = DTYPE_UNKNOWN;
    DType scalars = DTYPE_UNKNOWN;
    DType numbers = DTYPE_UNKNOWN;
    for (size_t i = 0; i < count; i++) {
        if (operands[i].kind != OBJECT_TENSOR) {
            numbers = promote(numbers, number_dtype(operands[i], DTYPE_F32));
            continue;
        }
        const Type *type = tensor_type(operands[i]);
        DType *class = type->rank ? &tensors : &scalars;
        *class = promote(*class, type->dtype);
    }
    DType of_tensors = combine_classes(tensors, scalars);
    if (numbers == DTYPE_F32 && of_tensors != DTYPE_UNKNOWN && !dtype_is_float(of_tensors))
        return default_dtype(evaluator);
    return combine_classes(tensors, combine_classes(scalars, numbers));
}

static bool is_narrow(DType dtype) {
    return !dtype_info(dtype)->computes && !dtype_is_half(dtype);
}

Value *convert(Evaluator *evaluator, Value *value, DType dtype) {
    if (value->type->dtype == dtype)
        return value;
    if (is_narrow(value->type->dtype)) {
        Object tensor = make_tensor(evaluator, value);
        value = read_tensor(evaluator, call_named(evaluator, "helper::decode_narrow", &tensor, 1));
    }
    if (!is_narrow(dtype))
        return build_cast(&evaluator->builder, value, dtype);
    Object arguments[] = {make_tensor(evaluator, value), object_dtype(dtype)};
    return read_tensor(evaluator, call_named(evaluator, "helper::encode_narrow", arguments, 2));
}

Value *natural_value(Evaluator *evaluator, Object operand) {
    Builder *builder = &evaluator->builder;
    operand = settle_choice(evaluator, operand);
    switch (operand.kind) {
    case OBJECT_TENSOR:
        return read_tensor(evaluator, operand);
    case OBJECT_BOOL:
        return condition_value(evaluator, operand.size);
    case OBJECT_INT:
        return build_size(builder, operand.size);
    case OBJECT_FLOAT:
        return operand.value ? operand.value : build_real(builder, DTYPE_F64, operand.real);
    default:
        fail(ERROR_INVALID, "a tensor or a number is needed, not %s",
             object_describe(evaluator, operand));
    }
}

Value *operand_value(Evaluator *evaluator, Object operand, DType dtype) {
    if (operand.choice && is_number(operand))
        return choice_value(evaluator, operand, dtype);
    if (!is_constant_number(operand) || is_narrow(dtype))
        return convert(evaluator, natural_value(evaluator, operand), dtype);
    return operand.kind == OBJECT_FLOAT
               ? build_real(&evaluator->builder, dtype, operand.real)
               : build_integer(&evaluator->builder, dtype, operand.size.constant);
}

static Object complaint(Evaluator *evaluator, const char *format, const Type *a, SizeList b) {
    Object shapes[] = {make_size_list(evaluator, type_shape(a)), make_size_list(evaluator, b)};
    return format_string(evaluator, format, shapes, 2);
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

static Object view_as(Evaluator *evaluator, Object tensor, StepKind kind, SizeList shape) {
    if (sizes_equal(type_shape(tensor_type(tensor)), shape))
        return tensor;
    Attribute attribute = attribute_sizes(ATTR_shape, shape);
    return make_view(evaluator, tensor, kind, &attribute, 1);
}

/* A slice from the origin, which gives sizes that are known to be equal one spelling. */
static Object respell(Evaluator *evaluator, Object tensor, const Size *steps, SizeList shape) {
    if (sizes_equal(type_shape(tensor_type(tensor)), shape))
        return tensor;
    Size starts[MAX_RANK] = {0};
    Attribute attributes[] = {attribute_sizes(ATTR_starts, (SizeList){starts, shape.count}),
                              attribute_sizes(ATTR_steps, (SizeList){steps, shape.count}),
                              attribute_sizes(ATTR_shape, shape)};
    return make_view(evaluator, tensor, STEP_SLICE, attributes, COUNT_OF(attributes));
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
    tensor = view_as(evaluator, tensor, STEP_RESHAPE, (SizeList){own, shape.count});
    tensor = respell(evaluator, tensor, steps, (SizeList){kept, shape.count});
    return view_as(evaluator, tensor, STEP_BROADCAST, shape);
}

Value *expand_value(Evaluator *evaluator, Value *value, SizeList shape) {
    if (sizes_equal(type_shape(value->type), shape))
        return value;
    if (!value->type->rank && shape.count <= MAX_RANK)
        return build_broadcast(&evaluator->builder, value, shape);
    return read_tensor(evaluator, expand_tensor(evaluator, make_tensor(evaluator, value), shape));
}

static bool is_comparison(Symbol op) {
    return op == PRIM_eq || op == PRIM_ne || op == PRIM_lt || op == PRIM_le;
}

/* Whether an operand enters arithmetic on narrow elements without being rounded to their dtype. A
 * number mostly does, and so does a tensor of rank 0 that scales them. */
static bool keeps_precision(Symbol op, Object operand, size_t position, DType dtype) {
    if (is_number(operand))
        return !is_comparison(op) && op != PRIM_add && op != PRIM_sub;
    return dtype_is_half(dtype) && (op == PRIM_mul || op == PRIM_div) && position == 1 &&
           !tensor_type(operand)->rank;
}

Object apply_elementwise(Evaluator *evaluator, Symbol op, const Object *operands, size_t count) {
    const Type *common = NULL;
    for (size_t i = 0; i < count; i++) {
        if (is_number(operands[i]))
            continue;
        if (operands[i].kind != OBJECT_TENSOR)
            natural_value(evaluator, operands[i]);
        const Type *type = tensor_type(operands[i]);
        if (common && type->rank && !sizes_equal(type_shape(common), type_shape(type))) {
            SizeList shape = broadcast_shapes(evaluator, common, type);
            common = type_tensor(evaluator->heap, type->dtype, (int)shape.count, shape.items);
        }
        common = common ? common : type;
    }
    size_t first = op == PRIM_select;
    DType dtype = settled_result_dtype(evaluator, operands + first, count - first);
    if (primitive_find(op)->dtypes == TAKES_FLOATS && !dtype_is_float(dtype))
        dtype = common ? default_dtype(evaluator) : DTYPE_F64;
    refuse_autocast(evaluator, op, dtype);
    if (!common && dtype != DTYPE_I64 &&
        (dtype != DTYPE_BOOL || primitive_find(op)->dtypes == TAKES_NUMBERS))
        dtype = dtype_is_float(dtype) ? DTYPE_F64 : DTYPE_I64;
    if (dtype == DTYPE_BOOL && (op == PRIM_add || op == PRIM_mul))
        op = op == PRIM_add ? PRIM_bit_or : PRIM_bit_and;
    DType working = dtype_info(dtype)->computes || op == PRIM_select ? dtype
                    : dtype_is_float(dtype)                          ? DTYPE_F32
                                                                     : DTYPE_I32;
    Value *values[3];
    for (size_t i = 0; i < count; i++) {
        bool rounds_first = !keeps_precision(op, operands[i], i, dtype);
        Value *value = operand_value(evaluator, operands[i],
                                     i < first      ? DTYPE_BOOL
                                     : rounds_first ? dtype
                                                    : working);
        value = i < first ? value : convert(evaluator, value, working);
        values[i] = common ? expand_value(evaluator, value, type_shape(common)) : value;
    }
    Value *result = build_primitive(&evaluator->builder, op, values, count, NULL, 0);
    if (!is_comparison(op))
        result = convert(evaluator, result, dtype);
    return common ? make_tensor(evaluator, result) : element_of(evaluator, result, 0);
}

void assign_tensor(Evaluator *evaluator, Object tensor, Object value) {
    const Type *type = tensor_type(tensor);
    Value *given =
        expand_value(evaluator, operand_value(evaluator, value, type->dtype), type_shape(type));
    refuse_write_to_leaf(evaluator, tensor);
    /* `x[i] += y` ends by assigning a view to itself. */
    if (given != read_tensor(evaluator, tensor))
        write_tensor(evaluator, tensor, given);
}
