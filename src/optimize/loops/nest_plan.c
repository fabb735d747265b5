#include <math.h>

#include "optimize/loops/nest.h"

enum {
    ENOUGH_UNITS = 64, /* for tasks to get even shares */
    SHORT_LOOP = 64,   /* too short to be worth sharing out */
    MOST_SPLITS = 3,
    CYCLE_PARTS = 16,
    SORT_CYCLES = 30,
    SCAN_CYCLES = 4,
};

typedef struct {
    Arena *arena;
    Nest *nest;
    Steps *steps;
    const Block *body;
    Domain domain;
    double cycles;
    CounterSet independent; /* loops whose trips may run in any order */
    CounterSet chunked;     /* those of them whose trips must keep their order within a chunk */
    int chunks[MAX_COUNTERS];
} Planner;

static Step *make_store(Steps *steps, size_t output, Step *value, Size position,
                        CounterSet counters) {
    Step store = {.kind = STEP_STORE,
                  .dtype = value->dtype,
                  .number = output,
                  .position = position,
                  .counters = counters};
    return steps_intern(steps, store, &value, 1);
}

/* Updates to one place must keep their order, so only a loop that moves the place is independent.
 */
static Step *resolve_scatter(Planner *planner, const Node *node, Index index) {
    Steps *steps = planner->steps;
    const Type *type = node->outputs[0]->type;
    Step store = {.kind = STEP_STORE,
                  .dtype = type->dtype,
                  .counters = planner->domain.loops,
                  .op = combine_operator((Combine)node_int(node, ATTR_combine))};
    Size axes[MAX_RANK];
    planner->independent = 0;
    for (int axis = 0; axis < type->rank; axis++) {
        Step *place = steps_resolve(steps, node->inputs[axis + 2], index);
        store.guard = step_both(steps, store.guard, step_within(steps, place, type->sizes[axis]));
        axes[axis] = step_as_index(steps, place, type->sizes[axis]);
        if (place->kind == STEP_SIZE && size_as_variable(place->position))
            planner->independent |= counters_in(place->position);
    }
    store.position = index_at(planner->arena, type_shape(type), axes).flat;
    Step *update = steps_resolve(steps, node->inputs[1], index);
    return steps_intern(steps, store, &update, 1);
}

static Step *resolve_sequential(Planner *planner, const Node *node, Index index) {
    Steps *steps = planner->steps;
    CounterSet along = counters_in(index.axes[node_int(node, ATTR_axis)]);
    Step *value = steps_resolve(steps, node->inputs[0], index);
    if (!along && node->op == PRIM_argsort)
        value = step_constant(steps, DTYPE_I64, 0);
    planner->nest->sequential = along ? node : NULL;
    planner->independent &= ~along;
    return make_store(steps, 0, value, index.flat, 0);
}

/* The running result lies in the output, where each trip but a chunk's first reads it. */
static Step *resolve_chunks(Planner *planner, size_t output, const Node *node, Index index) {
    Steps *steps = planner->steps;
    const Type *type = node->outputs[0]->type;
    int64_t axis = node_int(node, ATTR_axis);
    Size chunk = size_constant(node_int(node, ATTR_size));
    Size *axes = COPY_ARRAY(planner->arena, Size, index.axes, type->rank);
    int counter = counter_of(axes[axis]);
    planner->chunked |= counter_bit(counter);
    planner->chunks[counter] = (int)chunk.constant;
    Step *place = step_size(steps, size_mod(planner->arena, axes[axis], chunk));
    axes[axis] = size_floordiv(planner->arena, axes[axis], chunk);
    Step load = {.kind = STEP_LOAD,
                 .dtype = type->dtype,
                 .number = planner->body->parameter_count + output,
                 .position = index_at(planner->arena, type_shape(type), axes).flat};
    Symbol op = combine_operator((Combine)node_int(node, ATTR_combine));
    Step *choices[] = {step_within(steps, place, size_constant(1)),
                       step_constant(steps, type->dtype, identity_bits(op, type->dtype)),
                       steps_intern(steps, load, NULL, 0)};
    Step *operands[] = {step_operation(steps, PRIM_select, type->dtype, choices, 3),
                        steps_resolve(steps, node->inputs[0], index)};
    return make_store(steps, output, step_operation(steps, op, type->dtype, operands, 2),
                      load.position, 0);
}

