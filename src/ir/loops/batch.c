/* Batches a block. One walk finds what depends on the row, and a second emits it for all rows.
 *
 * A branch or a loop is batched inside, if all rows take the same path through it. Otherwise it
 * runs once for each row, as does a primitive without a rule. So does the whole block, if the shape
 * of one of its values depends on the row. */
#include <math.h>

#include "ir/cost.h"
#include "ir/loop.h"
#include "ir/loops/batcher.h"
#include "ir/match.h"

enum {
    SPARE_AXES = 2, /* the batch's, and one that a rule may add */
    /* Past this many bytes of temporaries, the rows are taken in chunks. */
    LARGEST_WHOLE_BATCH = 32 << 20,
    CHUNK_BYTES = 8 << 20,
    LARGEST_CHUNK_BYTES = 256 << 20,
    ENOUGH_CHUNK_ROWS = 64,
};

static uint32_t bound_variable(const Node *bind) {
    return size_as_variable(node_size(bind, ATTR_value))->variable;
}

static void mark(Batcher *batcher, const void *value_or_node) {
    map_put(batcher->arena, &batcher->batched, value_or_node, value_or_node);
}

static void note_binding(Batcher *batcher, const Node *bind) {
    Value *value = bind->inputs[0];
    map_put_number(batcher->arena, &batcher->variables, bound_variable(bind),
                   is_batched(batcher, value) ? value : NULL);
}

typedef struct {
    const Batcher *batcher;
    bool is_found;
} Dependence;

static void note_operand(void *context, Value *operand) {
    Dependence *dependence = context;
    dependence->is_found |= is_batched(dependence->batcher, operand);
}

static void note_size(void *context, Size size) {
    Dependence *dependence = context;
    dependence->is_found |= is_batched_size(dependence->batcher, size);
}

static bool can_be_stacked(const Batcher *batcher, const Type *type) {
    for (int axis = 0; axis < type->rank; axis++)
        if (is_batched_size(batcher, type->sizes[axis]))
            return false;
    return type->rank + SPARE_AXES <= MAX_RANK;
}

static bool mark_block(Batcher *batcher, const Block *block);

/* These two return false if the rows cannot pass through the node together. */
static bool mark_if(Batcher *batcher, const Node *node) {
    bool is_uniform = !is_batched(batcher, node->inputs[0]);
    for (int side = 0; side < 2; side++) {
        is_uniform &= mark_block(batcher, node->blocks[side]);
        for (size_t i = 0; i < node->output_count; i++)
            if (is_batched(batcher, node->blocks[side]->end->inputs[i]))
                mark(batcher, node->outputs[i]);
    }
    return is_uniform;
}

static bool mark_loop(Batcher *batcher, const Node *node) {
    const Block *body = node->blocks[0];
    for (bool is_first = true;; is_first = false) {
        bool has_changed = is_first;
        for (size_t i = 1; i < body->parameter_count; i++) {
            const Value *parameter = body->parameters[i];
            if (is_batched(batcher, parameter) || !(is_batched(batcher, loop_initial(parameter)) ||
                                                    is_batched(batcher, loop_next(parameter))))
                continue;
            mark(batcher, parameter);
            mark(batcher, loop_result(parameter));
            has_changed = true;
        }
        if (!has_changed)
            break;
        if (!mark_block(batcher, body))
            return false;
    }
    return !is_batched(batcher, node->inputs[0]) && !is_batched(batcher, node->inputs[1]) &&
           !is_batched(batcher, body->end->inputs[0]);
}

static void mark_node(Batcher *batcher, const Node *node) {
    if (node->op == PRIM_bind) {
        /* What is known of the variable may name a bound that differs between the rows. */
        if (is_batched_size(batcher, size_as_variable(node_size(node, ATTR_value))->right) &&
            !is_batched(batcher, node->inputs[0]))
            map_put(batcher->arena, &batcher->looped, node, node);
        note_binding(batcher, node);
        if (is_batched(batcher, node->inputs[0]))
            mark(batcher, node);
        return;
    }
    Dependence dependence = {.batcher = batcher};
    node_visit_operands(node, note_operand, &dependence);
    node_visit_sizes(node, note_size, &dependence);
    bool has_rule = node->op == PRIM_If     ? mark_if(batcher, node)
                    : node->op == PRIM_Loop ? mark_loop(batcher, node)
                                            : has_batching_rule(batcher, node);
    for (size_t i = 0; i < node->block_count; i++)
        for (const Node *inner = node->blocks[i]->first; inner; inner = inner->next)
            dependence.is_found |= is_batched(batcher, inner);
    if (!dependence.is_found)
        return;
    mark(batcher, node);
    if (!has_rule)
        map_put(batcher->arena, &batcher->looped, node, node);
    for (size_t i = 0; i < node->output_count && !(has_rule && node->block_count); i++)
        mark(batcher, node->outputs[i]);
}

