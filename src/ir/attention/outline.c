/* Copies the work between two contractions into the block of the one that they become. */
#include "ir/attention/blocks.h"

/* The value's last axis, behind the leading axes of the block's values. */
static SizeList shape_in_block(const RowOutliner *outliner, const Value *value) {
    SizeList shape = outliner->shape;
    Size *sizes = COPY_ARRAY(outliner->contraction->graph->arena, Size, shape.items, shape.count);
    sizes[shape.count - 1] = value->type->sizes[value->type->rank - 1];
    return (SizeList){sizes, shape.count};
}

Value *build_in_batch(Builder *builder, Value *x, SizeList shape) {
    Arena *arena = builder_arena(builder);
    if (size_equal(type_count(arena, x->type), size_product(arena, shape.items, shape.count)))
        return build_reshape(builder, x, shape);
    return build_broadcast(builder, x, shape);
}

Value *outline_extra(RowOutliner *outliner, Value *value) {
    node_add_input(outliner->contraction, value);
    return block_add_parameter(outliner->contraction->blocks[0], value->type);
}

static bool is_source(const RowOutliner *outliner, const Value *value) {
    return outliner->sources && (map_get(outliner->sources, value) || value_op(value) == PRIM_iota);
}

/* A source keeps its own shape. */
static Value *copy_source(RowOutliner *outliner, Value *value) {
    Value *copy = map_get(&outliner->source_copies, value);
    if (copy)
        return copy;
    if (!is_source(outliner, value)) {
        copy = outline_extra(outliner, value);
        map_put(outliner->arena, &outliner->source_copies, value, copy);
        return copy;
    }
    for (size_t i = 0; i < value->node->input_count; i++)
        copy_source(outliner, value->node->inputs[i]);
    return node_clone(value->node, outliner->contraction->blocks[0], NULL, outliner->arena,
                      &outliner->source_copies)
        ->outputs[0];
}

static Value *copy_member(RowOutliner *outliner, const Node *node) {
    Value *inputs[3];
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = outline_rows(outliner, node->inputs[i]);
    Builder builder = {.block = outliner->contraction->blocks[0], .debug = node->debug};
    switch (node->op) {
    case PRIM_reshape:
        return inputs[0];
    case PRIM_broadcast:
        return build_broadcast(&builder, inputs[0], shape_in_block(outliner, node->outputs[0]));
    case PRIM_reduce:
        return build_reduce(&builder, inputs[0], 1U << (inputs[0]->type->rank - 1),
                            (Combine)node_int(node, ATTR_combine));
    default:
        return build_like(&builder, node, inputs);
    }
}

Value *outline_rows(RowOutliner *outliner, Value *value) {
    Value *copy = map_get(&outliner->copies, value);
    if (copy)
        return copy;
    Node *contraction = outliner->contraction;
    if (map_get(outliner->members, value)) {
        copy = copy_member(outliner, value->node);
    } else if (is_source(outliner, value)) {
        Builder inside = {.block = contraction->blocks[0], .debug = value->node->debug};
        copy =
            build_in_batch(&inside, copy_source(outliner, value), shape_in_block(outliner, value));
    } else {
        Builder outside = builder_before(contraction);
        copy = outline_extra(outliner,
                             build_in_batch(&outside, value, shape_in_block(outliner, value)));
    }
    map_put(outliner->arena, &outliner->copies, value, copy);
    return copy;
}

void outline_scores(RowOutliner *outliner, const Value *scores) {
    const Type *type = type_tensor(outliner->contraction->graph->arena, scores->type->dtype,
                                   (int)outliner->shape.count, outliner->shape.items);
    map_put(outliner->arena, &outliner->copies, scores,
            block_add_parameter(outliner->contraction->blocks[0], type));
}
