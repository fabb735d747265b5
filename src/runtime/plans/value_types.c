#include "runtime/plans/value_types.h"

#include "runtime/state/globals.h"

static const Type *type_of_datum(Arena *arena, const Datum *datum) {
    static const TypeKind kinds[] = {
        [DATUM_NONE] = TYPE_NONE,   [DATUM_BOOL] = TYPE_BOOL,     [DATUM_INT] = TYPE_INT,
        [DATUM_FLOAT] = TYPE_FLOAT, [DATUM_STRING] = TYPE_STRING, [DATUM_LIST] = TYPE_LIST,
        [DATUM_TUPLE] = TYPE_TUPLE, [DATUM_DICT] = TYPE_DICT,     [DATUM_OBJECT] = TYPE_ANY,
    };
    if (datum->kind == DATUM_TENSOR)
        return datum->type ? datum->type : type_of_tensor(arena, datum->tensor);
    return type_of_kind(kinds[datum->kind]);
}

/* Any one call will do to show a difference, so each open size is given one number. */
static Datum sample_input(Arena *arena, const Type *declared, size_t slot) {
    enum { SAMPLE_SIZE = 8 };
    if (declared->kind != TYPE_TENSOR || declared->dtype == DTYPE_UNKNOWN || declared->rank < 0)
        fail(ERROR_DYNAMIC, "an input's type is not declared in full");
    Size sizes[MAX_RANK];
    for (int axis = 0; axis < declared->rank; axis++) {
        Size size = declared->sizes[axis];
        sizes[axis] =
            size_is_constant(size) && size.constant >= 0 ? size : size_constant(SAMPLE_SIZE);
    }
    return (Datum){.kind = DATUM_TENSOR,
                   .type = type_tensor(arena, declared->dtype, declared->rank, sizes),
                   .slot = slot};
}

void find_value_types(void *module, Arena *arena, const Function *source,
                      const Value *const values[2], const Type *types[2]) {
    Guard guard;
    irjit_function *function = function_create(&guard, module, source);
    Datum *inputs = NEW_ARRAY(arena, Datum, function->inputs.count);
    for (size_t i = 0, slot = 0; i < function->inputs.count; i++)
        if (!function->inputs.items[i].port.optional)
            inputs[i] = sample_input(arena, function->inputs.items[i].type, slot++);
    prepare_shared_globals(function, &(irjit_call_options){0});
    Call call = function_bind(arena, function, inputs);
    call.taps = values;
    call.tap_count = 2;
    Specialization specialization = {.graph = graph_create(arena)};
    specialize(&call, &specialization);
    for (size_t i = 0; i < 2; i++)
        types[i] = type_of_datum(arena, &specialization.result.items[i + 1]);
    guard_release(&guard);
}
