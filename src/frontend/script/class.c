/* Classes. A named tuple or a dataclass is made from its declared fields; any other class makes an
 * empty object, gives it the class's attributes and calls `__init__`. */
#include <string.h>

#include "frontend/script/lower.h"
#include "support/memory.h"

static const char named_tuple_paths[] = "typing.NamedTuple collections.namedtuple";

const char *member_name(const Syntax *statement) {
    if (statement->kind == SYNTAX_DEF)
        return statement->text;
    bool assigns = statement->kind == SYNTAX_ASSIGN || statement->kind == SYNTAX_DECLARE;
    return assigns && child(statement, 1)->kind == SYNTAX_NAME ? child(statement, 1)->text : NULL;
}

const Syntax *class_member(const Definition *definition, const char *name) {
    for (; definition; definition = definition->base) {
        const Syntax *body = child(definition->syntax, DEF_BODY);
        for (size_t i = body->children.count; i--;) {
            const char *member = member_name(child(body, i));
            if (member && child(child(body, i), 0) && !strcmp(member, name))
                return child(body, i);
        }
    }
    return NULL;
}

static const Syntax *first_decorator(const Syntax *member, SyntaxKind kind) {
    const Syntax *first =
        member->kind == SYNTAX_DEF ? child(child(member, DEF_DECORATORS), 0) : NULL;
    return first && first->kind == kind ? first : NULL;
}

bool is_static_method(const Syntax *member) {
    const Syntax *first = first_decorator(member, SYNTAX_NAME);
    return first && !strcmp(first->text, "staticmethod");
}

const char *accessor_kind(const Syntax *member) {
    const Syntax *name = first_decorator(member, SYNTAX_NAME);
    const Syntax *attribute = first_decorator(member, SYNTAX_ATTRIBUTE);
    if (name && !strcmp(name->text, "property"))
        return "getter";
    return attribute && !strcmp(attribute->text, "setter") ? attribute->text : NULL;
}

/* Declares a field for each name in the string, which spaces or commas separate. */
static void declare_fields(const Module *module, Syntax *body, const Syntax *names) {
    if (!names || names->kind != SYNTAX_STRING)
        fail_in_source(ERROR_UNSUPPORTED, module->source, body->offset, body->length,
                       "the fields of a named tuple must be string literals");
    for (const char *next = names->text; *(next += strspn(next, ", "));
         next += strcspn(next, ", ")) {
        const char *name = arena_substring(module->arena, next, strcspn(next, ", "));
        Syntax *field = syntax_like(module->arena, names, SYNTAX_DECLARE, NULL);
        PUSH(module->arena, field->children, NULL);
        PUSH(module->arena, field->children, syntax_like(module->arena, names, SYNTAX_NAME, name));
        PUSH(module->arena, body->children, field);
    }
}

const Syntax *named_tuple_class(const Module *module, const Syntax *statement) {
    Arena *arena = module->arena;
    const Syntax *call = statement->kind == SYNTAX_ASSIGN ? child(statement, 0) : NULL;
    if (!call || call->kind != SYNTAX_CALL || call->children.count != 3 ||
        !member_name(statement) ||
        !is_one_of(resolve_path(&(Lowering){.arena = arena, .module = module}, child(call, 0)),
                   named_tuple_paths))
        return NULL;
    Syntax *body = syntax_like(arena, call, SYNTAX_SUITE, NULL);
    const Syntax *fields = child(call, 2);
    if (fields->kind != SYNTAX_LIST && fields->kind != SYNTAX_TUPLE)
        declare_fields(module, body, fields);
    for (size_t i = 0; i < fields->children.count; i++) {
        const Syntax *field = child(fields, i);
        declare_fields(module, body, field->kind == SYNTAX_TUPLE ? child(field, 0) : field);
    }
    Syntax *bases = syntax_like(arena, call, SYNTAX_TUPLE, NULL);
    PUSH(arena, bases->children, child(call, 0));
    Syntax *parts[] = {bases, NULL, body, syntax_like(arena, call, SYNTAX_TUPLE, NULL)};
    Syntax *definition = syntax_like(arena, statement, SYNTAX_CLASS, member_name(statement));
    for (size_t i = 0; i <= DEF_DECORATORS; i++)
        PUSH(arena, definition->children, parts[i]);
    return definition;
}

