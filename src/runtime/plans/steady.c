#include "runtime/plans/steady.h"

#include <string.h>

#include "runtime/plans/results.h"
#include "runtime/state/globals.h"
#include "runtime/state/stream.h"
#include "runtime/state/windows.h"

enum {
    MOST_ARGUMENTS = 16,
    MOST_RESULTS = 8,
    MOST_RESULT_BYTES = 16 << 10,
    SPARE_RESULTS = 2, /* since a host may keep one until it has the next */
    SPARE_BYTES = 256, /* so that another plan of the function seldom needs a new block */
    EAGER_MISSES = 4,  /* after which calls that keep changing are seldom remembered */
    MISSES_BETWEEN_TRIES = 64,
};

/* What an argument or a result was like. */
typedef struct {
    irjit_kind kind; /* IRJIT_ANY if it was left out */
    int64_t integer;
    size_t slot; /* of a tensor or a float, among the parameters or the results */
    DType dtype;
    int rank;
    size_t bytes;
    int64_t sizes[MAX_RANK];
} Form;

typedef struct {
    irjit_value *value;            /* a reference, or NULL */
    Tensor *tensors[MOST_RESULTS]; /* those in it, in order */
} SpareResult;

/* One block of memory, with its arrays after it. It outlasts the call that it remembers. */
struct SteadyCall {
    size_t bytes;
    size_t misses; /* since the last call that it has served */
    Plan *plan;    /* a reference; NULL while it remembers none */
    uint64_t function_serial;
    size_t written_count;
    const Datum *result;
    DirectRun run;
    void **outputs; /* among the run's pointers */
    size_t argument_count;
    size_t window_count;
    Form *arguments;
    Form *results; /* its tensors, in order */
    size_t result_count;
    SteadyWindow *windows;
    size_t oldest_spare;
    SpareResult spares[SPARE_RESULTS];
};

void forget_steady_call(SteadyCall *call) {
    if (!call || !call->plan)
        return;
    for (size_t i = 0; i < SPARE_RESULTS; i++)
        irjit_value_destroy(call->spares[i].value);
    Plan *plan = call->plan;
    call->plan = NULL;
    shared_release(plan);
}

void steady_call_destroy(SteadyCall *call) {
    forget_steady_call(call);
    memory_free(call);
}

static irjit_value *value_of_slot(const Signature *signature, size_t slot) {
    return signature->slots.items[slot].value;
}

/* Whether every run of the plan, with these sizes, gives this value as its next one. */
static bool stays(const Plan *plan, const Signature *signature, const Datum *next,
                  const irjit_value *value) {
    if (!value || (int)next->kind != (int)value->kind || next->count != value->count)
        return false;
    for (size_t i = 0; i < next->count; i++)
        if (!stays(plan, signature, &next->items[i], value->items[i]))
            return false;
    for (size_t i = 0; next->kind == DATUM_TENSOR && next->type && i < plan->kept.count; i++) {
        const KeptState *kept = &plan->kept.items[i];
        if (kept->is_result && kept->update.output == next->slot)
            return value_of_slot(signature, kept->update.input) == value;
    }
    if (next->kind == DATUM_STRING)
        return !strcmp(next->string, value->string);
    bool is_integer = next->kind == DATUM_INT || next->kind == DATUM_BOOL;
    return !next->type && !value->tensor &&
           (!is_integer || (!next->tensor && size_is(next->integer, value->integer)));
}

static bool keeps_carried_values(const Plan *plan, const Signature *signature) {
    const irjit_function *function = signature->function;
    const irjit_state *state = signature->state;
    if (!function->takes_changes && !function->tie_count)
        return true;
    const Datum *next = plan->specialization.result.items[1].items;
    if (function->takes_changes &&
        !stays(plan, signature, next++, state_value(state, &state->module->changes)))
        return false;
    for (size_t i = 0; i < function->inputs.count; i++) {
        const Weight *tie = function->inputs.items[i].tie;
        bool is_given = i < signature->argument_count && signature->arguments[i];
        if (tie && (is_given || !stays(plan, signature, next++, state_value(state, tie))))
            return false;
    }
    return true;
}

/* Whether the call has written only state, and no window of that has changed its length. */
static bool keeps_state_tensors(const Plan *plan, const Signature *signature) {
    const Graph *graph = plan->specialization.graph;
    for (size_t i = 0; i < graph->updates.count; i++) {
        Update update = graph->updates.items[i];
        const Slot *slot = &signature->slots.items[update.input];
        const Tensor *tensor = slot->value->tensor;
        if (!slot->value->is_state ||
            memcmp(tensor->sizes, signature->numbers.items + slot->first_number,
                   tensor->rank * sizeof(int64_t)) != 0)
            return false;
    }
    return true;
}

