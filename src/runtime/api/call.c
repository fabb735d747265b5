/* A call: find the plan for the arguments, run it, and hand over the result. With a plan at hand
 * and the host's own outputs, nothing here allocates.
 *
 * Weights are constants until a call is found to write one. Every later call then takes that weight
 * from its state, as one more argument. */
#include "evaluator/fallbacks.h"
#include "runtime/plans/results.h"
#include "runtime/plans/steady.h"
#include "runtime/state/globals.h"
#include "runtime/state/stream.h"
#include "runtime/state/weights.h"
#include "runtime/state/windows.h"

typedef struct {
    irjit_function *function;
    irjit_value *const *arguments;
    size_t argument_count;
    const irjit_call_options *given_options;
    irjit_value **out;
    bool needs_state;
    bool has_new_weights; /* the call has failed, since it writes weights that it did not take */
    irjit_state *state;   /* or NULL, while the module has none */
    size_t written_count; /* of the weights that the call takes from it */
    SteadyCall **steady;  /* or NULL */
} Request;

static void note_written_weight(void *context, const Tensor *tensor) {
    Request *request = context;
    irjit_module *module = request->function->module;
    const Weight *weight = module_weight_of(module, tensor);
    if (weight)
        module_make_writable(module, weight);
    request->has_new_weights = module->written_count > request->written_count;
}

/* `count` items: in `room` if they fit, or else in memory that lasts for the call. */
#define ROOM_FOR(signature, room, count)                                                           \
    ((count) <= COUNT_OF(room)                                                                     \
         ? (room)                                                                                  \
         : NEW_ARRAY(signature_arena(signature), __typeof__(*(room)), count))

/* Lets compiled code write straight into the host's outputs. */
static void aim_at_given(const Plan *plan, Results *results) {
    for (size_t i = 0; i < results->given_count; i++) {
        const Datum *datum = plan->result_tensors.items[i];
        Tensor *given = results->given[i] ? results->given[i]->tensor : NULL;
        if (given && datum->type && !plan->repeats_a_result &&
            datum->is_complex == dtype_is_complex(given->dtype))
            results->tensors[datum->slot] = tensor_retain(tensor_as_real(given));
    }
}

/* A tensor that the function has replaced may still be on the tape, which must not see the write.
 */
static void open_kept_state(const Plan *plan, const Run *run, Tensor **inputs,
                            irjit_value *const *values, Results *results) {
    for (size_t i = 0; i < plan->kept.count; i++) {
        const KeptState *kept = &plan->kept.items[i];
        irjit_value *value = values[kept->update.input];
        if (kept->is_result) {
            unshare_tensor(value);
            value_drop_history(value);
            results->values[kept->update.output] = value;
        }
        inputs[kept->update.input] = kept->slide ? open_window(value, kept->slide, run->variables)
                                                 : tensor_as_real(value->tensor);
    }
}

static void advance_kept_state(const Plan *plan, const Run *run, irjit_value *const *values) {
    for (size_t i = 0; i < plan->kept.count; i++) {
        const KeptState *kept = &plan->kept.items[i];
        if (kept->slide)
            advance_window(values[kept->update.input], kept->slide, run->variables);
    }
}

static irjit_value *call_planned(Plan *plan, Signature *signature,
                                 const irjit_call_options *options, int64_t seed) {
    const Graph *graph = plan->specialization.graph;
    Tensor *input_room[SIGNATURE_ROOM];
    irjit_value *value_room[SIGNATURE_ROOM];
    int64_t variable_room[SIGNATURE_ROOM];
    Tensor **inputs = ROOM_FOR(signature, input_room, plan->parameter_slots.count);
    irjit_value **values = ROOM_FOR(signature, value_room, plan->parameter_slots.count);
    int64_t *variables = ROOM_FOR(signature, variable_room, graph->variables.count);
    for (size_t i = 0; i < plan->parameter_slots.count; i++) {
        values[i] = signature->slots.items[plan->parameter_slots.items[i]].value;
        inputs[i] = tensor_as_real(values[i]->tensor);
    }
    for (size_t i = 0; i < graph->variables.count; i++)
        variables[i] = 0;
    if (graph->variables.count)
        plan_bind_variables(plan, signature, variables);
    for (size_t i = 0; i < graph->updates.count; i++)
        signature_check_written(signature,
                                plan->parameter_slots.items[graph->updates.items[i].input]);

    Results results;
    Guard guard;
    results_begin(&results, &guard, graph->body->end->input_count, options);
    results_check_given(&results, plan->result_tensors.count);
    results.variables = variables;
    Run run = {inputs, results.tensors, variables, seed, signature->cancel, false};
    if (plan->differentiable) {
        differentiable_run(plan->differentiable, plan, &run, values, results.records);
    } else {
        if (!plan->specialization.has_assumptions) /* an output may be an input that is needed */
            aim_at_given(plan, &results);
        open_kept_state(plan, &run, inputs, values, &results);
        for (size_t i = 0; i < graph->updates.count; i++)
            tape_note_write(values[graph->updates.items[i].input]);
        executable_run(plan->executable, &run);
        advance_kept_state(plan, &run, values);
        if (signature->steady)
            remember_if_steady(signature->steady, plan, signature, inputs, variables);
    }
    module_note_draws(signature->function->module, seed, &plan->specialization.random, variables);
    irjit_value *result = results_deliver(&results, &plan->specialization.result);
    guard_release(&guard);
    return result;
}