/* Whether one of the class's bases or decorators is among the paths. */
static bool is_marked(const Lowering *lowering, const Definition *definition, size_t position,
                      const char *paths) {
    Lowering outside = {.arena = lowering->arena, .module = definition->module};
    const Syntax *marks = child(definition->syntax, position);
    for (size_t i = 0; i < marks->children.count; i++) {
        const Syntax *mark = child(marks, i);
        if (is_one_of(resolve_path(&outside, mark->kind == SYNTAX_CALL ? child(mark, 0) : mark),
                      paths))
            return true;
    }
    return false;
}

static bool is_named_tuple(const Lowering *lowering, const Definition *definition) {
    return is_marked(lowering, definition, DEF_PARAMETERS, named_tuple_paths);
}

static bool is_dataclass(const Lowering *lowering, const Definition *definition) {
    return is_marked(lowering, definition, DEF_DECORATORS, "dataclasses.dataclass");
}

static void collect_fields(Arena *arena, const Definition *definition, SyntaxVector *fields) {
    if (definition->base)
        collect_fields(arena, definition->base, fields);
    const Syntax *body = child(definition->syntax, DEF_BODY);
    for (size_t i = 0; i < body->children.count; i++) {
        if (child(body, i)->kind == SYNTAX_DECLARE && member_name(child(body, i)))
            PUSH(arena, *fields, child(body, i));
    }
}

static void add_to_unit(Lowering *lowering, const Definition *definition) {
    Arena *arena = lowering->unit->arena;
    SyntaxVector fields = {0};
    if (is_named_tuple(lowering, definition) || is_dataclass(lowering, definition))
        collect_fields(lowering->arena, definition, &fields);
    const char **names = NEW_ARRAY(arena, const char *, fields.count);
    for (size_t i = 0; i < fields.count; i++)
        names[i] = arena_string(arena, member_name(fields.items[i]));
    Class *added = NEW(arena, Class);
    *added = (Class){arena_string(arena, definition->name), names, fields.count};
    unit_add_class(lowering->unit, added);
}

const Type *declare_class(Lowering *lowering, const Definition *definition) {
    if (!unit_find_class(lowering->unit, definition->name))
        add_to_unit(lowering, definition);
    /* A subclass, or an enumeration's value, may stand where another class is declared. */
    bool is_exact = is_named_tuple(lowering, definition) || definition->module->find_shared;
    return is_exact ? type_class(lowering->unit->arena,
                                 unit_find_class(lowering->unit, definition->name)->name)
                    : type_of_kind(TYPE_ANY);
}

static size_t field_position(Lowering *lowering, SyntaxVector fields, const Syntax *argument,
                             size_t position) {
    if (argument->kind == SYNTAX_KEYWORD) {
        for (position = 0; position < fields.count; position++) {
            if (!strcmp(member_name(fields.items[position]), argument->text))
                break;
        }
    }
    if (position >= fields.count)
        fail_at_syntax(lowering, argument, ERROR_INVALID, "the class has no field for this");
    return position;
}

/* The call's arguments in the order of the fields, with defaults for those that it leaves out. */
static Value **field_values(Lowering *lowering, const Syntax *call, const Definition *definition,
                            SyntaxVector fields) {
    Value **values = NEW_ARRAY(lowering->arena, Value *, fields.count);
    const Syntax *first = child(call, 1);
    if (call->children.count == 2 && first->kind == SYNTAX_STARRED) {
        Value *sequence = lower_expression(lowering, child(first, 0));
        Node *unpack = emit_node(lowering, call, PRIM_TupleUnpack, &sequence, 1);
        for (size_t i = 0; i < fields.count; i++)
            values[i] = add_output(unpack);
        return values;
    }
    for (size_t i = 1; i < call->children.count; i++) {
        const Syntax *argument = child(call, i);
        size_t position = field_position(lowering, fields, argument, i - 1);
        if (values[position])
            fail_at_syntax(lowering, argument, ERROR_INVALID, "this field is given twice");
        values[position] = lower_expression(
            lowering, argument->kind == SYNTAX_KEYWORD ? child(argument, 0) : argument);
    }
    for (size_t i = 0; i < fields.count; i++) {
        const Syntax *field = fields.items[i];
        if (!values[i] && !child(field, 0))
            fail_at_syntax(lowering, call, ERROR_INVALID, "the field '%s' of '%s' is missing",
                           member_name(field), definition->name);
        if (!values[i])
            values[i] = lower_detached(lowering, definition->module, child(field, 0));
    }
    return values;
}