/* Whether each slot is either state, or one of the host's arguments and no other. */
static bool has_plain_arguments(const Signature *signature, Tensor *const *inputs) {
    size_t slots = 0;
    for (size_t i = 0; i < signature->slots.count; i++) {
        const irjit_value *value = value_of_slot(signature, i);
        if ((value->is_state && value->history.record) || !tensor_is_contiguous(inputs[i]))
            return false;
        slots += !value->is_state;
    }
    for (size_t i = 0; i < signature->argument_count; i++) {
        const irjit_value *argument = signature->arguments[i];
        if (argument && (argument->items || argument->string))
            return false;
        if (!argument || !argument->tensor)
            continue;
        size_t found = 0;
        for (size_t j = 0; j < signature->slots.count; j++)
            found += value_of_slot(signature, j) == argument;
        for (size_t j = 0; j < i; j++)
            found += signature->arguments[j] == argument;
        if (found != 1)
            return false;
        slots--;
    }
    return !slots;
}

/* Whether runs differ in nothing but the elements of its tensors. */
static bool has_fixed_form(const Datum *result) {
    if (result->kind == DATUM_TENSOR)
        return result->type && !result->is_complex;
    bool is_fixed = !result->type && size_is_constant(result->integer);
    for (size_t i = 0; is_fixed && i < result->count; i++)
        is_fixed = has_fixed_form(&result->items[i]);
    return is_fixed;
}

static void describe_result(Form *form, const Plan *plan, size_t index, const int64_t *variables) {
    form->slot = plan->result_tensors.items[index]->slot;
    const Type *type = plan->specialization.graph->body->end->inputs[form->slot]->type;
    form->dtype = type->dtype;
    form->rank = type->rank;
    for (int axis = 0; axis < type->rank; axis++)
        form->sizes[axis] = size_evaluate(type->sizes[axis], variables);
    form->bytes = shape_bytes(form->dtype, form->rank, form->sizes);
}

static bool has_small_result(const Plan *plan, const int64_t *variables) {
    const Graph *graph = plan->specialization.graph;
    size_t count = plan->result_tensors.count;
    if (count > MOST_RESULTS || plan->repeats_a_result ||
        count + graph->updates.count != graph->body->end->input_count)
        return false;
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        Form form;
        describe_result(&form, plan, i, variables);
        if (classify_result(graph, form.slot) == RESULT_UPDATE)
            return false;
        bytes += form.bytes;
    }
    return bytes <= MOST_RESULT_BYTES;
}

static void describe_argument(Form *form, const Signature *signature, const irjit_value *argument) {
    form->kind = argument ? argument->kind : IRJIT_ANY;
    if (!argument)
        return;
    form->integer = argument->integer;
    const Tensor *tensor = argument->tensor;
    if (!tensor)
        return;
    for (form->slot = 0; value_of_slot(signature, form->slot) != argument;)
        form->slot++;
    form->dtype = tensor->dtype;
    form->rank = tensor->rank;
    form->bytes = tensor_bytes(tensor);
    memcpy(form->sizes, tensor->sizes, tensor->rank * sizeof(int64_t));
}

static SteadyCall *lay_out(SteadyCall **place, const Plan *plan, const Signature *signature,
                           DirectRun run, size_t variable_count) {
    const Graph *graph = plan->specialization.graph;
    size_t pointer_count = graph->body->parameter_count + graph->body->end->input_count;
    size_t form_count = signature->argument_count + plan->result_tensors.count;
    size_t bytes = sizeof(SteadyCall) + form_count * sizeof(Form) +
                   plan->kept.count * sizeof(SteadyWindow) + variable_count * sizeof(int64_t) +
                   pointer_count * sizeof(void *);
    size_t misses = *place ? (*place)->misses : 0;
    if (*place && (*place)->bytes >= bytes) {
        bytes = (*place)->bytes;
    } else {
        bytes += SPARE_BYTES;
        SteadyCall *larger = memory_allocate(bytes);
        memory_free(*place);
        *place = larger;
    }
    SteadyCall *call = memset(*place, 0, bytes);
    call->bytes = bytes;
    call->misses = misses;
    call->argument_count = signature->argument_count;
    call->result_count = plan->result_tensors.count;
    call->arguments = (Form *)(call + 1);
    call->results = call->arguments + call->argument_count;
    call->windows = (SteadyWindow *)(call->arguments + form_count);
    call->run = run;
    call->run.variables = (int64_t *)(call->windows + plan->kept.count);
    call->run.pointers = (void **)(call->run.variables + variable_count);
    call->outputs = call->run.pointers + graph->body->parameter_count;
    return call;
}

