/* The builder, and walking a graph. */
#include <string.h>

#include "ir/print.h"
#include "runtime/api/function.h"
#include "runtime/api/type_text.h"
#include "runtime/api/value.h"
#include "runtime/editing/editing.h"

static void require_editable(const irjit_module *module) {
    if (module->function_count)
        fail_in_file(ERROR_INVALID, module->path,
                     "a module cannot change while its functions exist; destroy them first");
}

typedef struct {
    irjit_graph *graph;
    void (*body)(void *context);
    void *context;
} Edit;

static void run_edit(void *context) {
    const Edit *edit = context;
    require_pointer(edit->graph, "graph");
    require_editable(edit->graph->module);
    edit->body(edit->context);
}

irjit_error *graph_enter(irjit_graph *graph, void (*body)(void *context), void *context) {
    return engine_enter_deeply(graph ? graph->module->engine : NULL, run_edit,
                               &(Edit){graph, body, context});
}

Value *require_wire(const irjit_graph *graph, const irjit_wire *wire, const char *name) {
    require_pointer(wire, name);
    Value *value = (Value *)wire;
    if ((value->node ? value->node->graph : value->block->graph) != graph->function->graph)
        REFUSE(graph, "`%s` is a wire of another graph", name);
    return value;
}

Node *require_node(const irjit_graph *graph, const irjit_node *node, const char *name) {
    require_pointer(node, name);
    if (((const Node *)node)->graph != graph->function->graph)
        REFUSE(graph, "`%s` is a node of another graph", name);
    return (Node *)node;
}

