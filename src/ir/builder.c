#include "ir/builder.h"

#include "ir/match.h"
#include "support/memory.h"

Builder builder_before(Node *node) {
    return (Builder){.block = node->block, .before = node, .debug = node->debug};
}

Arena *builder_arena(const Builder *builder) {
    return builder->block->graph->arena;
}

Node *build_node(Builder *builder, Symbol op, Value *const *inputs, size_t input_count) {
    Node *node = node_create(builder->block->graph, op, builder->debug);
    for (size_t i = 0; i < input_count; i++)
        node_add_input(node, inputs[i]);
    node_insert(node, builder->block, builder->before);
    return node;
}

static void destroy_node(void *node) {
    node_destroy(node);
}

static bool changes_nothing(const Node *node, const Type *type) {
    Symbol op = node->op;
    if (!node->input_count || !type_equal(type, node->inputs[0]->type))
        return false;
    if (op == PRIM_permute) {
        for (int i = 0; i < type->rank; i++)
            if (!size_is(node_sizes(node, ATTR_axes).items[i], i))
                return false;
        return true;
    }
    if (op == PRIM_slice)
        return is_everywhere(node, ATTR_starts, 0) && is_everywhere(node, ATTR_steps, 1);
    return op == PRIM_cast || op == PRIM_bitcast || op == PRIM_reshape || op == PRIM_broadcast ||
           op == PRIM_pad || (op == PRIM_concat && node->input_count == 1);
}

static bool passes_gradients(const Node *node, const Type *type) {
    if (!dtype_is_float(type->dtype) || node->op == PRIM_detach || node->op == PRIM_bitcast)
        return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i]->requires_grad)
            return true;
    return false;
}

static uint64_t hash_node(Symbol op, Value *const *inputs, size_t input_count,
                          const Attribute *attributes, size_t attribute_count) {
    uint64_t hash = op;
    for (size_t i = 0; i < input_count; i++)
        hash = hash_combine(hash, inputs[i]->id);
    for (size_t i = 0; i < attribute_count; i++)
        hash = hash_combine(hash, attribute_hash(&attributes[i]));
    return hash;
}

static bool is_in_scope(const Node *node, const Block *block) {
    for (; block && block != node->block; block = block->owner ? block->owner->block : NULL)
        if (block->owner && block->owner->id < node->id && block->owner->block == node->block)
            return false;
    return block != NULL;
}

bool builder_sees(const Builder *builder, const Value *value) {
    return block_contains(value_block(value), builder->block);
}

static bool is_same_node(const Node *node, Symbol op, Value *const *inputs, size_t input_count,
                         const Attribute *attributes, size_t attribute_count) {
    bool same = node->op == op && node->input_count == input_count &&
                node->attribute_count == attribute_count;
    for (size_t i = 0; same && i < input_count; i++)
        same = node->inputs[i] == inputs[i];
    for (size_t i = 0; same && i < attribute_count; i++)
        same = attribute_equal(&node->attributes[i], &attributes[i]);
    return same;
}

static bool may_share(const Builder *builder, Symbol op, Value *const *inputs, size_t input_count) {
    for (size_t i = 0; builder->tracks_gradients && i < input_count; i++)
        if (inputs[i]->requires_grad)
            return false;
    return builder->shared && !builder->before && op != PRIM_leaf;
}

Value *build_primitive(Builder *builder, Symbol op, Value *const *inputs, size_t input_count,
                       const Attribute *attributes, size_t attribute_count) {
    bool shares = may_share(builder, op, inputs, input_count);
    uint64_t hash = shares ? hash_node(op, inputs, input_count, attributes, attribute_count) : 0;
    const Node *earlier = shares ? map_get_number(builder->shared, hash) : NULL;
    if (earlier && is_in_scope(earlier, builder->block) &&
        is_same_node(earlier, op, inputs, input_count, attributes, attribute_count))
        return earlier->outputs[0];
    Node *node = build_node(builder, op, inputs, input_count);
    Guard guard;
    guard_push(&guard, destroy_node, node);
    for (size_t i = 0; i < attribute_count; i++)
        node_set(node, attributes[i]);
    const Type *type = primitive_result_type(node);
    if (changes_nothing(node, type)) {
        guard_release(&guard);
        return inputs[0];
    }
    Value *result = node_add_output(node, type);
    guard_dismiss(&guard);
    result->requires_grad =
        op == PRIM_leaf || (builder->tracks_gradients && passes_gradients(node, type));
    if (shares)
        map_put_number(builder_arena(builder), builder->shared, hash, node);
    return result;
}

