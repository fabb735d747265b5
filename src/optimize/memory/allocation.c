#include "optimize/memory/allocation.h"

#include "ir/match.h"
#include "ir/range.h"
#include "optimize/passes.h"
#include "optimize/tiling/procedure_plan.h"

enum {
    SPARE_WORKSPACE_BYTES = 12 << 20,
    WORTH_SWAPPING = 64,             /* bytes */
    LARGEST_PLANNED_BOUND = 1 << 26, /* beyond which the JIT waits to see the real size */
};

typedef struct {
    Arena *arena;
    MemoryPlan *plan;
    Schedule *schedule;
    const Graph *graph;
    const CompileOptions *options;
    size_t *starts;    /* by node id */
    size_t *ends;      /* the same, but after the node's blocks */
    size_t *last_uses; /* by value id */
    size_t *binds;     /* by variable: the position of its latest bind so far */
    AllocationVector allocations;
    Map constants;
} Planner;

Allocation *allocation_root(Allocation *allocation) {
    while (allocation->merged)
        allocation = allocation->merged;
    return allocation;
}

static bool has_control_blocks(const Node *node) {
    return node->op == PRIM_If || node->op == PRIM_Loop;
}

static size_t number_nodes(Planner *planner, const Block *block, size_t position) {
    for (const Node *node = block->first; node; node = node->next) {
        planner->starts[node->id] = ++position;
        for (size_t i = 0; has_control_blocks(node) && i < node->block_count; i++)
            position = number_nodes(planner, node->blocks[i], position);
        planner->ends[node->id] = position += has_control_blocks(node);
    }
    planner->starts[block->end->id] = planner->ends[block->end->id] = ++position;
    return position;
}

static Allocation *allocation_of(const Planner *planner, const Value *value) {
    Allocation *allocation = planner->plan->locations[value->id].allocation;
    return allocation ? allocation_root(allocation) : NULL;
}

static void keep_until(Allocation *allocation, size_t position) {
    allocation->busy = position > allocation->busy ? position : allocation->busy;
    allocation->last = position > allocation->last ? position : allocation->last;
}

static void note_inputs(const Planner *planner, const Node *node, size_t position) {
    for (size_t i = 0; i < node->input_count; i++) {
        Allocation *allocation = allocation_of(planner, node->inputs[i]);
        if (allocation)
            keep_until(allocation, position);
        else
            planner->last_uses[node->inputs[i]->id] = position;
    }
}

static void note_nested_uses(const Planner *planner, const Node *owner, size_t position) {
    for (size_t i = 0; has_control_blocks(owner) && i < owner->block_count; i++) {
        for (const Node *node = owner->blocks[i]->first; node; node = node->next) {
            note_inputs(planner, node, position);
            note_nested_uses(planner, node, position);
        }
        note_inputs(planner, owner->blocks[i]->end, position);
    }
}

/* A use in a nested block counts as one at the end of its owner, until that block is planned. */
static void note_uses(const Planner *planner, const Block *block) {
    for (const Node *node = block->first; node; node = node->next) {
        note_inputs(planner, node, planner->starts[node->id]);
        note_nested_uses(planner, node, planner->ends[node->id]);
    }
    note_inputs(planner, block->end, planner->starts[block->end->id]);
}

static void locate(const Planner *planner, const Value *value, Location location) {
    planner->plan->locations[value->id] = location;
    keep_until(allocation_root(location.allocation), planner->last_uses[value->id]);
}

static Allocation *new_allocation(const Planner *planner, AllocationKind kind, size_t index,
                                  Size bytes) {
    Allocation *allocation = NEW(planner->arena, Allocation);
    *allocation = (Allocation){.kind = kind, .index = index, .bytes = bytes};
    return allocation;
}

static Size bytes_of(const Planner *planner, const Value *value) {
    return tensor_size_in_bytes(planner->arena, value->type);
}

static bool can_be_planned(const Planner *planner, Size bytes, Size *bound) {
    return size_upper_bound(planner->arena, planner->graph, bytes, bound) &&
           (planner->options->ahead_of_time || size_equal(bytes, *bound) ||
            size_estimate(planner->graph, *bound) <= LARGEST_PLANNED_BOUND);
}

typedef struct {
    const size_t *binds;
    size_t latest;
} BindSearch;

static void note_bind(void *context, const Atom *variable) {
    BindSearch *search = context;
    if (search->binds[variable->variable] > search->latest)
        search->latest = search->binds[variable->variable];
}

