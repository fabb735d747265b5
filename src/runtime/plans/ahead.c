/* Binds a function's inputs to what the host gave or declared, has the evaluator specialize it, and
 * appends the gradients that were asked for. */
#include "runtime/plans/ahead.h"

#include <string.h>

#include "evaluator/ahead.h"
#include "ir/builder.h"
#include "runtime/api/items.h"
#include "runtime/api/value.h"
#include "runtime/plans/signature.h"
#include "runtime/state/globals.h"
#include "runtime/state/weights.h"
#include "transform/autodiff/differentiate.h"

/* A tensor for an input whose shape is stated shows only what sizes are typical. */
typedef struct {
    const Type *type;
    const Tensor *tensor;
} Sample;

/* The function's inputs for one try. */
typedef struct {
    AheadRequest request;           /* its function also takes the weights that calls write */
    const irjit_function *function; /* that, with an input for each weight that gets a gradient */
    const Datum *given;             /* for each input */
    ModelBuilder builder;
    VECTOR(Sample) samples;
    size_t *gradient_parameters;
    AotOutput *gradient_outputs;
    Tensor *written_weight;
} Binding;

_Noreturn static void fail_no_source(const irjit_function *function, const char *name) {
    fail_in_file(ERROR_INVALID, function->module->path,
                 "there is no input or weight '%s' to take a gradient by", name);
}

static irjit_function *lift_weights(Arena *arena, const AheadRequest *request) {
    irjit_function *function = request->function;
    for (size_t i = 0; i < request->gradient_count; i++) {
        const char *name = request->gradients[i];
        require_pointer(name, "gradients[i]");
        if (function_find_path(function, name))
            continue;
        const Weight *weight = map_get_string(&function->module->weights_by_name, name);
        if (!weight && !function_find_container(function, name))
            fail_no_source(function, name);
        if (weight)
            function = function_with_weights(arena, function, &weight, 1);
    }
    return function;
}

static Variable *variable_of(const Graph *graph, Size size) {
    const Atom *atom = size_as_variable(size);
    return atom ? &graph->variables.items[atom->variable] : NULL;
}

static void note_samples(const Binding *binding) {
    for (size_t i = 0; i < binding->samples.count; i++) {
        const Sample *sample = &binding->samples.items[i];
        for (int axis = 0; axis < sample->type->rank; axis++) {
            const char *name = size_name(sample->type->sizes[axis]);
            if (!name)
                continue;
            const Size *size = map_get_string(&binding->builder.sizes_by_name, name);
            Variable *variable = variable_of(binding->builder.model.graph, *size);
            variable->has_sample = true;
            variable->hint = sample->tensor->sizes[axis];
        }
    }
}

/* Only once the graph is complete, or the specializer would guard on them. Without a sample, a
 * batch of images is taken to hold one: code for that loses little on many, but not the reverse. */
static void set_hints(const Binding *binding) {
    enum { IMAGE_RANK = 4 };
    Graph *graph = binding->builder.model.graph;
    for (size_t i = 0; i < graph->variables.count; i++)
        graph->variables.items[i].has_hint = graph->variables.items[i].has_sample;
    for (size_t i = 0; i < graph->body->parameter_count; i++) {
        const Type *type = graph->body->parameters[i]->type;
        Variable *batch = type->rank >= IMAGE_RANK ? variable_of(graph, type->sizes[0]) : NULL;
        if (batch && !batch->has_hint) {
            batch->has_hint = true;
            batch->hint = 1;
        }
    }
}

static void note_stated_sizes(ModelBuilder *builder, const Input *input) {
    for (int axis = 0; input->is_stated && axis < input->port.rank; axis++)
        if (input->port.size_names[axis])
            map_put_string(builder->arena, &builder->stated_sizes, input->port.size_names[axis],
                           input);
    for (size_t i = 0; i < input->port.item_count; i++)
        note_stated_sizes(builder, input_item(input, i));
}

static const char *shown_name(const Input *input) {
    return input->path ? input->path : input->port.name;
}

