#include "runtime/api/module.h"

#include <string.h>

#include "frontend/parts.h"
#include "frontend/script/script.h"
#include "frontend/tensor_file/tensor_file.h"
#include "runtime/api/value.h"
#include "runtime/caches/subgraph_cache.h"
#include "runtime/state/globals.h"
#include "runtime/state/stream.h"
#include "runtime/state/weights.h"

void module_add_weight(irjit_module *module, Weight weight, Tensor *tensor) {
    Arena *arena = module->shared.arena;
    if (map_get_string(&module->weights_by_name, weight.name))
        return;
    weight.value = value_give(arena, value_of_tensor(tensor_retain(tensor)));
    weight.value->read_only = true;
    const Weight *added = COPY_ARRAY(arena, Weight, &weight, 1);
    PUSH(arena, module->weights, added);
    map_put_string(arena, &module->weights_by_name, added->name, added);
}

static void add_constants(irjit_module *module, const Block *block) {
    for (const Node *node = block->first; node; node = node->next) {
        for (size_t i = 0; i < node->block_count; i++)
            add_constants(module, node->blocks[i]);
        if (node->op != PRIM_Constant || !node->output_count || !node->outputs[0]->name)
            continue;
        const Attribute *value = node_find(node, ATTR_value);
        if (value && value->kind == ATTRIBUTE_TENSOR)
            module_add_weight(module,
                              (Weight){node->outputs[0]->name, .constant = node->outputs[0]},
                              value->tensor);
    }
}

static void add_constants_of(irjit_module *module, const Unit *unit) {
    for (size_t i = 0; i < unit->functions.count; i++)
        add_constants(module, unit->functions.items[i]->graph->body);
}

static void add_fields(irjit_module *module, const Datum *datum, const char *path) {
    Arena *arena = module->shared.arena;
    if (datum->kind == DATUM_TENSOR)
        module_add_weight(module, (Weight){path, .field = datum}, datum->tensor);
    const char *dot = *path ? "." : "";
    for (size_t i = 0; i < datum->count; i++)
        if (!datum->fields || strcmp(datum->fields[i], SHARED_FIELD) != 0)
            add_fields(module, &datum->items[i],
                       datum->fields ? arena_format(arena, "%s%s%s", path,
                                                    *datum->fields[i] ? dot : "", datum->fields[i])
                                     : arena_format(arena, "%s%s%zu", path, dot, i));
}

static void list_weights(irjit_module *module) {
    if (module->model.self) {
        add_fields(module, module->model.self, "");
        module_add_state(module);
    }
    add_constants_of(module, module->model.unit);
    for (size_t i = 0; i < module->model.parts.count; i++)
        add_constants_of(module, module->model.parts.items[i]->unit);
}

const Weight *module_weight_of(const irjit_module *module, const Tensor *tensor) {
    for (size_t i = 0; i < module->weights.count; i++)
        if (module->weights.items[i]->value->tensor == tensor)
            return module->weights.items[i];
    return module->lost.value && module->lost.value->tensor == tensor ? &module->lost : NULL;
}

size_t module_weight_bytes(const irjit_module *module) {
    size_t bytes = 0;
    for (size_t i = 0; i < module->weights.count; i++)
        bytes += tensor_bytes(module->weights.items[i]->value->tensor);
    return bytes;
}

static MappingMode mapping_mode(const irjit_module *module) {
    return module->engine->options.map_files ? MAPPING_ORIGINAL : MAPPING_SNAPSHOT;
}

typedef struct {
    irjit_engine *engine;
    const char *name;
    const Bytes *bytes; /* or NULL, for a file */
    irjit_module **out;
    bool is_empty; /* nothing is read, since the host will add graphs */
} Loading;

static void load_module(void *context) {
    const Loading *loading = context;
    require_pointer(loading->out, "module");
    *loading->out = NULL;
    require_pointer(loading->engine, "engine");
    require_pointer(loading->name, loading->bytes || loading->is_empty ? "name" : "path");
    if (loading->bytes && loading->bytes->size)
        require_pointer(loading->bytes->data, "data");
    Guard guard;
    irjit_module *module = shared_create(&guard, sizeof *module);
    Arena *arena = module->shared.arena;
    engine_hold_for_module(loading->engine, arena);
    module->engine = loading->engine;
    module->path = arena_string(arena, loading->name);
    module->constants = constant_pool_create(arena, loading->engine->program.thread_count);
    pthread_mutex_init(&module->state_lock, NULL);
    module->user_count = 1;
    module->state = module_state_create(module);
    module->subgraphs = subgraph_cache_create(arena);
    Registry *registry = loading->engine->registry;
    if (loading->is_empty)
        module->model.unit =
            unit_create(arena, COPY_ARRAY(arena, Source, &(Source){.path = module->path}, 1));
    else if (loading->bytes)
        module->model = model_load_bytes(arena, registry, module->path, *loading->bytes);
    else
        module->model = model_load_file(arena, registry, module->path, mapping_mode(module));
    module->globals = globals_create(module);
    if (!loading->bytes)
        load_parts(module, mapping_mode(module));
    list_weights(module);
    guard_dismiss(&guard);
    *loading->out = module;
}

irjit_error *irjit_module_load(irjit_engine *engine, const char *path, irjit_module **module) {
    return engine_enter_deeply(engine, load_module, &(Loading){engine, path, NULL, module, false});
}

irjit_error *irjit_module_parse(irjit_engine *engine, const char *name, const void *data,
                                size_t size, irjit_module **module) {
    return engine_enter_deeply(engine, load_module,
                               &(Loading){engine, name, &(Bytes){data, size}, module, false});
}

