#include "runtime/api/function.h"

#include <string.h>

#include "frontend/editor/editor.h"
#include "runtime/api/derivatives.h"
#include "runtime/api/items.h"
#include "runtime/api/value.h"
#include "runtime/plans/steady.h"
#include "runtime/state/globals.h"
#include "runtime/state/ties.h"
#include "runtime/state/weights.h"

static int64_t fixed_size(Size size) {
    return size_is_constant(size) ? size.constant : SIZE_UNKNOWN;
}

bool tensor_type_admits(const Type *declared, DType dtype, int rank, const int64_t *sizes) {
    if (declared->dtype != DTYPE_UNKNOWN && declared->dtype != dtype)
        return false;
    if (declared->rank != RANK_UNKNOWN && declared->rank != rank)
        return false;
    for (int i = 0; i < declared->rank; i++)
        if (fixed_size(declared->sizes[i]) >= 0 && declared->sizes[i].constant != sizes[i])
            return false;
    return true;
}

static irjit_port describe_port(Arena *arena, const char *name, const Type *type) {
    static const irjit_kind kinds[TYPE_FUNCTION + 1] = {
        [TYPE_NONE] = IRJIT_NONE,         [TYPE_BOOL] = IRJIT_BOOL,
        [TYPE_INT] = IRJIT_INT,           [TYPE_FLOAT] = IRJIT_FLOAT,
        [TYPE_STRING] = IRJIT_STRING,     [TYPE_TENSOR] = IRJIT_TENSOR,
        [TYPE_LIST] = IRJIT_LIST,         [TYPE_TUPLE] = IRJIT_TUPLE,
        [TYPE_DICT] = IRJIT_DICT,         [TYPE_DTYPE] = IRJIT_INT,
        [TYPE_DEVICE] = IRJIT_STRING,     [TYPE_LAYOUT] = IRJIT_INT,
        [TYPE_MEMORY_FORMAT] = IRJIT_INT,
    };
    irjit_port port = {.name = name,
                       .type = type_string(arena, type),
                       .kind = kinds[type->kind],
                       .dtype = IRJIT_DTYPE_UNKNOWN,
                       .rank = RANK_UNKNOWN};
    if (type->kind != TYPE_TENSOR)
        return port;
    port.dtype = (irjit_dtype)type->dtype;
    port.rank = type->rank;
    size_t rank = type->rank > 0 ? type->rank : 0;
    int64_t *sizes = NEW_ARRAY(arena, int64_t, rank);
    const char **names = NEW_ARRAY(arena, const char *, rank);
    for (size_t i = 0; i < rank; i++) {
        sizes[i] = fixed_size(type->sizes[i]);
        names[i] = size_name(type->sizes[i]);
    }
    port.sizes = sizes;
    port.size_names = names;
    return port;
}

void input_set_type(Arena *arena, Input *input, const char *name, const Type *type) {
    irjit_port old = input->port;
    input->type = type ? type : type_of_kind(TYPE_ANY);
    input->port = describe_port(arena, name, input->type);
    input->port.optional = old.optional;
    input->port.key = old.key;
}

static void add_parameters(irjit_function *function) {
    Arena *arena = function->shared.arena;
    const Function *source = function->source;
    function->bound = NEW_ARRAY(arena, const Weight *, source->parameter_count);
    for (size_t i = module_has_method(function->module, source); i < source->parameter_count; i++) {
        const Parameter *parameter = &source->parameters[i];
        const Weight *weight = map_get_string(&function->module->weights_by_name, parameter->name);
        if (weight && !weight->constant && !weight->field) {
            function->bound[i] = weight;
            continue;
        }
        const char *dtype = map_get_string(&function->module->lacking_dtypes, parameter->name);
        if (dtype)
            fail(ERROR_UNSUPPORTED,
                 "the weight '%s' has the dtype '%s', which is not supported; save it as F32",
                 parameter->name, dtype);
        Input input = {.position = i,
                       .path = map_get(&function->module->model.parameter_paths,
                                       source->graph->body->parameters[i])};
        input.port.optional =
            parameter->default_value || parameter->variadic || parameter->gathers_keywords;
        input_set_type(arena, &input, parameter->name,
                       parameter->variadic ? type_of_kind(TYPE_TUPLE) : parameter->type);
        PUSH(arena, function->inputs, input);
    }
}

