/* Classes. A named tuple or a dataclass is made from its declared fields; any other class makes an
 * empty object, gives it the class's attributes and calls `__init__`. */
#include <string.h>

#include "frontend/script/lower.h"

static const char named_tuple_paths[] = "typing.NamedTuple collections.namedtuple";

const char *member_name(const Syntax *statement) {
    if (statement->kind == SYNTAX_DEF)
        return statement->text;
    bool assigns = statement->kind == SYNTAX_ASSIGN || statement->kind == SYNTAX_DECLARE;
    return assigns && child(statement, 1)->kind == SYNTAX_NAME ? child(statement, 1)->text : NULL;
}

const char *sole_target(const Syntax *statement) {
    bool is_plain = statement->kind == SYNTAX_DECLARE ||
                    (statement->kind == SYNTAX_ASSIGN && statement->children.count == 2);
    return is_plain ? member_name(statement) : NULL;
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
    /* A cached property is refused, which must show when it is read. */
    if ((name && is_one_of(name->text, "property cached_property")) ||
        (attribute && !strcmp(attribute->text, "cached_property")))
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
        Syntax *target = syntax_like(module->arena, names, SYNTAX_NAME, name);
        PUSH(module->arena, body->children,
             syntax_with(module->arena, names, SYNTAX_DECLARE, NULL, CHILDREN(NULL, target)));
    }
}

const Syntax *named_tuple_class(const Module *module, const Syntax *statement) {
    Arena *arena = module->arena;
    const Syntax *call = statement->kind == SYNTAX_ASSIGN ? child(statement, 0) : NULL;
    if (!call || call->kind != SYNTAX_CALL || call->children.count != 3 ||
        !member_name(statement) ||
        !has_path(resolve_at_top(module, child(call, 0)), named_tuple_paths))
        return NULL;
    /* The text of the body is the name that the tuples show. */
    const char *shown = child(call, 1)->kind == SYNTAX_STRING ? child(call, 1)->text : NULL;
    Syntax *body = syntax_like(arena, call, SYNTAX_SUITE, shown);
    const Syntax *fields = child(call, 2);
    if (fields->kind != SYNTAX_LIST && fields->kind != SYNTAX_TUPLE)
        declare_fields(module, body, fields);
    for (size_t i = 0; i < fields->children.count; i++) {
        const Syntax *field = child(fields, i);
        declare_fields(module, body, field->kind == SYNTAX_TUPLE ? child(field, 0) : field);
    }
    Syntax *bases = syntax_with(arena, call, SYNTAX_TUPLE, NULL, CHILDREN(child(call, 0)));
    return syntax_with(arena, statement, SYNTAX_CLASS, member_name(statement),
                       CHILDREN(bases, NULL, body, syntax_like(arena, call, SYNTAX_TUPLE, NULL)));
}

bool derives_from(const Definition *definition, const Definition *ancestor) {
    for (; definition && definition != ancestor; definition = definition->base) {
        const Syntax *bases = child(definition->syntax, DEF_PARAMETERS);
        for (size_t i = 0; i < bases->children.count; i++)
            if (resolve_mark(definition->module, child(bases, i)) == ancestor)
                return true;
    }
    return definition;
}

/* The one of the class's bases or decorators that is among the paths, or NULL. */
static const Syntax *find_mark(const Definition *definition, size_t position, const char *paths) {
    const Syntax *marks = child(definition->syntax, position);
    for (size_t i = 0; i < marks->children.count; i++)
        if (has_path(resolve_mark(definition->module, child(marks, i)), paths))
            return child(marks, i);
    return NULL;
}

static bool is_named_tuple(const Definition *definition) {
    return find_mark(definition, DEF_PARAMETERS, named_tuple_paths);
}

static const Syntax *dataclass_decorator(const Definition *definition) {
    return find_mark(definition, DEF_DECORATORS, "dataclasses.dataclass");
}

static bool read_option(const Syntax *call, const char *name, bool fallback) {
    const Syntax *value = keyword_argument(call, name);
    return value ? value->kind == SYNTAX_BOOL && value->integer : fallback;
}

/* The nearest dataclass that writes `method` for this class, unless its `option` is off. NULL if
 * there is none, or if a method written by hand comes first. */
