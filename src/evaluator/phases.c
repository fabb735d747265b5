#include "evaluator/phase.h"

#include <string.h>

#include "ir/match.h"
#include "ir/passes/passes.h"
#include "ir/range.h"

enum { LARGEST_FIXED_CAPACITY = 1 << 24 };

Phases *phases_create(Arena *arena, const Datum *first, const char *const *names) {
    Phases *phases = NEW(arena, Phases);
    *phases = (Phases){arena, names, .items[0].form = *first, .count = 1};
    return phases;
}

static Datum make_arguments(ModelBuilder *builder, const Phase *phase, const Datum *form) {
    Datum copy = *form;
    copy.items = NEW_ARRAY(builder->arena, Datum, form->count);
    for (size_t i = 0; i < form->count; i++)
        copy.items[i] = make_arguments(builder, phase, &form->items[i]);
    if (!form->type)
        return copy;
    copy.tensor = NULL;
    copy.slot = builder->parameter_count++;
    copy.keeps_shape = true;
    for (int axis = 0; axis < form->type->rank; axis++)
        copy.keeps_shape &=
            !size_is(form->type->sizes[axis], 0) && !find_length(phase, form->type->sizes[axis]);
    return copy;
}

Datum *phases_bind(Phases *phases, ModelBuilder *builder) {
    Graph *graph = builder->model.graph;
    for (size_t i = graph->variables.count; phases->latest && i < phases->latest->variables.count;
         i++)
        PUSH(graph->arena, graph->variables, phases->latest->variables.items[i]);
    Phase *phase = &phases->items[phases->count - 1];
    phase->first_parameter = builder->parameter_count;
    return make_arguments(builder, phase, &phase->form).items;
}

Length *find_length(const Phase *phase, Size size) {
    for (size_t i = 0; i < phase->lengths.count; i++)
        if (size_equal(phase->lengths.items[i].variable, size))
            return &phase->lengths.items[i];
    return NULL;
}

static bool has_size(const Datum *form, Size size) {
    for (int axis = 0; form->type && axis < form->type->rank; axis++)
        if (size_equal(form->type->sizes[axis], size))
            return true;
    for (size_t i = 0; i < form->count; i++)
        if (has_size(&form->items[i], size))
            return true;
    return false;
}

/* A result in the form of an argument. A number that is a size of the state stays that size. */
static Datum read_next(Arena *arena, Phase *phase, const Datum *whole, const Datum *result) {
    Datum form = *result;
    form.requires_grad = false;
    form.items = NEW_ARRAY(arena, Datum, result->count);
    for (size_t i = 0; i < result->count; i++)
        form.items[i] = read_next(arena, phase, whole, &result->items[i]);
    if (result->kind <= DATUM_NONE || result->kind == DATUM_STRING || result->kind >= DATUM_LIST)
        return form;
    Value *value = result_value(phase->graph, result);
    form.slot = phase->next_values.count;
    PUSH(arena, phase->next_values, value);
    if (result->is_complex)
        form.type = type_of_pairs(arena, form.type);
    form.is_complex = false;
    if (result->kind != DATUM_INT || !match_op(value, PRIM_size_value))
        return form;
    Size size = node_size(value->node, ATTR_value);
    if (has_size(whole, size) && !find_length(phase, size) &&
        !size_depends_on_data(phase->graph, size))
        return (Datum){.kind = DATUM_INT, .integer = size, .slot = form.slot};
    return form;
}

static bool have_same_text(const char *a, const char *b) {
    return a && b ? !strcmp(a, b) : a == b;
}

static bool is_sequence(const Datum *form) {
    return form->kind == DATUM_LIST || (form->kind == DATUM_TUPLE && !form->fields);
}

