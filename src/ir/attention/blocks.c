/* Computes attention over long sequences in a loop over blocks of rows.
 *
 * Each iteration computes its rows of the scores, and only the columns that a mask leaves it. A
 * matmul with those either gives rows of a result, or adds to its columns. Matmuls that need the
 * results of others, as a backward pass does, get a loop of their own and compute the scores again.
 */
#include "ir/attention/blocks.h"

#include <math.h>

#include "ir/cost.h"
#include "ir/loop.h"
#include "ir/match.h"
#include "ir/passes/passes.h"

enum {
    BLOCK_ROWS = 128,
    FEWEST_MASKED_ROWS = 512, /* for blocks to pay in what would be one kernel anyway */
    BLOCK_BYTES = 4 << 20,    /* of one matrix of scores, for as much of the batch as fits */
};

typedef struct {
    Size start;
    Size length;
} Extent;

/* What one of the last two axes of a matrix runs over. */
typedef enum { ALONG_OTHER, ALONG_ROWS, ALONG_COLUMNS } Direction;

/* The part of the scores that an iteration computes. */
typedef struct {
    Arena *arena;
    const AttentionRegion *region;
    Builder builder;
    Extent rows;
    Extent columns;
    int batch_rank; /* or 0, if the batch is taken whole */
    Extent batch[MAX_RANK];
    Map parts;
} Window;

typedef struct {
    Size starts[MAX_RANK];
    Size sizes[MAX_RANK];
    SizeList shape;
} Place;

static void find_place(const Window *window, const Value *value, Direction down, Direction across,
                       Place *place) {
    int rank = value->type->rank;
    place->shape = (SizeList){place->sizes, rank};
    for (int axis = 0; axis < rank; axis++) {
        Direction direction = axis == rank - 2 ? down : axis == rank - 1 ? across : ALONG_OTHER;
        Extent extent = {.length = value->type->sizes[axis]};
        if (direction != ALONG_OTHER)
            extent = direction == ALONG_ROWS ? window->rows : window->columns;
        else if (axis < window->batch_rank && rank == window->batch_rank + 2)
            extent = window->batch[axis];
        if (is_unit(value, axis))
            extent = (Extent){.length = size_constant(1)};
        place->starts[axis] = extent.start;
        place->sizes[axis] = extent.length;
    }
}

static Value *slice_part(Window *window, Value *value, Direction down, Direction across) {
    Place place;
    find_place(window, value, down, across, &place);
    return build_slice(&window->builder, value, place.starts, NULL, place.sizes);
}

/* The part of an iota along one axis, or of one that counts all elements for an axis of -1. */
static Value *count_part(Window *window, const Value *value, const Place *place, int64_t counted) {
    Builder *builder = &window->builder;
    Value *sum = NULL;
    for (int axis = 0; axis < value->type->rank; axis++) {
        if (counted >= 0 && axis != counted)
            continue;
        Value *start =
            build_broadcast(builder, build_size(builder, place->starts[axis]), place->shape);
        Value *index =
            build_binary(builder, PRIM_add, build_iota(builder, place->shape, axis), start);
        Value *size =
            build_broadcast(builder, build_size(builder, value->type->sizes[axis]), place->shape);
        sum =
            sum ? build_binary(builder, PRIM_add, build_binary(builder, PRIM_mul, sum, size), index)
                : index;
    }
    return sum;
}

static bool has_batch(const Value *value) {
    for (int axis = 0; axis < value->type->rank - 2; axis++)
        if (!is_unit(value, axis))
            return true;
    return false;
}

static Value *part_of(Window *window, Value *value);

static Value *compute_part(Window *window, Value *value) {
    Builder *builder = &window->builder;
    const Node *node = value->node;
    bool is_source = map_get(&window->region->sources, value);
    if ((!is_source && !is_member(window->region, value)) ||
        (window->batch_rank && node->op == PRIM_reshape && has_batch(value) &&
         node->inputs[0]->type->rank > 1))
        return slice_part(window, value, ALONG_ROWS, ALONG_COLUMNS);
    Place place;
    find_place(window, value, ALONG_ROWS, ALONG_COLUMNS, &place);
    if (node->op == PRIM_iota || node->inputs[0]->type->rank == 1)
        return count_part(window, value, &place,
                          node->op == PRIM_iota ? node_int(node, ATTR_axis) : -1);
    Value *inputs[3];
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = !is_score_matmul(value) ? part_of(window, node->inputs[i])
                    : i ? slice_part(window, node->inputs[i], ALONG_OTHER, ALONG_COLUMNS)
                        : slice_part(window, node->inputs[i], ALONG_ROWS, ALONG_OTHER);
    builder->debug = node->debug;
    if (node->op == PRIM_reshape)
        return build_reshape(builder, inputs[0], place.shape);
    return node->op == PRIM_broadcast ? build_broadcast(builder, inputs[0], place.shape)
                                      : build_like(builder, node, inputs);
}

