/* How names, types and attributes are written in IR text and in DOT labels. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ir/print/printer.h"
#include "ir/size/terms.h"

enum { LONGEST_LISTED_TENSOR = 64 };

static bool is_word(const char *word) {
    for (const char *c = word; *c; c++)
        if (!is_name_character(*c) && *c != '.')
            return false;
    return *word;
}

static bool is_identifier(const char *word) {
    return is_word(word) && !is_digit(*word) && *word != '.';
}

static const char *quoted(Arena *arena, const char *string) {
    Text text = {.arena = arena};
    text_append_quoted(&text, string);
    return text_string(&text);
}

void print_word(Text *text, const char *word) {
    if (is_identifier(word))
        text_append(text, word);
    else
        text_append_quoted(text, word);
}

size_t name_without_suffix(const char *name) {
    const char *dot = strrchr(name, '.');
    bool has_suffix = dot && dot > name && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")];
    return has_suffix ? (size_t)(dot - name) : strlen(name);
}

/* A variable's name is bare only where it cannot be taken for another kind of attribute. */
static const char *spell_variable(Arena *arena, const char *name) {
    bool is_bare = is_identifier(name) && !is_one_of(name, "inf nan True False None");
    return is_bare ? name : arena_format(arena, "$%s", quoted(arena, name));
}

Printer printer_create(Arena *arena, Text *text, const Graph *graph, PrintOptions options) {
    Printer printer = {.text = text,
                       .arena = arena,
                       .graph = graph,
                       .options = options,
                       .values = NEW_ARRAY(arena, const char *, graph->value_count),
                       .variables = NEW_ARRAY(arena, const char *, graph->variables.count)};
    Map taken = {0};
    for (size_t i = 0; i < graph->variables.count; i++) {
        const Atom *atom = size_as_variable(graph->variables.items[i].size);
        const char *name = atom && atom->name ? atom->name : arena_format(arena, "s%zu", i);
        while (map_get_string(&taken, name))
            name = arena_format(arena, "%s.%zu", name, i);
        map_put_string(arena, &taken, name, name);
        printer.variables[i] = spell_variable(arena, name);
    }
    return printer;
}

static const char *free_name(Printer *printer, const char *name) {
    if (*name && !map_get_string(&printer->taken, name))
        return name;
    size_t *suffix = map_get_string(&printer->suffixes, name);
    if (!suffix) {
        suffix = NEW(printer->arena, size_t);
        map_put_string(printer->arena, &printer->suffixes, name, suffix);
    }
    const char *candidate;
    do {
        candidate = arena_format(printer->arena, "%s%s%zu", name, *name ? "." : "", ++*suffix);
    } while (map_get_string(&printer->taken, candidate));
    return candidate;
}

/* Gives the value the first free spelling among `name`, `name.1`, `name.2`.. */
static const char *name_value(Printer *printer, const Value *value, const char *name,
                              bool is_exact) {
    const char *unique = free_name(printer, name ? name : "");
    map_put_string(printer->arena, &printer->taken, unique, unique);
    bool is_bare = is_word(unique) && !(is_exact && unique[name_without_suffix(unique)]);
    /* A tensor constant is a weight if it has a name, and a bare number is no name. */
    if (unique == name && value_op(value) == PRIM_Constant)
        is_bare &= name[strspn(name, "0123456789")] != 0;
    printer->values[value->id] = is_bare ? unique : quoted(printer->arena, unique);
    return printer->values[value->id];
}

void print_size(const Printer *printer, Size size) {
    size_print_named(printer->text, size, printer->variables);
}

static void print_tensor_type(const Printer *printer, const Type *type, bool requires_grad) {
    Text *text = printer->text;
    text_format(text, "%s(",
                type->dtype == DTYPE_UNKNOWN ? "Tensor" : dtype_info(type->dtype)->text_name);
    type_print_sizes(text, type, "*", printer->variables);
    if (requires_grad && type->rank != RANK_UNKNOWN)
        text_append(text, type->rank ? ", requires_grad=1" : "requires_grad=1");
    text_append(text, ")");
}

/* As in messages, but for the two that PyTorch's graphs spell otherwise. */
static const char *kind_name(const Printer *printer, TypeKind kind) {
    if (kind == TYPE_NONE)
        return "NoneType";
    return kind == TYPE_FUNCTION ? "Function" : type_string(printer->arena, type_of_kind(kind));
}

static void print_elements(const Printer *printer, const Type *type) {
    text_format(printer->text, "%s(",
                type->kind == TYPE_TUPLE ? "" : kind_name(printer, type->kind));
    for (size_t i = 0; i < type->element_count; i++) {
        text_append(printer->text, i ? ", " : "");
        print_type(printer, type->elements[i], false);
    }
    text_append(printer->text, ")");
}

void print_type(const Printer *printer, const Type *type, bool requires_grad) {
    bool is_optional = type->kind == TYPE_UNION && type->element_count == 2 &&
                       type->elements[1]->kind == TYPE_NONE;
    if (type->kind == TYPE_TENSOR && (type->dtype != DTYPE_UNKNOWN || type->rank != RANK_UNKNOWN)) {
        print_tensor_type(printer, type, requires_grad);
    } else if (type->kind == TYPE_CLASS && !strncmp(type->name, "__torch__.", 10)) {
        print_word(printer->text, type->name);
    } else if (type->kind == TYPE_CLASS) {
        text_append_quoted(printer->text, type->name);
    } else if (!type->element_count) {
        text_append(printer->text, kind_name(printer, type->kind));
    } else if (is_optional || type->kind == TYPE_LIST) {
        print_type(printer, type->elements[0], false);
        text_append(printer->text, is_optional ? "?" : "[]");
    } else {
        print_elements(printer, type);
    }
}

