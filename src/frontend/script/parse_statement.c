/* Statements. Those that the language lacks fail only if they are compiled, but keep what is needed
 * to tell what they might change.
 */
#include <string.h>

#include "frontend/script/parser.h"

static void statement(Parser *parser, Syntax *into);
static void simple_statements(Parser *parser, Syntax *into);

static bool accept_kind(Parser *parser, TokenKind kind) {
    return parser->token->kind == kind && parser_advance(parser);
}

static bool sees_statement_end(const Parser *parser) {
    return parser->token->kind == TOKEN_NEWLINE || parser_sees(parser, ";");
}

static Syntax *suite(Parser *parser) {
    parser_expect(parser, ":");
    Syntax *body = syntax_create(parser, SYNTAX_SUITE, parser->token->offset);
    if (!accept_kind(parser, TOKEN_NEWLINE)) {
        simple_statements(parser, body);
        return body;
    }
    if (!accept_kind(parser, TOKEN_INDENT))
        parser_fail_expected(parser, "an indented block");
    parser_descend(parser);
    while (!accept_kind(parser, TOKEN_DEDENT))
        statement(parser, body);
    parser->depth--;
    return body;
}

/* Adds a child without widening the span, so that errors point at a statement's first line. */
static Syntax *add_body(Parser *parser, Syntax *header, Syntax *body) {
    uint32_t length = header->length;
    syntax_add(parser, header, body)->length = length;
    return header;
}

static const char *dotted_name(Parser *parser) {
    Text path = {.arena = parser->arena};
    while (parser_accept(parser, ".") || parser_accept(parser, "..."))
        text_append(&path, ".");
    if (path.length && parser_sees(parser, "import"))
        return text_string(&path);
    text_append(&path, parser_expect_name(parser));
    while (parser_accept(parser, "."))
        text_format(&path, ".%s", parser_expect_name(parser));
    return text_string(&path);
}

static void add_import(Parser *parser, Syntax *into, uint32_t start, const char *name,
                       const char *path) {
    Syntax *import = syntax_named(parser, SYNTAX_IMPORT, start, name);
    syntax_add(parser, import, syntax_named(parser, SYNTAX_STRING, start, path));
    syntax_add(parser, into, import);
}

static void import_modules(Parser *parser, Syntax *into, uint32_t start) {
    do {
        const char *path = dotted_name(parser);
        const char *root = arena_substring(parser->arena, path, strcspn(path, "."));
        if (parser_accept(parser, "as"))
            add_import(parser, into, start, parser_expect_name(parser), path);
        else
            add_import(parser, into, start, root, root);
    } while (parser_accept(parser, ","));
}

static void import_names(Parser *parser, Syntax *into, uint32_t start) {
    const char *module = dotted_name(parser);
    parser_expect(parser, "import");
    if (parser_accept(parser, "*")) {
        add_import(parser, into, start, "*", module);
        return;
    }
    bool has_brackets = parser_accept(parser, "(");
    do {
        const char *name = parser_expect_name(parser);
        const char *path = arena_format(parser->arena, "%s.%s", module, name);
        add_import(parser, into, start,
                   parser_accept(parser, "as") ? parser_expect_name(parser) : name, path);
    } while (parser_accept(parser, ",") && !parser_sees(parser, ")"));
    if (has_brackets)
        parser_expect(parser, ")");
}

static Syntax *assignment_or_expression(Parser *parser, uint32_t start) {
    Syntax *first = parse_expressions(parser);
    const char *augmented = parse_augmented_operator(parser);
    if (augmented) {
        Syntax *syntax =
            syntax_pair(parser, SYNTAX_AUGMENT, start, parse_expressions(parser), first);
        syntax->text = augmented;
        return syntax;
    }
    if (parser_accept(parser, ":")) {
        Syntax *annotation = parse_expression(parser);
        Syntax *value = parser_accept(parser, "=") ? parse_expressions(parser) : NULL;
        return syntax_add(parser, syntax_pair(parser, SYNTAX_DECLARE, start, value, first),
                          annotation);
    }
    if (!parser_sees(parser, "="))
        return first;
    Syntax *syntax = syntax_pair(parser, SYNTAX_ASSIGN, start, NULL, first);
    while (parser_accept(parser, "="))
        syntax_add(parser, syntax, parse_expressions(parser));
    syntax->children.items[0] = syntax->children.items[--syntax->children.count];
    return syntax;
}