typedef struct {
    Plan *plan;
    Signature *signature;
    const irjit_call_options *options;
    int64_t seed;
    irjit_value *result;
} Trial;

static void try_planned(void *context) {
    Trial *trial = context;
    trial->result = call_planned(trial->plan, trial->signature, trial->options, trial->seed);
}

/* Compiled code that fails may have made any of its writes. The interpreter makes those that Python
 * would have, so it repeats the call from the old state. It also needs none of the plan's
 * assumptions. */
static irjit_value *call_or_repeat(Trial trial) {
    const Graph *graph = trial.plan->specialization.graph;
    Arena *arena = signature_arena(trial.signature);
    Tensor **states = NEW_ARRAY(arena, Tensor *, 2 * graph->updates.count);
    for (size_t i = 0; i < graph->updates.count; i++) {
        size_t slot = trial.plan->parameter_slots.items[graph->updates.items[i].input];
        signature_check_written(trial.signature, slot);
        states[2 * i] = trial.signature->slots.items[slot].value->tensor;
        states[2 * i + 1] = tensor_give(arena, tensor_clone(states[2 * i]));
    }
    Error *error = attempt(try_planned, &trial);
    if (!error)
        return trial.result;
    for (size_t i = 0; i < graph->updates.count; i++)
        tensor_copy(states[2 * i], states[2 * i + 1]);
    if (error->kind != ERROR_INVALID)
        fail_with(error);
    arena_defer(arena, error_release, error);
    return call_interpreted(
        trial.signature, trial.options, trial.seed,
        message_with_remark(arena, error, "compiled code stopped here, so the call was repeated"));
}

static irjit_value *call_function(irjit_function *function, Request *request,
                                  const irjit_call_options *options) {
    irjit_engine *engine = function->module->engine;
    int64_t seed = options->seed ? (int64_t)options->seed : module_next_seed(function->module);
    Signature signature;
    Guard guard;
    signature_read(&signature, &guard, function, request->state, request->arguments,
                   request->argument_count, options->no_grad);
    signature.cancel = (const atomic_int *)options->cancel;
    signature.write_listener = (WriteListener){note_written_weight, request};
    signature.steady = request->steady;
    signature.needs_state = &request->needs_state;
    if (signature.cancel && *signature.cancel)
        fail(ERROR_CANCELLED, "the call was cancelled");
    Plan *plan = engine->options.interpret ? NULL : plan_find(&signature);
    Guard planned;
    guard_push(&planned, shared_release, plan);
    irjit_value *result =
        !plan ? call_interpreted(&signature, options, seed, "the option `interpret` is set")
        : plan->interpreted_reason
            ? call_interpreted(&signature, options, seed, plan->interpreted_reason)
        : plan->specialization.may_fail_amid_writes || plan->specialization.has_assumptions
            ? call_or_repeat((Trial){plan, &signature, options, seed, NULL})
            : call_planned(plan, &signature, options, seed);
    guard_release(&planned);
    guard_release(&guard);
    return result;
}

static size_t count_tensors(const irjit_value *value) {
    size_t count = value->kind == IRJIT_TENSOR;
    for (size_t i = 0; i < value->count; i++)
        count += count_tensors(value->items[i]);
    return count;
}

