/* From a value of a fused group, at an index, to the step that computes that element. */
#include <string.h>

#include "optimize/loops/cost_model.h"

typedef struct Resolved {
    const Value *value;
    Size flat;
    const Step *guard;
    Step *step;
    const struct Resolved *next;
} Resolved;

/* Outside the guard, the index may lie out of bounds and the result is never used. */
static Step *resolve(Steps *steps, const Value *value, Index index, Step *guard);

Binding *steps_binding(Steps *steps, const Value *value) {
    Binding *binding = map_get(&steps->bindings, value);
    if (!binding) {
        binding = NEW(steps->arena, Binding);
        map_put(steps->arena, &steps->bindings, value, binding);
    }
    return binding;
}

static Step *step_is_filled(Steps *steps, Size extent) {
    return step_within(steps, step_size(steps, size_constant(0)), extent);
}

static Step *resolve_load(Steps *steps, const Value *value, Index index, Step *guard) {
    Size count = type_count(steps->arena, value->type);
    if (size_is(count, 0))
        return step_constant(steps, value->type->dtype, 0);
    if (guard && size_range(count).min > 0 &&
        !step_within(steps, step_size(steps, index.flat), count))
        guard = NULL;
    /* An index that no counter moves is read before the loops, even if its axis is empty. */
    for (int axis = 0; axis < value->type->rank; axis++)
        if (size_range(value->type->sizes[axis]).min < 1 &&
            !steps_counters_in(steps, index.axes[axis]))
            guard = step_both(steps, guard, step_is_filled(steps, value->type->sizes[axis]));
    Step load = {.kind = STEP_LOAD,
                 .dtype = value->type->dtype,
                 .number = value->index,
                 .position = index.flat,
                 .guard = guard};
    return steps_intern(steps, load, NULL, 0);
}

static Step *resolve_placed(Steps *steps, const Value *value, Index index, Step *guard) {
    const Binding *binding = steps_binding(steps, value);
    Step load = {.kind = STEP_PLACED,
                 .dtype = value->type->dtype,
                 .number = binding->counter,
                 .guard = guard,
                 .counters = counter_bit(binding->counter)};
    for (int axis = 0; axis < value->type->rank; axis++)
        load.position = size_add(steps->arena, load.position,
                                 size_mul(steps->arena, index.axes[axis], binding->strides[axis]));
    return steps_intern(steps, load, NULL, 0);
}

static Step *resolve_constant(Steps *steps, const Node *node) {
    const Tensor *tensor = node_tensor(node, ATTR_value);
    uint64_t bits = 0;
    memcpy(&bits, tensor->data, dtype_size(tensor->dtype));
    return step_constant(steps, tensor->dtype, tensor->dtype == DTYPE_BOOL ? bits != 0 : bits);
}

static bool never_holds(const Step *condition) {
    return condition && condition->kind == STEP_CONSTANT;
}

static Step *choose(Steps *steps, Step *condition, Step *then, Step *otherwise) {
    if (!condition)
        return then;
    return step_operation(steps, PRIM_select, then->dtype, (Step *[]){condition, then, otherwise},
                          3);
}

static Step *resolve_pad(Steps *steps, const Node *node, Index index, Step *guard) {
    const Type *type = node->inputs[0]->type;
    SizeList low = node_sizes(node, ATTR_low);
    SizeList high = node_sizes(node, ATTR_high);
    Step *inside = NULL;
    for (int axis = 0; axis < type->rank; axis++) {
        if (size_is(low.items[axis], 0) && size_is(high.items[axis], 0))
            continue;
        Step *position =
            step_size(steps, size_sub(steps->arena, index.axes[axis], low.items[axis]));
        inside = step_both(steps, inside, step_within(steps, position, type->sizes[axis]));
    }
    Step *fill = resolve(steps, node->inputs[1], (Index){0}, NULL);
    if (never_holds(inside))
        return fill;
    index = index_of_input(steps->arena, node, index);
    return choose(steps, inside,
                  resolve(steps, node->inputs[0], index, step_both(steps, guard, inside)), fill);
}

