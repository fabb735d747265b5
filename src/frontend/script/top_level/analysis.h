/* A points-to analysis that ignores the order of statements and the fields of objects. A value is
 * described by the places that it may come from: globals, parameters, and the code that it can run.
 * Each function has a summary in those terms, which a call applies to its arguments. All code is
 * walked again until no summary grows. */
#pragma once

#include "frontend/script/lower.h"
#include "frontend/script/top_level/effects.h"

typedef struct Place Place;

typedef struct {
    VECTOR(Place *) list;
    Map members; /* once there are many */
} Places;

typedef enum {
    PLACE_GLOBAL,
    PLACE_PARAMETER,
    PLACE_CLOSURE_PARAMETER, /* any parameter of any nested function */
    PLACE_CODE,
    PLACE_ITERATOR, /* something that changes when it is used */
    PLACE_FOREIGN,
    PLACE_MODEL, /* one that the script loads */
} PlaceKind;

typedef struct {
    Places is;     /* it may be one of these, a view or a part */
    Places holds;  /* its items and fields may */
    bool may_hold; /* it may be a container, and so hold what the function has stored anywhere */
} Reach;

/* What running a function, a class or a statement may read and change. */
typedef struct {
    const Syntax *syntax;
    const Definition *owner; /* the class of a method, or the class itself */
    Place *place;
    Place **parameters;
    Places reads, binds, changes, stored, keeps;
    Reach result;
    Map variables;    /* to a Reach */
    bool is_stateful; /* running it may change the value that holds it */
    size_t pass;
} Summary;

struct Place {
    PlaceKind kind;
    const char *name;
    size_t index;
    Summary *code;
    bool may_hold;   /* a global may be a container */
    bool is_watched; /* a decorated function, whose callers note it among their reads */
    Place *alias;    /* towards the representative of a global's class */
    /* Of a representative: the code, iterators and foreign objects in the class. */
    Places behaviours;
};

typedef VECTOR(Summary *) SummaryVector;

/* What a call of a value may do, whichever function or object that is. */
typedef struct {
    bool changes_itself, changes_arguments, returns_itself, returns_arguments;
    Places results;
} Callables;

struct Analysis {
    Arena *arena;
    const Module *module;
    Map watched;
    Map globals;
    Map codes;   /* by syntax */
    Map methods; /* by name, to a SummaryVector */
    NameSet fields;
    SummaryVector all;
    Callables callables;
    Place closure_parameter, iterator, foreign, model;
    size_t pass;
    size_t growth; /* counts what is added to anything that lasts */
    int depth;
};

typedef struct Names {
    struct Names *outer;
    NameSet own;
    NameSet globals;
    Map imports;
} Names;

typedef struct {
    Analysis *analysis;
    Summary *code;
    Names *names;
    Reach *result;
    Reach *collected; /* by the innermost comprehension */
    bool is_in_closure;
    Map assigned; /* globals that a statement is sure to have bound at this point */
    NameVector assignments;
} Walker;

/* The arguments of a call, after its receiver if it has one. */
typedef struct {
    const Syntax *call;
    const Reach *receiver;
    Reach *items; /* one for each child of the call but the first */
    Reach all;    /* holds all of them, and the receiver */
} ArgumentReaches;

/* places.c */
bool has_place(const Places *set, const Place *place);
/* These two return whether the set grew. */
bool add_place(Analysis *analysis, Places *set, Place *place);
bool add_places(Analysis *analysis, Places *set, const Places *added);
/* These two change what lasts from walk to walk, and so count growth. */
void note_places(Analysis *analysis, Places *lasting, const Places *added);
void raise_flag(Analysis *analysis, bool *lasting, bool value);
bool merge_reach(Analysis *analysis, Reach *into, const Reach *added);
/* The places that the value may be or hold. */
Places everything_in(const Walker *walker, const Reach *reach);
/* Says that `into` may hold `item`. */
void add_holder(const Walker *walker, Reach *into, const Reach *item);
/* Says that `into` may be a view, an item or a field of `whole`. */
void add_part(const Walker *walker, Reach *into, const Reach *whole);
Place *global_place(Analysis *analysis, const char *name);
void note_global(const Walker *walker, Places *lasting, const char *name);
void note_globals(Analysis *analysis, Places *lasting, const Places *added);
Place *alias_representative(Place *place);
/* Says that the global may share an object with `other`. */
void join_class(Analysis *analysis, Place *global, Place *other);
void note_change(const Walker *walker, const Places *changed);
void note_deep_change(const Walker *walker, const Reach *reach);
/* Says that some container may now hold the value. */
void note_store(const Walker *walker, const Reach *value);
void note_state_change(const Walker *walker, const char *state);
bool may_reach(const Walker *walker, const Reach *reach, PlaceKind kind);

/* walk_calls.c */
/* What running the code does, whatever its arguments are. */
void may_run(const Walker *walker, Summary *code);
void call_code(const Walker *walker, Summary *callee, const ArgumentReaches *arguments,
               Reach *into);
/* A call of a function or an object that is not known by name. */
void call_value(const Walker *walker, const Reach *callee, const Reach *arguments, Reach *into);
void call_methods(const Walker *walker, const char *name, const ArgumentReaches *arguments,
                  Reach *into);
void walk_call(Walker *walker, const Syntax *call, Reach *into);

/* walk_names.c */
/* What a name or a dotted name stands for, or NULL if that is a value at run time. */
const Definition *definition_of(const Walker *walker, const Syntax *syntax);
Reach *reach_of_variable(const Walker *walker, const char *name);
/* Whoever has a function or an object at hand may run its code. */
void take_as_value(const Walker *walker, Summary *code, Reach *into);
void walk_name(const Walker *walker, const Syntax *syntax, Reach *into);
void walk_attribute(Walker *walker, const Syntax *syntax, Reach *into);
void assign_variable(Walker *walker, const char *name, const Reach *value);
/* An assignment of `value`. */
void walk_target(Walker *walker, const Syntax *target, const Reach *value);
/* Drops all but the first `count` sure assignments, after code that may not have run. */
void forget_assignments(Walker *walker, size_t count);

/* walk.c */
/* Adds to `into` what the value of an expression may be. */
void walk_syntax(Walker *walker, const Syntax *syntax, Reach *into);
void walk_function(Walker *walker, Reach *result);
/* An object holds its class's attributes, and runs its special methods without naming them. */
void walk_class(Walker *walker, Reach *result);

/* effects.c */
Summary *code_of(const Analysis *analysis, const Syntax *syntax);
SummaryVector methods_named(const Analysis *analysis, const char *name);
/* Callees go first where the stack allows, so that few passes are needed. */
void walk_code(Analysis *analysis, Summary *code);
