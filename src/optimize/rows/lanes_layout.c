/* Rewrites the nodes that have a plan; see lanes.h. The *laid out* form of a value has its shape,
 * with the groups in place of the lanes, and then one more axis for the lanes of a group. */
#include "ir/passes/passes.h"
#include "optimize/fusion/induction_variables.h"
#include "optimize/passes.h"
#include "optimize/rows/lanes.h"

enum { FAR_LARGER = 4, FEW_READS = 8 };

typedef struct {
    LaneAxis lanes;
    Value *value;
} LaidOut;

typedef struct {
    LaneChoice *choice;
    Arena *arena; /* the graph's */
    Builder builder;
    Map laid_out; /* by the value in its own layout */
} LaneLayout;

static Extents laid_out_shape(Arena *arena, const Value *value, LaneAxis lanes) {
    Extents shape = extents_of(value);
    Size rest;
    divide_exactly(arena, shape.sizes[lanes.axis], lanes.region->extent, &rest);
    shape.sizes[lanes.axis] = size_mul(arena, rest, lanes.region->groups);
    shape.sizes[shape.rank++] = size_constant(lanes.region->width);
    return shape;
}

/* The value as [outer, lanes, inner]. */
static Extents around_lanes(Arena *arena, const Value *value, LaneAxis lanes) {
    const Type *type = value->type;
    Size above;
    divide_exactly(arena, type->sizes[lanes.axis],
                   size_mul(arena, lanes.region->extent, lanes.stride), &above);
    Size inner =
        size_product(arena, type->sizes + lanes.axis + 1, (size_t)(type->rank - lanes.axis - 1));
    return (Extents){{size_mul(arena, size_product(arena, type->sizes, lanes.axis), above),
                      lanes.region->extent, size_mul(arena, lanes.stride, inner)},
                     3};
}

static const int swap_last_two[] = {0, 1, 3, 2};

static Value *build_transposed(LaneLayout *layout, Value *value, LaneAxis lanes) {
    Builder *builder = &layout->builder;
    const LaneRegion *region = lanes.region;
    Extents around = around_lanes(layout->arena, value, lanes);
    Value *x = build_reshape(builder, value, extents_list(&around));
    if (region->is_padded) {
        Size low[3] = {0};
        Size high[3] = {0};
        high[1] = size_sub(layout->arena, size_scale(layout->arena, region->groups, region->width),
                           region->extent);
        x = build_pad(builder, x, build_real(builder, x->type->dtype, 0), low, high);
    }
    Size grouped[] = {around.sizes[0], region->groups, size_constant(region->width),
                      around.sizes[2]};
    x = build_permute(builder, build_reshape(builder, x, (SizeList){grouped, 4}), swap_last_two);
    Extents shape = laid_out_shape(layout->arena, value, lanes);
    bool moves = !size_is(around.sizes[2], 1) || region->is_padded || region->is_sparse;
    if (moves && !is_constant_expression(&layout->choice->constancy, x))
        x = build_stored(builder, x);
    return build_reshape(builder, x, extents_list(&shape));
}

/* `model` has the value's own shape. */
static Value *build_restored(LaneLayout *layout, Value *x, const Value *model, LaneAxis lanes) {
    Builder *builder = &layout->builder;
    const LaneRegion *region = lanes.region;
    Extents around = around_lanes(layout->arena, model, lanes);
    /* Or else each slice of it would have its own copy of the product's loops. */
    if (region->is_sparse)
        x = build_stored(builder, x);
    Size grouped[] = {around.sizes[0], region->groups, around.sizes[2],
                      size_constant(region->width)};
    x = build_permute(builder, build_reshape(builder, x, (SizeList){grouped, 4}), swap_last_two);
    if (region->is_padded) {
        around.sizes[1] = size_scale(layout->arena, region->groups, region->width);
        x = build_narrow(builder, build_reshape(builder, x, extents_list(&around)), 1,
                         size_constant(0), region->extent);
    }
    return build_reshape(builder, x, type_shape(model->type));
}

static Value *with_unit_axis(Builder *builder, Value *value, int place) {
    Extents shape = extents_of(value);
    for (int axis = shape.rank++; axis > place; axis--)
        shape.sizes[axis] = shape.sizes[axis - 1];
    shape.sizes[place] = size_constant(1);
    return build_reshape(builder, value, extents_list(&shape));
}

