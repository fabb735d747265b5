/* torch.jit.save. The member code/A/B.py holds the classes and functions named A.B.*, in the
 * script language; data.pkl is the module, and constants.pkl what the code calls CONSTANTS.cN. */
#include <string.h>

#include "frontend/parts.h"
#include "frontend/source_text.h"
#include "frontend/torch/pickle.h"
#include "frontend/torch/torchscript/code.h"

static const Definition *find_definition(const Module *module, const char *name) {
    return map_get_string(module->context, name);
}

static Datum read_pickle(Loading *loading, const char *name) {
    return pickle_read(
        loading->arena, loading->container, arena_format(loading->scratch, "%s/", name),
        container_read(loading->container, arena_format(loading->scratch, "%s.pkl", name)));
}

/* A tensor that has a name is a weight, and so a write to it lasts. */
static void name_tensors(const Loading *loading, const Value *whole, const char *name) {
    size_t count = 0;
    for (const Node *node = whole->node->block->first; node; node = node->next)
        if (node->output_count && node->outputs[0]->type->kind == TYPE_TENSOR)
            node->outputs[0]->name = arena_format(loading->arena, "%s.%zu", name, count++);
}

static void declare_constants(Loading *loading, Datum constants, Map *definitions) {
    for (size_t i = 0; i < constants.count; i++) {
        const char *name = arena_format(loading->arena, "CONSTANTS.c%zu", i);
        Function *function =
            unit_add_function(loading->model.unit, arena_format(loading->scratch, "<%s>", name));
        function->debug = loading->place;
        Value *value =
            source_datum(&(Builder){.block = function->graph->body, .debug = loading->place},
                         constants.items[i]);
        name_tensors(loading, value, name);
        value->name = name;
        block_add_result(function->graph->body, value);
        Definition *definition = NEW(loading->scratch, Definition);
        *definition = (Definition){.kind = DEFINITION_GLOBAL, .name = function->name};
        map_put_string(loading->scratch, definitions, name, definition);
    }
}

static Module *declare_file(Loading *loading, const char *member, Map *definitions) {
    Arena *scratch = loading->scratch;
    const char *inner = member + strlen("code/");
    char *prefix = arena_substring(scratch, inner, strlen(inner) - strlen("py"));
    for (char *slash = prefix; (slash = strchr(slash, '/'));)
        *slash = '.';
    const char *path = arena_format(scratch, "%s/%s", loading->model.unit->source->path, member);
    Module *module = NEW(scratch, Module);
    *module = (Module){
        .arena = scratch,
        .registry = loading->registry,
        .source = source_create(loading->arena, path, container_read(loading->container, member)),
        .prefix = prefix,
        .find_shared = find_definition,
        .context = definitions};
    module_declare(module);
    for (size_t i = 0; i < module->declared.count; i++)
        map_put_string(scratch, definitions, module->declared.items[i]->name,
                       module->declared.items[i]);
    return module;
}

static Function *find_method(const Loading *loading, const Datum *object, const char *name) {
    return unit_find_function(loading->model.unit,
                              arena_format(loading->scratch, "%s.%s", object->class_name, name));
}

static void require_plain_objects(const Loading *loading, const Datum *datum) {
    if (datum->kind == DATUM_OBJECT && find_method(loading, datum, "__setstate__"))
        fail(ERROR_UNSUPPORTED,
             "the class '%s' is saved through __getstate__, which is not supported",
             datum->class_name);
    for (size_t i = 0; i < datum->count; i++)
        require_plain_objects(loading, &datum->items[i]);
}

static void list_names(Arena *arena, const Datum *module, const char *field, const Syntax *member) {
    const Syntax *names = member && member->kind == SYNTAX_ASSIGN ? child(member, 0) : NULL;
    for (size_t i = 0; names && names->kind == SYNTAX_LIST && i < names->children.count; i++)
        if (child(names, i)->kind == SYNTAX_STRING)
            list_name(arena, module, field, child(names, i)->text);
}

static void list_parameters(const Loading *loading, const Map *definitions, Datum *module) {
    const Definition *class =
        module->kind == DATUM_OBJECT ? map_get_string(definitions, module->class_name) : NULL;
    if (!class || class->kind != DEFINITION_CLASS || !class_member(class, "__parameters__"))
        return;
    for (size_t i = 0; i < module->count; i++)
        list_parameters(loading, definitions, &module->items[i]);
    add_name_lists(loading->arena, module);
    list_names(loading->arena, module, PARAMETERS_FIELD, class_member(class, "__parameters__"));
    list_names(loading->arena, module, BUFFERS_FIELD, class_member(class, "__buffers__"));
}

void read_script_archive(Loading *loading) {
    int version = read_operator_version(loading->container);
    Datum self = read_pickle(loading, "data");
    if (self.kind != DATUM_OBJECT)
        fail(ERROR_INVALID, "the archive holds no module");
    Map definitions = {0};
    Datum constants = read_pickle(loading, "constants");
    declare_constants(loading, constants, &definitions);
    VECTOR(Module *) modules = {0};
    for (size_t i = 0; i < loading->container->names.count; i++) {
        const char *member = loading->container->names.items[i];
        if (starts_with(member, "code/") && ends_with(member, ".py"))
            PUSH(loading->scratch, modules, declare_file(loading, member, &definitions));
    }
    for (size_t i = 0; i < modules.count; i++)
        module_compile(modules.items[i], loading->model.unit);

    Enumerations enumerations = {.arena = loading->scratch};
    for (size_t i = 0; i < modules.count; i++)
        for (size_t j = 0; j < modules.items[i]->declared.count; j++)
            if (modules.items[i]->declared.items[j]->kind == DEFINITION_CLASS)
                note_class(&enumerations, modules.items[i]->declared.items[j]);
    adapt_code(loading, &enumerations, version);

    const Definition *root = map_get_string(&definitions, self.class_name);
    if (!root || root->kind != DEFINITION_CLASS)
        fail(ERROR_INVALID, "the archive lacks the code of its class, '%s'", self.class_name);
    if (class_member(root, "__forward_hooks__") || class_member(root, "__forward_pre_hooks__"))
        fail(ERROR_UNSUPPORTED, "the outermost module has forward hooks; put it inside another");
    require_plain_objects(loading, &self);
    require_plain_objects(loading, &constants);
    loading->model.self = COPY_ARRAY(loading->arena, Datum, &self, 1);
    loading->model.format = FORMAT_TORCHSCRIPT;
    if (loading->is_part)
        list_parameters(loading, &definitions, loading->model.self);
    else
        hold_assigned_numbers(loading->arena, &loading->model);
    loading->model.entry = find_method(loading, loading->model.self, "forward");
}