/* An allocation that starts just before the node. */
static Allocation *create_allocation(Planner *planner, const Node *node, Size bytes) {
    Size bound;
    bool is_planned = can_be_planned(planner, bytes, &bound);
    Allocation *allocation =
        new_allocation(planner, is_planned ? ALLOCATION_WORKSPACE : ALLOCATION_ALLOCATED, 0, bytes);
    allocation->is_writable = true;
    allocation->first = allocation->busy = planner->starts[node->id];
    allocation->last = planner->ends[node->id];
    allocation->node = node;
    BindSearch search = {planner->binds, 0};
    size_visit_variables(bytes, note_bind, &search);
    allocation->sized_at = search.latest;
    PUSH(planner->arena, planner->allocations, allocation);
    return allocation;
}

static void add_copy(const Planner *planner, const Node *node, Location from, Allocation *to) {
    PUSH(planner->arena, planner->plan->actions[node->id].copies,
         (Copy){from, {to, {0}}, to->bytes});
}

static bool fills_allocation(const Planner *planner, const Value *value) {
    return size_is(planner->plan->locations[value->id].offset, 0) &&
           size_equal(allocation_of(planner, value)->bytes, bytes_of(planner, value));
}

/* Whether the value's memory is free to take a new content at this position. */
static bool dies_at(const Planner *planner, const Value *value, size_t position) {
    const Allocation *allocation = allocation_of(planner, value);
    return allocation->is_writable && allocation->busy == position &&
           fills_allocation(planner, value);
}

static void plan_constant(Planner *planner, const Node *node) {
    Tensor *tensor = node_tensor(node, ATTR_value);
    Allocation *allocation = map_get(&planner->constants, tensor);
    if (!allocation) {
        allocation =
            new_allocation(planner, ALLOCATION_CONSTANT, planner->schedule->constants.count,
                           bytes_of(planner, node->outputs[0]));
        map_put(planner->arena, &planner->constants, tensor, allocation);
        PUSH(planner->arena, planner->schedule->constants,
             tensor_give(planner->arena, tensor_contiguous(tensor)));
    }
    locate(planner, node->outputs[0], (Location){allocation, {0}});
}

static bool is_new_content(const Planner *planner, const Allocation *input, const Value *value) {
    for (size_t i = 0; i < planner->graph->updates.count; i++) {
        Update update = planner->graph->updates.items[i];
        const Value *content = planner->graph->body->end->inputs[update.output];
        while (content != value && match_op(content, PRIM_reshape))
            content = content->node->inputs[0];
        if (update.input == input->index && content == value)
            return true;
    }
    return false;
}

/* Whether a loop carries this input of the node, and another of its outputs is the next value.
 * If this output took the buffer, both would have to be copied in every iteration. */
static bool is_meant_for_other(const Node *node, size_t input, size_t output) {
    const Value *carried = node->inputs[input];
    const Block *body = node->block;
    if (carried->node || !body->owner || body->owner->op != PRIM_Loop ||
        carried->index >= body->parameter_count || body->parameters[carried->index] != carried)
        return false;
    const Value *next = body->end->inputs[carried->index];
    return next->node == node && next != node->outputs[output];
}

static bool can_reuse(const Planner *planner, const Node *node, size_t input, size_t output) {
    Allocation *allocation = allocation_of(planner, node->inputs[input]);
    if (!dies_at(planner, node->inputs[input], planner->starts[node->id]) ||
        !size_equal(allocation->bytes, bytes_of(planner, node->outputs[output])))
        return false;
    if (updated_input(node, output) != input && is_meant_for_other(node, input, output))
        return false;
    /* A run that fails should leave no stray values in the caller's tensor. */
    if (allocation->kind == ALLOCATION_INPUT && updated_input(node, output) != input &&
        !is_new_content(planner, allocation, node->outputs[output]))
        return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (i != input && allocation_of(planner, node->inputs[i]) == allocation)
            return false;
    for (size_t i = 0; i < output; i++)
        if (allocation_of(planner, node->outputs[i]) == allocation)
            return false;
    return kernel_can_overwrite(kernel_table_find(&planner->plan->kernel_table, node), input,
                                output);
}

