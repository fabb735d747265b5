/* The dtypes that an exported graph states for its values. */
#include <string.h>

#include "frontend/torch/export/reader.h"

static json_t *stated_code(json_t *graph, const char *name) {
    json_t *metas = json_object_get(graph, "tensor_values");
    return name ? json_object_get(json_object_get(metas, name), "dtype") : NULL;
}

/* Whether an argument is a dtype, or holds a tensor from which a result may take a float dtype. */
static bool decides_dtype(json_t *graph, json_t *json) {
    json_t *code = stated_code(graph, json_string_value(json_object_get(json, "name")));
    DType dtype = find_dtype(json_integer_value(code));
    bool decides = json_object_get(json, "as_scalar_type") || json_object_get(json, "as_graph") ||
                   (code && (dtype == DTYPE_UNKNOWN || dtype_is_float(dtype_of_part(dtype))));
    for (size_t i = 0; !decides && i < json_array_size(json); i++)
        decides = decides_dtype(graph, json_array_get(json, i));
    for (void *entry = json_object_iter(json); !decides && entry;
         entry = json_object_iter_next(json, entry))
        decides = decides_dtype(graph, json_object_iter_value(entry));
    return decides;
}

void note_default_dtype(ExportedProgram *program, json_t *graph, json_t *node) {
    json_t *inputs = json_object_get(node, "inputs");
    json_t *output = json_array_get(json_object_get(node, "outputs"), 0);
    if (!output || strstr(string_field(node, "target"), "float_power"))
        return;
    for (size_t i = 0; i < json_array_size(inputs); i++)
        if (decides_dtype(graph, json_object_get(json_array_get(inputs, i), "arg")))
            return;
    DType dtype = find_dtype(json_integer_value(stated_code(graph, argument_name(output))));
    program->defaults_to_f32 |= dtype == DTYPE_F32;
    program->defaults_to_f64 |= dtype == DTYPE_F64;
}

void require_ints_fit(json_t *graph, json_t *node) {
    json_t *inputs = json_object_get(node, "inputs");
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        json_t *argument = json_object_get(json_array_get(inputs, i), "arg");
        if (!json_is_real(json_object_get(argument, "as_int")))
            continue;
        const char *name = argument_name(json_array_get(json_object_get(node, "outputs"), 0));
        DType dtype = find_dtype(json_integer_value(stated_code(graph, name)));
        if (dtype == DTYPE_UNKNOWN || !dtype_is_float(dtype_of_part(dtype)))
            fail(ERROR_UNSUPPORTED, "%s gets an int that i64 cannot hold; write it as a float",
                 string_field(node, "target"));
    }
}

/* Forward-mode differentiation works on the meta device to learn the type of a zero, and make_fx
 * records that. Nothing uses those nodes, and their stated dtypes follow other rules. */
static void remove_meta_nodes(Block *block, json_t *graph) {
    json_t *metas = json_object_get(graph, "tensor_values");
    for (Node *node = block->last, *previous; node; node = previous) {
        previous = node->previous;
        bool is_pure = symbol_is_in(node->op, "prims") ||
                       is_one_of(symbol_text(node->op), "aten::_to_copy aten::expand");
        if (!is_pure || node->output_count != 1 || node_has_uses(node) || !node->outputs[0]->name)
            continue;
        json_t *device = json_object_get(json_object_get(metas, node->outputs[0]->name), "device");
        const char *type = json_string_value(json_object_get(device, "type"));
        if (type && !strcmp(type, "meta"))
            node_destroy(node);
    }
}

/* An unused one is left alone, since the exporter often states those as another device has them. */
void check_stated_dtypes(const ExportReader *reader, json_t *graph) {
    Builder builder = reader->builder;
    remove_meta_nodes(builder.block, graph);
    for (Node *node = builder.block->first; node; node = builder.before) {
        builder.before = node->next;
        builder.debug = node->debug;
        /* The exporter states other dtypes for this one than its kernel gives. */
        if (node->op == symbol_in("quantized_decomposed", "choose_qparams_per_token"))
            continue;
        for (size_t i = 0; node->op != PRIM_Constant && i < node->output_count; i++) {
            Value *value = node->outputs[i];
            DType dtype = find_dtype(json_integer_value(stated_code(graph, value->name)));
            if (value->uses && dtype != DTYPE_UNKNOWN)
                source_call(&builder, "archive::require_dtype",
                            OPERANDS(value, source_typed_int(&builder, TYPE_DTYPE, dtype)));
        }
    }
}
