#include "runtime/api/derivatives.h"

#include <string.h>

#include "runtime/api/items.h"
#include "runtime/api/value.h"

static size_t add_seed(irjit_function *function, const char *name, const char *source) {
    if (function_find_input(function, name, strlen(name)))
        fail_in_file(ERROR_INVALID, function->module->path,
                     "the seed '%s' cannot become an input, since there is one of that name", name);
    Input input = {.is_seed = true, .tangent_of = source, .port.optional = true};
    input_set_type(function->shared.arena, &input, name, type_of_kind(TYPE_TENSOR));
    PUSH(function->shared.arena, function->inputs, input);
    return function->inputs.count - 1;
}

static void add_requests(irjit_function *function, const char *kind, const char *const *names,
                         size_t count) {
    Arena *arena = function->shared.arena;
    size_t seed = SIZE_MAX;
    if (count)
        require_pointer((const void *)names, kind);
    if (count && !strcmp(kind, "vjp"))
        seed = add_seed(function, "cotangent", NULL);
    for (size_t i = 0; i < count; i++) {
        require_pointer(names[i], "the name of an input to differentiate by");
        const char *name = arena_string(arena, names[i]);
        if (!strcmp(kind, "jvp"))
            seed = add_seed(function, arena_format(arena, "tangent_%s", name), name);
        PUSH(arena, function->derivatives, (Derivative){kind, name, seed});
    }
}

void function_add_derivatives(irjit_function *function, const irjit_function_options *options) {
    add_requests(function, "jacobian", options->jacobians, options->jacobian_count);
    add_requests(function, "hessian", options->hessians, options->hessian_count);
    add_requests(function, "vjp", options->vjp, options->vjp_count);
    add_requests(function, "jvp", options->jvp, options->jvp_count);
    if (options->objective)
        function->objective = arena_string(function->shared.arena, options->objective);
}

static const Weight *weight_named(const irjit_function *function, const char *name) {
    const Weight *weight = map_get_string(&function->module->weights_by_name, name);
    return weight && weight->value->tensor && !function_find_path(function, name) ? weight : NULL;
}

void function_check_derivatives(irjit_function *function) {
    for (size_t i = 0; i < function->derivatives.count; i++) {
        const char *name = function->derivatives.items[i].name;
        if (!weight_named(function, name) && !function_add_path(function, name))
            fail_in_file(ERROR_INVALID, function->module->path,
                         "there is no input or weight '%s' to differentiate by; the inputs are: %s",
                         name, function_list_inputs(function->shared.arena, function));
    }
}

static const Datum *find_within(const Input *input, const Datum *datum, const Input *wanted) {
    const Datum *found = input == wanted ? datum : NULL;
    for (size_t i = 0; datum && !found && i < input->port.item_count; i++)
        found = find_within(input_item(input, i), find_item_datum(input, i, datum), wanted);
    return found;
}

const Datum *find_input_datum(const irjit_function *function, const Datum *inputs,
                              const char *name) {
    const Input *wanted = function_find_path(function, name);
    const Datum *found = NULL;
    for (size_t i = 0; wanted && !found && i < function->inputs.count; i++)
        found = find_within(&function->inputs.items[i], &inputs[i], wanted);
    return found;
}

bool is_differentiated(const irjit_function *function, const Weight *weight) {
    for (size_t i = 0; i < function->derivatives.count; i++) {
        const Weight *named = weight_named(function, function->derivatives.items[i].name);
        if (named && named->value->tensor == weight->value->tensor)
            return true;
    }
    return false;
}

static Datum source_datum(const irjit_function *function, const Datum *inputs, const char *name) {
    const Weight *weight = weight_named(function, name);
    const Datum *given = find_input_datum(function, inputs, name);
    if (!weight)
        return given && given->kind != DATUM_MISSING ? *given : (Datum){.kind = DATUM_NONE};
    for (size_t i = 0; i < function->inputs.count; i++) {
        const Weight *passed = function->inputs.items[i].weight;
        if (passed && passed->value->tensor == weight->value->tensor)
            return inputs[i];
    }
    return (Datum){.kind = DATUM_TENSOR, .tensor = weight->value->tensor, .is_weight = true};
}

const Datum *bind_derivatives(Arena *arena, const irjit_function *function, const Datum *inputs) {
    size_t count = function->derivatives.count;
    if (!count && !function->objective)
        return NULL;
    Datum all = {.kind = DATUM_TUPLE, .items = NEW_ARRAY(arena, Datum, count), .count = count};
    for (size_t i = 0; i < count; i++) {
        const Derivative *request = &function->derivatives.items[i];
        bool has_seed = request->seed != SIZE_MAX && inputs[request->seed].kind != DATUM_MISSING;
        Datum fields[REQUEST_FIELDS] = {
            [REQUEST_KIND] = {.kind = DATUM_STRING, .string = request->kind},
            [REQUEST_NAME] = {.kind = DATUM_STRING, .string = request->name},
            [REQUEST_SOURCE] = source_datum(function, inputs, request->name),
            [REQUEST_SEED] = has_seed ? inputs[request->seed] : (Datum){.kind = DATUM_NONE}};
        all.items[i] = (Datum){.kind = DATUM_TUPLE,
                               .items = COPY_ARRAY(arena, Datum, fields, REQUEST_FIELDS),
                               .count = REQUEST_FIELDS};
    }
    return COPY_ARRAY(arena, Datum, &all, 1);
}
