/* Attention fusion. Two matmuls with only work on whole rows between them become one contraction,
 * whose block is that work, so the scores never reach memory. A pointwise convolution and the
 * depthwise one after it are fused in the same way. */
#include "ir/attention.h"
#include "optimize/selection/quantization/quantized.h"
#include "optimize/tiling/attention_plan.h"
#include "support/memory.h"

enum {
    MOST_MEMBERS = 48,
    MOST_REDUCTIONS = 4,
    LONGEST_SEARCH = 24,
    FEWEST_ATTENTION_ROWS = 5, /* fewer do not repay staging their operands */
    SHORTEST_CACHED_HEAD = 32,
    MANY_HEADS = 8,
    LARGEST_HEAD = 256,
};

/* The nodes between two contractions. */
typedef struct {
    Rewriter *rewriter;
    Value *source;
    Node *sink; /* which takes the subgraph's end as its first input */
    bool allows_rows;
    size_t reduction_count;
    Map reached;
} Subgraph;

static Size row_count(Arena *arena, const Value *value) {
    return size_product(arena, value->type->sizes, value->type->rank - 1);
}

/* Whether each row of the result comes from the same row of the operand. */
static bool keeps_rows(const Subgraph *subgraph, const Node *node) {
    if (node->op == PRIM_reduce)
        return reduces_only(node, node->inputs[0]->type->rank - 1);
    if (node->op != PRIM_reshape && node->op != PRIM_broadcast)
        return false;
    Arena *arena = subgraph->rewriter->arena;
    const Value *result = node->outputs[0];
    return result->type->rank > 0 &&
           size_equal(row_count(arena, result), row_count(arena, subgraph->source)) &&
           (size_is(extent_of(result, -1), 1) ||
            size_equal(extent_of(result, -1), extent_of(subgraph->source, -1)));
}

/* Whether all that follows from the value ends in the sink. */
static bool follow(Subgraph *subgraph, const Value *value) {
    if (map_get(&subgraph->reached, value))
        return true;
    map_put(subgraph->rewriter->constancy.arena, &subgraph->reached, value, value);
    subgraph->reduction_count += value_op(value) == PRIM_reduce;
    if (subgraph->reached.count > MOST_MEMBERS || subgraph->reduction_count > MOST_REDUCTIONS)
        return false;
    for (const Use *use = value->uses; use; use = use->next) {
        const Node *user = use->user;
        if (user == subgraph->sink && use->index == 0)
            continue;
        bool is_local = primitive_is(user->op, CLASS_ELEMENTWISE) ||
                        (subgraph->allows_rows && keeps_rows(subgraph, user));
        if (!is_local || user->block != subgraph->sink->block ||
            !follow(subgraph, user->outputs[0]))
            return false;
    }
    return true;
}

/* Searches upwards from the value for a node of `op` at which a subgraph starts. */
static bool find_source(Subgraph *subgraph, Value *value, Symbol op, int *budget) {
    const Node *node = value->node;
    if (!node || node->block != subgraph->sink->block || --*budget < 0)
        return false;
    if (node->op == op) {
        *subgraph = (Subgraph){subgraph->rewriter, value, subgraph->sink,
                               .allows_rows = subgraph->allows_rows};
        return follow(subgraph, value);
    }
    bool is_local = primitive_is(node->op, CLASS_ELEMENTWISE) || node->op == PRIM_reshape;
    /* The last operand of a select is most often the one that is not a mask or a fill. */
    for (size_t i = 0; is_local && i < node->input_count; i++) {
        size_t input = node->op == PRIM_select ? node->input_count - 1 - i : i;
        if (find_source(subgraph, node->inputs[input], op, budget))
            return true;
    }
    return false;
}

/* Gives the contraction its block. */
static void outline_subgraph(const Subgraph *subgraph, Node *contraction) {
    Value *end = subgraph->sink->inputs[0];
    Block *block = node_add_block(contraction);
    RowOutliner outliner = {subgraph->rewriter->constancy.arena, contraction, type_shape(end->type),
                            .members = &subgraph->reached};
    outline_scores(&outliner, subgraph->source);
    block_add_result(block, outline_rows(&outliner, end));
}

/* Whether the kernel would read a cache where it lies. Tasks then share out whole heads, so those
 * must be many, or too small to be worth splitting. */
static bool reads_cache_in_place(Rewriter *rewriter, const Node *first, const Node *second) {
    Arena *arena = rewriter->arena;
    const Type *type = first->outputs[0]->type;
    Value *operands[] = {first->inputs[0], first->inputs[1], second->inputs[1]};
    for (size_t i = 0; i < COUNT_OF(operands); i++) {
        int axis = operands[i]->type->rank - (i == 1 ? 2 : 1);
        if (!size_is(view_of(arena, operands[i]).strides[axis], 1) ||
            !size_is_constant(extent_of(operands[i], axis)) ||
            extent_of(operands[i], axis).constant < SHORTEST_CACHED_HEAD)
            return false;
    }
    double heads = estimate(rewriter, size_product(arena, type->sizes, type->rank - 2));
    double bytes =
        estimate(rewriter, type_count(arena, operands[1]->type)) * (double)dtype_size(type->dtype);
    return heads >= MANY_HEADS ||
           (heads > 1 && bytes / heads <= (double)rewriter->target->l2_bytes / 4);
}

