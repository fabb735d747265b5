/* Lets a plan keep a stream's state where it lies. A next value that has the type of the old one is
 * written over that, and one that appends to it becomes a window. Any other is an ordinary result,
 * which replaces the old value. */
#include "ir/passes/passes.h"
#include "runtime/api/value.h"
#include "runtime/plans/plan.h"

static const irjit_value *value_of_parameter(const Plan *plan, const Signature *signature,
                                             size_t parameter) {
    return signature->slots.items[plan->parameter_slots.items[parameter]].value;
}

static const Slide *choose_slide(Plan *plan, const irjit_value *value, Update update) {
    const Graph *graph = plan->specialization.graph;
    Slide slide;
    bool slides = !value_axis_order(value) && !value->tensor->pairs &&
                  find_slide(graph, update.input, update.output, &slide) &&
                  order_slide(graph, update.input, &slide);
    return slides ? COPY_ARRAY(plan->shared.arena, Slide, &slide, 1) : NULL;
}

/* What the call has written into the old value is of no use any more. Such results come last. */
static void remove_update(Graph *graph, size_t parameter) {
    size_t removed = SIZE_MAX;
    size_t kept = 0;
    for (size_t i = 0; i < graph->updates.count; i++) {
        if (graph->updates.items[i].input == parameter)
            removed = graph->updates.items[i].output;
        else
            graph->updates.items[kept++] = graph->updates.items[i];
    }
    graph->updates.count = kept;
    if (removed != SIZE_MAX)
        node_remove_input(graph->body->end, removed);
    for (size_t i = 0; i < kept; i++)
        graph->updates.items[i].output -= graph->updates.items[i].output > removed;
}

static void pair_tensors(Plan *plan, const Signature *signature, const Datum *old,
                         const Datum *next) {
    for (size_t i = 0; i < old->count && i < next->count; i++)
        pair_tensors(plan, signature, &old->items[i], &next->items[i]);
    if (old->kind != DATUM_TENSOR || next->kind != DATUM_TENSOR || !old->type || !next->type)
        return;
    const irjit_value *value = value_of_parameter(plan, signature, old->slot);
    if (!value->is_state)
        return;
    const Graph *graph = plan->specialization.graph;
    KeptState kept = {{old->slot, next->slot}, .is_result = true};
    kept.slide = choose_slide(plan, value, kept.update);
    if (kept.slide || (type_equal(graph->body->parameters[old->slot]->type, next->type) &&
                       next->is_complex == dtype_is_complex(old->type->dtype))) {
        remove_update(plan->specialization.graph, old->slot);
        PUSH(plan->shared.arena, plan->kept, kept);
    }
}

void keep_state_in_place(Plan *plan, const Signature *signature, const Call *call) {
    Specialization *specialization = &plan->specialization;
    Graph *graph = specialization->graph;
    if (!signature->state || signature->requires_grad || specialization->may_fail_amid_writes ||
        specialization->has_assumptions)
        return;
    const Datum *next = call_carries_state(call) ? specialization->result.items[1].items : NULL;
    if (next && call->changes)
        pair_tensors(plan, signature, call->changes, next++);
    for (size_t i = 0; next && i < call->tie_count; i++)
        pair_tensors(plan, signature, &call->arguments[call->ties[i].position], next++);
    for (size_t i = 0; i < graph->updates.count; i++) {
        KeptState kept = {.update = graph->updates.items[i]};
        const irjit_value *value = value_of_parameter(plan, signature, kept.update.input);
        kept.slide = value->is_state ? choose_slide(plan, value, kept.update) : NULL;
        if (kept.slide)
            PUSH(plan->shared.arena, plan->kept, kept);
    }
    for (size_t i = 0; i < plan->kept.count; i++) {
        const KeptState *kept = &plan->kept.items[i];
        if (kept->is_result)
            PUSH(graph->arena, graph->updates, kept->update);
        if (kept->slide)
            apply_slide(graph, kept->update.input, kept->update.output, kept->slide);
    }
    if (plan->kept.count)
        eliminate_dead_code(graph);
}
