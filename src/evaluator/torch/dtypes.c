/* The functions of `prim` on dtypes, devices and PyTorch's settings. */
#include "evaluator/torch/torch.h"

static DType any_dtype_of(Evaluator *evaluator, Object dtype) {
    int64_t code =
        is_dtype(dtype) ? dtype.option.code : known_size(evaluator, index_of(evaluator, dtype));
    if (!dtype_info(code))
        fail(ERROR_UNSUPPORTED, "there is no dtype with the code %lld", (long long)code);
    return (DType)code;
}

DType dtype_of(Evaluator *evaluator, Object dtype) {
    DType found = any_dtype_of(evaluator, dtype);
    if (dtype_is_complex(found))
        fail(ERROR_UNSUPPORTED, "this operator does not take a complex dtype");
    return found;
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
    return object_int((int64_t)dtype_size(any_dtype_of(evaluator, arguments[0])));
}

NATIVE(name_of_dtype) {
    return object_string(dtype_name(any_dtype_of(evaluator, arguments[0])));
}

NATIVE(named_device) {
    Object device = option_as_declared(evaluator, arguments[0], type_of_kind(TYPE_DEVICE));
    if (device.kind != OBJECT_OPTION)
        fail(ERROR_INVALID, "there is no device '%s'", device.string);
    return device;
}

NATIVE(get_default_dtype) {
    return object_dtype(default_dtype(evaluator));
}

NATIVE(autocasts) {
    return object_bool(caller_autocasts(evaluator));
}

NATIVE(observe_grad_mode) {
    require_grad_mode(evaluator);
    return object_none();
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
    {"prim::default_dtype", "", get_default_dtype},
    {"prim::autocasts", "", autocasts},
    {"prim::observe_grad_mode", "", observe_grad_mode},
    {0},
};