static Step *resolve_store(Planner *planner, size_t output, Index index) {
    Steps *steps = planner->steps;
    const Value *value = planner->body->end->inputs[output];
    const Node *node = value->node;
    if (node->op == PRIM_scatter)
        return resolve_scatter(planner, node, index);
    if (primitive_is(node->op, CLASS_SEQUENTIAL))
        return resolve_sequential(planner, node, index);
    if (node->op == KERNEL_reduce_chunks)
        return resolve_chunks(planner, output, node, index);
    if (node->op == PRIM_update_slice)
        return make_store(steps, output, steps_resolve(steps, node->inputs[1], index),
                          index_of_output(planner->arena, node, index).flat,
                          counters_in(index.flat));
    return make_store(steps, output, steps_resolve(steps, value, index), index.flat, 0);
}

static void resolve_copies(Planner *planner, size_t output, Index index) {
    Arena *arena = planner->arena;
    int rank = spanned_value(planner->body->end->inputs[output])->type->rank;
    int counter =
        counter_after(planner->domain.unrolled & counters_in_index(index, rank), NO_COUNTER);
    if (counter == NO_COUNTER) {
        Step *store = resolve_store(planner, output, index);
        PUSH(arena, planner->nest->outputs[output].stores, store);
        PUSH(arena, planner->nest->stores, store);
        return;
    }
    uint32_t variable = FIRST_COUNTER_VARIABLE + counter;
    for (int64_t i = 0; i < planner->steps->counters.items[counter].extent.constant; i++) {
        Size *axes = NEW_ARRAY(arena, Size, rank);
        for (int axis = 0; axis < rank; axis++)
            axes[axis] = size_substitute(arena, index.axes[axis], variable, size_constant(i));
        resolve_copies(
            planner, output,
            (Index){axes, size_substitute(arena, index.flat, variable, size_constant(i))});
    }
}

/* How many of the sets that must come first hold the counter. */
static size_t precedence(const Planner *planner, int counter) {
    size_t count = 0;
    for (size_t i = 0; i < planner->domain.level_count; i++)
        count += (planner->domain.levels[i] & counter_bit(counter)) != 0;
    bool is_last = counter_after(planner->domain.loops, counter) == NO_COUNTER;
    bool is_independent = planner->independent & counter_bit(counter);
    return count + (is_independent && (planner->nest->sequential || !is_last ||
                                       planner->independent == planner->domain.loops));
}

static void order_loops(Planner *planner) {
    Nest *nest = planner->nest;
    for (size_t rank = planner->domain.level_count + 2; rank-- > 0;) {
        int previous = NO_COUNTER;
        FOR_EACH_COUNTER (counter, planner->domain.loops) {
            if (precedence(planner, counter) != rank)
                continue;
            CounterSet pair = counter_bit(previous) | counter_bit(counter);
            bool are_alike =
                is_subset(pair, planner->independent) || !(pair & planner->independent);
            append_loop(planner->steps, &nest->loops, nest->stores, counter,
                        previous != NO_COUNTER && previous == counter - 1 && are_alike);
            previous = counter;
        }
    }
}

static void place_output(Planner *planner, size_t index) {
    Nest *nest = planner->nest;
    NestOutput *output = &nest->outputs[index];
    CounterSet counters =
        counters_in_index(planner->domain.indices[index],
                          spanned_value(planner->body->end->inputs[index])->type->rank) &
        ~planner->domain.unrolled;
    while (output->depth < nest->loops.count &&
           is_subset(nest->loops.items[output->depth].counters, counters))
        counters &= ~nest->loops.items[output->depth++].counters;
    FOR_EACH_COUNTER (counter, counters)
        append_loop(planner->steps, &output->loops, output->stores, counter, true);
}

/* A scatter that combines reads what it has just written, and a masked store cannot pass its value
 * on to that load. */
static bool stalls_scatter(const Planner *planner, Loop loop) {
    enum { FEW_COLUMNS = 8 };
    int64_t extent = loop.extent.constant;
    return planner->body->end->inputs[0]->node->op == PRIM_scatter &&
           planner->nest->stores.items[0]->op && size_is_constant(loop.extent) &&
           extent < FEW_COLUMNS && (extent & (extent - 1));
}

static double choose_lanes(Planner *planner) {
    Nest *nest = planner->nest;
    double least = estimate_cycles(planner->steps, nest->stores, nest->loops, NO_LOOP);
    bool sorts = nest->sequential && nest->sequential->op == PRIM_argsort;
    nest->lane_loop = NO_LOOP;
    for (int i = (int)nest->loops.count - 1; i >= 0 && !sorts; i--) {
        if (!is_subset(nest->loops.items[i].counters, planner->independent & ~planner->chunked) ||
            stalls_scatter(planner, nest->loops.items[i]))
            continue;
        double cycles = estimate_cycles(planner->steps, nest->stores, nest->loops, i);
        if (cycles < least) {
            least = cycles;
            nest->lane_loop = i;
        }
    }
    nest->width =
        nest->lane_loop == NO_LOOP
            ? (Width){1, 1}
            : choose_width(planner->steps, nest->stores, nest->loops.items[nest->lane_loop], false);
    return least;
}

