/* Where a node came from, and errors that point there. Debug info is immutable and shared: it
 * belongs to the module that was loaded, or to the graph that inlined it. */
#pragma once

#include "ir/symbol.h"
#include "support/text.h"

typedef struct {
    const char *path;
    const char *text; /* terminated, with \n line ends; NULL for a binary model */
    bool is_library;
} Source;

typedef struct DebugInfo {
    const Source *source; /* or NULL */
    uint32_t offset;      /* the span of bytes in the source's text */
    uint32_t length;
    const char *function; /* the function that the span is in, or NULL */
    const char *text;     /* the creator's free text, such as an ONNX node's name; or NULL */
    Symbol operator_name; /* the user's operator that this node is a part of, or SYMBOL_NONE */
    const struct DebugInfo *caller; /* the call that inlined it, or NULL */
} DebugInfo;

/* Both count from 1. False if there is no source text. */
bool debug_position(const DebugInfo *debug, uint32_t *line, uint32_t *column);
/* One line for dumps and profiles: "model.py:12:14 aten::matmul (text)". Accepts NULL. */
void debug_print_brief(Text *text, const DebugInfo *debug);
/* The whole report: place, cause, the line with a caret, and the chain of calls. Accepts NULL. */
void debug_print_error(Text *text, const DebugInfo *debug, const char *cause);

_Noreturn void fail_at(ErrorKind kind, const DebugInfo *debug, const char *format, ...)
    PRINTF_LIKE(3);
/* Takes an error over, and returns it pointing at `debug` unless it is located already. */
Error *debug_locate(Error *error, const DebugInfo *debug);
/* A copy of the chain and its strings. Sources are still shared. */
const DebugInfo *debug_copy(Arena *arena, const DebugInfo *debug);
