/* The JIT can fall back on guards and the interpreter; an object file cannot. So the function is
 * specialized under a few readings of its inputs, from the one that asks least of the host on, and
 * the first that gives a graph with bounded memory is kept. */
#include "runtime/plans/ahead.h"

#include <string.h>

#include "ir/builder.h"
#include "ir/range.h"
#include "runtime/api/value.h"
#include "runtime/plans/signature.h"
#include "runtime/state/globals.h"
#include "runtime/state/weights.h"
#include "transform/autodiff/differentiate.h"

typedef struct {
    int64_t least_size;
    bool ints_are_sizes; /* known before the run, so that memory can be planned by them */
} Reading;

static const Reading readings[] = {{0, false}, {0, true}, {1, false}, {1, true}};

typedef struct {
    Arena *arena;
    const AheadRequest *request;
    const irjit_function *function; /* with an input for each weight that is to have a gradient */
    const Datum *given;             /* for each input */
    Reading reading;
    bool pads_joins;
    Map sizes_by_name;
    size_t parameter_count;
    size_t *gradient_parameters;
    AotModel model;
    Specialization specialization;
    Tensor *written_weight;
} Attempt;

static size_t input_position(const irjit_function *function, const char *name) {
    size_t i = 0;
    while (i < function->inputs.count && strcmp(function->inputs.items[i].port.name, name) != 0)
        i++;
    return i;
}

static irjit_function *lift_weights(Arena *arena, const AheadRequest *request) {
    irjit_function *function = request->function;
    for (size_t i = 0; i < request->gradient_count; i++) {
        const char *name = request->gradients[i];
        require_pointer(name, "gradients[i]");
        if (input_position(function, name) < function->inputs.count)
            continue;
        const Weight *weight = map_get_string(&function->module->weights_by_name, name);
        if (!weight)
            fail_in_file(ERROR_INVALID, function->module->path,
                         "there is no input or weight '%s' to take a gradient by", name);
        function = function_with_weights(arena, function, &weight, 1);
    }
    return function;
}

static Size named_size(Attempt *state, const char *name) {
    const Size *size = map_get_string(&state->sizes_by_name, name);
    if (size)
        return *size;
    Range range = {state->reading.least_size, MAX_TENSOR_BYTES};
    Size fresh = graph_add_variable(state->model.graph, name, range, true);
    map_put_string(state->arena, &state->sizes_by_name, name,
                   COPY_ARRAY(state->arena, Size, &fresh, 1));
    return fresh;
}

static Datum add_parameter(Attempt *state, const char *name, DatumKind kind, const Type *type) {
    InputKind passing = kind == DATUM_TENSOR ? INPUT_TENSOR : INPUT_NUMBER;
    PUSH(state->arena, state->model.inputs, (AotInput){name, passing, state->parameter_count});
    return (Datum){.kind = kind, .type = type, .slot = state->parameter_count++};
}

static Datum add_number(Attempt *state, const char *name, DatumKind kind, DType dtype) {
    if (kind != DATUM_INT || !state->reading.ints_are_sizes)
        return add_parameter(state, name, kind, type_tensor(state->arena, dtype, 0, NULL));
    Graph *graph = state->model.graph;
    PUSH(state->arena, state->model.inputs,
         (AotInput){name, INPUT_VARIABLE, graph->variables.count});
    Range any = {INT64_MIN, INT64_MAX};
    return (Datum){.kind = kind, .integer = graph_add_variable(graph, name, any, true)};
}

static Datum add_tensor(Attempt *state, const char *name, const Type *declared) {
    Size sizes[MAX_RANK];
    for (int axis = 0; axis < declared->rank; axis++) {
        sizes[axis] = declared->sizes[axis];
        const char *known = size_name(sizes[axis]);
        if (!size_is_constant(sizes[axis]) || sizes[axis].constant < 0)
            sizes[axis] = named_size(
                state, known ? known : arena_format(state->arena, "%s.size(%d)", name, axis));
    }
    return add_parameter(state, name, DATUM_TENSOR,
                         type_tensor(state->arena, declared->dtype, declared->rank, sizes));
}

static const char *item_name(Arena *arena, const char *name, const Datum *container, size_t index) {
    const char *field = container->fields ? container->fields[index] : NULL;
    if (container->kind == DATUM_DICT && index % 2)
        field = container->items[index - 1].string;
    if (!name)
        return field;
    size_t position = container->kind == DATUM_DICT ? index / 2 : index;
    return field ? arena_format(arena, "%s.%s", name, field)
                 : arena_format(arena, "%s[%zu]", name, position);
}

