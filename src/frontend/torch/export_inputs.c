/* The inputs of an exported graph: the user's, which become parameters, and the weights. */
#include <stdlib.h>
#include <string.h>

#include "frontend/source_text.h"
#include "frontend/torch/export.h"
#include "frontend/torch/pickle.h"

/* A dynamic dimension is `slope * symbol + offset`. */
typedef struct {
    const char *symbol;
    int64_t slope;
    int64_t offset;
} Dimension;

typedef struct {
    Dimension dimension;
    Value *tensor;
    int axis;
} Occurrence;

typedef struct {
    ExportReader *reader;
    Arena *scratch;
    json_t *ranges;
    Map variables; /* from a dimension's text to its Size */
    VECTOR(Occurrence) occurrences;
    VECTOR(Parameter) parameters;
    Map weights; /* from a name in the module to its tensor */
} Inputs;

static Window window_of(json_t *meta) {
    json_t *sizes = json_field(meta, "sizes", JSON_ARRAY);
    json_t *strides = json_field(meta, "strides", JSON_ARRAY);
    if (json_array_size(sizes) > MAX_RANK)
        fail(ERROR_LIMIT, "a weight has more than %d axes", MAX_RANK);
    Window window = {.dtype = dtype_of_json(json_object_get(meta, "dtype")),
                     .rank = (int)json_array_size(sizes)};
    window.offset =
        integer_of_json(json_object_get(json_object_get(meta, "storage_offset"), "as_int"));
    for (int i = 0; i < window.rank; i++) {
        window.sizes[i] = integer_of_json(json_object_get(json_array_get(sizes, i), "as_int"));
        window.strides[i] = integer_of_json(json_object_get(json_array_get(strides, i), "as_int"));
    }
    return window;
}

static void read_raw_weights(Inputs *inputs, const char *folder, const char *member) {
    Container *container = inputs->reader->loading->container;
    json_t *config = parse_json(inputs->scratch, container_read(container, member));
    json_t *entries = json_field(config, "config", JSON_OBJECT);
    const char *name;
    json_t *entry;
    json_object_foreach (entries, name, entry) {
        if (json_is_true(json_object_get(entry, "use_pickle")))
            fail(ERROR_UNSUPPORTED, "the weight '%s' is not a plain tensor", name);
        Window window = window_of(json_field(entry, "tensor_meta", JSON_OBJECT));
        const char *storage =
            arena_format(inputs->scratch, "data/%s/%s", folder, string_field(entry, "path_name"));
        map_put_string(inputs->scratch, &inputs->weights, name,
                       container_tensor(container, storage, &window));
    }
}

/* Before PyTorch 2.9, a member held them all as torch.save writes a dict. */
static void read_pickled_weights(Inputs *inputs, const char *member) {
    Bytes bytes = container_read(inputs->reader->loading->container, member);
    if (!bytes.size)
        return;
    Container *inner = container_open(inputs->scratch, bytes);
    Datum dict = pickle_read(inputs->scratch, inner, "data/", container_read(inner, "data.pkl"));
    for (size_t i = 0; dict.kind == DATUM_DICT && i < dict.count; i += 2)
        if (dict.items[i].kind == DATUM_STRING)
            map_put_string(inputs->scratch, &inputs->weights, dict.items[i].string,
                           dict.items[i + 1].tensor);
}

static void read_weights(Inputs *inputs, const char *model_name, const char *folder,
                         const char *oldest_name) {
    const Container *container = inputs->reader->loading->container;
    const char *stem = arena_format(inputs->scratch, "data/%s/%s", folder, model_name);
    const char *config = arena_format(inputs->scratch, "%s_%s_config.json", stem, folder);
    const char *pickled = arena_format(inputs->scratch, "%s.pt", stem);
    if (container_has(container, config))
        read_raw_weights(inputs, folder, config);
    else if (container_has(container, pickled) || container_has(container, oldest_name))
        read_pickled_weights(inputs, container_has(container, pickled) ? pickled : oldest_name);
}

/* Reads SymPy's spelling, such as "Add(Mul(Integer(2), Symbol('s0', ..)), Integer(1))". The symbol
 * is NULL for any other form. */
static Dimension parse_dimension(Arena *arena, const char *text) {
    enum { LARGEST_FACTOR = 1 << 20 };
    Dimension dimension = {.slope = 1};
    const char *start = strstr(text, "Symbol('");
    if (!start || strstr(start + 1, "Symbol("))
        return dimension;
    bool is_sum = starts_with(text, "Add(");
    text += is_sum ? strlen("Add(") : 0;
    if (starts_with(text, "Mul(Integer(")) {
        dimension.slope = strtoll(text + strlen("Mul(Integer("), NULL, 10);
        text = strchrnul(text, ' ') + (strchr(text, ' ') != NULL);
    }
    const char *addend = strstr(start, "Integer(");
    dimension.offset = addend ? strtoll(addend + strlen("Integer("), NULL, 10) : 0;
    if (text != start || is_sum != (addend != NULL) || dimension.slope < 1 ||
        dimension.slope > LARGEST_FACTOR || dimension.offset < -LARGEST_FACTOR ||
        dimension.offset > LARGEST_FACTOR)
        return dimension;
    start += strlen("Symbol('");
    dimension.symbol = arena_substring(arena, start, strcspn(start, "'"));
    return dimension;
}

