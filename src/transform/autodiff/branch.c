/* The gradient of an If. The values inside a block cannot be seen from outside it, so each backward
 * block repeats its forward one and then sweeps the copy.
 *
 * In a loop, a branch must cost no more than the parts of buffers that it touches. So the forward
 * If also gives what it has read from carried buffers, and the backward one adds to gradients in
 * place.
 */
#include <math.h>

#include "ir/cost.h"
#include "ir/loop.h"
#include "ir/match.h"
#include "transform/autodiff/sweep.h"

enum { SMALLEST_SAVING = 4 }; /* the ratio of a buffer to a part that is worth exporting */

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

bool can_export(const Value *value) {
    const Type *type = value->type;
    /* The other side's zeros have the same sizes, without the checks that make them valid. */
    for (int axis = 0; axis < type->rank; axis++)
        if (size_range(type->sizes[axis]).min < 0)
            return false;
    return type->rank < MAX_RANK && !varies_in(value_block(value), type);
}

Value *export_from_branch(Value *value) {
    Block *block = value_block(value);
    Node *branch = block->owner;
    for (const Use *use = value->uses; use; use = use->next)
        if (use->user == block->end &&
            branch->outputs[use->index]->requires_grad == value->requires_grad)
            return branch->outputs[use->index];
    Builder other = {.block = branch->blocks[block == branch->blocks[0]], .debug = branch->debug};
    Value *zeros = build_empty_stack(&other, value->type, size_constant(1));
    block_add_result(other.block, build_reshape(&other, zeros, type_shape(value->type)));
    block_add_result(block, value);
    Value *output = node_add_output(branch, value->type);
    output->requires_grad = value->requires_grad;
    return output;
}

typedef struct {
    const Block *body; /* of the innermost loop */
    double largest;
} BufferSearch;

static void note_buffer(void *context, Value *operand) {
    BufferSearch *search = context;
    const Value *root = operand;
    while (is_view_operator(value_op(root)) || match_op(root, PRIM_alias))
        root = root->node->inputs[0];
    Symbol op = value_op(root);
    bool is_buffer =
        !root->node || root->node->block_count || op == PRIM_update_slice || op == PRIM_scatter;
    if (is_buffer && block_contains(search->body, value_block(root)))
        search->largest = fmax(search->largest, count_estimate(operand));
}

/* The values of a branch that are small beside a buffer of the loop that they come from. */
static ValueVector export_reads(Arena *arena, const Block *body, const Block *block) {
    ValueVector reads = {0};
    for (Node *node = block->first; body && node; node = node->next) {
        BufferSearch search = {.body = body};
        if (node->op == PRIM_slice || node->op == PRIM_gather || node->op == PRIM_If)
            node_visit_operands(node, note_buffer, &search);
        for (size_t side = 0; node->op == PRIM_If && side < 2; side++)
            export_reads(arena, body, node->blocks[side]);
        for (size_t i = 0; search.largest > 0 && i < node->output_count; i++) {
            Value *value = node->outputs[i];
            if (!value->uses || SMALLEST_SAVING * count_estimate(value) > search.largest ||
                !can_export(value))
                continue;
            export_from_branch(value);
            PUSH(arena, reads, value);
        }
    }
    return reads;
}

static const Block *innermost_loop(const Block *block) {
    while (block->owner && block->owner->op == PRIM_If)
        block = block->owner->block;
    return block->owner && block->owner->op == PRIM_Loop ? block : NULL;
}

static PortVector pull_back_branch(const Differentiator *differentiator, const Block *forward,
                                   Block *backward, const Gradient *seeds, size_t seed_count,
                                   PortVector operands) {
    Arena *scratch = differentiator->scratch;
    ValueVector reads = export_reads(scratch, innermost_loop(forward), forward);
    Map copies = {0};
    for (const Node *node = forward->first; node; node = node->next)
        node_clone(node, backward, NULL, scratch, &copies);
    PortVector outputs = {0};
    for (size_t i = 0; i < seed_count; i++) {
        Value *copy = map_get(&copies, forward->end->inputs[i]);
        if (seeds[i].value)
            PUSH(scratch, outputs, (Port){copy ? copy : forward->end->inputs[i], seeds[i]});
    }
    for (size_t i = 0; i < operands.count; i++)
        if (operands.items[i].gradient.value)
            PUSH(scratch, outputs, operands.items[i]);
    operands.items = COPY_ARRAY(scratch, Port, operands.items, operands.count);
    Builder outside = move_builder_into(differentiator->builder, backward);
    sweep_back(differentiator, backward, outputs, operands);
    *differentiator->builder = outside;
    for (size_t i = 0; i < reads.count; i++)
        value_replace_uses(map_get(&copies, reads.items[i]), export_from_branch(reads.items[i]));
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
    size_t seed_count = node->output_count; /* before it exports more */
    PortVector sides[2];
    for (int side = 0; side < 2; side++)
        sides[side] = pull_back_branch(differentiator, node->blocks[side], node_add_block(branch),
                                       seeds, seed_count, operands);
    for (size_t i = 0; i < operands.count; i++) {
        Gradient found[] = {sides[0].items[i].gradient, sides[1].items[i].gradient};
        operands.items[i].gradient =
            merge_branches(builder, branch, found, operands.items[i].value->type);
    }
    remove_unused_nodes(branch->blocks[0]);
    remove_unused_nodes(branch->blocks[1]);
}
