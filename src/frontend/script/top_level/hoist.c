/* What Python evaluates once, when it meets a `def` or a `class`, becomes a global of its own:
 * defaults, the attributes of a class and the members of an enumeration. The definition is
 * rewritten to read that global. */
#include "frontend/script/top_level/top_level.h"

#include <math.h>
#include <string.h>

#include "frontend/script/lower.h"

typedef struct Shadows {
    const struct Shadows *outer;
    NameSet names;
} Shadows;

typedef struct {
    Arena *arena;
    const NameSet *owners;
    NameSet assigned;
} Attributes;

/* "Owner.name", or NULL if the syntax is no attribute of one of the owners. */
static const char *attribute_name(const Attributes *attributes, const Shadows *shadows,
                                  const Syntax *syntax) {
    const Syntax *owner = syntax && syntax->kind == SYNTAX_ATTRIBUTE ? child(syntax, 0) : NULL;
    if (!owner || owner->kind != SYNTAX_NAME || !name_set_has(attributes->owners, owner->text))
        return NULL;
    for (; shadows; shadows = shadows->outer)
        if (name_set_has(&shadows->names, owner->text))
            return NULL;
    return arena_format(attributes->arena, "%s.%s", owner->text, syntax->text);
}

static void visit_attributes(Attributes *attributes, const Shadows *shadows, Syntax *syntax,
                             bool is_target, bool rewrites) {
    if (!syntax)
        return;
    const char *name = attribute_name(attributes, shadows, syntax);
    if (name && is_target)
        name_set_add(attributes->arena, &attributes->assigned, name);
    if (name && rewrites && name_set_has(&attributes->assigned, name))
        *syntax = *syntax_like(attributes->arena, syntax, SYNTAX_NAME, name);
    Shadows inner = {.outer = shadows};
    if (syntax->kind == SYNTAX_DEF || syntax->kind == SYNTAX_LAMBDA)
        inner.names = own_variables(attributes->arena, syntax);
    bool assigns = syntax->kind == SYNTAX_ASSIGN || syntax->kind == SYNTAX_AUGMENT ||
                   syntax->kind == SYNTAX_DECLARE;
    bool unpacks = is_target && (syntax->kind == SYNTAX_TUPLE || syntax->kind == SYNTAX_LIST);
    for (size_t i = 0; i < syntax->children.count; i++)
        visit_attributes(attributes, inner.names.list.count ? &inner : shadows, child(syntax, i),
                         unpacks || (assigns && i), rewrites);
}

NameSet hoist_assigned_attributes(Arena *arena, Syntax *statements, const NameSet *owners) {
    Attributes attributes = {.arena = arena, .owners = owners};
    visit_attributes(&attributes, NULL, statements, false, false);
    if (attributes.assigned.list.count)
        visit_attributes(&attributes, NULL, statements, false, true);
    return attributes.assigned;
}

static bool is_constant(const Module *module, const Syntax *syntax) {
    for (size_t i = 0; syntax->kind == SYNTAX_TUPLE && i < syntax->children.count; i++)
        if (!is_constant(module, child(syntax, i)))
            return false;
    const Definition *definition = resolve_at_top(module, syntax);
    return syntax->kind == SYNTAX_TUPLE || is_literal(syntax) ||
           (definition && definition->kind != DEFINITION_VARIABLE &&
            (definition->kind != DEFINITION_INLINED || is_literal(definition->syntax)));
}

static void add_assignment(Module *module, Syntax *target, Syntax *value,
                           SyntaxVector *statements) {
    PUSH(module->arena, *statements,
         syntax_with(module->arena, value, SYNTAX_ASSIGN, NULL, CHILDREN(value, target)));
}

static void hoist(Module *module, Syntax **expression, const char *name, SyntaxVector *statements) {
    Syntax *variable = syntax_like(module->arena, *expression, SYNTAX_NAME, name);
    define_variable(module, name, *expression);
    add_assignment(module, variable, *expression, statements);
    *expression = variable;
}

