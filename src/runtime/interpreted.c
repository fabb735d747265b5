/* The interpreter computes the result. If that needs gradients, it also gives a trace of all that
 * ran, which then runs again as a region, since only regions leave entries on the tape. */
#include "runtime/interpreted.h"

#include "runtime/pieces.h"
#include "runtime/results.h"

typedef struct {
    Signature *signature;
    Shared *owner;                  /* of everything below; the tape may keep it */
    VECTOR(irjit_value *) operands; /* the tensor arguments, once each */
    VECTOR(Tensor *) originals;     /* their contents before the call, if there will be a trace */
    Interpretation interpretation;
    int64_t seed;
} InterpretedCall;

static void print_line(void *module, const char *line) {
    const irjit_engine_options *options = &((irjit_module *)module)->engine->options;
    if (options->print)
        options->print(options->context, line);
}

static void list_operands(InterpretedCall *call) {
    const Signature *signature = call->signature;
    Arena *arena = call->owner->arena;
    for (size_t i = 0; i < signature->slots.count; i++) {
        irjit_value *value = signature->slots.items[i].value;
        if (value->kind != IRJIT_TENSOR)
            continue;
        PUSH(arena, call->operands, value);
        if (signature->requires_grad)
            PUSH(arena, call->originals, tensor_give(arena, tensor_clone(value->tensor)));
    }
}

static void check_write(void *signature, const Tensor *tensor) {
    const Signature *known = signature;
    for (size_t i = 0; i < known->slots.count; i++)
        if (known->slots.items[i].value->tensor == tensor)
            signature_check_written(known, i);
}

static void note_writes(const InterpretedCall *call) {
    for (size_t i = 0; i < call->interpretation.written.count; i++) {
        check_write(call->signature, call->interpretation.written.items[i]);
        for (size_t j = 0; j < call->operands.count; j++)
            if (call->operands.items[j]->tensor == call->interpretation.written.items[i])
                tape_note_write(call->operands.items[j]);
    }
}

/* Returns how many tensors there are so far. Those of a trace become its placeholders. */
static size_t number_tensors(Datum *datum, const Graph *trace, size_t count) {
    if (datum->kind == DATUM_TENSOR && trace) {
        datum->type = trace->body->end->inputs[count]->type;
        datum->slot = count;
    }
    count += datum->kind == DATUM_TENSOR;
    for (size_t i = 0; i < datum->count; i++)
        count = number_tensors(&datum->items[i], trace, count);
    return count;
}

static void replay_trace(const InterpretedCall *call, Results *results) {
    Arena *arena = call->owner->arena;
    const Graph *trace = call->interpretation.trace;
    Run run = {.inputs = call->originals.items,
               .outputs = results->tensors,
               .variables = NEW_ARRAY(arena, int64_t, trace->variables.count),
               .seed = call->seed,
               .cancel = call->signature->cancel};
    Region *region = region_create_for_trace(arena, call->signature->function->module, trace);
    region_run(region, call->owner, &run, call->operands.items, results->trackings);
}

irjit_value *call_interpreted(Signature *signature, const irjit_call_options *options,
                              int64_t seed) {
    irjit_module *module = signature->function->module;
    module->engine->interpreted_calls++;
    Guard ownership;
    InterpretedCall call = {
        .signature = signature, .owner = shared_create(&ownership, sizeof(Shared)), .seed = seed};
    Arena *arena = call.owner->arena;
    shared_hold(arena, module);
    list_operands(&call);
    Call source = function_bind(arena, signature->function, signature_data(arena, signature, NULL));
    source.cancel = signature->cancel;
    source.written_weight = signature->written_weight;
    Interpreter interpreter = {.execute = module->engine->options.interpret ? NULL : piece_execute,
                               .print = print_line,
                               .context = module,
                               .seed = seed};
    interpret(arena, &source, &interpreter, &call.interpretation);
    note_writes(&call);

    const Graph *trace = call.interpretation.trace;
    Results results;
    Guard guard;
    results_begin(&results, &guard, trace ? trace->body->end->input_count : 0, options);
    results_check_given(&results, number_tensors(&call.interpretation.result, trace, 0));
    if (trace)
        replay_trace(&call, &results);
    irjit_value *result = results_deliver(&results, &call.interpretation.result);
    guard_release(&guard);
    guard_release(&ownership);
    return result;
}
