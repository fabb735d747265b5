/* The inputs of an exported graph: the user's, which become parameters, and the weights. */
#include <string.h>

#include "frontend/parts.h"
#include "frontend/torch/export/reader.h"

typedef struct {
    ExportReader *reader;
    Arena *scratch;
    VECTOR(Parameter) parameters;
    Map weights; /* from a name in the module to its tensor */
} Inputs;

static Value *add_parameter(Inputs *inputs, const char *name, TypeKind kind) {
    if (map_get_string(&inputs->reader->values, name))
        fail(ERROR_INVALID, "there are two inputs named '%s'", name);
    Value *value = block_add_parameter(inputs->reader->builder.block, type_of_kind(kind));
    define_value(inputs->reader, name, value);
    PUSH(inputs->reader->loading->arena, inputs->parameters, (Parameter){.name = value->name});
    return value;
}

static Value *read_user_input(Inputs *inputs, json_t *graph, json_t *argument) {
    DynamicSizes *sizes = inputs->reader->sizes;
    json_t *content;
    const char *kind = json_choice(argument, &content);
    const char *name = argument_name(argument);
    if (!name)
        return read_argument(inputs->reader, argument);
    if (is_one_of(kind, "as_sym_bool as_sym_float"))
        return add_parameter(inputs, name, ends_with(kind, "bool") ? TYPE_BOOL : TYPE_FLOAT);
    if (!strcmp(kind, "as_sym_int")) {
        Value *value = add_parameter(inputs, name, TYPE_INT);
        read_dynamic_int(
            sizes, json_field(json_object_get(graph, "sym_int_values"), name, JSON_OBJECT), value);
        return value;
    }
    if (strcmp(kind, "as_tensor") != 0)
        fail(ERROR_UNSUPPORTED, "the input '%s' is of the kind '%s', which is not supported", name,
             kind);
    Value *value = add_parameter(inputs, name, TYPE_TENSOR);
    value->type = read_tensor_type(
        sizes, json_field(json_object_get(graph, "tensor_values"), name, JSON_OBJECT), value);
    return value;
}

/* An argument that the exporter folded in. It may be left out, or given the same value. */
static Value *read_constant_input(Inputs *inputs, json_t *specification) {
    ExportReader *reader = inputs->reader;
    json_t *value = json_field(specification, "value", JSON_OBJECT);
    ExportReader fallback = {.loading = reader->loading,
                             .builder = {.block = graph_create(reader->loading->arena)->body,
                                         .debug = reader->builder.debug},
                             .program = reader->program};
    Value *constant = read_argument(&fallback, value);
    block_add_result(fallback.builder.block, constant);
    Value *given = add_parameter(inputs, string_field(specification, "name"), constant->type->kind);
    inputs->parameters.items[inputs->parameters.count - 1].default_value =
        fallback.builder.block->graph;
    Value *exported = read_argument(reader, value);
    source_call(&reader->builder, "archive::require_constant",
                OPERANDS(given, exported, source_string(&reader->builder, given->name)));
    return given;
}

static void read_weight_input(Inputs *inputs, const char *kind, json_t *specification) {
    if (!is_one_of(kind, "parameter buffer tensor_constant"))
        fail(ERROR_UNSUPPORTED, "the program has an input of the kind '%s', which is not supported",
             kind);
    NamedTensor *weight = NEW(inputs->scratch, NamedTensor);
    weight->name = string_field(specification, arena_format(inputs->scratch, "%s_name", kind));
    weight->tensor = map_get_string(&inputs->weights, weight->name);
    if (!weight->tensor)
        fail(ERROR_INVALID, "the archive lacks the weight '%s'", weight->name);
    Map *weights = &inputs->reader->weights;
    map_put_string(inputs->scratch, weights,
                   string_field(json_object_get(specification, "arg"), "name"), weight);
    map_put_string(inputs->scratch, weights, arena_format(inputs->scratch, "self.%s", weight->name),
                   weight);
    weight->name =
        arena_format(inputs->scratch, "%s%s", inputs->reader->program->prefix, weight->name);
    const char *list = !strcmp(kind, "parameter") ? PARAMETERS_FIELD
                       : !strcmp(kind, "buffer")  ? BUFFERS_FIELD
                                                  : NULL;
    PUSH(inputs->scratch, inputs->reader->program->weights,
         (ProgramWeight){weight->name, weight->tensor, list});
}

void read_inputs(ExportReader *reader, Function *function) {
    json_t *program = reader->program->json;
    Inputs inputs = {.reader = reader,
                     .scratch = reader->loading->scratch,
                     .weights = read_weights(reader->loading, reader->program->name)};
    reader->sizes = sizes_create(reader, program);
    json_t *module = json_field(program, "graph_module", JSON_OBJECT);
    json_t *specifications =
        json_field(json_object_get(module, "signature"), "input_specs", JSON_ARRAY);
    ValueVector leaves = {0};
    for (size_t i = 0; i < json_array_size(specifications); i++) {
        json_t *specification;
        const char *kind = json_choice(json_array_get(specifications, i), &specification);
        if (!strcmp(kind, "user_input"))
            PUSH(inputs.scratch, leaves,
                 read_user_input(&inputs, json_object_get(module, "graph"),
                                 json_object_get(specification, "arg")));
        else if (!strcmp(kind, "constant_input"))
            PUSH(inputs.scratch, leaves, read_constant_input(&inputs, specification));
        else
            read_weight_input(&inputs, kind, specification);
    }
    reader->inputs = leaves;
    check_dimensions(reader->sizes);
    check_guards(reader, program, leaves);
    note_parameter_paths(reader, module, leaves);
    for (size_t i = 0; i < inputs.parameters.count; i++)
        inputs.parameters.items[i].type = function->graph->body->parameters[i]->type;
    function->parameters = inputs.parameters.items;
    function->parameter_count = inputs.parameters.count;
}