static Syntax *simple_statement(Parser *parser, uint32_t start) {
    if (parser_accept(parser, "pass"))
        return syntax_create(parser, SYNTAX_PASS, start);
    if (parser_accept(parser, "break"))
        return syntax_create(parser, SYNTAX_BREAK, start);
    if (parser_accept(parser, "continue"))
        return syntax_create(parser, SYNTAX_CONTINUE, start);
    if (parser_accept(parser, "del"))
        return syntax_wrap(parser, SYNTAX_DELETE, start, parse_targets(parser));
    if (parser_accept(parser, "return"))
        return syntax_wrap(parser, SYNTAX_RETURN, start,
                           sees_statement_end(parser) ? NULL : parse_expressions(parser));
    if (parser_accept(parser, "raise")) {
        Syntax *exception = sees_statement_end(parser) ? NULL : parse_expression(parser);
        if (parser_accept(parser, "from"))
            parse_expression(parser);
        return syntax_wrap(parser, SYNTAX_RAISE, start, exception);
    }
    if (parser_accept(parser, "assert")) {
        Syntax *syntax = syntax_wrap(parser, SYNTAX_ASSERT, start, parse_expression(parser));
        return add_body(parser, syntax,
                        parser_accept(parser, ",") ? parse_expression(parser) : NULL);
    }
    if (parser_accept(parser, "global"))
        return syntax_wrap(parser, SYNTAX_GLOBAL, start, parse_targets(parser));
    if (parser_accept(parser, "nonlocal"))
        return syntax_wrap(parser, SYNTAX_NONLOCAL, start, parse_targets(parser));
    return assignment_or_expression(parser, start);
}

static void simple_statements(Parser *parser, Syntax *into) {
    do {
        uint32_t start = parser->token->offset;
        if (parser_accept(parser, "import"))
            import_modules(parser, into, start);
        else if (parser_accept(parser, "from"))
            import_names(parser, into, start);
        else
            syntax_add(parser, into, simple_statement(parser, start));
    } while (parser_accept(parser, ";") && parser->token->kind != TOKEN_NEWLINE);
    if (!accept_kind(parser, TOKEN_NEWLINE))
        parser_fail_expected(parser, "the end of the line");
}

static Syntax *if_statement(Parser *parser, uint32_t start) {
    Syntax *syntax = syntax_wrap(parser, SYNTAX_IF, start, parse_named_expression(parser));
    add_body(parser, syntax, suite(parser));
    if (parser_accept(parser, "else"))
        return add_body(parser, syntax, suite(parser));
    uint32_t next = parser->token->offset;
    Syntax *otherwise = syntax_create(parser, SYNTAX_SUITE, next);
    if (parser_accept(parser, "elif")) {
        parser_descend(parser);
        syntax_add(parser, otherwise, if_statement(parser, next));
        parser->depth--;
    }
    return add_body(parser, syntax, otherwise);
}

static Syntax *loop_body(Parser *parser, Syntax *loop) {
    add_body(parser, loop, suite(parser));
    return add_body(parser, loop, parser_accept(parser, "else") ? suite(parser) : NULL);
}

static Syntax *while_statement(Parser *parser, uint32_t start) {
    Syntax *condition = parse_named_expression(parser);
    return loop_body(parser, syntax_pair(parser, SYNTAX_WHILE, start, condition, NULL));
}

static Syntax *for_statement(Parser *parser, uint32_t start) {
    Syntax *targets = parse_targets(parser);
    parser_expect(parser, "in");
    return loop_body(parser,
                     syntax_pair(parser, SYNTAX_FOR, start, parse_expressions(parser), targets));
}