Input *function_find_input(const irjit_function *function, const char *name, size_t length) {
    for (size_t i = 0; i < function->inputs.count; i++) {
        const char *known = function->inputs.items[i].port.name;
        if (strncmp(known, name, length) == 0 && !known[length])
            return &function->inputs.items[i];
    }
    return NULL;
}

static void add_weight_input(Arena *arena, irjit_function *function, const Weight *weight) {
    Input input = {.weight = weight, .port.optional = true};
    const Tensor *tensor = weight->value->tensor;
    input_set_type(arena, &input, weight->name, tensor ? type_of_tensor(arena, tensor) : NULL);
    PUSH(arena, function->inputs, input);
    function->takes_changes |= weight == &function->module->changes;
}

static bool is_view(const Weight *weight) {
    const Weight *base = weight->base;
    return base && base->value->tensor != weight->value->tensor;
}

irjit_function *function_with_weights(Arena *arena, const irjit_function *function,
                                      const Weight *const *weights, size_t count) {
    irjit_function *copy = NEW(arena, irjit_function);
    *copy = (irjit_function){.module = function->module,
                             .source = function->source,
                             .serial = function->serial,
                             .bound = function->bound,
                             .outputs = function->outputs,
                             .taps = function->taps,
                             .derivatives = function->derivatives,
                             .objective = function->objective,
                             .globals = function->globals,
                             .tie_count = function->tie_count,
                             .returns_state = function->returns_state,
                             .takes_changes = function->takes_changes,
                             .folds_numbers = function->folds_numbers,
                             .plans = plan_cache_create(arena)};
    Map passed = {0};
    for (size_t i = 0; i < function->inputs.count; i++) {
        const Input *input = &function->inputs.items[i];
        PUSH(arena, copy->inputs, *input);
        if (input->weight)
            map_put(arena, &passed, input->weight->value->tensor, copy);
        if (input->weight && is_view(input->weight))
            map_put(arena, &passed, input->weight->base, input->weight);
    }
    for (size_t i = 0; i < count; i++) {
        const Weight *view = map_get(&passed, weights[i]);
        if (is_view(weights[i]) && map_get(&passed, weights[i]->base->value->tensor))
            view = weights[i];
        if (view)
            fail_in_file(ERROR_UNSUPPORTED, function->module->path,
                         "'%s' cannot be an input, since it shares its memory with a weight that "
                         "is written in place",
                         view->name);
        if (!weights[i]->value->tensor || !map_get(&passed, weights[i]->value->tensor))
            add_weight_input(arena, copy, weights[i]);
    }
    return copy;
}

static void add_named_weight(irjit_function *function, const char *name) {
    require_pointer(name, "weights[i]");
    const Weight *weight = map_get_string(&function->module->weights_by_name, name);
    if (!weight)
        fail_in_file(ERROR_INVALID, function->module->path, "there is no weight '%s'", name);
    if (function_find_input(function, name, strlen(name)))
        fail_in_file(ERROR_INVALID, function->module->path, "'%s' is a parameter already", name);
    add_weight_input(function->shared.arena, function, weight);
}

static void add_caller(irjit_function *function) {
    Input input = {.is_caller = true};
    input_set_type(function->shared.arena, &input, "caller", type_of_kind(TYPE_TUPLE));
    PUSH(function->shared.arena, function->inputs, input);
}

const char *function_list_inputs(Arena *arena, const irjit_function *function) {
    Text names = {.arena = arena};
    for (size_t i = 0; i < function->inputs.count; i++)
        text_format(&names, "%s%s", i ? ", " : "", function->inputs.items[i].port.name);
    return names.length ? names.data : "none";
}

