/* PyTorch's type promotion, and conversions between dtypes. */
#include "evaluator/tensor/tensor.h"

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

static DType result_dtype(const Evaluator *evaluator, const Object *operands, size_t count) {
    DType tensors = DTYPE_UNKNOWN;
    DType scalars = DTYPE_UNKNOWN;
    DType numbers = DTYPE_UNKNOWN;
    for (size_t i = 0; i < count; i++) {
        if (operands[i].kind != OBJECT_TENSOR) {
            numbers =
                promote(numbers, operands[i].kind == OBJECT_FLOAT ? DTYPE_F32
                                                                  : number_dtype(operands[i].kind));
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

DType settled_result_dtype(Evaluator *evaluator, const Object *operands, size_t count) {
    if (!evaluator->choices.count)
        return result_dtype(evaluator, operands, count);
    Object *widest = NEW_ARRAY(evaluator->heap, Object, count);
    Object *narrowest = NEW_ARRAY(evaluator->heap, Object, count);
    for (size_t i = 0; i < count; i++) {
        widest[i] = narrowest[i] = resolve_choice(evaluator, operands[i]);
        while (narrowest[i].choice)
            narrowest[i] = choice_of(evaluator, narrowest[i]).narrow;
    }
    DType dtype = result_dtype(evaluator, widest, count);
    if (dtype == result_dtype(evaluator, narrowest, count))
        return dtype;
    /* One number of the widest kind is enough to give that dtype. */
    ObjectKind kind = dtype_is_float(dtype) ? OBJECT_FLOAT : OBJECT_INT;
    Size any = size_constant(0);
    for (size_t i = 0; i < count; i++) {
        if (!widest[i].choice || widest[i].kind != kind)
            continue;
        note_kind_use(evaluator, widest[i]);
        any = limit_weight(
            evaluator, size_or(evaluator->heap, any, choice_of(evaluator, widest[i]).condition));
    }
    assume_wide(evaluator, any, kind);
    return dtype;
}

bool is_low_precision(DType dtype) {
    return !dtype_info(dtype)->computes && !dtype_is_half(dtype);
}

Value *convert(Evaluator *evaluator, Value *value, DType dtype) {
    if (value->type->dtype == dtype)
        return value;
    if (is_low_precision(value->type->dtype)) {
        Object tensor = make_tensor(evaluator, value);
        value = read_tensor(evaluator,
                            call_named(evaluator, "helper::decode_low_precision", &tensor, 1));
    }
    if (!is_low_precision(dtype))
        return build_cast(&evaluator->builder, value, dtype);
    Object arguments[] = {make_tensor(evaluator, value), object_dtype(dtype)};
    return read_tensor(evaluator,
                       call_named(evaluator, "helper::encode_low_precision", arguments, 2));
}