static bool is_plain(Dimension dimension) {
    return dimension.symbol && dimension.slope == 1 && !dimension.offset;
}

static Range range_of(const Inputs *inputs, Dimension dimension) {
    Range range = {0, MAX_TENSOR_BYTES};
    json_t *bounds = dimension.symbol ? json_object_get(inputs->ranges, dimension.symbol) : NULL;
    int64_t min = json_integer_value(json_object_get(bounds, "min_val"));
    int64_t max = json_integer_value(json_object_get(bounds, "max_val"));
    /* The exporter raises any lower bound to 2, and PyTorch then lets 0 and 1 pass. */
    if (min > 2 && min < MAX_TENSOR_BYTES)
        range.min = min * dimension.slope + dimension.offset;
    if (max > 0 && max < MAX_TENSOR_BYTES / dimension.slope)
        range.max = max * dimension.slope + dimension.offset;
    if (range.min < 0 || range.min > range.max)
        fail(ERROR_INVALID, "the dimension '%s' has an empty range", dimension.symbol);
    return range;
}

static Size read_dimension(Inputs *inputs, json_t *json, Value *tensor, int axis) {
    json_t *content;
    if (!strcmp(json_choice(json, &content), "as_int")) {
        if (integer_of_json(content) < 0)
            fail(ERROR_INVALID, "the input '%s' has a negative size", tensor->name);
        return size_constant(integer_of_json(content));
    }
    const char *text = string_field(content, "expr_str");
    Size *size = map_get_string(&inputs->variables, text);
    if (size)
        return *size;
    Dimension dimension = parse_dimension(inputs->scratch, text);
    if (dimension.symbol)
        PUSH(inputs->scratch, inputs->occurrences, (Occurrence){dimension, tensor, axis});
    const char *name = is_plain(dimension)
                           ? dimension.symbol
                           : arena_format(inputs->scratch, "%s_%d", tensor->name, axis);
    size = NEW(inputs->scratch, Size);
    *size =
        graph_add_variable(inputs->reader->writer.graph, name, range_of(inputs, dimension), true);
    map_put_string(inputs->scratch, &inputs->variables, text, size);
    return *size;
}

static const Type *read_tensor_type(Inputs *inputs, json_t *meta, Value *tensor) {
    json_t *list = json_field(meta, "sizes", JSON_ARRAY);
    if (json_array_size(list) > MAX_RANK)
        fail(ERROR_LIMIT, "the input '%s' has more than %d axes", tensor->name, MAX_RANK);
    Size sizes[MAX_RANK];
    int rank = (int)json_array_size(list);
    for (int axis = 0; axis < rank; axis++)
        sizes[axis] = read_dimension(inputs, json_array_get(list, axis), tensor, axis);
    return type_tensor(inputs->reader->loading->arena,
                       dtype_of_json(json_object_get(meta, "dtype")), rank, sizes);
}

static Value *size_at(Writer *writer, const Occurrence *place) {
    return write_call(writer, "aten::size",
                      OPERANDS(place->tensor, write_int(writer, place->axis)));
}

static Value *name_of(const Inputs *inputs, const Occurrence *place) {
    return write_string(&inputs->reader->writer, arena_format(inputs->scratch, "size %d of '%s'",
                                                              place->axis, place->tensor->name));
}

static void check_range(const Inputs *inputs, const Occurrence *place) {
    Writer *writer = &inputs->reader->writer;
    Range range = range_of(inputs, place->dimension);
    if (!range.min && range.max == MAX_TENSOR_BYTES)
        return;
    Value *operands[4] = {size_at(writer, place)};
    operands[1] = write_int(writer, range.min);
    operands[2] = write_int(writer, range.max);
    operands[3] = name_of(inputs, place);
    write_call(writer, "archive::require_range", operands, 4);
}

/* `root` is the occurrence that gives the symbol its value. */
static void check_relation(const Inputs *inputs, const Occurrence *place, const Occurrence *root) {
    Writer *writer = &inputs->reader->writer;
    Value *operands[2][5];
    for (int i = 0; i < 2; i++) {
        const Occurrence *side = i ? place : root;
        operands[i][0] = size_at(writer, side);
        operands[i][1] = write_int(writer, side->dimension.slope);
        operands[i][2] = write_int(writer, side->dimension.offset);
    }
    operands[1][3] = write_call(writer, "archive::root_of_size", operands[0], 3);
    operands[1][4] = name_of(inputs, place);
    write_call(writer, "archive::require_size", operands[1], 5);
}