void print_definition(Printer *printer, const Value *value, const char *name, bool is_exact) {
    text_format(printer->text, "%%%s", name_value(printer, value, name, is_exact));
    if (value->type->kind == TYPE_ANY)
        return;
    text_append(printer->text, " : ");
    print_type(printer, value->type, value->requires_grad);
}

/* The shortest digits that give the same f32. */
static double shortened(Arena *arena, float value) {
    for (int precision = 1; isfinite(value) && precision < 9; precision++) {
        Text digits = {.arena = arena};
        text_append_real_as(&digits, arena_format(arena, "%%.%dg", precision), value);
        double candidate = parse_real(text_string(&digits), NULL);
        if ((float)candidate == value)
            return candidate;
    }
    return value;
}

static void print_element(const Printer *printer, DType dtype, const void *element);

static void print_complex(const Printer *printer, DType part, const char *element) {
    double imaginary = element_as_real(part, element + dtype_size(part));
    print_element(printer, part, element);
    text_append(printer->text, signbit(imaginary) && !isnan(imaginary) ? "" : "+");
    print_element(printer, part, element + dtype_size(part));
    text_append(printer->text, "j");
}

static void print_element(const Printer *printer, DType dtype, const void *element) {
    if (dtype_is_complex(dtype))
        print_complex(printer, dtype_of_part(dtype), element);
    else if (dtype == DTYPE_F64)
        text_append_real(printer->text, element_as_real(dtype, element));
    else if (dtype_is_float(dtype))
        text_append_real(printer->text,
                         shortened(printer->arena, (float)element_as_real(dtype, element)));
    else
        text_format(printer->text, "%" PRId64, element_as_integer(dtype, element));
}

static void print_bytes(Text *text, const Tensor *tensor) {
    static const char digits[] = "0123456789abcdef";
    text_append(text, "\"");
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++) {
        const uint8_t *bytes = tensor_element(tensor, i);
        for (size_t j = 0; j < dtype_size(tensor->dtype); j++)
            text_append_bytes(text, (char[]){digits[bytes[j] >> 4], digits[bytes[j] & 15]}, 2);
    }
    text_append(text, "\"");
}

static void print_tensor(const Printer *printer, const Tensor *tensor) {
    Text *text = printer->text;
    text_format(text, "%s(", dtype_info(tensor->dtype)->text_name);
    for (int i = 0; i < tensor->rank; i++)
        text_format(text, "%s%" PRId64, i ? ", " : "", tensor->sizes[i]);
    text_append(text, "){");
    int64_t count = tensor_count(tensor);
    DType part = dtype_of_part(tensor->dtype);
    if (count > LONGEST_LISTED_TENSOR && !printer->options.all_weights)
        text_append(text, "...");
    else if (count > LONGEST_LISTED_TENSOR || !(dtype_info(part)->computes || dtype_is_half(part)))
        print_bytes(text, tensor);
    else
        for (int64_t i = 0; i < count; i++) {
            text_append(text, i ? ", " : "");
            print_element(printer, tensor->dtype, tensor_element(tensor, i));
        }
    text_append(text, "}");
}

static void print_list(const Printer *printer, const Attribute *attribute) {
    text_append(printer->text, "[");
    for (size_t i = 0; i < attribute->count; i++) {
        text_append(printer->text, i ? ", " : "");
        if (attribute->kind == ATTRIBUTE_INTS)
            print_size(printer, attribute->sizes[i]);
        else if (attribute->kind == ATTRIBUTE_FLOATS)
            text_append_real(printer->text, attribute->reals[i]);
        else
            text_append_quoted(printer->text, attribute->strings[i]);
    }
    text_append(printer->text, "]");
}

void print_attribute_value(const Printer *printer, const Attribute *attribute) {
    switch (attribute->kind) {
    case ATTRIBUTE_INT:
        print_size(printer, attribute->size);
        break;
    case ATTRIBUTE_FLOAT:
        text_append_real(printer->text, attribute->real);
        break;
    case ATTRIBUTE_STRING:
        text_append_quoted(printer->text, attribute->string);
        break;
    case ATTRIBUTE_TENSOR:
        print_tensor(printer, attribute->tensor);
        break;
    case ATTRIBUTE_TYPE:
        text_append(printer->text, "type(");
        print_type(printer, attribute->type, false);
        text_append(printer->text, ")");
        break;
    case ATTRIBUTE_POINTER:
        text_append(printer->text, "<pointer>");
        break;
    default:
        print_list(printer, attribute);
    }
}

void print_operator(const Printer *printer, const Node *node) {
    Text *text = printer->text;
    const char *whole = symbol_text(node->op);
    const char *name = symbol_name(node->op);
    print_word(text, arena_substring(printer->arena, whole, name == whole ? 0 : name - whole - 2));
    text_append(text, "::");
    print_word(text, name);
    for (size_t i = 0; i < node->attribute_count; i++) {
        text_append(text, i ? ", " : "[");
        print_word(text, symbol_name(node->attributes[i].name));
        text_append(text, "=");
        print_attribute_value(printer, &node->attributes[i]);
    }
    text_append(text, node->attribute_count ? "]" : "");
}