/* A length that is short now may be long in the next call, and the kernel suits both. */
static bool is_worth_fusing(Rewriter *rewriter, const Node *first, const Node *second) {
    const Value *scores = first->outputs[0];
    const Value *weights = second->inputs[0];
    return dtype_is_float(scores->type->dtype) && scores->type->dtype == weights->type->dtype &&
           size_equal(extent_of(scores, -1), extent_of(weights, -1)) &&
           size_equal(extent_of(scores, -2), extent_of(weights, -2)) &&
           !is_constant(rewriter, first->inputs[1]) && !is_constant(rewriter, second->inputs[1]) &&
           (size_range(extent_of(scores, -2)).max >= FEWEST_ATTENTION_ROWS ||
            reads_cache_in_place(rewriter, first, second)) &&
           size_range(extent_of(scores, -1)).max >= FEWEST_ATTENTION_ROWS &&
           estimate(rewriter, extent_of(first->inputs[0], -1)) <= LARGEST_HEAD &&
           estimate(rewriter, extent_of(second->outputs[0], -1)) <= LARGEST_HEAD;
}

Value *match_attention(Rewriter *rewriter, Node *node) {
    Subgraph subgraph = {.rewriter = rewriter, .sink = node, .allows_rows = true};
    if (!find_source(&subgraph, node->inputs[0], PRIM_matmul, &(int){LONGEST_SEARCH}) ||
        subgraph.reduction_count == 0 || !is_worth_fusing(rewriter, subgraph.source->node, node))
        return NULL;
    const Type *type = node->outputs[0]->type;
    Value *inputs[] = {NULL, NULL, node->inputs[1]};
    for (size_t i = 0; i < 2; i++) {
        Value *operand = subgraph.source->node->inputs[i];
        inputs[i] = build_regroup(rewriter, operand, 0, operand->type->rank - 2,
                                  (SizeList){type->sizes, type->rank - 2});
    }
    Value *result = build_kernel_node(rewriter, KERNEL_attention, inputs, 3, type);
    outline_subgraph(&subgraph, result->node);
    return result;
}

/* Rounding a key takes as long as dot instructions save on about ten rows, and rounding a score as
 * long as they save on ten elements of a head. */
Value *attend_in_bf16(Rewriter *rewriter, Node *node) {
    enum { FEWEST_USES = 24 };
    const Value *queries = node->inputs[0];
    const Value *result = node->outputs[0];
    bool is_forward = node->output_count == 1 && attention_product_count(node) == 1 &&
                      result->type->rank == queries->type->rank;
    if (is_forward && result->type->dtype == DTYPE_F32 &&
        dot_for_encoding(rewriter->target, ENCODING_BF16_PAIRS) &&
        estimate(rewriter, extent_of(queries, -2)) >= FEWEST_USES &&
        estimate(rewriter, extent_of(queries, -1)) + estimate(rewriter, extent_of(result, -1)) >=
            FEWEST_USES)
        node_set(node, attribute_int(ATTR_encoding, ENCODING_BF16_PAIRS));
    return NULL;
}

/* The pointwise matmul goes line by line, so its tiles need lines of some length. */
static bool is_worth_expanding(Rewriter *rewriter, const Node *pointwise) {
    enum { SHORTEST_LINE = 10 };
    const Value *widened = pointwise->outputs[0];
    double inputs = estimate(rewriter, extent_of(pointwise->inputs[0], -1));
    return inputs <= estimate(rewriter, extent_of(widened, -1)) &&
           estimate(rewriter, extent_of(widened, 2)) >= SHORTEST_LINE;
}

/* A pointwise convolution of integers has had its operands packed already. */
Value *match_expansion(Rewriter *rewriter, Node *node) {
    Subgraph subgraph = {.rewriter = rewriter, .sink = node};
    Value *widened = node->inputs[0];
    if (!is_depthwise(rewriter, node))
        return NULL;
    bool is_packed = find_source(&subgraph, widened, KERNEL_direct_conv, &(int){LONGEST_SEARCH});
    if (!is_packed && !find_source(&subgraph, widened, KERNEL_conv, &(int){LONGEST_SEARCH}))
        return NULL;
    const Node *pointwise = subgraph.source->node;
    const Type *sums = subgraph.source->type;
    if (!sizes_equal(type_shape(sums), type_shape(widened->type)) ||
        dtype_size(sums->dtype) != dtype_size(widened->type->dtype) || !is_pointwise(pointwise) ||
        !is_worth_expanding(rewriter, pointwise))
        return NULL;
    if (!is_packed && suits_bf16_dots(rewriter, pointwise)) {
        pointwise = convolve_in_bf16(rewriter, pointwise)->node;
        is_packed = true;
    }
    Value *inputs[] = {build_dense_image(rewriter, pointwise->inputs[0]),
                       pack_depthwise_filters(rewriter, node->inputs[1], 0),
                       is_packed ? pointwise->inputs[1]
                                 : pack_filters(rewriter, pointwise->inputs[1], 1)};
    Value *result = build_convolution_kernel(rewriter, KERNEL_expand_depthwise, node, inputs, 3);
    node_set(result->node,
             attribute_int(ATTR_encoding,
                           is_packed ? node_int(pointwise, ATTR_encoding) : ENCODING_PLAIN));
    outline_subgraph(&subgraph, result->node);
    return result;
}
