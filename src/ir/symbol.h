/* Interned names of the form `namespace::name`. The built-in ones are constants, read without a
 * lock. Others are added from any thread, and their text never moves. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef uint32_t Symbol;

enum {
    SYMBOL_NONE,
#define SYMBOL(constant, text) constant,
#include "ir/symbols/all.def"
#undef SYMBOL
    BUILTIN_SYMBOL_COUNT
};

Symbol symbol_intern(const char *qualified_name);
Symbol symbol_in(const char *space, const char *name);
const char *symbol_text(Symbol symbol); /* "aten::add" */
const char *symbol_name(Symbol symbol); /* "add" */
bool symbol_is_in(Symbol symbol, const char *space);
