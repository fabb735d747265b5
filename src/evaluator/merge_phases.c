/* Makes one graph of an object's phases. Each placeholder of a phase's form, and each length, gets
 * a buffer in the state: a parameter that is updated in place. A tensor that has a length lies at
 * the start of a buffer of full capacity. */
#include "evaluator/phase.h"

#include "ir/passes/passes.h"
#include "ir/range.h"

typedef struct {
    const Datum *form; /* NULL for a length */
    const Length *length;
    int axis; /* that has the length */
    Value *parameter;
    AotState *state;
} Holder;

typedef VECTOR(Holder) HolderVector;

typedef struct {
    Arena *arena;
    Phases *phases;
    ModelBuilder *builder;
    Graph *graph;
    HolderVector holders[MOST_PHASES]; /* of its placeholders in order, and of its lengths */
    Value *number;                     /* of the phase to run, if there are several */
    bool *is_updated;                  /* for each parameter */
    const char *problem;
} Merger;

static Holder add_holder(Merger *merger, const char *name, const Type *type, Tensor *first) {
    Arena *arena = merger->arena;
    AotState *state = NEW(arena, AotState);
    *state = (AotState){.type = type, .first = first};
    Value *parameter = block_add_parameter(merger->graph->body, type_as_real(arena, type));
    PUSH(arena, merger->builder->model.inputs,
         (AotInput){name, INPUT_STATE, parameter->index, dtype_is_complex(type->dtype), state});
    return (Holder){.parameter = parameter, .state = state};
}

static Holder add_counter(Merger *merger, int64_t first) {
    Datum number = {.kind = DATUM_INT, .integer = size_constant(first)};
    Tensor *tensor = hold_number(merger->arena, number).tensor;
    const Type *type = type_of_tensor(merger->arena, tensor);
    return add_holder(merger, NULL, type, tensor);
}

static const Holder *holder_of_length(const HolderVector *holders, const Length *length) {
    for (size_t i = 0; i < holders->count; i++)
        if (!holders->items[i].form && holders->items[i].length == length)
            return &holders->items[i];
    return NULL;
}

static void hold_form(Merger *merger, size_t number, const Datum *form, const char *name) {
    Arena *arena = merger->arena;
    const Phase *phase = &merger->phases->items[number];
    HolderVector *holders = &merger->holders[number];
    for (size_t i = 0; i < form->count; i++)
        hold_form(merger, number, &form->items[i], name ? item_path(arena, name, form, i) : NULL);
    if (!form->type && !size_is_constant(form->integer))
        PUSH(arena, merger->builder->model.kept_sizes, form->integer);
    if (!form->type)
        return;
    Size *sizes = COPY_ARRAY(arena, Size, form->type->sizes, form->type->rank);
    const Length *length = NULL;
    int along = 0;
    for (int axis = 0; axis < form->type->rank; axis++) {
        const Length *found = find_length(phase, sizes[axis]);
        if (found && length)
            merger->problem = "a tensor changes its size along two axes";
        if (!found)
            continue;
        length = found;
        along = axis;
        sizes[axis] = length->capacity;
    }
    if (length && !holder_of_length(holders, length)) {
        Holder counter = add_counter(merger, number ? 0 : length->first.constant);
        counter.length = length;
        PUSH(arena, *holders, counter);
        PUSH(arena, merger->builder->model.kept_sizes, length->capacity);
    }
    const Type *stored = type_tensor(arena, form->type->dtype, form->type->rank, sizes);
    Holder holder = add_holder(merger, name, stored, number || length ? NULL : form->tensor);
    holder.form = form;
    holder.length = length;
    holder.axis = holder.state->axis = along;
    holder.state->length = length ? holder_of_length(holders, length)->state : NULL;
    PUSH(arena, *holders, holder);
}

