/* The interpreter computes the result. If that needs gradients, it also gives a trace of all that
 * ran. The trace then runs again as a differentiable graph, which puts the call on the tape. */
#include "runtime/plans/plan.h"

#include "runtime/caches/subgraph_cache.h"
#include "runtime/plans/results.h"
#include "runtime/state/globals.h"
#include "support/float_state.h"
#include "support/stack.h"

typedef struct {
    Signature *signature;
    irjit_module *module;
    Shared *owner; /* of everything below; the tape may keep it */
    Map slots;     /* by tensor */
    Map originals; /* what each written tensor held before, if there will be a trace */
    Interpretation interpretation;
    int64_t seed;
    bool has_state;
    const irjit_call_options *options;
    irjit_value *result;
} InterpretedCall;

static void execute(void *call, const Graph *graph, const Run *run) {
    subgraph_execute(((InterpretedCall *)call)->module, graph, run);
}

static void print_line(void *call, const char *line) {
    const irjit_engine_options *options = &((InterpretedCall *)call)->module->engine->options;
    FloatScope *scope = float_scope_suspend();
    if (options->print)
        options->print(options->context, line);
    float_scope_resume(scope);
}

static void before_write(void *context, Tensor *argument) {
    InterpretedCall *call = context;
    Arena *arena = call->owner->arena;
    const Slot *slot = map_get(&call->slots, argument);
    signature_check_written(call->signature, slot - call->signature->slots.items);
    if (call->signature->requires_grad)
        map_put(arena, &call->originals, argument, tensor_give(arena, tensor_clone(argument)));
    else
        tape_note_write(slot->value);
}

static void keep_changed_globals(void *context, Snapshot *globals) {
    InterpretedCall *call = context;
    if (call->has_state) {
        keep_globals(call->signature->state, globals);
        return;
    }
    snapshot_destroy(globals);
    *call->signature->needs_state = true;
    fail(ERROR_UNSUPPORTED, "the function changes a global");
}

typedef VECTOR(Datum *) DatumVector;

static void list_tensors(Arena *arena, Datum *datum, DatumVector *tensors) {
    if (datum->kind == DATUM_TENSOR)
        PUSH(arena, *tensors, datum);
    for (size_t i = 0; i < datum->count; i++)
        list_tensors(arena, &datum->items[i], tensors);
}

static void replay_trace(const InterpretedCall *call, Results *results) {
    Arena *arena = call->owner->arena;
    const Graph *trace = call->interpretation.trace;
    size_t count = trace->body->parameter_count;
    Tensor **inputs = NEW_ARRAY(arena, Tensor *, count);
    irjit_value **values = NEW_ARRAY(arena, irjit_value *, count);
    for (size_t i = 0; i < count; i++) {
        Tensor *operand = call->interpretation.operands[i];
        Tensor *original = map_get(&call->originals, operand);
        inputs[i] = tensor_as_real(original ? original : operand);
        values[i] = ((const Slot *)map_get(&call->slots, operand))->value;
    }
    Run run = {.inputs = inputs,
               .outputs = results->tensors,
               .variables = NEW_ARRAY(arena, int64_t, trace->variables.count),
               .seed = call->seed,
               .cancel = call->signature->cancel};
    DifferentiableGraph *differentiable =
        differentiable_create(arena, call->module, trace, true, true);
    differentiable_run(differentiable, call->owner, &run, values, results->records);
}

static irjit_value *deliver(InterpretedCall *call) {
    const Graph *trace = call->interpretation.trace;
    DatumVector tensors = {0};
    list_tensors(call->owner->arena, &call->interpretation.result, &tensors);
    Results results;
    Guard guard;
    results_begin(&results, &guard, trace ? trace->body->end->input_count : tensors.count,
                  call->options);
    results_check_given(&results, tensors.count);
    for (size_t i = 0; i < tensors.count; i++) {
        Datum *datum = tensors.items[i];
        datum->type = type_of_kind(TYPE_TENSOR);
        if (!trace)
            results.tensors[datum->slot = i] = tensor_retain(datum->tensor);
    }
    if (trace)
        replay_trace(call, &results);
    irjit_value *result = results_deliver(&results, &call->interpretation.result);
    guard_release(&guard);
    return result;
}

static void run_call(void *context) {
    InterpretedCall *call = context;
    Signature *signature = call->signature;
    Guard ownership;
    call->owner = shared_create(&ownership, sizeof(Shared));
    Arena *arena = call->owner->arena;
    shared_hold(arena, call->module);
    for (size_t i = 0; i < signature->slots.count; i++)
        map_put(arena, &call->slots, signature->slots.items[i].value->tensor,
                &signature->slots.items[i]);
    Call source = function_bind(arena, signature->function, signature_data(arena, signature, NULL),
                                signature->state);
    source.cancel = signature->cancel;
    source.write_listener = signature->write_listener;
    Interpreter interpreter = {.execute = call->module->engine->options.interpret ? NULL : execute,
                               .print = print_line,
                               .before_write = before_write,
                               .keep_globals = keep_changed_globals,
                               .context = call,
                               .seed = call->seed};
    call->has_state = source.state_tensors;
    interpret(arena, &source, &interpreter, &call->interpretation);
    module_note_draws(call->module, call->seed, &call->interpretation.random, NULL);
    call->result = deliver(call);
    guard_release(&ownership);
}

irjit_value *call_interpreted(Signature *signature, const irjit_call_options *options, int64_t seed,
                              const char *reason) {
    InterpretedCall call = {.signature = signature,
                            .module = signature->function->module,
                            .seed = seed,
                            .options = options};
    engine_note_interpreted(call.module->engine, reason);
    with_ample_stack(run_call, &call);
    return call.result;
}