/* Returns false if a value of the block cannot have a batch axis. */
static bool mark_block(Batcher *batcher, const Block *block) {
    bool is_regular = true;
    for (const Node *node = block->first; node; node = node->next) {
        mark_node(batcher, node);
        is_regular &= node->op != PRIM_bind || !map_get(&batcher->looped, node);
        for (size_t i = 0; is_batched(batcher, node) && i < node->output_count; i++)
            is_regular &= can_be_stacked(batcher, node->outputs[i]->type);
    }
    return is_regular;
}

/* A loop over the rows, into which nodes are copied as they are. */
typedef struct {
    Batcher *batcher;
    Node *loop;
    Builder builder;
    Size row;
    Map copies;
    Map rebound;
} RowLoop;

static void open_row_loop(RowLoop *rows, Batcher *batcher) {
    *rows = (RowLoop){.batcher = batcher};
    rows->loop = build_loop(&batcher->builder, batcher->count, &rows->builder);
    rows->builder.tracks_gradients = true;
    rows->row = bind_counter(&rows->builder, rows->builder.block->parameters[0], batcher->count);
}

static void import_operand(void *context, Value *operand) {
    RowLoop *rows = context;
    if (map_get(&rows->copies, operand))
        return;
    Value *copy = batcher_copy(rows->batcher, operand);
    if (is_batched(rows->batcher, operand))
        copy = build_item(&rows->builder, copy, rows->row);
    map_put(rows->batcher->arena, &rows->copies, operand, copy);
}

static void import_variable(void *context, const Atom *variable) {
    RowLoop *rows = context;
    Batcher *batcher = rows->batcher;
    Value *value = map_get_number(&batcher->variables, variable->variable);
    if (!value || map_get_number(&rows->rebound, variable->variable) ||
        !builder_sees(&batcher->builder, batcher_copy(batcher, value)))
        return;
    map_put_number(batcher->arena, &rows->rebound, variable->variable, value);
    size_visit_variables(variable->right, import_variable, rows);
    import_operand(rows, value);
    build_bind(&rows->builder, map_get(&rows->copies, value),
               size_of_atom(builder_arena(&rows->builder), variable));
}

static void import_size(void *context, Size size) {
    size_visit_variables(size, import_variable, context);
}

static void import_sizes(RowLoop *rows, const Node *node) {
    node_visit_sizes(node, import_size, rows);
    for (size_t i = 0; i < node->block_count; i++)
        for (const Node *inner = node->blocks[i]->first; inner; inner = inner->next)
            import_sizes(rows, inner);
}

static void copy_into_row_loop(RowLoop *rows, const Node *node) {
    node_visit_operands(node, import_operand, rows);
    import_sizes(rows, node);
    node_clone(node, rows->builder.block, NULL, rows->batcher->arena, &rows->copies);
}

static Value *stack_rows(RowLoop *rows, Value *value) {
    import_operand(rows, value);
    return loop_stack(rows->loop, map_get(&rows->copies, value), rows->batcher->count, &(Rows){0});
}

static void emit_for_each_row(Batcher *batcher, const Node *node) {
    RowLoop rows;
    open_row_loop(&rows, batcher);
    copy_into_row_loop(&rows, node);
    for (size_t i = 0; i < node->output_count; i++)
        batcher_set(batcher, node->outputs[i], stack_rows(&rows, node->outputs[i]), false);
}

static void emit_node(Batcher *batcher, const Node *node);

static Value *in_form_of(Batcher *batcher, Value *value, const Value *model) {
    if (!is_batched(batcher, model))
        return batcher_copy(batcher, value);
    return batcher->is_batch_last ? batcher_columns(batcher, value) : batcher_rows(batcher, value);
}

static void copy_value(Batcher *batcher, const Value *value, Value *copy) {
    copy->requires_grad = value->requires_grad;
    batcher_set(batcher, value, copy, batcher->is_batch_last);
}