/* Whether the two differ in no more than numbers and sizes. Content has no place to grow in. */
static bool are_alike(const Datum *form, const Datum *next, bool is_key) {
    if ((form->kind != next->kind && !(is_sequence(form) && is_sequence(next))) ||
        form->count != next->count || !have_same_text(form->string, next->string) ||
        (is_key && !size_equal(form->integer, next->integer)))
        return false;
    if (form->kind == DATUM_TENSOR)
        return form->tensor && tensor_count(form->tensor)
                   ? type_equal(form->type, next->type)
                   : form->type->dtype == next->type->dtype && form->type->rank == next->type->rank;
    for (size_t i = 0; i < form->count; i++)
        if (!are_alike(&form->items[i], &next->items[i], form->kind == DATUM_DICT && i % 2 == 0))
            return false;
    return true;
}

/* One size of the form, what it becomes in a call, and what the form is to have in its place. */
typedef struct {
    Size old;
    Size next;
    Size widened;
} SizeChange;

typedef struct {
    Phases *phases;
    Phase *phase;
    const ModelBuilder *builder;
    VECTOR(SizeChange) changes;
    bool has_widened;
} Widening;

static Size add_length(Widening *widening, Size first, Size next) {
    Phases *phases = widening->phases;
    Graph *graph = widening->phase->graph;
    int64_t most = size_range(next).max > first.constant ? size_range(next).max : first.constant;
    bool is_bounded = !size_is_constant(next) && most <= LARGEST_FIXED_CAPACITY;
    if (!is_bounded && size_is_constant(phases->capacity))
        phases->capacity =
            graph_add_variable(graph, "capacity", (Range){0, MAX_TENSOR_BYTES}, true);
    Length length = {.capacity = is_bounded ? size_constant(most) : phases->capacity,
                     .first = first};
    length.variable =
        size_counter(phases->arena, graph->variables.count, size_offset(length.capacity, 1));
    PUSH(graph->arena, graph->variables, (Variable){.size = length.variable, .is_parameter = true});
    PUSH(phases->arena, widening->phase->lengths, length);
    widening->has_widened = true;
    return length.variable;
}

static bool is_size_of_input(const Widening *widening, Size size) {
    const Block *body = widening->phase->graph->body;
    for (size_t i = 0; i < widening->phase->first_parameter; i++)
        if (has_size(&(Datum){.type = body->parameters[i]->type}, size))
            return true;
    return false;
}

static Size widen_size(Widening *widening, Size old, Size next) {
    const Length *length = find_length(widening->phase, old);
    if (!length && size_equal(old, next) && !size_depends_on_data(widening->phase->graph, old))
        return old;
    bool is_claimed = false;
    for (size_t i = 0; i < widening->changes.count; i++) {
        SizeChange change = widening->changes.items[i];
        if (size_equal(change.old, old) && size_equal(change.next, next))
            return change.widened;
        is_claimed |= size_equal(change.widened, old);
    }
    bool is_open = widening->phases->count == 1 && !length && !size_is_constant(old);
    Size widened = old;
    if (is_open && size_as_variable(next) && is_size_of_input(widening, next)) {
        /* The model has left two sizes unnamed that are the same. */
        widened = next;
        widening->has_widened = true;
    } else if (!length) {
        widened = add_length(widening, is_open ? size_constant(0) : old, next);
    } else if (is_claimed || (!size_is_constant(length->capacity) && !size_is_constant(next) &&
                              size_range(next).max <= LARGEST_FIXED_CAPACITY)) {
        widened = add_length(widening, length->first, next);
    }
    PUSH(widening->phases->arena, widening->changes, (SizeChange){old, next, widened});
    return widened;
}

static void widen(Widening *widening, Datum *form, const Datum *next) {
    Arena *arena = widening->phases->arena;
    for (size_t i = 0; i < form->count; i++)
        widen(widening, &form->items[i], &next->items[i]);
    if (form->kind != next->kind) { /* a host's tuple is as good as a list */
        form->kind = next->kind;
        widening->has_widened = true;
    } else if (form->kind == DATUM_TENSOR) {
        Size sizes[MAX_RANK];
        for (int axis = 0; axis < form->type->rank; axis++)
            sizes[axis] = widen_size(widening, form->type->sizes[axis], next->type->sizes[axis]);
        form->type = type_tensor(arena, form->type->dtype, form->type->rank, sizes);
    } else if (form->kind >= DATUM_BOOL && form->kind <= DATUM_FLOAT && !form->type &&
               (next->type || !size_equal(form->integer, next->integer) ||
                hash_bytes(&form->real, sizeof form->real) !=
                    hash_bytes(&next->real, sizeof next->real))) {
        form->tensor = hold_number(arena, *form).tensor;
        form->type = type_of_tensor(arena, form->tensor);
        widening->has_widened = true;
    }
}

