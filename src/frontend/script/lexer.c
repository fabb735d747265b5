/* Python's tokens. Indentation becomes INDENT and DEDENT, and line ends in brackets vanish. */
#include "frontend/script/parser.h"

#include <string.h>

#include "support/memory.h"
#include "support/vector.h"

enum { TAB_WIDTH = 8 };

typedef struct {
    Arena *arena;
    const Source *source;
    size_t position;
    size_t end;
    VECTOR(Token) tokens;
    VECTOR(size_t) indents;
    VECTOR(size_t) brackets; /* the offsets of those that are open */
} Lexer;

static const char keywords[] = "if in for def return else elif and or not is None True False as "
                               "assert async await break class continue del except finally from "
                               "global import lambda nonlocal pass raise try while with yield";

/* Longer ones come first. */
static const char *const long_operators[] = {
    "**=", "//=", ">>=", "<<=", "...", "**", "//", ">>", "<<", "<=", ">=", "==",
    "!=",  "->",  "+=",  "-=",  "*=",  "/=", "%=", "@=", "&=", "|=", "^=", ":=",
};

static char peek(const Lexer *lexer, size_t ahead) {
    size_t position = lexer->position + ahead;
    return position < lexer->end ? lexer->source->text[position] : 0;
}

static void add_token(Lexer *lexer, TokenKind kind, size_t start) {
    enum { MAX_TOKENS = 3000000 };
    if (lexer->tokens.count == MAX_TOKENS)
        fail_in_source(ERROR_LIMIT, lexer->source, start, 1, "the script has more than %d tokens",
                       MAX_TOKENS);
    PUSH(lexer->arena, lexer->tokens, (Token){kind, start, lexer->position - start});
}

_Noreturn static void fail_here(const Lexer *lexer, size_t offset, const char *message) {
    fail_in_source(ERROR_INVALID, lexer->source, offset, 1, "%s", message);
}

static void indentation(Lexer *lexer) {
    size_t width = 0;
    for (char c; (c = peek(lexer, 0)) == ' ' || c == '\t' || c == '\f'; lexer->position++)
        width = c == ' ' ? width + 1 : c == '\t' ? (width / TAB_WIDTH + 1) * TAB_WIDTH : 0;
    if (!peek(lexer, 0) || peek(lexer, 0) == '\n' || peek(lexer, 0) == '#')
        return;
    /* The first line sets the margin, so a script may be indented as a whole. */
    if (!lexer->indents.count || width > lexer->indents.items[lexer->indents.count - 1]) {
        if (lexer->indents.count)
            add_token(lexer, TOKEN_INDENT, lexer->position);
        PUSH(lexer->arena, lexer->indents, width);
    }
    while (lexer->indents.count > 1 && width < lexer->indents.items[lexer->indents.count - 1]) {
        lexer->indents.count--;
        add_token(lexer, TOKEN_DEDENT, lexer->position);
    }
    if (width != lexer->indents.items[lexer->indents.count - 1])
        fail_here(lexer, lexer->position, "this indentation matches no enclosing block");
}

static void end_line(Lexer *lexer) {
    if (lexer->tokens.count && lexer->tokens.items[lexer->tokens.count - 1].kind >= TOKEN_NAME)
        add_token(lexer, TOKEN_NEWLINE, lexer->position);
}

static void string(Lexer *lexer, size_t start) {
    char quote = peek(lexer, 0);
    bool is_long = peek(lexer, 1) == quote && peek(lexer, 2) == quote;
    size_t quotes = is_long ? 3 : 1;
    lexer->position += quotes;
    while (peek(lexer, 0) != quote ||
           (is_long && (peek(lexer, 1) != quote || peek(lexer, 2) != quote))) {
        char c = peek(lexer, 0);
        if (!c || (c == '\n' && !is_long))
            fail_here(lexer, start, "this string is never closed");
        lexer->position += c == '\\' ? 2 : 1;
    }
    lexer->position += quotes;
    add_token(lexer, TOKEN_STRING, start);
}

static void word(Lexer *lexer) {
    size_t start = lexer->position;
    while (is_name_character(peek(lexer, 0)))
        lexer->position++;
    size_t length = lexer->position - start;
    char text[sizeof "continue"] = "";
    if (length < sizeof text)
        memcpy(text, lexer->source->text + start, length);
    bool is_prefix = length <= 2 && strspn(text, "rRfFbBuU") == length;
    if (is_prefix && (peek(lexer, 0) == '"' || peek(lexer, 0) == '\''))
        string(lexer, start);
    else
        add_token(lexer, is_one_of(text, keywords) ? TOKEN_RESERVED : TOKEN_NAME, start);
}

static void number(Lexer *lexer) {
    size_t start = lexer->position;
    bool is_hexadecimal = (peek(lexer, 1) | 0x20) == 'x';
    for (char c; is_name_character(c = peek(lexer, 0)) || c == '.'; lexer->position++) {
        bool is_exponent = (c | 0x20) == 'e' && !is_hexadecimal;
        if (is_exponent && (peek(lexer, 1) == '-' || peek(lexer, 1) == '+'))
            lexer->position++;
    }
    add_token(lexer, TOKEN_NUMBER, start);
}

static void punctuation(Lexer *lexer) {
    size_t start = lexer->position;
    char c = peek(lexer, 0);
    if (!strchr("()[]{},:;.=+-*/%@&|^~<>!", c))
        fail_here(lexer, start, "this character cannot stand here");
    if (strchr("([{", c))
        PUSH(lexer->arena, lexer->brackets, start);
    else if (strchr(")]}", c) && lexer->brackets.count)
        lexer->brackets.count--;
    size_t length = 1;
    for (size_t i = 0; i < COUNT_OF(long_operators) && length == 1; i++) {
        const char *candidate = long_operators[i];
        if (candidate[0] == c && start + strlen(candidate) <= lexer->end &&
            starts_with(lexer->source->text + start, candidate))
            length = strlen(candidate);
    }
    lexer->position += length;
    add_token(lexer, TOKEN_RESERVED, start);
}

static void token(Lexer *lexer, bool fragment) {
    char c = peek(lexer, 0);
    if (c == '\n' && !fragment && !lexer->brackets.count) {
        end_line(lexer);
        lexer->position++;
        indentation(lexer);
    } else if (strchr(" \t\f\n", c)) {
        lexer->position++;
    } else if (c == '\\' && peek(lexer, 1) == '\n') {
        lexer->position += 2;
    } else if (c == '#') {
        while (peek(lexer, 0) && peek(lexer, 0) != '\n')
            lexer->position++;
    } else if (c == '"' || c == '\'') {
        string(lexer, lexer->position);
    } else if (is_digit(c) || (c == '.' && is_digit(peek(lexer, 1)))) {
        number(lexer);
    } else if (is_name_character(c)) {
        word(lexer);
    } else {
        punctuation(lexer);
    }
}

const Token *tokenize(Arena *arena, const Source *source, size_t start, size_t end, bool fragment) {
    Lexer lexer = {.arena = arena, .source = source, .position = start, .end = end};
    if (!fragment)
        indentation(&lexer);
    while (peek(&lexer, 0))
        token(&lexer, fragment);
    if (lexer.brackets.count)
        fail_here(&lexer, lexer.brackets.items[lexer.brackets.count - 1],
                  "this bracket is never closed");
    if (!fragment)
        end_line(&lexer);
    for (size_t i = 1; i < lexer.indents.count; i++)
        add_token(&lexer, TOKEN_DEDENT, lexer.position);
    add_token(&lexer, TOKEN_END, lexer.position);
    return lexer.tokens.items;
}
