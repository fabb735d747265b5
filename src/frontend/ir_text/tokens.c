/* Words, numbers and punctuation of IR text, and errors that point at them. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "frontend/ir_text/reader.h"

static bool is_word_character(char c) {
    return is_name_character(c) || c == '.';
}

const char *reader_position(Reader *reader) {
    for (;;) {
        reader->next += strspn(reader->next, " \t\n\f");
        if (*reader->next != '#')
            return reader->next;
        reader->next = strchrnul(reader->next, '\n');
    }
}

static void consume(Reader *reader, const char *end) {
    reader->next = end;
    reader->consumed_end = end;
}

bool reader_sees(Reader *reader, const char *text) {
    const char *here = reader_position(reader);
    size_t length = strlen(text);
    return starts_with(here, text) &&
           !(is_name_character(text[length - 1]) && is_word_character(here[length]));
}

bool reader_accept(Reader *reader, const char *text) {
    if (!reader_sees(reader, text))
        return false;
    consume(reader, reader->next + strlen(text));
    return true;
}

void reader_expect(Reader *reader, const char *text) {
    if (!reader_accept(reader, text))
        reader_fail_expected(reader, arena_format(reader->scratch, "'%s'", text));
}

bool reader_has_item(Reader *reader, size_t index, const char *closer) {
    if (index && !reader_accept(reader, ",")) {
        reader_expect(reader, closer);
        return false;
    }
    return !reader_accept(reader, closer);
}

void reader_fail_expected(Reader *reader, const char *what) {
    const char *here = reader_position(reader);
    const Source *source = reader->unit->source;
    fail_in_source(ERROR_INVALID, source, (*here ? here : reader->consumed_end) - source->text, 1,
                   "expected %s%s", what, *here ? "" : ", but the file ends; is it truncated?");
}

const DebugInfo *reader_debug(const Reader *reader, const char *start) {
    DebugInfo *debug = NEW(reader->unit->arena, DebugInfo);
    *debug = (DebugInfo){.source = reader->unit->source,
                         .offset = start - reader->unit->source->text,
                         .length = reader->consumed_end > start ? reader->consumed_end - start : 1,
                         .function = reader->function_name};
    return debug;
}

void reader_fail(const Reader *reader, const char *start, ErrorKind kind, const char *format, ...) {
    const DebugInfo *debug = reader_debug(reader, start);
    va_list arguments;
    va_start(arguments, format);
    Error *error = error_create_v(kind, false, format, arguments);
    va_end(arguments);
    fail_with(debug_locate(error, debug));
}

void reader_descend(Reader *reader) {
    /* A block that a script nests to the limit may still hold types and constants. */
    if (++reader->depth > 2 * MAX_NESTING)
        reader_fail(reader, reader_position(reader), ERROR_LIMIT, "this is nested too deeply");
}

const char *read_word(Reader *reader, const char *what) {
    const char *start = reader_position(reader);
    const char *end = start;
    if (*start != '"') {
        while (is_word_character(*end))
            end++;
        if (end == start)
            reader_fail_expected(reader, what);
        consume(reader, end);
        return arena_substring(reader->scratch, start, end - start);
    }
    Text text = {.arena = reader->scratch};
    for (end++; *end != '"';) {
        size_t plain = strcspn(end, "\"\\\n");
        text_append_bytes(&text, end, plain);
        end += plain;
        if (!*end || *end == '\n')
            reader_fail(reader, start, ERROR_INVALID, "this string has no end");
        if (*end == '\\')
            end = append_escape(&text, end, true);
    }
    consume(reader, end + 1);
    return text_string(&text);
}

bool reader_sees_real(Reader *reader) {
    const char *here = reader_position(reader);
    here += *here == '-' || *here == '+';
    if (starts_with(here, "inf") || starts_with(here, "nan"))
        return !is_word_character(here[3]);
    size_t digits = strspn(here, "0123456789");
    return digits && here[digits] && strchr(".eE", here[digits]);
}

double read_real(Reader *reader) {
    char *end;
    double value = parse_real(reader_position(reader), &end);
    if (end == reader->next)
        reader_fail_expected(reader, "a number");
    consume(reader, end);
    return value;
}

int64_t read_integer(Reader *reader) {
    const char *start = reader_position(reader);
    char *end;
    errno = 0;
    int64_t value = strtoll(start, &end, 10);
    if (end == start)
        reader_fail_expected(reader, "an integer");
    consume(reader, end);
    if (errno)
        reader_fail(reader, start, ERROR_INVALID, "this integer does not fit in 64 bits");
    return value;
}
