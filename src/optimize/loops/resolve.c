/* From a value of a fused group, at an index, to the expression that computes that element. */
#include <string.h>

#include "optimize/fusion/fuse.h"
#include "optimize/loops/cost_model.h"

typedef struct Resolved {
    const Value *value;
    Size flat;
    const Expression *guard;
    Expression *expression;
    const struct Resolved *next;
} Resolved;

/* Outside the guard, the index may lie out of bounds and the result is never used. */
static Expression *resolve(ExpressionPool *pool, const Value *value, Index index,
                           Expression *guard);

Binding *binding_of(ExpressionPool *pool, const Value *value) {
    Binding *binding = map_get(&pool->bindings, value);
    if (!binding) {
        binding = NEW(pool->arena, Binding);
        map_put(pool->arena, &pool->bindings, value, binding);
    }
    return binding;
}

static Expression *expression_is_filled(ExpressionPool *pool, Size extent) {
    return expression_within(pool, expression_size(pool, size_constant(0)), extent);
}

static Expression *resolve_load(ExpressionPool *pool, const Value *value, Index index,
                                Expression *guard) {
    Size count = type_count(pool->arena, value->type);
    if (size_is(count, 0))
        return expression_constant(pool, value->type->dtype, 0);
    if (guard && size_range(count).min > 0 &&
        !expression_within(pool, expression_size(pool, index.flat), count))
        guard = NULL;
    /* An index that no induction variable moves is read before the loops, even if its axis is
     * empty. */
    for (int axis = 0; axis < value->type->rank; axis++)
        if (size_range(value->type->sizes[axis]).min < 1 &&
            !pool_inductions_in(pool, index.axes[axis]))
            guard =
                expression_both(pool, guard, expression_is_filled(pool, value->type->sizes[axis]));
    Expression load = {.kind = EXPRESSION_LOAD,
                       .dtype = value->type->dtype,
                       .number = value->index,
                       .position = index.flat,
                       .guard = guard};
    return intern_expression(pool, load, NULL, 0);
}

static Expression *resolve_placed(ExpressionPool *pool, const Value *value, Index index,
                                  Expression *guard) {
    const Binding *binding = binding_of(pool, value);
    Expression load = {.kind = EXPRESSION_PLACED,
                       .dtype = value->type->dtype,
                       .number = binding->induction,
                       .guard = guard,
                       .inductions = induction_bit(binding->induction)};
    for (int axis = 0; axis < value->type->rank; axis++)
        load.position = size_add(pool->arena, load.position,
                                 size_mul(pool->arena, index.axes[axis], binding->strides[axis]));
    return intern_expression(pool, load, NULL, 0);
}

static Expression *resolve_constant(ExpressionPool *pool, const Node *node) {
    const Tensor *tensor = node_tensor(node, ATTR_value);
    uint64_t bits = 0;
    memcpy(&bits, tensor->data, dtype_size(tensor->dtype));
    return expression_constant(pool, tensor->dtype, tensor->dtype == DTYPE_BOOL ? bits != 0 : bits);
}

static bool never_holds(const Expression *condition) {
    return condition && condition->kind == EXPRESSION_CONSTANT;
}

static Expression *choose(ExpressionPool *pool, Expression *condition, Expression *then,
                          Expression *otherwise) {
    if (!condition)
        return then;
    return expression_operation(pool, PRIM_select, then->dtype,
                                (Expression *[]){condition, then, otherwise}, 3);
}

static Expression *resolve_pad(ExpressionPool *pool, const Node *node, Index index,
                               Expression *guard) {
    const Type *type = node->inputs[0]->type;
    SizeList low = node_sizes(node, ATTR_low);
    SizeList high = node_sizes(node, ATTR_high);
    Expression *inside = NULL;
    for (int axis = 0; axis < type->rank; axis++) {
        if (size_is(low.items[axis], 0) && size_is(high.items[axis], 0))
            continue;
        Expression *position =
            expression_size(pool, size_sub(pool->arena, index.axes[axis], low.items[axis]));
        inside =
            expression_both(pool, inside, expression_within(pool, position, type->sizes[axis]));
    }
    Expression *fill = resolve(pool, node->inputs[1], (Index){0}, NULL);
    if (never_holds(inside))
        return fill;
    index = index_of_input(pool->arena, node, index);
    return choose(pool, inside,
                  resolve(pool, node->inputs[0], index, expression_both(pool, guard, inside)),
                  fill);
}