static const Definition *writer_of(const Definition *definition, const char *method,
                                   const char *option) {
    for (; definition; definition = definition->base) {
        if (class_member(&(Definition){.syntax = definition->syntax}, method))
            return NULL;
        const Syntax *decorator = dataclass_decorator(definition);
        if (decorator && read_option(decorator, option, true))
            return definition;
    }
    return NULL;
}

typedef struct {
    const Syntax *member;
    const Syntax *options;  /* the call of `dataclasses.field`, or NULL */
    const Syntax *fallback; /* its default, or NULL */
    bool is_keyword_only;
} Field;

typedef VECTOR(Field) FieldVector;

static bool is_annotated_as(const Definition *definition, const Syntax *member, const char *path) {
    const Definition *type =
        child(member, 2) ? resolve_mark(definition->module, child(member, 2)) : NULL;
    if (!type && child(member, 2) && !strcmp(path, "typing.ClassVar")) {
        const char *text = definition->module->source->text + child(member, 2)->offset;
        return starts_with(text + strspn(text, "'\""), "ClassVar");
    }
    return has_path(type, path);
}

static Field read_field(const Definition *definition, const Syntax *member, bool is_keyword_only) {
    const Syntax *value = child(member, 0);
    const Definition *callee =
        value && value->kind == SYNTAX_CALL ? resolve_mark(definition->module, value) : NULL;
    if (!has_path(callee, "dataclasses.field"))
        return (Field){member, NULL, value, is_keyword_only};
    const Syntax *factory = keyword_argument(value, "default_factory");
    return (Field){member, value,
                   factory ? syntax_with(definition->module->arena, factory, SYNTAX_CALL, NULL,
                                         CHILDREN((Syntax *)factory))
                           : keyword_argument(value, "default"),
                   read_option(value, "kw_only", is_keyword_only)};
}

static size_t field_named(FieldVector fields, const char *name) {
    size_t position = 0;
    while (position < fields.count && strcmp(member_name(fields.items[position].member), name) != 0)
        position++;
    return position;
}

/* A field that a subclass declares again keeps its place. */
static FieldVector list_fields(Arena *arena, const Definition *definition) {
    if (!definition)
        return (FieldVector){0};
    FieldVector fields = list_fields(arena, definition->base);
    const Syntax *decorator = dataclass_decorator(definition);
    if (!decorator && !is_named_tuple(definition))
        return fields;
    bool is_keyword_only = read_option(decorator, "kw_only", false);
    const Syntax *body = child(definition->syntax, DEF_BODY);
    for (size_t i = 0; i < body->children.count; i++) {
        const Syntax *member = child(body, i);
        if (member->kind != SYNTAX_DECLARE || !member_name(member) ||
            is_annotated_as(definition, member, "typing.ClassVar"))
            continue;
        if (is_annotated_as(definition, member, "dataclasses.KW_ONLY")) {
            is_keyword_only = true;
            continue;
        }
        size_t position =
            definition->base ? field_named(fields, member_name(member)) : fields.count;
        if (position == fields.count)
            PUSH(arena, fields, (Field){0});
        fields.items[position] = read_field(definition, member, is_keyword_only);
    }
    return fields;
}

const Syntax *implied_repr(const Definition *definition) {
    Arena *arena = definition->module->arena;
    const Syntax *at = definition->syntax;
    const char *shown = child(at, DEF_BODY)->text;
    bool is_renamed = shown && strcmp(shown, at->text) != 0;
    const Definition *writer = is_renamed ? definition : writer_of(definition, "__repr__", "repr");
    if (!writer)
        return NULL;
    FieldVector fields = list_fields(arena, writer);
    Syntax *format = syntax_like(arena, at, SYNTAX_FORMAT, NULL);
    Text template = {.arena = arena};
    for (size_t i = 0; i < fields.count; i++) {
        const char *name = member_name(fields.items[i].member);
        if (!read_option(fields.items[i].options, "repr", true))
            continue;
        text_format(&template, "%s%s={!r}", format->children.count ? ", " : "", name);
        PUSH(arena, format->children,
             syntax_with(arena, at, SYNTAX_ATTRIBUTE, name,
                         CHILDREN(syntax_like(arena, at, SYNTAX_NAME, "self"))));
    }
    format->text =
        arena_format(arena, "%s(%s)", is_renamed ? shown : at->text, text_string(&template));
    Syntax *self = syntax_like(arena, at, SYNTAX_PARAMETER, "self");
    Syntax *result = syntax_with(arena, at, SYNTAX_RETURN, NULL, CHILDREN(format));
    return syntax_with(arena, at, SYNTAX_DEF, "__repr__",
                       CHILDREN(syntax_with(arena, at, SYNTAX_TUPLE, NULL, CHILDREN(self)), NULL,
                                syntax_with(arena, at, SYNTAX_SUITE, NULL, CHILDREN(result)),
                                syntax_like(arena, at, SYNTAX_TUPLE, NULL)));
}

