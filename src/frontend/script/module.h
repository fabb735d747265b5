/* A module is one source file with its top-level names. The three kinds of script (a user's file,
 * the library, and the code in an archive) differ only in how they find names outside the file. */
#pragma once

#include "frontend/registry.h"
#include "frontend/script/syntax.h"

typedef struct Module Module;

typedef enum {
    DEFINITION_PATH, /* something imported or built in: "torch.nn.functional.relu" */
    DEFINITION_FUNCTION,
    DEFINITION_CLASS,
    DEFINITION_GLOBAL,  /* the result of the function `name` */
    DEFINITION_INLINED, /* `syntax`, compiled at each use */
} DefinitionKind;

typedef struct Definition {
    DefinitionKind kind;
    const char *name;     /* the path, or the name in the unit */
    const Syntax *syntax; /* the DEF, the CLASS, or a global's expression if it has one */
    const Module *module;
    const struct Definition *base;  /* of a class, if it is another class of the script */
    const struct Definition *whole; /* of a global that is item `index` of another */
    size_t index;                   /* of a class: how many ancestors it has */
} Definition;

struct Module {
    Arena *arena; /* for definitions and syntax, which the compiled functions do not need */
    Registry *registry;
    const Source *source;
    const char *prefix; /* of its functions and classes in the unit */
    const char *space;  /* the namespace of a library file; otherwise NULL */
    Map definitions;
    VECTOR(const Definition *) declared; /* its functions and classes, in order */
    VECTOR(const char *) star_imports;
    /* Finds a library-wide name, or a qualified name in an archive. May be NULL. */
    const Definition *(*find_shared)(void *context, const char *name);
    void *context;
};

typedef VECTOR(const char *) NameVector;

/* Reads the file's top level, and compiles the statements there that make globals. */
void module_declare(Module *module, Unit *unit);
/* Compiles its functions and methods. One that fails becomes a function that raises the error. */
void module_compile(const Module *module, Unit *unit);
/* What a top-level statement that assigns to `name` defines. `function` will compute it. */
Definition *define_global(const Module *module, const Syntax *statement, const char *name,
                          const char *function);

/* The DEF, or the assignment, that gives a class or one of its bases that member; or NULL. */
const Syntax *class_member(const Definition *definition, const char *name);
/* Such a method is the function "<Class.name>"; "Class.name" takes an object too, and ignores it.
 */
bool is_static_method(const Syntax *member);
/* The CLASS that `P = namedtuple("P", ..)` or `P = NamedTuple("P", ..)` stands for, or NULL. */
const Syntax *named_tuple_class(const Module *module, const Syntax *statement);

/* `owner` is the class that a method is written in, or NULL. */
Function *compile_function(const Module *module, Unit *unit, const char *name,
                           const Syntax *definition, const Definition *owner);
/* A function that runs a top-level statement, and gives one name's value or a tuple of several. */
Function *compile_global(const Module *module, Unit *unit, const char *name,
                         const Syntax *statement, NameVector results);
/* A graph that gives the value of a default. */
Graph *compile_default(const Module *module, Unit *unit, const Syntax *expression);
