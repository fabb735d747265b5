/* How each primitive without blocks works on a batch, whose axis comes first. */
#include "ir/cost.h"
#include "ir/loop.h"
#include "ir/loops/batcher.h"
#include "ir/match.h"
#include "ir/procedure.h"

/* A matrix with fewer rows or columns makes poor tiles, so the batch is merged into those. */
enum { NARROW_SIDE = 32 };

typedef struct {
    const Batcher *batcher;
    bool is_found;
} Search;

static void note_variable(void *context, const Atom *variable) {
    Search *search = context;
    search->is_found |= map_get_number(&search->batcher->variables, variable->variable) != NULL;
}

bool is_batched_size(const Batcher *batcher, Size size) {
    Search search = {.batcher = batcher};
    size_visit_variables(size, note_variable, &search);
    return search.is_found;
}

Value *batcher_copy(const Batcher *batcher, Value *value) {
    Value *copy = map_get(&batcher->copies, value);
    return copy ? copy : value;
}

static SizeList batch_shape(const Batcher *batcher, const Value *value) {
    return stacked_shape(batcher->arena, value->type, batcher->count);
}

Value *batcher_rows(Batcher *batcher, Value *value) {
    Value *copy = batcher_copy(batcher, value);
    if (is_batched(batcher, value))
        return copy;
    Builder builder = batcher->builder;
    builder.tracks_gradients = true;
    return build_broadcast(&builder, copy, batch_shape(batcher, value));
}

static Value **all_rows(Batcher *batcher, const Node *node) {
    Value **inputs = NEW_ARRAY(batcher->arena, Value *, node->input_count);
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = batcher_rows(batcher, node->inputs[i]);
    return inputs;
}

/* Repeats one number for each row over a shape whose first axis is the batch. */
static Value *spread(Batcher *batcher, Value *numbers, SizeList shape) {
    Size sizes[MAX_RANK];
    for (size_t i = 0; i < shape.count; i++)
        sizes[i] = i ? size_constant(1) : batcher->count;
    Value *column = build_reshape(&batcher->builder, numbers, (SizeList){sizes, shape.count});
    return build_broadcast(&batcher->builder, column, shape);
}

static Value *size_of_rows(Batcher *batcher, Size size);

static Value *floor_quotient(Builder *builder, Value *a, Value *b) {
    Value *zero = build_filled(builder, a->type, 0);
    Value *rest = build_binary(builder, PRIM_rem, a, b);
    Value *signs_differ = build_binary(builder, PRIM_bit_xor, rest, b);
    Value *is_high = build_binary(builder, PRIM_bit_and, build_binary(builder, PRIM_ne, rest, zero),
                                  build_binary(builder, PRIM_lt, signs_differ, zero));
    return build_binary(builder, PRIM_sub, build_binary(builder, PRIM_div, a, b),
                        build_cast(builder, is_high, DTYPE_I64));
}

static Value *atom_of_rows(Batcher *batcher, const Atom *atom) {
    Builder *builder = &batcher->builder;
    if (atom->kind == ATOM_VARIABLE)
        return batcher_copy(batcher, map_get_number(&batcher->variables, atom->variable));
    Value *left = size_of_rows(batcher, atom->left);
    Value *right = size_of_rows(batcher, atom->right);
    Value *zero = build_filled(builder, left->type, 0);
    switch (atom->kind) {
    case ATOM_FLOORDIV:
        return floor_quotient(builder, left, right);
    case ATOM_MOD:
        return build_binary(
            builder, PRIM_sub, left,
            build_binary(builder, PRIM_mul, right, floor_quotient(builder, left, right)));
    case ATOM_MIN:
    case ATOM_MAX:
        return build_binary(builder, atom->kind == ATOM_MIN ? PRIM_min : PRIM_max, left, right);
    default:
        return build_cast(
            builder,
            build_binary(builder, atom->kind == ATOM_IS_ZERO ? PRIM_eq : PRIM_le, zero, left),
            DTYPE_I64);
    }
}

