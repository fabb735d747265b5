/* A call gets its module afresh, and only what it writes into tensors lasts. So where methods
 * assign to attributes, the module is put behind a facade with the same fields. Each method of the
 * facade makes the real module, calls it, and writes each changed attribute into the tensor that
 * holds it; a number is held in a tensor too. A change that no tensor can hold is noted in a flag,
 * and fails the next call. library/archive/attributes.py has the steps. */
#include <string.h>

#include "frontend/source_text.h"
#include "frontend/torch/loading.h"
#include "frontend/torch/writer.h"

static const char facade_class[] = "<module>";
static const char flag_field[] = "<lost>";
static const char mutating_operators[] = "append extend insert pop remove clear reverse sort "
                                         "update setdefault popitem _set_item Delete";

/* One field, on the way to an attribute that may change or itself such an attribute. */
typedef struct {
    size_t owner; /* its place in the list, counted from 1; 0 is the module */
    const char *name;
    bool may_change;
    bool is_number;
} Field;

typedef struct {
    Loading *loading;
    Map changed; /* names of attributes, of any class */
    VECTOR(Field) fields;
} Facade;

static void find_changes(Facade *facade, const Block *block) {
    for (const Node *node = block->first; node; node = node->next) {
        for (size_t i = 0; i < node->block_count; i++)
            find_changes(facade, node->blocks[i]);
        bool mutates = node->input_count && value_op(node->inputs[0]) == PRIM_GetAttr &&
                       is_one_of(symbol_name(node->op), mutating_operators);
        if (node->op != PRIM_SetAttr && !mutates)
            continue;
        const char *name = node_string(mutates ? node->inputs[0]->node : node, ATTR_name);
        map_put_string(facade->loading->scratch, &facade->changed, name, name);
    }
}

static Datum held_in_tensor(Arena *arena, Datum number) {
    DType dtype = number.kind == DATUM_FLOAT ? DTYPE_F64
                  : number.kind == DATUM_INT ? DTYPE_I64
                                             : DTYPE_BOOL;
    Tensor *tensor = tensor_give(arena, tensor_create(dtype, 0, &(int64_t){0}));
    if (dtype == DTYPE_F64)
        element_from_real(dtype, tensor->data, number.real);
    else
        element_from_integer(dtype, tensor->data, number.integer.constant);
    return (Datum){.kind = DATUM_TENSOR, .tensor = tensor, .is_weight = true};
}

static void list_fields(Facade *facade, const Datum *object, size_t owner) {
    for (size_t i = 0; i < object->count; i++) {
        Datum *item = &object->items[i];
        Field field = {owner, object->fields[i],
                       map_get_string(&facade->changed, object->fields[i]),
                       item->kind >= DATUM_BOOL && item->kind <= DATUM_FLOAT};
        PUSH(facade->loading->scratch, facade->fields, field);
        size_t count = facade->fields.count;
        if (field.may_change && field.is_number)
            *item = held_in_tensor(facade->loading->arena, *item);
        if (item->kind == DATUM_OBJECT)
            list_fields(facade, item, count);
        if (!field.may_change && facade->fields.count == count)
            facade->fields.count--;
    }
}

static Value *write_inner_call(Writer *writer, const Function *method, Value *module) {
    Node *call = write_node(writer, PRIM_CallFunction, &module, 1);
    node_set(call, attribute_string(ATTR_name, method->name));
    for (size_t i = 1; i < method->parameter_count; i++) {
        if (method->parameters[i].variadic)
            node_set(call,
                     attribute_sizes(ATTR_spread, (SizeList){&(Size){.constant = (int64_t)i}, 1}));
        node_add_input(call, writer->graph->body->parameters[i]);
    }
    return node_add_output(call, type_of_kind(TYPE_ANY));
}

