/* The evaluator as the specializer: placeholders in, a whole primitive graph out. */
#include "evaluator/state/state.h"
#include "support/memory.h"

typedef VECTOR(const Datum *) Placeholders;

static void find_placeholders(Arena *arena, const Datum *datum, Placeholders *by_slot) {
    while (datum->type && by_slot->count <= datum->slot)
        PUSH(arena, *by_slot, NULL);
    if (datum->type && !by_slot->items[datum->slot])
        by_slot->items[datum->slot] = datum;
    if (datum->base)
        find_placeholders(arena, datum->base, by_slot);
    for (size_t i = 0; i < datum->count; i++)
        find_placeholders(arena, &datum->items[i], by_slot);
}

static void add_parameters(Evaluator *evaluator) {
    const Call *call = evaluator->mode.call;
    Placeholders by_slot = {0};
    for (size_t i = 0; i < call->function->parameter_count; i++)
        find_placeholders(evaluator->arena, &call->arguments[i], &by_slot);
    for (size_t i = 0; i < call->weight_count; i++)
        find_placeholders(evaluator->arena, &call->weights[i].argument, &by_slot);
    if (call->derivatives)
        find_placeholders(evaluator->arena, call->derivatives, &by_slot);
    if (call->caller)
        find_placeholders(evaluator->arena, &call->caller->description, &by_slot);
    const Datum *state[] = {call->self, &call->lost, call->changes, call->state_tensors};
    for (size_t i = 0; i < COUNT_OF(state); i++)
        if (state[i])
            find_placeholders(evaluator->arena, state[i], &by_slot);
    for (size_t i = 0; i < by_slot.count; i++) {
        if (!by_slot.items[i])
            fail(ERROR_INTERNAL, "no argument has slot %zu", i);
        const Type *type = type_as_real(evaluator->graph->arena, by_slot.items[i]->type);
        block_add_parameter(evaluator->graph->body, type)->requires_grad =
            by_slot.items[i]->requires_grad;
    }
    for (size_t i = 0; i < call->function->parameter_count; i++)
        if (call->arguments[i].type)
            evaluator->graph->body->parameters[call->arguments[i].slot]->name =
                call->function->parameters[i].name;
}

static bool has_check(const Block *block) {
    for (const Node *node = block->first; node; node = node->next)
        if (node_has_effects(node))
            return true;
    return false;
}

static void build_graph(void *context) {
    Evaluator *evaluator = context;
    Graph *graph = evaluator->graph;
    add_parameters(evaluator);
    ValueVector results = {0};
    evaluator->mode.specialization->result = evaluate_call(evaluator, graph->arena, &results);
    evaluator->mode.specialization->random = random_use(evaluator);
    size_t written_states = 0;
    for (size_t i = 0; i < evaluator->inputs.count; i++) {
        const InputTensor *input = &evaluator->inputs.items[i];
        if (!input_is_written(evaluator, input))
            continue;
        written_states += input->storage->global.is_passed;
        PUSH(graph->arena, graph->updates, (Update){input->original->index, results.count});
        PUSH(graph->arena, results, input->storage->state.content);
    }
    for (size_t i = 0; i < results.count; i++)
        block_add_result(graph->body, results.items[i]);
    evaluator->mode.specialization->may_fail_amid_writes = written_states && has_check(graph->body);
    if (evaluator->mode.specialization->may_fail_amid_writes &&
        written_states < graph->updates.count)
        fail(ERROR_DYNAMIC, "this function may fail after it has written globals and arguments");
}

void specialize(const Call *call, Specialization *out) {
    Guard guard;
    Evaluator *evaluator = evaluator_create(arena_create_guarded(&guard), call->registry,
                                            out->graph, (Mode){call, NULL, out});
    evaluator->kind_uses = call->kind_uses;
    Error *error = attempt(build_graph, evaluator);
    if (error) {
        Guard error_guard;
        guard_push(&error_guard, error_release, error);
        /* What a call changed before it raised must last. */
        out->failed_after_changes = error->kind == ERROR_INVALID && has_fallback(evaluator) &&
                                    has_changed_globals(evaluator, true);
        guard_dismiss(&error_guard);
        fail_with(debug_locate(error, evaluator->builder.debug));
    }
    guard_release(&guard);
}