static Value *build_with(Builder *builder, Symbol op, Value *x, Attribute attribute) {
    return build_primitive(builder, op, &x, x != NULL, &attribute, 1);
}

static Attribute per_axis(Symbol name, const Value *x, const Size *sizes) {
    return attribute_sizes(name, (SizeList){sizes, x->type->rank});
}

Value *build_like(Builder *builder, const Node *model, Value *const *inputs) {
    return build_primitive(builder, model->op, inputs, model->input_count, model->attributes,
                           model->attribute_count);
}

Value *build_unary(Builder *builder, Symbol op, Value *x) {
    return build_primitive(builder, op, &x, 1, NULL, 0);
}

Value *build_binary(Builder *builder, Symbol op, Value *a, Value *b) {
    return build_primitive(builder, op, (Value *[]){a, b}, 2, NULL, 0);
}

Value *build_select(Builder *builder, Value *condition, Value *a, Value *b) {
    return build_primitive(builder, PRIM_select, (Value *[]){condition, a, b}, 3, NULL, 0);
}

Value *build_cast(Builder *builder, Value *x, DType dtype) {
    DType from = x->type->dtype;
    if (from == dtype)
        return x;
    if ((dtype_is_half(from) || dtype_is_half(dtype)) && from != DTYPE_F32 && dtype != DTYPE_F32)
        x = build_cast(builder, x, DTYPE_F32);
    return build_with(builder, PRIM_cast, x, attribute_int(ATTR_dtype, dtype));
}

Value *build_constant(Builder *builder, Tensor *tensor) {
    return build_with(builder, PRIM_constant, NULL, attribute_tensor(ATTR_value, tensor));
}

static Tensor *scalar_tensor(const Builder *builder, DType dtype) {
    return tensor_give(builder_arena(builder), tensor_create(dtype, 0, NULL));
}

Value *build_real(Builder *builder, DType dtype, double value) {
    Tensor *tensor = scalar_tensor(builder, dtype);
    element_from_real(dtype, tensor->data, value);
    return build_constant(builder, tensor);
}

Value *build_integer(Builder *builder, DType dtype, int64_t value) {
    Tensor *tensor = scalar_tensor(builder, dtype);
    element_from_integer(dtype, tensor->data, value);
    return build_constant(builder, tensor);
}

Value *build_filled(Builder *builder, const Type *type, double value) {
    return build_broadcast(builder, build_real(builder, type->dtype, value), type_shape(type));
}

Value *build_size(Builder *builder, Size size) {
    if (size_is_constant(size))
        return build_integer(builder, DTYPE_I64, size.constant);
    return build_with(builder, PRIM_size_value, NULL, attribute_size(ATTR_value, size));
}

Value *build_iota(Builder *builder, SizeList shape, int axis) {
    Attribute attributes[] = {attribute_sizes(ATTR_shape, shape), attribute_int(ATTR_axis, axis)};
    return build_primitive(builder, PRIM_iota, NULL, 0, attributes, COUNT_OF(attributes));
}

Value *build_reshape(Builder *builder, Value *x, SizeList shape) {
    if (sizes_equal(type_shape(x->type), shape))
        return x;
    return build_with(builder, PRIM_reshape, x, attribute_sizes(ATTR_shape, shape));
}

