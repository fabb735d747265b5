/* Decides which values reach memory, and which group computes each of the others.
 *
 * A block is walked backwards, so all the places that want a value are known when its node is
 * reached. The node is inlined into all of them if that repeats no costly work. Otherwise it
 * becomes one more output of the first group that wants it, or else starts a group. Work only ever
 * moves later, to the end of its group, so groups form no cycle and nothing passes a check. */
#include <math.h>

#include "ir/primitive.h"
#include "optimize/fusion/group.h"
#include "optimize/passes.h"
#include "optimize/tiling/contraction.h"

enum {
    MOST_WEIGHT = 600,
    MOST_MEMBERS = 500,
    MOST_INDUCTIONS = 40,
    MOST_ACCESSES = 32,
    MOST_OUTPUTS = 12,
    COSTLY = 1000,
    CHEAP_TO_REPEAT = 12, /* operations and loads, within one group */
    CHEAP_TO_DUPLICATE = 4,
    STORING = 24, /* the operations that writing an element in a kernel of its own is worth */
    CHEAPER_THAN_MEMORY = 96, /* operations, for a large value that comes from small ones */
    PARALLEL_WORK = 1 << 16,
    ENOUGH_ROWS = 4,
};

static double iteration_estimate(const Fuser *fuser, const Group *group, InductionSet set) {
    return size_estimate(fuser->graph, iteration_count(fuser->arena, &group->inductions, set));
}

static bool is_evaluable(const Node *node) {
    if (node->op == PRIM_constant)
        return is_immediate(node);
    return primitive_is(node->op, CLASS_ELEMENTWISE) || primitive_is(node->op, CLASS_SOURCE) ||
           primitive_is(node->op, CLASS_INDEX_MAP) || node->op == PRIM_gather ||
           node->op == PRIM_reduce || node->op == KERNEL_multiply_add ||
           node->op == KERNEL_sparse_product;
}

static bool keeps_source(Symbol op) {
    return op == PRIM_reshape || op == PRIM_permute || op == PRIM_broadcast;
}

static Demand known_cost(const Fuser *fuser, Value *value) {
    if (value_block(value) == fuser->block && value->node)
        return fuser->demands[value->id];
    return (Demand){.loads = 1, .source = value};
}

static int saturate(int cost) {
    return cost < COSTLY ? cost : COSTLY;
}

static bool keeps_elements(const Node *node) {
    return primitive_is(node->op, CLASS_ELEMENTWISE) || node->op == KERNEL_multiply_add ||
           node->op == PRIM_reshape || node->op == PRIM_permute || node->op == PRIM_update_slice;
}

/* Extends the epilogue of the latest contraction among the node's inputs. */
static void extend_epilogue(Fuser *fuser, const Node *node) {
    Demand *demand = &fuser->demands[node->outputs[0]->id];
    for (size_t i = 0; i < node->input_count; i++) {
        Epilogue *epilogue = known_cost(fuser, node->inputs[i]).epilogue;
        if (epilogue && (!demand->epilogue || epilogue->position > demand->epilogue->position))
            demand->epilogue = epilogue;
    }
    Epilogue *epilogue = demand->epilogue;
    if (!epilogue)
        return;
    for (size_t i = 0; i < node->input_count; i++)
        epilogue->open_uses -= known_cost(fuser, node->inputs[i]).epilogue == epilogue;
    demand->ends_epilogue = !epilogue->open_uses;
    epilogue->open_uses += value_use_count(node->outputs[0]);
}

/* One that makes a large value of a small one is as cheap to repeat as its few terms are. */
static void estimate_sparse_product(const Node *node, Demand *demand) {
    const Value *values = node->inputs[SPARSE_VALUES];
    double terms = (double)values->type->sizes[values->type->rank - 1].constant /
                   count_estimate(node->inputs[SPARSE_STARTS]);
    if (count_estimate(node->outputs[0]) > ENOUGH_ROWS * count_estimate(node->inputs[0])) {
        demand->operations = (int)fmin(3 * terms + CHEAP_TO_REPEAT, COSTLY);
        demand->loads = 0;
    }
}

