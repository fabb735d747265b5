/* From syntax to SSA. A variable's binding is simply its current value. Every assignment goes on a
 * trail, so a branch is compiled by running through it, noting what changed and undoing that.
 *
 * `break`, `continue` and `return` assign to hidden variables, which merge like any others. Where
 * one side of an `if` always leaves, the statements after it go into the other side, and the flags
 * stay constants. Whatever is merged or carried but never read is pruned at the end. */
#pragma once

#include "frontend/script/scope.h"

/* The statements still to come: those of `suite` from `index` on, and then `outer`. */
typedef struct Rest {
    const Syntax *suite;
    size_t index;
    const struct Rest *outer;
} Rest;

/* names.c */
/* What an expression stands for at compile time, or NULL if it is a value at run time. With
 * `must_exist`, an undefined name is an error. */
const Definition *resolve(Lowering *lowering, const Syntax *syntax, bool must_exist);
/* The dotted path that the expression names, or "". */
const char *resolve_path(Lowering *lowering, const Syntax *syntax);
/* Whether this passes its first argument to one of PyTorch's compilers, which changes no result. */
bool is_compiling_call(Lowering *lowering, const Syntax *call);
Symbol operator_of_path(Lowering *lowering, const Syntax *at, const char *path);
Value *lower_definition(Lowering *lowering, const Syntax *at, const Definition *definition);

/* annotation.c. NULL is Any. */
const Type *lower_annotation(Lowering *lowering, const Syntax *annotation);

/* Those choices of `isinstance` that can be tested exactly, and whether they are all. */
const Type *lower_tested_type(Lowering *lowering, const Syntax *syntax, bool *is_complete);

/* expression.c */
Value *lower_expression(Lowering *lowering, const Syntax *syntax);
/* For a use as a condition only. With `as_bool` the result is a bool, and not just any value. */
Value *lower_condition(Lowering *lowering, const Syntax *syntax, bool as_bool);
/* An expression from the top level of a module, which sees no variables. */
Value *lower_detached(Lowering *lowering, const Module *module, const Syntax *syntax);

/* call.c */
/* A node whose inputs are `first`, unless that is NULL, and the children from `start` on. */
Node *emit_with_arguments(Lowering *lowering, const Syntax *syntax, size_t start, Symbol op,
                          Value *first);
Value *lower_call(Lowering *lowering, const Syntax *call);

/* location.c: the argument that names a model's file, as a string. */
Value *lower_location(Lowering *lowering, const Syntax *syntax);

/* class_checks.c */
/* Before a member of a script's class is used, and before an object of any class is made. */
void check_class_body(Lowering *lowering, const Definition *definition);
void check_construction(Lowering *lowering, const Syntax *call, const Definition *definition);

/* class.c */
/* The `__repr__` that a dataclass gives this class; or NULL. */
const Syntax *implied_repr(const Definition *definition);
/* Whether its `__init__` is that of a dataclass. */
bool has_implied_initializer(const Definition *definition);
/* Makes the class known to the unit, and gives the type that its name declares. */
const Type *declare_class(Lowering *lowering, const Definition *definition);
/* `Class.__new__(Class)`, by which an archive makes an object before it calls `__init__`. */
Value *lower_allocation(Lowering *lowering, const Syntax *call, const Definition *definition);
Value *lower_construction(Lowering *lowering, const Syntax *call, const Definition *definition);

/* statement.c and loop.c */
void lower_statements(Lowering *lowering, Rest rest);
void lower_assignment(Lowering *lowering, const Syntax *target, Value *value);
/* Compiles `rest` to run only if `flag` is false. If `is_return`, the flag means a return. */
void lower_unless(Lowering *lowering, const Syntax *at, Value *flag, bool is_return, Rest rest);
/* Returns whether it has compiled `rest` too. */
bool lower_loop(Lowering *lowering, const Syntax *loop, Rest rest);
/* Says that no break, continue or return has been met. */
void reset_flow(Lowering *lowering);

/* function.c */
/* The `lru_cache` or `cache` of a DEF, or NULL. */
const Syntax *find_cache_decorator(Lowering *lowering, const Syntax *definition);
Value *lower_closure(Lowering *lowering, const Syntax *definition);

/* prune.c: removes merged and carried values, and constants, that nothing reads. */
void prune_unread(Arena *scratch, Graph *graph);
