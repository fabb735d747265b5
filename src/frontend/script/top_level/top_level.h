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

/* Rewrites `Owner.name` as the variable "Owner.name" throughout, for each attribute of one of these
 * classes and functions that is assigned anywhere. Returns those variables. */
NameSet hoist_assigned_attributes(Arena *arena, Syntax *statements, const NameSet *owners);

/* Rewrites `__name` as `_Class__name` in the body of the class. */
void mangle_private_names(Arena *arena, Syntax *class);

/* These add the assignments to `statements`. The class has been declared. */
void hoist_function(Module *module, Syntax *function, const char *name, SyntaxVector *statements);
void hoist_class(Module *module, Syntax *class, const NameSet *assigned, SyntaxVector *statements);

/* custom_function.c: does nothing unless the class derives from torch.autograd.Function. */
void add_apply_method(const Definition *definition);
