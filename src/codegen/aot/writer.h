/* Writes functions in LLVM's assembly language, which suits code that is mostly boilerplate. An
 * operand is its text: a constant, `%v12`, or `%name` for an argument. */
#pragma once

#include "codegen/aot/interface.h"

typedef struct {
    const Interface *interface;
    Arena *arena;
    Text *text;
    int serial;
    const char **variables; /* the operand of each variable, where the function has one */
    const char *overflowed; /* an i1: whether any size so far has overflowed */
} Writer;

/* Starts PREFIX_name, whose sizes, if it takes them, are its variables. It is compiled for any CPU
 * of the architecture. */
Writer begin_function(Text *text, const Interface *interface, const char *result, const char *name,
                      ArgumentVector arguments);
void end_function(Writer *writer, const char *type, const char *result);

/* An instruction with a result, and one without. */
const char *write_value(Writer *writer, const char *format, ...) PRINTF_LIKE(2);
void write_line(Writer *writer, const char *format, ...) PRINTF_LIKE(2);
void return_if(Writer *writer, const char *condition, const char *type, const char *result);

const char *write_constant(const Writer *writer, int64_t value);
/* The address of the eight-byte word `index` after `base`. */
const char *write_word(Writer *writer, const char *base, size_t index);
/* These note any overflow. `operation` is "add" or "mul". */
const char *write_checked(Writer *writer, const char *operation, const char *a, const char *b);
const char *write_size(Writer *writer, Size size);

/* Declares the intrinsics that the above use. */
void write_prelude(Text *text);
