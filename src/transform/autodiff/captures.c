/* Chooses which values the forward graph keeps for the backward graphs. */
#include <math.h>

#include "ir/attention.h"
#include "ir/cost.h"
#include "ir/match.h"
#include "ir/passes/fold_constants.h"
#include "transform/autodiff/cut.h"
#include "transform/autodiff/differentiate.h"

static void note_read(void *is_read, Value *operand) {
    ((bool *)is_read)[operand->id] = true;
}

static bool is_gathered(const Value *value) {
    return match_op(value, PRIM_gather) && moves_rows(value->node);
}

static bool has_gathered_rows(const Value *value) {
    for (size_t i = 0; match_op(value, PRIM_concat) && i < value->node->input_count; i++)
        if (is_gathered(value->node->inputs[i]))
            return true;
    return is_gathered(value);
}

/* A backward contraction reads its operands from memory in any case. In place of gathered rows it
 * may read their table. */
static void note_in_memory(bool *is_in_memory, const Node *contraction) {
    for (size_t i = 0; i < contraction->input_count; i++) {
        const Value *value = contraction->inputs[i];
        while (primitive_is(value_op(value), CLASS_INDEX_MAP) && value_op(value) != PRIM_concat)
            value = value->node->inputs[0];
        is_in_memory[value->id] |= !has_gathered_rows(value);
    }
}

/* Storing a slice takes a copy, which storing all that it was cut from does not. */
static double storing_of(const Value *value) {
    const Value *source = value;
    while (value_op(source) == PRIM_reshape || value_op(source) == PRIM_permute)
        source = source->node->inputs[0];
    return (value_op(source) == PRIM_slice ? 2.125 : 2) * bytes_of(value);
}

/* Attention's scores are never kept, since the optimizer computes them a block at a time. */
static bool *find_scores(Arena *arena, const Graph *graph, ValueVector values) {
    bool *is_score = NEW_ARRAY(arena, bool, graph->value_count);
    for (size_t i = 0; i < values.count; i++) {
        AttentionRegion region;
        if (is_score[values.items[i]->id] || !find_attention(arena, values.items[i]->node, &region))
            continue;
        for (size_t j = 0; j < region.values.count; j++)
            is_score[region.values.items[j]->id] = true;
        for (size_t j = 0; j < region.source_values.count; j++)
            is_score[region.source_values.items[j]->id] = true;
    }
    return is_score;
}

/* The results of convolutions, and what follows from them with the batch and channels in place.
 * An image is one again after a detour through another shape, as in a group normalization. */
static bool *find_images(Arena *arena, const Graph *graph, ValueVector values) {
    bool *is_image = NEW_ARRAY(arena, bool, graph->value_count);
    const Type **reshaped = NEW_ARRAY(arena, const Type *, graph->value_count);
    for (size_t i = 0; i < values.count; i++) {
        const Value *value = values.items[i];
        const Node *node = value->node;
        is_image[value->id] = node->op == PRIM_conv;
        if (value->type->rank < 3 || node->op == PRIM_matmul || node->op == PRIM_permute)
            continue;
        for (size_t j = 0; j < node->input_count; j++) {
            const Value *input = node->inputs[j];
            if (node->op == PRIM_reshape && is_image[input->id])
                reshaped[value->id] = input->type;
            else if (reshaped[input->id] &&
                     (node->op == PRIM_reshape || primitive_is(node->op, CLASS_ELEMENTWISE)))
                reshaped[value->id] = reshaped[input->id];
            is_image[value->id] |=
                reshaped[value->id] &&
                sizes_equal(type_shape(reshaped[value->id]), type_shape(value->type));
            is_image[value->id] |= is_image[input->id] &&
                                   size_equal(input->type->sizes[0], value->type->sizes[0]) &&
                                   (node->op == PRIM_concat ||
                                    size_equal(input->type->sizes[1], value->type->sizes[1]));
        }
    }
    return is_image;
}

CaptureVector choose_captures(Arena *arena, const Graph *joint, uint32_t forward_node_count) {
    Guard guard;
    Arena *scratch = arena_create_guarded(&guard);
    bool *is_read = NEW_ARRAY(scratch, bool, joint->value_count);
    bool *is_in_memory = NEW_ARRAY(scratch, bool, joint->value_count);
    ValueVector values = {0};
    node_visit_operands(joint->body->end, note_read, is_read);
    for (const Node *node = joint->body->first; node; node = node->next) {
        for (size_t i = 0; node->id < forward_node_count && i < node->output_count; i++)
            PUSH(scratch, values, node->outputs[i]);
        if (node->id >= forward_node_count)
            node_visit_operands(node, note_read, is_read);
        if (node->id >= forward_node_count && primitive_is(node->op, CLASS_CONTRACTION) &&
            !is_thin_matmul(node))
            note_in_memory(is_in_memory, node);
    }
    const bool *is_score = find_scores(scratch, joint, values);
    Constancy constancy = {.arena = scratch};
    VECTOR(CutValue) cut = {0};
    for (size_t i = 0; i < values.count; i++) {
        Value *value = values.items[i];
        double bytes = bytes_of(value);
        double work = is_in_memory[value->id] ? INFINITY : work_of(value->node);
        if (is_score[value->id])
            PUSH(scratch, cut, (CutValue){value, INFINITY, 0, is_read[value->id], false});
        else if (!is_constant_expression(&constancy, value))
            PUSH(scratch, cut,
                 (CutValue){value, storing_of(value), work * bytes, is_read[value->id], false});
    }
    find_cut(cut.items, cut.count);
    const bool *is_image = find_images(scratch, joint, values);
    CaptureVector captures = {0};
    for (size_t i = 0; i < cut.count; i++) {
        uint32_t id = cut.items[i].value->id;
        if (cut.items[i].is_stored)
            PUSH(arena, captures, (Capture){id, is_image[id]});
    }
    guard_release(&guard);
    return captures;
}
