#include "frontend/source_builder.h"

Node *write_node(Writer *writer, Symbol op, Value *const *inputs, size_t count) {
    if (writer->graph->node_count >= MAX_GRAPH_NODES)
        fail(ERROR_LIMIT, "the graph has more than %d nodes", MAX_GRAPH_NODES);
    Node *node = node_create(writer->graph, op, writer->debug);
    for (size_t i = 0; i < count; i++)
        node_add_input(node, inputs[i]);
    node_insert(node, writer->before ? writer->before->block : writer->graph->body, writer->before);
    return node;
}

Value *write_call(Writer *writer, const char *op, Value *const *inputs, size_t count) {
    return node_add_output(write_node(writer, symbol_intern(op), inputs, count),
                           type_of_kind(TYPE_ANY));
}

Value *write_named(Writer *writer, Symbol op, const char *name, Value *const *inputs,
                   size_t count) {
    Node *node = write_node(writer, op, inputs, count);
    node_set(node, attribute_string(ATTR_name, name));
    return node_add_output(node, type_of_kind(TYPE_ANY));
}

void write_field(Writer *writer, Value *object, const char *name, Value *value) {
    node_set(write_node(writer, PRIM_SetAttr, OPERANDS(object, value)),
             attribute_string(ATTR_name, name));
}

static Value *write_constant(Writer *writer, TypeKind kind, Attribute value) {
    Node *node = write_node(writer, PRIM_Constant, NULL, 0);
    if (kind != TYPE_NONE)
        node_set(node, value);
    return node_add_output(node, type_of_kind(kind));
}

Value *write_int(Writer *writer, int64_t value) {
    return write_constant(writer, TYPE_INT, attribute_int(ATTR_value, value));
}

Value *write_option(Writer *writer, TypeKind kind, int64_t code) {
    return write_constant(writer, kind, attribute_int(ATTR_value, code));
}

Value *write_string(Writer *writer, const char *string) {
    return write_constant(writer, TYPE_STRING, attribute_string(ATTR_value, string));
}

static Value *write_container(Writer *writer, Datum datum) {
    Value **items = NEW_ARRAY(writer->graph->arena, Value *, datum.count);
    for (size_t i = 0; i < datum.count; i++)
        items[i] = write_datum(writer, datum.items[i]);
    if (datum.kind != DATUM_OBJECT)
        return write_call(writer,
                          datum.kind == DATUM_LIST    ? "prim::ListConstruct"
                          : datum.kind == DATUM_TUPLE ? "prim::TupleConstruct"
                                                      : "prim::DictConstruct",
                          items, datum.count);
    Value *object = write_named(writer, PRIM_CreateObject, datum.class_name, NULL, 0);
    for (size_t i = 0; i < datum.count; i++)
        write_field(writer, object, datum.fields[i], items[i]);
    return object;
}

Value *write_datum(Writer *writer, Datum datum) {
    switch (datum.kind) {
    case DATUM_MISSING:
    case DATUM_NONE:
        return write_constant(writer, TYPE_NONE, (Attribute){0});
    case DATUM_BOOL:
    case DATUM_INT:
        return write_constant(writer, datum.kind == DATUM_BOOL ? TYPE_BOOL : TYPE_INT,
                              attribute_size(ATTR_value, datum.integer));
    case DATUM_FLOAT:
        return write_constant(
            writer, TYPE_FLOAT,
            (Attribute){.name = ATTR_value, .kind = ATTRIBUTE_FLOAT, .real = datum.real});
    case DATUM_STRING:
        return write_string(writer, datum.string);
    case DATUM_TENSOR:
        return write_constant(writer, TYPE_TENSOR, attribute_tensor(ATTR_value, datum.tensor));
    default:
        return write_container(writer, datum);
    }
}
