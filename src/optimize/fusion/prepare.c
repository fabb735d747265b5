/* Rewrites that give fusion the forms it handles best. */
#include "ir/loop.h"
#include "optimize/fusion/fuse.h"
#include "optimize/passes.h"
#include "optimize/tiling/contraction.h"

enum {
    SHORT_TRAILING_AXES = 4,
    TINY_CONCAT = 64,
    FEW_PARTS = 3,
    MANY_REPEATS = 4,
    LONGEST_SUNK_CHAIN = 8,
    LONGEST_EPILOGUE = 64,
    LARGE_TRANSPOSE = 1 << 13,
    TRANSPOSED_SIDE = 8,
    MANY_KEYS = 1 << 10,
};

bool is_immediate(const Node *node) {
    return node->op == PRIM_constant && tensor_count(node_tensor(node, ATTR_value)) == 1;
}

bool is_update(Symbol op) {
    return op == PRIM_update_slice || op == PRIM_scatter;
}

static bool is_worth_sinking(const Value *value, int depth) {
    Symbol op = value_op(value);
    if (depth == LONGEST_SUNK_CHAIN || op == SYMBOL_NONE)
        return false;
    if (op == PRIM_reshape)
        return is_worth_sinking(value->node->inputs[0], depth + 1);
    return op == PRIM_broadcast || op == PRIM_iota || op == PRIM_size_value ||
           is_immediate(value->node);
}

static void sink_inputs(Node *node, int depth) {
    for (size_t i = 0; i < node->input_count; i++) {
        Value *input = node->inputs[i];
        if (value_block(input) == node->block || !is_worth_sinking(input, depth))
            continue;
        Map values = {0};
        Node *copy = node_clone(input->node, node->block, node, node->graph->arena, &values);
        node_set_input(node, i, copy->outputs[0]);
        sink_inputs(copy, depth + 1);
    }
}

/* A contraction reads its operand in place only if all the views that lead there are in its block.
 */
static void sink_views(Node *contraction, size_t operand) {
    Arena *arena = contraction->graph->arena;
    if (value_block(contraction->inputs[operand]) != contraction->block)
        return;
    const Value *base = view_of(arena, contraction->inputs[operand]).base;
    for (Node *user = contraction; user->inputs[operand] != base; operand = 0) {
        Node *view = user->inputs[operand]->node;
        if (view->block != contraction->block) {
            view = node_clone(view, user->block, user, arena, &(Map){0});
            node_set_input(user, operand, view->outputs[0]);
        }
        user = view;
    }
}

Value *sink_sources(void *unused, Node *node) {
    (void)unused;
    if (node->block->owner && primitive_is(node->block->owner->op, CLASS_CONTROL) &&
        primitive_find(node->op))
        sink_inputs(node, 0);
    for (size_t i = 0; node->block->owner && is_contraction(node) && i < node->input_count; i++)
        if (contraction_reads_strided(node, i))
            sink_views(node, i);
    return NULL;
}

/* Evaluating a concat means evaluating every part under a guard. */
static bool concat_is_evaluated(const Node *node) {
    Arena *arena = node->graph->arena;
    const Type *type = node->outputs[0]->type;
    int64_t axis = node_int(node, ATTR_axis);
    if (is_constant_at_most(size_product(arena, type->sizes + axis, type->rank - axis),
                            SHORT_TRAILING_AXES))
        return node->input_count <= SHORT_TRAILING_AXES;
    if (is_constant_at_most(type_count(arena, type), TINY_CONCAT))
        return node->input_count <= SHORT_TRAILING_AXES;
    for (const Use *use = node->outputs[0]->uses; use; use = use->next)
        if (!primitive_is(use->user->op, CLASS_ELEMENTWISE))
            return false;
    for (size_t i = 0; i < node->input_count; i++) {
        const Value *part = node->inputs[i];
        while (value_op(part) == PRIM_reshape)
            part = part->node->inputs[0];
        if (value_op(part) == PRIM_reduce)
            return false;
    }
    return node->input_count <= FEW_PARTS;
}