/* A loop's inputs and its block's results start with values that are no outputs. */
static void emit_control(Batcher *batcher, const Node *node) {
    size_t skipped = node->op == PRIM_Loop;
    Value **inputs = NEW_ARRAY(batcher->arena, Value *, node->input_count);
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] =
            in_form_of(batcher, node->inputs[i], i < 2 ? node->inputs[i] : node->outputs[i - 2]);
    Node *copy = build_node(&batcher->builder, node->op, inputs, node->input_count);
    const Builder outside = batcher->builder;
    for (size_t side = 0; side < node->block_count; side++) {
        const Block *block = node->blocks[side];
        batcher->builder = (Builder){.block = node_add_block(copy), .debug = node->debug};
        for (size_t i = 0; i < block->parameter_count; i++)
            copy_value(batcher, block->parameters[i],
                       block_add_parameter(copy->blocks[side], inputs[i ? i + 1 : 0]->type));
        for (const Node *inner = block->first; inner; inner = inner->next)
            emit_node(batcher, inner);
        for (size_t i = 0; i < block->end->input_count; i++) {
            Value *result = block->end->inputs[i];
            block_add_result(
                copy->blocks[side],
                in_form_of(batcher, result, i < skipped ? result : node->outputs[i - skipped]));
        }
    }
    batcher->builder = outside;
    for (size_t i = 0; i < node->output_count; i++)
        copy_value(batcher, node->outputs[i],
                   node_add_output(copy, copy->blocks[0]->end->inputs[i + skipped]->type));
}

static void emit_primitive(Batcher *batcher, const Node *node) {
    Builder *builder = &batcher->builder;
    builder->tracks_gradients = node->output_count && node->outputs[0]->requires_grad;
    Value *columns = batcher->is_batch_last ? apply_with_batch_last(batcher, node) : NULL;
    Value *result = columns ? columns : apply_batching_rule(batcher, node);
    if (result && result->requires_grad && !node->outputs[0]->requires_grad)
        result = build_unary(builder, PRIM_detach, result);
    if (result)
        batcher_set(batcher, node->outputs[0], result, columns != NULL);
}

static void emit_node(Batcher *batcher, const Node *node) {
    Builder *builder = &batcher->builder;
    builder->debug = node->debug;
    if (node->op == PRIM_bind)
        note_binding(batcher, node);
    if (!is_batched(batcher, node))
        node_clone(node, builder->block, builder->before, batcher->arena, &batcher->copies);
    else if (map_get(&batcher->looped, node))
        emit_for_each_row(batcher, node);
    else if (node->block_count)
        emit_control(batcher, node);
    else if (node->op != PRIM_bind)
        emit_primitive(batcher, node);
}

static void start_rows(Batcher *batcher) {
    Builder *builder = &batcher->builder;
    SizeList shape = {&batcher->count, 1};
    Value *rows = build_iota(builder, shape, 0);
    if (!size_is(batcher->first, 0))
        rows = build_binary(builder, PRIM_add, rows,
                            build_broadcast(builder, build_size(builder, batcher->first), shape));
    batcher_set(batcher, batcher->body->parameters[0], rows, false);
    batcher->variables = (Map){0};
}

/* What does not depend on the row goes to the other builder, which may be the batcher's own. */
static void emit_rows(Batcher *batcher, Builder once, Value **results) {
    start_rows(batcher);
    const Builder each = batcher->builder;
    for (const Node *node = batcher->body->first; node; node = node->next) {
        batcher->builder = is_batched(batcher, node) ? each : once;
        emit_node(batcher, node);
    }
    batcher->builder = each;
    for (size_t i = 0; i < batcher->body->end->input_count; i++)
        results[i] = batcher_rows(batcher, batcher->body->end->inputs[i]);
}

static void emit_row_by_row(Batcher *batcher, Value **results) {
    const Block *body = batcher->body;
    RowLoop rows;
    batcher->variables = (Map){0};
    open_row_loop(&rows, batcher);
    map_put(batcher->arena, &rows.copies, body->parameters[0], rows.builder.block->parameters[0]);
    for (const Node *node = body->first; node; node = node->next)
        copy_into_row_loop(&rows, node);
    for (size_t i = 0; i < body->end->input_count; i++)
        results[i] = stack_rows(&rows, body->end->inputs[i]);
}

/* The last chunk overlaps the one before it, so that all have one shape. */
static void emit_in_chunks(Batcher *batcher, int64_t chunk, Value **results) {
    Builder *builder = &batcher->builder;
    Arena *arena = builder_arena(builder);
    const Node *end = batcher->body->end;
    Size count = batcher->count;
    Size chunks = size_ceildiv(arena, count, size_constant(chunk));
    Builder outside = *builder;
    Node *loop = build_loop(&outside, chunks, builder);
    outside.before = loop;
    Size index = bind_counter(builder, builder->block->parameters[0], chunks);
    batcher->count = size_min(arena, count, size_constant(chunk));
    batcher->first =
        size_min(arena, size_scale(arena, index, chunk), size_sub(arena, count, batcher->count));
    emit_rows(batcher, outside, results);
    builder->tracks_gradients = true;
    for (size_t i = 0; i < end->input_count; i++) {
        Value *all = loop_carry(loop, build_empty_stack(&outside, end->inputs[i]->type, count),
                                results[i]->requires_grad);
        Size starts[MAX_RANK] = {batcher->first};
        loop_set_next(all, build_update_slice(builder, all, results[i], starts, NULL));
        results[i] = loop_result(all);
    }
}

