/* A part keeps its own unit, in which its functions find each other. Only its classes and their
 * methods enter the script's unit, under new names where those are taken. */
#include "frontend/parts.h"

#include <string.h>

#include "frontend/source_builder.h"
#include "frontend/torch/loading.h"

static Datum *add_item(Arena *arena, Datum *container, Datum item) {
    Datum *items = NEW_ARRAY(arena, Datum, container->count + 1);
    for (size_t i = 0; i <= container->count; i++)
        items[i] = i < container->count ? container->items[i] : item;
    container->items = items;
    return &items[container->count++];
}

Datum make_module(const char *class_name) {
    return (Datum){.kind = DATUM_OBJECT, .class_name = class_name};
}

Datum *add_field(Arena *arena, Datum *module, const char *name, Datum value) {
    const char **fields = NEW_ARRAY(arena, const char *, module->count + 1);
    for (size_t i = 0; i <= module->count; i++)
        fields[i] = i < module->count ? module->fields[i] : name;
    module->fields = fields;
    return add_item(arena, module, value);
}

Datum *field_named(const Datum *module, const char *name) {
    for (size_t i = 0; i < module->count; i++)
        if (!strcmp(module->fields[i], name))
            return &module->items[i];
    return NULL;
}

void add_name_lists(Arena *arena, Datum *module) {
    if (field_named(module, PARAMETERS_FIELD))
        return;
    add_field(arena, module, PARAMETERS_FIELD, (Datum){.kind = DATUM_TUPLE});
    add_field(arena, module, BUFFERS_FIELD, (Datum){.kind = DATUM_TUPLE});
}

void list_name(Arena *arena, const Datum *module, const char *field, const char *name) {
    Datum *list = field_named(module, field);
    if (!list || list->kind != DATUM_TUPLE || list->fields)
        fail(ERROR_INVALID, "an attribute cannot be named '%s'", PARAMETERS_FIELD);
    add_item(arena, list, (Datum){.kind = DATUM_STRING, .string = arena_string(arena, name)});
}

Value *add_self_parameter(Function *function) {
    Block *body = function->graph->body;
    Value *self = block_add_parameter(body, type_of_kind(TYPE_ANY));
    Parameter *parameters = NEW_ARRAY(function->unit->arena, Parameter, body->parameter_count);
    for (size_t i = function->parameter_count++; i; i--) {
        parameters[i] = function->parameters[i - 1];
        body->parameters[i] = body->parameters[i - 1];
        body->parameters[i]->index = i;
    }
    parameters[0] = (Parameter){.name = "<self>", .type = self->type};
    function->parameters = parameters;
    body->parameters[0] = self;
    self->index = 0;
    return self;
}

typedef struct {
    Arena *arena;
    Unit *script;
    Unit *part;
    Map names; /* of the part's classes in the script */
} Merger;

static const char *merged_class(Merger *merger, const char *name) {
    const char *merged = map_get_string(&merger->names, name);
    if (merged)
        return merged;
    const Class *own = unit_find_class(merger->part, name);
    Class class = own ? *own : (Class){.name = arena_string(merger->arena, name)};
    const char *original = class.name;
    for (int number = 2; unit_find_class(merger->script, class.name) ||
                         (class.name != original && unit_find_class(merger->part, class.name));
         number++)
        class.name = arena_format(merger->arena, "%s_%d", name, number);
    unit_add_class(merger->script, &class);
    unit_add_class(merger->part, &class);
    map_put_string(merger->arena, &merger->names, original, class.name);
    return class.name;
}

static const Type *merged_type(Merger *merger, const Type *type) {
    if (type->kind == TYPE_CLASS && unit_find_class(merger->part, type->name))
        return type_class(merger->arena, merged_class(merger, type->name));
    if (!type->element_count)
        return type;
    const Type **elements = NEW_ARRAY(merger->arena, const Type *, type->element_count);
    for (size_t i = 0; i < type->element_count; i++)
        elements[i] = merged_type(merger, type->elements[i]);
    return type_compound(merger->arena, type->kind, elements, type->element_count);
}