static Step *resolve_concat(Steps *steps, const Node *node, Index index, Step *guard) {
    int64_t axis = node_int(node, ATTR_axis);
    Size start = size_constant(0);
    Step *result = NULL;
    for (size_t i = 0; i < node->input_count; i++) {
        Size length = node->inputs[i]->type->sizes[axis];
        Step *position = step_size(steps, size_sub(steps->arena, index.axes[axis], start));
        Step *inside = step_within(steps, position, length);
        if (!never_holds(inside)) {
            Step *part =
                resolve(steps, node->inputs[i], index_of_part(steps->arena, node, i, start, index),
                        step_both(steps, guard, inside));
            result = result ? choose(steps, inside, part, result) : part;
        }
        start = size_add(steps->arena, start, length);
    }
    return result ? result : step_constant(steps, node->outputs[0]->type->dtype, 0);
}

static Step *resolve_gather(Steps *steps, const Node *node, Index index, Step *guard) {
    const Type *type = node->inputs[0]->type;
    Step *zero = step_constant(steps, type->dtype, 0);
    Step *exists = NULL;
    Size axes[MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++) {
        Step *position = resolve(steps, node->inputs[axis + 1], index, guard);
        axes[axis] = step_as_index(steps, position, type->sizes[axis]);
        exists = step_both(steps, exists, step_is_filled(steps, type->sizes[axis]));
    }
    if (never_holds(exists))
        return zero;
    /* A clamped index needs no guard, unless there is nothing to clamp it into. */
    index = index_at(steps->arena, type_shape(type), axes);
    return choose(steps, exists, resolve(steps, node->inputs[0], index, exists), zero);
}

static bool contracts(const Node *reduce, const Step *term) {
    return node_find(reduce, ATTR_contracts) && term->kind == STEP_OPERATION &&
           term->op == PRIM_mul;
}

static Step *resolve_unrolled(Steps *steps, const Node *node, Index index, Step *guard) {
    const Type *type = node->inputs[0]->type;
    SizeList reduced = node_sizes(node, ATTR_axes);
    Symbol op = combine_operator((Combine)node_int(node, ATTR_combine));
    Size axes[MAX_RANK];
    int64_t count = 1;
    for (int axis = 0; axis < type->rank; axis++)
        axes[axis] = index.axes[axis];
    for (size_t i = 0; i < reduced.count; i++)
        count *= type->sizes[reduced.items[i].constant].constant;
    Step *total = step_constant(steps, type->dtype, identity_bits(op, type->dtype));
    for (int64_t place = 0; place < count; place++) {
        int64_t rest = place;
        for (size_t i = reduced.count; i-- > 0;) {
            int64_t extent = type->sizes[reduced.items[i].constant].constant;
            axes[reduced.items[i].constant] = size_constant(rest % extent);
            rest /= extent;
        }
        Step *term =
            resolve(steps, node->inputs[0], index_at(steps->arena, type_shape(type), axes), guard);
        /* A sum of negative zeros is positive only if it starts from its identity. */
        if (place == 0 && !(op == PRIM_add && dtype_is_float(type->dtype)))
            total = term;
        else if (contracts(node, term))
            total = step_operation(steps, KERNEL_multiply_add, type->dtype,
                                   (Step *[]){term->operands[0], term->operands[1], total}, 3);
        else
            total = step_operation(steps, op, type->dtype, (Step *[]){total, term}, 2);
    }
    return total;
}

static Step *resolve_reduction(Steps *steps, const Node *node, Index index, Step *guard) {
    if (reduction_is_unrolled(node))
        return resolve_unrolled(steps, node, index, guard);
    const Type *type = node->outputs[0]->type;
    Step model = {.kind = STEP_REDUCTION,
                  .dtype = type->dtype,
                  .op = combine_operator((Combine)node_int(node, ATTR_combine))};
    CounterSet taken = guard ? guard->counters : 0;
    for (int axis = 0; axis < type->rank; axis++)
        taken |= steps_counters_in(steps, index.axes[axis]);
    index = counters_reduce(steps->arena, &steps->counters, node, index, taken, steps->preferred,
                            &model.bound);
    Step *term = resolve(steps, node->inputs[0], index, guard);
    model.number = contracts(node, term);
    Step *step = model.number ? steps_intern(steps, model, term->operands, 2)
                              : steps_intern(steps, model, &term, 1);
    if (!step->loops.count)
        plan_reduction(steps, step);
    return step;
}

