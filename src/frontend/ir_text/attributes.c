/* The values of attributes and defaults. Each is read as a Literal, which is an attribute where
 * one can hold it, and otherwise a container that nodes must build. */
#include <string.h>

#include "frontend/ir_text/reader.h"

typedef struct Literal {
    TypeKind kind; /* TYPE_ANY for a type */
    Attribute attribute;
    VECTOR(struct Literal) items;
} Literal;

static Literal read_literal(Reader *reader, const Type *declared);

static Literal tensor_literal(Tensor *tensor) {
    return (Literal){.kind = TYPE_TENSOR, .attribute = attribute_tensor(SYMBOL_NONE, tensor)};
}

/* A tensor of the type, whose elements must each take at least one of `room` characters. */
static Tensor *tensor_of_type(Reader *reader, const char *start, const Type *type, size_t room) {
    int64_t sizes[MAX_RANK];
    if (type->kind != TYPE_TENSOR || type->dtype == DTYPE_UNKNOWN ||
        !type_constant_sizes(type, sizes))
        reader_fail(reader, start, ERROR_INVALID,
                    "a tensor constant needs a dtype and fixed sizes");
    if (shape_bytes(type->dtype, type->rank, sizes) / dtype_size(type->dtype) > room)
        reader_fail(reader, start, ERROR_INVALID, "this tensor has too few elements for its shape");
    return tensor_give(reader->scratch, tensor_create(type->dtype, type->rank, sizes));
}

/* Whether a number such as `1.5-2j` is next. */
static bool sees_complex(Reader *reader) {
    char *end;
    parse_real(reader_position(reader), &end);
    if (end == reader->next || (*end != '+' && *end != '-'))
        return false;
    parse_real(end, &end);
    return *end == 'j';
}

/* The imaginary part may be left out. */
static void read_complex(Reader *reader, double parts[2]) {
    bool has_both = sees_complex(reader);
    parts[0] = read_real(reader);
    parts[1] = has_both ? read_real(reader) : 0;
    if (has_both)
        reader_expect(reader, "j");
}

static void read_element(Reader *reader, Tensor *tensor, int64_t position, double scale) {
    void *element = tensor_element(tensor, position);
    if (tensor->pairs) {
        double parts[2];
        read_complex(reader, parts);
        for (int part = 0; part < 2; part++)
            element_from_real(tensor->pairs->dtype,
                              tensor_element(tensor->pairs, 2 * position + part),
                              scale * parts[part]);
        return;
    }
    if (!dtype_info(tensor->dtype)->computes && !dtype_is_half(tensor->dtype))
        reader_fail_expected(reader, "the tensor's bytes, in hexadecimal");
    if (dtype_is_float(tensor->dtype) || reader_sees_real(reader))
        element_from_real(tensor->dtype, element, scale * read_real(reader));
    else
        element_from_integer(tensor->dtype, element, read_integer(reader));
}

static void read_bytes(Reader *reader, Tensor *tensor) {
    const char *start = reader_position(reader);
    const char *digits = read_word(reader, "bytes");
    size_t count = tensor_bytes(tensor);
    if (strlen(digits) != 2 * count || strspn(digits, "0123456789abcdefABCDEF") != 2 * count)
        reader_fail(reader, start, ERROR_INVALID, "expected %zu hexadecimal digits", 2 * count);
    for (size_t i = 0; i < count; i++) {
        int byte = digit_value(digits[2 * i]) * 16 + digit_value(digits[2 * i + 1]);
        ((uint8_t *)tensor->data)[i] = tensor->dtype == DTYPE_BOOL ? byte != 0 : byte;
    }
}

/* After the opening brace. */
static Literal read_tensor(Reader *reader, const char *start, const Type *type) {
    if (reader_accept(reader, "..."))
        reader_fail(reader, start, ERROR_INVALID, "the data of this tensor was not printed");
    Tensor *tensor = tensor_of_type(reader, start, type, strcspn(reader->next, "}"));
    if (reader_sees(reader, "\""))
        read_bytes(reader, tensor);
    else
        for (int64_t i = 0; i < tensor_count(tensor); i++) {
            if (i)
                reader_expect(reader, ",");
            read_element(reader, tensor, i, 1);
        }
    reader_expect(reader, "}");
    return tensor_literal(tensor);
}

/* PyTorch prints a tensor of up to ten elements as `0.01 *  1.5  2.5 [ CPUFloatType{2} ]`, with
 * `(1,.,.) =` before each matrix of a higher rank. Returns where that type is, or NULL. */
static const char *find_table_type(const char *start) {
    const char *c = start;
    while (*(c += strspn(c, " \n0123456789.+-*einfa")) == '(' && is_digit(c[1])) {
        c += 1 + strspn(c + 1, "0123456789,.");
        if (!starts_with(c, ") ="))
            return NULL;
        c += strlen(") =");
    }
    return starts_with(c, "[ CPU") ? c + strlen("[ CPU") : NULL;
}

