#include "optimize/selection/rewriter.h"

bool is_constant(Rewriter *rewriter, Value *value) {
    return is_constant_expression(&rewriter->constancy, value);
}

double estimate(const Rewriter *rewriter, Size size) {
    return size_estimate(rewriter->graph, size);
}

Size extent_of(const Value *value, int axis) {
    return value->type->sizes[axis < 0 ? axis + value->type->rank : axis];
}

Value *build_kernel_node(Rewriter *rewriter, Symbol op, Value *const *inputs, size_t input_count,
                         const Type *type) {
    return node_add_output(build_node(&rewriter->builder, op, inputs, input_count), type);
}

Value *build_regroup(Rewriter *rewriter, Value *x, int first, int count, SizeList sizes) {
    Size shape[2 * MAX_RANK];
    size_t rank = 0;
    for (int axis = 0; axis < first; axis++)
        shape[rank++] = extent_of(x, axis);
    for (size_t i = 0; i < sizes.count; i++)
        shape[rank++] = sizes.items[i];
    for (int axis = first + count; axis < x->type->rank; axis++)
        shape[rank++] = extent_of(x, axis);
    return build_reshape(&rewriter->builder, x, (SizeList){shape, rank});
}

Value *build_move_axis(Rewriter *rewriter, Value *x, int from, int to) {
    int axes[MAX_RANK];
    for (int axis = 0, source = 0; axis < x->type->rank; axis++) {
        source += source == from;
        axes[axis] = axis == to ? from : source++;
    }
    return build_permute(&rewriter->builder, x, axes);
}

Value *build_split_axis(Rewriter *rewriter, Value *x, int axis, int64_t length) {
    Builder *builder = &rewriter->builder;
    int64_t extent = extent_of(x, axis).constant;
    Size low[MAX_RANK] = {0};
    Size high[MAX_RANK] = {0};
    high[axis] = size_constant(round_up(extent, length) - extent);
    x = build_pad(builder, x, build_real(builder, x->type->dtype, 0), low, high);
    return build_regroup(rewriter, x, axis, 1,
                         SHAPE(size_constant(divide_up(extent, length)), size_constant(length)));
}

Value *build_panels(Rewriter *rewriter, Value *matrix, int width) {
    int last = matrix->type->rank - 1;
    return build_move_axis(rewriter, build_split_axis(rewriter, matrix, last, width), last,
                           last - 1);
}

Value *build_materialized(Rewriter *rewriter, Value *x) {
    Symbol op = is_constant(rewriter, x) ? KERNEL_precomputed : KERNEL_materialize;
    return build_kernel_node(rewriter, op, &x, 1, x->type);
}

Value *with_value(Builder *builder, Symbol op, Value *a, Value *b) {
    return build_binary(builder, op, a, build_broadcast(builder, b, type_shape(a->type)));
}

Value *with_number(Builder *builder, Symbol op, Value *a, double number) {
    return build_binary(builder, op, a, build_filled(builder, a->type, number));
}

Value *build_sum_of_products(Builder *builder, Value *a, Value *b, uint32_t axes,
                             const Type *result) {
    Size sizes[MAX_RANK];
    for (int axis = 0; axis < a->type->rank; axis++)
        sizes[axis] = extent_of(is_unit(a, axis) ? b : a, axis);
    a = build_broadcast(builder, a, (SizeList){sizes, a->type->rank});
    Value *sums = build_reduce(builder, with_value(builder, PRIM_mul, a, b), axes, COMBINE_SUM);
    return build_reshape(builder, sums, type_shape(result));
}