static void require_room(Builder *builder, Size length, Size capacity) {
    Size fits = size_le(builder_arena(builder), length, capacity);
    if (!size_is(fits, 1))
        build_check(builder, build_cast(builder, build_size(builder, fits), DTYPE_BOOL),
                    "the state has outgrown its capacity", NULL, 0);
}

/* Pairs each placeholder of a form, in order, with the value that a phase leaves for it. */
static void list_next_values(Arena *arena, const Phase *phase, const Datum *form, const Datum *next,
                             ValueVector *values) {
    for (size_t i = 0; i < form->count; i++)
        list_next_values(arena, phase, &form->items[i], &next->items[i], values);
    if (form->type)
        PUSH(arena, *values, phase->next_values.items[next->slot]);
}

/* Lets the phase's graph take the whole buffer. Returns its new content, if that could be had by
 * appending to it; or else NULL. `next` is NULL if the phase leaves this buffer behind. */
static Value *take_buffer(Graph *graph, const Holder *holder, size_t parameter, Value *next) {
    Block *body = graph->body;
    size_t result = body->end->input_count;
    block_add_result(body, next ? next : body->parameters[parameter]);
    Slide slide;
    Size length = next ? next->type->sizes[holder->axis] : size_constant(0);
    const Atom *own = size_as_variable(holder->length->variable);
    graph->variables.items[own->variable].is_parameter = true;
    bool appends = next && find_slide(graph, parameter, result, &slide) &&
                   slide.axis == holder->axis && size_is(slide.dropped, 0);
    graph->variables.items[own->variable].is_parameter = false;
    slide = (Slide){.axis = holder->axis, .extent = holder->length->capacity};
    for (int axis = 0; axis < MAX_RANK; axis++)
        slide.axes[axis] = axis;
    if (appends)
        require_room(&(Builder){.block = body, .before = body->first}, length, slide.extent);
    else
        node_set_input(body->end, result, body->parameters[parameter]);
    apply_slide(graph, parameter, result, &slide);
    Value *content = body->end->inputs[result];
    node_remove_input(body->end, result);
    return appends ? content : NULL;
}

/* What a phase leaves: its outputs, and then the content of each parameter. */
static Value **clone_phase(Merger *merger, size_t number, Block *block) {
    Arena *arena = merger->arena;
    Phase *phase = &merger->phases->items[number];
    size_t successor = number + 1 < merger->phases->count ? number + 1 : number;
    Graph *graph = phase->graph;
    graph->variables = merger->graph->variables;
    Node *end = graph->body->end;
    /* As results, the next values follow when their nodes are replaced. */
    ValueVector next = {0};
    list_next_values(arena, phase, &merger->phases->items[successor].form, &phase->next_form,
                     &next);
    size_t first_next = end->input_count;
    for (size_t i = 0; i < next.count; i++)
        block_add_result(graph->body, next.items[i]);

    Map values = {0};
    Builder builder = {.block = block};
    for (size_t i = 0; i < phase->first_parameter; i++)
        map_put(arena, &values, graph->body->parameters[i], merger->graph->body->parameters[i]);
    for (size_t i = 0, taken = 0; i < merger->holders[number].count; i++) {
        const Holder *holder = &merger->holders[number].items[i];
        if (!holder->form) {
            Value *length = build_binary(&builder, PRIM_min, holder->parameter,
                                         build_size(&builder, holder->length->capacity));
            build_bind(&builder, length, holder->length->variable);
            continue;
        }
        size_t parameter = phase->first_parameter + taken;
        size_t result = first_next + taken++;
        map_put(arena, &values, graph->body->parameters[parameter], holder->parameter);
        Value *appended = holder->length
                              ? take_buffer(graph, holder, parameter,
                                            successor == number ? end->inputs[result] : NULL)
                              : NULL;
        if (appended)
            node_set_input(end, result, appended);
    }
    for (const Node *node = graph->body->first; node; node = node->next)
        node_clone(node, block, NULL, arena, &values);

    size_t count = merger->graph->body->parameter_count;
    Value **left = NEW_ARRAY(arena, Value *, phase->output_count + count);
    Value **contents = left + phase->output_count;
    for (size_t i = 0; i < phase->output_count; i++)
        left[i] = map_get(&values, end->inputs[i]);
    for (size_t i = 0; i < count; i++)
        contents[i] = merger->graph->body->parameters[i];
    for (size_t i = 0; i < graph->updates.count; i++)
        contents[graph->updates.items[i].input] =
            map_get(&values, end->inputs[graph->updates.items[i].output]);
    const HolderVector *holders = &merger->holders[successor];
    for (size_t i = 0, taken = 0; i < holders->count; i++) {
        const Holder *holder = &holders->items[i];
        if (!holder->form)
            continue;
        Value *value = map_get(&values, end->inputs[first_next + taken]);
        Size length = holder->length ? next.items[taken]->type->sizes[holder->axis] : (Size){0};
        taken++;
        if (holder->length)
            contents[holder_of_length(holders, holder->length)->parameter->index] =
                build_size(&builder, length);
        if (holder->length && !type_equal(value->type, holder->parameter->type)) {
            require_room(&builder, length, holder->length->capacity);
            value =
                build_update_slice(&builder, holder->parameter, value, (Size[MAX_RANK]){0}, NULL);
        }
        contents[holder->parameter->index] = value;
    }
    if (merger->number)
        contents[merger->number->index] = build_integer(&builder, DTYPE_I64, (int64_t)successor);
    for (size_t i = 0; i < count; i++)
        merger->is_updated[i] |= contents[i] != merger->graph->body->parameters[i];
    return left;
}