Node *require_new_node(const irjit_graph *graph, const irjit_node *node) {
    if (require_node(graph, node, "node")->block)
        REFUSE(graph, "the %s node is in the graph already", irjit_node_operator(node));
    return (Node *)node;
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

void require_inputs_reach(const irjit_graph *graph, const Node *node, const Node *place) {
    for (size_t i = 0; i < node->input_count; i++)
        if (!value_reaches(node->inputs[i], place))
            REFUSE(graph, "input %zu of the %s node would be used before its definition", i,
                   symbol_text(node->op));
}

typedef struct {
    irjit_engine *engine;
    const char *name;
    irjit_module **out;
} ModuleRecipe;

static void create_module(void *context) {
    const ModuleRecipe *recipe = context;
    require_pointer(recipe->out, "module");
    *recipe->out = NULL;
    require_pointer(recipe->engine, "engine");
    require_pointer(recipe->name, "name");
    Guard guard;
    irjit_module *module = module_create(&guard, recipe->engine, recipe->name);
    Arena *arena = module->shared.arena;
    module->model.unit =
        unit_create(arena, COPY_ARRAY(arena, Source, &(Source){.path = module->path}, 1));
    guard_dismiss(&guard);
    *recipe->out = module;
}

irjit_error *irjit_module_create(irjit_engine *engine, const char *name, irjit_module **module) {
    return engine_enter_deeply(engine, create_module, &(ModuleRecipe){engine, name, module});
}

static irjit_value *make_module_text(const void *recipe) {
    const irjit_module *module = recipe;
    require_pointer(module, "module");
    Guard guard;
    Text text = {.arena = arena_create_guarded(&guard)};
    module_print(&text, module, module->model.entry, (PrintOptions){.all_weights = true});
    irjit_value *value = value_of_string(text_string(&text));
    guard_release(&guard);
    return value;
}

irjit_error *irjit_module_print(const irjit_module *module, irjit_value **text) {
    return value_make(module ? module->engine : NULL, make_module_text, module, text);
}

typedef struct {
    irjit_module *module;
    const char *name;
    bool is_new;
    irjit_graph **out;
} GraphRecipe;

static Function *add_function(irjit_module *module, const char *name) {
    require_pointer(name, "name");
    require_editable(module);
    Unit *unit = module->model.unit;
    if (unit_find_function(unit, name))
        fail_in_file(ERROR_INVALID, module->path, "there is a function '%s' already", name);
    Function *function = unit_add_function(unit, name);
    if (unit->functions.count == 1)
        module->model.entry = function;
    return function;
}

static void open_graph(void *context) {
    const GraphRecipe *recipe = context;
    irjit_module *module = recipe->module;
    require_pointer(recipe->out, "graph");
    *recipe->out = NULL;
    require_pointer(module, "module");
    Arena *arena = module->shared.arena;
    irjit_graph *graph = NEW(arena, irjit_graph);
    graph->module = module;
    graph->source = COPY_ARRAY(arena, Source, &(Source){.path = module->path}, 1);
    graph->function = recipe->is_new ? add_function(module, recipe->name)
                                     : module_find_function(module, recipe->name);
    *recipe->out = graph;
}

irjit_error *irjit_module_graph(irjit_module *module, const char *name, irjit_graph **graph) {
    return engine_enter_deeply(module ? module->engine : NULL, open_graph,
                               &(GraphRecipe){module, name, false, graph});
}

irjit_error *irjit_graph_create(irjit_module *module, const char *name, irjit_graph **graph) {
    return engine_enter_deeply(module ? module->engine : NULL, open_graph,
                               &(GraphRecipe){module, name, true, graph});
}

static const Type *read_type(const irjit_graph *graph, const char *text) {
    return text ? parse_type(graph->function->graph, graph->module->path, text)
                : type_of_kind(TYPE_ANY);
}

typedef struct {
    irjit_graph *graph;
    const char *name;
    const char *type;
    const irjit_value *value;
    irjit_wire **out;
} WireRecipe;

static void add_input(void *context) {
    const WireRecipe *recipe = context;
    Function *function = recipe->graph->function;
    Arena *arena = function->graph->arena;
    require_pointer(recipe->name, "name");
    require_pointer(recipe->out, "wire");
    size_t count = function->parameter_count;
    Parameter *parameters = NEW_ARRAY(arena, Parameter, count + 1);
    for (size_t i = 0; i < count; i++) {
        parameters[i] = function->parameters[i];
        if (strcmp(parameters[i].name, recipe->name) == 0)
            REFUSE(recipe->graph, "there is an input '%s' already", recipe->name);
    }
    parameters[count] = (Parameter){.name = arena_string(arena, recipe->name),
                                    .type = read_type(recipe->graph, recipe->type)};
    Value *value = block_add_parameter(function->graph->body, parameters[count].type);
    value->name = parameters[count].name;
    function->parameters = parameters;
    function->parameter_count++;
    *recipe->out = (irjit_wire *)value;
}

irjit_error *irjit_graph_add_input(irjit_graph *graph, const char *name, const char *type,
                                   irjit_wire **wire) {
    if (wire)
        *wire = NULL;
    return graph_enter(graph, add_input, &(WireRecipe){graph, name, type, NULL, wire});
}

typedef struct {
    irjit_graph *graph;
    irjit_wire *wire;
} Output;

static void add_output(void *context) {
    const Output *output = context;
    Function *function = output->graph->function;
    Value *value = require_wire(output->graph, output->wire, "wire");
    if (!value_reaches(value, function->graph->body->end))
        REFUSE(output->graph, "an output must be defined in the graph, outside branches and loops");
    block_add_result(function->graph->body, value);
    function->result_type = type_of_kind(TYPE_ANY);
}

irjit_error *irjit_graph_add_output(irjit_graph *graph, irjit_wire *wire) {
    return graph_enter(graph, add_output, &(Output){graph, wire});
}

static Value *emit_constant(Graph *graph, Node *before, const irjit_value *value) {
    static const struct {
        Symbol op;
        TypeKind type;
    } forms[] = {
        [IRJIT_NONE] = {PRIM_Constant, TYPE_NONE},
        [IRJIT_BOOL] = {PRIM_Constant, TYPE_BOOL},
        [IRJIT_INT] = {PRIM_Constant, TYPE_INT},
        [IRJIT_FLOAT] = {PRIM_Constant, TYPE_FLOAT},
        [IRJIT_STRING] = {PRIM_Constant, TYPE_STRING},
        [IRJIT_TENSOR] = {PRIM_Constant, TYPE_TENSOR},
        [IRJIT_LIST] = {PRIM_ListConstruct, TYPE_LIST},
        [IRJIT_TUPLE] = {PRIM_TupleConstruct, TYPE_TUPLE},
        [IRJIT_DICT] = {PRIM_DictConstruct, TYPE_DICT},
    };
    Node *node = node_create(graph, forms[value->kind].op, NULL);
    const Type *type = type_of_kind(forms[value->kind].type);
    for (size_t i = 0; i < value->count; i++)
        node_add_input(node, emit_constant(graph, before, value->items[i]));
    if (value->kind == IRJIT_BOOL || value->kind == IRJIT_INT)
        node_set(node, attribute_int(ATTR_value, value->integer));
    if (value->kind == IRJIT_FLOAT)
        node_set(node, (Attribute){ATTR_value, ATTRIBUTE_FLOAT, .real = irjit_value_float(value)});
    if (value->kind == IRJIT_STRING)
        node_set(node, attribute_string(ATTR_value, value->string));
    if (value->kind == IRJIT_TENSOR) {
        node_set(node, attribute_tensor(ATTR_value,
                                        tensor_give(graph->arena, tensor_clone(value->tensor))));
        type = tensor_type(graph->arena, value->tensor);
    }
    Value *result = node_add_output(node, type);
    node_insert(node, graph->body, before);
    return result;
}

static void add_constant(void *context) {
    const WireRecipe *recipe = context;
    irjit_module *module = recipe->graph->module;
    Graph *graph = recipe->graph->function->graph;
    require_pointer(recipe->value, "value");
    require_pointer(recipe->out, "wire");
    bool is_weight = recipe->name && recipe->value->kind == IRJIT_TENSOR;
    if (is_weight && irjit_module_weight(module, recipe->name))
        REFUSE(recipe->graph, "there is a weight '%s' already", recipe->name);
    Value *value = emit_constant(graph, graph->body->first, recipe->value);
    value->name = recipe->name ? arena_string(graph->arena, recipe->name) : NULL;
    if (is_weight)
        module_add_weight(module, (Weight){.name = value->name, .constant = value},
                          node_tensor(value->node, ATTR_value));
    *recipe->out = (irjit_wire *)value;
}

irjit_error *irjit_graph_add_constant(irjit_graph *graph, const char *name,
                                      const irjit_value *value, irjit_wire **wire) {
    if (wire)
        *wire = NULL;
    return graph_enter(graph, add_constant, &(WireRecipe){graph, name, NULL, value, wire});
}

typedef struct {
    irjit_graph *graph;
    const char *operator_name;
    irjit_wire *const *inputs;
    size_t input_count;
    const irjit_node_options *options;
    irjit_node **out;
} NodeRecipe;

/* The in-place form `name_` follows from `name`. */
static bool operator_exists(const irjit_graph *graph, const char *name) {
    Registry *registry = graph->module->engine->registry;
    Symbol op = symbol_intern(name);
    if (registry_has(registry, op) || (primitive_find(op) && !primitive_is(op, CLASS_CONTROL)))
        return true;
    size_t last = strlen(name) - 1;
    return name[last] == '_' &&
           registry_has(registry,
                        symbol_intern(arena_substring(graph->function->graph->arena, name, last)));
}

static Symbol find_operator(const irjit_graph *graph, const char *name) {
    require_pointer(name, "operator_name");
    Symbol op = strstr(name, "::") ? symbol_intern(name) : SYMBOL_NONE;
    bool is_structure = op == PRIM_ListConstruct || op == PRIM_TupleConstruct ||
                        op == PRIM_DictConstruct || op == PRIM_ListUnpack || op == PRIM_TupleUnpack;
    if (!is_structure && !(op && operator_exists(graph, name)))
        REFUSE(graph, "there is no operator '%s'", name);
    return op;
}

static void create_node(void *context) {
    const NodeRecipe *recipe = context;
    const irjit_graph *graph = recipe->graph;
    Arena *arena = graph->function->graph->arena;
    require_pointer(recipe->out, "node");
    irjit_node_options options = {0};
    options_read(&options, sizeof options, recipe->options);
    Symbol op = find_operator(graph, recipe->operator_name);
    const Type *type = read_type(graph, options.type);
    if (options.keyword_count > recipe->input_count)
        REFUSE(graph, "the %s node has more keywords than inputs", recipe->operator_name);
    for (size_t i = 0; i < options.keyword_count; i++)
        require_pointer(options.keywords ? options.keywords[i] : NULL, "keywords[i]");
    for (size_t i = 0; i < recipe->input_count; i++)
        require_wire(graph, recipe->inputs ? recipe->inputs[i] : NULL, "inputs[i]");
    if (options.output_count > MAX_LIST_LENGTH)
        fail(ERROR_LIMIT, "a node has at most %d outputs", MAX_LIST_LENGTH);

    DebugInfo *debug = NEW(arena, DebugInfo);
    debug->source = graph->source;
    debug->text = options.debug_text ? arena_string(arena, options.debug_text) : NULL;
    debug->operator_name = op;
    Node *node = node_create(graph->function->graph, op, debug);
    for (size_t i = 0; i < recipe->input_count; i++)
        node_add_input(node, (Value *)recipe->inputs[i]);
    if (options.keyword_count)
        node_set(node, (Attribute){ATTR_keywords, ATTRIBUTE_STRINGS, options.keyword_count,
                                   .strings = options.keywords});
    node_add_output(node, type)->name = options.name ? arena_string(arena, options.name) : NULL;
    while (node->output_count < options.output_count)
        node_add_output(node, type_of_kind(TYPE_ANY));
    *recipe->out = (irjit_node *)node;
}

irjit_error *irjit_node_create(irjit_graph *graph, const char *operator_name,
                               irjit_wire *const *inputs, size_t input_count,
                               const irjit_node_options *options, irjit_node **node) {
    if (node)
        *node = NULL;
    return graph_enter(graph, create_node,
                       &(NodeRecipe){graph, operator_name, inputs, input_count, options, node});
}

typedef struct {
    irjit_graph *graph;
    irjit_node *node;
    irjit_node *before;
} Insertion;

static void insert_node(void *context) {
    const Insertion *insertion = context;
    const irjit_graph *graph = insertion->graph;
    Node *node = require_new_node(graph, insertion->node);
    Node *place = insertion->before ? require_node(graph, insertion->before, "before")
                                    : graph->function->graph->body->end;
    if (!place->block)
        REFUSE(graph, "`before` is not in the graph yet");
    require_inputs_reach(graph, node, place);
    node_insert(node, place->block, place);
}

irjit_error *irjit_graph_insert(irjit_graph *graph, irjit_node *node, irjit_node *before) {
    return graph_enter(graph, insert_node, &(Insertion){graph, node, before});
}

irjit_wire *irjit_graph_find(const irjit_graph *graph, const char *name) {
    return (irjit_wire *)graph_find_value(graph->function->graph, name);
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

irjit_node *irjit_graph_next(const irjit_graph *graph, const irjit_node *node) {
    const Node *at = (const Node *)node;
    Node *next = at ? first_inside(at, NULL) : graph->function->graph->body->first;
    for (; !next && at && at->block; at = at->block->owner)
        next = at->next || !at->block->owner ? at->next : first_inside(at->block->owner, at->block);
    return (irjit_node *)next;
}

irjit_node *irjit_graph_return(const irjit_graph *graph) {
    return (irjit_node *)graph->function->graph->body->end;
}

const char *irjit_node_operator(const irjit_node *node) {
    Symbol op = ((const Node *)node)->op;
    return op ? symbol_text(op) : "prim::Return";
}

const char *irjit_node_debug_text(const irjit_node *node) {
    const DebugInfo *debug = ((const Node *)node)->debug;
    return debug ? debug->text : NULL;
}

irjit_wire *irjit_node_input(const irjit_node *node, size_t index) {
    const Node *own = (const Node *)node;
    return index < own->input_count ? (irjit_wire *)own->inputs[index] : NULL;
}

irjit_wire *irjit_node_output(const irjit_node *node, size_t index) {
    const Node *own = (const Node *)node;
    return index < own->output_count ? (irjit_wire *)own->outputs[index] : NULL;
}

const char *irjit_wire_name(const irjit_wire *wire) {
    return ((const Value *)wire)->name;
}