Value *build_permute(Builder *builder, Value *x, const int *axes) {
    Size sizes[MAX_RANK];
    for (int i = 0; i < x->type->rank; i++)
        sizes[i] = size_constant(axes[i]);
    return build_with(builder, PRIM_permute, x, per_axis(ATTR_axes, x, sizes));
}

Value *build_broadcast(Builder *builder, Value *x, SizeList shape) {
    size_t rank = x->type->rank;
    if (shape.count > rank && shape.count <= MAX_RANK) {
        Size sizes[MAX_RANK];
        size_t added = shape.count - rank;
        for (size_t i = 0; i < shape.count; i++)
            sizes[i] = i < added ? size_constant(1) : x->type->sizes[i - added];
        x = build_reshape(builder, x, (SizeList){sizes, shape.count});
    }
    if (sizes_equal(type_shape(x->type), shape))
        return x;
    return build_with(builder, PRIM_broadcast, x, attribute_sizes(ATTR_shape, shape));
}

static const Size *steps_or_ones(const Size *steps, Size *ones) {
    for (int i = 0; !steps && i < MAX_RANK; i++)
        ones[i] = size_constant(1);
    return steps ? steps : ones;
}

Value *build_slice(Builder *builder, Value *x, const Size *starts, const Size *steps,
                   const Size *shape) {
    Size ones[MAX_RANK];
    Attribute attributes[] = {per_axis(ATTR_starts, x, starts),
                              per_axis(ATTR_steps, x, steps_or_ones(steps, ones)),
                              per_axis(ATTR_shape, x, shape)};
    return build_primitive(builder, PRIM_slice, &x, 1, attributes, COUNT_OF(attributes));
}

Value *build_narrow(Builder *builder, Value *x, int axis, Size start, Size length) {
    Size starts[MAX_RANK] = {0};
    Size shape[MAX_RANK];
    for (int i = 0; i < x->type->rank; i++)
        shape[i] = x->type->sizes[i];
    starts[axis] = start;
    shape[axis] = length;
    return build_slice(builder, x, starts, NULL, shape);
}

Value *build_pad(Builder *builder, Value *x, Value *fill, const Size *low, const Size *high) {
    Attribute attributes[] = {per_axis(ATTR_low, x, low), per_axis(ATTR_high, x, high)};
    return build_primitive(builder, PRIM_pad, (Value *[]){x, fill}, 2, attributes, 2);
}

Value *build_concat(Builder *builder, Value *const *parts, size_t count, int axis) {
    Attribute attribute = attribute_int(ATTR_axis, axis);
    return build_primitive(builder, PRIM_concat, parts, count, &attribute, 1);
}

Value *build_update_slice(Builder *builder, Value *x, Value *update, const Size *starts,
                          const Size *steps) {
    Size ones[MAX_RANK];
    Attribute attributes[] = {per_axis(ATTR_starts, x, starts),
                              per_axis(ATTR_steps, x, steps_or_ones(steps, ones))};
    return build_primitive(builder, PRIM_update_slice, (Value *[]){x, update}, 2, attributes, 2);
}

Value *build_reduce(Builder *builder, Value *x, uint32_t axes, Combine combine) {
    Size list[MAX_RANK];
    size_t count = 0;
    for (int i = 0; i < x->type->rank; i++)
        if (axes >> i & 1)
            list[count++] = size_constant(i);
    Attribute attributes[] = {attribute_sizes(ATTR_axes, (SizeList){list, count}),
                              attribute_int(ATTR_combine, combine)};
    return build_primitive(builder, PRIM_reduce, &x, 1, attributes, 2);
}

void build_bind(Builder *builder, Value *x, Size variable) {
    node_set(build_node(builder, PRIM_bind, &x, 1), attribute_size(ATTR_value, variable));
}

void build_check(Builder *builder, Value *condition, const char *message, Value *const *details,
                 size_t detail_count) {
    Node *node = build_node(builder, PRIM_check, &condition, 1);
    for (size_t i = 0; i < detail_count; i++)
        node_add_input(node, details[i]);
    node_set(node, attribute_string(ATTR_message, message));
}
