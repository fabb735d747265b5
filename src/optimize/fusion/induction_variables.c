#include "optimize/fusion/induction_variables.h"

#include "ir/match.h"

int inductions_add(Arena *arena, InductionVariables *inductions, Size extent) {
    int induction = (int)inductions->count;
    if (induction == MAX_INDUCTIONS)
        fail(ERROR_LIMIT, "a kernel needs more than %d induction variables", MAX_INDUCTIONS);
    /* An empty loop never runs, so its induction variable may claim any range. */
    Size claimed = size_is_constant(extent) && extent.constant < 2 ? size_constant(2) : extent;
    Size size = size_counter(arena, FIRST_INDUCTION_VARIABLE + induction, claimed);
    PUSH(arena, *inductions, (InductionVariable){size, extent});
    return induction;
}

Index inductions_span(Arena *arena, InductionVariables *inductions, SizeList shape) {
    Size axes[MAX_RANK] = {0};
    for (size_t axis = 0; axis < shape.count; axis++) {
        if (size_is(shape.items[axis], 1))
            continue;
        int induction = inductions_add(arena, inductions, shape.items[axis]);
        axes[axis] = inductions->items[induction].size;
    }
    return index_at(arena, shape, axes);
}

static bool fits(const InductionVariables *inductions, int induction, Size extent,
                 InductionSet taken) {
    return !(taken & induction_bit(induction)) &&
           size_equal(inductions->items[induction].extent, extent);
}

int pick_induction(Arena *arena, InductionVariables *inductions, Size extent, InductionSet taken,
                   int preferred) {
    if (preferred != NO_INDUCTION && fits(inductions, preferred, extent, taken))
        return preferred;
    for (int induction = 0; induction < (int)inductions->count; induction++)
        if (fits(inductions, induction, extent, taken))
            return induction;
    return inductions_add(arena, inductions, extent);
}

Index inductions_reduce(Arena *arena, InductionVariables *inductions, const Node *reduce,
                        Index index, InductionSet taken, int preferred, InductionSet *bound) {
    SizeList shape = type_shape(reduce->inputs[0]->type);
    SizeList reduced = node_sizes(reduce, ATTR_axes);
    Size *axes = COPY_ARRAY(arena, Size, index.axes, shape.count);
    taken |= inductions_in_index(index, (int)shape.count);
    *bound = 0;
    for (size_t i = 0; i < reduced.count; i++) {
        int64_t axis = reduced.items[i].constant;
        if (size_is(shape.items[axis], 1))
            continue;
        int induction =
            pick_induction(arena, inductions, shape.items[axis], taken | *bound, preferred);
        *bound |= induction_bit(induction);
        axes[axis] = inductions->items[induction].size;
    }
    return index_at(arena, shape, axes);
}

int induction_of(Size size) {
    return (int)(size_as_variable(size)->variable - FIRST_INDUCTION_VARIABLE);
}

static void note_induction(void *context, const Atom *variable) {
    InductionSet *set = context;
    if (variable->variable >= FIRST_INDUCTION_VARIABLE &&
        variable->variable < FIRST_COMPUTED_VARIABLE)
        *set |= induction_bit((int)(variable->variable - FIRST_INDUCTION_VARIABLE));
}

InductionSet inductions_in(Size size) {
    InductionSet set = 0;
    size_visit_variables(size, note_induction, &set);
    return set;
}

InductionSet inductions_in_index(Index index, int rank) {
    InductionSet set = inductions_in(index.flat);
    for (int axis = 0; axis < rank; axis++)
        set |= inductions_in(index.axes[axis]);
    return set;
}

Size iteration_count(Arena *arena, const InductionVariables *inductions, InductionSet set) {
    Size iterations = size_constant(1);
    FOR_EACH_INDUCTION (induction, set)
        iterations = size_mul(arena, iterations, inductions->items[induction].extent);
    return iterations;
}

/* As straight-line code, a product of [1, depth] and [1, depth, columns] would be one long chain.
 */
static bool multiplies_row(const Node *reduce) {
    enum { SHORTEST = 4, FEWEST_COLUMNS = 8 };
    const Type *type = reduce->inputs[0]->type;
    return node_find(reduce, ATTR_contracts) && type->rank == 3 && reduces_only(reduce, 1) &&
           type_constant_sizes(type, NULL) && type->sizes[0].constant == 1 &&
           type->sizes[1].constant >= SHORTEST && type->sizes[2].constant >= FEWEST_COLUMNS;
}

/* With a single result, only its terms can fill a vector. */
static bool is_lone_dot(const Node *reduce) {
    enum { FEWEST_TERMS = 8 };
    Arena *arena = reduce->graph->arena;
    return node_find(reduce, ATTR_contracts) &&
           size_is(type_count(arena, reduce->outputs[0]->type), 1) &&
           size_range(type_count(arena, reduce->inputs[0]->type)).min >= FEWEST_TERMS;
}

bool reduction_is_unrolled(const Node *reduce) {
    if (multiplies_row(reduce) || is_lone_dot(reduce))
        return false;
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
