/* Numbers out of tensors.
 *
 * Exporters compute shapes with small integer tensors. To keep such a shape symbolic, an element is
 * followed back through the primitives that made it. Where that ends in data, a variable is bound.
 */
#include <math.h>

#include "evaluator/tensor/tensor.h"
#include "ir/range.h"

enum {
    DEEPEST_TRACE = 48,
    LONGEST_TRACED_REDUCTION = 16,
    FINEST_FRACTION = 1024,
};

/* An element's position in row-major order, and what the caller knows of its value. */
typedef struct {
    Value *value;
    int64_t position;
    int depth;
    const Size *bounds; /* the least and the greatest, or NULL */
} Element;

typedef struct {
    Size size;
    const Block *scope;
} Memo;

static Size trace_integer(Evaluator *evaluator, Element element);

static Value *scalar_at(Evaluator *evaluator, Element element) {
    Builder *builder = &evaluator->builder;
    Size count = type_count(evaluator->heap, element.value->type);
    Value *value = element.value;
    if (!size_is(count, 1))
        value = build_narrow(builder, build_reshape(builder, value, (SizeList){&count, 1}), 0,
                             size_constant(element.position), size_constant(1));
    return build_reshape(builder, value, (SizeList){0});
}

static Size bind_element(Evaluator *evaluator, Element element) {
    Graph *graph = evaluator->graph;
    Range range = dtype_range(element.value->type->dtype);
    if (element.bounds)
        range = (Range){size_range(element.bounds[0]).min, size_range(element.bounds[1]).max};
    Size variable = graph_add_variable(graph, NULL, range, false);
    if (element.bounds && range.min == 0 && !size_is_constant(element.bounds[1])) {
        variable = size_counter(evaluator->heap, graph->variables.count - 1,
                                size_offset(element.bounds[1], 1));
        graph->variables.items[graph->variables.count - 1].size = variable;
    }
    return bind_to(evaluator, scalar_at(evaluator, element), variable);
}

static Element operand(Element element, size_t index) {
    return (Element){element.value->node->inputs[index], element.position, element.depth + 1, NULL};
}

static bool split_position(const Type *type, int64_t position, int64_t *index) {
    int64_t sizes[MAX_RANK];
    if (!type_constant_sizes(type, sizes))
        return false;
    for (int i = type->rank - 1; i >= 0; i--) {
        index[i] = floor_modulo(position, sizes[i]);
        position = floor_divide(position, sizes[i]);
    }
    return true;
}

static bool move_to(Element *element, Value *source, const int64_t *index) {
    int64_t sizes[MAX_RANK];
    if (!type_constant_sizes(source->type, sizes))
        return false;
    int64_t position = 0;
    for (int i = 0; i < source->type->rank; i++) {
        if (index[i] < 0 || index[i] >= sizes[i])
            return false;
        position = position * sizes[i] + index[i];
    }
    *element = (Element){source, position, element->depth + 1, element->bounds};
    return true;
}

static bool follow_update(Element *element, const int64_t *index) {
    const Node *node = element->value->node;
    int64_t inner[MAX_RANK];
    bool is_hit = true;
    for (int i = 0; i < element->value->type->rank; i++) {
        Size start = node_sizes(node, ATTR_starts).items[i];
        if (!size_is_constant(start) || !size_is(node_sizes(node, ATTR_steps).items[i], 1) ||
            !size_is_constant(node->inputs[1]->type->sizes[i]))
            return false;
        inner[i] = index[i] - start.constant;
        is_hit &= inner[i] >= 0 && inner[i] < node->inputs[1]->type->sizes[i].constant;
    }
    return move_to(element, node->inputs[is_hit], is_hit ? inner : index);
}

