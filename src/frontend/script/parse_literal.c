/* Numbers and strings. Every kind of formatted string becomes a str.format template. */
#include <string.h>

#include "frontend/script/parser.h"

__extension__ typedef unsigned __int128 Wide;

/* One that 64 bits do not hold is spelled as arithmetic on some that they do. */
static Syntax *integer_of(Parser *parser, uint32_t start, Wide value) {
    enum { LIMB_BITS = 62 };
    Syntax *syntax = syntax_create(parser, SYNTAX_INT, start);
    syntax->integer = (int64_t)value;
    if (value <= INT64_MAX)
        return syntax;
    Syntax *high =
        syntax_pair(parser, SYNTAX_OPERATOR, start, integer_of(parser, start, value >> LIMB_BITS),
                    integer_of(parser, start, LIMB_BITS));
    high->text = "__lshift__";
    syntax = syntax_pair(parser, SYNTAX_OPERATOR, start, high,
                         integer_of(parser, start, value & (((Wide)1 << LIMB_BITS) - 1)));
    syntax->text = "add";
    return syntax;
}

static Syntax *integer(Parser *parser, const Token *token, const char *digits, int base) {
    Wide value = 0;
    bool overflows = false;
    for (; *digits; digits++) {
        if (digit_value(*digits) >= base)
            return NULL;
        overflows |= __builtin_mul_overflow(value, base, &value);
        overflows |= __builtin_add_overflow(value, digit_value(*digits), &value);
    }
    if (overflows || value >> 127)
        return syntax_named(parser, SYNTAX_UNSUPPORTED, token->offset, "an int beyond 128 bits");
    return integer_of(parser, token->offset, value);
}

static Syntax *real(Parser *parser, const Token *token, const char *digits) {
    char *end;
    double value = parse_real(digits, &end);
    if (*end && !is_one_of(end, "j J"))
        return NULL;
    Syntax *syntax = syntax_create(parser, SYNTAX_FLOAT, token->offset);
    syntax->real = value;
    if (!*end)
        return syntax;
    Syntax *pair = syntax_named(parser, SYNTAX_OPERATOR, token->offset, "complex");
    syntax_add(parser, pair, syntax_create(parser, SYNTAX_FLOAT, token->offset));
    return syntax_add(parser, pair, syntax);
}

Syntax *parse_number(Parser *parser) {
    const Token *token = parser_advance(parser);
    const char *spelling = parser->source->text + token->offset;
    char *digits = NEW_ARRAY(parser->arena, char, token->length + 1);
    for (size_t i = 0, count = 0; i < token->length; i++) {
        if (spelling[i] != '_')
            digits[count++] = spelling[i];
    }
    int letter = digits[0] == '0' && digits[1] && digits[2] ? digits[1] | 0x20 : 0;
    int base = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
    Syntax *syntax = integer(parser, token, base == 10 ? digits : digits + 2, base);
    if (!syntax && base == 10)
        syntax = real(parser, token, digits);
    if (!syntax)
        fail_in_source(ERROR_INVALID, parser->source, token->offset, token->length,
                       "this is not a number");
    return syntax;
}

static void append_to_template(Text *template, const char *text, size_t length) {
    for (size_t i = 0; i < length; i++) {
        text_append_bytes(template, &text[i], 1);
        if (text[i] == '{' || text[i] == '}')
            text_append_bytes(template, &text[i], 1);
    }
}

/* Where the expression of an f-string's field ends. */
static const char *field_expression_end(const char *c, const char *end) {
    int depth = 0;
    char quote = 0;
    for (; c < end; c++) {
        if (quote)
            quote = *c == quote ? 0 : quote;
        else if (*c == '"' || *c == '\'')
            quote = *c;
        else if (strchr("=!<>", *c) && c[1] == '=')
            c++;
        else if (!depth && strchr("}:!=", *c))
            break;
        else
            depth += (strchr("([{", *c) != NULL) - (strchr(")]}", *c) != NULL);
    }
    return c;
}

static const char *field(Parser *parser, Syntax *format, Text *template, const char *brace,
                         const char *end);

/* `{value:{width}}` is "{:WIDTH}".format(value). */
static Syntax *computed_field(Parser *parser, Syntax *value, const char *conversion,
                              const char *start, const char *end) {
    Syntax *inner = syntax_create(parser, SYNTAX_FORMAT, value->offset);
    Text template = {.arena = parser->arena};
    text_format(&template, "{{%s:", conversion);
    parser_descend(parser);
    for (const char *c = start; c < end;) {
        if (*c == '{')
            c = field(parser, inner, &template, c, end);
        else
            text_append_bytes(&template, c++, 1);
    }
    parser->depth--;
    text_append(&template, "}}");
    inner->text = text_string(&template);
    Syntax *call = syntax_pair(parser, SYNTAX_OPERATOR, value->offset, inner, value);
    call->text = "format";
    return call;
}