static void estimate_evaluable(Fuser *fuser, const Node *node) {
    Demand *demand = &fuser->demands[node->outputs[0]->id];
    int most = 0;
    int sum = 0;
    int loads = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        if (i && node->inputs[i] == node->inputs[i - 1])
            continue;
        Demand input = known_cost(fuser, node->inputs[i]);
        if (input.ends_epilogue)
            input = (Demand){.loads = 1};
        most = input.operations > most ? input.operations : most;
        sum = saturate(sum + input.operations);
        loads = saturate(loads + input.loads);
    }
    /* Operands often share work, which a plain sum would count again at every step. */
    demand->operations = saturate(node_weight(node) + most + (sum - most) / 4);
    demand->loads = loads;
    if (is_looped_reduction(node))
        demand->operations = COSTLY;
    if (node->op == KERNEL_sparse_product)
        estimate_sparse_product(node, demand);
    if (keeps_source(node->op))
        demand->source = known_cost(fuser, node->inputs[0]).source;
    if (node->op == PRIM_broadcast &&
        count_estimate(node->outputs[0]) > ENOUGH_ROWS * count_estimate(node->inputs[0])) {
        demand->operations = 0;
        demand->loads = 0;
    }
}

/* An epilogue would look each row up again for every panel. */
static bool reads_gathered_rows(const Node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        const Value *input = node->inputs[i];
        while (value_op(input) == PRIM_select || value_op(input) == PRIM_reshape)
            input = input->node->inputs[value_op(input) == PRIM_select];
        if (value_op(input) == PRIM_gather && moves_rows(input->node))
            return true;
    }
    return false;
}

static void estimate_costs(Fuser *fuser, const Node *node) {
    for (size_t i = 0; i < node->output_count; i++) {
        Demand *demand = &fuser->demands[node->outputs[i]->id];
        demand->source = node->outputs[i];
        demand->loads = 1;
    }
    if (is_contraction(node) && node->output_count == 1) {
        Demand *demand = &fuser->demands[node->outputs[0]->id];
        Epilogue epilogue = {fuser->positions[node->id], value_use_count(node->outputs[0])};
        demand->epilogue = COPY_ARRAY(fuser->arena, Epilogue, &epilogue, 1);
    }
    if (is_evaluable(node) && keeps_elements(node) && !reads_gathered_rows(node))
        extend_epilogue(fuser, node);
    if (is_evaluable(node))
        estimate_evaluable(fuser, node);
}

static bool inductions_agree(const InductionVariables *a, const InductionVariables *b) {
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (!size_equal(a->items[i].extent, b->items[i].extent))
            return false;
    return true;
}

static bool can_merge(const Group *early, const Group *late) {
    if (early->kind != GROUP_LOOPS || late->kind != GROUP_LOOPS ||
        early->first_use <= late->position || early->loops != late->loops ||
        early->unrolled != late->unrolled || early->weight + late->weight > MOST_WEIGHT ||
        early->members.count + late->members.count > MOST_MEMBERS ||
        early->outputs.count + late->outputs.count > MOST_OUTPUTS ||
        !inductions_agree(&early->inductions, &late->inductions))
        return false;
    for (size_t i = 0; i < early->levels.count; i++)
        if (!fits_levels(late, early->levels.items[i]))
            return false;
    return true;
}

static void merge_groups(Fuser *fuser, Group *early, Group *late) {
    early->merged = late;
    if (early->inductions.count > late->inductions.count)
        late->inductions = early->inductions;
    for (size_t i = 0; i < early->members.count; i++)
        PUSH(fuser->arena, late->members, early->members.items[i]);
    for (size_t i = 0; i < early->outputs.count; i++)
        PUSH(fuser->arena, late->outputs, early->outputs.items[i]);
    for (size_t i = 0; i < early->buffers.count; i++)
        PUSH(fuser->arena, late->buffers, early->buffers.items[i]);
    for (size_t i = 0; i < early->levels.count; i++)
        PUSH(fuser->arena, late->levels, early->levels.items[i]);
    if (early->first_use < late->first_use)
        late->first_use = early->first_use;
    late->straight |= early->straight;
    late->has_reduction |= early->has_reduction;
    late->weight += early->weight;
}

