#include "optimize/fusion/induction_variables.h"

enum { LONGEST_UNROLLED_REDUCTION = 9 };

int counters_add(Arena *arena, Counters *counters, Size extent) {
    int counter = (int)counters->count;
    if (counter == MAX_COUNTERS)
        fail(ERROR_LIMIT, "a kernel needs more than %d loop counters", MAX_COUNTERS);
    /* An empty loop never runs, so its counter may claim any range. */
    Size claimed = size_is_constant(extent) && extent.constant < 2 ? size_constant(2) : extent;
    Size size = size_counter(arena, FIRST_COUNTER_VARIABLE + counter, claimed);
    PUSH(arena, *counters, (Counter){size, extent, counter});
    return counter;
}

static Size new_counter(Arena *arena, Counters *counters, Size extent) {
    int counter = counters_add(arena, counters, extent);
    return counters->items[counter].size;
}

Index counters_span(Arena *arena, Counters *counters, SizeList shape) {
    Size axes[MAX_RANK] = {0};
    for (size_t axis = 0; axis < shape.count; axis++)
        if (!size_is(shape.items[axis], 1))
            axes[axis] = new_counter(arena, counters, shape.items[axis]);
    return index_at(arena, shape, axes);
}

static bool fits(const Counters *counters, int counter, Size extent, CounterSet taken) {
    return !(taken & counter_bit(counter)) && size_equal(counters->items[counter].extent, extent);
}

static int pick_counter(Arena *arena, Counters *counters, Size extent, CounterSet taken,
                        int preferred) {
    if (preferred != NO_COUNTER && fits(counters, preferred, extent, taken))
        return preferred;
    for (int counter = 0; counter < (int)counters->count; counter++)
        if (fits(counters, counter, extent, taken))
            return counter;
    return counters_add(arena, counters, extent);
}

Index counters_reduce(Arena *arena, Counters *counters, const Node *reduce, Index index,
                      CounterSet taken, int preferred, CounterSet *bound) {
    SizeList shape = type_shape(reduce->inputs[0]->type);
    SizeList reduced = node_sizes(reduce, ATTR_axes);
    Size axes[MAX_RANK];
    for (size_t axis = 0; axis < shape.count; axis++)
        axes[axis] = index.axes[axis];
    taken |= counters_in_index(index, (int)shape.count);
    *bound = 0;
    for (size_t i = 0; i < reduced.count; i++) {
        int64_t axis = reduced.items[i].constant;
        if (size_is(shape.items[axis], 1))
            continue;
        int counter = pick_counter(arena, counters, shape.items[axis], taken | *bound, preferred);
        *bound |= counter_bit(counter);
        axes[axis] = counters->items[counter].size;
    }
    return index_at(arena, shape, axes);
}

int counter_of(Size size) {
    return (int)(size_as_variable(size)->variable - FIRST_COUNTER_VARIABLE);
}

static void note_counter(void *context, const Atom *variable) {
    CounterSet *set = context;
    if (variable->variable >= FIRST_COUNTER_VARIABLE &&
        variable->variable < FIRST_COMPUTED_VARIABLE)
        *set |= counter_bit((int)(variable->variable - FIRST_COUNTER_VARIABLE));
}

CounterSet counters_in(Size size) {
    CounterSet set = 0;
    size_visit_variables(size, note_counter, &set);
    return set;
}

CounterSet counters_in_index(Index index, int rank) {
    CounterSet set = counters_in(index.flat);
    for (int axis = 0; axis < rank; axis++)
        set |= counters_in(index.axes[axis]);
    return set;
}

Size counters_trips(Arena *arena, const Counters *counters, CounterSet set) {
    Size trips = size_constant(1);
    FOR_EACH_COUNTER (counter, set)
        trips = size_mul(arena, trips, counters->items[counter].extent);
    return trips;
}

int counters_in_order(const Counters *counters, CounterSet set, int *order) {
    int count = 0;
    FOR_EACH_COUNTER (counter, set) {
        int place = count++;
        double key = counters->items[counter].order;
        for (; place > 0 && counters->items[order[place - 1]].order > key; place--)
            order[place] = order[place - 1];
        order[place] = counter;
    }
    return count;
}

bool reduction_is_unrolled(const Node *reduce) {
    SizeList axes = node_sizes(reduce, ATTR_axes);
    int64_t count = 1;
    for (size_t i = 0; i < axes.count; i++) {
        Size extent = reduce->inputs[0]->type->sizes[axes.items[i].constant];
        if (!size_is_constant(extent) || extent.constant > LONGEST_UNROLLED_REDUCTION)
            return false;
        count *= extent.constant;
    }
    return count <= LONGEST_UNROLLED_REDUCTION;
}

int operation_cost(Symbol op, DType dtype) {
    switch (op) {
    case PRIM_div:
    case PRIM_sqrt:
        return dtype_is_float(dtype) ? 8 : 40;
    case PRIM_exp:
    case PRIM_expm1:
    case PRIM_log:
    case PRIM_log1p:
    case PRIM_tanh:
    case PRIM_erf:
        return 16;
    case PRIM_erfc:
    case PRIM_sin:
    case PRIM_cos:
    case PRIM_atan2:
        return 32;
    case PRIM_pow:
    case PRIM_rem:
        return 64;
    default:
        return 1;
    }
}

Symbol combine_operator(Combine combine) {
    static const Symbol operators[] = {[COMBINE_SUM] = PRIM_add,
                                       [COMBINE_PRODUCT] = PRIM_mul,
                                       [COMBINE_MAX] = PRIM_max,
                                       [COMBINE_MIN] = PRIM_min,
                                       [COMBINE_REPLACE] = SYMBOL_NONE};
    return operators[combine];
}
