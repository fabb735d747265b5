/* Dtypes, devices, layouts and memory formats as objects. Hosts, TorchScript and ONNX know a device
 * as its name and the others as ints, which are called their codes here. */
#pragma once

#include "evaluator/evaluator.h"

static inline Object object_option(Option option) {
    return (Object){.kind = OBJECT_OPTION, .option = option};
}

static inline Object object_dtype(int code) {
    return object_option((Option){TYPE_DTYPE, code});
}

static inline bool is_dtype(Object object) {
    return object.kind == OBJECT_OPTION && object.option.kind == TYPE_DTYPE;
}

/* The code of an option, and any other object as it is. */
Object option_as_code(Evaluator *evaluator, Object object);
/* The option that a code stands for where `type` is declared; or else the object as it is. */
Object option_as_declared(Evaluator *evaluator, Object object, const Type *type);
/* Whether one is a dtype, and the other its code as the host passed it to this call. */
bool is_code_from_host(Evaluator *evaluator, Object a, Object b);
/* Of a dtype or its code. Fails for a complex one. */
DType dtype_of(Evaluator *evaluator, Object dtype);
const char *option_repr(Evaluator *evaluator, Option option);

extern const Native option_natives[];