static Expression *resolve_concat(ExpressionPool *pool, const Node *node, Index index,
                                  Expression *guard) {
    int64_t axis = node_int(node, ATTR_axis);
    Size start = size_constant(0);
    Expression *result = NULL;
    for (size_t i = 0; i < node->input_count; i++) {
        Size length = node->inputs[i]->type->sizes[axis];
        Expression *position =
            expression_size(pool, size_sub(pool->arena, index.axes[axis], start));
        Expression *inside = expression_within(pool, position, length);
        if (!never_holds(inside)) {
            Expression *part =
                resolve(pool, node->inputs[i], index_of_part(pool->arena, node, i, start, index),
                        expression_both(pool, guard, inside));
            result = result ? choose(pool, inside, part, result) : part;
        }
        start = size_add(pool->arena, start, length);
    }
    return result ? result : expression_constant(pool, node->outputs[0]->type->dtype, 0);
}

static Expression *resolve_gather(ExpressionPool *pool, const Node *node, Index index,
                                  Expression *guard) {
    const Type *type = node->inputs[0]->type;
    Expression *zero = expression_constant(pool, type->dtype, 0);
    Expression *exists = NULL;
    Size axes[MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++) {
        Expression *position = resolve(pool, node->inputs[axis + 1], index, guard);
        axes[axis] = expression_as_index(pool, position, type->sizes[axis]);
        exists = expression_both(pool, exists, expression_is_filled(pool, type->sizes[axis]));
    }
    if (never_holds(exists))
        return zero;
    /* A clamped index needs no guard, unless there is nothing to clamp it into. */
    index = index_at(pool->arena, type_shape(type), axes);
    Expression *element = resolve(pool, node->inputs[0], index, exists);
    /* A load gives zero by itself, if its guard is the same for all lanes and fails. */
    bool is_zero_outside = element->kind == EXPRESSION_LOAD && element->guard == exists;
    return is_zero_outside ? element : choose(pool, exists, element, zero);
}

static bool contracts(const Node *reduce, const Expression *term) {
    return node_find(reduce, ATTR_contracts) && term->kind == EXPRESSION_OPERATION &&
           term->op == PRIM_mul;
}

static Expression *resolve_unrolled(ExpressionPool *pool, const Node *node, Index index,
                                    Expression *guard) {
    const Type *type = node->inputs[0]->type;
    SizeList reduced = node_sizes(node, ATTR_axes);
    Symbol op = combine_operator((Combine)node_int(node, ATTR_combine));
    Size *axes = COPY_ARRAY(pool->arena, Size, index.axes, type->rank);
    int64_t count = 1;
    for (size_t i = 0; i < reduced.count; i++)
        count *= type->sizes[reduced.items[i].constant].constant;
    Expression *total = expression_constant(pool, type->dtype, identity_bits(op, type->dtype));
    for (int64_t place = 0; place < count; place++) {
        int64_t rest = place;
        for (size_t i = reduced.count; i-- > 0;) {
            int64_t extent = type->sizes[reduced.items[i].constant].constant;
            axes[reduced.items[i].constant] = size_constant(rest % extent);
            rest /= extent;
        }
        Expression *term =
            resolve(pool, node->inputs[0], index_at(pool->arena, type_shape(type), axes), guard);
        /* A sum of negative zeros is positive only if it starts from its identity. */
        if (place == 0 && !(op == PRIM_add && dtype_is_float(type->dtype)))
            total = term;
        else if (contracts(node, term))
            total = expression_operation(
                pool, KERNEL_multiply_add, type->dtype,
                (Expression *[]){term->operands[0], term->operands[1], total}, 3);
        else
            total = expression_operation(pool, op, type->dtype, (Expression *[]){total, term}, 2);
    }
    return total;
}

static Expression *intern_reduction(ExpressionPool *pool, Expression model,
                                    Expression *const *operands, size_t count) {
    Expression *expression = intern_expression(pool, model, operands, count);
    if (!expression->loops.count)
        plan_reduction(pool, expression);
    return expression;
}

/* The induction variables that a reduction, whose result is wanted here, must not run over. */
static InductionSet taken_inductions(const ExpressionPool *pool, const Node *node, Index index,
                                     const Expression *guard) {
    InductionSet taken = guard ? guard->inductions : 0;
    for (int axis = 0; axis < node->outputs[0]->type->rank; axis++)
        taken |= pool_inductions_in(pool, index.axes[axis]);
    return taken;
}