static Value *add_branch_result(Node *branch, Value *const *sides) {
    for (size_t i = 0; i < 2; i++)
        block_add_result(branch->blocks[i], sides[i]);
    Value *result = node_add_output(branch, sides[0]->type);
    result->requires_grad = sides[0]->requires_grad || sides[1]->requires_grad;
    return result;
}

/* Outputs whose sizes differ leave the branch padded to a bound. */
static Value *join_output(Merger *merger, Node *branch, Value **sides) {
    Arena *arena = merger->arena;
    const Type *type = sides[0]->type;
    if (type->dtype != sides[1]->type->dtype || type->rank != sides[1]->type->rank) {
        merger->problem = "an output has another dtype or rank in later calls";
        return sides[0];
    }
    Builder after = {.block = branch->block, .tracks_gradients = true};
    Size *sizes = COPY_ARRAY(arena, Size, type->sizes, type->rank);
    Size padding[2][MAX_RANK] = {0};
    for (int axis = 0; axis < type->rank; axis++) {
        Size both[] = {sizes[axis], sides[1]->type->sizes[axis]};
        Size bounds[2];
        if (size_equal(both[0], both[1]) && !size_depends_on_data(merger->graph, both[0]))
            continue;
        if (!size_upper_bound(arena, merger->graph, both[0], &bounds[0]) ||
            !size_upper_bound(arena, merger->graph, both[1], &bounds[1])) {
            merger->problem = "an output's size has no bound";
            return sides[0];
        }
        Size room = size_max(arena, bounds[0], bounds[1]);
        Value *lengths[2];
        for (size_t i = 0; i < 2; i++) {
            lengths[i] = build_size(&(Builder){.block = branch->blocks[i]}, both[i]);
            padding[i][axis] = size_sub(arena, room, both[i]);
        }
        sizes[axis] = size_counter(arena, merger->graph->variables.count, size_offset(room, 1));
        PUSH(merger->graph->arena, merger->graph->variables, (Variable){.size = sizes[axis]});
        build_bind(&after, add_branch_result(branch, lengths), sizes[axis]);
    }
    Size origin[MAX_RANK] = {0};
    for (size_t i = 0; i < 2; i++) {
        Builder inside = {.block = branch->blocks[i], .tracks_gradients = true};
        sides[i] =
            build_pad(&inside, sides[i], build_real(&inside, type->dtype, 0), origin, padding[i]);
    }
    return build_slice(&after, add_branch_result(branch, sides), origin, NULL, sizes);
}

