/* Strings and formatting. A number that comes at run time stays a `{}` in the text, with the number
 * among the string's details, so that a run-time check can still show it in its message. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "evaluator/python/python.h"
#include "frontend/source_text.h"
#include "support/memory.h"

enum { LONGEST_STRING = 1 << 24 };

typedef struct {
    Evaluator *evaluator;
    Text text;
    Sequence *details;
} Writer;

/* Marks the text as incomplete, so that it serves only for `print` and for errors. Adds a detail
 * unless it is undefined. */
static void add_detail(Writer *writer, Object detail) {
    if (!writer->details)
        writer->details = make_sequence(writer->evaluator, OBJECT_LIST, NULL, 0).sequence;
    if (detail.kind)
        PUSH(writer->evaluator->heap, writer->details->state, detail);
}

static Object finish(const Writer *writer) {
    return (Object){
        .kind = OBJECT_STRING, .string = text_string(&writer->text), .details = writer->details};
}

static void write_string(Writer *writer, Object string) {
    if (writer->text.length > LONGEST_STRING)
        fail(ERROR_LIMIT, "a string passes the limit of %d bytes", LONGEST_STRING);
    text_append(&writer->text, string.string);
    if (string.details)
        add_detail(writer, (Object){0});
    for (size_t i = 0; string.details && i < string.details->state.count; i++)
        add_detail(writer, string.details->state.items[i]);
}

static void write_number(Writer *writer, Object number) {
    if (!is_constant_number(number)) {
        text_append(&writer->text, "{}");
        add_detail(writer, number);
    } else if (number.kind == OBJECT_FLOAT) {
        text_append_real(&writer->text, number.real);
    } else if (number.kind == OBJECT_BOOL) {
        text_append(&writer->text, number.size.constant ? "True" : "False");
    } else {
        text_format(&writer->text, "%lld", (long long)number.size.constant);
    }
}

static void write_opaque(Writer *writer, Object object) {
    text_append(&writer->text, object_describe(writer->evaluator, object));
    add_detail(writer, (Object){0});
}

static void write_tensor_text(Writer *writer, Object tensor) {
    Evaluator *evaluator = writer->evaluator;
    DType dtype = tensor_type(tensor)->dtype;
    if (!is_interpreting(evaluator)) {
        write_opaque(writer, tensor);
        return;
    }
    Value *value =
        operand_value(evaluator, tensor, dtype_info(dtype)->computes ? dtype : DTYPE_F32);
    compute_all(evaluator, &value, 1, NULL);
    print_tensor(&writer->text, try_compute(evaluator, value));
    add_detail(writer, (Object){0}); /* PyTorch's text has another layout */
}

/* Blocks of Unicode in which Python's `repr` escapes nothing. */
static bool is_surely_printable(int64_t code) {
    static const int64_t blocks[][2] = {{0x20, 0x7e},     {0xa1, 0xac},     {0xae, 0x377},
                                        {0x391, 0x3a1},   {0x3a3, 0x52f},   {0x2010, 0x2027},
                                        {0x2190, 0x2426}, {0x3041, 0x3096}, {0x3099, 0x30ff},
                                        {0x4e00, 0x9fef}, {0xac00, 0xd7a3}};
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        if (blocks[i][0] <= code && code <= blocks[i][1])
            return true;
    return false;
}

static void write_quoted(Writer *writer, Object string) {
    static const char controls[] = "\n\r\t";
    char quote = strchr(string.string, '\'') && !strchr(string.string, '"') ? '"' : '\'';
    Text text = {.arena = writer->text.arena};
    for (const char *next = string.string; *next;) {
        const char *start = next;
        int64_t code = take_character(&next);
        const char *control = strchr(controls, *start);
        if (control || code == quote || code == '\\')
            text_format(&text, "\\%c", control ? "nrt"[control - controls] : *start);
        else if (code <= UINT8_MAX && !is_surely_printable(code))
            text_format(&text, "\\x%02x", (unsigned)code);
        else
            text_append_bytes(&text, start, (size_t)(next - start));
        if (code > UINT8_MAX && !is_surely_printable(code))
            add_detail(writer, (Object){0});
    }
    string.string = arena_format(text.arena, "%c%s%c", quote, text_string(&text), quote);
    write_string(writer, string);
}

/* Python leaves the ".0" off the parts of a complex number. */
static void write_part(Text *text, double part) {
    Text digits = {.arena = text->arena};
    text_append_real(&digits, part);
    text_append_bytes(text, digits.data,
                      digits.length - (ends_with(text_string(&digits), ".0") ? 2 : 0));
}

