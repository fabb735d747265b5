#include "frontend/script/variables.h"

#include <string.h>

void name_set_add(Arena *arena, NameSet *set, const char *name) {
    if (name_set_has(set, name))
        return;
    map_put_string(arena, &set->members, name, name);
    PUSH(arena, set->list, name);
}

static bool is_function(const Syntax *syntax) {
    return syntax->kind == SYNTAX_DEF || syntax->kind == SYNTAX_LAMBDA;
}

bool is_comprehension(const Syntax *syntax) {
    return syntax->kind == SYNTAX_COMPREHENSION ||
           (syntax->kind == SYNTAX_LAMBDA && syntax->integer);
}

void collect_targets(Arena *arena, const Syntax *target, NameSet *names) {
    if (!target)
        return;
    SyntaxKind kind = target->kind;
    if (kind == SYNTAX_NAME)
        name_set_add(arena, names, target->text);
    if (kind != SYNTAX_TUPLE && kind != SYNTAX_LIST && kind != SYNTAX_STARRED)
        return;
    for (size_t i = 0; i < target->children.count; i++)
        collect_targets(arena, child(target, i), names);
}

/* What this one node binds, without its children's bindings. */
static void collect_bound_here(Arena *arena, const Syntax *syntax, NameSet *names) {
    switch (syntax->kind) {
    case SYNTAX_DEF:
    case SYNTAX_CLASS:
        name_set_add(arena, names, syntax->text);
        break;
    case SYNTAX_ASSIGN:
        for (size_t i = 1; i < syntax->children.count; i++)
            collect_targets(arena, child(syntax, i), names);
        break;
    case SYNTAX_DECLARE:
    case SYNTAX_AUGMENT:
    case SYNTAX_NAMED:
    case SYNTAX_FOR:
    case SYNTAX_WITH:
        collect_targets(arena, child(syntax, 1), names);
        break;
    case SYNTAX_DELETE:
        collect_targets(arena, child(syntax, 0), names);
        break;
    default:
        break;
    }
}

void collect_named(Arena *arena, const Syntax *syntax, NameSet *names) {
    if (!syntax || (is_function(syntax) && !is_comprehension(syntax)))
        return;
    if (syntax->kind == SYNTAX_NAMED)
        collect_bound_here(arena, syntax, names);
    for (size_t i = 0; i < syntax->children.count; i++)
        collect_named(arena, child(syntax, i), names);
}

void collect_assigned(Arena *arena, const Syntax *syntax, NameSet *names) {
    if (!syntax)
        return;
    collect_bound_here(arena, syntax, names);
    if (is_comprehension(syntax))
        collect_named(arena, syntax, names);
    else if (!is_function(syntax) && syntax->kind != SYNTAX_CLASS)
        for (size_t i = 0; i < syntax->children.count; i++)
            collect_assigned(arena, child(syntax, i), names);
}

void collect_declared(Arena *arena, const Syntax *syntax, SyntaxKind kind, NameSet *names) {
    if (!syntax || is_function(syntax) || syntax->kind == SYNTAX_CLASS)
        return;
    if (syntax->kind == kind)
        collect_targets(arena, child(syntax, 0), names);
    for (size_t i = 0; i < syntax->children.count; i++)
        collect_declared(arena, child(syntax, i), kind, names);
}

static void add_all_but(Arena *arena, NameSet *set, const NameSet *added, const NameSet *left_out) {
    for (size_t i = 0; i < added->list.count; i++)
        if (!name_set_has(left_out, added->list.items[i]))
            name_set_add(arena, set, added->list.items[i]);
}

NameSet own_variables(Arena *arena, const Syntax *function) {
    const Syntax *parameters = child(function, DEF_PARAMETERS);
    const Syntax *body = child(function, DEF_BODY);
    NameSet own = {0};
    NameSet assigned = {0};
    NameSet outer = {0};
    for (size_t i = 0; i < parameters->children.count; i++)
        name_set_add(arena, &own, child(parameters, i)->text);
    collect_assigned(arena, body, &assigned);
    collect_declared(arena, body, SYNTAX_GLOBAL, &outer);
    collect_declared(arena, body, SYNTAX_NONLOCAL, &outer);
    if (is_comprehension(function))
        collect_named(arena, body, &outer);
    /* "Class.name" is a global wherever it is assigned. */
    for (size_t i = 0; i < assigned.list.count; i++)
        if (strchr(assigned.list.items[i], '.'))
            name_set_add(arena, &outer, assigned.list.items[i]);
    add_all_but(arena, &own, &assigned, &outer);
    return own;
}

/* The names that the closures in some code take from outside them, and those that they assign. */
typedef struct {
    Arena *arena;
    NameSet read;
    NameSet assigned;
} Captures;

static void find_captures(Captures *captures, const Syntax *syntax, bool is_in_closure) {
    if (!syntax)
        return;
    Arena *arena = captures->arena;
    if (is_in_closure && syntax->kind == SYNTAX_NAME)
        name_set_add(arena, &captures->read, syntax->text);
    if (is_in_closure && syntax->kind == SYNTAX_NONLOCAL)
        collect_targets(arena, child(syntax, 0), &captures->assigned);
    if (is_comprehension(syntax))
        collect_named(arena, syntax, &captures->assigned);
    for (size_t i = 0; i < syntax->children.count; i++)
        if (!is_function(syntax) || i != DEF_BODY)
            find_captures(captures, child(syntax, i), is_in_closure);
    if (!is_function(syntax))
        return;
    Captures inner = {.arena = arena};
    find_captures(&inner, child(syntax, DEF_BODY), true);
    NameSet own = own_variables(arena, syntax);
    add_all_but(arena, &captures->read, &inner.read, &own);
    add_all_but(arena, &captures->assigned, &inner.assigned, &own);
}

/* Goes through the code in the order in which it runs. In a loop, any part may follow any other. */
static void find_late_assignments(Captures *captures, const Syntax *syntax) {
    if (!syntax)
        return;
    bool is_loop = syntax->kind == SYNTAX_FOR || syntax->kind == SYNTAX_WHILE;
    NameSet bound = {0};
    if (is_loop || is_function(syntax) || is_comprehension(syntax)) {
        find_captures(captures, syntax, false);
        collect_assigned(captures->arena, syntax, &bound);
    } else if (syntax->kind == SYNTAX_WITH) {
        find_late_assignments(captures, child(syntax, 0));
        collect_bound_here(captures->arena, syntax, &bound);
    } else {
        for (size_t i = 0; i < syntax->children.count; i++)
            find_late_assignments(captures, child(syntax, i));
        collect_bound_here(captures->arena, syntax, &bound);
    }
    for (size_t i = 0; i < bound.list.count; i++)
        if (name_set_has(&captures->read, bound.list.items[i]))
            name_set_add(captures->arena, &captures->assigned, bound.list.items[i]);
    if (syntax->kind == SYNTAX_WITH)
        find_late_assignments(captures, child(syntax, 2));
}

NameSet find_cells(Arena *arena, const Syntax *body) {
    Captures captures = {.arena = arena};
    find_late_assignments(&captures, body);
    return captures.assigned;
}