static void merge_block(Merger *merger, const Block *block) {
    for (Node *node = block->first; node; node = node->next) {
        for (size_t i = 0; i < node->block_count; i++)
            merge_block(merger, node->blocks[i]);
        const Attribute *type = node_find(node, ATTR_type);
        if (node->op == PRIM_isinstance && type && type->kind == ATTRIBUTE_TYPE)
            node_set(node, (Attribute){.name = ATTR_type,
                                       .kind = ATTRIBUTE_TYPE,
                                       .type = merged_type(merger, type->type)});
        if ((node->op == PRIM_CreateObject || node->op == PRIM_TupleConstruct) &&
            node_find(node, ATTR_name))
            node_set(node, attribute_string(ATTR_name,
                                            merged_class(merger, node_string(node, ATTR_name))));
    }
}

static void merge_objects(Merger *merger, Datum *datum, Map *seen) {
    if (datum->class_name && !datum->is_complex)
        datum->class_name = merged_class(merger, datum->class_name);
    if (!datum->count || map_get(seen, datum->items))
        return;
    map_put(merger->arena, seen, datum->items, datum);
    for (size_t i = 0; i < datum->count; i++)
        merge_objects(merger, &datum->items[i], seen);
}

static void require_stated_type(Builder *builder, Value *value, const Parameter *parameter) {
    const Type *type = parameter->type;
    Datum sizes[MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++) {
        Size size = type->sizes[axis];
        bool is_fixed = size_is_constant(size) && size.constant >= 0;
        sizes[axis] = (Datum){.kind = is_fixed ? DATUM_INT : DATUM_NONE, .integer = size};
    }
    Datum none = {.kind = DATUM_NONE};
    Datum shape = {.kind = DATUM_LIST, .items = sizes, .count = (size_t)type->rank};
    Value *operands[4] = {value, source_string(builder, parameter->name)};
    operands[2] = type->dtype == DTYPE_UNKNOWN ? source_datum(builder, none)
                                               : source_typed_int(builder, TYPE_DTYPE, type->dtype);
    operands[3] = source_datum(builder, type->rank == RANK_UNKNOWN ? none : shape);
    source_call(builder, "archive::require_input", operands, 4);
}

/* Does in the function what a call from the host does with the types of its parameters. */
static void enforce_parameters(Function *function) {
    Block *body = function->graph->body;
    Builder builder = {.block = body, .before = body->first};
    Parameter *parameters = COPY_ARRAY(function->unit->arena, Parameter, function->parameters,
                                       function->parameter_count);
    for (size_t i = 0; i < function->parameter_count; i++) {
        const Type *type = parameters[i].type;
        if (type->kind == TYPE_TENSOR &&
            (type->dtype != DTYPE_UNKNOWN || type->rank != RANK_UNKNOWN))
            require_stated_type(&builder, body->parameters[i], &parameters[i]);
        if (type->kind == TYPE_FLOAT) {
            Value *real = source_call(&builder, "aten::Float", NULL, 0);
            value_replace_uses(body->parameters[i], real);
            node_add_input(real->node, body->parameters[i]);
        }
        parameters[i].type = type_of_kind(TYPE_ANY);
    }
    function->parameters = parameters;
}

static void add_method(const Merger *merger, const char *class, const char *name,
                       const Function *function) {
    map_put_string(merger->arena, &merger->script->functions_by_name,
                   arena_format(merger->arena, "%s.%s", class, name), function);
}

/* The functions of a model without classes become the methods of one. */
static void merge_functions(Merger *merger, const Model *part, const char *own_class) {
    for (size_t i = 0; i < merger->part->functions.count; i++) {
        Function *function = merger->part->functions.items[i];
        merge_block(merger, function->graph->body);
        enforce_parameters(function);
        const char *dot = strrchr(function->name, '.');
        const char *owner =
            dot ? arena_substring(merger->arena, function->name, dot - function->name) : "";
        if (unit_find_class(merger->part, owner))
            add_method(merger, merged_class(merger, owner), dot + 1, function);
        else if (own_class && function->name[0] != '<')
            add_method(merger, own_class, function->name, function);
        else /* the constants of two archives are told apart by this name */
            function->name =
                arena_format(merger->arena, "%s of %s", function->name, part->self->class_name);
    }
}

