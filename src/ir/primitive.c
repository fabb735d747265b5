#include "ir/primitive.h"

#include <math.h>

#include "support/float_state.h"
#include "support/memory.h"

static const Primitive table[] = {
#define PRIMITIVE(name, group, inputs, dtypes, attributes)                                         \
    [PRIM_##name] = {CLASS_##group, inputs, TAKES_##dtypes, attributes},
#include "ir/symbols/primitives.def"
#undef PRIMITIVE
};

const Primitive *primitive_find(Symbol op) {
    return op != SYMBOL_NONE && op < COUNT_OF(table) ? &table[op] : NULL;
}

bool primitive_is(Symbol op, PrimitiveClass group) {
    return primitive_find(op) && table[op].group == group;
}

bool dtype_set_has(DTypeSet set, DType dtype) {
    if (set == TAKES_ALL || !dtype_info(dtype)->computes)
        return set == TAKES_ALL;
    if (dtype == DTYPE_BOOL)
        return set == TAKES_BITS || set == TAKES_COMPUTING;
    if (dtype_is_float(dtype))
        return set != TAKES_INTEGERS && set != TAKES_BITS;
    return set != TAKES_FLOATS;
}

const char *combine_name(Combine combine) {
    static const char *const names[] = {"sum", "product", "max", "min", "replace"};
    return names[combine];
}

Symbol combine_operator(Combine combine) {
    static const Symbol operators[] = {[COMBINE_SUM] = PRIM_add,
                                       [COMBINE_PRODUCT] = PRIM_mul,
                                       [COMBINE_MAX] = PRIM_max,
                                       [COMBINE_MIN] = PRIM_min,
                                       [COMBINE_REPLACE] = SYMBOL_NONE};
    return operators[combine];
}

uint64_t identity_bits(Symbol op, DType dtype) {
    uint64_t bits = 0;
    if (op == PRIM_add || op == PRIM_mul) {
        element_from_integer(dtype, &bits, op == PRIM_mul);
    } else if (dtype_is_float(dtype)) {
        element_from_real(dtype, &bits, op == PRIM_max ? -INFINITY : INFINITY);
    } else {
        uint64_t all = dtype == DTYPE_BOOL ? 1 : UINT64_MAX >> (64 - 8 * dtype_size(dtype));
        uint64_t largest = dtype_is_signed(dtype) ? all / 2 : all;
        bits = op == PRIM_min ? largest : all & ~largest;
    }
    return bits;
}

bool node_has_effects(const Node *node) {
    for (size_t i = 0; i < node->block_count; i++)
        for (const Node *inner = node->blocks[i]->first; inner; inner = inner->next)
            if (node_has_effects(inner))
                return true;
    return node->op == PRIM_check;
}

int host_kernel_run(const HostKernel *kernel, const HostOperand *inputs, size_t input_count,
                    const HostOperand *outputs, size_t output_count) {
    FloatScope *scope = float_scope_suspend();
    int status = kernel->run(kernel->context, inputs, input_count, outputs, output_count);
    float_scope_resume(scope);
    return status;
}