static Datum from_declaration(Binding *binding, const Input *input) {
    Datum datum = model_add_declared(&binding->builder, shown_name(input), input->type);
    if (datum.kind != DATUM_MISSING)
        return datum;
    TypeKind kind = input->type->kind;
    if (kind == TYPE_DICT || kind == TYPE_LIST || kind == TYPE_TUPLE || kind == TYPE_CLASS)
        fail_input(binding->function, input,
                   "is declared only as %s; give each item a value, or a shape like "
                   "%s.%s=f32[batch,8]",
                   input->port.type, input->port.name, kind == TYPE_DICT ? "KEY" : "0");
    fail_input(binding->function, input,
               "is declared only as %s; give it a value, or a shape like %s=f32[batch,8]",
               input->port.type, input->port.name);
}

static Datum make_input(Binding *binding, const Input *input, const Datum *given);

static Datum make_container(Binding *binding, const Input *input, const Datum *given) {
    Arena *arena = binding->builder.arena;
    Datum whole = complete_items(arena, input, given);
    const Input **named = NEW_ARRAY(arena, const Input *, whole.count);
    for (size_t i = 0; i < input->port.item_count; i++)
        named[find_item_datum(input, i, &whole) - whole.items] = input_item(input, i);
    for (size_t i = 0; i < whole.count; i++) {
        const char *path = item_path(arena, input->port.name, &whole, i);
        whole.items[i] = named[i] ? make_input(binding, named[i], &whole.items[i])
                                  : model_add_argument(&binding->builder, path, &whole.items[i]);
    }
    return whole;
}

static Datum make_input(Binding *binding, const Input *input, const Datum *given) {
    if (input->container)
        return make_container(binding, input, given);
    if (given->kind == DATUM_TENSOR && input->is_stated)
        PUSH(binding->builder.arena, binding->samples, (Sample){input->type, given->tensor});
    else if (given->kind != DATUM_MISSING)
        return model_add_argument(&binding->builder, shown_name(input), given);
    return input->port.optional && !input->is_stated ? *given : from_declaration(binding, input);
}

/* The placeholder for a parameter of the graph, or NULL. */
static Datum *find_placeholder(Datum *data, size_t count, size_t slot) {
    Datum *found = NULL;
    for (Datum *datum = data; !found && datum < data + count; datum++) {
        if (datum->type && datum->slot == slot)
            found = datum;
        else if (datum->count)
            found = find_placeholder(datum->items, datum->count, slot);
    }
    return found;
}

static const AotInput *require_gradient(const Binding *binding, Datum *inputs, const char *name) {
    const irjit_function *function = binding->function;
    const AotModel *model = &binding->builder.model;
    const Input *named = function_find_path(function, name);
    for (size_t i = 0; i < model->inputs.count; i++) {
        const AotInput *input = &model->inputs.items[i];
        if (input->kind != INPUT_TENSOR ||
            strcmp(input->name, named ? shown_name(named) : name) != 0)
            continue;
        Datum *datum = find_placeholder(inputs, function->inputs.count, input->index);
        if (!dtype_is_float(dtype_of_part(datum->type->dtype)))
            break;
        datum->requires_grad = true;
        return input;
    }
    if (!named)
        fail_no_source(function, name);
    fail_input(function, named, "has no gradient, since it is not a float tensor");
}

static Datum *make_inputs(Binding *binding) {
    const irjit_function *function = binding->function;
    Datum *inputs = NEW_ARRAY(binding->builder.arena, Datum, function->inputs.count);
    for (size_t i = 0; i < function->inputs.count; i++) {
        const Input *input = &function->inputs.items[i];
        inputs[i] = make_input(binding, input, &binding->given[i]);
        if (input->weight)
            inputs[i].axis_order = tensor_axis_order(input->weight->value->tensor);
    }
    for (size_t i = 0; i < binding->request.gradient_count; i++) {
        const char *name = binding->request.gradients[i];
        const AotInput *input = require_gradient(binding, inputs, name);
        binding->gradient_parameters[i] = input->index;
        binding->gradient_outputs[i] =
            (AotOutput){arena_format(binding->builder.arena, "grad_%s", name), input->is_complex};
    }
    return inputs;
}

