/* Primitives as library code calls them: `prim.name(inputs..., attributes...)`. */
#include <string.h>

#include "evaluator/torch/torch.h"
#include "ir/match.h"

enum { MOST_ATTRIBUTES = 7 };

typedef struct {
    Symbol name;
    bool is_list;
} Field;

static size_t fields_of(Symbol op, Field *fields) {
    size_t count = 0;
    for (const char *word = primitive_find(op)->attributes; *word; count++) {
        char name[32] = {0};
        size_t length = strcspn(word, "[ ");
        memcpy(name, word, length);
        fields[count] = (Field){symbol_in("attr", name), word[length] == '['};
        word += length + strspn(word + length, "[] ");
    }
    return count;
}

/* The inputs that come before the list, for a primitive that takes any number. */
static size_t leading_inputs(Symbol op) {
    int count = primitive_find(op)->input_count;
    return count >= 0 ? (size_t)count : op == PRIM_scatter ? 2 : op == PRIM_gather;
}

SizeList size_list_of(Evaluator *evaluator, Object sequence) {
    ObjectVector items = items_of(evaluator, sequence);
    Size *sizes = NEW_ARRAY(evaluator->heap, Size, items.count);
    for (size_t i = 0; i < items.count; i++)
        sizes[i] = index_of(evaluator, items.items[i]);
    return (SizeList){sizes, items.count};
}

static int64_t combine_named(Evaluator *evaluator, Object name) {
    for (Combine combine = COMBINE_SUM; combine <= COMBINE_REPLACE; combine++)
        if (!strcmp(combine_name(combine), known_string(evaluator, name)))
            return combine;
    fail(ERROR_INVALID, "'%s' is no way to combine", name.string);
}

/* Only the library is trusted to check symbolic bounds; constant ones are checked by type rules. */
static bool must_be_known(const Evaluator *evaluator, Symbol name) {
    return !is_in_library(evaluator) || name == ATTR_axes || name == ATTR_axis ||
           name == ATTR_strides || name == ATTR_dilations || name == ATTR_groups ||
           name == ATTR_descending || name == ATTR_combine || name == ATTR_inverse ||
           name == ATTR_real || name == ATTR_doubles || name == ATTR_scaling;
}

static Attribute make_attribute(Evaluator *evaluator, Field field, Object object) {
    if (field.name == ATTR_combine && object.kind == OBJECT_STRING)
        return attribute_int(field.name, combine_named(evaluator, object));
    if (field.name == ATTR_dtype)
        return attribute_int(field.name, dtype_of(evaluator, object));
    bool is_known = must_be_known(evaluator, field.name);
    if (!field.is_list) {
        Size size = index_of(evaluator, object);
        return attribute_size(field.name,
                              is_known ? size_constant(known_size(evaluator, size)) : size);
    }
    SizeList list = size_list_of(evaluator, object);
    for (size_t i = 0; is_known && i < list.count; i++)
        ((Size *)list.items)[i] = size_constant(known_size(evaluator, list.items[i]));
    return attribute_sizes(field.name, list);
}

typedef struct {
    Symbol op;
    ObjectVector inputs;
    Attribute attributes[MOST_ATTRIBUTES];
    size_t attribute_count;
} Application;

static Object with_known_shape(Evaluator *evaluator, Object object) {
    if (object.kind != OBJECT_TENSOR || is_in_library(evaluator))
        return object;
    const Type *type = tensor_type(object);
    Size sizes[MAX_RANK];
    for (int i = 0; i < type->rank; i++)
        sizes[i] = size_constant(known_size(evaluator, type->sizes[i]));
    return conform_tensor(evaluator, object, (SizeList){sizes, type->rank});
}

static Application parse_application(Evaluator *evaluator, Symbol op, const Arguments *arguments) {
    Field fields[MOST_ATTRIBUTES];
    Application application = {.op = op, .attribute_count = fields_of(op, fields)};
    if (arguments->keyword_count > application.attribute_count ||
        arguments->count < application.attribute_count + leading_inputs(op))
        fail(ERROR_INVALID, "%s is given the wrong number of arguments", symbol_text(op));
    size_t input_count = arguments->count - application.attribute_count;
    size_t positional = arguments->count - arguments->keyword_count;
    for (size_t i = 0; i < input_count; i++) {
        Object argument = arguments->items[i];
        ObjectVector items = is_list_or_tuple(argument) ? items_of(evaluator, argument)
                                                        : (ObjectVector){&argument, 1, 1};
        for (size_t j = 0; j < items.count; j++)
            PUSH(evaluator->heap, application.inputs, with_known_shape(evaluator, items.items[j]));
    }
    for (size_t i = 0; i < application.attribute_count; i++) {
        size_t index = input_count + i;
        if (index >= positional)
            for (index = positional; index < arguments->count; index++)
                if (!strcmp(arguments->keywords[index - positional], symbol_name(fields[i].name)))
                    break;
        if (index == arguments->count)
            fail(ERROR_INVALID, "%s needs '%s'", symbol_text(op), symbol_name(fields[i].name));
        application.attributes[i] = make_attribute(evaluator, fields[i], arguments->items[index]);
    }
    int wanted = primitive_find(op)->input_count;
    if (wanted < 0 ? application.inputs.count <= leading_inputs(op)
                   : application.inputs.count != (size_t)wanted)
        fail(ERROR_INVALID, "%s is given the wrong number of inputs", symbol_text(op));
    return application;
}