/* Moves to the element of an operand that this one is a copy of. */
static bool follow_copy(Evaluator *evaluator, Element *element) {
    const Node *node = element->value->node;
    int64_t index[MAX_RANK];
    int64_t source[MAX_RANK];
    if (!node || element->depth > DEEPEST_TRACE ||
        !split_position(element->value->type, element->position, index))
        return false;
    int rank = node->input_count ? node->inputs[0]->type->rank : 0;
    switch (node->op) {
    case PRIM_reshape:
    case PRIM_detach:
    case PRIM_alias:
        return split_position(node->inputs[0]->type, element->position, source) &&
               move_to(element, node->inputs[0], source);
    case PRIM_permute:
        for (int i = 0; i < rank; i++)
            source[node_sizes(node, ATTR_axes).items[i].constant] = index[i];
        return move_to(element, node->inputs[0], source);
    case PRIM_broadcast:
        for (int i = 0; i < rank; i++)
            source[i] = size_is(node->inputs[0]->type->sizes[i], 1) ? 0 : index[i];
        return move_to(element, node->inputs[0], source);
    case PRIM_slice:
        for (int i = 0; i < rank; i++) {
            Size at = size_add(
                evaluator->heap, node_sizes(node, ATTR_starts).items[i],
                size_scale(evaluator->heap, node_sizes(node, ATTR_steps).items[i], index[i]));
            source[i] = size_is_constant(at) ? at.constant : -1;
        }
        return move_to(element, node->inputs[0], source);
    case PRIM_concat:
        for (size_t i = 0; i < node->input_count; i++) {
            int64_t axis = node_int(node, ATTR_axis);
            if (index[axis] < node->inputs[i]->type->sizes[axis].constant)
                return move_to(element, node->inputs[i], index);
            index[axis] -= node->inputs[i]->type->sizes[axis].constant;
        }
        return false;
    case PRIM_gather:
        for (int i = 0; i < rank; i++) {
            const Tensor *indices = try_compute(evaluator, node->inputs[i + 1]);
            source[i] = indices ? *(int64_t *)tensor_element(indices, element->position) : -1;
        }
        return move_to(element, node->inputs[0], source);
    case PRIM_update_slice:
        return follow_update(element, index);
    case PRIM_reduce:
        return type_equal(node->inputs[0]->type, element->value->type) &&
               move_to(element, node->inputs[0], index);
    default:
        return false;
    }
}

/* A float that is exactly a size over a constant, as in floor(size * 0.5). */
typedef struct {
    Size numerator;
    int64_t denominator;
} Fraction;

static bool is_dyadic(Fraction fraction) {
    return FINEST_FRACTION % fraction.denominator == 0;
}

static bool constant_fraction(double real, Fraction *fraction) {
    for (int64_t denominator = 1; denominator <= FINEST_FRACTION; denominator *= 2) {
        double scaled = real * (double)denominator;
        if (fabs(scaled) < 0x1p24 && scaled == floor(scaled)) {
            *fraction = (Fraction){size_constant((int64_t)scaled), denominator};
            return true;
        }
    }
    return false;
}

static bool combine_fractions(Arena *heap, Symbol op, Fraction a, Fraction b, Fraction *result) {
    if (!is_dyadic(a) || !is_dyadic(b))
        return false;
    Size left = size_scale(heap, a.numerator, b.denominator);
    Size right = size_scale(heap, b.numerator, a.denominator);
    *result = (Fraction){.denominator = a.denominator * b.denominator};
    if (op == PRIM_div)
        *result = (Fraction){left, right.constant};
    else if (op == PRIM_mul)
        result->numerator = size_mul(heap, a.numerator, b.numerator);
    else
        result->numerator = (op == PRIM_add ? size_add : size_sub)(heap, left, right);
    return op != PRIM_div || (size_is_constant(right) && right.constant > 0);
}

static bool trace_fraction(Evaluator *evaluator, Element element, Fraction *result) {
    Arena *heap = evaluator->heap;
    element.bounds = NULL;
    while (follow_copy(evaluator, &element)) {
    }
    DType dtype = element.value->type->dtype;
    const Tensor *data = try_compute(evaluator, element.value);
    if (element.depth > DEEPEST_TRACE || !dtype_info(dtype)->computes)
        return false;
    if (data)
        return constant_fraction(element_as_real(dtype, tensor_element(data, element.position)),
                                 result);
    if (!dtype_is_float(dtype)) {
        *result = (Fraction){trace_integer(evaluator, element), 1};
        return !size_comes_from_data(evaluator, result->numerator);
    }
    Symbol op = value_op(element.value);
    Fraction a;
    Fraction b;
    if (!primitive_is(op, CLASS_ELEMENTWISE) || op == PRIM_select)
        return false;
    /* A wide expression would be followed down every path. */
    element.depth += 4 * ((int)element.value->node->input_count - 1);
    if (!trace_fraction(evaluator, operand(element, 0), &a))
        return false;
    if (op == PRIM_add || op == PRIM_sub || op == PRIM_mul || op == PRIM_div)
        return trace_fraction(evaluator, operand(element, 1), &b) &&
               combine_fractions(heap, op, a, b, result);
    *result = op == PRIM_neg ? (Fraction){size_scale(heap, a.numerator, -1), a.denominator} : a;
    if (op != PRIM_floor && (op != PRIM_trunc || size_range(a.numerator).min < 0))
        return op == PRIM_cast || op == PRIM_neg;
    *result = (Fraction){size_floordiv(heap, a.numerator, size_constant(a.denominator)), 1};
    return true;
}

static Size truncated_quotient(Evaluator *evaluator, Size a, Size b) {
    Arena *heap = evaluator->heap;
    Size zero = size_constant(0);
    Size signs = size_mul(heap, size_le(heap, zero, a), size_lt(heap, zero, b));
    Size down = size_floordiv(heap, a, b);
    if (decide(evaluator, signs) == DECIDED_TRUE)
        return down;
    Size is_inexact = size_not(heap, size_eq(heap, size_mod(heap, a, b), zero));
    return size_add(heap, down, size_mul(heap, is_inexact, size_lt(heap, down, zero)));
}

