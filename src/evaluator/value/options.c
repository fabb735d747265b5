#include "evaluator/value/options.h"

#include "evaluator/control/choice.h"
#include "frontend/source_text.h"
#include "support/memory.h"

Object option_as_code(Evaluator *evaluator, Object object) {
    if (object.kind != OBJECT_OPTION)
        return object;
    return object.option.kind == TYPE_DEVICE
               ? object_string(option_string(evaluator->heap, object.option))
               : object_int(object.option.code);
}

/* PyTorch takes Python's number types for dtypes, and its own old tensor types. */
static Object dtype_of_constructor(Object function) {
    static const struct {
        const char *names;
        int code;
    } constructors[] = {
        {"FloatTensor", DTYPE_F32},    {"Float DoubleTensor", DTYPE_F64}, {"IntTensor", DTYPE_I32},
        {"Int LongTensor", DTYPE_I64}, {"Bool BoolTensor", DTYPE_BOOL},   {"ByteTensor", DTYPE_U8},
    };
    for (size_t i = 0; function.callable->op && i < COUNT_OF(constructors); i++)
        if (is_one_of(symbol_name(function.callable->op), constructors[i].names))
            return object_dtype(constructors[i].code);
    return function;
}

Object option_as_declared(Evaluator *evaluator, Object object, const Type *type) {
    for (size_t i = 0; type->kind == TYPE_UNION && i < type->element_count; i++)
        object = option_as_declared(evaluator, object, type->elements[i]);
    if (type->kind == TYPE_DTYPE && object.kind == OBJECT_FUNCTION)
        return dtype_of_constructor(object);
    Option option;
    bool is_code =
        type->kind == TYPE_DEVICE
            ? object.kind == OBJECT_STRING &&
                  device_from_name(known_string(evaluator, object), &option)
            : is_option_kind(type->kind) && object.kind == OBJECT_INT &&
                  option_from_code(type->kind, known_size(evaluator, object.size), &option);
    return is_code ? object_option(option) : object;
}

static bool holds_int(const Datum *datum, Size integer) {
    for (size_t i = 0; i < datum->count; i++)
        if (holds_int(&datum->items[i], integer))
            return true;
    return datum->kind == DATUM_INT && size_equal(datum->integer, integer);
}

bool is_code_from_host(Evaluator *evaluator, Object a, Object b) {
    Object dtype = is_dtype(a) ? a : b;
    Object code = is_dtype(a) ? b : a;
    const Call *call = evaluator->call;
    if (!is_dtype(dtype) || code.kind != OBJECT_INT || !call)
        return false;
    for (size_t i = 0; i < call->function->parameter_count; i++)
        if (holds_int(&call->arguments[i], code.size))
            return known_size(evaluator, code.size) == dtype.option.code;
    return false;
}

DType dtype_of(Evaluator *evaluator, Object dtype) {
    int64_t code =
        is_dtype(dtype) ? dtype.option.code : known_size(evaluator, index_of(evaluator, dtype));
    if (code == CODE_COMPLEX64 || code == CODE_COMPLEX128)
        fail(ERROR_UNSUPPORTED, "this operator does not take a complex dtype");
    if (!dtype_info(code))
        fail(ERROR_UNSUPPORTED, "there is no dtype with the code %lld", (long long)code);
    return (DType)code;
}

const char *option_repr(Evaluator *evaluator, Option option) {
    Arena *heap = evaluator->heap;
    if (option.kind != TYPE_DEVICE)
        return option_string(heap, option);
    return device_index(option) < 0 ? arena_format(heap, "device(type='%s')", device_type(option))
                                    : arena_format(heap, "device(type='%s', index=%d)",
                                                   device_type(option), device_index(option));
}

NATIVE(dtype) {
    return object_dtype(tensor_type(arguments[0])->dtype);
}

NATIVE(result_type) {
    for (size_t i = 0; i < count; i++)
        if (!is_number(arguments[i]) && arguments[i].kind != OBJECT_TENSOR)
            natural_value(evaluator, arguments[i]);
    return object_dtype(settled_result_dtype(evaluator, arguments, count));
}

NATIVE(promote_types) {
    DType first = dtype_of(evaluator, arguments[0]);
    return object_dtype(dtype_promote(first, dtype_of(evaluator, arguments[1])));
}

NATIVE(is_float) {
    return object_bool(dtype_is_float(dtype_of(evaluator, arguments[0])));
}

NATIVE(is_signed) {
    DType code = dtype_of(evaluator, arguments[0]);
    return object_bool(dtype_is_float(code) || dtype_is_signed(code));
}

NATIVE(element_size) {
    return object_int((int64_t)dtype_size(dtype_of(evaluator, arguments[0])));
}

NATIVE(name_of_dtype) {
    return object_string(dtype_name(dtype_of(evaluator, arguments[0])));
}

NATIVE(named_device) {
    Object device = option_as_declared(evaluator, arguments[0], type_of_kind(TYPE_DEVICE));
    if (device.kind != OBJECT_OPTION)
        fail(ERROR_INVALID, "there is no device '%s'", device.string);
    return device;
}

const Native option_natives[] = {
    {"prim::dtype", "T", dtype},
    {"prim::result_type", "O*", result_type},
    {"prim::promote_types", "AA", promote_types},
    {"prim::is_float", "A", is_float},
    {"prim::is_signed", "A", is_signed},
    {"prim::element_size", "A", element_size},
    {"prim::dtype_name", "A", name_of_dtype},
    {"prim::named_device", "S", named_device},
    {0},
};
