/* An exported program as `.module()` gives it to a script: its weights are attributes, and its
 * arguments are nested as those of the Python function were. */
#include <string.h>

#include "frontend/parts.h"
#include "frontend/torch/export/reader.h"

static Datum empty_module(Arena *arena, const char *class_name) {
    Datum module = make_module(class_name);
    add_name_lists(arena, &module);
    return module;
}

static void add_weight(Arena *arena, Datum *module, const ProgramWeight *weight) {
    char *rest = arena_string(arena, weight->name);
    const char *name = strsep(&rest, ".");
    for (int depth = 0; rest; name = strsep(&rest, "."), depth++) {
        Datum *inner = field_named(module, name);
        if (depth > MAX_NESTING || (inner && inner->kind != DATUM_OBJECT))
            fail(ERROR_INVALID, "the weight '%s' has no place in a module", weight->name);
        module = inner ? inner : add_field(arena, module, name, empty_module(arena, "<module>"));
    }
    if (field_named(module, name))
        fail(ERROR_INVALID, "there are two weights named '%s'", weight->name);
    add_field(arena, module, name, (Datum){.kind = DATUM_TENSOR, .tensor = weight->tensor});
    if (weight->list)
        list_name(arena, module, weight->list, name);
}

static void read_from_self(const ExportReader *reader, Value *self, const ProgramWeight *weight) {
    Value *constant = map_get(&reader->constants, weight->tensor);
    if (!constant || !constant->uses)
        return;
    Builder builder = builder_before(constant->node);
    Value *value = self;
    for (char *rest = arena_string(reader->loading->scratch, weight->name); rest;)
        value = source_named(&builder, PRIM_GetAttr, strsep(&rest, "."), &value, 1);
    value_replace_uses(constant, value);
    node_destroy(constant->node);
}

typedef struct {
    Arena *scratch;
    json_t *module;
    Builder builder;
    VECTOR(Parameter) parameters;
    ValueVector leaves;
} Flattener;

static void flatten(Flattener *flattener, json_t *tree, Value *value, const char *name) {
    const char *type = json_string_value(json_object_get(tree, "type"));
    if (!type) {
        PUSH(flattener->scratch, flattener->leaves, value);
        return;
    }
    Builder *builder = &flattener->builder;
    json_t *children = json_object_get(tree, "children_spec");
    json_t *keys = keys_of_input(flattener->scratch, flattener->module, tree);
    Value *count = source_int(builder, (int64_t)json_array_size(children));
    source_call(builder, "archive::require_items",
                OPERANDS(value, count, source_string(builder, name)));
    for (size_t i = 0; i < json_array_size(children); i++) {
        json_t *key = json_array_get(keys, i);
        Value *position = source_int(builder, (int64_t)i);
        Value *label = json_is_string(key)    ? source_string(builder, json_string_value(key))
                       : json_is_integer(key) ? source_int(builder, json_integer_value(key))
                                              : position;
        flatten(flattener, json_array_get(children, i),
                source_call(builder, "archive::item_of", OPERANDS(value, label, position)), name);
    }
}

static void add_parameters(Flattener *flattener, json_t *tree, json_t *names) {
    Arena *arena = flattener->builder.block->graph->arena;
    json_t *children = json_object_get(tree, "children_spec");
    for (size_t i = 0; i < json_array_size(children); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        Parameter parameter = {.name = name ? arena_string(arena, name)
                                            : arena_format(arena, "argument %zu", i + 1),
                               .type = type_of_kind(TYPE_ANY)};
        PUSH(arena, flattener->parameters, parameter);
        flatten(flattener, json_array_get(children, i),
                block_add_parameter(flattener->builder.block, parameter.type), parameter.name);
    }
}

static Function *add_nested_entry(const ExportReader *reader, const Function *flat) {
    Loading *loading = reader->loading;
    Function *function = unit_add_function(loading->model.unit, "<forward>");
    function->debug = loading->place;
    Flattener flattener = {.scratch = loading->scratch,
                           .module = json_object_get(reader->program->json, "graph_module"),
                           .builder = {.block = function->graph->body, .debug = loading->place}};
    json_t *parts = json_object_get(read_structure(loading->scratch, flattener.module, "in_spec"),
                                    "children_spec");
    json_t *keywords = json_array_get(parts, 1);
    add_parameters(&flattener, json_array_get(parts, 0),
                   json_object_get(call_signature(flattener.module), "forward_arg_names"));
    add_parameters(&flattener, keywords,
                   keys_of_input(loading->scratch, flattener.module, keywords));
    function->parameters = flattener.parameters.items;
    function->parameter_count = flattener.parameters.count;
    if (flattener.leaves.count != reader->inputs.count)
        fail(ERROR_INVALID, "the program's inputs do not fit its signature");
    ValueVector arguments = {0};
    PUSH(loading->scratch, arguments, add_self_parameter(function));
    Builder *builder = &flattener.builder;
    for (size_t i = 0; i < reader->inputs.count; i++) {
        Value *given = flattener.leaves.items[i];
        const Value *input = reader->inputs.items[i];
        if (!input->node)
            PUSH(loading->scratch, arguments, given);
        else if (input->type->kind == TYPE_NONE)
            source_call(builder, "archive::require_none", &given, 1);
    }
    block_add_result(builder->block, source_named(builder, PRIM_CallFunction, flat->name,
                                                  arguments.items, arguments.count));
    return function;
}

void make_method(const ExportReader *reader, Function *function) {
    Loading *loading = reader->loading;
    Model *model = &loading->model;
    if (!model->self)
        model->self = COPY_ARRAY(loading->arena, Datum,
                                 (Datum[]){empty_module(loading->arena, "<model>")}, 1);
    Value *self = add_self_parameter(function);
    const ExportedProgram *program = reader->program;
    for (size_t i = 0; i < program->weights.count; i++) {
        const ProgramWeight *weight = &program->weights.items[i];
        tensor_give(loading->arena, tensor_retain(weight->tensor));
        add_weight(loading->arena, model->self, weight);
        read_from_self(reader, self, weight);
    }
    if (is_one_of(function->name, "forward model"))
        model->nested_entry = add_nested_entry(reader, function);
}