static bool are_same_lanes(LaneAxis a, LaneAxis b) {
    return a.axis == b.axis && size_equal(a.stride, b.stride) &&
           size_equal(a.region->extent, b.region->extent) && a.region->width == b.region->width;
}

static void remember(LaneLayout *layout, const Value *value, LaidOut laid_out) {
    Arena *arena = layout->choice->arena;
    map_put(arena, &layout->laid_out, value, COPY_ARRAY(arena, LaidOut, &laid_out, 1));
}

static Value *lay_out(LaneLayout *layout, Value *value, LaneAxis lanes) {
    Builder *builder = &layout->builder;
    const LaidOut *known = map_get(&layout->laid_out, value);
    if (known && are_same_lanes(known->lanes, lanes) && builder_sees(builder, known->value))
        return known->value;
    Value *source = skip_broadcast(value);
    if (source != value) {
        Extents shape = laid_out_shape(layout->arena, value, lanes);
        source = is_unit(source, lanes.axis) ? with_unit_axis(builder, source, source->type->rank)
                                             : lay_out(layout, source, lanes);
        return build_broadcast(builder, source, extents_list(&shape));
    }
    Value *result = build_transposed(layout, value, lanes);
    if (!known)
        remember(layout, value, (LaidOut){lanes, result});
    return result;
}

