/* The nodes of an exported graph. A subgraph becomes a function that gives a tuple. */
#include <string.h>

#include "frontend/operators/public_operators.h"
#include "frontend/torch/export/reader.h"
#include "ir/option.h"
#include "support/memory.h"

enum { UNKNOWN_ARGUMENT = 0, KEYWORD_ARGUMENT = 2, LONGEST_MISSING_LIST = 2000 };

const char *argument_name(json_t *argument) {
    json_t *content;
    json_choice(argument, &content);
    json_t *name = json_object_get(content, "name");
    return json_string_value(name ? name : json_object_get(content, "as_name"));
}

void define_value(ExportReader *reader, const char *name, Value *value) {
    value->name = arena_string(reader->loading->arena, name);
    map_put_string(reader->loading->scratch, &reader->values, name, value);
}

Value *find_value(ExportReader *reader, const char *name) {
    Value *value = map_get_string(&reader->values, name);
    if (value)
        return value;
    if (reader->region)
        return capture_value(reader, name);
    const NamedTensor *weight = map_get_string(&reader->weights, name);
    if (!weight)
        fail(ERROR_INVALID, "the value '%s' is used before it is defined", name);
    value = map_get(&reader->constants, weight->tensor);
    if (!value) {
        value =
            source_datum(&reader->builder, (Datum){.kind = DATUM_TENSOR, .tensor = weight->tensor});
        value->name = arena_string(reader->loading->arena, weight->name);
        map_put(reader->loading->scratch, &reader->constants, weight->tensor, value);
    }
    return value;
}

Function *begin_subgraph(const ExportReader *outer, ExportReader *reader) {
    Loading *loading = outer->loading;
    if (outer->depth >= MAX_NESTING)
        fail(ERROR_LIMIT, "subgraphs are nested more than %d deep", MAX_NESTING);
    Unit *unit = loading->model.unit;
    Function *function = unit_add_function(
        unit, arena_format(loading->scratch, "<subgraph %zu>", unit->functions.count));
    function->debug = loading->place;
    *reader = (ExportReader){.loading = loading,
                             .builder = {.block = function->graph->body, .debug = loading->place},
                             .program = outer->program,
                             .depth = outer->depth + 1};
    return function;
}

void end_subgraph(ExportReader *reader, Function *function, ValueVector results) {
    Arena *arena = reader->loading->arena;
    Block *body = function->graph->body;
    Parameter *parameters = NEW_ARRAY(arena, Parameter, body->parameter_count);
    for (size_t i = 0; i < body->parameter_count; i++) {
        const Value *value = body->parameters[i];
        parameters[i] =
            (Parameter){.name = value->name ? value->name : arena_format(arena, "<%zu>", i),
                        .type = value->type};
    }
    function->parameters = parameters;
    function->parameter_count = body->parameter_count;
    block_add_result(
        body, source_call(&reader->builder, "prim::TupleConstruct", results.items, results.count));
    reader->loading->place = function->debug;
}

static Value *read_subgraph(ExportReader *outer, json_t *argument) {
    json_t *graph = json_field(argument, "graph", JSON_OBJECT);
    ExportReader reader;
    Function *function = begin_subgraph(outer, &reader);
    json_t *inputs = json_field(graph, "inputs", JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        Value *value = block_add_parameter(function->graph->body, type_of_kind(TYPE_ANY));
        const char *name = argument_name(json_array_get(inputs, i));
        if (name)
            define_value(&reader, name, value);
    }
    read_nodes(&reader, graph);
    json_t *outputs = json_field(graph, "outputs", JSON_ARRAY);
    ValueVector results = {0};
    for (size_t i = 0; i < json_array_size(outputs); i++)
        PUSH(outer->loading->scratch, results, read_argument(&reader, json_array_get(outputs, i)));
    end_subgraph(&reader, function, results);
    check_stated_dtypes(&reader, graph);
    return source_named(&outer->builder, PRIM_Function, function->name, NULL, 0);
}

static Value *read_real(ExportReader *reader, json_t *number) {
    /* JSON has no numbers for "Infinity" and "NaN". */
    double real = json_is_number(number) ? json_number_value(number)
                                         : parse_real(string_of_json(number), NULL);
    return source_constant(&reader->builder, TYPE_FLOAT, attribute_real(ATTR_value, real));
}