static Datum from_argument(Attempt *state, const char *name, const Datum *given) {
    if (given->kind == DATUM_TENSOR)
        return add_tensor(state, name, tensor_type(state->arena, given->tensor));
    Datum copy = *given;
    copy.items = NEW_ARRAY(state->arena, Datum, given->count);
    for (size_t i = 0; i < given->count; i++)
        copy.items[i] =
            from_argument(state, item_name(state->arena, name, given, i), &given->items[i]);
    return copy;
}

static Datum from_declaration(Attempt *state, const Input *input, const char *name,
                              const Type *type) {
    if (type->kind == TYPE_BOOL)
        return add_number(state, name, DATUM_BOOL, DTYPE_BOOL);
    if (type->kind == TYPE_INT)
        return add_number(state, name, DATUM_INT, DTYPE_I64);
    if (type->kind == TYPE_FLOAT)
        return add_number(state, name, DATUM_FLOAT, DTYPE_F64);
    if (type->kind == TYPE_TENSOR && type->dtype != DTYPE_UNKNOWN && type->rank != RANK_UNKNOWN)
        return add_tensor(state, name, type);
    if (type->kind != TYPE_TUPLE || !type->element_count)
        fail_input(state->function, input,
                   "is declared only as %s; give it a value, or a shape like %s=f32[batch,8]",
                   input->port.type, input->port.name);
    Datum tuple = {.kind = DATUM_TUPLE, .count = type->element_count};
    tuple.items = NEW_ARRAY(state->arena, Datum, tuple.count);
    for (size_t i = 0; i < tuple.count; i++)
        tuple.items[i] = from_declaration(state, input, item_name(state->arena, name, &tuple, i),
                                          type->elements[i]);
    return tuple;
}

/* A tensor for an input whose shape is stated shows only what sizes are typical. */
static bool is_sample(const Attempt *state, size_t input) {
    return state->given[input].kind == DATUM_TENSOR &&
           state->function->inputs.items[input].is_stated;
}

static void set_hint(Graph *graph, Size size, int64_t hint) {
    const Atom *atom = size_as_variable(size);
    if (!atom)
        return;
    graph->variables.items[atom->variable].has_hint = true;
    graph->variables.items[atom->variable].hint = hint;
}

/* Only once the graph is complete, or the specializer would guard on them. Without a sample, a
 * batch of images is taken to hold one: code for that loses little on many, but not the reverse. */
static void set_hints(const Attempt *state) {
    enum { IMAGE_RANK = 4 };
    Graph *graph = state->model.graph;
    for (size_t i = 0; i < graph->body->parameter_count; i++)
        if (graph->body->parameters[i]->type->rank >= IMAGE_RANK)
            set_hint(graph, graph->body->parameters[i]->type->sizes[0], 1);
    for (size_t i = 0; i < state->function->inputs.count; i++) {
        const Type *type = state->function->inputs.items[i].type;
        for (int axis = 0; is_sample(state, i) && axis < type->rank; axis++) {
            const char *name = size_name(type->sizes[axis]);
            if (name)
                set_hint(graph, *(const Size *)map_get_string(&state->sizes_by_name, name),
                         state->given[i].tensor->sizes[axis]);
        }
    }
}

static Datum *make_inputs(Attempt *state) {
    const irjit_function *function = state->function;
    Datum *inputs = NEW_ARRAY(state->arena, Datum, function->inputs.count);
    for (size_t i = 0; i < function->inputs.count; i++) {
        const Input *input = &function->inputs.items[i];
        if (state->given[i].kind != DATUM_MISSING && !is_sample(state, i))
            inputs[i] = from_argument(state, input->port.name, &state->given[i]);
        else if (!input->port.optional || input->is_stated)
            inputs[i] = from_declaration(state, input, input->port.name, input->type);
        if (input->weight)
            inputs[i].axis_order = tensor_axis_order(input->weight->value->tensor);
    }
    for (size_t i = 0; i < state->request->gradient_count; i++) {
        size_t position = input_position(function, state->request->gradients[i]);
        Datum *input = &inputs[position];
        if (input->kind != DATUM_TENSOR || !dtype_is_float(input->type->dtype))
            fail_input(function, &function->inputs.items[position],
                       "has no gradient, since it is not a float tensor");
        input->requires_grad = true;
        state->gradient_parameters[i] = input->slot;
    }
    return inputs;
}

