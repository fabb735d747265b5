/* torch.vmap in an exported graph. Its nodes lie between two markers, and work on tensors whose
 * batch axis is hidden. They become a function of one row, which the library calls for each. A node
 * that uses nothing of the row stays outside, since PyTorch runs it only once. */
#include <string.h>

#include "frontend/torch/export/reader.h"
#include "support/memory.h"

struct MappedRegion {
    ExportReader *outer;
    Map captured;          /* from a name outside to the parameter that stands for it */
    ValueVector arguments; /* the values outside, one for each parameter after the row */
    bool reads_unbatched;
    ValueVector results;
    ValueVector result_axes;
    VECTOR(const char *) result_names;
};

static bool is_marker(json_t *node, const char *name) {
    const char *target = string_field(node, "target");
    return starts_with(target, "torch._functorch.") && ends_with(target, name);
}

static json_t *operand(json_t *node, size_t index) {
    return json_field(json_array_get(json_field(node, "inputs", JSON_ARRAY), index), "arg",
                      JSON_OBJECT);
}

static const char *output_name(json_t *node) {
    const char *name = argument_name(json_array_get(json_field(node, "outputs", JSON_ARRAY), 0));
    if (!name)
        fail(ERROR_INVALID, "a marker of vmap gives no tensor");
    return name;
}

static Value *add_argument(ExportReader *reader, Value *outside) {
    PUSH(reader->loading->scratch, reader->region->arguments, outside);
    return block_add_parameter(reader->builder.block, type_of_kind(TYPE_ANY));
}

Value *capture_value(ExportReader *reader, const char *name) {
    MappedRegion *region = reader->region;
    Value *parameter = map_get_string(&region->captured, name);
    if (!parameter) {
        parameter = add_argument(reader, find_value(region->outer, name));
        map_put_string(reader->loading->scratch, &region->captured, name, parameter);
    }
    region->reads_unbatched = true;
    return parameter;
}

static bool names_own_value(const ExportReader *reader, json_t *json) {
    bool is_own = false;
    for (size_t i = 0; !is_own && i < json_array_size(json); i++)
        is_own = names_own_value(reader, json_array_get(json, i));
    for (void *entry = json_object_iter(json); !is_own && entry;
         entry = json_object_iter_next(json, entry)) {
        json_t *value = json_object_iter_value(entry);
        bool is_name =
            json_is_string(value) && is_one_of(json_object_iter_key(entry), "name as_name");
        is_own = is_name ? map_get_string(&reader->values, json_string_value(value)) != NULL
                         : names_own_value(reader, value);
    }
    return is_own;
}

ExportReader *reader_of_node(ExportReader *reader, json_t *node) {
    size_t count = json_array_size(json_field(node, "inputs", JSON_ARRAY));
    for (; reader->region; reader = reader->region->outer) {
        for (size_t i = 0; i < count; i++)
            if (names_own_value(reader, operand(node, i)))
                return reader;
        if (reader->region->reads_unbatched && strstr(string_field(node, "target"), "_."))
            fail(ERROR_UNSUPPORTED, "a function under vmap writes a tensor that has no batch; "
                                    "record the program with make_fx before you export it");
    }
    return reader;
}

static void read_batched_input(ExportReader *reader, json_t *node) {
    Value *batch = add_argument(reader, read_argument(reader->region->outer, operand(node, 0)));
    Value *axis = read_argument(reader, operand(node, 1));
    Value *row = reader->builder.block->parameters[0];
    define_value(reader, output_name(node),
                 source_call(&reader->builder, "aten::select", OPERANDS(batch, axis, row)));
}

static void read_batched_result(ExportReader *reader, json_t *node) {
    Arena *scratch = reader->loading->scratch;
    MappedRegion *region = reader->region;
    PUSH(scratch, region->results, read_argument(reader, operand(node, 0)));
    PUSH(scratch, region->result_axes, read_argument(region->outer, operand(node, 3)));
    PUSH(scratch, region->result_names, output_name(node));
}

static void call_for_rows(ExportReader *outer, const MappedRegion *region, const Function *function,
                          Value *count) {
    Builder *builder = &outer->builder;
    Value *callee = source_named(builder, PRIM_Function, function->name, NULL, 0);
    Value *axes = source_call(builder, "prim::ListConstruct", region->result_axes.items,
                              region->result_axes.count);
    Value *arguments = source_call(builder, "prim::TupleConstruct", region->arguments.items,
                                   region->arguments.count);
    Value *results =
        source_call(builder, "archive::mapped_rows", OPERANDS(callee, count, axes, arguments));
    Node *unpack = build_node(builder, PRIM_ListUnpack, &results, 1);
    for (size_t i = 0; i < region->result_names.count; i++)
        define_value(outer, region->result_names.items[i],
                     node_add_output(unpack, type_of_kind(TYPE_ANY)));
}

static size_t read_region(ExportReader *outer, json_t *graph, size_t first) {
    json_t *nodes = json_field(graph, "nodes", JSON_ARRAY);
    json_t *start = json_array_get(nodes, first);
    if (strcmp(string_field(operand(start, 1), "as_string"), "error") != 0)
        fail(ERROR_UNSUPPORTED, "vmap with random numbers is not supported; record the program "
                                "with make_fx before you export it");
    Value *count = read_argument(outer, operand(start, 0));
    MappedRegion region = {.outer = outer};
    ExportReader reader;
    Function *function = begin_subgraph(outer, &reader);
    reader.region = &region;
    block_add_parameter(reader.builder.block, type_of_kind(TYPE_ANY));
    size_t next = first + 1;
    while (!is_marker(json_array_get(nodes, next), "._vmap_decrement_nesting"))
        next = read_next(&reader, graph, next);
    end_subgraph(&reader, function, region.results);
    call_for_rows(outer, &region, function, count);
    return next + 1;
}

size_t read_vmap_marker(ExportReader *reader, json_t *graph, size_t index) {
    json_t *node = json_array_get(json_field(graph, "nodes", JSON_ARRAY), index);
    if (is_marker(node, "._vmap_increment_nesting"))
        return read_region(reader, graph, index);
    if (reader->region && is_marker(node, "._add_batch_dim"))
        read_batched_input(reader, node);
    else if (reader->region && is_marker(node, "._remove_batch_dim"))
        read_batched_result(reader, node);
    else if (!is_marker(node, ".lazy_load_decompositions"))
        return index;
    return index + 1;
}