static void require_format(const Model *part, const char *location, const char *function) {
    const char *suitable = part->format == FORMAT_EXPORTED      ? "torch.export.load"
                           : part->format == FORMAT_TORCHSCRIPT ? "torch.jit.load"
                                                                : "irjit.load";
    if (strcmp(function, suitable) != 0 && strcmp(function, "irjit.load") != 0)
        fail(ERROR_INVALID, "%s cannot read '%s'; use %s", function, location, suitable);
}

static Datum metadata_dict(Arena *arena, const Metadata *metadata) {
    Datum dict = {.kind = DATUM_DICT,
                  .items = NEW_ARRAY(arena, Datum, 2 * metadata->entries.count)};
    for (size_t i = 0; i < metadata->entries.count; i++) {
        const MetadataEntry *entry = metadata->entries.items[i];
        const char *value = (const char *)entry->value.data;
        if (strlen(value) != entry->value.size)
            continue; /* no string of a script holds a zero */
        dict.items[dict.count++] = (Datum){.kind = DATUM_STRING, .string = entry->key};
        dict.items[dict.count++] = (Datum){.kind = DATUM_STRING, .string = value};
    }
    return dict;
}

static void add_part(const PartLoader *loader, const Model *part, const char *path) {
    Model *script = loader->script;
    PUSH(loader->arena, script->parts, COPY_ARRAY(loader->arena, Model, part, 1));
    model_add_file(loader->arena, script, path);
    for (size_t i = 0; i < part->files.count; i++)
        model_add_file(loader->arena, script, part->files.items[i]);
    for (size_t i = 0; i < part->metadata.entries.count; i++) {
        const MetadataEntry *entry = part->metadata.entries.items[i];
        if (!map_get_string(&script->metadata.by_key, entry->key))
            metadata_set(loader->arena, &script->metadata, string_bytes(entry->key), entry->value);
    }
}

Datum load_part(const PartLoader *loader, const char *location, const char *function) {
    Arena *arena = loader->arena;
    if (loader->script->parts.count == MOST_PARTS)
        fail(ERROR_LIMIT, "a script can load at most %d models", MOST_PARTS);
    const char *path = path_beside(arena, loader->path, location, "the model");
    Model part = model_load_part(arena, loader->registry, path, loader->mode);
    require_format(&part, location, function);
    if (part.format == FORMAT_ONNX) {
        add_self_parameter(part.entry);
        part.self = COPY_ARRAY(arena, Datum, (Datum[]){make_module("<model>")}, 1);
    }
    Merger merger = {arena, loader->script->unit, part.unit, {0}};
    merge_objects(&merger, part.self, &(Map){0});
    const char *class = part.self->class_name;
    merge_functions(&merger, &part, part.format == FORMAT_TORCHSCRIPT ? NULL : class);
    bool is_nested = !strcmp(function, "torch.export.load");
    if (is_nested && !part.nested_entry)
        fail(ERROR_INVALID, "'%s' has no program named 'model'; use irjit.load", location);
    if (part.entry)
        add_method(&merger, class, "forward", is_nested ? part.nested_entry : part.entry);
    add_part(loader, &part, path);
    Datum module = *part.self;
    add_field(arena, &module, "<metadata>", metadata_dict(arena, &part.metadata));
    return module;
}

static void prefix_weights(Arena *arena, const Block *block, const char *prefix) {
    for (const Node *node = block->first; node; node = node->next) {
        for (size_t i = 0; i < node->block_count; i++)
            prefix_weights(arena, node->blocks[i], prefix);
        if (node->op == PRIM_Constant && node->output_count && node->outputs[0]->name)
            node->outputs[0]->name = arena_format(arena, "%s.%s", prefix, node->outputs[0]->name);
    }
}

void adopt_parts(const PartLoader *loader, Datum self) {
    Model *script = loader->script;
    script->self = COPY_ARRAY(loader->arena, Datum, &self, 1);
    for (size_t i = 0; i < script->parts.count; i++) {
        const Unit *unit = script->parts.items[i]->unit;
        for (size_t j = 0; j < unit->functions.count; j++)
            prefix_weights(loader->arena, unit->functions.items[j]->graph->body, self.fields[i]);
    }
    hold_assigned_numbers(loader->arena, script);
}