/* A surplus output of the host's would have become a part of the state. */
static void refuse_surplus_outputs(irjit_value *pair, const irjit_call_options *options) {
    Guard guard;
    value_guard(&guard, pair);
    results_check_count(options->output_count, count_tensors(pair->items[0]));
    guard_dismiss(&guard);
}

static irjit_function *function_with_state(irjit_function *function) {
    irjit_module *module = function->module;
    irjit_function *wider = function->with_state;
    if (wider && wider->written_count == module->written_count)
        return wider;
    Guard lock;
    mutex_lock_guarded(&lock, &module->state_lock);
    wider = function->with_state;
    if (!wider || wider->written_count != module->written.count) {
        Arena *arena = function->shared.arena;
        wider =
            function_with_weights(arena, function, module->written.items, module->written.count);
        const Weight *globals = function->globals ? &function->globals->argument : NULL;
        wider = globals ? function_with_weights(arena, wider, &globals, 1) : wider;
        wider->written_count = module->written.count;
        function->with_state = wider;
    }
    guard_release(&lock);
    return wider;
}

/* It gives its result to the host itself. */
static bool try_steady(Request *request, SteadyCall **place, const irjit_call_options *options) {
    request->steady = place;
    return try_steady_call(*place, request->function, request->arguments, request->argument_count,
                           options, request->out);
}

static void hand_over(const Request *request, irjit_value *result) {
    if (request->out)
        *request->out = result;
    else
        irjit_value_destroy(result);
}

static void leave_steady_call(void *function) {
    atomic_store_explicit(&((irjit_function *)function)->is_steady_taken, false,
                          memory_order_release);
}

static void call_without_state(Request *request, const irjit_call_options *options) {
    irjit_function *function = request->function;
    prepare_shared_globals(function, options);
    request->steady = NULL;
    if (atomic_exchange_explicit(&function->is_steady_taken, true, memory_order_acquire)) {
        hand_over(request, call_function(function, request, options));
        return;
    }
    Guard taken;
    guard_push(&taken, leave_steady_call, function);
    if (!try_steady(request, &function->steady, options))
        hand_over(request, call_function(function, request, options));
    guard_release(&taken);
}

static void call_with_state(Request *request, const irjit_call_options *options) {
    irjit_state *state = options->state ? options->state : request->function->module->state;
    Guard lock;
    mutex_lock_guarded(&lock, &state->lock);
    if (try_steady(request, &state->steady, options)) {
        guard_release(&lock);
        return;
    }
    function_check_count(request->function, request->arguments, request->argument_count);
    request->state = state;
    prepare_current_globals(state, request->function, options);
    irjit_function *function = function_with_state(request->function);
    request->written_count = function->written_count;
    state_prepare(state, function, request->arguments, request->argument_count);
    irjit_value *result = call_function(function, request, options);
    if (function->takes_changes || function->tie_count) {
        refuse_surplus_outputs(result, options);
        result = state_keep(state, function, request->arguments, request->argument_count, result);
    }
    guard_release(&lock);
    hand_over(request, result);
}

static void serve(void *context) {
    Request *request = context;
    if (request->out)
        *request->out = NULL;
    require_pointer(request->function, "function");
    irjit_module *module = request->function->module;
    request->has_new_weights = false;
    irjit_call_options options = {0};
    options_read(&options, sizeof options, request->given_options);
    if (options.state && options.state->module != module)
        fail(ERROR_INVALID, "the state belongs to another module");
    const GlobalsUse *globals = request->function->globals;
    if (globals && (request->needs_state || may_change_globals(globals->needs)))
        module->has_changing_globals = true;
    request->needs_state = false;
    bool has_state = module->written_count || request->function->tie_count ||
                     (globals && module->has_changing_globals);
    if (has_state)
        call_with_state(request, &options);
    else
        call_without_state(request, &options);
}

irjit_error *irjit_call(irjit_function *function, irjit_value *const *arguments,
                        size_t argument_count, const irjit_call_options *options,
                        irjit_value **result) {
    Request request = {function, arguments, argument_count, options, .out = result};
    for (;;) {
        irjit_error *error =
            engine_enter(function ? function->module->engine : NULL, serve, &request);
        if (!error || !(request.needs_state || request.has_new_weights))
            return error;
        irjit_error_destroy(error);
    }
}

void irjit_cancel(int32_t *flag) {
    atomic_store((atomic_int *)flag, 1);
}