static Step *resolve_elementwise(Steps *steps, const Node *node, Index index, Step *guard) {
    Step *operands[3];
    for (size_t i = 0; i < node->input_count; i++)
        operands[i] = resolve(steps, node->inputs[i], index, guard);
    return step_operation(steps, node->op, node->outputs[0]->type->dtype, operands,
                          node->input_count);
}

/* Two shapes of no elements need not agree on any axis, and a load that was moved out of the empty
 * loop would still run. Shapes whose counts are one polynomial do agree. */
static Step *resolve_reshape(Steps *steps, const Node *node, Index index, Step *guard) {
    Size count = type_count(steps->arena, node->outputs[0]->type);
    if (size_is(count, 0))
        return step_constant(steps, node->outputs[0]->type->dtype, 0);
    if (!size_equal(count, type_count(steps->arena, node->inputs[0]->type)))
        guard = step_both(steps, guard, step_is_filled(steps, count));
    return resolve(steps, node->inputs[0], index_of_input(steps->arena, node, index), guard);
}

static Step *resolve_node(Steps *steps, const Node *node, Index index, Step *guard) {
    switch (node->op) {
    case PRIM_constant:
        return resolve_constant(steps, node);
    case PRIM_iota:
        return step_size(steps, index.axes[node_int(node, ATTR_axis)]);
    case PRIM_size_value:
        return step_size(steps, node_size(node, ATTR_value));
    case PRIM_seed:
        return steps_intern(steps, (Step){.kind = STEP_SEED, .dtype = DTYPE_I64}, NULL, 0);
    case PRIM_reshape:
        return resolve_reshape(steps, node, index, guard);
    case PRIM_pad:
        return resolve_pad(steps, node, index, guard);
    case PRIM_concat:
        return resolve_concat(steps, node, index, guard);
    case PRIM_gather:
        return resolve_gather(steps, node, index, guard);
    case PRIM_reduce:
        return resolve_reduction(steps, node, index, guard);
    default:
        if (is_view_operator(node->op))
            return resolve(steps, node->inputs[0], index_of_input(steps->arena, node, index),
                           guard);
        if (!primitive_is(node->op, CLASS_ELEMENTWISE) && node->op != KERNEL_multiply_add)
            fail_at(ERROR_INTERNAL, node->debug, "%s cannot be computed inside a kernel",
                    symbol_text(node->op));
        return resolve_elementwise(steps, node, index, guard);
    }
}

static Step *resolve(Steps *steps, const Value *value, Index index, Step *guard) {
    const Binding *binding = map_get(&steps->bindings, value);
    if (binding && binding->step)
        return binding->step;
    if (binding && binding->source)
        return resolve(steps, binding->source, index, guard);
    if (binding && binding->strides)
        return resolve_placed(steps, value, index, guard);
    if (!value->node)
        return resolve_load(steps, value, index, guard);

    uint64_t hash =
        hash_combine(hash_combine(value->id, size_hash(index.flat)), guard ? guard->id : 0);
    for (const Resolved *known = map_get_number(&steps->resolved, hash); known; known = known->next)
        if (known->value == value && known->guard == guard && size_equal(known->flat, index.flat))
            return known->step;
    Step *step = resolve_node(steps, value->node, index, guard);
    Resolved *entry = NEW(steps->arena, Resolved);
    *entry = (Resolved){value, index.flat, guard, step, map_get_number(&steps->resolved, hash)};
    map_put_number(steps->arena, &steps->resolved, hash, entry);
    return step;
}

Step *steps_resolve(Steps *steps, const Value *value, Index index) {
    return resolve(steps, value, index, NULL);
}