static bool is_enumeration(const Module *module, const Syntax *class) {
    const Syntax *bases = child(class, DEF_PARAMETERS);
    return bases->children.count == 1 &&
           has_path(resolve_at_top(module, child(bases, 0)), "enum.Enum");
}

/* For an enumeration whose members stand for their values, the first letter of their labels (see
 * evaluator/python/classes.c). Otherwise 0. */
static char label_style(const Module *module, const Syntax *class) {
    const Syntax *bases = child(class, DEF_PARAMETERS);
    size_t count = bases->children.count;
    const Definition *base = count ? resolve_at_top(module, child(bases, count - 1)) : NULL;
    const char *path = base && base->kind == DEFINITION_PATH ? base->name : "";
    if (is_one_of(path, "enum.IntEnum enum.StrEnum"))
        return 'v';
    return (char)(!strcmp(path, "enum.IntFlag")             ? 'i'
                  : !strcmp(path, "enum.Flag")              ? 'f'
                  : count > 1 && !strcmp(path, "enum.Enum") ? 'n'
                                                            : 0);
}

static bool is_attribute(const Syntax *member) {
    return member->kind != SYNTAX_DEF && member_name(member) && child(member, 0) &&
           !starts_with(member_name(member), "__");
}

/* A host has only a member's value to pass. */
static void accept_values(Module *module, Syntax *function, const Syntax *parameter) {
    Arena *arena = module->arena;
    const Definition *class =
        child(parameter, 0) ? resolve_at_top(module, child(parameter, 0)) : NULL;
    if (!class || class->kind != DEFINITION_CLASS ||
        !(is_enumeration(module, class->syntax) || label_style(module, class->syntax)))
        return;
    Syntax *name = syntax_like(arena, parameter, SYNTAX_NAME, parameter->text);
    Syntax *call =
        syntax_with(arena, parameter, SYNTAX_CALL, NULL,
                    CHILDREN(syntax_like(arena, name, SYNTAX_NAME, "<_as_member>"), name));
    const Syntax *members = child(class->syntax, DEF_BODY);
    for (size_t i = 0; i < members->children.count; i++)
        if (is_attribute(child(members, i)))
            PUSH(arena, call->children, child(child(members, i), 0));
    Syntax *body = syntax_like(arena, function, SYNTAX_SUITE, NULL);
    add_assignment(module, name, call, &body->children);
    for (size_t i = 0; i < child(function, DEF_BODY)->children.count; i++)
        PUSH(arena, body->children, child(child(function, DEF_BODY), i));
    function->children.items[DEF_BODY] = body;
}

/* Python evaluates an annotation at the `def`, which shows if it calls a function of the script. */
static void hoist_annotation(Module *module, Syntax *annotation, SyntaxVector *statements) {
    const Definition *callee = annotation && annotation->kind == SYNTAX_CALL
                                   ? resolve_at_top(module, child(annotation, 0))
                                   : NULL;
    if (callee && callee->kind == DEFINITION_FUNCTION &&
        !strchr("'\"", module->source->text[annotation->offset - 1]) &&
        !strstr(module->source->text, "from __future__ import annotations"))
        PUSH(module->arena, *statements, annotation);
}

void hoist_function(Module *module, Syntax *function, const char *name, SyntaxVector *statements) {
    const Syntax *parameters = child(function, DEF_PARAMETERS);
    for (size_t i = 0; i < parameters->children.count; i++) {
        Syntax *parameter = child(parameters, i);
        if (child(parameter, 1) && !is_constant(module, child(parameter, 1)))
            hoist(module, &parameter->children.items[1],
                  arena_format(module->arena, "%s(%s)", name, parameter->text), statements);
        if (!strchr(name, '.'))
            accept_values(module, function, parameter);
    }
    for (size_t i = 0; i < parameters->children.count; i++)
        hoist_annotation(module, child(child(parameters, i), 0), statements);
    hoist_annotation(module, child(function, DEF_RESULT), statements);
}

