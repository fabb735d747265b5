/* A backward pass over the tape. It lists the records behind the outputs, keeps those that lead to
 * something wanted, and visits them from the deepest down, by when each has all of its seeds.
 * Gradients are delivered only at the end, so a pass that fails changes no leaf. */
#include <stdlib.h>
#include <string.h>

#include "ir/reference/rows.h"
#include "runtime/api/module.h"
#include "runtime/autograd/gradient.h"

typedef struct {
    Record *record;
    size_t arrival;
    TapeGradient *gradients; /* for each output */
    bool *is_target;         /* for each output: the caller gets its gradient */
    bool has_work;           /* one of its sources leads to a target */
} Visit;

typedef struct {
    irjit_value *const *outputs;
    irjit_value *const *seeds;
    size_t output_count;
    irjit_value *const *inputs;
    size_t input_count;
    const irjit_backward_options *given_options;
    irjit_value **gradients;
    bool accumulates;

    irjit_backward_options options;
    Arena *arena;
    Map visits_by_record;
    VECTOR(Visit *) visits;
} Pass;

typedef struct {
    TapeGradient *items;
    size_t count;
} Gradients;

static void release_gradients(void *resource) {
    const Gradients *gradients = resource;
    for (size_t i = 0; i < gradients->count; i++)
        gradient_release(&gradients->items[i]);
}

/* Zeros, whose later contents the arena releases. */
static TapeGradient *create_gradients(Arena *arena, size_t count) {
    Gradients *gradients = NEW(arena, Gradients);
    *gradients = (Gradients){NEW_ARRAY(arena, TapeGradient, count), count};
    arena_defer(arena, release_gradients, gradients);
    return gradients->items;
}

static Visit *visit_of(const Pass *pass, TapeEdge edge) {
    return edge.record ? map_get(&pass->visits_by_record, edge.record) : NULL;
}

static void discover(Pass *pass, TapeEdge edge) {
    if (!edge.record || visit_of(pass, edge))
        return;
    size_t count = edge.record->output_count;
    Visit *visit = NEW(pass->arena, Visit);
    *visit = (Visit){edge.record, pass->visits.count, create_gradients(pass->arena, count),
                     NEW_ARRAY(pass->arena, bool, count), false};
    visit->is_target[0] = pass->accumulates && edge.record->kind == RECORD_LEAF;
    map_put(pass->arena, &pass->visits_by_record, edge.record, visit);
    PUSH(pass->arena, pass->visits, visit);
}

