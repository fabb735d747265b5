#include "frontend/script/emit.h"

#include "frontend/script/lower.h"

const DebugInfo *debug_of(const Lowering *lowering, const Syntax *at) {
    DebugInfo *debug = NEW(lowering->graph ? lowering->graph->arena : lowering->arena, DebugInfo);
    *debug = (DebugInfo){.source = lowering->module->source,
                         .offset = at->offset,
                         .length = at->length,
                         .function = lowering->function_name};
    return debug;
}

Node *emit_node(Lowering *lowering, const Syntax *at, Symbol op, Value *const *inputs,
                size_t count) {
    if (lowering->graph->node_count >= MAX_GRAPH_NODES)
        fail_at(ERROR_LIMIT, debug_of(lowering, at), "the function has more than %d operations",
                MAX_GRAPH_NODES);
    Builder builder = {.block = lowering->block, .debug = debug_of(lowering, at)};
    return build_node(&builder, op, inputs, count);
}

Value *add_output(Node *node) {
    return node_add_output(node, type_of_kind(TYPE_ANY));
}

Value *emit_value(Lowering *lowering, const Syntax *at, Symbol op, Value *const *inputs,
                  size_t count) {
    return add_output(emit_node(lowering, at, op, inputs, count));
}

Value *emit_named(Lowering *lowering, const Syntax *at, Symbol op, const char *name,
                  Value *const *inputs, size_t count) {
    Node *node = emit_node(lowering, at, op, inputs, count);
    node_set(node, attribute_string(ATTR_name, name));
    return add_output(node);
}

Value *emit_aten(Lowering *lowering, const Syntax *at, const char *name, Value *const *inputs,
                 size_t count) {
    return emit_value(lowering, at, symbol_in("aten", name), inputs, count);
}

Value *emit_builtin(Lowering *lowering, const Syntax *at, const char *name, Value *const *inputs,
                    size_t count) {
    return emit_value(lowering, at, symbol_in("builtin", name), inputs, count);
}

static Value *emit_constant(Lowering *lowering, const Syntax *at, TypeKind kind, Attribute value) {
    Node *node = emit_node(lowering, at, PRIM_Constant, NULL, 0);
    node_set(node, value);
    return node_add_output(node, type_of_kind(kind));
}

Value *emit_none(Lowering *lowering, const Syntax *at) {
    return node_add_output(emit_node(lowering, at, PRIM_Constant, NULL, 0),
                           type_of_kind(TYPE_NONE));
}

Value *emit_int(Lowering *lowering, const Syntax *at, int64_t value) {
    return emit_constant(lowering, at, TYPE_INT, attribute_int(ATTR_value, value));
}

Value *emit_float(Lowering *lowering, const Syntax *at, double value) {
    return emit_constant(lowering, at, TYPE_FLOAT, attribute_real(ATTR_value, value));
}

Value *emit_string(Lowering *lowering, const Syntax *at, const char *value) {
    return emit_constant(lowering, at, TYPE_STRING, attribute_string(ATTR_value, value));
}

void emit_set_field(Lowering *lowering, const Syntax *at, Value *object, const char *name,
                    Value *value) {
    node_set(emit_node(lowering, at, PRIM_SetAttr, OPERANDS(object, value)),
             attribute_string(ATTR_name, name));
}

void emit_raise(Lowering *lowering, const Syntax *at, Value *message, const char *exception) {
    Value *inputs[] = {message, exception ? emit_string(lowering, at, exception) : NULL};
    emit_node(lowering, at, PRIM_RaiseException, inputs, exception ? 2 : 1);
    lowering->flow->raised = true;
}

void lowering_begin(Lowering *lowering, const Syntax *at) {
    lowering->block = lowering->graph->body;
    lowering->scope = NEW(lowering->arena, Scope);
    lowering->flow = NEW(lowering->arena, ExitFlags);
    for (int i = 0; i < 2; i++)
        lowering->truth[i] = emit_constant(lowering, at, TYPE_BOOL, attribute_int(ATTR_value, i));
    lowering->uninitialized = emit_value(lowering, at, PRIM_Uninitialized, NULL, 0);
    reset_flow(lowering);
}