/* The size in each row, as a vector. */
static Value *size_of_rows(Batcher *batcher, Size size) {
    Builder *builder = &batcher->builder;
    SizeList shape = {&batcher->count, 1};
    if (!is_batched_size(batcher, size))
        return build_broadcast(builder, build_size(builder, size), shape);
    Value *sum = size_of_rows(batcher, size_constant(size.constant));
    for (size_t i = 0; i < size.terms->count; i++) {
        const Term *term = &size.terms->items[i];
        Value *product = size_of_rows(batcher, size_constant(term->coefficient));
        for (size_t j = 0; j < term->atom_count; j++) {
            Size factor = size_of_atom(builder_arena(builder), term->atoms[j]);
            product = build_binary(builder, PRIM_mul, product,
                                   is_batched_size(batcher, factor)
                                       ? atom_of_rows(batcher, term->atoms[j])
                                       : size_of_rows(batcher, factor));
        }
        sum = build_binary(builder, PRIM_add, sum, product);
    }
    return sum;
}

/* The same primitive, with attributes that leave the batch axis alone. */
static Value *shift_axes(Batcher *batcher, const Node *node, Value *const *inputs) {
    Attribute *attributes =
        COPY_ARRAY(batcher->arena, Attribute, node->attributes, node->attribute_count);
    for (Attribute *attribute = attributes; attribute < attributes + node->attribute_count;
         attribute++) {
        Symbol name = attribute->name;
        if (name == ATTR_axis)
            attribute->size = size_offset(attribute->size, 1);
        if (attribute->kind != ATTRIBUTE_INTS)
            continue;
        Size *sizes = NEW_ARRAY(batcher->arena, Size, attribute->count + 1);
        size_t count = node->op != PRIM_reduce;
        sizes[0] = name == ATTR_shape ? batcher->count : size_constant(name == ATTR_steps);
        for (size_t i = 0; i < attribute->count; i++)
            sizes[count++] = size_offset(attribute->sizes[i], name == ATTR_axes);
        *attribute = attribute_sizes(name, (SizeList){sizes, count});
    }
    return build_primitive(&batcher->builder, node->op, inputs, node->input_count, attributes,
                           node->attribute_count);
}

static Value *batch_by_shifting(Batcher *batcher, const Node *node) {
    if (!node->attribute_count)
        return build_like(&batcher->builder, node, all_rows(batcher, node));
    return shift_axes(batcher, node, all_rows(batcher, node));
}

static Value *move_axis(Builder *builder, Value *x, int from, int to) {
    int axes[MAX_RANK];
    for (int axis = 0, source = 0; axis < x->type->rank; axis++) {
        source += source == from && axis != to;
        axes[axis] = axis == to ? from : source++;
    }
    return build_permute(builder, x, axes);
}

/* Merges an axis with the next one. */
static Value *merge_axes(Builder *builder, Value *x, int first) {
    Size sizes[MAX_RANK];
    for (int axis = 0; axis < x->type->rank - 1; axis++)
        sizes[axis] = x->type->sizes[axis + (axis > first)];
    sizes[first] = size_mul(builder_arena(builder), sizes[first], x->type->sizes[first + 1]);
    return build_reshape(builder, x, (SizeList){sizes, x->type->rank - 1});
}

static Value *split_axis(Builder *builder, Value *x, int first, Size outer, Size inner) {
    Size sizes[MAX_RANK + 1];
    for (int axis = 0; axis <= x->type->rank; axis++)
        sizes[axis] = x->type->sizes[axis - (axis > first)];
    sizes[first] = outer;
    sizes[first + 1] = inner;
    return build_reshape(builder, x, (SizeList){sizes, x->type->rank + 1});
}

bool has_batched_starts(const Batcher *batcher, const Node *node) {
    SizeList starts = node_sizes(node, ATTR_starts);
    for (size_t i = 0; i < starts.count; i++)
        if (is_batched_size(batcher, starts.items[i]))
            return true;
    return false;
}

