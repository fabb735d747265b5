/* Chooses the lanes of small products; see lanes.h. A region starts at a seed, and spreads through
 * every node that keeps the lanes apart, up to the values that have them last anyway. */
#include <math.h>

#include "ir/rewrite.h"
#include "optimize/rows/lanes.h"

enum {
    SHORT_AXIS = 9,
    NARROW_SIDE = 49,
    SMALL_SIDE = 16,
    SHALLOW_DEPTH = 4,
    FEWEST_LANES = 8,
    MOST_UNGROUPED = 512,
    GROUP_VECTORS = 4,
    SPARE_AXES = 3, /* that the layout adds */
    ENOUGH_EVIDENCE = 2,
    FAR_SMALLER = 8,
};

/* Cycles for each vector of a dense product's terms, and for each element that is transposed. */
static const double tiled_term = 0.5;
static const double looped_term = 0.75;
static const double transposed_element = 0.7;

typedef struct {
    Value *value;
    LaneAxis lanes;
} Visit;

typedef struct {
    LaneChoice *choice;
    Arena *arena;
    Map visited;
    VECTOR(Visit) pending;
    bool has_plans;
} Search;

static const LaneAxis none;

static Size inner_count(Arena *arena, const Type *type, int axis) {
    return size_product(arena, type->sizes + axis + 1, (size_t)(type->rank - axis - 1));
}

static LaneAxis at_axis(LaneAxis lanes, int axis) {
    lanes.axis = axis;
    return axis < 0 ? none : lanes;
}

static LaneAxis after_reshape(Arena *arena, LaneAxis lanes, const Type *from, const Type *to) {
    Size distance = size_mul(arena, lanes.stride, inner_count(arena, from, lanes.axis));
    for (int axis = 0; axis < to->rank; axis++) {
        Size outer;
        if (divide_exactly(arena, distance, inner_count(arena, to, axis), &lanes.stride) &&
            divide_exactly(arena, to->sizes[axis],
                           size_mul(arena, lanes.stride, lanes.region->extent), &outer))
            return at_axis(lanes, axis);
    }
    return none;
}

static bool is_last(const Value *value, LaneAxis lanes) {
    for (int axis = lanes.axis + 1; axis < value->type->rank; axis++)
        if (!is_unit(value, axis))
            return false;
    return size_is(lanes.stride, 1) && size_is(lanes.region->groups, 1) && !lanes.region->is_padded;
}

/* `side` is 0 for the left operand, 1 for the right one and 2 for the result. */
static bool plan_matmul_lanes(Search *search, const Node *node, size_t side, LaneAxis lanes,
                              LanePlan *plan) {
    int last = node->outputs[0]->type->rank - 1;
    Size rows = node->inputs[0]->type->sizes[last - 1];
    Size depth = node->inputs[0]->type->sizes[last];
    Size columns = node->inputs[1]->type->sizes[last];
    if (lanes.axis < last - 1) {
        plan->inputs[0] = plan->inputs[1] = plan->output = lanes;
        return is_thin_matmul(node) ||
               (is_constant_at_most(rows, SMALL_SIDE) && is_constant_at_most(depth, SMALL_SIDE) &&
                is_constant_at_most(columns, SMALL_SIDE));
    }
    size_t operand = lanes.axis == last;
    if (side != operand && side != 2) {
        plan->inputs[0] = at_axis(lanes, last);
        plan->inputs[1] = at_axis(lanes, last - 1);
        return !lanes.region->is_padded && are_thin_sides(rows, columns);
    }
    plan->inputs[operand] = plan->output = lanes;
    Size other = operand ? rows : columns;
    bool is_looped = are_thin_sides(depth, other) || is_constant_at_most(depth, SHALLOW_DEPTH);
    const Sparsity *sparsity = find_sparsity(search->choice, node, 1 - operand);
    if (sparsity && sparse_cycles(sparsity) < (is_looped ? looped_term : tiled_term) *
                                                  (double)tensor_count(sparsity->pattern))
        plan->sparsity = sparsity;
    return is_looped || plan->sparsity;
}

static bool plan_indexed(const Node *node, size_t side, LaneAxis lanes, LanePlan *plan) {
    bool is_scatter = node->op == PRIM_scatter;
    bool is_result = side == node->input_count;
    int axis = lanes.axis;
    if (side == 0 || (is_scatter && is_result)) {
        axis = indices_of(node)[0]->type->rank - 1;
        while (axis >= 0 && passed_axis(node, axis) != lanes.axis)
            axis--;
    } else if (!is_result && !(is_scatter && side == 1)) {
        return false;
    }
    plan->inputs[0] = at_axis(lanes, axis < 0 ? -1 : passed_axis(node, axis));
    plan->output = is_scatter ? plan->inputs[0] : at_axis(lanes, axis);
    if (is_scatter)
        plan->inputs[1] = at_axis(lanes, axis);
    return plan->inputs[0].region;
}

