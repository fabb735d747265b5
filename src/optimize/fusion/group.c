/* Growing a group: taking a node in, and working out where it reads its inputs. */
#include "optimize/fusion/group.h"

#include "ir/match.h"
#include "optimize/tiling/contraction.h"

enum { RECENT_ACCESSES = 16, REDUCTION_WEIGHT = 24, MOST_COPIES = 1 << 10 };

Group *group_find(Group *group) {
    while (group->merged) {
        if (group->merged->merged)
            group->merged = group->merged->merged;
        group = group->merged;
    }
    return group;
}

bool is_looped_reduction(const Node *node) {
    return node->op == KERNEL_sparse_product ||
           (node->op == PRIM_reduce && !reduction_is_unrolled(node));
}

int node_weight(const Node *node) {
    if (node->op == PRIM_reduce || node->op == KERNEL_sparse_product)
        return is_looped_reduction(node) ? REDUCTION_WEIGHT : 3;
    if (node->op == PRIM_gather)
        return gather_cost(node);
    if (is_view_operator(node->op) || primitive_is(node->op, CLASS_SOURCE))
        return 0;
    return operation_cost(node->op, node->outputs[0]->type->dtype);
}

void demand_buffer(Fuser *fuser, Value *value, size_t position) {
    if (value_block(value) != fuser->block)
        return;
    Demand *demand = &fuser->demands[value->id];
    if (!demand->needs_buffer || position < demand->first_buffer_use)
        demand->first_buffer_use = position;
    if (position > demand->last_buffer_use)
        demand->last_buffer_use = position;
    demand->needs_buffer = true;
}

static void demand_group_buffer(Fuser *fuser, Group *group, Value *value) {
    PUSH(fuser->arena, group->buffers, value);
    demand_buffer(fuser, value, group->position);
}

bool is_same_element(const Access *a, const Access *b) {
    return a->hidden == b->hidden && a->repeats == b->repeats &&
           size_equal(a->index.flat, b->index.flat);
}

static void demand_access(Fuser *fuser, Value *value, Access access) {
    if (value_block(value) != fuser->block)
        return;
    Demand *demand = &fuser->demands[value->id];
    size_t count = demand->accesses.count;
    for (size_t age = 1; age <= count && age <= RECENT_ACCESSES; age++) {
        Access *other = &demand->accesses.items[count - age];
        if (group_find(other->group) != access.group || !is_same_element(other, &access))
            continue;
        other->context |= access.context;
        other->covers |= access.covers;
        return;
    }
    PUSH(fuser->arena, demand->accesses, access);
}

void add_group_member(Fuser *fuser, Group *group, Node *node) {
    if (!group->members.count || group->members.items[group->members.count - 1] != node)
        PUSH(fuser->arena, group->members, node);
}

void add_group_output(Fuser *fuser, Group *group, Value *value, Index index) {
    const Demand *demand = &fuser->demands[value->id];
    PUSH(fuser->arena, group->outputs, (GroupOutput){value, index});
    if (demand->needs_buffer && demand->first_buffer_use < group->first_use)
        group->first_use = demand->first_buffer_use;
    for (size_t i = 0; i < demand->accesses.count; i++) {
        const Group *reader = group_find(demand->accesses.items[i].group);
        if (reader != group && reader->position < group->first_use)
            group->first_use = reader->position;
    }
}

InductionSet access_inductions(Access access, const Value *value) {
    return inductions_in_index(access.index, value->type->rank) | access.hidden;
}

bool fits_levels(const Group *group, InductionSet set) {
    for (size_t i = 0; i < group->levels.count; i++)
        if (!is_subset(set, group->levels.items[i]) && !is_subset(group->levels.items[i], set))
            return false;
    return true;
}

static bool has_level(const Group *group, InductionSet set) {
    for (size_t i = 0; i < group->levels.count; i++)
        if (group->levels.items[i] == set)
            return true;
    return false;
}

bool is_hoistable(const Node *node, Access access) {
    const Group *group = access.group;
    InductionSet set = access_inductions(access, node->outputs[0]) & ~group->straight;
    if (access.repeats)
        return false;
    if (is_subset(access.context, set) || !set)
        return true;
    if (group->kind == GROUP_FIXED || !is_subset(set, group->loops) || !fits_levels(group, set))
        return false;
    /* Only a reduction is worth taking loops out of their natural order. */
    InductionSet rest = group->loops & ~set;
    bool is_leading = !rest || set < (rest & -rest);
    return is_leading || has_level(group, set) || is_looped_reduction(node);
}