/* Groups that walk over one value in the same way become one. Equal accesses become one too. */
static void merge_siblings(Fuser *fuser, Value *value) {
    Demand *demand = &fuser->demands[value->id];
    Access *accesses = demand->accesses.items;
    if (demand->accesses.count > MOST_ACCESSES ||
        (value->node && !demand->loads && !demand->operations))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < demand->accesses.count; i++) {
        bool is_duplicate = false;
        for (size_t j = 0; j < kept && !is_duplicate; j++) {
            if (!is_same_element(&accesses[i], &accesses[j]))
                continue;
            Group *a = group_find(accesses[i].group);
            Group *b = group_find(accesses[j].group);
            Group *early = a->position < b->position ? a : b;
            Group *late = early == a ? b : a;
            if (a != b && is_subset(a->loops, access_inductions(accesses[i], value)) &&
                can_merge(early, late))
                merge_groups(fuser, early, late);
            is_duplicate = group_find(a) == group_find(b);
            if (is_duplicate) {
                accesses[j].context |= accesses[i].context;
                accesses[j].covers |= accesses[i].covers;
            }
        }
        if (!is_duplicate)
            accesses[kept++] = accesses[i];
    }
    demand->accesses.count = kept;
}

static bool takes_as_buffer(const Group *group, const Value *value) {
    for (size_t i = 0; i < group->buffers.count; i++)
        if (group->buffers.items[i] == value)
            return true;
    return false;
}

static void settle_accesses(Fuser *fuser, Value *value) {
    Demand *demand = &fuser->demands[value->id];
    merge_siblings(fuser, value);
    size_t kept = 0;
    for (size_t i = 0; i < demand->accesses.count; i++) {
        Access access = demand->accesses.items[i];
        access.group = group_find(access.group);
        if (!takes_as_buffer(access.group, value))
            demand->accesses.items[kept++] = access;
    }
    demand->accesses.count = kept;
}

/* The next update of something that the node reads, which can be in place only if the node has
 * been computed by then. */
static const Group *overwriter_of_inputs(const Fuser *fuser, const Node *node) {
    for (size_t i = 0; i < node->input_count && !keeps_source(node->op); i++) {
        const Value *source = known_cost(fuser, node->inputs[i]).source;
        const Group *overwriter = fuser->demands[source->id].overwriter;
        if (overwriter && overwriter->root->block == fuser->block)
            return overwriter;
    }
    return NULL;
}

static bool spoils_update(const Fuser *fuser, const Node *node, Access access) {
    const Group *update = overwriter_of_inputs(fuser, node);
    if (!update || access.group->position < update->position)
        return false;
    if (access.group != update || node->op != PRIM_slice || update->kind != GROUP_UPDATE)
        return true;
    Index written = index_of_output(fuser->arena, update->root, update->outputs.items[0].index);
    return !size_equal(written.flat, index_of_input(fuser->arena, node, access.index).flat);
}

/* A reduction's rows are all that threads can share, once it is in the group. */
static bool keeps_threads_busy(const Fuser *fuser, const Node *reduce, Access access) {
    const Group *group = access.group;
    InductionSet before = group->loops;
    for (size_t i = 0; i < group->levels.count; i++)
        before &= group->levels.items[i];
    InductionSet after = before & access_inductions(access, reduce->outputs[0]);
    double rows = iteration_estimate(fuser, group, after);
    if (rows >= ENOUGH_ROWS)
        return true;
    if (count_estimate(reduce->inputs[0]) >= PARALLEL_WORK &&
        count_estimate(reduce->outputs[0]) > rows)
        return false;
    return before == after || iteration_estimate(fuser, group, access.context) < PARALLEL_WORK;
}

static bool can_inline(const Fuser *fuser, const Node *node, Access access) {
    const Group *group = access.group;
    int weight = node_weight(node) * access.copies;
    if (spoils_update(fuser, node, access))
        return false;
    if (!weight)
        return group->members.count < (size_t)2 * MOST_MEMBERS || !node->input_count;
    if (group->weight + weight > MOST_WEIGHT || group->members.count >= MOST_MEMBERS)
        return false;
    if (node->op != PRIM_reduce && node->op != KERNEL_sparse_product)
        return true;
    if (group->inductions.count + node->inputs[0]->type->rank > MOST_INDUCTIONS)
        return false;
    return !is_looped_reduction(node) ||
           (group->kind != GROUP_FIXED && is_hoistable(node, access) &&
            keeps_threads_busy(fuser, node, access));
}