/* Where the rows take evenly spaced parts of one tensor, all of them together are a view. */
static Value *slice_evenly(Batcher *batcher, const Node *node) {
    Builder *builder = &batcher->builder;
    Arena *arena = builder_arena(builder);
    const Type *type = node->outputs[0]->type;
    Size *starts = COPY_ARRAY(arena, Size, node_sizes(node, ATTR_starts).items, type->rank);
    Size *steps = COPY_ARRAY(arena, Size, node_sizes(node, ATTR_steps).items, type->rank);
    Size *sizes = COPY_ARRAY(arena, Size, type->sizes, type->rank);
    int found = -1;
    for (int axis = 0; axis < type->rank; axis++) {
        if (!is_batched_size(batcher, starts[axis]))
            continue;
        if (found >= 0 || !size_is(sizes[axis], 1) ||
            !is_linear_in_iteration(batcher->body, starts[axis], &starts[axis], &steps[axis]) ||
            is_batched_size(batcher, starts[axis]) || !size_is_constant(steps[axis]))
            return NULL;
        found = axis;
        starts[axis] = size_add(arena, starts[axis], size_mul(arena, batcher->first, steps[axis]));
        sizes[axis] = batcher->count;
    }
    Value *rows =
        build_slice(builder, batcher_copy(batcher, node->inputs[0]), starts, steps, sizes);
    return build_reshape(builder, move_axis(builder, rows, found, 0),
                         batch_shape(batcher, node->outputs[0]));
}

/* The indices of a part's elements on each axis but the batch's. */
static void index_part(Batcher *batcher, const Node *node, SizeList shape, Value **indices) {
    Builder *builder = &batcher->builder;
    for (int axis = 0; axis < (int)shape.count - 1; axis++) {
        Value *index = build_iota(builder, shape, axis + 1);
        Size start = node_sizes(node, ATTR_starts).items[axis];
        Size step = node_sizes(node, ATTR_steps).items[axis];
        index = build_binary(builder, PRIM_mul, index,
                             build_broadcast(builder, build_size(builder, step), shape));
        indices[axis] = build_binary(builder, PRIM_add, index,
                                     spread(batcher, size_of_rows(batcher, start), shape));
    }
}

/* `inputs` has room for the tensor and its batch index, and then the other indices. */
static Value *gather_rows(Batcher *batcher, Value *x, Value **inputs) {
    Builder *builder = &batcher->builder;
    size_t skipped = !is_batched(batcher, x);
    inputs[1] = build_iota(builder, type_shape(inputs[2]->type), 0);
    inputs[skipped] = batcher_copy(batcher, x);
    return build_primitive(builder, PRIM_gather, inputs + skipped, x->type->rank + 2 - skipped,
                           NULL, 0);
}

/* `inputs` has room for the tensor, the updates and their batch index, and then the other indices.
 */
static Value *scatter_rows(Batcher *batcher, const Node *node, Value **inputs, int64_t combine) {
    inputs[0] = batcher_rows(batcher, node->inputs[0]);
    inputs[1] = batcher_rows(batcher, node->inputs[1]);
    inputs[2] = build_iota(&batcher->builder, type_shape(inputs[1]->type), 0);
    Attribute attribute = attribute_int(ATTR_combine, combine);
    return build_primitive(&batcher->builder, PRIM_scatter, inputs, inputs[0]->type->rank + 2,
                           &attribute, 1);
}

static Value *batch_slice(Batcher *batcher, const Node *node) {
    if (!has_batched_starts(batcher, node))
        return batch_by_shifting(batcher, node);
    Value *view = is_batched(batcher, node->inputs[0]) ? NULL : slice_evenly(batcher, node);
    if (view)
        return view;
    Value *inputs[MAX_RANK + 2];
    index_part(batcher, node, batch_shape(batcher, node->outputs[0]), inputs + 2);
    return gather_rows(batcher, node->inputs[0], inputs);
}

static Value *batch_update_slice(Batcher *batcher, const Node *node) {
    if (!has_batched_starts(batcher, node))
        return batch_by_shifting(batcher, node);
    Value *inputs[MAX_RANK + 3];
    index_part(batcher, node, batch_shape(batcher, node->inputs[1]), inputs + 3);
    return scatter_rows(batcher, node, inputs, COMBINE_REPLACE);
}

static Value *batch_gather(Batcher *batcher, const Node *node) {
    Value *inputs[MAX_RANK + 2] = {0};
    for (size_t i = 1; i < node->input_count; i++)
        inputs[i + 1] = batcher_rows(batcher, node->inputs[i]);
    return gather_rows(batcher, node->inputs[0], inputs);
}

static Value *batch_scatter(Batcher *batcher, const Node *node) {
    Value *inputs[MAX_RANK + 3];
    for (size_t i = 2; i < node->input_count; i++)
        inputs[i + 1] = batcher_rows(batcher, node->inputs[i]);
    return scatter_rows(batcher, node, inputs, node_int(node, ATTR_combine));
}

