/* torch.export.save. The program becomes the function `forward`, whose weights are constants and
 * whose result has the structure that the Python function's had. */
#include <string.h>

#include "frontend/source_text.h"
#include "frontend/torch/export.h"

enum { OLDEST_SCHEMA = 7, NEWEST_SCHEMA = 8 };

typedef struct {
    ExportReader *reader;
    ValueVector leaves;
    size_t used;
} Results;

static json_t *parse_inner_json(const ExportReader *reader, const char *text) {
    return parse_json(reader->loading->scratch, (Bytes){(const uint8_t *)text, strlen(text)});
}

/* The keys of a dict, or of a class that flattens like one; or else NULL. */
static json_t *keys_of(const Results *results, json_t *tree) {
    const char *context = json_string_value(json_object_get(tree, "context"));
    json_t *keys = context && *context == '[' ? parse_inner_json(results->reader, context) : NULL;
    if (!keys || json_array_size(keys) != json_array_size(json_object_get(tree, "children_spec")))
        return NULL;
    for (size_t i = 0; i < json_array_size(keys); i++)
        if (!json_is_string(json_array_get(keys, i)) && !json_is_integer(json_array_get(keys, i)))
            return NULL;
    return keys;
}

static Value *rebuild(Results *results, json_t *tree, int depth) {
    Writer *writer = &results->reader->writer;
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
                 json_is_string(key) ? write_string(writer, json_string_value(key))
                                     : write_int(writer, json_integer_value(key)));
        PUSH(results->reader->loading->scratch, items,
             rebuild(results, json_array_get(children, i), depth + 1));
    }
    const char *maker = keys                      ? "prim::DictConstruct"
                        : ends_with(type, "list") ? "prim::ListConstruct"
                                                  : "prim::TupleConstruct";
    return write_call(writer, maker, items.items, items.count);
}

/* The type of a tensor output, for those who ask before a call. Dynamic sizes are left open. */
static void describe_output(const ExportReader *reader, json_t *graph, Value *value) {
    json_t *meta =
        json_object_get(json_object_get(graph, "tensor_values"), value->name ? value->name : "");
    json_t *list = json_object_get(meta, "sizes");
    if (!meta || value->type->kind != TYPE_ANY || json_array_size(list) > MAX_RANK)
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
        content = write_call(&reader->writer, "aten::detach", &content, 1);
    }
    write_call(&reader->writer, "aten::copy_", OPERANDS(find_value(reader, name), content));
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
        describe_output(reader, json_object_get(module, "graph"), value);
        PUSH(reader->loading->scratch, results.leaves, value);
    }
    json_t *call = json_array_get(json_object_get(module, "module_call_graph"), 0);
    json_t *tree =
        parse_inner_json(reader, string_field(json_object_get(call, "signature"), "out_spec"));
    Value *result = rebuild(&results, json_array_get(tree, 1), 0);
    Block *body = reader->writer.graph->body;
    if (value_op(result) != PRIM_TupleConstruct || result->node->input_count < 2) {
        block_add_result(body, result);
        return;
    }
    for (size_t i = 0; i < result->node->input_count; i++)
        block_add_result(body, result->node->inputs[i]);
    if (!result->uses)
        node_destroy(result->node);
}

void read_export_archive(Loading *loading, const char *member) {
    json_t *program = parse_json(loading->scratch, container_read(loading->container, member));
    int64_t version =
        integer_of_json(json_object_get(json_object_get(program, "schema_version"), "major"));
    if (version < OLDEST_SCHEMA || version > NEWEST_SCHEMA)
        fail(ERROR_UNSUPPORTED,
             "the program has schema version %lld, and versions %d to %d can be read",
             (long long)version, OLDEST_SCHEMA, NEWEST_SCHEMA);
    Function *function = unit_add_function(loading->model.unit, "forward");
    function->debug = loading->place;
    Text missing = {.arena = loading->scratch};
    ExportReader reader = {
        .loading = loading, .writer = {function->graph, loading->place}, .missing = &missing};
    const char *file = strrchr(member, '/') ? strrchr(member, '/') + 1 : member;
    read_inputs(&reader, function, program,
                arena_substring(loading->scratch, file, strlen(file) - strlen(".json")));
    json_t *module = json_field(program, "graph_module", JSON_OBJECT);
    read_nodes(&reader, json_field(module, "graph", JSON_OBJECT));
    if (missing.length)
        fail(ERROR_UNSUPPORTED, "the program uses operators that are not supported:%s",
             missing.data);
    read_outputs(&reader, module);
    loading->model.entry = function;
}
