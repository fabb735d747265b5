/* Turns attention over long sequences into kernels that compute it in blocks of rows.
 *
 * A block computes its rows of the scores, and only the columns that a mask leaves it. A matmul
 * with those either gives rows of a result, or sums over them. Matmuls that need the results of
 * others, as a backward pass does, get a kernel of their own and compute the scores again. */
#include "ir/attention/blocks.h"

#include "ir/cost.h"
#include "ir/match.h"
#include "ir/passes/passes.h"
#include "support/memory.h"

enum {
    FEWEST_MASKED_ROWS = 512, /* for a search of the mask to pay in a forward pass */
    MOST_MATMULS = 16,        /* of one kernel */
    MOST_SINKS = 6,
    ENOUGH_PARTS = 16, /* in the whole batch, for threads to share */
    FEWEST_PART_ROWS = 256,
};

/* A sink, as a matmul of scores or their transpose on the left. */
typedef struct {
    Value *scores;
    Value *operand;
    bool sums_rows;
    bool is_transposed; /* the model has the scores on the right, and so the transposed product */
} Sink;

/* What one kernel computes. */
typedef struct {
    Arena *arena;
    const AttentionRegion *region;
    SizeList shape; /* of its scores */
    ValueVector products;
    Map reached;
    bool regroups; /* some member gives its batch other axes */
    bool repeats;  /* some member has a smaller batch */
} Fusion;

static Sink read_sink(const AttentionRegion *region, const Node *node) {
    bool is_right = is_member(region, node->inputs[1]);
    Sink sink = {node->inputs[is_right], node->inputs[!is_right], is_right, is_right};
    if (is_transpose(sink.scores)) {
        sink.scores = sink.scores->node->inputs[0];
        sink.sums_rows = !is_right;
    }
    return sink;
}

static Size batch_count(Arena *arena, SizeList shape) {
    return size_product(arena, shape.items, shape.count - 2);
}

/* Whether the value's batch can be broadcast to that of the kernel. */
static bool spreads_to_batch(const Fusion *fusion, const Value *value) {
    SizeList shape = fusion->shape;
    for (int from_end = 3; from_end <= value->type->rank; from_end++) {
        Size size = last_size(value, from_end);
        if ((size_t)from_end > shape.count ||
            (!size_is(size, 1) && !size_equal(size, shape.items[shape.count - from_end])))
            return false;
    }
    return true;
}

static void reach_member(Fusion *fusion, Value *value) {
    if (!is_member(fusion->region, value) || map_get(&fusion->reached, value))
        return;
    map_put(fusion->arena, &fusion->reached, value, value);
    Size count = batch_count(fusion->arena, type_shape(value->type));
    fusion->repeats |= !size_equal(count, batch_count(fusion->arena, fusion->shape));
    fusion->regroups |= !spreads_to_batch(fusion, value);
    const Node *node = value->node;
    if (node->op == PRIM_reshape) {
        const Value *x = node->inputs[0];
        for (int end = 3; end <= x->type->rank && end <= value->type->rank; end++)
            fusion->regroups |= !size_equal(last_size(x, end), last_size(value, end));
    }
    if (is_score_matmul(value))
        PUSH(fusion->arena, fusion->products, value);
    for (size_t i = 0; !is_score_matmul(value) && i < node->input_count; i++)
        reach_member(fusion, node->inputs[i]);
}

/* Returns false if the kernel could not tell which matrix of each operand goes with which. */
static bool plan_fusion(Fusion *fusion, NodeVector sinks) {
    const Type *type = read_sink(fusion->region, sinks.items[0]).scores->type;
    fusion->shape = type_shape(type);
    bool has_one_dtype = true;
    for (size_t i = 0; i < sinks.count; i++) {
        reach_member(fusion, read_sink(fusion->region, sinks.items[i]).scores);
        has_one_dtype &= sinks.items[i]->outputs[0]->type->dtype == type->dtype;
    }
    for (size_t i = 0; i < fusion->products.count; i++)
        has_one_dtype &= fusion->products.items[i]->type->dtype == type->dtype;
    return has_one_dtype && type->rank < MAX_RANK && !(fusion->repeats && fusion->regroups) &&
           fusion->products.count + sinks.count <= MOST_MATMULS;
}

