/* The public calls that build, change and walk source graphs; frontend/editor/ does the work. An
 * irjit_node is a Node, and an irjit_wire is a Value. */
#include "frontend/editor/editor.h"
#include "runtime/api/module.h"
#include "runtime/api/value.h"
#include "runtime/plans/ahead.h"

struct irjit_graph {
    irjit_module *module;
    GraphEditor editor;
};

static void require_editable(const irjit_module *module) {
    if (module->function_count)
        fail_in_file(ERROR_INVALID, module->path,
                     "a module cannot change while its functions exist; destroy them first");
}

typedef struct {
    irjit_module *module;
    const char *name;
    bool is_new;
    irjit_graph **out;
} Opening;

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
    const Opening *opening = context;
    irjit_module *module = opening->module;
    require_pointer(opening->out, "graph");
    *opening->out = NULL;
    require_pointer(module, "module");
    Arena *arena = module->shared.arena;
    irjit_graph *graph = NEW(arena, irjit_graph);
    graph->module = module;
    graph->editor.registry = module->engine->registry;
    graph->editor.source = COPY_ARRAY(arena, Source, &(Source){.path = module->path}, 1);
    graph->editor.find_types = find_value_types;
    graph->editor.context = module;
    graph->editor.function = opening->is_new ? add_function(module, opening->name)
                                             : module_find_function(module, opening->name);
    *opening->out = graph;
}

irjit_error *irjit_module_graph(irjit_module *module, const char *name, irjit_graph **graph) {
    return engine_enter_deeply(module ? module->engine : NULL, open_graph,
                               &(Opening){module, name, false, graph});
}

irjit_error *irjit_graph_create(irjit_module *module, const char *name, irjit_graph **graph) {
    return engine_enter_deeply(module ? module->engine : NULL, open_graph,
                               &(Opening){module, name, true, graph});
}

/* A public call that changes a graph. Each uses some of the fields. */
typedef struct Edit {
    void (*body)(const GraphEditor *editor, const struct Edit *edit);
    irjit_graph *graph;
    const char *name;
    const char *type;
    const irjit_value *constant;
    Value *wire;
    Node *node;
    Node *before;
    const void *list; /* of wires or nodes */
    size_t count;
    const irjit_node_options *options;
    irjit_wire **new_wire;
    irjit_node **new_node;
    size_t *changed;
} Edit;

static void run_edit(void *context) {
    const Edit *edit = context;
    if (edit->new_wire)
        *edit->new_wire = NULL;
    if (edit->new_node)
        *edit->new_node = NULL;
    require_pointer(edit->graph, "graph");
    require_editable(edit->graph->module);
    edit->body(&edit->graph->editor, edit);
}

static irjit_error *enter_edit(Edit edit) {
    return engine_enter_deeply(edit.graph ? edit.graph->module->engine : NULL, run_edit, &edit);
}

static void add_input(const GraphEditor *editor, const Edit *edit) {
    require_pointer(edit->name, "name");
    require_pointer(edit->new_wire, "wire");
    *edit->new_wire = (irjit_wire *)editor_add_input(editor, edit->name, edit->type);
}

irjit_error *irjit_graph_add_input(irjit_graph *graph, const char *name, const char *type,
                                   irjit_wire **wire) {
    return enter_edit((Edit){add_input, graph, .name = name, .type = type, .new_wire = wire});
}

static void add_output(const GraphEditor *editor, const Edit *edit) {
    editor_add_output(editor, edit->wire);
}

irjit_error *irjit_graph_add_output(irjit_graph *graph, irjit_wire *wire) {
    return enter_edit((Edit){add_output, graph, .wire = (Value *)wire});
}

static void add_constant(const GraphEditor *editor, const Edit *edit) {
    irjit_module *module = edit->graph->module;
    require_pointer(edit->constant, "value");
    require_pointer(edit->new_wire, "wire");
    bool is_weight = edit->name && edit->constant->kind == IRJIT_TENSOR;
    if (is_weight && irjit_module_weight(module, edit->name))
        REFUSE(editor, "there is a weight '%s' already", edit->name);
    Guard guard;
    Datum datum = value_as_datum(arena_create_guarded(&guard), edit->constant);
    Value *value = editor_add_constant(editor, edit->name, &datum);
    guard_release(&guard);
    if (is_weight)
        module_add_weight(module, (Weight){.name = value->name, .constant = value},
                          node_tensor(value->node, ATTR_value));
    *edit->new_wire = (irjit_wire *)value;
}

irjit_error *irjit_graph_add_constant(irjit_graph *graph, const char *name,
                                      const irjit_value *value, irjit_wire **wire) {
    return enter_edit((Edit){add_constant, graph, name, .constant = value, .new_wire = wire});
}

static void create_node(const GraphEditor *editor, const Edit *edit) {
    require_pointer(edit->new_node, "node");
    irjit_node_options options = {0};
    options_read(&options, sizeof options, edit->options);
    NodeRequest request = {.operator_name = edit->name,
                           .inputs = (Value *const *)edit->list,
                           .input_count = edit->count,
                           .keywords = options.keywords,
                           .keyword_count = options.keyword_count,
                           .output_count = options.output_count,
                           .name = options.name,
                           .type = options.type,
                           .debug_text = options.debug_text};
    *edit->new_node = (irjit_node *)editor_create_node(editor, &request);
}

irjit_error *irjit_node_create(irjit_graph *graph, const char *operator_name,
                               irjit_wire *const *inputs, size_t input_count,
                               const irjit_node_options *options, irjit_node **node) {
    return enter_edit((Edit){create_node, graph, operator_name, .list = (const void *)inputs,
                             .count = input_count, .options = options, .new_node = node});
}

static void insert_node(const GraphEditor *editor, const Edit *edit) {
    editor_insert(editor, edit->node, edit->before);
}

irjit_error *irjit_graph_insert(irjit_graph *graph, irjit_node *node, irjit_node *before) {
    return enter_edit((Edit){insert_node, graph, .node = (Node *)node, .before = (Node *)before});
}

static void reroute(const GraphEditor *editor, const Edit *edit) {
    *edit->changed =
        editor_reroute(editor, edit->wire, edit->node, (Node *const *)edit->list, edit->count);
}

irjit_error *irjit_graph_reroute(irjit_graph *graph, irjit_wire *wire, irjit_node *node,
                                 irjit_node *const *consumers, size_t consumer_count,
                                 size_t *changed) {
    size_t count = 0;
    irjit_error *error = enter_edit((Edit){reroute, graph, .wire = (Value *)wire,
                                           .node = (Node *)node, .list = (const void *)consumers,
                                           .count = consumer_count, .changed = &count});
    if (changed)
        *changed = count;
    return error;
}

irjit_wire *irjit_graph_find(const irjit_graph *graph, const char *name) {
    return (irjit_wire *)graph_find_value(graph->editor.function->graph, name);
}

irjit_node *irjit_graph_next(const irjit_graph *graph, const irjit_node *node) {
    return (irjit_node *)graph_next_node(graph->editor.function->graph, (const Node *)node);
}

irjit_node *irjit_graph_return(const irjit_graph *graph) {
    return (irjit_node *)graph->editor.function->graph->body->end;
}

const char *irjit_node_operator(const irjit_node *node) {
    return node_operator_name((const Node *)node);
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
