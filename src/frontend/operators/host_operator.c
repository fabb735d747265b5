/* Checks a host's operator against its schema, and compiles its scripts. */
#include "frontend/operators/schema.h"

#include "frontend/script/module.h"
#include "frontend/script/script.h"
#include "ir/option.h"

/* The script's function of that name, or else its entry. */
static Function *load_function(Arena *arena, Registry *registry, const char *path,
                               const char *script, const char *name) {
    Model model = script_load(arena, registry, path, string_bytes(script));
    Function *function = unit_find_function(model.unit, name);
    function = function ? function : model.entry;
    if (!function)
        fail_in_file(ERROR_INVALID, path, "the script has no function '%s'", name);
    script_check_function(function);
    return function;
}

/* The body of a kernel that came without one. */
static const char *script_for_types(Arena *arena, const Schema *schema) {
    Text text = {.arena = arena};
    size_t first = SIZE_MAX;
    text_append(&text, "def main(");
    for (size_t i = 0; i < schema->parameters.count; i++) {
        text_format(&text, "a%zu, ", i);
        if (first == SIZE_MAX && schema->parameters.items[i].parameter.type->kind == TYPE_TENSOR)
            first = i;
    }
    text_append(&text, "): return ");
    for (size_t i = 0; i < schema->results.count; i++) {
        if (first == SIZE_MAX || schema->results.items[i]->kind != TYPE_TENSOR)
            fail(ERROR_INVALID, "%s needs a script to give the types of its results",
                 symbol_text(schema->name));
        text_format(&text, "%storch.empty_like(a%zu)", i ? ", " : "", first);
    }
    return text_string(&text);
}

/* A default that the body has already is kept. */
static Function *with_signature(Arena *arena, Registry *registry, const Schema *schema,
                                const Function *body) {
    Module module = {.arena = arena, .registry = registry, .source = schema->source, .prefix = ""};
    Unit *unit = unit_create(arena, schema->source);
    Parameter *parameters = NEW_ARRAY(arena, Parameter, body->parameter_count);
    for (size_t i = 0; i < body->parameter_count; i++) {
        const SchemaParameter *declared = &schema->parameters.items[i];
        parameters[i] = declared->parameter;
        parameters[i].default_value = body->is_library ? body->parameters[i].default_value : NULL;
        if (!parameters[i].default_value && declared->default_end > declared->default_start)
            parameters[i].default_value =
                compile_default(&module, unit,
                                parse_fragment(arena, schema->source, declared->default_start,
                                               declared->default_end));
    }
    Function *function = COPY_ARRAY(arena, Function, body, 1);
    function->parameters = parameters;
    function->has_host_schema = true;
    function->result_type =
        schema->results.count == 1
            ? schema->results.items[0]
            : type_compound(arena, TYPE_TUPLE, schema->results.items, schema->results.count);
    return function;
}

static Overload *make_overload(Arena *arena, const Function *function, const HostKernel *kernel) {
    Overload *overload = NEW(arena, Overload);
    overload->function = function;
    if (kernel) {
        HostKernel *copy = COPY_ARRAY(arena, HostKernel, kernel, 1);
        copy->symbol = kernel->symbol ? arena_string(arena, kernel->symbol) : NULL;
        overload->kernel = copy;
    }
    return overload;
}

Overload *host_definition(Arena *arena, Registry *registry, const Schema *schema,
                          const HostOperator *definition) {
    const char *name = symbol_text(schema->name);
    if (!schema->has_signature)
        fail(ERROR_INVALID, "the schema of %s lacks its parameters and results", name);
    if (!definition->script && !definition->kernel)
        fail(ERROR_INVALID, "%s needs a kernel or a script", name);
    const char *script = definition->script ? definition->script : script_for_types(arena, schema);
    const Function *body = load_function(arena, registry, name, script, symbol_name(schema->name));
    if (body->parameter_count != schema->parameters.count)
        fail(ERROR_INVALID, "the schema of %s has %zu parameters, but its script has %zu", name,
             schema->parameters.count, body->parameter_count);
    Function *function = with_signature(arena, registry, schema, body);
    if (!definition->script)
        function->derivative = symbol_in("helper", "missing_derivative");
    return make_overload(arena, function, definition->kernel);
}