static double bytes_estimate(const Value *value) {
    return count_estimate(value) * (double)dtype_size(value->type->dtype);
}

/* Roughly the memory that one row needs. Of the elementwise values, which fuse, the largest counts.
 */
static double row_bytes(const Batcher *batcher) {
    double stored = 0;
    double largest = 0;
    for (const Node *node = batcher->body->first; node; node = node->next) {
        for (size_t i = 0; i < node->output_count && is_batched(batcher, node); i++) {
            if (primitive_is(node->op, CLASS_ELEMENTWISE))
                largest = fmax(largest, bytes_estimate(node->outputs[i]));
            else if (!is_view_operator(node->op) && !primitive_is(node->op, CLASS_MARKER))
                stored += bytes_estimate(node->outputs[i]);
        }
    }
    return stored + largest;
}

/* How many rows to take at a time, or 0 for all. */
static int64_t choose_chunk(const Batcher *batcher) {
    const Node *end = batcher->body->end;
    double count = size_estimate(batcher->body->graph, batcher->count);
    double bytes = row_bytes(batcher);
    double result_bytes = 0;
    for (size_t i = 0; i < end->input_count; i++)
        result_bytes += bytes_estimate(end->inputs[i]);
    if (count * bytes <= LARGEST_WHOLE_BATCH || bytes <= 4 * result_bytes)
        return 0;
    double rows = fmax(CHUNK_BYTES / bytes, fmin(ENOUGH_CHUNK_ROWS, LARGEST_CHUNK_BYTES / bytes));
    double chunks = ceil(count / fmax(rows, 1));
    return chunks > 1 ? (int64_t)ceil(count / chunks) : 0;
}

static bool needs_enclosing(const Block *body) {
    for (const Node *node = body->first; node; node = node->next)
        if (node_has_effects(node) || (node->op == PRIM_bind && node != body->first))
            return true;
    return false;
}

/* Gives the results to a branch that is always taken, whose first block has made them. */
static void close_branch(Node *branch, Value **results, size_t count) {
    Builder other = {.block = node_add_block(branch), .debug = branch->debug};
    for (size_t i = 0; i < count; i++) {
        const Type *type = results[i]->type;
        const Type *row =
            type_tensor(branch->graph->arena, type->dtype, type->rank - 1, type->sizes + 1);
        block_add_result(branch->blocks[0], results[i]);
        block_add_result(other.block, build_empty_stack(&other, row, type->sizes[0]));
        node_add_output(branch, type)->requires_grad = results[i]->requires_grad;
        results[i] = branch->outputs[i];
    }
}

Node *build_row_holder(Builder *builder) {
    Node *holder = build_node(builder, PRIM_Loop, NULL, 0);
    block_add_parameter(node_add_block(holder),
                        type_tensor(builder_arena(builder), DTYPE_I64, 0, NULL));
    return holder;
}

void build_batch(Builder *builder, const Block *body, Size count, bool is_enclosed,
                 Value **results) {
    Guard guard;
    Batcher batcher = {
        .arena = arena_create_guarded(&guard), .body = body, .builder = *builder, .count = count};
    batcher.builder.shared = NULL;
    Node *branch = NULL;
    if (is_enclosed && needs_enclosing(body)) {
        Value *always = build_integer(&batcher.builder, DTYPE_BOOL, true);
        branch = build_node(&batcher.builder, PRIM_If, &always, 1);
        batcher.builder = (Builder){.block = node_add_block(branch), .debug = builder->debug};
    }
    mark(&batcher, body->parameters[0]);
    bool is_regular = mark_block(&batcher, body);
    batcher.is_batch_last = is_regular && suits_batch_last(&batcher);
    int64_t chunk = is_regular ? choose_chunk(&batcher) : 0;
    if (!is_regular)
        emit_row_by_row(&batcher, results);
    else if (chunk)
        emit_in_chunks(&batcher, chunk, results);
    else
        emit_rows(&batcher, batcher.builder, results);
    if (branch)
        close_branch(branch, results, body->end->input_count);
    guard_release(&guard);
}
