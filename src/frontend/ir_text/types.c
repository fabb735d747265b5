/* Sizes and types. */
#include <string.h>

#include "frontend/ir_text/reader.h"
#include "support/memory.h"

enum { MAX_SIZE_WEIGHT = 256 }; /* a product of sums grows exponentially when multiplied out */

Size declare_variable(Reader *reader, const char *name, Range range, bool is_parameter) {
    Size *size = NEW(reader->scratch, Size);
    *size = graph_add_variable(reader->graph, name, range, is_parameter);
    map_put_string(reader->scratch, &reader->variables, name, size);
    return *size;
}

const char *read_variable_name(Reader *reader) {
    if (!reader_accept(reader, "$") && reader_sees(reader, "\""))
        reader_fail_expected(reader, "a size");
    return read_word(reader, "a size");
}

static Size read_size_function(Reader *reader, const char *name, const char *start) {
    static const struct {
        const char *name;
        Size (*apply)(Arena *arena, Size a, Size b);
    } functions[] = {
        {"floordiv", size_floordiv}, {"mod", size_mod}, {"min", size_min}, {"max", size_max}};
    Arena *arena = reader->graph->arena;
    Size left = read_size(reader);
    if (is_one_of(name, "is_zero nonnegative")) {
        reader_expect(reader, ")");
        return *name == 'i' ? size_eq(arena, left, size_constant(0))
                            : size_le(arena, size_constant(0), left);
    }
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (strcmp(name, functions[i].name) != 0)
            continue;
        reader_expect(reader, ",");
        Size right = read_size(reader);
        reader_expect(reader, ")");
        return functions[i].apply(arena, left, right);
    }
    reader_fail(reader, start, ERROR_INVALID, "there is no function '%s' of sizes", name);
}

static Size read_factor(Reader *reader) {
    const char *start = reader_position(reader);
    if (is_digit(start[*start == '-']))
        return size_constant(read_integer(reader));
    bool is_negated = reader_accept(reader, "-");
    const char *name = read_variable_name(reader);
    const Size *known = map_get_string(&reader->variables, name);
    Size size = reader_accept(reader, "(") ? read_size_function(reader, name, start)
                : known                    ? *known
                        : declare_variable(reader, name, (Range){0, MAX_TENSOR_BYTES}, true);
    return is_negated ? size_scale(reader->graph->arena, size, -1) : size;
}

static Size within_limit(Reader *reader, const char *start, Size size) {
    if (size_weight(size) > MAX_SIZE_WEIGHT)
        reader_fail(reader, start, ERROR_LIMIT, "this size has more than %d parts",
                    MAX_SIZE_WEIGHT);
    return size;
}

static Size read_term(Reader *reader) {
    const char *start = reader_position(reader);
    Size product = read_factor(reader);
    while (reader_accept(reader, "*"))
        product = within_limit(reader, start,
                               size_mul(reader->graph->arena, product, read_factor(reader)));
    return product;
}

Size read_size(Reader *reader) {
    reader_descend(reader);
    const char *start = reader_position(reader);
    Size sum = read_term(reader);
    while (reader_sees(reader, "+") || (reader_sees(reader, "-") && !reader_sees(reader, "->"))) {
        bool adds = reader_accept(reader, "+") || !reader_accept(reader, "-");
        sum = within_limit(
            reader, start,
            (adds ? size_add : size_sub)(reader->graph->arena, sum, read_term(reader)));
    }
    reader->depth--;
    return within_limit(reader, start, sum);
}

/* What PyTorch prints after the sizes. Only `requires_grad` is kept. */
static bool read_tensor_property(Reader *reader, bool *requires_grad) {
    if (reader_accept(reader, "strides=[")) {
        for (size_t i = 0; reader_has_item(reader, i, "]"); i++)
            read_integer(reader);
    } else if (reader_accept(reader, "requires_grad=")) {
        bool flag = read_integer(reader);
        if (requires_grad)
            *requires_grad = flag;
    } else if (reader_accept(reader, "device=")) {
        read_word(reader, "a device");
        if (reader_accept(reader, ":"))
            read_integer(reader);
    } else {
        return false;
    }
    return true;
}

static Size read_extent(Reader *reader) {
    const char *start = reader_position(reader);
    if (reader_accept(reader, "SS(")) { /* a symbolic size of PyTorch's */
        read_integer(reader);
        reader_expect(reader, ")");
        return size_constant(SIZE_UNKNOWN);
    }
    if (reader_accept(reader, "*"))
        return size_constant(SIZE_UNKNOWN);
    Size size = read_size(reader);
    if (size_is_constant(size) && size.constant < 0)
        reader_fail(reader, start, ERROR_INVALID, "a size cannot be negative");
    if (reader_accept(reader, ":")) /* a stride, as PyTorch 1.6 printed it */
        read_integer(reader);
    return size;
}