static bool plan_permute(const Node *node, bool is_result, LaneAxis lanes, LanePlan *plan) {
    int axes[MAX_RANK];
    read_axes(node, axes);
    int axis = is_result ? lanes.axis : 0;
    while (!is_result && axes[axis] != lanes.axis)
        axis++;
    plan->output = at_axis(lanes, axis);
    plan->inputs[0] = at_axis(lanes, axes[axis]);
    return true;
}

/* `side` is the input that has the lanes, or the number of inputs if the result has them. */
static bool plan_node(Search *search, const Node *node, size_t side, LaneAxis lanes,
                      LanePlan *plan) {
    bool is_result = side == node->input_count;
    if (node->op == PRIM_matmul)
        return plan_matmul_lanes(search, node, side, lanes, plan);
    if (node->op == PRIM_gather || node->op == PRIM_scatter)
        return plan_indexed(node, side, lanes, plan);
    if (node->op == PRIM_permute)
        return plan_permute(node, is_result, lanes, plan);
    plan->output = lanes;
    for (size_t i = 0; i < node->input_count; i++)
        plan->inputs[i] = lanes;
    const Type *from = node->input_count ? node->inputs[0]->type : NULL;
    const Type *to = node->outputs[0]->type;
    switch (node->op) {
    case PRIM_reshape:
        if (is_result)
            plan->inputs[0] = after_reshape(search->arena, lanes, to, from);
        else
            plan->output = after_reshape(search->arena, lanes, from, to);
        return plan->inputs[0].region && plan->output.region;
    case PRIM_broadcast:
        return !is_unit(node->inputs[0], lanes.axis);
    case PRIM_slice:
        return !lanes.region->is_sparse && covers_axis(node, lanes.axis);
    case PRIM_concat:
        return !lanes.region->is_sparse && node_int(node, ATTR_axis) != lanes.axis;
    case PRIM_reduce:
        if (reduces_axis(node, lanes.axis))
            plan->output = none;
        return plan->output.region || !lanes.region->is_padded;
    default:
        return primitive_is(node->op, CLASS_ELEMENTWISE);
    }
}

static void visit_later(Search *search, Value *value, LaneAxis lanes) {
    if (!lanes.region || map_get(&search->visited, value) || is_last(value, lanes) ||
        is_uniform_along(value, lanes.axis) || count_estimate(value) < lanes.region->smallest ||
        is_constant_expression(&search->choice->constancy, value))
        return;
    map_put(search->arena, &search->visited, value, value);
    PUSH(search->arena, search->pending, (Visit){value, lanes});
}

static bool has_spare_axes(const Node *node) {
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i]->type->rank > MAX_RANK - SPARE_AXES)
            return false;
    return node->outputs[0]->type->rank <= MAX_RANK - SPARE_AXES;
}

/* One by shared weights has good tiles in any layout. */
static bool is_batched_matmul(const Node *node) {
    return node->op == PRIM_matmul && node->outputs[0]->type->rank > 2 &&
           !is_uniform_along(node->inputs[0], 0) && !is_uniform_along(node->inputs[1], 0);
}

static void reach_node(Search *search, const Node *node, size_t side, LaneAxis lanes) {
    LaneChoice *choice = search->choice;
    /* A convolution's kernel has chosen the layout of its images. */
    lanes.region->is_rejected |= !lanes.region->is_sparse && node_find(node, ATTR_taps);
    if (node->output_count != 1 || node->block_count || map_get(&choice->plans, node) ||
        !has_spare_axes(node))
        return;
    LanePlan plan = {lanes.region, .inputs = NEW_ARRAY(search->arena, LaneAxis, node->input_count)};
    if (!plan_node(search, node, side, lanes, &plan))
        return;
    map_put(search->arena, &choice->plans, node, COPY_ARRAY(search->arena, LanePlan, &plan, 1));
    if (plan.sparsity || primitive_is(node->op, CLASS_INDEXED))
        lanes.region->evidence += ENOUGH_EVIDENCE;
    lanes.region->evidence += is_batched_matmul(node);
    for (size_t i = 0; i < node->input_count; i++)
        visit_later(search, node->inputs[i], plan.inputs[i]);
    visit_later(search, node->outputs[0], plan.output);
}

/* It stays in one block, since values cross its border in their own layout. */
static void spread(Search *search, const Block *block, LaneRegion *region) {
    for (size_t i = 0; i < search->pending.count; i++) {
        Visit visit = search->pending.items[i];
        const Node *source = visit.value->node;
        if (source && source->block == block)
            reach_node(search, source, source->input_count, visit.lanes);
        for (const Use *use = visit.value->uses; use; use = use->next)
            if (use->user->block == block)
                reach_node(search, use->user, use->index, visit.lanes);
    }
    search->pending.count = 0;
    region->is_rejected |= region->evidence < ENOUGH_EVIDENCE;
    search->has_plans |= !region->is_rejected;
}

static int vector_lanes(const Search *search, const Value *value) {
    return search->choice->target->vector_bytes / (int)dtype_size(value->type->dtype);
}

