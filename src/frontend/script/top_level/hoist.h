/* What Python evaluates once, when it meets a `def` or a `class`, becomes a global of its own:
 * defaults, the attributes of a class and the members of an enumeration. The definition is
 * rewritten to read that global. */
#pragma once

#include "frontend/script/module.h"

/* Rewrites `Owner.name` as the variable "Owner.name" throughout, for each attribute of one of these
 * classes and functions that is assigned anywhere. Returns those variables. */
NameSet hoist_assigned_attributes(Arena *arena, Syntax *statements, const NameSet *owners);

/* Rewrites `__name` as `_Class__name` in the body of the class. */
void mangle_private_names(Arena *arena, Syntax *class);

/* These add the assignments to `statements`. The class has been declared. */
void hoist_function(Module *module, Syntax *function, const char *name, SyntaxVector *statements);
void hoist_class(Module *module, Syntax *class, const NameSet *assigned, SyntaxVector *statements);