irjit_error *irjit_module_create(irjit_engine *engine, const char *name, irjit_module **module) {
    return engine_enter_deeply(engine, load_module, &(Loading){engine, name, NULL, module, true});
}

void irjit_module_destroy(irjit_module *module) {
    if (module)
        module_release_user(module);
    shared_release(module);
}

typedef struct {
    irjit_module *module;
    const char *path;
} WeightLoading;

static void load_weights(void *context) {
    const WeightLoading *loading = context;
    irjit_module *module = loading->module;
    require_pointer(module, "module");
    require_pointer(loading->path, "path");
    NamedTensors tensors =
        tensor_file_read_named(module->shared.arena, loading->path, mapping_mode(module));
    for (size_t i = 0; i < tensors.count; i++)
        if (map_get_string(&module->weights_by_name, tensors.items[i].name))
            fail_in_file(ERROR_INVALID, loading->path, "%s already has a weight '%s'", module->path,
                         tensors.items[i].name);
    model_add_file(module->shared.arena, &module->model, loading->path);
    for (size_t i = 0; i < tensors.count; i++) {
        const NamedTensor *item = &tensors.items[i];
        if (item->shard)
            model_add_file(module->shared.arena, &module->model, item->shard);
        if (item->tensor)
            module_add_weight(module, (Weight){.name = item->name}, item->tensor);
        else
            map_put_string(module->shared.arena, &module->lacking_dtypes, item->name,
                           item->lacking_dtype);
    }
}

irjit_error *irjit_module_load_weights(irjit_module *module, const char *path) {
    return engine_enter_deeply(module ? module->engine : NULL, load_weights,
                               &(WeightLoading){module, path});
}

const char *irjit_module_weight_name(const irjit_module *module, size_t index) {
    return index < module->weights.count ? module->weights.items[index]->name : NULL;
}

const char *irjit_module_dependency(const irjit_module *module, size_t index) {
    return index < module->model.files.count ? module->model.files.items[index] : NULL;
}

const char *irjit_module_metadata_key(const irjit_module *module, size_t index) {
    const Metadata *metadata = &module->model.metadata;
    return index < metadata->entries.count ? metadata->entries.items[index]->key : NULL;
}

const char *irjit_module_metadata(const irjit_module *module, const char *key, size_t *size) {
    const MetadataEntry *entry = map_get_string(&module->model.metadata.by_key, key);
    if (size)
        *size = entry ? entry->value.size : 0;
    return entry ? (const char *)entry->value.data : NULL;
}

bool module_has_method(const irjit_module *module, const Function *function) {
    const Datum *self = module->model.self;
    size_t length = self ? strlen(self->class_name) : 0;
    return self && strncmp(function->name, self->class_name, length) == 0 &&
           function->name[length] == '.' && !strchr(function->name + length + 1, '.');
}

/* The name by which users call the function, or NULL if they cannot. */
static const char *public_name(const irjit_module *module, const Function *function) {
    if (module_has_method(module, function))
        return strrchr(function->name, '.') + 1;
    bool is_inner =
        module->model.self && !module->model.parts.count && function != module->model.entry;
    return is_inner || function->name[0] == '<' ? NULL : function->name;
}

const char *irjit_module_function_name(const irjit_module *module, size_t index) {
    const Unit *unit = module->model.unit;
    for (size_t i = 0; i < unit->functions.count; i++) {
        const char *name = public_name(module, unit->functions.items[i]);
        if (name && index-- == 0)
            return name;
    }
    return NULL;
}

_Noreturn static void fail_no_function(const irjit_module *module, const char *name) {
    enum { MOST_LISTED = 40 };
    Guard guard;
    Text names = {.arena = arena_create_guarded(&guard)};
    for (size_t i = 0; i < MOST_LISTED && irjit_module_function_name(module, i); i++)
        text_format(&names, "%s%s", i ? ", " : "", irjit_module_function_name(module, i));
    if (!names.length)
        fail_in_file(ERROR_INVALID, module->path, "the file defines no function");
    if (name)
        fail_in_file(ERROR_INVALID, module->path,
                     "there is no function '%s'; the functions are: %s", name, names.data);
    fail_in_file(ERROR_INVALID, module->path, "name the function to call; the functions are: %s",
                 names.data);
}

Function *module_find_function(const irjit_module *module, const char *name) {
    Function *found = name ? NULL : module->model.entry;
    const Unit *unit = module->model.unit;
    for (size_t i = 0; name && i < unit->functions.count; i++) {
        const char *known = public_name(module, unit->functions.items[i]);
        if (known && strcmp(known, name) == 0)
            found = unit->functions.items[i];
    }
    if (!found)
        fail_no_function(module, name);
    script_check_function(found);
    return found;
}

void module_print(Text *text, const irjit_module *module, const Function *entry,
                  PrintOptions options) {
    if (entry && entry != choose_entry(module->model.unit))
        print_entry(text, entry);
    print_unit(text, module->model.unit, options);
}

static irjit_value *make_module_text(const void *recipe) {
    const irjit_module *module = recipe;
    require_pointer(module, "module");
    Guard guard;
    Text text = {.arena = arena_create_guarded(&guard)};
    module_print(&text, module, module->model.entry, (PrintOptions){.all_weights = true});
    irjit_value *value = value_of_string(text_string(&text));
    guard_release(&guard);
    return value;
}

irjit_error *irjit_module_print(const irjit_module *module, irjit_value **text) {
    return value_make(module ? module->engine : NULL, make_module_text, module, text);
}
