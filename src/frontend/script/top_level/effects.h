/* What the statements and functions of a script may do to its globals. The analysis reads syntax,
 * so it also covers code that does not compile, and it errs towards reporting too much. */
#pragma once

#include "frontend/script/module.h"
#include "frontend/script/state.h"

typedef struct {
    NameVector reads;
    NameVector binds;
    NameVector changes; /* a tensor or a container that they reach may be changed in place */
    NameVector keeps;   /* what it binds or changes may come to share an object with these */
} Effects;

typedef struct Analysis Analysis;

/* The module has all its definitions. `statements` are what runs at its top level. A use of a name
 * in `watched` is reported as a read, even if it is no variable. */
Analysis *analyze_effects(const Module *module, SyntaxVector statements, const Map *watched);
/* Of one of those statements, of a call of one of the module's functions or methods, or of all
 * the methods of a class. */
Effects effects_of(Analysis *analysis, const Syntax *code);
bool may_call(const Analysis *analysis, const Syntax *code, const Syntax *function);
/* One name that stands for all the globals that may share an object with this one. */
const char *alias_class(Analysis *analysis, const char *name);