static Syntax *with_statement(Parser *parser, uint32_t start) {
    Syntax *syntax = syntax_wrap(parser, SYNTAX_WITH, start, parse_expression(parser));
    syntax_add(parser, syntax, parser_accept(parser, "as") ? parse_expression(parser) : NULL);
    if (!parser_accept(parser, ","))
        return add_body(parser, syntax, suite(parser));
    parser_descend(parser);
    Syntax *inner = with_statement(parser, parser->token->offset);
    parser->depth--;
    return add_body(parser, syntax, syntax_wrap(parser, SYNTAX_SUITE, start, inner));
}

/* Applies a `# type: (A, B) -> C` between the signature, which ends at `from`, and the body. */
static void type_comment(Parser *parser, Syntax *definition, uint32_t from) {
    static const char marker[] = "# type: (";
    const char *text = parser->source->text;
    const char *comment = text + from + strspn(text + from, ": \t\n");
    if (!starts_with(comment, marker))
        return;
    const char *end = comment + strcspn(comment, "\n");
    const char *arrow = memmem(comment, end - comment, "->", 2);
    if (!arrow)
        return;
    definition->children.items[DEF_RESULT] =
        parse_inner_fragment(parser, arrow + 2 - text, end - text);
    Syntax *types = parse_inner_fragment(parser, comment + strlen(marker) - 1 - text, arrow - text);
    if (types->kind != SYNTAX_TUPLE)
        types = syntax_wrap(parser, SYNTAX_TUPLE, types->offset, types);
    /* A method's comment leaves `self` out, so the lists are aligned at their ends. */
    const Syntax *parameters = child(definition, DEF_PARAMETERS);
    size_t remaining = parameters->children.count;
    for (size_t i = types->children.count; i && remaining; i--)
        child(parameters, --remaining)->children.items[0] = child(types, i - 1);
}

static Syntax *function_definition(Parser *parser, uint32_t start) {
    Syntax *syntax = syntax_named(parser, SYNTAX_DEF, start, parser_expect_name(parser));
    parser_expect(parser, "(");
    add_body(parser, syntax, parse_parameters(parser, ")"));
    add_body(parser, syntax, parser_accept(parser, "->") ? parse_expression(parser) : NULL);
    type_comment(parser, syntax, parser->consumed_end);
    Syntax *last = syntax_create(parser, SYNTAX_RETURN, start);
    return add_body(parser, syntax, syntax_add(parser, suite(parser), last));
}

static Syntax *class_definition(Parser *parser, uint32_t start) {
    Syntax *syntax = syntax_named(parser, SYNTAX_CLASS, start, parser_expect_name(parser));
    Syntax *bases = syntax_create(parser, SYNTAX_TUPLE, start);
    add_body(parser, syntax, parser_accept(parser, "(") ? parse_arguments(parser, bases) : bases);
    add_body(parser, syntax, NULL);
    return add_body(parser, syntax, suite(parser));
}

/* Any name in code that is not parsed may be assigned, and what it holds may be changed. */
static void skip_token(Parser *parser, Syntax *into) {
    uint32_t start = parser->token->offset;
    if (parser->token->kind != TOKEN_NAME) {
        parser_advance(parser);
        return;
    }
    bool is_attribute = token_is(parser, parser->token - 1, ".");
    Syntax *name = syntax_named(parser, SYNTAX_NAME, start, parser_expect_name(parser));
    if (is_attribute)
        return;
    Syntax *call = syntax_pair(parser, SYNTAX_CALL, start,
                               syntax_named(parser, SYNTAX_NAME, start, "?"), name);
    bool is_read = parser_sees(parser, "(") || parser_sees(parser, ".") || parser_sees(parser, "[");
    bool is_assigned = !is_read && (parser_sees(parser, "=") || parser_sees(parser, ",") ||
                                    parse_augmented_operator(parser));
    add_body(parser, into,
             is_assigned ? syntax_pair(parser, SYNTAX_ASSIGN, start, call, name) : call);
}