static double evaluations(const Fuser *fuser, const Node *node, Access access) {
    InductionSet set = access_inductions(access, node->outputs[0]);
    if (access.repeats)
        return COSTLY * count_estimate(node->outputs[0]);
    return iteration_estimate(fuser, access.group,
                              is_hoistable(node, access) ? set : set | access.context);
}

static bool is_worth_inlining(const Fuser *fuser, const Node *node) {
    const Value *value = node->outputs[0];
    const Demand *demand = &fuser->demands[value->id];
    const Access *accesses = demand->accesses.items;
    if (!node_weight(node))
        return true;
    if (demand->accesses.count > MOST_ACCESSES)
        return false;
    double total = 0;
    bool is_in_one_group = true;
    bool is_gathered = false;
    for (size_t i = 0; i < demand->accesses.count; i++) {
        total += evaluations(fuser, node, accesses[i]);
        is_in_one_group &= accesses[i].group == accesses[0].group;
        is_gathered |= accesses[i].is_gathered;
    }
    double count = count_estimate(value);
    if (total <= 1.25 * count)
        return true;
    /* Reading a stored table costs one load. */
    if (is_gathered && (total / count - 1) * (demand->operations + demand->loads - 1) > STORING)
        return false;
    if (is_in_one_group ? demand->operations + demand->loads <= CHEAP_TO_REPEAT
                        : demand->operations <= CHEAP_TO_DUPLICATE && demand->loads <= 1)
        return true;
    double most = (double)size_range(type_count(fuser->arena, value->type)).max;
    return !demand->loads && demand->operations <= CHEAPER_THAN_MEMORY &&
           total <= ENOUGH_ROWS * count &&
           most * (double)dtype_size(value->type->dtype) > (double)fuser->target->l2_bytes / 4;
}

static bool try_inline(Fuser *fuser, Node *node) {
    const Demand *demand = &fuser->demands[node->outputs[0]->id];
    for (size_t i = 0; i < demand->accesses.count; i++)
        if (!can_inline(fuser, node, demand->accesses.items[i]))
            return false;
    if (!is_worth_inlining(fuser, node))
        return false;
    for (size_t i = 0; i < demand->accesses.count; i++)
        inline_node(fuser, node, demand->accesses.items[i]);
    return true;
}

/* The access of the first group to want the value, if it comes before every other reader and
 * visits each element exactly once. */
static const Access *first_whole_access(const Fuser *fuser, const Value *value) {
    const Demand *demand = &fuser->demands[value->id];
    const Access *first = NULL;
    bool is_alone = false;
    for (size_t i = 0; i < demand->accesses.count; i++) {
        const Access *access = &demand->accesses.items[i];
        if (!first || access->group->position < first->group->position) {
            first = access;
            is_alone = true;
        } else if (access->group == first->group) {
            is_alone = false;
        }
    }
    if (!is_alone || !first->covers ||
        (demand->needs_buffer && demand->first_buffer_use <= first->group->position))
        return NULL;
    Size iterations =
        iteration_count(fuser->arena, &first->group->inductions, access_inductions(*first, value));
    return size_equal(iterations, type_count(fuser->arena, value->type)) ? first : NULL;
}

static bool is_read_elsewhere(const Demand *demand) {
    return demand->needs_buffer || demand->accesses.count > 1;
}

/* A transpose whose axes the group has merged would find each element by division. It is quicker in
 * loops of its own. */
static bool is_scrambled_copy(const Node *node, Index index) {
    enum { MOST_DIVIDED_AXES = 2 };
    int divided = 0;
    for (int axis = 0; node->op == PRIM_permute && axis < node->outputs[0]->type->rank; axis++)
        divided += !size_is_constant(index.axes[axis]) && !size_as_variable(index.axes[axis]);
    return divided > MOST_DIVIDED_AXES;
}