static void try_reading(void *context) {
    Attempt *state = context;
    state->specialization.graph = state->model.graph = graph_create(state->arena);
    state->gradient_parameters = NEW_ARRAY(state->arena, size_t, state->request->gradient_count);
    Call call = function_bind(state->arena, state->function, make_inputs(state));
    call.written_weight = &state->written_weight;
    call.is_ahead_of_time = true;
    call.pads_joins = state->pads_joins;
    specialize(&call, &state->specialization);
    state->model.graph = state->specialization.graph;
}

static bool is_bounded(const Block *block) {
    Size bound;
    for (const Node *node = block->first; node; node = node->next) {
        for (size_t i = 0; i < node->output_count; i++)
            for (int axis = 0; axis < node->outputs[i]->type->rank; axis++)
                if (!size_upper_bound(block->graph->arena, block->graph,
                                      node->outputs[i]->type->sizes[axis], &bound))
                    return false;
        for (size_t i = 0; i < node->block_count; i++)
            if (!is_bounded(node->blocks[i]))
                return false;
    }
    return true;
}

static bool takes_ints(const Attempt *state) {
    for (size_t i = 0; i < state->model.inputs.count; i++)
        if (state->model.inputs.items[i].kind != INPUT_TENSOR)
            return true;
    return false;
}

static void destroy_error(void *error) {
    error_destroy(error);
}

_Noreturn static void fail_attempt(const Attempt *state, const Error *error) {
    if (error->kind != ERROR_DYNAMIC)
        fail_with(error_create(error->kind, error->located, "%s", error->message));
    Text wanted = {.arena = state->arena};
    for (size_t i = 0; i < state->specialization.wanted_slots.count; i++) {
        const AotInput *input =
            &state->model.inputs.items[state->specialization.wanted_slots.items[i]];
        if (input->kind == INPUT_NUMBER)
            text_format(&wanted, "%s '%s'", wanted.length ? " and" : " without a value for",
                        input->name);
    }
    fail_with(error_create(ERROR_UNSUPPORTED, error->located,
                           "%s\nnote: this cannot be compiled ahead of time%s", error->message,
                           text_string(&wanted)));
}

static Attempt choose_reading(const Attempt *start) {
    Attempt tried[COUNT_OF(readings)];
    const Attempt *unbounded = NULL;
    const Error *first_error = NULL;
    for (size_t i = 0; i < COUNT_OF(readings); i++) {
        Attempt *state = &tried[i];
        *state = *start;
        state->reading = readings[i];
        if ((state->reading.ints_are_sizes && !takes_ints(&tried[0])) ||
            (state->reading.least_size && (unbounded || !tried[0].sizes_by_name.count)))
            continue;
        Error *error = attempt(try_reading, state);
        if (!error && is_bounded(state->model.graph->body))
            return *state;
        if (!error) {
            unbounded = unbounded ? unbounded : state;
            continue;
        }
        if (!is_recoverable(error))
            fail_with(error);
        arena_defer(start->arena, destroy_error, error);
        if (state->written_weight &&
            module_weight_of(state->function->module, state->written_weight))
            return *state;
        first_error = first_error ? first_error : error;
    }
    if (unbounded)
        return *unbounded;
    if (start->pads_joins || !tried[0].specialization.wants_padding)
        fail_attempt(&tried[0], first_error);
    Attempt padded = *start;
    padded.pads_joins = true;
    return choose_reading(&padded);
}

typedef struct {
    Arena *arena;
    AotModel *model;
    ValueVector values;
} Results;

static Value *result_value(const Results *results, const Datum *leaf) {
    Builder builder = {.block = results->model->graph->body};
    if (leaf->type)
        return builder.block->end->inputs[leaf->slot];
    if (leaf->kind == DATUM_TENSOR)
        return build_constant(&builder, leaf->tensor);
    if (leaf->kind == DATUM_FLOAT)
        return build_real(&builder, DTYPE_F64, leaf->real);
    Value *integer = build_size(&builder, leaf->integer);
    return leaf->kind == DATUM_BOOL ? build_cast(&builder, integer, DTYPE_BOOL) : integer;
}