/* Swaps the two axes before the lanes. */
static Value *transpose_matrices(Builder *builder, Value *x) {
    int rank = x->type->rank;
    int axes[MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        axes[axis] = axis == rank - 3 ? axis + 1 : axis == rank - 2 ? axis - 1 : axis;
    return build_permute(builder, x, axes);
}

/* Stores an operand that takes work, if the loops read each element for many results. */
static Value *for_reuse(Builder *builder, Value *operand, Size reads) {
    const Value *source = operand;
    while (value_op(source) == PRIM_reshape || value_op(source) == PRIM_permute)
        source = source->node->inputs[0];
    bool takes_work = value_op(source) == PRIM_mul || value_op(source) == PRIM_reduce;
    return takes_work && !is_constant_at_most(reads, FEW_READS) ? build_stored(builder, operand)
                                                                : operand;
}

static Value *multiply(Builder *builder, const LanePlan *plan, Value *left, Value *right) {
    if (plan->sparsity && plan->inputs[0].region)
        return build_sparse_product(builder, plan->sparsity, left);
    if (plan->sparsity)
        return transpose_matrices(
            builder,
            build_sparse_product(builder, plan->sparsity, transpose_matrices(builder, right)));
    int lanes = left->type->rank - 1;
    if (plan->output.region && !plan->region->is_sparse && !is_unit(left, lanes - 1)) {
        if (plan->inputs[0].region)
            left = for_reuse(builder, left, right->type->sizes[lanes - 1]);
        if (plan->inputs[1].region)
            right = for_reuse(builder, right, left->type->sizes[lanes - 2]);
    }
    Extents terms = extents_of(left);
    terms.sizes[lanes] = right->type->sizes[lanes - 1];
    terms.sizes[terms.rank++] = size_constant(plan->region->width);
    left = build_broadcast(builder, with_unit_axis(builder, left, lanes), extents_list(&terms));
    right =
        build_broadcast(builder, with_unit_axis(builder, right, lanes - 2), extents_list(&terms));
    uint32_t axes = 1U << (lanes - 1) | (plan->output.region ? 0 : 1U << (lanes + 1));
    Value *products = build_binary(builder, PRIM_mul, left, right);
    return build_reduce(builder, products, axes, COMBINE_SUM);
}

static Value *build_reordered(Builder *builder, const Node *node, Value *x) {
    int axes[MAX_RANK];
    read_axes(node, axes);
    axes[x->type->rank - 1] = x->type->rank - 1;
    return build_permute(builder, x, axes);
}

static Value *build_sliced(Builder *builder, const Node *node, Value *x, const Extents *shape) {
    Size starts[MAX_RANK] = {0};
    Size steps[MAX_RANK];
    for (int axis = 0; axis < shape->rank - 1; axis++) {
        starts[axis] = node_sizes(node, ATTR_starts).items[axis];
        steps[axis] = node_sizes(node, ATTR_steps).items[axis];
    }
    steps[shape->rank - 1] = size_constant(1);
    return build_slice(builder, x, starts, steps, shape->sizes);
}

static Value *build_reduced(Builder *builder, const Node *node, Value *x, bool reduces_lanes) {
    uint32_t axes = (uint32_t)reduces_lanes << (x->type->rank - 1);
    for (int axis = 0; axis < x->type->rank - 1; axis++)
        axes |= (uint32_t)reduces_axis(node, axis) << axis;
    return build_reduce(builder, x, axes, (Combine)node_int(node, ATTR_combine));
}

/* The result may lack or have axes of size 1, beside `shape`. */
static Value *build_node_in_lanes(Builder *builder, const Node *node, const LanePlan *plan,
                                  Value *const *inputs, const Extents *shape) {
    switch (node->op) {
    case PRIM_reshape:
        return inputs[0];
    case PRIM_permute:
        return build_reordered(builder, node, inputs[0]);
    case PRIM_broadcast:
        return build_broadcast(builder, inputs[0], extents_list(shape));
    case PRIM_slice:
        return build_sliced(builder, node, inputs[0], shape);
    case PRIM_reduce:
        return build_reduced(builder, node, inputs[0], !plan->output.region);
    case PRIM_matmul:
        return multiply(builder, plan, inputs[0], inputs[1]);
    case PRIM_gather:
        return build_indexed(builder, node, inputs[0], NULL, extents_list(shape));
    case PRIM_scatter:
        return build_indexed(builder, node, inputs[0], inputs[1], type_shape(inputs[1]->type));
    default:
        return build_like(builder, node, inputs);
    }
}

/* A sum across the lanes stays out of the loops that read it, which have other lanes. Nested sums
 * run out of registers, so only a sparse product that is too large to store is left to nest. */
static bool has_own_kernel(const Node *node, const LanePlan *plan) {
    if (!plan->output.region)
        return true;
    if (plan->sparsity)
        return plan->sparsity->pattern->sizes[0] <= FAR_LARGER * plan->sparsity->pattern->sizes[1];
    if (node->op != PRIM_matmul || !plan->region->is_sparse)
        return false;
    const Type *left = node->inputs[0]->type;
    return !is_constant_at_most(left->sizes[left->rank - 1], LONGEST_UNROLLED_REDUCTION);
}

static Value *lay_out_node(void *context, Node *node) {
    LaneLayout *layout = context;
    const LanePlan *plan = map_get(&layout->choice->plans, node);
    if (!plan || plan->region->is_rejected)
        return NULL;
    Builder *builder = &layout->builder;
    *builder = builder_before(node);
    Value **inputs = NEW_ARRAY(layout->choice->arena, Value *, node->input_count);
    for (size_t i = 0; i < node->input_count; i++) {
        Value *input = node->inputs[i];
        if (plan->inputs[i].region)
            inputs[i] = lay_out(layout, input, plan->inputs[i]);
        else if (node->op == PRIM_matmul)
            inputs[i] = with_unit_axis(builder, input, input->type->rank);
    }
    const Value *output = node->outputs[0];
    Extents shape = plan->output.region ? laid_out_shape(layout->arena, output, plan->output)
                                        : extents_of(output);
    Value *result = build_reshape(builder, build_node_in_lanes(builder, node, plan, inputs, &shape),
                                  extents_list(&shape));
    if (has_own_kernel(node, plan))
        result = build_stored(builder, result);
    if (!plan->output.region)
        return result;
    Value *restored = build_restored(layout, result, output, plan->output);
    remember(layout, restored, (LaidOut){plan->output, result});
    return restored;
}

void assign_lanes(Optimizer *optimizer) {
    Graph *graph = optimizer->graph;
    LaneChoice choice = {optimizer->scratch, graph, optimizer->options->target,
                         .constancy = {.arena = optimizer->scratch}};
    if (!choose_lanes_of_graph(&choice))
        return;
    rewrite_block(graph->body, lay_out_node, &(LaneLayout){&choice, .arena = graph->arena});
    simplify(graph);
}
