/* Python's rules of scope, read from the syntax alone: which names a piece of code binds, and which
 * of a function's variables it must share with its closures. */
#pragma once

#include "frontend/script/syntax.h"
#include "support/map.h"

typedef VECTOR(const char *) NameVector;

typedef struct {
    NameVector list; /* in the order in which they were added */
    Map members;
} NameSet;

void name_set_add(Arena *arena, NameSet *set, const char *name);

static inline bool name_set_has(const NameSet *set, const char *name) {
    return map_get_string(&set->members, name);
}

/* A comprehension, or the function that gives a generator's items. Its loop variables are its own,
 * but `:=` binds outside it. */
bool is_comprehension(const Syntax *syntax);
/* Adds the names that a target of an assignment binds. */
void collect_targets(Arena *arena, const Syntax *target, NameSet *names);
/* Adds the names that the code binds or deletes in its own scope, imports apart. */
void collect_assigned(Arena *arena, const Syntax *syntax, NameSet *names);
/* Adds the targets of `:=`. */
void collect_named(Arena *arena, const Syntax *syntax, NameSet *names);
/* Adds the names in the code's own statements of one kind, SYNTAX_GLOBAL or SYNTAX_NONLOCAL. */
void collect_declared(Arena *arena, const Syntax *syntax, SyntaxKind kind, NameSet *names);
/* The parameters of a DEF or a LAMBDA, and the other variables that belong to it. */
NameSet own_variables(Arena *arena, const Syntax *function);
/* The variables of a body that need a cell: those that a closure assigns, and those that may be
 * assigned after a closure has captured them. A closure holds any other variable by value. */
NameSet find_cells(Arena *arena, const Syntax *body);