static const Type *read_tensor_type(Reader *reader, DType dtype, bool *requires_grad) {
    Size sizes[MAX_RANK];
    int rank = 0;
    if (*reader->next != '(' || reader_accept(reader, "(...)"))
        return type_tensor(reader->graph->arena, dtype, RANK_UNKNOWN, sizes);
    reader_expect(reader, "(");
    bool has_properties = false;
    for (size_t i = 0; reader_has_item(reader, i, ")"); i++) {
        if (read_tensor_property(reader, requires_grad)) {
            has_properties = true;
            continue;
        }
        if (rank == MAX_RANK)
            reader_fail(reader, reader->next, ERROR_LIMIT, "a tensor has at most %d axes",
                        MAX_RANK);
        sizes[rank++] = read_extent(reader);
    }
    bool is_unranked = dtype == DTYPE_UNKNOWN && !rank && has_properties;
    return type_tensor(reader->graph->arena, dtype, is_unranked ? RANK_UNKNOWN : rank, sizes);
}

static const Type *read_elements(Reader *reader, TypeKind kind, bool has_names) {
    const char *start = reader->next;
    VECTOR(const Type *) elements = {0};
    bool is_open = *reader->next != '(' || !reader_accept(reader, "(");
    for (size_t i = 0; !is_open && reader_has_item(reader, i, ")"); i++) {
        if (has_names) {
            read_word(reader, "a field");
            reader_expect(reader, ":");
        }
        PUSH(reader->scratch, elements, read_type(reader, NULL));
    }
    size_t wanted = kind == TYPE_DICT ? 2 : kind == TYPE_LIST ? 1 : elements.count;
    if (elements.count && elements.count != wanted)
        reader_fail(reader, start, ERROR_INVALID, "this is the wrong number of types");
    return type_compound(reader->graph->arena, kind, elements.items, elements.count);
}

static const Type *read_plain_type(Reader *reader, bool *requires_grad) {
    static const struct {
        const char *names;
        TypeKind kind;
    } kinds[] = {
        {"Any Generator t", TYPE_ANY},
        {"NoneType None", TYPE_NONE},
        {"bool SymBool", TYPE_BOOL},
        {"int SymInt ScalarType Layout MemoryFormat", TYPE_INT},
        {"float SymFloat", TYPE_FLOAT},
        {"Scalar", TYPE_SCALAR},
        {"str Device", TYPE_STRING},
        {"torch.dtype", TYPE_DTYPE},
        {"torch.device", TYPE_DEVICE},
        {"torch.layout", TYPE_LAYOUT},
        {"torch.memory_format", TYPE_MEMORY_FORMAT},
        {"complex", TYPE_COMPLEX},
        {"Function", TYPE_FUNCTION},
        {"List", TYPE_LIST},
        {"Tuple NamedTuple", TYPE_TUPLE},
        {"Dict", TYPE_DICT},
        {"Union", TYPE_UNION},
    };
    const char *start = reader_position(reader);
    if (*start == '(')
        return read_elements(reader, TYPE_TUPLE, false);
    const char *name = read_word(reader, "a type");
    if (*start == '"' || starts_with(name, "__torch__."))
        return type_class(reader->graph->arena, name);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        TypeKind kind = kinds[i].kind;
        if (is_one_of(name, kinds[i].names))
            return kind >= TYPE_LIST && kind <= TYPE_UNION
                       ? read_elements(reader, kind, *name == 'N')
                       : type_of_kind(kind);
    }
    DType dtype = dtype_from_name(name);
    if (dtype == DTYPE_UNKNOWN && strcmp(name, "Tensor") != 0)
        reader_fail(reader, start, ERROR_UNSUPPORTED, "the type '%s' is not supported", name);
    return read_tensor_type(reader, dtype, requires_grad);
}

const Type *read_type(Reader *reader, bool *requires_grad) {
    int depth = reader->depth;
    reader_descend(reader);
    const Type *type = read_plain_type(reader, requires_grad);
    for (;; reader_descend(reader)) {
        if (reader_accept(reader, "[]"))
            type = type_compound(reader->graph->arena, TYPE_LIST, &type, 1);
        else if (reader_accept(reader, "?"))
            type = type_optional(reader->graph->arena, type);
        else
            break;
    }
    reader->depth = depth;
    return type;
}
