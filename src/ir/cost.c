#include "ir/cost.h"

#include "ir/match.h"

enum {
    UNKNOWN_SIZE_GUESS = 128,
    SCATTERED_LOAD_COST = 16, /* of a vector whose lanes are loaded one by one */
    THIN_SIDE = 9,
    NARROW_SIDE = 49,
};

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

int gather_cost(const Node *gather) {
    int rank = gather->outputs[0]->type->rank;
    for (size_t i = 1; rank && i < gather->input_count; i++) {
        const Value *index = gather->inputs[i];
        while (value_op(index) == PRIM_broadcast)
            index = index->node->inputs[0];
        if (value_op(index) != PRIM_iota && !is_unit(index, rank - 1))
            return SCATTERED_LOAD_COST;
    }
    return 1;
}

bool are_thin_sides(Size a, Size b) {
    return (is_constant_at_most(a, THIN_SIDE) && is_constant_at_most(b, NARROW_SIDE)) ||
           (is_constant_at_most(b, THIN_SIDE) && is_constant_at_most(a, NARROW_SIDE));
}

bool is_thin_matmul(const Node *node) {
    if (node->op != PRIM_matmul)
        return false;
    int last = node->outputs[0]->type->rank - 1;
    const Size *left = node->inputs[0]->type->sizes;
    Size sides[] = {left[last - 1], left[last], node->outputs[0]->type->sizes[last]};
    return are_thin_sides(sides[0], sides[1]) || are_thin_sides(sides[0], sides[2]) ||
           are_thin_sides(sides[1], sides[2]);
}

static double variable_estimate(const Graph *graph, const Atom *atom) {
    if (atom->variable < graph->variables.count && graph->variables.items[atom->variable].has_hint)
        return (double)graph->variables.items[atom->variable].hint;
    int64_t guess = UNKNOWN_SIZE_GUESS;
    if (!size_is_constant(atom->right))
        return size_estimate(graph, atom->right) / 2;
    if (guess > atom->range.max)
        guess = atom->range.max;
    return (double)(guess < atom->range.min ? atom->range.min : guess);
}

static double atom_estimate(const Graph *graph, const Atom *atom) {
    if (atom->kind == ATOM_VARIABLE)
        return variable_estimate(graph, atom);
    double left = size_estimate(graph, atom->left);
    double right = size_estimate(graph, atom->right);
    switch (atom->kind) {
    case ATOM_FLOORDIV:
        return right == 0 ? 0 : left / right;
    case ATOM_MOD:
    case ATOM_MIN:
        return left < right ? left : right;
    case ATOM_MAX:
        return left > right ? left : right;
    case ATOM_IS_ZERO:
        return left == 0;
    default:
        return left >= 0;
    }
}

double size_estimate(const Graph *graph, Size size) {
    double sum = (double)size.constant;
    for (size_t i = 0; size.terms && i < size.terms->count; i++) {
        const Term *term = &size.terms->items[i];
        double product = (double)term->coefficient;
        for (size_t j = 0; j < term->atom_count; j++)
            product *= atom_estimate(graph, term->atoms[j]);
        sum += product;
    }
    return sum;
}

double count_estimate(const Value *value) {
    double count = 1;
    for (int axis = 0; axis < value->type->rank; axis++)
        count *= size_estimate(value_block(value)->graph, value->type->sizes[axis]);
    return count;
}

typedef struct {
    const Graph *graph;
    bool found;
} GuessSearch;

static void note_guess(void *context, const Atom *atom) {
    GuessSearch *search = context;
    search->found |= atom->variable >= search->graph->variables.count ||
                     !search->graph->variables.items[atom->variable].has_hint;
}

bool size_is_guessed(const Graph *graph, Size size) {
    GuessSearch search = {graph, false};
    size_visit_variables(size, note_guess, &search);
    return search.found;
}
