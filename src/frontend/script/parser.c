/* The parser's cursor, and the making of nodes. */
#include "frontend/script/parser.h"

#include <string.h>

#include "support/limits.h"

/* A chain such as `a + b + c` is high without being nested. */
enum { MAX_HEIGHT = 5 * MAX_NESTING };

const Token *parser_advance(Parser *parser) {
    const Token *token = parser->token;
    if (token->length)
        parser->consumed_end = token->offset + token->length;
    if (token->kind != TOKEN_END)
        parser->token++;
    return token;
}

bool token_is(const Parser *parser, const Token *token, const char *text) {
    const char *spelling = parser->source->text + token->offset;
    return token->kind == TOKEN_RESERVED && spelling[0] == text[0] &&
           !strncmp(spelling, text, token->length) && !text[token->length];
}

bool parser_sees(const Parser *parser, const char *text) {
    return token_is(parser, parser->token, text);
}

bool parser_accept(Parser *parser, const char *text) {
    return parser_sees(parser, text) && parser_advance(parser);
}

void parser_fail_expected(const Parser *parser, const char *what) {
    static const char *const invisible[] = {
        [TOKEN_END] = "the end of the text",
        [TOKEN_NEWLINE] = "the end of the line",
        [TOKEN_INDENT] = "an indented line",
        [TOKEN_DEDENT] = "the end of the block",
    };
    enum { LONGEST_QUOTE = 40 };
    const Token *token = parser->token;
    int length = token->length < LONGEST_QUOTE ? (int)token->length : LONGEST_QUOTE;
    const char *found =
        token->kind < TOKEN_NAME
            ? invisible[token->kind]
            : arena_format(parser->arena, "'%.*s'", length, parser->source->text + token->offset);
    fail_in_source(ERROR_INVALID, parser->source, token->offset, token->length,
                   "expected %s, but found %s", what, found);
}

void parser_expect(Parser *parser, const char *text) {
    if (!parser_accept(parser, text))
        parser_fail_expected(parser, arena_format(parser->arena, "'%s'", text));
}

const char *parser_expect_name(Parser *parser) {
    if (parser->token->kind != TOKEN_NAME)
        parser_fail_expected(parser, "a name");
    const Token *token = parser_advance(parser);
    return normalized_identifier(
        parser, token,
        arena_substring(parser->arena, parser->source->text + token->offset, token->length));
}

void parser_descend(Parser *parser) {
    if (++parser->depth > MAX_NESTING)
        fail_in_source(ERROR_LIMIT, parser->source, parser->token->offset, parser->token->length,
                       "this is nested more than %d deep", MAX_NESTING);
}

static void extend(const Parser *parser, Syntax *syntax) {
    if (parser->consumed_end > syntax->offset)
        syntax->length = parser->consumed_end - syntax->offset;
}

const Syntax *keyword_argument(const Syntax *call, const char *name) {
    for (size_t i = 1; call && call->kind == SYNTAX_CALL && i < call->children.count; i++)
        if (child(call, i)->kind == SYNTAX_KEYWORD && !strcmp(child(call, i)->text, name))
            return child(child(call, i), 0);
    return NULL;
}

Syntax *syntax_like(Arena *arena, const Syntax *place, SyntaxKind kind, const char *text) {
    Syntax *syntax = NEW(arena, Syntax);
    *syntax =
        (Syntax){.kind = kind, .offset = place->offset, .length = place->length, .text = text};
    return syntax;
}

Syntax *syntax_with(Arena *arena, const Syntax *place, SyntaxKind kind, const char *text,
                    Syntax *const *children, size_t count) {
    Syntax *syntax = syntax_like(arena, place, kind, text);
    for (size_t i = 0; i < count; i++) {
        PUSH(arena, syntax->children, children[i]);
        if (children[i] && children[i]->height >= syntax->height)
            syntax->height = children[i]->height + 1;
    }
    return syntax;
}

Syntax *syntax_named(Parser *parser, SyntaxKind kind, uint32_t start, const char *text) {
    Syntax *syntax = syntax_like(parser->arena, &(Syntax){.offset = start}, kind, text);
    extend(parser, syntax);
    return syntax;
}

Syntax *syntax_create(Parser *parser, SyntaxKind kind, uint32_t start) {
    return syntax_named(parser, kind, start, NULL);
}

Syntax *syntax_add(Parser *parser, Syntax *parent, Syntax *item) {
    PUSH(parser->arena, parent->children, item);
    extend(parser, parent);
    if (item && item->height >= parent->height)
        parent->height = item->height + 1;
    if (parent->height > MAX_HEIGHT)
        fail_in_source(ERROR_LIMIT, parser->source, parent->offset, 1,
                       "this chains more than %d operations", MAX_HEIGHT);
    return parent;
}

Syntax *syntax_wrap(Parser *parser, SyntaxKind kind, uint32_t start, Syntax *item) {
    return syntax_add(parser, syntax_create(parser, kind, start), item);
}

Syntax *syntax_pair(Parser *parser, SyntaxKind kind, uint32_t start, Syntax *first,
                    Syntax *second) {
    return syntax_add(parser, syntax_wrap(parser, kind, start, first), second);
}

Syntax *parse_inner_fragment(const Parser *parser, size_t start, size_t end) {
    Parser inner = *parser;
    inner.token = tokenize(parser->arena, parser->source, start, end, true);
    inner.consumed_end = start;
    Syntax *expression = parse_expressions(&inner);
    if (inner.token->kind != TOKEN_END)
        parser_fail_expected(&inner, "the end of the expression");
    return expression;
}

Syntax *parse_fragment(Arena *arena, const Source *source, size_t start, size_t end) {
    return parse_inner_fragment(&(Parser){.arena = arena, .source = source}, start, end);
}