/* A schema may declare an option as the int or the string that stands for it. */
static TypeKind kind_at_host(TypeKind kind) {
    return kind == TYPE_DEVICE ? TYPE_STRING : is_option_kind(kind) ? TYPE_INT : kind;
}

static bool is_number_kind(TypeKind kind) {
    return kind == TYPE_BOOL || kind == TYPE_INT || kind == TYPE_FLOAT || kind == TYPE_SCALAR;
}

/* Whether some value other than None may be of both types. */
static bool types_meet(const Type *a, const Type *b) {
    if (a->kind != TYPE_UNION && b->kind == TYPE_UNION)
        return types_meet(b, a);
    for (size_t i = 0; a->kind == TYPE_UNION && i < a->element_count; i++)
        if (types_meet(a->elements[i], b))
            return true;
    if (a->kind == TYPE_ANY || b->kind == TYPE_ANY)
        return true;
    if (a->kind == TYPE_UNION || a->kind == TYPE_NONE)
        return false;
    if (kind_at_host(a->kind) != kind_at_host(b->kind))
        return is_number_kind(a->kind) && is_number_kind(b->kind);
    return a->kind != TYPE_LIST || !a->element_count || !b->element_count ||
           types_meet(a->elements[0], b->elements[0]);
}

static bool schema_matches(const Schema *schema, const Function *function) {
    if (function->parameter_count != schema->parameters.count)
        return false;
    for (size_t i = 0; i < function->parameter_count; i++)
        if (function->parameters[i].variadic ||
            !types_meet(schema->parameters.items[i].parameter.type, function->parameters[i].type))
            return false;
    return true;
}

static bool takes_tensor(const Function *function) {
    for (size_t i = 0; i < function->parameter_count; i++)
        if (types_meet(function->parameters[i].type, type_of_kind(TYPE_TENSOR)))
            return true;
    return false;
}

static const Function *matching_function(Arena *arena, Registry *registry, const Schema *schema) {
    const char *name = symbol_text(schema->name);
    const Overload *first = registry_find(registry, schema->name);
    if (!first || symbol_is_in(schema->name, "helper"))
        fail(ERROR_INVALID, "cannot override %s: there is no compound operator of that name", name);
    Text known = {.arena = arena};
    const Function *found = NULL;
    bool is_ambiguous = false;
    for (const Overload *overload = first; overload; overload = overload->next) {
        const Function *function = overload->function;
        if (schema->has_signature && schema_matches(schema, function))
            return function;
        text_format(&known, "\n    %s", schema_of_function(arena, schema->name, function));
        if (schema->has_signature || !takes_tensor(function) ||
            function->since_version < first->function->since_version)
            continue;
        is_ambiguous |= found && found->graph != function->graph;
        found = function;
    }
    if (!found || is_ambiguous)
        fail(ERROR_INVALID, "cannot override %s: %s:%s", name,
             found ? "give the schema of one of its overloads" : "the schema matches none of these",
             text_string(&known));
    return found;
}

Overload *host_override(Arena *arena, Registry *registry, const Schema *schema,
                        const HostOperator *definition) {
    if (!definition->kernel)
        fail(ERROR_INVALID, "an override of %s needs a kernel", symbol_text(schema->name));
    const Function *body = matching_function(arena, registry, schema);
    return make_overload(arena,
                         schema->has_signature ? with_signature(arena, registry, schema, body)
                                               : COPY_ARRAY(arena, Function, body, 1),
                         definition->kernel);
}

Overload *host_derivative(Arena *arena, Registry *registry, const Schema *schema,
                          const char *script) {
    const char *path = arena_format(arena, "the derivative of %s", symbol_text(schema->name));
    return make_overload(arena, load_function(arena, registry, path, script, "main"), NULL);
}
