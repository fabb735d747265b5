#include "ir/match.h"

#include <math.h>
#include <string.h>

enum { MOST_COMPARED = 16 };

Node *match_op(const Value *value, Symbol op) {
    return value_op(value) == op ? value->node : NULL;
}

static bool is_uniform(const Tensor *tensor) {
    bool repeats = true;
    for (int axis = 0; axis < tensor->rank; axis++)
        repeats &= tensor->sizes[axis] == 1 || tensor->strides[axis] == 0;
    int64_t count = tensor_count(tensor);
    if (repeats || count > MOST_COMPARED)
        return repeats && count > 0;
    for (int64_t i = 1; i < count; i++) {
        if (memcmp(tensor_element(tensor, i), tensor->data, dtype_size(tensor->dtype)) != 0)
            return false;
    }
    return count > 0;
}

const void *match_filled(const Value *value) {
    while (match_op(value, PRIM_broadcast) || match_op(value, PRIM_reshape))
        value = value->node->inputs[0];
    if (!match_op(value, PRIM_constant))
        return NULL;
    const Tensor *tensor = node_tensor(value->node, ATTR_value);
    return is_uniform(tensor) ? tensor->data : NULL;
}

bool is_filled_with(const Value *value, double number) {
    DType dtype = value->type->dtype;
    const void *element = match_filled(value);
    if (!element || !(dtype_info(dtype)->computes || dtype_is_half(dtype)))
        return false;
    double real = element_as_real(dtype, element);
    return real == number && (!dtype_is_float(dtype) || !signbit(real) == !signbit(number));
}

bool provably_at_most(Arena *arena, Size a, Size b) {
    return size_is(size_le(arena, a, b), 1);
}