static void apply_shape(irjit_function *function, const char *shape) {
    Arena *arena = function->shared.arena;
    require_pointer(shape, "shapes[i]");
    const char *equals = strrchr(shape, '=');
    if (!equals)
        fail_in_file(ERROR_INVALID, function->module->path,
                     "the shape '%s' names no input; write it like x=f32[batch,8]", shape);
    Input *input = function_add_path(function, arena_substring(arena, shape, equals - shape));
    if (!input)
        fail_in_file(ERROR_INVALID, function->module->path,
                     "there is no input '%.*s'; the inputs are: %s", (int)(equals - shape), shape,
                     function_list_inputs(arena, function));
    if (!strcmp(equals + 1, "?"))
        return;
    if (input->container)
        fail_input(function, input, "has items, so it cannot be %s", equals + 1);
    const Type *declared = input->type;
    input_set_type(arena, input, input->port.name,
                   parse_type(graph_create(arena), function->module->path, equals + 1));
    input->is_stated = true;
    const irjit_port *port = &input->port;
    bool fits = declared->kind == input->type->kind &&
                (declared->kind != TYPE_TENSOR ||
                 tensor_type_admits(declared, (DType)port->dtype, port->rank, port->sizes));
    if (!type_is_open(declared) && !fits)
        fail_input(function, input, "is declared as %s, so it cannot be %s",
                   type_string(arena, declared), port->type);
}

static void add_outputs(irjit_function *function) {
    Arena *arena = function->shared.arena;
    const Function *source = function->source;
    const Node *end = source->graph->body->end;
    for (size_t i = 0; i < end->input_count; i++) {
        const Type *type = end->inputs[i]->type;
        if (end->input_count == 1 && source->result_type && source->result_type->kind != TYPE_ANY)
            type = source->result_type;
        PUSH(arena, function->outputs, describe_port(arena, end->inputs[i]->name, type));
    }
}

static void add_tap(irjit_function *function, const char *name) {
    require_pointer(name, "taps[i]");
    const Value *value = graph_find_value(function->source->graph, name);
    if (!value)
        fail_in_file(ERROR_INVALID, function->module->path,
                     "'%s' has no value named '%s' outside its branches and loops",
                     function->source->name, name);
    PUSH(function->shared.arena, function->taps, value);
}

static void count_out(void *module) {
    ((irjit_module *)module)->function_count--;
    module_release_user(module);
}

/* In the child of a fork, a thread that is gone may have left it half changed. */
static void release_steady_call(void *resource) {
    const irjit_function *function = resource;
    if (!function->is_steady_taken)
        steady_call_destroy(function->steady);
}

irjit_function *function_create(Guard *guard, irjit_module *module, const Function *source) {
    irjit_function *function = shared_create(guard, sizeof *function);
    Arena *arena = function->shared.arena;
    function->module = module;
    shared_hold(arena, module);
    module->function_count++;
    module->user_count++;
    arena_defer(arena, count_out, module);
    function->source = source;
    function->serial = ++module->function_serials;
    add_parameters(function);
    add_outputs(function);
    function->globals = globals_use_create(arena, module, source);
    function->plans = plan_cache_create(arena);
    arena_defer(arena, release_steady_call, function);
    return function;
}

typedef struct {
    irjit_module *module;
    const irjit_function_options *options;
    irjit_function **out;
} Creation;

static void create_function(void *context) {
    const Creation *creation = context;
    require_pointer(creation->out, "function");
    *creation->out = NULL;
    require_pointer(creation->module, "module");
    irjit_function_options options = {0};
    options_read(&options, sizeof options, creation->options);

    Guard guard;
    irjit_function *function = function_create(
        &guard, creation->module, module_find_function(creation->module, options.name));
    function_add_derivatives(function, &options);
    for (size_t i = 0; i < options.weight_count; i++)
        add_named_weight(function, options.weights[i]);
    for (size_t i = 0; i < options.shape_count; i++)
        apply_shape(function, options.shapes[i]);
    function_check_derivatives(function);
    for (size_t i = 0; i < options.tap_count; i++)
        add_tap(function, options.taps[i]);
    for (size_t i = 0; i < options.state_count; i++)
        function_add_ties(function, options.state[i]);
    function->returns_state = options.returns_state;
    if (options.reports_changes)
        add_caller(function);
    guard_dismiss(&guard);
    *creation->out = function;
}

irjit_error *irjit_function_create(irjit_module *module, const irjit_function_options *options,
                                   irjit_function **function) {
    return engine_enter_deeply(module ? module->engine : NULL, create_function,
                               &(Creation){module, options, function});
}

void irjit_function_destroy(irjit_function *function) {
    shared_release(function);
}

const char *irjit_function_name(const irjit_function *function) {
    const char *name = function->source->name;
    return module_has_method(function->module, function->source) ? strrchr(name, '.') + 1 : name;
}

