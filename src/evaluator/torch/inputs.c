/* The tensors that a call is given, and whether it has written them. */
#include "evaluator/torch/torch.h"
#include "support/memory.h"

static Value *value_of_data(Evaluator *evaluator, const Datum *datum) {
    Tensor *data = datum->tensor;
    if (datum->is_weight || !evaluator->mode.interpreter)
        return build_constant(&evaluator->builder, data);
    Value *value =
        block_add_parameter(evaluator->graph->body, type_of_tensor(evaluator->heap, data));
    value->requires_grad = datum->requires_grad;
    note_data(evaluator, value, tensor_retain(data));
    return value;
}

static Object remember_input(Evaluator *evaluator, const void *key, Object tensor) {
    map_put(evaluator->arena, &evaluator->inputs_by_source, key,
            COPY_ARRAY(evaluator->arena, Object, &tensor, 1));
    return tensor;
}

static Object view_of_base(Evaluator *evaluator, const Datum *datum) {
    const Tensor *window = datum->tensor;
    Object operands[] = {
        argument_object(evaluator, datum->base),
        make_size_list(evaluator, shape_of_sizes(evaluator->heap, window->rank, window->sizes)),
        make_size_list(evaluator, shape_of_sizes(evaluator->heap, window->rank, window->strides)),
        object_size(datum->integer), object_bool(false)};
    return call_named(evaluator, "archive::view_of", operands, COUNT_OF(operands));
}

static Datum datum_of_pairs(Evaluator *evaluator, const Datum *datum) {
    Datum pairs = *datum;
    pairs.type = datum->type ? type_as_real(evaluator->heap, datum->type) : NULL;
    pairs.tensor = datum->tensor ? datum->tensor->pairs : NULL;
    pairs.axis_order = axis_order_of_pairs(datum->axis_order,
                                           datum->type ? datum->type->rank : datum->tensor->rank);
    return pairs;
}

static Object input_object(Evaluator *evaluator, const Datum *datum, void *context) {
    (void)context;
    Value *value = datum->type ? evaluator->graph->body->parameters[datum->slot] : NULL;
    if (value && datum->kind != DATUM_TENSOR)
        return placeholder_object(evaluator, datum, value);
    const void *key = value ? (const void *)value : datum->tensor;
    const Object *known = map_get(&evaluator->inputs_by_source, key);
    if (known)
        return *known;
    if (datum->base)
        return remember_input(evaluator, key, view_of_base(evaluator, datum));
    bool is_complex = dtype_is_complex(value ? datum->type->dtype : datum->tensor->dtype);
    Datum real = is_complex ? datum_of_pairs(evaluator, datum) : *datum;
    InputTensor input = {.original = value ? value : value_of_data(evaluator, &real),
                         .data = value ? NULL : datum->tensor,
                         .is_weight = datum->is_weight && !value,
                         .keeps_shape = datum->keeps_shape};
    Object tensor = make_tensor(evaluator, input.original);
    input.storage = tensor.tensor->storage;
    tensor.tensor->is_input = true;
    tensor.tensor->is_buffer = !datum->is_weight;
    take_argument_strides(evaluator, input.storage, &real);
    /* Being a leaf lets prim.pairs find it. */
    if (input.original->requires_grad || is_complex)
        register_leaf(evaluator, tensor);
    PUSH(evaluator->arena, evaluator->inputs, input);
    return remember_input(evaluator, key, is_complex ? view_as_complex(evaluator, tensor) : tensor);
}

Object argument_object(Evaluator *evaluator, const Datum *datum) {
    return object_from_datum(evaluator, datum, input_object, NULL);
}

static bool has_new_content(const InputTensor *input) {
    return input->was_written || input->storage->state.content != input->original;
}

/* The listener hears of them all, so that one more try will do. */
_Noreturn static void refuse_written_weights(const Evaluator *evaluator) {
    WriteListener listener = evaluator->mode.call->write_listener;
    for (size_t i = 0; listener.note && i < evaluator->inputs.count; i++) {
        const InputTensor *input = &evaluator->inputs.items[i];
        if (input->is_weight && has_new_content(input))
            listener.note(listener.context, input->data);
    }
    fail(ERROR_UNSUPPORTED, "the function writes one of the model's weights");
}

bool input_is_written(Evaluator *evaluator, const InputTensor *input) {
    if (input->storage->state.is_stale && !input->storage->missed_write)
        fail(ERROR_DYNAMIC, "whether an argument is written in place depends on data");
    current_content(evaluator, input->storage);
    if (!has_new_content(input))
        return false;
    if (input->is_weight)
        refuse_written_weights(evaluator);
    if (input->data && !evaluator->mode.interpreter)
        fail(ERROR_DYNAMIC, "the function writes an argument whose value decides a size");
    return true;
}