static void begin_results(const SteadyCall *call, Results *results, Guard *guard,
                          const irjit_call_options *options) {
    results_begin(results, guard, call->plan->specialization.graph->body->end->input_count,
                  options);
    results->variables = call->run.variables;
}

/* Its tensors are not filled in yet. */
static SpareResult *make_spare(SteadyCall *call) {
    SpareResult made;
    Results results;
    Guard guard;
    begin_results(call, &results, &guard, &(irjit_call_options){0});
    for (size_t i = 0; i < call->result_count; i++) {
        const Form *form = &call->results[i];
        made.tensors[i] = results.tensors[form->slot] =
            tensor_create(form->dtype, form->rank, form->sizes);
    }
    made.value = results_deliver(&results, call->result);
    guard_release(&guard);
    SpareResult *spare = &call->spares[call->oldest_spare];
    call->oldest_spare = (call->oldest_spare + 1) % SPARE_RESULTS;
    irjit_value_destroy(spare->value);
    *spare = made;
    return spare;
}

void remember_if_steady(SteadyCall **place, Plan *plan, const Signature *signature,
                        Tensor *const *inputs, const int64_t *variables) {
    const Specialization *specialization = &plan->specialization;
    const irjit_function *function = signature->function;
    size_t misses = *place ? (*place)->misses : 0;
    const Datum *result = function->takes_changes || function->tie_count
                              ? specialization->result.items
                              : &specialization->result;
    DirectRun run;
    size_t variable_count;
    if ((misses > EAGER_MISSES && misses % MISSES_BETWEEN_TRIES) || plan->pins.count ||
        specialization->may_fail_amid_writes || specialization->has_assumptions ||
        signature->argument_count > MOST_ARGUMENTS ||
        !size_is_constant(specialization->random.draws) || specialization->random.sets_seed ||
        !executable_runs_directly(plan->executable, &run, &variable_count) ||
        !has_fixed_form(result) || !has_small_result(plan, variables) ||
        !keeps_state_tensors(plan, signature) || !keeps_carried_values(plan, signature) ||
        !has_plain_arguments(signature, inputs))
        return;
    SteadyCall *call = lay_out(place, plan, signature, run, variable_count);
    call->function_serial = function->serial;
    call->written_count = function->written_count;
    call->result = result;
    for (size_t i = 0; i < call->argument_count; i++)
        describe_argument(&call->arguments[i], signature, signature->arguments[i]);
    for (size_t i = 0; i < signature->slots.count; i++)
        call->run.pointers[i] = inputs[i]->data;
    plan_bind_variables(plan, signature, call->run.variables);
    for (size_t i = 0; i < call->result_count; i++)
        describe_result(&call->results[i], plan, i, variables);
    program_prepare(&call->run);
    for (size_t i = 0; i < plan->kept.count; i++) {
        const KeptState *kept = &plan->kept.items[i];
        size_t parameter = kept->update.input;
        if (kept->slide)
            call->windows[call->window_count++] =
                steady_window(value_of_slot(signature, parameter), kept->slide, variables,
                              &call->run.pointers[parameter]);
    }
    call->plan = shared_retain(plan);
}

/* Whether it is contiguous, and has that dtype and shape. */
static bool has_shape(const Tensor *tensor, const Form *form) {
    if (tensor->dtype != form->dtype || tensor->rank != form->rank)
        return false;
    int64_t stride = 1;
    for (int i = form->rank; i-- > 0; stride *= form->sizes[i])
        if (tensor->sizes[i] != form->sizes[i] ||
            (tensor->strides[i] != stride && form->sizes[i] != 1))
            return false;
    return true;
}

static bool has_form(const irjit_value *argument, const Form *form, bool no_grad) {
    if (!argument)
        return form->kind == IRJIT_ANY;
    return argument->kind == form->kind && argument->integer == form->integer &&
           (no_grad || !argument->history.record) &&
           (!argument->tensor || has_shape(argument->tensor, form));
}

/* A plan depends on which arguments are the same tensor. */
static bool bind_arguments(SteadyCall *call, irjit_value *const *arguments, bool no_grad) {
    for (size_t i = 0; i < call->argument_count; i++) {
        if (!has_form(arguments[i], &call->arguments[i], no_grad))
            return false;
        Tensor *tensor = arguments[i] ? arguments[i]->tensor : NULL;
        for (size_t j = 0; tensor && j < i; j++)
            if (arguments[j] && arguments[j]->tensor && arguments[j]->tensor->data == tensor->data)
                return false;
        if (tensor)
            call->run.pointers[call->arguments[i].slot] = tensor->data;
    }
    return true;
}

