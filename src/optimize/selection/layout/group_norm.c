/* Group and instance normalization reshape [batch, channels, pixels..] to [batch, groups, rest],
 * which a channels-last image could only do by a transpose. So the work on that shape is done again
 * on the image's own, with one value for each channel where there was one for each group. What is
 * left of the first form is dead code. */
#include "optimize/selection/rewriter.h"

enum { LONGEST_SEARCH = 64, REST_AXIS = 2 };

static Value *unmerged(const Rewriter *rewriter, const Value *value) {
    return map_get(&rewriter->unmerged, value);
}

static bool follows_convolution(const Rewriter *rewriter, const Value *value, int *budget) {
    if (map_get(&rewriter->layouts, value))
        return true;
    for (size_t i = 0; value->node && i < value->node->input_count && --*budget > 0; i++) {
        const Value *input = value->node->inputs[i];
        if (input->type->rank == value->type->rank && value_op(input) != PRIM_broadcast &&
            value->node->op != PRIM_permute && value->node->op != PRIM_matmul &&
            follows_convolution(rewriter, input, budget))
            return true;
    }
    return false;
}

static bool starts_normalization(const Rewriter *rewriter, const Node *reshape) {
    const Value *from = reshape->inputs[0];
    const Value *to = reshape->outputs[0];
    if (to->type->rank != 3 || from->type->rank < 3 ||
        !size_equal(extent_of(from, 0), extent_of(to, 0)))
        return false;
    Size channels = extent_of(from, 1);
    Size groups = extent_of(to, 1);
    if (!size_is_constant(channels) || !size_is_constant(groups) || channels.constant < 1 ||
        groups.constant < 1 || channels.constant % groups.constant != 0)
        return false;
    for (const Use *use = to->uses; use; use = use->next) {
        if (reduces_only(use->user, REST_AXIS))
            return follows_convolution(rewriter, from, &(int){LONGEST_SEARCH});
    }
    return false;
}

/* [batch, groups, channels of a group] */
static SizeList grouped_shape(Rewriter *rewriter, const Value *merged, const Value *image) {
    Size sizes[] = {extent_of(merged, 0), extent_of(merged, 1),
                    size_floordiv(rewriter->arena, extent_of(image, 1), extent_of(merged, 1))};
    return (SizeList){COPY_ARRAY(rewriter->arena, Size, sizes, 3), 3};
}

static bool is_one_for_each_group(Value *value) {
    return size_is(extent_of(skip_broadcast(value), 2), 1);
}

static Value *spread_over_image(Rewriter *rewriter, Value *value, const Value *image) {
    Builder *builder = &rewriter->builder;
    Size sizes[MAX_RANK];
    for (int axis = 0; axis < image->type->rank; axis++)
        sizes[axis] = axis < 2 ? extent_of(image, axis) : size_constant(1);
    Value *each =
        build_broadcast(builder, skip_broadcast(value), grouped_shape(rewriter, value, image));
    each = build_reshape(builder, each, (SizeList){sizes, image->type->rank});
    return build_broadcast(builder, build_materialized(rewriter, each), type_shape(image->type));
}

static Value *repeat_on_image(Rewriter *rewriter, const Node *node, const Value *image) {
    Value *inputs[3];
    for (size_t i = 0; i < node->input_count; i++) {
        inputs[i] = unmerged(rewriter, node->inputs[i]);
        if (!inputs[i] && is_one_for_each_group(node->inputs[i]))
            inputs[i] = spread_over_image(rewriter, node->inputs[i], image);
        if (!inputs[i])
            return NULL;
        inputs[i] = build_reshape(&rewriter->builder, inputs[i], type_shape(image->type));
    }
    return build_like(&rewriter->builder, node, inputs);
}

static Value *reduce_image(Rewriter *rewriter, const Node *node, Value *image) {
    Builder *builder = &rewriter->builder;
    Combine combine = (Combine)node_int(node, ATTR_combine);
    Value *channels = build_reduce(builder, image, (1U << image->type->rank) - 4, combine);
    channels = build_reshape(builder, channels, grouped_shape(rewriter, node->inputs[0], image));
    return build_reduce(builder, channels, 1U << 2, combine);
}

Value *unmerge_group_norm(Rewriter *rewriter, Node *node) {
    Value *image = NULL;
    for (size_t i = 0; i < node->input_count && !image; i++)
        image = unmerged(rewriter, node->inputs[i]);
    Value *twin = NULL;
    if (node->op == PRIM_reshape && image)
        return build_reshape(&rewriter->builder, image, type_shape(node->outputs[0]->type));
    if (image && reduces_only(node, REST_AXIS))
        return reduce_image(rewriter, node, image);
    if (node->op == PRIM_reshape && starts_normalization(rewriter, node))
        twin = node->inputs[0];
    else if (image && primitive_is(node->op, CLASS_ELEMENTWISE))
        twin = repeat_on_image(rewriter, node, image);
    if (twin)
        map_put(rewriter->constancy.arena, &rewriter->unmerged, node->outputs[0], twin);
    return NULL;
}
