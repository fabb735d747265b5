/* An operator's inputs are its function's positional parameters, and its attributes are the keyword
 * ones. One function often serves several opsets, so a table says what each of those changed. */
#include "frontend/onnx/reader.h"

#include <inttypes.h>
#include <string.h>

#include "support/memory.h"

typedef struct {
    const char *operators; /* of the default domain */
    int64_t opset;
    const char *added;     /* attributes that begin with this opset */
    const char *removed;   /* attributes that end before it, mostly to become inputs */
    size_t earlier_inputs; /* the most inputs before it, if that differs */
} Change;

static const Change changes[] = {
    {"ArgMax ArgMin", 12, .added = "select_last_index"},
    {"Attention", 24, .earlier_inputs = 6},
    {"Attention", 25, .added = "left_window_size right_window_size"},
    {"AveragePool MaxPool", 10, .added = "ceil_mode"},
    {"AveragePool", 19, .added = "dilations"},
    {"BatchNormalization", 9, .removed = "spatial"},
    {"BatchNormalization", 14, .added = "training_mode"},
    {"Cast CastLike QuantizeLinear", 19, .added = "saturate"},
    {"Cast CastLike", 24, .added = "round_mode"},
    {"CausalConvWithState", 29, .added = "dilation"},
    {"Constant", 11, .added = "sparse_value"},
    {"Constant", 12,
     .added = "value_float value_floats value_int value_ints value_string value_strings"},
    {"DepthToSpace", 11, .added = "mode"},
    {"DequantizeLinear QuantizeLinear", 13, .added = "axis"},
    {"DequantizeLinear QuantizeLinear", 21, .added = "block_size"},
    {"DequantizeLinear", 23, .added = "output_dtype"},
    {"GatherND", 12, .added = "batch_dims"},
    {"GroupNormalization", 21, .added = "stash_type"},
    {"GRU LSTM RNN", 14, .added = "layout"},
    {"LinearAttention", 29, .added = "v_num_heads"},
    {"LpPool", 18, .added = "ceil_mode dilations"},
    {"MaxPool", 8, .added = "storage_order"},
    {"MaxPool", 10, .added = "dilations"},
    {"MeanVarianceNormalization", 29, .added = "epsilon"},
    {"Pad", 11, .removed = "pads value", .earlier_inputs = 1},
    {"Pad", 18, .earlier_inputs = 3},
    {"QuantizeLinear", 21, .added = "output_dtype"},
    {"QuantizeLinear", 23, .added = "precision"},
    {"Range", 27, .added = "stash_type"},
    {"ReduceSum", 13, .added = "noop_with_empty_axes", .removed = "axes", .earlier_inputs = 1},
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
     "ReduceSumSquare",
     18, .added = "noop_with_empty_axes", .removed = "axes", .earlier_inputs = 1},
    {"Reshape", 5, .removed = "shape", .earlier_inputs = 1},
    {"Reshape", 14, .added = "allowzero"},
    {"Resize", 18, .added = "antialias axes keep_aspect_ratio_policy"},
    {"ScatterElements ScatterND", 16, .added = "reduction"},
    {"Shape", 15, .added = "start end"},
    {"Slice", 10, .removed = "starts ends axes", .earlier_inputs = 1},
    {"SpaceToDepth", 28, .added = "mode"},
    {"Split", 13, .removed = "split", .earlier_inputs = 1},
    {"Split", 18, .added = "num_outputs"},
    {"Squeeze Unsqueeze", 13, .removed = "axes", .earlier_inputs = 1},
    {"TopK", 10, .removed = "k", .earlier_inputs = 1},
    {"TopK", 11, .added = "largest sorted"},
    {"Upsample", 9, .removed = "scales", .earlier_inputs = 1},
};

