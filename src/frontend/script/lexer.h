/* Python's tokens. Indentation becomes INDENT and DEDENT, and line ends in brackets vanish. */
#pragma once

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