static void write_complex(Writer *writer, Object object) {
    Object real = complex_part(object, PART_REAL);
    Object imaginary = complex_part(object, PART_IMAGINARY);
    Text *text = &writer->text;
    if (real.kind == OBJECT_TENSOR) {
        text_append(text, "complex(");
        write_tensor_text(writer, real);
        text_append(text, ", ");
        write_tensor_text(writer, imaginary);
        text_append(text, ")");
        return;
    }
    if (!is_constant_number(real) || !is_constant_number(imaginary)) {
        write_opaque(writer, object);
        return;
    }
    double second = constant_real(imaginary);
    bool has_real = constant_real(real) != 0 || signbit(constant_real(real));
    if (has_real) {
        text_append(text, "(");
        write_part(text, constant_real(real));
        text_append(text, signbit(second) && !isnan(second) ? "" : "+");
    }
    write_part(text, second);
    text_append(text, has_real ? "j)" : "j");
}

static void write_object(Writer *writer, Object object, bool is_quoted, int depth);

static void write_items(Writer *writer, Object object, int depth) {
    const Sequence *sequence = object.sequence;
    const char *brackets = object.kind == OBJECT_LIST   ? "[]"
                           : object.kind == OBJECT_DICT ? "{}"
                                                        : "()";
    text_append(&writer->text, sequence->class_name ? sequence->class_name : "");
    text_append_bytes(&writer->text, brackets, 1);
    for (size_t i = 0; i < sequence->state.count; i++) {
        write_string(writer, object_string(!i                                    ? ""
                                           : object.kind == OBJECT_DICT && i % 2 ? ": "
                                                                                 : ", "));
        if (sequence->fields)
            text_format(&writer->text, "%s=", sequence->fields[i]);
        write_object(writer, sequence->state.items[i], true, depth + 1);
    }
    bool is_single = object.kind == OBJECT_TUPLE && sequence->state.count == 1 && !sequence->fields;
    text_append(&writer->text, is_single ? ",)" : brackets + 1);
}

static const Function *text_method(Evaluator *evaluator, Object object, bool is_quoted) {
    const Function *method = is_quoted ? NULL : find_method(evaluator, object, "__str__");
    /* Enum has a __str__ of its own, which does not ask __repr__. */
    bool is_member = object.member || enum_value(object);
    return method || (is_member && !is_quoted) ? method
                                               : find_method(evaluator, object, "__repr__");
}

static void write_own_text(Writer *writer, Object object, bool is_quoted) {
    Evaluator *evaluator = writer->evaluator;
    const Function *method = text_method(evaluator, object, is_quoted);
    Object text = call_method(evaluator, method, &object, 1);
    if (text.kind != OBJECT_STRING)
        fail(ERROR_INVALID, "%s must give a string", method->name);
    write_string(writer, text);
}

static bool shows_member(const Evaluator *evaluator, Object object, bool is_quoted) {
    char style = *member_label(evaluator, object);
    return enum_value(object) || (style && (is_quoted || !strchr("vi", style)));
}

static void write_member(Writer *writer, Object member, bool is_quoted, int depth) {
    const Object *name = find_field(writer->evaluator, member, "name");
    text_append(&writer->text, is_quoted ? "<" : "");
    if (name) {
        text_format(&writer->text, "%s.", member.sequence->class_name);
        write_object(writer, *name, false, depth + 1);
    } else if (member.member) {
        text_append(&writer->text, symbol_name(member.member) + 1);
    }
    if (!name && !(member.member && strchr(symbol_name(member.member), '.')))
        add_detail(writer, (Object){0});
    if (!is_quoted)
        return;
    text_append(&writer->text, ": ");
    write_object(writer, member.member ? with_label(member, "") : *enum_value(member), true,
                 depth + 1);
    text_append(&writer->text, ">");
}