static void broadcast_together(Evaluator *evaluator, Value **values, size_t count) {
    const Type *common = values[0]->type;
    for (size_t i = 1; i < count; i++) {
        SizeList shape = broadcast_shapes(evaluator, common, values[i]->type);
        common = type_tensor(evaluator->heap, DTYPE_I64, (int)shape.count, shape.items);
    }
    for (size_t i = 0; i < count; i++)
        values[i] = expand_value(evaluator, values[i], type_shape(common));
}

static bool only_moves(const Application *application) {
    return application->op == PRIM_scatter
               ? size_is(application->attributes[0].size, COMBINE_REPLACE)
               : primitive_find(application->op)->dtypes == TAKES_ALL;
}

static Object apply(Evaluator *evaluator, const Application *application) {
    Symbol op = application->op;
    size_t count = application->inputs.count;
    Value **values = NEW_ARRAY(evaluator->heap, Value *, count + 1);
    DType dtype =
        count ? natural_value(evaluator, application->inputs.items[0])->type->dtype : DTYPE_I64;
    refuse_autocast(evaluator, op, dtype);
    DType working = dtype_info(dtype)->computes || only_moves(application) ? dtype
                    : dtype_is_float(dtype)                                ? DTYPE_F32
                                                                           : DTYPE_I32;
    bool has_indices = op == PRIM_gather || op == PRIM_scatter;
    size_t first_index = has_indices         ? leading_inputs(op)
                         : op == PRIM_forest ? FOREST_PLACES
                                             : count;
    for (size_t i = 0; i < count; i++) {
        Object input = application->inputs.items[i];
        values[i] = op == PRIM_dequantize
                        ? natural_value(evaluator, input)
                        : operand_value(evaluator, input, i >= first_index ? DTYPE_I64 : working);
    }
    if (has_indices)
        broadcast_together(evaluator, values + 1, count - 1);
    Value *result = build_primitive(&evaluator->builder, op, values, count, application->attributes,
                                    application->attribute_count);
    if (working != dtype && op != PRIM_argsort)
        result = convert(evaluator, result, dtype);
    return result == values[0] ? make_copy(evaluator, result) : make_tensor(evaluator, result);
}

static Object cast(Evaluator *evaluator, Object operand, int64_t code) {
    if (operand.kind == OBJECT_TENSOR)
        refuse_autocast(evaluator, PRIM_cast, tensor_type(operand)->dtype);
    bool changes = operand.kind != OBJECT_TENSOR || tensor_type(operand)->dtype != code;
    return (changes ? make_tensor : make_copy)(evaluator,
                                               operand_value(evaluator, operand, (DType)code));
}

Object call_primitive(Evaluator *evaluator, Symbol op, const Arguments *arguments) {
    const Primitive *primitive = primitive_find(op);
    if (primitive->group == CLASS_ELEMENTWISE && !*primitive->attributes) {
        if (arguments->keyword_count || arguments->count != (size_t)primitive->input_count)
            fail(ERROR_INVALID, "%s takes %d operands", symbol_text(op), primitive->input_count);
        return apply_elementwise(evaluator, op, arguments->items, arguments->count);
    }
    if (primitive->group == CLASS_CONTROL || op == PRIM_custom_gradient || op == PRIM_constant)
        fail(ERROR_INVALID, "%s cannot be called", symbol_text(op));
    evaluator->reshaping_count += primitive->group != CLASS_ELEMENTWISE;
    Application application = parse_application(evaluator, op, arguments);
    if (op == PRIM_cast)
        return cast(evaluator, application.inputs.items[0],
                    application.attributes[0].size.constant);
    if (!is_view_operator(op) && op != PRIM_detach)
        return apply(evaluator, &application);
    Object base = application.inputs.items[0];
    if (base.kind != OBJECT_TENSOR)
        base = make_tensor(evaluator, natural_value(evaluator, base));
    return make_view(evaluator, base, op, application.attributes, application.attribute_count);
}

void primitive_arguments(Evaluator *evaluator, const Node *node, ObjectVector *arguments) {
    Arena *heap = evaluator->heap;
    size_t leading = leading_inputs(node->op);
    for (size_t i = 0; i < leading; i++)
        PUSH(heap, *arguments, make_tensor(evaluator, node->inputs[i]));
    if (primitive_find(node->op)->input_count < 0) {
        Object list = make_sequence(evaluator, OBJECT_LIST, NULL, node->input_count - leading);
        for (size_t i = leading; i < node->input_count; i++)
            list.sequence->state.items[i - leading] = make_tensor(evaluator, node->inputs[i]);
        PUSH(heap, *arguments, list);
    }
    Field fields[MOST_ATTRIBUTES];
    size_t count = fields_of(node->op, fields);
    for (size_t i = 0; i < count; i++) {
        Symbol name = fields[i].name;
        PUSH(heap, *arguments,
             fields[i].is_list         ? make_size_list(evaluator, node_sizes(node, name))
             : name == ATTR_combine    ? object_string(combine_name((Combine)node_int(node, name)))
             : name == ATTR_dtype      ? object_dtype((int)node_int(node, name))
             : name == ATTR_descending ? object_bool(node_int(node, name))
                                       : object_size(node_size(node, name)));
    }
}