static Value *part_of(Window *window, Value *value) {
    Value *part = map_get(&window->parts, value);
    if (!part) {
        part = compute_part(window, value);
        map_put(window->arena, &window->parts, value, part);
    }
    return part;
}

/* Gives the sink's result, after this iteration's share has gone into it. */
static Value *emit_sink(Window *window, const Node *sink, Value *result) {
    Builder *builder = &window->builder;
    bool is_right = is_member(window->region, sink->inputs[1]);
    bool sums_rows = is_transpose(sink->inputs[is_right]) != is_right;
    Direction summed = sums_rows ? ALONG_ROWS : ALONG_COLUMNS;
    Direction kept = sums_rows ? ALONG_COLUMNS : ALONG_ROWS;
    Value *inputs[2];
    inputs[is_right] = part_of(window, sink->inputs[is_right]);
    inputs[!is_right] = slice_part(window, sink->inputs[!is_right], is_right ? ALONG_OTHER : summed,
                                   is_right ? summed : ALONG_OTHER);
    builder->debug = sink->debug;
    Value *share = build_like(builder, sink, inputs);
    Place place;
    find_place(window, result, is_right ? ALONG_OTHER : kept, is_right ? kept : ALONG_OTHER,
               &place);
    if (sums_rows)
        share = build_binary(builder, PRIM_add,
                             build_slice(builder, result, place.starts, NULL, place.sizes), share);
    return build_update_slice(builder, result, share, place.starts, NULL);
}

/* The `index`th of the parts of a size, of which only the last may be shorter than `length`. */
static Extent part_at(Arena *arena, Size size, int64_t length, Size index) {
    Extent extent = {size_scale(arena, index, length), size_constant(length)};
    if (!size_is(size_mod(arena, size, extent.length), 0))
        extent.length =
            size_min(arena, extent.length,
                     size_max(arena, size_sub(arena, size, extent.start), size_constant(0)));
    return extent;
}

/* Opens a loop over such parts, which carries the results. They become its parameters. */
static Extent open_loop(Window *window, Size size, int64_t length, ValueVector results) {
    Arena *arena = builder_arena(&window->builder);
    Size count = size_ceildiv(arena, size, size_constant(length));
    Builder outside = window->builder;
    Node *loop = build_loop(&outside, count, &window->builder);
    for (size_t i = 0; i < results.count; i++)
        results.items[i] = loop_carry(loop, results.items[i], false);
    return part_at(arena, size, length,
                   bind_counter(&window->builder, loop->blocks[0]->parameters[0], count));
}

static bool has_one_batch_shape(const AttentionRegion *region) {
    const Type *first = region->values.items[0]->type;
    for (size_t i = 1; i < region->values.count; i++) {
        const Type *type = region->values.items[i]->type;
        if (!sizes_equal((SizeList){first->sizes, first->rank - 2},
                         (SizeList){type->sizes, type->rank - 2}))
            return false;
    }
    return true;
}

/* Takes as much of the batch at a time as stays in the cache. */
static void open_batch_loops(Window *window, ValueVector results) {
    const Graph *graph = window->builder.block->graph;
    const Type *type = window->region->values.items[0]->type;
    double bytes = BLOCK_ROWS * size_estimate(graph, window->region->columns) *
                   (double)dtype_size(type->dtype);
    int64_t lengths[MAX_RANK] = {0};
    window->batch_rank = type->rank - 2;
    for (int axis = window->batch_rank - 1; axis >= 0; axis--) {
        double size = fmax(size_estimate(graph, type->sizes[axis]), 1);
        double parts = ceil(size / fmax(floor(BLOCK_BYTES / fmax(bytes, 1)), 1));
        lengths[axis] = parts > 1 ? (int64_t)ceil(size / parts) : 0;
        bytes *= size;
    }
    for (int axis = 0; axis < window->batch_rank; axis++)
        window->batch[axis] = lengths[axis]
                                  ? open_loop(window, type->sizes[axis], lengths[axis], results)
                                  : (Extent){.length = type->sizes[axis]};
}