/* Reads the field that opens at `brace`, and returns the text after it. */
static const char *field(Parser *parser, Syntax *format, Text *template, const char *brace,
                         const char *end) {
    const char *text = parser->source->text;
    const char *c = field_expression_end(brace + 1, end);
    const char *closer = c;
    for (int depth = 0; closer < end && (*closer != '}' || depth); closer++)
        depth += (*closer == '{') - (*closer == '}');
    if (closer >= end)
        fail_in_source(ERROR_INVALID, parser->source, brace - text, 1,
                       "this brace is never closed");
    Syntax *value = parse_inner_fragment(parser, brace + 1 - text, c - text);
    if (*c == '=')
        append_to_template(template, brace + 1, c + strspn(c, "= ") - brace - 1);
    const char *colon = memchr(c, ':', closer - c);
    const char *mark = memchr(c, '!', (colon ? colon : closer) - c);
    const char *conversion = mark                  ? arena_substring(parser->arena, mark, 2)
                             : *c == '=' && !colon ? "!r"
                                                   : "";
    const char *own = arena_format(parser->arena, "{%s%.*s}", conversion,
                                   colon ? (int)(closer - colon) : 0, colon ? colon : "");
    if (colon && memchr(colon, '{', closer - colon)) {
        value = computed_field(parser, value, conversion, colon + 1, closer);
        own = "{}";
    } else if (!parser->source->is_library && memchr(closer, '(', end - closer)) {
        /* A call in a later field may change what this one shows. */
        value = syntax_wrap(parser, SYNTAX_FORMAT, value->offset, value);
        value->text = own;
        own = "{}";
    }
    syntax_add(parser, format, value);
    text_append(template, own);
    return closer + 1;
}

/* Adds the next token to both readings of the string: as plain text, and as a template. */
static void string_part(Parser *parser, Syntax *syntax, Text *plain, Text *template) {
    const Token *token = parser_advance(parser);
    const char *start = parser->source->text + token->offset;
    size_t prefix = strcspn(start, "\"'");
    bool is_raw = strcspn(start, "rR\"'") < prefix;
    bool is_format = strcspn(start, "fF\"'") < prefix;
    syntax->integer |= strcspn(start, "bB\"'") < prefix;
    size_t quotes = token->length - prefix >= 6 && start[prefix + 1] == start[prefix] ? 3 : 1;
    const char *end = start + token->length - quotes;
    for (const char *c = start + prefix + quotes; c < end;) {
        size_t length = plain->length;
        bool is_brace = is_format && (*c == '{' || *c == '}');
        if (*c == '\\' && !is_raw) {
            const char *next = append_escape(plain, c, false);
            syntax->integer |= next == c + 1 && strchr("0NxuU", *next);
            c = next;
        } else if (is_brace && *c == '{' && c[1] != '{') {
            c = field(parser, syntax, template, c, end);
        } else {
            text_append_bytes(plain, c, 1);
            c += is_brace && c[1] == c[0] ? 2 : 1;
        }
        append_to_template(template, text_string(plain) + length, plain->length - length);
    }
}

Syntax *parse_strings(Parser *parser) {
    Syntax *syntax = syntax_create(parser, SYNTAX_STRING, parser->token->offset);
    Text plain = {.arena = parser->arena};
    Text template = {.arena = parser->arena};
    while (parser->token->kind == TOKEN_STRING)
        string_part(parser, syntax, &plain, &template);
    syntax->length = parser->consumed_end - syntax->offset;
    syntax->kind = syntax->children.count ? SYNTAX_FORMAT : SYNTAX_STRING;
    syntax->text = text_string(syntax->children.count ? &template : &plain);
    if (syntax->integer)
        syntax->kind = SYNTAX_STRING;
    return syntax;
}

/* Appends the field for what follows a '%', and returns its last character; or NULL. */
static const char *percent_field(Text *template, const char *c) {
    int flags = (int)strspn(c, "-+ #0");
    int digits = (int)strspn(c + flags, ".0123456789");
    const char *type = c + flags + digits;
    if (!*type || !strchr("srdifFeEgGxXo", *type) || memchr(c, '#', flags))
        return NULL;
    bool is_left = memchr(c, '-', flags);
    if (strchr("sr", *type)) {
        text_format(template, "{!%c:%s%.*s}", *type,
                    !digits   ? ""
                    : is_left ? "<"
                              : ">",
                    digits, c + flags);
        return type;
    }
    const char *sign = memchr(c, '+', flags) ? "+" : memchr(c, ' ', flags) ? " " : "";
    text_format(template, "{:%s%s%s%.*s%c}", is_left ? "<" : "", sign,
                !is_left && memchr(c, '0', flags) ? "0" : "", digits, c + flags,
                *type == 'i' ? 'd' : *type);
    return type;
}

Syntax *percent_format(Parser *parser, const Syntax *format, Syntax *values) {
    Arena *arena = parser->arena;
    Text template = {.arena = arena};
    Syntax *count = syntax_like(arena, format, SYNTAX_INT, NULL);
    for (const char *c = format->text; *c; c++) {
        bool starts_field = *c == '%' && c[1];
        c += starts_field;
        if (!starts_field || *c == '%') {
            append_to_template(&template, c, 1);
            continue;
        }
        c = percent_field(&template, c);
        if (!c || format->integer)
            return syntax_named(parser, SYNTAX_UNSUPPORTED, format->offset, "this % format");
        count->integer++;
    }
    Syntax *syntax = syntax_named(parser, SYNTAX_FORMAT, format->offset, text_string(&template));
    Syntax *checked = syntax_with(
        arena, syntax, SYNTAX_CALL, NULL,
        CHILDREN(syntax_like(arena, syntax, SYNTAX_NAME, "<_format_arguments>"), values, count));
    return syntax_add(parser, syntax,
                      syntax_with(arena, syntax, SYNTAX_STARRED, NULL, CHILDREN(checked)));
}
