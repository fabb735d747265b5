/* Moves the members of each group into the block of a kernel::group. */
#include "optimize/fusion/group.h"

typedef struct {
    Arena *arena;
    Node *kernel;
    Map members;
    Map values;
} Outliner;

/* Operands are copied before their user. The order depends on the group's structure alone, and not
 * on where its members stood, so that equal groups get equal blocks. */
static Value *copy_value(Outliner *outliner, Value *value) {
    Block *body = outliner->kernel->blocks[0];
    if (map_get(&outliner->values, value))
        return map_get(&outliner->values, value);
    if (value->node && map_get(&outliner->members, value->node)) {
        for (size_t i = 0; i < value->node->input_count; i++)
            copy_value(outliner, value->node->inputs[i]);
        node_clone(value->node, body, NULL, outliner->arena, &outliner->values);
    } else {
        node_add_input(outliner->kernel, value);
        map_put(outliner->arena, &outliner->values, value, block_add_parameter(body, value->type));
    }
    return map_get(&outliner->values, value);
}

static Node *outline_group(Fuser *fuser, const Group *group) {
    Node *kernel = node_create(fuser->graph, KERNEL_group, group->root->debug);
    Block *body = node_add_block(kernel);
    node_insert(kernel, fuser->block, group->root);
    Outliner outliner = {.arena = fuser->arena, .kernel = kernel};
    for (size_t i = 0; i < group->members.count; i++)
        map_put(fuser->arena, &outliner.members, group->members.items[i], group);
    for (size_t i = 0; i < group->outputs.count; i++) {
        Value *value = group->outputs.items[i].value;
        block_add_result(body, copy_value(&outliner, value));
        node_add_output(kernel, value->type)->name = value->name;
    }
    return kernel;
}

static Index copy_index(Arena *arena, Index index, int rank) {
    Size *axes = NEW_ARRAY(arena, Size, rank);
    for (int axis = 0; index.axes && axis < rank; axis++)
        axes[axis] = size_copy(arena, index.axes[axis]);
    return (Index){axes, size_copy(arena, index.flat)};
}

static Domain *copy_domain(Arena *arena, const Group *group) {
    Domain *domain = NEW(arena, Domain);
    Index *indices = NEW_ARRAY(arena, Index, group->outputs.count);
    for (size_t i = 0; i < group->inductions.count; i++)
        inductions_add(arena, &domain->inductions,
                       size_copy(arena, group->inductions.items[i].extent));
    for (size_t i = 0; i < group->outputs.count; i++) {
        GroupOutput output = group->outputs.items[i];
        indices[i] = copy_index(arena, output.index, spanned_value(output.value)->type->rank);
    }
    domain->loops = group->loops;
    domain->levels = COPY_ARRAY(arena, InductionSet, group->levels.items, group->levels.count);
    domain->level_count = group->levels.count;
    domain->unrolled = group->unrolled;
    domain->indices = indices;
    return domain;
}

void outline_groups(Fuser *fuser, Arena *arena, Map *domains) {
    Node **kernels = NEW_ARRAY(fuser->arena, Node *, fuser->groups.count);
    for (size_t i = fuser->groups.count; i-- > 0;) {
        const Group *group = fuser->groups.items[i];
        if (group->merged)
            continue;
        kernels[i] = outline_group(fuser, group);
        map_put(arena, domains, kernels[i], copy_domain(arena, group));
    }
    for (size_t i = 0; i < fuser->groups.count; i++)
        for (size_t j = 0; kernels[i] && j < kernels[i]->output_count; j++)
            value_replace_uses(fuser->groups.items[i]->outputs.items[j].value,
                               kernels[i]->outputs[j]);
    /* A replaced member may have come to read a group that stands after it, so groups all stay. */
    for (Node *node = fuser->block->last, *previous; node; node = previous) {
        previous = node->previous;
        if (node->op != KERNEL_group && !fuser->is_kept[node->id])
            node_destroy(node);
    }
}