/* PyTorch's own code for a memory format, from the program's. */
static int64_t memory_format_of(int64_t code) {
    static const int formats[] = {0, 0, 2, 3, 1};
    if (code < 1 || code >= (int64_t)COUNT_OF(formats))
        fail(ERROR_UNSUPPORTED, "the memory format %lld is not supported", (long long)code);
    return formats[code];
}

static Value *read_content(ExportReader *reader, const char *kind, json_t *content);

static Value *read_list(ExportReader *reader, const char *kind, json_t *list) {
    Arena *scratch = reader->loading->scratch;
    const char *singular = !strcmp(kind, "as_int_lists")     ? "as_ints"
                           : !strcmp(kind, "as_float_lists") ? "as_floats"
                           : !strcmp(kind, "as_nested_tensors")
                               ? "as_tensors"
                               : arena_substring(scratch, kind, strlen(kind) - 1);
    ValueVector items = {0};
    for (size_t i = 0; i < json_array_size(list); i++)
        PUSH(scratch, items, read_content(reader, singular, json_array_get(list, i)));
    return source_call(&reader->builder, "prim::ListConstruct", items.items, items.count);
}

static Value *read_content(ExportReader *reader, const char *kind, json_t *content) {
    Builder *builder = &reader->builder;
    if (json_is_array(content) && ends_with(kind, "s"))
        return read_list(reader, kind, content);
    if (is_one_of(kind, "as_sym_int as_sym_bool as_sym_float as_optional_tensor"))
        return read_argument(reader, content);
    if (is_one_of(kind, "as_tensor as_name"))
        return find_value(reader, json_is_string(content) ? string_of_json(content)
                                                          : string_field(content, "name"));
    if (!strcmp(kind, "as_none"))
        return source_datum(builder, (Datum){.kind = DATUM_NONE});
    if (!strcmp(kind, "as_bool"))
        return source_typed_int(builder, TYPE_BOOL, json_is_true(content));
    if (!strcmp(kind, "as_int") && !json_is_real(content))
        return source_int(builder, integer_of_json(content));
    if (is_one_of(kind, "as_float as_int"))
        return read_real(reader, content);
    if (!strcmp(kind, "as_string"))
        return source_string(builder, string_of_json(content));
    if (!strcmp(kind, "as_device"))
        return source_string(builder, "cpu");
    if (!strcmp(kind, "as_scalar_type"))
        return source_typed_int(builder, TYPE_DTYPE, dtype_of_json(content));
    if (!strcmp(kind, "as_memory_format"))
        return source_typed_int(builder, TYPE_MEMORY_FORMAT,
                                memory_format_of(integer_of_json(content)));
    if (!strcmp(kind, "as_layout") && integer_of_json(content) == STRIDED_LAYOUT)
        return source_typed_int(builder, TYPE_LAYOUT, 0);
    if (!strcmp(kind, "as_complex")) {
        Value *parts[2] = {read_real(reader, json_object_get(content, "real"))};
        parts[1] = read_real(reader, json_object_get(content, "imag"));
        return source_call(builder, "builtin::complex", parts, 2);
    }
    if (!strcmp(kind, "as_graph"))
        return read_subgraph(reader, content);
    fail(ERROR_UNSUPPORTED, "an argument of the kind '%s' is not supported", kind);
}

Value *read_argument(ExportReader *reader, json_t *argument) {
    json_t *content;
    const char *kind = json_choice(argument, &content);
    return read_content(reader, kind, content);
}

