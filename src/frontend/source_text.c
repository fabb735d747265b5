#include "frontend/source_text.h"

#include <string.h>

const Source *source_create(Arena *arena, const char *path, Bytes text) {
    if (text.size >= UINT32_MAX)
        fail_in_file(ERROR_LIMIT, path, "the text is larger than 4 GiB");
    if (text.size >= 2 && (!memcmp(text.data, "\xff\xfe", 2) || !memcmp(text.data, "\xfe\xff", 2)))
        fail_in_file(ERROR_INVALID, path, "this text is UTF-16; save it as UTF-8");
    if (text.size && memchr(text.data, 0, text.size))
        fail_in_file(ERROR_INVALID, path, "this is not UTF-8 text: it holds a zero byte");
    char *clean = NEW_ARRAY(arena, char, text.size + 1);
    size_t length = 0;
    bool has_mark = text.size >= 3 && !memcmp(text.data, "\xef\xbb\xbf", 3);
    for (size_t i = has_mark ? 3 : 0; i < text.size; i++) {
        if (text.data[i] != '\r')
            clean[length++] = (char)text.data[i];
        else if (i + 1 == text.size || text.data[i + 1] != '\n')
            clean[length++] = '\n';
    }
    Source *source = NEW(arena, Source);
    *source = (Source){.path = arena_string(arena, path), .text = clean};
    return source;
}

void fail_in_source(ErrorKind kind, const Source *source, size_t offset, size_t length,
                    const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    Error *error = error_create_v(kind, false, format, arguments);
    va_end(arguments);
    DebugInfo debug = {.source = source, .offset = offset, .length = length};
    fail_with(debug_locate(error, &debug));
}

size_t name_length(const char *text) {
    size_t length = 0;
    while (is_name_character(text[length]))
        length++;
    return length;
}

int digit_value(char c) {
    if (is_digit(c))
        return c - '0';
    int lower = c | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : 16;
}

void append_code_point(Text *text, uint32_t code) {
    int continuations = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    uint8_t bytes[4] = {leads[continuations] | code >> 6 * continuations};
    for (int i = 1; i <= continuations; i++)
        bytes[i] = 0x80 | (code >> 6 * (continuations - i) & 0x3f);
    text_append_bytes(text, bytes, continuations + 1);
}

const char *append_escape(Text *text, const char *backslash, bool as_bytes) {
    static const char letters[] = "\\'\"abfnrtv";
    static const char meanings[] = "\\'\"\a\b\f\n\r\t\v";
    char letter = backslash[1];
    const char *found = letter ? strchr(letters, letter) : NULL;
    if (found)
        text_append_bytes(text, &meanings[found - letters], 1);
    if (found || letter == '\n')
        return backslash + 2;

    int base = is_digit(letter) ? 8 : 16;
    int most = base == 8 ? 3 : letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    const char *digits = backslash + (base == 8 ? 1 : 2);
    uint32_t code = 0;
    int count = 0;
    for (; count < most && digit_value(digits[count]) < base; count++)
        code = code * base + digit_value(digits[count]);
    /* Strings end at a zero, so that escape stays as it was written, like an unknown one. */
    if (!code || code > 0x10ffff) {
        text_append(text, "\\");
        return backslash + 1;
    }
    if (as_bytes && code <= UINT8_MAX)
        text_append_bytes(text, &(uint8_t){code}, 1);
    else
        append_code_point(text, code);
    return digits + count;
}
