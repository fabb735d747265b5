/* A list of overloads is never changed once it has been handed out: a host's change replaces it. */
#include "frontend/operators/registry.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "frontend/operators/host_operator.h"
#include "frontend/operators/library_index.h"
#include "frontend/source_text.h"
#include "support/fork.h"

static const char library_spaces[] =
    "archive aten builtin derivative functional helper higher_order "
    "kernel math microsoft onnx prim";

struct Registry {
    Arena *arena;
    pthread_mutex_t lock; /* recursive: compiling a function asks which operators exist */
    Library *library;
    Map overloads; /* by symbol */
    SymbolVector host_names;
    size_t host_rule_count;
};

static void destroy_lock(void *lock) {
    pthread_mutex_destroy(lock);
}

Registry *registry_create(Arena *arena) {
    Registry *registry = NEW(arena, Registry);
    registry->arena = arena_create_child(arena);
    registry->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    arena_defer(arena, destroy_lock, &registry->lock);
    registry->library = library_create(registry->arena, registry);
    return registry;
}

const Overload *registry_find(Registry *registry, Symbol name) {
    Guard guard;
    mutex_lock_guarded(&guard, &registry->lock);
    const Overload *first = map_get_number(&registry->overloads, name);
    if (!first) {
        first = library_compile(registry->library, name);
        if (first)
            map_put_number(registry->arena, &registry->overloads, name, first);
    }
    guard_release(&guard);
    return first;
}

bool registry_has(Registry *registry, Symbol name) {
    return library_has(registry->library, name) || registry_find(registry, name);
}

typedef struct {
    OperatorInfo info;
    size_t position;
} Listed;

typedef VECTOR(Listed) ListedVector;

static void list_overloads(Registry *registry, Arena *arena, Symbol name, ListedVector *list) {
    if (symbol_is_in(name, "helper") || symbol_is_in(name, "derivative"))
        return;
    bool is_library = library_has(registry->library, name);
    for (const Overload *overload = registry_find(registry, name); overload;
         overload = overload->next)
        PUSH(arena, *list,
             (Listed){{.name = name,
                       .schema = schema_of_function(arena, name, overload->function),
                       .is_compound = is_library || !overload->kernel,
                       .is_overridden = is_library && overload->kernel,
                       .since_version = overload->function->since_version},
                      list->count});
}

static int compare_listed(const void *left, const void *right) {
    const Listed *a = left;
    const Listed *b = right;
    int order = strcmp(symbol_text(a->info.name), symbol_text(b->info.name));
    return order ? order : (a->position > b->position) - (a->position < b->position);
}

OperatorList registry_list(Registry *registry, Arena *arena) {
    ListedVector found = {0};
    for (Symbol name = 1; name < BUILTIN_SYMBOL_COUNT; name++)
        if (primitive_find(name))
            PUSH(arena, found,
                 (Listed){{.name = name, .schema = schema_of_primitive(arena, name)}, found.count});
    Guard guard;
    mutex_lock_guarded(&guard, &registry->lock);
    SymbolVector names[] = {library_names(registry->library), registry->host_names};
    for (size_t i = 0; i < 2; i++)
        for (size_t j = 0; j < names[i].count; j++)
            list_overloads(registry, arena, names[i].items[j], &found);
    guard_release(&guard);
    qsort(found.items, found.count, sizeof(Listed), compare_listed);
    OperatorList list = {0};
    for (size_t i = 0; i < found.count; i++)
        PUSH(arena, list, found.items[i].info);
    return list;
}

/* A host's rule is a helper under a name that no script can spell. */
static void attach_derivative(Registry *registry, const Schema *schema, Overload *overload,
                              const char *script) {
    if (!script)
        return;
    Symbol rule = symbol_in(
        "helper", arena_format(registry->arena, "<rule %zu>", registry->host_rule_count++));
    map_put_number(registry->arena, &registry->overloads, rule,
                   host_derivative(registry->arena, registry, schema, script));
    ((Function *)overload->function)->derivative = rule;
}

/* Puts the overload first among those of its version, in a copy of the list. */
static void add_overload(Registry *registry, Symbol name, Overload *added) {
    const Overload *rest = registry_find(registry, name);
    const Overload *first = NULL;
    const Overload **link = &first;
    for (; rest && rest->function->since_version > added->function->since_version;
         rest = rest->next) {
        Overload *copy = COPY_ARRAY(registry->arena, Overload, rest, 1);
        *link = copy;
        link = &copy->next;
    }
    added->next = rest;
    *link = added;
    map_put_number(registry->arena, &registry->overloads, name, first);
}

void registry_define(Registry *registry, const HostOperator *definition) {
    Guard guard;
    mutex_lock_guarded(&guard, &registry->lock);
    Schema schema = schema_parse(registry->arena, definition->schema);
    const char *name = symbol_text(schema.name);
    const char *space = arena_substring(registry->arena, name, strcspn(name, ":"));
    if (is_one_of(space, library_spaces))
        fail(ERROR_INVALID, "cannot define %s: the namespace '%s' is the library's", name, space);
    Overload *overload = host_definition(registry->arena, registry, &schema, definition);
    attach_derivative(registry, &schema, overload, definition->derivative);
    if (!registry_find(registry, schema.name))
        PUSH(registry->arena, registry->host_names, schema.name);
    add_overload(registry, schema.name, overload);
    guard_release(&guard);
}

void registry_override(Registry *registry, const HostOperator *definition) {
    Guard guard;
    mutex_lock_guarded(&guard, &registry->lock);
    Schema schema = schema_parse(registry->arena, definition->schema);
    Overload *overload = host_override(registry->arena, registry, &schema, definition);
    attach_derivative(registry, &schema, overload, definition->derivative);
    add_overload(registry, schema.name, overload);
    guard_release(&guard);
}