Symbol python_operator(const char *target) {
    static const char *const renamed[][2] = {
        {"_operator.truediv", "aten::div"},
        {"_operator.mod", "aten::remainder"},
        {"_operator.and_", "aten::__and__"},
        {"_operator.or_", "aten::__or__"},
        {"_operator.xor", "aten::__xor__"},
        {"_operator.lshift", "aten::__lshift__"},
        {"_operator.rshift", "aten::__rshift__"},
        {"_operator.getitem", "aten::__getitem__"},
        {"_operator.pos", "aten::positive"},
        {"_operator.not_", "aten::sym_not"},
        {"builtins.abs", "aten::abs"},
        {"builtins.int", "aten::Int"},
        {"builtins.float", "aten::Float"},
        {"builtins.round", "builtin::round"},
        {"builtins.min", "builtin::min"},
        {"builtins.max", "builtin::max"},
    };
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        if (!strcmp(target, renamed[i][0]))
            return symbol_intern(renamed[i][1]);
    const char *name = strrchr(target, '.') ? strrchr(target, '.') + 1 : target;
    if (starts_with(name, "_sym_"))
        return symbol_in("math", name + strlen("_sym_"));
    bool is_aten = starts_with(target, "_operator.") || starts_with(name, "sym_");
    return symbol_in(is_aten ? "aten" : starts_with(target, "math.") ? "math" : "python", name);
}

static Symbol read_operator(ExportReader *reader, const char *target) {
    Arena *scratch = reader->loading->scratch;
    Text *missing = &reader->program->missing;
    Symbol op;
    bool is_known = true;
    if (starts_with(target, "torch.ops.")) {
        char *space = arena_string(scratch, target + strlen("torch.ops."));
        char *name = strchrnul(space, '.');
        if (*name)
            *name++ = 0;
        char *overload = strchrnul(name, '.');
        if (*overload)
            *overload++ = 0;
        op = symbol_in(space, name);
        is_known = strcmp(space, "aten") != 0 || !*overload || is_known_overload(overload);
    } else {
        op = python_operator(target);
    }
    bool exists = is_known && op >= BUILTIN_SYMBOL_COUNT && operator_is_public(op) &&
                  registry_can_call(reader->loading->registry, scratch, op);
    const char *line = arena_format(scratch, "\n    %s (%s)", symbol_text(op), target);
    if (!exists && missing->length < LONGEST_MISSING_LIST && !strstr(text_string(missing), line))
        text_append(missing, line);
    return op;
}

static void define_output(ExportReader *reader, json_t *output, Value *value) {
    json_t *content;
    json_choice(output, &content);
    if (argument_name(output))
        define_value(reader, argument_name(output), value);
    if (!json_is_array(content))
        return;
    Node *unpack = build_node(&reader->builder, PRIM_ListUnpack, &value, 1);
    for (size_t i = 0; i < json_array_size(content); i++) {
        json_t *item = json_array_get(content, i);
        json_t *name = json_object_get(item, "name");
        define_value(reader, name ? string_of_json(name) : string_field(item, "as_name"),
                     node_add_output(unpack, type_of_kind(TYPE_ANY)));
    }
}

/* The node's name is that of its first output. The lines of Python that made it follow. */
static const DebugInfo *place_of(const Loading *loading, json_t *node, Symbol op) {
    json_t *first = json_array_get(json_field(node, "outputs", JSON_ARRAY), 0);
    const char *name = first ? argument_name(first) : NULL;
    const char *trace =
        json_string_value(json_object_get(json_object_get(node, "metadata"), "stack_trace"));
    char *text =
        arena_format(loading->arena, "%s\n%s", name ? name : symbol_name(op), trace ? trace : "");
    for (size_t length = strlen(text); length && text[length - 1] == '\n';)
        text[--length] = 0;
    DebugInfo *debug = NEW(loading->arena, DebugInfo);
    *debug = (DebugInfo){.source = loading->model.unit->source, .text = text, .operator_name = op};
    return debug;
}

/* How many of the inputs come by position. */
static size_t count_positional(json_t *inputs) {
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        json_t *input = json_array_get(inputs, i);
        const char *name = string_field(input, "name");
        int64_t kind = json_integer_value(json_object_get(input, "kind"));
        if (kind < UNKNOWN_ARGUMENT || kind > KEYWORD_ARGUMENT)
            fail(ERROR_UNSUPPORTED, "the argument '%s' is of the unknown kind %lld", name,
                 (long long)kind);
        /* Before arguments had kinds, one that follows a gap was known only by its name. */
        if (kind == UNKNOWN_ARGUMENT ? i && *name && strcmp(name, "b") != 0
                                     : kind == KEYWORD_ARGUMENT)
            return i;
    }
    return json_array_size(inputs);
}