static Planner plan_loops(Arena *arena, const Node *group, Domain domain, const Target *target) {
    Planner planner = {arena,
                       NEW(arena, Nest),
                       steps_create(arena, group->graph, target),
                       group->blocks[0],
                       domain,
                       .independent = domain.loops};
    Nest *nest = planner.nest;
    nest->steps = planner.steps;
    for (size_t i = 0; i < domain.counters.count; i++)
        PUSH(arena, nest->steps->counters, domain.counters.items[i]);
    nest->output_count = group->output_count;
    nest->outputs = NEW_ARRAY(arena, NestOutput, nest->output_count);
    for (size_t i = 0; i < nest->output_count; i++)
        resolve_copies(&planner, i, domain.indices[i]);
    order_loops(&planner);
    for (size_t i = 0; i < nest->output_count; i++)
        place_output(&planner, i);
    planner.cycles = choose_lanes(&planner);
    return planner;
}

/* Short axes that join the loop before them are better off in its vectors than unrolled. */
static Planner plan_either_way(Arena *arena, const Node *group, Domain domain,
                               const Target *target) {
    Planner unrolled = plan_loops(arena, group, domain, target);
    if (!domain.unrolled)
        return unrolled;
    domain.loops |= domain.unrolled;
    domain.unrolled = 0;
    Planner rolled = plan_loops(arena, group, domain, target);
    return rolled.cycles < unrolled.cycles ? rolled : unrolled;
}

/* Looks for the last loop whose counter is divided by a factor of its extent. */
static void find_split(const Planner *planner, Size size, int *counter, Size *inner) {
    for (size_t i = 0; size.terms && i < size.terms->count; i++)
        for (size_t j = 0; j < size.terms->items[i].atom_count; j++) {
            const Atom *atom = size.terms->items[i].atoms[j];
            if (atom->kind != ATOM_FLOORDIV && atom->kind != ATOM_MOD)
                continue;
            find_split(planner, atom->left, counter, inner);
            int found = counter_after(counters_in(atom->left) & planner->domain.loops, *counter);
            if (found == NO_COUNTER || !size_as_variable(atom->left))
                continue;
            Size extent = planner->domain.counters.items[found].extent;
            if (size_is(size_mod(planner->arena, extent, atom->right), 0) &&
                !size_equal(extent, atom->right)) {
                *counter = found;
                *inner = atom->right;
            }
        }
}

/* Of the plans that splitting loops leads to, the cheapest. */
static Planner plan_with_splits(Arena *arena, const Node *group, Domain domain,
                                const Target *target) {
    Planner best = plan_either_way(arena, group, domain, target);
    Planner latest = best;
    const Node *root = best.body->end->inputs[0]->node;
    if (root->op == PRIM_scatter || primitive_is(root->op, CLASS_SEQUENTIAL) || best.chunked)
        return best;
    for (int round = 0; round < MOST_SPLITS; round++) {
        int counter = NO_COUNTER;
        Size inner;
        for (size_t i = 0; i < latest.steps->all.count; i++)
            find_split(&latest, latest.steps->all.items[i]->position, &counter, &inner);
        if (counter == NO_COUNTER)
            break;
        latest = plan_either_way(
            arena, group, split_domain(arena, group, &latest.domain, counter, inner), target);
        if (latest.cycles < best.cycles)
            best = latest;
    }
    return best;
}

static size_t shareable_loops(const Planner *planner) {
    const Nest *nest = planner->nest;
    CounterSet shareable = planner->independent;
    for (size_t i = 0; i < planner->domain.level_count; i++)
        shareable &= planner->domain.levels[i];
    size_t count = 0;
    while (count < nest->loops.count && is_subset(nest->loops.items[count].counters, shareable))
        count++;
    for (size_t i = 0; i < nest->output_count; i++)
        count = nest->outputs[i].depth < count ? nest->outputs[i].depth : count;
    return count;
}

/* A size that is not known may turn out to be 1. Only the last shared loop can have the lanes. */
static void choose_shared_loops(const Planner *planner) {
    Nest *nest = planner->nest;
    double units = 1;
    for (size_t most = shareable_loops(planner);
         nest->shared_loops < most && units < ENOUGH_UNITS;) {
        Size extent = nest->loops.items[nest->shared_loops].extent;
        bool has_lanes = (int)nest->shared_loops == nest->lane_loop;
        if (nest->shared_loops && has_lanes && size_range(extent).max < SHORT_LOOP)
            return;
        nest->shared_chunk = planner->chunks[nest->loops.items[nest->shared_loops++].counter];
        if (nest->shared_chunk)
            return;
        units *= has_lanes ? ENOUGH_UNITS : fmax(1, (double)size_range(extent).min);
    }
}