static LaneAxis whole_axis(const Search *search, const Value *value, int axis, bool may_group) {
    LaneRegion *region = NEW(search->arena, LaneRegion);
    Size extent = value->type->sizes[axis];
    int64_t width = (int64_t)GROUP_VECTORS * vector_lanes(search, value);
    if (!may_group || (is_constant_at_most(extent, 2 * width) && extent.constant > 0))
        width = extent.constant;
    Arena *arena = search->choice->graph->arena;
    Size groups = size_ceildiv(arena, extent, size_constant(width));
    *region = (LaneRegion){extent, width, groups,
                           .is_padded = !size_equal(size_scale(arena, groups, width), extent)};
    return (LaneAxis){region, axis, size_constant(1)};
}

/* The rows that a node moves, or the side of a reshape that has more axes; or NULL. */
static Value *candidate_of(const Node *node) {
    if (moves_rows(node))
        return node->op == PRIM_gather ? node->outputs[0] : node->inputs[1];
    if (node->op != PRIM_reshape)
        return NULL;
    bool splits = node->outputs[0]->type->rank > node->inputs[0]->type->rank;
    return splits ? node->outputs[0] : node->inputs[0];
}

/* A value of the shape [.., channels, short axes]. */
static Value *seed_at_channels(void *context, Node *node) {
    Search *search = context;
    Value *value = candidate_of(node);
    if (!value || !dtype_is_float(value->type->dtype))
        return NULL;
    int axis = value->type->rank - 1;
    int64_t inner = 1;
    while (axis > 0 && inner <= NARROW_SIDE &&
           is_constant_at_most(value->type->sizes[axis], SHORT_AXIS))
        inner *= value->type->sizes[axis--].constant;
    if (axis < 1 || inner < 2 || inner > NARROW_SIDE ||
        !is_constant_at_most(value->type->sizes[axis], MOST_UNGROUPED) ||
        value->type->sizes[axis].constant < FEWEST_LANES)
        return NULL;
    LaneAxis lanes = whole_axis(search, value, axis, false);
    visit_later(search, value, lanes);
    spread(search, node->block, lanes.region);
    return NULL;
}

/* The last long factor of an axis, as far as a reshape shows. */
static LaneAxis last_factor(const Search *search, const Value *value, int axis) {
    const Value *source = match_op(value, PRIM_reshape) ? value->node->inputs[0] : value;
    for (int i = source->type->rank - 1; i >= 0 && source != value; i--) {
        if (is_constant_at_most(source->type->sizes[i], 2 * FEWEST_LANES - 1))
            continue;
        LaneAxis lanes = after_reshape(search->arena, whole_axis(search, source, i, true),
                                       source->type, value->type);
        if (lanes.region && lanes.axis == axis)
            return lanes;
    }
    return whole_axis(search, value, axis, true);
}

/* The share of the lanes that have work. Rows that a caller chooses may well be few. */
static double occupancy(const Graph *graph, const Value *value, LaneAxis lanes) {
    const LaneRegion *region = lanes.region;
    if (size_is_guessed(graph, region->extent))
        return value->type->rank == 2 && size_equal(region->extent, value->type->sizes[lanes.axis])
                   ? 0.25
                   : 1;
    double width = (double)region->width;
    double extent = size_estimate(graph, region->extent);
    return extent / (width * fmax(1, ceil(extent / width)));
}

/* A sparse product that gains more than it costs to transpose its operand and its result. */
static Value *seed_at_sparse_product(void *context, Node *node) {
    Search *search = context;
    LaneChoice *choice = search->choice;
    if (node->op != PRIM_matmul || map_get(&choice->plans, node) ||
        is_constant_expression(&choice->constancy, node->outputs[0]))
        return NULL;
    for (size_t operand = 0; operand < 2; operand++) {
        Value *x = node->inputs[operand];
        int axis = x->type->rank - 2 + (int)operand;
        const Sparsity *sparsity = is_constant_at_most(x->type->sizes[axis], FEWEST_LANES - 1)
                                       ? NULL
                                       : find_sparsity(choice, node, 1 - operand);
        if (!sparsity)
            continue;
        LaneAxis lanes = last_factor(search, x, axis);
        const int64_t *sizes = sparsity->pattern->sizes;
        double moving = transposed_element * (double)(sizes[0] + sizes[1]) *
                        (operand ? 1 : vector_lanes(search, x));
        if ((sparse_cycles(sparsity) + moving) / occupancy(choice->graph, x, lanes) >=
            tiled_term * (double)(sizes[0] * sizes[1]))
            continue;
        lanes.region->is_sparse = true;
        lanes.region->smallest =
            fmin(count_estimate(x), count_estimate(node->outputs[0])) / FAR_SMALLER;
        reach_node(search, node, operand, lanes);
        spread(search, node->block, lanes.region);
    }
    return NULL;
}

/* Sparse products gain most, so they choose first. */
bool choose_lanes_of_graph(LaneChoice *choice) {
    Search search = {choice, .arena = choice->arena};
    rewrite_block(choice->graph->body, seed_at_sparse_product, &search);
    rewrite_block(choice->graph->body, seed_at_channels, &search);
    return search.has_plans;
}