static bool try_extra_output(Fuser *fuser, Node *node) {
    Value *value = node->outputs[0];
    const Access *access = first_whole_access(fuser, value);
    if (!access || !can_inline(fuser, node, *access) || is_scrambled_copy(node, access->index))
        return false;
    Group *group = access->group;
    InductionSet set = access_inductions(*access, value) & ~group->straight;
    InductionSet level = set & group->loops;
    bool is_full = level == group->loops;
    if (group->kind != GROUP_LOOPS || group->outputs.count >= MOST_OUTPUTS ||
        !is_hoistable(node, *access) || !fits_levels(group, level) ||
        (!is_full && iteration_estimate(fuser, group, level) < ENOUGH_ROWS))
        return false;
    /* A reduction that threads cannot share must not hold its producer back. */
    if (set != level && iteration_estimate(fuser, group, level) < ENOUGH_ROWS &&
        count_estimate(value) >= PARALLEL_WORK)
        return false;
    if (!is_full)
        PUSH(fuser->arena, group->levels, level);
    add_group_output(fuser, group, value, access->index);
    inline_node(fuser, node, *access);
    return true;
}

/* Marks what follows from `value` in the group. False if some of that is not one-to-one. */
static bool follow_epilogue(Fuser *fuser, const Map *members, const Value *value, Map *reached) {
    if (map_get(reached, value))
        return true;
    map_put(fuser->arena, reached, value, value);
    for (const Use *use = value->uses; use; use = use->next)
        if (map_get(members, use->user) &&
            !(keeps_elements(use->user) &&
              follow_epilogue(fuser, members, use->user->outputs[0], reached)))
            return false;
    return true;
}

static bool try_epilogue(Fuser *fuser, Node *contraction) {
    Value *value = contraction->outputs[0];
    const Access *access = first_whole_access(fuser, value);
    if (!access || access->group->kind == GROUP_FIXED || access->group->has_reduction)
        return false;
    Group *group = access->group;
    const Group *update = overwriter_of_inputs(fuser, contraction);
    if (update && update->position <= group->position)
        return false;
    Map members = {0};
    Map reached = {0};
    for (size_t i = 0; i < group->members.count; i++)
        map_put(fuser->arena, &members, group->members.items[i], group);
    if (!follow_epilogue(fuser, &members, value, &reached))
        return false;
    for (size_t i = 0; i < group->outputs.count; i++)
        if (!map_get(&reached, group->outputs.items[i].value))
            return false;
    if (is_read_elsewhere(&fuser->demands[value->id]))
        add_group_output(fuser, group, value, access->index);
    inline_contraction(fuser, contraction, group);
    return true;
}

/* A contiguous view needs no kernel, unless its source is overwritten while it is in use. */
static bool try_alias(Fuser *fuser, Node *node) {
    const Demand *demand = &fuser->demands[node->outputs[0]->id];
    const Group *update = overwriter_of_inputs(fuser, node);
    Size offset;
    if (!demand->needs_buffer || !is_contiguous_view(fuser->arena, node, &offset))
        return false;
    size_t last_use = demand->last_buffer_use;
    for (size_t i = 0; i < demand->accesses.count; i++)
        if (demand->accesses.items[i].group->position > last_use)
            last_use = demand->accesses.items[i].group->position;
    if (update && last_use >= update->position)
        return false;
    /* Computing a small part of a value is better than computing it all. */
    if (node->op == PRIM_slice && known_cost(fuser, node->inputs[0]).operations &&
        is_evaluable(node->inputs[0]->node) && !node->inputs[0]->uses->next)
        return false;
    fuser->is_kept[node->id] = true;
    demand_buffer(fuser, node->inputs[0], fuser->positions[node->id]);
    demand_buffer(fuser, node->inputs[0], last_use);
    return true;
}

/* The contraction's result goes to memory anyway, unless a group takes the contraction in. So the
 * work that follows it should go only into such a group, and otherwise into one of its own. */
static bool would_leave_epilogue(const Fuser *fuser, const Node *node) {
    const Value *value = node->outputs[0];
    if (!fuser->demands[value->id].ends_epilogue || !node_weight(node))
        return false;
    const Access *access = first_whole_access(fuser, value);
    return !access || access->group->kind == GROUP_FIXED || access->group->has_reduction;
}

static void place_evaluable(Fuser *fuser, Node *node) {
    Value *value = node->outputs[0];
    Demand *demand = &fuser->demands[value->id];
    for (size_t i = 0; i < demand->viewers.count; i++)
        if (!takes_as_buffer(demand->viewers.items[i], value))
            add_group_member(fuser, demand->viewers.items[i], node);
    bool is_free = !node_weight(node) && !demand->loads && !demand->operations;
    if (would_leave_epilogue(fuser, node)) {
        start_group(fuser, node);
        return;
    }
    bool is_shared_epilogue =
        demand->ends_epilogue && node_weight(node) && demand->accesses.count > 1;
    if ((!demand->needs_buffer || is_free) && !is_shared_epilogue && try_inline(fuser, node)) {
        if (!demand->needs_buffer)
            return;
        demand->accesses.count = 0;
    }
    if (node->op == PRIM_constant)
        fuser->is_kept[node->id] = true;
    else if (!try_alias(fuser, node) && !try_extra_output(fuser, node))
        start_group(fuser, node);
}

