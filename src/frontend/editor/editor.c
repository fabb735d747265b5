/* Adds inputs, outputs, constants and nodes to a source graph, and walks it. */
#include "frontend/editor/editor.h"

#include <string.h>

#include "ir/primitive.h"

void require_wire(const GraphEditor *editor, const Value *value, const char *name) {
    require_pointer(value, name);
    if ((value->node ? value->node->graph : value->block->graph) != editor->function->graph)
        REFUSE(editor, "`%s` is a wire of another graph", name);
}

void require_node(const GraphEditor *editor, const Node *node, const char *name) {
    require_pointer(node, name);
    if (node->graph != editor->function->graph)
        REFUSE(editor, "`%s` is a node of another graph", name);
}

void require_new_node(const GraphEditor *editor, const Node *node) {
    require_node(editor, node, "node");
    if (node->block)
        REFUSE(editor, "the %s node is in the graph already", node_operator_name(node));
}

bool value_reaches(const Value *value, const Node *place) {
    const Block *block = value_block(value);
    while (place && place->block && place->block != block)
        place = place->block->owner;
    if (!block || !place || !place->block)
        return false;
    if (!value->node || place == block->end)
        return true;
    do
        place = place->previous;
    while (place && place != value->node);
    return place;
}

void require_inputs_reach(const GraphEditor *editor, const Node *node, const Node *place) {
    for (size_t i = 0; i < node->input_count; i++)
        if (!value_reaches(node->inputs[i], place))
            REFUSE(editor, "input %zu of the %s node would be used before its definition", i,
                   symbol_text(node->op));
}

static const Type *read_type(const GraphEditor *editor, const char *text) {
    return text ? parse_type(editor->function->graph, editor->source->path, text)
                : type_of_kind(TYPE_ANY);
}

Value *editor_add_input(const GraphEditor *editor, const char *name, const char *type) {
    Function *function = editor->function;
    Arena *arena = function->graph->arena;
    size_t count = function->parameter_count;
    Parameter *parameters = NEW_ARRAY(arena, Parameter, count + 1);
    for (size_t i = 0; i < count; i++) {
        parameters[i] = function->parameters[i];
        if (strcmp(parameters[i].name, name) == 0)
            REFUSE(editor, "there is an input '%s' already", name);
    }
    parameters[count] =
        (Parameter){.name = arena_string(arena, name), .type = read_type(editor, type)};
    Value *value = block_add_parameter(function->graph->body, parameters[count].type);
    value->name = parameters[count].name;
    function->parameters = parameters;
    function->parameter_count++;
    return value;
}

void editor_add_output(const GraphEditor *editor, Value *value) {
    Function *function = editor->function;
    require_wire(editor, value, "wire");
    if (!value_reaches(value, function->graph->body->end))
        REFUSE(editor, "an output must be defined in the graph, outside branches and loops");
    block_add_result(function->graph->body, value);
    function->result_type = type_of_kind(TYPE_ANY);
}

static Value *emit_constant(Graph *graph, Node *before, const Datum *datum) {
    static const struct {
        Symbol op;
        TypeKind type;
    } forms[] = {
        [DATUM_NONE] = {PRIM_Constant, TYPE_NONE},
        [DATUM_BOOL] = {PRIM_Constant, TYPE_BOOL},
        [DATUM_INT] = {PRIM_Constant, TYPE_INT},
        [DATUM_FLOAT] = {PRIM_Constant, TYPE_FLOAT},
        [DATUM_STRING] = {PRIM_Constant, TYPE_STRING},
        [DATUM_TENSOR] = {PRIM_Constant, TYPE_TENSOR},
        [DATUM_LIST] = {PRIM_ListConstruct, TYPE_LIST},
        [DATUM_TUPLE] = {PRIM_TupleConstruct, TYPE_TUPLE},
        [DATUM_DICT] = {PRIM_DictConstruct, TYPE_DICT},
    };
    Node *node = node_create(graph, forms[datum->kind].op, NULL);
    const Type *type = type_of_kind(forms[datum->kind].type);
    for (size_t i = 0; i < datum->count; i++)
        node_add_input(node, emit_constant(graph, before, &datum->items[i]));
    if (datum->kind == DATUM_BOOL || datum->kind == DATUM_INT)
        node_set(node, attribute_int(ATTR_value, datum->integer.constant));
    if (datum->kind == DATUM_FLOAT)
        node_set(node, attribute_real(ATTR_value, datum->real));
    if (datum->kind == DATUM_STRING)
        node_set(node, attribute_string(ATTR_value, datum->string));
    if (datum->kind == DATUM_TENSOR) {
        node_set(node, attribute_tensor(ATTR_value,
                                        tensor_give(graph->arena, tensor_clone(datum->tensor))));
        type = type_of_tensor(graph->arena, datum->tensor);
    }
    Value *result = node_add_output(node, type);
    node_insert(node, graph->body, before);
    return result;
}