static Value *batch_pad(Batcher *batcher, const Node *node) {
    Value *inputs[] = {batcher_rows(batcher, node->inputs[0]),
                       batcher_copy(batcher, node->inputs[1])};
    if (!is_batched(batcher, node->inputs[1]))
        return shift_axes(batcher, node, inputs);
    Builder *builder = &batcher->builder;
    SizeList shape = batch_shape(batcher, node->outputs[0]);
    Value *fill = spread(batcher, inputs[1], shape);
    Size starts[MAX_RANK] = {0};
    for (size_t axis = 1; axis < shape.count; axis++)
        starts[axis] = node_sizes(node, ATTR_low).items[axis - 1];
    return build_update_slice(builder, fill, inputs[0], starts, NULL);
}

static Value *transposed(Builder *builder, Value *x) {
    return move_axis(builder, x, x->type->rank - 1, x->type->rank - 2);
}

/* Multiplies a batch by one operand for all, with the batch as more rows. */
static Value *multiply_as_rows(Batcher *batcher, Value *left, Value *right) {
    Builder *builder = &batcher->builder;
    int axis = right->type->rank - 2;
    Value *tall = merge_axes(builder, move_axis(builder, left, 0, axis), axis);
    Value *product = build_binary(builder, PRIM_matmul, tall, right);
    product = split_axis(builder, product, axis, batcher->count, left->type->sizes[axis + 1]);
    return move_axis(builder, product, axis, 0);
}

static Value *batch_matmul(Batcher *batcher, const Node *node) {
    Builder *builder = &batcher->builder;
    const Type *type = node->outputs[0]->type;
    int axis = type->rank - 2;
    Value *left = batcher_copy(batcher, node->inputs[0]);
    Value *right = batcher_copy(batcher, node->inputs[1]);
    bool is_single = size_is(size_product(batcher->arena, type->sizes, axis), 1);
    if (!is_batched(batcher, node->inputs[1]) &&
        (is_single || size_estimate(node->graph, type->sizes[axis]) < NARROW_SIDE))
        return multiply_as_rows(batcher, left, right);
    if (!is_batched(batcher, node->inputs[0]) &&
        size_estimate(node->graph, type->sizes[axis + 1]) < NARROW_SIDE) {
        Value *rows = transposed(builder, right);
        return transposed(builder, multiply_as_rows(batcher, rows, transposed(builder, left)));
    }
    return batch_by_shifting(batcher, node);
}

/* One image for all rows meets more filters. Otherwise each row's filters are groups of their own.
 */
static Value *batch_conv(Batcher *batcher, const Node *node) {
    Builder *builder = &batcher->builder;
    const Size *sizes = node->outputs[0]->type->sizes;
    int64_t groups = node_int(node, ATTR_groups);
    Value *inputs[] = {batcher_copy(batcher, node->inputs[0]),
                       batcher_copy(batcher, node->inputs[1])};
    if (!is_batched(batcher, node->inputs[1])) {
        inputs[0] = merge_axes(builder, inputs[0], 0);
        return split_axis(builder, build_like(builder, node, inputs), 0, batcher->count, sizes[0]);
    }
    inputs[1] = merge_axes(builder, inputs[1], 0);
    if (is_batched(batcher, node->inputs[0]) || groups > 1) {
        Value *images = move_axis(builder, batcher_rows(batcher, node->inputs[0]), 0, 1);
        inputs[0] = merge_axes(builder, images, 1);
        groups *= batcher->count.constant;
    }
    Attribute *attributes =
        COPY_ARRAY(batcher->arena, Attribute, node->attributes, node->attribute_count);
    attributes[node_find(node, ATTR_groups) - node->attributes].size = size_constant(groups);
    Value *result =
        build_primitive(builder, PRIM_conv, inputs, 2, attributes, node->attribute_count);
    return move_axis(builder, split_axis(builder, result, 1, batcher->count, sizes[1]), 1, 0);
}

static Value *batch_size_value(Batcher *batcher, const Node *node) {
    return size_of_rows(batcher, node_size(node, ATTR_value));
}

