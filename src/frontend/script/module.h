/* A module is one source file with its top-level names. The three kinds of script (a user's file,
 * the library, and the code in an archive) differ only in how they find names outside the file. */
#pragma once

#include "frontend/operators/registry.h"
#include "frontend/script/variables.h"

typedef struct Module Module;

typedef enum {
    DEFINITION_PATH, /* something imported or built in: "torch.nn.functional.relu" */
    DEFINITION_FUNCTION,
    DEFINITION_CLASS,
    DEFINITION_GLOBAL,   /* the result of the function `name`, in the library or an archive */
    DEFINITION_VARIABLE, /* a script's global `name`, which statements assign */
    DEFINITION_INLINED,  /* `syntax`, compiled at each use */
} DefinitionKind;

typedef struct Definition {
    DefinitionKind kind;
    const char *name;     /* the path, or the name in the unit */
    const Syntax *syntax; /* the DEF, the CLASS, or a global's expression if it has one */
    const Module *module;
    const struct Definition *base; /* of a class, if it is another class of the script */
    size_t index;                  /* of a class: how many ancestors it has */
} Definition;

/* Whether the definition, which may be NULL, is one of the space-separated paths. */
static inline bool has_path(const Definition *definition, const char *paths) {
    return definition && definition->kind == DEFINITION_PATH && is_one_of(definition->name, paths);
}

#define LOADING_PATHS "torch.jit.load torch.export.load irjit.load"

struct Module {
    Arena *arena; /* for definitions and syntax, which the compiled functions do not need */
    Registry *registry;
    const Source *source;
    const char *prefix; /* of its functions and classes in the unit */
    const char *space;  /* the namespace of a library file; otherwise NULL */
    Map definitions;
    VECTOR(const Definition *) declared; /* its functions and classes, in order */
    VECTOR(const char *) star_imports;
    bool has_variables;
    /* Finds a helper of the library, or a qualified name in an archive. May be NULL. */
    const Definition *(*find_shared)(const Module *module, const char *name);
    void *context;
};

static inline bool has_operator(const Module *module, const char *space, const char *name) {
    return registry_has(module->registry, symbol_in(space, name));
}

/* Reads the functions and classes of a file in an archive. */
void module_declare(Module *module);
/* Compiles its functions and methods. One that fails becomes a function that raises the error. */
void module_compile(const Module *module, Unit *unit);
/* Compiles a DEF, or a statement of the top level. If that fails, the function raises the error. */
void compile_or_defer_error(const Module *module, Unit *unit, const char *name,
                            const Syntax *syntax, const Definition *owner, bool is_statement);

Definition *define_path(Arena *arena, const char *path);
void bind_name(Module *module, const char *name, const Definition *definition);
/* Adds a DEF or a CLASS to those that the module compiles, without binding its name. */
const Definition *declare_definition(Module *module, const Syntax *statement);
/* What a statement that is the only one to assign to `name` defines. Unless that is a literal, the
 * function `name` computes it. */
Definition *define_constant(const Module *module, const Syntax *statement, const char *name);
/* `value` may be NULL. An annotation that names the variable reads it as a type. */
void define_variable(Module *module, const char *name, const Syntax *value);
bool is_variable(const Module *module, const char *name);
/* A number, a string, None, or arithmetic on ints. */
bool is_literal(const Syntax *syntax);
const Definition *resolve_at_top(const Module *module, const Syntax *syntax);
/* What a base or a decorator names, whether or not it is called, subscripted or a keyword's value.
 */
const Definition *resolve_mark(const Module *module, const Syntax *mark);
/* Whether the dotted path is an operator or a constant that scripts have. */
bool path_is_available(const Module *module, const char *path);

/* The name that a statement of a class's body defines, or NULL. */
const char *member_name(const Syntax *statement);
/* The name in `name = value`, or NULL. */
const char *sole_target(const Syntax *statement);
/* "getter" or "setter" for a part of a property, which is the function "<Class.name getter>". */
const char *accessor_kind(const Syntax *member);
/* The DEF, or the assignment, that gives a class or one of its bases that member; or NULL. */
const Syntax *class_member(const Definition *definition, const char *name);
/* Whether the class is `ancestor`, or has it among its bases at any depth. */
bool derives_from(const Definition *definition, const Definition *ancestor);
/* Such a method is the function "<Class.name>"; "Class.name" takes an object too, and ignores it.
 */
bool is_static_method(const Syntax *member);
/* The CLASS that `P = namedtuple("P", ..)` or `P = NamedTuple("P", ..)` stands for, or NULL. */
const Syntax *named_tuple_class(const Module *module, const Syntax *statement);

/* `owner` is the class that a method is written in, or NULL. */
Function *compile_function(const Module *module, Unit *unit, const char *name,
                           const Syntax *definition, const Definition *owner);
/* A function that runs a statement of the top level. In the library, it gives the value that the
 * statement assigns to `name`. */
Function *compile_statement(const Module *module, Unit *unit, const char *name,
                            const Syntax *statement);
/* A graph that gives the value of a default. */
Graph *compile_default(const Module *module, Unit *unit, const Syntax *expression);