static void read_arguments(Binding *binding) {
    Arena *arena = binding->builder.arena;
    const AheadRequest *request = &binding->request;
    irjit_function *function = lift_weights(arena, request);
    Guard guard;
    Signature signature;
    signature_read(&signature, &guard, function, request->arguments, request->argument_count, true);
    signature.may_lack_inputs = true;
    binding->function = function;
    binding->given = signature_data(arena, &signature, NULL);
    guard_release(&guard);
}

static bool bind_inputs(void *blank, Assumptions assumptions, Candidate *candidate) {
    Arena *arena = ((const Binding *)blank)->builder.arena;
    Binding *binding = candidate->state = COPY_ARRAY(arena, Binding, blank, 1);
    binding->builder.assumptions = assumptions;
    binding->builder.model.graph = candidate->specialization.graph = graph_create(arena);
    binding->gradient_parameters = NEW_ARRAY(arena, size_t, binding->request.gradient_count);
    binding->gradient_outputs = NEW_ARRAY(arena, AotOutput, binding->request.gradient_count);
    candidate->call = function_bind(arena, binding->function, make_inputs(binding));
    note_samples(binding);
    candidate->call.written_weight = &binding->written_weight;
    return model_uses_assumptions(&binding->builder);
}

/* An object has no mutable data, so the host keeps a weight that is written and passes it in. */
static bool pass_written_weight(void *context, const Candidate *failed, const Error *error) {
    (void)error;
    Binding *blank = context;
    irjit_module *module = blank->function->module;
    const Tensor *written = ((const Binding *)failed->state)->written_weight;
    const Weight *weight = written ? module_weight_of(module, written) : NULL;
    if (!weight)
        return false;
    weight = module_storage_of(module, weight);
    blank->request.function =
        function_with_weights(blank->builder.arena, blank->request.function, &weight, 1);
    read_arguments(blank);
    return true;
}

_Noreturn static void fail_ahead(const Candidate *failed, const Error *error) {
    if (error->kind != ERROR_DYNAMIC)
        fail_with(error_create(error->kind, error->located, "%s", error->message));
    const ModelBuilder *builder = &((const Binding *)failed->state)->builder;
    Text wanted = {.arena = builder->arena};
    for (size_t i = 0; i < failed->specialization.wanted_slots.count; i++) {
        const AotInput *input =
            &builder->model.inputs.items[failed->specialization.wanted_slots.items[i]];
        if (input->kind == INPUT_NUMBER)
            text_format(&wanted, "%s '%s'", wanted.length ? " and" : " without a value for",
                        input->name);
    }
    fail_with(error_create(ERROR_UNSUPPORTED, error->located,
                           "%s\nnote: this cannot be compiled ahead of time%s", error->message,
                           text_string(&wanted)));
}

static void add_gradients(Binding *binding) {
    const AheadRequest *request = &binding->request;
    const irjit_module *module = request->function->module;
    Graph *graph = binding->builder.model.graph;
    if (!binding->builder.model.outputs.count ||
        binding->builder.model.outputs.items[0].is_complex ||
        !dtype_is_float(graph->body->end->inputs[0]->type->dtype))
        fail_in_file(ERROR_INVALID, module->path,
                     "there are no gradients, since the first output is not a float tensor");
    append_gradients(binding->builder.arena, library_rules(module->engine->registry), graph, 0,
                     binding->gradient_parameters, request->gradient_count);
    for (size_t i = 0; i < request->gradient_count; i++)
        PUSH(binding->builder.arena, binding->builder.model.outputs, binding->gradient_outputs[i]);
}

/* A weight that was a parameter only to be differentiated by becomes a constant again. */
static void embed_weights(Binding *binding) {
    Graph *graph = binding->builder.model.graph;
    for (size_t i = binding->function->inputs.count;
         i-- > binding->request.function->inputs.count;) {
        const Input *input = &binding->function->inputs.items[i];
        size_t last = graph->body->parameter_count - 1;
        for (size_t j = 0; j < graph->updates.count; j++)
            if (graph->updates.items[j].input == last)
                fail_input(binding->function, input, "is a weight, but is written in place");
        Builder builder = {.block = graph->body, .before = graph->body->first};
        value_replace_uses(graph->body->parameters[last],
                           build_constant(&builder, tensor_as_real(input->weight->value->tensor)));
        block_remove_parameter(graph->body, last);
        binding->builder.model.inputs.count--;
    }
}