static Value *build_transpose(Builder *builder, Value *x) {
    int rank = x->type->rank;
    int axes[MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        axes[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    return build_permute(builder, x, axes);
}

/* The kernel's batch, followed by other sizes. */
static SizeList in_batch(Builder *builder, const Fusion *fusion, const Size *tail, size_t count) {
    size_t leading = fusion->shape.count - 2;
    Size *sizes = NEW_ARRAY(builder_arena(builder), Size, leading + count);
    for (size_t i = 0; i < leading + count; i++)
        sizes[i] = i < leading ? fusion->shape.items[i] : tail[i - leading];
    return (SizeList){sizes, leading + count};
}

static Value *build_operand(Builder *builder, const Fusion *fusion, Value *x) {
    return build_in_batch(builder, x,
                          in_batch(builder, fusion, x->type->sizes + x->type->rank - 2, 2));
}

/* A small batch has its rows summed in parts, which take a result's memory each. */
static Size count_parts(Arena *arena, const Fusion *fusion) {
    Size one = size_constant(1);
    Size wanted = size_ceildiv(arena, size_constant(ENOUGH_PARTS),
                               size_max(arena, batch_count(arena, fusion->shape), one));
    Size most = size_floordiv(arena, fusion->region->rows, size_constant(FEWEST_PART_ROWS));
    return size_max(arena, size_min(arena, wanted, most), one);
}

/* Adds the sink's output to the kernel, and gives it the form of the node's. */
static Value *build_result(Builder *builder, const Fusion *fusion, Node *kernel, const Node *node) {
    Arena *arena = builder_arena(builder);
    Sink sink = read_sink(fusion->region, node);
    const Type *wanted = node->outputs[0]->type;
    Size tail[] = {count_parts(arena, fusion),
                   sink.sums_rows ? fusion->region->columns : fusion->region->rows,
                   last_size(sink.operand, sink.is_transposed ? 2 : 1)};
    SizeList shape = in_batch(builder, fusion, tail + !sink.sums_rows, 2 + sink.sums_rows);
    Value *result =
        node_add_output(kernel, type_tensor(arena, wanted->dtype, (int)shape.count, shape.items));
    if (sink.sums_rows && !size_is(tail[0], 1))
        result = build_reduce(builder, result, 1U << (shape.count - 3), COMBINE_SUM);
    if (sink.is_transposed)
        result = build_transpose(builder, result);
    return build_reshape(builder, result, type_shape(wanted));
}

/* Emits just before the last of the sinks, and replaces them all. */
static void emit_kernel(const Fusion *fusion, NodeVector sinks, const Mask *mask) {
    Arena *arena = fusion->arena;
    const AttentionRegion *region = fusion->region;
    Builder builder = builder_before(sinks.items[sinks.count - 1]);
    Value *spans[2];
    if (mask)
        build_spans(&builder, region, mask, spans);
    ValueVector inputs = {0};
    for (size_t i = 0; i < 2 * fusion->products.count; i++)
        PUSH(arena, inputs,
             build_operand(&builder, fusion, fusion->products.items[i / 2]->node->inputs[i % 2]));
    for (size_t i = 0; i < sinks.count; i++) {
        Sink sink = read_sink(region, sinks.items[i]);
        Value *x = sink.is_transposed ? build_transpose(&builder, sink.operand) : sink.operand;
        PUSH(arena, inputs, build_operand(&builder, fusion, x));
    }
    Node *kernel = build_node(&builder, KERNEL_attention, inputs.items, inputs.count);
    Block *block = node_add_block(kernel);
    RowOutliner outliner = {arena, kernel, fusion->shape, &region->members,
                            .sources = &region->sources};
    for (size_t i = 0; i < fusion->products.count; i++)
        outline_scores(&outliner, fusion->products.items[i]);
    for (size_t i = 0; i < sinks.count; i++)
        block_add_result(block, outline_rows(&outliner, read_sink(region, sinks.items[i]).scores));
    for (size_t i = 0; mask && i < COUNT_OF(spans); i++)
        block_add_result(block, outline_extra(&outliner, spans[i]));
    for (size_t i = 0; i < sinks.count; i++) {
        Value *result = build_result(&builder, fusion, kernel, sinks.items[i]);
        node_replace(sinks.items[i], &result);
    }
}

typedef struct {
    Map nodes;
    bool is_found;
} Dependents;

static void note_dependence(void *context, Value *operand) {
    Dependents *dependents = context;
    dependents->is_found |= operand->node && map_get(&dependents->nodes, operand->node);
}

/* The sinks from `first` on that can share its kernel. What needs their results moves behind them.
 */
static NodeVector gather_sinks(Arena *arena, Node *first, const Map *is_sink, size_t most) {
    NodeVector sinks = {0};
    NodeVector delayed = {0};
    size_t delayed_count = 0;
    Dependents dependents = {0};
    Size batch = batch_count(arena, type_shape(first->outputs[0]->type));
    for (Node *node = first; node && sinks.count < most; node = node->next) {
        dependents.is_found = false;
        node_visit_operands(node, note_dependence, &dependents);
        if (dependents.is_found &&
            (map_get(is_sink, node) || primitive_is(node->op, CLASS_CONTROL)))
            break;
        if (dependents.is_found) {
            PUSH(arena, delayed, node);
        } else if (map_get(is_sink, node) &&
                   size_equal(batch, batch_count(arena, type_shape(node->outputs[0]->type)))) {
            PUSH(arena, sinks, node);
            delayed_count = delayed.count;
        } else {
            continue;
        }
        map_put(arena, &dependents.nodes, node, node);
    }
    Node *after = sinks.count ? sinks.items[sinks.count - 1]->next : NULL;
    for (size_t i = 0; i < delayed_count; i++)
        node_insert(delayed.items[i], first->block, after);
    return sinks;
}

/* A forward pass alone is left to later passes, unless it has a mask to skip by. */
static void split_into_blocks(Arena *arena, const AttentionRegion *region) {
    const Node *scores = region->values.items[0]->node;
    Map is_sink = {0};
    for (size_t i = 0; i < region->sinks.count; i++)
        map_put(arena, &is_sink, region->sinks.items[i], region);
    size_t left = region->sinks.count;
    for (Node *node = scores->block->first; node && left; node = node->next) {
        if (!map_get(&is_sink, node))
            continue;
        Node *previous = node->previous;
        NodeVector sinks =
            gather_sinks(arena, node, &is_sink, left < MOST_SINKS ? left : MOST_SINKS);
        left -= sinks.count;
        for (size_t i = 0; i < sinks.count; i++)
            map_put(arena, &is_sink, sinks.items[i], NULL);
        Fusion fusion = {.arena = arena, .region = region};
        if (!plan_fusion(&fusion, sinks)) {
            node = previous;
            continue;
        }
        bool is_forward = region->sinks.count == 1 && fusion.products.count == 1 &&
                          !fusion.repeats && read_sink(region, node).scores == node->inputs[0];
        Mask mask;
        bool has_mask = find_mask(arena, region, sinks, &mask);
        bool is_long = size_is_guessed(node->graph, region->rows)
                           ? size_equal(region->rows, region->columns)
                           : size_estimate(node->graph, region->rows) >= FEWEST_MASKED_ROWS;
        if (is_forward && !(has_mask && is_long))
            return;
        emit_kernel(&fusion, sinks, has_mask ? &mask : NULL);
        node = previous;
    }
}

/* A matmul by ones makes it a sink. */
static void multiply_total(Node *total) {
    Builder builder = builder_before(total);
    Value *scores = total->inputs[0];
    const Type *result = total->outputs[0]->type;
    int rank = result->rank;
    bool sums_columns = is_unit(total->outputs[0], rank - 1);
    Size sizes[MAX_RANK];
    uint32_t axes = 0;
    for (int axis = 0; axis < rank; axis++) {
        sizes[axis] = scores->type->sizes[axis];
        axes |= (uint32_t)is_unit(total->outputs[0], axis) << axis;
    }
    sizes[rank - 2] = sums_columns ? last_size(scores, 1) : size_constant(1);
    sizes[rank - 1] = sums_columns ? size_constant(1) : last_size(scores, 2);
    Value *ones =
        build_filled(&builder, type_tensor(builder_arena(&builder), result->dtype, rank, sizes), 1);
    Value *sums = sums_columns ? build_binary(&builder, PRIM_matmul, scores, ones)
                               : build_binary(&builder, PRIM_matmul, ones, scores);
    sums = build_reduce(&builder, sums, axes, COMBINE_SUM);
    node_replace(total, &sums);
}

static bool split_in_block(Arena *arena, const Block *block) {
    NodeVector matmuls = {0};
    bool has_changed = false;
    for (Node *node = block->first; node; node = node->next) {
        for (size_t i = 0; primitive_find(node->op) && i < node->block_count; i++)
            has_changed |= split_in_block(arena, node->blocks[i]);
        if (node->op == PRIM_matmul)
            PUSH(arena, matmuls, node);
    }
    Map seen = {0};
    for (size_t i = 0; i < matmuls.count; i++) {
        Node *node = matmuls.items[i];
        AttentionRegion region;
        if (!node->block || map_get(&seen, node->outputs[0]) ||
            !find_attention(arena, node, &region))
            continue;
        for (size_t j = 0; j < region.totals.count; j++)
            multiply_total(region.totals.items[j]);
        if (region.totals.count && !find_attention(arena, node, &region))
            continue;
        for (size_t j = 0; j < region.values.count; j++)
            map_put(arena, &seen, region.values.items[j], node);
        split_into_blocks(arena, &region);
        for (size_t j = 0; j < region.sinks.count; j++)
            has_changed |= !region.sinks.items[j]->block;
    }
    return has_changed;
}

void block_attention(Graph *graph) {
    Guard guard;
    if (split_in_block(arena_create_guarded(&guard), graph->body))
        simplify(graph);
    guard_release(&guard);
}