/* The unit lists the fields of a named tuple, and those by which a dataclass is compared. */
static void add_to_unit(Lowering *lowering, const Definition *definition) {
    Arena *arena = lowering->unit->arena;
    const Definition *compared = writer_of(definition, "__eq__", "eq");
    FieldVector fields =
        list_fields(lowering->arena, is_named_tuple(definition) ? definition : compared);
    NameVector names = {0};
    for (size_t i = 0; i < fields.count; i++)
        if (read_option(fields.items[i].options, "compare", true))
            PUSH(arena, names, arena_string(arena, member_name(fields.items[i].member)));
    /* A class that lists no field is compared by identity. */
    if (compared && !names.count)
        PUSH(arena, names, "<no field>");
    unit_add_class(lowering->unit,
                   &(Class){arena_string(arena, definition->name), names.items, names.count});
}

const Type *declare_class(Lowering *lowering, const Definition *definition) {
    if (!unit_find_class(lowering->unit, definition->name))
        add_to_unit(lowering, definition);
    /* A subclass, or an enumeration's value, may stand where another class is declared. */
    bool is_exact = is_named_tuple(definition) || definition->module->find_shared;
    return is_exact ? type_class(lowering->unit->arena,
                                 unit_find_class(lowering->unit, definition->name)->name)
                    : type_of_kind(TYPE_ANY);
}

static bool is_parameter(const Field *field) {
    return read_option(field->options, "init", true);
}

/* `next` is the first field that a positional argument may still fill. */
static size_t field_position(Lowering *lowering, FieldVector fields, const Syntax *argument,
                             size_t *next) {
    while (*next < fields.count &&
           (fields.items[*next].is_keyword_only || !is_parameter(&fields.items[*next])))
        ++*next;
    size_t position =
        argument->kind == SYNTAX_KEYWORD ? field_named(fields, argument->text) : (*next)++;
    if (position >= fields.count || !is_parameter(&fields.items[position]))
        fail_at(ERROR_INVALID, debug_of(lowering, argument), "the class has no field for this");
    return position;
}

/* The call's arguments in the order of the fields, with defaults for those that it leaves out. NULL
 * stands for a field that has no default and that `__init__` does not take. */
static Value **field_values(Lowering *lowering, const Syntax *call, const Definition *definition,
                            FieldVector fields) {
    Value **values = NEW_ARRAY(lowering->arena, Value *, fields.count);
    const Syntax *first = child(call, 1);
    bool is_spread = call->children.count == 2 && first->kind == SYNTAX_STARRED;
    if (is_spread) {
        Value *sequence = lower_expression(lowering, child(first, 0));
        Node *unpack = emit_node(lowering, call, PRIM_TupleUnpack, &sequence, 1);
        for (size_t i = 0; i < fields.count; i++)
            if (is_parameter(&fields.items[i]) && !fields.items[i].is_keyword_only)
                values[i] = add_output(unpack);
    }
    for (size_t i = 1, next = 0; !is_spread && i < call->children.count; i++) {
        const Syntax *argument = child(call, i);
        size_t position = field_position(lowering, fields, argument, &next);
        if (values[position])
            fail_at(ERROR_INVALID, debug_of(lowering, argument), "this field is given twice");
        values[position] = lower_expression(
            lowering, argument->kind == SYNTAX_KEYWORD ? child(argument, 0) : argument);
    }
    for (size_t i = 0; i < fields.count; i++) {
        const Field *field = &fields.items[i];
        if (!values[i] && field->fallback)
            values[i] = lower_detached(lowering, definition->module, field->fallback);
        if (!values[i] && (is_parameter(field) || is_named_tuple(definition)))
            fail_at(ERROR_INVALID, debug_of(lowering, call), "the field '%s' of '%s' is missing",
                    member_name(field->member), definition->name);
    }
    return values;
}