static void check_dimensions(const Inputs *inputs) {
    Map roots = {0};
    for (size_t i = 0; i < inputs->occurrences.count; i++) {
        const Occurrence *place = &inputs->occurrences.items[i];
        if (is_plain(place->dimension) || !map_get_string(&roots, place->dimension.symbol))
            map_put_string(inputs->scratch, &roots, place->dimension.symbol, place);
    }
    for (size_t i = 0; i < inputs->occurrences.count; i++) {
        const Occurrence *place = &inputs->occurrences.items[i];
        check_range(inputs, place);
        if (!is_plain(place->dimension))
            check_relation(inputs, place, map_get_string(&roots, place->dimension.symbol));
    }
}

static Value *add_parameter(Inputs *inputs, const char *name, TypeKind kind) {
    if (map_get_string(&inputs->reader->values, name))
        fail(ERROR_INVALID, "there are two inputs named '%s'", name);
    Value *value = block_add_parameter(inputs->reader->writer.graph->body, type_of_kind(kind));
    define_value(inputs->reader, name, value);
    PUSH(inputs->reader->loading->arena, inputs->parameters, (Parameter){.name = value->name});
    return value;
}

static void read_user_input(Inputs *inputs, json_t *graph, json_t *argument) {
    json_t *content;
    const char *kind = json_choice(argument, &content);
    const char *name = argument_name(argument);
    if (!name)
        return;
    if (strcmp(kind, "as_tensor") != 0) {
        add_parameter(inputs, name,
                      ends_with(kind, "int")    ? TYPE_INT
                      : ends_with(kind, "bool") ? TYPE_BOOL
                                                : TYPE_FLOAT);
        return;
    }
    Value *value = add_parameter(inputs, name, TYPE_TENSOR);
    value->type = read_tensor_type(
        inputs, json_field(json_object_get(graph, "tensor_values"), name, JSON_OBJECT), value);
}

/* An argument that the exporter folded in. It may be left out, or given the same value. */
static void read_constant_input(Inputs *inputs, json_t *specification) {
    ExportReader *reader = inputs->reader;
    json_t *value = json_field(specification, "value", JSON_OBJECT);
    ExportReader fallback = {.loading = reader->loading,
                             .writer = {graph_create(reader->loading->arena), reader->writer.debug},
                             .missing = reader->missing};
    Value *constant = read_argument(&fallback, value);
    block_add_result(fallback.writer.graph->body, constant);
    Value *given = add_parameter(inputs, string_field(specification, "name"), constant->type->kind);
    inputs->parameters.items[inputs->parameters.count - 1].default_value = fallback.writer.graph;
    Value *exported = read_argument(reader, value);
    write_call(&reader->writer, "archive::require_constant",
               OPERANDS(given, exported, write_string(&reader->writer, given->name)));
}

static void read_weight_input(Inputs *inputs, const char *kind, json_t *specification) {
    if (!is_one_of(kind, "parameter buffer tensor_constant"))
        fail(ERROR_UNSUPPORTED, "the program has an input of the kind '%s', which is not supported",
             kind);
    Weight *weight = NEW(inputs->scratch, Weight);
    weight->name = string_field(specification, arena_format(inputs->scratch, "%s_name", kind));
    weight->tensor = map_get_string(&inputs->weights, weight->name);
    if (!weight->tensor)
        fail(ERROR_INVALID, "the archive lacks the weight '%s'", weight->name);
    Map *weights = &inputs->reader->weights;
    map_put_string(inputs->scratch, weights,
                   string_field(json_object_get(specification, "arg"), "name"), weight);
    map_put_string(inputs->scratch, weights, arena_format(inputs->scratch, "self.%s", weight->name),
                   weight);
}

void read_inputs(ExportReader *reader, Function *function, json_t *program,
                 const char *model_name) {
    Inputs inputs = {.reader = reader,
                     .scratch = reader->loading->scratch,
                     .ranges = json_object_get(program, "range_constraints")};
    read_weights(&inputs, model_name, "weights", "serialized_state_dict.pt");
    read_weights(&inputs, model_name, "constants", "serialized_constants.pt");
    json_t *module = json_field(program, "graph_module", JSON_OBJECT);
    json_t *specifications =
        json_field(json_object_get(module, "signature"), "input_specs", JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(specifications); i++) {
        json_t *specification;
        const char *kind = json_choice(json_array_get(specifications, i), &specification);
        if (!strcmp(kind, "user_input"))
            read_user_input(&inputs, json_object_get(module, "graph"),
                            json_object_get(specification, "arg"));
        else if (!strcmp(kind, "constant_input"))
            read_constant_input(&inputs, specification);
        else
            read_weight_input(&inputs, kind, specification);
    }
    check_dimensions(&inputs);
    for (size_t i = 0; i < inputs.parameters.count; i++)
        inputs.parameters.items[i].type = function->graph->body->parameters[i]->type;
    function->parameters = inputs.parameters.items;
    function->parameter_count = inputs.parameters.count;
}
