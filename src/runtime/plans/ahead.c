/* Binds a function's inputs to what the host gave or declared, has the evaluator specialize it, and
 * appends the gradients that were asked for. */
#include "runtime/plans/ahead.h"

#include <string.h>

#include "evaluator/phases.h"
#include "ir/builder.h"
#include "ir/range.h"
#include "runtime/api/derivatives.h"
#include "runtime/api/items.h"
#include "runtime/api/value.h"
#include "runtime/plans/signature.h"
#include "runtime/state/globals.h"
#include "runtime/state/ties.h"
#include "runtime/state/weights.h"
#include "transform/autodiff/differentiate.h"

/* A tensor for an input whose shape is stated shows only what sizes are typical. */
typedef struct {
    const Type *type;
    const Tensor *tensor;
} Sample;

/* What lasts from one try to the next, for a function that carries state. */
typedef struct {
    irjit_function *function; /* as the host has made it */
    Phases *phases;           /* NULL until the first is specialized */
    Assumptions assumptions;  /* of them all */
    const char *loss;         /* unless NULL: why the module's changes cannot be kept */
    const Type *cotangent;    /* or NULL */
} Progress;

/* The function's inputs for one try. */
typedef struct {
    AheadRequest request;           /* its function also takes the weights that calls write */
    const irjit_function *function; /* that, with an input for each weight that gets a gradient */
    const Datum *given;             /* for each input */
    ModelBuilder builder;
    VECTOR(Sample) samples;
    size_t *gradient_parameters;
    AotOutput *gradient_outputs;
    VECTOR(const Tensor *) written_weights;
    Progress *progress;
    Phases *phases;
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
        if ((input->kind != INPUT_TENSOR && input->kind != INPUT_STATE) || !input->name ||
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
    fail_input(function, named,
               named->tie ? "is state, and has no gradient in an object"
                          : "has no gradient, since it is not a float tensor");
}

static void note_first_content(const Binding *binding, const Input *input, Datum *form,
                               const Datum *given) {
    for (size_t i = 0; i < form->count && i < given->count; i++)
        note_first_content(binding, input, &form->items[i], &given->items[i]);
    if (!form->type || given->kind != DATUM_TENSOR)
        return;
    if (type_constant_sizes(form->type, NULL)) {
        form->tensor = given->tensor;
        return;
    }
    const Tensor *sample = tensor_give(binding->builder.arena, tensor_contiguous(given->tensor));
    for (size_t i = 0; i < tensor_bytes(sample); i++)
        if (((const uint8_t *)sample->data)[i])
            fail_input(binding->function, input,
                       "is state with a symbolic size, so it can start only from zeros");
}

/* The form of a tied input in the first call. It names sizes, but adds no input to the model. */
static Datum first_form(Binding *binding, const Input *input, const Datum *given) {
    ModelBuilder *builder = &binding->builder;
    ModelBuilder before = *builder;
    builder->assumptions.ints_are_sizes = false;
    bool is_declared = given->kind == DATUM_MISSING && !input->container &&
                       !tie_has_default(binding->function, input);
    Datum form = is_declared ? from_declaration(binding, input) : make_input(binding, input, given);
    note_first_content(binding, input, &form, given);
    builder->assumptions = before.assumptions;
    builder->model.inputs = before.model.inputs;
    builder->parameter_count = before.parameter_count;
    return form;
}

static bool is_carried(const irjit_function *function, const Input *input) {
    return input->tie || input->weight == &function->module->changes;
}

/* The changes come first among what is carried, though they are the last of the inputs. */
static void bind_carried(Binding *binding, Datum *inputs) {
    Arena *arena = binding->builder.arena;
    const irjit_function *function = binding->function;
    size_t count = function->takes_changes + function->tie_count;
    Datum first = {.kind = DATUM_TUPLE, .items = NEW_ARRAY(arena, Datum, count), .count = count};
    const char **names = NEW_ARRAY(arena, const char *, count);
    Datum **places = NEW_ARRAY(arena, Datum *, count);
    for (size_t i = 0, tied = function->takes_changes; i < function->inputs.count; i++) {
        const Input *input = &function->inputs.items[i];
        if (!is_carried(function, input))
            continue;
        size_t place = input->tie ? tied++ : 0;
        places[place] = &inputs[i];
        names[place] = input->tie ? shown_name(input) : NULL;
        first.items[place] =
            input->tie ? first_form(binding, input, &binding->given[i]) : binding->given[i];
    }
    binding->phases = binding->progress->phases;
    if (!binding->phases)
        binding->phases = phases_create(arena, &first, names);
    const Datum *arguments = phases_bind(binding->phases, &binding->builder);
    for (size_t i = 0; i < count; i++)
        *places[i] = arguments[i];
}

static bool is_written_weight(const Binding *binding, size_t index) {
    return index >= binding->progress->function->inputs.count &&
           index < binding->request.function->inputs.count;
}

static void put_in_state(Binding *binding, const Weight *weight, const Datum *placeholder) {
    AotModel *model = &binding->builder.model;
    AotInput *input = &model->inputs.items[model->inputs.count - 1];
    AotState state = {.type = placeholder->type, .first = weight->value->tensor};
    input->kind = INPUT_STATE;
    input->state = COPY_ARRAY(binding->builder.arena, AotState, &state, 1);
    if (weight == &binding->function->module->lost)
        input->name = NULL;
}

/* An object always takes its seeds. The type of a cotangent is known only from an earlier try. */
static Datum make_seed(Binding *binding, const Input *seed, const Datum *inputs) {
    const irjit_function *function = binding->function;
    const Type *type = seed->tangent_of ? NULL : binding->progress->cotangent;
    const Datum *source =
        seed->tangent_of ? find_input_datum(function, inputs, seed->tangent_of) : NULL;
    const Weight *weight =
        seed->tangent_of ? map_get_string(&function->module->weights_by_name, seed->tangent_of)
                         : NULL;
    if (source && source->kind == DATUM_TENSOR)
        type = source->type;
    else if (weight && weight->value->tensor)
        type = type_of_tensor(binding->builder.arena, weight->value->tensor);
    else if (source && function_find_path(function, seed->tangent_of)->tie)
        fail_input(function, seed, "is the tangent of state, so an object needs its shape");
    return type ? model_add_tensor(&binding->builder, seed->port.name, type) : (Datum){0};
}

static Datum *make_inputs(Binding *binding) {
    const irjit_function *function = binding->function;
    Datum *inputs = NEW_ARRAY(binding->builder.arena, Datum, function->inputs.count);
    for (size_t i = 0; i < function->inputs.count; i++) {
        const Input *input = &function->inputs.items[i];
        if (is_carried(function, input))
            continue;
        inputs[i] = input->is_seed && !input->is_stated
                        ? make_seed(binding, input, inputs)
                        : make_input(binding, input, &binding->given[i]);
        if (input->weight)
            inputs[i].axis_order = tensor_axis_order(input->weight->value->tensor);
        if (is_written_weight(binding, i))
            put_in_state(binding, input->weight, &inputs[i]);
    }
    if (function->takes_changes || function->tie_count)
        bind_carried(binding, inputs);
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
    signature_read(&signature, &guard, function, NULL, request->arguments, request->argument_count,
                   true);
    signature.may_lack_inputs = true;
    binding->function = function;
    binding->given = signature_data(arena, &signature, NULL);
    guard_release(&guard);
}

static void note_written_weight(void *context, const Tensor *weight) {
    Binding *binding = context;
    PUSH(binding->builder.arena, binding->written_weights, weight);
}

static bool bind_inputs(void *blank, Assumptions assumptions, Candidate *candidate) {
    const Progress *progress = ((const Binding *)blank)->progress;
    if (progress->phases && memcmp(&assumptions, &progress->assumptions, sizeof assumptions) != 0)
        return false;
    Arena *arena = ((const Binding *)blank)->builder.arena;
    Binding *binding = candidate->state = COPY_ARRAY(arena, Binding, blank, 1);
    binding->builder.assumptions = assumptions;
    binding->builder.model.graph = candidate->specialization.graph = graph_create(arena);
    binding->gradient_parameters = NEW_ARRAY(arena, size_t, binding->request.gradient_count);
    binding->gradient_outputs = NEW_ARRAY(arena, AotOutput, binding->request.gradient_count);
    candidate->call = function_bind(arena, binding->function, make_inputs(binding), NULL);
    note_samples(binding);
    candidate->call.write_listener = (WriteListener){note_written_weight, binding};
    return model_uses_assumptions(&binding->builder);
}

static void start_again(Binding *blank, irjit_function *function) {
    blank->request.function = function;
    blank->progress->phases = NULL;
    read_arguments(blank);
}

/* A weight that is written becomes a part of the state. So do the module's other changes, when the
 * flag is written which says that they were lost. */
static bool pass_written_weights(void *context, const Candidate *failed, const Error *error) {
    (void)error;
    Binding *blank = context;
    Arena *arena = blank->builder.arena;
    const Binding *binding = failed->state;
    irjit_module *module = blank->function->module;
    irjit_function *function = blank->request.function;
    for (size_t i = 0; i < binding->written_weights.count; i++) {
        const Weight *weight = module_weight_of(module, binding->written_weights.items[i]);
        if (weight == &module->lost && !function->takes_changes && !blank->progress->loss) {
            weight = &module->changes;
            function = function_with_weights(arena, blank->progress->function, &weight, 1);
            function->folds_numbers = true;
            break;
        }
        weight = weight ? module_storage_of(module, weight) : NULL;
        if (weight)
            function = function_with_weights(arena, function, &weight, 1);
    }
    if (function == blank->request.function)
        return false;
    start_again(blank, function);
    return true;
}

_Noreturn static void fail_ahead(const Candidate *failed, const Error *error) {
    if (error->kind != ERROR_DYNAMIC)
        fail_with(error_create(error->kind, error->located, "%s", error->message));
    const ModelBuilder *builder = &((const Binding *)failed->state)->builder;
    Text wanted = {.arena = builder->arena};
    for (size_t i = 0; i < failed->specialization.wanted_slots.count; i++) {
        size_t slot = failed->specialization.wanted_slots.items[i];
        const AotInput *input =
            slot < builder->model.inputs.count ? &builder->model.inputs.items[slot] : NULL;
        if (input && input->kind == INPUT_NUMBER)
            text_format(&wanted, "%s '%s'", wanted.length ? " and" : " without a value for",
                        input->name);
    }
    fail_with(error_create(ERROR_UNSUPPORTED, error->located,
                           "%s\nnote: this cannot be compiled ahead of time%s", error->message,
                           text_string(&wanted)));
}

/* One that the host has named is given once more, as the last output. */
static size_t objective_output(const Binding *binding) {
    const AotModel *model = &binding->builder.model;
    if (binding->function->objective)
        return model->outputs.count - 1;
    size_t output = 0;
    while (output < model->outputs.count &&
           !dtype_is_float(model->graph->body->end->inputs[output]->type->dtype))
        output++;
    return output;
}

static void add_gradients(Binding *binding, size_t output) {
    const AheadRequest *request = &binding->request;
    const irjit_module *module = request->function->module;
    Graph *graph = binding->builder.model.graph;
    const AotModel *model = &binding->builder.model;
    if (output == model->outputs.count || model->outputs.items[output].is_complex)
        fail_in_file(ERROR_INVALID, module->path,
                     "gradients need the first floating-point output to be a real tensor");
    append_gradients(binding->builder.arena, library_rules(module->engine->registry), graph, output,
                     binding->gradient_parameters, request->gradient_count);
    for (size_t i = 0; i < request->gradient_count; i++)
        PUSH(binding->builder.arena, binding->builder.model.outputs, binding->gradient_outputs[i]);
}

static void remove_output(AotModel *model, size_t output) {
    Graph *graph = model->graph;
    node_remove_input(graph->body->end, output);
    for (size_t i = 0; i < graph->updates.count; i++)
        graph->updates.items[i].output--;
    for (model->outputs.count--; output < model->outputs.count; output++)
        model->outputs.items[output] = model->outputs.items[output + 1];
}

static void embed_weight(Binding *binding, const Input *input) {
    AotModel *model = &binding->builder.model;
    Graph *graph = model->graph;
    size_t place = model->inputs.count - 1;
    while (model->inputs.items[place].name != input->port.name)
        place--;
    size_t parameter = model->inputs.items[place].index;
    for (size_t i = 0; i < graph->updates.count; i++) {
        if (graph->updates.items[i].input == parameter)
            fail_input(binding->function, input, "is a weight, but is written in place");
        graph->updates.items[i].input -= graph->updates.items[i].input > parameter;
    }
    Builder builder = {.block = graph->body, .before = graph->body->first};
    value_replace_uses(graph->body->parameters[parameter],
                       build_constant(&builder, tensor_as_real(input->weight->value->tensor)));
    block_remove_parameter(graph->body, parameter);
    for (model->inputs.count--; place < model->inputs.count; place++) {
        model->inputs.items[place] = model->inputs.items[place + 1];
        model->inputs.items[place].index--;
    }
}

/* A weight that was a parameter only to be differentiated by becomes a constant again. */
static void embed_weights(Binding *binding) {
    for (size_t i = binding->function->inputs.count; i-- > binding->request.function->inputs.count;)
        embed_weight(binding, &binding->function->inputs.items[i]);
}

/* Gives the binding whose builder has the whole graph; or else NULL, and why the state cannot be
 * kept. */
static Binding *specialize_phases(Binding *blank, const char **problem) {
    Progress *progress = blank->progress;
    FallbackClient client = {true, bind_inputs, pass_written_weights, blank};
    for (;;) {
        Candidate chosen;
        const Error *error = specialize_with_fallbacks(blank->builder.arena, &client, &chosen);
        if (error && !blank->function->takes_changes)
            fail_ahead(&chosen, error);
        *problem = error ? error->message : "it keeps changing its form, as a list that grows does";
        if (error)
            return NULL;
        Binding *binding = chosen.state;
        if (!binding->phases) {
            model_set_outputs(&binding->builder, &chosen);
            return binding;
        }
        progress->phases = binding->phases;
        progress->assumptions = binding->builder.assumptions;
        PhaseProgress step = phases_add(binding->phases, &binding->builder, &chosen);
        if (step == PHASES_DONE)
            *problem = phases_merge(binding->phases, &binding->builder);
        if (step != PHASES_GO_ON)
            return *problem ? NULL : binding;
    }
}

/* An object that cannot keep a module's changes still serves one call for each reset. */
static Binding *specialize_with_state(Binding *blank) {
    Progress *progress = blank->progress;
    const char *problem;
    Binding *binding = specialize_phases(blank, &problem);
    if (!binding && blank->function->takes_changes) {
        progress->loss = problem;
        start_again(blank, progress->function);
        binding = specialize_phases(blank, &problem);
    }
    if (!binding)
        fail_in_file(ERROR_UNSUPPORTED, blank->function->module->path,
                     "an object cannot keep this state: %s; give it a first value of the form that "
                     "it keeps, or leave it to the host",
                     problem);
    if (progress->loss)
        binding->builder.model.warning = arena_format(
            blank->builder.arena,
            "the state must be reset after each run, since what the module changes cannot be "
            "kept: %s",
            progress->loss);
    return binding;
}

/* Specializes again if a cotangent must take the type that the objective has turned out to have.
 */
static Binding *specialize_with_cotangent(Binding *blank) {
    Binding *binding = specialize_with_state(blank);
    const Input *seed = function_find_path(blank->function, "cotangent");
    if (!seed || !seed->is_seed || seed->is_stated)
        return binding;
    const AotModel *model = &binding->builder.model;
    const Type *type = model->graph->body->end->inputs[objective_output(binding)]->type;
    for (int axis = 0; axis < type->rank; axis++)
        if (size_depends_on_data(model->graph, type->sizes[axis]))
            fail_input(blank->function, seed,
                       "needs a shape, like cotangent=f32[m,3], since data decides the output's");
    blank->progress->cotangent = type;
    start_again(blank, blank->request.function);
    return specialize_with_state(blank);
}

AotModel specialize_ahead(Arena *arena, const AheadRequest *request) {
    function_check_count(request->function, request->arguments, request->argument_count);
    prepare_shared_globals(request->function, &(irjit_call_options){0});
    Binding blank = {.request = *request,
                     .progress = &(Progress){.function = request->function},
                     .builder = {.arena = arena, .model.origin = request->function->module->path}};
    const Model *model = &request->function->module->model;
    blank.builder.model.metadata = &model->metadata;
    blank.builder.has_generated_names = model->has_generated_names;
    read_arguments(&blank);
    Binding *binding = specialize_with_cotangent(&blank);
    size_t objective = objective_output(binding);
    if (request->gradient_count)
        add_gradients(binding, objective);
    if (request->function->objective)
        remove_output(&binding->builder.model, objective);
    embed_weights(binding);
    set_hints(binding);
    slide_model_state(arena, &binding->builder.model);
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
    Call call = function_bind(arena, function, inputs, NULL);
    call.taps = values;
    call.tap_count = 2;
    Specialization specialization = {.graph = graph_create(arena)};
    specialize(&call, &specialization);
    for (size_t i = 0; i < 2; i++)
        types[i] = type_of_datum(arena, &specialization.result.items[i + 1]);
    guard_release(&guard);
}