static void write_method(const Facade *facade, const Function *method) {
    Arena *scratch = facade->loading->scratch;
    const Datum *self = facade->loading->model.self;
    Function *function =
        unit_add_function(facade->loading->model.unit,
                          arena_format(scratch, "%s%s", facade_class, strrchr(method->name, '.')));
    function->parameters = method->parameters;
    function->parameter_count = method->parameter_count;
    function->result_type = method->result_type;
    function->debug = method->debug;
    Writer writer = {function->graph, method->debug};
    Block *body = function->graph->body;
    for (size_t i = 0; i < method->parameter_count; i++)
        block_add_parameter(body, method->graph->body->parameters[i]->type)->name =
            method->parameters[i].name;
    Parameter *parameters =
        COPY_ARRAY(function->graph->arena, Parameter, method->parameters, method->parameter_count);
    parameters[0].type = body->parameters[0]->type = type_of_kind(TYPE_ANY);
    function->parameters = parameters;

    Value *flag = write_named(&writer, PRIM_GetAttr, flag_field, body->parameters, 1);
    write_call(&writer, "archive::require_attributes", &flag, 1);
    size_t count = facade->fields.count;
    Value **holders = NEW_ARRAY(scratch, Value *, count + 1);
    Value **before = NEW_ARRAY(scratch, Value *, count + 1);
    holders[0] = write_named(&writer, PRIM_CreateObject, self->class_name, NULL, 0);
    for (size_t i = 0; i < self->count; i++)
        write_field(&writer, holders[0], self->fields[i],
                    write_named(&writer, PRIM_GetAttr, self->fields[i], body->parameters, 1));
    for (size_t i = 1; i <= count; i++) {
        Field field = facade->fields.items[i - 1];
        holders[i] = write_named(&writer, PRIM_GetAttr, field.name, &holders[field.owner], 1);
        if (!field.may_change)
            continue;
        before[i] = write_call(&writer, field.is_number ? "aten::item" : "archive::snapshot",
                               &holders[i], 1);
        if (field.is_number)
            write_field(&writer, holders[field.owner], field.name, before[i]);
    }

    Value *result = write_inner_call(&writer, method, holders[0]);
    ValueVector changes = {0};
    PUSH(scratch, changes, result);
    PUSH(scratch, changes, flag);
    for (size_t i = 1; i <= count; i++) {
        Field field = facade->fields.items[i - 1];
        if (!field.may_change)
            continue;
        Value *after = write_named(&writer, PRIM_GetAttr, field.name, &holders[field.owner], 1);
        PUSH(scratch, changes,
             write_call(&writer, "prim::TupleConstruct", OPERANDS(holders[i], before[i], after)));
    }
    block_add_result(
        body, write_call(&writer, "archive::store_attributes", changes.items, changes.count));
}

void keep_attributes(Loading *loading) {
    Facade facade = {.loading = loading};
    Unit *unit = loading->model.unit;
    Datum *self = loading->model.self;
    size_t function_count = unit->functions.count;
    for (size_t i = 0; i < function_count; i++) {
        const Function *function = unit->functions.items[i];
        if (function->name[0] != '<' && !ends_with(function->name, ".__init__"))
            find_changes(&facade, function->graph->body);
    }
    list_fields(&facade, self, 0);
    if (!facade.fields.count)
        return;
    const char *prefix = arena_format(loading->scratch, "%s.", self->class_name);
    for (size_t i = 0; i < function_count; i++) {
        const Function *method = unit->functions.items[i];
        if (starts_with(method->name, prefix) && !strchr(method->name + strlen(prefix), '.') &&
            method->parameter_count)
            write_method(&facade, method);
    }
    Datum *items = NEW_ARRAY(loading->arena, Datum, self->count + 1);
    const char **fields = NEW_ARRAY(loading->arena, const char *, self->count + 1);
    for (size_t i = 0; i < self->count; i++) {
        items[i] = self->items[i];
        fields[i] = self->fields[i];
    }
    items[self->count] = held_in_tensor(loading->arena, (Datum){.kind = DATUM_BOOL});
    fields[self->count] = flag_field;
    *self = (Datum){.kind = DATUM_OBJECT,
                    .items = items,
                    .count = self->count + 1,
                    .class_name = facade_class,
                    .fields = fields};
}