/* The body of a class sees the attributes that it has assigned so far. */
static void substitute_attributes(const Map *attributes, Syntax **syntax) {
    if (!*syntax || (*syntax)->kind == SYNTAX_LAMBDA)
        return;
    Syntax *value =
        (*syntax)->kind == SYNTAX_NAME ? map_get_string(attributes, (*syntax)->text) : NULL;
    if (value) {
        *syntax = value;
        return;
    }
    size_t count = (*syntax)->kind == SYNTAX_COMPREHENSION ? 0 : (*syntax)->children.count;
    for (size_t i = 0; i < count; i++)
        substitute_attributes(attributes, &(*syntax)->children.items[i]);
    if ((*syntax)->kind == SYNTAX_COMPREHENSION)
        substitute_attributes(attributes, &child(*syntax, 1)->children.items[0]);
}

static bool calls(const Module *module, const Syntax *syntax, const char *path) {
    return syntax->kind == SYNTAX_CALL && has_path(resolve_at_top(module, child(syntax, 0)), path);
}

/* With only a default or a factory, `dataclasses.field` becomes the expression that gives that. */
static void hoist_default(Module *module, Syntax **field, const char *name,
                          SyntaxVector *statements) {
    for (size_t i = 1; i < (*field)->children.count; i++) {
        Syntax *option = child(*field, i);
        if (option->kind == SYNTAX_KEYWORD && !strcmp(option->text, "default") &&
            !is_constant(module, child(option, 0)))
            hoist(module, &option->children.items[0], name, statements);
    }
    const Syntax *only = (*field)->children.count == 2 ? child(*field, 1) : NULL;
    if (only && only->kind == SYNTAX_KEYWORD && !strcmp(only->text, "default"))
        *field = child(only, 0);
    else if (only && only->kind == SYNTAX_KEYWORD && !strcmp(only->text, "default_factory"))
        *field = syntax_with(module->arena, *field, SYNTAX_CALL, NULL, CHILDREN(child(only, 0)));
}

static void hoist_attribute(Module *module, Syntax *member, const char *name,
                            const NameSet *assigned, SyntaxVector *statements) {
    Syntax **value = &member->children.items[0];
    if (calls(module, *value, "dataclasses.field")) {
        hoist_default(module, value, name, statements);
        if ((*value)->kind == SYNTAX_CALL || !name_set_has(assigned, name))
            return;
    }
    member->integer = name_set_has(assigned, name);
    if (member->integer || !is_constant(module, *value))
        hoist(module, value, name, statements);
}

typedef struct {
    Map members; /* by the spelling of a value */
    int64_t last;
} Enumeration;