const irjit_port *irjit_function_parameter(const irjit_function *function, size_t index) {
    return index < function->inputs.count ? &function->inputs.items[index].port : NULL;
}

const irjit_port *irjit_function_find(const irjit_function *function, const char *name) {
    const Input *input = function_find_path(function, name);
    return input ? &input->port : NULL;
}

const irjit_port *irjit_function_output(const irjit_function *function, size_t index) {
    return index < function->outputs.count ? &function->outputs.items[index] : NULL;
}

void fail_input(const irjit_function *function, const Input *input, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    Error *cause = error_create_v(ERROR_INVALID, false, format, arguments);
    va_end(arguments);
    if (cause->located)
        fail_with(cause);
    uint32_t line;
    uint32_t column;
    const DebugInfo *debug = function->source->debug;
    const char *name = input->port.name;
    Error *error = debug && debug_position(debug, &line, &column)
                       ? error_create(ERROR_INVALID, true, "%s:%u:%u: error: input '%s' %s",
                                      debug->source->path, line, column, name, cause->message)
                       : error_create(ERROR_INVALID, true, "%s: error: input '%s' %s",
                                      function->module->path, name, cause->message);
    error_destroy(cause);
    fail_with(error);
}

void function_check_count(const irjit_function *function, irjit_value *const *arguments,
                          size_t count) {
    if (count)
        require_pointer((const void *)arguments, "arguments");
    if (count <= function->inputs.count)
        return;
    Guard guard;
    Arena *arena = arena_create_guarded(&guard);
    fail_in_file(ERROR_INVALID, function->module->path,
                 "'%s' got %zu arguments, but its inputs are: %s", irjit_function_name(function),
                 count, function_list_inputs(arena, function));
}

static Datum weight_datum(Tensor *tensor) {
    return (Datum){.kind = DATUM_TENSOR, .tensor = tensor, .is_weight = true};
}

/* A copy of a part of `self`, in which the fields that `passed` maps are replaced. */
static Datum bind_fields(Arena *arena, const Datum *datum, const Map *passed) {
    Datum copy = *datum;
    if (datum->kind == DATUM_TENSOR) {
        const Datum *replacement = map_get(passed, datum->tensor);
        copy = replacement ? *replacement : weight_datum(datum->tensor);
        copy.holds_number = datum->holds_number;
        return copy;
    }
    copy.items = NEW_ARRAY(arena, Datum, datum->count);
    for (size_t i = 0; i < datum->count; i++)
        copy.items[i] = bind_fields(arena, &datum->items[i], passed);
    return copy;
}

static Datum bind_weight(Arena *arena, const Weight *weight, const Map *passed) {
    Datum loaded = weight_datum(weight->value->tensor);
    return bind_fields(arena, &loaded, passed);
}

/* What stands for each weight that is an input, or a view of one; by its loaded tensor. */
static Map find_passed(Arena *arena, const irjit_function *function, const Datum *inputs) {
    const irjit_module *module = function->module;
    Map passed = {0};
    for (size_t i = 0; i < function->inputs.count; i++) {
        const Weight *weight = function->inputs.items[i].weight;
        if (weight && weight->value->tensor)
            map_put(arena, &passed, weight->value->tensor, &inputs[i]);
    }
    for (size_t i = 0; passed.count && i < module->weights.count; i++) {
        const Weight *weight = module->weights.items[i];
        Datum view = {.kind = DATUM_TENSOR, .tensor = weight->value->tensor};
        if (!is_view(weight) || map_get(&passed, view.tensor))
            continue;
        view.base = map_get(&passed, weight->base->value->tensor);
        view.integer = size_constant(weight_offset(weight));
        if (view.base)
            map_put(arena, &passed, view.tensor, COPY_ARRAY(arena, Datum, &view, 1));
    }
    return passed;
}

static void fold_numbers(Datum *datum) {
    const Tensor *holder = datum->holds_number ? datum->tensor : NULL;
    if (holder && dtype_is_float(holder->dtype))
        *datum = (Datum){.kind = DATUM_FLOAT, .real = element_as_real(holder->dtype, holder->data)};
    else if (holder)
        *datum = (Datum){.kind = holder->dtype == DTYPE_BOOL ? DATUM_BOOL : DATUM_INT,
                         .integer = size_constant(element_as_integer(holder->dtype, holder->data))};
    for (size_t i = 0; i < datum->count; i++)
        fold_numbers(&datum->items[i]);
}