static Size sort_scratch_bytes(Arena *arena, Size count) {
    return size_scale(arena, size_offset(count, ORDERING_PADDING),
                      ORDERING_ARRAYS * sizeof(int64_t));
}

static void choose_keeps(const Planner *planner) {
    Nest *nest = planner->nest;
    Steps *steps = planner->steps;
    if (nest->sequential) {
        Size extent = nest->loops.items[nest->loops.count - 1].extent;
        if (nest->sequential->op == PRIM_argsort)
            nest->scratch_bytes = sort_scratch_bytes(planner->arena, extent);
        return;
    }
    CounterSet lanes = nest->lane_loop == NO_LOOP ? 0 : nest->loops.items[nest->lane_loop].counters;
    keep_between_passes(steps, &nest->keeps, nest->stores, lanes);
    for (size_t i = nest->loops.count; i-- > 0 && !nest->prefetches.count;)
        if (nest->lane_loop == NO_LOOP || (int)i < nest->lane_loop)
            nest->prefetches = plan_prefetches(steps, nest->stores, nest->loops.items[i]);
    keep_invariants(steps, &nest->keeps, nest->stores, nest->loops, nest->lane_loop);
    nest->scratch_bytes = nest->keeps.bytes;
}

/* Scales the estimate by the trips of the busiest step, so that it follows the sizes of a call. */
static void count_work(const Planner *planner, double cycles) {
    Arena *arena = planner->arena;
    Nest *nest = planner->nest;
    const Steps *steps = planner->steps;
    Size elements = size_constant(1);
    double most = 1;
    CounterSet counters = 0;
    Size trips = elements;
    for (size_t i = 0; i < steps->all.count; i++) {
        const Step *step = steps->all.items[i];
        if (step->counters != counters) {
            counters = step->counters;
            trips = counters_trips(arena, &steps->counters, counters);
        }
        if (step->kind == STEP_OPERATION || step->kind == STEP_REDUCTION)
            nest->operations = size_add(
                arena, nest->operations,
                step->bound ? counters_trips(arena, &steps->counters, counters | step->bound)
                            : trips);
        double estimate = size_estimate(steps->graph, trips);
        if (estimate > most || (estimate == most && size_is_constant(elements))) {
            most = estimate;
            elements = trips;
        }
    }
    double each = cycles / most;
    if (nest->sequential)
        each += nest->sequential->op == PRIM_argsort ? SORT_CYCLES
                                                     : (double)SCAN_CYCLES / nest->width.lanes;
    nest->cycles = size_floordiv(
        arena, size_scale(arena, elements, (int64_t)fmin(ceil(CYCLE_PARTS * each), INT16_MAX)),
        size_constant(CYCLE_PARTS));
}

Nest *plan_nest(Arena *arena, const Node *group, const Domain *domain, const Target *target) {
    Planner planner = plan_with_splits(arena, group, *domain, target);
    if (planner.independent != planner.domain.loops || planner.chunked ||
        !plan_blocks(planner.nest)) {
        choose_shared_loops(&planner);
        choose_keeps(&planner);
    }
    count_work(&planner, planner.cycles);
    return planner.nest;
}

static bool is_stored_position(const NestOutput *output, Size position) {
    for (size_t i = 0; i < output->stores.count; i++)
        if (size_equal(output->stores.items[i]->position, position))
            return true;
    return false;
}

/* Whether the reduction is computed once, by the task that then writes what it read. */
static bool precedes_its_row(const Nest *nest, const Step *reduction) {
    CounterSet outer = 0;
    size_t depth = 0;
    while (depth < nest->loops.count && outer != reduction->counters)
        outer |= nest->loops.items[depth++].counters;
    return outer == reduction->counters && depth >= nest->shared_loops;
}

bool nest_can_overwrite(const Nest *nest, size_t input, size_t index) {
    const NestOutput *output = &nest->outputs[index];
    const Steps *steps = nest->steps;
    bool is_read = false;
    for (size_t i = 0; i < steps->all.count; i++) {
        const Step *step = steps->all.items[i];
        if (step->kind != STEP_LOAD || step->number != input)
            continue;
        is_read = true;
        if (!is_stored_position(output, step->position))
            return false;
    }
    if (!is_read)
        return true;
    for (size_t i = 0; i < steps->reductions.count; i++)
        if (output->stores.count > 1 || !precedes_its_row(nest, steps->reductions.items[i]))
            return false;
    return !nest->sequential && output->depth == nest->loops.count && !output->loops.count;
}
