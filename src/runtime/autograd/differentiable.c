/* A differentiable graph is a forward graph with the backward graphs that have been needed so far.
 * Each backward graph is a variant for one set of results that have a seed and of inputs that want
 * a gradient, so that nothing is computed in vain and no zero meets an infinity. For create_graph,
 * the backward graph is differentiable itself. */
#include "runtime/autograd/gradient.h"

#include <string.h>

#include "evaluator/specialize.h"
#include "ir/passes/passes.h"
#include "runtime/api/module.h"
#include "runtime/caches/subgraph_cache.h"
#include "runtime/program/executable.h"
#include "support/stack.h"
#include "transform/autodiff/differentiate.h"

typedef struct Variant {
    struct Variant *next;
    Arena *arena;
    const bool *key; /* whether it is recorded, then `seeded`, then `wanted` */
    Backward backward;
    Executable *executable;              /* NULL for a trace's */
    DifferentiableGraph *differentiable; /* if it is recorded */
} Variant;

struct DifferentiableGraph {
    irjit_module *module;
    bool is_trace;
    bool has_gradients; /* some result requires one */
    Split split;
    Executable *forward;
    pthread_mutex_t lock; /* over the variants */
    Variant *variants;
};

static void destroy_variants(void *resource) {
    DifferentiableGraph *self = resource;
    for (Variant *variant = self->variants, *next; variant; variant = next) {
        next = variant->next;
        arena_destroy(variant->arena);
    }
    pthread_mutex_destroy(&self->lock);
}

static Executable *prepare(Arena *arena, const DifferentiableGraph *self, const Graph *graph) {
    return self->is_trace ? NULL : executable_create(arena, self->module, graph);
}

static void execute(const DifferentiableGraph *self, const Executable *executable,
                    const Graph *graph, const Run *run) {
    if (executable)
        executable_run(executable, run);
    else if (self->module->engine->options.interpret)
        reference_run(graph, run);
    else
        subgraph_execute(self->module, graph, run);
}

DifferentiableGraph *differentiable_create(Arena *arena, irjit_module *module, const Graph *graph,
                                           bool is_trace, bool captures) {
    DifferentiableGraph *self = NEW(arena, DifferentiableGraph);
    *self = (DifferentiableGraph){.module = module, .is_trace = is_trace};
    for (size_t i = 0; i < graph->body->end->input_count; i++)
        self->has_gradients |= graph->body->end->inputs[i]->requires_grad;
    self->split =
        self->has_gradients
            ? differentiate(arena, library_rules(module->engine->registry), graph, captures)
            : (Split){.original = graph,
                      .variable_count = graph->variables.count,
                      .forward = graph_clone(arena, graph)};
    remove_markers(self->split.forward);
    eliminate_dead_code(self->split.forward);
    self->forward = prepare(arena, self, self->split.forward);
    pthread_mutex_init(&self->lock, NULL);
    arena_defer(arena, destroy_variants, self);
    return self;
}

/* The results of one run of a graph, which are released unless someone takes them. */
typedef struct {
    Tensor **items;
    size_t count;
} Outputs;

static void release_outputs(void *resource) {
    const Outputs *outputs = resource;
    for (size_t i = 0; i < outputs->count; i++)
        tensor_release(outputs->items[i]);
}

static Outputs *create_outputs(Arena *arena, const Graph *graph) {
    Outputs *outputs = NEW(arena, Outputs);
    outputs->count = graph->body->end->input_count;
    outputs->items = NEW_ARRAY(arena, Tensor *, outputs->count);
    arena_defer(arena, release_outputs, outputs);
    return outputs;
}

/* `extras` are the forward graph's results after the original's. The flags of its links are
 * kept after the variables. */
static void save_state(Record *record, const Run *run, Tensor *const *extras) {
    const Split *split = &record->differentiable->split;
    size_t input_count = split->original->body->parameter_count;
    size_t variable_count = split->original->variables.count;
    SavedState *state = record->state = state_create(input_count + split->captures.count,
                                                     variable_count + split->flag_count, run->seed);
    for (size_t i = 0; i < variable_count; i++)
        state->variables[i] = run->variables[i];
    for (size_t i = 0; i < input_count; i++)
        state_save(state, i, run->inputs[i]);
    for (size_t i = 0; i < split->captures.count; i++)
        state_save(state, input_count + i, *extras++);
    for (size_t i = 0; i < split->overwritten.count; i++)
        state_save(state, split->overwritten.items[i], *extras++);
    for (size_t i = 0; i < split->bound.count; i++)
        state->variables[split->bound.items[i]] = *(const int64_t *)(*extras++)->data;
    for (size_t i = 0; i < split->flag_count; i++)
        state->variables[variable_count + i] = *(const bool *)(*extras++)->data;
}

