/* Rewrites what only the graphs that PyTorch prints hold. */
#include <string.h>

#include "frontend/ir_text/reader.h"
#include "frontend/source_builder.h"
#include "support/memory.h"

static bool is_number_type(const Type *type) {
    return type->kind >= TYPE_BOOL && type->kind <= TYPE_SCALAR;
}

static bool is_no_grad(const Value *value) {
    return value->type->kind == TYPE_CLASS &&
           !strcmp(value->type->name, "__torch__.torch.autograd.grad_mode.no_grad");
}

/* PyTorch leaves a context through its object, and we through what entering it gave. */
static void adapt_exit(Node *node) {
    for (Node *enter = node->previous; enter; enter = enter->previous) {
        if (enter->op != PRIM_Enter || enter->input_count != 1 ||
            enter->inputs[0] != node->inputs[0])
            continue;
        if (!enter->output_count)
            node_add_output(enter, type_of_kind(TYPE_ANY));
        node_set_input(node, 0, enter->outputs[0]);
        return;
    }
}

/* Where TorchScript's overload is not the one that a script's call would choose. */
static void choose_overload(Node *node) {
    static const char *const floating[][2] = {{"aten::pow", "archive::real_pow"},
                                              {"aten::fmod", "archive::real_fmod"},
                                              {"prim::min", "archive::promoting_min"},
                                              {"prim::max", "archive::promoting_max"}};
    if (node->output_count != 1 || node->input_count != 2 || node->attribute_count)
        return;
    if (node->op == symbol_in("aten", "view") && node->inputs[1]->type->kind == TYPE_INT)
        node->op = symbol_in("archive", "view_by_code");
    for (size_t i = 0; node->outputs[0]->type->kind == TYPE_FLOAT && i < COUNT_OF(floating); i++)
        if (node->op == symbol_intern(floating[i][0]))
            node->op = symbol_intern(floating[i][1]);
}

void adapt_pytorch_node(Node *node) {
    choose_overload(node);
    const Value *output = node->output_count == 1 ? node->outputs[0] : NULL;
    bool is_on_numbers = output && is_number_type(output->type);
    if (is_on_numbers && (node->op == PRIM_min || node->op == PRIM_max))
        node->op = symbol_in("builtin", symbol_name(node->op));
    else if (node->op == PRIM_abs && (is_on_numbers || (output && output->type->rank < 0)))
        node->op = symbol_in("aten", "abs");
    else if (node->op == PRIM_CreateObject && output && is_no_grad(output) &&
             !node->attribute_count)
        node->op = symbol_in("aten", "no_grad");
    else if (node->op == PRIM_CreateObject && output && output->type->kind == TYPE_CLASS &&
             !node_find(node, ATTR_name))
        node_set(node, attribute_string(ATTR_name, output->type->name));
    else if (node->op == PRIM_Exit && node->input_count == 1 && is_no_grad(node->inputs[0]))
        adapt_exit(node);
}

typedef struct {
    Arena *scratch;
    Function *function;
    VECTOR(Parameter) parameters;
    Map lifted; /* from a path to its parameter's value */
} Lifting;

static const Graph *graph_of_false(Arena *arena, const DebugInfo *debug) {
    Graph *graph = graph_create(arena);
    Builder builder = {.block = graph->body, .debug = debug};
    block_add_result(graph->body, source_typed_int(&builder, TYPE_BOOL, false));
    return graph;
}

static Value *parameter_for(Lifting *lifting, const char *path, const Node *access) {
    Value *value = map_get_string(&lifting->lifted, path);
    if (value)
        return value;
    Graph *graph = lifting->function->graph;
    value = block_add_parameter(graph->body, access->outputs[0]->type);
    value->name = arena_string(graph->arena, path);
    map_put_string(lifting->scratch, &lifting->lifted, path, value);
    bool is_mode = !strcmp(node_string(access, ATTR_name), "training");
    PUSH(
        graph->arena, lifting->parameters,
        (Parameter){.name = value->name,
                    .type = value->type,
                    .default_value = is_mode ? graph_of_false(graph->arena, access->debug) : NULL});
    return value;
}

static bool is_module(const Value *value) {
    return value->type->kind == TYPE_CLASS && starts_with(value->type->name, "__torch__.");
}

/* `paths` holds the prefix of each value that is a module, and `accesses` gains the nodes that read
 * a submodule. */
static void lift_in_block(Lifting *lifting, Block *block, Map *paths, NodeVector *accesses) {
    for (Node *node = block->first, *next; node; node = next) {
        next = node->next;
        for (size_t i = 0; i < node->block_count; i++)
            lift_in_block(lifting, node->blocks[i], paths, accesses);
        const char *prefix = node->input_count ? map_get(paths, node->inputs[0]) : NULL;
        if (!prefix || node->op != PRIM_GetAttr || node->output_count != 1)
            continue;
        const char *path =
            arena_format(lifting->scratch, "%s%s", prefix, node_string(node, ATTR_name));
        if (strlen(path) > (size_t)MAX_NESTING * 10)
            fail_at(ERROR_LIMIT, node->debug, "the modules are nested too deeply");
        if (is_module(node->outputs[0])) {
            map_put(lifting->scratch, paths, node->outputs[0],
                    arena_format(lifting->scratch, "%s.", path));
            PUSH(lifting->scratch, *accesses, node);
            continue;
        }
        value_replace_uses(node->outputs[0], parameter_for(lifting, path, node));
        node_destroy(node);
    }
}

static void require_unused(const Value *module) {
    if (module->uses)
        fail_at(ERROR_UNSUPPORTED, module->uses->user->debug,
                "this needs the module itself, which IR text does not hold; print inlined_graph, "
                "or save the module with torch.jit.save");
}

/* The text of a module's graph holds no weights, so each attribute that it reads becomes a
 * parameter, named as in the state_dict. */
void lift_module_attributes(Arena *scratch, Function *function) {
    Block *body = function->graph->body;
    if (!function->parameter_count || !is_module(body->parameters[0]))
        return;
    Lifting lifting = {.scratch = scratch, .function = function};
    for (size_t i = 1; i < function->parameter_count; i++)
        PUSH(function->graph->arena, lifting.parameters, function->parameters[i]);
    Map paths = {0};
    NodeVector accesses = {0};
    map_put(scratch, &paths, body->parameters[0], "");
    lift_in_block(&lifting, body, &paths, &accesses);
    for (size_t i = accesses.count; i--;) {
        require_unused(accesses.items[i]->outputs[0]);
        node_destroy(accesses.items[i]);
    }
    require_unused(body->parameters[0]);
    if (function->graph->updates.count)
        fail_at(ERROR_INVALID, function->debug, "a module's graph cannot have updates");
    block_remove_parameter(body, 0);
    function->parameters = lifting.parameters.items;
    function->parameter_count = lifting.parameters.count;
}