Value *split_concat(void *unused, Node *node) {
    (void)unused;
    if (node->op != PRIM_concat || concat_is_evaluated(node))
        return NULL;
    Builder builder = builder_before(node);
    int64_t axis = node_int(node, ATTR_axis);
    Node *empty = build_node(&builder, KERNEL_empty, NULL, 0);
    Value *whole = node_add_output(empty, node->outputs[0]->type);
    Size starts[MAX_RANK] = {0};
    for (size_t i = 0; i < node->input_count; i++) {
        Value *part = node->inputs[i];
        whole = build_update_slice(&builder, whole, part, starts, NULL);
        starts[axis] = size_add(node->graph->arena, starts[axis], part->type->sizes[axis]);
    }
    return whole;
}

/* An object is compiled without knowing how many edges a node has. */
static bool repeats_rows(const Node *gather) {
    Graph *graph = gather->graph;
    Size table = type_count(graph->arena, gather->inputs[0]->type);
    Size result = type_count(graph->arena, gather->outputs[0]->type);
    if (size_is_guessed(graph, table) && size_is_guessed(graph, result))
        return !provably_at_most(graph->arena, result, table);
    return size_estimate(graph, result) >= MANY_REPEATS * size_estimate(graph, table);
}

static void store_operand(Node *node) {
    Builder builder = builder_before(node);
    Node *stored = build_node(&builder, KERNEL_materialize, node->inputs, 1);
    node_set_input(node, 0, node_add_output(stored, node->inputs[0]->type));
}

Value *store_table(void *unused, Node *node) {
    (void)unused;
    if (node->op != PRIM_gather || !moves_rows(node) || !repeats_rows(node))
        return NULL;
    Value *table = node->inputs[0];
    Symbol op = value_op(table);
    if (value_block(table) != node->block || op == PRIM_broadcast ||
        !(primitive_is(op, CLASS_ELEMENTWISE) || primitive_is(op, CLASS_INDEX_MAP)))
        return NULL;
    store_operand(node);
    return NULL;
}

/* Whether the value could be computed in the epilogue of a contraction. */
static bool follows_contraction(const Value *value, int *budget) {
    const Node *node = value->node;
    if (!node || --*budget < 0)
        return false;
    bool keeps_elements = node->op == PRIM_reshape || primitive_is(node->op, CLASS_ELEMENTWISE);
    for (size_t i = 0; keeps_elements && i < node->input_count; i++)
        if (follows_contraction(node->inputs[i], budget))
            return true;
    return is_contraction(node);
}

static int last_long_axis(const Value *value) {
    int axis = value->type->rank - 1;
    while (axis > 0 && is_unit(value, axis))
        axis--;
    return axis;
}

static bool is_large_transpose(const Node *permute) {
    const Value *x = permute->inputs[0];
    if (count_estimate(x) < LARGE_TRANSPOSE)
        return false;
    int64_t read = last_long_axis(x);
    int64_t written =
        node_sizes(permute, ATTR_axes).items[last_long_axis(permute->outputs[0])].constant;
    return read != written &&
           size_estimate(permute->graph, x->type->sizes[read]) >= TRANSPOSED_SIDE &&
           size_estimate(permute->graph, x->type->sizes[written]) >= TRANSPOSED_SIDE;
}

static bool is_computed(const Value *value) {
    while (is_view_operator(value_op(value)))
        value = value->node->inputs[0];
    return primitive_is(value_op(value), CLASS_ELEMENTWISE) || value_op(value) == PRIM_reduce;
}

Value *keep_vectors(void *unused, Node *node) {
    (void)unused;
    if ((node->op == PRIM_argsort && count_estimate(node->inputs[0]) >= MANY_KEYS &&
         is_computed(node->inputs[0])) ||
        (node->op == PRIM_permute && is_large_transpose(node) &&
         follows_contraction(node->inputs[0], &(int){LONGEST_EPILOGUE})))
        store_operand(node);
    return NULL;
}

/* A buffer with the fill in just those rows that the loop does not write, such as the row of an
 * iteration that came before it; or NULL, unless they are few. */
