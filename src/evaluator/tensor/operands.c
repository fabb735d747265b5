/* Numbers and tensors as the operands of primitives, and the elementwise primitives on them. */
#include "evaluator/tensor/tensor.h"

Value *natural_value(Evaluator *evaluator, Object operand) {
    operand = settle_choice(evaluator, operand);
    if (operand.kind == OBJECT_TENSOR)
        return read_tensor(evaluator, operand);
    if (!is_number(operand))
        fail(ERROR_INVALID, "a tensor or a number is needed, not %s",
             object_describe(evaluator, operand));
    return number_value(evaluator, operand);
}

static Value *choice_value(Evaluator *evaluator, Object number, DType dtype) {
    number = resolve_choice(evaluator, number);
    if (!number.choice || (number.kind == OBJECT_FLOAT && dtype == DTYPE_F64)) {
        number.choice = 0;
        return operand_value(evaluator, number, dtype);
    }
    Choice choice = choice_of(evaluator, number);
    Value *flag = condition_value(evaluator, choice.condition);
    Value *wide = operand_value(evaluator, choice.wide, dtype);
    Value *narrow = operand_value(evaluator, choice.narrow, dtype);
    return build_select(&evaluator->builder, flag, wide, narrow);
}

Value *operand_value(Evaluator *evaluator, Object operand, DType dtype) {
    if (operand.choice && is_number(operand))
        return choice_value(evaluator, operand, dtype);
    if (!is_constant_number(operand) || is_low_precision(dtype))
        return convert(evaluator, natural_value(evaluator, operand), dtype);
    return operand.kind == OBJECT_FLOAT
               ? build_real(&evaluator->builder, dtype, operand.real)
               : build_integer(&evaluator->builder, dtype, operand.size.constant);
}

Object make_choice(Evaluator *evaluator, Size condition, Object wide, Object narrow) {
    Decision decision = prove(evaluator, condition);
    if (decision != UNDECIDED)
        return decision == DECIDED_TRUE ? wide : narrow;
    Object object = wide;
    if (wide.kind == OBJECT_INT) {
        /* Never a constant, even for 1 and True, or it could be printed or used as a known int. */
        Size size = size_select(evaluator->heap, condition, wide.size, narrow.size);
        Range range = size_range(size);
        range = range.min == range.max ? (Range){0, 1} : range;
        object.size = bind_variable(evaluator, build_size(&evaluator->builder, size), range);
    }
    if (wide.kind == OBJECT_FLOAT) {
        Value *flag = condition_value(evaluator, condition);
        Value *real = operand_value(evaluator, wide, DTYPE_F64);
        Value *converted = operand_value(evaluator, narrow, DTYPE_F64);
        object.value = build_select(&evaluator->builder, flag, real, converted);
    }
    /* A derivative rule has no user's code in it, and no use for a kind. */
    if (!evaluator->mode.call)
        return object;
    const Node *origin = evaluator->activation->node;
    PUSH(evaluator->heap, evaluator->choices,
         (Choice){condition, wide, narrow, origin, evaluator->builder.block});
    object.choice = (uint32_t)evaluator->choices.count;
    return object;
}

Object choose_number(Evaluator *evaluator, Size condition, Object first, Object second) {
    Decision decision = decide(evaluator, condition);
    if (decision != UNDECIDED)
        return decision == DECIDED_TRUE ? first : second;
    return first.kind > second.kind
               ? make_choice(evaluator, condition, first, second)
               : make_choice(evaluator, size_not(evaluator->heap, condition), second, first);
}

static bool is_comparison(Symbol op) {
    return op == PRIM_eq || op == PRIM_ne || op == PRIM_lt || op == PRIM_le;
}

/* Whether an operand enters arithmetic on low-precision elements without being rounded to their
 * dtype. A number mostly does, and so does a tensor of rank 0 that scales them. */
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

void store_number(DType dtype, void *element, Object number) {
    if (number.kind == OBJECT_FLOAT)
        element_from_real(dtype, element, number.real);
    else
        element_from_integer(dtype, element, number.size.constant);
}