static Value *class_attribute(Lowering *lowering, const Definition *owner, const Syntax *member) {
    const Definition *source = resolve_at_top(owner->module, child(member, 0));
    Value *value = lower_detached(lowering, owner->module, child(member, 0));
    bool is_computed =
        source && source->kind == DEFINITION_VARIABLE && member->kind == SYNTAX_ASSIGN;
    if (is_computed)
        emit_builtin(lowering, member, "_require_no_method", &value, 1);
    return value;
}

/* `fields` get their values from the call instead. */
static void set_class_attributes(Lowering *lowering, const Syntax *at, Value *object,
                                 const Definition *definition, const Definition *made,
                                 FieldVector fields) {
    if (definition->base)
        set_class_attributes(lowering, at, object, definition->base, made, fields);
    const Syntax *body = child(definition->syntax, DEF_BODY);
    for (size_t i = 0; i < body->children.count; i++) {
        const Syntax *member = child(body, i);
        const char *name = member_name(member);
        if (name && member->kind != SYNTAX_DEF && child(member, 0) && !starts_with(name, "__") &&
            field_named(fields, name) == fields.count && !member->integer &&
            class_member(made, name) == member)
            emit_set_field(lowering, at, object, name,
                           class_attribute(lowering, definition, member));
    }
}

static void call_initializer(Lowering *lowering, const Syntax *call, Value *object,
                             const Definition *definition, const char *method) {
    if (!class_member(definition, method) && call->children.count > 1)
        fail_at(ERROR_INVALID, debug_of(lowering, call), "'%s' takes no arguments",
                definition->name);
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
        emit_set_field(lowering, call, object, "grad_enabled", lowering->truth[0]);
    return object;
}

static void check_options(Lowering *lowering, const Syntax *call) {
    for (size_t i = 1; call && call->kind == SYNTAX_CALL && i < call->children.count; i++) {
        const Syntax *option = child(call, i);
        if (option->kind != SYNTAX_KEYWORD ||
            (child(option, 0)->kind != SYNTAX_BOOL &&
             !is_one_of(option->text, "default default_factory metadata hash")))
            fail_at(ERROR_UNSUPPORTED, debug_of(lowering, option),
                    "this option must be True or False");
    }
}

/* What the `__init__` of the dataclass `writer` does. */
static void initialize_fields(Lowering *lowering, const Syntax *call, Value *object,
                              const Definition *definition, const Definition *writer) {
    FieldVector fields = list_fields(lowering->arena, writer);
    Value **values = field_values(lowering, call, definition, fields);
    for (size_t i = 0; i < fields.count; i++) {
        const Syntax *member = fields.items[i].member;
        check_options(lowering, fields.items[i].options);
        if (is_annotated_as(definition, member, "dataclasses.InitVar"))
            fail_at(ERROR_UNSUPPORTED, debug_of(lowering, member), "InitVar is not supported");
        if (values[i])
            emit_set_field(lowering, call, object, member_name(member), values[i]);
    }
    if (writer == definition && read_option(dataclass_decorator(writer), "frozen", false))
        emit_set_field(lowering, call, object, "<frozen>", lowering->truth[1]);
    Syntax bare = *call;
    bare.children.count = 1;
    if (class_member(writer, "__post_init__"))
        call_initializer(lowering, &bare, object, definition, "__post_init__");
}

bool has_implied_initializer(const Definition *definition) {
    return writer_of(definition, "__init__", "init");
}

Value *lower_construction(Lowering *lowering, const Syntax *call, const Definition *definition) {
    check_construction(lowering, call, definition);
    declare_class(lowering, definition);
    if (is_named_tuple(definition)) {
        FieldVector fields = list_fields(lowering->arena, definition);
        return emit_named(lowering, call, PRIM_TupleConstruct, definition->name,
                          field_values(lowering, call, definition, fields), fields.count);
    }
    for (const Definition *owner = definition; owner; owner = owner->base) {
        check_options(lowering, dataclass_decorator(owner));
        if (is_named_tuple(owner))
            fail_at(ERROR_UNSUPPORTED, debug_of(lowering, call),
                    "a class that derives from a named tuple is not supported");
    }
    const Definition *writer = writer_of(definition, "__init__", "init");
    Value *object = emit_named(lowering, call, PRIM_CreateObject, definition->name, NULL, 0);
    set_class_attributes(lowering, call, object, definition, definition,
                         list_fields(lowering->arena, writer));
    if (writer)
        initialize_fields(lowering, call, object, definition, writer);
    else
        call_initializer(lowering, call, object, definition, "__init__");
    return object;
}
