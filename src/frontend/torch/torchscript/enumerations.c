/* In an archive, a member of an enumeration is its value. These steps give it the rest of what it
 * has in TorchScript: `.value`, `.name`, and its own text. */
#include <string.h>

#include "frontend/torch/torchscript/code.h"

static const char *text_of(Arena *arena, const Definition *owner, const Syntax *syntax) {
    return arena_substring(arena, owner->module->source->text + syntax->offset, syntax->length);
}

static bool is_enumeration(const Definition *definition) {
    const Syntax *base = child(child(definition->syntax, DEF_PARAMETERS), 0);
    return base && base->kind == SYNTAX_NAME && !strcmp(base->text, "Enum");
}

static void note_fields(Enumerations *all, const Definition *owner) {
    const Syntax *body = child(owner->syntax, DEF_BODY);
    for (size_t i = 0; i < body->children.count; i++) {
        const Syntax *field = child(body, i);
        if (field->kind != SYNTAX_DECLARE || child(field, 1)->kind != SYNTAX_NAME ||
            !child(field, 2))
            continue;
        const char *type = text_of(all->arena, owner, child(field, 2));
        const char *known = map_get_string(&all->field_types, child(field, 1)->text);
        map_put_string(all->arena, &all->field_types, child(field, 1)->text,
                       known && strcmp(known, type) != 0 ? "" : type);
    }
}

void note_class(Enumerations *all, const Definition *definition) {
    if (is_enumeration(definition))
        PUSH(all->arena, all->classes, definition);
    else
        note_fields(all, definition);
}

/* The type that the code declares for the value, or "". */
static const char *declared_type(const Enumerations *all, const Value *value) {
    const char *type = NULL;
    if (value_op(value) == PRIM_GetAttr)
        type = map_get_string(&all->field_types, node_string(value->node, ATTR_name));
    else if (value->type->kind == TYPE_CLASS)
        type = value->type->name;
    return type ? type : "";
}

static const Definition *find_enumeration(const Enumerations *all, const char *name) {
    for (size_t i = 0; name && i < all->classes.count; i++)
        if (!strcmp(all->classes.items[i]->name, name))
            return all->classes.items[i];
    return NULL;
}

/* A list of (value, name) for the members of one enumeration, or of all if that is NULL. */
static Value *write_members(const Enumerations *all, Builder *builder, const Definition *only) {
    ValueVector members = {0};
    for (size_t i = 0; i < all->classes.count; i++) {
        const Syntax *body = child(all->classes.items[i]->syntax, DEF_BODY);
        for (size_t j = 0; (!only || only == all->classes.items[i]) && child(body, j); j++) {
            const Syntax *member = child(body, j);
            if (member->kind != SYNTAX_ASSIGN || child(member, 1)->kind != SYNTAX_NAME)
                continue;
            const Syntax *literal = child(member, 0);
            Datum value = {.kind = literal->kind == SYNTAX_INT      ? DATUM_INT
                                   : literal->kind == SYNTAX_FLOAT  ? DATUM_FLOAT
                                   : literal->kind == SYNTAX_STRING ? DATUM_STRING
                                                                    : DATUM_NONE,
                           .integer = size_constant(literal->integer),
                           .real = literal->real,
                           .string = literal->text};
            Datum pair[] = {value, {.kind = DATUM_STRING, .string = child(member, 1)->text}};
            PUSH(all->arena, members,
                 source_datum(builder, (Datum){.kind = DATUM_TUPLE, .items = pair, .count = 2}));
        }
    }
    return source_call(builder, "prim::ListConstruct", members.items, members.count);
}

static void read_attribute(const Enumerations *all, Builder *builder, Node *node) {
    Value *object = node->inputs[0];
    Value *result;
    if (!strcmp(node_string(node, ATTR_name), "value")) {
        result = source_call(builder, "archive::enum_value", &object, 1);
    } else {
        const Definition *only = find_enumeration(all, declared_type(all, object));
        result = source_call(builder, "archive::enum_name",
                             OPERANDS(object, write_members(all, builder, only)));
    }
    result->name = node->outputs[0]->name;
    value_replace_uses(node->outputs[0], result);
    node_destroy(node);
}

static void spell_out_operands(const Enumerations *all, Builder *builder, Node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        const Definition *found = find_enumeration(all, declared_type(all, node->inputs[i]));
        if (!found)
            continue;
        Value *operands[3] = {node->inputs[i], write_members(all, builder, found)};
        operands[2] = source_string(builder, found->syntax->text);
        node_set_input(node, i, source_call(builder, "archive::enum_text", operands, 3));
    }
}

static bool names_enumeration(const Enumerations *all, const Type *type) {
    for (size_t i = 0; i < type->element_count; i++)
        if (names_enumeration(all, type->elements[i]))
            return true;
    return type->kind == TYPE_CLASS && find_enumeration(all, type->name);
}

void adapt_to_enumerations(const Enumerations *all, Node *node) {
    if (!all->classes.count)
        return;
    Builder builder = builder_before(node);
    if (node->op == PRIM_GetAttr && is_one_of(node_string(node, ATTR_name), "name value")) {
        read_attribute(all, &builder, node);
    } else if (is_one_of(symbol_text(node->op), "aten::str aten::format prim::Print")) {
        spell_out_operands(all, &builder, node);
    } else if (node->op == PRIM_isinstance &&
               names_enumeration(all, node_find(node, ATTR_type)->type)) {
        source_call(&builder, "archive::refuse_enum_test", node->inputs, 1);
    }
}
