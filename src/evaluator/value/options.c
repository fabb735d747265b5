/* Dtypes, devices, layouts and memory formats as objects. Hosts, TorchScript and ONNX know a device
 * as its name and the others as ints, which are called their codes here. */
#include "evaluator/value/value.h"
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
    const Call *call = evaluator->mode.call;
    if (!is_dtype(dtype) || code.kind != OBJECT_INT || !call)
        return false;
    bool is_given = false;
    for (size_t i = 0; i < call->function->parameter_count; i++)
        is_given |= holds_int(&call->arguments[i], code.size);
    if (!is_given || known_size(evaluator, code.size) != dtype.option.code)
        return false;
    if (call->caller)
        fail(ERROR_UNSUPPORTED, "a dtype is compared with an int that is its code; if that stands "
                                "for the dtype, annotate its parameter as torch.dtype");
    return true;
}

const char *option_repr(Evaluator *evaluator, Option option) {
    Arena *heap = evaluator->heap;
    if (option.kind != TYPE_DEVICE)
        return option_string(heap, option);
    return device_index(option) < 0 ? arena_format(heap, "device(type='%s')", device_type(option))
                                    : arena_format(heap, "device(type='%s', index=%d)",
                                                   device_type(option), device_index(option));
}
