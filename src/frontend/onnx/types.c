/* ONNX's types as ours. */
#include "frontend/model.h"
#include "frontend/onnx/reader.h"

/* Converters write these for "any size", so two of them need not be equal. */
static bool is_anonymous(const char *name) {
    return !*name || is_one_of(name, "? * -1 None unk unknown dynamic");
}

static Size read_dimension(OnnxDimensions *dimensions, const OnnxDimension *message, int axis) {
    if (message->has_value && message->value >= 0)
        return size_constant(message->value);
    Size *size = map_get_string(&dimensions->variables, message->name);
    if (size)
        return *size;
    if (dimensions->is_closed || is_anonymous(message->name))
        return size_constant(SIZE_UNKNOWN);
    Arena *arena = dimensions->graph->arena;
    const char *name = arena_string(arena, message->name);
    size = NEW(arena, Size);
    bool is_made_up = is_numbered(name, "s") || is_numbered(name, "unk__");
    *size = graph_add_variable(
        dimensions->graph, is_made_up ? readable_size_name(arena, dimensions->input, axis) : name,
        (Range){0, MAX_TENSOR_BYTES}, true);
    map_put_string(arena, &dimensions->variables, name, size);
    return *size;
}

static const Type *read_tensor_type(OnnxDimensions *dimensions, const OnnxTensorType *message) {
    Arena *arena = dimensions->graph->arena;
    DType dtype = message->element_type ? onnx_dtype(message->element_type) : DTYPE_UNKNOWN;
    if (!message->shape)
        return type_tensor(arena, dtype, RANK_UNKNOWN, NULL);
    size_t rank = message->shape->n_dimensions;
    if (rank > MAX_RANK)
        fail(ERROR_LIMIT, "it has %zu axes, and the limit is %d", rank, MAX_RANK);
    Size sizes[MAX_RANK];
    for (size_t axis = 0; axis < rank; axis++)
        sizes[axis] = read_dimension(dimensions, message->shape->dimensions[axis], (int)axis);
    return type_tensor(arena, dtype, (int)rank, sizes);
}

const Type *onnx_type(OnnxDimensions *dimensions, const OnnxType *message) {
    Arena *arena = dimensions->graph->arena;
    if (message && message->tensor)
        return read_tensor_type(dimensions, message->tensor);
    if (message && (message->has_map || message->has_opaque || message->has_sparse_tensor))
        fail(ERROR_UNSUPPORTED, "its type, %s, is not supported",
             message->has_map      ? "a map"
             : message->has_opaque ? "an opaque one"
                                   : "a sparse tensor");
    if (message && message->maybe)
        return type_optional(arena, onnx_type(dimensions, message->maybe->element));
    if (!message || !message->sequence)
        return type_of_kind(TYPE_ANY);
    /* The items of a sequence may differ in a named dimension. */
    OnnxDimensions unnamed = {.graph = dimensions->graph, .is_closed = true};
    const Type *element = onnx_type(&unnamed, message->sequence->element);
    return type_compound(arena, TYPE_LIST, &element, 1);
}

const Type *onnx_element_type(Arena *arena, const OnnxType *message) {
    if (message && message->tensor && message->tensor->element_type)
        return type_tensor(arena, onnx_dtype(message->tensor->element_type), RANK_UNKNOWN, NULL);
    const OnnxContainerType *container = !message         ? NULL
                                         : message->maybe ? message->maybe
                                                          : message->sequence;
    const Type *element = container ? onnx_element_type(arena, container->element) : NULL;
    if (!element)
        return NULL;
    return message->maybe ? type_optional(arena, element)
                          : type_compound(arena, TYPE_LIST, &element, 1);
}
