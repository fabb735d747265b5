/* Reads a format specification, and lays out a number or a string by it. */
#include <math.h>
#include <string.h>

#include "evaluator/python/python.h"

enum { WIDEST_FIELD = 1 << 16, MOST_DECIMALS = 400 };

static const char decimal_digits[] = "0123456789";

/* [[fill]align][sign][0][width][,][.precision][type] */
typedef struct {
    char fill;
    char align;
    char sign;
    char type;
    bool groups;
    long width;
    long precision; /* -1 if there is none */
} Specification;

static char take_one_of(const char **cursor, const char *choices) {
    return (char)(**cursor && strchr(choices, **cursor) ? *(*cursor)++ : 0);
}

static long take_count(const char **cursor) {
    long value = 0;
    for (char digit; value <= WIDEST_FIELD && (digit = take_one_of(cursor, decimal_digits));)
        value = value * 10 + (digit - '0');
    return value;
}

static Specification parse_specification(const char *text, bool is_for_number) {
    const char *cursor = text;
    Specification parsed = {.precision = -1};
    if (*cursor && cursor[1] && strchr("<>^=", cursor[1]))
        parsed.fill = *cursor++;
    parsed.align = take_one_of(&cursor, is_for_number ? "<>^=" : "<>^");
    parsed.sign = take_one_of(&cursor, is_for_number ? "+- " : "");
    bool has_zero = !parsed.fill && take_one_of(&cursor, "0");
    if (!parsed.fill)
        parsed.fill = has_zero ? '0' : ' ';
    if (!parsed.align)
        parsed.align = (char)(!is_for_number ? '<' : has_zero ? '=' : '>');
    parsed.width = take_count(&cursor);
    parsed.groups = take_one_of(&cursor, is_for_number ? "," : "");
    if (take_one_of(&cursor, "."))
        parsed.precision = take_count(&cursor);
    parsed.type = take_one_of(&cursor, is_for_number ? "dfFeEgG%xXo" : "s");
    if (*cursor || parsed.width > WIDEST_FIELD || parsed.precision > WIDEST_FIELD)
        fail(ERROR_INVALID, "'%s' is not a valid format", text);
    return parsed;
}

static const char *integer_digits(Arena *arena, int64_t value, Specification specification) {
    char type = specification.type;
    if (specification.precision >= 0 || (specification.groups && type && type != 'd'))
        fail(ERROR_INVALID, "this format does not take an int");
    return arena_format(arena,
                        type == 'x'   ? "%llx"
                        : type == 'X' ? "%llX"
                        : type == 'o' ? "%llo"
                                      : "%llu",
                        value < 0 ? 0 - (unsigned long long)value : (unsigned long long)value);
}

static const char *printed(Arena *arena, double value, long precision, char type) {
    if (precision > MOST_DECIMALS)
        fail(ERROR_LIMIT, "a format asks for more than %d decimals", MOST_DECIMALS);
    Text text = {.arena = arena};
    text_append_real_as(&text, arena_format(arena, "%%.%ld%c", precision, type), value);
    return text_string(&text);
}

/* A precision without a type is like 'g', but keeps a digit after the point or else an exponent. */
static const char *general_digits(Arena *arena, double value, long precision) {
    const char *digits = printed(arena, value, precision, 'g');
    size_t whole = strspn(digits, decimal_digits);
    if (!whole || strchr(digits, 'e') || (value < 1 && digits[whole]))
        return digits;
    if ((long)whole < precision)
        return digits[whole] ? digits : arena_format(arena, "%s.0", digits);
    size_t kept = whole;
    while (kept > 1 && digits[kept - 1] == '0')
        kept--;
    return printed(arena, value, (long)kept - 1, 'e');
}

static const char *real_digits(Arena *arena, double value, Specification specification) {
    char type = specification.type;
    long precision = specification.precision < 0 ? 6 : specification.precision;
    if (type && strchr("dxXo", type))
        fail(ERROR_INVALID, "the format '%c' does not take this number", type);
    if (type == '%')
        return arena_format(arena, "%s%%", printed(arena, value * 100, precision, 'f'));
    if (type)
        return printed(arena, value, precision, type);
    if (specification.precision >= 0)
        return general_digits(arena, value, precision);
    Text text = {.arena = arena};
    text_append_real(&text, value);
    return text_string(&text);
}

/* Leading zeros, up to `least_length`, get commas too. */
static const char *grouped(Arena *arena, const char *digits, long least_length) {
    long whole = (long)strspn(digits, decimal_digits);
    long rest = (long)strlen(digits) - whole;
    long count = whole;
    while (whole && count + (count - 1) / 3 + rest < least_length)
        count++;
    Text text = {.arena = arena};
    for (; count; count--)
        text_format(&text, "%c%s", count > whole ? '0' : *digits++,
                    count > 1 && count % 3 == 1 ? "," : "");
    text_append(&text, digits);
    return text_string(&text);
}

static void append_padded(Text *text, const char *sign, const char *body, long length,
                          Specification specification) {
    char align = specification.align;
    long gap = specification.width - (long)strlen(sign) - length;
    long before = align == '<' ? 0 : align == '^' ? gap / 2 : gap;
    text_append(text, align == '=' ? sign : "");
    for (long i = 0; i < before; i++)
        text_append_bytes(text, &specification.fill, 1);
    text_format(text, "%s%s", align == '=' ? "" : sign, body);
    for (long i = before; i < gap; i++)
        text_append_bytes(text, &specification.fill, 1);
}

void append_formatted_number(Text *text, Object number, const char *specification) {
    Specification parsed = parse_specification(specification, true);
    double real = constant_real(number);
    const char *digits = is_integral(number) && (!parsed.type || strchr("dxXo", parsed.type))
                             ? integer_digits(text->arena, number.size.constant, parsed)
                             : real_digits(text->arena, fabs(real), parsed);
    const char *sign = signbit(real) && !isnan(real) ? "-"
                       : parsed.sign == '+'          ? "+"
                       : parsed.sign == ' '          ? " "
                                                     : "";
    bool fills_with_zeros = parsed.fill == '0' && parsed.align == '=';
    if (parsed.groups)
        digits =
            grouped(text->arena, digits, fills_with_zeros ? parsed.width - (long)strlen(sign) : 0);
    append_padded(text, sign, digits, (long)strlen(digits), parsed);
}

void append_formatted_string(Text *text, const char *string, const char *specification) {
    Specification parsed = parse_specification(specification, false);
    long length = 0;
    size_t end = 0;
    for (; string[end] && length != parsed.precision; length++) {
        end++;
        while ((string[end] & 0xc0) == 0x80)
            end++;
    }
    append_padded(text, "", arena_substring(text->arena, string, end), length, parsed);
}