static Allocation *place_output(Planner *planner, const Node *node, size_t output) {
    size_t updated = updated_input(node, output);
    for (size_t i = 0; i < node->input_count; i++)
        if ((updated == SIZE_MAX || updated == i) && can_reuse(planner, node, i, output))
            return allocation_of(planner, node->inputs[i]);
    Allocation *allocation =
        create_allocation(planner, node, bytes_of(planner, node->outputs[output]));
    if (updated != SIZE_MAX)
        add_copy(planner, node, planner->plan->locations[node->inputs[updated]->id], allocation);
    return allocation;
}

static void plan_scratch(Planner *planner, const Node *node, Size bytes) {
    Arena *arena = planner->arena;
    Schedule *schedule = planner->schedule;
    Size bound;
    if (!can_be_planned(planner, bytes, &bound))
        planner->plan->actions[node->id].scratch = create_allocation(planner, node, bytes);
    else if (!provably_at_most(arena, bound, schedule->scratch_bytes))
        schedule->scratch_bytes = size_max(arena, schedule->scratch_bytes, bound);
}

static void plan_group(Planner *planner, const Node *node) {
    for (size_t i = 0; i < node->output_count; i++)
        locate(planner, node->outputs[i], (Location){place_output(planner, node, i), {0}});
    plan_scratch(planner, node,
                 kernel_table_find(&planner->plan->kernel_table, node)->scratch_bytes);
}

static bool is_temporary(const Allocation *allocation) {
    return allocation->kind == ALLOCATION_WORKSPACE || allocation->kind == ALLOCATION_ALLOCATED;
}

/* Lets the value be computed where it is wanted, if that place is free by then. */
static bool try_merge(const Planner *planner, const Value *value, Allocation *place,
                      size_t free_after) {
    Allocation *allocation = allocation_of(planner, value);
    if (!is_temporary(allocation) || allocation->first <= free_after ||
        !fills_allocation(planner, value))
        return false;
    allocation->merged = place;
    keep_until(place, allocation->last);
    return true;
}

