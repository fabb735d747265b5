/* The gradient of an If. The values inside a block cannot be seen from outside it, so each backward
 * block repeats its forward one and then sweeps the copy. */
#include "transform/autodiff/sweep.h"

Builder move_builder_into(Builder *builder, Block *block) {
    Builder outside = *builder;
    builder->block = block;
    builder->before = NULL;
    builder->shared = NULL; /* these blocks are edited as well as extended */
    return outside;
}

void remove_unused_nodes(Block *block) {
    for (Node *node = block->last, *previous; node; node = previous) {
        previous = node->previous;
        if (node->output_count && !node_has_uses(node))
            node_destroy(node);
    }
}

static PortVector pull_back_branch(const Differentiator *differentiator, const Block *forward,
                                   Block *backward, const Gradient *seeds, PortVector operands) {
    Arena *scratch = differentiator->scratch;
    Map copies = {0};
    for (const Node *node = forward->first; node; node = node->next)
        node_clone(node, backward, NULL, scratch, &copies);
    PortVector outputs = {0};
    for (size_t i = 0; i < forward->end->input_count; i++) {
        Value *copy = map_get(&copies, forward->end->inputs[i]);
        if (seeds[i].value)
            PUSH(scratch, outputs, (Port){copy ? copy : forward->end->inputs[i], seeds[i]});
    }
    operands.items = COPY_ARRAY(scratch, Port, operands.items, operands.count);
    Builder outside = move_builder_into(differentiator->builder, backward);
    sweep_back(differentiator, backward, outputs, operands);
    *differentiator->builder = outside;
    return operands;
}

/* Merges the gradients, or their guards if `type` is NULL. */
static Value *merge_values(const Builder *outside, Node *branch, const Gradient *found,
                           const Type *type) {
    for (int side = 0; side < 2; side++) {
        Builder builder = {.block = branch->blocks[side], .debug = outside->debug};
        block_add_result(builder.block, type ? value_or_zeros(&builder, found[side], type)
                                             : guard_as_value(&builder, found[side]));
    }
    Value *merged = node_add_output(branch, type ? type : branch->inputs[0]->type);
    merged->requires_grad = outside->tracks_gradients && type;
    return merged;
}

Gradient merge_branches(const Builder *outside, Node *branch, const Gradient *found,
                        const Type *type) {
    Gradient merged = {0};
    if (found[0].value || found[1].value)
        merged.value = merge_values(outside, branch, found, type);
    if (merged.value && (!is_certain(found[0]) || !is_certain(found[1])))
        merged.guard = merge_values(outside, branch, found, NULL);
    return merged;
}

void pull_back_if(const Differentiator *differentiator, const Node *node, const Gradient *seeds,
                  PortVector operands) {
    Builder *builder = differentiator->builder;
    Node *branch = build_node(builder, PRIM_If, node->inputs, 1);
    PortVector sides[2];
    for (int side = 0; side < 2; side++)
        sides[side] = pull_back_branch(differentiator, node->blocks[side], node_add_block(branch),
                                       seeds, operands);
    for (size_t i = 0; i < operands.count; i++) {
        Gradient found[] = {sides[0].items[i].gradient, sides[1].items[i].gradient};
        operands.items[i].gradient =
            merge_branches(builder, branch, found, operands.items[i].value->type);
    }
    remove_unused_nodes(branch->blocks[0]);
    remove_unused_nodes(branch->blocks[1]);
}
