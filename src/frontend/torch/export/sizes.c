/* The dynamic sizes of an exported program: their ranges and relations, which each call checks. */
#include <stdlib.h>
#include <string.h>

#include "frontend/torch/export/reader.h"

/* A dynamic dimension is `slope * symbol + offset`. */
typedef struct {
    const char *symbol;
    int64_t slope;
    int64_t offset;
} Dimension;

enum { NO_AXIS = -1 };

typedef struct {
    Dimension dimension;
    Value *input;
    int axis; /* NO_AXIS if the input is an int */
} Occurrence;

struct DynamicSizes {
    ExportReader *reader;
    Arena *scratch;
    json_t *ranges;
    Map variables; /* from a dimension's text to its Size */
    VECTOR(Occurrence) occurrences;
    Map roots;      /* from a symbol to the occurrence that gives it its value */
    Value *dynamic; /* a list of the values of those */
};

DynamicSizes *sizes_create(ExportReader *reader, json_t *program) {
    DynamicSizes *sizes = NEW(reader->loading->scratch, DynamicSizes);
    *sizes = (DynamicSizes){.reader = reader,
                            .scratch = reader->loading->scratch,
                            .ranges = json_object_get(program, "range_constraints")};
    return sizes;
}

/* Reads SymPy's spelling, such as "Add(Mul(Integer(2), Symbol('s0', ..)), Integer(1))". The symbol
 * is NULL for any other form. */