static void hoist_member(Module *module, const Syntax *class, Syntax *member,
                         Enumeration *enumeration, SyntaxVector *statements) {
    Arena *arena = module->arena;
    Syntax *value = child(member, 0);
    if (calls(module, value, "enum.auto")) {
        value = syntax_like(arena, value, SYNTAX_INT, NULL);
        value->integer = (int64_t)((uint64_t)enumeration->last + 1);
    }
    enumeration->last = value->kind == SYNTAX_INT ? value->integer : enumeration->last;
    const char *spelling =
        value->kind == SYNTAX_INT || value->kind == SYNTAX_BOOL
            ? arena_format(arena, "%lld", (long long)value->integer)
        : value->kind == SYNTAX_FLOAT && fabs(value->real) < 0x1p62 &&
                value->real == trunc(value->real)
            ? arena_format(arena, "%lld", (long long)value->real)
        : value->kind == SYNTAX_STRING
            ? arena_format(arena, "'%s'", value->text)
            : arena_substring(arena, module->source->text + value->offset, value->length);
    Syntax *same = value->kind == SYNTAX_NAME && strchr(value->text, '.')
                       ? value
                       : map_get_string(&enumeration->members, spelling);
    if (same) {
        member->children.items[0] = same;
        return;
    }
    char style = label_style(module, class);
    if (style) {
        const char *label = arena_format(arena, "%c%s.%s", style, class->text, member_name(member));
        member->children.items[0] =
            syntax_with(arena, member, SYNTAX_CALL, NULL,
                        CHILDREN(syntax_like(arena, member, SYNTAX_NAME, "<_labelled>"), value,
                                 syntax_like(arena, member, SYNTAX_STRING, label)));
        map_put_string(arena, &enumeration->members, spelling, child(member, 0));
        return;
    }
    Syntax *owner = syntax_like(arena, member, SYNTAX_NAME, class->text);
    Syntax *allocation = syntax_with(
        arena, member, SYNTAX_CALL, NULL,
        CHILDREN(syntax_with(arena, member, SYNTAX_ATTRIBUTE, "__new__", CHILDREN(owner))));
    member->children.items[0] = syntax_with(
        arena, member, SYNTAX_CALL, NULL,
        CHILDREN(syntax_like(arena, member, SYNTAX_NAME, "<_enum_member>"), allocation,
                 syntax_like(arena, member, SYNTAX_STRING, member_name(member)), value));
    hoist(module, &member->children.items[0],
          arena_format(arena, "%s.%s", class->text, member_name(member)), statements);
    map_put_string(arena, &enumeration->members, spelling, child(member, 0));
}

/* Objects also see an attribute that their class gets only later. */
static void add_late_attributes(Module *module, Syntax *class, const NameSet *assigned) {
    Arena *arena = module->arena;
    const char *prefix = arena_format(arena, "%s.", class->text);
    for (size_t i = 0; i < assigned->list.count; i++) {
        const char *name = assigned->list.items[i];
        if (!starts_with(name, prefix) ||
            class_member(&(Definition){.syntax = class}, name + strlen(prefix)))
            continue;
        Syntax *member =
            syntax_with(arena, class, SYNTAX_ASSIGN, NULL,
                        CHILDREN(syntax_like(arena, class, SYNTAX_NAME, name),
                                 syntax_like(arena, class, SYNTAX_NAME, name + strlen(prefix))));
        member->integer = true;
        PUSH(arena, child(class, DEF_BODY)->children, member);
    }
}

/* A function that is assigned in a class is a method, as in `__radd__ = __add__`. */
static void make_method(Module *module, const Syntax *class, size_t index) {
    const Syntax *body = child(class, DEF_BODY);
    Syntax *member = child(body, index);
    if (member->kind != SYNTAX_ASSIGN || member->children.count != 2)
        return;
    const Syntax *function = child(member, 0);
    const Definition *global = resolve_at_top(module, function);
    const char *name = function->kind == SYNTAX_NAME ? function->text : "";
    if (global && global->kind == DEFINITION_FUNCTION && !is_static_method(global->syntax))
        function = global->syntax;
    for (size_t i = 0; *name && i < index; i++)
        if (member_name(child(body, i)) && !strcmp(member_name(child(body, i)), name))
            function = child(body, i);
    if (function->kind != SYNTAX_DEF && function->kind != SYNTAX_LAMBDA)
        return;
    *member = *syntax_with(module->arena, function, SYNTAX_DEF, member_name(member),
                           function->children.items, function->children.count);
}

static void mangle(Arena *arena, const char *owner, Syntax *syntax) {
    if (!syntax)
        return;
    bool is_name = syntax->kind == SYNTAX_NAME || syntax->kind == SYNTAX_ATTRIBUTE ||
                   syntax->kind == SYNTAX_DEF || syntax->kind == SYNTAX_PARAMETER;
    if (is_name && starts_with(syntax->text, "__") && !ends_with(syntax->text, "__"))
        syntax->text = arena_format(arena, "_%s%s", owner, syntax->text);
    for (size_t i = 0; i < syntax->children.count; i++)
        mangle(arena, owner, child(syntax, i));
}

