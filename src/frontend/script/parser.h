/* What the parts of the recursive-descent parser share. Functions are named after grammar rules. */
#pragma once

#include "frontend/script/syntax.h"
#include "frontend/source_text.h"

typedef enum {
    TOKEN_END,
    TOKEN_NEWLINE,
    TOKEN_INDENT,
    TOKEN_DEDENT,
    TOKEN_NAME,
    TOKEN_RESERVED, /* a keyword or an operator */
    TOKEN_NUMBER,
    TOKEN_STRING, /* with its prefix and quotes */
} TokenKind;

typedef struct {
    TokenKind kind;
    uint32_t offset;
    uint32_t length;
} Token;

/* The tokens of a span of the source, up to a TOKEN_END. A `fragment` is read as if it stood in
 * brackets. */
const Token *tokenize(Arena *arena, const Source *source, size_t start, size_t end, bool fragment);

typedef struct {
    Arena *arena;
    const Source *source;
    const Token *token;    /* the next one */
    uint32_t consumed_end; /* where the last token with text ended */
    int depth;
    /* Whether a name has had a combining accent, and whether one has had a letter with its own. */
    bool has_accent, has_accented;
} Parser;

const Token *parser_advance(Parser *parser);
/* These take a keyword or an operator. */
bool token_is(const Parser *parser, const Token *token, const char *text);
bool parser_sees(const Parser *parser, const char *text);
bool parser_accept(Parser *parser, const char *text);
void parser_expect(Parser *parser, const char *text);
const char *parser_expect_name(Parser *parser);
const char *normalized_identifier(Parser *parser, const Token *token, const char *spelling);
_Noreturn void parser_fail_expected(const Parser *parser, const char *what);
/* Counts one more level of recursion. The caller decrements `depth` afterwards. */
void parser_descend(Parser *parser);

/* A node that spans from `start` to the last token read. Adding a child extends it likewise. */
Syntax *syntax_create(Parser *parser, SyntaxKind kind, uint32_t start);
Syntax *syntax_named(Parser *parser, SyntaxKind kind, uint32_t start, const char *text);
Syntax *syntax_add(Parser *parser, Syntax *parent, Syntax *item);
Syntax *syntax_wrap(Parser *parser, SyntaxKind kind, uint32_t start, Syntax *item);
Syntax *syntax_pair(Parser *parser, SyntaxKind kind, uint32_t start, Syntax *first, Syntax *second);

Syntax *parse_expression(Parser *parser);
Syntax *parse_named_expression(Parser *parser);
/* One expression, or a tuple without brackets. */
Syntax *parse_expressions(Parser *parser);
Syntax *parse_targets(Parser *parser);
/* Adds the arguments up to the closing bracket, which it reads. */
Syntax *parse_arguments(Parser *parser, Syntax *call);
Syntax *parse_parameters(Parser *parser, const char *closer);
/* The name in aten of the operator of an augmented assignment, which it reads; or NULL. */
const char *parse_augmented_operator(Parser *parser);
/* An expression in another span, such as a field of an f-string. */
Syntax *parse_inner_fragment(const Parser *parser, size_t start, size_t end);

Syntax *parse_number(Parser *parser);
Syntax *parse_strings(Parser *parser);
/* Turns `"%d" % values` into a FORMAT. */
Syntax *percent_format(Parser *parser, const Syntax *format, Syntax *values);