static bool combine_sizes(Evaluator *evaluator, Symbol op, DType dtype, const Size *x,
                          Size *result) {
    static Size (*const plain[BUILTIN_SYMBOL_COUNT])(Arena *, Size, Size) = {
        [PRIM_add] = size_add, [PRIM_sub] = size_sub, [PRIM_mul] = size_mul, [PRIM_max] = size_max,
        [PRIM_min] = size_min, [PRIM_eq] = size_eq,   [PRIM_lt] = size_lt,   [PRIM_le] = size_le};
    Arena *heap = evaluator->heap;
    bool is_bool = dtype == DTYPE_BOOL;
    if (plain[op])
        *result = plain[op](heap, x[0], x[1]);
    else if (op == PRIM_ne || (is_bool && op == PRIM_bit_xor))
        *result = size_not(heap, size_eq(heap, x[0], x[1]));
    else if (op == PRIM_neg)
        *result = size_scale(heap, x[0], -1);
    else if (op == PRIM_abs)
        *result = size_max(heap, x[0], size_scale(heap, x[0], -1));
    else if (op == PRIM_div && size_range(x[1]).min > 0)
        *result = truncated_quotient(evaluator, x[0], x[1]);
    else if (op == PRIM_rem && size_range(x[1]).min > 0)
        *result =
            size_sub(heap, x[0], size_mul(heap, x[1], truncated_quotient(evaluator, x[0], x[1])));
    else if (op == PRIM_cast)
        *result = is_bool ? is_nonzero(evaluator, x[0]) : x[0];
    else if (op == PRIM_select)
        *result = decide(evaluator, x[0]) == UNDECIDED ? size_select(heap, x[0], x[1], x[2])
                                                       : x[2 - decide(evaluator, x[0])];
    else if (is_bool && op == PRIM_bit_not)
        *result = size_not(heap, x[0]);
    else if (is_bool && (op == PRIM_bit_and || op == PRIM_bit_or))
        *result = (op == PRIM_bit_and ? size_mul : size_or)(heap, x[0], x[1]);
    else
        return false;
    return true;
}

static bool is_traceable(DType dtype) {
    return dtype_info(dtype)->computes && !dtype_is_float(dtype) && dtype != DTYPE_U64;
}

static void note_any_int(void *found, const Atom *variable) {
    *(bool *)found |= variable->range.min == INT64_MIN;
}

/* Sizes are simplified as if they were exact, but arithmetic on data may be a hash that wraps. What
 * an ONNX operator reads from a tensor is a size, so there only a product is suspect. */
static bool may_wrap(const Evaluator *evaluator, Symbol op, const Size *operands, Size result) {
    Range range = size_range(result);
    if (range.min > INT64_MIN && range.max < INT64_MAX)
        return false;
    if (op == PRIM_mul) {
        for (int i = 0; i < 2; i++)
            if (size_range(operands[i]).min >= 0 && size_range(operands[i]).max <= 1)
                return false;
        if (!size_is(operands[0], -1) && !size_is(operands[1], -1) &&
            size_comes_from_data(evaluator, result))
            return true;
    }
    bool has_any_int = false;
    size_visit_variables(result, note_any_int, &has_any_int);
    bool is_arithmetic =
        op == PRIM_add || op == PRIM_sub || op == PRIM_mul || op == PRIM_neg || op == PRIM_abs;
    return is_arithmetic && has_any_int && !is_in_onnx_operator(evaluator);
}

static bool trace_elementwise(Evaluator *evaluator, Element element, Size *result) {
    const Node *node = element.value->node;
    DType dtype = element.value->type->dtype;
    Fraction fraction;
    if (node->op == PRIM_cast && dtype != DTYPE_BOOL &&
        dtype_is_float(node->inputs[0]->type->dtype)) {
        if (!trace_fraction(evaluator, operand(element, 0), &fraction))
            return false;
        *result =
            truncated_quotient(evaluator, fraction.numerator, size_constant(fraction.denominator));
        return true;
    }
    Size operands[3] = {0};
    for (size_t i = 0; i < node->input_count; i++) {
        if (!is_traceable(node->inputs[i]->type->dtype))
            return false;
        Element source = operand(element, i);
        source.bounds = node->op == PRIM_cast && dtype == DTYPE_I64 ? element.bounds : NULL;
        operands[i] = trace_integer(evaluator, source);
    }
    return combine_sizes(evaluator, node->op, dtype, operands, result) &&
           !may_wrap(evaluator, node->op, operands, *result);
}

