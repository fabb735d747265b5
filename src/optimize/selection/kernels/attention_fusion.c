/* Two products with only local work between them become one contraction, whose block is that work,
 * so that what the first gives to the second never reaches memory. */
#include "optimize/selection/rewriter.h"

enum {
    MOST_MEMBERS = 48,
    MOST_REDUCTIONS = 4,
    LONGEST_SEARCH = 24,
    FEWEST_ATTENTION_ROWS = 5, /* fewer do not repay staging the keys and values */
    LARGEST_HEAD = 256,
};

typedef struct {
    Rewriter *rewriter;
    Value *source;
    Node *sink; /* which takes the chain's end as its first input */
    bool allows_rows;
    size_t member_count;
    size_t reduction_count;
    Map reached;
    Map copies;
    Node *contraction;
} Chain;

static Size row_count(Arena *arena, const Value *value) {
    return size_product(arena, value->type->sizes, value->type->rank - 1);
}

/* Whether each row of the result comes from the same row of the operand. */
static bool keeps_rows(const Chain *chain, const Node *node) {
    if (node->op == PRIM_reduce)
        return reduces_only(node, node->inputs[0]->type->rank - 1);
    if (node->op != PRIM_reshape && node->op != PRIM_broadcast)
        return false;
    Arena *arena = chain->rewriter->arena;
    const Value *result = node->outputs[0];
    return result->type->rank > 0 &&
           size_equal(row_count(arena, result), row_count(arena, chain->source)) &&
           (size_is(extent_of(result, -1), 1) ||
            size_equal(extent_of(result, -1), extent_of(chain->source, -1)));
}

/* Whether all that follows from the value ends in the sink. */
static bool follow(Chain *chain, const Value *value) {
    if (map_get(&chain->reached, value))
        return true;
    map_put(chain->rewriter->constancy.arena, &chain->reached, value, value);
    chain->reduction_count += value_op(value) == PRIM_reduce;
    if (++chain->member_count > MOST_MEMBERS || chain->reduction_count > MOST_REDUCTIONS)
        return false;
    for (const Use *use = value->uses; use; use = use->next) {
        const Node *user = use->user;
        if (user == chain->sink && use->index == 0)
            continue;
        bool is_local = primitive_is(user->op, CLASS_ELEMENTWISE) ||
                        (chain->allows_rows && keeps_rows(chain, user));
        if (!is_local || user->block != chain->sink->block || !follow(chain, user->outputs[0]))
            return false;
    }
    return true;
}

/* Searches upwards from the value for a node of `op` at which a chain starts. */
static bool find_source(Chain *chain, Value *value, Symbol op, int *budget) {
    const Node *node = value->node;
    if (!node || node->block != chain->sink->block || --*budget < 0)
        return false;
    if (node->op == op) {
        *chain = (Chain){chain->rewriter, value, chain->sink, .allows_rows = chain->allows_rows};
        return follow(chain, value);
    }
    bool is_local = primitive_is(node->op, CLASS_ELEMENTWISE) || node->op == PRIM_reshape;
    /* The last operand of a select is most often the one that is not a mask or a fill. */
    for (size_t i = 0; is_local && i < node->input_count; i++) {
        size_t input = node->op == PRIM_select ? node->input_count - 1 - i : i;
        if (find_source(chain, node->inputs[input], op, budget))
            return true;
    }
    return false;
}

static bool find_chain(Chain *chain, Symbol op) {
    int budget = LONGEST_SEARCH;
    return find_source(chain, chain->sink->inputs[0], op, &budget);
}

/* The value's shape, with the leading axes of the chain's end. */
static SizeList shape_in_block(const Chain *chain, const Value *value) {
    const Type *end = chain->sink->inputs[0]->type;
    Size *sizes = COPY_ARRAY(chain->rewriter->arena, Size, end->sizes, end->rank);
    sizes[end->rank - 1] = extent_of(value, -1);
    return (SizeList){sizes, end->rank};
}

static Value *copy_into_block(Chain *chain, Value *value);

static Value *copy_member(Chain *chain, const Node *node) {
    Value *inputs[3];
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = copy_into_block(chain, node->inputs[i]);
    Builder builder = {.block = chain->contraction->blocks[0], .debug = node->debug};
    switch (node->op) {
    case PRIM_reshape:
        return inputs[0];
    case PRIM_broadcast:
        return build_broadcast(&builder, inputs[0], shape_in_block(chain, node->outputs[0]));
    case PRIM_reduce:
        return build_reduce(&builder, inputs[0], 1U << (inputs[0]->type->rank - 1),
                            (Combine)node_int(node, ATTR_combine));
    default:
        return build_like(&builder, node, inputs);
    }
}