Value *editor_add_constant(const GraphEditor *editor, const char *name, const Datum *datum) {
    Graph *graph = editor->function->graph;
    Value *value = emit_constant(graph, graph->body->first, datum);
    value->name = name ? arena_string(graph->arena, name) : NULL;
    return value;
}

static Symbol find_operator(const GraphEditor *editor, const char *name) {
    require_pointer(name, "operator_name");
    Symbol op = strstr(name, "::") ? symbol_intern(name) : SYMBOL_NONE;
    bool is_structure = op == PRIM_ListConstruct || op == PRIM_TupleConstruct ||
                        op == PRIM_DictConstruct || op == PRIM_ListUnpack || op == PRIM_TupleUnpack;
    bool is_primitive = primitive_find(op) && !primitive_is(op, CLASS_CONTROL);
    if (!is_structure && !is_primitive &&
        !(op && registry_can_call(editor->registry, editor->function->graph->arena, op)))
        REFUSE(editor, "there is no operator '%s'", name);
    return op;
}

Node *editor_create_node(const GraphEditor *editor, const NodeRequest *request) {
    Arena *arena = editor->function->graph->arena;
    Symbol op = find_operator(editor, request->operator_name);
    const Type *type = read_type(editor, request->type);
    if (request->keyword_count > request->input_count)
        REFUSE(editor, "the %s node has more keywords than inputs", request->operator_name);
    for (size_t i = 0; i < request->keyword_count; i++)
        require_pointer(request->keywords ? request->keywords[i] : NULL, "keywords[i]");
    for (size_t i = 0; i < request->input_count; i++)
        require_wire(editor, request->inputs ? request->inputs[i] : NULL, "inputs[i]");
    if (request->output_count > MAX_LIST_LENGTH)
        fail(ERROR_LIMIT, "a node has at most %d outputs", MAX_LIST_LENGTH);

    DebugInfo *debug = NEW(arena, DebugInfo);
    debug->source = editor->source;
    debug->text = request->debug_text ? arena_string(arena, request->debug_text) : NULL;
    debug->operator_name = op;
    Node *node = node_create(editor->function->graph, op, debug);
    for (size_t i = 0; i < request->input_count; i++)
        node_add_input(node, request->inputs[i]);
    if (request->keyword_count)
        node_set(node, attribute_strings(ATTR_keywords, request->keywords, request->keyword_count));
    node_add_output(node, type)->name = request->name ? arena_string(arena, request->name) : NULL;
    while (node->output_count < request->output_count)
        node_add_output(node, type_of_kind(TYPE_ANY));
    return node;
}

void editor_insert(const GraphEditor *editor, Node *node, Node *before) {
    require_new_node(editor, node);
    Node *place = before ? before : editor->function->graph->body->end;
    require_node(editor, place, "before");
    if (!place->block)
        REFUSE(editor, "`before` is not in the graph yet");
    require_inputs_reach(editor, node, place);
    node_insert(node, place->block, place);
}

static Value *find_among(Value *const *values, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (values[i]->name && strcmp(values[i]->name, name) == 0)
            return values[i];
    return NULL;
}

Value *graph_find_value(const Graph *graph, const char *name) {
    for (const Node *node = graph->body->last; node; node = node->previous) {
        Value *found = find_among(node->outputs, node->output_count, name);
        if (found)
            return found;
    }
    return find_among(graph->body->parameters, graph->body->parameter_count, name);
}

/* The first node in the owner's blocks after `done`, or in all of them for NULL. */
static Node *first_inside(const Node *owner, const Block *done) {
    for (size_t i = 0; i < owner->block_count; i++) {
        if (!done && owner->blocks[i]->first)
            return owner->blocks[i]->first;
        done = owner->blocks[i] == done ? NULL : done;
    }
    return NULL;
}

Node *graph_next_node(const Graph *graph, const Node *node) {
    const Node *at = node;
    Node *next = at ? first_inside(at, NULL) : graph->body->first;
    for (; !next && at && at->block; at = at->block->owner)
        next = at->next || !at->block->owner ? at->next : first_inside(at->block->owner, at->block);
    return next;
}

const char *node_operator_name(const Node *node) {
    return node->op ? symbol_text(node->op) : "prim::Return";
}