static Value *fill_other_rows(Builder *builder, const Value *parameter, Size count, Value *fill) {
    enum { MOST_OTHER_ROWS = 4 };
    Arena *arena = builder_arena(builder);
    const Type *type = parameter->type;
    Rows rows;
    if (!has_one_use(parameter) || !has_one_use(loop_next(parameter)) ||
        !match_row_writer(parameter, &rows) || (rows.step != 1 && rows.step != -1))
        return NULL;
    for (int axis = 0; axis < type->rank; axis++)
        if (axis != rows.axis && !size_equal(type->sizes[axis], rows.type->sizes[axis]))
            return NULL;
    Size others = size_sub(arena, type->sizes[rows.axis], count);
    Size first = rows.starts[rows.axis];
    if (rows.step < 0)
        first = size_sub(arena, size_offset(first, 1), count);
    if (size_is(others, 0))
        first = others;
    if (!size_is_constant(others) || others.constant > MOST_OTHER_ROWS ||
        !size_is_constant(first) || first.constant < 0 || first.constant > others.constant)
        return NULL;
    Value *buffer = node_add_output(build_node(builder, KERNEL_empty, NULL, 0), type);
    for (int side = 0; side < 2; side++) {
        Size starts[MAX_RANK] = {0};
        Size *sizes = COPY_ARRAY(arena, Size, type->sizes, type->rank);
        starts[rows.axis] = side ? size_add(arena, first, count) : size_constant(0);
        sizes[rows.axis] = side ? size_sub(arena, others, first) : first;
        if (!size_is(sizes[rows.axis], 0))
            buffer = build_update_slice(
                builder, buffer, build_slice(builder, fill, starts, NULL, sizes), starts, NULL);
    }
    return buffer;
}

Value *skip_fills(void *unused, Node *node) {
    (void)unused;
    Size count;
    if (node->op != PRIM_Loop || !loop_is_counted(node, &count))
        return NULL;
    for (size_t i = 0; i < node->output_count; i++) {
        Node *user = node;
        size_t input = i + 2;
        while (match_op(user->inputs[input], PRIM_update_slice) &&
               has_one_use(user->inputs[input]) &&
               user->inputs[input]->node->block == node->block) {
            user = user->inputs[input]->node;
            input = 0;
        }
        Builder builder = builder_before(user);
        Value *fill = user->inputs[input];
        Value *buffer =
            match_filled(fill)
                ? fill_other_rows(&builder, node->blocks[0]->parameters[i + 1], count, fill)
                : NULL;
        if (buffer)
            node_set_input(user, input, buffer);
    }
    return NULL;
}

Value *limit_sort(void *unused, Node *node) {
    (void)unused;
    if (node->op != PRIM_argsort)
        return NULL;
    int64_t axis = node_int(node, ATTR_axis);
    int64_t count = 1;
    for (const Use *use = node->outputs[0]->uses; use; use = use->next) {
        if (use->user->op != PRIM_slice ||
            !size_is(node_sizes(use->user, ATTR_steps).items[axis], 1))
            return NULL;
        Size end = size_add(node->graph->arena, node_sizes(use->user, ATTR_starts).items[axis],
                            use->user->outputs[0]->type->sizes[axis]);
        count = size_range(end).max > count ? size_range(end).max : count;
    }
    if (count < size_range(node->outputs[0]->type->sizes[axis]).max)
        node_set(node, attribute_int(ATTR_count, count));
    return NULL;
}

static bool is_lone_product(const Value *value, const Node *user) {
    return value_op(value) == PRIM_mul && dtype_is_float(value->type->dtype) &&
           has_one_use(value) && value->node->block == user->block;
}

/* It also enters the blocks of contractions, which the driver leaves alone. */
Value *form_multiply_add(void *unused, Node *node) {
    if (node->block_count && !primitive_find(node->op))
        rewrite_block(node->blocks[0], form_multiply_add, unused);
    if (node->op == PRIM_reduce && node_int(node, ATTR_combine) == COMBINE_SUM &&
        is_lone_product(node->inputs[0], node))
        node_set(node, attribute_int(ATTR_contracts, 1));
    if (node->op != PRIM_add && node->op != PRIM_sub)
        return NULL;
    size_t side = is_lone_product(node->inputs[0], node) ? 0 : 1;
    if (!is_lone_product(node->inputs[side], node))
        return NULL;
    Node *product = node->inputs[side]->node;
    Value *operands[] = {product->inputs[0], product->inputs[1], node->inputs[1 - side]};
    Builder builder = builder_before(node);
    if (node->op == PRIM_sub) {
        size_t negated = side == 0 ? 2 : 1;
        operands[negated] = build_unary(&builder, PRIM_neg, operands[negated]);
    }
    Node *fused = build_node(&builder, KERNEL_multiply_add, operands, 3);
    return node_add_output(fused, node->outputs[0]->type);
}