void mangle_private_names(Arena *arena, Syntax *class) {
    const char *owner = class->text + strspn(class->text, "_");
    if (*owner)
        mangle(arena, owner, child(class, DEF_BODY));
}

/* `~` needs to know all the flags of its class. */
static void add_inversion(Module *module, Syntax *class) {
    Arena *arena = module->arena;
    Syntax *body = child(class, DEF_BODY);
    Syntax *is_int = syntax_like(arena, class, SYNTAX_BOOL, NULL);
    is_int->integer = label_style(module, class) == 'i';
    Syntax *call = syntax_with(arena, class, SYNTAX_CALL, NULL,
                               CHILDREN(syntax_like(arena, class, SYNTAX_NAME, "<_inverted_flags>"),
                                        syntax_like(arena, class, SYNTAX_NAME, "self"), is_int));
    for (size_t i = 0; i < body->children.count; i++)
        if (is_attribute(child(body, i)))
            PUSH(arena, call->children,
                 syntax_with(arena, class, SYNTAX_ATTRIBUTE, member_name(child(body, i)),
                             CHILDREN(syntax_like(arena, class, SYNTAX_NAME, class->text))));
    Syntax *self = syntax_like(arena, class, SYNTAX_PARAMETER, "self");
    Syntax *result = syntax_with(arena, class, SYNTAX_RETURN, NULL, CHILDREN(call));
    PUSH(arena, body->children,
         syntax_with(arena, class, SYNTAX_DEF, "__invert__",
                     CHILDREN(syntax_with(arena, class, SYNTAX_TUPLE, NULL, CHILDREN(self)), NULL,
                              syntax_with(arena, class, SYNTAX_SUITE, NULL, CHILDREN(result)),
                              syntax_like(arena, class, SYNTAX_TUPLE, NULL))));
}

void hoist_class(Module *module, Syntax *class, const NameSet *assigned, SyntaxVector *statements) {
    const Syntax *body = child(class, DEF_BODY);
    Map attributes = {0};
    Enumeration enumeration = {0};
    for (size_t i = 0; i < body->children.count; i++) {
        Syntax *member = child(body, i);
        /* A statement that the class ignores cannot run, and spoils what it might have changed. */
        if (!member_name(member) && member->children.count && member->kind != SYNTAX_CLASS &&
            member->kind != SYNTAX_ASSIGN && member->kind != SYNTAX_IMPORT)
            PUSH(module->arena, *statements,
                 syntax_with(module->arena, member, SYNTAX_UNSUPPORTED,
                             "this statement in the body of a class", CHILDREN(member)));
        if (!member_name(member))
            continue;
        if (!is_enumeration(module, class))
            make_method(module, class, i);
        const char *name = arena_format(module->arena, "%s.%s", class->text, member_name(member));
        if (member->kind == SYNTAX_DEF) {
            if (name_set_has(assigned, name))
                fail_in_source(ERROR_UNSUPPORTED, module->source, member->offset, member->length,
                               "the method '%s' is assigned to, which is not supported", name);
            const Syntax *parameters = child(member, DEF_PARAMETERS);
            for (size_t j = 0; j < parameters->children.count; j++)
                substitute_attributes(&attributes, &child(parameters, j)->children.items[1]);
            hoist_function(module, member, name, statements);
        } else if (is_attribute(member)) {
            substitute_attributes(&attributes, &member->children.items[0]);
            if (is_enumeration(module, class) ||
                (label_style(module, class) && is_literal(child(member, 0))))
                hoist_member(module, class, member, &enumeration, statements);
            else
                hoist_attribute(module, member, name, assigned, statements);
            map_put_string(module->arena, &attributes, member_name(member), child(member, 0));
        }
    }
    add_late_attributes(module, class, assigned);
    char style = label_style(module, class);
    if ((style == 'f' || style == 'i') &&
        !class_member(&(Definition){.syntax = class}, "__invert__"))
        add_inversion(module, class);
}