/* Whether a few steps back there are only sizes and constants. */
static bool is_made_of_sizes(const Value *value, int *budget) {
    if (!value->node || value->node->block_count || (*budget)-- <= 0)
        return false;
    for (size_t i = 0; i < value->node->input_count; i++)
        if (!is_made_of_sizes(value->node->inputs[i], budget))
            return false;
    return true;
}

static bool trace_reduction(Evaluator *evaluator, Element element, Size *result) {
    static const Symbol steps[] = {[COMBINE_SUM] = PRIM_add,
                                   [COMBINE_PRODUCT] = PRIM_mul,
                                   [COMBINE_MAX] = PRIM_max,
                                   [COMBINE_MIN] = PRIM_min};
    Element source = operand(element, 0);
    Size count = type_count(evaluator->heap, source.value->type);
    if (!size_is(type_count(evaluator->heap, element.value->type), 1) || !size_is_constant(count) ||
        count.constant < 1 || count.constant > LONGEST_TRACED_REDUCTION ||
        !is_made_of_sizes(source.value, &(int){1024}))
        return false;
    *result = trace_integer(evaluator, source);
    while (++source.position < count.constant)
        combine_sizes(evaluator, steps[node_int(element.value->node, ATTR_combine)],
                      source.value->type->dtype,
                      (Size[]){*result, trace_integer(evaluator, source)}, result);
    return true;
}

static bool trace_node(Evaluator *evaluator, Element element, Size *result) {
    const Node *node = element.value->node;
    int64_t index[MAX_RANK];
    if (!node || element.depth > DEEPEST_TRACE || !is_traceable(element.value->type->dtype))
        return false;
    if (node->op == PRIM_size_value) {
        *result = node_size(node, ATTR_value);
        return true;
    }
    bool traced = node->op == PRIM_reduce
                      ? trace_reduction(evaluator, element, result)
                      : primitive_is(node->op, CLASS_ELEMENTWISE) &&
                            split_position(element.value->type, element.position, index) &&
                            trace_elementwise(evaluator, element, result);
    if (!traced || size_weight(*result) > HEAVIEST_SIZE)
        return false;
    /* Sizes are taken to fit 32 bits, as exporters that cast them do; data may wrap. */
    Range range = size_range(*result);
    Range room = dtype_range(element.value->type->dtype);
    return (range.min >= room.min && range.max <= room.max) ||
           (room.max >= INT32_MAX && room.min < 0 && !size_comes_from_data(evaluator, *result));
}

static Size trace_integer(Evaluator *evaluator, Element element) {
    const Tensor *data = element.depth ? NULL : try_compute(evaluator, element.value);
    while (!data && follow_copy(evaluator, &element)) {
    }
    data = data ? data : try_compute(evaluator, element.value);
    if (data)
        return size_constant(
            element_as_integer(data->dtype, tensor_element(data, element.position)));
    uint64_t key = hash_combine(element.value->id, element.position);
    Memo *memo = map_get_number(&evaluator->elements, key);
    if (memo && block_contains(memo->scope, evaluator->builder.block))
        return memo->size;
    memo = NEW(evaluator->heap, Memo);
    memo->scope = evaluator->builder.block;
    if (!trace_node(evaluator, element, &memo->size) ||
        (element.bounds && size_comes_from_data(evaluator, memo->size) &&
         !size_as_variable(memo->size)))
        memo->size = bind_element(evaluator, element);
    /* A builder that is not appending may later emit above this bind. */
    if (!evaluator->builder.before && evaluator->builder.shared)
        map_put_number(evaluator->heap, &evaluator->elements, key, memo);
    return memo->size;
}

Object element_of(Evaluator *evaluator, Value *value, int64_t position) {
    DType dtype = value->type->dtype;
    if (!dtype_info(dtype)->computes)
        value = convert(evaluator, value, dtype_is_float(dtype) ? DTYPE_F32 : DTYPE_I32);
    Element element = {.value = value, .position = position};
    if (!dtype_is_float(dtype))
        return (Object){.kind = dtype == DTYPE_BOOL ? OBJECT_BOOL : OBJECT_INT,
                        .size = trace_integer(evaluator, element)};
    const Tensor *data = try_compute(evaluator, value);
    while (!data && follow_copy(evaluator, &element)) {
    }
    data = data ? data : try_compute(evaluator, element.value);
    if (data)
        return object_real(element_as_real(data->dtype, tensor_element(data, element.position)));
    Value *scalar = scalar_at(evaluator, element);
    if (scalar->requires_grad)
        scalar = build_unary(&evaluator->builder, PRIM_detach, scalar);
    return (Object){.kind = OBJECT_FLOAT, .value = convert(evaluator, scalar, DTYPE_F64)};
}

Size bounded_element(Evaluator *evaluator, Value *value, Size low, Size high) {
    return trace_integer(evaluator, (Element){.value = value, .bounds = (Size[]){low, high}});
}