static Value **clone_phases_from(Merger *merger, size_t number, Block *block) {
    if (number + 1 == merger->phases->count)
        return clone_phase(merger, number, block);
    Builder builder = {.block = block};
    Value *is_due = build_binary(&builder, PRIM_eq, merger->number,
                                 build_integer(&builder, DTYPE_I64, (int64_t)number));
    Node *branch = build_node(&builder, PRIM_If, &is_due, 1);
    Value **left = clone_phase(merger, number, node_add_block(branch));
    Value **later = clone_phases_from(merger, number + 1, node_add_block(branch));
    size_t output_count = merger->phases->items[number].output_count;
    for (size_t i = 0; i < output_count + merger->graph->body->parameter_count; i++) {
        Value *sides[] = {left[i], later[i]};
        if (sides[0] != sides[1])
            left[i] = i < output_count ? join_output(merger, branch, sides)
                                       : add_branch_result(branch, sides);
    }
    return left;
}

/* Widening leaves sizes behind that no input or state has any more. */
static void drop_unused_sizes(const AotModel *model) {
    Graph *graph = model->graph;
    for (uint32_t variable = 0; variable < graph->variables.count; variable++) {
        bool is_used = false;
        for (size_t i = 0; graph->variables.items[variable].is_parameter && i < model->inputs.count;
             i++) {
            const AotInput *input = &model->inputs.items[i];
            const Type *type =
                input->kind == INPUT_VARIABLE ? NULL : graph->body->parameters[input->index]->type;
            is_used |= !type && input->index == variable;
            for (int axis = 0; type && axis < type->rank; axis++)
                is_used |= size_mentions(type->sizes[axis], variable);
        }
        graph->variables.items[variable].is_parameter &= is_used;
    }
}

const char *phases_merge(Phases *phases, ModelBuilder *builder) {
    Arena *arena = phases->arena;
    const Phase *last = &phases->items[phases->count - 1];
    Merger merger = {arena, phases, builder, graph_create_like(arena, phases->latest),
                     .problem = NULL};
    Block *body = merger.graph->body;
    for (size_t i = 0; i < last->first_parameter; i++) {
        const Value *model = last->graph->body->parameters[i];
        Value *parameter = block_add_parameter(body, model->type);
        parameter->name = model->name;
        parameter->requires_grad = model->requires_grad;
    }
    for (size_t number = 0; number < phases->count; number++) {
        const Phase *phase = &phases->items[number];
        for (size_t i = 0; i < phase->form.count; i++)
            hold_form(&merger, number, &phase->form.items[i],
                      phase == last ? phases->names[i] : NULL);
        if (phase->output_count != last->output_count)
            merger.problem = "later calls have another number of outputs";
    }
    if (merger.problem)
        return merger.problem;
    merger.number = phases->count > 1 ? add_counter(&merger, 0).parameter : NULL;
    merger.is_updated = NEW_ARRAY(arena, bool, body->parameter_count);
    Value **left = clone_phases_from(&merger, 0, body);
    if (merger.problem)
        return merger.problem;
    for (size_t i = 0; i < last->output_count; i++)
        block_add_result(body, left[i]);
    for (size_t i = 0; i < body->parameter_count; i++) {
        if (!merger.is_updated[i])
            continue;
        PUSH(merger.graph->arena, merger.graph->updates, (Update){i, body->end->input_count});
        block_add_result(body, left[last->output_count + i]);
    }
    eliminate_dead_code(merger.graph);
    builder->model.graph = merger.graph;
    drop_unused_sizes(&builder->model);
    return NULL;
}
