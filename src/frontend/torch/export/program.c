/* torch.export.save. Each program becomes a function, whose weights are constants and whose result
 * has the structure that the Python function's had. */
#include <string.h>

#include "frontend/script/script.h"
#include "frontend/torch/export/reader.h"

enum { OLDEST_SCHEMA = 7, NEWEST_SCHEMA = 8, NEWEST_OPSET = 10 };

typedef struct {
    ExportReader *reader;
    ValueVector leaves;
    size_t used;
} Results;

/* The keys of a dict, or of a class that flattens like one; or else NULL. */
static json_t *keys_of(const Results *results, json_t *tree) {
    const char *context = json_string_value(json_object_get(tree, "context"));
    json_t *keys = context && *context == '['
                       ? parse_json(results->reader->loading->scratch, string_bytes(context))
                       : NULL;
    if (!keys || json_array_size(keys) != json_array_size(json_object_get(tree, "children_spec")))
        return NULL;
    for (size_t i = 0; i < json_array_size(keys); i++)
        if (!json_is_string(json_array_get(keys, i)) && !json_is_integer(json_array_get(keys, i)))
            return NULL;
    return keys;
}

static Value *rebuild(Results *results, json_t *tree, int depth) {
    Builder *builder = &results->reader->builder;
    const char *type = json_string_value(json_object_get(tree, "type"));
    if (depth > MAX_NESTING)
        fail(ERROR_LIMIT, "the result is nested more than %d deep", MAX_NESTING);
    if (!type && results->used == results->leaves.count)
        fail(ERROR_INVALID, "the program has fewer outputs than its signature");
    if (!type)
        return results->leaves.items[results->used++];
    json_t *children = json_field(tree, "children_spec", JSON_ARRAY);
    json_t *keys = keys_of(results, tree);
    ValueVector items = {0};
    for (size_t i = 0; i < json_array_size(children); i++) {
        json_t *key = json_array_get(keys, i);
        if (key)
            PUSH(results->reader->loading->scratch, items,
                 json_is_string(key) ? source_string(builder, json_string_value(key))
                                     : source_int(builder, json_integer_value(key)));
        PUSH(results->reader->loading->scratch, items,
             rebuild(results, json_array_get(children, i), depth + 1));
    }
    const char *maker = keys                      ? "prim::DictConstruct"
                        : ends_with(type, "list") ? "prim::ListConstruct"
                                                  : "prim::TupleConstruct";
    return source_call(builder, maker, items.items, items.count);
}

/* The type of a tensor output, for those who ask before a call. Dynamic sizes are left open. */
static void describe_output(const ExportReader *reader, json_t *meta, Value *value) {
    json_t *list = json_object_get(meta, "sizes");
    if (value->type->kind != TYPE_ANY || json_array_size(list) > MAX_RANK)
        return;
    Size sizes[MAX_RANK];
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *size = json_object_get(json_array_get(list, i), "as_int");
        sizes[i] = size_constant(size && json_integer_value(size) >= 0 ? json_integer_value(size)
                                                                       : SIZE_UNKNOWN);
    }
    value->type = type_tensor(reader->loading->arena, dtype_of_json(json_object_get(meta, "dtype")),
                              (int)json_array_size(list), sizes);
}

/* A functional graph gives the new content of each buffer or input that the module writes. */
static void write_mutation(ExportReader *reader, const char *kind, json_t *specification) {
    Arena *scratch = reader->loading->scratch;
    const char *owner = arena_substring(scratch, kind, strlen(kind) - strlen("mutation"));
    const char *name = string_field(specification, arena_format(scratch, "%sname", owner));
    Value *content =
        find_value(reader, string_field(json_object_get(specification, "arg"), "name"));
    if (!starts_with(kind, "user_input")) {
        name = arena_format(scratch, "self.%s", name);
        content = source_call(&reader->builder, "aten::detach", &content, 1);
    }
    source_call(&reader->builder, "aten::copy_", OPERANDS(find_value(reader, name), content));
}

static void read_outputs(ExportReader *reader, json_t *module) {
    Results results = {.reader = reader};
    json_t *specifications =
        json_field(json_object_get(module, "signature"), "output_specs", JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(specifications); i++) {
        json_t *specification;
        const char *kind = json_choice(json_array_get(specifications, i), &specification);
        if (ends_with(kind, "_mutation")) {
            write_mutation(reader, kind, specification);
            continue;
        }
        if (strcmp(kind, "user_output") != 0)
            fail(ERROR_UNSUPPORTED,
                 "the program has an output of the kind '%s', which is not supported", kind);
        Value *value = read_argument(reader, json_object_get(specification, "arg"));
        json_t *metas = json_object_get(json_object_get(module, "graph"), "tensor_values");
        json_t *meta = value->name ? json_object_get(metas, value->name) : NULL;
        if (meta && value_op(value) != PRIM_Constant) {
            describe_output(reader, meta, value);
            check_stated_shape(reader->sizes, meta, value);
        }
        PUSH(reader->loading->scratch, results.leaves, value);
    }
    Value *result =
        rebuild(&results, read_structure(reader->loading->scratch, module, "out_spec"), 0);
    if (results.used != results.leaves.count)
        fail(ERROR_INVALID, "the program has more outputs than its signature");
    Block *body = reader->builder.block;
    if (value_op(result) != PRIM_TupleConstruct || result->node->input_count < 2) {
        block_add_result(body, result);
        return;
    }
    for (size_t i = 0; i < result->node->input_count; i++)
        block_add_result(body, result->node->inputs[i]);
    if (!result->uses)
        node_destroy(result->node);
}