/* The message shows the numbers of the first row that fails. */
static Value *batch_check(Batcher *batcher, const Node *node) {
    Builder *builder = &batcher->builder;
    Value **inputs = all_rows(batcher, node);
    Value *failing = build_select(builder, inputs[0], size_of_rows(batcher, batcher->count),
                                  build_iota(builder, (SizeList){&batcher->count, 1}, 0));
    failing = build_reshape(builder, build_reduce(builder, failing, 1, COMBINE_MIN), (SizeList){0});
    for (size_t i = 1; i < node->input_count; i++)
        inputs[i] = build_binary(builder, PRIM_gather, inputs[i], failing);
    Value *holds = build_binary(builder, PRIM_le, build_size(builder, batcher->count), failing);
    build_check(builder, holds, node_string(node, ATTR_message), inputs + 1, node->input_count - 1);
    return NULL;
}

static Value *batch_custom_gradient(Batcher *batcher, const Node *node) {
    Value **inputs = NEW_ARRAY(batcher->arena, Value *, node->input_count);
    Size *axes = NEW_ARRAY(batcher->arena, Size, node->input_count);
    const Attribute *inner = node_find(node, ATTR_axes);
    for (size_t i = 0; i < node->input_count; i++) {
        bool has_axis = i < node->output_count || is_batched(batcher, node->inputs[i]);
        inputs[i] = has_axis ? batcher_rows(batcher, node->inputs[i])
                             : batcher_copy(batcher, node->inputs[i]);
        axes[i] = size_constant((inner ? 2 * inner->sizes[i].constant : 0) + has_axis);
    }
    Node *copy = build_node(&batcher->builder, node->op, inputs, node->input_count);
    node_set(copy, *node_find(node, ATTR_rule));
    node_set(copy, attribute_sizes(ATTR_axes, (SizeList){axes, node->input_count}));
    for (size_t i = 0; i < node->output_count; i++) {
        Value *output = node_add_output(copy, inputs[i]->type);
        output->requires_grad = node->outputs[i]->requires_grad;
        map_put(batcher->arena, &batcher->copies, node->outputs[i], output);
    }
    return NULL;
}

/* One matrix that serves all rows is not repeated. */
static Value *procedure_input(Batcher *batcher, Value *input) {
    if (is_batched(batcher, input) || !size_is(matrix_count(batcher->arena, input->type), 1))
        return batcher_rows(batcher, input);
    SizeList shape = stacked_shape(batcher->arena, input->type, size_constant(1));
    return build_reshape(&batcher->builder, batcher_copy(batcher, input), shape);
}

/* It sets the copies of its results itself, since it has several. */
static Value *batch_procedure(Batcher *batcher, const Node *node) {
    Builder *builder = &batcher->builder;
    const Type *first = node->outputs[0]->type;
    Value **inputs = NEW_ARRAY(batcher->arena, Value *, node->input_count);
    for (size_t i = 0; i < node->input_count; i++) {
        inputs[i] = procedure_input(batcher, node->inputs[i]);
        if (size_is(matrix_count(batcher->arena, inputs[i]->type), 1))
            continue;
        Size *sizes = COPY_ARRAY(batcher->arena, Size, inputs[i]->type->sizes, first->rank + 1);
        for (int axis = 0; axis < first->rank - 2; axis++)
            sizes[axis + 1] = first->sizes[axis];
        inputs[i] = build_broadcast(builder, inputs[i], (SizeList){sizes, first->rank + 1});
    }
    Node *copy = build_node(builder, PRIM_procedure, inputs, node->input_count);
    for (size_t i = 0; i < node->attribute_count; i++)
        node_set(copy, node->attributes[i]);
    for (size_t i = 0; i < node->output_count; i++) {
        SizeList shape = batch_shape(batcher, node->outputs[i]);
        const Type *type = type_tensor(builder_arena(builder), node->outputs[i]->type->dtype,
                                       (int)shape.count, shape.items);
        map_put(batcher->arena, &batcher->copies, node->outputs[i], node_add_output(copy, type));
    }
    return NULL;
}

static bool has_batched_attribute(const Batcher *batcher, const Node *node) {
    for (size_t i = 0; i < node->attribute_count; i++) {
        const Attribute *attribute = &node->attributes[i];
        if (attribute->name == ATTR_starts || attribute->name == ATTR_value)
            continue;
        if (attribute->kind == ATTRIBUTE_INT && is_batched_size(batcher, attribute->size))
            return true;
        for (size_t j = 0; attribute->kind == ATTRIBUTE_INTS && j < attribute->count; j++)
            if (is_batched_size(batcher, attribute->sizes[j]))
                return true;
    }
    return false;
}

