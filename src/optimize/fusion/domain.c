/* Splitting one of a group's loops in two, which rids positions of a quotient and a remainder. */
#include "optimize/fusion/fuse.h"

typedef struct {
    Arena *arena;
    const InductionVariables *inductions;
    int induction;
} Split;

/* The inner half takes the number after the outer one, and later induction variables move up. */
static InductionSet split_set(InductionSet set, int induction) {
    InductionSet before = induction_bit(induction) - 1;
    return (set & before) | (set & ~before) << 1 | (set & induction_bit(induction));
}

static Size split_variable(void *context, const Atom *variable) {
    const Split *split = context;
    Arena *arena = split->arena;
    if (variable->variable < FIRST_INDUCTION_VARIABLE)
        return size_of_atom(arena, variable);
    int induction = (int)(variable->variable - FIRST_INDUCTION_VARIABLE);
    const InductionVariable *renamed =
        &split->inductions->items[induction + (induction >= split->induction)];
    if (induction != split->induction)
        return renamed->size;
    return size_add(arena, size_mul(arena, renamed[-1].size, renamed->extent), renamed->size);
}

const Value *spanned_value(const Value *output) {
    const Node *node = output->node;
    if (node->op == KERNEL_reduce_chunks)
        return node->inputs[0];
    return is_update(node->op) ? node->inputs[1] : output;
}

Domain split_domain(Arena *arena, const Node *group, const Domain *domain, int induction,
                    Size inner) {
    InductionSet *levels = NEW_ARRAY(arena, InductionSet, domain->level_count);
    Index *indices = NEW_ARRAY(arena, Index, group->output_count);
    Domain result = {.loops = split_set(domain->loops, induction),
                     .unrolled = split_set(domain->unrolled, induction),
                     .levels = levels,
                     .level_count = domain->level_count,
                     .indices = indices};
    for (int i = 0; i < (int)domain->inductions.count; i++) {
        Size extent = domain->inductions.items[i].extent;
        if (i == induction)
            inductions_add(arena, &result.inductions, size_floordiv(arena, extent, inner));
        inductions_add(arena, &result.inductions, i == induction ? inner : extent);
    }
    for (size_t i = 0; i < domain->level_count; i++)
        levels[i] = split_set(domain->levels[i], induction);
    Split split = {arena, &result.inductions, induction};
    for (size_t i = 0; i < group->output_count; i++) {
        int rank = spanned_value(group->blocks[0]->end->inputs[i])->type->rank;
        Size *axes = NEW_ARRAY(arena, Size, rank);
        for (int axis = 0; axis < rank; axis++)
            axes[axis] = size_rewrite(arena, domain->indices[i].axes[axis], split_variable, &split);
        indices[i] =
            (Index){axes, size_rewrite(arena, domain->indices[i].flat, split_variable, &split)};
    }
    bool is_last = !domain->unrolled && induction_after(domain->loops, induction) == NO_INDUCTION;
    if (is_last && !domain->level_count && size_is_constant(inner) &&
        inner.constant <= MOST_UNROLLED) {
        result.unrolled = induction_bit(induction + 1);
        result.loops &= ~result.unrolled;
    }
    return result;
}