static bool was_linked(const Split *split, const SavedState *state, size_t result,
                       size_t parameter) {
    return split_links(split, state->variables + split->original->variables.count, result,
                       parameter);
}

/* Runs the forward graph, whatever the run's own outputs. The arena holds what this gives. */
static Record *run_forward(Arena *scratch, DifferentiableGraph *self, void *owner, Run run,
                           const TapeEdge *sources, Outputs **results) {
    const Block *body = self->split.original->body;
    *results = create_outputs(scratch, self->split.forward);
    run.outputs = (*results)->items;
    run.may_alias = false;
    const int64_t *given = run.variables;
    run.variables = NEW_ARRAY(scratch, int64_t, self->split.forward->variables.count);
    for (size_t i = 0; i < self->split.variable_count; i++)
        run.variables[i] = given[i];
    execute(self, self->forward, self->split.forward, &run);
    if (!self->has_gradients)
        return NULL;
    Record *record = record_create(RECORD_CALL, body->parameter_count);
    arena_defer(scratch, record_release, record);
    record->output_count = body->end->input_count;
    record->differentiable = self;
    record->owner = shared_retain(owner);
    record->module = shared_retain(self->module);
    for (size_t i = 0; i < body->parameter_count; i++)
        if (body->parameters[i]->requires_grad)
            record_set_source(record, i, sources[i]);
    save_state(record, &run, run.outputs + record->output_count);
    return record;
}

static TapeEdge result_edge(Record *record, size_t index) {
    bool is_tracked =
        record && record->differentiable->split.original->body->end->inputs[index]->requires_grad &&
        was_linked(&record->differentiable->split, record->state, index, ANY_PARAMETER);
    return (TapeEdge){is_tracked ? record : NULL, index};
}

/* A leaf stays one: it can be written only where gradients are off. */
static void replace_history(irjit_value *value, TapeEdge edge) {
    if (value->history.record && value->history.record->kind == RECORD_LEAF) {
        record_release(edge.record);
        return;
    }
    value_drop_history(value);
    value->history = edge;
}

void differentiable_run(DifferentiableGraph *self, void *owner, const Run *run,
                        irjit_value *const *inputs, Record **records) {
    const Graph *graph = self->split.original;
    Guard guard;
    Arena *scratch = arena_create_guarded(&guard);
    TapeEdge *sources = NEW_ARRAY(scratch, TapeEdge, graph->body->parameter_count);
    for (size_t i = 0; i < graph->body->parameter_count; i++)
        sources[i] = edge_of(inputs[i]);
    for (size_t i = 0; i < graph->updates.count; i++)
        tape_note_write(inputs[graph->updates.items[i].input]);
    Outputs *outputs = NULL;
    Record *record = run_forward(scratch, self, owner, *run, sources, &outputs);
    for (size_t i = 0; i < graph->body->end->input_count; i++) {
        records[i] = edge_retain(result_edge(record, i)).record;
        run->outputs[i] = outputs->items[i];
        outputs->items[i] = NULL;
    }
    for (size_t i = 0; i < graph->updates.count; i++) {
        Update update = graph->updates.items[i];
        replace_history(inputs[update.input], (TapeEdge){records[update.output], update.output});
        records[update.output] = NULL;
    }
    guard_release(&guard);
}

typedef struct {
    DifferentiableGraph *self;
    const bool *key;
    size_t key_count;
} Addition;

static void add_variant(void *context) {
    const Addition *addition = context;
    DifferentiableGraph *self = addition->self;
    const bool *key = addition->key;
    Guard guard;
    Arena *arena = arena_create_guarded(&guard);
    Variant *variant = NEW(arena, Variant);
    *variant =
        (Variant){self->variants, arena, .key = COPY_ARRAY(arena, bool, key, addition->key_count)};
    GradientRequest request = {key + 1, key + 1 + self->split.original->body->end->input_count};
    if (key[0]) {
        variant->backward = backward_from_inputs(arena, &self->split, request);
        variant->differentiable = differentiable_create(
            arena, self->module, variant->backward.graph, self->is_trace, true);
    } else {
        variant->backward = backward_from_captures(arena, &self->split, request);
        variant->executable = prepare(arena, self, variant->backward.graph);
    }
    guard_dismiss(&guard);
    self->variants = variant;
}