static void write_object(Writer *writer, Object object, bool is_quoted, int depth) {
    if (depth > MAX_NESTING)
        fail(ERROR_LIMIT, "lists are nested more than %d deep", MAX_NESTING);
    if (text_method(writer->evaluator, object, is_quoted)) {
        write_own_text(writer, object, is_quoted);
    } else if (shows_member(writer->evaluator, object, is_quoted)) {
        write_member(writer, object, is_quoted, depth);
    } else if (is_number(object)) {
        write_number(writer, object);
    } else if (is_wide_int(object)) {
        text_append(&writer->text, wide_int_text(writer->evaluator, object));
    } else if (is_torch_size(object)) {
        text_append(&writer->text, "torch.Size(");
        write_items(writer, (Object){.kind = OBJECT_LIST, .sequence = object.sequence}, depth);
        text_append(&writer->text, ")");
    } else if (object.kind == OBJECT_STRING) {
        (is_quoted ? write_quoted : write_string)(writer, object);
    } else if (object.kind == OBJECT_OPTION && is_quoted) {
        text_append(&writer->text, option_repr(writer->evaluator, object.option));
    } else if (object.kind == OBJECT_COMPLEX) {
        write_complex(writer, object);
    } else if (object.kind == OBJECT_TENSOR) {
        write_tensor_text(writer, object);
    } else if (object.kind == OBJECT_NONE || object.kind == OBJECT_OPTION) {
        text_append(&writer->text, object_describe(writer->evaluator, object));
    } else if ((!is_list_or_tuple(object) && object.kind != OBJECT_DICT) ||
               object.sequence->state.rows || is_table(object)) {
        write_opaque(writer, object);
    } else {
        write_items(writer, object, depth);
    }
}

Object string_of(Evaluator *evaluator, Object object) {
    Writer writer = {evaluator, {.arena = evaluator->heap}, NULL};
    write_object(&writer, object, false, 0);
    return finish(&writer);
}

/* A value with a format specification, such as ">8.2f". */
static void write_formatted(Writer *writer, Object object, const char *specification) {
    Evaluator *evaluator = writer->evaluator;
    if (object.kind == OBJECT_COMPLEX)
        fail(ERROR_UNSUPPORTED, "a complex value takes no format");
    /* A type such as 'd' can only come from `%`, which takes the number. */
    bool takes_number = is_number(object) && strchr("dfFeEgGxXo", strchr(specification, 0)[-1]);
    if (shows_member(evaluator, object, false) && !takes_number) {
        write_formatted(writer, string_of(evaluator, object), specification);
    } else if (is_constant_number(object)) {
        append_formatted_number(&writer->text, object, specification);
    } else if (object.kind == OBJECT_STRING && !object.details) {
        append_formatted_string(&writer->text, object.string, specification);
    } else {
        write_object(writer, object, false, 0);
        add_detail(writer, (Object){0});
    }
}

static Object own_format(Evaluator *evaluator, Object object, const char *specification) {
    Object items[] = {object, object_string(specification)};
    Object text = call_method(evaluator, find_method(evaluator, items[0], "__format__"), items, 2);
    if (text.kind != OBJECT_STRING)
        fail(ERROR_INVALID, "__format__ must give a string");
    return text;
}

/* What "!s", "!r" or "!a" makes of a field's value. */
static Object converted(Evaluator *evaluator, Object object, char conversion) {
    Writer writer = {evaluator, {.arena = evaluator->heap}, NULL};
    write_object(&writer, object, conversion != 's', 0);
    for (size_t i = 0; conversion == 'a' && i < writer.text.length; i++)
        if (writer.text.data[i] & 0x80)
            fail(ERROR_UNSUPPORTED, "'!a' is supported only for ASCII text");
    return finish(&writer);
}

/* `field` is what stands between the braces. */
static void write_field(Writer *writer, const char *field, const Object *items, size_t count,
                        size_t *next) {
    Evaluator *evaluator = writer->evaluator;
    size_t digits = strspn(field, "0123456789");
    size_t index = digits ? strtoul(field, NULL, 10) : (*next)++;
    if (index >= count)
        fail(ERROR_INVALID, "the format has more fields than arguments");
    Object object = items[index];
    field += digits;
    if (field[0] == '!' && field[1] && strchr("rsa", field[1])) {
        object = converted(evaluator, object, field[1]);
        field += 2;
    }
    if (is_complex_tensor(object) && !tensor_type(complex_part(object, PART_REAL))->rank)
        object = call_named(evaluator, "aten::item", &object, 1);
    if (object.kind == OBJECT_TENSOR && !tensor_type(object)->rank)
        object = element_of(evaluator, read_tensor(evaluator, object), 0);
    if (*field && *field != ':')
        fail(ERROR_UNSUPPORTED, "a format cannot name its field '%s'", field);
    field += *field == ':';
    if (find_method(evaluator, object, "__format__"))
        write_string(writer, own_format(evaluator, object, field));
    else if (*field)
        write_formatted(writer, object, field);
    else
        write_object(writer, object, false, 0);
}

