/* The script compiler: Python source to source graphs. docs/language.md describes the language. */
#pragma once

#include "frontend/model.h"
#include "frontend/registry.h"
#include "support/file.h"

/* Compiles a file's text into `arena`, keeping neither `path` nor `text`. A syntax error fails
 * here. Any other fault only makes its own function one that raises it, so that the rest of the
 * file works. The entry is `main`, `forward`, or the one function that no other calls. Functions
 * whose names start with '<' are the compiler's own. */
Model script_load(Arena *arena, Registry *registry, const char *path, Bytes text);

/* Fails with the fault of the function, or of one that it mentions, that did not compile. Accepts
 * a function of any frontend. */
void script_check_function(const Function *function);

/* The entry by the rule above, or NULL. */
Function *choose_entry(const Unit *unit);