static Syntax *unsupported_word(Parser *parser) {
    const Token *word = parser_advance(parser);
    return syntax_named(parser, SYNTAX_UNSUPPORTED, word->offset,
                        arena_format(parser->arena, "'%.*s'", (int)word->length,
                                     parser->source->text + word->offset));
}

/* Skips a line and the block under it. */
static Syntax *skipped_block(Parser *parser) {
    Syntax *syntax = unsupported_word(parser);
    while (parser->token->kind >= TOKEN_NAME)
        skip_token(parser, syntax);
    parser_advance(parser);
    for (int depth = accept_kind(parser, TOKEN_INDENT); depth;) {
        depth += (parser->token->kind == TOKEN_INDENT) - (parser->token->kind == TOKEN_DEDENT);
        skip_token(parser, syntax);
    }
    return syntax;
}

static Syntax *try_statement(Parser *parser) {
    Syntax *syntax = unsupported_word(parser);
    add_body(parser, syntax, suite(parser));
    while (parser_accept(parser, "except") || parser_accept(parser, "else") ||
           parser_accept(parser, "finally")) {
        parser_accept(parser, "*");
        if (!parser_sees(parser, ":"))
            parse_expressions(parser);
        if (parser_accept(parser, "as"))
            parser_expect_name(parser);
        add_body(parser, syntax, suite(parser));
    }
    return syntax;
}

/* `match` is a keyword only at the start of a line that ends in a colon. */
static bool sees_match(const Parser *parser) {
    const Token *token = parser->token;
    if (token->length != strlen("match") ||
        !starts_with(parser->source->text + token->offset, "match"))
        return false;
    while (token[1].kind >= TOKEN_NAME)
        token++;
    return token_is(parser, token, ":");
}

static Syntax *definition(Parser *parser) {
    Syntax *decorators = syntax_create(parser, SYNTAX_TUPLE, parser->token->offset);
    while (parser_accept(parser, "@")) {
        syntax_add(parser, decorators, parse_named_expression(parser));
        if (!accept_kind(parser, TOKEN_NEWLINE))
            parser_fail_expected(parser, "the end of the line");
    }
    uint32_t start = parser->token->offset;
    if (parser_sees(parser, "async"))
        return skipped_block(parser);
    if (parser_accept(parser, "class"))
        return add_body(parser, class_definition(parser, start), decorators);
    parser_expect(parser, "def");
    return add_body(parser, function_definition(parser, start), decorators);
}

static void statement(Parser *parser, Syntax *into) {
    uint32_t start = parser->token->offset;
    if (parser_accept(parser, "if"))
        syntax_add(parser, into, if_statement(parser, start));
    else if (parser_accept(parser, "for"))
        syntax_add(parser, into, for_statement(parser, start));
    else if (parser_accept(parser, "while"))
        syntax_add(parser, into, while_statement(parser, start));
    else if (parser_accept(parser, "with"))
        syntax_add(parser, into, with_statement(parser, start));
    else if (parser_sees(parser, "def") || parser_sees(parser, "class") || parser_sees(parser, "@"))
        syntax_add(parser, into, definition(parser));
    else if (parser_sees(parser, "try"))
        syntax_add(parser, into, try_statement(parser));
    else if (parser_sees(parser, "async") || sees_match(parser))
        syntax_add(parser, into, skipped_block(parser));
    else
        simple_statements(parser, into);
}

Syntax *parse_statements(Arena *arena, const Source *source, size_t start, size_t end) {
    Parser parser = {.arena = arena, .source = source};
    parser.token = tokenize(arena, source, start, end, false);
    Syntax *statements = syntax_create(&parser, SYNTAX_SUITE, start);
    while (parser.token->kind != TOKEN_END)
        statement(&parser, statements);
    return statements;
}