static void bind_state(Arena *arena, const irjit_function *function, const Datum *inputs,
                       const Map *passed, Call *call) {
    const irjit_module *module = function->module;
    Datum *self = NEW(arena, Datum);
    *self = bind_fields(arena, module->model.self, passed);
    if (function->folds_numbers)
        fold_numbers(self);
    self->identity = module->model.self;
    call->self = self;
    call->lost = bind_weight(arena, &module->lost, passed);
    for (size_t i = 0; i < function->inputs.count; i++)
        if (function->inputs.items[i].weight == &module->changes)
            call->changes = &inputs[i];
}

/* The host cannot describe what comes from the state. */
static const Caller *bind_caller(Arena *arena, const irjit_function *function, const Datum *inputs,
                                 size_t count) {
    size_t *positions = NEW_ARRAY(arena, size_t, count);
    Datum *described = NEW_ARRAY(arena, Datum, count);
    Caller caller = {inputs[count], described, positions, 0};
    for (size_t i = 0; i < count; i++) {
        const Input *input = &function->inputs.items[i];
        if (input->tie && inputs[i].is_state)
            continue;
        described[caller.count] = inputs[i];
        positions[caller.count++] = input->weight || input->is_seed ? SIZE_MAX : input->position;
    }
    return COPY_ARRAY(arena, Caller, &caller, 1);
}

static void bind_ties(Arena *arena, const irjit_function *function, Call *call) {
    Tie *ties = NEW_ARRAY(arena, Tie, function->tie_count);
    for (size_t i = 0; i < function->inputs.count; i++) {
        const Input *input = &function->inputs.items[i];
        if (input->tie)
            ties[call->tie_count++] = (Tie){input->position, input->port.next};
    }
    call->ties = ties;
    call->returns_state = function->returns_state;
}

Call function_bind(Arena *arena, const irjit_function *function, const Datum *inputs,
                   const irjit_state *state) {
    const irjit_module *module = function->module;
    const Function *source = function->source;
    Map passed = find_passed(arena, function, inputs);
    Datum *arguments = NEW_ARRAY(arena, Datum, source->parameter_count);
    const Caller *caller = NULL;
    for (size_t i = 0; i < function->inputs.count; i++) {
        const Input *input = &function->inputs.items[i];
        if (input->is_caller)
            caller = bind_caller(arena, function, inputs, i);
        else if (!input->weight && !input->is_seed)
            arguments[input->position] = inputs[i];
    }
    for (size_t i = 0; i < source->parameter_count; i++)
        if (function->bound[i])
            arguments[i] = bind_weight(arena, function->bound[i], &passed);
    /* The constants of a module's code are a part of its state, wherever they are used. */
    VECTOR(LiftedWeight) lifted = {0};
    for (size_t i = 0; i < module->weights.count; i++) {
        const Weight *weight = module->weights.items[i];
        if (weight->constant && (module->model.self || map_get(&passed, weight->value->tensor) ||
                                 is_differentiated(function, weight)))
            PUSH(arena, lifted,
                 (LiftedWeight){weight->constant, bind_weight(arena, weight, &passed)});
    }
    Call call = {.registry = function->module->engine->registry,
                 .function = source,
                 .arguments = arguments,
                 .caller = caller,
                 .derivatives = bind_derivatives(arena, function, inputs),
                 .objective = function->objective,
                 .weights = lifted.items,
                 .weight_count = lifted.count,
                 .taps = function->taps.items,
                 .tap_count = function->taps.count};
    const Datum *globals = NULL;
    for (size_t i = 0; function->globals && i < function->inputs.count; i++)
        if (function->inputs.items[i].weight == &function->globals->argument)
            globals = &inputs[i];
    if (function->globals)
        bind_globals(arena, function, globals ? state : NULL, globals, &call);
    bind_ties(arena, function, &call);
    if (module->model.self)
        bind_state(arena, function, inputs, &passed, &call);
    if (module_has_method(module, source))
        arguments[0] = *call.self;
    return call;
}