static Literal read_table(Reader *reader, const char *type_start) {
    const char *start = reader->next;
    reader->next = type_start;
    const char *name = read_word(reader, "a dtype");
    size_t length = strlen(name) > strlen("Type") ? strlen(name) - strlen("Type") : 0;
    DType dtype = dtype_from_name(arena_substring(reader->scratch, name, length));
    VECTOR(Size) sizes = {0};
    reader_expect(reader, "{");
    for (size_t i = 0; i < MAX_RANK && reader_has_item(reader, i, "}"); i++)
        PUSH(reader->scratch, sizes, size_constant(read_integer(reader)));
    reader_expect(reader, "]");
    const char *end = reader->next;
    Tensor *tensor = tensor_of_type(
        reader, start, type_tensor(reader->scratch, dtype, (int)sizes.count, sizes.items),
        end - start);
    reader->next = start;
    double scale = 1;
    for (int64_t i = 0; i < tensor_count(tensor); i++) {
        if (reader_sees(reader, "(")) {
            reader->next += strcspn(reader->next, "=");
            reader_expect(reader, "=");
            scale = 1;
        }
        const char *number = reader_position(reader);
        double factor = read_real(reader);
        if (reader_accept(reader, "*"))
            scale = factor;
        else
            reader->next = number;
        read_element(reader, tensor, i, scale);
    }
    reader_expect(reader, "[");
    reader->next = reader->consumed_end = end;
    return tensor_literal(tensor);
}

static Literal read_container(Reader *reader, TypeKind kind, const char *closer) {
    Literal container = {.kind = kind};
    for (size_t i = 0; reader_has_item(reader, i, closer); i++) {
        PUSH(reader->scratch, container.items, read_literal(reader, NULL));
        if (kind != TYPE_DICT)
            continue;
        reader_expect(reader, ":");
        PUSH(reader->scratch, container.items, read_literal(reader, NULL));
    }
    return container;
}

static Literal type_literal(const Type *type) {
    return (Literal){.kind = TYPE_ANY, .attribute = {.kind = ATTRIBUTE_TYPE, .type = type}};
}

/* `annotate(List[int], [])`, whose type the node's output repeats. */
static Literal read_annotated(Reader *reader) {
    for (int depth = 0; *reader->next && (depth || *reader->next != ','); reader->next++)
        depth += (*reader->next == '[') - (*reader->next == ']');
    reader_expect(reader, ",");
    Literal literal = read_literal(reader, NULL);
    reader_expect(reader, ")");
    return literal;
}

static bool sees_tensor_type(Reader *reader) {
    const char *name = reader_position(reader);
    size_t length = name_length(name);
    return name[length] == '(' &&
           dtype_from_name(arena_substring(reader->scratch, name, length)) != DTYPE_UNKNOWN;
}

static Literal read_complex_literal(Reader *reader) {
    double parts[2];
    read_complex(reader, parts);
    Literal number = {.kind = TYPE_COMPLEX};
    for (int part = 0; part < 2; part++)
        PUSH(reader->scratch, number.items,
             (Literal){.kind = TYPE_FLOAT, .attribute = attribute_real(SYMBOL_NONE, parts[part])});
    return number;
}

static Literal read_atom(Reader *reader) {
    const char *start = reader_position(reader);
    if (reader_accept(reader, "None"))
        return (Literal){.kind = TYPE_NONE};
    if (reader_accept(reader, "True") || reader_accept(reader, "False"))
        return (Literal){.kind = TYPE_BOOL, .attribute = attribute_int(SYMBOL_NONE, *start == 'T')};
    if (*start == '"')
        return (Literal){.kind = TYPE_STRING,
                         .attribute = attribute_string(SYMBOL_NONE, read_word(reader, ""))};
    if (sees_complex(reader))
        return read_complex_literal(reader);
    if (reader_sees_real(reader))
        return (Literal){.kind = TYPE_FLOAT,
                         .attribute = attribute_real(SYMBOL_NONE, read_real(reader))};
    if (reader_accept(reader, "<Tensor>"))
        reader_fail(reader, start, ERROR_INVALID,
                    "PyTorch did not print this tensor's data; save the model with torch.jit.save");
    if (reader_accept(reader, "<"))
        reader_fail(reader, start, ERROR_UNSUPPORTED, "this value was not printed");
    return (Literal){.kind = TYPE_INT, .attribute = attribute_size(SYMBOL_NONE, read_size(reader))};
}

/* `declared` is the type of the value, or NULL. */
static Literal read_any_literal(Reader *reader, const Type *declared) {
    const char *start = reader_position(reader);
    const char *table_type = declared ? find_table_type(start) : NULL;
    if (table_type)
        return read_table(reader, table_type);
    if (reader_accept(reader, "["))
        return read_container(reader, TYPE_LIST, "]");
    if (reader_accept(reader, "("))
        return read_container(reader, TYPE_TUPLE, ")");
    if (reader_accept(reader, "{"))
        return declared && declared->kind == TYPE_TENSOR ? read_tensor(reader, start, declared)
                                                         : read_container(reader, TYPE_DICT, "}");
    if (reader_accept(reader, "annotate("))
        return read_annotated(reader);
    if (reader_accept(reader, "type(")) {
        const Type *type = read_type(reader, NULL);
        reader_expect(reader, ")");
        return type_literal(type);
    }
    if (!sees_tensor_type(reader))
        return read_atom(reader);
    const Type *type = read_type(reader, NULL);
    reader_expect(reader, "{");
    return read_tensor(reader, start, type);
}

