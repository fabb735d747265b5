/* What the readers of text files share: clean text, errors at a span, and string escapes. */
#pragma once

#include "ir/debug.h"
#include "support/file.h"

/* A copy of the text without a BOM and with \n line ends. Fails if it is not text. */
const Source *source_create(Arena *arena, const char *path, Bytes text);

_Noreturn void fail_in_source(ErrorKind kind, const Source *source, size_t offset, size_t length,
                              const char *format, ...) PRINTF_LIKE(5);

void append_code_point(Text *text, uint32_t code);
/* Appends what the Python escape at `backslash` stands for, and returns the text after it. A
 * numeric escape is a byte if `as_bytes`, and otherwise a code point. */
const char *append_escape(Text *text, const char *backslash, bool as_bytes);

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* Any byte of a non-ASCII character counts as a letter. */
static inline bool is_name_character(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c) ||
           (unsigned char)c >= 0x80;
}

/* The value of a digit in any base up to 16, or 16 for any other character. */
int digit_value(char c);
bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);
/* Whether `word` is one of the space-separated `words`. */
bool is_one_of(const char *word, const char *words);