/* Runtimes differ on whether another number than 0 or 1 turns these on. */
static const char flags[] =
    "align_corners allowzero antialias causal ceil_mode center_point_box channels_last "
    "count_include_pad detect_negative detect_positive do_rotary exclude_outside exclusive fmod "
    "input_forget interleaved inverse is_causal keepdims largest layout new_axis "
    "noop_with_empty_axes onesided periodic reverse rotary_interleaved saturate select_last_index "
    "sorted spatial storage_order training_mode unidirectional upper";

/* The reader and the evaluator fill these parameters. */
static const char reserved[] = "control_ranks empty_stacks forest output_count";

OnnxSchema onnx_schema(Registry *registry, Symbol op, int64_t opset) {
    OnnxSchema schema = {op, opset, NULL};
    if (symbol_is_in(op, "onnx") || symbol_is_in(op, "onnx_ml") || symbol_is_in(op, "microsoft"))
        schema.overloads = registry_find(registry, op);
    while (schema.overloads && schema.overloads->function->since_version > opset)
        schema.overloads = schema.overloads->next;
    return schema;
}

static const Overload *next_in_force(const Overload *overload) {
    const Overload *next = overload->next;
    return next && next->function->since_version == overload->function->since_version ? next : NULL;
}

static bool concerns(const Change *change, const OnnxSchema *schema) {
    return is_one_of(symbol_name(schema->op), change->operators) &&
           symbol_is_in(schema->op, "onnx");
}

static size_t most_inputs(const Function *function) {
    size_t count = 0;
    for (size_t i = 0; i < function->parameter_count; i++) {
        if (function->parameters[i].variadic)
            return SIZE_MAX;
        count += !function->parameters[i].keyword_only;
    }
    return count;
}

void onnx_check_input_count(const OnnxSchema *schema, size_t count) {
    if (!schema->overloads)
        return;
    size_t most = most_inputs(schema->overloads->function);
    for (const Change *change = changes; change < changes + COUNT_OF(changes); change++)
        if (change->earlier_inputs && change->earlier_inputs < most &&
            schema->opset < change->opset && concerns(change, schema))
            most = change->earlier_inputs;
    if (count > most)
        fail(ERROR_UNSUPPORTED,
             "it has %zu inputs, and at most %zu are supported at opset %" PRId64, count, most,
             schema->opset);
}

static bool has_attribute(const OnnxSchema *schema, const char *name) {
    for (const Change *change = changes; change < changes + COUNT_OF(changes); change++) {
        if (!concerns(change, schema))
            continue;
        if (change->removed && is_one_of(name, change->removed))
            return schema->opset < change->opset;
        if (change->added && is_one_of(name, change->added))
            return schema->opset >= change->opset;
    }
    for (const Overload *overload = schema->overloads; overload; overload = next_in_force(overload))
        for (size_t i = 0; i < overload->function->parameter_count; i++) {
            const Parameter *parameter = &overload->function->parameters[i];
            if (parameter->keyword_only && !strcmp(parameter->name, name))
                return !is_one_of(name, reserved);
        }
    return false;
}

void onnx_check_attribute(const OnnxSchema *schema, const char *name, const OnnxAttribute *value) {
    if (is_one_of(name, "keywords spread version"))
        fail(ERROR_UNSUPPORTED, "an attribute cannot be named '%s'", name);
    if (!schema->overloads)
        return;
    if (symbol_is_in(schema->op, "onnx_ml") && ends_with(name, "_strings"))
        fail(
            ERROR_UNSUPPORTED, "'%s' holds strings, which are out of scope: %s", name,
            starts_with(name, "classlabels")
                ? "fit the model to integer labels, as LabelEncoder gives them, and export it again"
                : "encode the categories as integers before the model, and export it again");
    if (!has_attribute(schema, name) && !onnx_describes_trees(schema->op, name))
        fail(ERROR_UNSUPPORTED, "the attribute '%s' is not known at opset %" PRId64, name,
             schema->opset);
    if (is_one_of(name, flags) && value->integer != 0 && value->integer != 1)
        fail(ERROR_INVALID, "the attribute '%s' must be 0 or 1, not %" PRId64, name,
             value->integer);
}