/* Whether the host has no way left to reach a tensor in it, and has left no mark on one. */
static bool is_abandoned(const irjit_value *value) {
    if (value->kind != IRJIT_TENSOR && !value->count)
        return true;
    bool is_ours = value->references == 1;
    for (size_t i = 0; is_ours && i < value->count; i++)
        is_ours = is_abandoned(value->items[i]);
    const Tensor *tensor = value->tensor;
    return is_ours && (!tensor || (tensor->references == 1 && tensor->buffer->references == 1 &&
                                   !value->history.record && !tensor->buffer->is_transient));
}

static SpareResult *find_spare(SteadyCall *call) {
    for (size_t i = 0; i < SPARE_RESULTS; i++)
        if (call->spares[i].value && is_abandoned(call->spares[i].value))
            return &call->spares[i];
    return make_spare(call);
}

static bool suit_outputs(const SteadyCall *call, const irjit_call_options *options) {
    if (options->output_count > (options->outputs ? call->result_count : 0))
        return false;
    for (size_t i = 0; i < options->output_count; i++) {
        const irjit_value *given = options->outputs[i];
        if (given && (given->kind != IRJIT_TENSOR || given->read_only ||
                      !has_shape(given->tensor, &call->results[i])))
            return false;
    }
    return true;
}

/* Whether the host gives every output, and none overlaps an argument. */
static bool can_write_given(const SteadyCall *call, irjit_value *const *arguments,
                            const irjit_call_options *options) {
    if (!options->output_count || options->output_count < call->result_count)
        return false;
    for (size_t i = 0; i < call->result_count; i++) {
        if (!options->outputs[i])
            return false;
        uintptr_t start = (uintptr_t)options->outputs[i]->tensor->data;
        for (size_t j = 0; j < call->argument_count; j++) {
            const Form *form = &call->arguments[j];
            uintptr_t other = form->bytes ? (uintptr_t)arguments[j]->tensor->data : 0;
            if (other < start + call->results[i].bytes && start < other + form->bytes)
                return false;
        }
    }
    return true;
}

/* The results are in the spare, or in the host's outputs if that is NULL. */
static void deliver_to_given(const SteadyCall *call, const SpareResult *spare,
                             const irjit_call_options *options, irjit_value **result) {
    for (size_t i = 0; !result && i < options->output_count; i++) {
        irjit_value *given = options->outputs[i];
        if (given && spare && call->results[i].bytes)
            memcpy(given->tensor->data, spare->tensors[i]->data, call->results[i].bytes);
        if (given)
            tape_note_write(given);
    }
    if (!result)
        return;
    Results results;
    Guard guard;
    begin_results(call, &results, &guard, options);
    for (size_t i = 0; i < call->result_count; i++)
        results.tensors[call->results[i].slot] =
            tensor_retain(spare ? spare->tensors[i] : options->outputs[i]->tensor);
    *result = results_deliver(&results, call->result);
    guard_release(&guard);
}

bool try_steady_call(SteadyCall *call, const irjit_function *function,
                     irjit_value *const *arguments, size_t count, const irjit_call_options *options,
                     irjit_value **result) {
    if (!call)
        return false;
    irjit_module *module = function->module;
    const Plan *plan = call->plan;
    const atomic_int *cancel = (const atomic_int *)options->cancel;
    bool is_alike = plan && call->function_serial == function->serial &&
                    call->written_count == module->written_count && call->argument_count == count &&
                    (arguments || !count) && !(cancel && *cancel) &&
                    bind_arguments(call, arguments, options->no_grad);
    if (!is_alike || !suit_outputs(call, options)) {
        call->misses++;
        forget_steady_call(call);
        return false;
    }
    call->misses = 0;
    const SpareResult *spare = can_write_given(call, arguments, options) ? NULL : find_spare(call);
    for (size_t i = 0; i < call->result_count; i++)
        call->outputs[call->results[i].slot] =
            (spare ? spare->tensors[i] : options->outputs[i]->tensor)->data;
    call->run.seed = options->seed ? (int64_t)options->seed : module_next_seed(module);
    call->run.cancel = cancel;
    reopen_windows(call->windows, call->window_count, call->run.variables);
    program_run_directly(&call->run);
    advance_windows(call->windows, call->window_count);
    module_note_draws(module, call->run.seed, &plan->specialization.random, call->run.variables);
    if (options->output_count)
        deliver_to_given(call, spare, options, result);
    else if (spare && result)
        *result = irjit_value_share(spare->value);
    return true;
}
