#include "ir/match.h"

#include <math.h>
#include <string.h>

enum { MOST_COMPARED = 16 };

Node *match_op(const Value *value, Symbol op) {
    return value_op(value) == op ? value->node : NULL;
}

static bool is_uniform(const Tensor *tensor) {
    bool repeats = true;
    for (int axis = 0; axis < tensor->rank; axis++)
        repeats &= tensor->sizes[axis] == 1 || tensor->strides[axis] == 0;
    int64_t count = tensor_count(tensor);
    if (repeats || count > MOST_COMPARED)
        return repeats && count > 0;
    for (int64_t i = 1; i < count; i++) {
        if (memcmp(tensor_element(tensor, i), tensor->data, dtype_size(tensor->dtype)) != 0)
            return false;
    }
    return count > 0;
}

const void *match_filled(const Value *value) {
    while (match_op(value, PRIM_broadcast) || match_op(value, PRIM_reshape))
        value = value->node->inputs[0];
    if (!match_op(value, PRIM_constant))
        return NULL;
    const Tensor *tensor = node_tensor(value->node, ATTR_value);
    return is_uniform(tensor) ? tensor->data : NULL;
}

bool is_filled_with(const Value *value, double number) {
    DType dtype = value->type->dtype;
    const void *element = match_filled(value);
    if (!element || !(dtype_info(dtype)->computes || dtype_is_half(dtype)))
        return false;
    double real = element_as_real(dtype, element);
    return real == number && (!dtype_is_float(dtype) || !signbit(real) == !signbit(number));
}

bool provably_at_most(Arena *arena, Size a, Size b) {
    return size_is(size_le(arena, a, b), 1);
}

bool has_one_use(const Value *value) {
    return value->uses && !value->uses->next;
}

bool is_unit(const Value *value, int axis) {
    return size_is(value->type->sizes[axis], 1);
}

bool is_view_operator(Symbol op) {
    return op == PRIM_reshape || op == PRIM_permute || op == PRIM_broadcast || op == PRIM_slice ||
           op == PRIM_window;
}

static void note_symbolic(void *context, Size size) {
    *(bool *)context |= !size_is_constant(size);
}

/* A procedure that lists positions takes linear time. A factorization is too slow to interpret. */
static bool lists_positions(const Node *node) {
    return node->op == PRIM_procedure && node->output_count == 1 &&
           !dtype_is_float(node->outputs[0]->type->dtype);
}

bool is_foldable(const Node *node) {
    const Primitive *primitive = primitive_find(node->op);
    if (!primitive || (primitive->group == CLASS_CONTROL && !lists_positions(node)) ||
        primitive->group == CLASS_MARKER || node->op == PRIM_seed)
        return false;
    bool is_symbolic = false;
    node_visit_sizes(node, note_symbolic, &is_symbolic);
    return !is_symbolic;
}

void read_axes(const Node *node, int *axes) {
    SizeList list = node_sizes(node, ATTR_axes);
    for (size_t i = 0; i < list.count; i++)
        axes[i] = (int)list.items[i].constant;
}

bool swaps_last_axes(const Node *permute) {
    SizeList axes = node_sizes(permute, ATTR_axes);
    int64_t last = (int64_t)axes.count - 1;
    for (int64_t i = 0; i <= last; i++) {
        if (!size_is(axes.items[i], i < last - 1 ? i : 2 * last - 1 - i))
            return false;
    }
    return true;
}

bool moves_only_units(const Value *x, const int *axes) {
    int latest = -1;
    for (int i = 0; i < x->type->rank; i++) {
        if (is_unit(x, axes[i]))
            continue;
        if (axes[i] < latest)
            return false;
        latest = axes[i];
    }
    return true;
}

bool reduces_only(const Node *node, int axis) {
    return node->op == PRIM_reduce && node_sizes(node, ATTR_axes).count == 1 &&
           size_is(node_sizes(node, ATTR_axes).items[0], axis);
}

bool is_constant_at_most(Size size, int64_t limit) {
    return size_is_constant(size) && size.constant <= limit;
}

bool is_everywhere(const Node *node, Symbol name, int64_t value) {
    SizeList sizes = node_sizes(node, name);
    for (size_t i = 0; i < sizes.count; i++) {
        if (!size_is(sizes.items[i], value))
            return false;
    }
    return true;
}

Value *skip_broadcast(Value *value) {
    return match_op(value, PRIM_broadcast) ? value->node->inputs[0] : value;
}

bool is_uniform_along(Value *value, int axis) {
    if (match_op(value, PRIM_iota) && node_int(value->node, ATTR_axis) != axis)
        return true;
    return is_unit(skip_broadcast(value), axis);
}

Value *const *indices_of(const Node *indexed) {
    return indexed->inputs + (indexed->op == PRIM_scatter ? 2 : 1);
}

int passed_axis(const Node *indexed, int axis) {
    const Type *table = indexed->inputs[0]->type;
    int found = -1;
    for (int i = 0; i < table->rank; i++) {
        Value *index = indices_of(indexed)[i];
        const Node *iota = match_op(skip_broadcast(index), PRIM_iota);
        if (found < 0 && iota && node_int(iota, ATTR_axis) == axis &&
            size_equal(iota->outputs[0]->type->sizes[axis], table->sizes[i]) &&
            size_equal(index->type->sizes[axis], table->sizes[i]))
            found = i;
        else if (!is_uniform_along(index, axis))
            return -1;
    }
    return found;
}

bool moves_rows(const Node *node) {
    if (node->op != PRIM_gather && node->op != PRIM_scatter)
        return false;
    int rank = indices_of(node)[0]->type->rank;
    int last = node->inputs[0]->type->rank - 1;
    return rank > 1 && last > 0 && passed_axis(node, rank - 1) == last;
}