static size_t position_of(const Function *function, json_t *input) {
    for (size_t i = 0; i < function->parameter_count; i++)
        if (!function->parameters[i].variadic &&
            !strcmp(function->parameters[i].name, string_field(input, "name")))
            return i;
    return SIZE_MAX;
}

static bool gets_required(const Function *function, json_t *inputs) {
    for (size_t i = 0; i < function->parameter_count; i++) {
        bool has_value = function->parameters[i].default_value || function->parameters[i].variadic;
        for (size_t j = 0; !has_value && j < json_array_size(inputs); j++)
            has_value = position_of(function, json_array_get(inputs, j)) == i;
        if (!has_value)
            return false;
    }
    return true;
}

/* PyTorch's overloads differ in the names of their arguments, which the library's parameters have
 * too. Where a position could mean another parameter, as in `random_(to)` and `random_(from, to)`,
 * the names decide. */
static bool binds_by_name(Registry *registry, Symbol op, json_t *inputs, size_t positional) {
    const Overload *first = symbol_is_in(op, "aten") ? registry_find(registry, op) : NULL;
    bool names_fit = false;
    for (const Overload *overload = first; overload; overload = overload->next) {
        bool has_all = gets_required(overload->function, inputs);
        bool is_in_place = has_all;
        for (size_t i = 0; i < positional; i++) {
            size_t position = position_of(overload->function, json_array_get(inputs, i));
            has_all &= position != SIZE_MAX;
            is_in_place &= position == i;
        }
        /* This is the one, and names would lead to it unless an earlier one has them too. */
        if (is_in_place)
            return overload != first && !names_fit;
        names_fit |= has_all;
    }
    return names_fit;
}

static Node *write_operation(ExportReader *reader, Symbol op, json_t *inputs) {
    Arena *scratch = reader->loading->scratch;
    ValueVector values = {0};
    VECTOR(const char *) keywords = {0};
    size_t positional = count_positional(inputs);
    if (positional > 1 && binds_by_name(reader->loading->registry, op, inputs, positional))
        positional = 0;
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        json_t *input = json_array_get(inputs, i);
        if (i >= positional)
            PUSH(scratch, keywords, string_field(input, "name"));
        PUSH(scratch, values, read_argument(reader, json_field(input, "arg", JSON_OBJECT)));
    }
    Node *node = build_node(&reader->builder, op, values.items, values.count);
    if (keywords.count)
        node_set(node, attribute_strings(ATTR_keywords, keywords.items, keywords.count));
    return node;
}

static void read_node(ExportReader *reader, json_t *json) {
    Symbol op = read_operator(reader, string_field(json, "target"));
    reader->builder.debug = reader->loading->place = place_of(reader->loading, json, op);
    Node *node = write_operation(reader, op, json_field(json, "inputs", JSON_ARRAY));
    json_t *outputs = json_field(json, "outputs", JSON_ARRAY);
    size_t count = json_array_size(outputs);
    for (size_t i = 0; i < count; i++)
        node_add_output(node, type_of_kind(TYPE_ANY));
    for (size_t i = 0; i < count; i++) {
        json_t *output = json_array_get(outputs, i);
        Value *value = node->outputs[i];
        if (count == 1 && symbol_is_in(op, "higher_order") && argument_name(output))
            value = source_call(&reader->builder, "aten::__getitem__",
                                OPERANDS(value, source_int(&reader->builder, 0)));
        define_output(reader, output, value);
    }
}

size_t read_next(ExportReader *reader, json_t *graph, size_t index) {
    size_t next = read_vmap_marker(reader, graph, index);
    if (next != index)
        return next;
    json_t *node = json_array_get(json_field(graph, "nodes", JSON_ARRAY), index);
    require_ints_fit(graph, node);
    read_node(reader_of_node(reader, node), node);
    note_default_dtype(reader->program, graph, node);
    return index + 1;
}

void read_nodes(ExportReader *reader, json_t *graph) {
    const DebugInfo *place = reader->loading->place;
    json_t *nodes = json_field(graph, "nodes", JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(nodes);)
        i = read_next(reader, graph, i);
    reader->builder.debug = reader->loading->place = place;
}