typedef struct {
    Fuser *fuser;
    size_t position;
} Reader;

static void demand_operand(void *context, Value *operand) {
    const Reader *reader = context;
    demand_buffer(reader->fuser, operand, reader->position);
}

typedef struct {
    Fuser *fuser;
    Node *branch;
} Branching;

static bool is_updated_by(const Use *use) {
    const Node *end = use->user->op == KERNEL_group ? use->user->blocks[0]->end : NULL;
    for (size_t i = 0; end && i < end->input_count; i++)
        if (is_update(value_op(end->inputs[i])) &&
            end->inputs[i]->node->inputs[0]->index == use->index)
            return true;
    return false;
}

/* To the block around it, an If that updates a value is that value's next update. */
static void note_branch_update(void *context, Value *operand) {
    const Branching *branching = context;
    Fuser *fuser = branching->fuser;
    Node *branch = branching->branch;
    for (const Use *use = operand->uses; use; use = use->next) {
        const Block *block = use->user->block;
        if (!is_updated_by(use) || (!block_contains(branch->blocks[0], block) &&
                                    !block_contains(branch->blocks[1], block)))
            continue;
        Group update = {
            .kind = GROUP_FIXED, .root = branch, .position = fuser->positions[branch->id]};
        fuser->demands[known_cost(fuser, operand).source->id].overwriter =
            COPY_ARRAY(fuser->arena, Group, &update, 1);
        return;
    }
}

static void place_node(Fuser *fuser, Node *node) {
    for (size_t i = 0; i < node->output_count; i++)
        settle_accesses(fuser, node->outputs[i]);
    if (is_evaluable(node)) {
        place_evaluable(fuser, node);
    } else if (is_contraction(node)) {
        if (node->output_count > 1 || !try_epilogue(fuser, node))
            start_group(fuser, node);
    } else if (is_update(node->op) || primitive_is(node->op, CLASS_SEQUENTIAL) ||
               node->op == KERNEL_reduce_chunks) {
        start_group(fuser, node);
    } else {
        fuser->is_kept[node->id] = true;
        node_visit_operands(node, demand_operand, &(Reader){fuser, fuser->positions[node->id]});
        if (node->op == PRIM_If)
            node_visit_operands(node, note_branch_update, &(Branching){fuser, node});
    }
}

static void fuse_block(Fuser fuser, Arena *arena, Map *domains) {
    Block *block = fuser.block;
    size_t position = 0;
    for (Node *node = block->first; node; node = node->next) {
        for (size_t i = 0; i < node->block_count && !is_contraction(node); i++) {
            Fuser inner = fuser;
            inner.block = node->blocks[i];
            fuse_block(inner, arena, domains);
        }
        fuser.positions[node->id] = ++position;
        estimate_costs(&fuser, node);
    }
    for (size_t i = 0; i < block->end->input_count; i++)
        demand_buffer(&fuser, block->end->inputs[i], position + 1);
    for (Node *node = block->last; node; node = node->previous)
        place_node(&fuser, node);
    for (size_t i = 0; i < block->parameter_count; i++)
        merge_siblings(&fuser, block->parameters[i]);
    outline_groups(&fuser, arena, domains);
}

void fuse(Optimizer *optimizer) {
    Graph *graph = optimizer->graph;
    Arena *scratch = optimizer->scratch;
    Fuser fuser = {.arena = scratch,
                   .graph = graph,
                   .target = optimizer->options->target,
                   .block = graph->body,
                   .demands = NEW_ARRAY(scratch, Demand, graph->value_count),
                   .positions = NEW_ARRAY(scratch, size_t, graph->node_count),
                   .is_kept = NEW_ARRAY(scratch, bool, graph->node_count)};
    fuse_block(fuser, optimizer->arena, &optimizer->domains);
}
