/* Tests on strings, a growing string in an arena, and numbers as text in any locale. */
#pragma once

#include <stdint.h>

#include "support/arena.h"

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* Any byte of a non-ASCII character counts as a letter. */
static inline bool is_name_character(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c) ||
           (unsigned char)c >= 0x80;
}

bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);
/* Whether the name is the prefix and then a number, as those that exporters make up are. */
bool is_numbered(const char *name, const char *prefix);
/* Decodes one character of UTF-8, and moves past it. */
int64_t take_character(const char **cursor);
/* Whether `word` is one of the space-separated `words`. */
bool is_one_of(const char *word, const char *words);

/* Start with `Text text = {.arena = arena}`. */
typedef struct {
    Arena *arena;
    char *data;
    size_t length;
    size_t capacity;
} Text;

void text_append(Text *text, const char *string);
void text_append_bytes(Text *text, const void *data, size_t size);
/* Not for floats, which would follow the locale. */
void text_format(Text *text, const char *format, ...) PRINTF_LIKE(2);
/* In double quotes, with backslash escapes for quotes, backslashes and control characters. */
void text_append_quoted(Text *text, const char *string);
/* As Python's repr: the shortest digits that read back the same. */
void text_append_real(Text *text, double value);
/* As printf, for a format with one conversion of a double. */
void text_append_real_as(Text *text, const char *format, double value);
/* Terminated, and never NULL. */
const char *text_string(const Text *text);

/* strtod in the C locale. */
double parse_real(const char *text, char **end);