/* Whether an operator changes the shape or the storage of a weight itself, and not its elements. */
static bool reshapes_a_weight(const Block *body) {
    for (const Node *node = body->first; node; node = node->next) {
        if (!node->input_count ||
            !is_one_of(symbol_name(node->op), "resize_ resize_as_ set_ set_data as_strided_ t_ "
                                              "transpose_ swapaxes_ swapdims_ squeeze_ unsqueeze_"))
            continue;
        const Node *source = node->inputs[0]->node;
        while (source && source->input_count &&
               (ends_with(symbol_name(source->op), "_") ||
                is_one_of(symbol_name(source->op), "to contiguous type_as")))
            source = source->inputs[0]->node;
        if (source && source->op == PRIM_Constant)
            return true;
    }
    return false;
}

static void check_versions(json_t *program) {
    int64_t version =
        integer_of_json(json_object_get(json_object_get(program, "schema_version"), "major"));
    if (version < OLDEST_SCHEMA || version > NEWEST_SCHEMA)
        fail(ERROR_UNSUPPORTED,
             "the program has schema version %lld, and versions %d to %d can be read",
             (long long)version, OLDEST_SCHEMA, NEWEST_SCHEMA);
    version =
        json_integer_value(json_object_get(json_object_get(program, "opset_version"), "aten"));
    if (version > NEWEST_OPSET)
        fail(ERROR_UNSUPPORTED,
             "the program has opset_version %lld of aten, and the newest that can be read is %d",
             (long long)version, NEWEST_OPSET);
}

static void read_program(void *context) {
    ExportedProgram *program = context;
    Loading *loading = program->loading;
    program->json =
        parse_json(loading->scratch, container_read(loading->container, program->member));
    check_versions(program->json);
    require_known_fields(program->json, "Program");
    Function *function = unit_add_function(loading->model.unit, program->function);
    function->debug = loading->place;
    ExportReader reader = {.loading = loading,
                           .program = program,
                           .builder = {.block = function->graph->body, .debug = loading->place}};
    read_inputs(&reader, function);
    json_t *module = json_field(program->json, "graph_module", JSON_OBJECT);
    json_t *graph = json_field(module, "graph", JSON_OBJECT);
    read_nodes(&reader, graph);
    if (program->missing.length)
        fail(ERROR_UNSUPPORTED, "the program uses operators that are not supported:%s",
             program->missing.data);
    read_outputs(&reader, module);
    check_stated_dtypes(&reader, graph);
    function->default_dtype =
        dtype_info(program->defaults_to_f64 && !program->defaults_to_f32 ? DTYPE_F64 : DTYPE_F32);
    if (loading->is_part)
        make_method(&reader, function);
    if (loading->is_part || !reshapes_a_weight(function->graph->body))
        return;
    if (*program->prefix)
        fail(ERROR_UNSUPPORTED, "a buffer's shape is changed in place, which is supported only "
                                "for a package of one program");
    /* Only a model that has a `self` keeps such changes. */
    Datum self = {.kind = DATUM_OBJECT, .class_name = "<program>"};
    loading->model.self = COPY_ARRAY(loading->arena, Datum, &self, 1);
}

/* A program that cannot be read becomes a function that says why, so that the others can run. */
static void read_one_of_several(ExportedProgram *program) {
    Loading *loading = program->loading;
    const DebugInfo *place = loading->place;
    Error *error = attempt(read_program, program);
    if (!error)
        return;
    if (error->kind != ERROR_UNSUPPORTED)
        fail_with(error);
    error = debug_locate(error, loading->place);
    Guard guard;
    guard_push(&guard, error_release, error);
    loading->place = place;
    add_failing_function(loading->model.unit, program->function, place, error);
    guard_release(&guard);
}

static bool is_export_member(const char *name) {
    return ends_with(name, ".json") &&
           (starts_with(name, "models/") || starts_with(name, "serialized_exported_program"));
}

bool read_export_archive(Loading *loading) {
    Arena *scratch = loading->scratch;
    Container *container = loading->container;
    VECTOR(const char *) members = {0};
    for (size_t i = 0; i < container->names.count; i++)
        if (is_export_member(container->names.items[i]))
            PUSH(scratch, members, container->names.items[i]);
    if (!members.count)
        return false;
    const char *version = container_text(container, "archive_version");
    if (version && strcmp(version, "0") != 0)
        fail(ERROR_UNSUPPORTED, "the package has archive_version %.20s, and only 0 can be read",
             version);
    const char *format = container_text(container, "archive_format");
    if (format && strcmp(format, "pt2") != 0)
        fail(ERROR_UNSUPPORTED, "the package has the archive_format '%.20s', not 'pt2'", format);
    for (size_t i = 0; i < members.count; i++) {
        const char *file = members.items[i];
        file += starts_with(file, "models/") ? strlen("models/") : 0;
        const char *name = arena_substring(loading->arena, file, strlen(file) - strlen(".json"));
        ExportedProgram program = {.loading = loading,
                                   .member = members.items[i],
                                   .name = name,
                                   .function = "forward",
                                   .prefix = "",
                                   .missing.arena = scratch};
        if (members.count == 1) {
            read_program(&program);
            continue;
        }
        program.function = name;
        program.prefix = arena_format(scratch, "%s.", name);
        read_one_of_several(&program);
    }
    if (loading->is_part && !loading->model.self)
        fail(ERROR_UNSUPPORTED, "none of the package's programs can be read");
    loading->model.format = FORMAT_EXPORTED;
    loading->model.has_generated_names = true;
    Function *entry = unit_find_function(loading->model.unit, "model");
    loading->model.entry = entry ? entry : unit_find_function(loading->model.unit, "forward");
    return true;
}