static Expression *resolve_reduction(ExpressionPool *pool, const Node *node, Index index,
                                     Expression *guard) {
    if (reduction_is_unrolled(node))
        return resolve_unrolled(pool, node, index, guard);
    const Type *type = node->outputs[0]->type;
    Expression model = {.kind = EXPRESSION_REDUCTION,
                        .dtype = type->dtype,
                        .op = combine_operator((Combine)node_int(node, ATTR_combine))};
    InductionSet taken = taken_inductions(pool, node, index, guard);
    index = inductions_reduce(pool->arena, &pool->inductions, node, index, taken, pool->preferred,
                              &model.bound);
    Expression *term = resolve(pool, node->inputs[0], index, guard);
    model.number = contracts(node, term);
    return model.number ? intern_reduction(pool, model, term->operands, 2)
                        : intern_reduction(pool, model, &term, 1);
}

/* One element of a kernel::sparse_product. */
typedef struct {
    ExpressionPool *pool;
    const Node *node;
    Index index;
    Expression *guard;
    int along; /* the axis of the depth, and of the columns */
} SparseElement;

/* That input at the element's index, but for this position along the depth. */
static Expression *resolve_along(const SparseElement *element, size_t input, Size position) {
    const Value *value = element->node->inputs[input];
    Arena *arena = element->pool->arena;
    Size *axes = COPY_ARRAY(arena, Size, element->index.axes, value->type->rank);
    axes[element->along] = position;
    return resolve(element->pool, value, index_at(arena, type_shape(value->type), axes),
                   element->guard);
}

static Expression *resolve_table(const SparseElement *element, size_t input, const Size *axes) {
    const Value *table = element->node->inputs[input];
    return resolve(element->pool, table,
                   index_at(element->pool->arena, type_shape(table->type), axes), element->guard);
}

static Size begin_sum(const SparseElement *element, Size extent, Expression *model) {
    ExpressionPool *pool = element->pool;
    InductionSet taken = taken_inductions(pool, element->node, element->index, element->guard);
    int induction = pick_induction(pool->arena, &pool->inductions, extent, taken, NO_INDUCTION);
    *model = (Expression){.kind = EXPRESSION_REDUCTION,
                          .dtype = element->node->outputs[0]->type->dtype,
                          .op = PRIM_add,
                          .bound = induction_bit(induction)};
    return pool->inductions.items[induction].size;
}

static Expression *resolve_nonzeros(const SparseElement *element) {
    ExpressionPool *pool = element->pool;
    Value *const *inputs = element->node->inputs;
    Size column = element->index.axes[element->along];
    Size after = size_offset(column, 1);
    Size longest = node_size(element->node, ATTR_count);
    Expression *ends[] = {resolve_table(element, SPARSE_STARTS, &after),
                          resolve_table(element, SPARSE_STARTS, &column)};
    Expression *count = expression_operation(pool, PRIM_sub, DTYPE_I64, ends, 2);
    Expression model;
    Size term = begin_sum(element, longest, &model);
    model.number = true;
    model.extent = expression_as_trusted_index(pool, count, size_offset(longest, 1));
    Size places = size_offset(inputs[SPARSE_STEPS]->type->sizes[0], 1);
    Size place = size_add(pool->arena, expression_as_trusted_index(pool, ends[1], places), term);
    Size step = expression_as_trusted_index(pool, resolve_table(element, SPARSE_STEPS, &place),
                                            inputs[SPARSE_OPERAND]->type->sizes[element->along]);
    Expression *operands[] = {resolve_along(element, SPARSE_VALUES, place),
                              resolve_along(element, SPARSE_OPERAND, step), count};
    return intern_reduction(pool, model, operands, 3);
}

/* The products with zeros, which are 0 unless one is NaN. */
static Expression *resolve_zeros(const SparseElement *element) {
    ExpressionPool *pool = element->pool;
    const Type *type = element->node->inputs[SPARSE_OPERAND]->type;
    Expression *zero = expression_constant(pool, type->dtype, 0);
    Expression *total = resolve_along(element, SPARSE_TOTAL, size_constant(0));
    total = expression_operation(pool, PRIM_mul, type->dtype, (Expression *[]){total, zero}, 2);
    Expression model;
    Size place[] = {element->index.axes[element->along],
                    begin_sum(element, type->sizes[element->along], &model)};
    model.guard = expression_operation(pool, PRIM_ne, DTYPE_BOOL, (Expression *[]){total, zero}, 2);
    model.number = true;
    Expression *operands[] = {choose(pool, resolve_table(element, SPARSE_PATTERN, place), zero,
                                     resolve_along(element, SPARSE_OPERAND, place[1])),
                              zero};
    return intern_reduction(pool, model, operands, 2);
}