static Literal read_literal(Reader *reader, const Type *declared) {
    reader_descend(reader);
    Literal literal = read_any_literal(reader, declared);
    reader->depth--;
    return literal;
}

/* False if no attribute can hold the literal. */
static bool as_attribute(Reader *reader, Literal literal, Attribute *attribute) {
    *attribute = literal.attribute;
    if (literal.kind != TYPE_LIST)
        return literal.kind != TYPE_NONE && literal.kind != TYPE_TUPLE &&
               literal.kind != TYPE_DICT && literal.kind != TYPE_COMPLEX;
    size_t count = literal.items.count;
    TypeKind kind = count ? literal.items.items[0].kind : TYPE_INT;
    Size *sizes = NEW_ARRAY(reader->scratch, Size, count);
    double *reals = NEW_ARRAY(reader->scratch, double, count);
    const char **strings = NEW_ARRAY(reader->scratch, const char *, count);
    for (size_t i = 0; i < count; i++) {
        const Literal *item = &literal.items.items[i];
        if (item->kind != kind)
            return false;
        if (kind == TYPE_FLOAT)
            reals[i] = item->attribute.real;
        else if (kind == TYPE_STRING)
            strings[i] = item->attribute.string;
        else
            sizes[i] = item->attribute.size;
    }
    *attribute = kind == TYPE_FLOAT    ? (Attribute){.kind = ATTRIBUTE_FLOATS, .reals = reals}
                 : kind == TYPE_STRING ? (Attribute){.kind = ATTRIBUTE_STRINGS, .strings = strings}
                                       : (Attribute){.kind = ATTRIBUTE_INTS, .sizes = sizes};
    attribute->count = count;
    return kind == TYPE_INT || kind == TYPE_FLOAT || kind == TYPE_STRING;
}

static Value *emit_literal(Reader *reader, Literal literal, const DebugInfo *debug, Block *block);

/* Makes a prim::Constant give the literal. */
static void fill_constant(Reader *reader, Node *node, Literal literal, Block *block) {
    Attribute attribute;
    if (as_attribute(reader, literal, &attribute)) {
        attribute.name = ATTR_value;
        node_set(node, attribute);
    } else if (literal.kind != TYPE_NONE) {
        node->op = literal.kind == TYPE_LIST    ? PRIM_ListConstruct
                   : literal.kind == TYPE_TUPLE ? PRIM_TupleConstruct
                   : literal.kind == TYPE_DICT  ? PRIM_DictConstruct
                                                : symbol_in("builtin", "complex");
        for (size_t i = 0; i < literal.items.count; i++)
            node_add_input(node, emit_literal(reader, literal.items.items[i], node->debug, block));
    }
}

static Value *emit_literal(Reader *reader, Literal literal, const DebugInfo *debug, Block *block) {
    Node *node = node_create(block->graph, PRIM_Constant, debug);
    fill_constant(reader, node, literal, block);
    node_insert(node, block, NULL);
    return node_add_output(node, type_of_kind(literal.kind));
}

Value *read_constant(Reader *reader, Block *block) {
    const char *start = reader_position(reader);
    Literal literal = read_literal(reader, NULL);
    return emit_literal(reader, literal, reader_debug(reader, start), block);
}

/* The `types=[Tensor, int]` of PyTorch's prim::isinstance. */
static Literal read_type_choices(Reader *reader) {
    VECTOR(const Type *) choices = {0};
    reader_expect(reader, "[");
    for (size_t i = 0; reader_has_item(reader, i, "]"); i++)
        PUSH(reader->scratch, choices, read_type(reader, NULL));
    return type_literal(
        type_compound(reader->graph->arena, TYPE_UNION, choices.items, choices.count));
}

void read_attribute(Reader *reader, Node *node, Block *block) {
    const char *start = reader_position(reader);
    const char *word = read_word(reader, "an attribute");
    bool has_choices = node->op == PRIM_isinstance && !strcmp(word, "types");
    Symbol name = has_choices ? ATTR_type : symbol_in("attr", word);
    reader_expect(reader, "=");
    bool is_constant = node->op == PRIM_Constant && name == ATTR_value && node->output_count == 1;
    Literal literal = has_choices
                          ? read_type_choices(reader)
                          : read_literal(reader, is_constant ? node->outputs[0]->type : NULL);
    Attribute attribute;
    if (is_constant) {
        if (literal.kind == TYPE_BOOL)
            node->outputs[0]->type = type_of_kind(TYPE_BOOL);
        fill_constant(reader, node, literal, block);
    } else if (as_attribute(reader, literal, &attribute)) {
        attribute.name = name;
        node_set(node, attribute);
    } else {
        reader_fail(reader, start, ERROR_INVALID,
                    "an attribute is a number, a string, a tensor, a type or a flat list");
    }
}
