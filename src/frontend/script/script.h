/* The script compiler: Python source to source graphs. docs/language.md describes the language. */
#pragma once

#include "frontend/model.h"
#include "frontend/operators/registry.h"
#include "support/file.h"

/* Compiles a file's text into `arena`, keeping neither `path` nor `text`. A syntax error fails
 * here. Any other fault only makes its own function one that raises it, so that the rest of the
 * file works. The entry is `main`, `forward`, or the one function that no other calls. Functions
 * whose names start with '<' are the compiler's own. */
Model script_load(Arena *arena, Registry *registry, const char *path, Bytes text);

typedef VECTOR(const Function *) FunctionVector;

/* The function, and those of its unit that it names, however indirectly. */
FunctionVector mentioned_functions(Arena *arena, const Function *function);

/* Puts in the place of a function one that takes anything and raises the error. */
void add_failing_function(Unit *unit, const char *name, const DebugInfo *debug, const Error *error);
/* Fails with the fault of the function, if it did not compile. */
void script_check_compiled(const Function *function);
/* Fails with the fault of the function, or of one that it mentions, that did not compile. Accepts
 * a function of any frontend. */
void script_check_function(const Function *function);

/* The entry by the rule above, or NULL. */
Function *choose_entry(const Unit *unit);