static Dimension parse_dimension(Arena *arena, const char *text) {
    enum { LARGEST_FACTOR = 1 << 20 };
    Dimension dimension = {.slope = 1};
    /* Before PyTorch 2.5, a symbol was written as its name. */
    if (is_numbered(text, "s"))
        return (Dimension){.symbol = text, .slope = 1};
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

static Range range_of(const DynamicSizes *sizes, Dimension dimension) {
    Range range = {0, MAX_TENSOR_BYTES};
    json_t *bounds = dimension.symbol ? json_object_get(sizes->ranges, dimension.symbol) : NULL;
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

static Dimension note_occurrence(DynamicSizes *sizes, const char *text, Value *input, int axis) {
    Dimension dimension = parse_dimension(sizes->scratch, text);
    if (dimension.symbol)
        PUSH(sizes->scratch, sizes->occurrences, (Occurrence){dimension, input, axis});
    return dimension;
}

void read_dynamic_int(DynamicSizes *sizes, json_t *json, Value *input) {
    Builder *builder = &sizes->reader->builder;
    json_t *content;
    if (strcmp(json_choice(json, &content), "as_int") != 0) {
        note_occurrence(sizes, string_field(content, "expr_str"), input, NO_AXIS);
        return;
    }
    Value *fixed = source_int(builder, integer_of_json(content));
    source_call(builder, "archive::require_constant",
                OPERANDS(input, fixed, source_string(builder, input->name)));
}

static Size read_dimension(DynamicSizes *sizes, json_t *json, Value *tensor, int axis) {
    json_t *content;
    if (!strcmp(json_choice(json, &content), "as_int")) {
        if (integer_of_json(content) < 0)
            fail(ERROR_INVALID, "the input '%s' has a negative size", tensor->name);
        return size_constant(integer_of_json(content));
    }
    const char *text = string_field(content, "expr_str");
    Dimension dimension = note_occurrence(sizes, text, tensor, axis);
    Size *size = map_get_string(&sizes->variables, text);
    if (size)
        return *size;
    const char *name = is_plain(dimension)
                           ? readable_size_name(sizes->scratch, tensor->name, axis)
                           : arena_format(sizes->scratch, "%s_%d", tensor->name, axis);
    size = NEW(sizes->scratch, Size);
    *size = graph_add_variable(sizes->reader->builder.block->graph, name,
                               range_of(sizes, dimension), true);
    map_put_string(sizes->scratch, &sizes->variables, text, size);
    return *size;
}

const Type *read_tensor_type(DynamicSizes *sizes, json_t *meta, Value *tensor) {
    json_t *list = json_field(meta, "sizes", JSON_ARRAY);
    if (json_array_size(list) > MAX_RANK)
        fail(ERROR_LIMIT, "the input '%s' has more than %d axes", tensor->name, MAX_RANK);
    require_strided(meta);
    Size shape[MAX_RANK];
    int rank = (int)json_array_size(list);
    for (int axis = 0; axis < rank; axis++)
        shape[axis] = read_dimension(sizes, json_array_get(list, axis), tensor, axis);
    return type_tensor(sizes->reader->loading->arena, dtype_of_json(json_object_get(meta, "dtype")),
                       rank, shape);
}

static Value *size_at(Builder *builder, const Occurrence *place) {
    if (place->axis == NO_AXIS)
        return place->input;
    return source_call(builder, "aten::size",
                       OPERANDS(place->input, source_int(builder, place->axis)));
}

static Value *name_of(const DynamicSizes *sizes, const Occurrence *place) {
    const char *name = arena_format(sizes->scratch, "'%s'", place->input->name);
    return source_string(&sizes->reader->builder,
                         place->axis == NO_AXIS
                             ? name
                             : arena_format(sizes->scratch, "size %d of %s", place->axis, name));
}

static void check_range(const DynamicSizes *sizes, const Occurrence *place) {
    Builder *builder = &sizes->reader->builder;
    Range range = range_of(sizes, place->dimension);
    if (!range.min && range.max == MAX_TENSOR_BYTES)
        return;
    if (place->axis == NO_AXIS)
        range = (Range){range.min ? range.min : INT64_MIN,
                        range.max == MAX_TENSOR_BYTES ? INT64_MAX : range.max};
    Value *operands[4] = {size_at(builder, place)};
    operands[1] = source_int(builder, range.min);
    operands[2] = source_int(builder, range.max);
    operands[3] = name_of(sizes, place);
    source_call(builder, "archive::require_range", operands, 4);
}

/* Its value in this call, or NULL if no input has its symbol. */
static Value *write_dimension(const DynamicSizes *sizes, Dimension dimension) {
    Builder *builder = &sizes->reader->builder;
    const Occurrence *root =
        dimension.symbol ? map_get_string(&sizes->roots, dimension.symbol) : NULL;
    if (!root)
        return NULL;
    Value *operands[5] = {size_at(builder, root)};
    if (is_plain(dimension) && is_plain(root->dimension))
        return operands[0];
    operands[1] = source_int(builder, root->dimension.slope);
    operands[2] = source_int(builder, root->dimension.offset);
    operands[3] = source_int(builder, dimension.slope);
    operands[4] = source_int(builder, dimension.offset);
    return source_call(builder, "archive::related_size", operands, 5);
}

void check_dimensions(DynamicSizes *sizes) {
    Builder *builder = &sizes->reader->builder;
    for (size_t i = 0; i < sizes->occurrences.count; i++) {
        const Occurrence *place = &sizes->occurrences.items[i];
        const Occurrence *root = map_get_string(&sizes->roots, place->dimension.symbol);
        if (!root || (is_plain(place->dimension) && !is_plain(root->dimension)))
            map_put_string(sizes->scratch, &sizes->roots, place->dimension.symbol, place);
    }
    ValueVector dynamic = {0};
    for (size_t i = 0; i < sizes->occurrences.count; i++) {
        const Occurrence *place = &sizes->occurrences.items[i];
        const Occurrence *root = map_get_string(&sizes->roots, place->dimension.symbol);
        check_range(sizes, place);
        if (place == root)
            PUSH(sizes->scratch, dynamic,
                 write_dimension(sizes, (Dimension){place->dimension.symbol, 1, 0}));
        if (place == root && is_plain(place->dimension))
            continue;
        Value *operands[4] = {size_at(builder, place)};
        operands[1] = write_dimension(sizes, place->dimension);
        operands[2] = name_of(sizes, place);
        operands[3] = name_of(sizes, root);
        source_call(builder, "archive::require_size", operands, 4);
    }
    sizes->dynamic = source_call(builder, "prim::ListConstruct", dynamic.items, dynamic.count);
}

static Value *write_stated_size(const DynamicSizes *sizes, json_t *json) {
    Builder *builder = &sizes->reader->builder;
    json_t *content;
    if (!strcmp(json_choice(json, &content), "as_int"))
        return source_int(builder, integer_of_json(content));
    Value *size =
        write_dimension(sizes, parse_dimension(sizes->scratch, string_field(content, "expr_str")));
    return size ? size : source_datum(builder, (Datum){.kind = DATUM_NONE});
}

void check_stated_shape(const DynamicSizes *sizes, json_t *meta, Value *result) {
    Builder *builder = &sizes->reader->builder;
    json_t *list = json_field(meta, "sizes", JSON_ARRAY);
    ValueVector stated = {0};
    for (size_t i = 0; i < json_array_size(list); i++)
        PUSH(sizes->scratch, stated, write_stated_size(sizes, json_array_get(list, i)));
    Value *operands[4] = {result};
    operands[1] = source_call(builder, "prim::ListConstruct", stated.items, stated.count);
    operands[2] = sizes->dynamic;
    operands[3] = source_string(builder, result->name);
    source_call(builder, "archive::require_shape", operands, 4);
}