static Datum copy_form(Arena *arena, const Datum *form) {
    Datum copy = *form;
    copy.items = NEW_ARRAY(arena, Datum, form->count);
    for (size_t i = 0; i < form->count; i++)
        copy.items[i] = copy_form(arena, &form->items[i]);
    return copy;
}

/* A size that only the phase before can know is a length from the start. */
static void start_lengths(Widening *widening, const Phase *before, Datum *form) {
    for (size_t i = 0; i < form->count; i++)
        start_lengths(widening, before, &form->items[i]);
    if (form->kind != DATUM_TENSOR)
        return;
    Size sizes[MAX_RANK];
    for (int axis = 0; axis < form->type->rank; axis++) {
        Size size = form->type->sizes[axis];
        sizes[axis] =
            size_depends_on_data(before->graph, size) ? widen_size(widening, size, size) : size;
    }
    form->type = type_tensor(widening->phases->arena, form->type->dtype, form->type->rank, sizes);
}

PhaseProgress phases_add(Phases *phases, ModelBuilder *builder, Candidate *candidate) {
    Phase *phase = &phases->items[phases->count - 1];
    Graph *graph = phase->graph = candidate->specialization.graph;
    phases->latest = graph;
    const Datum *pair = candidate->specialization.result.items;
    phase->next_values = (ValueVector){0};
    phase->next_form = read_next(phases->arena, phase, &pair[1], &pair[1]);
    candidate->specialization.result = pair[0];
    /* The next values replace whatever the call has written into the old ones. */
    size_t kept = 0;
    for (size_t i = 0; i < graph->updates.count; i++)
        if (graph->updates.items[i].input < phase->first_parameter)
            graph->updates.items[kept++] = graph->updates.items[i];
    graph->updates.count = kept;
    model_set_outputs(builder, candidate);
    phase->output_count = builder->model.outputs.count;

    Widening widening = {phases, phase, builder, .has_widened = false};
    bool is_last = are_alike(&phase->form, &phase->next_form, false);
    if (is_last)
        widen(&widening, &phase->form, &phase->next_form);
    if (widening.has_widened)
        return PHASES_GO_ON;
    for (size_t i = 0; i < phase->lengths.count; i++)
        graph->variables.items[size_as_variable(phase->lengths.items[i].variable)->variable]
            .is_parameter = false;
    if (is_last)
        return PHASES_DONE;
    if (phases->count == MOST_PHASES)
        return PHASES_ENDLESS;
    widening.phase = &phases->items[phases->count++];
    *widening.phase = (Phase){.form = copy_form(phases->arena, &phase->next_form), .graph = graph};
    start_lengths(&widening, phase, &widening.phase->form);
    return PHASES_GO_ON;
}

void slide_model_state(Arena *arena, AotModel *model) {
    Graph *graph = model->graph;
    bool has_slid = false;
    for (size_t i = 0; i < model->inputs.count; i++) {
        AotInput *input = &model->inputs.items[i];
        if (input->kind != INPUT_STATE || input->state->length || input->is_complex)
            continue;
        for (size_t j = 0; j < graph->updates.count; j++) {
            Update update = graph->updates.items[j];
            Slide slide;
            if (update.input != input->index ||
                !find_slide(graph, update.input, update.output, &slide) ||
                !order_slide(graph, update.input, &slide))
                continue;
            apply_slide(graph, update.input, update.output, &slide);
            input->state->slide = COPY_ARRAY(arena, Slide, &slide, 1);
            has_slid = true;
        }
    }
    if (has_slid)
        eliminate_dead_code(graph);
}