static Value *copy_into_block(Chain *chain, Value *value) {
    Value *copy = map_get(&chain->copies, value);
    if (copy)
        return copy;
    if (map_get(&chain->reached, value)) {
        copy = copy_member(chain, value->node);
    } else {
        Builder builder = builder_before(chain->contraction);
        Value *extra = build_reshape(&builder, value, shape_in_block(chain, value));
        node_add_input(chain->contraction, extra);
        copy = block_add_parameter(chain->contraction->blocks[0], extra->type);
    }
    map_put(chain->rewriter->constancy.arena, &chain->copies, value, copy);
    return copy;
}

/* Gives the contraction its block. */
static void outline_chain(Chain *chain, Node *contraction) {
    Value *end = chain->sink->inputs[0];
    chain->contraction = contraction;
    Block *block = node_add_block(contraction);
    SizeList shape = type_shape(end->type);
    Value *sums = block_add_parameter(
        block, type_tensor(chain->rewriter->arena, end->type->dtype, end->type->rank, shape.items));
    map_put(chain->rewriter->constancy.arena, &chain->copies, chain->source, sums);
    block_add_result(block, copy_into_block(chain, end));
}

static bool is_worth_attending(Rewriter *rewriter, const Node *first, const Node *second) {
    const Value *scores = first->outputs[0];
    const Value *weights = second->inputs[0];
    return dtype_is_float(scores->type->dtype) && scores->type->dtype == weights->type->dtype &&
           size_equal(extent_of(scores, -1), extent_of(weights, -1)) &&
           size_equal(extent_of(scores, -2), extent_of(weights, -2)) &&
           !is_constant(rewriter, first->inputs[1]) && !is_constant(rewriter, second->inputs[1]) &&
           estimate(rewriter, extent_of(scores, -2)) >= FEWEST_ATTENTION_ROWS &&
           estimate(rewriter, extent_of(scores, -1)) >= FEWEST_ATTENTION_ROWS &&
           estimate(rewriter, extent_of(first->inputs[0], -1)) <= LARGEST_HEAD &&
           estimate(rewriter, extent_of(second->outputs[0], -1)) <= LARGEST_HEAD;
}

Value *match_attention(Rewriter *rewriter, Node *node) {
    Chain chain = {.rewriter = rewriter, .sink = node, .allows_rows = true};
    if (!find_chain(&chain, PRIM_matmul) || chain.reduction_count == 0 ||
        !is_worth_attending(rewriter, chain.source->node, node))
        return NULL;
    const Type *type = node->outputs[0]->type;
    Value *inputs[] = {NULL, NULL, node->inputs[1]};
    for (size_t i = 0; i < 2; i++) {
        Value *operand = chain.source->node->inputs[i];
        inputs[i] = build_regroup(rewriter, operand, 0, operand->type->rank - 2,
                                  (SizeList){type->sizes, type->rank - 2});
    }
    Value *result = build_kernel_node(rewriter, KERNEL_attention, inputs, 3, type);
    outline_chain(&chain, result->node);
    return result;
}

/* The pointwise product goes line by line, so its tiles need lines of some length. */
static bool is_worth_expanding(Rewriter *rewriter, const Node *pointwise) {
    enum { SHORTEST_LINE = 10 };
    const Value *widened = pointwise->outputs[0];
    double inputs = estimate(rewriter, extent_of(pointwise->inputs[0], -1));
    return inputs <= estimate(rewriter, extent_of(widened, -1)) &&
           estimate(rewriter, extent_of(widened, 2)) >= SHORTEST_LINE;
}

Value *match_expansion(Rewriter *rewriter, Node *node) {
    Chain chain = {.rewriter = rewriter, .sink = node};
    if (!is_depthwise(rewriter, node) || !find_chain(&chain, KERNEL_conv))
        return NULL;
    const Node *pointwise = chain.source->node;
    if (!type_equal(chain.source->type, node->inputs[0]->type) || !is_pointwise(pointwise) ||
        !is_worth_expanding(rewriter, pointwise))
        return NULL;
    Value *inputs[] = {build_dense_image(rewriter, pointwise->inputs[0]),
                       pack_filters(rewriter, node->inputs[1], 1),
                       pack_filters(rewriter, pointwise->inputs[1], 1)};
    Value *result = build_convolution_kernel(rewriter, KERNEL_expand_depthwise, node, inputs, 3);
    outline_chain(&chain, result->node);
    return result;
}