typedef Value *Rule(Batcher *batcher, const Node *node);

static Rule *find_rule(Symbol op) {
    static Rule *const rules[BUILTIN_SYMBOL_COUNT] = {
        [PRIM_slice] = batch_slice,
        [PRIM_update_slice] = batch_update_slice,
        [PRIM_gather] = batch_gather,
        [PRIM_scatter] = batch_scatter,
        [PRIM_pad] = batch_pad,
        [PRIM_matmul] = batch_matmul,
        [PRIM_conv] = batch_conv,
        [PRIM_size_value] = batch_size_value,
        [PRIM_check] = batch_check,
        [PRIM_custom_gradient] = batch_custom_gradient,
        [PRIM_procedure] = batch_procedure,
        [PRIM_reduce] = batch_by_shifting,
        [PRIM_scan] = batch_by_shifting,
        [PRIM_argsort] = batch_by_shifting,
        [PRIM_dequantize] = batch_by_shifting,
        [PRIM_fft] = batch_by_shifting,
    };
    bool shifts = primitive_is(op, CLASS_ELEMENTWISE) || primitive_is(op, CLASS_INDEX_MAP) ||
                  primitive_is(op, CLASS_MARKER);
    return rules[op] ? rules[op] : shifts ? batch_by_shifting : NULL;
}

bool has_batching_rule(const Batcher *batcher, const Node *node) {
    bool needs_groups = node->op == PRIM_conv && is_batched(batcher, node->inputs[1]) &&
                        (is_batched(batcher, node->inputs[0]) || node_int(node, ATTR_groups) > 1);
    if (needs_groups && (!size_is_constant(batcher->count) || batcher->count.constant < 1))
        return false;
    return find_rule(node->op) && !has_batched_attribute(batcher, node);
}

Value *apply_batching_rule(Batcher *batcher, const Node *node) {
    return find_rule(node->op)(batcher, node);
}

/* The sum over the batch of a value that its node has, or NULL if that has no better form. */
static Value *sum_through(Builder *builder, const Node *node) {
    Value *x = node->input_count ? node->inputs[0] : NULL;
    const Type *type = node->outputs[0]->type;
    if (!x || !x->type->rank || !size_equal(x->type->sizes[0], type->sizes[0]) ||
        (builder->tracks_gradients && node->outputs[0]->requires_grad != x->requires_grad &&
         node->op != PRIM_matmul))
        return NULL;
    if (node->op == PRIM_matmul && type->rank > 2) {
        int axis = type->rank - 3;
        Value *left = move_axis(builder, transposed(builder, x), 0, axis);
        Value *right = move_axis(builder, node->inputs[1], 0, axis);
        left = transposed(builder, merge_axes(builder, left, axis));
        return build_binary(builder, PRIM_matmul, left, merge_axes(builder, right, axis));
    }
    int axes[MAX_RANK] = {0};
    if (node->op == PRIM_permute)
        read_axes(node, axes);
    if ((node->op != PRIM_permute && node->op != PRIM_reshape && node->op != PRIM_neg) || axes[0])
        return NULL;
    Value *sum = build_batch_sum(builder, x);
    if (node->op == PRIM_neg)
        return build_unary(builder, PRIM_neg, sum);
    if (node->op == PRIM_reshape)
        return build_reshape(builder, sum, (SizeList){type->sizes + 1, type->rank - 1});
    for (int axis = 1; axis < type->rank; axis++)
        axes[axis - 1] = axes[axis] - 1;
    return build_permute(builder, sum, axes);
}

Value *build_batch_sum(Builder *builder, Value *batch) {
    Value *sum = batch->node ? sum_through(builder, batch->node) : NULL;
    if (sum)
        return sum;
    const Type *type = batch->type;
    sum = build_cast(builder, batch, dtype_is_half(type->dtype) ? DTYPE_F32 : type->dtype);
    sum = build_cast(builder, build_reduce(builder, sum, 1, COMBINE_SUM), type->dtype);
    return build_reshape(builder, sum, (SizeList){type->sizes + 1, type->rank - 1});
}
