#include "frontend/source_builder.h"

Value *source_call(Builder *builder, const char *op, Value *const *inputs, size_t count) {
    return node_add_output(build_node(builder, symbol_intern(op), inputs, count),
                           type_of_kind(TYPE_ANY));
}

Value *source_named(Builder *builder, Symbol op, const char *name, Value *const *inputs,
                    size_t count) {
    Node *node = build_node(builder, op, inputs, count);
    node_set(node, attribute_string(ATTR_name, name));
    return node_add_output(node, type_of_kind(TYPE_ANY));
}

Value *source_constant(Builder *builder, TypeKind kind, Attribute value) {
    Node *node = build_node(builder, PRIM_Constant, NULL, 0);
    if (kind != TYPE_NONE)
        node_set(node, value);
    return node_add_output(node, type_of_kind(kind));
}

Value *source_int(Builder *builder, int64_t value) {
    return source_constant(builder, TYPE_INT, attribute_int(ATTR_value, value));
}

Value *source_typed_int(Builder *builder, TypeKind kind, int64_t code) {
    return source_constant(builder, kind, attribute_int(ATTR_value, code));
}

Value *source_string(Builder *builder, const char *string) {
    return source_constant(builder, TYPE_STRING, attribute_string(ATTR_value, string));
}

static Value *source_container(Builder *builder, Datum datum) {
    Value **items = NEW_ARRAY(builder->block->graph->arena, Value *, datum.count);
    for (size_t i = 0; i < datum.count; i++)
        items[i] = source_datum(builder, datum.items[i]);
    if (datum.kind != DATUM_OBJECT)
        return source_call(builder,
                           datum.is_complex            ? "builtin::complex"
                           : datum.kind == DATUM_LIST  ? "prim::ListConstruct"
                           : datum.kind == DATUM_TUPLE ? "prim::TupleConstruct"
                                                       : "prim::DictConstruct",
                           items, datum.count);
    Value *object = source_named(builder, PRIM_CreateObject, datum.class_name, NULL, 0);
    for (size_t i = 0; i < datum.count; i++)
        node_set(build_node(builder, PRIM_SetAttr, OPERANDS(object, items[i])),
                 attribute_string(ATTR_name, datum.fields[i]));
    return object;
}

Value *source_datum(Builder *builder, Datum datum) {
    switch (datum.kind) {
    case DATUM_MISSING:
    case DATUM_NONE:
        return source_constant(builder, TYPE_NONE, (Attribute){0});
    case DATUM_BOOL:
    case DATUM_INT:
        return source_constant(builder, datum.kind == DATUM_BOOL ? TYPE_BOOL : TYPE_INT,
                               attribute_size(ATTR_value, datum.integer));
    case DATUM_FLOAT:
        return source_constant(builder, TYPE_FLOAT, attribute_real(ATTR_value, datum.real));
    case DATUM_STRING:
        return source_string(builder, datum.string);
    case DATUM_TENSOR:
        return source_constant(builder, TYPE_TENSOR, attribute_tensor(ATTR_value, datum.tensor));
    default:
        return source_container(builder, datum);
    }
}