static void enter_reduction(Fuser *fuser, Access *access, InductionSet bound) {
    Group *group = access->group;
    group->has_reduction = true;
    if (is_subset(access->context, group->loops) && !has_level(group, access->context))
        PUSH(fuser->arena, group->levels, access->context);
    access->context |= bound;
}

static void inline_reduction(Fuser *fuser, Node *node, Access access) {
    Group *group = access.group;
    InductionSet bound;
    access.index = inductions_reduce(fuser->arena, &group->inductions, node, access.index,
                                     access.hidden, NO_INDUCTION, &bound);
    if (is_looped_reduction(node)) {
        enter_reduction(fuser, &access, bound);
    } else {
        group->straight |= bound & ~group->loops;
        if (access.copies < MOST_COPIES)
            access.copies *= (int)iteration_count(fuser->arena, &group->inductions, bound).constant;
        access.covers = false;
    }
    demand_access(fuser, node->inputs[0], access);
}

/* A position that comes from data. */
static Size unknown_position(const Fuser *fuser, const Node *node) {
    return size_variable(fuser->arena, FIRST_COMPUTED_VARIABLE + node->id, NULL,
                         (Range){0, INT64_MAX});
}

static void inline_sparse_product(Fuser *fuser, Node *node, Access access) {
    Arena *arena = fuser->arena;
    const Type *type = node->inputs[SPARSE_OPERAND]->type;
    int along = type->rank - 2;
    for (size_t i = SPARSE_VALUES; i < SPARSE_INPUTS; i++)
        demand_group_buffer(fuser, access.group, node->inputs[i]);
    access.covers = false;
    Access total = access;
    total.index = index_at(arena, type_shape(node->inputs[SPARSE_TOTAL]->type), access.index.axes);
    demand_access(fuser, node->inputs[SPARSE_TOTAL], total);

    InductionSet taken = access_inductions(access, node->outputs[0]);
    InductionSet bound = induction_bit(pick_induction(
        arena, &access.group->inductions, node_size(node, ATTR_count), taken, NO_INDUCTION));
    enter_reduction(fuser, &access, bound);
    Size *axes = COPY_ARRAY(arena, Size, access.index.axes, type->rank);
    access.hidden |= inductions_in(axes[along]) | bound;
    axes[along] = unknown_position(fuser, node);
    access.index = index_at(arena, type_shape(type), axes);
    access.is_gathered = true;
    demand_access(fuser, node->inputs[SPARSE_OPERAND], access);
}

static void inline_gather(Fuser *fuser, Node *node, Access access) {
    for (size_t i = 1; i < node->input_count; i++)
        demand_access(fuser, node->inputs[i], access);
    Size unknown = unknown_position(fuser, node);
    Size axes[MAX_RANK];
    for (size_t axis = 0; axis < MAX_RANK; axis++)
        axes[axis] = unknown;
    access.hidden = access_inductions(access, node->outputs[0]);
    access.index = index_at(fuser->arena, type_shape(node->inputs[0]->type), axes);
    access.covers = false;
    access.is_gathered = true;
    demand_access(fuser, node->inputs[0], access);
}

static void inline_concat(Fuser *fuser, Node *node, Access access) {
    int64_t axis = node_int(node, ATTR_axis);
    Size start = size_constant(0);
    for (size_t i = 0; i < node->input_count; i++) {
        Access part = access;
        part.index = index_of_part(fuser->arena, node, i, start, access.index);
        part.hidden |= inductions_in(access.index.axes[axis]) & ~access.group->straight;
        part.covers = false;
        demand_access(fuser, node->inputs[i], part);
        start = size_add(fuser->arena, start, node->inputs[i]->type->sizes[axis]);
    }
}

static void inline_index_map(Fuser *fuser, Node *node, Access access) {
    if (node->op == PRIM_pad) {
        Access fill = {.group = access.group, .context = access.context, .copies = 1};
        demand_access(fuser, node->inputs[1], fill);
        access.hidden = access_inductions(access, node->outputs[0]);
    }
    access.covers &=
        node->op == PRIM_reshape || node->op == PRIM_permute || node->op == PRIM_broadcast;
    access.index = index_of_input(fuser->arena, node, access.index);
    demand_access(fuser, node->inputs[0], access);
}