/* Brings each value to its place, all at once. A NULL place wants nothing. */
static void move_results(Planner *planner, const Node *end, Value *const *values,
                         Allocation **places, size_t count) {
    Map overwritten = {0};
    Location *sources = NEW_ARRAY(planner->arena, Location, count);
    for (size_t i = 0; i < count; i++) {
        if (!places[i] ||
            (allocation_of(planner, values[i]) == places[i] &&
             fills_allocation(planner, values[i])) ||
            try_merge(planner, values[i], places[i], places[i]->busy))
            continue;
        sources[i] = planner->plan->locations[values[i]->id];
        map_put(planner->arena, &overwritten, places[i], places[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (!sources[i].allocation ||
            !map_get(&overwritten, allocation_root(sources[i].allocation)))
            continue;
        Allocation *aside = create_allocation(planner, end, places[i]->bytes);
        add_copy(planner, end, sources[i], aside);
        sources[i] = (Location){aside, {0}};
    }
    for (size_t i = 0; i < count; i++)
        if (sources[i].allocation)
            add_copy(planner, end, sources[i], places[i]);
}

static void plan_nodes(Planner *planner, const Block *block);

typedef struct {
    Planner *planner;
    size_t position;
    AllocationVector allocations;
} Dying;

static void note_if_dying(void *context, Value *operand) {
    Dying *dying = context;
    Allocation *allocation = allocation_of(dying->planner, operand);
    if (allocation->busy == dying->position)
        PUSH(dying->planner->arena, dying->allocations, allocation);
}

/* A result may stay in a buffer that dies in the If, as one that a branch updates does. */
static Allocation *place_if_result(Planner *planner, const Node *node, size_t index,
                                   Allocation *const *taken) {
    for (size_t i = 0; i < node->block_count; i++) {
        const Value *result = node->blocks[i]->end->inputs[index];
        Allocation *allocation = allocation_of(planner, result);
        bool is_free = allocation->first < planner->starts[node->id] &&
                       dies_at(planner, result, planner->ends[node->id]);
        for (size_t j = 0; j < index; j++)
            is_free &= taken[j] != allocation;
        if (is_free)
            return allocation;
    }
    return create_allocation(planner, node, bytes_of(planner, node->outputs[index]));
}

static void plan_if(Planner *planner, const Node *node) {
    Dying dying = {.planner = planner, .position = planner->ends[node->id]};
    node_visit_operands(node, note_if_dying, &dying);
    for (size_t i = 0; i < node->block_count; i++) {
        for (size_t j = 0; j < dying.allocations.count; j++)
            dying.allocations.items[j]->busy = planner->starts[node->id];
        note_uses(planner, node->blocks[i]);
        plan_nodes(planner, node->blocks[i]);
    }
    for (size_t j = 0; j < dying.allocations.count; j++)
        keep_until(dying.allocations.items[j], dying.position);
    Allocation **places = NEW_ARRAY(planner->arena, Allocation *, node->output_count);
    for (size_t i = 0; i < node->output_count; i++)
        places[i] = place_if_result(planner, node, i, places);
    for (size_t i = 0; i < node->block_count; i++) {
        const Node *end = node->blocks[i]->end;
        move_results(planner, end, end->inputs, places, node->output_count);
    }
    for (size_t i = 0; i < node->output_count; i++) {
        keep_until(places[i], dying.position);
        locate(planner, node->outputs[i], (Location){places[i], {0}});
    }
}

static Allocation *place_carried(Planner *planner, const Node *loop, const Value *first) {
    Allocation *home = allocation_of(planner, first);
    if (!dies_at(planner, first, planner->starts[loop->id])) {
        home = create_allocation(planner, loop, bytes_of(planner, first));
        add_copy(planner, loop, planner->plan->locations[first->id], home);
    }
    keep_until(home, planner->ends[loop->id]);
    return home;
}

static Allocation *create_pointer(const Planner *planner, const Node *loop, Size bytes) {
    Allocation *pointer = new_allocation(planner, ALLOCATION_POINTER, 0, bytes);
    pointer->is_writable = true;
    pointer->first = pointer->busy = planner->starts[loop->id];
    return pointer;
}

/* A tensor that is computed while the old one is still read gets a second buffer. */
static bool try_swap(Planner *planner, const Node *loop, const Value *result, Allocation *current,
                     Allocation *home) {
    if (allocation_of(planner, result)->first > current->busy ||
        size_estimate(planner->graph, current->bytes) < WORTH_SWAPPING)
        return false;
    Allocation *next = create_pointer(planner, loop, current->bytes);
    if (!try_merge(planner, result, next, planner->starts[loop->id]))
        return false;
    current->slot = planner->plan->slot_count++;
    next->slot = planner->plan->slot_count++;
    Swap swap = {current, next, home, create_allocation(planner, loop, current->bytes)};
    PUSH(planner->arena, planner->plan->actions[loop->id].swaps, swap);
    return true;
}

static void plan_loop(Planner *planner, const Node *node) {
    const Block *body = node->blocks[0];
    size_t count = node->output_count;
    Allocation **homes = NEW_ARRAY(planner->arena, Allocation *, count);
    Allocation **places = NEW_ARRAY(planner->arena, Allocation *, count);
    for (size_t i = 0; i < count; i++)
        homes[i] = place_carried(planner, node, node->inputs[i + 2]);
    note_uses(planner, body);
    Allocation *iteration = create_allocation(planner, node, size_constant(sizeof(int64_t)));
    locate(planner, body->parameters[0], (Location){iteration, {0}});
    for (size_t i = 0; i < count; i++) {
        places[i] = create_pointer(planner, node, homes[i]->bytes);
        locate(planner, body->parameters[i + 1], (Location){places[i], {0}});
    }
    plan_nodes(planner, body);
    for (size_t i = 0; i < count; i++)
        if (try_swap(planner, node, body->end->inputs[i + 1], places[i], homes[i]))
            places[i] = NULL;
    move_results(planner, body->end, body->end->inputs + 1, places, count);
    for (size_t i = 0; i < count; i++) {
        if (places[i])
            places[i]->merged = homes[i];
        locate(planner, node->outputs[i], (Location){homes[i], {0}});
    }
}

static void plan_node(Planner *planner, const Node *node) {
    Size offset;
    if (node->op == KERNEL_group) {
        plan_group(planner, node);
    } else if (node->op == PRIM_constant) {
        plan_constant(planner, node);
    } else if (node->op == PRIM_If) {
        plan_if(planner, node);
    } else if (node->op == PRIM_Loop) {
        plan_loop(planner, node);
    } else if (node->op == PRIM_bind) {
        const Atom *variable = size_as_variable(node_size(node, ATTR_value));
        planner->binds[variable->variable] = planner->starts[node->id];
    } else if (is_contiguous_view(planner->arena, node, &offset)) {
        Location location = planner->plan->locations[node->inputs[0]->id];
        offset =
            size_scale(planner->arena, offset, (int64_t)dtype_size(node->inputs[0]->type->dtype));
        location.offset = size_add(planner->arena, location.offset, offset);
        locate(planner, node->outputs[0], location);
    } else if (node->op == KERNEL_empty || primitive_is(node->op, CLASS_CONTROL)) {
        for (size_t i = 0; i < node->output_count; i++)
            locate(planner, node->outputs[i],
                   (Location){create_allocation(planner, node, bytes_of(planner, node->outputs[i])),
                              {0}});
        if (node->op == PRIM_procedure)
            plan_scratch(
                planner, node,
                plan_procedure(planner->arena, node, planner->options->target).scratch_bytes);
    } else {
        fail_at(ERROR_INTERNAL, node->debug, "%s has no kernel", symbol_text(node->op));
    }
}

static void plan_nodes(Planner *planner, const Block *block) {
    for (const Node *node = block->first; node; node = node->next)
        plan_node(planner, node);
}

static bool is_late(const Graph *graph, const Type *type) {
    for (int axis = 0; axis < type->rank; axis++)
        if (size_depends_on_data(graph, type->sizes[axis]))
            return true;
    return false;
}

static void plan_results(Planner *planner, Allocation *const *inputs) {
    const Graph *graph = planner->graph;
    const Node *end = graph->body->end;
    Allocation **places = NEW_ARRAY(planner->arena, Allocation *, end->input_count);
    planner->plan->late_results = NEW_ARRAY(planner->arena, Location, end->input_count);
    for (size_t i = 0; i < graph->updates.count; i++)
        places[graph->updates.items[i].output] = inputs[graph->updates.items[i].input];
    for (size_t i = 0; i < end->input_count; i++) {
        const Value *result = end->inputs[i];
        Location *late = &planner->plan->late_results[i];
        if (places[i])
            continue;
        if (!is_late(graph, result->type)) {
            places[i] = new_allocation(planner, ALLOCATION_OUTPUT, i, bytes_of(planner, result));
        } else if (allocation_of(planner, result)->kind == ALLOCATION_INPUT) {
            places[i] = late->allocation =
                create_allocation(planner, end, bytes_of(planner, result));
        } else {
            *late = planner->plan->locations[result->id];
        }
    }
    move_results(planner, end, end->inputs, places, end->input_count);
}

void plan_memory(Optimizer *optimizer) {
    Arena *arena = optimizer->arena;
    MemoryPlan *plan = optimizer->memory;
    Schedule *schedule = optimizer->schedule;
    const Graph *graph = optimizer->graph;
    const Block *body = graph->body;
    Planner planner = {arena,
                       plan,
                       schedule,
                       graph,
                       optimizer->options,
                       .starts = NEW_ARRAY(arena, size_t, graph->node_count),
                       .ends = NEW_ARRAY(arena, size_t, graph->node_count),
                       .last_uses = NEW_ARRAY(arena, size_t, graph->value_count),
                       .binds = NEW_ARRAY(arena, size_t, graph->variables.count)};
    plan->locations = NEW_ARRAY(arena, Location, graph->value_count);
    plan->actions = NEW_ARRAY(arena, Actions, graph->node_count);
    number_nodes(&planner, body, 0);
    note_uses(&planner, body);
    Allocation **inputs = NEW_ARRAY(arena, Allocation *, body->parameter_count);
    for (size_t i = 0; i < body->parameter_count; i++) {
        inputs[i] =
            new_allocation(&planner, ALLOCATION_INPUT, i, bytes_of(&planner, body->parameters[i]));
        locate(&planner, body->parameters[i], (Location){inputs[i], {0}});
    }
    for (size_t i = 0; i < graph->updates.count; i++)
        inputs[graph->updates.items[i].input]->is_writable = true;
    plan_nodes(&planner, body);
    plan_results(&planner, inputs);

    AllocationVector planned = {0};
    AllocationVector unbounded = {0};
    for (size_t i = 0; i < planner.allocations.count; i++) {
        Allocation *allocation = planner.allocations.items[i];
        if (!allocation->merged && allocation->kind == ALLOCATION_WORKSPACE)
            PUSH(arena, planned, allocation);
        else if (!allocation->merged)
            PUSH(arena, unbounded, allocation);
    }
    schedule->allocation_sites = request_blocks(plan, graph, unbounded);
    schedule->workspace_bytes = pack_workspace(
        plan, graph, planned, optimizer->options->ahead_of_time ? 0 : SPARE_WORKSPACE_BYTES);
}
