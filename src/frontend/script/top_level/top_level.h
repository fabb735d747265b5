/* The top level of a user's script.
 *
 * A name that is bound once, to a function, a class, an import or a literal, is resolved when the
 * script is compiled. Any other is a variable, which statements compute. Each statement that some
 * function needs becomes a function of its own, and TOP_LEVEL lists which must run before which. */
#pragma once

#include "frontend/script/top_level/effects.h"

typedef struct {
    Module *module;
    SyntaxVector statements;
    Map redefinitions;  /* for a class, an import or a built-in's name that had another meaning */
    Analysis *analysis; /* NULL if there is nothing to run */
} TopLevel;

/* Parses the module's source, and gives the module its definitions. */
TopLevel read_top_level(Module *module);
/* Compiles the statements that are needed, and adds TOP_LEVEL to the unit. */
void schedule_top_level(const TopLevel *top, Unit *unit);