void inline_node(Fuser *fuser, Node *node, Access access) {
    Group *group = access.group;
    add_group_member(fuser, group, node);
    group->weight += node_weight(node) * access.copies;
    if (node_weight(node) && is_hoistable(node, access))
        access.context &= access_inductions(access, node->outputs[0]);
    if (node->op == PRIM_reduce) {
        inline_reduction(fuser, node, access);
    } else if (node->op == KERNEL_sparse_product) {
        inline_sparse_product(fuser, node, access);
    } else if (node->op == PRIM_gather) {
        inline_gather(fuser, node, access);
    } else if (node->op == PRIM_concat) {
        inline_concat(fuser, node, access);
    } else if (primitive_is(node->op, CLASS_INDEX_MAP)) {
        inline_index_map(fuser, node, access);
    } else {
        for (size_t i = 0; i < node->input_count; i++)
            demand_access(fuser, node->inputs[i], access);
    }
}

static void demand_view(Fuser *fuser, Group *group, Value *operand) {
    Value *base = view_of(fuser->arena, operand).base;
    for (Value *value = operand; value != base; value = value->node->inputs[0])
        if (value_block(value) != fuser->block) {
            /* The rest of the chain lies in an outer block, and cannot come along. */
            base = operand;
            break;
        }
    for (Value *value = operand; value != base; value = value->node->inputs[0])
        PUSH(fuser->arena, fuser->demands[value->id].viewers, group);
    demand_group_buffer(fuser, group, base);
}

void inline_contraction(Fuser *fuser, Node *contraction, Group *group) {
    static const Size origin[MAX_RANK];
    group->kind = GROUP_FIXED;
    add_group_member(fuser, group, contraction);
    for (size_t i = 0; i < contraction->input_count; i++) {
        Value *operand = contraction->inputs[i];
        Access anywhere = {.group = group, .index.axes = origin, .repeats = true, .copies = 1};
        if (contraction_reads_strided(contraction, i))
            demand_view(fuser, group, operand);
        else
            demand_access(fuser, operand, anywhere);
    }
}

/* Declares the group's loops over a shape, and returns the access that they make. */
static Access span_shape(Fuser *fuser, Group *group, SizeList shape) {
    Access access = {.group = group, .covers = true, .copies = 1};
    access.index = inductions_span(fuser->arena, &group->inductions, shape);
    group->loops = inductions_in_index(access.index, (int)shape.count);
    for (int induction = (int)group->inductions.count - 1; induction > 0; induction--) {
        Size extent = group->inductions.items[induction].extent;
        if (group->kind == GROUP_FIXED || !size_is_constant(extent) || extent.constant < 1 ||
            extent.constant > MOST_UNROLLED / access.copies)
            break;
        access.copies *= (int)extent.constant;
        group->unrolled |= induction_bit(induction);
    }
    group->loops &= ~group->unrolled;
    group->straight = group->unrolled;
    access.context = group->loops;
    return access;
}

/* Nothing else reads the buffer, so this update may be one of a kernel's several outputs. */
static bool fills_stack(const Node *update) {
    const Value *buffer = update->inputs[0];
    return !buffer->node && buffer->block == update->block && buffer->block->owner &&
           has_one_use(buffer);
}

void start_group(Fuser *fuser, Node *node) {
    Group *group = NEW(fuser->arena, Group);
    *group = (Group){.root = node, .position = fuser->positions[node->id], .first_use = SIZE_MAX};
    PUSH(fuser->arena, fuser->groups, group);
    if (is_contraction(node)) {
        for (size_t i = 0; i < node->output_count; i++)
            add_group_output(fuser, group, node->outputs[i], (Index){0});
        inline_contraction(fuser, node, group);
        return;
    }
    bool updates = is_update(node->op);
    if (node->op == PRIM_update_slice)
        group->kind = fills_stack(node) ? GROUP_LOOPS : GROUP_UPDATE;
    else if (updates || primitive_is(node->op, CLASS_SEQUENTIAL))
        group->kind = GROUP_FIXED;
    Access access = span_shape(fuser, group, type_shape(spanned_value(node->outputs[0])->type));
    group->has_reduction = node->op == KERNEL_reduce_chunks;
    add_group_output(fuser, group, node->outputs[0], access.index);
    if (group->kind == GROUP_LOOPS && !updates) {
        inline_node(fuser, node, access);
        return;
    }
    add_group_member(fuser, group, node);
    for (size_t i = updates; i < node->input_count; i++)
        demand_access(fuser, node->inputs[i], access);
    if (updates) {
        Value *source = fuser->demands[node->inputs[0]->id].source;
        fuser->demands[(source ? source : node->inputs[0])->id].overwriter = group;
        demand_group_buffer(fuser, group, node->inputs[0]);
    }
}