static int compare_depths(const void *first, const void *second) {
    const Visit *a = *(Visit *const *)first;
    const Visit *b = *(Visit *const *)second;
    if (a->record->depth != b->record->depth)
        return a->record->depth < b->record->depth ? -1 : 1;
    return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

static bool is_wanted(const Pass *pass, TapeEdge edge) {
    const Visit *visit = visit_of(pass, edge);
    return visit && (visit->has_work || visit->is_target[edge.output]);
}

static void plan_visits(Pass *pass) {
    for (size_t i = 0; i < pass->output_count; i++)
        discover(pass, edge_of(pass->outputs[i]));
    for (size_t i = 0; i < pass->visits.count; i++) {
        const Record *record = pass->visits.items[i]->record;
        for (size_t j = 0; j < record->source_count; j++)
            discover(pass, record->sources[j]);
    }
    for (size_t i = 0; i < pass->input_count; i++) {
        TapeEdge edge = edge_of(pass->inputs[i]);
        Visit *visit = visit_of(pass, edge);
        if (visit)
            visit->is_target[edge.output] = true;
    }
    if (pass->visits.count)
        qsort((void *)pass->visits.items, pass->visits.count, sizeof(Visit *), compare_depths);
    for (size_t i = 0; i < pass->visits.count; i++) {
        Visit *visit = pass->visits.items[i];
        for (size_t j = 0; j < visit->record->source_count; j++)
            visit->has_work |= is_wanted(pass, visit->record->sources[j]);
    }
}

static void check_arguments(const Pass *pass) {
    for (size_t i = 0; i < pass->output_count; i++) {
        const Tensor *output =
            value_require_tensor(pass->outputs ? pass->outputs[i] : NULL, "outputs[i]");
        if (!edge_of(pass->outputs[i]).record)
            fail(ERROR_INVALID,
                 "output %zu does not require a gradient: no argument of its call did, the call "
                 "had no_grad set, or it does not depend on them",
                 i);
        bool is_seeded = pass->seeds && pass->seeds[i];
        if (!is_seeded && dtype_is_complex(output->dtype))
            fail(ERROR_INVALID,
                 "output %zu is complex, so it needs a seed; or make it real, as with abs()", i);
        if (!is_seeded)
            continue;
        const Tensor *seed = value_require_tensor(pass->seeds[i], "seeds[i]");
        if (seed->dtype != output->dtype || seed->rank != output->rank ||
            memcmp(seed->sizes, output->sizes, seed->rank * sizeof(int64_t)) != 0)
            fail(ERROR_INVALID, "seed %zu is %s, but its output is %s", i,
                 type_string(pass->arena, type_of_tensor(pass->arena, seed)),
                 type_string(pass->arena, type_of_tensor(pass->arena, output)));
    }
    for (size_t i = 0; i < pass->input_count; i++) {
        value_require_tensor(pass->inputs ? pass->inputs[i] : NULL, "inputs[i]");
        require_pointer((const void *)pass->gradients, "gradients");
        if (!edge_of(pass->inputs[i]).record)
            fail(ERROR_INVALID, "input %zu does not require a gradient", i);
    }
}

static void send(const Pass *pass, TapeEdge edge, TapeGradient *gradient) {
    if (is_wanted(pass, edge))
        gradient_add(&visit_of(pass, edge)->gradients[edge.output], gradient);
}

static void send_seeds(const Pass *pass) {
    TapeGradient *gradients = create_gradients(pass->arena, pass->output_count);
    for (size_t i = 0; i < pass->output_count; i++) {
        const Tensor *output = pass->outputs[i]->tensor;
        if (pass->seeds && pass->seeds[i]) {
            gradients[i] = gradient_of(pass->seeds[i], pass->options.create_graph);
        } else {
            uint64_t one = 0;
            element_from_real(output->dtype, &one, 1);
            gradients[i].tensor = tensor_create(output->dtype, output->rank, output->sizes);
            fill_elements(gradients[i].tensor, &one);
        }
        send(pass, edge_of(pass->outputs[i]), &gradients[i]);
    }
}

static void step_back(const Pass *pass, const Visit *visit) {
    Record *record = visit->record;
    Guard guards[2];
    Arena *scratch = arena_create_guarded(&guards[0]);
    TapeGradient *gradients = create_gradients(scratch, record->source_count);
    bool *wanted = NEW_ARRAY(scratch, bool, record->source_count);
    for (size_t i = 0; i < record->source_count; i++) {
        wanted[i] = is_wanted(pass, record->sources[i]);
        if (record->kind == RECORD_SUM)
            gradients[i] = gradient_share(visit->gradients[0]);
    }
    if (record->kind == RECORD_CALL) {
        BackwardStep step = {visit->gradients,
                             wanted,
                             gradients,
                             pass->options.retain_graph || pass->options.create_graph,
                             pass->options.create_graph,
                             (const atomic_int *)pass->options.cancel};
        differentiable_step_back(arena_create_guarded(&guards[1]), record, &step);
        guard_release(&guards[1]);
    }
    for (size_t i = 0; i < record->output_count; i++)
        if (!visit->is_target[i])
            gradient_release(&visit->gradients[i]);
    for (size_t i = 0; i < record->source_count; i++)
        send(pass, record->sources[i], &gradients[i]);
    guard_release(&guards[0]);
}

static bool has_seed(const Visit *visit) {
    for (size_t i = 0; i < visit->record->output_count; i++)
        if (visit->gradients[i].tensor)
            return true;
    return false;
}

static void accumulate(const Pass *pass, Record *leaf, TapeGradient *gradient) {
    TapeGradient *earlier = create_gradients(pass->arena, 1);
    Guard lock;
    mutex_lock_guarded(&lock, &leaf->lock);
    if (!leaf->is_abandoned) {
        if (leaf->gradient)
            *earlier = gradient_of(leaf->gradient, pass->options.create_graph);
        gradient_add(gradient, earlier);
        irjit_value *sum = gradient_to_value(gradient, leaf->is_complex);
        irjit_value_destroy(leaf->gradient);
        leaf->gradient = sum;
    }
    guard_release(&lock);
}

static void deliver(const Pass *pass) {
    for (size_t i = 0; pass->accumulates && i < pass->visits.count; i++) {
        const Visit *visit = pass->visits.items[i];
        if (visit->is_target[0] && visit->gradients[0].tensor)
            accumulate(pass, visit->record, &visit->gradients[0]);
    }
    irjit_value **values = NEW_ARRAY(pass->arena, irjit_value *, pass->input_count);
    for (size_t i = 0; i < pass->input_count; i++) {
        TapeEdge edge = edge_of(pass->inputs[i]);
        const Visit *visit = visit_of(pass, edge);
        bool is_complex = dtype_is_complex(pass->inputs[i]->tensor->dtype);
        if (visit && visit->gradients[edge.output].tensor)
            values[i] = value_give(pass->arena,
                                   gradient_to_value(&visit->gradients[edge.output], is_complex));
    }
    for (size_t i = 0; i < pass->input_count; i++)
        pass->gradients[i] = irjit_value_share(values[i]);
}

static void run_pass(void *context) {
    Pass *pass = context;
    for (size_t i = 0; pass->gradients && i < pass->input_count; i++)
        pass->gradients[i] = NULL;
    options_read(&pass->options, sizeof pass->options, pass->given_options);
    Guard guard;
    pass->arena = arena_create_guarded(&guard);
    check_arguments(pass);
    plan_visits(pass);
    send_seeds(pass);
    for (size_t i = pass->visits.count; i-- > 0;) {
        if (pass->options.cancel && *(const atomic_int *)pass->options.cancel)
            fail(ERROR_CANCELLED, "the backward pass was cancelled");
        if (pass->visits.items[i]->has_work && has_seed(pass->visits.items[i]))
            step_back(pass, pass->visits.items[i]);
    }
    deliver(pass);
    guard_release(&guard);
}

/* The engine of the latest call behind the first output supplies the allocator. */
static irjit_error *enter_pass(Pass *pass) {
    const Record *record =
        pass->outputs && pass->output_count ? edge_of(*pass->outputs).record : NULL;
    while (record && record->kind == RECORD_SUM)
        record = record->sources[record->sources[0].record ? 0 : 1].record;
    return engine_enter(record && record->module ? record->module->engine : NULL, run_pass, pass);
}

irjit_error *irjit_gradients(irjit_value *const *outputs, irjit_value *const *seeds,
                             size_t output_count, irjit_value *const *inputs, size_t input_count,
                             const irjit_backward_options *options, irjit_value **gradients) {
    return enter_pass(&(Pass){.outputs = outputs,
                              .seeds = seeds,
                              .output_count = output_count,
                              .inputs = inputs,
                              .input_count = input_count,
                              .given_options = options,
                              .gradients = gradients});
}

irjit_error *irjit_backward(irjit_value *const *outputs, irjit_value *const *seeds,
                            size_t output_count, const irjit_backward_options *options) {
    return enter_pass(&(Pass){.outputs = outputs,
                              .seeds = seeds,
                              .output_count = output_count,
                              .given_options = options,
                              .accumulates = true});
}
