/* Finds the operands of a write that are views of the tensor being written. Where they lie in it
 * decides whether PyTorch has an answer, which the library's overlap.py works out. */
#include "evaluator/tensor/tensor.h"
#include "support/memory.h"

static Object footprint(Evaluator *evaluator, Object tensor) {
    SizeList shape = type_shape(tensor_type(tensor));
    SizeList strides = {eager_strides(evaluator, tensor), shape.count};
    Object fields[] = {make_size_list(evaluator, shape), make_size_list(evaluator, strides),
                       object_size(eager_offset(evaluator, tensor))};
    return call_named(evaluator, "helper::footprint", fields, COUNT_OF(fields));
}

static void refuse_shared(Evaluator *evaluator, const char *name, Object target, Object source,
                          bool is_first) {
    if (source.kind != OBJECT_TENSOR || source.tensor->storage != target.tensor->storage ||
        tensor_type(source)->dtype != tensor_type(target)->dtype)
        return;
    Object arguments[] = {object_string(name), object_bool(is_first), footprint(evaluator, target),
                          footprint(evaluator, source)};
    call_named(evaluator, "helper::require_no_overlap", arguments, COUNT_OF(arguments));
}

void refuse_overlap(Evaluator *evaluator, const char *name, Object target, Object source,
                    bool is_first) {
    if (target.kind != OBJECT_TENSOR)
        return;
    refuse_shared(evaluator, name, target, source, is_first);
    if (is_list_or_tuple(source) && !source.sequence->state.rows)
        for (size_t i = 0; i < source.sequence->state.count; i++)
            refuse_shared(evaluator, name, target, source.sequence->state.items[i], false);
}