static const Variant *find_variant(Arena *scratch, const Record *record, const BackwardStep *step) {
    DifferentiableGraph *self = record->differentiable;
    size_t count = 1 + record->output_count + record->source_count;
    bool *key = NEW_ARRAY(scratch, bool, count);
    key[0] = step->records;
    for (size_t i = 0; i < record->output_count; i++)
        key[1 + i] = step->seeds[i].tensor != NULL;
    for (size_t i = 0; i < record->source_count; i++)
        key[1 + record->output_count + i] = step->wanted[i];
    Guard lock;
    mutex_lock_guarded(&lock, &self->lock);
    Variant *variant = self->variants;
    while (variant && memcmp(variant->key, key, count) != 0)
        variant = variant->next;
    if (!variant) {
        with_ample_stack(add_variant, &(Addition){self, key, count});
        variant = self->variants;
    }
    guard_release(&lock);
    return variant;
}

static void require_unchanged(const Record *record, const Backward *backward) {
    const Block *body = record->differentiable->split.original->body;
    for (size_t i = 0; i < backward->operands.count; i++) {
        size_t operand = backward->operands.items[i];
        if (operand >= body->parameter_count)
            break;
        const SavedTensor *saved = &record->state->saved[operand];
        if (saved->tensor->buffer->version == saved->version)
            continue;
        const char *name = body->parameters[operand]->name;
        fail_in_file(ERROR_INVALID, record->module->path,
                     "the gradient needs %s%s%s as it was in the call, but a later call has "
                     "written that tensor",
                     name ? "'" : "an argument", name ? name : "", name ? "'" : "");
    }
}

/* The record's own state, or a copy. The arena holds it. */
static SavedState *acquire_state(Arena *scratch, Record *record, const Backward *backward,
                                 bool retains) {
    Guard lock;
    mutex_lock_guarded(&lock, &record->lock);
    if (!record->state)
        fail_in_file(ERROR_INVALID, record->module->path,
                     "an earlier backward pass has used up what this call saved; set retain_graph "
                     "in every pass but the last");
    require_unchanged(record, backward);
    SavedState *state = retains ? state_copy(record->state) : record->state;
    if (!retains)
        record->state = NULL;
    guard_release(&lock);
    arena_defer(scratch, state_destroy, state);
    return state;
}

void differentiable_step_back(Arena *scratch, Record *record, const BackwardStep *step) {
    const Variant *variant = find_variant(scratch, record, step);
    const Backward *backward = &variant->backward;
    const Split *split = &record->differentiable->split;
    const SavedState *state = acquire_state(scratch, record, backward, step->retains);
    Tensor **inputs = NEW_ARRAY(scratch, Tensor *, backward->operands.count);
    TapeEdge *sources = NEW_ARRAY(scratch, TapeEdge, backward->operands.count);
    for (size_t i = 0; i < backward->operands.count; i++) {
        size_t operand = backward->operands.items[i];
        const TapeGradient *seed =
            operand < state->count ? NULL : &step->seeds[operand - state->count];
        inputs[i] = seed ? seed->tensor : state->saved[operand].tensor;
        if (seed || operand < record->source_count)
            sources[i] = seed ? seed->edge : record->sources[operand];
    }
    Run run = {.inputs = inputs,
               .variables = NEW_ARRAY(scratch, int64_t, backward->graph->variables.count),
               .seed = state->seed,
               .cancel = step->cancel};
    for (size_t i = 0; i < split->original->variables.count; i++)
        run.variables[i] = state->variables[i];

    Outputs *outputs = NULL;
    Record *recorded = NULL;
    if (variant->differentiable) {
        recorded =
            run_forward(scratch, variant->differentiable, record->owner, run, sources, &outputs);
    } else {
        outputs = create_outputs(scratch, backward->graph);
        run.outputs = outputs->items;
        execute(record->differentiable, variant->executable, backward->graph, &run);
    }
    for (size_t i = 0; i < backward->targets.count; i++) {
        size_t target = backward->targets.items[i];
        bool is_reached = false;
        for (size_t j = 0; j < record->output_count && !is_reached; j++)
            is_reached = step->seeds[j].tensor && was_linked(split, state, j, target);
        if (is_reached)
            step->gradients[target] =
                gradient_share((TapeGradient){outputs->items[i], result_edge(recorded, i)});
    }
}