Object format_string(Evaluator *evaluator, const char *format, const Object *items, size_t count) {
    Writer writer = {evaluator, {.arena = evaluator->heap}, NULL};
    size_t next = 0;
    while (*format) {
        size_t plain = strcspn(format, "{}");
        if (plain || format[1] == format[0]) {
            text_append_bytes(&writer.text, format, plain ? plain : 1);
            format += plain ? plain : 2;
            continue;
        }
        const char *end = *format == '{' ? strchr(format, '}') : NULL;
        if (!end)
            fail(ERROR_INVALID, "a brace in the format has no partner");
        write_field(&writer,
                    arena_substring(evaluator->heap, format + 1, (size_t)(end - format - 1)), items,
                    count, &next);
        format = end + 1;
    }
    return finish(&writer);
}

Object string_characters(Evaluator *evaluator, Object string) {
    Object list = make_sequence(evaluator, OBJECT_LIST, NULL, 0);
    for (const char *start = known_string(evaluator, string); *start;) {
        size_t length = 1;
        while ((start[length] & 0xC0) == 0x80)
            length++;
        sequence_append(evaluator, list,
                        object_string(arena_substring(evaluator->heap, start, length)));
        start += length;
    }
    return list;
}

NATIVE(to_string) {
    return string_of(evaluator, arguments[0]);
}

NATIVE(format) {
    return format_string(evaluator, known_string(evaluator, arguments[0]), arguments + 1,
                         count - 1);
}

NATIVE(concatenate) {
    Writer writer = {evaluator, {.arena = evaluator->heap}, NULL};
    write_string(&writer, arguments[0]);
    write_string(&writer, arguments[1]);
    return finish(&writer);
}

NATIVE(repeat) {
    Writer writer = {evaluator, {.arena = evaluator->heap}, NULL};
    size_t which = is_integral(arguments[0]);
    for (int64_t left = known_size(evaluator, arguments[1 - which].size);
         left > 0 && *arguments[which].string; left--)
        write_string(&writer, arguments[which]);
    return finish(&writer);
}

NATIVE(contains) {
    return object_bool(
        strstr(known_string(evaluator, arguments[0]), known_string(evaluator, arguments[1])));
}

NATIVE(precedes) {
    return object_bool(
        strcmp(known_string(evaluator, arguments[0]), known_string(evaluator, arguments[1])) < 0);
}

NATIVE(code_of) {
    const char *text = known_string(evaluator, arguments[0]);
    if (string_characters(evaluator, arguments[0]).sequence->state.count != 1)
        fail(ERROR_INVALID, "ord needs one character, not '%s'", text);
    return object_int(take_character(&text));
}

NATIVE(character_of) {
    int64_t code = known_size(evaluator, arguments[0].size);
    if (code < 1 || code > 0x10ffff)
        fail(ERROR_INVALID, "there is no character %lld", (long long)code);
    Text text = {.arena = evaluator->heap};
    append_code_point(&text, (uint32_t)code);
    return object_string(text_string(&text));
}

static void require_whole_number(const char *text, const char *end) {
    /* C also reads "0x1p3" and "nan(1)". */
    if (end == text || end[strspn(end, " \t\n")] || strpbrk(text, "xX("))
        fail(ERROR_INVALID, "'%s' is not such a number", text);
}

NATIVE(parsed_int) {
    const char *text = known_string(evaluator, arguments[0]);
    char *end;
    errno = 0;
    int64_t value = strtoll(text, &end, 10);
    require_whole_number(text, errno ? text : end);
    return object_int(value);
}

NATIVE(parsed_float) {
    const char *text = known_string(evaluator, arguments[0]);
    char *end;
    double value = parse_real(text, &end);
    require_whole_number(text, end);
    return object_real(value);
}

NATIVE(labelled) {
    return with_label(arguments[0], known_string(evaluator, arguments[1]));
}

/* Whether the text is that which this call first noted for the key. */
NATIVE(repeats) {
    const char *key = known_string(evaluator, arguments[0]);
    const char *text = known_string(evaluator, arguments[1]);
    const char *first = map_get_string(&evaluator->notes, key);
    if (!first)
        map_put_string(evaluator->arena, &evaluator->notes, arena_string(evaluator->arena, key),
                       arena_string(evaluator->arena, text));
    return object_bool(!first || !strcmp(first, text));
}

const Native string_natives[] = {
    {"prim::labelled", "AS", labelled}, {"prim::repeats", "SS", repeats},
    {"builtin::ord", "S", code_of},     {"builtin::chr", "I", character_of},
    {"aten::Int", "S", parsed_int},     {"aten::Float", "S", parsed_float},
    {"aten::str", "A", to_string},      {"aten::format", "S*", format},
    {"aten::add", "SS", concatenate},   {"aten::mul", "SI", repeat},
    {"aten::mul", "IS", repeat},        {"aten::__contains__", "SS", contains},
    {"aten::lt", "SS", precedes},       {0},
};
