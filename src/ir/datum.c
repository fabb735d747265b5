#include "ir/datum.h"

Datum hold_number(Arena *arena, Datum number) {
    DType dtype = number.kind == DATUM_FLOAT ? DTYPE_F64
                  : number.kind == DATUM_INT ? DTYPE_I64
                                             : DTYPE_BOOL;
    Tensor *tensor = tensor_give(arena, tensor_create(dtype, 0, NULL));
    if (dtype == DTYPE_F64)
        element_from_real(dtype, tensor->data, number.real);
    else
        element_from_integer(dtype, tensor->data, number.integer.constant);
    return (Datum){.kind = DATUM_TENSOR, .tensor = tensor, .is_weight = true, .holds_number = true};
}
