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

/* The length of the name that the text starts with. */
size_t name_length(const char *text);
/* The value of a digit in any base up to 16, or 16 for any other character. */
int digit_value(char c);