/* Emits just before the last of the sinks, and replaces them all. */
static void emit_blocks(Arena *arena, const AttentionRegion *region, NodeVector sinks,
                        const Mask *mask, bool is_one_kernel) {
    Node *last = sinks.items[sinks.count - 1];
    Window window = {.arena = arena,
                     .region = region,
                     .builder = builder_before(last),
                     .columns = {.length = region->columns}};
    Builder *builder = &window.builder;
    Value *is_moderate = mask ? build_moderation(builder, region, mask) : NULL;
    ValueVector results = {0};
    for (size_t i = 0; i < sinks.count; i++)
        PUSH(arena, results, build_filled(builder, sinks.items[i]->outputs[0]->type, 0));
    window.rows = open_loop(&window, region->rows, BLOCK_ROWS, results);
    if (mask) {
        bind_visible_columns(builder, mask, part_of(&window, mask->value), is_moderate,
                             &window.columns.start, &window.columns.length);
        window.parts = (Map){0};
    }
    if (!is_one_kernel && has_one_batch_shape(region))
        open_batch_loops(&window, results);
    for (size_t i = 0; i < sinks.count; i++) {
        Value *parameter = results.items[i];
        loop_set_next(parameter, emit_sink(&window, sinks.items[i], parameter));
        for (; parameter->block->owner->block != last->block; parameter = loop_initial(parameter))
            loop_set_next(loop_initial(parameter), loop_result(parameter));
        results.items[i] = loop_result(parameter);
    }
    for (size_t i = 0; i < sinks.count; i++)
        node_replace(sinks.items[i], &results.items[i]);
}

typedef struct {
    Map nodes;
    bool is_found;
} Dependents;

static void note_dependence(void *context, Value *operand) {
    Dependents *dependents = context;
    dependents->is_found |= operand->node && map_get(&dependents->nodes, operand->node);
}

/* The sinks from `first` on that can share its loop. What needs their results moves behind them. */
static NodeVector gather_sinks(Arena *arena, Node *first, const Map *is_sink, size_t most) {
    NodeVector sinks = {0};
    NodeVector delayed = {0};
    size_t delayed_count = 0;
    Dependents dependents = {0};
    for (Node *node = first; node && sinks.count < most; node = node->next) {
        dependents.is_found = false;
        node_visit_operands(node, note_dependence, &dependents);
        if (dependents.is_found &&
            (map_get(is_sink, node) || primitive_is(node->op, CLASS_CONTROL)))
            break;
        if (dependents.is_found) {
            PUSH(arena, delayed, node);
        } else if (map_get(is_sink, node)) {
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

/* A forward pass alone becomes one kernel that keeps no scores, so only a mask calls for blocks. */
static void split_into_blocks(Arena *arena, const AttentionRegion *region) {
    const Node *scores = region->values.items[0]->node;
    size_t matmul_count = 0;
    for (size_t i = 0; i < region->values.count; i++)
        matmul_count += is_score_matmul(region->values.items[i]);
    Map is_sink = {0};
    for (size_t i = 0; i < region->sinks.count; i++)
        map_put(arena, &is_sink, region->sinks.items[i], region);
    size_t left = region->sinks.count;
    for (Node *node = scores->block->first; node && left; node = node->next) {
        if (!map_get(&is_sink, node))
            continue;
        Node *previous = node->previous;
        NodeVector sinks = gather_sinks(arena, node, &is_sink, left);
        left -= sinks.count;
        for (size_t i = 0; i < sinks.count; i++)
            map_put(arena, &is_sink, sinks.items[i], NULL);
        bool is_one_kernel = sinks.count == 1 && is_member(region, node->inputs[0]) &&
                             !is_transpose(node->inputs[0]) && (matmul_count == 1 || left);
        Mask mask;
        bool has_mask = find_mask(arena, region, sinks, &mask);
        bool is_long = size_is_guessed(node->graph, region->rows)
                           ? size_equal(region->rows, region->columns)
                           : size_estimate(node->graph, region->rows) >= FEWEST_MASKED_ROWS;
        if (is_one_kernel && !left && region->sinks.count == 1 && !(has_mask && is_long))
            return;
        emit_blocks(arena, region, sinks, has_mask ? &mask : NULL, is_one_kernel);
        node = previous;
    }
}

static bool split_in_block(Arena *arena, const Block *block) {
    NodeVector matmuls = {0};
    bool has_changed = false;
    for (Node *node = block->first; node; node = node->next) {
        for (size_t i = 0; i < node->block_count; i++)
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
        for (size_t j = 0; j < region.values.count; j++)
            map_put(arena, &seen, region.values.items[j], node);
        split_into_blocks(arena, &region);
        has_changed |= !region.sinks.items[0]->block;
    }
    return has_changed;
}

void block_attention(Graph *graph) {
    Guard guard;
    if (split_in_block(arena_create_guarded(&guard), graph->body))
        simplify(graph);
    guard_release(&guard);
}