static Expression *resolve_sparse_product(ExpressionPool *pool, const Node *node, Index index,
                                          Expression *guard) {
    const Type *type = node->outputs[0]->type;
    SparseElement element = {pool, node, index, guard, type->rank - 2};
    Expression *sums[] = {resolve_nonzeros(&element), resolve_zeros(&element)};
    return expression_operation(pool, PRIM_add, type->dtype, sums, 2);
}

static Expression *resolve_elementwise(ExpressionPool *pool, const Node *node, Index index,
                                       Expression *guard) {
    Expression *operands[3];
    for (size_t i = 0; i < node->input_count; i++)
        operands[i] = resolve(pool, node->inputs[i], index, guard);
    return expression_operation(pool, node->op, node->outputs[0]->type->dtype, operands,
                                node->input_count);
}

/* Two shapes of no elements need not agree on any axis, and a load that was moved out of the empty
 * loop would still run. Shapes whose counts are one polynomial do agree. */
static Expression *resolve_reshape(ExpressionPool *pool, const Node *node, Index index,
                                   Expression *guard) {
    Size count = type_count(pool->arena, node->outputs[0]->type);
    if (size_is(count, 0))
        return expression_constant(pool, node->outputs[0]->type->dtype, 0);
    if (!size_equal(count, type_count(pool->arena, node->inputs[0]->type)))
        guard = expression_both(pool, guard, expression_is_filled(pool, count));
    return resolve(pool, node->inputs[0], index_of_input(pool->arena, node, index), guard);
}

static Expression *resolve_node(ExpressionPool *pool, const Node *node, Index index,
                                Expression *guard) {
    switch (node->op) {
    case PRIM_constant:
        return resolve_constant(pool, node);
    case PRIM_iota:
        return expression_size(pool, index.axes[node_int(node, ATTR_axis)]);
    case PRIM_size_value:
        return expression_size(pool, node_size(node, ATTR_value));
    case PRIM_seed:
        return intern_expression(pool, (Expression){.kind = EXPRESSION_SEED, .dtype = DTYPE_I64},
                                 NULL, 0);
    case PRIM_reshape:
        return resolve_reshape(pool, node, index, guard);
    case PRIM_pad:
        return resolve_pad(pool, node, index, guard);
    case PRIM_concat:
        return resolve_concat(pool, node, index, guard);
    case PRIM_gather:
        return resolve_gather(pool, node, index, guard);
    case KERNEL_sparse_product:
        return resolve_sparse_product(pool, node, index, guard);
    case PRIM_reduce:
        return resolve_reduction(pool, node, index, guard);
    default:
        if (is_view_operator(node->op))
            return resolve(pool, node->inputs[0], index_of_input(pool->arena, node, index), guard);
        if (!primitive_is(node->op, CLASS_ELEMENTWISE) && node->op != KERNEL_multiply_add)
            fail_at(ERROR_INTERNAL, node->debug, "%s cannot be computed inside a kernel",
                    symbol_text(node->op));
        return resolve_elementwise(pool, node, index, guard);
    }
}

static Expression *resolve(ExpressionPool *pool, const Value *value, Index index,
                           Expression *guard) {
    const Binding *binding = map_get(&pool->bindings, value);
    if (binding && binding->expression)
        return binding->expression;
    if (binding && binding->source)
        return resolve(pool, binding->source, index, guard);
    if (binding && binding->strides)
        return resolve_placed(pool, value, index, guard);
    if (!value->node)
        return resolve_load(pool, value, index, guard);

    uint64_t hash =
        hash_combine(hash_combine(value->id, size_hash(index.flat)), guard ? guard->id : 0);
    for (const Resolved *known = map_get_number(&pool->resolved, hash); known; known = known->next)
        if (known->value == value && known->guard == guard && size_equal(known->flat, index.flat))
            return known->expression;
    Expression *expression = resolve_node(pool, value->node, index, guard);
    Resolved *entry = NEW(pool->arena, Resolved);
    *entry =
        (Resolved){value, index.flat, guard, expression, map_get_number(&pool->resolved, hash)};
    map_put_number(pool->arena, &pool->resolved, hash, entry);
    return expression;
}

Expression *resolve_expression(ExpressionPool *pool, const Value *value, Index index) {
    return resolve(pool, value, index, NULL);
}