AotModel specialize_ahead(Arena *arena, const AheadRequest *request) {
    function_check_count(request->function, request->arguments, request->argument_count);
    prepare_shared_globals(request->function, &(irjit_call_options){0});
    Binding blank = {.request = *request,
                     .builder = {.arena = arena, .model.origin = request->function->module->path}};
    const Model *model = &request->function->module->model;
    blank.builder.model.metadata = &model->metadata;
    blank.builder.has_generated_names = model->has_generated_names;
    for (size_t i = 0; i < request->function->inputs.count; i++)
        note_stated_sizes(&blank.builder, &request->function->inputs.items[i]);
    read_arguments(&blank);
    FallbackClient client = {true, bind_inputs, pass_written_weight, &blank};
    Candidate chosen;
    const Error *error = specialize_with_fallbacks(arena, &client, &chosen);
    if (error)
        fail_ahead(&chosen, error);
    Binding *binding = chosen.state;
    model_set_outputs(&binding->builder, &chosen);
    if (request->gradient_count)
        add_gradients(binding);
    embed_weights(binding);
    set_hints(binding);
    return binding->builder.model;
}

static const Type *type_of_datum(Arena *arena, const Datum *datum) {
    static const TypeKind kinds[] = {
        [DATUM_NONE] = TYPE_NONE,   [DATUM_BOOL] = TYPE_BOOL,     [DATUM_INT] = TYPE_INT,
        [DATUM_FLOAT] = TYPE_FLOAT, [DATUM_STRING] = TYPE_STRING, [DATUM_LIST] = TYPE_LIST,
        [DATUM_TUPLE] = TYPE_TUPLE, [DATUM_DICT] = TYPE_DICT,     [DATUM_OBJECT] = TYPE_ANY,
    };
    if (datum->kind == DATUM_TENSOR && datum->is_complex)
        return type_of_pairs(arena, datum->type);
    if (datum->kind == DATUM_TENSOR)
        return datum->type ? datum->type : type_of_tensor(arena, datum->tensor);
    return type_of_kind(kinds[datum->kind]);
}

/* Any one call will do to show a difference, so each open size is given one number. */
static Datum sample_input(Arena *arena, const Type *declared, size_t slot) {
    enum { SAMPLE_SIZE = 8 };
    if (declared->kind != TYPE_TENSOR || declared->dtype == DTYPE_UNKNOWN || declared->rank < 0)
        fail(ERROR_DYNAMIC, "an input's type is not declared in full");
    Size sizes[MAX_RANK];
    for (int axis = 0; axis < declared->rank; axis++) {
        Size size = declared->sizes[axis];
        sizes[axis] =
            size_is_constant(size) && size.constant >= 0 ? size : size_constant(SAMPLE_SIZE);
    }
    return (Datum){.kind = DATUM_TENSOR,
                   .type = type_tensor(arena, declared->dtype, declared->rank, sizes),
                   .slot = slot};
}

void find_value_types(void *module, Arena *arena, const Function *source,
                      const Value *const values[2], const Type *types[2]) {
    Guard guard;
    irjit_function *function = function_create(&guard, module, source);
    Datum *inputs = NEW_ARRAY(arena, Datum, function->inputs.count);
    for (size_t i = 0, slot = 0; i < function->inputs.count; i++)
        if (!function->inputs.items[i].port.optional)
            inputs[i] = sample_input(arena, function->inputs.items[i].type, slot++);
    prepare_shared_globals(function, &(irjit_call_options){0});
    Call call = function_bind(arena, function, inputs);
    call.taps = values;
    call.tap_count = 2;
    Specialization specialization = {.graph = graph_create(arena)};
    specialize(&call, &specialization);
    for (size_t i = 0; i < 2; i++)
        types[i] = type_of_datum(arena, &specialization.result.items[i + 1]);
    guard_release(&guard);
}