static void set_field(Lowering *lowering, const Syntax *at, Value *object, const Syntax *member,
                      Value *value) {
    node_set(emit_node(lowering, at, PRIM_SetAttr, INPUTS(object, value)),
             attribute_string(ATTR_name, member_name(member)));
}

static void set_class_attributes(Lowering *lowering, const Syntax *at, Value *object,
                                 const Definition *definition, const Definition *made) {
    if (definition->base)
        set_class_attributes(lowering, at, object, definition->base, made);
    const Syntax *body = child(definition->syntax, DEF_BODY);
    for (size_t i = 0; i < body->children.count; i++) {
        const Syntax *member = child(body, i);
        const char *name = member_name(member);
        bool is_field = member->kind == SYNTAX_DECLARE && is_dataclass(lowering, definition);
        if (name && member->kind != SYNTAX_DEF && child(member, 0) && !starts_with(name, "__") &&
            !is_field && !member->integer && class_member(made, name) == member)
            set_field(lowering, at, object, member,
                      lower_detached(lowering, definition->module, child(member, 0)));
    }
}

static void call_initializer(Lowering *lowering, const Syntax *call, Value *object,
                             const Definition *definition, const char *method) {
    if (!class_member(definition, method) && call->children.count > 1)
        fail_at_syntax(lowering, call, ERROR_INVALID, "'%s' takes no arguments", definition->name);
    if (!class_member(definition, method))
        return;
    Node *node = emit_with_arguments(lowering, call, 1, PRIM_CallFunction, object);
    node_set(node, attribute_string(ATTR_name, arena_format(lowering->arena, "%s.%s",
                                                            definition->name, method)));
    add_output(node);
}

Value *lower_allocation(Lowering *lowering, const Syntax *call, const Definition *definition) {
    Value *object = emit_named(lowering, call, PRIM_CreateObject, definition->name, NULL, 0);
    /* An archive spells out this class, but `with` knows a context by this field alone. */
    if (!strcmp(definition->name, "__torch__.torch.autograd.grad_mode.no_grad"))
        node_set(emit_node(lowering, call, PRIM_SetAttr, INPUTS(object, lowering->truth[0])),
                 attribute_string(ATTR_name, "grad_enabled"));
    return object;
}

/* Making or using an object would silently pass these by. */
static void refuse_hooks(Lowering *lowering, const Syntax *call, const Definition *definition) {
    static const char *const hooks[] = {"__setattr__", "__getattribute__",  "__new__",
                                        "__del__",     "__init_subclass__", "__set__",
                                        "__get__"};
    for (size_t i = 0; i < COUNT_OF(hooks); i++)
        if (class_member(definition, hooks[i]))
            fail_at_syntax(lowering, call, ERROR_UNSUPPORTED, "'%s.%s' is not supported",
                           definition->name, hooks[i]);
}

Value *lower_construction(Lowering *lowering, const Syntax *call, const Definition *definition) {
    refuse_hooks(lowering, call, definition);
    declare_class(lowering, definition);
    SyntaxVector fields = {0};
    collect_fields(lowering->arena, definition, &fields);
    if (is_named_tuple(lowering, definition))
        return emit_named(lowering, call, PRIM_TupleConstruct, definition->name,
                          field_values(lowering, call, definition, fields), fields.count);
    Value *object = emit_named(lowering, call, PRIM_CreateObject, definition->name, NULL, 0);
    set_class_attributes(lowering, call, object, definition, definition);
    if (!is_dataclass(lowering, definition)) {
        call_initializer(lowering, call, object, definition, "__init__");
        return object;
    }
    Value **values = field_values(lowering, call, definition, fields);
    for (size_t i = 0; i < fields.count; i++)
        set_field(lowering, call, object, fields.items[i], values[i]);
    Syntax bare = *call;
    bare.children.count = 1;
    call_initializer(lowering, &bare, object, definition, "__post_init__");
    return object;
}