/* `sources` are the source values that gave the datum's items, if they are at hand. */
static void flatten_result(Results *results, const Datum *datum, const char *name,
                           const Node *sources) {
    if (datum->kind == DATUM_NONE || datum->kind == DATUM_STRING)
        return;
    if (datum->kind < DATUM_LIST) {
        PUSH(results->arena, results->values, result_value(results, datum));
        PUSH(results->arena, results->model->output_names, name);
    }
    bool is_dict = datum->kind == DATUM_DICT;
    for (size_t i = is_dict; i < datum->count; i += 1 + is_dict) {
        const char *item = item_name(results->arena, name, datum, i);
        if (!item && sources && sources->input_count == datum->count)
            item = sources->inputs[i]->name;
        flatten_result(results, &datum->items[i], item, NULL);
    }
}

/* Gives the graph one result for each number and tensor of the function's, constants included. */
static void set_results(Attempt *state) {
    Graph *graph = state->model.graph;
    Node *end = graph->body->end;
    const Node *sources = state->function->source->graph->body->end;
    const Value *only = sources->input_count == 1 ? sources->inputs[0] : NULL;
    if (only)
        sources = value_op(only) == PRIM_TupleConstruct ? only->node : NULL;
    Results results = {.arena = state->arena, .model = &state->model};
    flatten_result(&results, &state->specialization.result, only && !sources ? only->name : NULL,
                   sources);
    for (size_t i = 0; i < graph->updates.count; i++) {
        PUSH(state->arena, results.values, end->inputs[graph->updates.items[i].output]);
        graph->updates.items[i].output = results.values.count - 1;
    }
    while (end->input_count)
        node_remove_input(end, end->input_count - 1);
    for (size_t i = 0; i < results.values.count; i++)
        block_add_result(graph->body, results.values.items[i]);
}

static void add_gradients(Attempt *state) {
    const AheadRequest *request = state->request;
    const irjit_module *module = request->function->module;
    Graph *graph = state->model.graph;
    if (!state->model.output_names.count ||
        !dtype_is_float(graph->body->end->inputs[0]->type->dtype))
        fail_in_file(ERROR_INVALID, module->path,
                     "there are no gradients, since the first output is not a float tensor");
    append_gradients(state->arena, library_rules(module->engine->registry), graph, 0,
                     state->gradient_parameters, request->gradient_count);
    for (size_t i = 0; i < request->gradient_count; i++)
        PUSH(state->arena, state->model.output_names,
             arena_format(state->arena, "grad_%s", request->gradients[i]));
}

/* A weight that was a parameter only to be differentiated by becomes a constant again. */
static void embed_weights(Attempt *state) {
    Graph *graph = state->model.graph;
    for (size_t i = state->function->inputs.count; i-- > state->request->function->inputs.count;) {
        const Input *input = &state->function->inputs.items[i];
        size_t last = graph->body->parameter_count - 1;
        for (size_t j = 0; j < graph->updates.count; j++)
            if (graph->updates.items[j].input == last)
                fail_input(state->function, input, "is a weight, but is written in place");
        Builder builder = {.block = graph->body, .before = graph->body->first};
        value_replace_uses(graph->body->parameters[last],
                           build_constant(&builder, input->weight->value->tensor));
        block_remove_parameter(graph->body, last);
        state->model.inputs.count--;
    }
}

AotModel specialize_ahead(Arena *arena, const AheadRequest *request) {
    function_check_count(request->function, request->arguments, request->argument_count);
    prepare_shared_globals(request->function, &(irjit_call_options){0});
    irjit_function *function = lift_weights(arena, request);
    Guard guard;
    Signature signature;
    signature_read(&signature, &guard, function, request->arguments, request->argument_count, true);
    signature.may_lack_inputs = true;
    Attempt state = choose_reading(&(Attempt){.arena = arena,
                                              .request = request,
                                              .function = function,
                                              .given = signature_data(arena, &signature, NULL),
                                              .model.origin = function->module->path});
    guard_release(&guard);
    if (state.written_weight) {
        /* An object has no mutable data, so the host keeps such state and passes it in. */
        const Weight *weight = module_storage_of(
            function->module, module_weight_of(function->module, state.written_weight));
        AheadRequest wider = *request;
        wider.function = function_with_weights(arena, request->function, &weight, 1);
        return specialize_ahead(arena, &wider);
    }
    set_results(&state);
    if (request->gradient_count)
        add_gradients(&state);
    embed_weights(&state);
    set_hints(&state);
    return state.model;
}
