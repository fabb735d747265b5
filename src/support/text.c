#include "support/text.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool starts_with(const char *text, const char *prefix) {
    return !strncmp(text, prefix, strlen(prefix));
}

bool ends_with(const char *text, const char *suffix) {
    return strlen(text) >= strlen(suffix) && !strcmp(text + strlen(text) - strlen(suffix), suffix);
}

bool is_numbered(const char *name, const char *prefix) {
    if (!starts_with(name, prefix))
        return false;
    const char *number = name + strlen(prefix);
    return *number && !number[strspn(number, "0123456789")];
}

int64_t take_character(const char **cursor) {
    const uint8_t *text = (const uint8_t *)*cursor;
    size_t length = 1;
    while (length < 4 && (text[length] & 0xc0) == 0x80)
        length++;
    int64_t code = length == 1 ? *text : *text & 0x7f >> length;
    for (size_t i = 1; i < length; i++)
        code = code << 6 | (text[i] & 0x3f);
    *cursor += length;
    return code;
}

bool is_one_of(const char *word, const char *words) {
    size_t length = strlen(word);
    while (*words) {
        size_t next = strcspn(words, " ");
        if (next == length && !memcmp(word, words, length))
            return true;
        words += next + (words[next] == ' ');
    }
    return false;
}

static char *extend(Text *text, size_t size) {
    if (text->length + size >= text->capacity) {
        size_t capacity = 2 * (text->length + size) + 32;
        char *data = arena_allocate(text->arena, capacity, 1);
        if (text->length)
            memcpy(data, text->data, text->length);
        text->data = data;
        text->capacity = capacity;
    }
    text->length += size;
    text->data[text->length] = 0;
    return text->data + text->length - size;
}

void text_append_bytes(Text *text, const void *data, size_t size) {
    if (size)
        memcpy(extend(text, size), data, size);
}

void text_append(Text *text, const char *string) {
    text_append_bytes(text, string, strlen(string));
}

void text_format(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0)
        fail_out_of_memory();
    char *end = extend(text, length);
    va_start(arguments, format);
    vsnprintf(end, (size_t)length + 1, format, arguments);
    va_end(arguments);
}

void text_append_quoted(Text *text, const char *string) {
    static const char escaped[] = "\"\\\n\r\t";
    static const char letters[] = "\"\\nrt";
    text_append(text, "\"");
    for (const char *c = string; *c; c++) {
        const char *found = strchr(escaped, *c);
        if (found)
            text_format(text, "\\%c", letters[found - escaped]);
        else if ((unsigned char)*c < ' ' || *c == 0x7f)
            text_format(text, "\\%03o", *c);
        else
            text_append_bytes(text, c, 1);
    }
    text_append(text, "\"");
}

/* glibc answers this with a static object, so it cannot fail and needs no freeing. */
static locale_t c_locale(void) {
    return newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

double parse_real(const char *text, char **end) {
    return strtod_l(text, end, c_locale());
}

static void format_real(char *buffer, size_t size, const char *format, double value) {
    locale_t previous = uselocale(c_locale());
    snprintf(buffer, size, format, value);
    uselocale(previous);
}

void text_append_real_as(Text *text, const char *format, double value) {
    char buffer[1024];
    format_real(buffer, sizeof buffer, format, value);
    text_append(text, buffer);
}

void text_append_real(Text *text, double value) {
    if (!isfinite(value)) {
        text_append(text, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
        return;
    }
    char format[16];
    char digits[32];
    int decimals = -1;
    do {
        snprintf(format, sizeof format, "%%.%de", ++decimals);
        format_real(digits, sizeof digits, format, value);
    } while (parse_real(digits, NULL) != value);
    int exponent = (int)strtol(strchr(digits, 'e') + 1, NULL, 10);
    if (exponent < -4 || exponent >= 16) {
        text_append(text, digits);
        return;
    }
    snprintf(format, sizeof format, "%%.%df", decimals > exponent ? decimals - exponent : 1);
    text_append_real_as(text, format, value);
}

const char *text_string(const Text *text) {
    return text->data ? text->data : "";
}
