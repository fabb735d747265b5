/* A list of overloads is never changed once it has been handed out: a host's change replaces it. */
#include "frontend/operators/registry.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "frontend/operators/library_index.h"
#include "frontend/operators/schema.h"
#include "support/fork.h"

static const char library_spaces[] =
    "archive aten builtin derivative functional helper higher_order "
    "kernel math microsoft onnx onnx_ml prim";

struct Registry {
    Arena *arena;
    pthread_mutex_t lock; /* recursive: compiling a function asks which operators exist */
    Library *library;
    Map overloads;      /* by symbol */
    SymbolVector names; /* of the primitives, the library and the host; each once */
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
    registry->library = library_create(registry->arena, registry, &registry->names);
    for (Symbol name = 1; primitive_find(name); name++)
        if (!library_has(registry->library, name))
            PUSH(registry->arena, registry->names, name);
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

bool registry_can_call(Registry *registry, Arena *scratch, Symbol name) {
    const char *text = symbol_text(name);
    const char *plain = arena_substring(scratch, text, strlen(text) - ends_with(text, "_"));
    return registry_has(registry, name) || registry_has(registry, symbol_intern(plain));
}

const Procedure *registry_find_procedure(Registry *registry, const ProcedureRequest *request) {
    Guard guard;
    mutex_lock_guarded(&guard, &registry->lock);
    const Procedure *procedure = library_find_procedure(registry->library, request);
    guard_release(&guard);
    return procedure;
}

static void list_operator(Registry *registry, Arena *arena, Symbol name, OperatorList *list) {
    if (symbol_is_in(name, "helper") || symbol_is_in(name, "derivative"))
        return;
    if (primitive_find(name))
        PUSH(arena, *list, (OperatorInfo){name, .schema = schema_of_primitive(arena, name)});
    bool is_library = library_has(registry->library, name);
    for (const Overload *overload = registry_find(registry, name); overload;
         overload = overload->next)
        PUSH(arena, *list,
             (OperatorInfo){.name = name,
                            .schema = schema_of_function(arena, name, overload->function),
                            .is_compound = is_library || !overload->kernel,
                            .is_overridden = is_library && overload->kernel,
                            .since_version = overload->function->since_version});
}

static int compare_names(const void *a, const void *b) {
    return strcmp(symbol_text(*(const Symbol *)a), symbol_text(*(const Symbol *)b));
}

OperatorList registry_list(Registry *registry, Arena *arena) {
    Guard guard;
    mutex_lock_guarded(&guard, &registry->lock);
    SymbolVector *names = &registry->names;
    qsort(names->items, names->count, sizeof(Symbol), compare_names);
    OperatorList list = {0};
    for (size_t i = 0; i < names->count; i++)
        list_operator(registry, arena, names->items[i], &list);
    guard_release(&guard);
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
        PUSH(registry->arena, registry->names, schema.name);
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
