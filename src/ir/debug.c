#include "ir/debug.h"

#include <string.h>

enum { LONGEST_QUOTED_LINE = 400, MOST_CALLERS = 12 };

static bool starts_character(char byte) {
    return ((unsigned char)byte & 0xc0) != 0x80;
}

bool debug_position(const DebugInfo *debug, uint32_t *line, uint32_t *column) {
    if (!debug || !debug->source || !debug->source->text)
        return false;
    const char *text = debug->source->text;
    *line = 1;
    *column = 1;
    for (uint32_t i = 0; i < debug->offset && text[i]; i++) {
        *line += text[i] == '\n';
        *column = text[i] == '\n' ? 1 : *column + starts_character(text[i]);
    }
    return true;
}

static bool print_place(Text *text, const DebugInfo *debug) {
    if (!debug || !debug->source || !debug->source->path)
        return false;
    uint32_t line;
    uint32_t column;
    text_append(text, debug->source->path);
    if (debug_position(debug, &line, &column))
        text_format(text, ":%u:%u", line, column);
    return true;
}

static int first_line_length(const char *text) {
    return (int)strcspn(text, "\n");
}

void debug_print_brief(Text *text, const DebugInfo *debug) {
    if (!debug)
        return;
    size_t start = text->length;
    if (debug->source && debug->source->text)
        print_place(text, debug);
    if (debug->operator_name)
        text_format(text, "%s%s", text->length > start ? " " : "",
                    symbol_text(debug->operator_name));
    if (debug->text)
        text_format(text, "%s(%.*s)", text->length > start ? " " : "",
                    first_line_length(debug->text), debug->text);
}

static void print_caret(Text *text, const DebugInfo *debug) {
    if (!debug->source || !debug->source->text ||
        strnlen(debug->source->text, debug->offset) < debug->offset)
        return;
    const char *span = debug->source->text + debug->offset;
    const char *line = span;
    while (line > debug->source->text && line[-1] != '\n')
        line--;
    int length = first_line_length(line);
    if (length > LONGEST_QUOTED_LINE)
        return;
    text_format(text, "\n%.*s\n", length, line);
    for (const char *c = line; c < span; c++)
        if (starts_character(*c))
            text_append(text, *c == '\t' ? "\t" : " ");
    text_append(text, "^");
    for (const char *c = span + 1; c < span + debug->length && c < line + length; c++)
        if (starts_character(*c))
            text_append(text, "~");
}

/* A node of a binary model has no line, so its name and operator stand for the place. */
static void print_node(Text *text, const DebugInfo *debug) {
    bool has_line = debug->source && debug->source->text;
    if (debug->text)
        text_format(text, "node '%.*s'", first_line_length(debug->text), debug->text);
    if (debug->operator_name && !has_line)
        text_format(text, debug->text ? " (%s)" : "%s", symbol_text(debug->operator_name));
    if (debug->text || (debug->operator_name && !has_line))
        text_append(text, ": ");
}

void debug_print_error(Text *text, const DebugInfo *debug, const char *cause) {
    text_append(text, print_place(text, debug) ? ": error: " : "error: ");
    if (debug)
        print_node(text, debug);
    text_append(text, cause);
    if (!debug)
        return;
    print_caret(text, debug);
    if (debug->text)
        text_append(text, debug->text + first_line_length(debug->text));
    for (int depth = 0; debug->caller && depth < MOST_CALLERS; debug = debug->caller, depth++) {
        text_append(text, "\n");
        text_append(text, print_place(text, debug->caller) ? ": note: " : "note: ");
        print_node(text, debug->caller);
        if (debug->function)
            text_format(text, "in '%s', ", debug->function);
        text_append(text, "called from here");
    }
}

typedef struct {
    const Error *cause;
    const DebugInfo *debug;
} Report;

static void fail_with_report(void *context) {
    const Report *report = context;
    Guard guard;
    Text text = {.arena = arena_create_guarded(&guard)};
    debug_print_error(&text, report->debug, report->cause->message);
    fail_with(error_create(report->cause->kind, true, "%s", text_string(&text)));
}

Error *debug_locate(Error *error, const DebugInfo *debug) {
    if (error->located || !debug)
        return error;
    Error *located = attempt(fail_with_report, &(Report){error, debug});
    error_destroy(error);
    return located;
}

void fail_at(ErrorKind kind, const DebugInfo *debug, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    Error *error = error_create_v(kind, false, format, arguments);
    va_end(arguments);
    fail_with(debug_locate(error, debug));
}

const DebugInfo *debug_copy(Arena *arena, const DebugInfo *debug) {
    if (!debug)
        return NULL;
    DebugInfo *copy = COPY_ARRAY(arena, DebugInfo, debug, 1);
    copy->function = debug->function ? arena_string(arena, debug->function) : NULL;
    copy->text = debug->text ? arena_string(arena, debug->text) : NULL;
    copy->caller = debug_copy(arena, debug->caller);
    return copy;
}
