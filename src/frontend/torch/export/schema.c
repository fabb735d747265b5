/* All that an exported program may hold, as of schema version 8.20. What is not listed here could
 * change the program's meaning, so it is refused. */
#include <string.h>

#include "frontend/torch/export/reader.h"
#include "support/memory.h"

/* A field is `name`, or `name:Type` if its value, or each item of it, has fields too. `name*Type`
 * is a dict of them. The members of a union are its fields.
 *
 * These are known to be harmless, and are not read: hints, devices, `requires_grad`, the strides of
 * values that are no weights, `persistent`, `is_param`, a node's `name`, `metadata`, the signatures
 * of submodules, `verifiers`, `dialect` and `torch_version`. Every subgraph gives a tuple here, so
 * the two flags about a single tensor are not needed either. */
static const struct {
    const char *name;
    const char *fields;
} types[] = {
    {"Program", "graph_module:Module opset_version range_constraints*Range schema_version:Version "
                "verifiers dialect torch_version guards_code"},
    {"Version", "major minor"},
    {"Range", "min_val max_val"},
    {"Module", "graph:Graph signature:Signature module_call_graph:Call metadata "
               "treespec_namedtuple_fields*NamedTuple"},
    {"NamedTuple", "field_names"},
    {"Call", "fqn signature:CallSignature"},
    {"CallSignature", "inputs:Argument outputs:Argument in_spec out_spec forward_arg_names"},
    {"Graph", "inputs:Argument outputs:Argument nodes:Node tensor_values*Tensor "
              "sym_int_values*Symbolic sym_bool_values*Symbolic sym_float_values*Symbolic "
              "is_single_tensor_return custom_obj_values"},
    {"Node", "target inputs:Operand outputs:Argument metadata is_hop_single_tensor_return name"},
    {"Operand", "name arg:Argument kind"},
    {"Argument", "as_none as_tensor:Name as_tensors:Name as_nested_tensors:Name as_int as_ints "
                 "as_int_lists as_float as_floats as_float_lists as_bool as_bools as_string "
                 "as_strings as_name as_sym_int:Argument as_sym_ints:Argument as_sym_bool:Argument "
                 "as_sym_bools:Argument as_sym_float:Argument as_sym_floats:Argument "
                 "as_optional_tensor:Argument as_optional_tensors:Argument as_scalar_type "
                 "as_memory_format as_layout as_device:Device as_graph:Subgraph as_complex:Complex "
                 "as_custom_obj as_operator as_string_to_argument"},
    {"Name", "name"},
    {"Device", "type index"},
    {"Subgraph", "name graph:Graph"},
    {"Complex", "real imag"},
    {"Tensor", "dtype sizes:Symbolic requires_grad device:Device strides:Symbolic "
               "storage_offset:Symbolic layout"},
    {"Symbolic", "as_expr:Expression as_int as_bool as_float"},
    {"Expression", "expr_str hint"},
    {"Signature", "input_specs:Input output_specs:Output"},
    {"Input", "user_input:User parameter:Parameter buffer:Buffer tensor_constant:TensorConstant "
              "constant_input:Constant custom_obj token"},
    {"Output", "user_output:User buffer_mutation:Buffer parameter_mutation:Parameter "
               "user_input_mutation:Mutation loss_output gradient_to_parameter "
               "gradient_to_user_input token"},
    {"User", "arg:Argument"},
    {"Parameter", "arg:Name parameter_name"},
    {"Buffer", "arg:Name buffer_name persistent"},
    {"TensorConstant", "arg:Name tensor_constant_name"},
    {"Constant", "name value:Argument"},
    {"Mutation", "arg:Name user_input_name"},
    {"Payloads", "config*Payload"},
    {"Payload", "path_name is_param use_pickle tensor_meta:Tensor"},
};

/* The rest of the list after the field's name, or NULL. */
static const char *find_listed(const char *fields, const char *key) {
    for (; *fields; fields += strcspn(fields, " "), fields += *fields == ' ') {
        size_t length = strcspn(fields, ":* ");
        if (length == strlen(key) && !strncmp(fields, key, length))
            return fields + length;
    }
    return NULL;
}

static void check_fields(json_t *json, const char *fields);

/* `type` ends at a space. Jansson bounds the depth. */
void require_known_fields(json_t *json, const char *type) {
    for (size_t i = 0; i < json_array_size(json); i++)
        require_known_fields(json_array_get(json, i), type);
    for (size_t i = 0; json_is_object(json) && i < COUNT_OF(types); i++)
        if (*type == *types[i].name && strlen(types[i].name) == strcspn(type, " ") &&
            starts_with(type, types[i].name))
            check_fields(json, types[i].fields);
}

static void check_fields(json_t *json, const char *fields) {
    const char *key;
    json_t *value;
    json_object_foreach (json, key, value) {
        const char *rest = find_listed(fields, key);
        if (!rest && !json_is_null(value))
            fail(ERROR_UNSUPPORTED,
                 "the program has the field '%s', which this version of irjit does not know", key);
        if (rest && *rest == ':')
            require_known_fields(value, rest + 1);
        for (void *entry = rest && *rest == '*' ? json_object_iter(value) : NULL; entry;
             entry = json_object_iter_next(value, entry))
            require_known_fields(json_object_iter_value(entry), rest + 1);
    }
}

/* For each of these, the library tells by the arguments which overload is meant. */
static const char overload_names[] =
    "default IntList KN Scalar ScalarOpt_dim ScalarOpt_dim_dtype ScalarOpt_dtype ScalarOther "
    "ScalarSelf Scalar_Other Scalar_Scalar Scalar_Self Scalar_Tensor Scalar_mode Sequence Tensor "
    "TensorList_bins Tensor_Scalar Tensor_Tensor Tensor_float Tensor_generator Tensor_mode a array "
    "atol_rtol_float atol_rtol_tensor b beta bin_ct bins_tensor center correction data decimals "
    "deprecated device dim dim_IntList dim_int dims dtype dtype_layout dx float float_Tensor "
    "float_float from fullcoverage generator indexing indices input int int_Scalar int_Tensor "
    "int_bins intlist low low_dtype low_generator low_generator_dtype m memory_format msg n_scalar "
    "no_stats ntonly ord_str other other_scalar output_mask p p_str padding padding_idx periodic "
    "periodic_alpha periodic_alpha_beta rcond_tensor reduce scalar scalararray scalarint "
    "scalarrayarray scalarrayint sections self self_Tensor self_int self_scalar sizes "
    "source_Tensor source_Tensor_storage_offset src stable start start_step step str_ord "
    "tensor_indices_or_sections tensorarray tensorarrayint tensors to tol_tensor two using_ints "
    "value value_reduce vec x x_scalar Tensor_hacked_twin hacked_twin";

bool is_known_overload(const char *name) {
    return is_one_of(name, overload_names) || ends_with(name, "out") || starts_with(name, "out_");
}
